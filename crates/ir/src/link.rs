//! Joins modules.

use std::collections::HashMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("`{0}` is defined more than once")]
    Duplicate(String),
    #[error("`{name}` is {first} in one module and {second} in another")]
    Conflict { name: String, first: String, second: String },
    #[error("the modules have pointers of different widths")]
    Layout,
}

/// Joins modules by the names and [`Linkage`] of their symbols. What none of them defines stays a
/// declaration.
pub fn link(modules: impl IntoIterator<Item = Module>) -> Result<Module, Error> {
    let mut modules = modules.into_iter();
    let mut linked = modules.next().unwrap_or_default();
    let mut names = linkable_names(&linked);
    for module in modules {
        merge(&mut linked, &mut names, module)?;
    }
    Ok(linked)
}

fn symbols(module: &Module) -> impl Iterator<Item = Symbol> + use<> {
    module.globals.keys().map(Symbol::Global).chain(module.functions.keys().map(Symbol::Function))
}

fn linkable_names(module: &Module) -> HashMap<String, Symbol> {
    let items = symbols(module).map(|symbol| (Item::of(module, symbol), symbol));
    items
        .filter(|(item, _)| item.linkage() != Linkage::Internal)
        .map(|(item, symbol)| (item.name().into(), symbol))
        .collect()
}

/// The symbols that a function calls or takes the address of, or that a variable points to.
pub fn references(module: &Module, symbol: Symbol) -> Vec<Symbol> {
    match Item::of(module, symbol) {
        Item::Global(global) => {
            global.initializer.iter().flat_map(|it| &it.pointers).map(|it| it.target).collect()
        }
        Item::Function(function) => {
            let symbol = |value: Value| match function[value].op {
                Op::Call(id) | Op::Const(Const::Function(id)) => Some(Symbol::Function(id)),
                Op::Const(Const::Global(id)) => Some(Symbol::Global(id)),
                _ => None,
            };
            function.insts().chain(function.uses()).filter_map(symbol).collect()
        }
    }
}

fn merge(
    linked: &mut Module,
    names: &mut HashMap<String, Symbol>,
    module: Module,
) -> Result<(), Error> {
    if linked.layout != module.layout {
        return Err(Error::Layout);
    }
    let mut renaming = Renaming::new(linked, &module);
    let mut kept = FxHashSet::default();
    for symbol in symbols(&module) {
        let item = Item::of(&module, symbol);
        let links = item.linkage() != Linkage::Internal;
        let place = match names.get(item.name()).filter(|_| links) {
            Some(&known) => {
                if item.replaces(Item::of(linked, known))? {
                    kept.insert(symbol);
                }
                known
            }
            None => {
                let place = match item {
                    Item::Global(global) => Symbol::Global(linked.globals.push(Global {
                        name: global.name.clone(),
                        initializer: None,
                        ..*global
                    })),
                    Item::Function(function) => {
                        Symbol::Function(linked.functions.push(function.declaration()))
                    }
                };
                if links {
                    names.insert(item.name().into(), place);
                }
                kept.insert(symbol);
                place
            }
        };
        renaming.symbols.insert(symbol, place);
    }
    for (id, mut global) in
        module.globals.into_iter().filter(|&(id, _)| kept.contains(&Symbol::Global(id)))
    {
        renaming.apply_to_global(&mut global);
        linked.globals[renaming.global(id)] = global;
    }
    for (id, mut function) in
        module.functions.into_iter().filter(|&(id, _)| kept.contains(&Symbol::Function(id)))
    {
        renaming.apply_to_function(&mut function);
        linked.functions[renaming.function(id)] = function;
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Item<'m> {
    Global(&'m Global),
    Function(&'m Function),
}

impl<'m> Item<'m> {
    fn of(module: &'m Module, symbol: Symbol) -> Self {
        match symbol {
            Symbol::Global(id) => Self::Global(&module.globals[id]),
            Symbol::Function(id) => Self::Function(&module.functions[id]),
        }
    }

    fn name(self) -> &'m str {
        match self {
            Self::Global(global) => &global.name,
            Self::Function(function) => &function.name,
        }
    }

    fn linkage(self) -> Linkage {
        match self {
            Self::Global(global) => global.linkage,
            Self::Function(function) => function.linkage,
        }
    }

    fn is_defined(self) -> bool {
        match self {
            Self::Global(global) => global.initializer.is_some(),
            Self::Function(function) => function.is_defined(),
        }
    }

    /// All that the users of a symbol depend on.
    fn interface(self) -> String {
        match self {
            Self::Global(global) => format!("a {} variable", global.space),
            Self::Function(function) => {
                let params = function.params.iter().map(|param| param.ty.to_string());
                let params: Vec<_> =
                    params.chain(function.is_variadic.then(|| "...".into())).collect();
                format!("a function of ({}) giving {}", params.join(", "), function.result)
            }
        }
    }

    /// Whether it takes the place of an `earlier` symbol of its name.
    fn replaces(self, earlier: Item) -> Result<bool, Error> {
        let name = || self.name().to_owned();
        let is_strong = |item: Item| item.is_defined() && item.linkage() == Linkage::External;
        if is_strong(self) && is_strong(earlier) {
            Err(Error::Duplicate(name()))
        } else if self.interface() != earlier.interface() {
            Err(Error::Conflict {
                name: name(),
                first: earlier.interface(),
                second: self.interface(),
            })
        } else {
            Ok(is_strong(self) || self.is_defined() && !earlier.is_defined())
        }
    }
}

/// Where one module's symbols and files are in another.
struct Renaming {
    symbols: FxHashMap<Symbol, Symbol>,
    /// `None` for a file that there was no number left for.
    files: Vec<Option<u16>>,
}

impl Renaming {
    fn new(target: &mut Module, source: &Module) -> Self {
        let mut number = |file: &String| {
            let index =
                target.files.iter().position(|known| known == file).unwrap_or(target.files.len());
            let number = u16::try_from(index).ok()?;
            if index == target.files.len() {
                target.files.push(file.clone());
            }
            Some(number)
        };
        Self {
            symbols: FxHashMap::default(),
            files: source.files.iter().map(&mut number).collect(),
        }
    }

    // Nodes that no block lists may name symbols that were left behind. Those keep their ids.
    fn function(&self, id: FunctionId) -> FunctionId {
        if let Some(&Symbol::Function(new)) = self.symbols.get(&Symbol::Function(id)) {
            new
        } else {
            id
        }
    }

    fn global(&self, id: GlobalId) -> GlobalId {
        if let Some(&Symbol::Global(new)) = self.symbols.get(&Symbol::Global(id)) {
            new
        } else {
            id
        }
    }

    fn location(&self, at: Location) -> Location {
        let file =
            self.files.get(usize::from(at.file)).copied().flatten().filter(|_| at.is_known());
        file.map_or_else(Location::default, |file| Location { file, ..at })
    }

    fn apply_to_global(&self, global: &mut Global) {
        for pointer in
            global.initializer.iter_mut().flat_map(|initializer| &mut initializer.pointers)
        {
            pointer.target = self.symbols[&pointer.target];
        }
    }

    fn apply_to_function(&self, function: &mut Function) {
        function.location = self.location(function.location);
        for node in function.nodes.values_mut() {
            node.location = self.location(node.location);
            if let Op::Call(callee) = &mut node.op {
                *callee = self.function(*callee);
            }
        }
        function.map_constants(|constant| match constant {
            Const::Function(id) => *id = self.function(*id),
            Const::Global(id) => *id = self.global(*id),
            _ => {}
        });
    }
}
