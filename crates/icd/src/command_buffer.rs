//! `cl_khr_command_buffer` and its mutable dispatch.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_runtime::{
    CommandBuffer, Direction, Kernel, KernelArgument, Memory, MutableCommand, Queue, Result,
    Submission, Update, bail, ensure, error,
};

use crate::buffer::rect;
use crate::call::{Answer, Events, create, list, property_list, required, status, store, triple};
use crate::handle::{self, borrow};
use crate::image::{at, fill_color};
use crate::kernel::{set_argument, set_exec_info, work_size};

unsafe fn only_queue(count: cl_uint, queues: *const cl_command_queue) -> Result<Arc<Queue>> {
    match list(queues, count as usize)? {
        &[queue] => handle::owned(queue),
        _ => bail!(CL_INVALID_VALUE, "a command buffer has one queue, not {count}"),
    }
}

pub unsafe extern "C" fn clCreateCommandBufferKHR(
    count: cl_uint,
    queues: *const cl_command_queue,
    properties: *const cl_command_buffer_properties_khr,
    code: *mut cl_int,
) -> cl_command_buffer_khr {
    create(code, || CommandBuffer::new(&only_queue(count, queues)?, property_list(properties)))
}

pub unsafe extern "C" fn clFinalizeCommandBufferKHR(buffer: cl_command_buffer_khr) -> cl_int {
    status(|| borrow::<CommandBuffer>(buffer)?.finalize())
}

pub unsafe extern "C" fn clEnqueueCommandBufferKHR(
    count: cl_uint,
    queues: *mut cl_command_queue,
    buffer: cl_command_buffer_khr,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        let (buffer, events) =
            (handle::owned::<CommandBuffer>(buffer)?, Events(wait_count, waits, event));
        let other =
            (count != 0 || !queues.is_null()).then(|| only_queue(count, queues)).transpose()?;
        let queue = other.as_ref().unwrap_or(buffer.queue());
        buffer.enqueue(queue, events.submission(CL_FALSE)?).map(|event| events.deliver(event))
    })
}

/// The parameters that every recording call has: the buffer, the queue, the sync points to wait
/// for, and where the command's own goes.
struct Recording(
    cl_command_buffer_khr,
    cl_command_queue,
    cl_uint,
    *const cl_sync_point_khr,
    *mut cl_sync_point_khr,
);

impl Recording {
    unsafe fn record(self, add: impl FnOnce(&Arc<CommandBuffer>) -> Result<()>) -> Result<()> {
        let Self(buffer, queue, wait_count, waits, sync_point) = self;
        let buffer = borrow::<CommandBuffer>(buffer)?;
        ensure!(
            queue.is_null(),
            CL_INVALID_COMMAND_QUEUE,
            "a command cannot name a queue of its own"
        );
        let waits = list(waits, wait_count as usize)
            .map_err(|cause| error!(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "{}", cause.message()))?;
        buffer.record(waits, || add(&buffer)).map(|point| store(sync_point, point))
    }
}

/// Defines the calls that record a command which cannot be updated. Each body gets the buffer's
/// queue, and a submission that makes the queue record the command.
macro_rules! fixed_commands {
    ($($name:ident($($parameter:ident: $type:ty),*) |$queue:pat_param, $submission:pat_param| $body:expr;)*) => {$(
        pub unsafe extern "C" fn $name(
            buffer: cl_command_buffer_khr,
            queue: cl_command_queue,
            properties: *const cl_command_properties_khr,
            $($parameter: $type,)*
            wait_count: cl_uint,
            waits: *const cl_sync_point_khr,
            sync_point: *mut cl_sync_point_khr,
            mutable: *mut cl_mutable_command_khr,
        ) -> cl_int {
            status(|| Recording(buffer, queue, wait_count, waits, sync_point).record(|buffer| {
                ensure!(properties.is_null() || *properties == 0, CL_INVALID_VALUE, "the command takes no properties");
                ensure!(mutable.is_null(), CL_INVALID_VALUE, "only a kernel's command has a mutable handle");
                let $queue = buffer.queue();
                let $submission = Submission { recorder: Some(buffer.clone()), ..Submission::default() };
                $body.map(drop)
            }))
        }
    )*};
}

fixed_commands! {
    clCommandBarrierWithWaitListKHR() |queue, submission| queue.barrier(submission);

    clCommandCopyBufferKHR(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize)
    |queue, submission| {
        let (from, to) = ((&*borrow(from)?, from_offset), (&*borrow(to)?, to_offset));
        queue.copy_buffer(from, to, size, submission)
    };

    clCommandCopyBufferRectKHR(
        from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize,
        from_row_pitch: usize, from_slice_pitch: usize, to_row_pitch: usize, to_slice_pitch: usize
    ) |queue, submission| {
        let from = (&*borrow(from)?, rect(from_origin, from_row_pitch, from_slice_pitch)?);
        let to = (&*borrow(to)?, rect(to_origin, to_row_pitch, to_slice_pitch)?);
        queue.copy_buffer_rect(from, to, triple(region)?, submission)
    };

    clCommandCopyBufferToImageKHR(from: cl_mem, to: cl_mem, offset: usize, origin: *const usize, region: *const usize)
    |queue, submission| {
        let (image, buffer) = (borrow(to)?, (&*borrow(from)?, offset));
        queue.copy_image_and_buffer(Direction::Write, at(&image, origin)?, buffer, triple(region)?, submission)
    };

    clCommandCopyImageKHR(from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize)
    |queue, submission| {
        let (from, to) = (borrow(from)?, borrow(to)?);
        queue.copy_image(at(&from, from_origin)?, at(&to, to_origin)?, triple(region)?, submission)
    };

    clCommandCopyImageToBufferKHR(from: cl_mem, to: cl_mem, origin: *const usize, region: *const usize, offset: usize)
    |queue, submission| {
        let (image, buffer) = (borrow(from)?, (&*borrow(to)?, offset));
        queue.copy_image_and_buffer(Direction::Read, at(&image, origin)?, buffer, triple(region)?, submission)
    };

    clCommandFillBufferKHR(to: cl_mem, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize)
    |queue, submission| {
        queue.fill_buffer(&*borrow(to)?, offset, size, list(pattern.cast(), pattern_size)?, submission)
    };

    clCommandFillImageKHR(to: cl_mem, color: *const c_void, origin: *const usize, region: *const usize)
    |queue, submission| {
        let image = borrow::<Memory>(to)?;
        queue.fill_image(at(&image, origin)?, triple(region)?, fill_color(&image, color)?, submission)
    };

    clCommandSVMMemcpyKHR(to: *mut c_void, from: *const c_void, size: usize)
    |queue, submission| queue.copy_pointers(CL_COMMAND_SVM_MEMCPY, from as u64, to as u64, size, submission);

    clCommandSVMMemFillKHR(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize)
    |queue, submission| {
        let pattern = list(pattern.cast(), pattern_size)?;
        queue.fill_pointer(CL_COMMAND_SVM_MEMFILL, to as u64, size, pattern, submission)
    };
}

pub unsafe extern "C" fn clCommandNDRangeKernelKHR(
    buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: *const cl_command_properties_khr,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    wait_count: cl_uint,
    waits: *const cl_sync_point_khr,
    sync_point: *mut cl_sync_point_khr,
    mutable: *mut cl_mutable_command_khr,
) -> cl_int {
    status(|| {
        Recording(buffer, queue, wait_count, waits, sync_point).record(|buffer| {
            let (kernel, size) =
                (borrow::<Kernel>(kernel)?, work_size(dimensions, offset, global, local));
            let command = buffer.record_launch(&kernel, size, property_list(properties))?;
            store(mutable, handle::lend(&command));
            Ok(())
        })
    })
}

pub unsafe extern "C" fn clUpdateMutableCommandsKHR(
    buffer: cl_command_buffer_khr,
    count: cl_uint,
    kinds: *const cl_command_buffer_update_type_khr,
    configs: *mut *const c_void,
) -> cl_int {
    status(|| {
        let buffer = handle::owned::<CommandBuffer>(buffer)?;
        let mut update = buffer.update()?;
        for (kind, config) in
            list(kinds, count as usize)?.iter().zip(list(configs, count as usize)?)
        {
            ensure!(
                *kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR,
                CL_INVALID_VALUE,
                "{kind:#x} is not a kind of update"
            );
            apply(&mut update, required(config.cast(), "an update")?)?;
        }
        update.commit()
    })
}

unsafe fn apply(update: &mut Update, config: cl_mutable_dispatch_config_khr) -> Result<()> {
    let (offset, global, local) =
        (config.global_work_offset, config.global_work_size, config.local_work_size);
    let fields = [
        (!offset.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR),
        (!global.is_null(), CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR),
        (!local.is_null(), CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR),
        (config.num_args != 0 || config.num_svm_args != 0, CL_MUTABLE_DISPATCH_ARGUMENTS_KHR),
        (config.num_exec_infos != 0, CL_MUTABLE_DISPATCH_EXEC_INFO_KHR),
    ];
    let fields = fields.into_iter().filter_map(|(is_given, field)| is_given.then_some(field)).sum();
    let dispatch = update.edit(&**borrow(config.command)?, fields)?;
    let (kernel, size) = (&*dispatch.kernel, &mut dispatch.size);
    ensure!(
        [0, size.dimensions].contains(&config.work_dim),
        CL_INVALID_OPERATION,
        "the command was recorded with {} dimensions",
        size.dimensions
    );
    let given = work_size(size.dimensions, offset, global, local);
    size.offset = if offset.is_null() { size.offset } else { given.offset };
    size.global = if global.is_null() { size.global } else { given.global };
    size.local = given.local.or(size.local);
    for it in list(config.arg_list, config.num_args as usize)? {
        set_argument(kernel, it.arg_index as usize, it.arg_size, it.arg_value)?;
    }
    for it in list(config.arg_svm_list, config.num_svm_args as usize)? {
        kernel.set_argument(it.arg_index as usize, KernelArgument::Pointer(it.arg_value as u64))?;
    }
    for it in list(config.exec_info_list, config.num_exec_infos as usize)? {
        set_exec_info(kernel, it.param_name, it.param_value_size, it.param_value)?;
    }
    Ok(())
}

pub unsafe extern "C" fn clGetCommandBufferInfoKHR(
    buffer: cl_command_buffer_khr,
    name: cl_command_buffer_info_khr,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<CommandBuffer>(buffer)?, name))
}

pub unsafe extern "C" fn clGetMutableCommandInfoKHR(
    command: cl_mutable_command_khr,
    name: cl_mutable_command_info_khr,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<MutableCommand>(command)?, name))
}
