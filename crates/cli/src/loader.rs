//! The system's ICD loader, as any OpenCL program sees it.

use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use libloading::Library;
use oxcl_runtime::cl::CL_DEVICE_TYPE_ALL;
use oxcl_system::icd::{LOADER, LOADER_PACKAGE};

type Info = unsafe extern "C" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;

/// A platform or a device that the loader gave.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

pub struct Loader {
    platform_ids: unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32,
    device_ids: unsafe extern "C" fn(Handle, u64, u32, *mut Handle, *mut u32) -> i32,
    platform_info: Info,
    device_info: Info,
}

/// Loads a library for good, since drivers do not expect to be unloaded.
pub fn load(name: impl AsRef<std::ffi::OsStr>) -> Result<&'static Library> {
    // SAFETY: these are the libraries that every OpenCL program on the machine loads.
    Ok(Box::leak(Box::new(unsafe { Library::new(name.as_ref()) }?)))
}

impl Loader {
    pub fn open() -> Result<Self> {
        let library = load(LOADER).with_context(|| {
            format!("there is no ICD loader: install one, such as {LOADER_PACKAGE}")
        })?;
        // SAFETY: the types are those of the OpenCL headers.
        unsafe {
            Ok(Self {
                platform_ids: *library.get(b"clGetPlatformIDs")?,
                device_ids: *library.get(b"clGetDeviceIDs")?,
                platform_info: *library.get(b"clGetPlatformInfo")?,
                device_info: *library.get(b"clGetDeviceInfo")?,
            })
        }
    }

    pub fn platforms(&self) -> Vec<Handle> {
        // SAFETY: `list` gives room for `room` handles.
        let call = |room, to, count| unsafe { (self.platform_ids)(room, to, count) };
        list(Handle(null_mut()), call).unwrap_or_default()
    }

    pub fn devices(&self, platform: Handle) -> Vec<Handle> {
        // SAFETY: as above, and the loader checks the handle's kind.
        let call = |room, to, count| unsafe {
            (self.device_ids)(platform, CL_DEVICE_TYPE_ALL, room, to, count)
        };
        list(Handle(null_mut()), call).unwrap_or_default()
    }

    pub fn platform_info(&self, platform: Handle, query: u32) -> Option<Vec<u8>> {
        // SAFETY: `list` gives room for `room` bytes.
        list(0, |room, to, size| unsafe { (self.platform_info)(platform, query, room, to, size) })
    }

    pub fn device_info(&self, device: Handle, query: u32) -> Option<Vec<u8>> {
        // SAFETY: `list` gives room for `room` bytes.
        list(0, |room, to, size| unsafe { (self.device_info)(device, query, room, to, size) })
    }
}

/// Asks for a list's length, and then for the list.
fn list<T: Clone, N: Copy + Default + TryInto<usize>>(
    blank: T,
    call: impl Fn(N, *mut T, *mut N) -> i32,
) -> Option<Vec<T>> {
    let mut length = N::default();
    (call(length, null_mut(), &raw mut length) == 0).then_some(())?;
    let mut items = vec![blank; length.try_into().ok()?];
    (items.is_empty() || call(length, items.as_mut_ptr(), null_mut()) == 0).then_some(items)
}
