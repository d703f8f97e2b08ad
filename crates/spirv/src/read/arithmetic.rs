//! Arithmetic, comparisons and conversions.

use oxcl_ir::{self as ir, BinaryOp, Cast, Flags, Intrinsic, Predicate, Value};
use spirv::{FPRoundingMode, Op};

use super::Inst;
use super::body::Body;
use super::decorations::Decorations;
use super::idioms::as_extension;
use crate::mapping::{
    BINARY, CASTS, COMPARISONS, CONVERSIONS, Class, LOGICAL, OPPOSITES, ROUNDINGS, number_type,
};
use crate::{Id, Result};

/// The cast that `op` makes between two types when it is not decorated.
pub fn plain_cast(op: Op, from: ir::Type, to: ir::Type) -> Option<Cast> {
    match CASTS.ours(op)? {
        Cast::ZExt | Cast::SExt if to.bits() < from.bits() => Some(Cast::Trunc),
        Cast::FpExt if to.bits() < from.bits() => Some(Cast::FpTrunc),
        cast => Some(cast),
    }
}

impl Body<'_, '_> {
    pub fn arithmetic(&mut self, inst: &mut Inst) -> Result<bool> {
        let Ok([ty, id]) = inst.words() else { return Ok(false) };
        let decorations = self.reader.decorations(id);
        let value = if let Some(op) = BINARY.ours(inst.op).or(LOGICAL.ours(inst.op)) {
            let [a, mut b] = self.values(inst)?;
            if matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr) {
                b = self.b.resize(b, self.b.ty(a), false);
            }
            as_extension(&mut self.b, op, [a, b])
                .unwrap_or_else(|| self.binary(op, [a, b], decorations.flags))
        } else if let Some(predicate) = COMPARISONS.ours(inst.op) {
            let [a, b] = self
                .values(inst)?
                .map(|value| if inst.op == Op::IEqual { self.float_bits(value) } else { value });
            self.b.compare(predicate, a, b)
        } else if let Some(predicate) = OPPOSITES.ours(inst.op) {
            let [a, b] = self.values(inst)?;
            let opposite = self.b.compare(predicate, a, b);
            self.b.not(opposite)
        } else if let Some(classes) = CONVERSIONS.ours(inst.op) {
            let [value] = self.values(inst)?;
            self.convert(inst.op, classes, value, self.reader.value_type(ty)?, &decorations)?
        } else if let Some(value) = self.compound(ty, inst, decorations.flags)? {
            value
        } else {
            return Ok(false);
        };
        self.define(ty, id, value).map(|()| true)
    }

    /// LLVM's back end compares and exchanges floats with the instructions for integers.
    pub fn float_bits(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        if ty.is_float() {
            self.b.cast(Cast::Bitcast, value, ir::Type::int(ty.bits()).with_lanes(ty.lanes))
        } else {
            value
        }
    }

    fn binary(&mut self, op: BinaryOp, args: [Value; 2], decorated: Flags) -> Value {
        let (ty, options) = (self.b.ty(args[0]), &self.reader.options);
        let wrapping = Flags::NSW | Flags::NUW;
        let flags = match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => decorated & wrapping,
            BinaryOp::FDiv if ty.bits() < 64 && !options.correctly_rounded_divide => {
                (decorated - wrapping) | options.math | Flags::RELAXED
            }
            _ if op.is_float() => ((decorated - wrapping) | options.math) - Flags::APPROXIMATE,
            _ => Flags::empty(),
        };
        self.b.flagged(ir::Op::Binary(op), ty, &args, flags)
    }

    fn convert(
        &mut self,
        op: Op,
        classes: [Class; 2],
        value: Value,
        to: ir::Type,
        decorations: &Decorations,
    ) -> Result<Value> {
        let from = self.b.ty(value);
        let cast = plain_cast(op, from, to);
        let saturates = !to.is_float() && (decorations.is_saturated || cast.is_none());
        let default = if to.is_float() { FPRoundingMode::RTE } else { FPRoundingMode::RTZ };
        let rounding = decorations
            .rounding
            .filter(|&mode| mode != default)
            .and_then(|mode| ROUNDINGS.ours(mode));
        if let (Some(cast), false, None) = (cast, saturates, rounding) {
            return Ok(self.b.cast(cast, value, to));
        }
        let Some(result) = number_type(to, classes[1] == Class::Signed) else {
            bail!("it cannot convert to {to}")
        };
        let name = format!(
            "convert_{result}{}{}",
            if saturates { "_sat" } else { "" },
            rounding.unwrap_or_default()
        );
        self.call_named(&name, &classes[..1], &[value])
    }

    /// The instructions that take a few of the IR's.
    fn compound(&mut self, ty: Id, inst: &mut Inst, flags: Flags) -> Result<Option<Value>> {
        let args = match inst.op {
            Op::SNegate
            | Op::FNegate
            | Op::Not
            | Op::LogicalNot
            | Op::Any
            | Op::All
            | Op::BitCount => {
                let [a] = self.values(inst)?;
                [a, self.b.zero(self.b.ty(a))]
            }
            Op::SMod | Op::FMod | Op::VectorTimesScalar | Op::Dot => self.values(inst)?,
            Op::FOrdNotEqual | Op::LessOrGreater | Op::FUnordEqual => self.values(inst)?,
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let args = self.values(inst)?;
                let members = self.extended(inst.op, args);
                return self.pair(ty, members).map(Some);
            }
            _ => return Ok(None),
        };
        let ([a, b], result) = (args, self.reader.value_type(ty)?);
        Ok(Some(match inst.op {
            Op::SNegate => self.binary(BinaryOp::Sub, [b, a], flags),
            Op::FNegate => self.b.intrinsic(Intrinsic::FNeg, &[a]),
            Op::Not | Op::LogicalNot => self.b.not(a),
            Op::Any | Op::All => {
                // LLVM's back end passes the integers of OpenCL C's `any` and `all`, whose signs count.
                let lanes =
                    if self.b.ty(a).is_int() { self.b.compare(Predicate::SLt, a, b) } else { a };
                let op = if inst.op == Op::Any { BinaryOp::Or } else { BinaryOp::And };
                if self.b.ty(a).is_vector() {
                    self.b.inst(ir::Op::Reduce(op), result, &[lanes])
                } else {
                    lanes
                }
            }
            Op::BitCount => {
                let count = self.b.intrinsic(Intrinsic::Popcount, &[a]);
                self.b.resize(count, result, false)
            }
            Op::SMod | Op::FMod => self.modulus(inst.op == Op::FMod, args)?,
            Op::VectorTimesScalar => {
                let factor = self.b.splat(b, self.b.ty(a).lanes);
                self.binary(BinaryOp::FMul, [a, factor], flags)
            }
            // Only for the long vectors that `dot` does not take.
            Op::Dot => {
                let products = self.binary(BinaryOp::FMul, args, flags);
                (1..self.b.ty(a).lanes).fold(self.b.extract(products, 0), |sum, lane| {
                    let product = self.b.extract(products, lane);
                    self.binary(BinaryOp::FAdd, [sum, product], flags)
                })
            }
            op => {
                let [less, greater] = [Predicate::FLt, Predicate::FGt]
                    .map(|predicate| self.b.compare(predicate, a, b));
                let differ = self.b.binary(BinaryOp::Or, less, greater);
                if op == Op::FUnordEqual { self.b.not(differ) } else { differ }
            }
        }))
    }

    /// The low half of a result, and the carry, borrow or high half.
    fn extended(&mut self, op: Op, [a, b]: [Value; 2]) -> [Value; 2] {
        let (low, overflowed) = match op {
            Op::IAddCarry => {
                let sum = self.b.binary(BinaryOp::Add, a, b);
                (sum, self.b.compare(Predicate::ULt, sum, a))
            }
            Op::ISubBorrow => {
                (self.b.binary(BinaryOp::Sub, a, b), self.b.compare(Predicate::ULt, a, b))
            }
            _ => {
                let high =
                    if op == Op::SMulExtended { Intrinsic::SMulHigh } else { Intrinsic::UMulHigh };
                return [self.b.binary(BinaryOp::Mul, a, b), self.b.intrinsic(high, &[a, b])];
            }
        };
        [low, self.b.cast(Cast::ZExt, overflowed, self.b.ty(a))]
    }

    /// The remainder with the divisor's sign.
    fn modulus(&mut self, is_float: bool, [a, b]: [Value; 2]) -> Result<Value> {
        let (remainder, [less, unequal], add) = match is_float {
            true => (
                self.call_named("fmod", &[], &[a, b])?,
                [Predicate::FLt, Predicate::FNe],
                BinaryOp::FAdd,
            ),
            false => (
                self.b.binary(BinaryOp::SRem, a, b),
                [Predicate::SLt, Predicate::Ne],
                BinaryOp::Add,
            ),
        };
        let [first, second] = [remainder, b].map(|value| self.b.compare_imm(less, value, 0));
        let signs_differ = self.b.binary(BinaryOp::Xor, first, second);
        let is_inexact = self.b.compare_imm(unequal, remainder, 0);
        let wraps = self.b.binary(BinaryOp::And, signs_differ, is_inexact);
        let wrapped = self.b.binary(add, remainder, b);
        let modulus = self.b.select(wraps, wrapped, remainder);
        Ok(if is_float { self.b.intrinsic(Intrinsic::CopySign, &[modulus, b]) } else { modulus })
    }
}
