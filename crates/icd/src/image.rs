//! Images.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_runtime::info::AsImage;
use oxcl_runtime::{
    Context, Direction, ImageDescription, ImagePosition, Memory, MemoryOptions, Rect, Result,
    ensure, error, supported_image_formats,
};

use crate::buffer::memory_options;
use crate::call::{
    Answer, Events, check_capacity, create, list, status, store, store_list, triple,
};
use crate::handle::{self, borrow};

unsafe fn new_image(
    context: cl_context,
    options: MemoryOptions,
    format: *const cl_image_format,
    description: Result<ImageDescription>,
) -> Result<Arc<Memory>> {
    let context = borrow(context)?;
    let format = format
        .as_ref()
        .ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
    let (channel_order, channel_type) =
        (format.image_channel_order, format.image_channel_data_type);
    Memory::image(
        &context,
        options,
        &ImageDescription { channel_order, channel_type, ..description? },
    )
}

unsafe fn describe(description: *const cl_image_desc) -> Result<ImageDescription> {
    let given = description
        .as_ref()
        .ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "the description is null"))?;
    Ok(ImageDescription {
        kind: given.image_type,
        width: given.image_width,
        height: given.image_height,
        depth: given.image_depth,
        layers: given.image_array_size,
        row_pitch: given.image_row_pitch,
        slice_pitch: given.image_slice_pitch,
        mip_levels: given.num_mip_levels,
        samples: given.num_samples,
        parent: handle::optional(given.buffer)
            .map_err(|cause| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{}", cause.message()))?,
        ..ImageDescription::default()
    })
}

/// The first `count` of four numbers, and zeros for the rest.
unsafe fn padded<T: Copy + Default>(start: *const T, count: usize) -> Result<[T; 4]> {
    let given = list(start, count)?;
    Ok(std::array::from_fn(|index| given.get(index).copied().unwrap_or_default()))
}

pub unsafe fn at(
    image: &Arc<Memory>,
    origin: *const usize,
) -> Result<(&Arc<Memory>, ImagePosition)> {
    Ok((image, padded(origin, image.origin_length())?))
}

pub unsafe extern "C" fn clCreateImage(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || {
        new_image(context, memory_options(null(), flags, host), format, describe(description))
    })
}

pub unsafe extern "C" fn clCreateImageWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    create(code, || {
        new_image(context, memory_options(properties, flags, host), format, describe(description))
    })
}

/// These older calls have no descriptor, so what is wrong with a pitch is wrong with the size.
unsafe fn new_plain_image(
    context: cl_context,
    options: MemoryOptions,
    format: *const cl_image_format,
    description: ImageDescription,
) -> Result<Arc<Memory>> {
    ensure!(
        description.depth > 1 || description.kind != CL_MEM_OBJECT_IMAGE3D,
        CL_INVALID_IMAGE_SIZE,
        "the depth must be more than 1"
    );
    new_image(context, options, format, Ok(description)).map_err(|cause| match cause.code() {
        CL_INVALID_IMAGE_DESCRIPTOR => error!(CL_INVALID_IMAGE_SIZE, "{}", cause.message()),
        _ => cause,
    })
}

pub unsafe extern "C" fn clCreateImage2D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    let description = ImageDescription {
        kind: CL_MEM_OBJECT_IMAGE2D,
        width,
        height,
        row_pitch,
        ..Default::default()
    };
    create(code, || {
        new_plain_image(context, memory_options(null(), flags, host), format, description)
    })
}

pub unsafe extern "C" fn clCreateImage3D(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    let description = ImageDescription {
        kind: CL_MEM_OBJECT_IMAGE3D,
        width,
        height,
        depth,
        row_pitch,
        slice_pitch,
        ..Default::default()
    };
    create(code, || {
        new_plain_image(context, memory_options(null(), flags, host), format, description)
    })
}

pub unsafe extern "C" fn clGetSupportedImageFormats(
    context: cl_context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
    capacity: cl_uint,
    formats: *mut cl_image_format,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        let supported = supported_image_formats(&**borrow::<Context>(context)?, flags, kind)?;
        check_capacity(capacity, formats)?;
        store_list(capacity, formats, count, supported.into_iter());
        Ok(())
    })
}

pub unsafe extern "C" fn clGetImageInfo(
    image: cl_mem,
    name: cl_image_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&AsImage(handle::owned(image)?), name))
}

pub unsafe extern "C" fn clEnqueueReadImage(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: cl_bool,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *mut c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        let host = (host as u64, Rect { origin: [0; 3], row_pitch, slice_pitch });
        queue.transfer_image(
            Direction::Read,
            at(&*borrow(image)?, origin)?,
            host,
            triple(region)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueWriteImage(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: cl_bool,
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, blocking, |queue, submission| {
        let host = (host as u64, Rect { origin: [0; 3], row_pitch, slice_pitch });
        queue.transfer_image(
            Direction::Write,
            at(&*borrow(image)?, origin)?,
            host,
            triple(region)?,
            submission,
        )
    })
}

pub unsafe fn fill_color(image: &Memory, color: *const c_void) -> Result<[u32; 4]> {
    Ok(padded(color.cast(), image.color_length())?.map(u32::from_ne_bytes))
}

pub unsafe extern "C" fn clEnqueueFillImage(
    queue: cl_command_queue,
    image: cl_mem,
    color: *const c_void,
    origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        let image = borrow::<Memory>(image)?;
        queue.fill_image(
            at(&image, origin)?,
            triple(region)?,
            fill_color(&image, color)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueCopyImage(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_origin: *const usize,
    to_origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.copy_image(
            at(&*borrow(from)?, from_origin)?,
            at(&*borrow(to)?, to_origin)?,
            triple(region)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueCopyImageToBuffer(
    queue: cl_command_queue,
    image: cl_mem,
    buffer: cl_mem,
    origin: *const usize,
    region: *const usize,
    offset: usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.copy_image_and_buffer(
            Direction::Read,
            at(&*borrow(image)?, origin)?,
            (&*borrow(buffer)?, offset),
            triple(region)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueCopyBufferToImage(
    queue: cl_command_queue,
    buffer: cl_mem,
    image: cl_mem,
    offset: usize,
    origin: *const usize,
    region: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.copy_image_and_buffer(
            Direction::Write,
            at(&*borrow(image)?, origin)?,
            (&*borrow(buffer)?, offset),
            triple(region)?,
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueMapImage(
    queue: cl_command_queue,
    image: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: *const usize,
    region: *const usize,
    row_pitch: *mut usize,
    slice_pitch: *mut usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
    code: *mut cl_int,
) -> *mut c_void {
    Events(wait_count, waits, event).map(queue, blocking, code, |queue, submission| {
        let image = borrow::<Memory>(image)?;
        let is_missing = row_pitch.is_null() || (slice_pitch.is_null() && image.has_slices());
        ensure!(!is_missing, CL_INVALID_VALUE, "the output for a pitch is null");
        let mapped = queue.map_image(at(&image, origin)?, triple(region)?, flags, submission)?;
        store(row_pitch, mapped.row_pitch);
        store(slice_pitch, mapped.slice_pitch);
        Ok(mapped)
    })
}
