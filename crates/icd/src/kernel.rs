//! Kernels and their launches.

use std::ffi::{c_char, c_void};

use opencl_sys::*;
use oxcl_runtime::info::SubGroups;
use oxcl_runtime::{
    AddressSpace, Indirect, Kernel, KernelArgument, KernelOnDevice, ParameterKind, Program, Queue,
    Result, Sampler, WorkSize, bail, ensure, error,
};

use crate::call::{Answer, Events, callback, create, give_all, list, required, status, text};
use crate::handle::{self, borrow};

pub unsafe extern "C" fn clCreateKernel(
    program: cl_program,
    name: *const c_char,
    code: *mut cl_int,
) -> cl_kernel {
    create(code, || {
        Kernel::new(
            &*borrow(program)?,
            &text(name).ok_or_else(|| error!(CL_INVALID_VALUE, "the name is null"))?,
        )
    })
}

pub unsafe extern "C" fn clCreateKernelsInProgram(
    program: cl_program,
    capacity: cl_uint,
    kernels: *mut cl_kernel,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        let program = borrow::<Program>(program)?;
        let made: Vec<_> = program
            .kernel_names()?
            .iter()
            .map(|name| Kernel::new(&program, name))
            .collect::<Result<_>>()?;
        give_all(made, capacity, kernels, count)
    })
}

pub unsafe extern "C" fn clCloneKernel(kernel: cl_kernel, code: *mut cl_int) -> cl_kernel {
    create(code, || Ok(borrow::<Kernel>(kernel)?.duplicate()))
}

pub unsafe extern "C" fn clSetKernelArg(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(|| set_argument(&**borrow(kernel)?, index as usize, size, value))
}

pub unsafe fn set_argument(
    kernel: &Kernel,
    index: usize,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    let set = |argument| kernel.set_argument(index, argument);
    let handle = || {
        ensure!(
            size == size_of::<cl_mem>() || (size == 0 && value.is_null()),
            CL_INVALID_ARG_SIZE,
            "{} takes a handle, not {size} bytes",
            kernel.describe(index)
        );
        Ok(required(value.cast(), "the value").unwrap_or_default())
    };
    match kernel.parameter(index)?.kind {
        ParameterKind::Value(_) => {
            ensure!(
                !value.is_null(),
                CL_INVALID_ARG_VALUE,
                "the value of {} is null",
                kernel.describe(index)
            );
            set(KernelArgument::Bytes(list(value.cast(), size).unwrap_or_default()))
        }
        ParameterKind::Pointer(AddressSpace::Local) => {
            ensure!(
                value.is_null(),
                CL_INVALID_ARG_VALUE,
                "{} is local memory, which takes a size and no value",
                kernel.describe(index)
            );
            set(KernelArgument::Local(size))
        }
        ParameterKind::Pointer(_) | ParameterKind::Image(..) | ParameterKind::Pipe(_) => {
            let handle: cl_mem = handle()?;
            let memory = (!handle.is_null()).then(|| borrow(handle)).transpose()?;
            kernel.set_argument(index, KernelArgument::Memory(memory.as_deref()))
        }
        ParameterKind::Sampler => {
            kernel.set_argument(index, KernelArgument::Sampler(&**borrow::<Sampler>(handle()?)?))
        }
        ParameterKind::Queue => {
            let queue = borrow::<Queue>(handle()?)
                .map_err(|cause| error!(CL_INVALID_DEVICE_QUEUE, "{}", cause.message()))?;
            kernel.set_argument(index, KernelArgument::Queue(&queue))
        }
    }
}

pub unsafe extern "C" fn clSetKernelArgSVMPointer(
    kernel: cl_kernel,
    index: cl_uint,
    address: *const c_void,
) -> cl_int {
    status(|| {
        borrow::<Kernel>(kernel)?
            .set_argument(index as usize, KernelArgument::Pointer(address as u64))
    })
}

pub unsafe extern "C" fn clSetKernelArgDevicePointerEXT(
    kernel: cl_kernel,
    index: cl_uint,
    address: cl_mem_device_address_ext,
) -> cl_int {
    status(|| {
        let (kernel, index) = (borrow::<Kernel>(kernel)?, index as usize);
        ensure!(
            kernel.parameter(index)?.kind == ParameterKind::Pointer(AddressSpace::Global),
            CL_INVALID_ARG_INDEX,
            "{} is not a pointer to global memory",
            kernel.describe(index)
        );
        kernel.set_argument(index, KernelArgument::AnyPointer(address))
    })
}

pub unsafe extern "C" fn clSetKernelExecInfo(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    status(|| set_exec_info(&**borrow(kernel)?, name, size, value))
}

pub unsafe fn set_exec_info(
    kernel: &Kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    let addresses = || {
        ensure!(
            size.is_multiple_of(size_of::<u64>()),
            CL_INVALID_VALUE,
            "{size} bytes are not a list of pointers"
        );
        if size == 0 { Ok(&[][..]) } else { list(value.cast(), size / size_of::<u64>()) }
    };
    let flag = || {
        ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "{size} bytes are not a boolean");
        Ok(required::<cl_bool>(value.cast(), "the value")? != CL_FALSE)
    };
    kernel.set_indirect(match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => Indirect::Svm(addresses()?),
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => Indirect::Usm(addresses()?),
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => Indirect::Buffers(addresses()?),
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => Indirect::AnyHost(flag()?),
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => Indirect::AnyDevice(flag()?),
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => Indirect::AnyShared(flag()?),
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            return if flag()? { kernel.check_system_pointers_work() } else { Ok(()) };
        }
        _ => bail!(CL_INVALID_VALUE, "{name:#x} is not a setting of a kernel"),
    });
    Ok(())
}

pub unsafe extern "C" fn clGetKernelInfo(
    kernel: cl_kernel,
    name: cl_kernel_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<Kernel>(kernel)?, name))
}

pub unsafe extern "C" fn clGetKernelArgInfo(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| {
        Answer(size, value, needed)
            .from(borrow::<Kernel>(kernel)?.documented_parameter(index as usize)?, name)
    })
}

unsafe fn on_device(kernel: cl_kernel, device: cl_device_id) -> Result<KernelOnDevice> {
    borrow::<Kernel>(kernel)?.on(handle::optional(device)?.as_ref())
}

pub unsafe extern "C" fn clGetKernelWorkGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&on_device(kernel, device)?, name))
}

pub unsafe extern "C" fn clGetKernelSubGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: *const c_void,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    const WORD: usize = size_of::<usize>();
    status(|| {
        let input =
            list(input.cast(), input_size / WORD).ok().filter(|_| input_size.is_multiple_of(WORD));
        let dimensions = if value.is_null() { 3 } else { size / WORD };
        let subject = SubGroups {
            kernel: on_device(kernel, device)?,
            input: input.unwrap_or_default().into(),
            dimensions,
        };
        Answer(size, value, needed).from(&subject, name)
    })
}

pub unsafe fn work_size(
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
) -> WorkSize {
    // The runtime refuses more dimensions than three, and then the arrays may have any length.
    let count = if dimensions <= 3 { dimensions as usize } else { 0 };
    let read = |sizes: *const usize, unused| {
        (!sizes.is_null()).then(|| {
            std::array::from_fn(|axis| if axis < count { *sizes.add(axis) } else { unused })
        })
    };
    WorkSize {
        dimensions,
        offset: read(offset, 0).unwrap_or_default(),
        global: read(global, 1).unwrap_or_default(),
        local: read(local, 1),
    }
}

pub unsafe extern "C" fn clGetKernelSuggestedLocalWorkSize(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *mut usize,
) -> cl_int {
    status(|| {
        let (queue, size) =
            (borrow::<Queue>(queue)?, work_size(dimensions, offset, global, std::ptr::null()));
        let suggested = borrow::<Kernel>(kernel)?.suggested_local_size(&queue, size)?;
        ensure!(!local.is_null(), CL_INVALID_VALUE, "the output is null");
        local.copy_from_nonoverlapping(suggested.as_ptr(), dimensions as usize);
        Ok(())
    })
}

pub unsafe extern "C" fn clEnqueueNDRangeKernel(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.launch(
            &**borrow::<Kernel>(kernel)?,
            work_size(dimensions, offset, global, local),
            submission,
        )
    })
}

pub unsafe extern "C" fn clEnqueueTask(
    queue: cl_command_queue,
    kernel: cl_kernel,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        queue.task(&**borrow::<Kernel>(kernel)?, submission)
    })
}

pub unsafe extern "C" fn clEnqueueNativeKernel(
    queue: cl_command_queue,
    function: Option<unsafe extern "C" fn(*mut c_void)>,
    arguments: *mut c_void,
    size: usize,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    buffer_slots: *mut *const c_void,
    wait_count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    Events(wait_count, waits, event).enqueue(queue, CL_FALSE, |queue, submission| {
        let (function, given) = (callback(function)?, list(arguments.cast::<u8>(), size)?);
        let offset = |slot: &*const c_void| {
            let offset = slot.addr().wrapping_sub(arguments.addr());
            ensure!(
                offset.saturating_add(size_of::<u64>()) <= size,
                CL_INVALID_VALUE,
                "the place of a buffer lies outside the arguments"
            );
            Ok(offset)
        };
        let offsets: Vec<_> =
            list(buffer_slots, buffer_count as usize)?.iter().map(offset).collect::<Result<_>>()?;
        // The copy is aligned as `malloc` would align it.
        let mut copy = vec![0_u128; size.div_ceil(size_of::<u128>())];
        copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(given.as_ptr(), size);
        let run = move |addresses: &[u64]| {
            let start =
                if size == 0 { std::ptr::null_mut() } else { copy.as_mut_ptr().cast::<c_void>() };
            offsets.iter().zip(addresses).for_each(|(offset, address)| {
                start.add(*offset).cast::<u64>().write_unaligned(*address)
            });
            function(start);
        };
        queue.native_kernel(handle::all(buffers, buffer_count)?, Box::new(run), submission)
    })
}
