//! Follows the address of each object to its accesses.

use oxcl_ir::*;

use crate::alias::{Root, Roots};

/// How the objects that pointers are known to point into are used.
pub struct Uses {
    /// Each load or store, with its object.
    pub accesses: Vec<(Value, Value)>,
    /// The objects whose addresses go where they cannot be followed.
    pub escaped: EntitySet<Value>,
}

impl Uses {
    pub fn new(function: &Function, roots: &Roots) -> Self {
        let mut this = Self { accesses: Vec::new(), escaped: EntitySet::new() };
        let object = |value| match roots.get(function, value) {
            Root::Object(root) if function.ty(value).space().is_some() => Some(root),
            _ => None,
        };
        for inst in function.insts() {
            let node = &function[inst];
            for (index, root) in
                node.args.iter().enumerate().filter_map(|(index, &arg)| Some((index, object(arg)?)))
            {
                match node.op {
                    Op::Load { .. } | Op::Store { .. } if index == 0 => {
                        this.accesses.push((root, inst))
                    }
                    Op::PtrAdd | Op::Select if object(inst) == Some(root) => {}
                    Op::Compare(_) if object(node.args[1 - index]) == Some(root) => {}
                    _ => drop(this.escaped.insert(root)),
                }
            }
        }
        for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
            let pairs = edge.args.iter().zip(&function[edge.to].params);
            this.escaped.extend(pairs.filter_map(|(&arg, &param)| {
                object(arg).filter(|&root| object(param) != Some(root))
            }));
        }
        this
    }
}
