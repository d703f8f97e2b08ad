//! `cl_intel_unified_shared_memory`.

use std::ffi::c_void;

use opencl_sys::*;
use oxcl_runtime::{Context, Kernel, KernelArgument, Result, UsmKind};

use crate::call::{Answer, Events, list, pointer, property_list, status};
use crate::handle::{self, borrow};

unsafe fn allocate(
    context: cl_context,
    kind: Result<UsmKind>,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    let (context, properties) = (borrow::<Context>(context)?, property_list(properties));
    Ok(context.allocate_usm(kind?, &properties, size, alignment as usize)? as *mut c_void)
}

pub unsafe extern "C" fn clHostMemAllocINTEL(
    context: cl_context,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    pointer(code, || allocate(context, Ok(UsmKind::Host), properties, size, alignment))
}

pub unsafe extern "C" fn clDeviceMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    pointer(code, || {
        allocate(context, handle::owned(device).map(UsmKind::Device), properties, size, alignment)
    })
}

pub unsafe extern "C" fn clSharedMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    code: *mut cl_int,
) -> *mut c_void {
    pointer(code, || {
        allocate(
            context,
            handle::optional(device).map(UsmKind::Shared),
            properties,
            size,
            alignment,
        )
    })
}

pub unsafe extern "C" fn clMemFreeINTEL(context: cl_context, address: *mut c_void) -> cl_int {
    // The allocation may hold the last reference to the context.
    status(|| handle::owned::<Context>(context)?.free_usm(address as u64))
}

pub unsafe extern "C" fn clMemBlockingFreeINTEL(
    context: cl_context,
    address: *mut c_void,
) -> cl_int {
    status(|| handle::owned::<Context>(context)?.free_usm_when_unused(address as u64))
}

pub unsafe extern "C" fn clGetMemAllocInfoINTEL(
    context: cl_context,
    address: *const c_void,
    name: cl_mem_info_intel,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| {
        Answer(size, value, needed)
            .from(&borrow::<Context>(context)?.usm_pointer(address as u64), name)
    })
}

pub unsafe extern "C" fn clSetKernelArgMemPointerINTEL(
    kernel: cl_kernel,
    index: cl_uint,
    address: *const c_void,
) -> cl_int {
    status(|| {
        borrow::<Kernel>(kernel)?
            .set_argument(index as usize, KernelArgument::AnyPointer(address as u64))
    })
}

pub unsafe extern "C" fn clEnqueueMemFillINTEL(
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
        let pattern = list(pattern.cast(), pattern_size)?;
        queue.fill_pointer(CL_COMMAND_MEMFILL_INTEL, address as u64, size, pattern, submission)
    })
}

/// The headers keep it from drafts of the extension, and clients still look it up.
pub unsafe extern "C" fn clEnqueueMemsetINTEL(
    queue: cl_command_queue,
    address: *mut c_void,
    value: cl_int,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.fill_pointer(
            CL_COMMAND_MEMFILL_INTEL,
            address as u64,
            size,
            &[value as u8],
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueMemcpyINTEL(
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
        queue.copy_pointers(CL_COMMAND_MEMCPY_INTEL, from as u64, to as u64, size, submission)
    })
}

pub unsafe extern "C" fn clEnqueueMigrateMemINTEL(
    queue: cl_command_queue,
    address: *const c_void,
    size: usize,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.migrate_usm(address as u64, size, flags, submission)
    })
}

pub unsafe extern "C" fn clEnqueueMemAdviseINTEL(
    queue: cl_command_queue,
    address: *const c_void,
    size: usize,
    advice: cl_mem_advice_intel,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.advise_usm(address as u64, size, advice, submission)
    })
}
