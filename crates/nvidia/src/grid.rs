//! How an OpenCL range becomes CUDA grids.

pub const WARP: usize = 32;
const LARGEST_GRID: [usize; 3] = [i32::MAX as usize, 65535, 65535];
const LARGEST_BLOCK: [usize; 3] = [1024, 1024, 64];
/// Enough threads that starting blocks costs little, and few enough to leave each its registers.
pub const USUAL_BLOCK: usize = 256;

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

/// The block for a kernel that cannot tell its work-group size. It need not divide the range.
/// A small range gets single warps, which spread over the most multiprocessors.
pub fn free_block(global: [usize; 3], multiprocessors: usize) -> [usize; 3] {
    let items = global.into_iter().fold(1, usize::saturating_mul);
    let mut room = if items < multiprocessors * USUAL_BLOCK { WARP } else { USUAL_BLOCK };
    [0, 1, 2].map(|axis| {
        // One dimension gets one of two blocks, and so shares its code with other lengths.
        let wanted = if global[axis + 1..].iter().all(|&size| size == 1) && axis == 0 {
            room
        } else {
            global[axis].min(room).next_power_of_two()
        };
        let size = wanted.min(LARGEST_BLOCK[axis]);
        room /= size;
        size
    })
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

/// How many work-groups a block may run, with the GPU still full many times over and its shared memory no limit.
pub fn most_groups_per_block(
    global: [usize; 3],
    local: [usize; 3],
    local_bytes: usize,
    multiprocessors: usize,
) -> u32 {
    const MOST: usize = 4;
    /// Four times what a multiprocessor holds at once.
    const ENOUGH_THREADS: usize = 4 * 2048;
    const LOCAL_BYTES_PER_THREAD: usize = 40;
    let items = global.into_iter().fold(1, usize::saturating_mul);
    let is_large = items / MOST >= multiprocessors * ENOUGH_THREADS;
    let across = global[0] / local[0];
    let wastes_little = across.is_multiple_of(MOST) || across >= 8 * MOST;
    let room = LOCAL_BYTES_PER_THREAD * local.iter().product::<usize>() / local_bytes.max(1);
    if is_large && wastes_little { room.clamp(1, MOST) as u32 } else { 1 }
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
    fn a_small_range_is_spread_over_the_multiprocessors() {
        assert_eq!(
            [3072, 1 << 20].map(|items| free_block([items, 1, 1], 132)),
            [[32, 1, 1], [256, 1, 1]]
        );
    }

    #[test]
    fn suggestions_divide_the_range_and_prefer_whole_warps() {
        assert_eq!(suggest([8000, 6000, 1], 132), [160, 1, 1]);
        assert_eq!(suggest([4096, 1, 1], 132), [64, 1, 1]);
        assert_eq!(suggest([10_007, 1, 3000], 132), [1, 1, 60]);
    }
}
