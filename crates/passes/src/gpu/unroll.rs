//! Unrolls short counted loops whose number of trips is not a constant.
//!
//! ```text
//!                                      while i + 3 < n:
//! while i < n:                             body(i); ...; body(i + 3); i += 4
//!     body(i); i += 1          =>      while i < n:
//!                                          body(i); i += 1
//! ```

use std::cell::OnceCell;

use oxcl_analysis::induction::Inductions;
use oxcl_analysis::ranges::Ranges;
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

use super::exit_test::{ExitTest, MOST_TRIPS};
use super::is_global;
use crate::copy::duplicate;
use crate::{Context, Transformation, loops};

const COUNTS: [usize; 3] = [8, 4, 2];
/// The instructions of all the copies together.
const SIZE_BUDGET: usize = 72;
/// Likewise where a loop uses local memory or stores, since the assembler leaves those rolled.
const MEMORY_BUDGET: usize = 160;
/// Likewise if the author asks.
const ASKED_BUDGET: usize = 4000;
/// Likewise of a loop that leaves no loop behind.
const WHOLE_BUDGET: usize = 320;

/// Unrolls the loops whose trips are few, however the ids start them, as in `for (i = lid; i < 512; i += 256)`. Says
/// whether there were any.
pub fn unroll_wholly(function: &mut Function, context: Context) -> bool {
    let ranges = OnceCell::new();
    let plans = plan(function, context, |analyses, counted| {
        let start = ranges
            .get_or_init(|| Ranges::new(analyses.function))
            .get(analyses.function, counted.start);
        let [least, most] =
            [start.max, start.min].map(|it| counted.test.times_passed(analyses.function, it));
        let is_allowed =
            !matches!(analyses.function[counted.blocks[0]].unroll, Some(Unroll::Times(0 | 1)));
        least.zip(most).filter(|it| is_allowed && it.1 as usize * counted.size <= WHOLE_BUDGET)
    });
    for (counted, (least, most)) in &plans {
        Transformation::RangeUnrolling.fired();
        let header = counted.blocks[0];
        counted.write(function, true, |function| {
            (0..*most).rfold(header, |next, trip| {
                let copy = duplicate(function, &counted.blocks, (header, next));
                if trip < *least {
                    return copy;
                }
                let ahead = loops::forwarder(function, header);
                counted.enter_if_passed(function, ahead, 1, copy);
                ahead
            })
        });
    }
    !plans.is_empty()
}

/// Says whether there were any.
pub fn unroll_in_part(function: &mut Function, context: Context) -> bool {
    let plans = plan(function, context, trips_at_once);
    for &(ref counted, count) in &plans {
        Transformation::PartialUnrolling.fired();
        let header = counted.blocks[0];
        let times = function
            .as_signed(counted.start)
            .and_then(|it| counted.test.times_passed(function, it));
        let is_exact = times.is_some_and(|times| times % count == 0);
        counted.write(function, is_exact, |function| {
            let ahead = loops::forwarder(function, header);
            let copies = (0..count)
                .fold(ahead, |next, _| duplicate(function, &counted.blocks, (header, next)));
            counted.enter_if_passed(function, ahead, if is_exact { 1 } else { count }, copies);
            ahead
        });
    }
    !plans.is_empty()
}

fn plan<T>(
    function: &mut Function,
    context: Context,
    decide: impl Fn(&Analyses, &Counted) -> Option<T>,
) -> Vec<(Counted, T)> {
    if loops::add_preheaders(function).1.loops.is_empty() {
        return Vec::new();
    }
    let analyses = &Analyses::new(function, context.is_entry);
    let counted = flow::innermost(analyses.loops()).filter_map(|id| Counted::find(analyses, id));
    counted.filter_map(|counted| decide(analyses, &counted).map(|plan| (counted, plan))).collect()
}

/// A loop that only its counter ends.
struct Counted {
    preheader: Block,
    /// The header first.
    blocks: Vec<Block>,
    test: ExitTest,
    /// The counter's place among the header's parameters, and its first value.
    position: usize,
    start: Value,
    size: usize,
}

impl Counted {
    fn find(analyses: &Analyses, id: Loop) -> Option<Self> {
        let (function, cfg, data) = (analyses.function, analyses.cfg(), &analyses.loops()[id]);
        let nodes = || analyses.insts_of(id).map(|inst| &function[inst]);
        // Lanes that must work together would end up in different copies.
        let is_plain = |node: &Node| {
            node.op.is_pure()
                || matches!(node.op, Op::Load { .. } | Op::Store { .. } | Op::Atomic(..))
        };
        nodes().all(is_plain).then_some(())?;
        let counters =
            Inductions::new(function, cfg, data.header, |step| !analyses.is_defined_in(id, step));
        let test = ExitTest::find(analyses, id, &counters)
            .filter(|test| flow::runs_in_every_trip(cfg, data.header, test.exiting))?;
        let preheader = flow::preheader(function, cfg, data.header)?;
        let position =
            function[data.header].params.iter().position(|&it| it == test.counter.value)?;
        let start = function[preheader].terminator.edges()[0].args[position];
        let size = data.blocks.len() + nodes().map(instructions).sum::<usize>();
        Some(Self { preheader, blocks: data.blocks.clone(), test, position, start, size })
    }

    /// Enters what `copies` makes, in place of the loop. It sees the blocks without their way out, so all values still
    /// leave through the old loop. That leaves at once if it `is_last`.
    fn write(
        &self,
        function: &mut Function,
        is_last: bool,
        copies: impl FnOnce(&mut Function) -> Block,
    ) {
        let (header, exiting) = (self.blocks[0], self.test.exiting);
        let branch = function[exiting].terminator.clone();
        let stays = usize::from(!self.blocks.contains(&branch.edges()[0].to));
        let [stay, leave] =
            [stays, 1 - stays].map(|edge| Terminator::Jump(branch.edges()[edge].clone()));
        function[header].unroll = None;
        function[exiting].terminator = stay;
        let first = copies(function);
        function[self.preheader].terminator.redirect(header, first);
        function[exiting].terminator = if is_last { leave } else { branch };
        function[header].unroll = Some(Unroll::Times(1));
    }

    /// Ends a block that has the header's parameters: on to `copies` if the test passes so often, or else to the loop.
    fn enter_if_passed(&self, function: &mut Function, block: Block, times: i64, copies: Block) {
        let state = function[block].params.clone();
        let builder = &mut Builder::new(function, block);
        let passes = self.test.passes(builder, state[self.position], times);
        builder.branch(passes, Edge::new(copies, &state), Edge::new(self.blocks[0], &state));
    }
}

/// `None` if the loop is best left as it is.
fn trips_at_once(analyses: &Analyses, &Counted { ref blocks, size, .. }: &Counted) -> Option<i64> {
    let function = analyses.function;
    let deters_assembler = |node: &Node| match node.op {
        Op::Load { .. } => function.ty(node.args[0]).space() == Some(AddressSpace::Local),
        _ => !node.op.is_pure(),
    };
    let is_left_rolled =
        blocks.len() <= 2 && function.insts_in(blocks).any(|it| deters_assembler(&function[it]));
    // The trips that are left over wait for their loads one by one.
    let loads = function
        .insts_in(blocks)
        .any(|it| function[it].op.is_load() && is_global(function, function[it].args[0]));
    let fits = |&count: &usize| {
        (count <= 4 || !loads)
            && count * size
                <= if count == 4 && is_left_rolled { MEMORY_BUDGET } else { SIZE_BUDGET }
    };
    let count = match function[blocks[0]].unroll {
        Some(Unroll::Times(asked)) => (asked as usize).min(ASKED_BUDGET / size),
        _ => COUNTS.into_iter().find(fits)?,
    };
    (count > 1).then_some(MOST_TRIPS.min(count as i64))
}

/// Roughly how many a node becomes.
fn instructions(node: &Node) -> usize {
    let each = match node.op {
        Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc | Cast::Bitcast) => 0,
        Op::PtrAdd | Op::Splat | Op::Build | Op::Extract | Op::Shuffle(_) => 0,
        Op::Load { .. } | Op::Store { .. } => return 1,
        Op::Binary(op) if op.is_division() || op == BinaryOp::FDiv => 4,
        _ => 1,
    };
    each * usize::from(node.ty.lanes)
}
