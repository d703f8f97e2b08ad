//! The operations of a sub-group, which is one tile.

use oxcl_ir::*;

use super::{Lanes, Widener, permute};

impl Widener<'_, '_> {
    pub(super) fn sub_group(&mut self, op: SubGroupOp, node: &Node) -> Lanes {
        let vector = self.vector(node.args[0]);
        match op {
            SubGroupOp::Ballot => {
                let votes = self.out.binary(BinaryOp::And, vector, self.mask);
                Lanes::uniform(self.mask_bits(votes))
            }
            SubGroupOp::Reduce(op) => {
                let (mut vector, _) = self.with_identity(op, vector);
                while op.is_float() && self.out.ty(vector).lanes > 2 {
                    let half = self.out.ty(vector).lanes / 2;
                    let [low, high] =
                        [0, 1].map(|index| permute::part(self.out, vector, index, half));
                    vector = self.out.binary(op, low, high);
                }
                if !op.is_float() {
                    return Lanes::uniform(self.out.inst(Op::Reduce(op), node.ty, &[vector]));
                }
                let [low, high] = [0, 1].map(|lane| self.out.extract(vector, lane));
                Lanes::uniform(self.out.binary(op, low, high))
            }
            SubGroupOp::Shuffle => self.shuffle(vector, node),
        }
    }

    fn shuffle(&mut self, vector: Value, node: &Node) -> Lanes {
        oxcl_passes::Transformation::SubGroupShuffle.fired();
        let last = i64::from(self.width()) - 1;
        if self.shapes[node.args[1]].is_uniform() {
            let lane = self.first(node.args[1], 0);
            let lane = self.out.binary_imm(BinaryOp::And, lane, last);
            return Lanes::uniform(self.lane(&Lanes::Varying(vector), node.ty, Some(lane)));
        }
        // The code generator knows this pattern as a permutation.
        let sources = self.vector(node.args[1]);
        let sources = self.out.binary_imm(BinaryOp::And, sources, last);
        let lanes: Values = (0..self.width())
            .map(|lane| {
                let source = self.out.extract(sources, lane);
                self.out.inst(Op::Extract, self.out.ty(vector).element(), &[vector, source])
            })
            .collect();
        Lanes::Varying(self.out.build(&lanes))
    }

    /// The vector with its lanes that are off made neutral for `op`, and a vector of that neutral value.
    pub(super) fn with_identity(&mut self, op: BinaryOp, vector: Value) -> (Value, Value) {
        let ty = self.out.ty(vector);
        let greatest = (ty.truncate(u64::MAX) >> 1) as i64;
        let identity = match op {
            BinaryOp::FAdd => self.out.float(ty, -0.0),
            BinaryOp::FMul => self.out.float(ty, 1.0),
            BinaryOp::Mul => self.out.int(ty, 1),
            BinaryOp::And | BinaryOp::UMin => self.out.int(ty, -1),
            BinaryOp::SMin => self.out.int(ty, greatest),
            BinaryOp::SMax => self.out.int(ty, !greatest),
            _ => self.out.int(ty, 0),
        };
        (self.out.select(self.mask, vector, identity), identity)
    }
}
