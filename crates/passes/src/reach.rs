//! Copies out the functions and variables that some roots refer to.

use oxcl_analysis::calls::symbols;
use oxcl_ir::*;

/// What some roots refer to, numbered in the order in which it was found.
pub(crate) struct Reach {
    pub functions: SecondaryMap<FunctionId, Option<FunctionId>>,
    globals: SecondaryMap<GlobalId, Option<GlobalId>>,
    function_order: PrimaryMap<FunctionId, FunctionId>,
    global_order: PrimaryMap<GlobalId, GlobalId>,
}

impl Reach {
    pub fn new(
        module: &Module,
        functions: &[FunctionId],
        globals: impl Iterator<Item = GlobalId>,
    ) -> Self {
        let mut this = Self {
            functions: SecondaryMap::new(),
            globals: SecondaryMap::new(),
            function_order: PrimaryMap::new(),
            global_order: PrimaryMap::new(),
        };
        let roots =
            functions.iter().copied().map(Symbol::Function).chain(globals.map(Symbol::Global));
        let mut work: std::collections::VecDeque<Symbol> = roots.collect();
        while let Some(symbol) = work.pop_front() {
            match symbol {
                Symbol::Function(id) if this.functions[id].is_none() => {
                    this.functions[id] = Some(this.function_order.push(id));
                    work.extend(symbols(&module.functions[id]));
                }
                Symbol::Global(id) if this.globals[id].is_none() => {
                    this.globals[id] = Some(this.global_order.push(id));
                    work.extend(
                        module.globals[id]
                            .initializer
                            .iter()
                            .flat_map(|i| &i.pointers)
                            .map(|p| p.target),
                    );
                }
                _ => {}
            }
        }
        this
    }

    fn renumber(&self, symbol: Symbol) -> Option<Symbol> {
        match symbol {
            Symbol::Function(id) => self.functions[id].map(Symbol::Function),
            Symbol::Global(id) => self.globals[id].map(Symbol::Global),
        }
    }

    fn copy(&self, module: &Module) -> Module {
        let functions = self.function_order.values().map(|&id| {
            let mut function = module.functions[id].clone();
            // A constant that names something left behind has no users.
            function.map_constants(|constant| match *constant {
                Const::Function(id) => {
                    *constant = self.functions[id].map_or(Const::Undef, Const::Function)
                }
                Const::Global(id) => {
                    *constant = self.globals[id].map_or(Const::Undef, Const::Global)
                }
                _ => {}
            });
            for node in function.nodes.values_mut() {
                if let Op::Call(callee) = node.op {
                    node.op = self.functions[callee].map_or(Op::Param, Op::Call);
                }
            }
            function
        });
        let globals = self.global_order.values().map(|&id| {
            let mut global = module.globals[id].clone();
            for pointer in
                global.initializer.iter_mut().flat_map(|initializer| &mut initializer.pointers)
            {
                pointer.target =
                    self.renumber(pointer.target).expect("an initializer's targets were reached");
            }
            global
        });
        let (functions, globals) = (functions.collect(), globals.collect());
        Module {
            layout: module.layout,
            functions,
            globals,
            files: module.files.clone(),
            frames: module.frames.clone(),
        }
    }
}

/// A copy of the module with only what `root` refers to, and the root's id in it.
pub fn extract(module: &Module, root: FunctionId) -> (Module, FunctionId) {
    (Reach::new(module, &[root], std::iter::empty()).copy(module), FunctionId::new(0))
}

/// Drops all that the roots do not refer to, and gives their new ids.
pub fn keep_only(module: &mut Module, roots: &[FunctionId]) -> Vec<FunctionId> {
    let reach = Reach::new(module, roots, std::iter::empty());
    *module = reach.copy(module);
    roots.iter().filter_map(|&root| reach.functions[root]).collect()
}
