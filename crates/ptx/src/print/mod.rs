//! Writes legal IR as PTX: the module's variables, and then each function after those that it calls.

mod bytes;
mod calls;
mod casts;
mod coalesce;
mod code;
mod control;
mod floats;
mod function;
mod integers;
mod memory;
mod natives;

use std::collections::BTreeSet;
use std::fmt::Write;

use oxcl_analysis::calls::CallGraph;
use oxcl_ir::*;

use crate::legalize::ONE;
use crate::{DYNAMIC_LOCAL_ALIGN, Options, Unsupported, native};

const DYNAMIC_LOCAL: &str = "__oxcl_local";

/// Every function that the module defines is legal. The kernels are the only ones with their own names.
pub fn print(module: &Module, options: &Options) -> Result<String, Unsupported> {
    let sm = options.sm;
    let mut text =
        format!(".version {}.{}\n.target {sm}\n.address_size 64\n\n", sm.ptx / 10, sm.ptx % 10);
    for (number, name) in (1..).zip(&module.files).filter(|_| options.has_lines) {
        // A string has no escapes.
        let name =
            name.replace(|c: char| !c.is_ascii() || c.is_control() || "\"\\".contains(c), "_");
        _ = writeln!(text, ".file {number} \"{name}\"");
    }
    let order =
        CallGraph::new(module).callees_first().map_err(|_| Unsupported("recursion".into()))?;
    let functions: Vec<_> =
        order.into_iter().filter(|&id| module.functions[id].is_defined()).collect();
    let (mut variables, mut has_dynamic) =
        (BTreeSet::from_iter(options.banked.iter().copied()), false);
    for function in functions.iter().map(|&id| &module.functions[id]) {
        variables.extend(function.uses().filter_map(|value| match function.as_const(value)? {
            &Const::Global(id) => Some(id),
            _ => None,
        }));
        has_dynamic |= function.kernel.is_some()
            && function.params.iter().any(|param| param.ty.space() == Some(AddressSpace::Local));
    }
    if variables.extract_if(.., |&id| is_dynamic(&module.globals[id])).count() > 0 || has_dynamic {
        _ = writeln!(text, ".extern .shared .align {DYNAMIC_LOCAL_ALIGN} .b8 {DYNAMIC_LOCAL}[];");
    }
    let read_one = native(ONE, Type::I32, true);
    if module.functions.values().any(|it| it.insts().any(|inst| it[inst].op == read_one)) {
        _ = writeln!(text, ".const .u32 {ONE} = 1;");
    }
    for id in variables {
        define_variable(module, id, options.banked.contains(&id), &mut text)?;
    }
    for id in functions {
        function::define(module, id, options, &mut text)?;
    }
    Ok(text)
}

fn is_dynamic(global: &Global) -> bool {
    global.space == AddressSpace::Local && global.initializer.is_none()
}

pub fn variable_name(module: &Module, id: GlobalId) -> String {
    match is_dynamic(&module.globals[id]) {
        true => DYNAMIC_LOCAL.into(),
        false => format!("__oxcl_g{}", id.index()),
    }
}

/// PTX has fewer characters for names than OpenCL C and SPIR-V have.
fn function_name(module: &Module, id: FunctionId) -> String {
    let function = &module.functions[id];
    let mut name =
        if function.kernel.is_some() { String::new() } else { format!("__oxcl_f{}_", id.index()) };
    for c in function.name.chars() {
        match c {
            'a'..='z' | 'A'..='Z' | '_' => name.push(c),
            '0'..='9' if !name.is_empty() => name.push(c),
            _ => _ = write!(name, "${:x}", u32::from(c)),
        }
    }
    if ["", "_", "WARP_SZ"].contains(&name.as_str()) { name + "$0" } else { name }
}

fn define_variable(
    module: &Module,
    id: GlobalId,
    is_banked: bool,
    out: &mut String,
) -> Result<(), Unsupported> {
    let Global { name, space, extent, initializer, .. } = &module.globals[id];
    let initializer =
        (initializer.as_ref().filter(|it| it.pointers.is_empty())).ok_or_else(|| {
            Unsupported(format!("the variable '{name}', which has no plain contents"))
        })?;
    let (name, size) = (variable_name(module, id), extent.size.max(1));
    if *space == AddressSpace::Local {
        _ = writeln!(out, ".shared .align {} .b8 {name}[{size}];", extent.align);
        return Ok(());
    }
    let space = if is_banked { ".visible .const" } else { ".global" };
    _ = write!(out, "{space} .align {} .b64 {name}[{}]", extent.align.max(8), size.div_ceil(8));
    for (index, bytes) in initializer.bytes.chunks(8).enumerate() {
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        _ = write!(out, "{}{word:#x}", if index == 0 { " = {" } else { ", " });
    }
    *out += if initializer.bytes.is_empty() { ";\n" } else { "};\n" };
    Ok(())
}
