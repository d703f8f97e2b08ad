//! Copies and fills, and how the host performs them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    /// The own memory of the stream's device. Never used with one that shares the host's.
    Device,
}

/// The first byte of a box of memory, and the distances between its rows and its slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub side: Side,
    pub address: u64,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

/// A copy between two boxes that share no byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub from: Rows,
    pub to: Rows,
    /// Bytes in a row, rows and slices, none of them 0. A contiguous copy is always one row.
    pub extent: [usize; 3],
}

/// Writes a pattern over a box.
#[derive(Clone, Copy, Debug)]
pub struct Fill<'a> {
    pub to: Rows,
    /// As in [`Transfer::extent`]. A row is a whole number of patterns.
    pub extent: [usize; 3],
    /// A power of two of bytes, at most 128.
    pub pattern: &'a [u8],
}

impl Rows {
    pub fn contiguous(side: Side, address: u64, size: usize) -> Self {
        Self { side, address, row_pitch: size, slice_pitch: size }
    }

    /// The box that starts so many bytes, rows and slices further on.
    pub fn advanced(self, [x, y, z]: [usize; 3]) -> Self {
        Self {
            address: self.address + (x + y * self.row_pitch + z * self.slice_pitch) as u64,
            ..self
        }
    }

    /// Whether a box of this extent has no gaps.
    pub(crate) fn is_dense(self, [width, rows, slices]: [usize; 3]) -> bool {
        (rows == 1 || self.row_pitch == width) && (slices == 1 || self.slice_pitch == width * rows)
    }

    /// The address of each row of a box of this extent.
    pub fn addresses(self, extent: [usize; 3]) -> impl Iterator<Item = u64> {
        (0..extent[2]).flat_map(move |slice| {
            (0..extent[1]).map(move |row| self.advanced([0, row, slice]).address)
        })
    }
}

impl Transfer {
    pub(crate) fn new(from: Rows, to: Rows, extent: [usize; 3]) -> Self {
        if !from.is_dense(extent) || !to.is_dense(extent) {
            return Self { from, to, extent };
        }
        Self::contiguous((from.side, from.address), (to.side, to.address), extent.iter().product())
    }

    pub fn contiguous(from: (Side, u64), to: (Side, u64), size: usize) -> Self {
        let [from, to] = [from, to].map(|(side, address)| Rows::contiguous(side, address, size));
        Self { from, to, extent: [size, 1, 1] }
    }

    /// The part of this extent that starts at `corner`.
    pub fn part(&self, corner: [usize; 3], extent: [usize; 3]) -> Self {
        Self { from: self.from.advanced(corner), to: self.to.advanced(corner), extent }
    }

    /// Copies on the calling thread.
    ///
    /// # Safety
    ///
    /// Both boxes are valid host memory.
    pub unsafe fn run_on_host(&self) {
        for (from, to) in self.from.addresses(self.extent).zip(self.to.addresses(self.extent)) {
            // SAFETY: the caller vouches for both rows.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, self.extent[0]) };
        }
    }
}

impl<'a> Fill<'a> {
    pub(crate) fn new(to: Rows, extent: [usize; 3], pattern: &'a [u8]) -> Self {
        let Transfer { to, extent, .. } = Transfer::new(to, to, extent);
        Self { to, extent, pattern }
    }

    /// Fills on the calling thread.
    ///
    /// # Safety
    ///
    /// The box is valid host memory.
    pub unsafe fn run_on_host(&self) {
        /// The most that one copy repeats, so that its source stays in the first-level cache.
        const BLOCK: usize = 16 << 10;
        let length = self.extent[0];
        let is_one_byte = self.pattern.iter().all(|byte| *byte == self.pattern[0]);
        for address in self.to.addresses(self.extent) {
            // SAFETY: the caller vouches for the row.
            let row = unsafe { std::slice::from_raw_parts_mut(address as *mut u8, length) };
            if is_one_byte {
                row.fill(self.pattern[0]);
                continue;
            }
            row[..self.pattern.len()].copy_from_slice(self.pattern);
            let (mut filled, mut block) = (self.pattern.len(), self.pattern.len());
            while filled < length {
                let count = block.min(length - filled);
                row.copy_within(..count, filled);
                filled += count;
                if block < BLOCK {
                    block = filled;
                }
            }
        }
    }
}
