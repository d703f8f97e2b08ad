//! Compile and run OpenCL kernels on CPUs and NVIDIA GPUs, with no OpenCL installed.
//!
//! ```
//! let device = oxcl::Device::cpu()?;
//! let source = "kernel void saxpy(float a, global const float *x, global float *y) {
//!     y[get_global_id(0)] += a * x[get_global_id(0)];
//! }";
//! let mut saxpy = device.build(source, "")?.kernel("saxpy")?;
//!
//! let x = device.buffer(&[1.0f32, 2.0, 3.0])?;
//! let y = device.buffer(&[0.5f32; 3])?;
//! // SAFETY: each work-item touches one element of each buffer.
//! unsafe { saxpy.launch([x.len()], &[&2.0f32, &x, &y]) }?;
//! assert_eq!(y.read()?, [2.5, 4.5, 6.5]);
//! # Ok::<(), oxcl::Error>(())
//! ```
//!
//! Every call returns when its work is done. Only [`Kernel::launch`] is `unsafe`, because a kernel is C.
//! [`compile`] needs no device, and suits a `build.rs`.
#![warn(missing_docs, missing_debug_implementations)]

mod argument;
mod device;
mod error;
pub mod info;
mod kernel;
mod memory;

pub use argument::{Argument, Element, Local};
pub use device::Device;
pub use error::{Error, Result};
pub use half::f16;
pub use kernel::{Kernel, Program, Range, compile};
pub use memory::{Buffer, Filter, Image, Sampler};
