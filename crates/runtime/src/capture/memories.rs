//! The memory that a captured launch may reach.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::*;

use super::manifest::{self, Argument};
use crate::memory::{Intent, Place, Shape, Window};
use crate::{Context, Memory, Result, bail, ensure};

/// A part of a buffer starts at a multiple of this, so that its sub-buffers stay aligned on every device.
const ALIGNMENT: usize = 4096;

/// Buffers that share bytes are one part, so that they still do in a replay.
struct Part {
    memory: Arc<Memory>,
    /// Of the memory's storage.
    bytes: Range<usize>,
    address: Option<u64>,
}

pub(crate) struct Memories {
    parts: Vec<Part>,
    /// Where the launch runs.
    place: Place,
}

impl Memories {
    /// `named` has the memory of the arguments, and all other that the program listed.
    pub fn new<'a>(named: impl Iterator<Item = &'a Arc<Memory>>, place: Place) -> Result<Self> {
        let mut this = Self { parts: Vec::new(), place };
        named.into_iter().try_for_each(|memory| this.add(memory))?;
        Ok(this)
    }

    fn find(&self, memory: &Arc<Memory>) -> Option<usize> {
        self.parts.iter().position(|part| match (&part.memory.shape, &memory.shape) {
            (Shape::Buffer, Shape::Buffer) => Arc::ptr_eq(&part.memory.storage, &memory.storage),
            _ => Arc::ptr_eq(&part.memory, memory),
        })
    }

    fn add(&mut self, memory: &Arc<Memory>) -> Result<()> {
        let allocation = match &memory.shape {
            Shape::Pipe(_) => bail!(CL_INVALID_OPERATION, "it takes a pipe"),
            Shape::Image(image) => {
                ensure!(
                    image.levels.len() == 1,
                    CL_INVALID_OPERATION,
                    "it takes a mipmapped image"
                );
                None
            }
            Shape::Buffer => {
                let address = memory.storage.address(self.place)? + memory.bytes.start as u64;
                let found = memory.context.pointee(address);
                let found = found.filter(|(it, _)| Arc::ptr_eq(&it.storage, &memory.storage));
                found
                    .map(|(allocation, offset)| (allocation.bytes.clone(), address - offset as u64))
            }
        };
        let (bytes, address) = match allocation {
            Some((bytes, address)) => (bytes, Some(address)),
            None => (memory.bytes.start / ALIGNMENT * ALIGNMENT..memory.bytes.end, None),
        };
        match self.find(memory).map(|index| &mut self.parts[index].bytes) {
            Some(known) => *known = known.start.min(bytes.start)..known.end.max(bytes.end),
            None => self.parts.push(Part { memory: memory.clone(), bytes, address }),
        }
        Ok(())
    }

    /// Adds the allocations that aligned words of these bytes point into.
    pub fn follow(&mut self, context: &Context, bytes: &[u8]) -> Result<()> {
        if context.allocations.lock().is_empty() && context.addressed_buffers.lock().is_empty() {
            return Ok(());
        }
        let words = bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
        let mut found =
            words.filter(|word| (1..1 << 57).contains(word)).filter_map(|it| context.pointee(it));
        found.try_for_each(|(memory, _)| self.add(&memory))
    }

    /// The bytes of every part, those that pointers in them lead to included.
    pub fn read_reachable(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut all = Vec::new();
        while let Some(part) = self.parts.get(all.len()) {
            let (context, bytes) = (part.memory.context.clone(), part.read()?);
            self.follow(&context, &bytes)?;
            all.push(bytes);
        }
        Ok(all)
    }

    pub fn read(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.parts.iter().map(Part::read)
    }

    /// `offset` is where the kernel's pointer points in the memory object.
    pub fn argument(&self, memory: &Arc<Memory>, offset: usize) -> Argument {
        let index = self.find(memory).expect("every argument was added");
        let part = &self.parts[index];
        let start = memory.bytes.start - part.bytes.start;
        match memory.shape {
            Shape::Buffer if part.address.is_some() => {
                Argument::Pointer { memory: index, offset: start + offset }
            }
            Shape::Buffer => Argument::Buffer {
                memory: index,
                bytes: start..start + memory.size(),
                read_only: memory.flags & CL_MEM_READ_ONLY != 0,
            },
            _ => Argument::Image { memory: index },
        }
    }

    pub fn describe(&self) -> Vec<manifest::Memory> {
        let describe = |(index, part): (_, &Part)| manifest::Memory {
            before: format!("memory-{index}-before.bin"),
            after: None,
            address: part.address,
            image: part.memory.as_image().ok().map(|image| manifest::Image {
                kind: image.kind as u32,
                channel_order: image.format.order as u32,
                channel_type: image.format.channel as u32,
                size: image.size,
            }),
        };
        self.parts.iter().enumerate().map(describe).collect()
    }
}

impl Part {
    fn read(&self) -> Result<Vec<u8>> {
        let window = match &self.memory.shape {
            Shape::Image(image) => self.memory.texels([0; 4], image.arrange(image.size))?,
            _ => Window::of_storage(&self.memory, self.bytes.clone()),
        };
        let mut bytes = Vec::new();
        let fits = bytes.try_reserve_exact(window.byte_count()).is_ok();
        ensure!(fits, CL_OUT_OF_HOST_MEMORY, "there is no memory for a copy of its data");
        for row in window.acquire(Place::HOST, Intent::Read)?.addresses(window.extent) {
            // SAFETY: the row is in the host's copy of the memory, which is up to date.
            bytes.extend(unsafe { std::slice::from_raw_parts(row as *const u8, window.extent[0]) });
        }
        Ok(bytes)
    }
}
