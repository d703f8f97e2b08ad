//! Rewrites of the operations that move lanes.

use oxcl_ir::*;

use super::Simplifier;

impl Simplifier<'_> {
    pub(super) fn fold_vector(&mut self, node: &Node) -> Option<Value> {
        let first = node.args[0];
        let source = self.function[first].clone();
        match (&node.op, &source.op) {
            // A product takes the sign for nothing, and a load can fill the lanes.
            (Op::Splat, Op::Intrinsic(Intrinsic::FNeg)) => {
                let lanes = self.emit(Op::Splat, node.ty, &source.args, Flags::empty());
                Some(self.emit(source.op, node.ty, &[lanes], source.flags))
            }
            (Op::Extract, Op::Splat) => Some(source.args[0]),
            (Op::Reduce(BinaryOp::And | BinaryOp::Or), Op::Splat) => Some(source.args[0]),
            (Op::Reduce(BinaryOp::And | BinaryOp::Or), &Op::Const(Const::Bits(bits))) => {
                Some(self.bits(node.ty, bits))
            }
            (Op::Extract, Op::Const(constant @ (Const::Undef | Const::Null))) => {
                Some(self.function.constant(node.ty, constant.clone()))
            }
            (Op::Extract, _) => {
                let lane = self
                    .function
                    .as_bits(node.args[1])
                    .filter(|&lane| lane < source.ty.lanes.into())?;
                self.extract_from(&source, lane as u16)
            }
            (Op::Insert, Op::Build | Op::Splat | Op::Const(_)) => {
                let lane = self
                    .function
                    .as_bits(node.args[2])
                    .filter(|&lane| lane < node.ty.lanes.into())?;
                let mut lanes: Vec<Value> =
                    (0..node.ty.lanes).map(|lane| self.extract(first, lane)).collect();
                lanes[lane as usize] = node.args[1];
                Some(self.emit(Op::Build, node.ty, &lanes, Flags::empty()))
            }
            (Op::Build, _) if node.args.iter().all(|&lane| lane == first) => {
                Some(self.emit(Op::Splat, node.ty, &[first], Flags::empty()))
            }
            (Op::Build, Op::Extract) => {
                let whole = source.args[0];
                let is_in_place = |(lane, &value): (usize, &Value)| {
                    let part = &self.function[value];
                    part.op == Op::Extract
                        && part.args[0] == whole
                        && self.function.as_bits(part.args[1]) == Some(lane as u64)
                };
                (self.function.ty(whole) == node.ty
                    && node.args.iter().enumerate().all(is_in_place))
                .then_some(whole)
            }
            (Op::Shuffle(picks), _) => self.fold_shuffle(picks, node, &source),
            _ => None,
        }
    }

    fn extract(&mut self, vector: Value, lane: u16) -> Value {
        let lane = self.bits(Type::I32, lane.into());
        self.emit(Op::Extract, self.function.ty(vector).element(), &[vector, lane], Flags::empty())
    }

    fn extract_from(&mut self, source: &Node, lane: u16) -> Option<Value> {
        match &source.op {
            Op::Build => Some(source.args[usize::from(lane)]),
            Op::Insert if self.function.as_bits(source.args[2])? == lane.into() => {
                Some(source.args[1])
            }
            Op::Insert => Some(self.extract(source.args[0], lane)),
            Op::Shuffle(picks) => {
                let (pick, lanes) =
                    (picks[usize::from(lane)], self.function.ty(source.args[0]).lanes);
                Some(self.extract(source.args[usize::from(pick / lanes)], pick % lanes))
            }
            _ => None,
        }
    }

    fn fold_shuffle(&mut self, picks: &[u16], node: &Node, source: &Node) -> Option<Value> {
        let lanes = source.ty.lanes;
        let whole = (0..2).find(|&side| picks.iter().copied().eq(side * lanes..(side + 1) * lanes));
        if let Some(side) = whole {
            return Some(node.args[usize::from(side)]);
        }
        if picks.iter().any(|&pick| pick >= lanes) {
            return None;
        }
        match &source.op {
            Op::Splat => Some(self.emit(Op::Splat, node.ty, &source.args, Flags::empty())),
            Op::Build if node.ty.lanes < lanes => {
                let picked: Values =
                    picks.iter().map(|&pick| source.args[usize::from(pick)]).collect();
                Some(self.emit(Op::Build, node.ty, &picked, Flags::empty()))
            }
            Op::Shuffle(inner) => {
                let picks = picks.iter().map(|&pick| inner[usize::from(pick)]).collect();
                Some(self.emit(Op::Shuffle(picks), node.ty, &source.args, Flags::empty()))
            }
            _ => None,
        }
    }
}
