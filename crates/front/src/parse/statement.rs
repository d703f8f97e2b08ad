//! Statements.

use super::Parser;
use super::attribute::Attributes;
use crate::arith::Arith;
use crate::ast::{ExprKind, ExprRef, Label, Loop, Stmt};
use crate::check::Binding;
use crate::limits::with_stack;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Keyword, Tok};
use crate::warning::Warning;

impl<'a> Parser<'_, 'a> {
    /// `{ (declaration | statement)* }`, in the caller's scope.
    pub(super) fn braced_statements(&mut self) -> Result<&'a [Stmt<'a>]> {
        self.carry_out_pragmas();
        let open = self.at;
        self.expect(Tok::LBrace)?;
        let contracts = self.check.contracts;
        let statements = self.collecting(|this| {
            while this.kind() != Tok::RBrace && !this.is_at_end() {
                let start = this.at;
                if this.item(true).is_err() {
                    this.skip_statement(start);
                }
                this.observe_scope(start);
            }
            Ok(())
        });
        self.carry_out_pragmas();
        (self.check.contracts, self.unroll) = (contracts, None);
        self.closing_brace(open).and(statements)
    }

    /// The statements of a function, and its closing brace if none of them had an error.
    pub(super) fn body(&mut self) -> (Result<&'a [Stmt<'a>]>, Option<Loc>) {
        let before = self.gaps;
        let statements = self.braced_statements();
        let is_whole = statements.is_ok() && before == self.gaps;
        (statements, is_whole.then(|| self.tokens[self.at - 1].loc))
    }

    /// The statements that `rule` adds.
    fn collecting(&mut self, rule: impl FnOnce(&mut Self) -> Result<()>) -> Result<&'a [Stmt<'a>]> {
        let start = self.statements.len();
        let result = rule(self).map(|()| self.check.alloc_slice(&self.statements[start..]));
        self.statements.truncate(start);
        result
    }

    /// The body of an `if`, a loop or a `switch`.
    fn substatement(&mut self) -> Result<Stmt<'a>> {
        self.nested(Self::unnested_substatement)
    }

    fn unnested_substatement(&mut self) -> Result<Stmt<'a>> {
        self.scoped(|this| this.collecting(|this| this.item(false))).map(Stmt::Sequence)
    }

    /// Adds a statement or, if allowed, a declaration, with the labels before it.
    fn item(&mut self, may_declare: bool) -> Result<()> {
        let mut attributes = Attributes::default();
        let start = loop {
            self.carry_out_pragmas();
            let start = self.at;
            self.attributes(&mut attributes)?;
            let Some(label) = self.label()? else { break start };
            self.statements.push(label);
            if self.kind() == Tok::RBrace {
                return Ok(());
            }
        };
        let unroll = attributes.unroll.or(self.unroll.take());
        while self.eat_keyword(Keyword::Extension) {}
        if self.starts_declaration() {
            self.check.require(
                may_declare,
                self.loc(),
                "a declaration needs braces around it here",
            )?;
            self.at = start;
            return self.declaration();
        }
        let statement = match self.kind() {
            Tok::Keyword(keyword @ (Keyword::For | Keyword::While | Keyword::Do)) => {
                self.take();
                let (before, body) = self.scoped(|this| this.iteration(keyword))?;
                self.statements.extend(before);
                Stmt::Loop(self.check.alloc(Loop { unroll, ..body }))
            }
            _ => self.statement()?,
        };
        self.statements.push(statement);
        Ok(())
    }

    /// Two names in a row are taken for a declaration too, whose type is then reported as unknown.
    fn starts_declaration(&mut self) -> bool {
        self.starts_type(0)
            || ((self.kind(), self.peek_ahead(1).kind) == (Tok::Ident, Tok::Ident)
                && matches!(
                    self.check.lookup(self.peek().symbol),
                    Binding::Free | Binding::Invalid
                ))
    }

    /// `name :`, `case constant (... constant)? :` or `default :`
    fn label(&mut self) -> Result<Option<Stmt<'a>>> {
        let token = self.peek();
        let values = match token.kind {
            Tok::Ident if self.peek_ahead(1).kind == Tok::Colon => {
                self.at += 2;
                return Ok(Some(self.check.label(token.symbol, token.loc)));
            }
            Tok::Keyword(Keyword::Case) => {
                self.take();
                let first = self.constant("a case")?;
                Some((
                    first,
                    if self.eat(Tok::Ellipsis) { self.constant("a case")? } else { first },
                ))
            }
            _ if self.eat_keyword(Keyword::Default) => None,
            _ => return Ok(None),
        };
        self.expect(Tok::Colon)?;
        self.check.case(values, token.loc).map(Some)
    }

    /// Any statement but a loop.
    fn statement(&mut self) -> Result<Stmt<'a>> {
        let loc = self.loc();
        let statement = match self.kind() {
            Tok::LBrace => {
                return self
                    .scoped(|this| this.nested(Self::braced_statements))
                    .map(Stmt::Sequence);
            }
            Tok::Semi => Stmt::EMPTY,
            Tok::Keyword(Keyword::If) => return self.if_statement(),
            Tok::Keyword(Keyword::Switch) => return self.switch_statement(),
            Tok::Keyword(
                keyword @ (Keyword::Goto | Keyword::Break | Keyword::Continue | Keyword::Return),
            ) => {
                self.take();
                match keyword {
                    Keyword::Goto => {
                        self.identifier().map(|name| self.check.goto(name.symbol, name.loc))?
                    }
                    Keyword::Break => self.check.break_statement(loc)?,
                    Keyword::Continue => self.check.continue_statement(loc)?,
                    _ => {
                        let value = self.expression_before(Tok::Semi)?;
                        self.check.return_statement(value, loc)?
                    }
                }
            }
            _ if self.eat_asm() => self.asm_statement(loc)?,
            _ => Stmt::Expr(self.expression()?),
        };
        self.semicolon().map(|()| statement)
    }

    fn expression_before(&mut self, end: Tok) -> Result<Option<ExprRef<'a>>> {
        (self.kind() != end).then(|| self.expression()).transpose()
    }

    /// Parses what stands in parentheses after a keyword. After an error there, it gives `None`, so
    /// that the statement's body is still checked.
    fn header<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let open = self.at;
        match self.parenthesized(rule) {
            Err(_) if self.tokens[open].kind == Tok::LParen => {
                self.gaps += 1;
                self.skip_parentheses(open).map(|()| None)
            }
            result => result.map(Some),
        }
    }

    /// `( expression )`, made ready by `check`.
    fn controlling(
        &mut self,
        check: fn(&mut Self, ExprRef<'a>) -> Result<ExprRef<'a>>,
    ) -> Result<ExprRef<'a>> {
        let value = self.header(|this| this.expression().and_then(|value| check(this, value)))?;
        Ok(value.unwrap_or_else(|| self.check.integer(0, Arith::Int, self.loc())))
    }

    fn condition(&mut self) -> Result<ExprRef<'a>> {
        self.controlling(Self::tested)
    }

    fn tested(&mut self, value: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let is_meant = self.last_in_parentheses.is_some_and(|last| std::ptr::eq(last, value));
        if matches!(value.kind, ExprKind::Assign(..)) && !is_meant {
            let session = &mut self.check.session;
            session.warning(Warning::Parentheses, value.loc, "the condition is an assignment");
            session.note(Loc::default(), "write '==' to compare, or add parentheses to assign");
        }
        self.check.condition(value)
    }

    /// `if ( expression ) statement (else statement)?`
    fn if_statement(&mut self) -> Result<Stmt<'a>> {
        self.take();
        let condition = self.condition()?;
        // A macro that expands to nothing leaves room before the semicolon.
        let touching = Loc::at(self.tokens[self.at - 1].loc.offset + 1);
        let is_empty = self.kind() == Tok::Semi && self.loc() == touching;
        if is_empty && self.peek_ahead(1).kind != Tok::Keyword(Keyword::Else) {
            self.check.session.warning(
                Warning::EmptyBody,
                touching,
                "this ';' is the whole body of the 'if'",
            );
        }
        let then = self.substatement()?;
        let otherwise = match self.eat_keyword(Keyword::Else) {
            // Generated code has chains of thousands, which are not nesting to their author.
            true if self.kind() == Tok::Keyword(Keyword::If) => {
                Some(with_stack(|| self.unnested_substatement())?)
            }
            true => Some(self.substatement()?),
            false => None,
        };
        Ok(Stmt::If(self.check.alloc((condition, then, otherwise))))
    }

    /// `switch ( expression ) statement`
    fn switch_statement(&mut self) -> Result<Stmt<'a>> {
        self.take();
        let on = self.controlling(|this, value| this.check.switch_operand(value))?;
        let exit = self.check.new_label();
        self.check.begin_switch(on);
        let body = self.body_with_targets(exit, None);
        let switch = self.check.end_switch(on, body.unwrap_or(Stmt::EMPTY), exit);
        body.map(|_| switch)
    }

    fn body_with_targets(&mut self, exit: Label, next: Option<Label>) -> Result<Stmt<'a>> {
        let outer = self.check.set_targets(exit, next);
        let body = self.substatement();
        self.check.restore_targets(outer);
        body
    }

    /// A loop after its keyword, and the statements that come before it.
    fn iteration(&mut self, keyword: Keyword) -> Result<(&'a [Stmt<'a>], Loop<'a>)> {
        let (before, mut condition, step) = match keyword {
            Keyword::For => self.header(Self::for_clauses)?.unwrap_or_default(),
            Keyword::While => (&[][..], Some(self.condition()?), None),
            _ => Default::default(),
        };
        let (next, exit) = (self.check.new_label(), self.check.new_label());
        let body = self.body_with_targets(exit, Some(next))?;
        let tests_first = keyword != Keyword::Do;
        if !tests_first {
            if !self.eat_keyword(Keyword::While) {
                return Err(self.expected("'while'"));
            }
            condition = Some(self.condition()?);
            self.semicolon()?;
        }
        Ok((before, Loop { condition, tests_first, body, step, next, exit, unroll: None }))
    }

    /// `(declaration | expression? ;) expression? ; expression?`
    fn for_clauses(&mut self) -> Result<ForClauses<'a>> {
        let before = self.collecting(|this| {
            if this.starts_declaration() {
                return this.declaration();
            }
            let first = this.expression_before(Tok::Semi)?;
            this.statements.extend(first.map(Stmt::Expr));
            this.expect(Tok::Semi)
        })?;
        let condition = self.expression_before(Tok::Semi)?;
        let condition = condition.map(|value| self.tested(value)).transpose()?;
        self.expect(Tok::Semi)?;
        Ok((before, condition, self.expression_before(Tok::RParen)?))
    }
}

type ForClauses<'a> = (&'a [Stmt<'a>], Option<ExprRef<'a>>, Option<ExprRef<'a>>);
