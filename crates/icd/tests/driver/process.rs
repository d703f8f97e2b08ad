//! The driver as a guest in a process: loaders, handles, the environment and exit.

use std::ptr::{null, null_mut};

use crate::harness::*;

const INCREMENT: &str = "kernel void k(global int *n) { n[get_global_id(0)] += 1; }";

fn increment() {
    assert_eq!(run(INCREMENT, "", range(&[4096], &[]), &[1; 4096]), [2; 4096]);
}

#[test]
fn no_slot_of_the_dispatch_table_is_null() {
    const SLOTS: usize = size_of::<cl_icd::cl_icd_dispatch>() / size_of::<usize>();
    // SAFETY: the table is a sequence of pointers.
    let slots = unsafe { std::ptr::from_ref(dispatch()).cast::<[usize; SLOTS]>().read() };
    assert_eq!(slots.iter().position(|slot| *slot == 0), None);
    assert_eq!(
        create!(clCreateFromGLBuffer(Session::cpu().context, 0, 1)),
        Err(CL_INVALID_OPERATION)
    );
}

#[test]
#[cfg(unix)]
fn the_systems_loader_finds_the_platform() {
    let vendors = tempfile::tempdir().unwrap();
    std::fs::write(vendors.path().join("oxcl.icd"), library_path().as_os_str().as_encoded_bytes())
        .unwrap();
    in_child(&[("OCL_ICD_VENDORS", &format!("{}/", vendors.path().display()))], || {
        use opencl_sys::cl_function_types::{clGetPlatformIDs_t, clGetPlatformInfo_t};
        let mut found = null_mut();
        // SAFETY: the loader's symbols have these types, and get valid arguments.
        let name = unsafe {
            let loader = libloading::Library::new("libOpenCL.so.1").unwrap();
            loader.get::<clGetPlatformIDs_t>(b"clGetPlatformIDs").unwrap().unwrap()(
                1,
                &mut found,
                null_mut(),
            );
            let get = loader.get::<clGetPlatformInfo_t>(b"clGetPlatformInfo").unwrap().unwrap();
            query(|size, value, needed| get(found, CL_PLATFORM_NAME, size, value, needed))
        };
        assert_eq!(text(name), "oxcl");
    });
}

/// ocl-icd 2.3.3 crashes on a driver whose table has the tag of version 2.0 in these two slots.
#[test]
fn the_table_is_that_of_a_version_1_driver() {
    let mut found = null_mut();
    checked(cl!(clGetPlatformIDs(1, &mut found, null_mut()))).unwrap();
    assert_eq!((found, cl!(clUnloadCompiler())), (platform(), CL_SUCCESS));
}

#[test]
fn handles_of_the_wrong_type_are_errors() {
    let session = Session::cpu();
    assert_eq!(cl!(clFinish(session.context)), CL_INVALID_COMMAND_QUEUE);
    assert_eq!(cl!(clReleaseMemObject(null_mut())), CL_INVALID_MEM_OBJECT);
    assert_eq!(create!(clCreateKernel(session.queue, c"k".as_ptr())), Err(CL_INVALID_PROGRAM));
    assert_eq!(
        cl!(clEnqueueMarkerWithWaitList(session.queue, 1, &null_mut(), null_mut())),
        CL_INVALID_EVENT_WAIT_LIST
    );
}

#[test]
fn a_queue_keeps_its_released_context_usable() {
    let device = Session::cpu().device;
    let context = create!(clCreateContext(null(), 1, &device, None, null_mut())).unwrap();
    let queue = create!(clCreateCommandQueue(context, device, 0)).unwrap();
    assert_eq!(
        [cl!(clReleaseContext(context)), cl!(clReleaseContext(context))],
        [CL_SUCCESS, CL_INVALID_CONTEXT]
    );
    assert_eq!(info!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT)), Ok(vec![context as usize]));
    assert!(create!(clCreateBuffer(context, 0, 4, null_mut())).is_ok());
}

#[test]
fn a_device_answers_only_the_queries_that_it_advertises() {
    let device = Session::cpu().device;
    for name in [CL_DEVICE_WARP_SIZE_NV, CL_DEVICE_WAVEFRONT_WIDTH_AMD, CL_DEVICE_BOARD_NAME_AMD] {
        assert_eq!(info!(clGetDeviceInfo(device, name)), Err::<Vec<u8>, _>(CL_INVALID_VALUE));
    }
    let mut short = [7_u8; 2];
    assert_eq!(
        cl!(clGetDeviceInfo(device, CL_DEVICE_VENDOR, 2, short.as_mut_ptr().cast(), null_mut())),
        CL_INVALID_VALUE
    );
    assert_eq!(short, [7; 2]);
}

#[test]
fn the_log_explains_a_refusal_only_when_asked() {
    for (value, expected) in [("", ""), ("1", "oxcl: clCreateBuffer: CL_INVALID_BUFFER_SIZE")] {
        let output = in_child(&[("OXCL_LOG", value)], || {
            assert!(create!(clCreateBuffer(Session::cpu().context, 0, 0, null_mut())).is_err());
        });
        if let Some(log) = output.map(|output| String::from_utf8(output.stderr).unwrap()) {
            assert!(log.starts_with(expected) && log.is_empty() == expected.is_empty(), "{log}");
        }
    }
}

#[test]
fn the_profile_has_a_line_for_each_build_kernel_and_transfer() {
    let file = tempfile::NamedTempFile::new().unwrap();
    if in_child(&[("OXCL_PROFILE", file.path().to_str().unwrap())], increment).is_some() {
        let summary = |line: &str| {
            let record: serde_json::Value = serde_json::from_str(line).unwrap();
            assert!(record["start"].as_u64().unwrap() <= record["end"].as_u64().unwrap());
            format!("{} {} {}", record["activity"], record["name"], record["bytes"])
                .replace('"', "")
        };
        let lines: Vec<_> =
            std::fs::read_to_string(file.path()).unwrap().lines().map(summary).collect();
        assert_eq!(lines, ["build k 0", "build code of k 0", "kernel k 0", "transfer read 16384"]);
    }
}

#[test]
fn a_process_may_exit_while_a_kernel_is_compiled() {
    for pause in [0, 5, 20] {
        in_child(&[("OXCL_CACHE", "0")], || {
            let session = Session::cpu();
            let (kernel, buffer) = (session.kernel(INCREMENT, ""), session.buffer(&[0]));
            kernel.set(&[&buffer]).unwrap();
            checked(cl!(clEnqueueTask(session.queue, kernel.handle, 0, null(), null_mut())))
                .unwrap();
            cl!(clFlush(session.queue));
            std::thread::sleep(std::time::Duration::from_millis(pause));
        });
    }
}

#[test]
fn a_process_may_exit_with_a_user_event_unset() {
    in_child(&[], || {
        let session = Session::cpu();
        let gate = create!(clCreateUserEvent(session.context)).unwrap();
        checked(cl!(clEnqueueMarkerWithWaitList(session.queue, 1, &gate, null_mut()))).unwrap();
    });
}

#[test]
fn the_library_stays_loaded_for_its_threads() {
    in_child(&[], || {
        // SAFETY: the library is ours, the symbol has this type, and the second call is the test.
        unsafe {
            let library = libloading::Library::new(library_path()).unwrap();
            let get: unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int =
                *library.get(b"clIcdGetPlatformIDsKHR").unwrap();
            assert_eq!(get(1, &mut null_mut(), null_mut()), CL_SUCCESS);
            library.close().unwrap();
            assert_eq!(get(1, &mut null_mut(), null_mut()), CL_SUCCESS);
        }
    });
}
