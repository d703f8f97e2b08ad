//! Expressions whose values are scalars or vectors.

use oxcl_ir::{self as ir, Const, Flags, Intrinsic, Op, Value};

use super::Lowering;
use crate::arith::{Arith, BinaryOp, Scalar, UnaryOp};
use crate::ast::{ExprKind, ExprRef};
use crate::limits::with_stack;
use crate::types::Type;

/// Pointers and handles count as unsigned integers.
pub(super) fn arith_of(ty: Type) -> Arith {
    ty.as_number().map_or(Arith::ULong, |(arith, _)| arith)
}

/// Whether `expr` is the target of a compound assignment, which is read after the other operand.
fn is_current(expr: ExprRef) -> bool {
    match expr.kind {
        ExprKind::Convert(inner) => matches!(inner.kind, ExprKind::Current),
        kind => matches!(kind, ExprKind::Current),
    }
}

/// The factors of a product, and whether it is negated.
fn as_product<'a>(expr: ExprRef<'a>) -> Option<(ExprRef<'a>, ExprRef<'a>, bool)> {
    let (inner, is_negated) = match expr.kind {
        ExprKind::Unary(UnaryOp::Negate, inner) => (inner, true),
        _ => (expr, false),
    };
    if let ExprKind::Binary(BinaryOp::Multiply, a, b) = inner.kind {
        Some((a, b, is_negated))
    } else {
        None
    }
}

impl<'a> Lowering<'_, '_, 'a> {
    /// Evaluates an expression of any type for its effects.
    pub(super) fn discard(&mut self, expr: ExprRef<'a>) {
        with_stack(|| match expr.kind {
            ExprKind::Convert(inner) => self.discard(inner),
            ExprKind::Comma(first, second) => {
                [first, second].into_iter().for_each(|part| self.discard(part))
            }
            ExprKind::Call(call) if !expr.ty.is_aggregate() => drop(self.call(call, expr, None)),
            ExprKind::Statements(&(statements, last)) => {
                statements.iter().for_each(|&statement| self.statement(statement));
                last.into_iter().for_each(|last| self.discard(last));
            }
            ExprKind::Conditional(&[condition, yes, no]) if condition.ty.as_vector().is_none() => {
                self.choose(condition, ir::Type::VOID, |this, holds| {
                    this.discard(if holds { yes } else { no });
                    None
                });
            }
            ExprKind::Function(_) => {}
            _ if expr.ty.is_aggregate() => _ = self.place(expr),
            _ if expr.is_lvalue() && (!expr.ty.is_volatile() || expr.ty.is_void()) => {
                _ = self.place(expr)
            }
            _ => drop(self.value(expr)),
        });
    }

    #[inline]
    pub(super) fn value(&mut self, expr: ExprRef<'a>) -> Value {
        match (expr.kind, expr.ty.ir()) {
            (ExprKind::Scalar(value), ty) => self.constant(value, ty),
            _ => with_stack(|| self.compute(expr)),
        }
    }

    fn constant(&mut self, value: Scalar, ty: ir::Type) -> Value {
        let low = self.builder.int(ty, value.get() as i64);
        if ty.bits() <= 64 || value.get() >> 64 == 0 {
            return low;
        }
        let high = self.builder.int(ty, (value.get() >> 64) as i64);
        let high = self.builder.binary_imm(ir::BinaryOp::Shl, high, 64);
        self.builder.binary(ir::BinaryOp::Or, high, low)
    }

    fn compute(&mut self, expr: ExprRef<'a>) -> Value {
        let ty = expr.ty.ir();
        match expr.kind {
            ExprKind::Scalar(value) => self.constant(value, ty),
            ExprKind::Null => self.builder.zero(ty),
            ExprKind::Swizzle(vector, lanes) if !expr.is_lvalue() => {
                let vector = self.value(vector);
                self.swizzle(vector, lanes, ty.lanes as u8)
            }
            ExprKind::Variable(_)
            | ExprKind::CompoundLiteral(_)
            | ExprKind::Deref(_)
            | ExprKind::Member(..)
            | ExprKind::Swizzle(..)
            | ExprKind::Lane(..) => {
                let place = self.place_to_read(expr);
                self.locate(expr.loc);
                self.load(&place)
            }
            ExprKind::Shuffle(&([a, b], lanes)) => {
                let (a, b) = self.operands(a, b, expr);
                self.builder.shuffle(a, b, lanes)
            }
            ExprKind::Function(function) => {
                let function = Const::Function(self.context.function(function));
                self.builder.function.constant(ty, function)
            }
            ExprKind::AddressOf(object) => match object.kind {
                ExprKind::Function(_) => self.value(object),
                _ => self.place(object).pointer,
            },
            // An aggregate's value is its address.
            ExprKind::Closure(_) => self.place(expr).pointer,
            ExprKind::Convert(inner) if ty.is_bool() => self.test(inner),
            ExprKind::Convert(inner) => {
                let value = self.value(inner);
                self.convert(value, inner.ty, expr.ty)
            }
            ExprKind::Reinterpret(inner) => {
                let value = self.value(inner);
                self.reinterpret(value, ty)
            }
            ExprKind::Vector(parts) => self.vector(parts, ty),
            ExprKind::Unary(UnaryOp::Not, _) => self.truth_value(expr),
            ExprKind::Binary(op, ..) if op.gives_truth() => self.truth_value(expr),
            ExprKind::Unary(op, operand) => {
                let value = self.value(operand);
                self.locate(expr.loc);
                if op == UnaryOp::Complement {
                    self.builder.not(value)
                } else {
                    self.negate(value, expr.ty)
                }
            }
            ExprKind::Binary(op, a, b) => {
                let (x, y) = self.operands(a, b, expr);
                self.arithmetic(op, x, y, expr.ty)
            }
            ExprKind::Contractible(op, a, b) => self.contracted(op, a, b, expr),
            ExprKind::Offset(pointer, index, stride) => {
                let pointer = self.value(pointer);
                self.offset(pointer, index, stride)
            }
            ExprKind::Distance(a, b, size) => {
                let (x, y) = self.operands(a, b, expr);
                let [x, y] = [x, y].map(|pointer| self.convert(pointer, a.ty, expr.ty));
                let bytes = self.builder.binary(ir::BinaryOp::Sub, x, y);
                match size.is_power_of_two() {
                    true => self.builder.binary_imm(ir::BinaryOp::AShr, bytes, size.ilog2().into()),
                    false => self.builder.binary_imm(ir::BinaryOp::SDiv, bytes, size.into()),
                }
            }
            ExprKind::Conditional(&[condition, yes, no]) => self.conditional(condition, yes, no),
            ExprKind::Comma(first, second) => {
                self.discard(first);
                self.value(second)
            }
            ExprKind::Assign(target, value) => {
                let (value, place) = (self.value(value), self.place(target));
                self.assign(&place, value, expr)
            }
            ExprKind::Update { target, value, yields_old } => {
                let place = self.place(target);
                self.updates.push((place, None));
                let new = self.value(value);
                let old = self.updates.pop().and_then(|update| update.1);
                let new = self.assign(&place, new, expr);
                old.filter(|_| yields_old).unwrap_or(new)
            }
            ExprKind::Current => {
                let innermost = self.updates.len() - 1;
                self.locate(expr.loc);
                let old = self.load(&{ self.updates[innermost].0 });
                *self.updates[innermost].1.insert(old)
            }
            ExprKind::Call(call) => self.call(call, expr, None),
            ExprKind::Statements(&(statements, last)) => {
                statements.iter().for_each(|&statement| self.statement(statement));
                last.map(|last| self.value(last)).unwrap_or_else(|| self.builder.undef(ty))
            }
            ExprKind::Variadics => self.variadics.unwrap_or_else(|| self.builder.undef(ty)),
        }
    }

    pub(super) fn operands(
        &mut self,
        a: ExprRef<'a>,
        b: ExprRef<'a>,
        whole: ExprRef<'a>,
    ) -> (Value, Value) {
        let early = is_current(a).then(|| self.value(b));
        let values = (self.value(a), early.unwrap_or_else(|| self.value(b)));
        self.locate(whole.loc);
        values
    }

    fn negate(&mut self, value: Value, ty: Type) -> Value {
        if arith_of(ty).is_float() {
            return self.builder.intrinsic(Intrinsic::FNeg, &[value]);
        }
        let zero = self.builder.zero(ty.ir());
        self.arithmetic(BinaryOp::Subtract, zero, value, ty)
    }

    fn arithmetic(&mut self, op: BinaryOp, a: Value, mut b: Value, ty: Type) -> Value {
        use ir::BinaryOp::*;
        let (arith, ty) = (arith_of(ty), ty.ir());
        let pick = |float, signed, unsigned| match arith {
            _ if arith.is_float() => float,
            _ if arith.is_signed() => signed,
            _ => unsigned,
        };
        let lowered = match op {
            BinaryOp::Add => pick(FAdd, Add, Add),
            BinaryOp::Subtract => pick(FSub, Sub, Sub),
            BinaryOp::Multiply => pick(FMul, Mul, Mul),
            BinaryOp::Divide => pick(FDiv, SDiv, UDiv),
            BinaryOp::Remainder => pick(SRem, SRem, URem),
            BinaryOp::ShiftLeft => Shl,
            BinaryOp::ShiftRight => pick(AShr, AShr, LShr),
            BinaryOp::Or => Or,
            BinaryOp::Xor => Xor,
            _ => And,
        };
        let flags = match lowered {
            Add | Sub | Mul if arith.is_signed() && !ty.is_vector() => Flags::NSW,
            FDiv => self.context.precision_flags(arith),
            _ if arith.is_float() => self.context.float_flags,
            _ => Flags::empty(),
        };
        if op.is_shift() {
            let mask = i64::from(arith.bits()) - 1;
            b = match self.builder.function.as_bits(b) {
                Some(count) => self.builder.int(ty, count as i64 & mask),
                None => self.builder.binary_imm(And, b, mask),
            };
        }
        self.builder.flagged(Op::Binary(lowered), ty, &[a, b], flags)
    }

    /// `a + b` or `a - b`, fused with the first of them that is a product.
    fn contracted(
        &mut self,
        op: BinaryOp,
        a: ExprRef<'a>,
        b: ExprRef<'a>,
        whole: ExprRef<'a>,
    ) -> Value {
        let subtracts = op == BinaryOp::Subtract;
        let (mut x, y, mut addend, negates) = match (as_product(a), as_product(b)) {
            (Some((x, y, negated)), _) => {
                (self.value(x), self.value(y), self.value(b), (negated, subtracts))
            }
            (_, Some((x, y, negated))) => {
                let early = (!is_current(a)).then(|| self.value(a));
                let (x, y) = (self.value(x), self.value(y));
                (x, y, early.unwrap_or_else(|| self.value(a)), (negated != subtracts, false))
            }
            _ => {
                let (x, y) = self.operands(a, b, whole);
                return self.arithmetic(op, x, y, whole.ty);
            }
        };
        self.locate(whole.loc);
        if negates.0 {
            x = self.negate(x, whole.ty);
        }
        if negates.1 {
            addend = self.negate(addend, whole.ty);
        }
        let op = Op::Intrinsic(Intrinsic::MulAdd);
        self.builder.flagged(op, whole.ty.ir(), &[x, y, addend], self.context.float_flags)
    }

    pub(super) fn offset(&mut self, pointer: Value, index: ExprRef<'a>, stride: i32) -> Value {
        if let Some(count) = index.as_scalar() {
            let bytes = (count.get() as i64).wrapping_mul(stride.into());
            return self.builder.offset(self.layout, pointer, bytes);
        }
        let count = self.value(index);
        self.scaled_offset(pointer, count, arith_of(index.ty).is_signed(), stride)
    }

    pub(super) fn scaled_offset(
        &mut self,
        pointer: Value,
        count: Value,
        is_signed: bool,
        stride: i32,
    ) -> Value {
        let ty = self.layout.pointer_int(self.space(pointer));
        let mut bytes = self.builder.resize(count, ty, is_signed);
        if stride != 1 {
            let stride = self.builder.int(ty, stride.into());
            bytes = self.builder.flagged(
                Op::Binary(ir::BinaryOp::Mul),
                ty,
                &[bytes, stride],
                Flags::NSW,
            );
        }
        self.builder.ptr_add(pointer, bytes)
    }

    fn vector(&mut self, parts: &[ExprRef<'a>], ty: ir::Type) -> Value {
        let mut lanes = Vec::with_capacity(ty.lanes.into());
        for part in parts {
            let value = self.value(part);
            lanes.extend((0..part.ty.ir().lanes).map(|lane| self.builder.extract(value, lane)));
        }
        match lanes.iter().map(|&lane| self.builder.function.as_bits(lane)).collect() {
            Some(bits) => self.builder.function.constant(ty, Const::Lanes(bits)),
            None => self.builder.build(&lanes),
        }
    }
}
