//! Runs a loop with the work-items outside it, one after another, where each walks its own stretch of memory.
//!
//! Side by side, such lanes would gather every element, and all would wait for the longest. The same
//! goes for retrying a compare-and-exchange, where they would also spoil each other's attempts.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::copy::Copier;
use oxcl_passes::promote::accessed_type;

use super::Widener;
use crate::loops::Counters;
use crate::shapes::Shape;

/// A gather costs about as much as this many other instructions.
const GATHER_COST: usize = 10;
/// The most bytes from one trip to the next that still make a walk.
const MAX_STEP: u64 = 64;
/// The most instructions in a loop that only retries a compare-and-exchange.
const MAX_RETRY: usize = 32;
/// One lane's stretch of memory is usually followed by the next one's, so it fetches this far ahead for them.
const PREFETCH_BYTES: i64 = 1024;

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
        let counters = Counters::new(source, &self.schedule.cfg, data.header);
        // An access of four elements or more comes from unrolling, or is as good as one that does.
        let walks = |node: &&Node| {
            accessed_type(source, node).is_none_or(|ty| ty.lanes < 4)
                && counters
                    .advance(source, node.args[0])
                    .is_some_and(|bytes| bytes.unsigned_abs() <= MAX_STEP)
        };
        let is_walk = gathers.iter().any(walks) && insts().count() <= GATHER_COST * gathers.len();
        let retries = insts()
            .any(|node| matches!(node.op, Op::Atomic(AtomicOp::CompareExchange, ..)))
            && insts().count() <= MAX_RETRY;
        let suits = (is_walk || retries) && !insts().any(needs_tile);
        let &[exit] = &self.schedule.exits(source, id)[..] else { return None };
        let is_own_exit =
            self.schedule.loops.innermost(self.schedule.block_at(exit)) == data.parent;
        (suits && is_own_exit).then_some(exit)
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
        let (counters, layout) =
            (Counters::new(source, &self.schedule.cfg, blocks[0]), self.job.layout);
        let insts =
            blocks.iter().flat_map(|&block| &source[block].insts).map(|&inst| &source[inst]);
        let pointers = insts.filter(|node| node.op.is_load()).map(|node| node.args[0]);
        let walks = |&pointer: &Value| {
            counters.advance(source, pointer).is_some_and(|bytes| bytes > 0)
                && follows_from(source, pointer, &operands, 8)
        };
        let walked: Values = pointers.filter(walks).collect();
        self.for_each_lane(&operands, &results, false, |out, args| {
            let mut copier = Copier::default();
            copier.values.extend(operands.iter().copied().zip(args.iter().copied()));
            for &pointer in &walked {
                let first = recompute(&mut copier, source, pointer, out);
                let ahead = out.offset(layout, first, PREFETCH_BYTES);
                out.inst(Op::Prefetch, Type::VOID, &[ahead]);
            }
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

/// Whether a value comes from the `known` ones by a few pure operations.
fn follows_from(source: &Function, value: Value, known: &[Value], depth: u32) -> bool {
    let node = &source[value];
    known.contains(&value)
        || depth > 0
            && node.op.is_pure()
            && node.args.iter().all(|&arg| follows_from(source, arg, known, depth - 1))
}

/// Builds a value that follows from those which the copier has.
fn recompute(copier: &mut Copier, source: &Function, value: Value, out: &mut Builder) -> Value {
    if let Some(&copy) = copier.values.get(&value) {
        return copy;
    }
    source[value].args.iter().for_each(|&arg| _ = recompute(copier, source, arg, out));
    copier.copy_inst(source, value, out.function, out.block)
}
