//! Operations that a constant operand makes wrong: indices, divisors and shift counts.

use super::Linter;
use super::graph::{Graph, as_element};
use crate::arith::BinaryOp;
use crate::ast::{Callee, ExprKind, ExprRef};
use crate::types::Kind;
use crate::warning::Warning;

/// The value of an integer constant, or of a vector that repeats one.
fn integer(expr: ExprRef) -> Option<i128> {
    match expr.kind {
        ExprKind::Convert(inner) if expr.ty.as_vector().is_some() => {
            inner.ty.as_integer().and(inner.as_scalar())
        }
        _ => expr.ty.as_integer().and(expr.as_scalar()),
    }
    .map(|value| value.get())
}

impl<'a> Linter<'_, 'a> {
    pub(super) fn operations(&mut self, graph: &Graph<'a>) {
        for expr in graph.expressions() {
            match expr.kind {
                ExprKind::Deref(_) => _ = self.element(expr),
                ExprKind::Lane(vector, index) => {
                    let lanes = vector.ty.as_number().map_or(1, |(_, lanes)| lanes);
                    self.index(vector, index, lanes.into());
                }
                ExprKind::Binary(op, _, right) => _ = self.binary(op, right, expr),
                ExprKind::Call(call)
                    if let Callee::Builtin(index) = call.callee
                        && &*self.unit.builtins[index as usize].name == "printf" =>
                {
                    self.format(call.args);
                }
                _ => {}
            }
        }
    }

    fn element(&mut self, expr: ExprRef<'a>) -> Option<()> {
        let (array, index) = as_element(expr)?;
        let Kind::Array(ty) = array.ty.kind else { return None };
        // Behind a pointer, a member of one element or none stands for as many as there is room for.
        let is_open = matches!(array.kind, ExprKind::Member(..))
            && matches!(array.whole().kind, ExprKind::Deref(_));
        self.index(array, index, ty.length.filter(|&length| length > 1 || !is_open)?)
    }

    fn index(&mut self, whole: ExprRef<'a>, index: ExprRef<'a>, length: u64) -> Option<()> {
        let value = integer(index).filter(|value| !(0..length.into()).contains(value))?;
        let message = format!("index {value} is out of bounds for '{}'", self.spell(whole.ty));
        let (name, declared) = match whole.kind {
            ExprKind::Variable(variable) => (self.name(variable.name), variable.loc),
            ExprKind::Member(_, field) => (self.name(field.name), field.loc),
            _ => ("", whole.loc),
        };
        let finding = self.warn(Warning::ArrayBounds, index.loc, message);
        if !name.is_empty() {
            finding.note(declared, format!("'{name}' is declared here"));
        }
        Some(())
    }

    fn binary(&mut self, op: BinaryOp, right: ExprRef<'a>, expr: ExprRef<'a>) -> Option<()> {
        let (value, (arith, _)) = (integer(right)?, right.ty.as_number()?);
        let bits = i128::from(arith.bits());
        let (warning, message) = match op {
            BinaryOp::Divide if value == 0 => (Warning::DivisionByZero, "division by zero".into()),
            BinaryOp::Remainder if value == 0 => {
                (Warning::DivisionByZero, "remainder of a division by zero".into())
            }
            _ if op.is_shift() && !(0..bits).contains(&value) => (
                if value < 0 { Warning::ShiftCountNegative } else { Warning::ShiftCountOverflow },
                format!(
                    "the count {value} is out of range for '{arith}', so this shifts by {}",
                    value.rem_euclid(bits)
                ),
            ),
            _ => return None,
        };
        self.warn(warning, expr.loc, message);
        Some(())
    }
}
