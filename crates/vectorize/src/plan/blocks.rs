//! Which blocks are worth skipping when no lane wants them, and which a second copy for when all do.

use oxcl_analysis::schedule::Step;
use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;
use oxcl_passes::Choice;

use super::region::Planner;

/// The instructions that are built a second time without masks, at most and for each access that gains.
const MAX_COPIED: usize = 120;
const COPIED_PER_ACCESS: usize = 20;

impl Planner<'_> {
    /// Whether a block can run with no lane on, and is cheaper to run than to skip.
    pub fn is_harmless(&self, block: Block) -> bool {
        let data = &self.source[block];
        let is_cheap = |&inst: &Value| match self.source[inst].op {
            Op::Binary(op) if op.is_division() => false,
            Op::Native(_) => false,
            // A store under a mask register costs less than a branch that goes either way.
            Op::Store { .. } => {
                self.costs.has_mask_registers && self.is_plain_vector(&self.source[inst])
            }
            ref op => op.is_pure(),
        };
        // Scalar arguments are not blended, so only a block that really runs may pass them.
        let blends = |edge: &Edge| {
            self.source[edge.to].params.iter().all(|&param| self.shapes[param] == Shape::Varying)
        };
        matches!(&data.terminator, Terminator::Jump(edge) if blends(edge))
            && data.insts.len() as f32 * self.costs.simple.issue <= self.costs.guard
            && data.insts.iter().all(is_cheap)
            && self.schedule.cfg.children(block).is_empty()
            && self.schedule.loops.headed_by(block).is_none()
    }

    /// Whether a store is of one element in each lane, side by side, and touches nothing if no lane is on.
    fn is_plain_vector(&self, store: &Node) -> bool {
        let (pointer, ty) = (store.args[0], self.source.ty(store.args[1]));
        !ty.is_vector()
            && self.source.ty(pointer).space() != Some(AddressSpace::Private)
            && self.shapes[pointer]
                .linear()
                .is_some_and(|shape| shape.0 == self.context.layout.size_of(ty) as i64)
    }

    /// On most cores, masked loads and stores slow down short code that does little else.
    pub fn deserves_unmasked_copy(&self, block: Block) -> bool {
        let (position, nest) = (self.schedule.positions[block], &self.schedule.loops);
        let is_hindered = |node: &Node, is_repeated: bool| match node.op {
            Op::Load { .. } | Op::Store { .. } if !self.costs.has_mask_registers => true,
            // A mask register costs time only where the cache is missed, or the next trip reads what this one stores.
            Op::Store { .. } if is_repeated => true,
            Op::Load { .. } | Op::Store { .. } => {
                self.source.ty(node.args[0]).space() == Some(AddressSpace::Global)
            }
            _ => false,
        };
        let gains = |inst: Value, is_repeated: bool| {
            let node = &self.source[inst];
            is_hindered(node, is_repeated)
                && !self.shapes[node.args[0]].is_uniform()
                && self.likely_stride(node.args[0]).is_some()
        };
        let steps =
            self.schedule.steps[position..self.schedule.ends[position]].iter().take(MAX_COPIED);
        let blocks = || {
            steps
                .clone()
                .filter_map(|step| if let &Step::Block(block) = step { Some(block) } else { None })
        };
        let size: usize = blocks().map(|block| self.source[block].insts.len() + 2).sum();
        if self.is_cold || size >= MAX_COPIED {
            return false;
        }
        // Only what runs under the block's own mask gains, and what a later branch masks would get no copy of its own.
        let parts = |block: Block| {
            self.source[block]
                .terminator
                .operand()
                .is_some_and(|test| !self.shapes[test].is_uniform())
        };
        let has_loop = blocks().any(|block| nest.headed_by(block).is_some());
        let gain = |other: Block| {
            let is_repeated = nest.innermost(other) != nest.innermost(block);
            let gaining = self.source[other].insts.iter().filter(|&&inst| gains(inst, is_repeated));
            gaining.count() << (2 * usize::from(is_repeated))
        };
        let accesses = match blocks().any(parts) {
            true if has_loop => 0,
            true => gain(block),
            false => blocks().map(gain).sum(),
        };
        // Where the data decides whether all lanes are on, the test costs more than a mask register does.
        let is_gamble = || {
            let above = self.schedule.cfg.dominator(block);
            let test = above.and_then(|above| self.source[above].terminator.operand());
            self.costs.has_mask_registers
                && !has_loop
                && test.is_some_and(|it| self.tests_data(it, 3))
        };
        accesses > 0
            && self.chooser.decide(
                Choice::UnmaskedCopies,
                !self.costs.has_free_masks && size < COPIED_PER_ACCESS * accesses && !is_gamble(),
            )
    }

    /// Whether a condition compares what the lanes have loaded.
    fn tests_data(&self, condition: Value, depth: u32) -> bool {
        let node = &self.source[condition];
        let in_operands = || node.args.iter().any(|&arg| self.tests_data(arg, depth - 1));
        self.shapes[condition] == Shape::Varying
            && (node.op.is_load() || depth > 0 && node.op.is_pure() && in_operands())
    }
}
