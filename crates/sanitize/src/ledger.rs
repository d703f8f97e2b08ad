//! What is known of global memory from one command to the next, by address.

use std::ops::Range;
use std::sync::Arc;

use rangemap::{RangeMap, RangeSet};

use crate::{Clock, Party, Stamp};

type Bytes = Range<u64>;

/// Accesses by one command, at one place in the source if it is a launch.
#[derive(Debug)]
pub struct Touch {
    pub stamp: Stamp,
    pub writes: bool,
    pub is_atomic: bool,
    /// Empty for a transfer.
    pub kernel: String,
    pub party: Party,
    /// The name and the bytes of what it accessed.
    pub object: (String, Bytes),
}

#[derive(Clone)]
struct Shared(Arc<Touch>);

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Default)]
pub struct Ledger {
    unwritten: RangeSet<u64>,
    released: RangeSet<u64>,
    last_writes: RangeMap<u64, Shared>,
    /// For each chain, whose earlier reads are ordered before these.
    last_reads: Vec<RangeMap<u64, Shared>>,
}

fn common(a: &Bytes, b: &Bytes) -> Bytes {
    a.start.max(b.start)..a.end.min(b.end)
}

/// No method takes an empty range.
impl Ledger {
    /// Memory begins a new life, or is no longer OpenCL's.
    pub fn forget(&mut self, bytes: &Bytes) {
        self.unwritten.remove(bytes.clone());
        self.released.remove(bytes.clone());
        for touches in self.last_reads.iter_mut().chain([&mut self.last_writes]) {
            touches.remove(bytes.clone());
        }
    }

    pub fn set_written(&mut self, bytes: Bytes, is_written: bool) {
        if is_written { self.unwritten.remove(bytes) } else { self.unwritten.insert(bytes) }
    }

    /// The parts that nothing has written, in order.
    pub fn unwritten(&self, bytes: &Bytes) -> Vec<Bytes> {
        self.unwritten.overlapping(bytes).map(|part| common(part, bytes)).collect()
    }

    /// A copy is as written as its source.
    pub fn copy(&mut self, from: Bytes, to: u64) {
        let moved = |part: Bytes| part.start - from.start + to..part.end - from.start + to;
        let gaps = self.unwritten(&from);
        self.unwritten.remove(moved(from.clone()));
        self.unwritten.extend(gaps.into_iter().map(moved));
    }

    pub fn release(&mut self, bytes: Bytes) {
        self.released.insert(bytes);
    }

    pub fn is_released(&self, bytes: &Bytes) -> bool {
        self.released.overlaps(bytes)
    }

    /// An earlier access that `clock` does not cover and that conflicts with such a one, and the bytes in common.
    pub fn conflict(
        &self,
        bytes: &Bytes,
        clock: &Clock,
        writes: bool,
        is_atomic: bool,
    ) -> Option<(Arc<Touch>, Bytes)> {
        let reads = self.last_reads.iter().filter(|_| writes);
        let mut earlier =
            [&self.last_writes].into_iter().chain(reads).flat_map(|it| it.overlapping(bytes));
        let (part, Shared(touch)) = earlier.find(|(_, Shared(touch))| {
            !(clock.covers(touch.stamp) || is_atomic && touch.is_atomic)
        })?;
        Some((touch.clone(), common(part, bytes)))
    }

    pub fn note(&mut self, bytes: Bytes, touch: &Arc<Touch>) {
        let chain = touch.stamp.chain;
        self.last_reads.resize_with(self.last_reads.len().max(chain + 1), RangeMap::new);
        let touches =
            if touch.writes { &mut self.last_writes } else { &mut self.last_reads[chain] };
        touches.insert(bytes, Shared(touch.clone()));
    }
}
