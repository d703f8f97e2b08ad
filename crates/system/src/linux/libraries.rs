//! Shared libraries, whose symbols another library's may stand in for.

use std::path::Path;

use libloading::Library;
use libloading::os::unix;

/// Binds every symbol at once, so that no library that comes later changes one.
///
/// # Safety
/// That of [`Library::new`].
pub unsafe fn load(file: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the caller vouches for the file.
    unsafe { unix::Library::open(Some(file), unix::RTLD_NOW | unix::RTLD_LOCAL) }.map(Into::into)
}

/// The symbols that take the place of a new library's own.
pub fn global() -> Option<Library> {
    Some(unix::Library::this().into())
}
