//! The expression of `#if`, and the queries such as `defined` that it may hold.

use super::Preprocessor;
use super::expand::Computed;
use crate::arith::{Arith, BinaryOp};
use crate::limits;
use crate::literal::{self, Number};
use crate::parse::{is_compiler_builtin, is_known_attribute};
use crate::session::{Result, Session};
use crate::source::Loc;
use crate::token::{Tok, Token};

impl Preprocessor<'_, '_> {
    pub(super) fn condition(&mut self, loc: Loc) -> Result<bool> {
        self.in_condition = true;
        let mut tokens = self.expanded_rest_of_line();
        self.in_condition = false;
        tokens.push(Token::end(loc));
        let mut evaluator = Evaluator { session: self.session, rest: &tokens, depth: 0 };
        let value = evaluator.comma(true)?;
        evaluator.expect(Tok::End, "an operator")?;
        Ok(value.bits != 0)
    }

    /// The tokens between the parentheses that follow `name`.
    pub(super) fn operand_tokens(&mut self, name: Token) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        let mut depth = usize::from(self.eat_raw(Tok::LParen).is_some());
        while depth > 0 {
            let token = self.next_raw();
            match token.kind {
                Tok::RParen if depth == 1 => return Ok(tokens),
                Tok::RParen => depth -= 1,
                Tok::LParen => depth += 1,
                Tok::End => {
                    self.pending.push(token);
                    break;
                }
                _ => {}
            }
            tokens.push(token);
        }
        let message = format!("'{}' needs an operand in parentheses", self.word(name));
        Err(self.session.error(name.loc, message))
    }

    pub(super) fn answer_query(&mut self, name: Token, query: Computed) -> Result<bool> {
        let bare = (query == Computed::Defined).then(|| self.eat_raw(Tok::Ident)).flatten();
        let operand = match bare {
            Some(token) => vec![token],
            None => self.operand_tokens(name)?,
        };
        if query == Computed::HasInclude {
            let mut expanded = Vec::new();
            self.expand_apart(&operand, &mut expanded);
            let (header, is_quoted) = self.header_name(&expanded, name.loc)?;
            return Ok(self.find_header(&header, is_quoted).is_some());
        }
        let subject = match operand[..] {
            [subject] if subject.kind == Tok::Ident => subject,
            [_, colon, _, subject]
                if query == Computed::HasAttribute && colon.kind == Tok::Colon =>
            {
                subject
            }
            _ => return Err(self.session.error(name.loc, "expected an identifier as the operand")),
        };
        let word = self.word(subject);
        Ok(match query {
            Computed::Defined => self.definition(subject.symbol).is_some(),
            Computed::HasAttribute => is_known_attribute(word),
            Computed::HasBuiltin => is_compiler_builtin(word),
            _ => matches!(
                word,
                "c_alignas" | "c_alignof" | "c_generic_selections" | "c_static_assert"
            ),
        })
    }
}

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    is_unsigned: bool,
}

impl Value {
    fn truth(value: bool) -> Self {
        Self { bits: value.into(), is_unsigned: false }
    }
}

/// Each rule takes `live`, which is false in an operand that is not evaluated.
struct Evaluator<'e, 'a> {
    session: &'e mut Session<'a>,
    rest: &'e [Token],
    depth: u32,
}

impl Evaluator<'_, '_> {
    fn take(&mut self) -> Token {
        let token = self.rest[0];
        self.rest = &self.rest[usize::from(token.kind != Tok::End)..];
        token
    }

    fn eat(&mut self, kind: Tok) -> bool {
        self.rest[0].kind == kind && self.take().kind == kind
    }

    fn expect(&mut self, kind: Tok, what: &str) -> Result<()> {
        match self.eat(kind) {
            true => Ok(()),
            false => Err(self.session.error(self.rest[0].loc, format!("expected {what} in #if"))),
        }
    }

    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        if self.depth >= limits::NESTING {
            let loc = self.rest[0].loc;
            return Err(self.session.nested_too_deeply(loc));
        }
        self.depth += 1;
        let value = limits::with_stack(|| rule(self));
        self.depth -= 1;
        value
    }

    fn comma(&mut self, live: bool) -> Result<Value> {
        let mut value = self.conditional(live)?;
        while self.eat(Tok::Comma) {
            value = self.conditional(live)?;
        }
        Ok(value)
    }

    fn conditional(&mut self, live: bool) -> Result<Value> {
        let condition = self.binary(1, live)?;
        if !self.eat(Tok::Question) {
            return Ok(condition);
        }
        let holds = condition.bits != 0;
        let yes = self.nested(|this| this.comma(live && holds))?;
        self.expect(Tok::Colon, "':'")?;
        let no = self.nested(|this| this.conditional(live && !holds))?;
        let bits = if holds { yes.bits } else { no.bits };
        Ok(Value { bits, is_unsigned: yes.is_unsigned || no.is_unsigned })
    }

    fn binary(&mut self, weakest: u8, live: bool) -> Result<Value> {
        let mut left = self.unary(live)?;
        while let Some(op) = BinaryOp::of(self.rest[0].kind).filter(|o| o.precedence() >= weakest) {
            let loc = self.take().loc;
            let is_decided = op.is_logical() && (left.bits != 0) == (op == BinaryOp::LogicalOr);
            let right = self.binary(op.precedence() + 1, live && !is_decided)?;
            let is_unsigned = left.is_unsigned || (right.is_unsigned && !op.is_shift());
            let ty = if is_unsigned { Arith::ULong } else { Arith::Long };
            let bits = match ty.binary(op, ty.wrap(left.bits.into()), ty.wrap(right.bits.into())) {
                Some(result) => result.get() as u64,
                None if live => return Err(self.session.error(loc, "division by zero in #if")),
                None => 0,
            };
            left = Value { bits, is_unsigned: is_unsigned && !op.gives_truth() };
        }
        Ok(left)
    }

    fn unary(&mut self, live: bool) -> Result<Value> {
        let token = self.take();
        match token.kind {
            Tok::Plus | Tok::Minus | Tok::Tilde | Tok::Bang => {
                let value = self.nested(|this| this.unary(live))?;
                Ok(match token.kind {
                    Tok::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
                    Tok::Tilde => Value { bits: !value.bits, ..value },
                    Tok::Bang => Value::truth(value.bits == 0),
                    _ => value,
                })
            }
            Tok::LParen => {
                let value = self.nested(|this| this.comma(live))?;
                self.expect(Tok::RParen, "')'").map(|()| value)
            }
            Tok::Ident => Ok(Value::truth(self.session.symbols.name(token.symbol) == "true")),
            Tok::Char => {
                let bits = i64::from(literal::character(self.session, token)?) as u64;
                Ok(Value { bits, is_unsigned: false })
            }
            Tok::Number => match literal::number(self.session, token)? {
                Number::Integer { value, is_unsigned, .. } => {
                    Ok(Value { bits: value, is_unsigned: is_unsigned || value > i64::MAX as u64 })
                }
                Number::Float { .. } => {
                    Err(self.session.error(token.loc, "floating-point literal in #if"))
                }
            },
            _ => Err(self.session.error(token.loc, "expected a value in #if")),
        }
    }
}
