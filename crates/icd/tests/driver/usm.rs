//! Unified shared memory and buffers with device addresses, on the CPU and on a GPU.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::Pod;

use crate::harness::*;

const KINDS: [cl_uint; 3] =
    [CL_MEM_TYPE_HOST_INTEL, CL_MEM_TYPE_DEVICE_INTEL, CL_MEM_TYPE_SHARED_INTEL];

fn allocate_with(
    &Session { context, device, .. }: &Session,
    kind: cl_uint,
    properties: &[u64],
    size: usize,
    alignment: u32,
) -> Result<*mut c_void, cl_int> {
    let (list, mut code) = (properties.as_ptr(), 1);
    let pointer = match kind {
        CL_MEM_TYPE_HOST_INTEL => {
            ext!(clHostMemAllocINTEL_t(context, list, size, alignment, &mut code))
        }
        CL_MEM_TYPE_DEVICE_INTEL => {
            ext!(clDeviceMemAllocINTEL_t(context, device, list, size, alignment, &mut code))
        }
        _ => ext!(clSharedMemAllocINTEL_t(context, device, list, size, alignment, &mut code)),
    };
    checked(code).map(|()| pointer)
}

fn copy(
    session: &Session,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> Result<(), cl_int> {
    checked(ext!(clEnqueueMemcpyINTEL_t(
        session.queue,
        CL_TRUE,
        to,
        from,
        size,
        0,
        null(),
        null_mut()
    )))
}

fn upload<T: Pod>(session: &Session, kind: cl_uint, values: &[T]) -> *mut c_void {
    let pointer = allocate_with(session, kind, &[0], size_of_val(values), 0).unwrap();
    copy(session, pointer, values.as_ptr().cast(), size_of_val(values)).unwrap();
    pointer
}

fn download(session: &Session, pointer: *mut c_void, length: usize) -> Vec<i32> {
    let mut values = vec![-1; length];
    copy(session, values.as_mut_ptr().cast(), pointer, 4 * length).unwrap();
    values
}

fn run_on(kernel: &Kernel, items: usize, pointers: &[*mut c_void]) {
    for (index, pointer) in (0..).zip(pointers) {
        checked(ext!(clSetKernelArgMemPointerINTEL_t(kernel.handle, index, *pointer))).unwrap();
    }
    kernel.run(&range(&[items], &[]), &[]).unwrap();
}

fn set_exec_info<T>(kernel: &Kernel, name: cl_uint, value: &[T]) {
    checked(cl!(clSetKernelExecInfo(
        kernel.handle,
        name,
        size_of_val(value),
        value.as_ptr().cast()
    )))
    .unwrap();
}

fn ask<T: Pod>(session: &Session, pointer: *mut c_void, name: cl_uint) -> T {
    let ask = |size, value, needed| {
        ext!(clGetMemAllocInfoINTEL_t(session.context, pointer, name, size, value, needed))
    };
    query(ask).unwrap()[0]
}

#[test]
fn kernels_take_pointers_into_and_just_past_each_kind_of_allocation() {
    let source = "kernel void k(global int *middle, global const int *end, global int *unused) {
        int i = get_global_id(0);
        middle[i - 28] += end[-1 - i];
    }";
    let numbers: Vec<i32> = (0..128).collect();
    for session in Session::each() {
        let kernel = session.kernel(source, "");
        for (own, other) in
            KINDS.into_iter().zip(KINDS.into_iter().cycle().skip(1)).chain(KINDS.map(|it| (it, it)))
        {
            let [from, to] = [other, own].map(|kind| upload(&session, kind, &numbers));
            run_on(&kernel, 128, &[to.wrapping_add(4 * 28), from.wrapping_add(512), 12 as _]);
            assert_eq!(download(&session, to, 128), [127; 128]);
            for pointer in [from, to] {
                checked(ext!(clMemFreeINTEL_t(session.context, pointer))).unwrap();
            }
        }
    }
}

#[test]
fn a_buffer_is_read_into_and_written_from_each_kind_of_allocation() {
    for (session, kind) in KINDS.into_iter().flat_map(|it| Session::each().map(move |on| (on, it)))
    {
        let (buffer, pointer) = (session.buffer(&[1, 2, 3, 4]), upload(&session, kind, &[9; 6]));
        let read = |to: *mut c_void| {
            let (queue, from) = (session.queue, buffer.handle);
            checked(cl!(clEnqueueReadBuffer(
                queue,
                from,
                CL_TRUE,
                4,
                12,
                to,
                0,
                null(),
                null_mut()
            )))
        };
        read(pointer.wrapping_add(8)).unwrap();
        assert_eq!(download(&session, pointer, 6), [9, 9, 2, 3, 4, 9]);
        let (origin, column) = ([0usize; 3], [4usize, 3, 1]);
        checked(cl!(clEnqueueWriteBufferRect(
            session.queue,
            buffer.handle,
            CL_TRUE,
            origin.as_ptr(),
            origin.as_ptr(),
            column.as_ptr(),
            0,
            0,
            8,
            0,
            pointer,
            0,
            null(),
            null_mut()
        )))
        .unwrap();
        assert_eq!(buffer.read(), [9, 2, 4, 4]);
        if kind == CL_MEM_TYPE_DEVICE_INTEL {
            assert_eq!(read(pointer.wrapping_add(16)), Err(CL_INVALID_VALUE));
        }
    }
}

#[test]
fn two_pointers_into_one_allocation_may_overlap() {
    let source = "kernel void k(global int *a, global int *b) { a[1] = 1; b[0] = 2; a[0] = a[1]; }";
    for session in Session::each() {
        let kernel = session.kernel(source, "");
        let [one, other] = [(); 2].map(|()| upload(&session, CL_MEM_TYPE_DEVICE_INTEL, &[0; 2]));
        run_on(&kernel, 1, &[one, other]);
        assert_eq!(download(&session, one, 2), [1, 1]);
        run_on(&kernel, 1, &[one, one.wrapping_add(4)]);
        assert_eq!(download(&session, one, 2), [2, 2]);
    }
}

#[test]
fn the_host_and_kernels_take_turns_with_no_mapping_through_pointers_in_memory() {
    let source =
        "kernel void k(global ulong *table) { *(global int *)table[get_global_id(0)] *= 3; }";
    for session in Session::each() {
        let kernel = session.kernel(source, "");
        let targets = KINDS.map(|kind| upload(&session, kind, &[1]));
        let table = upload(&session, CL_MEM_TYPE_DEVICE_INTEL, &targets.map(|it| it as u64));
        set_exec_info(&kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, &targets);
        run_on(&kernel, 3, &[table]);
        for visible in [targets[0], targets[2]] {
            // SAFETY: the host may touch these kinds.
            unsafe { *visible.cast::<i32>() += 1 };
        }
        set_exec_info::<u64>(&kernel, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, &[]);
        for name in CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL
            ..=CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL
        {
            set_exec_info(&kernel, name, &[CL_TRUE]);
        }
        run_on(&kernel, 3, &[table]);
        assert_eq!(targets.map(|it| download(&session, it, 1)[0]), [12, 9, 12]);
    }
}

#[test]
fn fills_copies_and_hints_work_on_each_kind() {
    for session in Session::each() {
        let queue = session.queue;
        for kind in KINDS {
            let pointer = upload(&session, kind, &[0; 8]);
            let (pattern, mut event) = ([1, 2].as_ptr().cast(), null_mut());
            let fill = |at: usize, size, event| {
                checked(ext!(clEnqueueMemFillINTEL_t(
                    queue,
                    pointer.wrapping_add(at),
                    pattern,
                    8,
                    size,
                    0,
                    null(),
                    event
                )))
            };
            fill(8, 16, &raw mut event).unwrap();
            assert_eq!(
                info!(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE)),
                Ok(vec![CL_COMMAND_MEMFILL_INTEL])
            );
            assert_eq!(
                [fill(4, 8, null_mut()), fill(8, 32, null_mut())],
                [Err(CL_INVALID_VALUE); 2]
            );
            for flags in [CL_MIGRATE_MEM_OBJECT_HOST, 0] {
                checked(ext!(clEnqueueMigrateMemINTEL_t(
                    queue,
                    pointer,
                    32,
                    flags,
                    0,
                    null(),
                    null_mut()
                )))
                .unwrap();
            }
            checked(ext!(clEnqueueMemAdviseINTEL_t(queue, pointer, 32, 0, 0, null(), null_mut())))
                .unwrap();
            checked(ext!(clEnqueueMemsetINTEL_t(queue, pointer, 255, 4, 0, null(), null_mut())))
                .unwrap();
            copy(&session, pointer.wrapping_add(28), pointer.wrapping_add(12), 4).unwrap();
            assert_eq!(
                copy(&session, pointer, pointer.wrapping_add(4), 8),
                Err(CL_MEM_COPY_OVERLAP)
            );
            assert_eq!(download(&session, pointer, 8), [-1, 0, 1, 2, 1, 2, 0, 2]);
        }
    }
}

#[test]
fn queries_describe_the_allocation_around_a_pointer() {
    for session in Session::each() {
        for kind in KINDS {
            let flags = CL_MEM_ALLOC_WRITE_COMBINED_INTEL;
            let start =
                allocate_with(&session, kind, &[CL_MEM_ALLOC_FLAGS_INTEL, flags, 0], 100, 128)
                    .unwrap();
            let describe = |pointer| {
                let names = [
                    CL_MEM_ALLOC_BASE_PTR_INTEL,
                    CL_MEM_ALLOC_SIZE_INTEL,
                    CL_MEM_ALLOC_DEVICE_INTEL,
                    CL_MEM_ALLOC_FLAGS_INTEL as u32,
                ];
                (
                    ask::<u32>(&session, pointer, CL_MEM_ALLOC_TYPE_INTEL),
                    names.map(|name| ask::<u64>(&session, pointer, name)),
                )
            };
            let device = if kind == CL_MEM_TYPE_HOST_INTEL { 0 } else { session.device as u64 };
            assert_eq!(start.addr() % 128, 0);
            assert_eq!(
                describe(start.wrapping_add(99)),
                (kind, [start as u64, 100, device, flags])
            );
            assert_eq!(describe(start.wrapping_add(100)), (CL_MEM_TYPE_UNKNOWN_INTEL, [0; 4]));
            let free = |pointer| ext!(clMemBlockingFreeINTEL_t(session.context, pointer));
            assert_eq!(
                [start.wrapping_add(1), null_mut(), start, start].map(free),
                [CL_INVALID_VALUE, 0, 0, CL_INVALID_VALUE]
            );
            assert_eq!(describe(start).0, CL_MEM_TYPE_UNKNOWN_INTEL);
        }
    }
}

#[test]
fn bad_allocations_get_the_extensions_codes() {
    let session = Session::cpu();
    for kind in KINDS {
        let refusal = |properties: &[u64], size, alignment| {
            allocate_with(&session, kind, properties, size, alignment).err()
        };
        assert_eq!(
            [0, usize::MAX].map(|size| refusal(&[0], size, 0)),
            [Some(CL_INVALID_BUFFER_SIZE); 2]
        );
        assert_eq!(
            [3, 256].map(|alignment| refusal(&[0], 8, alignment)),
            [Some(CL_INVALID_VALUE); 2]
        );
        let flagged = |flags| refusal(&[CL_MEM_ALLOC_FLAGS_INTEL, flags, 0], 8, 0);
        assert_eq!(
            [flagged(6), flagged(8), refusal(&[1, 0, 0], 8, 0)],
            [Some(CL_INVALID_PROPERTY); 3]
        );
        assert_eq!(
            flagged(CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL).is_none(),
            kind == CL_MEM_TYPE_SHARED_INTEL
        );
    }
    let svm = cl!(clSVMAlloc(session.context, 0, 8, 0));
    assert_eq!(ext!(clMemFreeINTEL_t(session.context, svm)), CL_INVALID_VALUE);
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_it_and_no_others() {
    for session in Session::each() {
        let [used, unused] = [(); 2].map(|()| upload(&session, CL_MEM_TYPE_DEVICE_INTEL, &[1]));
        let (gate, mut event) = (create!(clCreateUserEvent(session.context)).unwrap(), null_mut());
        checked(ext!(clEnqueueMemsetINTEL_t(session.queue, used, 0, 4, 1, &gate, &mut event)))
            .unwrap();
        checked(ext!(clMemBlockingFreeINTEL_t(session.context, unused))).unwrap();
        let gate = gate as usize;
        let opener = std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            cl!(clSetUserEventStatus(gate as _, CL_COMPLETE))
        });
        checked(ext!(clMemBlockingFreeINTEL_t(session.context, used))).unwrap();
        assert_eq!(
            info!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)),
            Ok(vec![CL_COMPLETE])
        );
        assert_eq!(opener.join().unwrap(), CL_SUCCESS);
    }
}

#[test]
fn a_kernel_reaches_buffers_by_their_device_addresses() {
    let source = "kernel void k(global int *inside, ulong other) { *inside += *(global int *)other; *(global int *)other = 9; }";
    for session in Session::each() {
        let (kernel, properties) =
            (session.kernel(source, ""), [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0]);
        let mut values = [[1; 128], [2; 128]];
        let [first, second] = values.each_mut().map(|host| {
            let (flags, host) = (CL_MEM_USE_HOST_PTR, host.as_mut_ptr().cast());
            create!(clCreateBufferWithProperties(
                session.context,
                properties.as_ptr(),
                flags,
                512,
                host
            ))
            .unwrap()
        });
        let address = |buffer| {
            info!(clGetMemObjectInfo(buffer, CL_MEM_DEVICE_ADDRESS_EXT)).map(|all: Vec<u64>| all[0])
        };
        let region = cl_buffer_region { origin: 256, size: 8 };
        let part = create!(clCreateSubBuffer(
            second,
            0,
            CL_BUFFER_CREATE_TYPE_REGION,
            (&raw const region).cast()
        ))
        .unwrap();
        let [inside, other] = [address(first).unwrap() + 4, address(part).unwrap()];
        assert_eq!(address(second), Ok(other - 256));
        assert_eq!(address(session.buffer(&[0]).handle), Err(CL_INVALID_OPERATION));

        let set = |index| ext!(clSetKernelArgDevicePointerEXT_t(kernel.handle, index, inside));
        assert_eq!([set(1), set(0)], [CL_INVALID_ARG_INDEX, CL_SUCCESS]);
        checked(cl!(clSetKernelArg(kernel.handle, 1, 8, (&raw const other).cast()))).unwrap();
        set_exec_info(&kernel, CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, &[other]);
        kernel.run(&range(&[1], &[]), &[]).unwrap();
        let read = |buffer, offset| {
            let mut value = 0;
            let start = (&raw mut value).cast();
            checked(cl!(clEnqueueReadBuffer(
                session.queue,
                buffer,
                CL_TRUE,
                offset,
                4,
                start,
                0,
                null(),
                null_mut()
            )))
            .map(|()| value)
        };
        assert_eq!([read(first, 4), read(second, 256)], [Ok(3), Ok(9)]);
        assert_eq!(
            [part, first, second].map(|buffer| cl!(clReleaseMemObject(buffer))),
            [CL_SUCCESS; 3]
        );
    }
}

#[test]
fn the_cpu_and_a_gpu_of_one_context_share_allocations() {
    let Some(gpu) = Session::gpu() else { return };
    let sessions = Session::sharing([gpu.device, Session::cpu().device]);
    let source = "kernel void k(ulong address) { *(global int *)address *= 3; }";
    let triple = |session: &Session, pointer: *mut c_void| {
        let kernel = session.kernel(source, "");
        set_exec_info(&kernel, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &[CL_TRUE]);
        kernel.run(&range(&[1], &[]), &[&(pointer as u64)]).unwrap();
    };
    for kind in KINDS {
        let pointer = upload(&sessions[0], kind, &[1]);
        copy(&sessions[1], pointer, [2].as_ptr().cast(), 4).unwrap();
        triple(&sessions[0], pointer);
        assert_eq!(download(&sessions[1], pointer, 1), [6]);
        triple(&sessions[usize::from(kind != CL_MEM_TYPE_DEVICE_INTEL)], pointer);
        assert_eq!(download(&sessions[1], pointer, 1), [18]);
    }
}
