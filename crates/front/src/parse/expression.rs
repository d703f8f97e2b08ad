//! Expressions.

use smallvec::SmallVec;

use super::Parser;
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::{ExprKind, ExprRef, Stmt};
use crate::check::Binding;
use crate::limits::with_stack;
use crate::literal;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Keyword, Tok};
use crate::types::{Kind, Type};

pub(super) type Arguments<'a> = SmallVec<[ExprRef<'a>; 8]>;

impl<'a> Parser<'_, 'a> {
    /// `assignment (, assignment)*`
    pub(super) fn expression(&mut self) -> Result<ExprRef<'a>> {
        let mut value = self.assignment()?;
        while self.kind() == Tok::Comma {
            let loc = self.take().loc;
            let next = self.assignment()?;
            value = self.check.comma(value, next, loc)?;
        }
        Ok(value)
    }

    /// `conditional (assignment-operator assignment)?`
    pub(super) fn assignment(&mut self) -> Result<ExprRef<'a>> {
        let target = self.conditional()?;
        let op = BinaryOp::assigned_by(self.kind());
        if op.is_none() && self.kind() != Tok::Eq {
            return Ok(target);
        }
        let loc = self.take().loc;
        let value = with_stack(|| self.assignment())?;
        match op {
            Some(op) => self.check.update(op, (target, value), false, loc),
            None => self.check.assign(target, value, loc),
        }
    }

    /// `binary (? expression : conditional)?`
    fn conditional(&mut self) -> Result<ExprRef<'a>> {
        let condition = self.binary(1)?;
        if self.kind() != Tok::Question {
            return Ok(condition);
        }
        let loc = self.take().loc;
        if self.eat(Tok::Colon) {
            let no = with_stack(|| self.conditional())?;
            return self.check.or_else(condition, no, loc);
        }
        let yes = self.nested(Self::expression)?;
        self.expect(Tok::Colon)?;
        let no = with_stack(|| self.conditional())?;
        self.check.conditional([condition, yes, no], loc)
    }

    /// The value of an integer constant expression. `what` names it in an error.
    pub(super) fn constant(&mut self, what: &str) -> Result<i128> {
        self.typed_constant(what).map(|(value, _)| value)
    }

    pub(super) fn typed_constant(&mut self, what: &str) -> Result<(i128, Arith)> {
        let expr = self.nested(Self::conditional)?;
        Ok((self.check.constant(expr, what)?, expr.ty.as_integer().unwrap_or(Arith::Int)))
    }

    /// Operands joined by operators that bind at least as tightly as `weakest`.
    fn binary(&mut self, weakest: u8) -> Result<ExprRef<'a>> {
        let mut left = self.unary()?;
        while let Some(op) = BinaryOp::of(self.kind()).filter(|op| op.precedence() >= weakest) {
            let loc = self.take().loc;
            let right = self.binary(op.precedence() + 1)?;
            left = self.check.binary(op, left, right, loc)?;
        }
        Ok(left)
    }

    /// A unary or a cast expression.
    fn unary(&mut self) -> Result<ExprRef<'a>> {
        use Keyword::{Alignof, Extension, Sizeof, VecStep};
        let (kind, loc) = (self.kind(), self.loc());
        match kind {
            Tok::LParen if self.starts_type(1) => return self.nested(Self::cast),
            Tok::Keyword(keyword @ (Sizeof | Alignof | VecStep)) => {
                return self.nested(|this| this.measure(keyword));
            }
            Tok::Plus | Tok::Minus | Tok::Tilde | Tok::Bang | Tok::Star | Tok::Amp => {}
            Tok::PlusPlus | Tok::MinusMinus | Tok::Keyword(Extension) => {}
            _ => return self.primary().and_then(|primary| self.postfix(primary)),
        }
        self.take();
        let operand = self.nested(Self::unary)?;
        match kind {
            Tok::Plus => self.check.unary(None, operand, loc),
            Tok::Minus => self.check.unary(Some(UnaryOp::Negate), operand, loc),
            Tok::Tilde => self.check.unary(Some(UnaryOp::Complement), operand, loc),
            Tok::Bang => self.check.unary(Some(UnaryOp::Not), operand, loc),
            Tok::Star => self.check.deref(operand, loc),
            Tok::Amp => self.check.address_of(operand, loc),
            Tok::PlusPlus => self.check.step(BinaryOp::Add, operand, false, loc),
            Tok::MinusMinus => self.check.step(BinaryOp::Subtract, operand, false, loc),
            _ => Ok(operand),
        }
    }

    /// `( type )` and then an operand, a compound literal's braces, or a vector literal's parts.
    fn cast(&mut self) -> Result<ExprRef<'a>> {
        let loc = self.take().loc;
        let ty = self.type_name()?;
        self.expect(Tok::RParen)?;
        self.after_parenthesized_type(ty, loc)
    }

    fn after_parenthesized_type(&mut self, ty: Type<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        let is_vector_literal = ty.as_vector().is_some()
            && self.kind() == Tok::LParen
            && self.peek_ahead(1).kind != Tok::LBrace
            && !self.starts_type(1);
        let literal = if self.kind() == Tok::LBrace {
            let (ty, parts) = self.initializer(ty)?;
            self.check.compound_literal(ty, &parts, loc)?
        } else if is_vector_literal {
            let mut parts = self.arguments()?;
            self.check.vector_literal(ty, &mut parts, false, loc)?
        } else {
            let operand = self.unary()?;
            return self.check.explicit_cast(operand, ty, loc);
        };
        self.postfix(literal)
    }

    /// `sizeof`, `_Alignof` or `vec_step`, of a type or an expression.
    fn measure(&mut self, keyword: Keyword) -> Result<ExprRef<'a>> {
        let loc = self.take().loc;
        let ty = if self.kind() == Tok::LParen && self.starts_type(1) {
            let ty = self.parenthesized(Self::type_name)?;
            let is_literal = self.kind() == Tok::LBrace
                || (self.kind() == Tok::LParen && ty.as_vector().is_some());
            if is_literal { self.after_parenthesized_type(ty, loc)?.ty } else { ty }
        } else {
            let operand = self.unary()?;
            self.check.require(operand.bit_range().is_none(), loc, "a bit-field has no size")?;
            operand.ty
        };
        let value = match (keyword, ty.kind) {
            (Keyword::VecStep, Kind::Number(_, lanes)) => {
                return Ok(self.check.integer(lanes.next_power_of_two().into(), Arith::Int, loc));
            }
            (Keyword::VecStep, Kind::Void | Kind::Pointer(_)) => {
                return Ok(self.check.integer(1, Arith::Int, loc));
            }
            (Keyword::VecStep, _) => {
                return Err(self.check.type_error(loc, "vec_step does not apply to {}", ty));
            }
            (Keyword::Sizeof, _) => self.check.extent(ty, loc)?.size,
            _ => self.check.extent(ty, loc)?.align.into(),
        };
        Ok(self.check.integer(value.into(), self.check.size_arith(false), loc))
    }

    pub(super) fn postfix(&mut self, mut value: ExprRef<'a>) -> Result<ExprRef<'a>> {
        loop {
            let (kind, loc) = (self.kind(), self.loc());
            value = match kind {
                Tok::LBracket => {
                    self.take();
                    let index = self.nested(Self::expression)?;
                    self.expect(Tok::RBracket)?;
                    self.check.subscript(value, index, loc)?
                }
                Tok::LParen => {
                    let args = self.arguments()?;
                    self.check.call(value, &args, value.loc)?
                }
                Tok::Dot | Tok::Arrow => {
                    self.take();
                    let whole =
                        if kind == Tok::Dot { value } else { self.check.deref(value, loc)? };
                    self.observe_members(whole.ty);
                    let name = self.identifier()?;
                    self.check.member(whole, name.symbol, name.loc)?
                }
                Tok::PlusPlus | Tok::MinusMinus => {
                    self.take();
                    let op = if kind == Tok::PlusPlus { BinaryOp::Add } else { BinaryOp::Subtract };
                    self.check.step(op, value, true, loc)?
                }
                _ => return Ok(value),
            };
        }
    }

    /// `( (assignment (, assignment)*)? )`
    pub(super) fn arguments(&mut self) -> Result<Arguments<'a>> {
        self.parenthesized(|this| {
            let mut args = Arguments::new();
            while if args.is_empty() { this.kind() != Tok::RParen } else { this.eat(Tok::Comma) } {
                args.push(this.assignment()?);
            }
            Ok(args)
        })
    }

    fn primary(&mut self) -> Result<ExprRef<'a>> {
        let token = self.peek();
        match token.kind {
            Tok::Ident => self.name(),
            Tok::Number => {
                self.take();
                self.check.number(token)
            }
            Tok::LParen if self.peek_ahead(1).kind == Tok::LBrace => {
                self.parenthesized(Self::statement_expression)
            }
            Tok::LParen => match self.parenthesized_function_name() {
                Some(call) => call,
                None => self
                    .parenthesized(Self::expression)
                    .inspect(|&inner| self.last_in_parentheses = Some(inner)),
            },
            Tok::Char => {
                self.take();
                let value = literal::character(self.check.session, token)?;
                Ok(self.check.integer(value.into(), Arith::Int, token.loc))
            }
            Tok::String => {
                let bytes = self.string()?;
                self.check.string(&bytes, token.loc)
            }
            Tok::Keyword(keyword @ (Keyword::True | Keyword::False)) => {
                self.take();
                Ok(self.check.integer((keyword == Keyword::True).into(), Arith::Bool, token.loc))
            }
            Tok::Keyword(Keyword::GenericSelection) => {
                self.take();
                self.parenthesized(Self::generic_selection)
            }
            Tok::Caret => self.nested(Self::block_literal),
            _ => Err(self.expected("an expression")),
        }
    }

    /// An identifier, or a call that names its function and so may be overloaded.
    fn name(&mut self) -> Result<ExprRef<'a>> {
        let token = self.take();
        if self.kind() == Tok::LParen {
            let binding = self.check.lookup(token.symbol);
            if matches!(binding, Binding::Free)
                && let Some(result) = self.compiler_builtin(token)
            {
                return result;
            }
            if let Binding::Free | Binding::Function(_) = binding {
                let mut args = self.arguments()?;
                return self.check.call_named(token.symbol, &mut args, token.loc);
            }
        }
        self.check.identifier(token.symbol, token.loc)
    }

    /// `( name ) ( arguments )`, as a macro that guards its parameters writes a call.
    fn parenthesized_function_name(&mut self) -> Option<Result<ExprRef<'a>>> {
        let name = self.peek_ahead(1);
        let is_call = (name.kind, self.peek_ahead(2).kind, self.peek_ahead(3).kind)
            == (Tok::Ident, Tok::RParen, Tok::LParen)
            && matches!(self.check.lookup(name.symbol), Binding::Free | Binding::Function(_));
        is_call.then(|| {
            self.at += 3;
            let mut args = self.arguments()?;
            self.check.call_named(name.symbol, &mut args, name.loc)
        })
    }

    /// One or more string literals, joined.
    pub(super) fn string(&mut self) -> Result<Vec<u8>> {
        if self.kind() != Tok::String {
            return Err(self.expected("a string"));
        }
        let mut bytes = Vec::new();
        while self.kind() == Tok::String {
            let token = self.take();
            let piece = literal::string(self.check.session, token)?;
            self.check.count_initialized(piece.len() as u64, token.loc)?;
            bytes.extend(piece);
        }
        Ok(bytes)
    }

    /// The braces of `({ ... })`, whose value is that of a last expression statement.
    fn statement_expression(&mut self) -> Result<ExprRef<'a>> {
        let loc = self.loc();
        self.check.require(
            self.check.is_in_function(),
            loc,
            "a statement expression needs a function",
        )?;
        self.check.enter_region();
        let statements = self.scoped(Self::braced_statements);
        self.check.leave_region();
        let (statements, value) = match statements? {
            [before @ .., Stmt::Expr(last)] => (before, Some(self.check.rvalue(last)?)),
            all => (all, None),
        };
        let ty = value.map_or(Type::VOID, |value| value.ty.unqualified());
        Ok(self.check.node(ExprKind::Statements(self.check.alloc((statements, value))), ty, loc))
    }

    /// `assignment (, (type | default) : assignment)+`
    fn generic_selection(&mut self) -> Result<ExprRef<'a>> {
        let subject = self.assignment()?;
        let ty = self.check.rvalue(subject)?.ty;
        let (mut chosen, mut fallback) = (None, None);
        while self.eat(Tok::Comma) {
            let key =
                if self.eat_keyword(Keyword::Default) { None } else { Some(self.type_name()?) };
            self.expect(Tok::Colon)?;
            let value = Some(self.assignment()?);
            match key {
                None => fallback = value,
                Some(key) if key.matches(ty) && key.qualifiers.is_empty() => chosen = value,
                Some(_) => {}
            }
        }
        let found = chosen.or(fallback);
        found.ok_or_else(|| self.check.type_error(subject.loc, "_Generic has no choice for {}", ty))
    }

    /// `^ type? parameters? { statements }`
    fn block_literal(&mut self) -> Result<ExprRef<'a>> {
        let loc = self.take().loc;
        self.check.require_capability(oxcl_target::Capability::CDeviceEnqueue, loc, "a block")?;
        let (mut result, mut params) = (None, Vec::new());
        if self.kind() == Tok::LParen {
            params = self.parameters()?.0;
        } else if self.kind() != Tok::LBrace {
            let specifiers = self.specifiers()?;
            let declarator = self.declarator(specifiers.ty)?;
            params = declarator.params.unwrap_or_default();
            result = Some(match declarator.ty.kind {
                Kind::Function(signature) => signature.result,
                _ => declarator.ty.unqualified(),
            });
        }
        self.check.begin_closure(result, &params, loc);
        let (statements, end) = self.body();
        let closure = self.check.end_closure(statements.unwrap_or_default(), loc, end);
        statements.and(closure)
    }
}
