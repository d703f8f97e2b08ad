//! The live allocations, for checking pointers that kernels find in memory.

use std::collections::BTreeMap;
use std::ops::Range;

use oxcl_runtime::device::Allocation;
use oxcl_runtime::sync::Mutex;

use crate::memory::Memory;

/// The end of each allocation, by its start.
static LIVE: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// Memory that [`containing`] knows while it lives.
pub struct Tracked(Memory);

impl Tracked {
    pub fn new(memory: Memory, size: usize) -> Self {
        LIVE.lock().insert(memory.address(), memory.address() + size as u64);
        Self(memory)
    }
}

impl Allocation for Tracked {
    fn address(&self) -> u64 {
        self.0.address()
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        LIVE.lock().remove(&self.address());
    }
}

pub fn containing(address: u64) -> Option<Range<u64>> {
    let (&start, &end) = LIVE.lock().range(..=address).next_back()?;
    (address < end).then_some(start..end)
}
