//! What a kernel needs to reach an image: its descriptor on the device, and texture objects.

use std::sync::Arc;

use oxcl_abi::image::{Channel, Descriptor, sampler};
use oxcl_runtime::device::{Allocation, ImageArgument};
use oxcl_runtime::{Result, error};
use parking_lot::Mutex;

use crate::cuda::{self, Context, Resource, Sampling, cu};
use crate::memory::DeviceMemory;
use crate::{Gpu, stream};

/// What the texture units ask of linear memory, in bytes.
#[derive(Clone, Copy)]
pub struct TextureLimits {
    pub alignment: u64,
    pub pitch_alignment: u64,
    pub pitch: u64,
}

impl TextureLimits {
    /// Whether a 2D image can be a texture.
    pub fn allow(&self, image: &Descriptor) -> bool {
        let pitch = image.levels[0].row_pitch;
        let is_aligned =
            image.data.is_multiple_of(self.alignment) && pitch.is_multiple_of(self.pitch_alignment);
        // sRGB keeps the exact portable decoding, and the units filter a byte of -128 as less than -1.
        let format = image.encoding.format;
        is_aligned
            && pitch <= self.pitch
            && !format.order.is_srgb()
            && format.channel != Channel::SnormInt8
    }
}

/// The images that kernels have seen in one allocation.
#[derive(Default)]
pub struct Views(Mutex<Vec<View>>);

struct View {
    descriptor: Descriptor,
    on_device: DeviceMemory,
    textures: Vec<Texture>,
}

struct Texture {
    context: Context,
    sampler: u32,
    handle: u64,
}

fn with_view(
    gpu: &Arc<Gpu>,
    image: &ImageArgument,
    answer: impl FnOnce(&mut View) -> Result<u64>,
) -> Result<u64> {
    let memory =
        image.allocation.and_then(|it| (it as &dyn std::any::Any).downcast_ref::<DeviceMemory>());
    let mut views = memory
        .ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the image is not on the GPU"))?
        .views
        .0
        .lock();
    let descriptor = *image.descriptor;
    // Several GPUs may see one allocation of shared memory.
    let is_wanted =
        |view: &&mut View| view.descriptor == descriptor && Arc::ptr_eq(&view.on_device.gpu, gpu);
    if let Some(view) = views.iter_mut().find(is_wanted) {
        return answer(view);
    }
    let bytes = descriptor.as_bytes();
    let on_device = stream::upload(gpu, bytes.len(), |_, copy| copy.copy_from_slice(bytes))?;
    answer(views.push_mut(View { descriptor, on_device, textures: Vec::new() }))
}

/// The value of an image parameter.
pub fn handle(gpu: &Arc<Gpu>, image: &ImageArgument) -> Result<u64> {
    with_view(gpu, image, |view| Ok(view.on_device.address()))
}

pub fn texture(gpu: &Arc<Gpu>, image: &ImageArgument, sampler: u32) -> Result<u64> {
    with_view(gpu, image, |view| {
        match view.textures.iter().find(|texture| texture.sampler == sampler) {
            Some(texture) => Ok(texture.handle),
            None => Ok(view
                .textures
                .push_mut(Texture::new(gpu.context, &view.descriptor, sampler)?)
                .handle),
        }
    })
}

impl Texture {
    fn new(context: Context, image: &Descriptor, sampler: u32) -> Result<Self> {
        let format = image.encoding.format;
        let resource = Resource {
            kind: cuda::RESOURCE_PITCH_2D,
            address: image.data,
            format: array_format(format.channel),
            channels: format.order.components().len() as u32,
            width: image.size[0] as usize,
            height: image.size[1] as usize,
            pitch: image.levels[0].row_pitch as usize,
            ..Resource::default()
        };
        let is_integer = format.channel.is_integer();
        let is_normalized = sampler & sampler::NORMALIZED_COORDS != 0;
        let sampling = Sampling {
            address_modes: [address_mode(sampler); 3],
            filter: (sampler & sampler::FILTER_LINEAR != 0 && !is_integer).into(),
            flags: (u32::from(is_integer) * cuda::TEXTURE_READ_AS_INTEGER)
                | (u32::from(is_normalized) * cuda::TEXTURE_NORMALIZED_COORDINATES),
            ..Sampling::default()
        };
        let (current, mut handle) = (context.enter()?, 0);
        // SAFETY: the structs and the output are valid, and the view is optional.
        unsafe {
            cu!(current, cuTexObjectCreate(&mut handle, &resource, &sampling, std::ptr::null()))
        }?;
        Ok(Self { context, sampler, handle })
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and no work uses its memory any more.
        self.context.release(|api| unsafe { (api.cuTexObjectDestroy)(self.handle) });
    }
}

/// `CUarray_format`
fn array_format(channel: Channel) -> u32 {
    match channel {
        Channel::UnormInt8 | Channel::UnsignedInt8 => 0x01,
        Channel::UnormInt16 | Channel::UnsignedInt16 => 0x02,
        Channel::UnsignedInt32 => 0x03,
        Channel::SnormInt8 | Channel::SignedInt8 => 0x08,
        Channel::SnormInt16 | Channel::SignedInt16 => 0x09,
        Channel::SignedInt32 => 0x0a,
        Channel::HalfFloat => 0x10,
        Channel::Float => 0x20,
    }
}

/// `CUaddress_mode`
fn address_mode(bits: u32) -> u32 {
    match bits & sampler::ADDRESS_MASK {
        sampler::ADDRESS_REPEAT => 0,
        sampler::ADDRESS_MIRRORED_REPEAT => 2,
        sampler::ADDRESS_CLAMP => 3,
        _ => 1,
    }
}
