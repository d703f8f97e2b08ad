//! Variables that nothing reads, and statements that do nothing.

use rustc_hash::FxHashMap;

use super::Linter;
use super::graph::{Graph, Step};
use crate::ast::{Callee, ExprKind, ExprRef};
use crate::warning::Warning;

impl<'a> Linter<'_, 'a> {
    pub(super) fn unused(&mut self, graph: &Graph<'a>) {
        let mut assignments = FxHashMap::default();
        for step in graph.blocks.iter().flat_map(|block| &block.steps) {
            let &Step::Discard(expr) = step else { continue };
            match expr.kind {
                ExprKind::Assign(target, _) | ExprKind::Update { target, .. } => {
                    if let ExprKind::Variable(variable) = target.whole().kind {
                        *assignments.entry(&raw const *variable).or_insert(0) += 1;
                    }
                }
                _ => self.unused_value(expr),
            }
        }
        for &variable in graph.body.variables {
            let (name, mentions) = (self.name(variable.name), variable.mentions.get());
            if mentions == 0 {
                let message = format!("the variable '{name}' is never used");
                self.warn(Warning::UnusedVariable, variable.loc, message);
            } else if assignments.get(&(&raw const *variable)) == Some(&mentions)
                && !variable.ty.get().is_volatile()
            {
                let message = format!("the variable '{name}' is set, but its value is never used");
                self.warn(Warning::UnusedButSetVariable, variable.loc, message);
            }
        }
    }

    fn unused_value(&mut self, expr: ExprRef<'a>) {
        // A macro may give a value that only some of its callers want.
        if expr.loc.expansion != 0 {
            return;
        }
        let message = match expr.kind {
            ExprKind::Binary(op, ..) if op.is_logical() => return,
            ExprKind::Binary(op, ..) if op.is_comparison() => {
                "the result of this comparison is unused".into()
            }
            ExprKind::Binary(..)
            | ExprKind::Contractible(..)
            | ExprKind::Unary(..)
            | ExprKind::Offset(..) => "the result of this operation is unused".into(),
            ExprKind::Call(call) if let Callee::Builtin(index) = call.callee => {
                let builtin = &self.unit.builtins[index as usize];
                if expr.ty.is_void() || !builtin.effects().is_pure() {
                    return;
                }
                format!("'{}' only gives a result, which is unused", builtin.name)
            }
            _ if expr.is_lvalue() && !expr.ty.is_volatile() => "this value is unused".into(),
            _ => return,
        };
        self.warn(Warning::UnusedValue, expr.loc, message);
    }
}
