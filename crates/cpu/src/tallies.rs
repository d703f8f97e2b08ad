//! A thread's own copies of the buffers that a kernel only adds to.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use oxcl_abi::{ArgumentLayout, SCRATCH_ALIGN};
use oxcl_compiler::Tally;
use oxcl_runtime::device::Argument;

use crate::plan::Assumptions;

/// A shorter launch would not earn back the second build.
const FEWEST_ITEMS: usize = 1 << 16;

const MOST_BYTES: u64 = 4 << 20;

pub struct OwnCopy {
    /// The shared buffer, and where in it the argument points.
    memory: Range<u64>,
    address: u64,
    number_bytes: u32,
    /// Of the argument in its block, and of this copy among them all.
    field: usize,
    start: usize,
}

/// A copy of every tally, if that pays for a launch of `items` on `threads`.
pub fn plan(
    tallies: &[Tally],
    (arguments, layout): (&[Argument<'_>], &ArgumentLayout),
    assumptions: &Assumptions,
    [items, threads]: [usize; 2],
) -> Option<Vec<OwnCopy>> {
    if tallies.is_empty() || items < FEWEST_ITEMS {
        return None;
    }
    let mut end = 0;
    let copy = |tally: &Tally| {
        let Argument::Pointer(pointer) = &arguments[tally.argument] else { return None };
        let memory = pointer.bounds.clone().filter(|_| assumptions.is_disjoint(tally.argument))?;
        let (size, start) = (memory.end - memory.start, end);
        // Summing up a number takes about as long as one locked addition.
        let is_cheap =
            size <= MOST_BYTES && (size / u64::from(tally.bytes)) as usize * threads <= items;
        end = (start + size.min(MOST_BYTES) as usize).next_multiple_of(SCRATCH_ALIGN);
        let field = layout.offsets[tally.argument] as usize;
        (is_cheap && memory.start.is_multiple_of(tally.bytes.into())).then_some(OwnCopy {
            memory,
            address: pointer.address,
            number_bytes: tally.bytes,
            field,
            start,
        })
    };
    tallies.iter().map(copy).collect()
}

/// The memory that the copies take.
pub fn size(copies: &[OwnCopy]) -> usize {
    copies.last().map_or(0, |last| last.start + last.size())
}

impl OwnCopy {
    fn size(&self) -> usize {
        (self.memory.end - self.memory.start) as usize
    }

    /// Clears the copy, and makes the argument in `block` point to it.
    ///
    /// # Safety
    ///
    /// `area` is this thread's own, aligned as scratch is, and has room for all the copies.
    pub unsafe fn begin(&self, area: *mut u8, block: &mut [u8]) {
        let own = area.wrapping_add(self.start);
        // SAFETY: the caller vouches for the room.
        unsafe { own.write_bytes(0, self.size()) };
        let address = own.expose_provenance() as u64 + (self.address - self.memory.start);
        block[self.field..][..8].copy_from_slice(&address.to_le_bytes());
    }

    /// Adds the copy to the shared buffer.
    ///
    /// # Safety
    ///
    /// `area` is as [`OwnCopy::begin`] had it, and the buffer is still there.
    pub unsafe fn end(&self, area: *mut u8) {
        let shared = std::ptr::with_exposed_provenance_mut::<u8>(self.memory.start as usize);
        for index in 0..self.size() / self.number_bytes as usize {
            let own = area.wrapping_add(self.start);
            // SAFETY: both hold that many aligned numbers, and everyone adds to the shared ones atomically.
            unsafe {
                match self.number_bytes {
                    4 => {
                        if let sum @ 1.. = own.cast::<u32>().add(index).read() {
                            AtomicU32::from_ptr(shared.cast::<u32>().add(index))
                                .fetch_add(sum, Relaxed);
                        }
                    }
                    _ => {
                        if let sum @ 1.. = own.cast::<u64>().add(index).read() {
                            AtomicU64::from_ptr(shared.cast::<u64>().add(index))
                                .fetch_add(sum, Relaxed);
                        }
                    }
                }
            }
        }
    }
}
