//! Builds the code that solves a test for the stretch of a row in which it holds.

use oxcl_ir::*;

use crate::tile::{MAX_ITEMS, MOST_LANES};

/// Further than any row is long, and than 64-bit values are followed.
pub const FAR: i64 = 2 * MAX_ITEMS as i64;
const HUGE: i64 = 1 << 61;

pub fn intersect(out: &mut Builder, a: [Value; 2], b: [Value; 2]) -> [Value; 2] {
    [out.binary(BinaryOp::SMax, a[0], b[0]), out.binary(BinaryOp::SMin, a[1], b[1])]
}

/// The stretch of `x` in which `first + slope * x` certainly compares so with `fixed`, and that in which it may.
pub fn solve(
    out: &mut Builder,
    predicate: Predicate,
    [first, fixed]: [Value; 2],
    slope: i64,
) -> ([Value; 2], [Value; 2]) {
    use Predicate::*;
    let (is_signed, is_long) =
        (!matches!(predicate, ULt | ULe | UGt | UGe), out.ty(first) == Type::I64);
    let (least, most) = match (is_long, is_signed) {
        (true, _) => (if is_signed { -HUGE } else { 0 }, HUGE),
        (false, true) => (i32::MIN.into(), i32::MAX.into()),
        (false, false) => (0, u32::MAX.into()),
    };
    let [whole, fixed] = [first, fixed].map(|value| out.resize(value, Type::I64, is_signed));
    let [first, fixed] = [(whole, 0), (fixed, 1)].map(|(value, margin)| match is_signed {
        _ if !is_long => value,
        true => {
            let value = out.binary_imm(BinaryOp::SMax, value, least - margin);
            out.binary_imm(BinaryOp::SMin, value, most + margin)
        }
        false => out.binary_imm(BinaryOp::UMin, value, most + margin),
    });
    let [zero, far, edge] = [0, FAR, if slope > 0 { most + 1 } else { least - 1 }]
        .map(|limit| out.int(Type::I64, limit));
    let mut steps_to = |value: Value| {
        if slope > 0 {
            out.binary(BinaryOp::Sub, value, first)
        } else {
            out.binary(BinaryOp::Sub, first, value)
        }
    };
    let (meets, wraps) = (steps_to(fixed), steps_to(edge));
    let is_followed = out.compare(Eq, first, whole);
    let (wraps, passes) =
        (out.select(is_followed, wraps, zero), out.binary_imm(BinaryOp::Add, meets, 1));
    let stretch = match if slope > 0 { predicate } else { predicate.swapped() } {
        SLt | ULt => [zero, meets],
        SLe | ULe => [zero, passes],
        SGt | UGt => [passes, far],
        SGe | UGe => [meets, far],
        Eq => [meets, passes],
        _ => {
            let is_at_start = out.compare_imm(SLt, meets, MOST_LANES as i64 / 4);
            [out.select(is_at_start, passes, zero), out.select(is_at_start, far, meets)]
        }
    };
    let (is_whole, certain) =
        (out.compare(SGe, wraps, far), intersect(out, stretch, [zero, wraps]));
    (
        certain,
        if predicate == Ne {
            [zero, far]
        } else {
            [out.select(is_whole, stretch[0], zero), out.select(is_whole, stretch[1], far)]
        },
    )
}

/// The least stretch that holds both.
pub fn hull(out: &mut Builder, a: [Value; 2], b: [Value; 2]) -> [Value; 2] {
    let is_empty = out.compare(Predicate::SGe, b[0], b[1]);
    let wider = [out.binary(BinaryOp::SMin, a[0], b[0]), out.binary(BinaryOp::SMax, a[1], b[1])];
    [0, 1].map(|side| out.select(is_empty, a[side], wider[side]))
}
