//! The pipeline of passes.

use oxcl_ir::{Function, FunctionId, Linkage, Module};

use crate::simplify::simplify;
use crate::{Context, Error, copies, copy, hoist, inline, invariant, promote, spaces, unroll};
use oxcl_analysis::calls::CallGraph;

/// How hard to work, and for what kind of machine.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Whether the module is whole and about to become machine code.
    pub is_final: bool,
    /// The instructions that a loop may grow to when it is unrolled unasked.
    pub unroll_budget: usize,
    /// Whether loops around barriers and other loops unroll too. On a CPU those are better left to the vectorizer.
    pub unrolls_outer_loops: bool,
}

impl Tuning {
    /// For library bodies, SPIR-V output, and programs whose builtins are still to be expanded.
    pub const QUICK: Self = Self { is_final: false, unroll_budget: 0, unrolls_outer_loops: false };
    pub const CPU: Self = Self { is_final: true, unroll_budget: 200, unrolls_outer_loops: false };
    pub const GPU: Self = Self { is_final: true, unroll_budget: 400, unrolls_outer_loops: true };
}

/// Inlines, promotes and simplifies every function. Internal functions that end up unused become
/// declarations, so that ids stay as they are.
pub fn optimize(module: &mut Module, tuning: &Tuning) -> Result<(), Error> {
    let graph = CallGraph::new(module);
    let order = graph
        .callees_first()
        .map_err(|cycle| Error::Recursion(module.functions[cycle[0]].name.clone()))?;
    let mut inliner = inline::Inliner::new(&graph, module);
    for id in order {
        if !module.functions[id].is_defined() {
            continue;
        }
        let declaration = module.functions[id].declaration();
        let mut function = std::mem::replace(&mut module.functions[id], declaration);
        let is_entry = tuning.is_final && function.kernel.is_some() && graph.references(id) == 0;
        tidy(&mut function, Context { layout: module.layout, globals: &module.globals, is_entry });
        let has_inlined = inliner.inline_calls(&mut function, module)?;
        let context = Context { layout: module.layout, globals: &module.globals, is_entry };
        if has_inlined {
            tidy(&mut function, context);
        }
        if tuning.is_final {
            finish(&mut function, context, tuning);
        }
        copy::compact(&mut function);
        inliner.record(id, &function, module);
        module.functions[id] = function;
    }
    drop_unused(module);
    Ok(())
}

/// Promoting a pointer can free the slot that it pointed to, so this goes on until nothing is left.
fn tidy(function: &mut Function, context: Context) {
    promote::ignore_volatile_scalars(function);
    promote::promote(function, context.layout);
    loop {
        simplify(function, context);
        let changed = spaces::infer(function, context.layout)
            | copies::expand_small(function, context.layout);
        if !(promote::promote(function, context.layout) || changed) {
            break;
        }
    }
}

fn finish(function: &mut Function, context: Context, tuning: &Tuning) {
    while unroll::unroll(function, context, tuning) {
        tidy(function, context);
    }
    invariant::mark_loads(function, context);
    hoist::hoist(function, context);
    simplify(function, context);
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
