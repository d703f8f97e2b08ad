//! Finds loads whose result is already known.

use oxcl_ir::*;

use super::{Simplifier, constant};
use oxcl_analysis::addresses::split_constant;
use oxcl_analysis::effects::Effects;

/// Keeps each store's search for what it overwrites short.
const REMEMBERED: usize = 48;

/// Pointers, and the values that lie behind them.
#[derive(Clone, Default)]
pub(super) struct Memory(Vec<(Value, Value)>);

impl Memory {
    pub fn common(&self, other: &Self) -> Self {
        Self(self.0.iter().copied().filter(|known| other.0.contains(known)).collect())
    }
}

pub(super) fn is_invariant_load(function: &Function, node: &Node) -> bool {
    node.op.is_load()
        && !node.has_effect()
        && (node.flags.contains(Flags::INVARIANT)
            || function.ty(node.args[0]).space() == Some(AddressSpace::Constant))
}

impl Simplifier<'_> {
    pub(super) fn fold_load(&mut self, node: &Node) -> Option<Value> {
        if node.has_effect() {
            return None;
        }
        let pointer = node.args[0];
        let known = self
            .memory
            .0
            .iter()
            .find(|known| known.0 == pointer && self.function.ty(known.1) == node.ty);
        if known.is_some() {
            crate::Transformation::LoadForwarding.fired();
        }
        known.map(|known| known.1).or_else(|| self.read_initializer(pointer, node.ty))
    }

    fn read_initializer(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        let (base, offset) = split_constant(self.function, pointer);
        let &Const::Global(id) = self.function.as_const(base)? else { return None };
        let global = &self.context.globals[id];
        let initializer =
            global.initializer.as_ref().filter(|initializer| initializer.pointers.is_empty())?;
        let start = u64::try_from(offset).ok()?;
        let end = start + self.context.layout.size_of(ty);
        if global.space != AddressSpace::Constant || end > global.extent.size {
            return None;
        }
        let bytes: Vec<u8> = (start..end)
            .map(|at| initializer.bytes.get(at as usize).copied().unwrap_or(0))
            .collect();
        Some(self.function.constant(ty, constant::from_bytes(ty, &bytes)?))
    }

    /// Updates what is known of memory after an instruction.
    pub(super) fn remember(&mut self, inst: Value) {
        let (function, layout) = (&*self.function, self.context.layout);
        let node = &function[inst];
        match Effects::of(function, node) {
            Effects { acquires: Some(_), .. } => self.memory.0.clear(),
            Effects { writes: None, .. } => {}
            Effects { writes: Some(pointer), .. } => {
                let place = self.roots.place(function, pointer);
                let (base, start) = split_constant(function, pointer);
                let size = matches!(node.op, Op::Store { .. })
                    .then(|| layout.size_of(function.ty(node.args[1])));
                self.memory.0.retain(|&(other, value)| {
                    match (split_constant(function, other), size) {
                        ((same, from), Some(size)) if same == base => {
                            from.wrapping_sub(start) >= size as i64
                                || start.wrapping_sub(from)
                                    >= layout.size_of(function.ty(value)) as i64
                        }
                        _ => !self.roots.may_alias(
                            function,
                            place,
                            self.roots.place(function, other),
                        ),
                    }
                });
            }
        }
        let known = match node.op {
            _ if node.flags.contains(Flags::VOLATILE) => return,
            Op::Load { .. } => (node.args[0], inst),
            Op::Store { .. } => (node.args[0], node.args[1]),
            _ => return,
        };
        if self.memory.0.len() == REMEMBERED {
            self.memory.0.remove(0);
        }
        self.memory.0.push(known);
    }
}
