//! The queries of command buffers and their commands.

use std::sync::Arc;

use opencl_sys::*;

use super::Gate::Extension;
use super::{extensions, queries};
use crate::{CommandBuffer, Context, Kernel, MutableCommand, Object, Queue, Result, WorkSize};

queries! {
    buffer: CommandBuffer, |_, name| extensions::is_of_platform(name);
    [Extension(extensions::COMMAND_BUFFER)]
    CommandBufferNumQueues = CL_COMMAND_BUFFER_NUM_QUEUES_KHR: u32 => 1,
    CommandBufferQueues = CL_COMMAND_BUFFER_QUEUES_KHR: Vec<Arc<Queue>> => vec![buffer.queue.clone()],
    CommandBufferReferenceCount = CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR: u32 => buffer.reference_count(),
    CommandBufferState = CL_COMMAND_BUFFER_STATE_KHR: u32 => buffer.state(),
    CommandBufferPropertiesArray = CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR: Vec<u64> => buffer.properties.0.clone(),
    CommandBufferContext = CL_COMMAND_BUFFER_CONTEXT_KHR: Arc<Context> => buffer.queue.context.clone(),
}

queries! {
    command: MutableCommand, |_, name| extensions::is_of_platform(name);
    [Extension(extensions::MUTABLE_DISPATCH)]
    MutableCommandQueue = CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR: Arc<Queue> => command.buffer()?.queue.clone(),
    MutableCommandBuffer = CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR: Arc<CommandBuffer> => command.buffer()?,
    MutableCommandType = CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR: u32 => CL_COMMAND_NDRANGE_KERNEL,
    MutableCommandPropertiesArray = CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR: Vec<u64> => command.properties.0.clone(),
    DispatchKernel = CL_MUTABLE_DISPATCH_KERNEL_KHR: Arc<Kernel> => command.kernel.clone(),
    DispatchDimensions = CL_MUTABLE_DISPATCH_DIMENSIONS_KHR: u32 => command.size()?.dimensions,
    DispatchGlobalWorkOffset = CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR: Vec<usize> => sizes(command, |size| size.offset)?,
    DispatchGlobalWorkSize = CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR: Vec<usize> => sizes(command, |size| size.global)?,
    DispatchLocalWorkSize = CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR: Vec<usize> => sizes(command, |size| size.local.unwrap_or_default())?,
}

fn sizes(command: &MutableCommand, part: fn(WorkSize) -> [usize; 3]) -> Result<Vec<usize>> {
    command.size().map(|size| part(size)[..size.dimensions as usize].into())
}
