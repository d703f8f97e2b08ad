//! Expressions whose values are scalars or vectors.

use oxcl_ir::{self as ir, Cast, Const, Flags, Intrinsic, Op, Predicate, Value};

use super::Lowering;
use crate::arith::{Arith, BinaryOp, Scalar, UnaryOp};
use crate::ast::{ExprKind, ExprRef};
use crate::limits::with_stack;
use crate::types::Type;

fn arith_of(ty: Type) -> Arith {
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

    fn operands(&mut self, a: ExprRef<'a>, b: ExprRef<'a>, whole: ExprRef<'a>) -> (Value, Value) {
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
        let pick = |float, signed, unsigned| match arith.is_float() {
            true => float,
            false => {
                if arith.is_signed() {
                    signed
                } else {
                    unsigned
                }
            }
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

    /// A comparison or a logical operation, as 0 or 1 in a scalar and 0 or -1 in a vector.
    fn truth_value(&mut self, expr: ExprRef<'a>) -> Value {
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

    fn conditional(&mut self, condition: ExprRef<'a>, yes: ExprRef<'a>, no: ExprRef<'a>) -> Value {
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

    fn convert(&mut self, mut value: Value, from: Type, to: Type) -> Value {
        let (source, target) = (self.builder.ty(value), to.ir());
        if source == target {
            return value;
        }
        if source.space().is_some() && target.space().is_some() {
            return self.builder.cast(Cast::Space, value, target);
        }
        if let Some(space) = source.space() {
            value = self.builder.cast(Cast::PtrToInt, value, self.layout.pointer_int(space));
        }
        if target.bits() == 0 {
            let width = target
                .space()
                .map_or(self.layout.size_type(), |space| self.layout.pointer_int(space));
            value = match self
                .builder
                .function
                .as_bits(value)
                .filter(|_| !arith_of(from).is_signed())
            {
                Some(bits) => self.builder.int(width, bits as i64),
                None => self.builder.resize(value, width, arith_of(from).is_signed()),
            };
            return self.builder.cast(
                if target.space().is_some() { Cast::IntToPtr } else { Cast::Bitcast },
                value,
                target,
            );
        }
        if target.lanes > source.lanes {
            return match self.builder.function.as_bits(value) {
                Some(bits) => self.builder.int(target, bits as i64),
                None => self.builder.splat(value, target.lanes),
            };
        }
        self.convert_number(value, arith_of(from), arith_of(to))
    }

    pub(super) fn convert_number(&mut self, mut value: Value, from: Arith, to: Arith) -> Value {
        let target = to.ir().with_lanes(self.builder.ty(value).lanes);
        let cast = match (from.is_float(), to.is_float()) {
            _ if to == Arith::Bool => return self.builder.compare_imm(Predicate::Ne, value, 0),
            (false, false) => return self.builder.resize(value, target, from.is_signed()),
            (true, true) => {
                if to < from {
                    Cast::FpTrunc
                } else {
                    Cast::FpExt
                }
            }
            (true, false) => {
                if to.is_signed() {
                    Cast::FpToSi
                } else {
                    Cast::FpToUi
                }
            }
            (false, true) if from == Arith::Bool => {
                value = self.builder.resize(value, ir::Type::I32, false);
                Cast::SiToFp
            }
            (false, true) => {
                if from.is_signed() {
                    Cast::SiToFp
                } else {
                    Cast::UiToFp
                }
            }
        };
        self.builder.cast(cast, value, target)
    }

    /// A vector of three lanes counts as one of four.
    fn reinterpret(&mut self, mut value: Value, to: ir::Type) -> Value {
        let from = self.builder.ty(value);
        if let Some(space) = from.space() {
            value = self.builder.cast(Cast::PtrToInt, value, self.layout.pointer_int(space));
        }
        if from.lanes == 3 && to.lanes != 3 {
            value = self.builder.shuffle(value, value, &[0, 1, 2, 2]);
        }
        if let Some(space) = to.space() {
            value = self.builder.cast(Cast::Bitcast, value, self.layout.pointer_int(space));
            self.builder.cast(Cast::IntToPtr, value, to)
        } else if to.lanes == 3 && from.lanes != 3 {
            value = self.builder.cast(Cast::Bitcast, value, to.with_lanes(4));
            self.builder.shuffle(value, value, &[0, 1, 2])
        } else {
            self.builder.cast(Cast::Bitcast, value, to)
        }
    }
}
