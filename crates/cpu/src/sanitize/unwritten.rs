//! The reads of unwritten memory in one launch. Each is a fault only once its value is used.

use std::ops::Range;

use oxcl_sanitize::CLEAN;
use rangemap::RangeMap;

use super::shadow::Mark;

/// Beyond this many, a read counts as the last one at its site.
const MOST_READS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Read {
    pub at: Mark,
    /// The object, the address and the size.
    pub place: (usize, u64, u64),
    is_used: bool,
}

#[derive(Default)]
pub struct UnwrittenReads {
    /// By taint.
    all: Vec<Read>,
    /// For each site, the taint of its last read.
    last: Vec<u32>,
    /// The tainted values that lie in the group's local memory, by region and offset.
    stored: RangeMap<(usize, u64), u32>,
}

impl UnwrittenReads {
    pub fn start_group(&mut self) {
        self.stored.clear();
    }

    /// Gives the taint of the value.
    #[cold]
    pub fn add(&mut self, at: Mark, place: (usize, u64, u64)) -> u32 {
        self.last.resize(self.last.len().max(at.site() + 1), CLEAN);
        if self.all.len() < MOST_READS || self.last[at.site()] == CLEAN {
            self.all.push(Read { at, place, is_used: false });
            self.last[at.site()] = CLEAN + self.all.len() as u32;
        }
        self.last[at.site()]
    }

    /// The read that a taint names, the first time that it is used.
    pub fn first_use(&mut self, taint: u32) -> Option<Read> {
        let read = self.all.get_mut(taint.checked_sub(CLEAN + 1)? as usize)?;
        (!std::mem::replace(&mut read.is_used, true)).then_some(*read)
    }

    #[inline]
    pub fn store(&mut self, region: usize, bytes: Range<u64>, taint: u32) {
        let bytes = (region, bytes.start)..(region, bytes.end);
        if taint > CLEAN {
            self.stored.insert(bytes, taint);
        } else if !self.stored.is_empty() {
            self.stored.remove(bytes);
        }
    }

    /// What is read is tainted only if all of it is.
    #[inline]
    pub fn load(&self, region: usize, bytes: Range<u64>) -> u32 {
        let bytes = (region, bytes.start)..(region, bytes.end);
        if self.stored.is_empty() || self.stored.gaps(&bytes).next().is_some() {
            return CLEAN;
        }
        self.stored.get(&bytes.start).copied().unwrap_or(CLEAN)
    }
}
