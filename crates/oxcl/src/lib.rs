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
//! saxpy.run([x.len()], &[&2.0f32, &x, &y])?;
//! assert_eq!(y.read()?, [2.5, 4.5, 6.5]);
//! # Ok::<(), oxcl::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Move data | [`Buffer`], its [parts](Buffer::slice) and its [mapping](Buffer::map) |
//! | Store pointers in memory | [`Device::shared`] |
//! | Use images | [`Device::image`], [`Device::image_of`], [`Sampler`] |
//! | Go on while the device works, and time it | [`Kernel::start`], [`Event`] |
//! | Run a kernel with no checks | [`Kernel::launch`], [`Kernel::enqueue`] |
//! | Repeat a series of commands | [`Device::record`] |
//! | Compile files apart | [`Device::compile`], [`Device::link`] |
//! | Store a program | [`Program::binary`], [`Device::load`]; and in a `build.rs`, [`compile`] and [`spirv`] |
//! | Ask about a device | [`Device::info`] |
//!
//! A [`Device`] runs its commands in order. A call that gives an [`Event`] returns at once, and any other when its work
//! is done.
//!
//! No job needs `unsafe`. A kernel is C, so [`Kernel::run`] compiles it with checks that keep it inside its arguments.
//! A command keeps its memory alive, and a buffer that is mapped is refused to every command.
#![warn(missing_docs, missing_debug_implementations)]

mod argument;
mod buffer;
mod checked;
mod commands;
mod device;
mod error;
mod event;
mod image;
pub mod info;
mod kernel;
mod program;

pub use argument::{Argument, Element, Local};
pub use buffer::{Buffer, Mapping};
pub use commands::{Commands, Recording};
pub use device::Device;
pub use error::{Error, Result};
pub use event::{Event, Profile};
pub use half::f16;
pub use image::{Addressing, Filter, Image, Pixel, Sampler};
pub use kernel::{Kernel, Range};
pub use program::{Object, Program, compile, spirv};
