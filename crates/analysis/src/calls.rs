//! Which functions call which, and what a call may do.

use oxcl_ir::*;

use crate::alias::Root;
use crate::effects::Effects;
use crate::{Analyses, progress};

/// Every function and global that `function` names, once for each mention.
pub fn symbols(function: &Function) -> impl Iterator<Item = Symbol> {
    let called = callees(function).map(Symbol::Function);
    called.chain(function.uses().filter_map(|value| match *function.as_const(value)? {
        Const::Function(id) => Some(Symbol::Function(id)),
        Const::Global(id) => Some(Symbol::Global(id)),
        _ => None,
    }))
}

pub fn callees(function: &Function) -> impl Iterator<Item = FunctionId> {
    function.insts().filter_map(|inst| match function[inst].op {
        Op::Call(callee) => Some(callee),
        _ => None,
    })
}

pub struct CallGraph {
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

bitflags::bitflags! {
    /// What a function, with all that it calls, takes from the kernel around it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Needs: u8 {
        /// Ids, sizes or local variables, which a call can pass.
        const CONTEXT = 1;
        const BARRIER = 1 << 1;
        /// Other convergent operations.
        const SUB_GROUP = 1 << 2;
        /// Something else that has a meaning only in a kernel's own body, such as a handle that must be traced.
        const KERNEL_BODY = 1 << 3;
    }
}

impl Needs {
    /// Of the functions in `order`, where callees come first.
    pub fn of_all(module: &Module, order: &[FunctionId]) -> SecondaryMap<FunctionId, Self> {
        let mut all = SecondaryMap::<FunctionId, Self>::new();
        for &id in order {
            let function = &module.functions[id];
            let of_inst = |inst: Value| match &function[inst].op {
                Op::Call(callee) => all[*callee],
                Op::Query(_) => Self::CONTEXT,
                op if op.is_work_group_barrier() => Self::BARRIER,
                Op::Barrier { .. } | Op::SubGroup(_) => Self::SUB_GROUP,
                Op::Native(native) if native.is_convergent => Self::SUB_GROUP,
                Op::InSpace(_) => Self::KERNEL_BODY,
                _ => Self::empty(),
            };
            let mut needs: Self = function.insts().map(of_inst).collect();
            if function.uses().any(|value| is_local_variable(function, value)) {
                needs |= Self::CONTEXT;
            }
            let has_handle =
                function.params.iter().any(|param| matches!(param.ty.scalar, Scalar::Opaque(_)));
            // A call for a whole sub-group keeps the variables of all its lanes on the stack.
            let is_bulky = needs.contains(Self::SUB_GROUP) && slot_bytes(function) > 1024;
            if function.kernel.is_some() || function.is_variadic || has_handle || is_bulky {
                needs |= Self::KERNEL_BODY;
            }
            all[id] = needs;
        }
        all
    }
}

/// The size of the slots that are still in use.
pub fn slot_bytes(function: &Function) -> u64 {
    let mut used = EntitySet::new();
    let size = |value| match function.as_const(value) {
        Some(&Const::Slot(slot)) if used.insert(slot) => function.slots[slot].extent.size,
        _ => 0,
    };
    function.uses().map(size).fold(0, u64::saturating_add)
}

pub fn is_local_variable(function: &Function, value: Value) -> bool {
    matches!(function.as_const(value), Some(Const::Global(_)))
        && function.ty(value).space() == Some(AddressSpace::Local)
}

/// Whether a function's result follows from its arguments, and it changes nothing that its caller can see. It may
/// read constant memory, use its own slots, and make calls that are flagged as pure.
pub fn is_pure(analyses: &Analyses) -> bool {
    let function = analyses.function;
    let is_own = |pointer: Value| {
        matches!(analyses.roots().get(function, pointer), Root::Object(root)
            if matches!(function.as_const(root), Some(Const::Slot(_))))
    };
    let is_constant = |pointer: Value| function.ty(pointer).space() == Some(AddressSpace::Constant);
    function.insts().map(|inst| &function[inst]).all(|node| {
        let effects = Effects::of(function, node);
        !effects.orders()
            && !matches!(node.op, Op::Query(_) | Op::SubGroup(_))
            && effects.reads.is_none_or(|pointer| is_constant(pointer) || is_own(pointer))
            && effects.writes.is_none_or(is_own)
    })
}

/// What each function of a module may do, with all that it calls.
#[derive(Default)]
pub struct Summaries(SecondaryMap<FunctionId, Summary>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// It looks at memory that another work-item may be writing.
    pub polls: bool,
    /// It has a loop that may wait for a work-item beside it.
    pub breaks_lockstep: bool,
}

impl Summaries {
    /// The module has no recursion.
    pub fn new(module: &Module) -> Self {
        let mut this = Self::default();
        for id in CallGraph::new(module).callees_first().unwrap_or_default() {
            let function = &module.functions[id];
            let polls = function.insts().any(|inst| progress::polls(function, inst, &this));
            let analyses = Analyses::new(function, function.kernel.is_some());
            let breaks_lockstep = polls
                && (callees(function).any(|callee| this[callee].breaks_lockstep)
                    || !analyses.cfg().is_reducible()
                    || progress::waits(&analyses, &this).iter().any(|wait| wait.breaks_lockstep));
            this.0[id] = Summary { polls, breaks_lockstep };
        }
        this
    }
}

impl std::ops::Index<FunctionId> for Summaries {
    type Output = Summary;
    fn index(&self, id: FunctionId) -> &Summary {
        &self.0[id]
    }
}
