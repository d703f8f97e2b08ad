//! Memory that the application names by address: SVM, USM, and buffers of
//! `cl_ext_buffer_device_address`. An allocation is a buffer that its context keeps.

use std::sync::{Arc, Weak};

use opencl_sys::*;

use super::{Memory, Origin, Shape, Storage, Usm};
use crate::{Context, Result, audit, ensure};

/// Unused bytes after such memory, so that a pointer to its end is never the start of another.
pub(super) const GAP: usize = 1;

impl Context {
    /// Returns the address. `padding` is what it may take to reach the alignment.
    pub(super) fn add_allocation(
        self: &Arc<Self>,
        origin: Origin,
        flags: cl_mem_flags,
        [size, alignment, padding]: [usize; 3],
        usm: Option<Usm>,
    ) -> Result<u64> {
        let storage = Storage::new(&self.places, size + padding + GAP, origin)?;
        let base = storage.address(storage.home().unwrap_or(super::Place::HOST))?;
        let address = base.next_multiple_of(alignment.max(1) as u64);
        let start = (address - base) as usize;
        let allocation = Memory::over(self, Shape::Buffer, flags, storage, start..start + size);
        let allocation = Arc::new(Memory { usm, ..allocation });
        audit::created(&allocation);
        self.allocations.lock().insert(address, allocation);
        Ok(address)
    }

    /// Forgets an allocation of one kind. Commands that name it keep its memory until they are over.
    pub(super) fn remove_allocation(
        &self,
        address: u64,
        is_usm: bool,
    ) -> Result<Option<Arc<Memory>>> {
        let mut allocations = self.allocations.lock();
        ensure!(
            address == 0 || allocations.get(&address).is_some_and(|it| it.usm.is_some() == is_usm),
            CL_INVALID_VALUE,
            "{address:#x} is not the start of {} allocation of the context",
            if is_usm { "a USM" } else { "an SVM" }
        );
        Ok(allocations.remove(&address).inspect(|memory| audit::freed(memory)))
    }

    /// The allocation that holds an address, and the address's offset in it.
    pub(crate) fn allocation_at(&self, address: u64) -> Option<(Arc<Memory>, usize)> {
        self.allocation_before(address).filter(|(memory, offset)| *offset < memory.size())
    }

    fn allocation_before(&self, address: u64) -> Option<(Arc<Memory>, usize)> {
        let allocations = self.allocations.lock();
        let (start, allocation) = allocations.range(..=address).next_back()?;
        Some((allocation.clone(), (address - start) as usize))
    }

    /// The allocation or buffer that a kernel's pointer points into or just past, and the offset.
    pub(crate) fn pointee(&self, address: u64) -> Option<(Arc<Memory>, usize)> {
        let reaches = |(memory, offset): &(Arc<Memory>, usize)| *offset <= memory.size();
        self.allocation_before(address).filter(reaches).or_else(|| {
            let buffers = self.addressed_buffers.lock();
            let (start, buffer) = buffers.range(..=address).next_back()?;
            let found = (buffer.upgrade()?, (address - start) as usize);
            // The buffer's destructor takes the lock.
            drop(buffers);
            // The application's own memory has no gap, and other memory may follow at once.
            let is_borrowed = found.0.flags & CL_MEM_USE_HOST_PTR != 0;
            (reaches(&found) && !(is_borrowed && found.1 == found.0.size())).then_some(found)
        })
    }
}

impl Memory {
    /// Its address on each device of the context. No copy ever moves.
    pub(crate) fn device_addresses(&self) -> Result<Vec<u64>> {
        let buffer = self.parent.as_deref().filter(|_| matches!(self.shape, Shape::Buffer));
        ensure!(
            buffer.unwrap_or(self).properties.get(CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT)
                == Some(CL_TRUE.into()),
            CL_INVALID_OPERATION,
            "the buffer was not created with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
        );
        let Context { devices, places, .. } = &*self.context;
        devices.iter().map(|device| self.address(places.of(device))).collect()
    }

    /// Lets [`Context::pointee`] find the buffer while it lives.
    pub(super) fn publish_addresses(self: &Arc<Self>) -> Result<()> {
        let (addresses, context) = (self.device_addresses()?, self.context.clone());
        let own = Arc::downgrade(self);
        context.addressed_buffers.lock().extend(addresses.iter().map(|it| (*it, own.clone())));
        self.destructors.push(Box::new(move || {
            let mut buffers = context.addressed_buffers.lock();
            for address in addresses {
                if buffers.get(&address).is_some_and(|known| Weak::ptr_eq(known, &own)) {
                    buffers.remove(&address);
                }
            }
        }));
        Ok(())
    }
}
