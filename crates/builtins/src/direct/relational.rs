//! Comparisons, classification, selection and shuffles.

use oxcl_ir::Predicate::*;
use oxcl_ir::*;

use super::integer::bit_select;
use crate::call::{Call, Lowered};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    Some(match (call.name(), call.args) {
        ("select", &[otherwise, chosen, condition]) => {
            let test = if call.ty(condition).is_vector() { SLt } else { Ne };
            let condition = call.compare_imm(test, condition, 0);
            call.select(condition, chosen, otherwise)
        }
        ("bitselect", _) => {
            let [clear, set, mask] = call.operands()?.map(|arg| call.bits_of(arg));
            let (bits, ty) = (bit_select(call, clear, set, mask), call.result_type());
            call.cast(Cast::Bitcast, bits, ty)
        }
        ("shuffle", &[x, mask]) => shuffle(call, x, None, mask),
        ("shuffle2", &[x, y, mask]) => shuffle(call, x, Some(y), mask),
        _ => {
            let condition = test(call)?;
            call.truth(condition)
        }
    })
}

fn test(call: &mut Call) -> Option<Value> {
    Some(match (call.name(), call.args) {
        ("isequal", &[x, y]) => call.compare(FEq, x, y),
        ("isnotequal", &[x, y]) => call.compare(FNe, x, y),
        ("isgreater", &[x, y]) => call.compare(FGt, x, y),
        ("isgreaterequal", &[x, y]) => call.compare(FGe, x, y),
        ("isless", &[x, y]) => call.compare(FLt, x, y),
        ("islessequal", &[x, y]) => call.compare(FLe, x, y),
        ("isordered", &[x, y]) => call.compare(Ordered, x, y),
        ("isunordered", &[x, y]) => call.compare(Unordered, x, y),
        ("islessgreater", &[x, y]) => {
            let [less, greater] = [FLt, FGt].map(|predicate| call.compare(predicate, x, y));
            call.binary(BinaryOp::Or, less, greater)
        }
        ("isnan", &[x]) => call.compare(Unordered, x, x),
        ("isinf", &[x]) => compare_magnitude(call, FEq, x, f64::INFINITY),
        ("isfinite", &[x]) => compare_magnitude(call, FLt, x, f64::INFINITY),
        ("isnormal", &[x]) => {
            let ty = call.ty(x);
            let least_normal = ty.float_from_bits(1 << (precision(ty) - 1));
            let is_finite = compare_magnitude(call, FLt, x, f64::INFINITY);
            let is_large_enough = compare_magnitude(call, FGe, x, least_normal);
            call.binary(BinaryOp::And, is_finite, is_large_enough)
        }
        ("signbit", &[x]) => {
            let bits = call.bits_of(x);
            call.compare_imm(SLt, bits, 0)
        }
        ("any", &[x]) => combine_sign_bits(call, BinaryOp::Or, x)?,
        ("all", &[x]) => combine_sign_bits(call, BinaryOp::And, x)?,
        _ => return None,
    })
}

/// The bits in a float's significand, the implicit one included.
pub(super) fn precision(float: Type) -> u32 {
    match float.scalar {
        Scalar::F16 => 11,
        Scalar::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    }
}

fn compare_magnitude(call: &mut Call, predicate: Predicate, x: Value, bound: f64) -> Value {
    let magnitude = call.intrinsic(Intrinsic::FAbs, &[x]);
    call.compare_float(predicate, magnitude, bound)
}

fn combine_sign_bits(call: &mut Call, op: BinaryOp, x: Value) -> Option<Value> {
    let combined = call.lanes_of(x).into_iter().reduce(|a, b| call.binary(op, a, b))?;
    Some(call.compare_imm(SLt, combined, 0))
}

fn shuffle(call: &mut Call, x: Value, y: Option<Value>, mask: Value) -> Value {
    let choices = call.ty(x).lanes * if y.is_some() { 2 } else { 1 };
    if let Some(Const::Lanes(picks)) = call.function.as_const(mask) {
        let picks: Vec<u16> = picks.iter().map(|&pick| pick as u16 % choices).collect();
        return call.shuffle(x, y.unwrap_or(x), &picks);
    }
    let source = y.map_or(x, |y| call.shuffle(x, y, &Vec::from_iter(0..choices)));
    let picks = call.binary_imm(BinaryOp::And, mask, (choices - 1).into());
    let ty = call.ty(x).element();
    let lanes: Vec<_> = call
        .lanes_of(picks)
        .into_iter()
        .map(|pick| call.inst(Op::Extract, ty, &[source, pick]))
        .collect();
    call.build(&lanes)
}
