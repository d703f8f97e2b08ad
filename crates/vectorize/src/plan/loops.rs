//! Decides when a loop is better run for one work-item after another.
//!
//! A trip costs a tile the same however few of its lanes are still in the loop. Below some number of lanes,
//! scalar code is quicker. Where lanes would gather nearly everything, it is quicker from the start.

use oxcl_analysis::addresses::accessed_type;
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::Choice;

use super::region::Planner;
use super::walks::{MAX_STEP, recurrence};
use oxcl_analysis::induction::Inductions;
use oxcl_analysis::uniformity::Shape;

/// A gather costs about as much as this many other instructions.
const GATHER_COST: usize = 10;
/// The most instructions in a loop that only retries a compare-and-exchange.
const MAX_RETRY: usize = 32;
/// The most instructions that are built a second time, as scalar code.
const MAX_COPIED: usize = 400;
/// For fewer lanes than this, and than an eighth of them, the second copy is not worth its time to compile.
const FEWEST_LANES: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopForm {
    #[default]
    Together,
    /// Once no more than this many lanes are left, they go on one by one.
    LastByLane(u32),
    ByLane,
}

impl Planner<'_> {
    pub fn loop_form(&self, id: Loop) -> LoopForm {
        let needs_tile = |node: &Node| match node.op {
            Op::Call(callee) => self.callees.uses_sub_groups(callee),
            ref op => matches!(op, Op::SubGroup(_) | Op::Barrier { .. } | Op::Yield | Op::Query(_)),
        };
        if !self.shapes.divergent_loops.contains(id)
            || self.tiling.is_packed
            || self.nodes_of(id).any(needs_tile)
        {
            return LoopForm::Together;
        }
        let (vector, scalar) = self.trip_costs(id);
        let (lanes, width) = ((vector / scalar) as u32, u32::from(self.tiling.width()));
        let may_copy = self.nodes_of(id).count() <= MAX_COPIED;
        let best = match self.walks_memory(id)
            || self.retries_exchange(id)
            || lanes >= width - width / 4
        {
            true => 2,
            false => u32::from(
                lanes >= FEWEST_LANES.min(width / 8).max(2) && may_copy && !self.only_counts(id),
            ),
        };
        let chosen = self.chooser.choose(
            Choice::LoopByLane,
            best,
            if may_copy { &[0, 1, 2] } else { &[0, 2] },
        );
        (0..3)
            .filter(|&other| other != chosen)
            .for_each(|other| self.chooser.suggest((Choice::LoopByLane, other)));
        [
            LoopForm::Together,
            LoopForm::LastByLane(lanes.clamp(1, width - width / 4)),
            LoopForm::ByLane,
        ][chosen as usize]
    }

    fn nodes_of(&self, id: Loop) -> impl Iterator<Item = &Node> {
        let blocks = self.schedule.loops[id].blocks.iter();
        blocks.flat_map(|&block| &self.source[block].insts).map(|&inst| &self.source[inst])
    }

    fn is_indexed(&self, node: &Node) -> bool {
        matches!(node.op, Op::Load { .. } | Op::Store { .. } | Op::Atomic(..))
            && self.shapes[node.args[0]] == Shape::Varying
            // Lanes that part in a loop are unlikely to stay at the same place in their stacks.
            && (self.source.ty(node.args[0]).space() == Some(AddressSpace::Private)
                || self.likely_stride(node.args[0]).is_none())
    }

    /// Whether each lane mostly walks a stretch of its own, which scalar code reads in order.
    fn walks_memory(&self, id: Loop) -> bool {
        let gathers: Vec<&Node> = self.nodes_of(id).filter(|node| self.is_indexed(node)).collect();
        let counters = Inductions::with_constant_steps(
            self.source,
            &self.schedule.cfg,
            self.schedule.loops[id].header,
        );
        // An access of four elements or more comes from unrolling, or is as good as one that does.
        let walks = |node: &&Node| {
            accessed_type(self.source, node).is_none_or(|ty| ty.lanes < 4)
                && counters
                    .advance(self.source, node.args[0])
                    .is_some_and(|bytes| bytes.unsigned_abs() <= MAX_STEP)
        };
        let nest = &self.schedule.loops;
        let is_innermost = nest[id].blocks.iter().all(|&block| nest.innermost(block) == Some(id));
        is_innermost
            && gathers.iter().any(walks)
            && self.nodes_of(id).count() <= GATHER_COST * gathers.len()
    }

    /// Whether a counter alone ends the loop. Such loops seldom have a few lanes that run far longer.
    fn only_counts(&self, id: Loop) -> bool {
        let (source, nest) = (self.source, &self.schedule.loops);
        let counters = Inductions::with_constant_steps(source, &self.schedule.cfg, nest[id].header);
        let terminators = nest[id].blocks.iter().map(|&block| &source[block].terminator);
        let exits = terminators
            .filter(|terminator| terminator.edges().iter().any(|edge| !nest.contains(id, edge.to)));
        exits.filter_map(Terminator::operand).all(|test| {
            matches!(source[test].op, Op::Compare(_))
                && source[test].args.iter().any(|&arg| counters.counts(source, arg))
        })
    }

    /// Side by side, such lanes would spoil each other's attempts.
    fn retries_exchange(&self, id: Loop) -> bool {
        self.nodes_of(id).any(|node| matches!(node.op, Op::Atomic(AtomicOp::CompareExchange, ..)))
            && self.nodes_of(id).count() <= MAX_RETRY
    }

    /// Roughly the cycles of one trip, for the tile and for one work-item.
    fn trip_costs(&self, id: Loop) -> (f32, f32) {
        let nest = &self.schedule.loops;
        let (mut vector, mut scalar) = (0.0, self.costs.simple.issue);
        for &block in &nest[id].blocks {
            let data = &self.source[block];
            let (mut wide, mut narrow) = (0.0, 0.0);
            for &value in data.params.iter().chain(&data.insts) {
                wide += self.vector_cycles(value);
                narrow += self.scalar_cycles(&self.source[value]);
            }
            let stays = data.terminator.edges().iter().all(|edge| nest.contains(id, edge.to));
            if data.terminator.operand().is_some_and(|test| !self.shapes[test].is_uniform()) {
                wide += self.costs.guard + self.registers_for(Type::BOOL);
                narrow += if stays { self.costs.branch } else { self.costs.simple.issue };
            }
            // A tile runs every block, and one work-item about half of those that it may pass by.
            let is_certain = self.schedule.runs_in_every_trip(block, id);
            let depth = nest.around(block).take_while(|&inner| inner != id).take(3).count();
            let trips = (1 << (2 * depth)) as f32;
            vector += wide * trips;
            scalar += narrow * trips * if is_certain { 1.0 } else { 0.5 };
        }
        // A core has half as many scalar units again, but one work-item cannot fill the waits of its own chain.
        let waiting = recurrence(self.source, &nest[id], |value| {
            let node = &self.source[value];
            node.ty.is_float().then(|| self.costs.scalar_latency(node))
        });
        (vector, (scalar / 1.5).max(waiting).max(self.costs.simple.issue))
    }

    fn scalar_cycles(&self, node: &Node) -> f32 {
        // Nothing waits for a store.
        let may_miss = self.is_indexed(node)
            && !matches!(node.op, Op::Store { .. })
            && self.source.ty(node.args[0]).space() == Some(AddressSpace::Global);
        if may_miss { self.costs.miss } else { self.costs.scalar(node) }
    }

    fn vector_cycles(&self, value: Value) -> f32 {
        let node = &self.source[value];
        let elements = f32::from(
            self.tiling.width()
                * accessed_type(self.source, node).map_or(1, |ty| ty.lanes.div_ceil(2)),
        );
        match node.op {
            Op::Load { .. } if self.is_indexed(node) => self.costs.gather_lane * elements,
            Op::Store { .. } if self.is_indexed(node) => self.costs.scatter_lane * elements,
            // These already run for only the lanes that are on.
            Op::Call(_) | Op::Atomic(..) | Op::Native(_) => 0.0,
            Op::Store { .. } => self.costs.access.issue * self.registers_for(Type::I32),
            _ if self.shapes[value] == Shape::Varying => {
                self.costs.vector(node).issue * self.registers_for(node.ty)
            }
            _ => 0.0,
        }
    }

    fn registers_for(&self, ty: Type) -> f32 {
        (u32::from(self.tiling.width()) * ty.bits().max(32)).div_ceil(8 * self.costs.vector_bytes)
            as f32
    }
}
