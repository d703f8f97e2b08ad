//! Runs a kernel over a range.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Instant;

use oxcl_abi::{ArgumentLayout, Entry, Group, SCRATCH_ALIGN};
use oxcl_compiler::{Flags, Uses};
use oxcl_runtime::device::{Argument, Launch, NdRange};
use oxcl_runtime::{Result, error};
use smallvec::{SmallVec, smallvec};

use crate::plan::{self, Assumptions, Batching, Tiling};
use crate::pool::{Batches, Job, Pool};
use crate::program::{CpuKernel, Loaded};
use crate::{enqueue, printf, workspace};

/// What a launch from the host shares with all that it enqueues.
pub struct Context<'a> {
    pub pool: &'a Pool,
    pub loaded: &'a Loaded,
    printf_buffer: u64,
}

/// Runs a kernel and all that it enqueues, and prints their output.
///
/// # Safety
///
/// Every address among the arguments is valid.
pub unsafe fn from_host(pool: &Pool, kernel: &CpuKernel, launch: &Launch<'_>) -> Result<()> {
    let summaries = kernel.loaded.program.kernels_and_blocks();
    let uses = summaries[kernel.index].uses;
    let enqueues = uses.contains(Uses::ENQUEUE);
    let prints = uses.contains(Uses::PRINTF)
        || enqueues && summaries.iter().any(|block| block.uses.contains(Uses::PRINTF));
    let output = prints.then(printf::Buffer::new).transpose()?;
    let printf_buffer = output.as_ref().map_or(0, printf::Buffer::address);
    let context = Context { pool, loaded: &kernel.loaded, printf_buffer };
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        match enqueues {
            true => enqueue::run_family(&context, kernel.index, launch),
            false => context.run(kernel.index, launch.range, launch.arguments, 0),
        }
    }
}

impl Context<'_> {
    /// Runs every group of one kernel or block.
    ///
    /// # Safety
    ///
    /// Every address among the arguments is valid, and so is `device_queue` if the kernel uses it.
    pub unsafe fn run(
        &self,
        index: usize,
        range: &NdRange,
        arguments: &[Argument<'_>],
        device_queue: u64,
    ) -> Result<()> {
        let kernel = self.loaded.kernel(index);
        let tiling = Tiling::new(kernel.summary(), range, self.pool.threads());
        let assumptions = Assumptions::of(range, &tiling, arguments);
        let whole = kernel.code(&assumptions)?;
        let needs_other = tiling.is_fixed && !whole.is_general && tiling.has_short_groups(range);
        let other = needs_other.then(|| kernel.code(&assumptions.for_any_size())).transpose()?;
        let short = other.as_ref().unwrap_or(&whole);

        let own_scratch = whole.code.scratch_bytes.max(short.code.scratch_bytes);
        let (block, scratch_size) = argument_block(&kernel.layout, arguments, own_scratch);
        let wide = |sizes: [usize; 3]| sizes.map(|size| size as u64);
        let first = Group {
            work_dim: range.dimensions.into(),
            global_offset: wide(range.offset),
            global_size: wide(range.global),
            local_size: wide(tiling.size),
            enqueued_local_size: wide(tiling.size),
            num_groups: wide(tiling.counts),
            group_id: [0; 3],
            printf_buffer: self.printf_buffer,
            globals: self.loaded.globals_address(),
            device_queue,
        };
        let groups =
            Groups { first, block: &block, whole: whole.code.entry, short: short.code.entry };

        let flush_denormals = self.loaded.program.options().flags.contains(Flags::DENORMS_ARE_ZERO);
        let failure = OnceLock::new();
        let work = |batches: &mut Batches<'_>| {
            // SAFETY: the code is right for this launch, the scratch is as large as it needs, and
            // the caller vouches for the addresses. Nothing here unwinds.
            let entered = unsafe {
                workspace::enter(scratch_size, flush_denormals, |scratch| {
                    batches.for_each(|batch| groups.run(batch, scratch));
                })
            };
            if let Err(cause) = entered {
                failure.get_or_init(|| cause);
            }
        };
        let (count, items) = (plan::items(tiling.counts), plan::items(range.global));
        let Batching { grain, is_short } = Batching::new(count, kernel.expected_time(items));
        let start = Instant::now();
        let threads = self.pool.run(&Job { count, grain, is_short, work: &work });
        kernel.record_time(items, start.elapsed() * threads as u32, whole.is_general);
        failure.into_inner().map_or(Ok(()), |cause| {
            let name = &kernel.summary().name;
            Err(error!(
                CL_OUT_OF_RESOURCES,
                "`{name}` needs {scratch_size} bytes a thread: {cause}"
            ))
        })
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; SCRATCH_ALIGN]);

/// The argument block, and the size of scratch with the local arguments placed after `own_scratch`.
fn argument_block(
    layout: &ArgumentLayout,
    arguments: &[Argument<'_>],
    own_scratch: usize,
) -> (SmallVec<[Line; 4]>, usize) {
    let size = layout.size as usize;
    let mut block: SmallVec<[Line; 4]> =
        smallvec![Line([0; SCRATCH_ALIGN]); size.div_ceil(SCRATCH_ALIGN)];
    // SAFETY: the lines are plain bytes, and at least this many.
    let bytes = unsafe { std::slice::from_raw_parts_mut(block.as_mut_ptr().cast::<u8>(), size) };
    let mut scratch_size = own_scratch;
    for (argument, &offset) in arguments.iter().zip(&layout.offsets) {
        let field = &mut bytes[offset as usize..];
        let handle = match *argument {
            Argument::Value(value) => {
                field[..value.len()].copy_from_slice(value);
                continue;
            }
            Argument::Pointer(ref pointer) => pointer.address,
            Argument::Local(size) => {
                let start = scratch_size.next_multiple_of(SCRATCH_ALIGN);
                scratch_size = start + size;
                start as u64
            }
            Argument::Image(ref image) => (&raw const *image.descriptor).expose_provenance() as u64,
            Argument::Sampler(bits) => bits.into(),
            Argument::Pipe(address) => address,
            Argument::Queue(size) => size as u64,
        };
        field[..8].copy_from_slice(&handle.to_le_bytes());
    }
    (block, scratch_size)
}

/// The groups of a launch, numbered with x fastest.
struct Groups<'a> {
    first: Group,
    block: &'a [Line],
    whole: Entry,
    /// The code for groups that the end of the range cuts short.
    short: Entry,
}

impl Groups<'_> {
    /// # Safety
    ///
    /// `scratch` and the argument block suit the code.
    unsafe fn run(&self, batch: Range<usize>, scratch: *mut u8) {
        let mut group = self.first;
        let Group { global_size, enqueued_local_size: size, num_groups: counts, .. } = self.first;
        let (index, row) = (batch.start as u64, batch.start as u64 / counts[0]);
        let mut id = [index % counts[0], row % counts[1], row / counts[1]];
        for _ in batch {
            let local =
                [0, 1, 2].map(|axis| size[axis].min(global_size[axis] - id[axis] * size[axis]));
            (group.group_id, group.local_size) = (id, local);
            let is_whole = (0..3).all(|axis| local[axis] == size[axis]);
            let entry = if is_whole { self.whole } else { self.short };
            // SAFETY: the caller vouches for the block and the scratch.
            unsafe { entry(self.block.as_ptr().cast(), &raw const group, scratch) };
            id = match id {
                [x, y, z] if x + 1 < counts[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < counts[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }
}
