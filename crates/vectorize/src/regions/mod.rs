//! Cuts a kernel at its barriers into regions, each a function that one work-item runs from one cut
//! to the next.
//!
//! A region is all that its cut reaches without passing another, so barriers may stand anywhere. It
//! restores the values that it needs, and ends by saving those that live on and noting which cut it
//! reached. Every work-item that has not returned reaches the same one.

mod cuts;
mod interior;
mod live;
mod motion;
mod state;

use oxcl_analysis::ranges::Ranges;
use oxcl_ir::*;
use oxcl_passes::copy::Copier;
use oxcl_passes::loops::Variables;
use oxcl_passes::simplify::simplify;

use self::cuts::Cuts;
pub use self::interior::Interior;
use self::live::Needs;
use self::state::State;
use crate::canonical;
use crate::queries::{Answers, POSITIONS};
use crate::scratch::Scratch;
use crate::tile::Tiling;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shape, Shapes, View};

pub struct Region {
    pub function: Function,
    /// The regions that may follow it.
    pub next: Vec<usize>,
    /// Whether the group may be finished after it.
    pub may_finish: bool,
    /// The variables of the whole group that it sets.
    pub sets: Vec<Shared>,
}

/// A value that the whole group agrees on. Tiles read `current` and write `next`, so that a later tile
/// does not see what an earlier one left for the next region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shared {
    pub current: GlobalId,
    pub next: GlobalId,
    pub ty: Type,
}

pub struct Regions {
    /// The first is where the kernel starts.
    pub list: Vec<Region>,
    /// The `i32` into which a work-item that reaches a cut writes the index of its region.
    pub choice: GlobalId,
    has_early_returns: bool,
}

impl Region {
    /// Whether an instruction is one of the stores that tell the group how to go on, which every tile makes alike.
    fn steers(&self, inst: Value, choice: GlobalId) -> bool {
        let node = &self.function[inst];
        let is_shared =
            |id: GlobalId| id == choice || self.sets.iter().any(|shared| shared.next == id);
        matches!(node.op, Op::Store { .. })
            && matches!(self.function.as_const(node.args[0]), Some(&Const::Global(id)) if is_shared(id))
    }

    /// A region that only steers the group need not run for every tile.
    pub fn differs_by_tile(&self, choice: GlobalId) -> bool {
        let function = &self.function;
        let positions = &function.arguments()[function.params.len() - POSITIONS..];
        let differs = |inst: Value| {
            matches!(function[inst].op, Op::Query(_))
                || function[inst].has_effect() && !self.steers(inst, choice)
        };
        function.insts().any(differs) || function.uses().any(|value| positions.contains(&value))
    }
}

/// Work-items that `may_wait` for each other, as at a lock, can each load another value from one place.
pub fn cut(mut item: Function, may_wait: bool, tiling: &Tiling, scratch: &mut Scratch) -> Regions {
    let choice = scratch.add(4, 4);
    if !item.insts().any(|inst| item[inst].op.is_work_group_barrier()) {
        return Regions {
            list: vec![Region {
                function: item,
                next: Vec::new(),
                may_finish: true,
                sets: Vec::new(),
            }],
            choice,
            has_early_returns: false,
        };
    }
    canonical::prepare(&mut item, tiling, scratch.layout);
    let barriers = cuts::isolate_barriers(&mut item);
    let (schedule, ranges) = (Schedule::new(&item), Ranges::new(&item));
    let takes_turns = may_wait || item.insts().any(|inst| item[inst].op == Op::Yield);
    let group = if takes_turns { View::Launch } else { View::Group };
    let [in_group, in_tile] =
        [(group, Shape::Varying), (View::Tile, Shape::UNIFORM)].map(|(view, position)| {
            Shapes::new(&item, &schedule, &ranges, view, &[position; POSITIONS])
        });
    let recomputable = live::recomputable(&item, [&in_group, &in_tile]);
    let cuts = Cuts::new(&mut item, &schedule, &in_group, &recomputable, &barriers);
    let needs = Needs::new(&item, &cuts, &recomputable);
    let state = State::new(&item, &needs, [&in_group, &in_tile], tiling, scratch);
    // Some work-items may have returned by then, which GPUs forgive.
    let alive = barriers
        .iter()
        .any(|&block| in_group.partial.contains(block))
        .then(|| state.add_flag(scratch));
    let cutter = Cutter {
        item: &item,
        cuts: &cuts,
        needs: &needs,
        state: &state,
        choice,
        alive,
        tiling,
        scratch,
    };
    Regions {
        list: (0..cuts.starts.len()).map(|index| cutter.region(index)).collect(),
        choice,
        has_early_returns: alive.is_some(),
    }
}

struct Cutter<'a> {
    item: &'a Function,
    cuts: &'a Cuts,
    needs: &'a Needs,
    state: &'a State<'a>,
    choice: GlobalId,
    alive: Option<state::Spill>,
    tiling: &'a Tiling,
    scratch: &'a Scratch,
}

impl Cutter<'_> {
    fn region(&self, index: usize) -> Region {
        let mut function = self.item.declaration();
        let entry = function.define();
        let answers = Answers::new(&function, self.tiling, false);
        let mut copier = Copier::default();
        copier.values.extend(
            self.item.arguments().iter().copied().zip(function.arguments().iter().copied()),
        );

        let builder = &mut Builder::new(&mut function, entry);
        if let Some(alive) = self.alive.filter(|_| index > 0) {
            let is_alive = self.state.restore(builder, &answers, alive);
            let [start, skip] = [(); 2].map(|()| builder.function.add_block());
            builder.branch(is_alive, start, skip);
            builder.function[skip].terminator = Terminator::Return(None);
            builder.block = start;
        }
        let mut restored = Vec::new();
        for &value in &self.needs.saved[index] {
            let spill = self.state.spill(value);
            let copy = self.state.restore(builder, &answers, spill);
            copier.values.insert(value, copy);
            restored.push((spill, copy));
        }
        for &value in &self.needs.recomputed[index] {
            copier.copy_inst(self.item, value, builder.function, builder.block);
        }
        let prologue = builder.block;
        let (blocks, exits) = self.cuts.blocks_of(self.item, index);
        let before = copier.values.clone();
        let exit_blocks: Vec<Block> = exits.iter().map(|_| function.add_block()).collect();
        copier.blocks.extend(
            exits.iter().map(|&exit| self.cuts.starts[exit]).zip(exit_blocks.iter().copied()),
        );
        let start = self.copy_body(&mut copier, &blocks, &mut function, index);
        function[prologue].terminator = Terminator::Jump(start.into());

        let mut may_finish = self.alive.is_some();
        for block in blocks.iter().map(|block| copier.blocks[block]) {
            if function[block].terminator == Terminator::Return(None) {
                may_finish = true;
                self.set_alive(&mut Builder::new(&mut function, block), &answers, false);
            }
        }
        let mut sets = Vec::new();
        for (&exit, &block) in exits.iter().zip(&exit_blocks) {
            let builder = &mut Builder::new(&mut function, block);
            for &value in &self.needs.saved[exit] {
                let (spill, copy) = (self.state.spill(value), copier.values[&value]);
                if !restored.contains(&(spill, copy)) {
                    self.state.save(builder, &answers, spill, copy);
                    sets.extend(spill.shared().filter(|shared| !sets.contains(shared)));
                }
            }
            let (choice, exit) = (
                Scratch::address(builder.function, self.choice),
                builder.int(Type::I32, exit as i64),
            );
            builder.store(choice, exit, 4);
            if index == 0 {
                self.set_alive(builder, &answers, true);
            }
            builder.ret(None);
        }
        self.repair(&mut function, &copier, &before, prologue);
        simplify(&mut function, self.scratch.context(true));
        motion::shorten_lives(&mut function, self.state);
        Region { function, next: exits, may_finish, sets }
    }

    /// Copies the region's blocks, and gives the first. An edge back to it leaves the region too.
    fn copy_body(
        &self,
        copier: &mut Copier,
        blocks: &[Block],
        function: &mut Function,
        index: usize,
    ) -> Block {
        let start = self.cuts.starts[index];
        let exit = copier.blocks.get(&start).copied();
        copier.copy_blocks(self.item, blocks, function);
        let copy = copier.blocks[&start];
        if let Some(exit) = exit {
            function.blocks.values_mut().for_each(|block| block.terminator.redirect(copy, exit));
        }
        copy
    }

    /// In a loop, a value may be both restored and defined anew.
    fn repair(
        &self,
        function: &mut Function,
        copier: &Copier,
        before: &rustc_hash::FxHashMap<Value, Value>,
        prologue: Block,
    ) {
        let mut variables = Variables::default();
        let mut twice = EntitySet::new();
        for (original, &restored) in before {
            if copier.values[original] != restored {
                variables.define_as(restored, copier.values[original]);
                twice.extend([restored]);
            }
        }
        if twice.is_empty() {
            return;
        }
        let first: rustc_hash::FxHashMap<Value, Value> = before
            .iter()
            .map(|(original, &restored)| (copier.values[original], restored))
            .collect();
        function.map_uses(|value| first.get(&value).copied().unwrap_or(value));
        for block in function.blocks.keys().filter(|&block| block != prologue) {
            variables.read_uses(function, block, |value| twice.contains(value));
        }
        variables.finish(function, self.scratch.layout);
    }

    fn set_alive(&self, builder: &mut Builder, answers: &Answers, is_alive: bool) {
        if let Some(alive) = self.alive {
            let flag = builder.bool(is_alive);
            self.state.save(builder, answers, alive, flag);
        }
    }
}
