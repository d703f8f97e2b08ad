//! Sub-group operations, on warps.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;
use oxcl_target::Sm;

use super::reinterpret;
use crate::native;

pub fn expand(builder: &mut Builder, inst: Value, op: SubGroupOp, sm: Sm) -> Value {
    let args = builder.function[inst].args.clone();
    let named = args.get(if op == SubGroupOp::Shuffle { 2 } else { 1 }).copied();
    let present = named.unwrap_or_else(|| together(builder, "activemask.b32", &[]));
    match op {
        SubGroupOp::Ballot => {
            let votes = together(builder, "vote.sync.ballot.b32", &[args[0], present]);
            builder.cast(Cast::ZExt, votes, Type::I64)
        }
        SubGroupOp::Shuffle => shuffle(builder, "idx", present, args[0], args[1]),
        SubGroupOp::Reduce(op) => reduce(builder, sm, op, present, args[0]),
    }
}

fn together(builder: &mut Builder, mnemonic: &str, args: &[Value]) -> Value {
    builder.inst(native(mnemonic, Type::I32, false), Type::I32, args)
}

/// The low bits of a word as an integer or `bool`.
fn from_word(builder: &mut Builder, word: Value, ty: Type) -> Value {
    if !ty.is_bool() {
        return builder.resize(word, ty, false);
    }
    let bit = builder.binary_imm(And, word, 1);
    builder.compare_imm(Predicate::Ne, bit, 0)
}

/// Moves a scalar of any type between lanes, 32 bits at a time.
fn shuffle(builder: &mut Builder, mode: &str, present: Value, value: Value, lane: Value) -> Value {
    let ty = builder.ty(value);
    let integer = match ty.bits() {
        0 => Type::I64,
        1 => ty,
        bits => Type::int(bits),
    };
    let (bits, last) = (reinterpret(builder, value, integer), builder.int(Type::I32, 31));
    let moved = |builder: &mut Builder, bits: Value| {
        let word = builder.resize(bits, Type::I32, false);
        let word =
            together(builder, &format!("shfl.sync.{mode}.b32"), &[word, lane, last, present]);
        from_word(builder, word, integer)
    };
    let mut result = moved(builder, bits);
    if integer == Type::I64 {
        let high = builder.binary_imm(LShr, bits, 32);
        let high = moved(builder, high);
        let high = builder.binary_imm(Shl, high, 32);
        result = builder.binary(Or, result, high);
    }
    reinterpret(builder, result, ty)
}

fn reduce(builder: &mut Builder, sm: Sm, op: BinaryOp, present: Value, value: Value) -> Value {
    let ty = builder.ty(value);
    let instruction = match op {
        Add => Some("add.s32"),
        And => Some("and.b32"),
        Or => Some("or.b32"),
        Xor => Some("xor.b32"),
        SMin => Some("min.s32"),
        SMax => Some("max.s32"),
        UMin => Some("min.u32"),
        UMax => Some("max.u32"),
        _ => None,
    };
    if let Some(name) = instruction.filter(|_| sm.number >= 80 && ty.bits() <= 32) {
        let word = builder.resize(value, Type::I32, matches!(op, SMin | SMax));
        let total = together(builder, &format!("redux.sync.{name}"), &[word, present]);
        return from_word(builder, total, ty);
    }
    // The mask may name lanes that have returned, or that a short warp lacks.
    let (always, whole_warp) = (builder.bool(true), builder.int(Type::I32, -1));
    let present = together(builder, "vote.sync.ballot.b32", &[always, present]);
    let is_whole = builder.compare(Predicate::Eq, present, whole_warp);
    let butterfly = |builder: &mut Builder| {
        let total = [16, 8, 4, 2, 1].into_iter().fold(value, |total, distance| {
            let distance = builder.int(Type::I32, distance);
            let other = shuffle(builder, "bfly", whole_warp, total, distance);
            builder.binary(op, total, other)
        });
        Values::from_slice(&[total])
    };
    let in_turn =
        |builder: &mut Builder| Values::from_slice(&[reduce_in_turn(builder, op, present, value)]);
    builder.if_else(is_whole, butterfly, in_turn)[0]
}

fn reduce_in_turn(builder: &mut Builder, op: BinaryOp, present: Value, value: Value) -> Value {
    // The value of the lowest of some lanes, and the lanes above it.
    let take_lowest = |builder: &mut Builder, lanes: Value| {
        let lowest = builder.intrinsic(Intrinsic::Ctz, &[lanes]);
        let below = builder.binary_imm(Sub, lanes, 1);
        [shuffle(builder, "idx", present, value, lowest), builder.binary(And, lanes, below)]
    };
    let [header, step, done] = [(); 3].map(|()| builder.function.add_block());
    let [total, remaining] =
        [builder.ty(value), Type::I32].map(|ty| builder.function.add_param(header, ty));
    builder.function[header].unroll = Some(Unroll::Times(1));
    let first = take_lowest(builder, present);
    builder.jump(header, &first);

    builder.block = header;
    let is_done = builder.compare_imm(Predicate::Eq, remaining, 0);
    builder.branch(is_done, done, step);

    builder.block = step;
    let [next, rest] = take_lowest(builder, remaining);
    let combined = builder.binary(op, total, next);
    builder.jump(header, &[combined, rest]);
    builder.block = done;
    total
}
