//! Rewrites of floating-point operations and intrinsics that keep every result as it is.

use oxcl_ir::*;

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn as_float(&self, value: Value) -> Option<f64> {
        self.function.as_bits(value).map(|bits| self.function.ty(value).float_from_bits(bits))
    }

    /// The constant of type `ty` that equals `value`, if there is one.
    pub(super) fn exact_float(&mut self, ty: Type, value: f64) -> Option<Value> {
        let bits = ty.float_to_bits(value);
        (ty.float_from_bits(bits) == value).then(|| self.bits(ty, bits))
    }

    /// A finite number times a `factor` that is chosen from one and zero, as a choice.
    fn gate(&mut self, number: Value, factor: Value) -> Option<Value> {
        let Node { op: Op::Select, mut args, ty, .. } = self.function[factor].clone() else {
            return None;
        };
        let arms = [1, 2].map(|arm| self.as_float(args[arm]));
        let one = [[1.0, 0.0], [0.0, 1.0]].iter().position(|it| it.map(Some) == arms)?;
        args[1 + one] = number;
        Some(self.emit(Op::Select, ty, &args, Flags::empty()))
    }

    pub(super) fn fold_float(&mut self, op: BinaryOp, node: &Node) -> Option<Value> {
        if op == BinaryOp::FMul
            && node.flags.contains(Flags::NO_NAN | Flags::NO_INF | Flags::NO_SIGNED_ZERO)
            && let Some(chosen) =
                (0..2).find_map(|side| self.gate(node.args[side], node.args[1 - side]))
        {
            return Some(chosen);
        }
        let (a, c) = (node.args[0], self.as_float(node.args[1])?);
        let any_zero = node.flags.contains(Flags::NO_SIGNED_ZERO);
        let is_power_of_two = c.is_normal() && c.to_bits() << 12 == 0;
        match op {
            BinaryOp::FAdd if c == 0.0 && (c.is_sign_negative() || any_zero) => Some(a),
            BinaryOp::FSub if c == 0.0 && (c.is_sign_positive() || any_zero) => Some(a),
            BinaryOp::FMul | BinaryOp::FDiv if c == 1.0 => Some(a),
            BinaryOp::FDiv if is_power_of_two && (1e-4..1e4).contains(&c.abs()) => {
                let reciprocal = self.exact_float(node.ty, c.recip())?;
                let flags = node.flags - Flags::RELAXED - Flags::APPROXIMATE;
                Some(self.emit(Op::Binary(BinaryOp::FMul), node.ty, &[a, reciprocal], flags))
            }
            _ => None,
        }
    }

    pub(super) fn fold_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Option<Value> {
        let a = node.args[0];
        let repeats = self.function[a].op == node.op;
        match intrinsic {
            Intrinsic::FNeg | Intrinsic::ByteSwap if repeats => Some(self.function[a].args[0]),
            Intrinsic::FAbs if repeats => Some(a),
            Intrinsic::Abs if node.ty.bits() <= 64 && self.range(a).is_non_negative() => Some(a),
            Intrinsic::Fma | Intrinsic::MulAdd => {
                let one = (0..2).find(|&index| self.as_float(node.args[index]) == Some(1.0))?;
                Some(self.emit(
                    Op::Binary(BinaryOp::FAdd),
                    node.ty,
                    &[node.args[1 - one], node.args[2]],
                    node.flags,
                ))
            }
            _ => None,
        }
    }
}
