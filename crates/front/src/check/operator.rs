//! Unary, binary, conditional and assignment operators.

use oxcl_ir::{AddressSpace, Opaque};

use super::Checker;
use super::convert::{encloses, is_null};
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::{ExprKind, ExprRef, Part};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::types::{Contents, Kind, Type};
use crate::warning::Warning;

type Pair<'a> = (ExprRef<'a>, ExprRef<'a>);

/// The type of a comparison of two values of type `ty`.
fn truth_type(ty: Type) -> Type {
    match ty.as_vector() {
        Some((arith, lanes)) => Type::number(Arith::integer(arith.bytes(), true), lanes),
        None => Type::INT,
    }
}

impl<'a> Checker<'_, 'a> {
    pub fn promote(&self, expr: ExprRef<'a>) -> ExprRef<'a> {
        expr.ty.as_scalar().map_or(expr, |arith| self.cast(expr, Type::scalar(arith.promoted())))
    }

    /// With no `op`, unary plus.
    pub fn unary(
        &mut self,
        op: Option<UnaryOp>,
        operand: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let operand = self.rvalue(operand)?;
        let is_allowed = match operand.ty.kind {
            Kind::Number(arith, _) => op != Some(UnaryOp::Complement) || !arith.is_float(),
            Kind::Pointer(_) => op == Some(UnaryOp::Not),
            _ => false,
        };
        if !is_allowed {
            return Err(self.type_error(loc, "invalid operand {}", operand.ty.unqualified()));
        }
        if op == Some(UnaryOp::Not) {
            return Ok(self.fold_unary(UnaryOp::Not, operand, truth_type(operand.ty)));
        }
        let operand = self.promote(operand);
        let ty = Type::of(operand.ty.kind);
        Ok(op.map_or_else(
            || self.as_rvalue(operand, ty, loc),
            |op| self.fold_unary(op, operand, ty),
        ))
    }

    pub(super) fn fold_unary(
        &self,
        op: UnaryOp,
        operand: ExprRef<'a>,
        ty: Type<'a>,
    ) -> ExprRef<'a> {
        let kind = match operand.as_scalar().zip(operand.ty.as_scalar()) {
            Some((value, arith)) => ExprKind::Scalar(arith.unary(op, value)),
            None => ExprKind::Unary(op, operand),
        };
        self.node(kind, ty, operand.loc)
    }

    #[cold]
    fn invalid_operands(&mut self, (a, b): Pair<'a>, loc: Loc, why: &str) -> Reported {
        let (a, b) = (self.quote(a.ty.unqualified()), self.quote(b.ty.unqualified()));
        self.error(loc, format!("invalid operands {a} and {b}{why}"))
    }

    /// The usual arithmetic conversions, with OpenCL's rules for vectors.
    #[inline]
    fn balance(&mut self, (a, b): Pair<'a>, loc: Loc) -> Result<Pair<'a>> {
        let common = match (a.ty.as_number(), b.ty.as_number()) {
            (Some((x, 1)), Some((y, 1))) => Type::scalar(x.max(y).promoted()),
            (Some(x), Some(y)) if x == y => return Ok((a, b)),
            (Some((scalar, 1)), Some((element, lanes)))
            | (Some((element, lanes)), Some((scalar, 1))) => {
                if scalar > element {
                    let why = ": the scalar outranks the vector's elements";
                    return Err(self.invalid_operands((a, b), loc, why));
                }
                Type::number(element, lanes)
            }
            _ => return Err(self.invalid_operands((a, b), loc, "")),
        };
        Ok((self.widen(a, common), self.widen(b, common)))
    }

    /// Unlike a cast, an operator takes `true` for 1 in every lane.
    fn widen(&self, operand: ExprRef<'a>, to: Type<'a>) -> ExprRef<'a> {
        let is_bool = operand.ty.as_scalar() == Some(Arith::Bool);
        self.cast(if is_bool { self.promote(operand) } else { operand }, to)
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        a: ExprRef<'a>,
        b: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (a, b) = (self.rvalue(a)?, self.rvalue(b)?);
        if op.is_logical() && a.ty.as_vector().is_none() && b.ty.as_vector().is_none() {
            return self.logical(op, a, b, loc);
        }
        let (Some(left), Some(right)) = (a.ty.as_number(), b.ty.as_number()) else {
            return self.binary_on_handles(op, a, b, loc);
        };
        if op.needs_integers() && (left.0.is_float() || right.0.is_float()) {
            return Err(self.invalid_operands((a, b), loc, ": both must be integers"));
        }
        let (a, b) = if !op.is_shift() {
            self.balance((a, b), loc)?
        } else if right.1 == 1 || right.1 == left.1 {
            let a = self.promote(a);
            (a, self.cast(self.promote(b), a.ty))
        } else {
            return Err(self.invalid_operands((a, b), loc, ": their lengths differ"));
        };
        let ty = if op.gives_truth() { truth_type(a.ty) } else { Type::of(a.ty.kind) };
        let may_fuse = self.contracts && matches!(op, BinaryOp::Add | BinaryOp::Subtract);
        let kind = match (a.kind, b.kind, a.ty.kind) {
            (ExprKind::Scalar(x), ExprKind::Scalar(y), Kind::Number(arith, _))
                // A shift that wraps is kept for its warning, which depends on whether it is reached.
                if (!op.is_shift() || (0..arith.bits().into()).contains(&y.get()))
                    && let Some(value) = arith.binary(op, x, y) =>
            {
                ExprKind::Scalar(value)
            }
            (.., Kind::Number(arith, _)) if may_fuse && arith.is_float() => {
                ExprKind::Contractible(op, a, b)
            }
            _ => ExprKind::Binary(op, a, b),
        };
        Ok(self.node(kind, ty, loc))
    }

    fn logical(
        &mut self,
        op: BinaryOp,
        a: ExprRef<'a>,
        b: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (a, b) = (self.condition(a)?, self.condition(b)?);
        let known = a.truth().and_then(|left| match left == (op == BinaryOp::LogicalOr) {
            true => Some(left),
            false => b.truth(),
        });
        Ok(match known {
            Some(truth) => self.integer(truth.into(), Arith::Int, loc),
            None => self.node(ExprKind::Binary(op, a, b), Type::INT, loc),
        })
    }

    /// A binary operator with a pointer or a handle among its operands.
    fn binary_on_handles(
        &mut self,
        op: BinaryOp,
        a: ExprRef<'a>,
        b: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        use BinaryOp::*;
        let is_integer = |expr: ExprRef| expr.ty.as_integer().is_some();
        let is_comparable = |handle: ExprRef, other: ExprRef| {
            matches!(handle.ty.kind, Kind::Opaque(Opaque::Queue | Opaque::ClkEvent))
                && (is_null(other) || other.ty.matches(handle.ty))
        };
        let (a, b) = match (op, a.ty.pointee(), b.ty.pointee()) {
            (Add | Subtract, Some(_), None) if is_integer(b) => {
                return self.offset(a, b, op == Subtract, loc);
            }
            (Add, None, Some(_)) if is_integer(a) => return self.offset(b, a, false, loc),
            (Subtract, Some(x), Some(y)) if x.matches(y) => {
                let (a, b) = self.balance_pointers((a, b), loc)?;
                let kind = ExprKind::Distance(a, b, self.stride(x, loc)?.max(1) as u32);
                return Ok(self.node(kind, Type::scalar(self.size_arith(true)), loc));
            }
            (_, Some(_), _) | (_, _, Some(_)) if op.is_comparison() && !is_comparable(a, b) => {
                self.balance_pointers((a, b), loc)?
            }
            (Equal | NotEqual, ..) if is_comparable(a, b) => (a, self.cast(b, a.ty)),
            (Equal | NotEqual, ..) if is_comparable(b, a) => (self.cast(a, b.ty), b),
            _ => return Err(self.invalid_operands((a, b), loc, "")),
        };
        Ok(self.node(ExprKind::Binary(op, a, b), Type::INT, loc))
    }

    fn stride(&mut self, pointee: Type<'a>, loc: Loc) -> Result<i32> {
        Ok(if pointee.is_void() { 1 } else { self.extent(pointee, loc)?.size as i32 })
    }

    pub(super) fn offset(
        &mut self,
        pointer: ExprRef<'a>,
        index: ExprRef<'a>,
        backwards: bool,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let stride = self.stride(pointer.ty.pointee().unwrap_or(Type::VOID), loc)?;
        let kind = ExprKind::Offset(pointer, index, if backwards { -stride } else { stride });
        Ok(self.node(kind, pointer.ty.unqualified(), loc))
    }

    /// Brings two operands, of which one at least is a pointer, to one type.
    fn balance_pointers(&mut self, (a, b): Pair<'a>, loc: Loc) -> Result<Pair<'a>> {
        let common = match (a.ty.pointee(), b.ty.pointee()) {
            (Some(_), _) if is_null(b) => a.ty,
            (_, Some(_)) if is_null(a) => b.ty,
            (Some(x), Some(y)) => {
                let (first, second) = (x.address_space(), y.address_space());
                if !encloses(first, second) && !encloses(second, first) {
                    return Err(self.invalid_operands((a, b), loc, ": the address spaces differ"));
                }
                if !x.matches(y) && !x.is_void() && !y.is_void() {
                    self.session.warning(
                        Warning::CompareDistinctPointerTypes,
                        loc,
                        "the operands point to different types",
                    );
                }
                let pointee = if x.matches(y) { x } else { Type::VOID };
                let space = if encloses(first, second) { first } else { second };
                self.pointer_to_object(pointee.within(x).within(y).in_space(space))
            }
            (Some(_), None) | (None, Some(_))
                if a.ty.as_integer().or(b.ty.as_integer()).is_some() =>
            {
                self.session.warning(
                    Warning::PointerIntegerCompare,
                    loc,
                    "the operands are a pointer and an integer",
                );
                if a.ty.pointee().is_some() { a.ty } else { b.ty }
            }
            _ => return Err(self.invalid_operands((a, b), loc, "")),
        };
        Ok((self.cast(a, common), self.cast(b, common)))
    }

    pub fn conditional(
        &mut self,
        [condition, yes, no]: [ExprRef<'a>; 3],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (condition, yes, no) = (self.rvalue(condition)?, self.rvalue(yes)?, self.rvalue(no)?);
        if condition.ty.as_number().is_some_and(|(arith, _)| arith.is_float()) {
            let message = "the condition of '?:' cannot have the floating-point type {}";
            return Err(self.type_error(condition.loc, message, condition.ty.unqualified()));
        }
        let (yes, no) = if let Some(mask) = condition.ty.as_vector() {
            self.balance_for_mask(mask, (yes, no), loc)?
        } else {
            self.condition(condition)?;
            match (yes.ty.kind, no.ty.kind) {
                (Kind::Number(..), Kind::Number(..)) => self.balance((yes, no), loc)?,
                (Kind::Void, _) | (_, Kind::Void) => {
                    (self.cast(yes, Type::VOID), self.cast(no, Type::VOID))
                }
                (Kind::Pointer(_), _) | (_, Kind::Pointer(_)) => {
                    self.balance_pointers((yes, no), loc)?
                }
                (Kind::Record(_) | Kind::Opaque(_), _) if yes.ty.matches(no.ty) => (yes, no),
                _ => return Err(self.invalid_operands((yes, no), loc, " of '?:'")),
            }
        };
        let ty = yes.ty.unqualified();
        Ok(match condition.truth() {
            Some(truth) => self.as_rvalue(if truth { yes } else { no }, ty, loc),
            None => self.node(ExprKind::Conditional(self.alloc([condition, yes, no])), ty, loc),
        })
    }

    /// GNU's `first ?: second`, which evaluates `first` once.
    pub fn or_else(
        &mut self,
        first: ExprRef<'a>,
        second: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let first = self.rvalue(first)?;
        if first.truth().is_some() {
            return self.conditional([first, first, second], loc);
        }
        let (first_use, later_use) = self.evaluated_once(first, loc)?;
        self.conditional([first_use, later_use, second], loc)
    }

    /// An expression that evaluates `value` and keeps it, and one that gives it again.
    pub(super) fn evaluated_once(&mut self, value: ExprRef<'a>, loc: Loc) -> Result<Pair<'a>> {
        let parts = [Part { offset: 0, bits: None, value }];
        let saved = self.compound_literal(value.ty.unqualified(), &parts, loc)?;
        let ExprKind::CompoundLiteral(variable) = saved.kind else { return Ok((saved, saved)) };
        Ok((saved, self.node(ExprKind::Variable(variable), saved.ty, loc)))
    }

    /// The choices of a `?:` whose condition is a vector.
    fn balance_for_mask(
        &mut self,
        mask: (Arith, u8),
        (yes, no): Pair<'a>,
        loc: Loc,
    ) -> Result<Pair<'a>> {
        let (yes, no) = match yes.ty.as_scalar().zip(no.ty.as_scalar()) {
            Some((x, y)) => {
                let ty = Type::number(x.max(y), mask.1);
                (self.widen(yes, ty), self.widen(no, ty))
            }
            None => self.balance((yes, no), loc)?,
        };
        let fits = |(arith, lanes): (Arith, u8)| {
            (arith.bytes(), lanes) == (mask.0.bytes(), mask.1) && arith != Arith::Bool
        };
        if !yes.ty.as_vector().is_some_and(fits) {
            let message = "the condition must have as many components as {}, of the same size";
            return Err(self.type_error(loc, message, yes.ty.unqualified()));
        }
        Ok((yes, no))
    }

    pub fn comma(
        &mut self,
        first: ExprRef<'a>,
        second: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let second = self.rvalue(second)?;
        Ok(self.node(ExprKind::Comma(first, second), second.ty.unqualified(), loc))
    }

    pub fn require_assignable(&mut self, target: ExprRef<'a>, loc: Loc) -> Result<()> {
        let ty = target.ty;
        self.require(target.is_lvalue(), loc, "the expression cannot be assigned to")?;
        if let ExprKind::Swizzle(_, picked) = target.kind {
            let count = ty.as_number().map_or(1, |(_, lanes)| lanes);
            let distinct =
                picked.iter(count).fold(0u16, |seen, lane| seen | 1 << lane).count_ones();
            self.require(distinct == count.into(), loc, "a component is assigned to twice")?;
        }
        let has_values = match ty.kind {
            Kind::Number(..) | Kind::Pointer(_) | Kind::Record(_) => true,
            Kind::Opaque(_) => !ty.is_resource(),
            _ => false,
        };
        if !has_values
            || ty.space == Some(AddressSpace::Constant)
            || ty.contents().contains(Contents::CONST)
        {
            return Err(self.type_error(loc, "cannot assign to an object of type {}", ty));
        }
        self.require_half_support(ty, loc)
    }

    pub fn assign(
        &mut self,
        target: ExprRef<'a>,
        value: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        self.require_assignable(target, loc)?;
        let value = self.convert(value, target.ty, "an assignment")?;
        Ok(self.node(ExprKind::Assign(target, value), target.ty.unqualified(), loc))
    }

    /// `target op= operand`
    pub fn update(
        &mut self,
        op: BinaryOp,
        (target, operand): Pair<'a>,
        yields_old: bool,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        self.require_assignable(target, loc)?;
        let ty = target.ty.unqualified();
        let mut current = self.node(ExprKind::Current, ty, loc);
        if target.bit_range().is_some_and(|bits| bits.width < 32) {
            current = self.cast(current, Type::INT);
        }
        let value = self.binary(op, current, operand, loc)?;
        let value = self.convert(value, ty, "an assignment")?;
        Ok(self.node(ExprKind::Update { target, value, yields_old }, ty, loc))
    }

    /// `++` or `--`.
    pub fn step(
        &mut self,
        op: BinaryOp,
        target: ExprRef<'a>,
        is_postfix: bool,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        if target.ty.as_vector().is_some_and(|(arith, _)| arith.is_float()) {
            return Err(self.type_error(
                loc,
                "'++' and '--' do not apply to {}",
                target.ty.unqualified(),
            ));
        }
        self.update(op, (target, self.integer(1, Arith::Char, loc)), is_postfix, loc)
    }
}
