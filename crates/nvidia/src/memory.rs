//! The memory that kernels reach: the GPU's own, pinned memory on the host, and managed memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use oxcl_runtime::Result;
use oxcl_runtime::device::{Allocation, Owner};
use oxcl_runtime::limits::CLEARED_SIZE;
use parking_lot::RwLock;

use crate::Gpu;
use crate::cuda::{ATTACH_GLOBAL, Context, Garbage, HOST_ALLOC_PORTABLE, cu};
use crate::heap::Block;
use crate::image::Views;

/// The start of each pinned range, with its end. Every GPU sees them alike.
static PINNED: RwLock<BTreeMap<u64, u64>> = RwLock::new(BTreeMap::new());

pub fn is_pinned(address: u64) -> bool {
    PINNED.read().range(..=address).next_back().is_some_and(|(_, end)| address < *end)
}

pub struct Pinned {
    context: Context,
    pub address: u64,
    size: usize,
}

impl Pinned {
    pub fn new(context: Context, size: usize) -> Result<Self> {
        let (current, mut address) = (context.enter()?, 0);
        // SAFETY: the output is valid.
        unsafe { cu!(current, cuMemHostAlloc(&mut address, size.max(1), HOST_ALLOC_PORTABLE)) }?;
        PINNED.write().insert(address, address + size as u64);
        Ok(Self { context, address, size })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        PINNED.write().remove(&self.address);
        self.context.discard([Garbage::Pinned(self.address, self.size)]);
    }
}

pub struct DeviceMemory {
    pub gpu: Arc<Gpu>,
    pub views: Views,
    backing: Backing,
}

enum Backing {
    Heap(Block),
    Pinned(Pinned),
    Managed(u64, usize),
}

/// Whether an owner's new memory must be cleared, if it last held the data of `last`.
fn needs_clearing(size: usize, owner: Owner, last: Option<Owner>) -> bool {
    static FIRST: OnceLock<Owner> = OnceLock::new();
    static HAS_OTHERS: AtomicBool = AtomicBool::new(false);
    HAS_OTHERS.fetch_or(*FIRST.get_or_init(|| owner) != owner, Relaxed);
    size <= CLEARED_SIZE || (last != Some(owner) && HAS_OTHERS.load(Relaxed))
}

impl DeviceMemory {
    fn over(gpu: &Arc<Gpu>, backing: Backing) -> Self {
        Self { gpu: gpu.clone(), views: Views::default(), backing }
    }

    /// For the driver's own use, with undefined contents.
    pub fn new(gpu: &Arc<Gpu>, size: usize) -> Result<Self> {
        Ok(Self::over(gpu, Backing::Heap(Block { owner: None, ..gpu.heap.take(size)? })))
    }

    pub fn of_owner(gpu: &Arc<Gpu>, size: usize, owner: Owner) -> Result<Self> {
        let block = gpu.heap.take(size)?;
        if needs_clearing(size, owner, block.owner) {
            gpu.heap.clear(block).inspect_err(|_| gpu.heap.give(block))?;
        }
        Ok(Self::over(gpu, Backing::Heap(Block { owner: Some(owner), ..block })))
    }

    pub fn pinned(gpu: &Arc<Gpu>, size: usize, owner: Owner) -> Result<Self> {
        Ok(Self::over(gpu, Backing::Pinned(Pinned::new(gpu.context, size)?))
            .cleared_by_host(size, owner))
    }

    /// The driver moves its pages to whoever touches them: the host, any GPU, or another CUDA library.
    pub fn managed(gpu: &Arc<Gpu>, size: usize, owner: Owner) -> Result<Self> {
        let (current, mut address) = (gpu.context.enter()?, 0);
        // SAFETY: the output is valid.
        unsafe { cu!(current, cuMemAllocManaged(&mut address, size.max(1), ATTACH_GLOBAL)) }?;
        Ok(Self::over(gpu, Backing::Managed(address, size)).cleared_by_host(size, owner))
    }

    fn cleared_by_host(self, size: usize, owner: Owner) -> Self {
        if needs_clearing(size, owner, None) {
            // SAFETY: both callers pass new memory of this size that the host may touch.
            unsafe { (self.address() as *mut u8).write_bytes(0, size) };
        }
        self
    }
}

impl Allocation for DeviceMemory {
    fn address(&self) -> u64 {
        match self.backing {
            Backing::Heap(Block { address, .. })
            | Backing::Pinned(Pinned { address, .. })
            | Backing::Managed(address, _) => address,
        }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        match self.backing {
            Backing::Heap(block) => self.gpu.heap.give(block),
            Backing::Pinned(_) => {}
            Backing::Managed(address, size) => {
                self.gpu.context.discard([Garbage::Memory(address, size)])
            }
        }
    }
}
