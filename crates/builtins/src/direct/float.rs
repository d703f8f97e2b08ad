//! The math functions that are one instruction or a few, the common functions, and `dot`.

use std::f64::consts::PI;

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Intrinsic::*;
use oxcl_ir::*;
use oxcl_ops::Element;

use super::convert::{self, Rounding};
use crate::call::{Call, Lowered};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let element = call.element().filter(|element| element.is_float())?;
    match call.name() {
        "fabs" => apply::<1>(call, FAbs),
        "sqrt" => apply::<1>(call, Sqrt),
        "floor" => apply::<1>(call, Floor),
        "ceil" => apply::<1>(call, Ceil),
        "trunc" => apply::<1>(call, FTrunc),
        "rint" => apply::<1>(call, Rint),
        "copysign" => apply::<2>(call, CopySign),
        "min" if call.is_for_cpu() => second_if(call, Predicate::FLt),
        "max" if call.is_for_cpu() => second_if(call, Predicate::FGt),
        "fmin" | "min" => apply::<2>(call, FMin),
        "fmax" | "max" => apply::<2>(call, FMax),
        "fma" if element == Element::Half && call.is_for_cpu() => fma_through_double(call),
        "fma" => apply::<3>(call, Fma),
        "mad" => apply::<3>(call, MulAdd),
        "round" => round(call),
        "clamp" => call.splatted().map(|[x, low, high]| clamp(call, x, low, high)),
        "sign" => sign(call),
        "step" => step(call),
        // What follows would overflow or lose too much between its steps.
        _ if element == Element::Half => None,
        "degrees" => scale(call, 180.0 / PI),
        "radians" => scale(call, PI / 180.0),
        "mix" => mix(call),
        "smoothstep" => smoothstep(call),
        "dot" => dot(call),
        _ => None,
    }
}

fn apply<const N: usize>(call: &mut Call, intrinsic: Intrinsic) -> Option<Value> {
    let args = call.splatted::<N>()?;
    Some(call.float_op(Op::Intrinsic(intrinsic), &args))
}

/// `min` and `max` leave NaN open, and on x86 this is one instruction where `fmin` is three.
fn second_if(call: &mut Call, predicate: Predicate) -> Option<Value> {
    let [x, y] = call.splatted()?;
    let is_second = call.compare(predicate, y, x);
    Some(call.select(is_second, y, x))
}

/// Through `float` the sum would be rounded twice. A `double` holds every bit that can sway the result.
fn fma_through_double(call: &mut Call) -> Option<Value> {
    let ty = call.result_type();
    let [a, b, c] =
        call.operands()?.map(|arg| call.cast(Cast::FpExt, arg, ty.with_scalar(Scalar::F64)));
    let product = call.binary(FMul, a, b);
    let sum = call.binary(FAdd, product, c);
    Some(convert::narrow(call, sum, ty, Rounding::Nearest))
}

/// Adding the number just below one half carries ties over the next integer, and nothing less.
fn round(call: &mut Call) -> Option<Value> {
    let ([x], ty) = (call.operands()?, call.result_type());
    let almost_half = call.function.constant(ty, Const::Bits(ty.float_to_bits(0.5) - 1));
    let nudge = call.intrinsic(CopySign, &[almost_half, x]);
    let nudged = call.binary(FAdd, x, nudge);
    Some(call.intrinsic(FTrunc, &[nudged]))
}

fn clamp(call: &mut Call, x: Value, low: Value, high: Value) -> Value {
    let raised = call.float_op(Op::Intrinsic(FMax), &[x, low]);
    call.float_op(Op::Intrinsic(FMin), &[raised, high])
}

fn sign(call: &mut Call) -> Option<Value> {
    let [x] = call.operands()?;
    let [zero, one] = [0.0, 1.0].map(|value| call.float_like(x, value));
    let is_zero = call.compare(Predicate::FEq, x, zero);
    let magnitude = call.select(is_zero, zero, one);
    let signed = call.intrinsic(CopySign, &[magnitude, x]);
    let is_nan = call.compare(Predicate::Unordered, x, x);
    Some(call.select(is_nan, zero, signed))
}

fn step(call: &mut Call) -> Option<Value> {
    let [edge, x] = call.splatted()?;
    let [zero, one] = [0.0, 1.0].map(|value| call.float_like(x, value));
    let is_below = call.compare(Predicate::FLt, x, edge);
    Some(call.select(is_below, zero, one))
}

fn scale(call: &mut Call, factor: f64) -> Option<Value> {
    let [x] = call.operands()?;
    let factor = call.float_like(x, factor);
    Some(call.float_op(Op::Binary(FMul), &[x, factor]))
}

fn mix(call: &mut Call) -> Option<Value> {
    let [x, y, weight] = call.splatted()?;
    let span = call.float_op(Op::Binary(FSub), &[y, x]);
    Some(call.float_op(Op::Intrinsic(MulAdd), &[span, weight, x]))
}

fn smoothstep(call: &mut Call) -> Option<Value> {
    let [start, end, x] = call.splatted()?;
    let [zero, one, minus_two, three] =
        [0.0, 1.0, -2.0, 3.0].map(|value| call.float_like(x, value));
    let [along, span] = [x, end].map(|value| call.float_op(Op::Binary(FSub), &[value, start]));
    let fraction = call.float_op(Op::Binary(FDiv), &[along, span]);
    let t = clamp(call, fraction, zero, one);
    let square = call.float_op(Op::Binary(FMul), &[t, t]);
    let slope = call.float_op(Op::Intrinsic(MulAdd), &[minus_two, t, three]);
    Some(call.float_op(Op::Binary(FMul), &[square, slope]))
}

fn dot(call: &mut Call) -> Option<Value> {
    let [a, b] = call.operands()?.map(|vector| call.lanes_of(vector));
    let first = call.float_op(Op::Binary(FMul), &[a[0], b[0]]);
    Some(
        a.iter()
            .zip(&b)
            .skip(1)
            .fold(first, |sum, (&a, &b)| call.float_op(Op::Intrinsic(MulAdd), &[a, b, sum])),
    )
}
