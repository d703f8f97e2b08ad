//! The translation of our IR to LLVM's that all back ends share.

mod arithmetic;
mod debug;
mod escapes;
mod function;
mod global;
mod instruction;
mod memory;

use std::collections::BTreeSet;

use oxcl_ir::{EntityRef, Function, FunctionId, Module, Symbol};
use rustc_hash::FxHashSet;

pub(crate) use arithmetic::{binary, divide};
pub(crate) use memory::{atomic, gather, load, masked_load, masked_store, scatter};

use crate::text::{Quoted, Unit};
use crate::{Backend, Error};

pub fn module(module: &Module, backend: &dyn Backend) -> Result<String, Error> {
    let mut unit = Unit { backend, layout: module.layout, declarations: BTreeSet::new() };
    let mut text = String::new();
    let mut debug = debug::DebugInfo::new(module);
    let mut reached: Vec<_> = module.kernels().map(Symbol::Function).collect();
    let mut seen: FxHashSet<_> = reached.iter().copied().collect();
    let mut next = 0;
    while let Some(&symbol) = reached.get(next) {
        next += 1;
        let references = match symbol {
            Symbol::Function(id) => {
                function::define(module, id, &mut unit, debug.as_mut(), &mut text)?
            }
            Symbol::Global(id) => global::define(module, id, &unit, &mut text)?,
        };
        reached.extend(references.into_iter().filter(|&symbol| seen.insert(symbol)));
    }
    text.extend(unit.declarations.into_iter().map(|line| line + "\n"));
    debug.into_iter().for_each(|debug| debug.finish(&mut text));
    Ok(text + &backend.trailer())
}

/// Only kernels keep their names as they are. Another's might be an intrinsic's or the C library's, or be taken.
fn symbol_name(id: FunctionId, function: &Function) -> String {
    match function.kernel {
        Some(_) => format!("@{}", Quoted(&function.name)),
        None => {
            let plain: String =
                function.name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
            format!("@__oxcl_f{}_{plain}", id.index())
        }
    }
}
