//! The objects of OpenCL, in ordinary Rust and over any [`device::Device`].
//!
//! Objects live in `Arc`s, and any thread may use any of them. Methods check their arguments as the
//! specification asks, and an [`Error`] carries its code. [`info`] holds every query.

pub mod audit;
pub mod capture;
/// The one clock of all profiling times and timers.
pub mod clock {
    pub use oxcl_system::now;
}
mod context;
pub mod device;
mod device_id;
mod error;
mod event;
mod failure;
pub mod fork;
pub mod info;
mod kernel;
pub mod limits;
mod memory;
mod object;
mod partition;
mod platform;
mod program;
mod properties;
mod queue;
mod sampler;
pub mod sync;
#[cfg(test)]
mod tests;
pub mod timeline;

/// The constants and plain types of the OpenCL headers.
pub use opencl_sys as cl;
pub use oxcl_compiler::{AddressSpace, Parameter, ParameterKind};

pub use self::context::{Context, ErrorListener};
pub use self::device_id::DeviceId;
pub use self::error::{Error, Result, without_panic};
pub use self::event::{Event, EventCallback, Times};
pub use self::kernel::{Indirect, Kernel, KernelArgument, KernelOnDevice, WorkSize};
pub use self::memory::{
    ImageDescription, ImagePosition, Memory, MemoryOptions, Rect, UsmKind, UsmPointer,
    supported_image_formats,
};
pub use self::object::{Destructor, Destructors, Header, Object};
pub use self::partition::{Partition, Spelling};
pub use self::platform::{DeviceSource, Found, Identity, Platform};
pub use self::program::{Build, Program};
pub use self::properties::PropertyList;
pub use self::queue::{
    CommandBuffer, Direction, Dispatch, Enqueued, HostFunction, Mapped, MutableCommand, Queue,
    Submission, Update,
};
pub use self::sampler::{Sampler, SamplerMode};
