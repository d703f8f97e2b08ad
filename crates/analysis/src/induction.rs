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

/// What a value gains in each trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    Constant(i64),
    /// The same each time, but not known.
    Invariant,
}

/// How many operations of one value are looked through.
const FUEL: u32 = 48;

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

    /// Of an integer or pointer, as long as nothing wraps.
    pub fn gain(
        &self,
        function: &Function,
        value: Value,
        is_invariant: &impl Fn(Value) -> bool,
    ) -> Option<Gain> {
        self.gain_within(function, value, is_invariant, &mut { FUEL })
    }

    fn gain_within(
        &self,
        function: &Function,
        value: Value,
        is_invariant: &impl Fn(Value) -> bool,
        fuel: &mut u32,
    ) -> Option<Gain> {
        use Gain::*;
        if is_invariant(value) {
            return Some(Constant(0));
        }
        if let Some(induction) = self.iter().find(|induction| induction.value == value) {
            return Some(function.as_signed(induction.step).map_or(Invariant, Constant));
        }
        *fuel = fuel.checked_sub(1)?;
        let node = &function[value];
        let mut of =
            |index: usize| self.gain_within(function, node.args[index], is_invariant, fuel);
        let times = |gain: Gain, factor: Option<i64>| match (gain, factor) {
            (Constant(gain), Some(factor)) => Constant(gain.wrapping_mul(factor)),
            _ => Invariant,
        };
        let plus = |a: Gain, b: Gain| {
            if let (Constant(a), Constant(b)) = (a, b) {
                Constant(a.wrapping_add(b))
            } else {
                Invariant
            }
        };
        let constant = |index: usize| function.as_signed(node.args[index]);
        Some(match node.op {
            Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc | Cast::Space) => of(0)?,
            Op::Binary(BinaryOp::Add) | Op::PtrAdd => plus(of(0)?, of(1)?),
            Op::Binary(BinaryOp::Sub) => plus(of(0)?, times(of(1)?, Some(-1))),
            Op::Binary(BinaryOp::Mul) if is_invariant(node.args[1]) => times(of(0)?, constant(1)),
            Op::Binary(BinaryOp::Mul) if is_invariant(node.args[0]) => times(of(1)?, constant(0)),
            Op::Binary(BinaryOp::Shl) if is_invariant(node.args[1]) => {
                times(of(0)?, constant(1).map(|count| 1_i64.unbounded_shl(count as u32)))
            }
            _ => return None,
        })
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
