//! Programs written for NVIDIA's GPUs take a warp to run in lockstep, and put only a fence between its accesses to
//! local memory. Lanes may drift apart since Volta, so those that will reach such a fence wait there for each other.

use oxcl_analysis::calls::Summaries;
use oxcl_ir::*;

pub fn meet_at_local_fences(module: &mut Module) {
    let is_local_fence = |node: &Node| matches!(node.op, Op::Fence(_, _, Fenced::LOCAL));
    let has_fence =
        |function: &Function| function.insts().any(|inst| is_local_fence(&function[inst]));
    if !module.functions.values().any(has_fence) {
        return;
    }
    // A lane that holds a lock must not wait for those that want it.
    let summaries = Summaries::new(module);
    if module.functions.keys().any(|id| summaries[id].breaks_lockstep) {
        return;
    }
    for function in module.functions.values_mut().filter(|function| has_fence(function)) {
        function.rewrite(|builder, inst| {
            if is_local_fence(&builder.function[inst]) {
                let always = builder.bool(true);
                let lanes = builder.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I64, &[always]);
                let lanes = builder.cast(Cast::Trunc, lanes, Type::I32);
                builder.inst(
                    oxcl_ptx::native("bar.warp.sync", Type::VOID, false),
                    Type::VOID,
                    &[lanes],
                );
            }
            Rewrite::Keep
        });
    }
}
