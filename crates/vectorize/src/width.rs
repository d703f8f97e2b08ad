//! Chooses how many work-items run at once.

use oxcl_ir::*;
use oxcl_passes::copy;

use crate::Options;
use crate::latency::items_at_once;
use crate::shapes::Shape;
use crate::survey::{Pattern, Survey};
use crate::tile::{MOST_LANES, Tiling};

/// Every case of a divergent switch is tested in turn, so one past this size is cheaper item by item.
const MAX_CASES: usize = 1024;
/// The most instructions for which LLVM's own passes are still quick.
const SHORT_KERNEL: usize = 1000;

/// With more arithmetic than this for each vector that moves, transposing is a small part of the work.
const OPERATIONS_PER_MOVE: u64 = 6;

/// The tiling, and the reason if it has one lane.
pub fn choose(
    kernel: &Function,
    survey: &Survey,
    lane_bits: u32,
    may_wait: bool,
    options: &Options,
) -> (Tiling, Option<String>) {
    let native = options.level.lanes() as u16;
    let uses_sub_groups = kernel.insts().any(|inst| {
        matches!(
            kernel[inst].op,
            Op::SubGroup(_)
                | Op::Query(Query::SubGroupId | Query::SubGroupLocalId | Query::MaxSubGroupSize)
                | Op::Barrier { among: Scope::SubGroup, .. }
        )
    });
    if uses_sub_groups {
        let size =
            if let Groups::Of(size) = options.facts.groups() { size.map(Some) } else { [None; 3] };
        let required = kernel.kernel.as_ref().and_then(|kernel| kernel.required_sub_group_size);
        return (Tiling::linear(size, required.map_or(native, |lanes| lanes as u16)), None);
    }
    let fills = fills_vectors_itself(kernel, survey, options);
    let sharers = if fills { Some(1) } else { items_that_fill_vectors(kernel, survey, options) };
    let is_packed = sharers.is_some();
    let items = sharers.unwrap_or(native * 32 / lane_bits as u16);
    let reason = obstacle(kernel, may_wait, options);
    let saves_work = !is_packed && survey.rows_save_work(kernel);
    let width = match reason {
        Some(_) => 1,
        None if is_packed && !fills => items,
        None => items_at_once(kernel, survey, options.level, items, saves_work),
    };
    let reason = reason.or((width == 1).then_some("its own vectors keep the processor busy"));
    let wants_rows = width > items && (saves_work || survey.has_patches(kernel));
    let rows = if wants_rows { (width / items).min(MOST_ROWS) } else { 1 };
    let has_barrier = kernel.insts().any(|inst| kernel[inst].op.suspends());
    let tiling = match options.facts.groups() {
        Groups::Of(size) => {
            let rows = rows.min(1 << size[usize::from(survey.dimensions[1])].ilog2());
            Tiling::new(size, survey.dimensions, [width, width / rows, items])
        }
        Groups::Free { .. } => Tiling::strips(survey.dimensions, width / rows, rows),
        // Tiles along a line waste few lanes whatever the size turns out to be, and so little saved state.
        Groups::Any if has_barrier => Tiling::linear([None; 3], width),
        Groups::Any => Tiling::row([None; 3], width),
    };
    (Tiling { is_packed, lane_bits, ..tiling }, reason.map(String::from))
}

pub fn leaves_scalar_loops(
    kernel: &Function,
    survey: &Survey,
    tiling: &Tiling,
    options: &Options,
) -> bool {
    tiling.width() == 1
        && !tiling.is_packed
        && !options.is_scalar
        && !survey.schedule.loops.loops.is_empty()
        && copy::size(kernel) <= SHORT_KERNEL
}

/// Whether a kernel is mostly written in vectors that fill a register. Split into scalars, it would be
/// that many times longer and need that many times the registers.
fn fills_vectors_itself(kernel: &Function, survey: &Survey, options: &Options) -> bool {
    let worked_on = |inst: Value| match kernel[inst].op {
        _ if survey.along.shapes[inst].linear().is_some() && !kernel.ty(inst).is_vector() => None,
        Op::Binary(_) | Op::Intrinsic(_) | Op::Load { .. } => Some(kernel.ty(inst)),
        _ => None,
    };
    let bits = || kernel.insts().filter_map(worked_on).map(|ty| ty.bits() * u32::from(ty.lanes));
    let full = bits().filter(|&bits| bits >= 8 * options.level.vector_bytes().max(32)).count();
    2 * full > bits().count()
}

/// How many work-items' vectors to lay end to end, in a kernel that mostly moves short vectors and works on
/// them lane by lane. Split into scalars, each would be transposed on its way in and out.
fn items_that_fill_vectors(kernel: &Function, survey: &Survey, options: &Options) -> Option<u16> {
    let (mut moves, mut words, mut crossings, mut sums) = (0_u64, 0, 0, 0);
    let (mut most_lanes, mut most_bits) = (1, 1);
    for &block in &survey.schedule.cfg.order {
        let weight = 1 << (3 * survey.schedule.loops.around(block).take(4).count());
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
        (MOST_LANES / most_lanes).min((4 * 8 * options.level.vector_bytes() / most_bits) as u16);
    // Shifts take a word apart as cheaply as its lanes are widened to words.
    let moves = if most_bits < 32 * u32::from(most_lanes) { moves + words } else { moves };
    let pays = moves > 0 && 2 * crossings <= moves && sums <= OPERATIONS_PER_MOVE * moves;
    (pays && items > 1 && kernel.slots.is_empty() && survey.has_even_loops(kernel)).then_some(items)
}

fn obstacle(kernel: &Function, may_wait: bool, options: &Options) -> Option<&'static str> {
    if options.is_scalar {
        return Some("-cl-opt-disable asks for that");
    }
    if options.facts.groups() == Groups::Of([1; 3]) {
        return Some("its groups have one work-item");
    }
    if kernel.blocks.values().any(|block| block.terminator.edges().len() > MAX_CASES) {
        return Some("it has a very large switch");
    }
    if kernel.insts().any(|inst| matches!(kernel[inst].op, Op::Output(_))) {
        return Some("it has inline assembly");
    }
    // A lane that spun would hold up the lane beside it that has the lock.
    may_wait.then_some("it has a loop that may wait for another work-item")
}
