//! Shared virtual memory.

use std::sync::Arc;

use opencl_sys::*;

use super::{Origin, flags};
use crate::device::Placement;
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
        self.add_allocation(
            Origin::Unified(Placement::Shared),
            flags,
            [size, alignment, padding],
            None,
        )
    }

    pub fn free_svm(&self, address: u64) -> Result<()> {
        self.remove_allocation(address, false).map(drop)
    }
}
