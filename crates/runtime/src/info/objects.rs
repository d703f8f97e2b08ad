//! The queries of contexts, queues, memory objects, samplers and events.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_abi::pipe;

use super::Gate::{Extension, Since};
use super::{extensions, queries};
use crate::memory::{Image, ImageKind, Shape};
use crate::{
    Context, DeviceId, Event, Memory, Object, Queue, Result, Sampler, Times, UsmPointer, bail,
    error,
};

queries! {
    context: Context, |_, _| false;
    [Since(1, 0)]
    ContextReferenceCount = CL_CONTEXT_REFERENCE_COUNT: u32 => context.reference_count(),
    ContextDevices = CL_CONTEXT_DEVICES: Vec<Arc<DeviceId>> => context.devices.clone(),
    ContextProperties = CL_CONTEXT_PROPERTIES: Vec<usize> => context.properties.0.iter().map(|word| *word as usize).collect(),
    [Since(1, 1)]
    ContextNumDevices = CL_CONTEXT_NUM_DEVICES: u32 => context.devices.len() as u32,
}

queries! {
    queue: Queue, |_, _| false;
    [Since(1, 0)]
    QueueContext = CL_QUEUE_CONTEXT: Arc<Context> => queue.context.clone(),
    QueueDevice = CL_QUEUE_DEVICE: Arc<DeviceId> => queue.device.clone(),
    QueueReferenceCount = CL_QUEUE_REFERENCE_COUNT: u32 => queue.reference_count(),
    QueueProperties = CL_QUEUE_PROPERTIES: u64 => queue.flags,
    [Since(2, 0)]
    QueueSize = CL_QUEUE_SIZE: u32 => queue.size_on_device().ok_or_else(|| error!(CL_INVALID_COMMAND_QUEUE, "only a device-side queue has a size"))?,
    [Since(2, 1)]
    QueueDeviceDefault = CL_QUEUE_DEVICE_DEFAULT: Option<Arc<Queue>> => queue.context.default_device_queue(&queue.device),
    [Since(3, 0)]
    QueuePropertiesArray = CL_QUEUE_PROPERTIES_ARRAY: Vec<u64> => queue.properties.0.clone(),
}

queries! {
    memory: Memory, |_, name| extensions::is_of_platform(name);
    [Since(1, 0)]
    MemType = CL_MEM_TYPE: u32 => match &memory.shape {
        Shape::Buffer => CL_MEM_OBJECT_BUFFER,
        Shape::Image(image) => image.kind as u32,
        Shape::Pipe(_) => CL_MEM_OBJECT_PIPE,
    },
    MemFlags = CL_MEM_FLAGS: u64 => memory.flags,
    MemSize = CL_MEM_SIZE: usize => memory.size(),
    MemHostPtr = CL_MEM_HOST_PTR: usize => memory.host_pointer()? as usize,
    MemMapCount = CL_MEM_MAP_COUNT: u32 => memory.mappings.lock().len() as u32,
    MemReferenceCount = CL_MEM_REFERENCE_COUNT: u32 => memory.reference_count(),
    MemContext = CL_MEM_CONTEXT: Arc<Context> => memory.context.clone(),
    [Since(1, 1)]
    MemAssociatedMemobject = CL_MEM_ASSOCIATED_MEMOBJECT: Option<Arc<Memory>> => memory.parent.clone(),
    MemOffset = CL_MEM_OFFSET: usize => memory.parent.as_ref().map_or(0, |parent| memory.bytes.start - parent.bytes.start),
    [Since(2, 0)]
    MemUsesSvmPointer = CL_MEM_USES_SVM_POINTER: bool => memory.uses_svm,
    [Since(3, 0)]
    MemProperties = CL_MEM_PROPERTIES: Vec<u64> => memory.properties.0.clone(),
    [Extension(extensions::DEVICE_ADDRESS)]
    MemDeviceAddress = CL_MEM_DEVICE_ADDRESS_EXT: Vec<u64> => memory.device_addresses()?,
}

/// The headers give it the type of a property.
const CL_MEM_ALLOC_FLAGS_INTEL: cl_mem_info_intel = opencl_sys::CL_MEM_ALLOC_FLAGS_INTEL as u32;

queries! {
    pointer: UsmPointer, |_, name| extensions::is_of_platform(name);
    [Extension(extensions::USM)]
    AllocType = CL_MEM_ALLOC_TYPE_INTEL: u32 => pointer.usm().map_or(CL_MEM_TYPE_UNKNOWN_INTEL, |usm| usm.kind.code()),
    AllocBasePtr = CL_MEM_ALLOC_BASE_PTR_INTEL: usize => pointer.0.as_ref().map_or(0, |(_, start)| *start as usize),
    AllocSize = CL_MEM_ALLOC_SIZE_INTEL: usize => pointer.0.as_ref().map_or(0, |(memory, _)| memory.size()),
    AllocDevice = CL_MEM_ALLOC_DEVICE_INTEL: Option<Arc<DeviceId>> => pointer.usm().and_then(|usm| usm.kind.device().cloned()),
    AllocFlags = CL_MEM_ALLOC_FLAGS_INTEL: u64 => pointer.usm().map_or(0, |usm| usm.flags),
}

/// A memory object, asked about as an image.
pub struct AsImage(pub Arc<Memory>);

impl AsImage {
    fn image(&self) -> Result<&Image> {
        self.0.as_image()
    }

    /// The value, or 0 for an image that lacks what it describes.
    fn measure(&self, applies: fn(ImageKind) -> bool, value: fn(&Image) -> usize) -> Result<usize> {
        self.image().map(|image| if applies(image.kind) { value(image) } else { 0 })
    }
}

queries! {
    it: AsImage, |_, _| false;
    [Since(1, 0)]
    ImageFormat = CL_IMAGE_FORMAT: Vec<u32> => vec![it.image()?.format.order as u32, it.image()?.format.channel as u32],
    ImageElementSize = CL_IMAGE_ELEMENT_SIZE: usize => it.image()?.format.texel_size(),
    ImageRowPitch = CL_IMAGE_ROW_PITCH: usize => it.image()?.levels[0].row_pitch as usize,
    ImageSlicePitch = CL_IMAGE_SLICE_PITCH: usize => it.measure(ImageKind::has_slices, |image| image.levels[0].slice_pitch as usize)?,
    ImageWidth = CL_IMAGE_WIDTH: usize => it.image()?.size[0],
    ImageHeight = CL_IMAGE_HEIGHT: usize => it.measure(ImageKind::has_height, |image| image.size[1])?,
    ImageDepth = CL_IMAGE_DEPTH: usize => it.measure(|kind| kind == ImageKind::D3, |image| image.size[2])?,
    [Since(1, 2)]
    ImageArraySize = CL_IMAGE_ARRAY_SIZE: usize => it.measure(ImageKind::is_array, |image| image.size[2])?,
    ImageBuffer = CL_IMAGE_BUFFER: Option<Arc<Memory>> => it.image().map(|_| it.0.parent.clone())?,
    ImageNumMipLevels = CL_IMAGE_NUM_MIP_LEVELS: u32 => it.image()?.given_levels,
    ImageNumSamples = CL_IMAGE_NUM_SAMPLES: u32 => it.image().map(|_| 0)?,
}

/// A memory object, asked about as a pipe.
pub struct AsPipe(pub Arc<Memory>);

impl AsPipe {
    fn header(&self) -> Result<&pipe::Header> {
        match &self.0.shape {
            Shape::Pipe(header) => Ok(header),
            _ => bail!(CL_INVALID_MEM_OBJECT, "the memory object is not a pipe"),
        }
    }
}

queries! {
    pipe: AsPipe, |_, _| false;
    [Since(2, 0)]
    PipePacketSize = CL_PIPE_PACKET_SIZE: u32 => pipe.header()?.packet_size,
    PipeMaxPackets = CL_PIPE_MAX_PACKETS: u32 => pipe.header()?.max_packets,
    [Since(3, 0)]
    PipeProperties = CL_PIPE_PROPERTIES: Vec<usize> => pipe.header().map(|_| Vec::new())?,
}

queries! {
    sampler: Sampler, |_, _| false;
    [Since(1, 0)]
    SamplerReferenceCount = CL_SAMPLER_REFERENCE_COUNT: u32 => sampler.reference_count(),
    SamplerContext = CL_SAMPLER_CONTEXT: Arc<Context> => sampler.context.clone(),
    SamplerNormalizedCoords = CL_SAMPLER_NORMALIZED_COORDS: bool => sampler.mode.normalized_coordinates == CL_TRUE,
    SamplerAddressingMode = CL_SAMPLER_ADDRESSING_MODE: u32 => sampler.mode.addressing,
    SamplerFilterMode = CL_SAMPLER_FILTER_MODE: u32 => sampler.mode.filter,
    [Since(3, 0)]
    SamplerProperties = CL_SAMPLER_PROPERTIES: Vec<u64> => sampler.properties.0.clone(),
}

queries! {
    event: Event, |_, _| false;
    [Since(1, 0)]
    EventCommandQueue = CL_EVENT_COMMAND_QUEUE: Option<Arc<Queue>> => event.queue.clone(),
    EventCommandType = CL_EVENT_COMMAND_TYPE: u32 => event.command_type,
    EventReferenceCount = CL_EVENT_REFERENCE_COUNT: u32 => event.reference_count(),
    EventCommandExecutionStatus = CL_EVENT_COMMAND_EXECUTION_STATUS: i32 => event.status(),
    [Since(1, 1)]
    EventContext = CL_EVENT_CONTEXT: Arc<Context> => event.context.clone(),
}

queries! {
    times: Times, |_, _| false;
    [Since(1, 0)]
    CommandQueued = CL_PROFILING_COMMAND_QUEUED: u64 => times.queued,
    CommandSubmit = CL_PROFILING_COMMAND_SUBMIT: u64 => times.submitted,
    CommandStart = CL_PROFILING_COMMAND_START: u64 => times.started,
    CommandEnd = CL_PROFILING_COMMAND_END: u64 => times.ended,
    [Since(2, 0)]
    CommandComplete = CL_PROFILING_COMMAND_COMPLETE: u64 => times.ended,
}
