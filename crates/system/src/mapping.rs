//! Anonymous memory straight from the kernel.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;

use crate::memory;

pub const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages, which take up memory only once they are touched.
pub struct Mapping {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: a mapping owns its pages and hands out only raw pointers to them.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(size: usize) -> io::Result<Self> {
        Self::map(size.max(1), false)
    }

    /// For memory of which little may be touched, and which need not fit the machine as a whole.
    pub fn sparse(size: usize) -> io::Result<Self> {
        Self::map(size.max(1), true)
    }

    fn map(size: usize, is_sparse: bool) -> io::Result<Self> {
        let start = memory::map(size, is_sparse).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { start, size })
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Asks for huge pages. The kernel is free to refuse.
    pub fn prefer_huge_pages(&self) {
        memory::prefer_huge_pages(self);
    }

    /// Makes any access to a range of bytes, which starts on a page, a fault.
    pub fn guard(&mut self, bytes: Range<usize>) -> io::Result<()> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.size);
        memory::protect(self, bytes, memory::NO_ACCESS)
    }

    /// Makes the pages no longer writable.
    pub fn seal(&mut self) -> io::Result<()> {
        memory::protect(self, 0..self.size, memory::READ)
    }

    /// Makes the pages executable, and no longer writable.
    pub fn seal_as_code(&mut self) -> io::Result<()> {
        memory::seal_as_code(self)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: its users hold the mapping alive.
        unsafe { memory::unmap(self) };
    }
}
