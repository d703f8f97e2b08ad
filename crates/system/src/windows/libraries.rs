//! Shared libraries, each of which keeps its own symbols.

use std::path::Path;

use libloading::Library;

/// # Safety
/// That of [`Library::new`].
pub unsafe fn load(file: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the caller vouches for the file.
    unsafe { Library::new(file) }
}

pub fn global() -> Option<Library> {
    None
}
