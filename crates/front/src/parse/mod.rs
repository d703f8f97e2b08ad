//! The grammar of OpenCL C, by recursive descent. Each rule hands its pieces to the [`Checker`].
//!
//! An error ends its statement or declaration, and parsing goes on with the next one.

mod asm;
mod attribute;
mod compiler_builtin;
mod declaration;
mod declarator;
mod entries;
mod expression;
mod initializer;
mod pragma;
mod sight;
mod specifier;
mod statement;
mod tagged;

use oxcl_ir::Unroll;

pub use self::attribute::is_known_attribute;
pub use self::compiler_builtin::is_compiler_builtin;
pub use self::sight::{Sight, look};
use crate::ast::{ExprRef, Stmt, Unit};
use crate::check::Checker;
use crate::limits;
use crate::preprocess::{Pragma, Preprocessed};
use crate::session::{Reported, Result, Session, printable};
use crate::source::Loc;
use crate::token::{Keyword, Tok, Token, parenthesized_length};

struct Parser<'s, 'a> {
    check: Checker<'s, 'a>,
    /// Ends with [`Tok::End`], which is never passed.
    tokens: &'s [Token],
    at: usize,
    /// Those not yet carried out.
    pragmas: &'s [Pragma<'a>],
    depth: u32,
    /// How often tokens have been skipped after an error.
    gaps: u32,
    last_in_parentheses: Option<ExprRef<'a>>,
    /// The statements of the compound statements that are open.
    statements: Vec<Stmt<'a>>,
    /// What the next statement should do, if it is a loop.
    unroll: Option<Unroll>,
    /// The greatest alignment of members that `#pragma pack` allows.
    pack: Option<u32>,
    pushed_packs: Vec<Option<u32>>,
    /// The token that an editor asks about, until `sight` has the answer.
    watched: Option<usize>,
    sight: Option<Sight<'a>>,
}

pub fn parse<'a>(session: &mut Session<'a>, input: &Preprocessed<'a>) -> Unit<'a> {
    let mut parser = Parser::new(session, input);
    parser.unit();
    parser.check.unit
}

impl<'s, 'a> Parser<'s, 'a> {
    fn new(session: &'s mut Session<'a>, input: &'s Preprocessed<'a>) -> Self {
        Self {
            check: Checker::new(session),
            tokens: &input.tokens,
            at: 0,
            pragmas: &input.pragmas,
            depth: 0,
            gaps: 0,
            last_in_parentheses: None,
            statements: Vec::new(),
            unroll: None,
            pack: None,
            pushed_packs: Vec::new(),
            watched: None,
            sight: None,
        }
    }

    fn unit(&mut self) {
        while !self.is_at_end() {
            self.carry_out_pragmas();
            let start = self.at;
            if self.declaration().is_err() {
                self.skip_statement(start);
                self.at = self.at.max(start + 1);
            }
            self.observe_scope(start);
        }
    }

    #[inline]
    fn peek(&self) -> Token {
        self.tokens[self.at]
    }

    fn peek_ahead(&self, distance: usize) -> Token {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    #[inline]
    fn kind(&self) -> Tok {
        self.tokens[self.at].kind
    }

    fn loc(&self) -> Loc {
        self.peek().loc
    }

    fn is_at_end(&self) -> bool {
        self.kind() == Tok::End || self.check.session.is_stopped
    }

    #[inline]
    fn take(&mut self) -> Token {
        let token = self.peek();
        self.at += usize::from(token.kind != Tok::End);
        token
    }

    #[inline]
    fn eat(&mut self, kind: Tok) -> bool {
        let found = self.kind() == kind;
        self.at += usize::from(found);
        found
    }

    fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        self.eat(Tok::Keyword(keyword))
    }

    /// The spelling of the next token, if it is an identifier or a keyword.
    fn word(&self) -> &'a str {
        match self.kind() {
            Tok::Ident | Tok::Keyword(_) => self.check.name(self.peek().symbol),
            _ => "",
        }
    }

    #[cold]
    fn expected(&mut self, what: &str) -> Reported {
        let token = self.peek();
        let spelling = self.check.session.symbols.spelling(token);
        let found = printable(&spelling[..spelling.len().min(40)]);
        let message = match (token.kind, spelling) {
            (Tok::End, _) => format!("expected {what}, but the input ends"),
            (Tok::Stray, [b'"' | b'\'', ..]) => "a quote is not closed".into(),
            _ => format!("expected {what}, not '{found}'"),
        };
        self.check.error(token.loc, message)
    }

    #[inline]
    fn expect(&mut self, kind: Tok) -> Result<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected_token(kind)) }
    }

    #[cold]
    fn expected_token(&mut self, kind: Tok) -> Reported {
        self.expected(&format!("'{}'", kind.punctuation().unwrap_or_default()))
    }

    /// A semicolon that is missing at the end of a line is reported there, and taken as read.
    fn semicolon(&mut self) -> Result<()> {
        if self.kind() != Tok::Semi && (self.peek().starts_line || self.kind() == Tok::RBrace) {
            self.check.error(self.tokens[self.at.saturating_sub(1)].loc, "expected ';' after this");
            return Ok(());
        }
        self.expect(Tok::Semi)
    }

    fn identifier(&mut self) -> Result<Token> {
        if self.kind() == Tok::Ident { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    /// Every cycle in the grammar passes through here.
    #[inline]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(self.check.session.nested_too_deeply(self.loc()));
        }
        self.depth += 1;
        let result = limits::with_stack(|| rule(self));
        self.depth -= 1;
        result
    }

    fn scoped<T>(&mut self, rule: impl FnOnce(&mut Self) -> T) -> T {
        self.check.enter_scope();
        let start = self.at;
        let result = rule(self);
        self.check.end_variables(self.loc());
        self.observe_scope(start);
        self.check.leave_scope();
        result
    }

    fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(Tok::LParen)?;
        let result = self.nested(rule)?;
        self.expect(Tok::RParen).map(|()| result)
    }

    /// Moves past the parenthesis that closes the one at `open`.
    fn skip_parentheses(&mut self, open: usize) -> Result<()> {
        let length = parenthesized_length(&self.tokens[open..]);
        self.at = open + length.ok_or_else(|| self.never_closed(open))?;
        Ok(())
    }

    /// The bracket at `open` takes the rest of the input, so there is nothing to go on with.
    fn never_closed(&mut self, open: usize) -> Reported {
        let Token { kind, loc, .. } = self.tokens[open];
        let bracket = kind.punctuation().unwrap_or_default();
        self.check.session.fatal(loc, format!("this '{bracket}' is never closed"))
    }

    /// Takes the `}` that ends a run of statements or members, which began at `open`.
    fn closing_brace(&mut self, open: usize) -> Result<()> {
        if self.eat(Tok::RBrace) { Ok(()) } else { Err(self.never_closed(open)) }
    }

    /// After an error, moves past the statement or declaration that began at `start`.
    fn skip_statement(&mut self, start: usize) {
        let (failed_at, mut braces) = (self.at, 0usize);
        (self.at, self.gaps) = (start, self.gaps + 1);
        while !self.is_at_end() && (braces > 0 || self.kind() != Tok::RBrace) {
            let kind = self.take().kind;
            braces = braces + usize::from(kind == Tok::LBrace) - usize::from(kind == Tok::RBrace);
            let continues = matches!(self.kind(), Tok::RParen | Tok::Comma | Tok::Semi);
            let ends = kind == Tok::Semi || (kind == Tok::RBrace && !continues);
            if braces == 0 && ends && self.at > failed_at && !self.eat_keyword(Keyword::Else) {
                break;
            }
        }
    }
}
