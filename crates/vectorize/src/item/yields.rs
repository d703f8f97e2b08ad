//! Makes a loop that may wait yield now and then to the rest of its group, which gives sub-groups independent progress.

use oxcl_analysis::Analyses;
use oxcl_analysis::calls::Summaries;
use oxcl_analysis::progress::{Wait, waits};
use oxcl_ir::*;
use oxcl_passes::reducible::make_reducible;

/// The trips from one yield to the next. Most such loops end sooner, and never pay for one.
const PATIENCE: i64 = 64;

pub fn insert(item: &mut Function, callees: &Summaries) {
    make_reducible(item);
    for Wait { header, .. } in waits(&Analyses::new(item, true), callees) {
        let cfg = cfg::Cfg::new(item);
        let old = std::mem::take(&mut item[header].insts);
        let terminator = std::mem::take(&mut item[header].terminator);
        let builder = &mut Builder::new(item, header);
        let (trips, zero) =
            (builder.function.add_param(header, Type::I32), builder.zero(Type::I32));
        let next = builder.binary_imm(BinaryOp::Add, trips, 1);
        let phase = builder.binary_imm(BinaryOp::And, next, PATIENCE - 1);
        let is_due = builder.compare_imm(Predicate::Eq, phase, 0);
        let pause = |builder: &mut Builder| {
            builder.inst(Op::Yield, Type::VOID, &[]);
            Values::new()
        };
        builder.if_else(is_due, pause, |_| Values::new());
        builder.function[builder.block].insts = old;
        builder.terminate(terminator);
        let rest = builder.block;
        let mut sources = cfg.predecessors(header).to_vec();
        sources.dedup();
        for from in sources {
            let edges = item[if from == header { rest } else { from }].terminator.edges_mut();
            for edge in edges.iter_mut().filter(|edge| edge.to == header) {
                edge.args.push(if cfg.dominates(header, from) { next } else { zero });
            }
        }
    }
}
