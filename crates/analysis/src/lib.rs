//! Facts about the IR. Each question has its one answer here, and no answer knows how it will be used.
//!
//! | Question | Module |
//! | --- | --- |
//! | What is this address a sum of? | [`addresses`] |
//! | Which object does a pointer point into, and may two accesses overlap? | [`alias`] |
//! | What do instructions read and write, and what may move past them? | [`effects`] |
//! | Where does an object's address go? | [`escape`] |
//! | Who calls whom, and what may a call do? | [`calls`] |
//! | How does a value change from trip to trip? | [`induction`] |
//! | How often does a loop run? | [`trips`] |
//! | How does a value change from lane to lane, and where do lanes part? | [`uniformity`], in the order of [`schedule`] |
//! | Where is a value live? | [`liveness`] |
//! | May a loop wait for another work-item? | [`progress`] |
//! | Which values may an integer take? | [`ranges`] |
//! | Is a divisor a power of two? | [`powers`] |
//! | How is an address aligned? | [`residues`] |
//! | How far does an address move in one trip, or from one work-item to the next? | [`strides`] |
//!
//! [`Analyses`] keeps the answers about one function for as long as that cannot change.

pub mod addresses;
pub mod alias;
pub mod calls;
pub mod effects;
pub mod escape;
pub mod flow;
pub mod induction;
pub mod liveness;
pub mod logic;
pub mod powers;
pub mod progress;
pub mod ranges;
pub mod residues;
pub mod schedule;
pub mod strides;
pub mod trips;
pub mod uniformity;

use std::cell::OnceCell;

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::{Block, Function, SecondaryMap, Value, Values};

use crate::alias::Roots;

/// Works out each answer when it is first asked for. It borrows the function, so none can go stale: a pass plans with
/// it, and then rewrites.
pub struct Analyses<'f> {
    pub function: &'f Function,
    is_entry: bool,
    cfg: OnceCell<Cfg>,
    loops: OnceCell<Loops>,
    blocks: OnceCell<SecondaryMap<Value, Option<Block>>>,
    incoming: OnceCell<SecondaryMap<Value, Values>>,
    roots: OnceCell<Roots>,
}

impl<'f> Analyses<'f> {
    /// The function `is_entry` if it is a kernel that only the host starts.
    pub fn new(function: &'f Function, is_entry: bool) -> Self {
        let (cfg, loops, blocks, incoming, roots) = Default::default();
        Self { function, is_entry, cfg, loops, blocks, incoming, roots }
    }

    pub fn is_entry(&self) -> bool {
        self.is_entry
    }

    pub fn cfg(&self) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(self.function))
    }

    pub fn loops(&self) -> &Loops {
        self.loops.get_or_init(|| Loops::new(self.cfg()))
    }

    pub fn roots(&self) -> &Roots {
        self.roots.get_or_init(|| Roots::new(self.function, &self.cfg().order, self.is_entry))
    }

    /// The block that defines a value, which a constant lacks.
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.blocks.get_or_init(|| self.function.defining_blocks())[value]
    }

    /// The arguments that edges pass to a block parameter.
    pub fn incoming(&self, param: Value) -> &[Value] {
        &self.incoming.get_or_init(|| flow::incoming(self.function, &self.cfg().order))[param]
    }

    pub fn is_defined_in(&self, id: Loop, value: Value) -> bool {
        self.block_of(value).is_some_and(|block| self.loops().contains(id, block))
    }

    /// Those of its inner loops too.
    pub fn insts_of(&self, id: Loop) -> impl Iterator<Item = Value> {
        self.function.insts_in(&self.loops()[id].blocks)
    }
}
