//! IR to SPIR-V.
//!
//! The IR's pointers have no pointee, so here each points to bytes, and is cast where memory is touched.

mod body;
mod builtins;
mod instruction;
mod kernel;
mod legalize;
mod output;
mod types;
mod variable;

pub use builtins::has_form;
use output::{Output, Section};
use oxcl_ir::{Function, FunctionId, Linkage, Module, Symbol, link};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, LinkageType, Op};

use crate::environment::LINK_ONCE_EXTENSION;
use crate::{Error, Id, Result, Version};

#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    pub version: Version,
    /// Whether instructions keep their places in the source.
    pub lines: bool,
}

/// Writes a verified module, in which every builtin that lacks a [form](has_form) has been expanded.
pub fn write(module: &Module, options: &WriteOptions) -> Result<Vec<u8>> {
    let mut writer = Writer {
        module,
        lines: options.lines,
        out: Output::new(options.version, module.layout),
        symbols: FxHashMap::default(),
        added: FxHashMap::default(),
    };
    let symbols = needed_symbols(module);
    writer.variables(&symbols)?;
    let mut functions: Vec<FunctionId> =
        module.functions.keys().filter(|&id| symbols.contains(&Symbol::Function(id))).collect();
    // Declarations come first.
    functions.sort_by_key(|&id| module.functions[id].is_defined());
    for &id in &functions {
        writer.symbols.insert(Symbol::Function(id), writer.out.id());
    }
    for &id in &functions {
        let function = &module.functions[id];
        body::write(&mut writer, id)
            .map_err(|error| Error::new(format!("in `{}`: {error}", function.name)))?;
    }
    if module.kernels().next().is_none() {
        writer.out.require(Capability::Linkage)?;
    }
    let called: FxHashSet<Symbol> =
        symbols.iter().flat_map(|&symbol| link::references(module, symbol)).collect();
    for id in module.kernels() {
        writer.entry_point(id, called.contains(&Symbol::Function(id)))?;
    }
    writer.out.finish()
}

/// What other modules and the host can see, and all that those use.
fn needed_symbols(module: &Module) -> FxHashSet<Symbol> {
    let is_root = |function: &Function| {
        function.is_defined()
            && (function.linkage == Linkage::External || function.kernel.is_some())
    };
    let functions = module.functions.iter().filter(|(_, function)| is_root(function));
    let globals = module
        .globals
        .iter()
        .filter(|(_, global)| global.linkage == Linkage::External && global.initializer.is_some());
    let roots = functions
        .map(|(id, _)| Symbol::Function(id))
        .chain(globals.map(|(id, _)| Symbol::Global(id)))
        .collect();
    reachable(module, roots)
}

fn reachable(module: &Module, mut pending: Vec<Symbol>) -> FxHashSet<Symbol> {
    let mut needed = FxHashSet::default();
    while let Some(symbol) = pending.pop() {
        if needed.insert(symbol) {
            pending.extend(link::references(module, symbol));
        }
    }
    needed
}

/// The variables that a function uses here and not in the IR.
#[derive(Default)]
struct Added {
    inputs: Vec<Id>,
    zeros: Vec<Id>,
}

struct Writer<'m> {
    module: &'m Module,
    lines: bool,
    out: Output,
    symbols: FxHashMap<Symbol, Id>,
    added: FxHashMap<FunctionId, Added>,
}

impl Output {
    fn link(&mut self, id: Id, name: &str, linkage: Linkage, is_defined: bool) -> Result {
        let kind = match linkage {
            Linkage::Internal => return Ok(()),
            _ if !is_defined => LinkageType::Import,
            Linkage::External => LinkageType::Export,
            Linkage::Weak => {
                self.extend_with(LINK_ONCE_EXTENSION);
                LinkageType::LinkOnceODR
            }
        };
        self.decorate(
            id,
            Decoration::LinkageAttributes,
            &[&output::string(name)[..], &[kind as u32]].concat(),
        );
        self.require(Capability::Linkage)
    }

    fn name(&mut self, id: Id, name: &str) {
        if !name.is_empty() {
            self.emit(Section::Names, Op::Name, &[&[id], &output::string(name)[..]].concat());
        }
    }
}
