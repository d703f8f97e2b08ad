//! Making and removing macros: `#define`, `#undef`, `-D` and `-U`.

use rustc_hash::FxHashMap;

use super::Preprocessor;
use super::expand::Computed;
use crate::options::MacroOption;
use crate::session::Result;
use crate::source::Loc;
use crate::token::{Symbol, Tok, Token, parenthesized_length};
use crate::warning::Warning;

#[derive(Default)]
pub struct Macro<'a> {
    /// Nowhere for a predefined macro.
    pub loc: Loc,
    pub params: Option<&'a [Symbol]>,
    pub is_variadic: bool,
    pub body: &'a [Token],
    /// If the macro uses `__VA_OPT__`, the body for a call with no variable arguments.
    pub short_body: Option<&'a [Token]>,
    /// Set for a macro whose value the preprocessor works out.
    pub computed: Option<Computed>,
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn apply_macro_options(&mut self) {
        for option in &self.session.dialect.options.macros {
            let (MacroOption::Define(text) | MacroOption::Undefine(text)) = option;
            let (name, body) = text.split_once('=').unwrap_or((text, "1"));
            let line = self.session.arena.alloc_str(&[name, " ", body].concat());
            self.file.lexer = self.open_text("<command line>", line.as_bytes());
            // Nothing can be done about a definition that is refused but to report it.
            let _ = match option {
                MacroOption::Define(_) => self.define(),
                MacroOption::Undefine(_) => self.undefine(),
            };
        }
    }

    pub(super) fn macro_name(&mut self) -> Result<Token> {
        let name = self.next_in_line();
        match self.word(name) {
            "" => Err(self.session.error(name.loc, "expected a macro name")),
            "defined" => Err(self.session.error(name.loc, "'defined' cannot name a macro")),
            _ => Ok(name),
        }
    }

    pub(super) fn undefine(&mut self) -> Result<()> {
        let name = self.macro_name()?;
        self.set_definition(name.symbol, None);
        Ok(())
    }

    pub(super) fn define(&mut self) -> Result<()> {
        let name = self.macro_name()?;
        let tokens = self.rest_of_line();
        let new = self.parse_definition(name.loc, &tokens)?;
        if let Some(old) = self.definition(name.symbol)
            && !is_same_definition(old, &new)
        {
            self.session.warning(
                Warning::MacroRedefined,
                name.loc,
                format!("macro '{}' is redefined", self.word(name)),
            );
            if old.loc != Loc::default() {
                self.session.note(old.loc, "the previous definition is here");
            }
        }
        self.set_definition(name.symbol, Some(self.session.arena.alloc(new)));
        Ok(())
    }

    /// Makes a macro of the tokens after its name.
    pub(super) fn parse_definition(&mut self, loc: Loc, tokens: &[Token]) -> Result<Macro<'a>> {
        if !tokens.first().is_some_and(|first| first.kind == Tok::LParen && !first.after_space) {
            return Ok(Macro { loc, body: self.body(tokens, None)?, ..Macro::default() });
        }
        let close = tokens.iter().position(|token| token.kind == Tok::RParen);
        let close = close.ok_or_else(|| self.session.error(loc, "missing ')' in macro"))?;
        let (list, rest) = (&tokens[1..close], &tokens[close + 1..]);
        let params = self.parameters(list, loc)?;
        let is_variadic = list.last().is_some_and(|last| last.kind == Tok::Ellipsis);
        let (body, short_body) = match params.last() {
            Some(&last) if is_variadic && rest.iter().any(|&token| self.is_va_opt(token)) => {
                let [full, short] = self.resolve_va_opt(rest, last)?;
                (self.body(&full, Some(params))?, Some(self.body(&short, Some(params))?))
            }
            _ => (self.body(rest, Some(params))?, None),
        };
        Ok(Macro { loc, params: Some(params), is_variadic, body, short_body, computed: None })
    }

    /// The names in `list`, which stood between a macro's parentheses.
    fn parameters(&mut self, list: &[Token], loc: Loc) -> Result<&'a [Symbol]> {
        let mut names = Vec::new();
        let mut params = list.split(|token| token.kind == Tok::Comma).peekable();
        while let Some(param) = params.next().filter(|_| !list.is_empty()) {
            let is_dots = |dots: &Token| dots.kind == Tok::Ellipsis;
            names.push(match (param, params.peek()) {
                ([name], _) if name.kind == Tok::Ident => name.symbol,
                ([name, dots], None) if name.kind == Tok::Ident && is_dots(dots) => name.symbol,
                ([dots], None) if is_dots(dots) => self.session.symbols.intern(b"__VA_ARGS__"),
                _ => return Err(self.session.error(loc, "invalid macro parameter list")),
            });
        }
        Ok(self.session.arena.alloc_slice_copy(&names))
    }

    /// `tokens`, with each parameter's name replaced by its position.
    fn body(&mut self, tokens: &[Token], params: Option<&[Symbol]>) -> Result<&'a [Token]> {
        let mut positions = FxHashMap::default();
        for (&name, position) in params.unwrap_or_default().iter().zip(0..) {
            if positions.insert(name, Symbol(position)).is_some() {
                let message =
                    format!("duplicate macro parameter '{}'", self.session.symbols.name(name));
                return Err(self.session.error(self.file.lexer.loc(), message));
            }
        }
        let body = self.session.arena.alloc_slice_copy(tokens);
        for token in body.iter_mut().filter(|token| token.kind == Tok::Ident) {
            if let Some(&position) = positions.get(&token.symbol) {
                (token.kind, token.symbol) = (Tok::Param, position);
            }
        }
        for (index, token) in body.iter().enumerate() {
            let next = body.get(index + 1).map(|next| next.kind);
            if token.kind == Tok::HashHash && (index == 0 || next.is_none()) {
                return Err(self.session.error(token.loc, "'##' cannot start or end a macro"));
            }
            if token.kind == Tok::Hash && params.is_some() && next != Some(Tok::Param) {
                return Err(self.session.error(token.loc, "'#' needs a macro parameter after it"));
            }
        }
        Ok(body)
    }

    fn is_va_opt(&self, token: Token) -> bool {
        self.word(token) == "__VA_OPT__"
    }

    /// `tokens` with the operand of each `__VA_OPT__(...)`, and without. There the parameter `rest`
    /// takes its place, as an empty operand for any `##` beside it.
    fn resolve_va_opt(&mut self, mut tokens: &[Token], rest: Symbol) -> Result<[Vec<Token>; 2]> {
        let (mut full, mut short) = (Vec::new(), Vec::new());
        while let Some((&token, after)) = tokens.split_first() {
            tokens = after;
            if !self.is_va_opt(token) {
                full.push(token);
                short.push(token);
                continue;
            }
            let Some(length) = parenthesized_length(after) else {
                return Err(self.session.error(token.loc, "'__VA_OPT__' needs parentheses"));
            };
            full.extend_from_slice(&after[1..length - 1]);
            short.push(Token { symbol: rest, ..token });
            tokens = &after[length..];
        }
        Ok([full, short])
    }
}

fn is_same_definition(old: &Macro, new: &Macro) -> bool {
    let same = |(index, (a, b)): (usize, (&Token, &Token))| {
        (a.kind, a.symbol) == (b.kind, b.symbol) && (index == 0 || a.after_space == b.after_space)
    };
    (old.params, old.is_variadic, old.computed) == (new.params, new.is_variadic, new.computed)
        && old.body.len() == new.body.len()
        && old.body.iter().zip(new.body).enumerate().all(same)
}
