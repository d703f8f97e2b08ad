//! Comparisons, logical operators and `?:`.

use oxcl_ir::{self as ir, Predicate, Value};

use super::Lowering;
use super::expression::arith_of;
use crate::arith::{BinaryOp, UnaryOp};
use crate::ast::{ExprKind, ExprRef};
use crate::limits::with_stack;
use crate::types::Type;

impl<'a> Lowering<'_, '_, 'a> {
    /// A comparison or a logical operation, as 0 or 1 in a scalar and 0 or -1 in a vector.
    pub(super) fn truth_value(&mut self, expr: ExprRef<'a>) -> Value {
        let (truth, ty) = (self.test(expr), expr.ty.ir());
        self.builder.resize(truth, ty, ty.is_vector())
    }

    /// Whether each lane of `expr` differs from zero.
    pub(super) fn test(&mut self, expr: ExprRef<'a>) -> Value {
        if let Some(truth) = expr.truth() {
            return self.builder.bool(truth);
        }
        with_stack(|| match expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let truth = self.test(operand);
                self.builder.not(truth)
            }
            ExprKind::Binary(op, a, b) if op.is_logical() => {
                self.logical(op == BinaryOp::LogicalAnd, a, b)
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                let (x, y) = self.operands(a, b, expr);
                self.compare(op, x, y, a.ty)
            }
            _ => {
                let value = self.value(expr);
                let ty = self.builder.ty(value);
                if ty.is_bool() {
                    return value;
                }
                let zero = self.builder.zero(ty);
                self.compare(BinaryOp::NotEqual, value, zero, expr.ty)
            }
        })
    }

    fn compare(&mut self, op: BinaryOp, a: Value, b: Value, ty: Type) -> Value {
        use Predicate::*;
        let [float, signed, unsigned] = match op {
            BinaryOp::Less => [FLt, SLt, ULt],
            BinaryOp::LessEqual => [FLe, SLe, ULe],
            BinaryOp::Greater => [FGt, SGt, UGt],
            BinaryOp::GreaterEqual => [FGe, SGe, UGe],
            BinaryOp::Equal => [FEq, Eq, Eq],
            _ => [FNe, Ne, Ne],
        };
        let arith = arith_of(ty);
        let integer = if arith.is_signed() { signed } else { unsigned };
        self.builder.compare(if arith.is_float() { float } else { integer }, a, b)
    }

    fn logical(&mut self, is_and: bool, a: ExprRef<'a>, b: ExprRef<'a>) -> Value {
        let left = self.test(a);
        if a.ty.as_vector().is_some() {
            let right = self.test(b);
            return self.builder.binary(
                if is_and { ir::BinaryOp::And } else { ir::BinaryOp::Or },
                left,
                right,
            );
        }
        let (second, join) = (self.new_block(), self.new_block());
        let decided = ir::Edge::new(join, &[self.builder.bool(!is_and)]);
        match is_and {
            true => self.builder.branch(left, second, decided),
            false => self.builder.branch(left, decided, second),
        }
        self.builder.block = second;
        let right = self.test(b);
        self.builder.jump(join, &[right]);
        self.builder.block = join;
        self.builder.function.add_param(join, ir::Type::BOOL)
    }

    /// Runs `arm` with true or with false as `condition` holds, and gives its value, of type `ty`.
    pub(super) fn choose(
        &mut self,
        condition: ExprRef<'a>,
        ty: ir::Type,
        mut arm: impl FnMut(&mut Self, bool) -> Option<Value>,
    ) -> Option<Value> {
        let [yes, no, join] = [(); 3].map(|()| self.new_block());
        self.branch(condition, yes, no);
        for (block, holds) in [(yes, true), (no, false)] {
            self.builder.block = block;
            let value = arm(self, holds);
            self.builder.jump(join, value.as_slice());
        }
        self.builder.block = join;
        (!ty.is_void()).then(|| self.builder.function.add_param(join, ty))
    }

    pub(super) fn conditional(
        &mut self,
        condition: ExprRef<'a>,
        yes: ExprRef<'a>,
        no: ExprRef<'a>,
    ) -> Value {
        let truth = match (condition.ty.as_vector(), condition.kind) {
            (None, _) if yes.as_scalar().is_none() || no.as_scalar().is_none() => {
                let ty = yes.ty.ir();
                let chosen = self.choose(condition, ty, |this, holds| {
                    Some(this.value(if holds { yes } else { no }))
                });
                return chosen.unwrap_or_else(|| self.builder.undef(ty));
            }
            (None, _) => self.test(condition),
            (_, ExprKind::Binary(op, ..)) if op.gives_truth() => self.test(condition),
            _ => {
                let mask = self.value(condition);
                self.builder.compare_imm(Predicate::SLt, mask, 0)
            }
        };
        let (yes, no) = (self.value(yes), self.value(no));
        self.builder.select(truth, yes, no)
    }
}
