//! Macro expansion: arguments, substitution, `#` and `##`.

use std::ops::Range;

use smallvec::SmallVec;

use super::define::Macro;
use super::lexer::Lexer;
use super::{Preprocessor, predefined};
use crate::limits;
use crate::session::{Result, printable};
use crate::source::Loc;
use crate::token::{Symbol, Tok, Token};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
pub enum Computed {
    #[strum(serialize = "__FILE__")]
    File,
    #[strum(serialize = "__LINE__")]
    Line,
    #[strum(serialize = "__COUNTER__")]
    Counter,
    #[strum(serialize = "__INCLUDE_LEVEL__")]
    IncludeLevel,
    #[strum(serialize = "_Pragma")]
    Pragma,
    #[strum(serialize = "defined")]
    Defined,
    #[strum(serialize = "__has_include")]
    HasInclude,
    #[strum(serialize = "__has_attribute", serialize = "__has_c_attribute")]
    HasAttribute,
    #[strum(serialize = "__has_builtin")]
    HasBuiltin,
    #[strum(serialize = "__has_feature", serialize = "__has_extension")]
    HasFeature,
}

#[derive(Clone, Copy, Default)]
pub struct MacroState<'a> {
    pub definition: Option<&'a Macro<'a>>,
    /// Predefined macros are looked up when their name is first met.
    is_known: bool,
    pub is_expanding: bool,
}

/// The arguments of one call: as written, and then those that have been expanded.
#[derive(Default)]
struct Arguments {
    tokens: Vec<Token>,
    written: SmallVec<[Range<usize>; 8]>,
    expanded: SmallVec<[Option<Range<usize>>; 8]>,
}

impl<'a> Preprocessor<'_, 'a> {
    #[inline]
    pub(super) fn definition(&mut self, name: Symbol) -> Option<&'a Macro<'a>> {
        match self.macros.get(name.index()) {
            Some(state) if state.is_known => state.definition,
            _ => self.look_up_predefined(name),
        }
    }

    pub(super) fn set_definition(&mut self, name: Symbol, definition: Option<&'a Macro<'a>>) {
        if name.index() >= self.macros.len() {
            self.macros.resize(self.session.symbols.count(), MacroState::default());
        }
        let state = &mut self.macros[name.index()];
        (state.definition, state.is_known) = (definition, true);
    }

    fn look_up_predefined(&mut self, symbol: Symbol) -> Option<&'a Macro<'a>> {
        let (name, arena) = (self.session.symbols.name(symbol), self.session.arena);
        let definition = if let Ok(computed) = name.parse() {
            Some(Macro { computed: Some(computed), ..Macro::default() })
        } else {
            predefined::definition(name, &self.session.dialect).and_then(|text| {
                let tokens = self.lex_text(arena.alloc_str(&text).as_bytes(), Loc::default());
                self.parse_definition(Loc::default(), &tokens).ok()
            })
        };
        let definition = definition.map(|definition| &*arena.alloc(definition));
        self.set_definition(symbol, definition);
        definition
    }

    #[inline]
    pub(super) fn next_expanded(&mut self) -> Token {
        loop {
            let mut token = self.next_raw();
            token.after_space |= std::mem::take(&mut self.owes_space);
            if token.kind != Tok::Ident || token.is_inert {
                return token;
            }
            match self.definition(token.symbol) {
                Some(definition) if self.expand(token, definition) => {}
                _ => return token,
            }
        }
    }

    /// Appends the full expansion of `tokens`, which cannot reach past their end, to `out`.
    pub(super) fn expand_apart(&mut self, tokens: &[Token], out: &mut Vec<Token>) {
        self.push_apart(tokens);
        self.drain_apart(out);
    }

    fn push_apart(&mut self, tokens: &[Token]) {
        let loc = tokens.last().map_or_else(Loc::default, |last| last.loc);
        self.pending.push(Token::end(loc));
        self.pending.extend(tokens.iter().rev());
        self.spend(tokens.len(), loc);
    }

    fn drain_apart(&mut self, out: &mut Vec<Token>) {
        self.depth += 1;
        limits::with_stack(|| {
            loop {
                let token = self.next_expanded();
                if token.kind == Tok::End {
                    break;
                }
                out.push(token);
            }
        });
        self.depth -= 1;
    }

    /// Counts `tokens` against the limits on the work that a program may cause.
    pub(super) fn spend(&mut self, tokens: usize, loc: Loc) {
        self.macro_tokens += tokens + 1;
        if self.macro_tokens - self.macro_tokens_at_call > limits::TOKENS_PER_MACRO_CALL {
            self.session.over_limit(loc, limits::TOKENS_PER_MACRO_CALL, "tokens in one macro call");
        } else if self.macro_tokens > limits::MACRO_TOKENS {
            self.session.over_limit(loc, limits::MACRO_TOKENS, "tokens in macros and directives");
        } else if self.depth > limits::NESTING {
            self.session.over_limit(loc, limits::NESTING, "nested macro arguments");
        }
    }

    /// Takes the next token if it is of this kind.
    pub(super) fn eat_raw(&mut self, kind: Tok) -> Option<Token> {
        let token = self.next_raw();
        if token.kind != kind {
            self.pending.push(token);
        }
        (token.kind == kind).then_some(token)
    }

    fn buffer(&mut self) -> Vec<Token> {
        self.spare_buffers.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut buffer: Vec<Token>) {
        buffer.clear();
        self.spare_buffers.push(buffer);
    }

    /// Puts the macro's replacement on the stack. Returns false if `name` is not a call after all.
    fn expand(&mut self, name: Token, definition: &'a Macro<'a>) -> bool {
        if let Some(computed) = definition.computed {
            return self.expand_computed(name, computed);
        }
        if definition.params.is_some() && self.eat_raw(Tok::LParen).is_none() {
            return false;
        }
        let mut arguments = Arguments { tokens: self.buffer(), ..Arguments::default() };
        let mut result = self.buffer();
        if definition.params.is_none()
            || self.collect_arguments(name, definition, &mut arguments).is_ok()
        {
            self.substitute(name, definition, &mut arguments, &mut result);
        }
        match result.first_mut() {
            Some(first) => first.after_space = name.after_space,
            None => self.owes_space = name.after_space,
        }
        self.macros[name.symbol.index()].is_expanding = true;
        self.pending.push(Token { kind: Tok::MacroEnd, ..name });
        self.pending.extend(result.iter().rev());
        self.recycle(result);
        self.recycle(arguments.tokens);
        true
    }

    fn collect_arguments(
        &mut self,
        name: Token,
        definition: &Macro,
        Arguments { tokens, written, expanded }: &mut Arguments,
    ) -> Result<()> {
        let wanted = definition.params.map_or(0, <[_]>::len);
        let (mut start, mut depth) = (0, 0usize);
        loop {
            let token = self.next_raw();
            match token.kind {
                Tok::End => {
                    self.pending.push(token);
                    let message = format!("unterminated call of macro '{}'", self.word(name));
                    return Err(self.session.error(name.loc, message));
                }
                Tok::RParen if depth == 0 => break,
                Tok::Comma
                    if depth == 0 && !(definition.is_variadic && written.len() + 1 == wanted) =>
                {
                    written.push(start..tokens.len());
                    start = tokens.len();
                    continue;
                }
                Tok::LParen => depth += 1,
                Tok::RParen => depth -= 1,
                _ => {}
            }
            tokens.push(token);
        }
        if wanted > 0 || !tokens.is_empty() || !written.is_empty() {
            written.push(start..tokens.len());
        }
        if definition.is_variadic && written.len() + 1 == wanted {
            written.push(0..0);
        }
        if written.len() != wanted {
            let (word, given) = (self.word(name), written.len());
            let message = format!("macro '{word}' takes {wanted} arguments, but was given {given}");
            let reported = self.session.error(name.loc, message);
            self.session.note(definition.loc, "it is defined here");
            return Err(reported);
        }
        expanded.resize(wanted, None);
        Ok(())
    }

    fn expanded_argument(&mut self, arguments: &mut Arguments, index: usize) -> Range<usize> {
        if let Some(range) = &arguments.expanded[index] {
            return range.clone();
        }
        let mut range = arguments.written[index].clone();
        let written = &arguments.tokens[range.clone()];
        if written.iter().any(|t| t.kind == Tok::Ident && self.definition(t.symbol).is_some()) {
            self.push_apart(written);
            range.start = arguments.tokens.len();
            self.drain_apart(&mut arguments.tokens);
            range.end = arguments.tokens.len();
        }
        arguments.expanded[index] = Some(range.clone());
        range
    }

    fn substitute(
        &mut self,
        name: Token,
        definition: &Macro,
        arguments: &mut Arguments,
        out: &mut Vec<Token>,
    ) {
        let expansion = self.session.sources.add_expansion(name.symbol, name.loc);
        let is_predefined = definition.loc == Loc::default();
        let has_no_rest = |_: &_| {
            let rest = arguments.written.len() - 1;
            self.expanded_argument(arguments, rest).is_empty()
        };
        let body = definition.short_body.filter(has_no_rest).unwrap_or(definition.body);
        self.spend(body.len(), name.loc);
        // Where the left operand of a `##` would start; it is empty if `out` ends there.
        let mut operand = 0;
        let (mut next, mut pastes) = (0, false);
        while next < body.len() && !self.session.is_stopped {
            let mut token = body[next];
            token.loc = if is_predefined { name.loc } else { Loc { expansion, ..token.loc } };
            next += 1;
            let start = out.len();
            match token.kind {
                Tok::HashHash => {
                    pastes = true;
                    continue;
                }
                Tok::Hash if definition.params.is_some() => {
                    let range = arguments.written[body[next].symbol.index()].clone();
                    out.push(self.stringify(&arguments.tokens[range], token.loc));
                    next += 1;
                }
                Tok::Param => {
                    let index = token.symbol.index();
                    let before_paste = body.get(next).is_some_and(|t| t.kind == Tok::HashHash);
                    let range = match pastes || before_paste {
                        true => arguments.written[index].clone(),
                        false => self.expanded_argument(arguments, index),
                    };
                    // GNU: `, ## __VA_ARGS__` pastes nothing, and drops a comma that ends a list.
                    let is_rest = definition.is_variadic && index + 1 == arguments.written.len();
                    if pastes && is_rest && start > operand && out[start - 1].kind == Tok::Comma {
                        pastes = false;
                        out.truncate(start - usize::from(range.is_empty()));
                    }
                    self.spend(range.len(), name.loc);
                    out.extend_from_slice(&arguments.tokens[range]);
                }
                _ => out.push(token),
            }
            if let Some(first) = out.get_mut(start) {
                first.after_space = token.after_space;
            }
            if !std::mem::take(&mut pastes) {
                operand = start.min(out.len());
            } else if operand < start
                && start < out.len()
                && let Some(pasted) = self.paste(out[start - 1], out[start], token.loc)
            {
                out[start - 1] = pasted;
                out.remove(start);
            }
        }
    }

    fn paste(&mut self, left: Token, right: Token, loc: Loc) -> Option<Token> {
        let symbols = &self.session.symbols;
        let text = [symbols.spelling(left), symbols.spelling(right)].concat();
        if !text.starts_with(b"/*") {
            let mut lexer = Lexer::new(self.keep_made_text(&text, loc), 0);
            let Token { kind, symbol, .. } = lexer.next(self.session);
            if lexer.is_finished() && kind != Tok::End {
                return Some(Token {
                    after_space: left.after_space,
                    ..Token::new(kind, symbol, loc)
                });
            }
        }
        self.session.error(loc, format!("pasting gives '{}', not one token", printable(&text)));
        None
    }

    fn stringify(&mut self, tokens: &[Token], loc: Loc) -> Token {
        let mut text = vec![b'"'];
        for (index, &token) in tokens.iter().enumerate() {
            if index > 0 && token.after_space {
                text.push(b' ');
            }
            let spelling = self.session.symbols.spelling(token);
            match token.kind {
                Tok::String | Tok::Char => push_escaped(&mut text, spelling),
                _ => text.extend_from_slice(spelling),
            }
            if text.len() > limits::PASTED_BYTES {
                break;
            }
        }
        text.push(b'"');
        self.make_token(Tok::String, &text, loc)
    }

    fn expand_computed(&mut self, name: Token, computed: Computed) -> bool {
        let position = || self.session.sources.position(self.session.sources.root(name.loc));
        let number = match computed {
            Computed::Defined if !self.in_condition => return false,
            Computed::File => {
                let text = string_literal(position().map_or("", |position| position.file));
                let token = self.make_token(Tok::String, &text, name.loc);
                self.pending.push(Token { after_space: name.after_space, ..token });
                return true;
            }
            Computed::Pragma => {
                self.pragma_operator(name);
                return true;
            }
            Computed::Line => position().map_or(0, |position| position.line),
            Computed::Counter => {
                self.counter += 1;
                self.counter - 1
            }
            Computed::IncludeLevel => self.includers.len() as u32,
            query => self.answer_query(name, query).unwrap_or(false).into(),
        };
        let token = self.make_token(Tok::Number, number.to_string().as_bytes(), name.loc);
        self.pending.push(Token { after_space: name.after_space, ..token });
        true
    }
}

fn push_escaped(out: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            _ => out.push(byte),
        }
    }
}

pub fn string_literal(text: &str) -> Vec<u8> {
    let mut literal = vec![b'"'];
    push_escaped(&mut literal, text.as_bytes());
    literal.push(b'"');
    literal
}
