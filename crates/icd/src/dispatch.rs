//! The dispatch table, and the functions of extensions by name.
//!
//! This is version 1.0 of `cl_khr_icd`, which every loader takes. Under version 2.0, ocl-icd 2.3.3
//! hands a driver the address of a table, and then moves that table when it meets another platform.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_int;
use oxcl_runtime::{
    CommandBuffer, Context, Error, Event, Kernel, Memory, Program, Queue, Sampler, error,
};

use crate::buffer::*;
use crate::call::{pointer, status};
use crate::command_buffer::*;
use crate::context::*;
use crate::device::*;
use crate::event::*;
use crate::handle::{release, retain};
use crate::image::*;
use crate::kernel::*;
use crate::platform::*;
use crate::program::*;
use crate::queue::*;
use crate::sampler::*;
use crate::svm::*;
use crate::usm::*;

macro_rules! dispatch {
    (own: [$($own:ident,)*] shared: [$($slot:ident = $function:expr,)*] refused: [$($refused:ident,)*]) => {
        pub static TABLE: cl_icd_dispatch = cl_icd_dispatch {
            $($own: Some($own),)*
            $($slot: Some($function),)*
            $($refused: Some(Refusal::FUNCTION),)*
        };
    };
}

dispatch! {
    own: [
        clGetPlatformIDs, clGetPlatformInfo, clUnloadPlatformCompiler, clUnloadCompiler,
        clGetExtensionFunctionAddress, clGetExtensionFunctionAddressForPlatform,
        clGetDeviceIDs, clGetDeviceInfo, clRetainDevice, clReleaseDevice, clCreateSubDevices,
        clCreateSubDevicesEXT, clGetDeviceAndHostTimer, clGetHostTimer,
        clCreateContext, clCreateContextFromType, clGetContextInfo, clSetContextDestructorCallback,
        clCreateCommandQueue, clCreateCommandQueueWithProperties, clSetDefaultDeviceCommandQueue,
        clGetCommandQueueInfo, clSetCommandQueueProperty, clFlush, clFinish,
        clEnqueueMarkerWithWaitList, clEnqueueBarrierWithWaitList, clEnqueueMarker,
        clEnqueueBarrier, clEnqueueWaitForEvents,
        clCreateUserEvent, clSetUserEventStatus, clWaitForEvents, clSetEventCallback,
        clGetEventInfo, clGetEventProfilingInfo,
        clCreateBuffer, clCreateBufferWithProperties, clCreateSubBuffer, clCreatePipe,
        clGetMemObjectInfo, clGetPipeInfo, clSetMemObjectDestructorCallback, clEnqueueReadBuffer,
        clEnqueueReadBufferRect, clEnqueueWriteBuffer, clEnqueueWriteBufferRect,
        clEnqueueCopyBuffer, clEnqueueCopyBufferRect, clEnqueueFillBuffer, clEnqueueMapBuffer,
        clEnqueueUnmapMemObject, clEnqueueMigrateMemObjects,
        clCreateImage, clCreateImageWithProperties, clCreateImage2D, clCreateImage3D,
        clGetSupportedImageFormats, clGetImageInfo, clEnqueueReadImage, clEnqueueWriteImage,
        clEnqueueFillImage, clEnqueueCopyImage, clEnqueueCopyImageToBuffer,
        clEnqueueCopyBufferToImage, clEnqueueMapImage,
        clCreateSampler, clCreateSamplerWithProperties, clGetSamplerInfo,
        clSVMAlloc, clSVMFree, clEnqueueSVMFree, clEnqueueSVMMemcpy, clEnqueueSVMMemFill,
        clEnqueueSVMMap, clEnqueueSVMUnmap, clEnqueueSVMMigrateMem,
        clCreateProgramWithSource, clCreateProgramWithIL, clCreateProgramWithBinary,
        clCreateProgramWithBuiltInKernels, clSetProgramReleaseCallback,
        clSetProgramSpecializationConstant, clBuildProgram, clCompileProgram, clLinkProgram,
        clGetProgramInfo, clGetProgramBuildInfo,
        clCreateKernel, clCreateKernelsInProgram, clCloneKernel, clSetKernelArg,
        clSetKernelArgSVMPointer, clSetKernelExecInfo, clGetKernelInfo, clGetKernelArgInfo,
        clGetKernelWorkGroupInfo, clGetKernelSubGroupInfo, clGetKernelSuggestedLocalWorkSize,
        clEnqueueNDRangeKernel, clEnqueueTask, clEnqueueNativeKernel,
    ]
    shared: [
        clRetainContext = retain::<Context>,
        clReleaseContext = release::<Context>,
        clRetainCommandQueue = retain::<Queue>,
        clReleaseCommandQueue = release::<Queue>,
        clRetainMemObject = retain::<Memory>,
        clReleaseMemObject = release::<Memory>,
        clRetainSampler = retain::<Sampler>,
        clReleaseSampler = release::<Sampler>,
        clRetainProgram = retain::<Program>,
        clReleaseProgram = release::<Program>,
        clRetainKernel = retain::<Kernel>,
        clReleaseKernel = release::<Kernel>,
        clRetainEvent = retain::<Event>,
        clReleaseEvent = release::<Event>,
        clRetainDeviceEXT = clRetainDevice,
        clReleaseDeviceEXT = clReleaseDevice,
        clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo,
    ]
    refused: [
        clCreateFromGLBuffer, clCreateFromGLTexture2D, clCreateFromGLTexture3D,
        clCreateFromGLRenderbuffer, clGetGLObjectInfo, clGetGLTextureInfo,
        clEnqueueAcquireGLObjects, clEnqueueReleaseGLObjects, clGetGLContextInfoKHR,
        clGetDeviceIDsFromD3D10KHR, clCreateFromD3D10BufferKHR, clCreateFromD3D10Texture2DKHR,
        clCreateFromD3D10Texture3DKHR, clEnqueueAcquireD3D10ObjectsKHR,
        clEnqueueReleaseD3D10ObjectsKHR, clCreateEventFromGLsyncKHR, clCreateFromGLTexture,
        clGetDeviceIDsFromD3D11KHR, clCreateFromD3D11BufferKHR, clCreateFromD3D11Texture2DKHR,
        clCreateFromD3D11Texture3DKHR, clCreateFromDX9MediaSurfaceKHR,
        clEnqueueAcquireD3D11ObjectsKHR, clEnqueueReleaseD3D11ObjectsKHR,
        clGetDeviceIDsFromDX9MediaAdapterKHR, clEnqueueAcquireDX9MediaSurfacesKHR,
        clEnqueueReleaseDX9MediaSurfacesKHR, clCreateFromEGLImageKHR, clEnqueueAcquireEGLObjectsKHR,
        clEnqueueReleaseEGLObjectsKHR, clCreateEventFromEGLSyncKHR,
    ]
}

macro_rules! by_name {
    ($name:expr; [$($own:ident,)*] aliases: $($alias:ident = $function:expr,)*) => {
        match $name {
            $(stringify!($own) => Some($own as *mut c_void),)*
            $(stringify!($alias) => Some($function as *mut c_void),)*
            _ => None,
        }
    };
}

pub fn extension_function(name: &str) -> Option<*mut c_void> {
    by_name! {
        name;
        [clCreateSubDevicesEXT, clSetKernelArgDevicePointerEXT,
        clHostMemAllocINTEL, clDeviceMemAllocINTEL, clSharedMemAllocINTEL, clMemFreeINTEL,
        clMemBlockingFreeINTEL, clGetMemAllocInfoINTEL, clSetKernelArgMemPointerINTEL,
        clEnqueueMemFillINTEL, clEnqueueMemsetINTEL, clEnqueueMemcpyINTEL, clEnqueueMigrateMemINTEL,
        clEnqueueMemAdviseINTEL,
        clCreateCommandBufferKHR, clFinalizeCommandBufferKHR, clEnqueueCommandBufferKHR,
        clCommandBarrierWithWaitListKHR, clCommandCopyBufferKHR, clCommandCopyBufferRectKHR,
        clCommandCopyBufferToImageKHR, clCommandCopyImageKHR, clCommandCopyImageToBufferKHR,
        clCommandFillBufferKHR, clCommandFillImageKHR, clCommandNDRangeKernelKHR,
        clCommandSVMMemcpyKHR, clCommandSVMMemFillKHR, clGetCommandBufferInfoKHR,
        clUpdateMutableCommandsKHR, clGetMutableCommandInfoKHR,]
        aliases:
        clIcdGetPlatformIDsKHR = clGetPlatformIDs,
        clRetainCommandBufferKHR = retain::<CommandBuffer>,
        clReleaseCommandBufferKHR = release::<CommandBuffer>,
        clRetainDeviceEXT = clRetainDevice,
        clReleaseDeviceEXT = clReleaseDevice,
        clCreateCommandQueueWithPropertiesKHR = clCreateCommandQueueWithProperties,
        clCreateProgramWithILKHR = clCreateProgramWithIL,
        clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo,
        clGetKernelSuggestedLocalWorkSizeKHR = clGetKernelSuggestedLocalWorkSize,
    }
}

/// A function of this type that refuses every call, for the extensions that share graphics objects.
trait Refusal {
    const FUNCTION: Self;
}

fn not_shared() -> Error {
    error!(CL_INVALID_OPERATION, "oxcl does not share objects with OpenGL, EGL or Direct3D")
}

/// Implements [`Refusal`] for each number of parameters up to that of the list.
macro_rules! refusals {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Refusal for unsafe extern "C" fn($first, $($rest),*) -> cl_int {
            const FUNCTION: Self = {
                unsafe extern "C" fn refuse<$first, $($rest),*>(_: $first, $(_: $rest),*) -> cl_int {
                    status(|| Err(not_shared()))
                }
                refuse
            };
        }

        impl<$($rest),*> Refusal for unsafe extern "C" fn($($rest,)* *mut cl_int) -> *mut c_void {
            const FUNCTION: Self = {
                unsafe extern "C" fn refuse<$($rest),*>($(_: $rest,)* code: *mut cl_int) -> *mut c_void {
                    pointer(code, || Err(not_shared()))
                }
                refuse
            };
        }

        refusals!($($rest)*);
    };
}

refusals!(A B C D E F G H I);
