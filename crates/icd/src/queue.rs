//! Command queues, markers and barriers.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use oxcl_runtime::{Context, Queue, Submission, bail, ensure};

use crate::call::{Answer, Events, create, property_list, status};
use crate::handle::{self, borrow};

pub unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    flags: cl_command_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    create(code, || Queue::new(&*borrow(context)?, &*borrow(device)?, flags))
}

pub unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    create(code, || {
        Queue::with_properties(&*borrow(context)?, &*borrow(device)?, property_list(properties))
    })
}

pub unsafe extern "C" fn clSetDefaultDeviceCommandQueue(
    context: cl_context,
    device: cl_device_id,
    queue: cl_command_queue,
) -> cl_int {
    status(|| {
        borrow::<Context>(context)?.set_default_device_queue(&*borrow(device)?, &*borrow(queue)?)
    })
}

pub unsafe extern "C" fn clGetCommandQueueInfo(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<Queue>(queue)?, name))
}

pub unsafe extern "C" fn clSetCommandQueueProperty(
    queue: cl_command_queue,
    _flags: cl_command_queue_properties,
    _enable: cl_bool,
    _old_flags: *mut cl_command_queue_properties,
) -> cl_int {
    status(|| {
        borrow::<Queue>(queue)?;
        bail!(CL_INVALID_OPERATION, "a queue keeps the properties that it was created with")
    })
}

pub unsafe extern "C" fn clFlush(queue: cl_command_queue) -> cl_int {
    status(|| borrow::<Queue>(queue)?.flush())
}

pub unsafe extern "C" fn clFinish(queue: cl_command_queue) -> cl_int {
    status(|| handle::owned::<Queue>(queue)?.finish())
}

pub unsafe extern "C" fn clEnqueueMarkerWithWaitList(
    queue: cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event)
        .enqueue(queue, CL_FALSE, |queue, submission| queue.marker(submission))
}

pub unsafe extern "C" fn clEnqueueBarrierWithWaitList(
    queue: cl_command_queue,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event)
        .enqueue(queue, CL_FALSE, |queue, submission| queue.barrier(submission))
}

pub unsafe extern "C" fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    Events(0, null(), event).enqueue(queue, CL_FALSE, |queue, submission| {
        ensure!(submission.wants_event, CL_INVALID_VALUE, "the output for the event is null");
        queue.marker(submission)
    })
}

pub unsafe extern "C" fn clEnqueueBarrier(queue: cl_command_queue) -> cl_int {
    clEnqueueBarrierWithWaitList(queue, 0, null(), null_mut())
}

pub unsafe extern "C" fn clEnqueueWaitForEvents(
    queue: cl_command_queue,
    count: cl_uint,
    events: *const cl_event,
) -> cl_int {
    status(|| {
        let queue = borrow::<Queue>(queue)?;
        ensure!(count != 0, CL_INVALID_VALUE, "the list of events is empty");
        queue
            .barrier(Submission { wait_list: handle::all(events, count)?, ..Submission::default() })
            .map(drop)
    })
}
