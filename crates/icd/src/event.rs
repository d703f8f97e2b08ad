//! Events.

use std::ffi::c_void;

use opencl_sys::*;
use oxcl_runtime::Event;

use crate::call::{Answer, callback, create, status};
use crate::handle::{self, borrow};

pub unsafe extern "C" fn clCreateUserEvent(context: cl_context, code: *mut cl_int) -> cl_event {
    create(code, || Ok(Event::user(&*borrow(context)?)))
}

pub unsafe extern "C" fn clSetUserEventStatus(event: cl_event, new_status: cl_int) -> cl_int {
    // A waiting thread or a callback may release the event as soon as it has its status.
    status(|| handle::owned::<Event>(event)?.set_user_status(new_status))
}

pub unsafe extern "C" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    status(|| Event::wait_all(&handle::all(events, count)?))
}

pub unsafe extern "C" fn clSetEventCallback(
    event: cl_event,
    wanted: cl_int,
    notify: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    user_data: *mut c_void,
) -> cl_int {
    status(|| {
        let (object, notify) = (handle::owned::<Event>(event)?, callback(notify)?);
        let (event, user_data) = (event as usize, user_data as usize);
        object.add_callback(
            wanted,
            Box::new(move |reached| notify(event as _, reached, user_data as _)),
        )
    })
}

pub unsafe extern "C" fn clGetEventInfo(
    event: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&*handle::owned::<Event>(event)?, name))
}

pub unsafe extern "C" fn clGetEventProfilingInfo(
    event: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&handle::owned::<Event>(event)?.times()?, name))
}
