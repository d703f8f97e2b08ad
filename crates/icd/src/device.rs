//! Devices, sub-devices and their timers.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_runtime::{DeviceId, Result, Spelling, clock, ensure, error};

use crate::call::{Answer, check_capacity, give_all, status, store, store_list, words};
use crate::handle::{self, borrow};
use crate::platform::platform_of;

/// Every root device passes through here before the application can get its handle.
pub unsafe fn devices_of(
    platform: cl_platform_id,
    kinds: cl_device_type,
) -> Result<Vec<Arc<DeviceId>>> {
    platform_of(platform)?
        .devices(kinds)
        .inspect(|devices| devices.iter().for_each(|device| _ = handle::lend(device)))
}

pub unsafe extern "C" fn clGetDeviceIDs(
    platform: cl_platform_id,
    kinds: cl_device_type,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        check_capacity(capacity, devices)?;
        ensure!(!devices.is_null() || !count.is_null(), CL_INVALID_VALUE, "both outputs are null");
        store(count, 0);
        store_list(capacity, devices, count, devices_of(platform, kinds)?.iter().map(handle::lend));
        Ok(())
    })
}

pub unsafe extern "C" fn clGetDeviceInfo(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<DeviceId>(device)?, name))
}

unsafe fn is_root(device: cl_device_id) -> bool {
    borrow::<DeviceId>(device).is_ok_and(|device| device.parent().is_none())
}

pub unsafe extern "C" fn clRetainDevice(device: cl_device_id) -> cl_int {
    if is_root(device) { CL_SUCCESS } else { handle::retain::<DeviceId>(device) }
}

pub unsafe extern "C" fn clReleaseDevice(device: cl_device_id) -> cl_int {
    if is_root(device) { CL_SUCCESS } else { handle::release::<DeviceId>(device) }
}

unsafe fn partition<T>(
    spelling: &Spelling,
    device: cl_device_id,
    properties: *const T,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> Result<()> {
    let parts = borrow::<DeviceId>(device)?.partition(spelling.read(words(properties))?)?;
    give_all(parts, capacity, devices, count)
}

pub unsafe extern "C" fn clCreateSubDevices(
    device: cl_device_id,
    properties: *const cl_device_partition_property,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| partition(&Spelling::CORE, device, properties, capacity, devices, count))
}

pub unsafe extern "C" fn clCreateSubDevicesEXT(
    device: cl_device_id,
    properties: *const cl_device_partition_property_ext,
    capacity: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        partition(&Spelling::FISSION, device, properties, capacity, devices, count).map_err(
            |cause| match cause.code() {
                CL_DEVICE_PARTITION_FAILED => {
                    error!(CL_DEVICE_PARTITION_FAILED_EXT, "{}", cause.message())
                }
                CL_INVALID_DEVICE_PARTITION_COUNT => {
                    error!(CL_INVALID_PARTITION_COUNT_EXT, "{}", cause.message())
                }
                _ => cause,
            },
        )
    })
}

/// Every device reports its times on the host's clock.
unsafe fn read_clock(device: cl_device_id, outputs: &[*mut cl_ulong]) -> Result<()> {
    borrow::<DeviceId>(device)?;
    ensure!(outputs.iter().all(|output| !output.is_null()), CL_INVALID_VALUE, "an output is null");
    let now = clock::now();
    outputs.iter().for_each(|output| store(*output, now));
    Ok(())
}

pub unsafe extern "C" fn clGetDeviceAndHostTimer(
    device: cl_device_id,
    device_time: *mut cl_ulong,
    host_time: *mut cl_ulong,
) -> cl_int {
    status(|| read_clock(device, &[device_time, host_time]))
}

pub unsafe extern "C" fn clGetHostTimer(device: cl_device_id, host_time: *mut cl_ulong) -> cl_int {
    status(|| read_clock(device, &[host_time]))
}
