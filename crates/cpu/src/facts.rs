//! What the code of a launch may assume.

use std::ops::Range;

use oxcl_abi::NARROW_LIMIT;
use oxcl_compiler::{
    ArgumentSet, Groups, KernelSummary, LaunchFacts, LaunchValues, MOST_ROWS, Uses,
};
use oxcl_runtime::device::{Argument, NdRange};
use smallvec::SmallVec;

use crate::host::last_cache_bytes;
use crate::plan::{NARROW_ROW, Tiling, items};

/// All that holds for every group of a launch, without its values.
pub fn of(uses: Uses, range: &NdRange, tiling: &Tiling, arguments: &[Argument<'_>]) -> LaunchFacts {
    let end = |axis: usize| range.offset[axis].saturating_add(range.global[axis]) as u64;
    let is_small = |memory: Range<u64>| memory.end - memory.start < NARROW_LIMIT;
    let mut facts = LaunchFacts {
        groups: match tiling.is_fixed {
            true if tiling.has_short_groups(range) => Groups::Any,
            true => Groups::Of(tiling.size.map(|size| size as u32)),
            false => free_groups(range.global),
        },
        merges_groups: tiling.is_merged,
        exceeds_caches: exceeds_caches(range, arguments),
        has_long_loops: !tiling.is_fixed
            && uses.contains(Uses::LOOPS)
            && has_long_loops(range, arguments),
        is_narrow: (0..3).all(|axis| end(axis) < NARROW_LIMIT)
            && arguments.iter().filter_map(pointed_memory).all(is_small),
        has_no_offset: range.offset == [0; 3],
        disjoint: disjoint_pointers(arguments),
        ..LaunchFacts::default()
    };
    for (index, argument) in (0..).zip(arguments) {
        match argument {
            Argument::Image(image) => {
                facts.images.push((index, image.descriptor.encoding.to_words()))
            }
            &Argument::Sampler(bits) => facts.samplers.push((index, bits)),
            _ => {}
        }
    }
    facts
}

pub fn values(
    kernel: &KernelSummary,
    range: &NdRange,
    tiling: &Tiling,
    arguments: &[Argument<'_>],
) -> LaunchValues {
    let whole_groups = (tiling.is_fixed && tiling.has_short_groups(range))
        .then(|| tiling.size.map(|size| size as u32));
    LaunchValues { whole_groups, ..range.values(kernel, arguments) }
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

fn has_long_loops(range: &NdRange, arguments: &[Argument<'_>]) -> bool {
    const BYTES_PER_ITEM: u64 = 512;
    /// The second cache holds less than this whatever the order.
    const LEAST_BYTES: u64 = 512 << 10;
    let least = (items(range.global) as u64).saturating_mul(BYTES_PER_ITEM).max(LEAST_BYTES);
    arguments
        .iter()
        .filter_map(pointed_memory)
        .any(|memory| (least..u64::MAX).contains(&(memory.end - memory.start)))
}

fn disjoint_pointers(arguments: &[Argument<'_>]) -> ArgumentSet {
    let reach = |argument: &Argument<'_>| match argument {
        Argument::Image(image) => Some(image.descriptor.memory()),
        _ => pointed_memory(argument),
    };
    let reaches: SmallVec<[_; 16]> =
        arguments.iter().enumerate().filter_map(|(index, it)| Some((index, reach(it)?))).collect();
    let mut disjoint = ArgumentSet::default();
    for (index, own) in reaches.iter().filter(|(index, _)| *index < 64) {
        let overlaps = |(other, memory): &(usize, Range<u64>)| {
            other != index && memory.start < own.end && own.start < memory.end
        };
        let is_pointer = matches!(arguments[*index], Argument::Pointer(_));
        if is_pointer && !reaches.iter().any(overlaps) {
            disjoint.insert(*index);
        }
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
    fn only_pointers_that_overlap_nothing_are_disjoint() {
        let mut arguments = vec![pointer(Some(0..8)), Argument::Local(4), pointer(Some(8..16))];
        assert_eq!(disjoint_pointers(&arguments), [0, 2].into_iter().collect());
        arguments.push(pointer(Some(15..20)));
        assert_eq!(disjoint_pointers(&arguments), [0].into_iter().collect());
        arguments.push(pointer(None));
        assert_eq!(disjoint_pointers(&arguments), ArgumentSet::default());
    }

    #[test]
    fn a_far_offset_or_a_huge_buffer_is_not_narrow() {
        let is_narrow = |offset, size: u64| {
            let range =
                NdRange { dimensions: 1, offset: [offset, 0, 0], global: [1; 3], local: [1; 3] };
            let tiling = Tiling::of(&range, [1; 3], true);
            of(Uses::empty(), &range, &tiling, &[pointer(Some(64..64 + size))]).is_narrow
        };
        assert_eq!(
            [is_narrow(0, 4), is_narrow(1 << 31, 4), is_narrow(0, 1 << 31)],
            [true, false, false]
        );
    }
}
