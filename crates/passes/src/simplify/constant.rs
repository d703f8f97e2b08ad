//! Evaluates operations on constants.

use oxcl_ir::*;

/// The constant of type `ty` that is stored as `bytes`, which are as many as it takes.
pub fn from_bytes(ty: Type, bytes: &[u8]) -> Option<Const> {
    let lane = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    (8..=64)
        .contains(&ty.bits())
        .then(|| Const::Lanes(bytes.chunks(ty.bits() as usize / 8).map(lane).collect()))
}

fn lane_of(function: &Function, value: Value, lane: usize) -> Option<u64> {
    match function.as_const(value)? {
        Const::Bits(bits) => Some(*bits),
        Const::Lanes(lanes) => lanes.get(lane).copied(),
        _ => None,
    }
}

/// The result of `node`, if its operands are constants and it is the same on every target.
pub fn fold(function: &Function, node: &Node) -> Option<Const> {
    let first = *node.args.first()?;
    if !node.args.iter().all(|&arg| function.as_const(arg).is_some()) {
        return None;
    }
    let from = function.ty(first);
    let lane = |lane: usize| match &node.op {
        Op::Splat => lane_of(function, first, 0),
        Op::Build => lane_of(function, node.args[lane], 0),
        Op::Extract => lane_of(function, first, function.as_bits(node.args[1])? as usize),
        Op::Shuffle(picks) => {
            let pick = usize::from(picks[lane]);
            lane_of(
                function,
                node.args[pick / usize::from(from.lanes)],
                pick % usize::from(from.lanes),
            )
        }
        Op::Cast(Cast::Bitcast) if from.lanes != node.ty.lanes => None,
        _ => {
            let args: Option<smallvec::SmallVec<[u64; 3]>> =
                node.args.iter().map(|&arg| lane_of(function, arg, lane)).collect();
            fold::evaluate(node, from, &args?)
        }
    };
    if node.ty.lanes == 1 {
        return lane(0).map(Const::Bits);
    }
    (0..usize::from(node.ty.lanes)).map(lane).collect::<Option<_>>().map(Const::Lanes)
}
