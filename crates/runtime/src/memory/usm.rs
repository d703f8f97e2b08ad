//! Unified shared memory, of `cl_intel_unified_shared_memory`.

use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::{Memory, Origin};
use crate::audit::QueueClocks;
use crate::device::Placement;
use crate::{Context, DeviceId, PropertyList, Result, bail, ensure};

/// The size of `long16`. Every allocation has this alignment, and none may ask for more.
const LARGEST_TYPE: usize = 128;

#[derive(Clone)]
pub enum UsmKind {
    Host,
    Device(Arc<DeviceId>),
    Shared(Option<Arc<DeviceId>>),
}

impl UsmKind {
    pub(crate) fn device(&self) -> Option<&Arc<DeviceId>> {
        match self {
            Self::Host => None,
            Self::Device(device) => Some(device),
            Self::Shared(device) => device.as_ref(),
        }
    }

    pub(crate) fn code(&self) -> cl_unified_shared_memory_type_intel {
        match self {
            Self::Host => CL_MEM_TYPE_HOST_INTEL,
            Self::Device(_) => CL_MEM_TYPE_DEVICE_INTEL,
            Self::Shared(_) => CL_MEM_TYPE_SHARED_INTEL,
        }
    }
}

pub(crate) struct Usm {
    pub kind: UsmKind,
    pub flags: cl_mem_alloc_flags_intel,
}

/// What `clGetMemAllocInfoINTEL` asks about: the allocation that holds a pointer, and its start.
pub struct UsmPointer(pub(crate) Option<(Arc<Memory>, u64)>);

impl UsmPointer {
    pub(crate) fn usm(&self) -> Option<&Usm> {
        self.0.as_ref()?.0.usm.as_ref()
    }
}

impl Context {
    /// Returns the address.
    pub fn allocate_usm(
        self: &Arc<Self>,
        kind: UsmKind,
        properties: &PropertyList,
        size: usize,
        alignment: usize,
    ) -> Result<u64> {
        kind.device().map(|device| self.check_device(device)).transpose()?;
        ensure!(
            alignment == 0 || alignment.is_power_of_two() && alignment <= LARGEST_TYPE,
            CL_INVALID_VALUE,
            "the alignment {alignment} is not a power of two up to {LARGEST_TYPE}"
        );
        let flags = allocation_flags(&kind, properties)?;
        let devices = kind.device().map_or(&self.devices[..], std::slice::from_ref);
        let limits = devices.iter().map(|device| device.properties().max_allocation_size);
        let limit = limits.min().unwrap_or(0);
        ensure!(
            (1..=limit).contains(&(size as u64)),
            CL_INVALID_BUFFER_SIZE,
            "an allocation has from 1 to {limit} bytes, not {size}"
        );
        let origin = match &kind {
            UsmKind::Host => Origin::Unified(Placement::Host),
            UsmKind::Device(device) => Origin::On(device),
            UsmKind::Shared(_) => Origin::Unified(Placement::Shared),
        };
        let usm = Usm { kind: kind.clone(), flags };
        self.add_allocation(origin, CL_MEM_READ_WRITE, [size, 0, 0], Some(usm))
    }

    pub fn free_usm(&self, address: u64) -> Result<()> {
        self.remove_allocation(address, true).map(drop)
    }

    /// First waits for the enqueued commands that may use the allocation.
    pub fn free_usm_when_unused(&self, address: u64) -> Result<()> {
        if let Some((allocation, start)) = self.usm_pointer(address).0
            && start == address
        {
            let schedulers: Vec<_> =
                self.schedulers.lock().iter().filter_map(Weak::upgrade).collect();
            schedulers.iter().try_for_each(|queue| queue.wait_for_users(&allocation, address))?;
            schedulers.iter().for_each(|queue| QueueClocks::observed(queue));
        }
        self.free_usm(address)
    }

    pub fn usm_pointer(&self, address: u64) -> UsmPointer {
        let found = self.allocation_at(address).filter(|(memory, _)| memory.usm.is_some());
        UsmPointer(found.map(|(memory, offset)| (memory, address - offset as u64)))
    }
}

/// They are hints, which only a query sees.
fn allocation_flags(kind: &UsmKind, properties: &PropertyList) -> Result<cl_mem_alloc_flags_intel> {
    const PLACEMENTS: cl_mem_alloc_flags_intel =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    if let Some(name) = properties.stray_name(&[CL_MEM_ALLOC_FLAGS_INTEL]) {
        bail!(CL_INVALID_PROPERTY, "the allocation property {name:#x} is unknown or repeated");
    }
    let flags = properties.get(CL_MEM_ALLOC_FLAGS_INTEL).unwrap_or(0);
    ensure!(
        flags & !(PLACEMENTS | CL_MEM_ALLOC_WRITE_COMBINED_INTEL) == 0,
        CL_INVALID_PROPERTY,
        "{flags:#x} are not allocation flags"
    );
    ensure!(
        (flags & PLACEMENTS).count_ones() <= matches!(kind, UsmKind::Shared(_)).into(),
        CL_INVALID_PROPERTY,
        "only a shared allocation takes an initial placement, and only one"
    );
    Ok(flags)
}
