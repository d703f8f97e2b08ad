//! Which object a pointer points into, and so which accesses may meet.

use oxcl_ir::*;

use crate::Context;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Root {
    /// Nothing reaches it yet, or it is null.
    #[default]
    Nowhere,
    /// The address of a slot or global, or a parameter of the function.
    Object(Value),
    Anywhere,
}

impl Root {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, root) | (root, Self::Nowhere) => root,
            (a, b) if a == b => a,
            _ => Self::Anywhere,
        }
    }
}

pub struct Roots {
    roots: SecondaryMap<Value, Root>,
    is_entry: bool,
}

impl Roots {
    pub fn new(function: &Function, order: &[Block], is_entry: bool) -> Self {
        let mut this = Self { roots: SecondaryMap::new(), is_entry };
        for &param in function.arguments() {
            this.roots[param] = Root::Object(param);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order {
                function[block].insts.iter().for_each(|&inst| this.record(function, inst));
                for edge in function[block].terminator.edges() {
                    for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                        if function.ty(param).space().is_some() {
                            let root = this.roots[param].join(this.get(function, arg));
                            changed |= std::mem::replace(&mut this.roots[param], root) != root;
                        }
                    }
                }
            }
        }
        this
    }

    /// Works out an instruction's root from those of its operands.
    pub fn record(&mut self, function: &Function, inst: Value) {
        let node = &function[inst];
        if node.ty.space().is_some() {
            self.roots[inst] = match node.op {
                Op::PtrAdd | Op::Cast(Cast::Space) | Op::Splat | Op::Extract => {
                    self.get(function, node.args[0])
                }
                Op::Select => {
                    self.get(function, node.args[1]).join(self.get(function, node.args[2]))
                }
                _ => Root::Anywhere,
            };
        }
    }

    pub fn get(&self, function: &Function, pointer: Value) -> Root {
        match function.as_const(pointer) {
            Some(Const::Slot(_) | Const::Global(_)) => Root::Object(pointer),
            Some(Const::Undef) => Root::Nowhere,
            Some(_) => Root::Anywhere,
            None => self.roots[pointer],
        }
    }

    pub fn place(&self, function: &Function, pointer: Value) -> Place {
        Place {
            space: function.ty(pointer).space().unwrap_or(AddressSpace::Generic),
            root: self.get(function, pointer),
        }
    }

    pub fn may_meet(&self, function: &Function, a: Place, b: Place) -> bool {
        if a.space != b.space
            && a.space != AddressSpace::Generic
            && b.space != AddressSpace::Generic
        {
            return false;
        }
        let (Root::Object(x), Root::Object(y)) = (a.root, b.root) else { return true };
        if x == y {
            return true;
        }
        let param = |value| {
            function
                .arguments()
                .iter()
                .position(|&param| param == value)
                .map(|at| &function.params[at])
        };
        let is_apart = |param: &Param| {
            param.qualifiers.contains(Qualifiers::RESTRICT)
                || matches!(param.ty.space(), Some(AddressSpace::Local | AddressSpace::Private))
        };
        match (param(x), param(y)) {
            (None, None) => false,
            (Some(x), Some(y)) => !(self.is_entry && (is_apart(x) || is_apart(y))),
            _ => {
                !self.is_entry
                    && [x, y]
                        .iter()
                        .any(|&root| matches!(function.as_const(root), Some(Const::Global(_))))
            }
        }
    }
}

/// Somewhere in one object, or in one address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub space: AddressSpace,
    pub root: Root,
}

/// What an instruction may change, as later loads see it.
pub enum Writes {
    Nothing,
    Through(Value),
    /// It lets the writes of other work-items be seen.
    Synchronizes,
    Anything,
}

pub fn writes(node: &Node) -> Writes {
    match node.op {
        Op::Atomic(_, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst, _) => {
            Writes::Anything
        }
        Op::Store { .. }
        | Op::MaskedStore { .. }
        | Op::Scatter { .. }
        | Op::MemCopy { .. }
        | Op::MemSet { .. } => Writes::Through(node.args[0]),
        Op::Atomic(..) => Writes::Through(node.args[0]),
        Op::Barrier { .. }
        | Op::Fence(_, Scope::WorkItem | Scope::SubGroup | Scope::WorkGroup, _) => {
            Writes::Synchronizes
        }
        Op::Query(_) | Op::Prefetch => Writes::Nothing,
        Op::Call(_) if node.flags.contains(Flags::INVARIANT) => Writes::Nothing,
        _ if node.op.is_load() || !node.has_effect() => Writes::Nothing,
        _ => Writes::Anything,
    }
}

/// All that some instructions may write.
#[derive(Default)]
pub struct Written {
    places: Vec<Place>,
    pub synchronizes: bool,
    anything: bool,
}

impl Written {
    pub fn by(function: &Function, roots: &Roots, insts: impl Iterator<Item = Value>) -> Self {
        let mut this = Self::default();
        let mut places = rustc_hash::FxHashSet::default();
        for inst in insts {
            match writes(&function[inst]) {
                Writes::Nothing => {}
                Writes::Through(pointer) => drop(places.insert(roots.place(function, pointer))),
                Writes::Synchronizes => this.synchronizes = true,
                Writes::Anything => this.anything = true,
            }
        }
        this.places.extend(places);
        this
    }

    pub fn may_change(&self, function: &Function, roots: &Roots, pointer: Value) -> bool {
        let place = roots.place(function, pointer);
        place.space != AddressSpace::Constant
            && (self.anything
                || self.places.iter().any(|&written| roots.may_meet(function, written, place)))
    }
}

/// Flags the loads of memory that no work-item writes.
pub fn mark_invariant_loads(function: &mut Function, context: Context) {
    if !context.is_entry {
        return;
    }
    let roots = Roots::new(function, &cfg::reverse_postorder(function), true);
    let written = Written::by(function, &roots, function.insts());
    let is_invariant = |&inst: &Value| {
        let node = &function[inst];
        node.op.is_load()
            && !node.has_effect()
            && !written.may_change(function, &roots, node.args[0])
    };
    for inst in function.insts().filter(is_invariant).collect::<Vec<_>>() {
        function[inst].flags |= Flags::INVARIANT;
    }
}
