//! A thread's own copies of the buffers that a kernel only adds to.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use oxcl_abi::{ArgumentLayout, SCRATCH_ALIGN};
use oxcl_compiler::{ArgumentSet, PrivateSum};
use oxcl_runtime::device::Argument;

/// A shorter launch would not earn back a version of its own.
const FEWEST_ITEMS: usize = 1 << 16;

/// Where work-items are few and long, each stretch of this time counts as one.
const ITEM_NANOS: u128 = 32;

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

/// The `disjoint` buffers that are small enough to copy, for a launch of `items` on `threads`.
pub fn offer(
    arguments: &[Argument<'_>],
    disjoint: ArgumentSet,
    [items, threads]: [usize; 2],
) -> ArgumentSet {
    let is_cheap = |&index: &usize| {
        // Summing up a number takes about as long as one locked addition.
        bounds(&arguments[index]).is_some_and(|(_, Range { start, end })| {
            end - start <= MOST_BYTES
                && ((end - start) / 4) as usize * threads <= items
                && start.is_multiple_of(8)
        })
    };
    disjoint.iter().take_while(|_| items >= FEWEST_ITEMS).filter(is_cheap).collect()
}

/// The work-items that a launch counts as, if one thread would take this `time` over it.
pub fn items_in(time: Duration) -> usize {
    (time.as_nanos() / ITEM_NANOS) as usize
}

/// Of the offered buffers that the code took.
pub fn copies(
    sums: &[PrivateSum],
    arguments: &[Argument<'_>],
    layout: &ArgumentLayout,
) -> Vec<OwnCopy> {
    let mut end = 0;
    let copy = |sum: &PrivateSum| {
        let ((address, memory), start) = (bounds(&arguments[sum.argument])?, end);
        end = (start + (memory.end - memory.start) as usize).next_multiple_of(SCRATCH_ALIGN);
        Some(OwnCopy {
            memory,
            address,
            number_bytes: sum.bytes,
            field: layout.offsets[sum.argument] as usize,
            start,
        })
    };
    sums.iter().filter_map(copy).collect()
}

fn bounds(argument: &Argument<'_>) -> Option<(u64, Range<u64>)> {
    let Argument::Pointer(pointer) = argument else { return None };
    Some((pointer.address, pointer.bounds.clone()?))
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
