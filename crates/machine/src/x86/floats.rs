//! Floating-point arithmetic, on scalars and vectors alike.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, BinaryOp, Flags, Intrinsic, Node, Predicate, Type, Value};

use super::vector::register_bytes;
use super::{Form, Op, Selector, names};
use crate::mir::{Reg, Role, View, args};

pub const MINIMA: [InstId; 4] = [Vminps, Vminpd, Vminss, Vminsd];
pub const MAXIMA: [InstId; 4] = [Vmaxps, Vmaxpd, Vmaxss, Vmaxsd];

/// The place of a type among the instructions for `ps`, `pd`, `ss` and `sd`.
pub fn suffix(ty: Type) -> usize {
    usize::from(ty.bits() == 64) + 2 * usize::from(!ty.is_vector())
}

impl Selector<'_, '_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp, node: &Node) -> Reg {
        let [a, mut b] = [0, 1].map(|side| self.reg(node.args[side]));
        let is_doubled = op == BinaryOp::FMul
            && self.function.as_bits(node.args[1]) == Some(node.ty.float_to_bits(2.0));
        if is_doubled {
            b = a;
        }
        let ids = match op {
            BinaryOp::FSub => [Vsubps, Vsubpd, Vsubss, Vsubsd],
            BinaryOp::FMul if !is_doubled => [Vmulps, Vmulpd, Vmulss, Vmulsd],
            BinaryOp::FDiv => [Vdivps, Vdivpd, Vdivss, Vdivsd],
            _ => [Vaddps, Vaddpd, Vaddss, Vaddsd],
        };
        self.binary(ids[suffix(node.ty)], self.lanes(node.ty), a, b)
    }

    pub(super) fn float_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Reg {
        let (ty, a) = (node.ty, self.reg(node.args[0]));
        let (view, bytes, sign) = (self.lanes(ty), register_bytes(ty), 1 << (ty.bits() - 1));
        let with_bits = |this: &mut Self, id: InstId, reg: Reg, bits: u64| {
            let constant = this.repeated(ty, bits);
            this.binary(id, bytes, reg, constant)
        };
        // A scalar instruction keeps the other lanes of a source. Taking them from `a` waits for nothing else.
        let round = |this: &mut Self, mode: u8| match [Vroundps, Vroundpd, Vroundss, Vroundsd]
            [suffix(ty)]
        {
            id if ty.is_vector() => this.unary_with(id, view, a, 8 | mode),
            id => this.binary_with(id, view, [a, a], 8 | mode),
        };
        match intrinsic {
            Intrinsic::FNeg => with_bits(self, Vxorps, a, sign),
            Intrinsic::FAbs => with_bits(self, Vandps, a, sign - 1),
            Intrinsic::CopySign => {
                let b = self.reg(node.args[1]);
                let parts =
                    [with_bits(self, Vandps, a, sign - 1), with_bits(self, Vandps, b, sign)];
                self.binary(Vorps, bytes, parts[0], parts[1])
            }
            Intrinsic::Sqrt => match [Vsqrtps, Vsqrtpd, Vsqrtss, Vsqrtsd][suffix(ty)] {
                id if ty.is_vector() => self.unary(id, view, a),
                id => self.binary(id, view, a, a),
            },
            Intrinsic::Scale => {
                let n = self.reg(node.args[1]);
                self.binary([Vscalefps, Vscalefpd, Vscalefss, Vscalefsd][suffix(ty)], view, a, n)
            }
            Intrinsic::Rint => round(self, 0),
            Intrinsic::Floor => round(self, 1),
            Intrinsic::Ceil => round(self, 2),
            Intrinsic::FTrunc => round(self, 3),
            Intrinsic::FMin => self.extremum(MINIMA, node),
            Intrinsic::FMax => self.extremum(MAXIMA, node),
            _ => self.fused(node, view),
        }
    }

    fn fused(&mut self, node: &Node, view: View) -> Reg {
        let unsigned = |value: Value| match self.nearby(value) {
            Some(inner) if inner.op == ir::Op::Intrinsic(Intrinsic::FNeg) => (inner.args[0], true),
            _ => (value, false),
        };
        let [(a, negates_a), (b, negates_b), (c, subtracts)] =
            [0, 1, 2].map(|index| unsigned(node.args[index]));
        let row =
            8 * usize::from(negates_a != negates_b) + 4 * usize::from(subtracts) + suffix(node.ty);
        let [a, b, c] = [a, b, c]
            .map(|value| self.reg(value))
            .map(|reg| self.operand(reg, view).with(Role::REUSED));
        self.vector(Op { id: names::FMAS[row][2], form: Form::Fma }, view, &args![a, b, c])
    }

    /// The instruction gives its second operand if either is NaN.
    fn extremum(&mut self, ids: [InstId; 4], node: &Node) -> Reg {
        let (ty, view, [a, b]) =
            (node.ty, self.lanes(node.ty), [0, 1].map(|side| self.reg(node.args[side])));
        if node.flags.contains(Flags::NO_NAN) || self.is_number(node.args[1], 4) {
            return self.binary(ids[suffix(ty)], view, a, b);
        }
        let result = self.binary(ids[suffix(ty)], view, b, a);
        if self.is_number(node.args[0], 4) {
            return result;
        }
        let is_nan = self.compare_floats(Predicate::Unordered, ty, a, a);
        self.blend_by(is_nan, ty, b, result)
    }

    /// Whether it cannot be NaN.
    fn is_number(&self, value: Value, depth: u32) -> bool {
        let node = &self.function[value];
        match node.op {
            ir::Op::Const(ir::Const::Bits(bits)) => !node.ty.float_from_bits(bits).is_nan(),
            ir::Op::Cast(ir::Cast::SiToFp | ir::Cast::UiToFp) => true,
            ir::Op::Intrinsic(Intrinsic::FMin | Intrinsic::FMax) => {
                depth > 0 && node.args.iter().any(|&arg| self.is_number(arg, depth - 1))
            }
            _ => false,
        }
    }
}
