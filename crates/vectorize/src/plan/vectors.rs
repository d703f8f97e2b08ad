//! Whether a kernel's own vectors are better kept whole than split into scalars.

use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;

use crate::options::Options;
use crate::survey::{Pattern, Survey, frequency};
use crate::tile::MOST_LANES;

/// With more arithmetic than this for each vector that moves, transposing is a small part of the work.
const OPERATIONS_PER_MOVE: u64 = 6;

/// Whether a kernel is mostly written in vectors that fill a register. Split into scalars, it would be
/// that many times longer and need that many times the registers.
pub fn fills_vectors_itself(kernel: &Function, survey: &Survey, options: &Options) -> bool {
    let worked_on = |inst: Value| match kernel[inst].op {
        _ if survey.along.shapes[inst].linear().is_some() && !kernel.ty(inst).is_vector() => None,
        Op::Binary(_) | Op::Intrinsic(_) | Op::Load { .. } => Some(kernel.ty(inst)),
        _ => None,
    };
    let bits = || kernel.insts().filter_map(worked_on).map(|ty| ty.bits() * u32::from(ty.lanes));
    let full = bits().filter(|&bits| bits >= 8 * options.costs.vector_bytes.max(32)).count();
    2 * full > bits().count()
}

/// How many work-items' vectors to lay end to end, in a kernel that mostly moves short vectors and works on
/// them lane by lane. Split into scalars, each would be transposed on its way in and out.
pub fn items_that_fill_vectors(
    kernel: &Function,
    survey: &Survey,
    options: &Options,
) -> Option<u16> {
    let (mut moves, mut words, mut crossings, mut sums) = (0_u64, 0, 0, 0);
    let (mut most_lanes, mut most_bits) = (1, 1);
    for &block in &survey.schedule.cfg.order {
        let weight = frequency(&survey.schedule, block);
        for &inst in &kernel[block].insts {
            let node = &kernel[inst];
            let types = node.args.iter().map(|&arg| kernel.ty(arg)).chain([node.ty]);
            let vector =
                types.filter(|ty| ty.is_vector()).max_by_key(|ty| ty.bits() * u32::from(ty.lanes));
            let count = match (survey.along.pattern(kernel, node), &node.op, vector) {
                (Some(Pattern::Records | Pattern::Scattered), ..) => return None,
                (None, ..) if !node.op.is_pure() => return None,
                (Some(Pattern::Same), ..) => continue,
                (None, ..) if survey.along.shapes[inst] != Shape::Varying => continue,
                (Some(_), _, Some(ty)) if ty.bits() * u32::from(ty.lanes) <= 32 => &mut words,
                (Some(_), _, Some(_)) => &mut moves,
                (None, Op::Extract | Op::Insert | Op::Build | Op::Reduce(_) | Op::Native(_), _) => {
                    &mut crossings
                }
                _ => &mut sums,
            };
            *count += weight;
            if let Some(ty) = vector {
                ty.lanes.is_power_of_two().then_some(())?;
                most_lanes = ty.lanes.max(most_lanes);
                most_bits = (ty.bits() * u32::from(ty.lanes)).max(most_bits);
            }
        }
    }
    let items =
        (MOST_LANES / most_lanes).min((4 * 8 * options.costs.vector_bytes / most_bits) as u16);
    // Shifts take a word apart as cheaply as its lanes are widened to words.
    let moves = if most_bits < 32 * u32::from(most_lanes) { moves + words } else { moves };
    let pays = moves > 0 && 2 * crossings <= moves && sums <= OPERATIONS_PER_MOVE * moves;
    (pays && items > 1 && kernel.slots.is_empty() && survey.has_even_loops(kernel)).then_some(items)
}
