//! Runs a loop several times over, each time for some of its results, when it carries more vectors
//! than there are registers. The tiles of accumulators in matrix products are the usual case.

use oxcl_analysis::flow::incoming;

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::copy::duplicate;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Choice, Context};

use crate::canonical::Canonical;
use crate::options::Options;
use crate::tile::Tiling;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shape, Shapes};

/// The registers that go to a loop's operands.
const OPERANDS: u32 = 4;

pub fn split_loops(function: &mut Function, tiling: &Tiling, options: &Options, context: Context) {
    let room = ((options.costs.registers - OPERANDS)
        / u32::from(tiling.width().div_ceil(tiling.run(options.costs))))
    .max(1) as usize;
    if !tiling.splits_vectors()
        || function.blocks.values().skip(1).all(|block| 2 * block.params.len() <= room)
    {
        return;
    }
    let Canonical { schedule, shapes, .. } =
        &Canonical::make(function, tiling, context.layout, &[]);
    let incoming = incoming(function, &schedule.cfg.order);
    let planner = Planner { function, schedule, shapes, incoming, room };
    let plans: Vec<_> =
        schedule.loops.loops.keys().filter_map(|id| Some((id, planner.plan(id)?))).collect();
    for (id, (exit, share)) in plans.iter().filter(|_| options.chooser.guess(Choice::Fission, true))
    {
        oxcl_passes::Transformation::LoopFission.fired();
        repeat(function, schedule, *id, *exit, *share);
    }
    simplify(function, context);
}

struct Planner<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    shapes: &'a Shapes,
    incoming: SecondaryMap<Value, Values>,
    room: usize,
}

impl Planner<'_> {
    /// The loop's exit, and how many of its parameters each run should work out.
    fn plan(&self, id: Loop) -> Option<(Block, usize)> {
        let (function, loops) = (self.function, &self.schedule.loops);
        let blocks = &loops[id].blocks;
        let carried = |kept: &dyn Fn(Value) -> bool| {
            let params = function[blocks[0]]
                .params
                .iter()
                .filter(|&&param| self.shapes[param] == Shape::Varying && kept(param));
            params.map(|&param| function.ty(param).bits().div_ceil(32) as usize).sum::<usize>()
        };
        let insts = || blocks.iter().flat_map(|&block| function[block].insts.iter().copied());
        let runs = carried(&|_| true).div_ceil(self.room);
        if runs < 2
            || insts().any(|inst| function[inst].has_effect())
            || blocks.iter().any(|&block| loops.innermost(block) != Some(id))
        {
            return None;
        }
        let &[exit] = &self.schedule.exits(function, id)[..] else { return None };
        let exit = self.schedule.block_at(exit);
        let results = &function[exit].params;
        let share = results.len().div_ceil(runs).max(1);
        let mut inside = EntitySet::new();
        inside.extend(
            insts().chain(blocks.iter().flat_map(|&block| function[block].params.iter().copied())),
        );
        let mut total = 0;
        for results in results.chunks(share) {
            let conditions =
                blocks.iter().filter_map(|&block| function[block].terminator.operand());
            let mut work: Vec<Value> = results
                .iter()
                .flat_map(|&result| self.incoming[result].iter().copied())
                .chain(conditions)
                .collect();
            let mut needed = EntitySet::new();
            while let Some(value) = work.pop() {
                if inside.contains(value) && needed.insert(value) {
                    work.extend(function[value].args.iter().chain(&self.incoming[value]));
                }
            }
            if carried(&|param| needed.contains(param)) > self.room {
                return None;
            }
            total += insts()
                .filter(|&inst| needed.contains(inst) && self.shapes[inst] == Shape::Varying)
                .count();
        }
        // What the runs have in common is done again in each.
        let once = insts().filter(|&inst| self.shapes[inst] == Shape::Varying).count();
        (2 * total <= 3 * once && loops.innermost(exit) == loops[id].parent)
            .then_some((exit, share))
    }
}

/// Chains copies of the loop. Each supplies its share of the exit's parameters, and the rest of it is dead.
fn repeat(function: &mut Function, schedule: &Schedule, id: Loop, exit: Block, share: usize) {
    let (blocks, results) = (&schedule.loops[id].blocks, function[exit].params.clone());
    let header = blocks[0];
    let start = oxcl_passes::loops::forwarder(function, header);
    for &from in
        schedule.cfg.predecessors(header).iter().filter(|&&from| !schedule.loops.contains(id, from))
    {
        function[from].terminator.redirect(header, start);
    }
    let first_values = function[start].params.clone();
    let (mut block, mut found) = (start, Values::new());
    while found.len() < results.len() {
        let after = function.add_block();
        let params: Values =
            results.iter().map(|&result| function.add_param(after, function.ty(result))).collect();
        found.extend(params.into_iter().skip(found.len()).take(share));
        let copy = duplicate(function, blocks, (exit, after));
        function[block].terminator = Terminator::Jump(Edge::new(copy, &first_values));
        block = after;
    }
    function[block].terminator = Terminator::Jump(Edge { to: exit, args: found });
}
