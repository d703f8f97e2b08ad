//! The CPU device: memory, code loading, and launches on a pool of threads.

pub mod crash;
mod device;
mod enqueue;
mod facts;
mod host;
mod interpret;
mod kernel;
mod launch;
pub mod loader;
mod memory;
mod plan;
mod pool;
mod printf;
mod private_sums;
mod program;
mod sanitize;
mod sequence;
mod transfer;
mod workspace;

pub use device::{CpuDevice, Options};
