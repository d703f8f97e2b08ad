//! A `double` literal in `float` code, such as `x * 0.5`. Most GPUs take many times longer over it.

use super::Linter;
use super::graph::Graph;
use crate::arith::Arith;
use crate::ast::{Callee, ExprKind, ExprRef};
use crate::warning::Warning;

/// How many operations may lie between a literal and the `float` that it widens.
const REACH: u32 = 6;

fn is_double(expr: ExprRef) -> bool {
    matches!(expr.ty.as_number(), Some((Arith::Double, _)))
}

fn is_narrower(expr: ExprRef) -> bool {
    matches!(expr.ty.as_number(), Some((Arith::Half | Arith::Float, _)))
}

/// Whether the source chose `double` here by name.
fn is_deliberate(expr: ExprRef) -> bool {
    match expr.kind {
        ExprKind::Convert(_) => is_double(expr) && expr.implicitly_converted().is_none(),
        ExprKind::Call(call) => match call.callee {
            Callee::Builtin(_) => is_double(expr) && !call.args.iter().any(|arg| is_double(arg)),
            _ => is_double(expr) || call.args.iter().any(|arg| is_double(arg)),
        },
        ExprKind::Vector(_) => is_double(expr),
        _ => is_double(expr) && expr.is_lvalue(),
    }
}

/// A constant that makes `expr` a `double`.
fn literal<'a>(expr: ExprRef<'a>, reach: u32) -> Option<ExprRef<'a>> {
    let reach = reach.checked_sub(1).filter(|_| is_double(expr))?;
    let among = |parts: &[ExprRef<'a>]| parts.iter().find_map(|part| literal(part, reach));
    match expr.kind {
        ExprKind::Scalar(_) => Some(expr),
        ExprKind::Unary(_, inner) => among(&[inner]),
        ExprKind::Binary(_, a, b) | ExprKind::Contractible(_, a, b) => among(&[a, b]),
        ExprKind::Call(call) => among(call.args),
        _ => None,
    }
}

/// The literal that widens a `float` operand of `expr`, or the arithmetic that `expr` narrows again.
fn culprit<'a>(expr: ExprRef<'a>) -> Option<ExprRef<'a>> {
    match expr.kind {
        ExprKind::Convert(inner) if is_narrower(expr) => literal(inner, REACH),
        ExprKind::Binary(op, a, b) | ExprKind::Contractible(op, a, b) => {
            let is_widened =
                |operand: ExprRef| operand.implicitly_converted().is_some_and(is_narrower);
            let other = [(a, b), (b, a)].into_iter().find(|pair| is_widened(pair.0))?.1;
            // Comparing with a constant that a `float` holds exactly is the same in either type.
            let is_exact = other.as_scalar().is_some_and(|value| {
                Arith::Float.convert(Arith::Double.convert(value, Arith::Float), Arith::Double)
                    == value
            });
            literal(other, REACH).filter(|_| !(op.is_comparison() && is_exact))
        }
        _ => None,
    }
}

impl<'a> Linter<'_, 'a> {
    pub(super) fn doubles(&mut self, graph: &Graph<'a>) {
        let result = graph.function.signature.get().result;
        let declared = graph.body.variables.iter().map(|variable| variable.ty.get().innermost());
        let mut types = declared.chain([result]).filter_map(|ty| ty.as_number());
        if types.any(|(arith, _)| arith == Arith::Double) || graph.expressions().any(is_deliberate)
        {
            return;
        }
        for literal in graph.expressions().filter_map(culprit) {
            let message = "this 'double' constant makes 'float' code compute in double precision";
            self.warn(Warning::DoublePromotion, literal.loc, message);
        }
    }
}
