//! Flags the loads of memory that stays as it is while a kernel runs.

use oxcl_analysis::Analyses;
use oxcl_analysis::effects::Footprint;
use oxcl_ir::*;

use crate::Context;

pub(crate) fn mark_loads(function: &mut Function, context: Context) {
    if !context.is_entry {
        return;
    }
    let analyses = Analyses::new(function, true);
    let footprint = Footprint::of(function, analyses.roots(), function.insts());
    let is_invariant = |&inst: &Value| {
        let node = &function[inst];
        node.op.is_load()
            && !node.has_effect()
            && footprint.never_changes(function, analyses.roots(), node.args[0])
    };
    for inst in function.insts().filter(is_invariant).collect::<Vec<_>>() {
        function[inst].flags |= Flags::INVARIANT;
    }
}
