//! The objects of OpenCL, in ordinary Rust and over any [`device::Device`].

pub mod clock;
pub mod device;
mod error;
pub mod limits;

/// The constants and plain types of the OpenCL headers.
pub use opencl_sys as cl;

pub use self::error::{Error, Result, without_panic};
