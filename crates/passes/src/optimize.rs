//! The pipeline of passes.

use oxcl_ir::{EntitySet, Flags, Function, FunctionId, Linkage, Module, Op};

use crate::loops::{
    counter_scaling, counter_widening, scalar_promotion, store_forwarding, strength_reduction,
    unroll,
};
use crate::simplify::simplify;
use crate::{
    Budget, Context, Error, copies, copy, hoist, inline, invariant, promote, sink, spaces,
};
use oxcl_analysis::Analyses;
use oxcl_analysis::calls::{CallGraph, is_pure};

/// How hard to work, and for what kind of machine.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Whether the module is whole and about to become machine code.
    pub is_final: bool,
    /// The instructions that a loop may grow to when it is unrolled unasked.
    pub unroll_budget: usize,
    /// Whether loops around barriers and other loops unroll too. On a CPU those are better left to the vectorizer.
    pub unrolls_outer_loops: bool,
    pub budget: Budget,
}

impl Tuning {
    /// For library bodies, SPIR-V output, and programs whose builtins are still to be expanded.
    pub const QUICK: Self = Self {
        is_final: false,
        unroll_budget: 0,
        unrolls_outer_loops: false,
        budget: Budget::USUAL,
    };
    pub const CPU: Self = Self { is_final: true, unroll_budget: 200, ..Self::QUICK };
    pub const GPU: Self =
        Self { is_final: true, unroll_budget: 400, unrolls_outer_loops: true, ..Self::QUICK };
}

/// A step of the pipeline that changes one function and looks at no other.
#[derive(Clone, Copy, Debug, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    Promote,
    Simplify,
    InferSpaces,
    ExpandCopies,
    Unroll,
    MarkInvariantLoads,
    Hoist,
    ScalarPromotion,
    /// Only for narrow launches.
    StoreForwarding,
    StrengthReduction,
    CounterScaling,
    Sink,
    CounterWidening,
    Lockstep,
}

impl Pass {
    /// Says whether it changed something that gives the passes before it more to do.
    pub fn run(self, function: &mut Function, context: Context, tuning: &Tuning) -> bool {
        match self {
            Self::Promote => return promote::promote(function, context.layout),
            Self::InferSpaces => return spaces::infer(function, context.layout),
            Self::ExpandCopies => return copies::expand_small(function, context.layout),
            Self::Unroll => return unroll::unroll(function, context, tuning),
            Self::Simplify => simplify(function, context),
            Self::MarkInvariantLoads => invariant::mark_loads(function, context),
            Self::Hoist => hoist::hoist(function, context),
            Self::ScalarPromotion => scalar_promotion::promote_scalars(function, context),
            Self::StoreForwarding => store_forwarding::forward_stores(function, context),
            Self::Sink => sink::sink(function),
            Self::CounterScaling => counter_scaling::scale_counters(function, context),
            Self::StrengthReduction => strength_reduction::reduce_strength(function, context),
            Self::CounterWidening => counter_widening::widen_counters(function, context),
            Self::Lockstep => crate::lockstep::synchronize(function),
        }
        false
    }
}

/// Is shown a function after each pass, with the name of that.
pub type Observer<'o> = &'o mut dyn FnMut(&'static str, FunctionId, &Function);

/// Inlines, promotes and simplifies every function. Internal functions that end up unused become
/// declarations, so that ids stay as they are.
pub fn optimize(module: &mut Module, tuning: &Tuning) -> Result<(), Error> {
    optimize_observed(module, tuning, &mut |_, _, _| {})
}

pub fn optimize_observed(
    module: &mut Module,
    tuning: &Tuning,
    observe: Observer,
) -> Result<(), Error> {
    let graph = CallGraph::new(module);
    let mut order = graph
        .callees_first()
        .map_err(|cycle| Error::Recursion(module.functions[cycle[0]].name.clone()))?;
    let is_entry = |module: &Module, id: FunctionId| {
        tuning.is_final && module.functions[id].kernel.is_some() && graph.references(id) == 0
    };
    order.retain(|&id| module.functions[id].is_defined());
    for &id in &order {
        let context = Context {
            layout: module.layout,
            globals: &module.globals,
            is_entry: is_entry(module, id),
        };
        Runner { function: &mut module.functions[id], id, context, tuning, observe }.tidy();
    }
    drop_unused(module);
    order.retain(|&id| module.functions[id].is_defined());
    let calls = CallGraph::new(module);
    let plan = inline::Plan::new(module, &calls, &order, tuning.budget)?;
    let mut pure = EntitySet::new();
    for id in order {
        if plan.is_copied_once(id, &module.functions[id], &calls) {
            continue;
        }
        let (is_entry, declaration) = (is_entry(module, id), module.functions[id].declaration());
        let mut function = std::mem::replace(&mut module.functions[id], declaration);
        let has_inlined = plan.inline_calls(&mut function, module);
        flag_pure_calls(&mut function, &pure);
        observe("inline", id, &function);
        let context = Context { layout: module.layout, globals: &module.globals, is_entry };
        let mut runner = Runner { function: &mut function, id, context, tuning, observe };
        if has_inlined {
            runner.tidy();
        }
        if tuning.is_final {
            runner.finish();
        }
        copy::compact(&mut function);
        let takes_numbers = function.params.iter().all(|param| param.ty.bits() != 0);
        if calls.references(id) > 0 && takes_numbers && is_pure(&Analyses::new(&function, false)) {
            pure.insert(id);
        }
        module.functions[id] = function;
    }
    drop_unused(module);
    Ok(())
}

fn flag_pure_calls(function: &mut Function, pure: &EntitySet<FunctionId>) {
    for inst in function.insts().collect::<Vec<_>>() {
        if matches!(function[inst].op, Op::Call(callee) if pure.contains(callee)) {
            crate::Transformation::PureCall.fired();
            function[inst].flags |= Flags::INVARIANT;
        }
    }
}

struct Runner<'a> {
    function: &'a mut Function,
    id: FunctionId,
    context: Context<'a>,
    tuning: &'a Tuning,
    observe: Observer<'a>,
}

impl Runner<'_> {
    fn run(&mut self, pass: Pass) -> bool {
        let has_changed = pass.run(self.function, self.context, self.tuning);
        (self.observe)(pass.into(), self.id, self.function);
        has_changed
    }

    /// Promoting a pointer can free the slot that it pointed to, so this goes on until nothing is left.
    fn tidy(&mut self) {
        promote::ignore_volatile_scalars(self.function);
        self.run(Pass::Promote);
        loop {
            self.run(Pass::Simplify);
            if !(self.run(Pass::InferSpaces)
                | self.run(Pass::ExpandCopies)
                | self.run(Pass::Promote))
            {
                break;
            }
        }
    }

    fn finish(&mut self) {
        while self.run(Pass::Unroll) {
            self.tidy();
        }
        for pass in [Pass::MarkInvariantLoads, Pass::Hoist, Pass::Simplify] {
            self.run(pass);
        }
    }
}

fn drop_unused(module: &mut Module) {
    let is_root =
        |function: &Function| function.linkage != Linkage::Internal || function.kernel.is_some();
    let roots: Vec<FunctionId> =
        module.functions.iter().filter(|(_, f)| is_root(f)).map(|(id, _)| id).collect();
    let used = crate::reach::Reach::new(module, &roots, module.globals.keys());
    for (id, function) in module.functions.iter_mut() {
        if used.functions[id].is_none() {
            *function = function.declaration();
        }
    }
}
