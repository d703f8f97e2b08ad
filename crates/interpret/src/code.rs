//! A function laid out for running, and one call of it.

use std::ops::Range;

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;

use crate::Bits;
use crate::arithmetic::truncate;

pub struct Code<'m> {
    pub function: &'m Function,
    /// Where each value's lanes start among a frame's.
    starts: SecondaryMap<Value, usize>,
    /// A frame's lanes at first, which hold the constants.
    lanes: Vec<Bits>,
    /// The constants that are the addresses of slots, which each call has its own of.
    pub slots: Vec<(Value, Slot)>,
    cfg: Cfg,
    loops: Loops,
}

impl<'m> Code<'m> {
    pub fn new(
        function: &'m Function,
        globals: &SecondaryMap<GlobalId, u64>,
        rng: &mut fastrand::Rng,
    ) -> Self {
        let (mut starts, mut lanes, mut slots) = (SecondaryMap::new(), Vec::new(), Vec::new());
        let params = function.blocks.values().flat_map(|block| block.params.iter().copied());
        let mut placed = EntitySet::new();
        for value in
            function.uses().chain(function.insts()).chain(params).filter(|&it| placed.insert(it))
        {
            let (ty, constant) = (function.ty(value), function.as_const(value));
            starts[value] = lanes.len();
            lanes.extend((0..usize::from(ty.lanes)).map(|lane| match constant {
                Some(&Const::Bits(bits)) => bits.into(),
                Some(Const::Lanes(all)) => all[lane].into(),
                Some(Const::Undef) => truncate(ty, rng.u128(..)),
                Some(&Const::Global(id)) => globals[id].into(),
                Some(&Const::Function(id)) => function_pointer(id).into(),
                Some(Const::Null | Const::Slot(_)) | None => Bits::MIN,
            }));
            if let Some(&Const::Slot(slot)) = constant {
                slots.push((value, slot));
            }
        }
        let cfg = Cfg::new(function);
        Self { function, starts, lanes, slots, loops: Loops::new(&cfg), cfg }
    }

    fn span(&self, value: Value) -> Range<usize> {
        self.starts[value]..self.starts[value] + usize::from(self.function.ty(value).lanes)
    }
}

/// It is never null.
pub fn function_pointer(id: FunctionId) -> u64 {
    id.index() as u64 + 1
}

pub struct Frame<'c> {
    pub code: &'c Code<'c>,
    lanes: Vec<Bits>,
    pub block: Block,
    /// The instruction that is next, or running.
    pub index: usize,
    /// How often each loop has gone round since it was entered.
    trips: SecondaryMap<Loop, u64>,
    /// Inside a call that claims only to compute: the address above which its own objects lie.
    pub pure_above: Option<u64>,
}

impl<'c> Frame<'c> {
    pub fn new(code: &'c Code<'c>, arguments: &[Bits], pure_above: Option<u64>) -> Self {
        let (lanes, block) = (code.lanes.clone(), code.function.entry());
        let mut this =
            Self { code, lanes, block, index: 0, trips: SecondaryMap::new(), pure_above };
        this.enter(block, arguments);
        this
    }

    pub fn get(&self, value: Value) -> &[Bits] {
        &self.lanes[self.code.span(value)]
    }

    pub fn set(&mut self, value: Value, lanes: &[Bits]) {
        self.lanes[self.code.span(value)].copy_from_slice(lanes);
    }

    /// The lanes of several values, end to end.
    pub fn gather(&self, values: &[Value], lanes: &mut Vec<Bits>) {
        lanes.clear();
        values.iter().for_each(|&value| lanes.extend(self.get(value)));
    }

    /// There is none at the block's terminator.
    pub fn inst(&self) -> Option<Value> {
        self.code.function[self.block].insts.get(self.index).copied()
    }

    /// Goes to a block, with its arguments end to end.
    pub fn enter(&mut self, block: Block, mut arguments: &[Bits]) {
        if let Some(id) = self.code.loops.headed_by(block) {
            self.trips[id] =
                if self.code.loops.contains(id, self.block) { self.trips[id] + 1 } else { 0 };
        }
        (self.block, self.index) = (block, 0);
        for &param in &self.code.function[block].params {
            let own = arguments.split_off(..self.code.span(param).len());
            self.set(param, own.expect("the verifier has matched arguments and parameters"));
        }
    }

    /// Compares as less than that of any frame which this one could still catch up with.
    pub fn progress(&self) -> impl Iterator<Item = (u32, u64)> {
        let (cfg, loops) = (&self.code.cfg, &self.code.loops);
        let around: Vec<Loop> = loops.around(self.block).collect();
        let trips =
            around.into_iter().rev().map(|id| (cfg.position(loops[id].header), self.trips[id]));
        trips.chain([(cfg.position(self.block), self.index as u64)])
    }
}
