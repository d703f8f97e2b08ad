//! Choosing, moving and combining lanes.

use oxcl_ir::*;

use super::{Lowering, index, integer_like, with_bits};
use crate::lane_bits;

impl Lowering {
    pub(super) fn move_lanes(&mut self, out: &mut Builder, node: &Node) -> Value {
        let (args, ty) = (&node.args[..], node.ty);
        let first = out.ty(args[0]);
        match node.op {
            Op::Select if !first.is_vector() => {
                let mask = out.splat(args[0], ty.lanes);
                out.select(mask, args[1], args[2])
            }
            Op::Select => {
                let inverse = out.not(args[0]);
                let [on, off] = [(args[0], args[1]), (inverse, args[2])]
                    .map(|(mask, side)| out.binary(BinaryOp::And, mask, side));
                out.binary(BinaryOp::Or, on, off)
            }
            Op::MaskToBits => out.cast(Cast::ZExt, args[0], ty),
            Op::Extract if ty.is_bool() && first.lanes <= 64 => {
                let bits = out.inst(Op::MaskToBits, Type::I64, &args[..1]);
                let lane = out.resize(args[1], Type::I64, false);
                let shifted = out.binary(BinaryOp::LShr, bits, lane);
                let bit = out.binary_imm(BinaryOp::And, shifted, 1);
                out.compare_imm(Predicate::Ne, bit, 0)
            }
            _ if ty.is_bool() => as_words(out, node),
            Op::Reduce(op) => reduce(out, op, args[0]),
            Op::Extract => {
                let [area] = self.spill(out, [args[0]]);
                let last = i64::from(first.lanes.next_power_of_two() - 1);
                let lane = out.resize(args[1], Type::I64, false);
                let lane = out.binary_imm(BinaryOp::And, lane, last);
                let pointer = index(out, area, lane, lane_bits(ty) / 8);
                out.load(ty, pointer, 1)
            }
            Op::Insert => {
                let counters =
                    with_bits(ty, lane_bits(ty).max(if ty.lanes > 256 { 16 } else { 8 }));
                let numbers =
                    out.function.constant(counters, Const::Lanes((0..ty.lanes.into()).collect()));
                let lane = out.resize(args[2], integer_like(counters).element(), false);
                let [lane, new] = [lane, args[1]].map(|scalar| out.splat(scalar, ty.lanes));
                let is_chosen = out.compare(Predicate::Eq, numbers, lane);
                out.select(is_chosen, new, args[0])
            }
            // A permute.
            _ => {
                let table =
                    out.shuffle(args[0], args[1], &(0..2 * first.lanes).collect::<Vec<_>>());
                // The gather may spill its indices.
                let area = self.temporary(out, 2, 8 * u64::from(first.lanes));
                out.store(area, table, 1);
                let indices = out.binary_imm(BinaryOp::And, args[2], (2 * first.lanes - 1).into());
                let all = out.int(ty.with_scalar(Scalar::Bool), 1);
                out.inst(Op::Gather { scale: 4 }, ty, &[area, indices, all])
            }
        }
    }
}

/// Whether a shuffle cuts a vector of so many `lanes` into equal parts and takes one, or joins two vectors.
pub fn is_aligned_run(picks: &[u16], lanes: u16) -> bool {
    let (start, count) = (picks[0], picks.len() as u16);
    count.is_power_of_two()
        && lanes.is_power_of_two()
        && start.is_multiple_of(count)
        && picks.iter().copied().eq(start..start + count)
}

/// An operation on `bool`s, by way of integers.
fn as_words(out: &mut Builder, node: &Node) -> Value {
    let widen = |&arg: &Value| match out.ty(arg) {
        ty if ty.is_bool() => out.cast(Cast::SExt, arg, with_bits(ty, 32)),
        _ => arg,
    };
    let args: Values = node.args.iter().map(widen).collect();
    let words = out.inst(node.op.clone(), with_bits(node.ty, 32), &args);
    out.compare_imm(Predicate::SLt, words, 0)
}

fn reduce(out: &mut Builder, op: BinaryOp, mut vector: Value) -> Value {
    let mut lanes = out.ty(vector).lanes;
    while lanes.is_multiple_of(2) && lanes > 2 {
        lanes /= 2;
        let [low, high] = [0, lanes]
            .map(|start| out.shuffle(vector, vector, &(start..start + lanes).collect::<Vec<_>>()));
        vector = out.binary(op, low, high);
    }
    (1..lanes).fold(out.extract(vector, 0), |total, lane| {
        let next = out.extract(vector, lane);
        out.binary(op, total, next)
    })
}
