//! Copies a compiled body, and what it reaches, into the module that calls it.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use super::compile::Compiled;
use crate::call::Call;

pub(super) fn import(call: &mut Call, compiled: &Compiled) -> FunctionId {
    import_function(call, &compiled.module, compiled.root)
}

fn import_function(call: &mut Call, from: &Module, id: FunctionId) -> FunctionId {
    let original = &from.functions[id];
    if let Some(&known) = call.shared.functions.get(&original.name) {
        return known;
    }
    let mut function = original.clone();
    // The library's files are not the module's, and its lines mean nothing to a kernel's author.
    (function.linkage, function.location) = (Linkage::Internal, Location::default());
    let mut globals = FxHashMap::default();
    for value in original.insts().chain(original.uses()) {
        function[value].location = Location::default();
        match original[value].op {
            Op::Call(callee) => function[value].op = Op::Call(import_function(call, from, callee)),
            Op::Const(Const::Global(global)) => {
                globals
                    .entry(global)
                    .or_insert_with(|| call.intern_global(from.globals[global].clone()));
            }
            _ => {}
        }
    }
    function.map_constants(|constant| {
        if let Const::Global(global) = constant {
            *constant = globals.get(global).map_or(Const::Undef, |&id| Const::Global(id));
        }
    });
    let imported = call.module.functions.push(function);
    call.shared.functions.insert(original.name.clone(), imported);
    imported
}
