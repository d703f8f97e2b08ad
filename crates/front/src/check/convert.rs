//! Conversions: those that happen by themselves, casts, and reinterpretation.

use oxcl_ir::{AddressSpace, Opaque};
use oxcl_target::Capability;

use super::Checker;
use crate::arith::{Arith, BinaryOp, Scalar, UnaryOp};
use crate::ast::{Expr, ExprKind, ExprRef};
use crate::limits::with_stack;
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::types::{Kind, Qualifiers, Type};
use crate::warning::Warning;

/// Whether every pointer into `inner` is also one into `outer`.
pub(super) fn encloses(outer: AddressSpace, inner: AddressSpace) -> bool {
    outer == inner || (outer == AddressSpace::Generic && inner != AddressSpace::Constant)
}

/// Whether `expr`, an rvalue, is a null pointer constant.
pub(super) fn is_null(expr: ExprRef) -> bool {
    match expr.kind {
        ExprKind::Null => expr.ty.pointee().is_some_and(Type::is_void),
        _ => expr.ty.as_integer().is_some() && expr.as_scalar() == Some(Scalar::ZERO),
    }
}

impl<'a> Checker<'_, 'a> {
    /// Readies an expression for use as an operand.
    #[inline]
    pub fn rvalue(&mut self, expr: ExprRef<'a>) -> Result<ExprRef<'a>> {
        match (expr.kind, expr.ty.kind) {
            (ExprKind::Variable(variable), _) if let Some(value) = variable.value.get() => {
                Ok(self.alloc(Expr { loc: expr.loc, ..*value }))
            }
            (_, Kind::Number(arith, _)) if arith != Arith::Half => Ok(match expr.bit_range() {
                Some(bits) if bits.width < 32 => self.cast(expr, Type::INT),
                _ => expr,
            }),
            _ => self.unusual_rvalue(expr),
        }
    }

    fn unusual_rvalue(&mut self, expr: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let Expr { ty, loc, .. } = *expr;
        let pointee = match ty.kind {
            Kind::Array(_) => ty.element().unwrap_or(ty),
            Kind::Function(_) => {
                self.require_enabled(
                    Capability::ClangFunctionPointers,
                    loc,
                    "a function's address",
                )?;
                ty
            }
            Kind::Record(_) => return self.extent(ty, loc).map(|_| expr),
            _ => return self.require_half_support(ty, loc).map(|()| expr),
        };
        Ok(self.node(ExprKind::AddressOf(expr), self.pointer_to_object(pointee), loc))
    }

    /// Converts an rvalue without asking whether the language allows it.
    #[inline]
    pub fn cast(&self, expr: ExprRef<'a>, to: Type<'a>) -> ExprRef<'a> {
        match (expr.ty.kind, to.kind) {
            (Kind::Number(a, m), Kind::Number(b, n)) if (a, m) == (b, n) => expr,
            _ => self.converted(expr, to.unqualified()),
        }
    }

    fn converted(&self, expr: ExprRef<'a>, to: Type<'a>) -> ExprRef<'a> {
        let kind = match (expr.ty.kind, to.kind) {
            // `true` sets every bit of every lane.
            (Kind::Number(Arith::Bool, 1), Kind::Number(_, 2..)) => {
                let minus = self.fold_unary(UnaryOp::Negate, self.cast(expr, Type::INT), Type::INT);
                return self.cast(minus, to);
            }
            (Kind::Number(from, 1), Kind::Number(arith, 2..)) if from != arith => {
                ExprKind::Convert(self.cast(expr, Type::scalar(arith)))
            }
            (Kind::Number(from, 1), Kind::Number(arith, 1)) => match expr.as_scalar() {
                Some(value) => ExprKind::Scalar(from.convert(value, arith)),
                None if from.bytes() == 16 && (Arith::Char..=Arith::ULong).contains(&arith) => {
                    return with_stack(|| self.narrowed(expr, to));
                }
                None => ExprKind::Convert(expr),
            },
            (_, Kind::Opaque(Opaque::Sampler)) => ExprKind::Convert(expr),
            (_, Kind::Pointer(_) | Kind::Opaque(_))
                if is_null(expr) || matches!(expr.kind, ExprKind::Null) =>
            {
                ExprKind::Null
            }
            _ => ExprKind::Convert(expr),
        };
        self.node(kind, to, expr.loc)
    }

    /// Cuts a `long long` down to `to`. A `ULL` suffix makes a whole expression 128 bits wide, so
    /// the work moves to 64 bits wherever the high half cannot matter.
    fn narrowed(&self, expr: ExprRef<'a>, to: Type<'a>) -> ExprRef<'a> {
        use BinaryOp::*;
        let narrow = Type::scalar(Arith::ULong);
        let kind = match expr.kind {
            ExprKind::Convert(inner) if inner.ty.as_integer().is_some() => {
                return self.cast(inner, to);
            }
            ExprKind::Unary(op, inner) => ExprKind::Unary(op, self.cast(inner, narrow)),
            ExprKind::Binary(op, a, b)
                if matches!(op, Add | Subtract | Multiply | And | Or | Xor)
                    || (op == ShiftLeft
                        && b.as_scalar().is_some_and(|n| (0..64).contains(&n.get()))) =>
            {
                ExprKind::Binary(op, self.cast(a, narrow), self.cast(b, narrow))
            }
            _ => return self.node(ExprKind::Convert(expr), to, expr.loc),
        };
        self.cast(self.node(kind, narrow, expr.loc), to)
    }

    /// Converts as if by assignment. `role` says what the value is for, as in "an argument".
    pub fn convert(&mut self, expr: ExprRef<'a>, to: Type<'a>, role: &str) -> Result<ExprRef<'a>> {
        let expr = self.rvalue(expr)?;
        let is_allowed = match (expr.ty.kind, to.kind) {
            (Kind::Number(_, 1), Kind::Number(..))
            | (Kind::Pointer(_), Kind::Number(Arith::Bool, 1)) => true,
            (
                _,
                Kind::Pointer(_) | Kind::Opaque(Opaque::Event | Opaque::Queue | Opaque::ClkEvent),
            ) if is_null(expr) => true,
            (Kind::Pointer(&from), Kind::Pointer(&pointee)) => {
                return self.convert_pointer(expr, from, pointee, to, role);
            }
            (Kind::Number(Arith::Int | Arith::UInt, 1), Kind::Opaque(Opaque::Sampler)) => {
                let bits = self.constant(expr, "a sampler's value")?;
                return Ok(self.cast(self.integer(bits, Arith::UInt, expr.loc), to));
            }
            _ if expr.ty.matches(to) && !to.is_void() => return Ok(expr),
            _ => false,
        };
        if is_allowed { Ok(self.cast(expr, to)) } else { Err(self.mismatch(expr, to, role, "")) }
    }

    fn mismatch(&mut self, expr: ExprRef, to: Type, role: &str, why: &str) -> Reported {
        let (from, to) = (self.quote(expr.ty.unqualified()), self.quote(to.unqualified()));
        self.error(expr.loc, format!("cannot convert {from} to {to} in {role}{why}"))
    }

    fn convert_pointer(
        &mut self,
        expr: ExprRef<'a>,
        from: Type<'a>,
        pointee: Type<'a>,
        to: Type<'a>,
        role: &str,
    ) -> Result<ExprRef<'a>> {
        let nested = |ty: Type<'a>| std::iter::successors(ty.pointee(), |ty| ty.pointee());
        if !encloses(pointee.address_space(), from.address_space())
            || nested(from).zip(nested(pointee)).any(|(a, b)| a.space != b.space)
        {
            return Err(self.mismatch(expr, to, role, ": the address spaces differ"));
        }
        let lost = from.qualifiers - pointee.qualifiers - Qualifiers::RESTRICT;
        let problem = match from.is_void() || pointee.is_void() || from.matches(pointee) {
            true if lost.is_empty() || from.space == Some(AddressSpace::Constant) => None,
            true => {
                Some((Warning::IncompatiblePointerTypesDiscardsQualifiers, "discards qualifiers"))
            }
            false => Some((Warning::IncompatiblePointerTypes, "mixes pointers to different types")),
        };
        if let Some((warning, problem)) = problem {
            let (from, to) = (self.quote(expr.ty.unqualified()), self.quote(to.unqualified()));
            self.session.warning(warning, expr.loc, format!("converting {from} to {to} {problem}"));
        }
        Ok(self.cast(expr, to))
    }

    pub fn explicit_cast(
        &mut self,
        expr: ExprRef<'a>,
        to: Type<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let to = to.unqualified();
        if to.is_void() {
            return Ok(self.node(ExprKind::Convert(expr), to, loc));
        }
        let expr = self.rvalue(expr)?;
        self.require_half_support(to, loc)?;
        let converted = match (expr.ty.kind, to.kind) {
            (Kind::Pointer(from), Kind::Pointer(pointee)) => {
                let (a, b) = (from.address_space(), pointee.address_space());
                if !(encloses(a, b) || encloses(b, a) || is_null(expr)) {
                    return Err(self.mismatch(expr, to, "a cast", ": the address spaces differ"));
                }
                self.cast(expr, to)
            }
            (Kind::Pointer(_), Kind::Number(arith, 1))
            | (Kind::Number(arith, 1), Kind::Pointer(_))
                if !arith.is_float() =>
            {
                self.cast(expr, to)
            }
            (_, Kind::Block(_)) => return self.convert(expr, to, "a cast"),
            _ => self.convert(expr, to, "a cast")?,
        };
        Ok(self.as_rvalue(converted, to, loc))
    }

    /// The same value, as something that cannot be assigned to.
    pub(super) fn as_rvalue(&self, expr: ExprRef<'a>, ty: Type<'a>, loc: Loc) -> ExprRef<'a> {
        let kind = if expr.is_lvalue() { ExprKind::Convert(expr) } else { expr.kind };
        self.node(kind, ty, loc)
    }

    /// `as_type`.
    pub fn reinterpret(
        &mut self,
        expr: ExprRef<'a>,
        to: Type<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let (expr, to) = (self.rvalue(expr)?, to.unqualified());
        let has_bits = |ty: Type| !ty.is_aggregate() && ty.as_scalar() != Some(Arith::Bool);
        let sizes = (self.extent(expr.ty, loc)?.size, self.extent(to, loc)?.size);
        if sizes.0 != sizes.1 || !has_bits(expr.ty) || !has_bits(to) {
            let (from, to) = (self.quote(expr.ty.unqualified()), self.quote(to));
            let why = if sizes.0 == sizes.1 { "" } else { ": their sizes differ" };
            return Err(self.error(loc, format!("cannot reinterpret {from} as {to}{why}")));
        }
        let kind = match (expr.as_scalar(), to.as_scalar()) {
            (Some(bits), Some(arith)) => ExprKind::Scalar(arith.wrap(bits.get())),
            _ => ExprKind::Reinterpret(expr),
        };
        Ok(self.node(kind, to, loc))
    }

    /// `__builtin_convertvector`.
    pub fn convert_vector(
        &mut self,
        expr: ExprRef<'a>,
        to: Type<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let expr = self.rvalue(expr)?;
        let agree = expr.ty.as_vector().zip(to.as_vector()).is_some_and(|(a, b)| a.1 == b.1);
        self.require(agree, loc, "__builtin_convertvector needs two vector types of one length")?;
        Ok(self.node(ExprKind::Convert(expr), to.unqualified(), loc))
    }

    /// An operand that is tested against zero.
    pub fn condition(&mut self, expr: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let expr = self.rvalue(expr)?;
        match expr.ty.kind {
            Kind::Number(_, 1) | Kind::Pointer(_) => Ok(expr),
            _ => Err(self.type_error(expr.loc, "expected a scalar, not {}", expr.ty.unqualified())),
        }
    }
}
