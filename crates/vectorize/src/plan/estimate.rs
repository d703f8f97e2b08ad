//! Whether a kernel gains from vectors at all.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;

use crate::costs::Costs;
use crate::survey::{Pattern, Survey, frequency};

/// How likely a block is to run, in one trip of the loops around it.
#[derive(Clone, Copy, Default)]
struct Odds {
    /// For one work-item.
    lane: f32,
    /// That the uniform branches on the way allow it.
    open: f32,
}

/// The cycles of a machine vector of work-items one after another, over their cycles side by side.
pub fn gain_over_scalar(kernel: &Function, survey: &Survey, costs: &Costs) -> f32 {
    let (odds, lanes, shapes) =
        (odds(kernel, survey), f32::from(costs.lanes()), &survey.along.shapes);
    let (mut scalar, mut vector) = (costs.simple.issue * lanes, costs.simple.issue);
    for &block in &survey.schedule.cfg.order {
        let times = frequency(&survey.schedule, block) as f32;
        let (items, tiles) = (
            times * odds[block].lane * lanes,
            times * odds[block].open.min(odds[block].lane * lanes),
        );
        for &inst in &kernel[block].insts {
            let node = &kernel[inst];
            let ty = accessed_type(kernel, node).unwrap_or(node.ty);
            let (words, alone) = (
                f32::from(ty.lanes) * ty.bits().div_ceil(32).max(1) as f32,
                costs.scalar(node).max(costs.simple.issue / 2.0),
            );
            scalar += items * alone;
            vector += match (survey.along.pattern(kernel, node), &node.op) {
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
        if kernel[block].terminator.operand().is_some_and(|test| !shapes[test].is_uniform()) {
            scalar += items * costs.branch;
            vector += tiles * costs.guard;
        }
    }
    scalar / vector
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
