//! Arithmetic on pairs.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Predicate::*;
use oxcl_ir::*;

use super::{Pair, sign};

pub fn binary(out: &mut Builder, op: BinaryOp, a: Pair, b: Pair) -> Pair {
    let by_halves = |out: &mut Builder| [0, 1].map(|side| out.binary(op, a[side], b[side]));
    match op {
        Add | Sub => {
            let [low, high] = by_halves(out);
            let carries =
                if op == Add { out.compare(ULt, low, a[0]) } else { out.compare(ULt, a[0], b[0]) };
            let carry = out.cast(Cast::ZExt, carries, out.ty(low));
            [low, out.binary(op, high, carry)]
        }
        Mul => {
            let over = out.intrinsic(Intrinsic::UMulHigh, &[a[0], b[0]]);
            let high = [0, 1].into_iter().fold(over, |sum, side| {
                let product = out.binary(Mul, a[side], b[1 - side]);
                out.binary(Add, sum, product)
            });
            [out.binary(Mul, a[0], b[0]), high]
        }
        Shl | LShr | AShr => shift(out, op, a, b[0]),
        SMin | SMax | UMin | UMax => {
            let is_less = compare(out, if matches!(op, SMin | SMax) { SLt } else { ULt }, a, b);
            if matches!(op, SMin | UMin) {
                select(out, is_less, a, b)
            } else {
                select(out, is_less, b, a)
            }
        }
        UDiv | URem => divide(out, a, b)[usize::from(op == URem)],
        SDiv | SRem => {
            let signs = [a, b].map(|pair| sign(out, pair[1]));
            let magnitudes = [negate_if(out, a, signs[0]), negate_if(out, b, signs[1])];
            let result = divide(out, magnitudes[0], magnitudes[1])[usize::from(op == SRem)];
            let negative = if op == SRem { signs[0] } else { out.binary(Xor, signs[0], signs[1]) };
            negate_if(out, result, negative)
        }
        _ => by_halves(out),
    }
}

pub fn compare(out: &mut Builder, predicate: Predicate, a: Pair, b: Pair) -> Value {
    let unsigned = match predicate {
        SLt => ULt,
        SLe => ULe,
        SGt => UGt,
        SGe => UGe,
        other => other,
    };
    let (by_low, by_high) = (out.compare(unsigned, a[0], b[0]), out.compare(predicate, a[1], b[1]));
    let is_tied = out.compare(Eq, a[1], b[1]);
    out.select(is_tied, by_low, by_high)
}

pub fn select(out: &mut Builder, condition: Value, a: Pair, b: Pair) -> Pair {
    [0, 1].map(|side| out.select(condition, a[side], b[side]))
}

/// In the lanes where `negative` is all ones.
pub fn negate_if(out: &mut Builder, value: Pair, negative: Value) -> Pair {
    let flipped = binary(out, Xor, value, [negative; 2]);
    binary(out, Sub, flipped, [negative; 2])
}

pub fn shift(out: &mut Builder, op: BinaryOp, [low, high]: Pair, count: Value) -> Pair {
    let (within, across) = (out.binary_imm(And, count, 63), out.binary_imm(And, count, 64));
    let (is_far, zero) = (out.compare_imm(Ne, across, 0), out.int(out.ty(low), 0));
    if op == Shl {
        let near = [
            out.binary(Shl, low, within),
            out.intrinsic(Intrinsic::FunnelLeft, &[high, low, within]),
        ];
        return select(out, is_far, [zero, near[0]], near);
    }
    let (doubled, rest) = (out.binary_imm(Shl, high, 1), out.binary_imm(Xor, within, 63));
    let parts = [out.binary(LShr, low, within), out.binary(Shl, doubled, rest)];
    let near = [out.binary(Or, parts[0], parts[1]), out.binary(op, high, within)];
    let fill = if op == AShr { sign(out, high) } else { zero };
    select(out, is_far, [near[1], fill], near)
}

/// Long division, a bit at a time. Gives the quotient and the remainder.
fn divide(out: &mut Builder, dividend: Pair, divisor: Pair) -> [Pair; 2] {
    let ty = out.ty(dividend[0]);
    let [step, done] = [(); 2].map(|()| out.function.add_block());
    let [low, high, rest_low, rest_high, left] =
        [ty, ty, ty, ty, Type::I32].map(|ty| out.function.add_param(step, ty));
    let (zero, one, bits) = (out.int(ty, 0), out.int(ty, 1), out.int(Type::I32, 128));
    out.jump(step, &[dividend[0], dividend[1], zero, zero, bits]);
    out.block = step;
    let mut carry = |upper, lower| out.intrinsic(Intrinsic::FunnelLeft, &[upper, lower, one]);
    let (rest, shifted) =
        ([carry(rest_low, high), carry(rest_high, rest_low)], [carry(low, zero), carry(high, low)]);
    let (has_overflowed, is_enough) =
        (out.compare_imm(SLt, rest_high, 0), compare(out, UGe, rest, divisor));
    let (fits, less) = (out.binary(Or, has_overflowed, is_enough), binary(out, Sub, rest, divisor));
    let (rest, bit) = (select(out, fits, less, rest), out.cast(Cast::ZExt, fits, ty));
    let (quotient, left) =
        ([out.binary(Or, shifted[0], bit), shifted[1]], out.binary_imm(Add, left, -1));
    let goes_on = out.compare_imm(Ne, left, 0);
    out.branch(goes_on, Edge::new(step, &[quotient[0], quotient[1], rest[0], rest[1], left]), done);
    out.block = done;
    [quotient, rest]
}
