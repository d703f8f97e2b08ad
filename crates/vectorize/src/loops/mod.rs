//! Changes to a work-item's innermost loops that pay once they are vectorized.

pub mod cells;
pub mod fission;
pub mod walks;

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use oxcl_passes::addresses::{Precision, Sum};

const FEW_ACCESSES: usize = 8;

/// The loops that hold no other.
fn innermost(nest: &Loops) -> impl Iterator<Item = Loop> {
    let is_leaf =
        |id: &Loop| nest[*id].blocks.iter().all(|&block| nest.innermost(block) == Some(*id));
    nest.loops.keys().filter(is_leaf)
}

/// Keeps LLVM's strength reduction off the loops with many accesses. It would take longer over them than
/// over all the rest, and save little.
pub fn hide_counters(function: &mut Function) {
    let (_, nest) = oxcl_passes::loops::analyse(function);
    for data in innermost(&nest).map(|id| &nest[id]) {
        let insts = data.blocks.iter().flat_map(|&block| &function[block].insts);
        if insts.filter(|&&inst| function[inst].op.is_load() || function[inst].has_effect()).count()
            <= FEW_ACCESSES
        {
            continue;
        }
        let edges = data.blocks.iter().flat_map(|&block| function[block].terminator.edges());
        let carried: Values = edges
            .filter(|edge| edge.to == data.header)
            .flat_map(|edge| edge.args.iter().copied())
            .collect();
        for next in carried {
            if function[next].op == Op::Binary(BinaryOp::Add) && !function.ty(next).is_vector() {
                function[next].flags |= Flags::OPAQUE;
            }
        }
    }
}

/// The parameters of a loop's header that move by a constant in each trip, each with that constant.
pub struct Counters(Vec<(Value, i64)>);

impl Counters {
    pub fn new(function: &Function, cfg: &Cfg, header: Block) -> Self {
        let latches = cfg.predecessors(header).iter().filter(|&&from| cfg.dominates(header, from));
        let edges = latches.flat_map(|&latch| function[latch].terminator.edges());
        let back: Vec<&Edge> = edges.filter(|edge| edge.to == header).collect();
        let counter = |(index, &param): (usize, &Value)| {
            let next = back.first()?.args[index];
            let is_only = back.iter().all(|edge| edge.args[index] == next);
            let (from, step) = plus_constant(function, next);
            (is_only && from == param).then_some((param, step))
        };
        Self(function[header].params.iter().enumerate().filter_map(counter).collect())
    }

    fn step(&self, value: Value) -> Option<i64> {
        self.0.iter().find(|counter| counter.0 == value).map(|counter| counter.1)
    }

    /// Whether a value is a counter, give or take a constant.
    pub fn counts(&self, function: &Function, value: Value) -> bool {
        self.step(plus_constant(function, value).0).is_some()
    }

    /// The bytes by which the counters move a pointer in each trip, if they do.
    pub fn advance(&self, function: &Function, pointer: Value) -> Option<i64> {
        let sum = Sum::of(function, pointer, Precision::Low32);
        let parts = sum.terms.iter().map(|term| (term.value, term.scale)).chain([(sum.base, 1)]);
        parts
            .filter_map(|(value, scale)| Some(self.step(value)?.saturating_mul(scale)))
            .reduce(i64::saturating_add)
    }
}

/// An integer or pointer, as another plus a constant, which may be zero.
fn plus_constant(function: &Function, value: Value) -> (Value, i64) {
    let node = &function[value];
    let is_sum = matches!(node.op, Op::Binary(BinaryOp::Add) | Op::PtrAdd);
    is_sum
        .then(|| Some((node.args[0], function.as_signed(node.args[1])?)))
        .flatten()
        .unwrap_or((value, 0))
}
