//! Runs a loop with the work-items outside it, one after another, where each walks its own stretch of memory.
//!
//! Side by side, such lanes would gather every element, and all would wait for the longest. The same
//! goes for retrying a compare-and-exchange, where they would also spoil each other's attempts.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::addresses::{Precision, Sum};
use oxcl_passes::copy::Copier;

use super::Widener;
use crate::shapes::Shape;

/// A gather costs about as much as this many other instructions.
const GATHER_COST: usize = 10;
/// The most bytes from one trip to the next that still make a walk.
const MAX_STEP: u64 = 64;
/// The most instructions in a loop that only retries a compare-and-exchange.
const MAX_RETRY: usize = 32;

impl Widener<'_, '_> {
    /// The position of the loop's one exit, if it is better run lane by lane.
    pub(super) fn suits_single_lanes(&self, id: Loop) -> Option<usize> {
        let (source, data) = (self.source, &self.schedule.loops[id]);
        if !self.shapes.divergent_loops.contains(id) || self.job.tiling.is_packed {
            return None;
        }
        let insts = || {
            data.blocks.iter().flat_map(|&block| &source[block].insts).map(|&inst| &source[inst])
        };
        let is_indexed = |node: &&Node| {
            matches!(node.op, Op::Load { .. } | Op::Store { .. } | Op::Atomic(..))
                && self.shapes[node.args[0]] == Shape::Varying
                && self.likely_stride(node.args[0]).is_none()
        };
        let needs_tile =
            |node: &Node| matches!(node.op, Op::SubGroup(_) | Op::Barrier { .. } | Op::Query(_));
        let gathers: Vec<&Node> = insts().filter(is_indexed).collect();
        let is_walk = gathers.iter().any(|node| self.walks(id, node.args[0]))
            && insts().count() <= GATHER_COST * gathers.len();
        let retries = insts()
            .any(|node| matches!(node.op, Op::Atomic(AtomicOp::CompareExchange, ..)))
            && insts().count() <= MAX_RETRY;
        let suits = (is_walk || retries) && !insts().any(needs_tile);
        let &[exit] = &self.schedule.exits(source, id)[..] else { return None };
        let is_own_exit =
            self.schedule.loops.innermost(self.schedule.block_at(exit)) == data.parent;
        (suits && is_own_exit).then_some(exit)
    }

    /// Whether a pointer moves by a few bytes in each trip.
    fn walks(&self, id: Loop, pointer: Value) -> bool {
        let (source, header) = (self.source, self.schedule.loops[id].header);
        let latch = self
            .schedule
            .cfg
            .predecessors(header)
            .iter()
            .find(|&&from| self.schedule.loops.contains(id, from));
        let back = latch.and_then(|&latch| {
            source[latch].terminator.edges().iter().find(|edge| edge.to == header)
        });
        let sum = Sum::of(source, pointer, Precision::Low32);
        let parts = sum.terms.iter().map(|term| (term.value, term.scale)).chain([(sum.base, 1)]);
        parts.into_iter().any(|(value, scale)| {
            let next = source[header]
                .params
                .iter()
                .position(|&param| param == value)
                .zip(back)
                .map(|(index, edge)| &source[edge.args[index]]);
            let step = next.filter(|next| {
                matches!(next.op, Op::Binary(BinaryOp::Add) | Op::PtrAdd) && next.args[0] == value
            });
            step.and_then(|next| source.as_signed(next.args[1]))
                .is_some_and(|step| step.saturating_mul(scale).unsigned_abs() <= MAX_STEP)
        })
    }

    /// Gives the arguments of the exit. The header's parameters are bound to their first values.
    pub(super) fn loop_by_lane(&mut self, id: Loop, exit: Block) -> Values {
        let (source, blocks) = (self.source, &self.schedule.loops[id].blocks);
        let header = &source[blocks[0]];
        self.out.location =
            header.insts.first().map_or(self.out.location, |&inst| source[inst].location);
        self.note("this loop is faster for one work-item at a time, and runs so");
        let mut known = EntitySet::new();
        known.extend(
            blocks.iter().flat_map(|&block| {
                source[block].params.iter().chain(&source[block].insts).copied()
            }),
        );
        let mut operands = header.params.clone();
        for &block in blocks {
            let used =
                source[block].insts.iter().flat_map(|&inst| source[inst].args.iter().copied());
            operands.extend(
                used.chain(source[block].terminator.uses()).filter(|&value| known.insert(value)),
            );
        }
        let results: Vec<Type> =
            source[exit].params.iter().map(|&param| source.ty(param)).collect();
        self.for_each_lane(&operands, &results, false, |out, args| {
            let mut copier = Copier::default();
            let after = out.function.add_block();
            copier.blocks.insert(exit, after);
            copier.values.extend(operands.iter().copied().zip(args.iter().copied()));
            copier.copy_blocks(source, blocks, out.function);
            out.jump(copier.blocks[&blocks[0]], &args[..header.params.len()]);
            out.block = after;
            results.iter().map(|&ty| out.function.add_param(after, ty)).collect()
        })
    }
}
