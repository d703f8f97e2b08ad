//! The buffer that one launch prints into.

use oxcl_abi::printf::{self, Header};
use oxcl_runtime::{Result, error};

use crate::mapping::Mapping;

/// Far more than the device reports, since a record is larger than its text.
const SIZE: usize = 256 << 20;

/// Prints its contents when dropped.
pub struct Buffer(Mapping);

impl Buffer {
    pub fn new() -> Result<Self> {
        let mapping = Mapping::sparse(SIZE)
            .map_err(|cause| error!(CL_OUT_OF_HOST_MEMORY, "no printf buffer: {cause}"))?;
        // SAFETY: the mapping is new, aligned and large enough.
        unsafe { mapping.start().cast::<Header>().write(Header::empty(SIZE)) };
        Ok(Self(mapping))
    }

    pub fn address(&self) -> u64 {
        self.0.start().expose_provenance() as u64
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the launch has ended, so nothing writes to the mapping.
        let bytes = unsafe { std::slice::from_raw_parts(self.0.start(), SIZE) };
        let Some((&header, records)) = bytes.split_first_chunk() else { return };
        let header = Header::from_bytes(header);
        if header.used > header.capacity {
            tracing::warn!("a kernel filled the printf buffer, and its later output is lost");
        }
        printf::print(&records[..header.records_size().min(records.len())]);
    }
}
