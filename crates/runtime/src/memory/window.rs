//! Checked boxes of bytes, which are all that copies, fills and maps work on.

use std::ops::Range;
use std::sync::Arc;

use super::{Intent, Memory, Place, UsmKind};
use crate::device::{Rows, Side};
use crate::{Context, Result, ensure, error};

/// Where a box starts in linear memory. A pitch of 0 leaves no gaps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rect {
    /// In bytes, rows and slices.
    pub origin: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rect {
    pub fn at(offset: usize) -> Self {
        Self { origin: [offset, 0, 0], ..Self::default() }
    }

    /// With both pitches filled in, and checked to keep the rows of a box apart.
    fn resolve(self, extent: [usize; 3]) -> Result<Self> {
        let row_pitch = if self.row_pitch == 0 { extent[0] } else { self.row_pitch };
        let slice = row_pitch.saturating_mul(extent[1]);
        let slice_pitch = if self.slice_pitch == 0 { slice } else { self.slice_pitch };
        ensure!(
            row_pitch >= extent[0],
            CL_INVALID_VALUE,
            "the row pitch {row_pitch} is less than a row of {} bytes",
            extent[0]
        );
        ensure!(
            slice_pitch >= slice,
            CL_INVALID_VALUE,
            "the slice pitch {slice_pitch} is less than a slice of {slice} bytes"
        );
        Ok(Self { row_pitch, slice_pitch, ..self })
    }

    /// Checks what the rectangular commands on buffers demand besides.
    pub(crate) fn regular(self, region: [usize; 3]) -> Result<Self> {
        ensure!(!region.contains(&0), CL_INVALID_VALUE, "the region {region:?} is empty");
        let Self { row_pitch, slice_pitch, .. } = self.resolve(region)?;
        ensure!(
            slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_VALUE,
            "the slice pitch {slice_pitch} is not a multiple of the row pitch {row_pitch}"
        );
        Ok(self)
    }

    fn offset_of(self, [x, y, z]: [usize; 3]) -> Option<usize> {
        z.checked_mul(self.slice_pitch)?.checked_add(y.checked_mul(self.row_pitch)?)?.checked_add(x)
    }

    /// From the first byte of a box to its last.
    fn bounds(self, [width, rows, slices]: [usize; 3]) -> Result<Range<usize>> {
        let start = self.offset_of(self.origin);
        let end = start
            .zip(self.offset_of([width, rows - 1, slices - 1]))
            .and_then(|(start, size)| start.checked_add(size));
        start
            .zip(end)
            .map(|(start, end)| start..end)
            .ok_or_else(|| error!(CL_INVALID_VALUE, "the region ends beyond the address space"))
    }
}

#[derive(Clone)]
pub(crate) struct Window {
    /// `None` for the application's memory.
    pub memory: Option<Arc<Memory>>,
    /// Offsets into the memory's storage, or else addresses.
    pub bounds: Range<usize>,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    /// Bytes in a row, rows and slices. Only the first may be 0.
    pub extent: [usize; 3],
}

impl Window {
    fn new(
        memory: Option<&Arc<Memory>>,
        base: usize,
        rect: Rect,
        extent: [usize; 3],
    ) -> Result<Self> {
        let rect = rect.resolve(extent)?;
        let Range { start, end } = rect.bounds(extent)?;
        match memory {
            Some(memory) => memory.check_range(start, end - start)?,
            None => ensure!(
                base != 0 && base.checked_add(end).is_some(),
                CL_INVALID_VALUE,
                "the host pointer is null, or the region ends beyond the address space"
            ),
        }
        Ok(Self {
            memory: memory.cloned(),
            bounds: base + start..base + end,
            row_pitch: rect.row_pitch,
            slice_pitch: rect.slice_pitch,
            extent,
        })
    }

    pub fn of_host(address: u64, rect: Rect, extent: [usize; 3]) -> Result<Self> {
        Self::new(None, address as usize, rect, extent)
    }

    pub fn of_memory(memory: &Arc<Memory>, rect: Rect, extent: [usize; 3]) -> Result<Self> {
        Self::new(Some(memory), memory.bytes.start, rect, extent)
    }

    /// Some bytes of the memory's storage.
    pub fn of_storage(memory: &Arc<Memory>, bounds: Range<usize>) -> Self {
        let (memory, size) = (Some(memory.clone()), bounds.len());
        Self { memory, bounds, row_pitch: size, slice_pitch: size, extent: [size, 1, 1] }
    }

    pub fn of_buffer(buffer: &Arc<Memory>, rect: Rect, extent: [usize; 3]) -> Result<Self> {
        buffer.check_buffer()?;
        Self::of_memory(buffer, rect, extent)
    }

    /// Bytes of an SVM or USM allocation, or else of the application's memory.
    pub fn of_pointer(context: &Context, address: u64, size: usize) -> Result<Self> {
        match context.allocation_at(address) {
            Some((allocation, offset)) => {
                Self::of_memory(&allocation, Rect::at(offset), [size, 1, 1])
            }
            None => Self::of_host(address, Rect::default(), [size, 1, 1]),
        }
    }

    /// SYCL passes a device's USM where a command takes a host pointer, although the host cannot reach it.
    pub fn or_device_allocation(self, context: &Context) -> Result<Self> {
        let is_on_device = |(memory, _): &(Arc<Memory>, usize)| {
            memory.usm.as_ref().is_some_and(|usm| matches!(usm.kind, UsmKind::Device(_)))
        };
        let found = context.allocation_at(self.bounds.start as u64).filter(is_on_device);
        let Some((allocation, offset)) = found else { return Ok(self) };
        let Self { row_pitch, slice_pitch, extent, .. } = self;
        Self::of_memory(&allocation, Rect { row_pitch, slice_pitch, ..Rect::at(offset) }, extent)
    }

    fn rows(&self, side: Side, base: u64) -> Rows {
        Rows {
            side,
            address: base + self.bounds.start as u64,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
        }
    }

    pub fn byte_count(&self) -> usize {
        self.extent.iter().product()
    }

    /// The intent of a command that writes every byte of the box, but not its gaps.
    pub fn overwrite(&self) -> Intent {
        if self.byte_count() == self.bounds.len() { Intent::Replace } else { Intent::Modify }
    }

    /// Where the box lies for a device that works in `place`.
    pub fn locate(&self, place: Place) -> Result<Rows> {
        match &self.memory {
            Some(memory) => Ok(self.rows(place.side(), memory.storage.address(place)?)),
            None => Ok(self.rows(Side::Host, 0)),
        }
    }

    /// Like [`Self::locate`], but also brings the bytes up to date there.
    pub fn acquire(&self, place: Place, intent: Intent) -> Result<Rows> {
        if let Some(memory) = &self.memory {
            memory.storage.acquire(place, self.bounds.clone(), intent)?;
        }
        self.locate(place)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let storage =
            |window: &Self| window.memory.as_ref().map(|memory| Arc::as_ptr(&memory.storage));
        if storage(self) != storage(other)
            || self.bounds.end <= other.bounds.start
            || other.bounds.end <= self.bounds.start
        {
            return false;
        }
        // Both lists of rows ascend, so one merge finds any two that meet.
        let starts = |window: &Self| window.rows(Side::Host, 0).addresses(window.extent).peekable();
        let (mut ours, mut theirs) = (starts(self), starts(other));
        while let (Some(&our), Some(&their)) = (ours.peek(), theirs.peek()) {
            if our + self.extent[0] as u64 <= their {
                ours.next();
            } else if their + other.extent[0] as u64 <= our {
                theirs.next();
            } else {
                return true;
            }
        }
        false
    }
}
