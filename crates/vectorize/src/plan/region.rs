//! The plan of one region, or of one callee.

use std::cell::OnceCell;

use oxcl_analysis::alias::Roots;
use oxcl_analysis::ranges::Ranges;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shape, Shapes, View};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::{Chooser, Context};
use rustc_hash::FxHashMap;

use super::accesses::{Access, TABLE_BUDGET};
use super::addresses::AddressForm;
use super::calls::Callees;
use super::loops::LoopForm;
use crate::canonical::Canonical;
use crate::costs::Costs;
use crate::options::Options;
use crate::tile::Tiling;

/// What a function is planned for.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub tiling: &'a Tiling,
    pub options: &'a Options<'a>,
    pub context: Context<'a>,
    pub callees: &'a Callees<'a>,
    /// Whether it runs only at the edges of the range.
    pub is_cold: bool,
}

/// It leaves out what stands in a loop that runs [by lane](LoopForm::ByLane).
#[derive(Default)]
pub struct RegionPlan {
    /// Of each load, store, atomic and prefetch.
    pub addresses: FxHashMap<Value, AddressForm>,
    /// Of each load and store.
    pub accesses: FxHashMap<Value, Access>,
    pub loops: SecondaryMap<Loop, LoopForm>,
    /// The blocks that run even if no lane wants them.
    pub unguarded: EntitySet<Block>,
    /// The blocks that, with all they dominate, get a second copy for when every lane is on.
    pub unmasked_copies: EntitySet<Block>,
    /// The calls that are made once for all lanes.
    pub widened_calls: EntitySet<Value>,
}

pub(super) struct Planner<'a> {
    pub source: &'a Function,
    pub schedule: &'a Schedule,
    pub ranges: &'a Ranges,
    pub shapes: &'a Shapes,
    pub roots: Roots,
    pub tiling: &'a Tiling,
    pub costs: &'a Costs,
    pub chooser: &'a Chooser<'a>,
    pub callees: &'a Callees<'a>,
    pub context: Context<'a>,
    pub is_narrow: bool,
    pub is_cold: bool,
    canonical: &'a Canonical,
    likely: OnceCell<Shapes>,
    across: OnceCell<Shapes>,
}

impl RegionPlan {
    pub fn new(
        source: &Function,
        canonical: &Canonical,
        Setting { tiling, options, context, callees, is_cold }: Setting,
    ) -> Self {
        let Canonical { schedule, ranges, shapes, .. } = canonical;
        let planner = Planner {
            source,
            schedule,
            ranges,
            shapes,
            tiling,
            callees,
            context,
            canonical,
            is_cold,
            roots: Roots::new(source, &schedule.cfg.order, context.is_entry),
            costs: options.costs,
            chooser: options.chooser,
            is_narrow: options.facts.is_narrow,
            likely: OnceCell::new(),
            across: OnceCell::new(),
        };
        let (mut plan, mut table_budget) = (Self::default(), TABLE_BUDGET);
        for id in schedule.loops.loops.keys() {
            plan.loops[id] = planner.loop_form(id);
        }
        for block in plan.widened_blocks(schedule).collect::<Vec<_>>() {
            plan.unguarded.extend(planner.is_harmless(block).then_some(block));
            plan.unmasked_copies.extend(planner.deserves_unmasked_copy(block).then_some(block));
            for &inst in &source[block].insts {
                match source[inst].op {
                    Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) | Op::Prefetch => {
                        let address = planner.address(&source[inst]);
                        plan.accesses.extend(
                            planner
                                .access(inst, &address, &mut table_budget)
                                .map(|access| (inst, access)),
                        );
                        plan.addresses.insert(inst, address);
                    }
                    Op::Call(callee)
                        if shapes[inst] == Shape::Varying && planner.widens(callee) =>
                    {
                        _ = plan.widened_calls.insert(inst)
                    }
                    _ => {}
                }
            }
        }
        plan
    }

    pub(super) fn widened_blocks(&self, schedule: &Schedule) -> impl Iterator<Item = Block> {
        let is_widened = |&block: &Block| {
            schedule.loops.around(block).all(|id| self.loops[id] != LoopForm::ByLane)
        };
        schedule.cfg.order.iter().copied().filter(is_widened)
    }
}

impl Planner<'_> {
    /// The stride that an address probably has.
    pub fn likely_stride(&self, pointer: Value) -> Option<i64> {
        let guess = || {
            self.likely
                .get_or_init(|| self.canonical.view(self.source, View::Likely(self.tiling.columns)))
                [pointer]
                .linear()
        };
        self.shapes[pointer].linear().or_else(guess).map(|shape| shape.0)
    }

    /// The bytes from each row to the next, if that is a constant.
    pub fn row_stride(&self, pointer: Value) -> Option<i64> {
        self.across.get_or_init(|| self.canonical.view(self.source, View::Across))[pointer]
            .linear()
            .map(|shape| shape.0)
    }
}
