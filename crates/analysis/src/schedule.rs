//! The one order in which a reducible function's blocks run when lanes disagree.
//!
//! It is topological, and keeps together both each loop and all that a block dominates. Back edges lead
//! to a step of their own at the end of the loop, its latch, so that every edge goes forward.

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use smallvec::SmallVec;

use crate::flow::{analyse, left_by};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Block(Block),
    Latch(Loop),
}

pub struct Schedule {
    pub cfg: Cfg,
    pub loops: Loops,
    pub steps: Vec<Step>,
    pub positions: SecondaryMap<Block, usize>,
    pub latches: SecondaryMap<Loop, usize>,
    /// For each position, the end of the run of steps that it dominates.
    pub ends: Vec<usize>,
    /// For each position, those beyond that run which its edges lead to.
    pub frontiers: Vec<SmallVec<[usize; 2]>>,
    /// Where all the lanes of an earlier block, or all that entered a loop, are together again.
    pub reunions: SecondaryMap<Block, Option<Step>>,
}

impl Schedule {
    pub fn new(function: &Function) -> Self {
        let (cfg, loops) = analyse(function);
        // A block that a loop's block dominates from outside the loop counts as the child of its latch.
        let mut inside = SecondaryMap::<Block, Vec<Step>>::new();
        let mut after = SecondaryMap::<Loop, Vec<Step>>::new();
        for &block in &cfg.order {
            let Some(dominator) = cfg.dominator(block) else { continue };
            match left_by(&loops, dominator, block) {
                Some(left) => after[left].push(Step::Block(block)),
                None => inside[dominator].push(Step::Block(block)),
            }
        }
        for (id, data) in loops.loops.iter() {
            inside[data.header].push(Step::Latch(id));
        }
        let children = |step: Step| match step {
            Step::Block(block) => &inside[block],
            Step::Latch(id) => &after[id],
        };
        let mut this = Self {
            cfg,
            loops,
            steps: Vec::new(),
            positions: SecondaryMap::new(),
            latches: SecondaryMap::new(),
            ends: Vec::new(),
            frontiers: Vec::new(),
            reunions: SecondaryMap::new(),
        };
        let mut work = vec![Step::Block(function.entry())];
        while let Some(step) = work.pop() {
            match step {
                Step::Block(block) => this.positions[block] = this.steps.len(),
                Step::Latch(id) => this.latches[id] = this.steps.len(),
            }
            this.steps.push(step);
            work.extend(children(step).iter().rev());
        }

        // A child reunites its parent's lanes if no edge between the two leads past it.
        let mut reach = vec![0; this.steps.len()];
        this.ends = vec![0; this.steps.len()];
        this.frontiers = vec![SmallVec::new(); this.steps.len()];
        for (position, &step) in this.steps.iter().enumerate().rev() {
            this.ends[position] =
                children(step).last().map_or(position + 1, |&last| this.ends[this.position(last)]);
            let below = children(step)
                .iter()
                .flat_map(|&child| this.frontiers[this.position(child)].iter().copied());
            let mut frontier: SmallVec<[usize; 2]> = this
                .successors(function, step)
                .chain(below)
                .filter(|&to| to >= this.ends[position])
                .collect();
            frontier.sort_unstable();
            frontier.dedup();
            this.frontiers[position] = frontier;
            let mut farthest = this.successors(function, step).max().unwrap_or(0);
            let mut family = children(step)
                .iter()
                .map(|&child| (step, child))
                .collect::<std::collections::VecDeque<_>>();
            while let Some((parent, child)) = family.pop_front() {
                match child {
                    Step::Latch(_) if parent == step => {
                        family.extend(children(child).iter().map(|&next| (child, next)))
                    }
                    Step::Latch(_) => {}
                    Step::Block(block) => {
                        let is_own = matches!(step, Step::Block(_));
                        if is_own && farthest <= this.positions[block] {
                            this.reunions[block] = Some(parent);
                        }
                        farthest = farthest.max(reach[this.positions[block]]);
                    }
                }
            }
            reach[position] = farthest;
        }
        this
    }

    fn position(&self, step: Step) -> usize {
        match step {
            Step::Block(block) => self.positions[block],
            Step::Latch(id) => self.latches[id],
        }
    }

    /// The position of the step that an edge leads to.
    pub fn target(&self, from: Block, to: Block) -> usize {
        match self.loops.headed_by(to) {
            Some(id) if self.positions[to] <= self.positions[from] => self.latches[id],
            _ => self.positions[to],
        }
    }

    /// One position for each edge. A latch has none.
    pub fn successors<'a>(
        &'a self,
        function: &'a Function,
        step: Step,
    ) -> impl Iterator<Item = usize> + 'a {
        let block = match step {
            Step::Block(block) => Some(block),
            Step::Latch(_) => None,
        };
        block.into_iter().flat_map(move |from| {
            function[from].terminator.edges().iter().map(move |edge| self.target(from, edge.to))
        })
    }

    /// The positions outside a loop that its edges lead to, in order.
    pub fn exits(&self, function: &Function, id: Loop) -> Vec<usize> {
        let targets = self.loops[id]
            .blocks
            .iter()
            .flat_map(|&block| self.successors(function, Step::Block(block)));
        let mut exits: Vec<usize> = targets.filter(|&target| target > self.latches[id]).collect();
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    pub fn runs_in_every_trip(&self, block: Block, id: Loop) -> bool {
        let before = self.cfg.predecessors(self.loops[id].header).iter();
        before
            .filter(|&&from| self.loops.contains(id, from))
            .all(|&latch| self.cfg.dominates(block, latch))
    }

    /// The block whose parameters the edges to a position supply.
    pub fn block_at(&self, position: usize) -> Block {
        match self.steps[position] {
            Step::Block(block) => block,
            Step::Latch(id) => self.loops[id].header,
        }
    }
}
