//! The calls behind [`Mapping`].

use std::ffi::{CStr, c_int, c_uint};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{NonNull, null_mut};

use crate::Mapping;

pub const NO_ACCESS: c_int = libc::PROT_NONE;
pub const READ: c_int = libc::PROT_READ;

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub fn map(size: usize, is_sparse: bool) -> Option<NonNull<u8>> {
    let reserve = if is_sparse { libc::MAP_NORESERVE } else { 0 };
    let flags = reserve | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping overlaps nothing.
    let start = unsafe { libc::mmap(null_mut(), size, READ | libc::PROT_WRITE, flags, -1, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// # Safety
/// The pages are not used again.
pub unsafe fn unmap(pages: &mut Mapping) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(pages.start().cast(), pages.size()) };
}

pub fn prefer_huge_pages(pages: &Mapping) {
    // SAFETY: the range is ours, and this advice leaves its contents alone.
    unsafe { libc::madvise(pages.start().cast(), pages.size(), libc::MADV_HUGEPAGE) };
}

pub fn protect(pages: &mut Mapping, bytes: Range<usize>, access: c_int) -> io::Result<()> {
    // SAFETY: the range is ours, and no reference into it is alive.
    match unsafe { libc::mprotect(pages.start().add(bytes.start).cast(), bytes.len(), access) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn seal_as_code(pages: &mut Mapping) -> io::Result<()> {
    const CODE: c_int = READ | libc::PROT_EXEC;
    let (start, size) = (pages.start(), pages.size());
    if protect(pages, 0..size, CODE).is_ok() {
        return Ok(());
    }
    // A hardened process may not run memory that it could write, but may map a file.
    let mut file = file_in_memory(c"oxcl-code", libc::MFD_CLOEXEC)?;
    // SAFETY: the pages are ours and readable.
    file.write_all(unsafe { std::slice::from_raw_parts(start, size) })?;
    let flags = libc::MAP_PRIVATE | libc::MAP_FIXED;
    // SAFETY: this replaces only our own pages, with the same bytes.
    match unsafe { libc::mmap(start.cast(), size, CODE, flags, file.as_raw_fd(), 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// glibc has `memfd_create` only from 2.27 on.
pub fn file_in_memory(name: &CStr, flags: c_uint) -> io::Result<File> {
    // SAFETY: the name is a C string, and a descriptor that is not negative is new and ours.
    unsafe {
        match libc::syscall(libc::SYS_memfd_create, name.as_ptr(), flags) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as c_int)),
        }
    }
}
