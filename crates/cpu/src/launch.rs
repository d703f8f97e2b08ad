//! Runs a kernel over a range.

use std::io;
use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use oxcl_abi::{ArgumentLayout, Entry, Group, SCRATCH_ALIGN};
use oxcl_compiler::{Flags, Uses};
use oxcl_runtime::device::versions::{Family, Pick, Version};
use oxcl_runtime::device::{Argument, Launch, NdRange};
use oxcl_runtime::{Error, Result, error};
use smallvec::{SmallVec, smallvec};

use crate::crash::{Suspect, Watch};
use crate::interpret::{Check, MOST_ITEMS};
use crate::kernel::{Code, CodeMaker, Kernel};
use crate::plan::{self, Batching, Tiling};
use crate::pool::{Batches, Job, Pool};
use crate::private_sums::{self, OwnCopy};
use crate::program::{CpuKernel, Loaded};
use crate::sanitize::Checker;
use crate::{enqueue, facts, printf, workspace};

/// No other code would save a shorter launch the cost of timing it.
const SHORTEST_TUNED: Duration = Duration::from_micros(6);

/// What a launch from the host shares with all that it enqueues.
pub struct Context<'a> {
    pub pool: &'a Pool,
    pub loaded: &'a Loaded,
    output: Option<&'a printf::Buffer<'a>>,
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
    let output = prints.then(|| printf::Buffer::new(&summaries[kernel.index].name)).transpose()?;
    let context = Context { pool, loaded: &kernel.loaded, output: output.as_ref() };
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        match enqueues {
            true => enqueue::run_family(&context, kernel.index, launch),
            false => context.run(kernel.index, launch.range, launch.arguments, 0),
        }
    }
}

impl<'a> Context<'a> {
    /// For a kernel that does not print.
    pub fn silent(pool: &'a Pool, loaded: &'a Loaded) -> Self {
        Self { pool, loaded, output: None }
    }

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
        let is_plain = !self.loaded.is_checked && !self.loaded.interprets;
        let is_long = kernel
            .expected_time(plan::items(range.global))
            .is_none_or(|time| time >= SHORTEST_TUNED);
        let purpose = if is_plain && is_long && kernel.versions.are_tuned() {
            Purpose::Timed
        } else {
            Purpose::Plain
        };
        let (groups, chosen) = self.plan(index, range, arguments, device_queue, purpose)?;
        let codes = chosen.codes();
        let suspect = Suspect::new(codes, arguments, range.local);
        let mut groups = Groups { output: self.output, suspect: suspect.as_ref(), ..groups };
        if self.loaded.interprets && !self.loaded.is_checked {
            // SAFETY: the code is right for this launch, and the caller vouches for the addresses.
            return unsafe { self.run_interpreted(index, &groups, codes, arguments) };
        }
        let Some(checks) = &codes[0].checks else {
            let timed = chosen.pick.as_ref().map(|pick| (pick, Instant::now()));
            // SAFETY: the code is right for this launch, and the caller vouches for the addresses.
            unsafe { groups.run(self.pool, kernel) }?;
            timed.inspect(|(pick, start)| chosen.family.record(pick, start.elapsed()));
            return Ok(());
        };
        let name = &kernel.summary().name;
        let mut checker = Checker::new(
            checks,
            arguments,
            self.loaded.globals(),
            self.loaded.sub_group_size(index),
        );
        // SAFETY: as above.
        let outcome =
            unsafe { groups.run_checked(&mut checker, kernel.layout.offsets[arguments.len()]) };
        checker.finish(&self.loaded.program, name, range);
        outcome.map_err(|cause| groups.lacks_scratch(kernel, &cause))
    }

    unsafe fn run_interpreted(
        &self,
        index: usize,
        groups: &Groups,
        codes: [&Code; 2],
        arguments: &[Argument<'_>],
    ) -> Result<()> {
        let size: u64 = groups.first.local_size.iter().product();
        let (count, mut first) = (groups.count.min(MOST_ITEMS.div_ceil(size) as usize), Vec::new());
        groups.each(0..count, |&group| first.push(group));
        // SAFETY: the caller vouches for the launch.
        let mut check = unsafe { Check::new(self.loaded, index, arguments) };
        let expected = check.passes(codes, first)?.filter(|_| count == groups.count);
        // SAFETY: as above.
        unsafe { groups.run(self.pool, self.loaded.kernel(index)) }?;
        expected.map_or(Ok(()), |expected| check.machine_code(&expected))
    }

    /// Chooses a launch's groups, which point to the arguments' image descriptors, and their code.
    pub fn plan(
        &self,
        index: usize,
        range: &NdRange,
        arguments: &[Argument<'_>],
        device_queue: u64,
        purpose: Purpose,
    ) -> Result<(Groups<'static>, Chosen<'a>)> {
        let kernel = self.loaded.kernel(index);
        let tiling = match self.loaded.is_checked {
            true => Tiling::of(range, range.local, true),
            false => Tiling::new(kernel.summary(), range, arguments, self.pool.threads()),
        };
        let (items, threads) = (plan::items(range.global), self.pool.threads());
        let mut facts = facts::of(kernel.summary().uses, range, &tiling, arguments);
        facts.fit = range.fit(kernel.summary(), arguments);
        // Whole tiles must not leave a thread without one.
        facts.fit.low_zeros =
            facts.fit.low_zeros.map(|zeros| zeros.min((items / threads).max(1).ilog2() as u8));
        let values = || facts::values(kernel.summary(), range, &tiling, arguments);
        let is_even = !(tiling.is_fixed && tiling.has_short_groups(range));
        // Other code for the whole groups might take other buffers.
        if is_even && !self.loaded.is_checked && kernel.summary().uses.contains(Uses::ATOMICS) {
            let offer = |items| private_sums::offer(arguments, facts.disjoint, [items, threads]);
            // A version of its own is built only where the first has shown that it would differ.
            let summed = kernel.versions.maker().summed.get().copied().unwrap_or_default();
            let by_time = offer(kernel.expected_time(items).map_or(0, private_sums::items_in));
            let late = by_time.iter().filter(|&index| summed.contains(index));
            facts.privatizable = offer(items).iter().chain(late).collect();
        }
        if is_even && kernel.versions.wants_values() {
            facts.values = values();
        }
        let family = kernel.versions.family(&facts)?;
        let pick = (purpose == Purpose::Timed).then(|| family.pick(&values(), items));
        let best = (purpose == Purpose::Replayed && kernel.versions.are_tuned())
            .then(|| family.best(&values()));
        let chosen = Chosen { family, pick, best };
        let [whole, short] = chosen.codes();
        let tiling =
            if tiling.is_fixed { tiling } else { Tiling::strips(range, whole.strips, threads) };
        let own_scratch = whole.scratch_bytes.max(short.scratch_bytes);
        let (block, scratch_size) = argument_block(&kernel.layout, arguments, own_scratch);
        let first = Group {
            printf_buffer: self.output.map_or(0, printf::Buffer::address),
            globals: self.loaded.globals(),
            device_queue,
            scratch_bytes: scratch_size as u64,
            ..NdRange { local: tiling.size, ..*range }.first_group()
        };
        let groups = Groups {
            suspect: None,
            first,
            count: plan::items(tiling.counts),
            block,
            whole: whole.entry,
            short: short.entry,
            scratch_size,
            copies: private_sums::copies(&whole.private_sums, arguments, &kernel.layout),
            output: None,
            items,
            is_general: !family.first().request.facts.differ_only_in_fit(&facts),
            is_stepped: self.loaded.program.options().flags.contains(Flags::STEPPING),
            flush_denormals: self.loaded.program.options().flags.contains(Flags::DENORMS_ARE_ZERO),
        };
        Ok((groups, chosen))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Plain,
    Timed,
    Replayed,
}

/// Keeps a launch's code loaded.
pub struct Chosen<'a> {
    family: &'a Arc<Family<CodeMaker>>,
    pick: Option<Pick<CodeMaker>>,
    pub best: Option<Arc<Version<Code>>>,
}

impl Chosen<'_> {
    /// For whole groups, and for those that the end of the range cuts short.
    fn codes(&self) -> [&Code; 2] {
        let first = self.family.first();
        let whole =
            self.pick.as_ref().map(|pick| &pick.version).or(self.best.as_ref()).unwrap_or(first);
        [
            &whole.code,
            if whole.request.facts.values.whole_groups.is_some() {
                &first.code
            } else {
                &whole.code
            },
        ]
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Line([u8; SCRATCH_ALIGN]);

type Block = SmallVec<[Line; 4]>;

fn bytes_of(block: &mut Block) -> &mut [u8] {
    // SAFETY: the lines are plain bytes.
    unsafe { std::slice::from_raw_parts_mut(block.as_mut_ptr().cast(), size_of_val(&block[..])) }
}

/// The argument block, and the size of scratch with the local arguments placed after `own_scratch`.
fn argument_block(
    layout: &ArgumentLayout,
    arguments: &[Argument<'_>],
    own_scratch: usize,
) -> (Block, usize) {
    let mut block =
        smallvec![Line([0; SCRATCH_ALIGN]); (layout.size as usize).div_ceil(SCRATCH_ALIGN)];
    let bytes = bytes_of(&mut block);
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

/// The groups of a launch, numbered with x fastest. Running them is safe if the code is right for the
/// launch, and the addresses in the block are valid.
pub struct Groups<'a> {
    suspect: Option<&'a Suspect<'a>>,
    first: Group,
    count: usize,
    items: usize,
    is_general: bool,
    is_stepped: bool,
    block: Block,
    whole: Entry,
    /// The code for groups that the end of the range cuts short.
    short: Entry,
    scratch_size: usize,
    /// They lie after the scratch.
    copies: Vec<OwnCopy>,
    output: Option<&'a printf::Buffer<'a>>,
    flush_denormals: bool,
}

impl Groups<'_> {
    /// Makes the argument at `offset` in the block point to `target`.
    pub fn set_pointer<T>(&mut self, offset: u64, target: *const T) {
        let address = target.expose_provenance().to_le_bytes();
        bytes_of(&mut self.block)[offset as usize..][..address.len()].copy_from_slice(&address);
    }

    pub unsafe fn run(&self, pool: &Pool, kernel: &Kernel) -> Result<()> {
        let mut batching = Batching::new(self.count, kernel.expected_time(self.items));
        // A debugger would jump between threads at every step.
        if self.is_stepped {
            batching.grain = self.count;
        }
        // SAFETY: the caller vouches for the launch.
        let outcome = unsafe { self.run_on(pool, batching) };
        if let Some(time) = outcome.map_err(|cause| self.lacks_scratch(kernel, &cause))? {
            kernel.record_time(self.items, time, self.is_general);
        }
        Ok(())
    }

    fn lacks_scratch(&self, kernel: &Kernel, cause: &io::Error) -> Error {
        let (name, size) = (&kernel.summary().name, self.scratch_size);
        error!(CL_OUT_OF_RESOURCES, "`{name}` needs {size} bytes a thread: {cause}")
    }

    /// Gives the time that it would have taken one thread, if that is known.
    unsafe fn run_on(
        &self,
        pool: &Pool,
        Batching { grain, is_short }: Batching,
    ) -> io::Result<Option<Duration>> {
        let failure = OnceLock::new();
        let work = |batches: &mut Batches<'_>| {
            // SAFETY: the caller vouches for the launch, and nothing here unwinds.
            let entered = unsafe {
                workspace::enter(
                    self.copies_start() + private_sums::size(&self.copies),
                    self.flush_denormals,
                    |scratch| match self.copies.is_empty() {
                        true => self.run_batches(batches, &self.block, scratch),
                        false => self.run_on_copies(batches, scratch),
                    },
                )
            };
            // Stores that bypass the caches are ordered by nothing weaker.
            fence(SeqCst);
            if let Err(cause) = entered {
                failure.get_or_init(|| cause);
            }
        };
        let time = pool.run(&Job { count: self.count, grain, is_short, work: &work });
        failure.into_inner().map_or(Ok(time), Err)
    }

    fn copies_start(&self) -> usize {
        self.scratch_size.next_multiple_of(SCRATCH_ALIGN)
    }

    #[inline]
    unsafe fn run_batches(&self, batches: &mut Batches<'_>, block: &Block, scratch: *mut u8) {
        let watch = Watch::start(self.suspect);
        // SAFETY: the caller vouches for the launch and the scratch.
        let call = |group: &Group| watch.run(group, || unsafe { self.call(block, group, scratch) });
        batches.for_each(|batch| self.each(batch, call));
    }

    unsafe fn run_on_copies(&self, batches: &mut Batches<'_>, scratch: *mut u8) {
        let (mut block, area) = (self.block.clone(), scratch.wrapping_add(self.copies_start()));
        // SAFETY: the caller vouches for the launch, and for scratch that has room for the copies.
        unsafe {
            self.copies.iter().for_each(|copy| copy.begin(area, bytes_of(&mut block)));
            self.run_batches(batches, &block, scratch);
            self.copies.iter().for_each(|copy| copy.end(area));
        }
    }

    /// Runs the groups in order on this thread, with the checker as the argument at `offset`.
    unsafe fn run_checked(&mut self, checker: &mut Checker<'_>, offset: u64) -> io::Result<()> {
        let (checker, watch) = (&raw mut *checker, Watch::start(self.suspect));
        self.set_pointer(offset, checker);
        // SAFETY: the caller vouches for the launch, and nothing here unwinds. Only one of this loop
        // and the kernel uses the checker at a time.
        unsafe {
            workspace::enter(self.scratch_size, self.flush_denormals, |scratch| {
                self.each(0..self.count, |group| {
                    (*checker).start_group(group.local_size.iter().product::<u64>() as usize);
                    watch.run(group, || self.call(&self.block, group, scratch));
                    (*checker).end_group();
                });
            })
        }
    }

    #[inline]
    fn each(&self, batch: Range<usize>, mut visit: impl FnMut(&Group)) {
        let mut group = self.first;
        let Group { global_size, enqueued_local_size: size, num_groups: counts, .. } = self.first;
        let (index, row) = (batch.start as u64, batch.start as u64 / counts[0]);
        let mut id = [index % counts[0], row % counts[1], row / counts[1]];
        for _ in batch {
            group.group_id = id;
            group.local_size =
                [0, 1, 2].map(|axis| size[axis].min(global_size[axis] - id[axis] * size[axis]));
            visit(&group);
            id = match id {
                [x, y, z] if x + 1 < counts[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < counts[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }

    #[inline]
    unsafe fn call(&self, block: &Block, group: &Group, scratch: *mut u8) {
        // Axis by axis, since a wide load of what was just stored in pieces would stall.
        let is_whole = (0..3).all(|axis| group.local_size[axis] == self.first.local_size[axis]);
        let entry = if is_whole { self.whole } else { self.short };
        // SAFETY: the caller vouches for the launch and the scratch.
        let run = || unsafe { entry(block.as_ptr().cast(), group, scratch) };
        match self.output {
            Some(output) => output.with_room(run),
            None => run(),
        }
    }
}
