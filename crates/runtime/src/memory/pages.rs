//! Host memory that reads as zero, and takes room only where it is touched.

use std::ptr::null_mut;

use crate::device::Allocation;

pub(super) struct Pages {
    address: u64,
    size: usize,
}

impl Pages {
    pub fn new(size: usize) -> Option<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { address: start as u64, size })
    }
}

impl Allocation for Pages {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the runtime drops it after all work that uses it.
        unsafe { libc::munmap(self.address as *mut _, self.size) };
    }
}
