//! Conversions to and from pairs.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Cast::*;
use oxcl_ir::*;

use super::arithmetic::{negate_if, select, shift};
use super::{Pair, is_wide, sign, with_bits};

/// A result that is not wide stands for both halves.
pub fn convert(out: &mut Builder, cast: Cast, value: Pair, from: Type, to: Type) -> Pair {
    let half = with_bits(to, 64);
    match cast {
        Trunc => [out.resize(value[0], to, false); 2],
        ZExt => [out.resize(value[0], half, false), out.int(half, 0)],
        SExt => {
            let low = out.resize(value[0], half, true);
            [low, sign(out, low)]
        }
        SiToFp => {
            let negative = sign(out, value[1]);
            let magnitude = negate_if(out, value, negative);
            let (float, is_negative) =
                (to_float(out, magnitude, to), out.compare_imm(Predicate::SLt, negative, 0));
            let negated = out.intrinsic(Intrinsic::FNeg, &[float]);
            [out.select(is_negative, negated, float); 2]
        }
        UiToFp => [to_float(out, value, to); 2],
        Bitcast if is_wide(from) => {
            let lanes = (0..from.lanes).flat_map(|lane| value.map(|half| (half, lane)));
            let halves: Vec<_> = lanes.map(|(half, lane)| out.extract(half, lane)).collect();
            let joined = out.build(&halves);
            [out.cast(Bitcast, joined, to); 2]
        }
        Bitcast => {
            let joined = out.cast(Bitcast, value[0], half.with_lanes(2 * to.lanes));
            [0, 1].map(|side| {
                let lanes: Vec<_> =
                    (0..to.lanes).map(|lane| out.extract(joined, 2 * lane + side)).collect();
                out.build(&lanes)
            })
        }
        _ => from_float(out, value[0], matches!(cast, FpToSi | FpToSiSat)),
    }
}

/// The highest 64 bits convert, with the lowest of them set if any was lost.
fn to_float(out: &mut Builder, value: Pair, to: Type) -> Value {
    let float = if to.scalar == Scalar::F16 { to.with_scalar(Scalar::F32) } else { to };
    let zeros = out.intrinsic(Intrinsic::Clz, &[value[1]]);
    let [lost, top] = shift(out, Shl, value, zeros);
    let is_inexact = out.compare_imm(Predicate::Ne, lost, 0);
    let sticky = out.cast(ZExt, is_inexact, out.ty(top));
    let top = out.binary(Or, top, sticky);
    let (converted, one) = (out.cast(UiToFp, top, float), out.int(out.ty(top), 1023 + 64));
    let exponent = out.binary(Sub, one, zeros);
    let scale = out.binary_imm(Shl, exponent, 52);
    let scale = out.cast(Bitcast, scale, to.with_scalar(Scalar::F64));
    let scale = out.cast(FpTrunc, scale, float);
    let result = out.binary(FMul, converted, scale);
    out.cast(FpTrunc, result, to)
}

/// It saturates.
fn from_float(out: &mut Builder, value: Value, is_signed: bool) -> Pair {
    let (doubles, longs) = (out.ty(value).with_scalar(Scalar::F64), with_bits(out.ty(value), 64));
    let value = out.cast(FpExt, value, doubles);
    let magnitude = if is_signed { out.intrinsic(Intrinsic::FAbs, &[value]) } else { value };
    let [up, down, limit] =
        [64, -64, 128 - i32::from(is_signed)].map(|it| out.float(doubles, 2f64.powi(it)));
    let scaled = out.binary(FMul, magnitude, down);
    let high = out.cast(FpToUiSat, scaled, longs);
    let whole = out.cast(UiToFp, high, doubles);
    let whole = out.binary(FMul, whole, up);
    let rest = out.binary(FSub, magnitude, whole);
    let unsigned = [out.cast(FpToUiSat, rest, longs), high];
    let bits = out.cast(Bitcast, value, longs);
    let negative = if is_signed { sign(out, bits) } else { out.int(longs, 0) };
    let exact = negate_if(out, unsigned, negative);
    let most =
        [-1, if is_signed { i64::MAX } else { -1 }].map(|half| out.binary_imm(Xor, negative, half));
    let is_too_large = out.compare(Predicate::FGe, magnitude, limit);
    select(out, is_too_large, most, exact)
}
