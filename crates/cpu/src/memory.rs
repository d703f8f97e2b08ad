//! The memory behind buffers, images and SVM.

use std::alloc::{self, Layout};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use oxcl_abi::SCRATCH_ALIGN;
use oxcl_runtime::device::{Allocation, Owner};
use oxcl_runtime::limits::CLEARED_SIZE;
use oxcl_runtime::sync::Mutex;
use oxcl_system::{HUGE_PAGE, Mapping};

/// From this size on, a huge page wastes less than it gains.
const LARGE: usize = HUGE_PAGE / 2;

/// Large buffers start at one of `COLOURS` multiples of `COLOUR_STEP` into their first huge page.
/// Otherwise element `i` of every buffer would compete for one cache set.
const COLOURS: usize = 16;
const COLOUR_STEP: usize = 35 * SCRATCH_ALIGN;

/// Freed mappings are kept for reuse up to these bounds. Array libraries free and allocate a
/// temporary around every kernel, and faulting its pages in costs more than the kernel does.
const SPARE_BYTES: usize = 256 << 20;
const SPARE_COUNT: usize = 16;

/// Oldest first, each with the only owner that may see its contents.
static SPARES: Mutex<Vec<(Mapping, Owner)>> = Mutex::new(Vec::new());

/// Memory aligned to [`SCRATCH_ALIGN`]. It is zero, or large and as its owner left it.
pub struct Memory {
    address: usize,
    backing: Backing,
}

enum Backing {
    Heap(Layout),
    /// `None` only while it is dropped.
    Pages(Option<Mapping>, Owner),
}

impl Memory {
    pub fn new(size: usize, owner: Owner) -> io::Result<Self> {
        if size < LARGE { Self::on_heap(size) } else { Self::on_huge_pages(size, owner) }
    }

    fn on_heap(size: usize) -> io::Result<Self> {
        let layout = Layout::from_size_align(size.max(1), SCRATCH_ALIGN);
        let layout = layout.map_err(io::Error::other)?.pad_to_align();
        // SAFETY: the size is not zero.
        match unsafe { alloc::alloc_zeroed(layout) }.expose_provenance() {
            0 => Err(io::ErrorKind::OutOfMemory.into()),
            address => Ok(Self { address, backing: Backing::Heap(layout) }),
        }
    }

    fn on_huge_pages(size: usize, owner: Owner) -> io::Result<Self> {
        static NEXT_COLOUR: AtomicUsize = AtomicUsize::new(0);
        let mapped = size
            .checked_add(COLOURS * COLOUR_STEP + HUGE_PAGE)
            .and_then(|padded| padded.checked_next_multiple_of(HUGE_PAGE))
            .ok_or(io::ErrorKind::OutOfMemory)?;
        let spare = take_spare(mapped, owner);
        let needs_clearing = spare.is_some() && size <= CLEARED_SIZE;
        let mapping = match spare {
            Some(spare) => spare,
            None => Mapping::new(mapped).inspect(Mapping::prefer_huge_pages)?,
        };
        let colour = NEXT_COLOUR.fetch_add(1, Relaxed) % COLOURS * COLOUR_STEP;
        let address = mapping.start().expose_provenance().next_multiple_of(HUGE_PAGE) + colour;
        let memory = Self { address, backing: Backing::Pages(Some(mapping), owner) };
        if needs_clearing {
            // SAFETY: the mapping is ours, and has room for this size after the address.
            unsafe { memory.start().write_bytes(0, size) };
        }
        Ok(memory)
    }

    pub fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

fn take_spare(size: usize, owner: Owner) -> Option<Mapping> {
    let mut spares = SPARES.lock();
    let index = spares.iter().rposition(|(spare, last)| spare.size() == size && *last == owner)?;
    Some(spares.remove(index).0)
}

fn keep_spare(mapping: Mapping, owner: Owner) {
    if mapping.size() > SPARE_BYTES {
        return;
    }
    let mut spares = SPARES.lock();
    spares.push((mapping, owner));
    while spares.len() > SPARE_COUNT
        || spares.iter().map(|(spare, _)| spare.size()).sum::<usize>() > SPARE_BYTES
    {
        spares.remove(0);
    }
}

impl Allocation for Memory {
    fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let start = self.start();
        match &mut self.backing {
            // SAFETY: `on_heap` allocated it with this layout.
            Backing::Heap(layout) => unsafe { alloc::dealloc(start, *layout) },
            Backing::Pages(mapping, owner) => {
                mapping.take().into_iter().for_each(|mapping| keep_spare(mapping, *owner))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_is_aligned_and_wholly_usable() {
        for size in [0, 1, LARGE - 1, LARGE, HUGE_PAGE, 3 * HUGE_PAGE - 1].repeat(3) {
            let memory = Memory::new(size, Owner(1)).unwrap();
            assert_eq!(memory.address % SCRATCH_ALIGN, 0);
            if let Backing::Pages(Some(mapping), _) = &memory.backing {
                assert!(memory.address + size <= mapping.start().addr() + mapping.size());
            }
        }
    }

    #[test]
    fn an_absurd_size_is_an_error() {
        assert!(Memory::new(usize::MAX, Owner(1)).is_err());
        assert!(Memory::new(1 << 60, Owner(1)).is_err());
    }
}
