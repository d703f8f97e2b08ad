//! The queries of [`Device::info`]. Each is a type, named after its OpenCL constant.
//!
//! Those that answer with an OpenCL handle are left out:
//!
//! ```compile_fail,E0603
//! use oxcl::info::ParentDevice;
//! ```

pub use oxcl_platform::vendor_queries::types::*;
use oxcl_runtime::DeviceId;
pub use oxcl_runtime::info::device::*;
#[expect(
    hidden_glob_reexports,
    unused_imports,
    reason = "their answers are the runtime's own objects"
)]
use oxcl_runtime::info::device::{DevicePlatform, ParentDevice, ParentDeviceExt};
pub use oxcl_runtime::info::{NameVersion, Version};

use crate::{Device, Result};

/// One of the types in this module. No other type can implement it.
pub trait Query: sealed::Sealed {
    /// The type of the answer.
    type Value;

    #[doc(hidden)]
    fn ask(device: &Device) -> Result<Self::Value>;
}

impl<Q: oxcl_runtime::info::Query<Subject = DeviceId>> Query for Q {
    type Value = Q::Value;

    fn ask(device: &Device) -> Result<Self::Value> {
        Ok(Q::get(&device.id)?)
    }
}

mod sealed {
    pub trait Sealed {}

    impl<Q: oxcl_runtime::info::Query> Sealed for Q {}
}
