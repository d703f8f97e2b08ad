//! Compares whole vectors where a kernel spells that out lane by lane, as in `a.s0 == b.s0 || a.s1 == b.s1`.
//!
//! Each comparison becomes a test of one bit of the shared result, and simplifying joins the tests.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// Taking out fewer lanes is no slower.
const LEAST_LANES: usize = 3;

/// The second operand may be a scalar that every lane is compared with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Whole {
    predicate: Predicate,
    operands: [Value; 2],
}

/// Simplify afterwards.
pub fn join(function: &mut Function) {
    let mut counts = FxHashMap::<Whole, usize>::default();
    for (whole, ..) in function.insts().filter_map(|inst| as_lane_test(function, inst)) {
        *counts.entry(whole).or_default() += 1;
    }
    if counts.values().all(|&count| count < LEAST_LANES) {
        return;
    }
    oxcl_passes::Transformation::LaneTestJoining.fired();
    function.rewrite(|builder, inst| {
        let test = as_lane_test(builder.function, inst);
        let Some((whole, lane, holds)) =
            test.filter(|test| counts.get(&test.0) >= Some(&LEAST_LANES))
        else {
            return Rewrite::Keep;
        };
        let [a, b] = whole.operands;
        let b = if builder.ty(b).is_vector() { b } else { builder.splat(b, builder.ty(a).lanes) };
        let mask = builder.compare(whole.predicate, a, b);
        let bits = builder.inst(Op::MaskToBits, Type::I64, &[mask]);
        let bit = builder.binary_imm(BinaryOp::And, bits, 1 << lane);
        Rewrite::Replace(builder.compare_imm(
            if holds { Predicate::Ne } else { Predicate::Eq },
            bit,
            0,
        ))
    });
}

/// The comparison of vectors, the lane, and whether the instruction says that it holds or that it does not.
fn as_lane_test(function: &Function, inst: Value) -> Option<(Whole, u64, bool)> {
    let Node { op: Op::Compare(predicate), args, .. } = &function[inst] else { return None };
    let as_lane = |value: Value| {
        let Node { op: Op::Extract, args, ty, .. } = &function[value] else { return None };
        let lane =
            function.as_bits(args[1]).filter(|&lane| lane < function.ty(args[0]).lanes.into())?;
        (ty.bits() >= 8).then_some((args[0], lane))
    };
    let (predicate, (vector, lane), other) = match [args[0], args[1]].map(as_lane) {
        [Some(first), _] => (*predicate, first, args[1]),
        [None, second] => (predicate.swapped(), second?, args[0]),
    };
    let matches =
        |&(whole, at): &(Value, u64)| at == lane && function.ty(whole) == function.ty(vector);
    let operands = [vector, as_lane(other).filter(matches).map_or(other, |(whole, _)| whole)];
    let holds = predicate != Predicate::Ne;
    Some((
        Whole { predicate: if holds { predicate } else { Predicate::Eq }, operands },
        lane,
        holds,
    ))
}
