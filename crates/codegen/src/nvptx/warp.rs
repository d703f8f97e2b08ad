//! What threads do together: barriers, ordered atomics, and sub-group operations on warps.

use oxcl_ir::{AtomicOp, BinaryOp, Flags, Node, Ordering, Scope, SubGroupOp};
use oxcl_target::Sm;

use crate::translate::{atomic, binary, fence};
use crate::{Body, Kind, Ty, Val};

const WHOLE_WARP: Val = Ty::I32.constant(u64::MAX);

pub fn barrier(body: &mut Body, among: Scope, visible: Scope) -> Val {
    if visible > among {
        fence(body, Ordering::AcqRel, visible);
    }
    match among >= Scope::WorkGroup {
        true => {
            body.call("llvm.nvvm.barrier.cta.sync.aligned.all", Ty::VOID, &[Ty::I32.constant(0)])
        }
        false => body.call("llvm.nvvm.bar.warp.sync", Ty::VOID, &[WHOLE_WARP]),
    }
}

pub fn all_of_block(body: &mut Body, value: Val) -> Val {
    body.call("llvm.nvvm.barrier.cta.red.and.aligned.all", Ty::I1, &[Ty::I32.constant(0), value])
}

/// LLVM drops the ordering of most atomics, so that is done with fences around a relaxed one.
pub fn ordered_atomic(
    body: &mut Body,
    node: &Node,
    (op, ordering, scope): (AtomicOp, Ordering, Scope),
    args: &[Val],
) -> Option<Val> {
    match ordering {
        Ordering::Relaxed => return None,
        Ordering::Acquire => Val::VOID,
        Ordering::Release | Ordering::AcqRel => fence(body, Ordering::AcqRel, scope),
        Ordering::SeqCst => fence(body, Ordering::SeqCst, scope),
    };
    let old = atomic(body, node, (op, Ordering::Relaxed, scope), args);
    if ordering != Ordering::Release && op != AtomicOp::Store {
        fence(body, Ordering::AcqRel, scope);
    }
    Some(old)
}

pub fn lower(body: &mut Body, sm: Sm, op: SubGroupOp, args: &[Val]) -> Val {
    let named = args.get(if op == SubGroupOp::Shuffle { 2 } else { 1 }).copied();
    let present = named.unwrap_or_else(|| body.call("llvm.nvvm.activemask", Ty::I32, &[]));
    match op {
        SubGroupOp::Ballot => {
            let votes = body.call("llvm.nvvm.vote.ballot.sync", Ty::I32, &[present, args[0]]);
            body.resize(votes, 64, false)
        }
        SubGroupOp::Shuffle => shuffle(body, "idx", present, args[0], args[1]),
        SubGroupOp::Reduce(op) => reduce(body, sm, op, present, args[0]),
    }
}

/// Moves a scalar of any type between lanes, 32 bits at a time.
fn shuffle(body: &mut Body, mode: &str, present: Val, value: Val, lane: Val) -> Val {
    let (to_bits, from_bits, bits) = match value.ty.kind {
        Kind::Ptr(_) => ("ptrtoint", "inttoptr", 64),
        _ => ("bitcast", "bitcast", value.ty.bits()),
    };
    let integer = body.cast(to_bits, value, Ty::int(bits));
    let wide = body.resize(integer, bits.max(32), false);
    let words = body.cast("bitcast", wide, Ty::I32.with_lanes(bits.div_ceil(32) as u16));
    let name = format!("llvm.nvvm.shfl.sync.{mode}.i32");
    let moved = body.map_lanes(&[words], |body, word| {
        body.call(&name, Ty::I32, &[present, word[0], lane, Ty::I32.constant(31)])
    });
    let wide = body.cast("bitcast", moved, wide.ty);
    let integer = body.resize(wide, bits, false);
    body.cast(from_bits, integer, value.ty)
}

fn reduce(body: &mut Body, sm: Sm, op: BinaryOp, present: Val, value: Val) -> Val {
    use BinaryOp::*;
    let instruction = match op {
        Add | And | Or | Xor | UMin | UMax => Some(op.to_string()),
        SMin => Some("min".into()),
        SMax => Some("max".into()),
        _ => None,
    };
    if let Some(name) = instruction.filter(|_| sm.number >= 80 && value.ty.bits() <= 32) {
        let word = body.resize(value, 32, matches!(op, SMin | SMax));
        let total = body.call(&format!("llvm.nvvm.redux.sync.{name}"), Ty::I32, &[word, present]);
        return body.resize(total, value.ty.bits(), false);
    }
    // The mask may name lanes that have returned, or that a short warp lacks.
    let present = body.call("llvm.nvvm.vote.ballot.sync", Ty::I32, &[present, Ty::I1.constant(1)]);
    let is_whole = body.compare("icmp eq", present, WHOLE_WARP);
    let butterfly = |body: &mut Body| {
        [16, 8, 4, 2, 1].into_iter().fold(value, |total, distance| {
            let other = shuffle(body, "bfly", WHOLE_WARP, total, Ty::I32.constant(distance));
            binary(body, op, Flags::empty(), total, other)
        })
    };
    body.if_likely(is_whole, value.ty, butterfly, |body| {
        reduce_lane_by_lane(body, op, present, value)
    })
}

fn reduce_lane_by_lane(body: &mut Body, op: BinaryOp, present: Val, value: Val) -> Val {
    // The value of the lowest of some lanes, and the lanes above it.
    let take_lowest = |body: &mut Body, lanes: Val| {
        let lowest = body.call("llvm.cttz", Ty::I32, &[lanes, Ty::I1.constant(1)]);
        let below = body.binary_imm("sub", lanes, 1);
        [shuffle(body, "idx", present, value, lowest), body.binary("and", lanes, below)]
    };
    let [header, step, done] = [(); 3].map(|()| body.label());
    let (total, remaining) = (body.param(header, value.ty), body.param(header, Ty::I32));
    let first = take_lowest(body, present);
    body.jump(header, &first);
    body.start(header);
    let is_done = body.compare_imm("icmp eq", remaining, 0);
    body.effect(format_args!("br {is_done}, label {done}, label {step}"));
    body.start(step);
    let [next, rest] = take_lowest(body, remaining);
    let combined = binary(body, op, Flags::empty(), total, next);
    body.jump(header, &[combined, rest]);
    body.start(done);
    total
}
