//! Rewrites of comparisons and selections.

use Predicate::*;
use oxcl_ir::*;

use super::Simplifier;
use oxcl_analysis::ranges::Range;

impl Simplifier<'_> {
    pub(super) fn fold_compare(
        &mut self,
        mut predicate: Predicate,
        node: &mut Node,
    ) -> Option<Value> {
        if self.function.as_const(node.args[0]).is_some()
            && self.function.as_const(node.args[1]).is_none()
        {
            node.args.swap(0, 1);
            predicate = predicate.swapped();
            node.op = Op::Compare(predicate);
        }
        let (a, b) = (node.args[0], node.args[1]);
        let ty = self.function.ty(a);
        if predicate.is_float() {
            return self.narrow_float_compare(node);
        }
        if a == b && !self.is_undef(a) {
            return Some(self.bits(node.ty, fold::compare(predicate, Type::I8, 0, 0).into()));
        }
        if !(1..=64).contains(&ty.bits()) {
            return None;
        }
        if let Some(c) = self.function.as_bits(b)
            && let Some((condition, if_true, if_false)) = self.as_choice_of_constants(a)
            && self.function.ty(condition) == node.ty
        {
            return Some(
                match [if_true, if_false].map(|bits| fold::compare(predicate, ty, bits, c)) {
                    [true, false] => condition,
                    [false, true] => self.not(condition),
                    [always, _] => self.bits(node.ty, always.into()),
                },
            );
        }
        if ty.is_bool() {
            return None;
        }
        if let (Eq | Ne, Some((Cast::ZExt, p)), Some((Cast::ZExt, q))) =
            (predicate, self.as_cast(a), self.as_cast(b))
            && [p, q].iter().all(|&it| self.function.ty(it).is_bool())
        {
            let differ = self.binary(BinaryOp::Xor, p, q);
            return Some(if predicate == Ne { differ } else { self.not(differ) });
        }
        let (x, y) = (self.range(a), self.range(b));
        if let Some(truth) = decide(predicate, x, y) {
            return Some(self.bits(node.ty, truth.into()));
        }
        // A test of a wide number's bits is one instruction as it stands.
        let tests_bits = self
            .as_binary_imm(a, BinaryOp::And)
            .is_some_and(|(wide, _)| !self.range(wide).fits(Type::I32));
        // Sign extension keeps both the signed and the unsigned order.
        (ty.bits() == 64 && x.fits(Type::I32) && y.fits(Type::I32) && !tests_bits).then(|| {
            let args = [a, b].map(|arg| self.cast(Cast::Trunc, arg, ty.with_scalar(Scalar::I32)));
            self.emit(Op::Compare(predicate), node.ty, &args, node.flags)
        })
    }

    /// A value that is one of two constants: the condition, and what it is when that is true and false.
    fn as_choice_of_constants(&self, value: Value) -> Option<(Value, u64, u64)> {
        let node = &self.function[value];
        let from_bool = node.args.first().is_some_and(|&arg| self.function.ty(arg).is_bool());
        match node.op {
            _ if node.ty.is_bool() => Some((value, 1, 0)),
            Op::Cast(Cast::ZExt) if from_bool => Some((node.args[0], 1, 0)),
            Op::Cast(Cast::SExt) if from_bool => {
                Some((node.args[0], node.ty.truncate(u64::MAX), 0))
            }
            Op::Select => Some((
                node.args[0],
                self.function.as_bits(node.args[1])?,
                self.function.as_bits(node.args[2])?,
            )),
            _ => None,
        }
    }

    fn narrow_float_compare(&mut self, node: &Node) -> Option<Value> {
        let (Cast::FpExt, a) = self.as_cast(node.args[0])? else { return None };
        let narrow = self.function.ty(a);
        let b = self.exact_float(narrow, self.as_float(node.args[1])?)?;
        (narrow.scalar == Scalar::F32)
            .then(|| self.emit(node.op.clone(), node.ty, &[a, b], node.flags))
    }

    pub(super) fn fold_select(&mut self, node: &mut Node) -> Option<Value> {
        if let Some(opposite) = self.negation_of(node.args[0]) {
            node.args[0] = opposite;
            node.args.swap(1, 2);
        }
        let condition = node.args[0];
        for arm in [1, 2] {
            let inner = &self.function[node.args[arm]];
            if inner.op == Op::Select && inner.args[0] == condition {
                node.args[arm] = inner.args[arm];
            }
        }
        let (a, b, ty) = (node.args[1], node.args[2], node.ty);
        if let Some(truth) = self.truth(condition) {
            return Some(if truth { a } else { b });
        }
        if a == b || self.is_undef(b) {
            return Some(a);
        }
        if self.is_undef(a) {
            return Some(b);
        }
        if self.function.ty(condition) == ty {
            return self.select_as_logic(condition, a, b);
        }
        if let Some(joined) = self.choose_count(condition, a, b) {
            return Some(joined);
        }
        let Node { op: Op::Compare(predicate), args, .. } = &self.function[condition] else {
            return None;
        };
        let predicate = [(*predicate, [a, b]), (predicate.swapped(), [b, a])]
            .into_iter()
            .find(|way| args[..] == way.1)?
            .0;
        let op = match predicate {
            _ if !ty.is_int() => return None,
            SLt | SLe => BinaryOp::SMin,
            SGt | SGe => BinaryOp::SMax,
            ULt | ULe => BinaryOp::UMin,
            UGt | UGe => BinaryOp::UMax,
            _ => return None,
        };
        Some(self.binary(op, a, b))
    }

    /// A chain of choices among shifts of the same two words, as one shift. Its count is worked out once for all the
    /// words that are aligned alike.
    fn choose_count(&mut self, condition: Value, first: Value, rest: Value) -> Option<Value> {
        let (second, onward) = match self.function[rest] {
            Node { op: Op::Select, ref args, .. } => (args[1], Some((args[0], args[2]))),
            _ => (rest, None),
        };
        let (a, b, ty) = (&self.function[first], &self.function[second], self.function.ty(first));
        let shift = Op::Intrinsic(Intrinsic::FunnelLeft);
        let is_like = |(other, _)| self.function.ty(other) == self.function.ty(condition);
        if a.op != shift
            || b.op != shift
            || a.args[..2] != b.args[..2]
            || !onward.is_none_or(is_like)
        {
            return None;
        }
        let (high, low, counts) = (a.args[0], a.args[1], [condition, a.args[2], b.args[2]]);
        let count = self.emit(Op::Select, ty, &counts, Flags::empty());
        let shifted = self.emit(shift, ty, &[high, low, count], Flags::empty());
        let Some((other, last)) = onward else { return Some(shifted) };
        let either = self.binary(BinaryOp::Or, condition, other);
        Some(self.emit(Op::Select, ty, &[either, shifted, last], Flags::empty()))
    }

    fn select_as_logic(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let known = |value, same: u64| {
            if value == condition { Some(same) } else { self.function.as_bits(value) }
        };
        let (op, negate, other) = match (known(a, 1), known(b, 0)) {
            (Some(1), _) => (BinaryOp::Or, false, b),
            (_, Some(0)) => (BinaryOp::And, false, a),
            (Some(_), _) => (BinaryOp::And, true, b),
            (_, Some(_)) => (BinaryOp::Or, true, a),
            (None, None) => return None,
        };
        let condition = if negate { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }
}

fn decide(predicate: Predicate, x: Range, y: Range) -> Option<bool> {
    let either = |always: bool, never: bool| (always || never).then_some(always);
    match predicate {
        Eq | Ne => (x.max < y.min || y.max < x.min).then_some(predicate == Ne),
        ULt if y.min == 0 && y.max == 0 => Some(false),
        ULt | ULe | UGt | UGe if !(x.is_non_negative() && y.is_non_negative()) => None,
        SLt | ULt => either(x.max < y.min, x.min >= y.max),
        SLe | ULe => either(x.max <= y.min, x.min > y.max),
        _ => decide(predicate.swapped(), y, x),
    }
}
