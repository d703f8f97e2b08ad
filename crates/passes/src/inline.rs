//! Replaces calls by the bodies of their callees.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::copy::{Copier, size};
use oxcl_analysis::Analyses;
use oxcl_analysis::calls::{CallGraph, callees, is_pure, symbols};

/// No function grows past this many instructions.
pub const LIMIT: usize = 1_000_000;
/// A function's largest callees stay calls if it would otherwise grow past this.
const BUDGET: usize = 100_000;
/// Or past this many times its whole program, so that a short source never takes long to build.
const GROWTH: usize = 64;
/// A callee this small costs no more than its call.
const TINY: usize = 30;
/// The copies of a callee never run at once, so they share its variables from this size on.
const SHARED_BYTES: u64 = 4096;

pub(crate) struct Inliner<'g> {
    graph: &'g CallGraph,
    budget: usize,
    sizes: SecondaryMap<FunctionId, usize>,
    /// The functions that mean something only inside a kernel.
    required: EntitySet<FunctionId>,
    /// The functions that touch only constants and their own slots.
    pure: EntitySet<FunctionId>,
}

impl<'g> Inliner<'g> {
    pub fn new(graph: &'g CallGraph, module: &Module) -> Self {
        Self {
            graph,
            budget: BUDGET.min(GROWTH * module.functions.values().map(size).sum::<usize>()),
            sizes: SecondaryMap::new(),
            required: EntitySet::new(),
            pure: EntitySet::new(),
        }
    }

    /// Notes the finished form of a function, before any of its callers is offered.
    pub fn record(&mut self, id: FunctionId, function: &Function, module: &Module) {
        if self.graph.references(id) == 0 {
            return;
        }
        self.sizes[id] = size(function);
        let needs_group = |inst: Value| match &function[inst].op {
            Op::Query(_) | Op::InSpace(_) | Op::Barrier { .. } | Op::SubGroup(_) => true,
            Op::Native(native) => native.is_convergent,
            _ => false,
        };
        let is_local = |symbol| matches!(symbol, Symbol::Global(id) if module.globals[id].space == AddressSpace::Local);
        let has_handle =
            function.params.iter().any(|param| matches!(param.ty.scalar, Scalar::Opaque(_)));
        if function.kernel.is_some()
            || function.is_variadic
            || has_handle
            || function.insts().any(needs_group)
            || symbols(function).any(is_local)
        {
            self.required.insert(id);
        }
        if function.params.iter().all(|param| param.ty.bits() != 0)
            && is_pure(&Analyses::new(function, false))
        {
            self.pure.insert(id);
        }
    }

    pub fn inline_calls(
        &self,
        function: &mut Function,
        module: &mut Module,
    ) -> Result<bool, Error> {
        let has_body = |callee: &FunctionId| module.functions[*callee].is_defined();
        let mut calls: Vec<FunctionId> = callees(function).filter(has_body).collect();
        calls.sort_by_key(|&callee| (!self.required.contains(callee), self.sizes[callee], callee));
        let mut total = size(function);
        let mut chosen = EntitySet::new();
        for same in calls.chunk_by(|a, b| a == b) {
            let callee = same[0];
            let grown = total + same.len() * self.sizes[callee];
            let is_free = self.sizes[callee] <= TINY || self.graph.references(callee) == 1;
            let wanted = match module.functions[callee].inlining {
                Inlining::Never => false,
                Inlining::Always => grown <= LIMIT / 4,
                Inlining::Auto => grown <= if is_free { LIMIT / 4 } else { self.budget },
            };
            if wanted || self.required.contains(callee) {
                chosen.insert(callee);
                total = grown;
            }
        }
        if total > LIMIT {
            return Err(Error::TooLarge(function.name.clone()));
        }
        for node in function.nodes.values_mut() {
            if matches!(node.op, Op::Call(callee) if self.pure.contains(callee)) {
                crate::Transformation::PureCall.fired();
                node.flags |= Flags::INVARIANT;
            }
        }
        if chosen.is_empty() {
            return Ok(false);
        }
        let mut shared = SecondaryMap::<FunctionId, Option<FxHashMap<Value, Value>>>::new();
        function.rewrite(|builder, inst| match builder.function[inst].op {
            Op::Call(id) if chosen.contains(id) => {
                let callee = &module.functions[id];
                let values = shared[id]
                    .get_or_insert_with(|| copy_large_slots(callee, builder.function))
                    .clone();
                let (first, location) = (builder.function.nodes.len(), builder.location);
                let copier = Copier { values, location, ..Copier::default() };
                let result = inline(builder, inst, callee, copier);
                module.note_inlined(builder.function, first, location);
                result
            }
            _ => Rewrite::Keep,
        });
        Ok(true)
    }
}

fn copy_large_slots(callee: &Function, caller: &mut Function) -> FxHashMap<Value, Value> {
    let mut copier = Copier::default();
    for (value, node) in callee.nodes.iter().filter(|_| !callee.slots.is_empty()) {
        if matches!(node.op, Op::Const(Const::Slot(slot)) if callee.slots[slot].extent.size >= SHARED_BYTES)
        {
            copier.value(callee, value, caller);
        }
    }
    copier.values
}

fn inline(builder: &mut Builder, call: Value, callee: &Function, mut copier: Copier) -> Rewrite {
    let args = builder.function[call].args.clone();
    let entry = &callee[callee.entry()];
    if let Terminator::Return(result) = entry.terminator {
        copier.values.extend(entry.params.iter().copied().zip(args));
        for &inst in &entry.insts {
            copier.copy_inst(callee, inst, builder.function, builder.block);
        }
        return result.map_or(Rewrite::Remove, |value| {
            Rewrite::Replace(copier.value(callee, value, builder.function))
        });
    }
    let blocks = cfg::reverse_postorder(callee);
    copier.copy_blocks(callee, &blocks, builder.function);
    builder.jump(copier.blocks[&callee.entry()], &args[..callee.params.len()]);
    let after = builder.function.add_block();
    for block in blocks {
        builder.block = copier.blocks[&block];
        if let Terminator::Return(result) = builder.function[builder.block].terminator {
            builder.jump(after, result.as_slice());
        }
    }
    builder.block = after;
    if callee.result.is_void() {
        Rewrite::Remove
    } else {
        Rewrite::Replace(builder.function.add_param(after, callee.result))
    }
}
