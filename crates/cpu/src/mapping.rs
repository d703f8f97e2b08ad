//! Anonymous memory straight from the kernel.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{self, NonNull};

pub const HUGE_PAGE: usize = 2 << 20;

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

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
        Self::with_flags(size, 0)
    }

    /// For memory of which little may be touched, and which need not fit the machine as a whole.
    pub fn sparse(size: usize) -> io::Result<Self> {
        Self::with_flags(size, libc::MAP_NORESERVE)
    }

    fn with_flags(size: usize, flags: libc::c_int) -> io::Result<Self> {
        let size = size.max(1);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
        match NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED) {
            Some(start) => Ok(Self { start, size }),
            None => Err(io::Error::last_os_error()),
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Asks for huge pages. The kernel is free to refuse.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: the range is ours, and this advice leaves its contents alone.
        unsafe { libc::madvise(self.start().cast(), self.size, libc::MADV_HUGEPAGE) };
    }

    /// Sets the `PROT_*` access of a range of bytes that starts on a page.
    pub fn protect(&mut self, bytes: Range<usize>, access: libc::c_int) -> io::Result<()> {
        assert!(bytes.end <= self.size);
        // SAFETY: the range is ours, and no reference into it is alive.
        match unsafe { libc::mprotect(self.start().add(bytes.start).cast(), bytes.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Makes the pages executable, and no longer writable.
    pub fn seal_as_code(&mut self) -> io::Result<()> {
        const CODE: libc::c_int = libc::PROT_READ | libc::PROT_EXEC;
        if self.protect(0..self.size, CODE).is_ok() {
            return Ok(());
        }
        // A hardened process may not run memory that it could write, but may map a file.
        // SAFETY: the name is a C string, and the new descriptor has no other owner.
        let mut file = match unsafe { libc::memfd_create(c"oxcl-code".as_ptr(), libc::MFD_CLOEXEC) }
        {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        // SAFETY: the pages are ours and readable.
        file.write_all(unsafe { std::slice::from_raw_parts(self.start(), self.size) })?;
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED;
        // SAFETY: this replaces only our own pages, with the same bytes.
        match unsafe {
            libc::mmap(self.start().cast(), self.size, CODE, flags, file.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users hold the mapping alive.
        unsafe { libc::munmap(self.start().cast(), self.size) };
    }
}
