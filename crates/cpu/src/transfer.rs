//! Copies and fills, shared between threads when they are large.

use std::ops::Range;

use oxcl_runtime::device::{Fill, Transfer};

use crate::pool::{Batches, Job, Pool};

/// About what one thread moves in the time it takes to wake another. Every pattern divides it.
const PIECE: usize = 256 << 10;

/// # Safety
///
/// Both boxes are valid host memory.
pub unsafe fn copy(pool: &Pool, transfer: &Transfer) {
    for_each_part(pool, transfer.extent, |origin, extent| {
        // SAFETY: these boxes lie inside the caller's.
        unsafe { transfer.part(origin, extent).run_on_host() };
    });
}

/// # Safety
///
/// The box is valid host memory.
pub unsafe fn fill(pool: &Pool, fill: &Fill<'_>) {
    for_each_part(pool, fill.extent, |origin, extent| {
        // SAFETY: this box lies inside the caller's.
        unsafe { Fill { to: fill.to.advanced(origin), extent, ..*fill }.run_on_host() };
    });
}

/// Cuts a box along its outermost axis that has several steps, and calls `part` with each origin
/// and extent. A single row is cut at multiples of [`PIECE`].
fn for_each_part(pool: &Pool, extent: [usize; 3], part: impl Fn([usize; 3], [usize; 3]) + Sync) {
    let bytes: usize = extent.iter().product();
    if bytes < 2 * PIECE {
        return part([0; 3], extent);
    }
    let axis = extent.iter().rposition(|&steps| steps > 1).unwrap_or(0);
    let steps = PIECE.div_ceil(bytes / extent[axis]);
    let run = |batch: Range<usize>| {
        let (mut origin, mut size) = ([0; 3], extent);
        origin[axis] = batch.start * steps;
        size[axis] = (batch.end * steps).min(extent[axis]) - origin[axis];
        part(origin, size);
    };
    let work = |batches: &mut Batches<'_>| batches.for_each(run);
    pool.run(&Job { count: extent[axis].div_ceil(steps), grain: 1, is_short: false, work: &work });
}

#[cfg(test)]
mod tests {
    use oxcl_runtime::device::{Rows, Side};

    use super::*;

    fn rows(bytes: &mut [u8], row_pitch: usize, slice_pitch: usize) -> Rows {
        let address = bytes.as_mut_ptr().expose_provenance() as u64;
        Rows { side: Side::Host, address, row_pitch, slice_pitch }
    }

    #[test]
    fn a_long_fill_keeps_the_phase_of_its_pattern() {
        let mut bytes = vec![0; 4 * 400_001];
        let (to, extent) = (rows(&mut bytes, 0, 0), [bytes.len(), 1, 1]);
        // SAFETY: the row is the vector.
        unsafe {
            fill(
                &Pool::new(2, oxcl_system::machine::allowed_cpus()),
                &Fill { to, extent, pattern: &[1, 2, 3, 4] },
            )
        };
        assert!(bytes.chunks(4).all(|pixel| pixel == [1, 2, 3, 4]));
    }

    #[test]
    fn a_large_box_is_copied_without_its_padding() {
        let (width, pitch, height) = (1000, 1024, 777);
        let mut source: Vec<_> = (0..width * height).map(|index| (index % 251) as u8).collect();
        let mut target = vec![255; pitch * height];
        let (from, to) = (rows(&mut source, width, 0), rows(&mut target, pitch, 0));
        let transfer = Transfer { from, to, extent: [width, height, 1] };
        // SAFETY: each box is its vector.
        unsafe { copy(&Pool::new(2, oxcl_system::machine::allowed_cpus()), &transfer) };
        for (got, wanted) in target.chunks(pitch).zip(source.chunks(width)) {
            assert_eq!(got.split_at(width), (wanted, &[255; 24][..]));
        }
    }
}
