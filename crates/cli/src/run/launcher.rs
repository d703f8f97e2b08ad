//! Runs a kernel on copies of arrays that the host holds.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use oxcl_runtime::capture::manifest::{Argument, Image};
use oxcl_runtime::cl::*;
use oxcl_runtime::{
    Context, DeviceId, Direction, ImageDescription, Indirect, Kernel, KernelArgument, Memory,
    MemoryOptions, Program, PropertyList, Queue, Rect, Sampler, SamplerMode, Submission, WorkSize,
};

use super::array::Array;
use super::job::{Block, Form, Job};

pub struct Launcher {
    pub device: Arc<DeviceId>,
    queue: Arc<Queue>,
}

/// A job's memory on the device.
pub struct Uploaded<'a> {
    queue: &'a Arc<Queue>,
    blocks: &'a [Block],
    /// For each block that is named by address, its bytes in the job and its start here.
    addresses: Vec<Option<(Range<u64>, u64)>>,
    memories: Vec<Arc<Memory>>,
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

    /// Gives the time that the device took, and the memory as the kernel left it.
    pub fn launch<'a>(&'a self, job: &'a Job, size: WorkSize) -> Result<(Duration, Uploaded<'a>)> {
        let mut uploaded = Uploaded::new(&self.queue, &job.blocks)?;
        for (index, argument) in job.arguments.iter().enumerate() {
            uploaded.pass(&job.kernel, index, argument)?;
        }
        let starts: Vec<_> = uploaded.addresses.iter().flatten().map(|it| it.1).collect();
        job.kernel.set_indirect(Indirect::Svm(&starts));
        let submission = Submission { wants_event: true, ..blocking() };
        // SAFETY: running the user's kernel is the purpose of this process, which writes nothing until that is over.
        let event = unsafe { self.queue.launch(&job.kernel, size, submission) }?;
        let times = event.map(|event| event.times()).transpose()?.unwrap_or_default();
        Ok((Duration::from_nanos(times.ended.saturating_sub(times.started)), uploaded))
    }
}

impl<'a> Uploaded<'a> {
    fn new(queue: &'a Arc<Queue>, blocks: &'a [Block]) -> Result<Self> {
        let mut this = Self { queue, blocks, addresses: Vec::new(), memories: Vec::new() };
        for Block { array, form, .. } in blocks {
            let size = array.bytes.len();
            this.addresses.push(match *form {
                Form::Addressed(old) => {
                    let new = queue.context().allocate_svm(CL_MEM_READ_WRITE, size, 0)?;
                    Some((old..old.saturating_add(size as u64), new))
                }
                _ => None,
            });
        }
        for (index, block) in blocks.iter().enumerate() {
            let memory =
                this.create(index).with_context(|| format!("cannot pass {}", block.name))?;
            let bytes = this.relocated(&block.array.bytes, Direction::Write);
            // SAFETY: the bytes are only read.
            unsafe { this.transfer(Direction::Write, block, &memory, bytes.as_ptr() as u64) }?;
            this.memories.push(memory);
        }
        Ok(this)
    }

    /// A memory object of exactly the block's size.
    fn create(&self, index: usize) -> Result<Arc<Memory>> {
        let (context, Block { array, form, .. }) = (self.queue.context(), &self.blocks[index]);
        let options = match self.addresses[index] {
            Some((_, host_pointer)) => {
                MemoryOptions { flags: CL_MEM_USE_HOST_PTR, host_pointer, ..Default::default() }
            }
            None => MemoryOptions::default(),
        };
        // SAFETY: a host pointer is an SVM allocation of this size, which the buffer keeps.
        let buffer = || unsafe { Memory::buffer(context, options, array.bytes.len()) };
        let &Form::Image(Image { kind, channel_order, channel_type, size }) = form else {
            return Ok(buffer()?);
        };
        let ([width, height, depth], layers) = (size, size[2]);
        let description = ImageDescription {
            channel_order,
            channel_type,
            kind,
            width,
            height,
            depth,
            layers,
            parent: (kind == CL_MEM_OBJECT_IMAGE1D_BUFFER).then(buffer).transpose()?,
            ..Default::default()
        };
        // SAFETY: there is no host pointer.
        let image = unsafe { Memory::image(context, MemoryOptions::default(), &description) }?;
        let texel = oxcl_abi::image::Format::from_api(channel_order, channel_type)
            .map(|it| it.texel_size());
        let bytes =
            texel.and_then(|texel| size.iter().try_fold(texel, |all, &side| all.checked_mul(side)));
        ensure!(bytes == Some(array.bytes.len()), "its data do not fit an image of {size:?}");
        Ok(image)
    }

    /// # Safety
    ///
    /// `host` has as many bytes as the block.
    unsafe fn transfer(
        &self,
        direction: Direction,
        block: &Block,
        memory: &Arc<Memory>,
        host: u64,
    ) -> Result<()> {
        // SAFETY: the memory object is as large as the block, and the copy is over when this returns.
        unsafe {
            if let Form::Image(Image { kind, size: [x, y, z], .. }) = block.form {
                let region =
                    if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { [x, z, y] } else { [x, y, z] };
                let (image, host) = ((memory, [0; 4]), (host, Rect::default()));
                self.queue.transfer_image(direction, image, host, region, blocking())
            } else {
                self.queue.transfer_buffer(direction, memory, 0, memory.size(), host, blocking())
            }
        }?;
        Ok(())
    }

    /// The bytes on their way to or from the device, with each aligned word that points into a block moved with it.
    fn relocated<'b>(&self, bytes: &'b [u8], direction: Direction) -> Cow<'b, [u8]> {
        let mut moves: Vec<_> = self.addresses.iter().flatten().cloned().collect();
        if moves.is_empty() {
            return bytes.into();
        }
        if direction == Direction::Read {
            moves.iter_mut().for_each(|(old, new)| {
                (*old, *new) = (*new..*new + (old.end - old.start), old.start)
            });
        }
        moves.sort_by_key(|(from, _)| from.start);
        let mut bytes = bytes.to_vec();
        for word in bytes.as_chunks_mut().0 {
            let address = u64::from_ne_bytes(*word);
            let below = &moves[..moves.partition_point(|(from, _)| from.start <= address)];
            if let Some((from, to)) = below.last().filter(|(from, _)| address <= from.end) {
                *word = (to + (address - from.start)).to_ne_bytes();
            }
        }
        bytes.into()
    }

    fn pass(&mut self, kernel: &Kernel, index: usize, argument: &Argument) -> Result<()> {
        let block =
            |number: usize| self.memories.get(number).context("an argument's memory is missing");
        let set = |argument| Ok(kernel.set_argument(index, argument)?);
        match *argument {
            Argument::Value { ref bytes } => {
                set(KernelArgument::Bytes(&self.relocated(bytes, Direction::Write)))
            }
            Argument::Local { size } => set(KernelArgument::Local(size)),
            Argument::Null => set(KernelArgument::Memory(None)),
            Argument::Sampler { normalized_coordinates, addressing, filter } => {
                let normalized_coordinates = normalized_coordinates.into();
                let mode = SamplerMode { normalized_coordinates, addressing, filter };
                set(KernelArgument::Sampler(&*Sampler::new(self.queue.context(), mode)?))
            }
            Argument::Image { memory } => set(KernelArgument::Memory(Some(block(memory)?))),
            Argument::Pointer { memory, offset } => match self.addresses.get(memory) {
                Some(Some((_, start))) if offset <= block(memory)?.size() => {
                    set(KernelArgument::Pointer(start + offset as u64))
                }
                _ => bail!("{} points outside its memory", kernel.describe(index)),
            },
            Argument::Buffer { memory, ref bytes, read_only } => {
                let flags = if read_only { CL_MEM_READ_ONLY } else { 0 };
                let part = block(memory)?.sub_buffer(flags, bytes.start, bytes.len())?;
                set(KernelArgument::Memory(Some(&part)))?;
                // An argument does not keep its object alive.
                self.memories.push(part);
                Ok(())
            }
        }
    }

    pub fn download(&self, index: usize) -> Result<Array> {
        let block = &self.blocks[index];
        let mut array = Array::zeros(block.array.dtype.clone(), block.array.shape.clone())?;
        // SAFETY: the array has the block's type and shape.
        unsafe {
            self.transfer(
                Direction::Read,
                block,
                &self.memories[index],
                array.bytes.as_mut_ptr() as u64,
            )
        }?;
        if let Cow::Owned(bytes) = self.relocated(&array.bytes, Direction::Read) {
            array.bytes = bytes;
        }
        Ok(array)
    }
}

impl Drop for Uploaded<'_> {
    fn drop(&mut self) {
        for (_, address) in self.addresses.iter().flatten() {
            _ = self.queue.context().free_svm(*address);
        }
    }
}
