//! Runs a kernel on copies of arrays that the host holds.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use oxcl_ops::Element;
use oxcl_runtime::cl::*;
use oxcl_runtime::{
    Context, DeviceId, Direction, ImageDescription, Kernel, KernelArgument, Memory, MemoryOptions,
    Program, PropertyList, Queue, Rect, Sampler, SamplerMode, Submission, WorkSize,
};

use super::array::{self, Array};

pub enum Value {
    Bytes(Vec<u8>),
    Local(usize),
    Sampler(SamplerMode),
    Buffer(Array),
    Image(Array),
}

pub struct Launcher {
    pub device: Arc<DeviceId>,
    queue: Arc<Queue>,
}

/// A launch that is over.
pub struct Launched {
    pub time: Duration,
    /// For each argument that is a buffer or an image.
    memories: Vec<Option<Arc<Memory>>>,
}

fn blocking() -> Submission {
    Submission { is_blocking: true, ..Default::default() }
}

impl Launcher {
    pub fn open(number: usize) -> Result<Self> {
        let device = oxcl_platform::platform().devices(CL_DEVICE_TYPE_ALL)?.into_iter().nth(number);
        let device = device
            .with_context(|| format!("there is no device {number}; `oxcl devices` lists them"))?;
        let context = Context::new(std::slice::from_ref(&device), PropertyList::default(), None)?;
        Ok(Self { queue: Queue::new(&context, &device, CL_QUEUE_PROFILING_ENABLE)?, device })
    }

    pub fn kernel(&self, program: &oxcl_compiler::Program, name: &str) -> Result<Arc<Kernel>> {
        let (context, binary) = (self.queue.context(), program.to_binary());
        let program =
            Program::from_binaries(context, context.devices(), &[&binary], &mut Vec::new())?;
        program.build(&[], "")?;
        Ok(Kernel::new(&program, name)?)
    }

    pub fn launch(&self, kernel: &Kernel, size: WorkSize, values: &[Value]) -> Result<Launched> {
        let mut memories = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let memory = self.upload(value).with_context(|| kernel.describe(index))?;
            let sampler;
            let argument = match value {
                Value::Bytes(bytes) => KernelArgument::Bytes(bytes),
                Value::Local(size) => KernelArgument::Local(*size),
                Value::Sampler(mode) => {
                    sampler = Sampler::new(self.queue.context(), *mode)?;
                    KernelArgument::Sampler(&sampler)
                }
                Value::Buffer(_) | Value::Image(_) => KernelArgument::Memory(memory.as_ref()),
            };
            kernel.set_argument(index, argument)?;
            memories.push(memory);
        }
        let submission = Submission { wants_event: true, ..blocking() };
        // SAFETY: running the user's kernel is the purpose of this process, which writes nothing until that is over.
        let event = unsafe { self.queue.launch(kernel, size, submission) }?;
        let times = event.map(|event| event.times()).transpose()?.unwrap_or_default();
        let time = Duration::from_nanos(times.ended.saturating_sub(times.started));
        Ok(Launched { time, memories })
    }

    fn upload(&self, value: &Value) -> Result<Option<Arc<Memory>>> {
        let (Value::Buffer(array) | Value::Image(array)) = value else { return Ok(None) };
        let options = MemoryOptions {
            flags: CL_MEM_COPY_HOST_PTR,
            host_pointer: array.bytes.as_ptr() as u64,
            ..Default::default()
        };
        let context = self.queue.context();
        // SAFETY: the array is the whole buffer or image, and is copied before this returns.
        Ok(Some(unsafe {
            match value {
                Value::Image(_) => Memory::image(context, options, &describe_image(array)?),
                _ => Memory::buffer(context, options, array.bytes.len()),
            }
        }?))
    }

    /// What the launch left in the argument of this index.
    pub fn download(&self, launched: &Launched, values: &[Value], index: usize) -> Result<Array> {
        let (Value::Buffer(before) | Value::Image(before), Some(memory)) =
            (&values[index], &launched.memories[index])
        else {
            bail!("argument {index} is not memory")
        };
        let mut after = Array::zeros(before.dtype.clone(), before.shape.clone())?;
        let (host, size) = (after.bytes.as_mut_ptr() as u64, after.bytes.len());
        // SAFETY: the array is as large as the memory object, and the copy is over when this returns.
        unsafe {
            if let Value::Image(_) = values[index] {
                let (region, host) = ([after.shape[1], after.shape[0], 1], (host, Rect::default()));
                let image = (memory, [0; 4]);
                self.queue.transfer_image(Direction::Read, image, host, region, blocking())
            } else {
                self.queue.transfer_buffer(Direction::Read, memory, 0, size, host, blocking())
            }
        }?;
        Ok(after)
    }
}

fn describe_image(array: &Array) -> Result<ImageDescription> {
    let (height, width, channel_order) = match array.shape[..] {
        [height, width] => (height, width, CL_R),
        [height, width, 4] => (height, width, CL_RGBA),
        _ => bail!("an image is rows of 1 or 4 channels, not the shape {:?}", array.shape),
    };
    let channel_type = match array::lanes(&array.dtype) {
        Some((Element::UChar, 1)) => CL_UNORM_INT8,
        Some((Element::UShort, 1)) => CL_UNORM_INT16,
        Some((Element::Char, 1)) => CL_SNORM_INT8,
        Some((Element::Short, 1)) => CL_SNORM_INT16,
        Some((Element::UInt, 1)) => CL_UNSIGNED_INT32,
        Some((Element::Int, 1)) => CL_SIGNED_INT32,
        Some((Element::Half, 1)) => CL_HALF_FLOAT,
        Some((Element::Float, 1)) => CL_FLOAT,
        _ => bail!("an image cannot hold {}", array::name(&array.dtype)),
    };
    let kind = CL_MEM_OBJECT_IMAGE2D;
    Ok(ImageDescription { channel_order, channel_type, kind, width, height, ..Default::default() })
}
