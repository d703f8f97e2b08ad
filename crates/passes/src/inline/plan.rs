//! Decides, for a whole module at once, which functions stay calls.
//!
//! Most programs are inlined whole, since only then are they vectorized whole. One that would grow too much keeps its
//! larger functions as calls, as many as it takes to stay within a budget that is linear in its source.

use oxcl_analysis::calls::{CallGraph, Needs, Summaries, callees};
use oxcl_ir::*;

use crate::copy::size;
use crate::{Budget, Error};

/// No function grows past this many instructions.
pub const LIMIT: usize = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    Call,
    /// Each call becomes a copy of the body.
    Copy,
    /// All calls within a kernel jump to one copy.
    Share,
}

pub struct Plan {
    pub choices: SecondaryMap<FunctionId, Choice>,
    /// The instructions of all functions that remain, and the largest of those.
    total: usize,
    largest: Option<(usize, FunctionId)>,
}

struct Planner<'m> {
    module: &'m Module,
    graph: &'m CallGraph,
    /// The defined functions, callees first.
    order: &'m [FunctionId],
    needs: SecondaryMap<FunctionId, Needs>,
    /// Those that may turn out to have a barrier. Copies of them would multiply the calls that must then share a body.
    deferred: SecondaryMap<FunctionId, bool>,
}

impl Plan {
    /// Marks the functions that it has no room for, so that later rounds spend no more on them.
    pub fn new(
        module: &mut Module,
        graph: &CallGraph,
        order: &[FunctionId],
        budget: Budget,
    ) -> Result<Self, Error> {
        let planner = Planner {
            module,
            graph,
            order,
            needs: needs(module, order),
            deferred: deferred(module, order),
        };
        let source: usize = order.iter().map(|&id| size(&module.functions[id])).sum();
        let roots = order.iter().filter(|&&id| planner.is_root(id)).count();
        let most = source + roots * budget.whole_growth(source);
        let was_declined =
            order.iter().any(|&id| module.functions[id].inlining == Inlining::Declined);
        let whole = planner.plan(None, false);
        if !was_declined && whole.total <= most {
            return Ok(whole);
        }
        let thresholds @ [.., least] = budget.thresholds();
        let shares = planner.plan(Some(least), false).total > most;
        let plans = thresholds.into_iter().map(|threshold| planner.plan(Some(threshold), shares));
        let mut fitting =
            plans.filter(|plan| plan.total <= 2 * source + roots * budget.allowance());
        let plan = fitting.next().unwrap_or_else(|| planner.plan(Some(least), shares));
        if let Some((_, id)) = plan.largest.filter(|largest| largest.0 > LIMIT) {
            return Err(Error::TooLarge(module.functions[id].name.clone()));
        }
        crate::Transformation::BudgetedInlining.fired();
        let deferred = planner.deferred;
        for &id in order.iter().filter(|&&id| {
            plan.choices[id] == Choice::Call && graph.references(id) > 0 && !deferred[id]
        }) {
            module.functions[id].inlining = Inlining::Declined;
        }
        Ok(plan)
    }
}

/// Only a kernel's own loop can yield to the work-items that it waits for.
fn needs(module: &Module, order: &[FunctionId]) -> SecondaryMap<FunctionId, Needs> {
    let mut needs = Needs::of_all(module, order);
    // Until its atomics are expanded, a lock-free loop looks like a wait.
    let has_builtin = |it: &Function| it.insts().any(|inst| matches!(it[inst].op, Op::Builtin(_)));
    if !module.functions.values().any(has_builtin) {
        let summaries = Summaries::new(module);
        for &id in order.iter().filter(|&&id| summaries[id].breaks_lockstep) {
            needs[id] |= Needs::KERNEL_BODY;
        }
    }
    needs
}

/// The functions that reach a convergent builtin, which has yet to be expanded.
fn deferred(module: &Module, order: &[FunctionId]) -> SecondaryMap<FunctionId, bool> {
    let mut deferred = SecondaryMap::new();
    for &id in order {
        let function = &module.functions[id];
        deferred[id] = function.insts().any(|inst| match &function[inst].op {
            Op::Builtin(signature) => signature.effects().convergent,
            Op::Call(callee) => deferred[*callee],
            _ => false,
        });
    }
    deferred
}

impl Planner<'_> {
    fn is_root(&self, id: FunctionId) -> bool {
        let function = &self.module.functions[id];
        function.kernel.is_some() || function.linkage != Linkage::Internal
    }

    /// Inlines the functions up to a `threshold`, or all. If it `shares`, so do those that cannot be called.
    fn plan(&self, threshold: Option<usize>, shares: bool) -> Plan {
        let mut plan = Plan { choices: SecondaryMap::new(), total: 0, largest: None };
        let mut sizes = SecondaryMap::<FunctionId, usize>::new();
        // Lanes that call from different places would meet in a shared copy. Past a barrier they all call from one.
        let has_sub_groups = self.order.iter().any(|&id| self.needs[id].contains(Needs::SUB_GROUP));
        for &id in self.order {
            let (function, needs) = (&self.module.functions[id], self.needs[id]);
            let copied = callees(function).filter(|&callee| plan.choices[callee] == Choice::Copy);
            let size =
                copied.map(|callee| sizes[callee]).fold(size(function), usize::saturating_add);
            let is_single = self.graph.references(id) == 1;
            let choice = match (function.inlining, threshold) {
                _ if self.graph.references(id) == 0 => Choice::Call,
                _ if needs.intersects(Needs::BARRIER | Needs::KERNEL_BODY) => {
                    let may_share = needs.contains(Needs::BARRIER) || !has_sub_groups;
                    if shares && may_share && !is_single { Choice::Share } else { Choice::Copy }
                }
                (Inlining::Never, None) if !needs.is_empty() => Choice::Copy,
                (Inlining::Never | Inlining::Declined, _) => Choice::Call,
                (_, Some(threshold)) if (size > threshold || self.deferred[id]) && !is_single => {
                    Choice::Call
                }
                _ => Choice::Copy,
            };
            if choice != Choice::Copy || self.is_root(id) {
                plan.total = plan.total.saturating_add(size);
                plan.largest = plan.largest.max(Some((size, id)));
            }
            (plan.choices[id], sizes[id]) = (choice, size);
        }
        plan
    }
}
