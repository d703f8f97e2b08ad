//! What a user may have the driver report, and the lockstep that a GPU's identity promises.

use std::ptr::null_mut;

use oxcl_target::CpuLevel;

use crate::harness::*;

fn first_of(kind: cl_device_type) -> Result<cl_device_id, cl_int> {
    let mut device = null_mut();
    checked(cl!(clGetDeviceIDs(platform(), kind, 1, &mut device, null_mut()))).map(|()| device)
}

fn vendors(device: cl_device_id) -> [String; 2] {
    [
        text(info!(clGetPlatformInfo(platform(), CL_PLATFORM_VENDOR))),
        text(info!(clGetDeviceInfo(device, CL_DEVICE_VENDOR))),
    ]
}

#[test]
fn the_reported_identity_is_also_what_devices_are_found_by() {
    let variables = [
        ("OXCL_REPORT_TYPE", "gpu"),
        ("OXCL_REPORT_NAME", "Some card"),
        ("OXCL_REPORT_VENDOR", "Some maker"),
    ];
    in_child(&variables, || {
        let device = first_of(CL_DEVICE_TYPE_GPU).unwrap();
        assert_eq!(first_of(CL_DEVICE_TYPE_DEFAULT), Ok(device));
        assert_eq!(first_of(CL_DEVICE_TYPE_CPU), Err(CL_DEVICE_NOT_FOUND));
        assert_eq!(info!(clGetDeviceInfo(device, CL_DEVICE_TYPE)), Ok(vec![CL_DEVICE_TYPE_GPU]));
        assert_eq!(text(info!(clGetDeviceInfo(device, CL_DEVICE_NAME))), "Some card");
        assert_eq!(vendors(device), ["Some maker"; 2]);
        assert_eq!(text(info!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME))), "oxcl");
        let multiple = info!(clGetDeviceInfo(device, CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
        assert_eq!(multiple, Ok(vec![32_usize]));
        let largest = info!(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
        assert_eq!(largest, Ok(vec![1024_usize]));
    });
}

#[test]
fn a_vendor_whose_compiler_clients_would_assume_is_not_reported() {
    let variables = [("OXCL_REPORT_VENDOR", "NVIDIA Corporation"), ("OXCL_LOG", "1")];
    let body = || assert_eq!(vendors(Session::cpu().device), ["oxcl"; 2]);
    if let Some(output) = in_child(&variables, body) {
        assert!(String::from_utf8_lossy(&output.stderr).contains("inline PTX"));
    }
}

/// The idioms of programs for warps, none with a barrier. Groups have two dimensions.
const WARP_SYNCHRONOUS: &str = "
kernel void k(global int *data) {
    local int sums[128], ring[128];
    local int flags[128];
    int id = get_local_id(1) * 8 + get_local_id(0), lane = id % N, first = id - lane;
    global int *own = data + 4 * (get_group_id(1) * 128 + id);
    int x = own[0];

    sums[id] = x;
    for (int step = N / 2; step > 0; step /= 2)
        if (lane < step) sums[id] += sums[id + step];
    own[0] = sums[first];

    ring[id] = x;
    for (int turn = 0; turn < 3; turn++) ring[id] = ring[first + (lane + 1) % N];
    own[1] = ring[id];

    volatile local int *flag = flags + first;
    *flag = 0;
    if (x % 37 == 0) *flag = 1;
    own[2] = *flag;
    *flag = 0;

    volatile global int *slot = own + 3;
    *slot = x;
    *slot = slot[4 * ((lane ^ (N - 1)) - lane)];
}";

fn check_lockstep(size: usize, options: &str) {
    let session = Session::on(first_of(CL_DEVICE_TYPE_ALL).unwrap());
    let inputs: Vec<i32> = (0..256).map(|id| id * id % 1009 + 1).collect();
    let data = session.buffer(&inputs.iter().flat_map(|&x| [x, 0, 0, 0]).collect::<Vec<_>>());
    let kernel = session.kernel(WARP_SYNCHRONOUS, &format!("-DN={size} {options}"));
    kernel.run(&range(&[8, 32], &[8, 16]), &[&data]).unwrap();
    let expected = inputs.chunks(size).flat_map(|warp| {
        let (sum, any) = (warp.iter().sum(), warp.iter().any(|x| x % 37 == 0).into());
        (0..size).flat_map(move |lane| [sum, warp[(lane + 3) % size], any, warp[size - 1 - lane]])
    });
    assert_eq!(data.read(), expected.collect::<Vec<_>>(), "{size} {options}");
}

#[test]
fn sub_groups_in_lockstep_need_no_barriers() {
    for level in CpuLevel::available().map(|level| level.to_string()) {
        in_child(&[("OXCL_CPU", &level), ("OXCL_REPORT_TYPE", "gpu")], || check_lockstep(32, ""));
    }
    in_child(&[("OXCL_REPORT_NAME", "oxcl as Intel")], || check_lockstep(32, ""));
    in_child(&[("OXCL_LOCKSTEP", "4")], || check_lockstep(4, "-cl-std=CL3.0"));
    in_child(&[("OXCL_LOCKSTEP", "64")], || check_lockstep(64, ""));
    in_child(&[("OXCL_LOCKSTEP", "16")], || check_lockstep(16, "-cl-opt-disable"));
}

#[test]
fn a_kernel_has_the_size_of_the_lockstep_unless_it_requires_another() {
    in_child(&[("OXCL_LOCKSTEP", "64")], || {
        for (attribute, size) in [("", 64), ("__attribute__((intel_reqd_sub_group_size(16)))", 16)]
        {
            let body = "o[get_global_id(0)] = sub_group_scan_inclusive_add(1);";
            let source = format!("{attribute} kernel void k(global int *o) {{ {body} }}");
            let found = run(&source, "-cl-std=CL3.0", range(&[128], &[128]), &[0; 128]);
            assert_eq!(found, (0..128).map(|id| id % size + 1).collect::<Vec<i32>>());
        }
    });
}
