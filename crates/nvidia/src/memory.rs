//! Memory on the device, and pinned memory on the host.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use oxcl_runtime::device::Allocation;
use oxcl_runtime::{Result, ensure};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::Gpu;
use crate::cuda::{Context, HOST_ALLOC_PORTABLE, cu};
use crate::image::Views;

/// The most freed memory that is kept, since the driver's own freeing waits for the whole GPU.
const SPARE_LIMIT: usize = 256 << 20;

/// What the driver makes of a host address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostMemory {
    Pageable,
    Pinned,
    /// The host's side of shared virtual memory, which the driver would take for the device's.
    Mirror,
}

/// The start of each range that is not plain pageable memory, with its end. Every GPU sees them alike.
static SPECIAL: RwLock<BTreeMap<u64, (u64, HostMemory)>> = RwLock::new(BTreeMap::new());

impl HostMemory {
    pub fn at(address: u64) -> Self {
        let special = SPECIAL.read();
        special
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)
            .map_or(Self::Pageable, |(_, &(_, kind))| kind)
    }
}

pub struct Pinned {
    context: Context,
    address: u64,
}

impl Pinned {
    pub fn new(context: Context, size: usize) -> Result<Self> {
        let (current, mut address) = (context.enter()?, 0);
        // SAFETY: the output is valid.
        unsafe { cu!(current, cuMemHostAlloc(&mut address, size.max(1), HOST_ALLOC_PORTABLE)) }?;
        SPECIAL.write().insert(address, (address + size as u64, HostMemory::Pinned));
        Ok(Self { context, address })
    }
}

impl Allocation for Pinned {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        SPECIAL.write().remove(&self.address);
        // SAFETY: the memory is ours, and no work uses it any more.
        self.context.release(|api| unsafe { (api.cuMemFreeHost)(self.address) });
    }
}

/// A GPU's freed blocks.
#[derive(Default)]
pub struct Heap(Mutex<Spare>);

#[derive(Default)]
struct Spare {
    by_size: FxHashMap<usize, Vec<u64>>,
    bytes: usize,
}

impl Heap {
    fn take(&self, context: Context, size: usize) -> Result<u64> {
        let mut spare = self.0.lock();
        if let Some(address) = spare.by_size.get_mut(&size).and_then(Vec::pop) {
            spare.bytes -= size;
            return Ok(address);
        }
        drop(spare);
        let (current, mut address) = (context.enter()?, 0);
        // SAFETY: the output is valid.
        let mut allocate = || unsafe { cu!(current, cuMemAlloc_v2(&mut address, size)) };
        allocate().or_else(|_| {
            self.empty(context);
            allocate()
        })?;
        Ok(address)
    }

    fn give(&self, context: Context, address: u64, size: usize) {
        let mut spare = self.0.lock();
        spare.by_size.entry(size).or_default().push(address);
        spare.bytes += size;
        if spare.bytes > SPARE_LIMIT {
            drop(spare);
            self.empty(context);
        }
    }

    fn empty(&self, context: Context) {
        let spare = std::mem::take(&mut *self.0.lock());
        for address in spare.by_size.into_values().flatten() {
            // SAFETY: the block is ours, and no work uses it any more.
            context.release(|api| unsafe { (api.cuMemFree_v2)(address) });
        }
    }
}

pub struct DeviceMemory {
    gpu: Arc<Gpu>,
    block: u64,
    size: usize,
    /// The whole pages inside the block that are host memory too.
    mirror: Option<Range<u64>>,
    pub views: Views,
}

impl DeviceMemory {
    pub fn new(gpu: &Arc<Gpu>, size: usize) -> Result<Self> {
        let size = size.max(1).next_multiple_of(512);
        Ok(Self {
            gpu: gpu.clone(),
            block: gpu.heap.take(gpu.context, size)?,
            size,
            mirror: None,
            views: Views::default(),
        })
    }

    /// The driver reserves a device allocation's addresses in the process and leaves them unmapped, so host
    /// memory can take their place.
    pub fn mirrored(gpu: &Arc<Gpu>, size: usize) -> Result<Self> {
        // SAFETY: the call has no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let size = size.max(1).next_multiple_of(page);
        let mut memory = Self::new(gpu, size + page)?;
        let start = memory.block.next_multiple_of(page as u64);
        let pages = start..start + size as u64;
        // SAFETY: the pages lie inside the block, so nothing else in the process has these addresses.
        let is_mapped = unsafe { map(&pages, libc::PROT_READ | libc::PROT_WRITE) };
        ensure!(
            is_mapped,
            CL_OUT_OF_HOST_MEMORY,
            "cannot map {size} bytes of shared virtual memory"
        );
        SPECIAL.write().insert(start, (pages.end, HostMemory::Mirror));
        memory.mirror = Some(pages);
        Ok(memory)
    }
}

/// Puts fresh pages at these addresses.
///
/// # Safety
///
/// Nothing needs what is there.
unsafe fn map(pages: &Range<u64>, protection: i32) -> bool {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    unsafe {
        libc::mmap(pages.start as _, (pages.end - pages.start) as usize, protection, flags, -1, 0)
            != libc::MAP_FAILED
    }
}

impl Allocation for DeviceMemory {
    fn address(&self) -> u64 {
        self.mirror.as_ref().map_or(self.block, |pages| pages.start)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if let Some(pages) = &self.mirror {
            SPECIAL.write().remove(&pages.start);
            // SAFETY: the application has freed the memory. This restores the driver's reservation.
            unsafe { map(pages, libc::PROT_NONE) };
        }
        self.gpu.heap.give(self.gpu.context, self.block, self.size);
    }
}
