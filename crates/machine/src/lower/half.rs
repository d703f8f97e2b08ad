//! `half`, which is only stored and converted.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::{as_integer, with_bits};

/// The difference between the biases of the two exponents, in a `float`'s place.
const REBIAS: i64 = (127 - 15) << 23;
/// As `float`s.
const LEAST_NORMAL: i64 = REBIAS + (1 << 23);
const OVERFLOW: i64 = REBIAS + (31 << 23);

/// A type with over twice the digits rounds as `half` itself would.
pub fn compute(out: &mut Builder, node: &Node) -> Value {
    let (args, ty) = (&node.args[..], node.ty);
    let in_wider = |out: &mut Builder, op: Op, wider: Scalar| {
        let wide = ty.with_scalar(wider);
        let args: Values = args.iter().map(|&arg| out.cast(Cast::FpExt, arg, wide)).collect();
        if ty.is_bool() {
            return out.inst(op, ty, &args);
        }
        let result = out.inst(op, wide, &args);
        out.cast(Cast::FpTrunc, result, ty)
    };
    let with_sign = |out: &mut Builder, index: usize, op: BinaryOp, bits: i64| {
        let value = as_integer(out, args[index]);
        out.binary_imm(op, value, bits)
    };
    let bits = match node.op {
        Op::Intrinsic(Intrinsic::FNeg) => with_sign(out, 0, Xor, 0x8000),
        Op::Intrinsic(Intrinsic::FAbs) => with_sign(out, 0, And, 0x7fff),
        Op::Intrinsic(Intrinsic::CopySign) => {
            let parts = [with_sign(out, 0, And, 0x7fff), with_sign(out, 1, And, 0x8000)];
            out.binary(Or, parts[0], parts[1])
        }
        Op::Intrinsic(Intrinsic::MulAdd) => {
            let product = out.binary(FMul, args[0], args[1]);
            return out.binary(FAdd, product, args[2]);
        }
        // The product is exact.
        Op::Intrinsic(Intrinsic::Fma) => {
            return in_wider(out, Op::Intrinsic(Intrinsic::MulAdd), Scalar::F64);
        }
        _ => return in_wider(out, node.op.clone(), Scalar::F32),
    };
    out.cast(Cast::Bitcast, bits, ty)
}

/// To `float`, by way of no denormal, which the processor may be set to flush.
pub fn widen(out: &mut Builder, value: Value) -> Value {
    let (words, floats) = (with_bits(out.ty(value), 32), out.ty(value).with_scalar(Scalar::F32));
    let bits = as_integer(out, value);
    let bits = out.resize(bits, words, false);
    let magnitude = out.binary_imm(And, bits, 0x7fff);
    let placed = out.binary_imm(Shl, magnitude, 13);
    let [normal, special, raised] =
        [REBIAS, 2 * REBIAS, LEAST_NORMAL].map(|bias| out.binary_imm(Add, placed, bias));
    let (raised, least) = (out.cast(Cast::Bitcast, raised, floats), out.int(floats, LEAST_NORMAL));
    let denormal = out.binary(FSub, raised, least);
    let denormal = as_integer(out, denormal);
    let is_special = out.compare_imm(Predicate::SGe, magnitude, 0x7c00);
    let is_denormal = out.compare_imm(Predicate::SLt, magnitude, 0x400);
    let large = out.select(is_special, special, normal);
    let (unsigned, sign) =
        (out.select(is_denormal, denormal, large), out.binary_imm(And, bits, 0x8000));
    let sign = out.binary_imm(Shl, sign, 16);
    let result = out.binary(Or, unsigned, sign);
    out.cast(Cast::Bitcast, result, floats)
}

/// From `float`, to nearest.
pub fn narrow(out: &mut Builder, value: Value) -> Value {
    let floats = out.ty(value);
    let (bits, absolute) = (as_integer(out, value), out.intrinsic(Intrinsic::FAbs, &[value]));
    let magnitude = as_integer(out, absolute);
    // The last digit of a sum with one half is worth the least denormal.
    let half = out.float(floats, 0.5);
    let sum = out.binary(FAdd, absolute, half);
    let sum = as_integer(out, sum);
    let denormal = out.binary_imm(Add, sum, -i64::from(0.5_f32.to_bits()));
    let kept = out.binary_imm(LShr, magnitude, 13);
    let (odd, biased) =
        (out.binary_imm(And, kept, 1), out.binary_imm(Add, magnitude, 0xfff - REBIAS));
    let rounded = out.binary(Add, biased, odd);
    let normal = out.binary_imm(LShr, rounded, 13);
    let [nan, infinity] = [0x7e00, 0x7c00].map(|bits| out.int(out.ty(normal), bits));
    let steps = [(LEAST_NORMAL, normal), (OVERFLOW, infinity), (0x7f80_0001, nan)];
    let unsigned = steps.into_iter().fold(denormal, |below, (start, from_there)| {
        let is_below = out.compare_imm(Predicate::SLt, magnitude, start);
        out.select(is_below, below, from_there)
    });
    let top = out.binary_imm(LShr, bits, 16);
    let sign = out.binary_imm(And, top, 0x8000);
    let result = out.binary(Or, unsigned, sign);
    let result = out.resize(result, with_bits(floats, 16), false);
    out.cast(Cast::Bitcast, result, floats.with_scalar(Scalar::F16))
}

/// From `double` to `float`, after which rounding to `half` is as if done in one step.
pub fn round_to_odd(out: &mut Builder, value: Value) -> Value {
    let (doubles, floats) = (out.ty(value), out.ty(value).with_scalar(Scalar::F32));
    let nearest = out.cast(Cast::FpTrunc, value, floats);
    let (back, bits) = (out.cast(Cast::FpExt, nearest, doubles), as_integer(out, nearest));
    let [rounded, exact] = [back, value].map(|it| out.intrinsic(Intrinsic::FAbs, &[it]));
    let has_grown = out.compare(Predicate::FGt, rounded, exact);
    let is_inexact = out.compare(Predicate::FNe, back, value);
    let step = out.cast(Cast::SExt, has_grown, out.ty(bits));
    let (towards_zero, sticky) =
        (out.binary(Add, bits, step), out.cast(Cast::ZExt, is_inexact, out.ty(bits)));
    let odd = out.binary(Or, towards_zero, sticky);
    out.cast(Cast::Bitcast, odd, floats)
}
