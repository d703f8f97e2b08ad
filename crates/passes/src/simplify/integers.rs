//! Algebra on integers, `bool`s and pointers.

use BinaryOp::*;
use oxcl_ir::*;

use super::{Simplifier, WRAP_FLAGS};

impl Simplifier<'_> {
    pub(super) fn fold_integer(&mut self, op: BinaryOp, node: &mut Node) -> Option<Value> {
        let (a, b, ty) = (node.args[0], node.args[1], node.ty);
        if ty.bits() > 64 {
            return None;
        }
        if a == b {
            match op {
                And | Or | SMin | SMax | UMin | UMax => return Some(a),
                Sub | Xor => return Some(self.bits(ty, 0)),
                _ => {}
            }
        }
        if let Some(constant) = self.function.as_bits(b)
            && let Some(folded) = self.fold_with_constant(op, node, constant)
        {
            return Some(folded);
        }
        if ty.is_bool() {
            let opposite = self.negation_of(a) == Some(b) || self.negation_of(b) == Some(a);
            return if opposite {
                Some(self.bits(ty, (op != And).into()))
            } else {
                self.join_bit_tests(op, a, b)
            };
        }
        if self.ranges.without_wrap(self.function, node).is_some() {
            node.flags |= Flags::NSW;
        }
        if matches!(op, Or | Xor | Add)
            && let Some(joined) = self.as_funnel(a, b).or_else(|| self.as_funnel(b, a))
        {
            return Some(joined);
        }
        let (x, y) = (self.range(a), self.range(b));
        let non_negative = x.is_non_negative() && y.is_non_negative();
        match op {
            Sub => self
                .as_binary(a, Add)
                .and_then(|(p, q)| (p == b).then_some(q).or((q == b).then_some(p))),
            URem | SRem if self.powers.contains(b) && (op == URem || x.is_non_negative()) => {
                crate::Transformation::RemainderByPowerOfTwo.fired();
                let mask = self.binary_imm(Add, b, u64::MAX, Flags::empty());
                Some(self.binary(And, a, mask))
            }
            SDiv if non_negative => Some(self.binary(UDiv, a, b)),
            SRem if non_negative => Some(self.binary(URem, a, b)),
            AShr if x.is_non_negative() => Some(self.binary(LShr, a, b)),
            UDiv if non_negative && x.max < y.min => Some(self.bits(ty, 0)),
            URem if non_negative && x.max < y.min => Some(a),
            UDiv | URem
                if non_negative && ty.bits() == 64 && x.fits(Type::I32) && y.fits(Type::I32) =>
            {
                let narrow = ty.with_scalar(Scalar::I32);
                let [a, b] = [a, b].map(|value| self.cast(Cast::Trunc, value, narrow));
                let result = self.binary(op, a, b);
                Some(self.cast(Cast::ZExt, result, ty))
            }
            SMin | SMax | UMin | UMax if non_negative || matches!(op, SMin | SMax) => {
                let (low, high) =
                    (x.max <= y.min).then_some((a, b)).or((y.max <= x.min).then_some((b, a)))?;
                Some(if matches!(op, SMin | UMin) { low } else { high })
            }
            // Logic on widened conditions stays on the conditions.
            And | Or | Xor => {
                let ((cast, p), (other, q)) = (self.as_cast(a)?, self.as_cast(b)?);
                (cast == other
                    && matches!(cast, Cast::ZExt | Cast::SExt)
                    && [p, q].iter().all(|&v| self.function.ty(v).is_bool()))
                .then(|| {
                    let both = self.binary(op, p, q);
                    self.cast(cast, both, ty)
                })
            }
            _ => None,
        }
    }

    /// Two tests of one number's bits, or of the same bit of two numbers, as one.
    fn join_bit_tests(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let test = self.function[a].op.clone();
        let wants_any = match (&test, op) {
            (Op::Compare(Predicate::Ne), Or) | (Op::Compare(Predicate::Eq), And) => true,
            (Op::Compare(Predicate::Ne), And) | (Op::Compare(Predicate::Eq), Or) => false,
            _ => return None,
        };
        let [first, second] = [a, b].map(|value| {
            let node = &self.function[value];
            (node.op == test && self.function.as_bits(node.args[1]) == Some(0))
                .then(|| self.as_binary_imm(node.args[0], And))?
        });
        let ((x, some), (y, others)) = first.zip(second)?;
        let number = match wants_any {
            true if x == y => x,
            false
                if some == others
                    && some.is_power_of_two()
                    && self.function.ty(x) == self.function.ty(y) =>
            {
                self.binary(And, x, y)
            }
            _ => return None,
        };
        let args =
            [self.binary_imm(And, number, some | others, Flags::empty()), self.function[a].args[1]];
        Some(self.emit(test, self.function.ty(a), &args, Flags::empty()))
    }

    /// A rotation, or a word from the middle of two, that is spelt as two shifts.
    fn as_funnel(&mut self, left: Value, right: Value) -> Option<Value> {
        let ((high, count), (low, rest)) =
            (self.as_binary_imm(left, Shl)?, self.as_binary_imm(right, LShr)?);
        let ty = self.function.ty(high);
        (ty.bits() >= 32 && count.checked_add(rest) == Some(ty.bits().into())).then(|| {
            let count = self.bits(ty, count);
            self.emit(Op::Intrinsic(Intrinsic::FunnelLeft), ty, &[high, low, count], Flags::empty())
        })
    }

    fn fold_with_constant(&mut self, op: BinaryOp, node: &Node, c: u64) -> Option<Value> {
        let (a, b, ty) = (node.args[0], node.args[1], node.ty);
        let ones = ty.truncate(u64::MAX);
        let plain = Flags::empty();
        // The least number has no opposite, and is no positive power of two.
        let nsw = if c == ones / 2 + 1 { plain } else { node.flags & Flags::NSW };
        let log = u64::from(c.trailing_zeros());
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr | UMax if c == 0 => return Some(a),
            Mul | And | UMin if c == 0 => return Some(b),
            And if c == ones => return Some(a),
            Or if c == ones => return Some(b),
            Mul | SDiv | UDiv if c == 1 => return Some(a),
            SRem if c == 1 => return Some(self.bits(ty, 0)),
            Sub => return Some(self.binary_imm(Add, a, c.wrapping_neg(), nsw)),
            Mul if c.is_power_of_two() => {
                return Some(self.binary_imm(Shl, a, log, nsw | node.flags & Flags::NUW));
            }
            UDiv if c.is_power_of_two() => return Some(self.binary_imm(LShr, a, log, plain)),
            URem if c.is_power_of_two() => return Some(self.binary_imm(And, a, c - 1, plain)),
            Xor if ty.is_bool() => {
                if let Op::Compare(predicate) = self.function[a].op
                    && let Some(negated) = predicate.negated()
                {
                    let Node { args, flags, .. } = self.function[a].clone();
                    return Some(self.emit(Op::Compare(negated), ty, &args, flags));
                }
            }
            _ => {}
        }
        if let Some((inner, d)) = self.as_binary_imm(a, op) {
            let flags = node.flags & self.function[a].flags & WRAP_FLAGS;
            match op {
                Add => {
                    let sum = ty.sign_extend(c).checked_add(ty.sign_extend(d));
                    let exact = sum == Some(ty.sign_extend(c.wrapping_add(d)));
                    return Some(self.binary_imm(
                        Add,
                        inner,
                        c.wrapping_add(d),
                        if exact { flags & Flags::NSW } else { plain },
                    ));
                }
                And | Or | Xor => {
                    return Some(self.binary_imm(op, inner, fold::binary(op, ty, c, d)?, plain));
                }
                Shl | LShr | AShr if c.saturating_add(d) < ty.bits().into() => {
                    return Some(self.binary_imm(op, inner, c + d, flags));
                }
                _ => {}
            }
        }
        if ty.is_bool() { None } else { self.fold_bit_field(op, a, c, ty) }
    }

    /// Masks and shifts of values whose bits are partly known.
    fn fold_bit_field(&mut self, op: BinaryOp, a: Value, c: u64, ty: Type) -> Option<Value> {
        if !(op == And || op == LShr && c < ty.bits().into()) {
            return None;
        }
        let possible = |this: &Self, value| ty.truncate(this.range(value).possible_bits());
        let kept = if op == And { c } else { u64::MAX << c };
        if possible(self, a) & kept == 0 {
            return Some(self.bits(ty, 0));
        }
        if op == And && possible(self, a) & !c == 0 {
            return Some(a);
        }
        // A sum of separate fields, as an id is of its vector's start and its lane, is cut field by field.
        let (joined, (p, q)) =
            [Add, Or].into_iter().find_map(|joined| Some((joined, self.as_binary(a, joined)?)))?;
        let is_whole = |value| {
            possible(self, value) & kept == 0 || op == And && possible(self, value) & !kept == 0
        };
        let is_lane = |value| self.range(value).is_non_negative() && self.range(value).max < 64;
        (possible(self, p) & possible(self, q) == 0
            && [p, q].into_iter().any(|part| is_whole(part) || is_lane(part)))
        .then(|| {
            let [p, q] = [p, q].map(|part| self.binary_imm(op, part, c, Flags::empty()));
            self.binary(joined, p, q)
        })
    }

    pub(super) fn fold_ptr_add(&mut self, node: &Node) -> Option<Value> {
        let (base, bytes) = (node.args[0], node.args[1]);
        let offset = self.function.as_bits(bytes)?;
        if offset == 0 && self.function.ty(base) == node.ty {
            return Some(base);
        }
        let inner = &self.function[base];
        let (&Op::PtrAdd, &[start, first]) = (&inner.op, inner.args.as_slice()) else {
            return None;
        };
        let sum = self.function.as_bits(first)?.wrapping_add(offset);
        let sum = self.bits(self.function.ty(bytes), sum);
        (!node.ty.is_vector())
            .then(|| self.emit(Op::PtrAdd, node.ty, &[start, sum], Flags::empty()))
    }
}
