//! The platform: devices, found when they are first asked for.

use std::sync::{Arc, OnceLock};

use opencl_sys::*;

use crate::device::Device;
use crate::{DeviceId, Header, Result, ensure, sync};

/// The devices of one source, or why there are none.
pub type Found = Result<Vec<Box<dyn Device>>, String>;

/// One kind of device, and how to find those of that kind.
pub struct DeviceSource {
    kind: cl_device_type,
    find: Box<dyn Fn() -> Found + Send + Sync>,
    devices: OnceLock<Result<Vec<Arc<DeviceId>>, String>>,
}

impl DeviceSource {
    pub fn new(kind: cl_device_type, find: impl Fn() -> Found + Send + Sync + 'static) -> Self {
        Self { kind, find: Box::new(find), devices: OnceLock::new() }
    }
}

/// What queries answer in place of the truth, for applications that choose a device by them.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// Of the platform and of every device.
    pub vendor: Option<String>,
    pub device_name: Option<String>,
    pub device_type: Option<cl_device_type>,
}

#[repr(C)]
pub struct Platform {
    pub(crate) header: Header,
    pub(crate) identity: Identity,
    sources: Vec<DeviceSource>,
}

impl Platform {
    /// The first device of the first source that has any is the default.
    pub fn new(sources: Vec<DeviceSource>, identity: Identity) -> Arc<Self> {
        Arc::new(Self { header: Header::of::<Self>(), identity, sources })
    }

    /// The devices of these `CL_DEVICE_TYPE_*` bits: at least one.
    pub fn devices(self: &Arc<Self>, kinds: cl_device_type) -> Result<Vec<Arc<DeviceId>>> {
        const KINDS: cl_device_type = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        // Some programs spell "all" with 64 bits set.
        let is_all = kinds & CL_DEVICE_TYPE_ALL == CL_DEVICE_TYPE_ALL;
        ensure!(
            is_all || (kinds != 0 && kinds & !KINDS == 0),
            CL_INVALID_DEVICE_TYPE,
            "{kinds:#x} is not a device type"
        );
        let mut devices = Vec::new();
        for source in &self.sources {
            let wanted = match kinds & self.identity.device_type.unwrap_or(source.kind) {
                0 if kinds & CL_DEVICE_TYPE_DEFAULT != 0 && devices.is_empty() => 1,
                0 => continue,
                _ => usize::MAX,
            };
            devices.extend(self.search(source).iter().flatten().take(wanted).cloned());
        }
        ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of type {kinds:#x}");
        Ok(devices)
    }

    /// The kinds of device that the platform looked for in vain, each with the reason.
    pub fn missing_devices(self: &Arc<Self>) -> impl Iterator<Item = (cl_device_type, &str)> {
        self.sources
            .iter()
            .filter_map(|source| Some((source.kind, self.search(source).as_ref().err()?.as_str())))
    }

    fn search<'a>(
        self: &Arc<Self>,
        source: &'a DeviceSource,
    ) -> &'a Result<Vec<Arc<DeviceId>>, String> {
        sync::get_or_init(&source.devices, || {
            let devices = (source.find)().inspect_err(|reason| tracing::info!("{reason}"))?;
            Ok(devices.into_iter().map(|device| DeviceId::root(self.clone(), device)).collect())
        })
    }
}
