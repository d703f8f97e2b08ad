//! `liboxcl_icd.so`: the C interface.
//!
//! An entry point turns pointers and handles into Rust values, calls the runtime, and stops panics.
//! The runtime makes every check that does not need a raw pointer.
//!
//! # Safety
//!
//! Every `unsafe fn` here has one contract, the OpenCL specification's: a pointer is null or valid
//! for what its parameter describes, and a handle is null or belongs to a live object of any type.

#![allow(non_snake_case, reason = "entry points have the specification's names")]
#![allow(clippy::too_many_arguments, reason = "and its parameters")]
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the contract above covers each entry point's whole body"
)]

mod buffer;
mod call;
mod command_buffer;
mod context;
mod device;
mod dispatch;
mod event;
mod handle;
mod image;
mod kernel;
mod platform;
mod program;
mod queue;
mod sampler;
mod svm;
mod usm;

use std::ffi::{c_char, c_void};

use opencl_sys::*;

// The loader finds these three by name. The dispatch table holds unexported twins, since the
// dynamic linker would bind an exported name to the loader's function of that name.

#[unsafe(no_mangle)]
unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    platform::clGetPlatformIDs(capacity, platforms, count)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    platform::clGetPlatformInfo(platform, name, size, value, needed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    platform::clGetExtensionFunctionAddress(name)
}

// cargo-zigbuild drops Rust's list of exports, without which a DLL exports every symbol.
#[cfg(all(windows, target_abi = "llvm"))]
std::arch::global_asm!(
    ".section .drectve",
    ".ascii \" -export:clIcdGetPlatformIDsKHR -export:clGetPlatformInfo\"",
    ".ascii \" -export:clGetExtensionFunctionAddress\"",
    ".text",
);
