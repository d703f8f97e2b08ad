//! The test of a loop that only its counter ends, and whether several trips in a row will pass it.

use oxcl_analysis::induction::{Induction, Inductions};
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::BinaryOp::{Add, And, Mul, Sub};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

/// That one test can decide for.
pub const MOST_TRIPS: i64 = 32;
/// With a step below this, so many trips move by less than 2^31.
pub const FARTHEST_STEP: i64 = 1 << 26;

/// The loop goes on while `cast(counter + offset) predicate bound`.
pub struct ExitTest {
    /// The block that it ends.
    pub exiting: Block,
    pub counter: Induction,
    /// With the flags of its addition.
    offset: Option<(Value, Flags)>,
    cast: Option<Cast>,
    predicate: Predicate,
    pub bound: Value,
    /// The branch, if that ends the trip.
    pub at_end: Option<Terminator>,
}

impl ExitTest {
    pub fn find(analyses: &Analyses, id: Loop, counters: &Inductions) -> Option<Self> {
        let (function, nest) = (analyses.function, analyses.loops());
        let [exiting] = flow::exiting_blocks(function, nest, id).collect::<Vec<_>>()[..] else {
            return None;
        };
        let branch @ Terminator::Branch(condition, edges) = &function[exiting].terminator else {
            return None;
        };
        let Node { op: Op::Compare(mut predicate), ref args, .. } = function[*condition] else {
            return None;
        };
        let is_invariant = |value| !analyses.is_defined_in(id, value);
        let (mut tested, mut bound) = (args[0], args[1]);
        if is_invariant(tested) {
            (tested, bound, predicate) = (bound, tested, predicate.swapped());
        }
        if !nest.contains(id, edges[0].to) {
            predicate = predicate.negated()?;
        }
        let (mut cast, mut offset) = (None, None);
        if let Op::Cast(extension @ (Cast::SExt | Cast::ZExt)) = function[tested].op {
            (tested, cast) = (function[tested].args[0], Some(extension));
        }
        if let (Op::Binary(Add), &[a, b]) = (&function[tested].op, &function[tested].args[..]) {
            let (rest, added) = if is_invariant(a) { (b, a) } else { (a, b) };
            (tested, offset) = (rest, Some((added, function[tested].flags)));
        }
        let counter = counters.iter().find(|counter| counter.value == tested)?;
        let step = function.as_signed(counter.step);
        let suits = match predicate {
            Predicate::SLt | Predicate::SLe | Predicate::ULt | Predicate::ULe => {
                step.is_none_or(|it| it > 0)
            }
            Predicate::SGt | Predicate::SGe | Predicate::UGt | Predicate::UGe => {
                step.is_some_and(|it| it < 0)
            }
            _ => predicate == Predicate::Ne && step == Some(1) && cast.is_none(),
        };
        let is_near = step.is_none_or(|it| it.unsigned_abs() < FARTHEST_STEP as u64);
        let is_word =
            [tested, bound].iter().all(|&it| [Type::I32, Type::I64].contains(&function.ty(it)));
        let at_end = edges.iter().any(|edge| edge.to == nest[id].header).then(|| branch.clone());
        (suits
            && is_near
            && is_word
            && is_invariant(bound)
            && offset.is_none_or(|it| is_invariant(it.0)))
        .then_some(Self { exiting, counter, offset, cast, predicate, bound, at_end })
    }

    /// Whether it passes so many times in a row, from this value of the counter on. It is sure to be made once.
    pub fn passes(&self, builder: &mut Builder, counter: Value, times: i64) -> Value {
        use Predicate::*;
        let (step, ty) = (self.counter.step, builder.ty(counter));
        let first = self.offset.map_or(counter, |(offset, flags)| {
            builder.flagged(Op::Binary(Add), ty, &[counter, offset], flags)
        });
        if self.predicate == Ne {
            let distance = builder.binary(Sub, self.bound, first);
            return builder.compare_imm(UGe, distance, times);
        }
        let rises = matches!(self.predicate, SLt | SLe | ULt | ULe);
        let before = |is_signed: bool| match (rises, is_signed) {
            (true, true) => SLe,
            (true, false) => ULe,
            (false, true) => SGe,
            (false, false) => UGe,
        };
        // The first decides for all against a nearer bound, if that does not wrap. Only this test changes in the loop.
        let (span, wide) = (builder.binary_imm(Mul, step, times - 1), builder.ty(self.bound));
        let wide_span = builder.cast(Cast::SExt, span, wide);
        let limit = builder.binary(Sub, self.bound, wide_span);
        let is_signed = matches!(self.predicate, SLt | SLe | SGt | SGe);
        let mut holds = builder.compare(before(is_signed), limit, self.bound);
        if times > 1 && builder.function.as_const(step).is_none() {
            let is_near = builder.compare_imm(ULt, step, FARTHEST_STEP);
            holds = builder.binary(And, holds, is_near);
        }
        if let Some(cast) = self.cast.filter(|_| times > 1) {
            let least = if cast == Cast::SExt { i32::MIN.into() } else { 0 };
            let edge = builder.int(ty, least - i64::from(rises));
            let edge = builder.binary(Sub, edge, span);
            let has_room = builder.compare(before(cast == Cast::SExt), first, edge);
            holds = builder.binary(And, holds, has_room);
        }
        let first = self.cast.map_or(first, |cast| builder.cast(cast, first, wide));
        let is_inside = builder.compare(self.predicate, first, limit);
        builder.binary(And, holds, is_inside)
    }

    /// How often it passes from a small value of the counter on, if constants decide that.
    pub fn times_passed(&self, function: &Function, counter: i64) -> Option<i64> {
        let small = |number: &i64| (0..1 << 29).contains(number);
        let constant = |value| function.as_signed(value).filter(small);
        let first =
            Some(counter).filter(small)? + self.offset.map_or(Some(0), |it| constant(it.0))?;
        let (step, bound) = (constant(self.counter.step)?, constant(self.bound)?);
        let end = match self.predicate {
            Predicate::SLt | Predicate::ULt => bound,
            Predicate::SLe | Predicate::ULe => bound + 1,
            Predicate::Ne if first <= bound => bound,
            _ => return None,
        };
        Some(((end - first).max(0) + step - 1) / step)
    }
}
