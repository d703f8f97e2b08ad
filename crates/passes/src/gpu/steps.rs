//! Helps the code generator and the assembler to unroll the loops that are not in [batches](super::batch).

use oxcl_analysis::addresses::Sum;
use oxcl_analysis::flow::analyse;
use oxcl_analysis::induction::Inductions;
use oxcl_ir::*;

use crate::addresses::normalize;

const LONGEST_BODY: usize = 60;
const TRIPS: u32 = 4;

/// The code generator unrolls only the shortest loops by itself, and the assembler only those that just read global memory.
fn is_left_rolled(function: &Function, blocks: &[Block]) -> bool {
    let nodes =
        || blocks.iter().flat_map(|&block| &function[block].insts).map(|&inst| &function[inst]);
    let deters_assembler = |node: &Node| match node.op {
        Op::Load { .. } => function.ty(node.args[0]).space() == Some(AddressSpace::Local),
        _ => !node.op.is_pure(),
    };
    blocks.len() <= 2
        && (16..=LONGEST_BODY).contains(&nodes().count())
        && nodes()
            .all(|node| node.op.is_pure() || matches!(node.op, Op::Load { .. } | Op::Store { .. }))
        && nodes().any(deters_assembler)
}

/// Adds a loop's counter to a global address last. In 32 bits, its steps would be hidden inside the sum, and the assembler
/// could neither join the accesses of several iterations nor issue them early.
pub fn expose_steps(function: &mut Function) {
    let (cfg, loops) = analyse(function);
    let mut counters = EntitySet::new();
    for data in loops.loops.values().filter(|data| data.blocks.len() <= 2) {
        if is_left_rolled(function, &data.blocks) {
            function[data.header].unroll.get_or_insert(Unroll::Times(TRIPS));
        }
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
