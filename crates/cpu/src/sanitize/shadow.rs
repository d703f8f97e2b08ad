//! The accesses that each grain of memory has seen.

use std::ops::Range;

use super::order::{Order, Time};
use oxcl_system::Mapping;

/// One access. All zeros, at time 0, is none.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Mark {
    pub time: Time,
    /// The site, above the work-item's linear local id and the bit for an atomic.
    bits: u32,
}

impl Mark {
    pub fn new(time: Time, site: u32, item: u16, is_atomic: bool) -> Self {
        Self { time, bits: site << 13 | u32::from(item) << 1 | u32::from(is_atomic) }
    }

    pub fn site(self) -> usize {
        (self.bits >> 13) as usize
    }

    pub fn item(self) -> u16 {
        (self.bits >> 1 & 0xfff) as u16
    }

    pub fn is_atomic(self) -> bool {
        self.bits & 1 == 1
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Cell {
    write: Mark,
    digest: u32,
    /// Reads by two different work-items, since a later write may be by either one.
    reads: [Mark; 2],
}

/// The shadow of one range of addresses. Only the pages that are touched take up memory.
pub struct Shadow {
    cells: Mapping,
    start: u64,
    grain_shift: u32,
    is_local: bool,
}

#[derive(Default)]
pub struct Verdict {
    pub races_with: Option<Mark>,
    /// Whether any of the bytes had been written.
    pub was_written: bool,
}

impl Shadow {
    pub fn new(memory: &Range<u64>, grain: u32, is_local: bool) -> std::io::Result<Self> {
        let start = memory.start & !u64::from(grain - 1);
        let cells = Mapping::sparse(
            (memory.end - start).div_ceil(grain.into()) as usize * size_of::<Cell>(),
        )?;
        cells.prefer_huge_pages();
        Ok(Self { cells, start, grain_shift: grain.ilog2(), is_local })
    }

    /// Records an access to `memory`, which is not empty. `write` holds the digest of a write.
    #[inline(always)]
    pub fn access(
        &mut self,
        memory: Range<u64>,
        mark: Mark,
        write: Option<u32>,
        order: &Order,
    ) -> Verdict {
        let count = self.cells.size() / size_of::<Cell>();
        // SAFETY: the mapping is ours, and any bytes are a valid cell.
        let cells =
            unsafe { std::slice::from_raw_parts_mut(self.cells.start().cast::<Cell>(), count) };
        let index = |address: u64| ((address - self.start) >> self.grain_shift) as usize;
        let horizon = order.horizon(mark.item(), self.is_local);
        let is_unordered = |earlier: Mark| horizon.leaves_out(earlier.time, earlier.item());
        let conflicts =
            |earlier: &Mark| !(earlier.is_atomic() && mark.is_atomic()) && is_unordered(*earlier);
        let mut verdict = Verdict::default();
        for cell in &mut cells[index(memory.start)..=index(memory.end - 1)] {
            verdict.was_written |= cell.write.time >= horizon.oldest;
            let repeats_value = write.is_some_and(|digest| digest != 0 && digest == cell.digest);
            let races_with_write = conflicts(&cell.write);
            if races_with_write && !repeats_value {
                verdict.races_with = Some(cell.write);
            }
            match write {
                Some(digest) => {
                    verdict.races_with =
                        verdict.races_with.or(cell.reads.into_iter().find(conflicts));
                    if !(races_with_write && repeats_value) {
                        (cell.write, cell.digest) = (mark, digest);
                    }
                }
                // A read that this one is ordered after adds nothing; an unordered one must stay.
                None => cell.reads[usize::from(is_unordered(cell.reads[0]))] = mark,
            }
        }
        verdict
    }

    /// Visits the bytes of each cell within `memory`, with its last write and with a read, if it had them.
    pub fn each_access(&self, memory: Range<u64>, mut visit: impl FnMut(Range<u64>, Mark, bool)) {
        let [first, last] =
            [memory.start, memory.end - 1].map(|it| (it - self.start) >> self.grain_shift);
        for index in first..=last {
            assert!((index as usize + 1) * size_of::<Cell>() <= self.cells.size());
            // SAFETY: the cell is in the mapping, and any bytes are a valid one.
            let cell = unsafe { self.cells.start().cast::<Cell>().add(index as usize).read() };
            let [start, end] = [index, index + 1].map(|it| self.start + (it << self.grain_shift));
            for (mark, writes) in [(cell.write, true), (cell.reads[0], false)] {
                if mark.time != 0 {
                    visit(start..end, mark, writes);
                }
            }
        }
    }
}
