//! Which functions and variables refer to which.

use oxcl_ir::*;

/// Every function and global that `function` names, once for each mention.
pub(crate) fn symbols(function: &Function) -> impl Iterator<Item = Symbol> {
    let called = callees(function).map(Symbol::Function);
    called.chain(function.uses().filter_map(|value| match *function.as_const(value)? {
        Const::Function(id) => Some(Symbol::Function(id)),
        Const::Global(id) => Some(Symbol::Global(id)),
        _ => None,
    }))
}

pub(crate) fn callees(function: &Function) -> impl Iterator<Item = FunctionId> {
    function.insts().filter_map(|inst| match function[inst].op {
        Op::Call(callee) => Some(callee),
        _ => None,
    })
}

pub(crate) struct CallGraph {
    callees: PrimaryMap<FunctionId, Vec<FunctionId>>,
    references: SecondaryMap<FunctionId, usize>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let callees: PrimaryMap<_, Vec<_>> =
            module.functions.values().map(|f| callees(f).collect()).collect();
        let mut references = SecondaryMap::new();
        for &callee in callees.values().flatten() {
            references[callee] += 1;
        }
        Self { callees, references }
    }

    /// The number of calls to a function.
    pub fn references(&self, id: FunctionId) -> usize {
        self.references[id]
    }

    /// Each function after all that it calls, or else a cycle of calls.
    pub fn callees_first(&self) -> Result<Vec<FunctionId>, Vec<FunctionId>> {
        let (mut order, mut started, mut finished) =
            (Vec::new(), EntitySet::new(), EntitySet::new());
        for root in self.callees.keys() {
            if !started.insert(root) {
                continue;
            }
            let mut path = vec![(root, self.callees[root].iter())];
            while let Some((caller, rest)) = path.last_mut() {
                match rest.next() {
                    Some(&callee) if started.insert(callee) => {
                        path.push((callee, self.callees[callee].iter()))
                    }
                    Some(&callee) if finished.contains(callee) => {}
                    Some(&callee) => {
                        return Err(path
                            .iter()
                            .map(|step| step.0)
                            .skip_while(|&id| id != callee)
                            .collect());
                    }
                    None => {
                        finished.insert(*caller);
                        order.push(*caller);
                        path.pop();
                    }
                }
            }
        }
        Ok(order)
    }
}

/// A cycle of direct calls, if there is one.
pub fn find_recursion(module: &Module) -> Option<Vec<FunctionId>> {
    CallGraph::new(module).callees_first().err()
}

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
        Module { layout: module.layout, functions, globals, files: module.files.clone() }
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
