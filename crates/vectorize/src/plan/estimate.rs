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
use crate::costs::Costs;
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
    let (costs, nest) = (options.costs, &survey.schedule.loops);
    let walk = |id| Some((id, Walk::find(kernel, survey, costs, id)?));
    let estimator = Estimator {
        kernel,
        survey,
        costs,
        odds: odds(kernel, survey),
        walks: nest.loops.keys().filter_map(walk).collect(),
        has_long_loops: options.facts.has_long_loops,
    };
    let (walking, vector) = estimator.side_by_side();
    let mostly_walks = walking > vector;
    let has_walks = !estimator.walks.is_empty();
    let vectorizable =
        match has_walks && estimator.has_long_loops && copy::size(kernel) <= SHORT_KERNEL {
            true => vectorizable_loops(kernel, context, 4 * costs.lanes(), options.facts.is_narrow),
            false => FxHashMap::default(),
        };
    // Where work-items mostly move their records, the core runs ahead of them as it does of a walk.
    let share = if mostly_walks && !has_walks { costs.issue_share } else { 1.0 };
    let scalar = share * estimator.one_by_one(&vectorizable);
    Estimate { gain: scalar / (walking + vector), mostly_walks }
}

struct Estimator<'a> {
    kernel: &'a Function,
    survey: &'a Survey,
    costs: &'a Costs,
    odds: SecondaryMap<Block, Odds>,
    walks: FxHashMap<Loop, Walk>,
    has_long_loops: bool,
}

impl Estimator<'_> {
    fn walk_at(&self, block: Block) -> Option<(Loop, &Walk)> {
        let id = self.survey.schedule.loops.innermost(block)?;
        Some((id, self.walks.get(&id)?))
    }

    /// How often a block runs for a machine vector of work-items: one by one, and side by side.
    fn runs(&self, block: Block) -> (f32, f32) {
        let mut around = self.survey.schedule.loops.around(block);
        let is_long = self.has_long_loops && around.any(|id| self.walks.contains_key(&id));
        let times =
            frequency(&self.survey.schedule, block) as f32 * if is_long { LONG_WALK } else { 1.0 };
        let items = times * self.odds[block].lane * f32::from(self.costs.lanes());
        (items, items.min(times * self.odds[block].open))
    }

    fn diverges(&self, block: Block) -> bool {
        let test = self.kernel[block].terminator.operand();
        test.is_some_and(|test| !self.survey.along.shapes[test].is_uniform())
    }

    fn alone(&self, node: &Node) -> f32 {
        self.costs.scalar(node).max(self.costs.simple.issue / 2.0)
    }

    /// The cycles of walks and long records, and those of all else.
    fn side_by_side(&self) -> (f32, f32) {
        let Self { kernel, survey, costs, .. } = *self;
        let (mut walking, mut rest) = (0.0, costs.simple.issue);
        for &block in &survey.schedule.cfg.order {
            let (items, tiles) = self.runs(block);
            for &inst in &kernel[block].insts {
                let node = &kernel[inst];
                let ty = accessed_type(kernel, node).unwrap_or(node.ty);
                let words = f32::from(ty.lanes) * ty.bits().div_ceil(32).max(1) as f32;
                let in_pieces = match self.walk_at(block) {
                    Some((_, walk)) => walk.scattered.contains(&inst).then_some(walk.moves_pieces),
                    None => is_in_long_record(kernel, survey, node).then_some(true),
                };
                if let Some(in_pieces) = in_pieces {
                    let lane =
                        if node.op.is_load() { costs.gather_lane } else { costs.scatter_lane };
                    let share = if in_pieces { IN_PIECES } else { 1.0 };
                    walking += tiles * f32::from(costs.lanes()) * lane * words * share;
                    continue;
                }
                rest += match (survey.along.pattern(kernel, node), &node.op) {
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
                    _ if survey.along.shapes[inst] == Shape::Varying => {
                        tiles * costs.vector(node).issue * words
                    }
                    _ => tiles * self.alone(node),
                };
            }
            if self.diverges(block) {
                rest += tiles * costs.guard;
            }
        }
        (walking, rest)
    }

    /// The loops that are `vectorizable` then run several trips at once.
    fn one_by_one(&self, vectorizable: &FxHashMap<Block, u16>) -> f32 {
        let Self { kernel, survey, costs, .. } = *self;
        let nest = &survey.schedule.loops;
        let mut cycles = costs.simple.issue * f32::from(costs.lanes());
        let mut overlapped = SecondaryMap::<Loop, f32>::new();
        for &block in &survey.schedule.cfg.order {
            let ((items, _), insts) = (self.runs(block), kernel[block].insts.iter());
            let branch = if self.diverges(block) { costs.branch } else { 0.0 };
            let Some((id, walk)) = self.walk_at(block) else {
                cycles +=
                    items * (insts.map(|&inst| self.alone(&kernel[inst])).sum::<f32>() + branch);
                continue;
            };
            // The core runs ahead of a walk's trips, as far as its recurrence allows.
            let issue = |inst: &Value| match &kernel[*inst] {
                _ if walk.leaps.contains(inst) => costs.miss,
                node => costs.issue_share * self.alone(node).min(costs.vector(node).issue),
            };
            overlapped[id] += items * insts.map(issue).sum::<f32>();
            if kernel[block].terminator.edges().iter().all(|edge| nest.contains(id, edge.to)) {
                cycles += items * branch * DATA_BRANCH;
            }
        }
        for (&id, walk) in &self.walks {
            let header = nest[id].header;
            // The last trips stay scalar.
            let at_once = vectorizable.get(&header).map_or(1, |lanes| lanes.div_ceil(2));
            cycles += overlapped[id].max(self.runs(header).0 * walk.waiting) / f32::from(at_once);
        }
        cycles
    }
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
