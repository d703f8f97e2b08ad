//! How an OpenCL range becomes CUDA grids.

use oxcl_compiler::SMALL_GROUP;
use oxcl_compiler::gpu::Blocks;
use oxcl_runtime::device::NdRange;

pub const WARP: usize = 32;
const LARGEST_GRID: [usize; 3] = [i32::MAX as usize, 65535, 65535];
const LARGEST_BLOCK: [usize; 3] = [1024, 1024, 64];
/// Enough threads that starting blocks costs little, and few enough to leave each its registers.
const USUAL_BLOCK: usize = SMALL_GROUP as usize;

/// Equal work-groups that one launch can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub first_group: [usize; 3],
    pub groups: [usize; 3],
    pub block: [usize; 3],
}

/// Covers a range: the full groups, in as many grids as CUDA's limits need, and then the short ones at its edges.
pub fn cover(global: [usize; 3], local: [usize; 3]) -> impl Iterator<Item = Grid> {
    let runs = move |axis: usize| {
        let (full, rest) = (global[axis] / local[axis], global[axis] % local[axis]);
        let run = move |first| (first, LARGEST_GRID[axis].min(full - first), local[axis]);
        (0..full).step_by(LARGEST_GRID[axis]).map(run).chain((rest > 0).then_some((full, 1, rest)))
    };
    runs(2).flat_map(move |z| {
        runs(1).flat_map(move |y| {
            runs(0).map(move |x| Grid {
                first_group: [x.0, y.0, z.0],
                groups: [x.1, y.1, z.1],
                block: [x.2, y.2, z.2],
            })
        })
    })
}

pub fn is_one_grid(global: [usize; 3], local: [usize; 3]) -> bool {
    (0..3).all(|axis| {
        global[axis].is_multiple_of(local[axis]) && global[axis] / local[axis] <= LARGEST_GRID[axis]
    })
}

/// The block, by dimension, for code that takes any. It need not divide the range.
///
/// Threads that each run for long are spread over all the multiprocessors, in single warps if need be.
pub fn free_block(
    range: &NdRange,
    blocks: &Blocks,
    has_loops: bool,
    multiprocessors: usize,
) -> [usize; 3] {
    let items = range.global.into_iter().fold(1, usize::saturating_mul);
    let share = 1 << (items / multiprocessors / 2).max(1).ilog2();
    let mut room = if has_loops { share.clamp(WARP, USUAL_BLOCK) } else { USUAL_BLOCK };
    let given: usize = range.local.iter().product();
    let is_good = given.is_multiple_of(WARP) && (4 * WARP..=room).contains(&given);
    if is_good && blocks.lanes_along == 0 && (blocks.keeps_given || range.local[0] >= WARP) {
        return range.local;
    }
    let (extents, mut size) = (blocks.by_axis(range.global), [1; 3]);
    // Some rows come first, since their neighbours' loads often hit the cache.
    for most in [[2 * WARP, USUAL_BLOCK, LARGEST_BLOCK[2]], LARGEST_BLOCK] {
        for axis in 0..3 {
            let wanted = (size[axis] * room).min(extents[axis].next_power_of_two()).min(most[axis]);
            let growth = wanted.div_ceil(size[axis]);
            (size[axis], room) = (size[axis] * growth, room / growth);
        }
    }
    blocks.by_axis(size)
}

/// A work-group size that divides the range. It prefers whole warps, and small groups while those are too few
/// to give each multiprocessor one.
pub fn suggest(global: [usize; 3], multiprocessors: usize) -> [usize; 3] {
    let items = global.into_iter().fold(1, usize::saturating_mul);
    let mut room = (items / multiprocessors.max(1)).clamp(2 * WARP, USUAL_BLOCK);
    [0, 1, 2].map(|axis| {
        let most = room.min(global[axis]).min(LARGEST_BLOCK[axis]);
        let largest = |step: usize| {
            (1..=most / step)
                .rev()
                .map(|count| count * step)
                .find(|&size| global[axis].is_multiple_of(size))
        };
        let size = largest(WARP).or_else(|| largest(1)).unwrap_or(1);
        room /= size;
        size
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grids_hold_every_group_once_within_the_limits() {
        for (global, local) in [
            ([10, 1, 1], [4, 1, 1]),
            ([7, 200_003, 9], [3, 2, 4]),
            ([5 << 31, 2, 70_000], [2, 2, 1]),
        ] {
            let grids: Vec<_> = cover(global, local).collect();
            let items = |grid: &Grid| grid.groups.iter().chain(&grid.block).product::<usize>();
            assert_eq!(grids.iter().map(items).sum::<usize>(), global.iter().product::<usize>());
            for (index, grid) in grids.iter().enumerate() {
                let end = |axis: usize| grid.first_group[axis] + grid.groups[axis];
                assert!((0..3).all(|axis| grid.groups[axis] <= LARGEST_GRID[axis]
                    && (end(axis) - 1) * local[axis] + grid.block[axis] <= global[axis]));
                assert!(
                    grids[index + 1..]
                        .iter()
                        .all(|later| (0..3).any(|axis| later.first_group[axis] >= end(axis)))
                );
            }
            assert!(!is_one_grid(global, local));
        }
    }

    #[test]
    fn free_blocks_suit_the_range_and_the_code() {
        let block = |global, local, (lanes_along, keeps_given), has_loops| {
            let blocks = Blocks { lanes_along, keeps_given, ..Blocks::plain(&Default::default()) };
            free_block(
                &NdRange { dimensions: 3, offset: [0; 3], global, local },
                &blocks,
                has_loops,
                132,
            )
        };
        assert_eq!(block([4096, 1, 1], [256, 1, 1], (0, true), true), [32, 1, 1]);
        assert_eq!(block([4096, 1, 1], [1, 1, 1], (0, true), false), [256, 1, 1]);
        assert_eq!(block([4096, 4096, 1], [16, 16, 1], (0, true), true), [16, 16, 1]);
        assert_eq!(block([4096, 4096, 1], [16, 16, 1], (0, false), false), [64, 4, 1]);
        assert_eq!(block([4096, 4096, 1], [32, 8, 1], (1, false), false), [4, 64, 1]);
        assert_eq!(block([1, 2, 9000], [1, 1, 1], (0, true), false), [1, 2, 64]);
    }

    #[test]
    fn suggestions_divide_the_range_and_prefer_whole_warps() {
        assert_eq!(suggest([8000, 6000, 1], 132), [160, 1, 1]);
        assert_eq!(suggest([4096, 1, 1], 132), [64, 1, 1]);
        assert_eq!(suggest([10_007, 1, 3000], 132), [1, 1, 60]);
    }
}
