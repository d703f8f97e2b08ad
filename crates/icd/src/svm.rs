//! Shared virtual memory.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::*;
use oxcl_runtime::Context;

use crate::call::{Events, list, pointer, status};
use crate::handle::borrow;

pub unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    pointer(null_mut(), || {
        Ok(borrow::<Context>(context)?.allocate_svm(flags, size, alignment as usize)?
            as *mut c_void)
    })
}

pub unsafe extern "C" fn clSVMFree(context: cl_context, address: *mut c_void) {
    status(|| borrow::<Context>(context)?.free_svm(address as u64));
}

type Free = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

pub unsafe extern "C" fn clEnqueueSVMFree(
    handle: cl_command_queue,
    count: cl_uint,
    addresses: *mut *mut c_void,
    free: Free,
    user_data: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(handle, CL_FALSE, |queue, submission| {
        let mut addresses = list(addresses.cast::<u64>(), count as usize)?.to_vec();
        let (owner, handle, user_data) = (queue.clone(), handle as usize, user_data as usize);
        let free = move |_: &[u64]| match free {
            Some(free) => free(handle as _, count, addresses.as_mut_ptr().cast(), user_data as _),
            None => addresses
                .iter()
                .for_each(|address| _ = status(|| owner.context().free_svm(*address))),
        };
        queue.free_svm(Box::new(free), submission)
    })
}

pub unsafe extern "C" fn clEnqueueSVMMemcpy(
    queue: cl_command_queue,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        queue.copy_pointers(CL_COMMAND_SVM_MEMCPY, from as u64, to as u64, size, submission)
    })
}

pub unsafe extern "C" fn clEnqueueSVMMemFill(
    queue: cl_command_queue,
    address: *mut c_void,
    pattern: *const c_void,
    pattern_size: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.fill_pointer(
            CL_COMMAND_SVM_MEMFILL,
            address as u64,
            size,
            list(pattern.cast(), pattern_size)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueSVMMap(
    queue: cl_command_queue,
    blocking: cl_bool,
    flags: cl_map_flags,
    address: *mut c_void,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        queue.map_svm(address as u64, size, flags, submission)
    })
}

pub unsafe extern "C" fn clEnqueueSVMUnmap(
    queue: cl_command_queue,
    address: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event)
        .enqueue(queue, CL_FALSE, |queue, submission| queue.unmap_svm(address as u64, submission))
}

pub unsafe extern "C" fn clEnqueueSVMMigrateMem(
    queue: cl_command_queue,
    count: cl_uint,
    addresses: *mut *const c_void,
    sizes: *const usize,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        let range = |(index, address): (usize, &u64)| {
            (*address, if sizes.is_null() { 0 } else { *sizes.add(index) })
        };
        let ranges: Vec<_> =
            list(addresses.cast(), count as usize)?.iter().enumerate().map(range).collect();
        queue.migrate_svm(&ranges, flags, submission)
    })
}
