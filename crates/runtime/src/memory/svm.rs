//! Shared virtual memory. An allocation is a buffer that the context finds by address.

use std::sync::Arc;

use opencl_sys::*;

use super::{Memory, Origin, Place, Shape, Storage, flags};
use crate::{Context, Result, ensure};

impl Context {
    /// Returns the address. An `alignment` of 0 suits every type.
    pub fn allocate_svm(
        self: &Arc<Self>,
        flags: cl_svm_mem_flags,
        size: usize,
        alignment: usize,
    ) -> Result<u64> {
        flags::check(
            flags,
            flags::KERNEL_ACCESS | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
        )?;
        let needed =
            match (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0, flags & CL_MEM_SVM_ATOMICS != 0) {
                (false, false) => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
                (true, false) => CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
                (true, true) => CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS,
                (false, true) => {
                    crate::bail!(CL_INVALID_VALUE, "SVM atomics need a fine-grained buffer")
                }
            };
        ensure!(
            alignment == 0 || alignment.is_power_of_two(),
            CL_INVALID_VALUE,
            "the alignment {alignment} is not a power of two"
        );
        let mut padding = 0;
        for properties in self.devices.iter().map(|device| device.properties()) {
            ensure!(
                properties.svm & needed == needed,
                CL_INVALID_OPERATION,
                "{} does not have this kind of SVM",
                properties.name
            );
            let limit = properties.max_allocation_size;
            ensure!(
                (1..=limit).contains(&(size as u64)),
                CL_INVALID_VALUE,
                "an allocation has from 1 to {limit} bytes, not {size}"
            );
            padding = padding.max(alignment.saturating_sub(properties.base_alignment));
        }
        let storage = Storage::new(&self.places, size + padding, Origin::Shared)?;
        let base = storage.address(Place::HOST)?;
        let address = base.next_multiple_of(alignment.max(1) as u64);
        let start = (address - base) as usize;
        let allocation = Memory::over(self, Shape::Buffer, flags, storage, start..start + size);
        self.svm_allocations.lock().insert(address, Arc::new(allocation));
        Ok(address)
    }

    /// Commands that name the allocation keep its memory until they are over.
    pub fn free_svm(&self, address: u64) -> Result<()> {
        let allocation = self.svm_allocations.lock().remove(&address);
        ensure!(
            allocation.is_some() || address == 0,
            CL_INVALID_VALUE,
            "{address:#x} is not the start of an SVM allocation"
        );
        Ok(())
    }

    /// The allocation that holds an address, and the address's offset in it.
    pub(crate) fn svm_at(&self, address: u64) -> Option<(Arc<Memory>, usize)> {
        let allocations = self.svm_allocations.lock();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset < allocation.size()).then(|| (allocation.clone(), offset))
    }
}
