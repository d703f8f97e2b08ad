//! Buffers and pipes, and the calls that take any memory object.

use std::ffi::c_void;
use std::ptr::null;

use opencl_sys::*;
use oxcl_runtime::info::AsPipe;
use oxcl_runtime::{Direction, Memory, MemoryOptions, Rect, Result, ensure};

use crate::call::{
    Answer, Events, Notify, create, destructor, list, property_list, required, status, triple,
};
use crate::handle::{self, borrow};

pub unsafe fn memory_options(
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    host: *mut c_void,
) -> MemoryOptions {
    MemoryOptions { flags, host_pointer: host as u64, properties: property_list(properties) }
}

pub unsafe fn rect(origin: *const usize, row_pitch: usize, slice_pitch: usize) -> Result<Rect> {
    Ok(Rect { origin: triple(origin)?, row_pitch, slice_pitch })
}

pub unsafe extern "C" fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || Memory::buffer(&*borrow(context)?, memory_options(null(), flags, host), size))
}

pub unsafe extern "C" fn clCreateBufferWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || {
        Memory::buffer(&*borrow(context)?, memory_options(properties, flags, host), size)
    })
}

pub unsafe extern "C" fn clCreateSubBuffer(
    buffer: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || {
        let buffer = borrow::<Memory>(buffer)?;
        ensure!(
            kind == CL_BUFFER_CREATE_TYPE_REGION,
            CL_INVALID_VALUE,
            "{kind:#x} is not a kind of sub-buffer"
        );
        let cl_buffer_region { origin, size } = required(region.cast(), "the region")?;
        buffer.sub_buffer(flags, origin, size)
    })
}

pub unsafe extern "C" fn clCreatePipe(
    context: cl_context,
    flags: cl_mem_flags,
    packet_size: cl_uint,
    max_packets: cl_uint,
    properties: *const cl_pipe_properties,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || {
        let context = borrow(context)?;
        ensure!(properties.is_null(), CL_INVALID_VALUE, "pipes have no properties");
        Memory::pipe(&context, flags, packet_size, max_packets)
    })
}

pub unsafe extern "C" fn clGetMemObjectInfo(
    memory: cl_mem,
    name: cl_mem_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<Memory>(memory)?, name))
}

pub unsafe extern "C" fn clGetPipeInfo(
    pipe: cl_mem,
    name: cl_pipe_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&AsPipe(handle::owned(pipe)?), name))
}

pub unsafe extern "C" fn clSetMemObjectDestructorCallback(
    memory: cl_mem,
    notify: Notify,
    user_data: *mut c_void,
) -> cl_int {
    status(|| {
        borrow::<Memory>(memory)?.destructors.push(destructor(notify, memory, user_data)?);
        Ok(())
    })
}

pub unsafe extern "C" fn clEnqueueReadBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        queue.transfer_buffer(
            Direction::Read,
            &*borrow(buffer)?,
            offset,
            size,
            host as u64,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueReadBufferRect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    buffer_origin: *const usize,
    host_origin: *const usize,
    region: *const usize,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        let buffer =
            (&*borrow(buffer)?, rect(buffer_origin, buffer_row_pitch, buffer_slice_pitch)?);
        let host = (host as u64, rect(host_origin, host_row_pitch, host_slice_pitch)?);
        queue.transfer_buffer_rect(Direction::Read, buffer, host, triple(region)?, submission)
    })
}

pub unsafe extern "C" fn clEnqueueWriteBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        queue.transfer_buffer(
            Direction::Write,
            &*borrow(buffer)?,
            offset,
            size,
            host as u64,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueWriteBufferRect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    buffer_origin: *const usize,
    host_origin: *const usize,
    region: *const usize,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        let buffer =
            (&*borrow(buffer)?, rect(buffer_origin, buffer_row_pitch, buffer_slice_pitch)?);
        let host = (host as u64, rect(host_origin, host_row_pitch, host_slice_pitch)?);
        queue.transfer_buffer_rect(Direction::Write, buffer, host, triple(region)?, submission)
    })
}

pub unsafe extern "C" fn clEnqueueCopyBuffer(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.copy_buffer(
            (&*borrow(from)?, from_offset),
            (&*borrow(to)?, to_offset),
            size,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueCopyBufferRect(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_origin: *const usize,
    to_origin: *const usize,
    region: *const usize,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        let from = (&*borrow(from)?, rect(from_origin, from_row_pitch, from_slice_pitch)?);
        let to = (&*borrow(to)?, rect(to_origin, to_row_pitch, to_slice_pitch)?);
        queue.copy_buffer_rect(from, to, triple(region)?, submission)
    })
}

pub unsafe extern "C" fn clEnqueueFillBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    pattern_size: usize,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.fill_buffer(
            &*borrow(buffer)?,
            offset,
            size,
            list(pattern.cast(), pattern_size)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueMapBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
    code: *mut cl_int,
) -> *mut c_void {
    Events(wait_count, waits, event).map(queue, blocking, code, |queue, submission| {
        queue.map_buffer(&*borrow(buffer)?, flags, offset, size, submission)
    })
}

pub unsafe extern "C" fn clEnqueueUnmapMemObject(
    queue: cl_command_queue,
    memory: cl_mem,
    mapped: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.unmap(&*borrow(memory)?, mapped as u64, submission)
    })
}

pub unsafe extern "C" fn clEnqueueMigrateMemObjects(
    queue: cl_command_queue,
    count: cl_uint,
    objects: *const cl_mem,
    flags: cl_mem_migration_flags,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.migrate(&handle::all(objects, count)?, flags, submission)
    })
}
