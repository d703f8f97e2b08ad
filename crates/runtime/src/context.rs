//! Contexts.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use oxcl_target::Capability;

use crate::failure::Failures;
use crate::memory::Places;
use crate::queue::Scheduler;
use crate::sync::Mutex;
use crate::{Destructors, DeviceId, Header, Memory, PropertyList, Queue, Result, bail, ensure};

/// Hears of failures that happen after the call that caused them has returned.
pub type ErrorListener = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub(crate) header: Header,
    pub destructors: Destructors,
    pub(crate) devices: Vec<Arc<DeviceId>>,
    pub(crate) properties: PropertyList,
    pub(crate) listener: Option<ErrorListener>,
    pub(crate) places: Arc<Places>,
    pub(crate) failures: Arc<Failures>,
    /// SVM and USM, by first address.
    pub(crate) allocations: Mutex<BTreeMap<u64, Arc<Memory>>>,
    /// The buffers whose addresses the application may know, by their address on each device.
    pub(crate) addressed_buffers: Mutex<BTreeMap<u64, Weak<Memory>>>,
    /// Those of its queues, which they outlive until their commands are over.
    pub(crate) schedulers: Mutex<Vec<Weak<Scheduler>>>,
    /// At most one for each device.
    pub(crate) default_device_queues: Mutex<Vec<(Arc<DeviceId>, Weak<Queue>)>>,
}

impl Context {
    pub fn new(
        listed: &[Arc<DeviceId>],
        properties: PropertyList,
        listener: Option<ErrorListener>,
    ) -> Result<Arc<Self>> {
        ensure!(!listed.is_empty(), CL_INVALID_VALUE, "a context needs a device");
        let [platform_name, sync_name] =
            [CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC].map(|name| name as u64);
        if let Some(name) = properties.stray_name(&[platform_name, sync_name]) {
            bail!(CL_INVALID_PROPERTY, "the context property {name:#x} is unknown or repeated");
        }
        let platform = Arc::as_ptr(&listed[0].platform) as u64;
        ensure!(
            properties.get(platform_name).is_none_or(|given| given == platform),
            CL_INVALID_PLATFORM,
            "CL_CONTEXT_PLATFORM is not the platform of the devices"
        );
        ensure!(
            properties.get(sync_name).is_none_or(|value| value <= 1),
            CL_INVALID_PROPERTY,
            "CL_CONTEXT_INTEROP_USER_SYNC is not a boolean"
        );
        let mut devices: Vec<Arc<DeviceId>> = Vec::new();
        for device in listed {
            if !devices.iter().any(|earlier| Arc::ptr_eq(earlier, device)) {
                devices.push(device.clone());
            }
        }
        Ok(Arc::new(Self {
            header: Header::of::<Self>(),
            destructors: Destructors::default(),
            places: Arc::new(Places::new(&devices)),
            devices,
            properties,
            listener,
            failures: Arc::default(),
            allocations: Mutex::default(),
            addressed_buffers: Mutex::default(),
            schedulers: Mutex::default(),
            default_device_queues: Mutex::default(),
        }))
    }

    pub fn devices(&self) -> &[Arc<DeviceId>] {
        &self.devices
    }

    /// Accepts the context's devices and their sub-devices.
    pub fn check_device(&self, device: &DeviceId) -> Result<()> {
        ensure!(
            index_of_device(&self.devices, device).is_some(),
            CL_INVALID_DEVICE,
            "the device is not in the context"
        );
        Ok(())
    }

    /// Checks that an object, described by `noun`, whose context is `other`, belongs here.
    pub(crate) fn check_owns(&self, other: &Self, noun: &str) -> Result<()> {
        ensure!(std::ptr::eq(self, other), CL_INVALID_CONTEXT, "{noun} belongs to another context");
        Ok(())
    }

    pub(crate) fn require(&self, capability: Capability) -> Result<()> {
        ensure!(
            self.devices.iter().any(|device| device.has(capability)),
            CL_INVALID_OPERATION,
            "no device in the context has {capability}"
        );
        Ok(())
    }

    pub(crate) fn max_allocation_size(&self) -> u64 {
        self.devices.iter().map(|device| device.properties().max_allocation_size).max().unwrap_or(0)
    }

    pub(crate) fn default_device_queue(&self, device: &DeviceId) -> Option<Arc<Queue>> {
        let defaults = self.default_device_queues.lock();
        defaults.iter().find(|(owner, _)| std::ptr::eq(&**owner, device))?.1.upgrade()
    }

    pub fn set_default_device_queue(
        &self,
        device: &Arc<DeviceId>,
        queue: &Arc<Queue>,
    ) -> Result<()> {
        self.check_device(device)?;
        ensure!(
            device.has(Capability::CDeviceEnqueue),
            CL_INVALID_OPERATION,
            "the device has no device-side queues"
        );
        ensure!(
            queue.size_on_device().is_some() && Arc::ptr_eq(&queue.device, device),
            CL_INVALID_COMMAND_QUEUE,
            "the queue is not a device-side queue of the device"
        );
        let mut defaults = self.default_device_queues.lock();
        defaults.retain(|(owner, _)| !Arc::ptr_eq(owner, device));
        defaults.push((device.clone(), Arc::downgrade(queue)));
        Ok(())
    }
}

/// Finds a device in a list, or else the nearest device that it is a part of.
pub(crate) fn index_of_device(devices: &[Arc<DeviceId>], device: &DeviceId) -> Option<usize> {
    device
        .lineage()
        .find_map(|wanted| devices.iter().position(|listed| std::ptr::eq(&**listed, wanted)))
}
