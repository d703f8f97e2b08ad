//! The buffer that one launch prints into.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use oxcl_abi::printf::{self, Header};
use oxcl_runtime::limits::{PRINTF_BUFFER_SIZE, printf_buffer_sizes};
use oxcl_runtime::{Result, error};
use oxcl_system::Mapping;

/// Prints its contents between work-groups when it fills up, and when dropped.
pub struct Buffer<'a> {
    /// Each running group holds it for reading.
    mapping: RwLock<Mapping>,
    address: u64,
    kernel: &'a str,
}

impl<'a> Buffer<'a> {
    pub fn new(kernel: &'a str) -> Result<Self> {
        let mapping = printf_buffer_sizes().find_map(|size| Mapping::sparse(size).ok());
        let mapping = mapping.ok_or_else(|| {
            error!(CL_OUT_OF_HOST_MEMORY, "there is no memory for a printf buffer")
        })?;
        // SAFETY: the mapping is new, aligned and large enough.
        unsafe { mapping.start().cast::<Header>().write(Header::empty(mapping.size())) };
        Ok(Self {
            address: mapping.start().expose_provenance() as u64,
            mapping: mapping.into(),
            kernel,
        })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// Runs one work-group.
    pub fn with_room(&self, group: impl FnOnce()) {
        let mapping = self.mapping.read().unwrap_or_else(PoisonError::into_inner);
        group();
        // SAFETY: the header starts with this word, which running kernels only touch atomically.
        let used = unsafe { AtomicU32::from_ptr(mapping.start().cast()) }.load(Relaxed);
        drop(mapping);
        if used as usize > 16 * PRINTF_BUFFER_SIZE {
            self.drain();
        }
    }

    fn drain(&self) {
        let mapping = self.mapping.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: no group is running, so nothing else touches the mapping.
        let bytes = unsafe { std::slice::from_raw_parts_mut(mapping.start(), mapping.size()) };
        let Some((start, records)) = bytes.split_first_chunk_mut() else { return };
        let header = Header::from_bytes(*start);
        printf::print(&records[..header.records_size().min(records.len())]);
        printf::report_overflow(self.kernel, header);
        *start = Header::empty(mapping.size()).to_bytes();
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        self.drain();
    }
}
