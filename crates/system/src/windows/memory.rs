//! The calls behind [`Mapping`].

use std::io;
use std::ops::Range;
use std::ptr::{NonNull, null};

use windows_sys::Win32::System::Memory::*;

use crate::Mapping;

pub const NO_ACCESS: u32 = PAGE_NOACCESS;
pub const READ: u32 = PAGE_READONLY;

pub fn page_size() -> usize {
    4096
}

/// Windows counts every page that may be touched against the page file.
pub fn map(size: usize, _is_sparse: bool) -> Option<NonNull<u8>> {
    // SAFETY: a new allocation overlaps nothing.
    let start = unsafe { VirtualAlloc(null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
    NonNull::new(start.cast())
}

/// # Safety
/// The pages are not used again.
pub unsafe fn unmap(pages: &mut Mapping) {
    // SAFETY: the caller's promise.
    unsafe { VirtualFree(pages.start().cast(), 0, MEM_RELEASE) };
}

/// They take a privilege that users lack.
pub fn prefer_huge_pages(_: &Mapping) {}

pub fn protect(pages: &mut Mapping, bytes: Range<usize>, access: u32) -> io::Result<()> {
    // SAFETY: the range is ours, and no reference into it is alive.
    match unsafe {
        VirtualProtect(pages.start().add(bytes.start).cast(), bytes.len(), access, &mut 0)
    } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn seal_as_code(pages: &mut Mapping) -> io::Result<()> {
    protect(pages, 0..pages.size(), PAGE_EXECUTE_READ)
}
