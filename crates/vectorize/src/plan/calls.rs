//! Which calls are made once for all lanes, to a widened copy of the callee, and which for one lane after another.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::alias::{Root, Roots};
use oxcl_analysis::calls::{CallGraph, Needs, slot_bytes};
use oxcl_ir::*;
use oxcl_passes::{Choice, copy};

use super::kernel::MAX_CASES;
use super::region::Planner;
use crate::costs::Costs;

/// What widened callees may keep on the stack for each lane.
const STACK_BYTES: u64 = 64 << 10;
/// Widened code takes several times as long to compile, so it must be this many times as fast.
const LEAST_GAIN: f32 = 2.0;
/// More only matters as a proportion, and would overflow in a deep tree of calls.
const MOST_CYCLES: f32 = 1e6;

pub struct Callees<'m> {
    pub module: &'m Module,
    needs: SecondaryMap<FunctionId, Needs>,
    estimates: SecondaryMap<FunctionId, Estimate>,
}

/// Of a function with all that it calls.
#[derive(Clone, Copy, Default)]
struct Estimate {
    /// The cycles for a machine vector of work-items: one after another, and widened.
    by_lane: f32,
    widened: f32,
    stack_bytes: u64,
    can_widen: bool,
}

impl Estimate {
    fn pays(self) -> bool {
        self.can_widen && LEAST_GAIN * self.widened <= self.by_lane
    }
}

impl<'m> Callees<'m> {
    pub fn new(module: &'m Module, kernel: FunctionId, costs: &Costs) -> Self {
        let order = CallGraph::new(module).callees_first().unwrap_or_default();
        let mut this =
            Self { module, needs: Needs::of_all(module, &order), estimates: SecondaryMap::new() };
        for id in order.into_iter().filter(|&id| id != kernel && module.functions[id].is_defined())
        {
            this.estimates[id] = this.estimate(&module.functions[id], costs);
        }
        this
    }

    pub fn uses_sub_groups(&self, id: FunctionId) -> bool {
        self.needs[id].contains(Needs::SUB_GROUP)
    }

    pub fn declined_size(&self) -> usize {
        let functions = self.module.functions.values();
        functions.filter(|function| function.inlining == Inlining::Declined).map(copy::size).sum()
    }

    fn estimate(&self, function: &Function, costs: &Costs) -> Estimate {
        let (lanes, roots) = (
            f32::from(costs.lanes()),
            Roots::new(function, &cfg::reverse_postorder(function), false),
        );
        let passing = (function.params.len() + 4) as f32 * costs.access.issue;
        let mut sum =
            Estimate { by_lane: passing * lanes, widened: passing, ..Estimate::default() };
        for node in function.insts().map(|inst| &function[inst]) {
            let fields = f32::from(accessed_type(function, node).unwrap_or(node.ty).lanes);
            let is_own = || matches!(roots.get(function, node.args[0]), Root::Object(root) if function.as_const(root).is_some());
            let (by_lane, widened) = match node.op {
                Op::Call(callee) => {
                    let callee = self.estimates[callee];
                    sum.stack_bytes = sum.stack_bytes.max(callee.stack_bytes);
                    (callee.by_lane, if callee.pays() { callee.widened } else { callee.by_lane })
                }
                Op::Load { .. } if !is_own() => {
                    (costs.scalar(node) * lanes, costs.gather_lane * lanes * fields)
                }
                Op::Store { .. } if !is_own() => {
                    (costs.scalar(node) * lanes, costs.scatter_lane * lanes * fields)
                }
                _ => (
                    costs.scalar(node) * lanes,
                    costs.vector(node).issue * fields * node.ty.bits().div_ceil(32).max(1) as f32,
                ),
            };
            sum.by_lane += by_lane;
            sum.widened += widened;
        }
        let (scale, stack_bytes) = (
            (MOST_CYCLES / sum.by_lane).min(1.0),
            sum.stack_bytes.saturating_add(slot_bytes(function)),
        );
        // What the library keeps out of line is its rare slow path.
        let can_widen = (function.location.is_known() || function.inlining == Inlining::Declined)
            && stack_bytes <= STACK_BYTES
            && function.blocks.values().all(|block| block.terminator.edges().len() <= MAX_CASES)
            && !function.insts().any(|inst| matches!(function[inst].op, Op::Output(_)));
        Estimate {
            by_lane: sum.by_lane * scale,
            widened: sum.widened * scale,
            stack_bytes,
            can_widen,
        }
    }
}

impl Planner<'_> {
    pub fn widens(&self, callee: FunctionId) -> bool {
        let estimate = self.callees.estimates[callee];
        self.callees.uses_sub_groups(callee)
            || self.tiling.splits_vectors()
                && estimate.can_widen
                && self.chooser.guess(Choice::WidenCalls, estimate.pays())
    }
}
