//! What compiled kernels and devices agree on. All records are little-endian, and a device address
//! is a `u64` whatever the target's pointer width.

pub mod enqueue;
mod group;
pub mod image;
pub mod pipe;
pub mod printf;

pub use group::{
    ArgumentLayout, Entry, Group, HANDLE, NARROW_LIMIT, SCRATCH_ALIGN, argument_offsets,
};
