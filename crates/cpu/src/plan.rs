//! How a launch is cut into groups and batches.

use std::time::Duration;

use oxcl_compiler::{KernelSummary, Strips, Uses};
use oxcl_runtime::device::{Argument, NdRange};
use oxcl_target::Limits;

/// The most private memory that one group may keep across a barrier.
const GROUP_PRIVATE_BYTES: u64 = 256 << 20;

/// The largest group that we choose for a kernel that can see its group.
const CHOSEN_GROUP: usize = 256;

/// Enough groups for each thread that uneven ones even out.
const GROUPS_PER_THREAD: usize = 8;
/// Rows are cut at multiples of the widest code's work-items.
const ROW_UNIT: usize = 64;

/// A range narrower than this would leave most lanes of a row idle.
pub const NARROW_ROW: usize = 8;

/// A launch that takes less than this gains nothing from a second thread.
const SHORT_LAUNCH: Duration = Duration::from_micros(4);

/// A batch should take at least this long, so that claiming it costs little.
const LEAST_BATCH: Duration = Duration::from_micros(1);

pub fn max_work_group_size(kernel: &KernelSummary, limits: &Limits) -> usize {
    if let Some(required) = kernel.required_size {
        return required.iter().map(|&size| size as usize).product();
    }
    let kept = if kernel.uses.contains(Uses::BARRIERS) { kernel.private_bytes } else { 0 };
    let fitting = 1_u64 << (GROUP_PRIVATE_BYTES / kept.max(1)).max(1).ilog2();
    fitting.min(limits.work_group_size.into()) as usize
}

/// A local size that divides `global`, is long along x and leaves each thread a group.
pub fn local_size(global: [usize; 3], limit: usize, threads: usize) -> [usize; 3] {
    let mut room = (items(global) / threads).clamp(ROW_UNIT / 4, CHOSEN_GROUP).min(limit);
    global.map(|size| {
        let power_of_two = 1 << size.trailing_zeros().min(room.ilog2());
        let chosen = match power_of_two >= room.min(ROW_UNIT) {
            true => power_of_two,
            false => {
                (1..=room.min(size)).rfind(|&divisor| size.is_multiple_of(divisor)).unwrap_or(1)
            }
        };
        room /= chosen;
        chosen
    })
}

pub fn items(size: [usize; 3]) -> usize {
    size.into_iter().fold(1, usize::saturating_mul)
}

/// The groups that a launch really runs as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The size of all groups but the last in each dimension.
    pub size: [usize; 3],
    pub counts: [usize; 3],
    /// Whether code should be made for this very size.
    pub is_fixed: bool,
    /// Whether each is a row of the application's groups, which have one work-item.
    pub is_merged: bool,
}

impl Tiling {
    pub fn new(
        kernel: &KernelSummary,
        range: &NdRange,
        arguments: &[Argument<'_>],
        threads: usize,
    ) -> Self {
        if !kernel.uses.contains(Uses::WORK_GROUP) {
            return Self::free(range, threads);
        }
        let shares_memory = kernel.local_bytes > 0
            || arguments.iter().any(|argument| matches!(argument, Argument::Local(_)));
        let stands_alone = !shares_memory
            && !kernel
                .uses
                .intersects(Uses::BARRIERS | Uses::SUB_GROUPS | Uses::ENQUEUE | Uses::PIPES);
        // A few such groups are tasks, each of which wants a thread.
        match range.local == [1; 3] && stands_alone && items(range.global) >= ROW_UNIT * threads {
            true => Self { is_merged: true, ..Self::free(range, threads) },
            false => Self::of(range, range.local, true),
        }
    }

    pub fn of(range: &NdRange, size: [usize; 3], is_fixed: bool) -> Self {
        Self {
            size,
            counts: [0, 1, 2].map(|axis| range.global[axis].div_ceil(size[axis])),
            is_fixed,
            is_merged: false,
        }
    }

    /// For a kernel that cannot tell: strips, or else a fixed box of several narrow rows.
    fn free(range: &NdRange, threads: usize) -> Self {
        // A few work-items are tasks, each of which wants a thread, and more so if each is a group.
        let most_tasks = if range.local == [1; 3] { ROW_UNIT / 4 * threads } else { threads };
        if items(range.global) <= most_tasks {
            return Self::of(range, [1; 3], true);
        }
        let [width, height, depth] = range.global;
        if width < NARROW_ROW && items(range.global) >= 4 * ROW_UNIT {
            let rows = height.min(ROW_UNIT);
            return Self::of(range, [width, rows, depth.min(ROW_UNIT / rows)], true);
        }
        // Its code will choose.
        Self::of(range, range.global, false)
    }

    /// Strips of the shape that some code chose, whose length and height it takes at run time.
    pub fn strips(range: &NdRange, strips: Strips, threads: usize) -> Self {
        let ([along, across, _], rows) =
            (strips.dimensions.map(usize::from), usize::from(strips.rows));
        let all = items(range.global);
        let wanted = (all / (threads * if strips.prefers_large { 2 } else { GROUPS_PER_THREAD }))
            .min(strips.items.into());
        // A narrow range leaves lanes idle rather than threads.
        let unit =
            (1 << (all / rows / threads).max(1).ilog2()).clamp(strips.columns.into(), ROW_UNIT);
        let length = (wanted / rows).clamp(unit, strips.length.into());
        let mut size = [1; 3];
        size[along] = (length - length % unit).min(range.global[along]);
        size[across] = (wanted / size[along].next_multiple_of(ROW_UNIT))
            .min(strips.height.into())
            .min(range.global[across])
            .max(rows)
            / rows
            * rows;
        Self::of(range, size, false)
    }

    pub fn has_short_groups(&self, range: &NdRange) -> bool {
        (0..3).any(|axis| self.size[axis] * self.counts[axis] != range.global[axis])
    }
}

/// How to share out the groups of a launch, given the time it is expected to take on one thread.
pub struct Batching {
    pub grain: usize,
    pub is_short: bool,
}

impl Batching {
    pub fn new(groups: usize, expected: Option<Duration>) -> Self {
        let Some(expected) = expected else { return Self { grain: 1, is_short: false } };
        let batches = (expected.as_nanos() / LEAST_BATCH.as_nanos()).max(4) as usize;
        Self { grain: (groups / batches).max(1), is_short: expected < SHORT_LAUNCH }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_chosen_local_size_divides_the_range_and_fits() {
        for global in [[1, 1, 1], [10_007, 1, 1], [1 << 20, 1, 1], [3, 1000, 7], [1920, 1080, 1]] {
            for limit in [1, 32, 4096] {
                let local = local_size(global, limit, 4);
                assert!(items(local) <= limit, "{local:?}");
                assert!((0..3).all(|axis| global[axis] % local[axis] == 0), "{local:?}");
            }
        }
    }
}
