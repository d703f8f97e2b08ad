//! Which object a pointer points into, and so which accesses may overlap.

use oxcl_ir::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Root {
    /// Nothing reaches it yet, or it is undefined.
    #[default]
    Nowhere,
    /// The address of a slot or global, or a parameter of the function.
    Object(Value),
    /// One of several objects, or memory of the device's own.
    Several,
    /// It comes from memory, an integer or a call, so that nothing which is known of the arguments holds of it.
    Anywhere,
}

impl Root {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, root) | (root, Self::Nowhere) => root,
            (a, b) if a == b => a,
            (Self::Anywhere, _) | (_, Self::Anywhere) => Self::Anywhere,
            _ => Self::Several,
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
                Op::Query(_) => Root::Several,
                _ => Root::Anywhere,
            };
        }
    }

    pub fn get(&self, function: &Function, pointer: Value) -> Root {
        match function.as_const(pointer) {
            Some(Const::Slot(_) | Const::Global(_)) => Root::Object(pointer),
            Some(Const::Undef) => Root::Nowhere,
            Some(_) => Root::Several,
            None => self.roots[pointer],
        }
    }

    pub fn place(&self, function: &Function, pointer: Value) -> Place {
        Place {
            space: function.ty(pointer).space().unwrap_or(AddressSpace::Generic),
            root: self.get(function, pointer),
        }
    }

    pub fn may_alias(&self, function: &Function, a: Place, b: Place) -> bool {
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
