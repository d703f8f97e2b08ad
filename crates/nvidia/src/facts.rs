//! What the code of a launch may assume.

use std::ops::Range;

use oxcl_abi::NARROW_LIMIT;
use oxcl_compiler::gpu::{Interests, LONG_BOUND, LONGEST_COUNT};
use oxcl_compiler::{
    Access, AddressSpace, ArgumentSet, BANKED_BYTES, Fill, GridFacts, Groups, ImageKind,
    KernelSummary, LaunchFacts, POINTER_ALIGN, ParameterKind, SMALL_GROUP, Span, Uses,
};
use oxcl_runtime::device::{Argument, Launch, NdRange};
use smallvec::SmallVec;

use crate::{Gpu, grid};

/// The work-items, or else the groups, of a [`Span::Long`].
const LONG_IN_ITEMS: usize = 256;
const LONG_IN_GROUPS: usize = 32;

/// The values of arguments that are of interest are among them, unless those are `changing`.
pub fn of(
    gpu: &Gpu,
    kernel: &KernelSummary,
    interests: &Interests,
    changing: ArgumentSet,
    &Launch { range, arguments, .. }: &Launch,
) -> LaunchFacts {
    let mut facts = of_range(gpu, kernel, interests, range);
    let reaches: SmallVec<[_; 16]> = arguments.iter().filter_map(memory).collect();
    facts.is_narrow =
        facts.grid.has_narrow_ids && reaches.iter().all(|it| it.end - it.start < NARROW_LIMIT);
    let mut local_bytes = 0;
    for (index, (argument, parameter)) in arguments.iter().zip(&kernel.parameters).enumerate() {
        match argument {
            Argument::Pointer(pointer) => {
                facts.grid.is_aligned &= pointer.address.is_multiple_of(POINTER_ALIGN);
                let overlaps = |own: Range<u64>| {
                    reaches
                        .iter()
                        .filter(|other| other.start < own.end && own.start < other.end)
                        .count()
                };
                if memory(argument).map_or(0, overlaps) <= 1 {
                    facts.disjoint.insert(index);
                }
            }
            &Argument::Sampler(bits) => facts.samplers.push((index as u16, bits)),
            Argument::Image(image) => {
                facts.images.push((index as u16, image.descriptor.encoding.to_words()));
                if parameter.kind == ParameterKind::Image(ImageKind::D2, Access::ReadOnly)
                    && gpu.textures.allow(&image.descriptor)
                {
                    facts.grid.textures.insert(index);
                }
            }
            Argument::Local(size) => local_bytes += size.next_multiple_of(128) + 128,
            Argument::Value(bytes) if parameter.is_integer => {
                let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                // A small number is more likely a count, which the next launch will have raised.
                if interests.pitches.contains(index)
                    && bits.is_multiple_of(4)
                    && (bits == 0 || bits >= 16)
                {
                    facts.grid.multiples.insert(index);
                }
                if interests.bounds.contains(index)
                    && bits >= LONG_BOUND
                    && facts.grid.fill < Fill::Abundant
                {
                    facts.grid.long_bounds.insert(index);
                }
                let is_count = interests.counts.contains(index) && bits <= LONGEST_COUNT;
                if !changing.contains(index) && (is_count || interests.divisors.contains(index)) {
                    facts.values.integers.push((index as u16, bits));
                }
            }
            _ => {}
        }
    }
    if local_bytes > 0 {
        // No plan copies what a kernel of no interest has.
        let each = if interests.is_small {
            local_bytes.div_ceil(range.local.iter().product())
        } else {
            1 << 20
        };
        facts.grid.local_bytes_per_item = each.next_power_of_two() as u32;
    }
    facts
}

fn of_range(
    gpu: &Gpu,
    kernel: &KernelSummary,
    interests: &Interests,
    range: &NdRange,
) -> LaunchFacts {
    let end = |axis: usize| range.offset[axis].saturating_add(range.global[axis]) as u64;
    let has_narrow_ids = (0..3).all(|axis| end(axis) < NARROW_LIMIT);
    let is_blind = !kernel.uses.contains(Uses::WORK_GROUP) && kernel.required_size.is_none();
    let is_free = is_blind && has_narrow_ids;
    let groups = match is_free {
        true => Groups::Free { is_long: [true; 3], takes_rows: [false; 3] },
        false if (0..3).all(|axis| range.global[axis].is_multiple_of(range.local[axis])) => {
            Groups::Of(range.local.map(|size| size as u32))
        }
        false => Groups::Any,
    };
    // Sizes that would get the same plan get the same facts.
    let fill = match Fill::of(items(range) / gpu.multiprocessors) {
        _ if !interests.is_small || groups == Groups::Any => Fill::Full,
        fill if interests.has_loops => fill,
        Fill::Ample | Fill::Abundant => Fill::Ample,
        _ => Fill::Sparse,
    };
    let span = |axis: usize| {
        let long = if is_free { LONG_IN_ITEMS } else { LONG_IN_GROUPS * range.local[axis] };
        match range.global[axis] {
            1 if axis > 0 && interests.is_small => Span::One,
            size if size >= long && fill > Fill::Sparse && interests.is_small => Span::Long,
            _ => Span::Short,
        }
    };
    let grid = GridFacts {
        has_narrow_ids,
        takes_several_grids: !grid::is_one_grid(
            range.global,
            if is_free { [1; 3] } else { range.local },
        ),
        has_small_groups: range.local.iter().product::<usize>() <= SMALL_GROUP as usize,
        is_aligned: true,
        fill,
        spans: [0, 1, 2].map(span),
        ..GridFacts::default()
    };
    LaunchFacts { groups, has_no_offset: range.offset == [0; 3], grid, ..LaunchFacts::default() }
}

/// The arguments that fit the constant bank, if the launch is large enough to be worth a copy.
pub fn bankable(
    kernel: &KernelSummary,
    interests: &Interests,
    facts: &LaunchFacts,
    arguments: &[Argument],
) -> ArgumentSet {
    let fits = |&index: &usize| match &arguments[index] {
        Argument::Pointer(pointer)
            if kernel.parameters[index].kind == ParameterKind::Pointer(AddressSpace::Constant) =>
        {
            pointer
                .bounds
                .as_ref()
                .is_some_and(|it| it.start == pointer.address && it.end - it.start <= BANKED_BYTES)
        }
        _ => false,
    };
    (0..arguments.len())
        .filter(|_| interests.is_small && facts.grid.fill >= Fill::Full)
        .filter(fits)
        .collect()
}

pub fn items(range: &NdRange) -> usize {
    range.global.into_iter().fold(1, usize::saturating_mul)
}

/// What a kernel may reach through an argument: all memory, for a pointer of the application's own.
pub fn memory(argument: &Argument) -> Option<Range<u64>> {
    match argument {
        Argument::Pointer(pointer) if pointer.address != 0 => {
            Some(pointer.bounds.clone().unwrap_or(0..u64::MAX))
        }
        Argument::Image(image) => Some(image.descriptor.memory()),
        _ => None,
    }
}
