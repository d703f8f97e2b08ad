//! Samplers.

use std::ffi::c_void;

use opencl_sys::*;
use oxcl_runtime::{Sampler, SamplerMode};

use crate::call::{Answer, create, property_list, status};
use crate::handle::borrow;

pub unsafe extern "C" fn clCreateSampler(
    context: cl_context,
    normalized_coordinates: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    code: *mut cl_int,
) -> cl_sampler {
    create(code, || {
        Sampler::new(&*borrow(context)?, SamplerMode { normalized_coordinates, addressing, filter })
    })
}

pub unsafe extern "C" fn clCreateSamplerWithProperties(
    context: cl_context,
    properties: *const cl_sampler_properties,
    code: *mut cl_int,
) -> cl_sampler {
    create(code, || Sampler::with_properties(&*borrow(context)?, property_list(properties)))
}

pub unsafe extern "C" fn clGetSamplerInfo(
    sampler: cl_sampler,
    name: cl_sampler_info,
    size: usize,
    value: *mut c_void,
    needed: *mut usize,
) -> cl_int {
    status(|| Answer(size, value, needed).from(&**borrow::<Sampler>(sampler)?, name))
}
