//! Induction variables: the parameters of a loop's header that gain the same step in each trip.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;

use crate::addresses::{Precision, Sum};
use crate::flow::back_edges;

/// `next = value + step`, of integers or of a pointer and bytes.
#[derive(Clone, Copy, Debug)]
pub struct Induction {
    pub value: Value,
    pub next: Value,
    pub step: Value,
}

/// Those of one loop.
pub struct Inductions(Vec<Induction>);

impl Inductions {
    /// Those whose step is a constant.
    pub fn with_constant_steps(function: &Function, cfg: &Cfg, header: Block) -> Self {
        Self::new(function, cfg, header, |step| function.as_signed(step).is_some())
    }

    /// Those whose step `is_invariant`.
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        header: Block,
        is_invariant: impl Fn(Value) -> bool,
    ) -> Self {
        let back = back_edges(function, cfg, header);
        let induction = |(index, &value): (usize, &Value)| {
            let next = back.first()?.args[index];
            let step = match (&function[next].op, &function[next].args[..]) {
                (Op::Binary(BinaryOp::Add) | Op::PtrAdd, &[from, step]) if from == value => step,
                (Op::Binary(BinaryOp::Add), &[step, from]) if from == value => step,
                _ => return None,
            };
            (back.iter().all(|edge| edge.args[index] == next) && is_invariant(step))
                .then_some(Induction { value, next, step })
        };
        Self(function[header].params.iter().enumerate().filter_map(induction).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Induction> {
        self.0.iter().copied()
    }

    pub fn constant_step(&self, function: &Function, value: Value) -> Option<i64> {
        function.as_signed(self.iter().find(|induction| induction.value == value)?.step)
    }

    /// Whether a value is one of them, give or take a constant.
    pub fn counts(&self, function: &Function, value: Value) -> bool {
        let node = &function[value];
        let is_offset = matches!(node.op, Op::Binary(BinaryOp::Add) | Op::PtrAdd)
            && function.as_signed(node.args[1]).is_some();
        self.constant_step(function, if is_offset { node.args[0] } else { value }).is_some()
    }

    /// The bytes by which their constant steps move a pointer in each trip, if they do.
    pub fn advance(&self, function: &Function, pointer: Value) -> Option<i64> {
        let sum = Sum::of(function, pointer, Precision::Low32);
        let parts = sum.terms.iter().map(|term| (term.value, term.scale)).chain([(sum.base, 1)]);
        parts
            .filter_map(|(value, scale)| {
                Some(self.constant_step(function, value)?.saturating_mul(scale))
            })
            .reduce(i64::saturating_add)
    }
}
