//! Whether a kernel gains from vectors at all.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::uniformity::Shape;
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::loops::vectorization::vectorizable_loops;
use oxcl_passes::{Context, copy};
use rustc_hash::FxHashMap;

use super::kernel::SHORT_KERNEL;
use super::walks::{Walk, is_in_long_record};
use crate::options::Options;
use crate::survey::{Pattern, Survey, frequency};

/// What is left of the cost of an access that moves as part of a piece.
const IN_PIECES: f32 = 0.3;
/// How many times as long as other loops a walk is, if the launch has room for long ones.
const LONG_WALK: f32 = 16.0;
/// A branch within a walk is likely to test the data, and to cost this many times as much as another.
const DATA_BRANCH: f32 = 4.0;

/// How likely a block is to run, in one trip of the loops around it.
#[derive(Clone, Copy, Default)]
struct Odds {
    /// For one work-item.
    lane: f32,
    /// That the uniform branches on the way allow it.
    open: f32,
}

pub struct Estimate {
    /// The cycles of a machine vector of work-items one after another, over their cycles side by side.
    pub gain: f32,
    /// Whether side by side most of them go to the accesses of [`Walk`]s and long records.
    pub mostly_walks: bool,
}

pub fn estimate(
    kernel: &Function,
    survey: &Survey,
    options: &Options,
    context: Context,
) -> Estimate {
    let costs = options.costs;
    let (odds, lanes, shapes) =
        (odds(kernel, survey), f32::from(costs.lanes()), &survey.along.shapes);
    let nest = &survey.schedule.loops;
    let walks: FxHashMap<Loop, Walk> = nest
        .loops
        .keys()
        .filter_map(|id| Some((id, Walk::find(kernel, survey, costs, id)?)))
        .collect();
    let (mut scalar, mut vector) = (costs.simple.issue * lanes, costs.simple.issue);
    let (mut walking, mut overlapped) = (0.0, SecondaryMap::<Loop, f32>::new());
    let walk_of = |block| nest.innermost(block).and_then(|id| walks.get_key_value(&id));
    let times_of = |block| {
        let is_long = options.facts.has_long_loops && walk_of(block).is_some();
        frequency(&survey.schedule, block) as f32 * if is_long { LONG_WALK } else { 1.0 }
    };
    let items_in = |block| times_of(block) * odds[block].lane * lanes;
    for &block in &survey.schedule.cfg.order {
        let (items, walked) = (items_in(block), walk_of(block));
        let tiles = items.min(times_of(block) * odds[block].open);
        for &inst in &kernel[block].insts {
            let (node, pattern) = (&kernel[inst], survey.along.pattern(kernel, &kernel[inst]));
            let ty = accessed_type(kernel, node).unwrap_or(node.ty);
            let (words, alone) = (
                f32::from(ty.lanes) * ty.bits().div_ceil(32).max(1) as f32,
                costs.scalar(node).max(costs.simple.issue / 2.0),
            );
            match walked {
                Some((&id, walk)) if walk.leaps.contains(&inst) => {
                    overlapped[id] += items * costs.miss
                }
                // The core runs ahead of such a loop's trips, as far as its recurrence allows.
                Some((&id, _)) => {
                    overlapped[id] +=
                        items * costs.issue_share * alone.min(costs.vector(node).issue)
                }
                None => scalar += items * alone,
            }
            let in_pieces = match walked {
                Some((_, walk)) => walk.scattered.contains(&inst).then_some(walk.moves_pieces),
                None => is_in_long_record(kernel, survey, node).then_some(true),
            };
            if let Some(in_pieces) = in_pieces {
                let lane = if node.op.is_load() { costs.gather_lane } else { costs.scatter_lane };
                walking += tiles * lanes * lane * words * if in_pieces { IN_PIECES } else { 1.0 };
                continue;
            }
            vector += match (pattern, &node.op) {
                (Some(Pattern::Scattered), Op::Load { .. }) => {
                    tiles * costs.gather.issue * f32::from(ty.lanes.div_ceil(2))
                }
                (Some(Pattern::Scattered), _) => {
                    tiles * costs.scatter * f32::from(ty.lanes.div_ceil(2))
                }
                (Some(Pattern::Records), _) => tiles * costs.record_field * words,
                (_, Op::Barrier { .. }) => 0.0,
                (_, Op::Call(_) | Op::Atomic(..) | Op::Native(_)) => {
                    tiles * costs.serial + items * costs.branch
                }
                _ if shapes[inst] == Shape::Varying => tiles * costs.vector(node).issue * words,
                _ => tiles * alone,
            };
        }
        let terminator = &kernel[block].terminator;
        if terminator.operand().is_some_and(|test| !shapes[test].is_uniform()) {
            let share = match walked {
                Some((&id, _)) if terminator.edges().iter().all(|it| nest.contains(id, it.to)) => {
                    DATA_BRANCH
                }
                Some(_) => 0.0,
                None => 1.0,
            };
            scalar += items * costs.branch * share;
            vector += tiles * costs.guard;
        }
    }
    let mostly_walks = walking > vector;
    // Where work-items mostly move their records, the core runs ahead of them as it does of a walk.
    scalar *= if mostly_walks && walks.is_empty() { costs.issue_share } else { 1.0 };
    let vectorizable = match options.facts.has_long_loops
        && !walks.is_empty()
        && copy::size(kernel) <= SHORT_KERNEL
    {
        true => vectorizable_loops(kernel, context, 4 * costs.lanes(), options.facts.is_narrow),
        false => FxHashMap::default(),
    };
    for (&id, walk) in &walks {
        let header = nest[id].header;
        // The last trips stay scalar.
        let at_once = vectorizable.get(&header).map_or(1, |lanes| lanes.div_ceil(2));
        scalar += overlapped[id].max(items_in(header) * walk.waiting) / f32::from(at_once);
    }
    Estimate { gain: scalar / (vector + walking), mostly_walks }
}

/// Each way out of a block is as likely as another, but for those that leave a loop or only return.
fn odds(kernel: &Function, survey: &Survey) -> SecondaryMap<Block, Odds> {
    let (cfg, loops) = (&survey.schedule.cfg, &survey.schedule.loops);
    let mut odds = SecondaryMap::<Block, Odds>::new();
    odds[kernel.entry()] = Odds { lane: 1.0, open: 1.0 };
    for &block in &cfg.order {
        let terminator = &kernel[block].terminator;
        let is_rare = |to: Block| {
            loops.innermost(block).is_some_and(|id| !loops.contains(id, to))
                || kernel[to].insts.is_empty() && kernel[to].terminator.edges().is_empty()
        };
        let share =
            1.0 / terminator.edges().iter().filter(|edge| !is_rare(edge.to)).count().max(1) as f32;
        let is_uniform =
            terminator.operand().is_none_or(|test| survey.along.shapes[test].is_uniform());
        let here = odds[block];
        for edge in
            terminator.edges().iter().filter(|edge| cfg.position(edge.to) > cfg.position(block))
        {
            let (share, most) = (
                if is_rare(edge.to) { 1.0 } else { share },
                cfg.dominator(edge.to).map_or(here, |above| odds[above]),
            );
            let there = &mut odds[edge.to];
            there.lane = (there.lane + here.lane * share).min(most.lane);
            there.open =
                (there.open + here.open * if is_uniform { share } else { 1.0 }).min(most.open);
        }
    }
    odds
}
