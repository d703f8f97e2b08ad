//! Sub-group operations, on the cross-lane instructions. A sub-group is a wavefront.

use oxcl_ir::{BinaryOp, Flags};
use oxcl_target::AmdTarget;

use crate::{Body, Ty, Val, translate};

pub fn own_lane(body: &mut Body) -> Val {
    let all = Ty::I32.constant(u64::MAX);
    let low = body.call("llvm.amdgcn.mbcnt.lo", Ty::I32, &[all, Ty::I32.constant(0)]);
    body.call("llvm.amdgcn.mbcnt.hi", Ty::I32, &[all, low])
}

pub fn ballot(body: &mut Body, target: AmdTarget, condition: Val) -> Val {
    let bits = body.call("llvm.amdgcn.ballot", Ty::int(target.wavefront), &[condition]);
    body.resize(bits, 64, false)
}

/// The first two generations of GCN have no permutation, and the first two of RDNA none between halves of 64 lanes.
fn can_permute(target: AmdTarget) -> bool {
    !matches!((target.chip.generation, target.wavefront), (..=7, _) | (10, 64))
}

pub fn shuffle(body: &mut Body, target: AmdTarget, value: Val, source: Val) -> Val {
    if can_permute(target) {
        return by_words(body, value, |body, word| {
            body.call("llvm.amdgcn.wave.shuffle", Ty::I32, &[word, source])
        });
    }
    fold_lanes(body, target, value, |body, so_far, lane, theirs| {
        let is_source = body.compare("icmp eq", lane, source);
        body.select(is_source, theirs, so_far)
    })
}

pub fn reduce(body: &mut Body, target: AmdTarget, op: BinaryOp, value: Val) -> Val {
    let combine = |body: &mut Body, a, b| translate::binary(body, op, Flags::empty(), a, b);
    let one_by_one = |body: &mut Body| {
        fold_lanes(body, target, value, |body, so_far, _, theirs| combine(body, so_far, theirs))
    };
    if !can_permute(target) {
        return one_by_one(body);
    }
    let butterfly = |body: &mut Body| {
        let lane = own_lane(body);
        (0..target.wavefront.ilog2()).fold(value, |value, step| {
            let partner = body.binary_imm("xor", lane, 1 << step);
            let theirs = shuffle(body, target, value, partner);
            combine(body, value, theirs)
        })
    };
    let present = ballot(body, target, Ty::I1.constant(1));
    let is_whole = body.compare_imm("icmp eq", present, u64::MAX >> (64 - target.wavefront));
    body.if_likely(is_whole, value.ty, butterfly, one_by_one)
}

/// Starts with the value of the first lane that is here, and folds in the index and value of each later one.
/// The loop is uniform, so no lane leaves it while another still reads its register.
fn fold_lanes(
    body: &mut Body,
    target: AmdTarget,
    value: Val,
    fold: impl FnOnce(&mut Body, Val, Val, Val) -> Val,
) -> Val {
    let take_lowest = |body: &mut Body, lanes: Val| {
        let lane = body.call("llvm.cttz", Ty::I64, &[lanes, Ty::I1.constant(1)]);
        let lane = body.resize(lane, 32, false);
        let theirs = by_words(body, value, |body, word| {
            body.call("llvm.amdgcn.readlane", Ty::I32, &[word, lane])
        });
        let below = body.binary_imm("sub", lanes, 1);
        (lane, theirs, body.binary("and", lanes, below))
    };
    let [header, step, done] = [(); 3].map(|()| body.label());
    let (left, so_far) = (body.param(header, Ty::I64), body.param(header, value.ty));
    let present = ballot(body, target, Ty::I1.constant(1));
    let (_, first, rest) = take_lowest(body, present);
    body.jump(header, &[rest, first]);

    body.start(header);
    let any = body.compare_imm("icmp ne", left, 0);
    body.effect(format_args!("br {any}, label {step}, label {done}"));

    body.start(step);
    let (lane, theirs, rest) = take_lowest(body, left);
    let folded = fold(body, so_far, lane, theirs);
    body.jump(header, &[rest, folded]);

    body.start(done);
    so_far
}

/// Moves a number between lanes as 32-bit words.
fn by_words(body: &mut Body, value: Val, mut fetch: impl FnMut(&mut Body, Val) -> Val) -> Val {
    let (bits, words) = (value.ty.bits(), value.ty.bits().div_ceil(32));
    let integer = body.cast("bitcast", value, Ty::int(bits));
    let padded = body.resize(integer, words * 32, false);
    let split = body.cast("bitcast", padded, Ty::I32.with_lanes(words as u16));
    let fetched = body.map_lanes(&[split], |body, word| fetch(body, word[0]));
    let joined = body.cast("bitcast", fetched, padded.ty);
    let integer = body.resize(joined, bits, false);
    body.cast("bitcast", integer, value.ty)
}
