//! Marks the counters that the back end should take as they stand.

use oxcl_analysis::flow::{analyse, innermost};
use oxcl_analysis::induction::{Induction, Inductions};
use oxcl_ir::*;

const FEW_ACCESSES: usize = 8;

/// Keeps strength reduction off the loops with many accesses. It would take longer over them than
/// over all the rest, and save little.
pub fn hide_counters(function: &mut Function) {
    let (cfg, nest) = analyse(function);
    for data in innermost(&nest).map(|id| &nest[id]) {
        let insts = data.blocks.iter().flat_map(|&block| &function[block].insts);
        if insts.filter(|&&inst| function[inst].op.is_load() || function[inst].has_effect()).count()
            <= FEW_ACCESSES
        {
            continue;
        }
        for Induction { next, .. } in Inductions::new(function, &cfg, data.header, |_| true).iter()
        {
            if function[next].op == Op::Binary(BinaryOp::Add) && !function.ty(next).is_vector() {
                function[next].flags |= Flags::OPAQUE;
            }
        }
    }
}
