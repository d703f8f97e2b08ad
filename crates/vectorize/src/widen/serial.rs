//! Atomics, calls and the like, which happen for one lane after another.

use oxcl_ir::*;

use super::{Lanes, Widener};

impl Widener<'_, '_> {
    pub(super) fn each_lane(&mut self, inst: Value) -> Lanes {
        let node = &self.source[inst];
        if let Some(combined) = self.one_atomic(node) {
            return combined;
        }
        let fields = if self.used.contains(inst) { node.ty.lanes } else { 0 };
        let results = vec![node.ty.element(); fields.into()];
        // The others that combine have branches or loops of their own.
        let is_access = matches!(node.op, Op::Atomic(op, ..) if op == AtomicOp::Add || op.combining().is_none() || self.source.ty(node.args[0]).space() == Some(AddressSpace::Local));
        let vectors =
            self.for_each_lane(&node.args, &results, is_access.then_some(inst), |out, args| {
                let value = out.flagged(node.op.clone(), node.ty, args, node.flags);
                (0..fields).map(|field| out.extract(value, field)).collect()
            });
        match vectors[..] {
            [vector] => Lanes::Varying(vector),
            _ => Lanes::Fields(vectors.into_iter().map(Lanes::Varying).collect()),
        }
    }

    /// Does the atomics of all lanes on one location as one, and works out what each would have seen.
    fn one_atomic(&mut self, node: &Node) -> Option<Lanes> {
        let Op::Atomic(atomic, ..) = node.op else { return None };
        let op = if atomic == AtomicOp::Sub { BinaryOp::Add } else { atomic.combining()? };
        if !self.shapes[node.args[0]].is_uniform() {
            return None;
        }
        oxcl_passes::Transformation::AtomicCombining.fired();
        let operands = self.vector(node.args[1]);
        let (mut running, identity) = self.with_identity(op, operands);
        let args =
            [self.first(node.args[0], 0), self.out.inst(Op::Reduce(op), node.ty, &[running])];
        let old = self.out.flagged(node.op.clone(), node.ty, &args, node.flags);

        let width = self.width();
        let shifted = |out: &mut Builder, vector: Value, by: u16| {
            let picks: Vec<u16> =
                (0..width).map(|lane| lane.checked_sub(by).unwrap_or(width)).collect();
            out.shuffle(vector, identity, &picks)
        };
        running = shifted(self.out, running, 1);
        for step in 0..width.ilog2() {
            let earlier = shifted(self.out, running, 1 << step);
            running = self.out.binary(op, running, earlier);
        }
        let old = self.out.splat(old, width);
        Some(Lanes::Varying(self.out.binary(
            if atomic == AtomicOp::Sub { BinaryOp::Sub } else { op },
            old,
            running,
        )))
    }
}
