//! The allocations, for checking pointers that kernels find in memory. One that is freed stays for a while, so that a
//! pointer to it is not taken for a pointer to the next.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use oxcl_runtime::audit;
use oxcl_runtime::device::Allocation;
use oxcl_runtime::sync::Mutex;

use crate::memory::Memory;

const QUARANTINE_BYTES: u64 = 256 << 20;
const QUARANTINE_COUNT: usize = 1 << 16;

struct Allocations {
    /// The end of each, by its start.
    ends: BTreeMap<u64, u64>,
    /// Oldest first.
    freed: VecDeque<(Memory, Range<u64>)>,
    freed_bytes: u64,
}

static ALL: Mutex<Allocations> =
    Mutex::new(Allocations { ends: BTreeMap::new(), freed: VecDeque::new(), freed_bytes: 0 });

/// Memory that [`containing`] knows.
pub struct Tracked {
    /// `None` only while it is dropped.
    memory: Option<Memory>,
    bytes: Range<u64>,
}

impl Tracked {
    pub fn new(memory: Memory, size: usize) -> Self {
        let bytes = memory.address()..memory.address() + size.max(1) as u64;
        ALL.lock().ends.insert(bytes.start, bytes.end);
        Self { memory: Some(memory), bytes }
    }
}

impl Allocation for Tracked {
    fn address(&self) -> u64 {
        self.bytes.start
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        audit::quarantine(self.bytes.clone());
        let mut all = ALL.lock();
        all.freed_bytes += self.bytes.end - self.bytes.start;
        all.freed.extend(self.memory.take().map(|memory| (memory, self.bytes.clone())));
        while (all.freed_bytes > QUARANTINE_BYTES || all.freed.len() > QUARANTINE_COUNT)
            && let Some((_memory, bytes)) = all.freed.pop_front()
        {
            all.freed_bytes -= bytes.end - bytes.start;
            all.ends.remove(&bytes.start);
            audit::forget(&bytes);
        }
    }
}

pub fn containing(address: u64) -> Option<Range<u64>> {
    let (&start, &end) = ALL.lock().ends.range(..=address).next_back()?;
    (address < end).then_some(start..end)
}
