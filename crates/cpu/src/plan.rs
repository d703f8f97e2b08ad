//! How a launch is cut into groups and batches, and what its code may assume.

use std::ops::Range;
use std::time::Duration;

use oxcl_abi::NARROW_LIMIT;
use oxcl_abi::image::Encoding;
use oxcl_compiler::{Groups, KernelSummary, MOST_ROWS, Query, Specialization, Strips, Uses};
use oxcl_runtime::device::{Argument, NdRange};
use oxcl_target::Limits;
use smallvec::SmallVec;

use crate::host::last_cache_bytes;

/// The most private memory that one group may keep across a barrier.
const GROUP_PRIVATE_BYTES: u64 = 256 << 20;

/// The largest group that we choose for a kernel that can see its group.
const CHOSEN_GROUP: usize = 256;

/// Enough groups for each thread that uneven ones even out.
const GROUPS_PER_THREAD: usize = 8;

/// Rows are cut at multiples of the widest code's work-items, and are no longer than any group.
const ROW_UNIT: usize = 64;
const LONGEST_ROW: usize = 4096;

/// A range narrower than this would leave most lanes of a row idle.
const NARROW_ROW: usize = 8;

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
    is_merged: bool,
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
        Self::strips(range, Strips { dimensions: [0, 1, 2], rows: 1 }, threads)
    }

    /// Strips of the shape that some code chose, whose length it takes at run time.
    pub fn strips(range: &NdRange, Strips { dimensions, rows }: Strips, threads: usize) -> Self {
        let ([along, across, _], rows) = (dimensions.map(usize::from), usize::from(rows));
        let columns = items(range.global) / rows;
        let unit = if columns >= ROW_UNIT * threads { ROW_UNIT } else { ROW_UNIT / 4 };
        let length = (columns / (threads * GROUPS_PER_THREAD)).clamp(unit, LONGEST_ROW / rows);
        let mut size = [1; 3];
        (size[along], size[across]) = ((length - length % unit).min(range.global[along]), rows);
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

/// What one version of a kernel's code assumes. It is made for each launch, without allocating.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    pub local_size: Option<[u32; 3]>,
    groups: Groups,
    is_merged: bool,
    exceeds_caches: bool,
    owns_tallies: bool,
    is_narrow: bool,
    has_no_offset: bool,
    /// A bit for each of the first arguments that points to memory which no other reaches.
    disjoint: u64,
    handles: SmallVec<[(usize, Handle); 6]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Handle {
    Image(Encoding),
    Sampler(u32),
}

impl Assumptions {
    /// All that holds for the whole groups of this launch.
    pub fn of(range: &NdRange, tiling: &Tiling, arguments: &[Argument<'_>]) -> Self {
        let end = |axis: usize| range.offset[axis].saturating_add(range.global[axis]) as u64;
        let is_small = |memory: Range<u64>| memory.end - memory.start < NARROW_LIMIT;
        let handle = |(index, argument): (_, &Argument<'_>)| match argument {
            Argument::Image(image) => Some((index, Handle::Image(image.descriptor.encoding))),
            &Argument::Sampler(bits) => Some((index, Handle::Sampler(bits))),
            _ => None,
        };
        Self {
            local_size: tiling.is_fixed.then(|| tiling.size.map(|size| size as u32)),
            groups: if tiling.is_fixed { Groups::Any } else { free_groups(range.global) },
            is_merged: tiling.is_merged,
            exceeds_caches: exceeds_caches(range, arguments),
            owns_tallies: false,
            is_narrow: (0..3).all(|axis| end(axis) < NARROW_LIMIT)
                && arguments.iter().filter_map(pointed_memory).all(is_small),
            has_no_offset: range.offset == [0; 3],
            disjoint: disjoint_pointers(arguments),
            handles: arguments.iter().enumerate().filter_map(handle).collect(),
        }
    }

    pub fn is_disjoint(&self, argument: usize) -> bool {
        argument < 64 && self.disjoint >> argument & 1 == 1
    }

    pub fn with_own_tallies(&self) -> Self {
        Self { owns_tallies: true, ..self.clone() }
    }

    pub fn for_any_size(&self) -> Self {
        Self { local_size: None, ..self.clone() }
    }

    /// What is left for a kernel whose launches keep changing.
    pub fn least(&self) -> Self {
        Self { is_narrow: self.is_narrow, is_merged: self.is_merged, ..Self::default() }
    }

    pub fn specialization(&self) -> Specialization {
        let mut known = Specialization {
            local_size: self.local_size,
            groups: self.groups,
            narrow: self.is_narrow,
            merges_groups: self.is_merged,
            streams: self.exceeds_caches,
            owns_tallies: self.owns_tallies,
            disjoint: (0..64).filter(|&index| self.is_disjoint(index)).collect(),
            ..Specialization::default()
        };
        for (axis, size) in (0..).zip(self.local_size.into_iter().flatten()) {
            known.queries.push((Query::EnqueuedLocalSize(axis), size.into()));
        }
        if self.has_no_offset {
            known.queries.extend([0, 1, 2].map(|axis| (Query::GlobalOffset(axis), 0)));
        }
        for &(index, handle) in &self.handles {
            match handle {
                Handle::Image(encoding) => known.descriptors.push((index, encoding.to_bytes())),
                Handle::Sampler(bits) => known.arguments.push((index, bits.into())),
            }
        }
        known
    }
}

fn free_groups(global: [usize; 3]) -> Groups {
    let is_long = [true, global[1] >= 2 * NARROW_ROW, global[2] >= 2 * NARROW_ROW];
    // A range of one dimension gets the same code at every size.
    let is_line = global[1..] == [1, 1];
    Groups::Free {
        is_long,
        takes_rows: global.map(|size| !is_line && size.is_multiple_of(MOST_ROWS.into())),
    }
}

/// The memory that a pointer argument may reach: all of it, for a pointer of the application's own.
fn pointed_memory(argument: &Argument<'_>) -> Option<Range<u64>> {
    match argument {
        Argument::Pointer(pointer) if pointer.address == 0 => Some(0..0),
        Argument::Pointer(pointer) => Some(pointer.bounds.clone().unwrap_or(0..u64::MAX)),
        _ => None,
    }
}

/// Whether a launch is likely to sweep through more memory than the last cache holds.
fn exceeds_caches(range: &NdRange, arguments: &[Argument<'_>]) -> bool {
    /// A short launch touches little of even a large buffer.
    const BYTES_PER_ITEM: u64 = 16;
    let most = (items(range.global) as u64).saturating_mul(BYTES_PER_ITEM);
    let sizes = arguments
        .iter()
        .filter_map(pointed_memory)
        .map(|memory| (memory.end - memory.start).min(most));
    sizes.fold(0, u64::saturating_add) > last_cache_bytes()
}

fn disjoint_pointers(arguments: &[Argument<'_>]) -> u64 {
    let reach = |argument: &Argument<'_>| match argument {
        Argument::Image(image) => Some(image.descriptor.memory()),
        _ => pointed_memory(argument),
    };
    let reaches: SmallVec<[_; 16]> =
        arguments.iter().enumerate().filter_map(|(index, it)| Some((index, reach(it)?))).collect();
    let mut disjoint = 0;
    for (index, own) in reaches.iter().filter(|(index, _)| *index < 64) {
        let overlaps = |(other, memory): &(usize, Range<u64>)| {
            other != index && memory.start < own.end && own.start < memory.end
        };
        let is_pointer = matches!(arguments[*index], Argument::Pointer(_));
        disjoint |= u64::from(is_pointer && !reaches.iter().any(overlaps)) << index;
    }
    disjoint
}

#[cfg(test)]
mod tests {
    use oxcl_runtime::device::PointerArgument;

    use super::*;

    fn pointer(bounds: Option<Range<u64>>) -> Argument<'static> {
        Argument::Pointer(PointerArgument { address: 1, bounds, read_only: false })
    }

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

    #[test]
    fn only_pointers_that_overlap_nothing_are_disjoint() {
        let mut arguments = vec![pointer(Some(0..8)), Argument::Local(4), pointer(Some(8..16))];
        assert_eq!(disjoint_pointers(&arguments), 0b101);
        arguments.push(pointer(Some(15..20)));
        assert_eq!(disjoint_pointers(&arguments), 0b001);
        arguments.push(pointer(None));
        assert_eq!(disjoint_pointers(&arguments), 0);
    }

    #[test]
    fn a_far_offset_or_a_huge_buffer_is_not_narrow() {
        let is_narrow = |offset, size: u64| {
            let range =
                NdRange { dimensions: 1, offset: [offset, 0, 0], global: [1; 3], local: [1; 3] };
            let tiling = Tiling::of(&range, [1; 3], true);
            Assumptions::of(&range, &tiling, &[pointer(Some(64..64 + size))]).is_narrow
        };
        assert_eq!(
            [is_narrow(0, 4), is_narrow(1 << 31, 4), is_narrow(0, 1 << 31)],
            [true, false, false]
        );
    }
}
