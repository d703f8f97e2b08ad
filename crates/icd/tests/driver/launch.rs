//! Ranges, arguments and their errors.

use std::ptr::{null, null_mut};

use crate::harness::*;

const ADD: &str = "kernel void k(global int *out, int n) { out[get_global_id(0)] += n; }";

#[test]
fn a_kernel_sees_its_offset_and_its_group() {
    let source = "kernel void k(global int *out) {
        out[get_global_id(0) - 100] = get_global_id(0) * 10 + get_group_id(0);
    }";
    let range = NdRange { offset: vec![100], ..range(&[6], &[3]) };
    assert_eq!(run(source, "", range, &[0; 6]), [1000, 1010, 1020, 1031, 1041, 1051]);
}

#[test]
fn a_launch_keeps_the_arguments_that_it_was_enqueued_with() {
    let session = Session::cpu();
    let (kernel, buffer) = (session.kernel(ADD, ""), session.buffer(&[0]));
    let gate = create!(clCreateUserEvent(session.context)).unwrap();
    for addend in [1, 20, 300] {
        kernel.set(&[&buffer, &addend]).unwrap();
        checked(cl!(clEnqueueTask(session.queue, kernel.handle, 1, &gate, null_mut()))).unwrap();
    }
    drop(kernel);
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(buffer.read(), [321]);
}

#[test]
fn bad_ranges_get_their_codes() {
    let session = Session::cpu();
    let (kernel, buffer) = (session.kernel(ADD, ""), session.buffer(&[0; 8]));
    let launch = |range| kernel.run(&range, &[&buffer, &1]);
    assert_eq!(launch(range(&[1; 4], &[])), Err(CL_INVALID_WORK_DIMENSION));
    assert_eq!(launch(range(&[8], &[3])), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(range(&[8], &[0])), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(range(&[1 << 20], &[1 << 20])), Err(CL_INVALID_WORK_ITEM_SIZE));
    assert_eq!(launch(range(&[1024, 1024], &[1024, 1024])), Err(CL_INVALID_WORK_GROUP_SIZE));
    assert_eq!(launch(range(&[1 << 40, 1 << 40], &[])), Err(CL_INVALID_GLOBAL_WORK_SIZE));
    assert_eq!(launch(NdRange { offset: vec![usize::MAX], ..range(&[8], &[]) }), Err(CL_INVALID_GLOBAL_OFFSET));
    assert_eq!(launch(range(&[0], &[])), Ok(()));
    assert_eq!(buffer.read(), [0; 8]);
}

#[test]
fn bad_arguments_get_their_codes() {
    let (session, other) = (Session::cpu(), Session::cpu());
    let (kernel, buffer, one) = (session.kernel(ADD, ""), session.buffer(&[0]), range(&[1], &[]));
    assert_eq!(kernel.run(&one, &[&buffer]), Err(CL_INVALID_KERNEL_ARGS));
    assert_eq!(kernel.set(&[&buffer, &1_i64]), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.set(&[&buffer, &Local(4)]), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.set(&[&buffer, &1, &1]), Err(CL_INVALID_ARG_INDEX));
    assert_eq!(kernel.set(&[&Handle(session.queue)]), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.set(&[&7_u64]), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.set(&[&other.buffer(&[0])]), Err(CL_INVALID_CONTEXT));
    kernel.set(&[&buffer, &1]).unwrap();
    drop(buffer);
    assert_eq!(kernel.run(&one, &[]), Err(CL_INVALID_KERNEL_ARGS));
}

#[test]
fn too_much_local_memory_is_refused() {
    let session = Session::cpu();
    let kernel = session.kernel("kernel void k(local int *a, local int *b) { *a = *b; }", "");
    let limit = info!(clGetDeviceInfo(session.device, CL_DEVICE_LOCAL_MEM_SIZE)).unwrap()[0];
    for sizes in [[limit, 4], [usize::MAX, usize::MAX]] {
        assert_eq!(kernel.run(&range(&[1], &[]), &[&Local(sizes[0]), &Local(sizes[1])]), Err(CL_OUT_OF_RESOURCES));
    }
}

#[test]
fn a_native_kernel_gets_the_addresses_of_its_buffers() {
    #[repr(C)]
    struct Arguments {
        factor: i32,
        values: *mut [i32; 2],
    }
    unsafe extern "C" fn scale(arguments: *mut std::ffi::c_void) {
        // SAFETY: the driver passes its copy of `Arguments`, with the buffer's address filled in.
        unsafe {
            let Arguments { factor, values } = arguments.cast::<Arguments>().read();
            *values = (*values).map(|value| value * factor);
        }
    }
    let session = Session::cpu();
    let buffer = session.buffer(&[2, 3]);
    let mut arguments = Arguments { factor: 5, values: buffer.handle.cast() };
    let (mut slot, start) = ((&raw const arguments.values).cast(), (&raw mut arguments).cast());
    let (queue, size) = (session.queue, size_of::<Arguments>());
    checked(cl!(clEnqueueNativeKernel(queue, Some(scale), start, size, 1, &buffer.handle, &mut slot, 0, null(), null_mut()))).unwrap();
    assert_eq!(buffer.read(), [10, 15]);
}

#[test]
fn sub_devices_run_what_their_parent_built() {
    in_child(&[("OXCL_THREADS", "3")], || {
        let session = Session::cpu();
        let (mut parts, counts) = ([null_mut(); 2], [CL_DEVICE_PARTITION_BY_COUNTS, 2, 1, 0, 0]);
        checked(cl!(clCreateSubDevices(session.device, counts.as_ptr(), 2, parts.as_mut_ptr(), null_mut()))).unwrap();
        let (kernel, buffer) = (session.kernel(ADD, ""), session.buffer(&[0]));
        for (part, units) in parts.into_iter().zip([2_u32, 1]) {
            assert_eq!(info!(clGetDeviceInfo(part, CL_DEVICE_MAX_COMPUTE_UNITS)), Ok(vec![units]));
            assert_eq!(info!(clGetDeviceInfo(part, CL_DEVICE_PARTITION_TYPE)), Ok(counts.into()));
            let queue = create!(clCreateCommandQueue(session.context, part, 0)).unwrap();
            kernel.set(&[&buffer, &units]).unwrap();
            checked(cl!(clEnqueueTask(queue, kernel.handle, 0, null(), null_mut()))).unwrap();
            checked(cl!(clFinish(queue))).unwrap();
        }
        assert_eq!(buffer.read(), [3]);
        let too_many = [CL_DEVICE_PARTITION_BY_COUNTS, 2, 2, 0, 0];
        assert_eq!(cl!(clCreateSubDevices(session.device, too_many.as_ptr(), 0, null_mut(), null_mut())), CL_INVALID_DEVICE_PARTITION_COUNT);
    });
}
