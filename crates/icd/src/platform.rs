//! The platform, and how loaders find its functions.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Once};

use opencl_sys::*;
use oxcl_runtime::{Platform, Result, ensure};

use crate::call::{Answer, check_capacity, status, store_list, text};
use crate::{dispatch, handle};

pub fn the_platform() -> &'static Arc<Platform> {
    // A panic becomes an error code, so it need not write to the application's standard error.
    static QUIET: Once = Once::new();
    if !cfg!(debug_assertions) {
        QUIET.call_once(|| std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}"))));
    }
    oxcl_platform::platform()
}

/// A null handle stands for the one platform.
pub unsafe fn platform_of(platform: cl_platform_id) -> Result<Arc<Platform>> {
    Ok(handle::optional(platform)?.unwrap_or_else(|| the_platform().clone()))
}

pub unsafe extern "C" fn clGetPlatformIDs(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        check_capacity(capacity, platforms)?;
        ensure!(
            !platforms.is_null() || !count.is_null(),
            CL_INVALID_VALUE,
            "both outputs are null"
        );
        store_list(capacity, platforms, count, [handle::lend(the_platform())].into_iter());
        Ok(())
    })
}

pub unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&*platform_of(platform)?, name))
}

pub unsafe extern "C" fn clUnloadPlatformCompiler(platform: cl_platform_id) -> cl_int {
    status(|| handle::owned::<Platform>(platform).map(drop))
}

pub unsafe extern "C" fn clUnloadCompiler() -> cl_int {
    CL_SUCCESS
}

pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    match text(name) {
        // Some loaders ask for this one here, rather than by its symbol.
        Some(name) if name == "clGetPlatformInfo" => clGetPlatformInfo as *mut c_void,
        name => name.and_then(|name| dispatch::extension_function(&name)).unwrap_or_default(),
    }
}

pub unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    handle::borrow::<Platform>(platform)
        .ok()
        .and(text(name))
        .and_then(|name| dispatch::extension_function(&name))
        .unwrap_or_default()
}
