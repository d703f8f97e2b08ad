//! Helps the loads of several iterations overlap, above all in loops that LLVM cannot count, such as those that
//! stride over the grid.

use oxcl_analysis::addresses::Sum;
use oxcl_analysis::flow::{analyse, preheader};
use oxcl_analysis::induction::Inductions;
use oxcl_ir::*;
use oxcl_passes::addresses::normalize;
use oxcl_passes::loops::add_preheaders;
use oxcl_passes::loops::runtime_unroll::{ITERATIONS, StraightLoop};

const LONGEST_BODY: usize = 60;

pub fn overlap_loads(function: &mut Function) {
    let (cfg, loops) = add_preheaders(function);
    for data in loops.loops.values() {
        let insts = || data.blocks.iter().flat_map(|&block| &function[block].insts);
        if insts().count() <= LONGEST_BODY
            && insts().any(|&inst| function[inst].flags.contains(Flags::INVARIANT))
            && function[data.header].unroll.is_none()
            && let Some(before) = preheader(function, &cfg, data.header)
            && let Some(chain) = StraightLoop::find(function, &data.blocks)
            && chain.has_variable_step(function)
        {
            chain.unroll(function, before);
        } else if is_left_rolled(function, &data.blocks) {
            function[data.header].unroll.get_or_insert(Unroll::Times(ITERATIONS as u32));
        }
    }
    expose_steps(function);
}

/// LLVM unrolls only the shortest loops by itself, and the driver only those that just read global memory.
fn is_left_rolled(function: &Function, blocks: &[Block]) -> bool {
    let nodes =
        || blocks.iter().flat_map(|&block| &function[block].insts).map(|&inst| &function[inst]);
    let deters_driver = |node: &Node| match node.op {
        Op::Load { .. } => function.ty(node.args[0]).space() == Some(AddressSpace::Local),
        _ => !node.op.is_pure(),
    };
    blocks.len() <= 2
        && (16..=LONGEST_BODY).contains(&nodes().count())
        && nodes()
            .all(|node| node.op.is_pure() || matches!(node.op, Op::Load { .. } | Op::Store { .. }))
        && nodes().any(deters_driver)
}

/// Adds a loop's counter to a global address last. In 32 bits, its steps would be hidden inside the sum, and the driver
/// could neither join the accesses of several iterations nor issue them early.
fn expose_steps(function: &mut Function) {
    let (cfg, loops) = analyse(function);
    let mut counters = EntitySet::new();
    for data in loops.loops.values().filter(|data| data.blocks.len() <= 2) {
        let inductions = Inductions::with_constant_steps(function, &cfg, data.header);
        counters.extend(inductions.iter().map(|induction| induction.value));
    }
    if !counters.is_empty() {
        let steps = |_, space: AddressSpace, sum: &Sum| {
            space != AddressSpace::Local
                && space != AddressSpace::Private
                && sum.terms.iter().any(|term| counters.contains(term.value))
        };
        normalize(function, steps, |value| counters.contains(value));
    }
}
