//! Compiles one body for one signature, once in a process.

use std::sync::{Arc, LazyLock};

use oxcl_front::{MacroOption, Options, Source, Warnings};
use oxcl_ir::*;
use oxcl_passes::Tuning;
use oxcl_target::{Arch, CpuLevel, Target, Version};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::gentype::Bindings;
use super::{COMMON, Item, folder_of, items_named};
use crate::{Error, Keep};

/// What the body is called while it is compiled, so that its own name still means the builtin.
const ROOT: &str = "__oxcl_body";

pub(super) struct Request<'a> {
    pub body: &'static Item,
    pub bindings: Bindings,
    pub signature: &'a Signature,
    pub target: &'a Target,
    pub is_fast: bool,
    pub keep: Keep,
}

/// A body with all that it reaches, expanded. Functions of the same name are the same function.
pub(super) struct Compiled {
    pub module: Module,
    pub root: FunctionId,
}

pub(super) fn cached(request: &Request) -> Result<Arc<Compiled>, Error> {
    type Key = (Target, Signature, bool, Keep);
    static CACHE: LazyLock<Mutex<FxHashMap<Key, Arc<Compiled>>>> = LazyLock::new(Mutex::default);
    let key = (request.target.clone(), request.signature.clone(), request.is_fast, request.keep);
    if let Some(compiled) = CACHE.lock().get(&key) {
        return Ok(compiled.clone());
    }
    // The lock is free meanwhile, because a body may call others.
    let compiled = Arc::new(request.compile()?);
    Ok(CACHE.lock().entry(key).or_insert(compiled).clone())
}

impl Request<'_> {
    fn compile(&self) -> Result<Compiled, Error> {
        let failure =
            |log: String| Error::Library { signature: self.signature.clone().into(), log };
        let mut helpers = Vec::new();
        self.gather(self.body, &mut vec![self.body.name], &mut helpers);
        let text = self.source(&helpers);
        let outcome = oxcl_front::compile(
            Source { name: self.body.file, text: text.as_bytes() },
            &self.options(),
            self.target,
        );
        let log = outcome.log();
        let mut module = outcome.output.ok_or_else(|| failure(log))?;
        call_symbols(&mut module, &helpers);
        let root =
            module.function_named(ROOT).ok_or_else(|| failure("it is not defined".into()))?;
        self.name_functions(&mut module, root);
        let tidy = |module: &mut Module| {
            oxcl_passes::optimize(module, &Tuning::QUICK)
                .map_err(|error| failure(error.to_string()))
        };
        // Orders, scopes and dimensions must be constants by the time that they are lowered.
        tidy(&mut module)?;
        crate::expand_except(&mut module, self.target, self.keep)?;
        tidy(&mut module)?;
        let root = module
            .function_named(&self.root_name())
            .ok_or_else(|| failure("it was dropped".into()))?;
        Ok(Compiled { module, root })
    }

    /// Appends what `item` uses, each helper after those that it uses in turn.
    fn gather(&self, item: &Item, seen: &mut Vec<&'static str>, helpers: &mut Vec<&'static Item>) {
        for &name in item.uses {
            if seen.contains(&name) {
                continue;
            }
            seen.push(name);
            let own = folder_of(self.target.family());
            let folder = if items_named(name, own).next().is_some() { own } else { COMMON };
            for helper in items_named(name, folder) {
                self.gather(helper, seen, helpers);
                helpers.push(helper);
            }
        }
    }

    fn source(&self, helpers: &[&Item]) -> String {
        let placed =
            |item: &Item, text: &str| format!("#line {} \"{}\"\n{text}\n", item.line, item.file);
        let Item { text, name, name_at, .. } = *self.body;
        let renamed = [&text[..name_at], ROOT, &text[name_at + name.len()..]].concat();
        helpers
            .iter()
            .map(|helper| placed(helper, helper.text))
            .chain([placed(self.body, &renamed)])
            .collect()
    }

    fn options(&self) -> Options {
        let mut macros = self.bindings.macros();
        macros.push(format!("FAST_MATH={}", u8::from(self.is_fast)));
        macros.push(format!("HAS_FMA={}", u8::from(self.target.has_fast_fma())));
        let has_scale = self.target.arch == Arch::Cpu(CpuLevel::Avx512);
        macros.push(format!("HAS_SCALE={}", u8::from(has_scale)));
        Options {
            version: Some(Version::V3_0),
            macros: macros.into_iter().map(MacroOption::Define).collect(),
            warnings: Warnings::hidden(),
            correctly_rounded_divide_sqrt: true,
            library: true,
            ..Options::default()
        }
    }

    fn suffix(&self) -> &'static str {
        if self.is_fast { ".fast" } else { "" }
    }

    fn root_name(&self) -> String {
        let types: String = self
            .signature
            .params
            .iter()
            .chain([&self.signature.result])
            .map(|ty| format!(".{ty}"))
            .collect();
        format!(
            "__oxcl.{}{}{}",
            self.signature.name,
            types.replace(' ', "_").replace('*', "_ptr"),
            self.suffix()
        )
    }

    /// Names each function for what it was compiled from, and marks all but the `noinline` ones for inlining.
    fn name_functions(&self, module: &mut Module, root: FunctionId) {
        let gentype = self
            .bindings
            .gentype
            .map_or(String::new(), |(element, lanes)| format!(".{element}{lanes}"));
        for (id, function) in
            module.functions.iter_mut().filter(|(_, function)| function.is_defined())
        {
            function.name = if id == root {
                self.root_name()
            } else {
                format!("__oxcl.{}{gentype}{}", function.name, self.suffix())
            };
            if function.inlining == Inlining::Auto {
                function.inlining = Inlining::Always;
            }
        }
    }
}

/// Turns calls of labelled prototypes into the IR's intrinsic of that name, or else the target's own instruction.
fn call_symbols(module: &mut Module, helpers: &[&Item]) {
    for (item, symbol) in helpers.iter().filter_map(|item| Some((item, item.symbol?))) {
        let Some(callee) = module.function_named(item.name) else { continue };
        let result = module.functions[callee].result;
        let attributes =
            item.text.split("__attribute__").skip(1).filter_map(|rest| rest.split("))").next());
        let has = |word| {
            attributes.clone().any(|list| list.split(['(', ',', ' ']).any(|entry| entry == word))
        };
        let native = Arc::new(Native {
            code: NativeCode::Symbol(symbol.into()),
            outputs: if result.is_void() { Vec::new() } else { vec![result] },
            is_pure: has("const"),
            is_convergent: has("convergent"),
        });
        let op = symbol.parse().map_or(Op::Native(native), Op::Intrinsic);
        let nodes = module.functions.values_mut().flat_map(|function| function.nodes.values_mut());
        nodes.filter(|node| node.op == Op::Call(callee)).for_each(|node| node.op = op.clone());
    }
}
