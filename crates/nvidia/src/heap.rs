//! A GPU's own memory. Freed blocks are kept, since the driver's own freeing waits for the whole GPU.

use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Relaxed, Ordering::Release};

use oxcl_runtime::Result;
use oxcl_runtime::device::Owner;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::cuda::{self, Context, Garbage, Handle, cu};

/// The most freed memory that is kept.
const SPARE_LIMIT: usize = 256 << 20;

pub struct Heap {
    context: Context,
    spare: Mutex<Spare>,
    /// Blocks are cleared on a stream that the others wait for, so that no thread has to.
    clearing_stream: Handle,
    /// Follows the last of `clearings`.
    cleared: Handle,
    clearings: AtomicU64,
}

#[derive(Default)]
struct Spare {
    by_size: FxHashMap<usize, Vec<Block>>,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Block {
    pub address: u64,
    pub size: usize,
    /// Whose data it holds. `None` if that is the driver's own, or not known.
    pub owner: Option<Owner>,
}

impl Heap {
    pub fn new(context: Context) -> Result<Self> {
        let (current, [mut clearing_stream, mut cleared]) =
            (context.enter()?, [Handle::default(); 2]);
        // SAFETY: the outputs are valid.
        unsafe {
            cu!(current, cuStreamCreate(&mut clearing_stream, cuda::STREAM_NON_BLOCKING))?;
            cu!(current, cuEventCreate(&mut cleared, cuda::EVENT_DISABLE_TIMING))?;
        }
        Ok(Self { context, spare: Mutex::default(), clearing_stream, cleared, clearings: 0.into() })
    }

    pub fn take(&self, size: usize) -> Result<Block> {
        let size = size.max(1).next_multiple_of(512);
        let mut spare = self.spare.lock();
        if let Some(block) = spare.by_size.get_mut(&size).and_then(Vec::pop) {
            spare.bytes -= size;
            return Ok(block);
        }
        drop(spare);
        let (current, mut address) = (self.context.enter()?, 0);
        // SAFETY: the output is valid.
        let mut allocate = || unsafe { cu!(current, cuMemAlloc_v2(&mut address, size)) };
        allocate().or_else(|_| {
            self.empty();
            self.context.collect(&current);
            allocate()
        })?;
        Ok(Block { address, size, owner: None })
    }

    /// Starts to clear a block that was just taken.
    pub fn clear(&self, block: Block) -> Result<()> {
        let (current, _one_at_a_time) = (self.context.enter()?, self.spare.lock());
        // SAFETY: the block is ours, and the stream and the event are never destroyed.
        unsafe {
            cu!(current, cuMemsetD8Async(block.address, 0, block.size, self.clearing_stream))?;
            cu!(current, cuEventRecord(self.cleared, self.clearing_stream))?;
        }
        self.clearings.fetch_add(1, Release);
        Ok(())
    }

    /// Holds a stream back until every block is cleared. `awaited` counts those that it has waited for.
    pub fn join_clearings(&self, stream: Handle, awaited: &AtomicU64) -> Result<()> {
        let started = self.clearings.load(Acquire);
        if started != awaited.load(Relaxed) {
            let current = self.context.enter()?;
            // SAFETY: the event is never destroyed, and the driver checks the stream.
            unsafe { cu!(current, cuStreamWaitEvent(stream, self.cleared, 0)) }?;
            awaited.store(started, Relaxed);
        }
        Ok(())
    }

    pub fn give(&self, block: Block) {
        let mut spare = self.spare.lock();
        spare.by_size.entry(block.size).or_default().push(block);
        spare.bytes += block.size;
        if spare.bytes > SPARE_LIMIT {
            drop(spare);
            self.empty();
        }
    }

    fn empty(&self) {
        let spare = std::mem::take(&mut *self.spare.lock());
        let blocks = spare.by_size.into_values().flatten();
        self.context.discard(blocks.map(|block| Garbage::Memory(block.address, block.size)));
    }
}
