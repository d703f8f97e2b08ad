//! Contexts.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_runtime::{Context, DeviceId, ErrorListener, Result};

use crate::call::{Answer, Notify, check_user_data, create, destructor, property_list, status};
use crate::device::devices_of;
use crate::handle::{self, borrow};

type NotifyError = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

unsafe fn new_context(
    properties: *const cl_context_properties,
    devices: &[Arc<DeviceId>],
    notify: NotifyError,
    user_data: *mut c_void,
) -> Result<Arc<Context>> {
    check_user_data(notify, user_data)?;
    let user_data = user_data as usize;
    let listener = notify.map(|notify| -> ErrorListener {
        Arc::new(move |message| {
            notify(CString::new(message).unwrap_or_default().as_ptr(), null(), 0, user_data as _)
        })
    });
    Context::new(devices, property_list(properties), listener)
}

pub unsafe extern "C" fn clCreateContext(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: NotifyError,
    user_data: *mut c_void,
    code: *mut cl_int,
) -> cl_context {
    create(code, || new_context(properties, &handle::all(devices, count)?, notify, user_data))
}

pub unsafe extern "C" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    kinds: cl_device_type,
    notify: NotifyError,
    user_data: *mut c_void,
    code: *mut cl_int,
) -> cl_context {
    create(code, || {
        new_context(properties, &devices_of(std::ptr::null_mut(), kinds)?, notify, user_data)
    })
}

pub unsafe extern "C" fn clGetContextInfo(
    context: cl_context,
    name: cl_context_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<Context>(context)?, name))
}

pub unsafe extern "C" fn clSetContextDestructorCallback(
    context: cl_context,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    status(|| {
        borrow::<Context>(context)?.destructors.push(destructor(notify, context, user_data)?);
        Ok(())
    })
}
