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
            Op::Store { .. } => self.costs.has_mask_registers && self.is_plain_vector(&self.source[inst]),
            ref op => op.is_pure(),
        };
        // Scalar arguments are not blended, so only a block that really runs may pass them.
        let blends = |edge: &Edge| self.source[edge.to].params.iter().all(|&param| self.shapes[param] == Shape::Varying);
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
            && self.shapes[pointer].linear().is_some_and(|shape| shape.0 == self.context.layout.size_of(ty) as i64)
    }

    /// Without mask registers, masked loads and stores slow down a short block that does little else.
    pub fn deserves_unmasked_copy(&self, block: Block) -> bool {
        let position = self.schedule.positions[block];
        let steps = self.schedule.steps[position..self.schedule.ends[position]].iter().take(MAX_COPIED);
        let size: usize = steps.map(|step| if let &Step::Block(block) = step { self.source[block].insts.len() + 1 } else { MAX_COPIED }).sum();
        let is_contiguous = |&&inst: &&Value| {
            let node = &self.source[inst];
            matches!(node.op, Op::Load { .. } | Op::Store { .. }) && !self.shapes[node.args[0]].is_uniform() && self.likely_stride(node.args[0]).is_some()
        };
        let pays = || !self.costs.has_mask_registers && size < COPIED_PER_ACCESS * self.source[block].insts.iter().filter(is_contiguous).count();
        size < MAX_COPIED && self.chooser.decide(Choice::UnmaskedCopies, pays())
    }
}
