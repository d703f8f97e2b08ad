//! The sub-group functions, from the IR's ballot, shuffle and reduction. A sub-group has at most 64 work-items.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::combine::{Combiner, Span};
use crate::call::{Call, Lowered, bits_type};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    if let Some(relation) = call.name().strip_prefix("get_sub_group_") {
        let bits = relative_mask(call, relation.strip_suffix("_mask")?)?;
        return Some(to_ballot(call, bits));
    }
    let name = call.name().strip_prefix("sub_group_")?;
    let (is_uniform, name) =
        name.strip_prefix("non_uniform_").map_or((true, name), |name| (false, name));
    if let Some((span, combiner)) = Combiner::parse(call, name.trim_start_matches("clustered_")) {
        let x = call.args[0];
        let x = combiner.enter(call, x);
        let combined = match (span, call.args.get(1)) {
            (_, Some(&size)) => reduce_clusters(call, combiner, x, size),
            (Span::All, _) => reduce(call, combiner, x),
            _ if is_uniform => scan(call, combiner, span, x),
            _ => {
                let present = present(call);
                scan_among(call, combiner, span, x, present)
            }
        };
        return Some(combiner.leave(call, combined));
    }
    read_ballot(call, name).or_else(|| exchange(call, name))
}

pub(super) fn own_lane(call: &mut Call) -> Value {
    call.query(Query::SubGroupLocalId, Type::I32)
}

/// A power of two that no sub-group is larger than.
fn lane_limit(call: &Call) -> u32 {
    let usual = Some(call.target.limits.sub_group_size).filter(|&size| size > 0).unwrap_or(64);
    call.shared
        .required_sub_group_size
        .map_or(usual, |size| size.next_power_of_two().clamp(usual, 64))
}

fn ballot(call: &mut Call, condition: Value) -> Value {
    call.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I64, &[condition])
}

/// The work-items that make this call.
fn present(call: &mut Call) -> Value {
    let always = call.bool(true);
    ballot(call, always)
}

/// The value of `x` in another lane. One that is out of range gives some lane's value.
pub(super) fn shuffle(call: &mut Call, x: Value, lane: Value) -> Value {
    let last_lane = lane_limit(call) - 1;
    let lane = call.binary_imm(And, lane, last_lane.into());
    let ty = call.ty(x);
    let fetch = |call: &mut Call, x| {
        let ty = call.ty(x);
        call.inst(Op::SubGroup(SubGroupOp::Shuffle), ty, &[x, lane])
    };
    if ty.bits() >= 32 {
        return fetch(call, x);
    }
    let bits = call.bits_of(x);
    let wide = call.resize(bits, Type::I32, false);
    let fetched = fetch(call, wide);
    let bits = call.resize(fetched, bits_type(ty), false);
    call.cast(Cast::Bitcast, bits, ty)
}

fn count(call: &mut Call, intrinsic: Intrinsic, bits: Value) -> Value {
    let count = call.intrinsic(intrinsic, &[bits]);
    call.resize(count, Type::I32, false)
}

/// The highest lane in `bits`, or -1.
fn highest(call: &mut Call, bits: Value) -> Value {
    let (zeros, top) = (count(call, Intrinsic::Clz, bits), call.int(Type::I32, 63));
    call.binary(Sub, top, zeros)
}

fn first_present(call: &mut Call) -> Value {
    let present = present(call);
    count(call, Intrinsic::Ctz, present)
}

fn shift(call: &mut Call, op: BinaryOp, bits: Value, count: Value) -> Value {
    let count = call.resize(count, Type::I64, false);
    call.binary(op, bits, count)
}

/// The first `count` lanes, which are 1 to 64.
fn first_lanes(call: &mut Call, count: Value) -> Value {
    let (all, width) = (call.int(Type::I64, -1), call.int(Type::I32, 64));
    let others = call.binary(Sub, width, count);
    shift(call, LShr, all, others)
}

fn all_lanes(call: &mut Call) -> Value {
    let size = call.query(Query::MaxSubGroupSize, Type::I32);
    first_lanes(call, size)
}

/// The lanes whose ids stand in a relation to this work-item's.
fn relative_mask(call: &mut Call, relation: &str) -> Option<Value> {
    let (lane, one) = (own_lane(call), call.int(Type::I64, 1));
    let own = shift(call, Shl, one, lane);
    let below = call.binary(Sub, own, one);
    let up_to = call.binary(Or, below, own);
    let except = |call: &mut Call, lanes| {
        let all = all_lanes(call);
        call.binary(Xor, all, lanes)
    };
    match relation {
        "eq" => Some(own),
        "lt" => Some(below),
        "le" => Some(up_to),
        "ge" => Some(except(call, below)),
        "gt" => Some(except(call, up_to)),
        _ => None,
    }
}

fn to_ballot(call: &mut Call, bits: Value) -> Value {
    let (upper, zero) = (call.binary_imm(LShr, bits, 32), call.zero(Type::I32));
    let [low, high] = [bits, upper].map(|word| call.resize(word, Type::I32, false));
    call.build(&[low, high, zero, zero])
}

/// The lanes of the call's first argument, a `uint4`, that are also in `mask`.
fn from_ballot(call: &mut Call, mask: Value) -> Value {
    let ballot = call.args[0];
    let [low, high] = [0, 1].map(|lane| {
        let word = call.extract(ballot, lane);
        call.resize(word, Type::I64, false)
    });
    let high = call.binary_imm(Shl, high, 32);
    let bits = call.binary(Or, low, high);
    call.binary(And, bits, mask)
}

fn read_ballot(call: &mut Call, name: &str) -> Option<Value> {
    let name =
        name.strip_prefix("ballot_").or(Some(name).filter(|&name| name == "inverse_ballot"))?;
    let mask = match name {
        "inverse_ballot" => relative_mask(call, "eq")?,
        "inclusive_scan" => relative_mask(call, "le")?,
        "exclusive_scan" => relative_mask(call, "lt")?,
        "bit_extract" => {
            let (one, lane) = (call.int(Type::I64, 1), *call.args.get(1)?);
            let lane = call.binary_imm(And, lane, 63);
            shift(call, Shl, one, lane)
        }
        _ => all_lanes(call),
    };
    let bits = from_ballot(call, mask);
    Some(match name {
        "find_lsb" => count(call, Intrinsic::Ctz, bits),
        "find_msb" => highest(call, bits),
        _ => count(call, Intrinsic::Popcount, bits),
    })
}

/// The votes, and the functions that fetch another work-item's value.
fn exchange(call: &mut Call, name: &str) -> Option<Value> {
    if call.args.first().is_some_and(|&x| call.ty(x).is_vector()) {
        return None;
    }
    let lane = own_lane(call);
    let source = match (name, call.args) {
        ("ballot", &[predicate]) => {
            let condition = call.compare_imm(Predicate::Ne, predicate, 0);
            let bits = ballot(call, condition);
            return Some(to_ballot(call, bits));
        }
        ("elect", []) => {
            let first = first_present(call);
            let is_first = call.compare(Predicate::Eq, lane, first);
            return Some(call.truth(is_first));
        }
        ("all_equal", &[x]) => return Some(all_equal(call, x)),
        ("broadcast_first", _) => first_present(call),
        ("broadcast" | "shuffle", &[_, source]) => source,
        ("shuffle_xor", &[_, mask]) => call.binary(Xor, lane, mask),
        ("shuffle_up", &[_, delta]) => call.binary(Sub, lane, delta),
        ("shuffle_down", &[_, delta]) => call.binary(Add, lane, delta),
        ("rotate", &[_, delta]) => {
            let size = call.query(Query::MaxSubGroupSize, Type::I32);
            rotate(call, lane, delta, size)
        }
        ("clustered_rotate", &[_, delta, size]) => rotate(call, lane, delta, size),
        _ => return None,
    };
    let x = *call.args.first()?;
    Some(shuffle(call, x, source))
}

fn all_equal(call: &mut Call, x: Value) -> Value {
    let first = first_present(call);
    let other = shuffle(call, x, first);
    let predicate = if call.ty(x).is_float() { Predicate::FNe } else { Predicate::Ne };
    let differs = call.compare(predicate, x, other);
    let dissent = ballot(call, differs);
    let agreed = call.compare_imm(Predicate::Eq, dissent, 0);
    call.truth(agreed)
}

/// The lane `delta` further round a cluster, whose size is a power of two.
fn rotate(call: &mut Call, lane: Value, delta: Value, size: Value) -> Value {
    let (moved, within) = (call.binary(Add, lane, delta), call.binary_imm(Sub, size, 1));
    super::integer::bit_select(call, lane, moved, within)
}

pub(super) fn reduce(call: &mut Call, combiner: Combiner, x: Value) -> Value {
    let ty = call.ty(x);
    call.inst(Op::SubGroup(SubGroupOp::Reduce(combiner.op)), ty, &[x])
}

/// The value of `x` in lane `source`, or `otherwise` if that is negative.
fn fetch_or(call: &mut Call, x: Value, source: Value, otherwise: Value) -> Value {
    let (fetched, is_missing) =
        (shuffle(call, x, source), call.compare_imm(Predicate::SLt, source, 0));
    call.select(is_missing, otherwise, fetched)
}

/// Puts the value in lane `source` before `x`, unless that lane is negative.
fn prepend(call: &mut Call, combiner: Combiner, x: Value, source: Value) -> Value {
    let (earlier, is_missing) =
        (shuffle(call, x, source), call.compare_imm(Predicate::SLt, source, 0));
    let combined = call.binary(combiner.op, earlier, x);
    call.select(is_missing, x, combined)
}

/// Turns an inclusive scan into the one that is wanted.
fn finish_scan(
    call: &mut Call,
    combiner: Combiner,
    span: Span,
    inclusive: Value,
    previous: Value,
) -> Value {
    if span != Span::Exclusive {
        return inclusive;
    }
    let identity = combiner.identity(call);
    fetch_or(call, inclusive, previous, identity)
}

/// A scan that the whole sub-group takes part in. Each step doubles the run that a lane has combined.
pub(super) fn scan(call: &mut Call, combiner: Combiner, span: Span, mut x: Value) -> Value {
    let lane = own_lane(call);
    for step in 0..lane_limit(call).ilog2() {
        let source = call.binary_imm(Sub, lane, 1 << step);
        x = prepend(call, combiner, x, source);
    }
    let previous = call.binary_imm(Sub, lane, 1);
    finish_scan(call, combiner, span, x, previous)
}

/// A scan among some lanes. Each links to the member before it, and the links double in length.
fn scan_among(
    call: &mut Call,
    combiner: Combiner,
    span: Span,
    mut x: Value,
    members: Value,
) -> Value {
    let (lane, all) = (own_lane(call), call.int(Type::I64, -1));
    let from_here = shift(call, Shl, all, lane);
    let below = call.not(from_here);
    let earlier = call.binary(And, members, below);
    let previous = highest(call, earlier);
    let mut link = previous;
    for _ in 0..lane_limit(call).ilog2() {
        x = prepend(call, combiner, x, link);
        link = fetch_or(call, link, link, link);
    }
    finish_scan(call, combiner, span, x, previous)
}

fn reduce_clusters(call: &mut Call, combiner: Combiner, x: Value, size: Value) -> Value {
    let (lane, zero) = (own_lane(call), call.zero(Type::I32));
    let alignment = call.binary(Sub, zero, size);
    let (start, run) = (call.binary(And, lane, alignment), first_lanes(call, size));
    let (cluster, present) = (shift(call, Shl, run, start), present(call));
    let members = call.binary(And, cluster, present);
    let (scanned, last) =
        (scan_among(call, combiner, Span::Inclusive, x, members), highest(call, members));
    shuffle(call, scanned, last)
}
