//! Rewrites of conversions.

use Cast::*;
use oxcl_ir::*;

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn fold_cast(&mut self, cast: Cast, node: &Node) -> Option<Value> {
        let (a, to) = (node.args[0], node.ty);
        let from = self.function.ty(a);
        if from == to {
            return Some(a);
        }
        match (cast, self.function.as_const(a)) {
            (Bitcast | Trunc | Space, Some(Const::Undef)) => {
                return Some(self.function.constant(to, Const::Undef));
            }
            (Space, Some(Const::Null)) => return Some(self.function.constant(to, Const::Null)),
            _ => {}
        }
        if let Some(folded) =
            self.as_cast(a).and_then(|(first, source)| self.fold_pair(first, cast, source, node))
        {
            return Some(folded);
        }
        let range = self.range(a);
        let is_small_int = from.is_int() && from.bits() <= 64;
        match cast {
            Trunc => self.narrow_integer(a, to),
            // One spelling lets the two be shared, and addresses look through this one.
            ZExt if is_small_int && from.bits() == 32 && range.is_non_negative() => {
                Some(self.cast(SExt, a, to))
            }
            UiToFp if is_small_int && range.is_non_negative() => {
                Some(self.emit(Op::Cast(SiToFp), to, &[a], node.flags))
            }
            SiToFp if from.bits() == 64 && range.fits(Type::I32) => {
                let narrow = self.cast(Trunc, a, from.with_scalar(Scalar::I32));
                Some(self.emit(Op::Cast(SiToFp), to, &[narrow], node.flags))
            }
            FpTrunc => self.narrow_float(a, to),
            _ => None,
        }
    }

    /// `second(first(source))`
    fn fold_pair(
        &mut self,
        first: Cast,
        second: Cast,
        source: Value,
        node: &Node,
    ) -> Option<Value> {
        let (from, middle, to) =
            (self.function.ty(source), self.function.ty(node.args[0]), node.ty);
        let range = self.range(source);
        Some(match (first, second) {
            (PtrToInt, IntToPtr) | (IntToPtr, PtrToInt) | (FpExt, FpTrunc) | (Space, Space)
                if from == to =>
            {
                source
            }
            (Bitcast, Bitcast) if from == to || from.bits() != 0 || to.bits() != 0 => {
                self.cast(Bitcast, source, to)
            }
            (Trunc, Trunc) | (FpExt, FpExt) | (ZExt, ZExt | SExt) | (SExt, SExt) => {
                self.cast(first, source, to)
            }
            (ZExt | SExt, Trunc) => {
                self.cast(if from.bits() > to.bits() { Trunc } else { first }, source, to)
            }
            (Trunc, SExt | ZExt)
                if from.bits() <= 64
                    && range.fits(middle)
                    && (second == SExt || range.is_non_negative()) =>
            {
                self.cast(if from.bits() > to.bits() { Trunc } else { SExt }, source, to)
            }
            (Trunc, ZExt) if from == to && to.bits() <= 32 => {
                self.binary_imm(BinaryOp::And, source, middle.truncate(u64::MAX), Flags::empty())
            }
            _ => return None,
        })
    }

    /// Does wide arithmetic whose high bits are dropped in the narrow type instead.
    fn narrow_integer(&mut self, value: Value, to: Type) -> Option<Value> {
        use BinaryOp::*;
        let node = &self.function[value];
        let Op::Binary(op) = node.op else { return None };
        let (a, b) = (node.args[0], node.args[1]);
        let is_modular = match op {
            Add | Sub | Mul | And | Or | Xor => true,
            Shl => self.function.as_bits(b).is_some_and(|count| count < to.bits().into()),
            _ => false,
        };
        // Arithmetic whose whole result is wanted too would be done twice.
        let is_id = node.ty.bits() == 64 && self.range(value).fits(to);
        let is_free = |arg: Value| {
            let is_widened = matches!(self.as_cast(arg), Some((ZExt | SExt, source)) if self.function.ty(source).bits() <= to.bits());
            is_widened || self.function.as_const(arg).is_some()
        };
        let is_step = op == Add
            && [a, b].iter().any(|&arg| is_free(arg) && self.function.as_const(arg).is_none());
        (is_modular && to.bits() >= 32 && (is_id || is_free(a) && is_free(b) || is_step)).then(
            || {
                let [a, b] = [a, b].map(|arg| self.cast(Trunc, arg, to));
                self.binary(op, a, b)
            },
        )
    }

    /// One operation on floats, done in double and rounded back, equals the operation in float.
    fn narrow_float(&mut self, value: Value, to: Type) -> Option<Value> {
        let Node { op: op @ Op::Binary(_), args, flags, .. } = self.function[value].clone() else {
            return None;
        };
        if to.scalar != Scalar::F32 {
            return None;
        }
        let [a, b] = [args[0], args[1]].map(|arg| match self.as_cast(arg) {
            Some((FpExt, source)) => (self.function.ty(source) == to).then_some(source),
            _ => self.exact_float(to, self.as_float(arg)?),
        });
        Some(self.emit(op, to, &[a?, b?], flags - Flags::RELAXED - Flags::APPROXIMATE))
    }
}
