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
    assert_eq!(
        launch(NdRange { offset: vec![usize::MAX], ..range(&[8], &[]) }),
        Err(CL_INVALID_GLOBAL_OFFSET)
    );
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
    for number in [7, 1_000_000, 1_f64.to_bits(), (-8_i64).cast_unsigned()] {
        assert_eq!(kernel.set(&[&number]), Err(CL_INVALID_MEM_OBJECT));
    }
    assert_eq!(
        [0, 8, 64].map(|size| kernel.set(&[&Local(size)])),
        [Ok(()), Ok(()), Err(CL_INVALID_ARG_SIZE)]
    );
    assert_eq!(kernel.set(&[&other.buffer(&[0])]), Err(CL_INVALID_CONTEXT));
    kernel.set(&[&buffer, &1]).unwrap();
    drop(buffer);
    assert_eq!(kernel.run(&one, &[]), Err(CL_INVALID_KERNEL_ARGS));
}

#[test]
fn a_required_group_beyond_the_devices_limit_is_refused() {
    let session = Session::cpu();
    let kernel = session
        .kernel("__attribute__((reqd_work_group_size(1024, 1024, 1))) kernel void k() {}", "");
    assert_eq!(kernel.run(&range(&[1024, 1024], &[]), &[]), Err(CL_INVALID_WORK_GROUP_SIZE));
}

#[test]
fn too_much_local_memory_is_refused() {
    let session = Session::cpu();
    let kernel = session.kernel("kernel void k(local int *a, local int *b) { *a = *b; }", "");
    let limit = info!(clGetDeviceInfo(session.device, CL_DEVICE_LOCAL_MEM_SIZE)).unwrap()[0];
    for sizes in [[limit, 4], [usize::MAX, usize::MAX]] {
        assert_eq!(
            kernel.run(&range(&[1], &[]), &[&Local(sizes[0]), &Local(sizes[1])]),
            Err(CL_OUT_OF_RESOURCES)
        );
    }
}

#[test]
fn a_private_array_works_up_to_the_limit_and_is_refused_past_it() {
    let source = "kernel void k(global int *n) { int a[SIZE]; a[n[0]] = 5; n[0] = a[n[1]]; }";
    let last = (4 << 20) - 1;
    assert_eq!(run(source, "-DSIZE=(4<<20)", range(&[1], &[]), &[last, last]), [5, last]);
    let log = Session::cpu().build(source, "-DSIZE=(4<<20)+1").err().unwrap();
    assert!(log.contains("private memory"), "{log}");
}

#[test]
fn dividing_by_zero_spares_the_host_and_the_other_work_items() {
    let source = "kernel void k(global int *n) { size_t i = get_global_id(0); n[i] = INT_MIN / n[i] + INT_MIN % n[i]; }";
    assert_eq!(run(source, "", range(&[4], &[]), &[0, -1, 1, 1 << 30])[2..], [i32::MIN, -2]);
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
    checked(cl!(clEnqueueNativeKernel(
        queue,
        Some(scale),
        start,
        size,
        1,
        &buffer.handle,
        &mut slot,
        0,
        null(),
        null_mut()
    )))
    .unwrap();
    assert_eq!(buffer.read(), [10, 15]);
}

#[test]
fn sub_devices_run_what_their_parent_built() {
    in_child(&[("OXCL_THREADS", "3")], || {
        let session = Session::cpu();
        let (mut parts, counts) = ([null_mut(); 2], [CL_DEVICE_PARTITION_BY_COUNTS, 2, 1, 0, 0]);
        checked(cl!(clCreateSubDevices(
            session.device,
            counts.as_ptr(),
            2,
            parts.as_mut_ptr(),
            null_mut()
        )))
        .unwrap();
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
        assert_eq!(
            cl!(clCreateSubDevices(session.device, too_many.as_ptr(), 0, null_mut(), null_mut())),
            CL_INVALID_DEVICE_PARTITION_COUNT
        );
    });
}

#[test]
fn the_older_fission_calls_divide_equally_and_by_names() {
    in_child(&[("OXCL_THREADS", "4")], || {
        let device = Session::cpu().device;
        let units = |properties: &[u64]| {
            let (mut parts, mut count) = ([null_mut(); 4], 0);
            checked(cl!(clCreateSubDevicesEXT(
                device,
                properties.as_ptr(),
                4,
                parts.as_mut_ptr(),
                &mut count
            )))?;
            let units_of = |part: &cl_device_id| {
                info!(clGetDeviceInfo(*part, CL_DEVICE_MAX_COMPUTE_UNITS)).unwrap()[0]
            };
            Ok(parts[..count as usize].iter().map(units_of).collect::<Vec<u32>>())
        };
        assert_eq!(units(&[CL_DEVICE_PARTITION_EQUALLY_EXT, 2, 0]), Ok(vec![2, 2]));
        assert_eq!(
            units(&[CL_DEVICE_PARTITION_EQUALLY_EXT, 5, 0]),
            Err(CL_INVALID_PARTITION_COUNT_EXT)
        );
        assert_eq!(units(&[CL_DEVICE_PARTITION_BY_NAMES_EXT, 3, 0, 1, u64::MAX, 0]), Ok(vec![3]));
        assert_eq!(
            units(&[CL_DEVICE_PARTITION_BY_NAMES_EXT, 4, u64::MAX, 0]),
            Err(CL_INVALID_PARTITION_NAME_EXT)
        );
    });
}

#[test]
fn each_affinity_domain_shares_out_all_compute_units() {
    let device = Session::cpu().device;
    let units = |device: cl_device_id| -> u32 {
        info!(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS)).unwrap()[0]
    };
    let advertised: u64 =
        info!(clGetDeviceInfo(device, CL_DEVICE_PARTITION_AFFINITY_DOMAIN)).unwrap()[0];
    for domain in (0..6).map(|bit| 1 << bit) {
        let properties = [CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, domain as isize, 0];
        let (mut parts, mut count) = (vec![null_mut(); units(device) as usize], 0);
        let code = cl!(clCreateSubDevices(
            device,
            properties.as_ptr(),
            units(device),
            parts.as_mut_ptr(),
            &mut count
        ));
        let total: u32 = parts[..count as usize].iter().copied().map(units).sum();
        assert_eq!(
            (code, total),
            if advertised & domain == 0 {
                (CL_INVALID_VALUE, 0)
            } else {
                (CL_SUCCESS, units(device))
            }
        );
    }
}
