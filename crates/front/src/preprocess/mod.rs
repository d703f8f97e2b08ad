//! The C99 preprocessor, with the GNU extensions that OpenCL programs use.
//!
//! Tokens waiting to be scanned again lie on one stack, in reverse order. A [`Tok::MacroEnd`]
//! under each expansion says when its macro may expand again.

mod condition;
mod define;
mod directive;
mod expand;
mod include;
mod lexer;
mod predefined;
mod print;

use std::path::Path;

use rustc_hash::FxHashMap;

pub use self::define::Macro;
use self::directive::Conditional;
use self::expand::MacroState;
use self::include::Includes;
use self::lexer::Lexer;
pub use self::print::print;
use crate::limits;
use crate::options::Source;
use crate::session::Session;
use crate::source::Loc;
use crate::token::{Keyword, Symbol, Tok, Token};
use crate::warning::Warnings;

/// The words after `#pragma`, which end with [`Tok::End`].
#[derive(Clone, Copy)]
pub struct Pragma<'a> {
    /// The index of the token that follows it.
    pub before: usize,
    pub tokens: &'a [Token],
}

pub struct Preprocessed<'a> {
    /// Ends with [`Tok::End`].
    pub tokens: Vec<Token>,
    pub pragmas: Vec<Pragma<'a>>,
}

struct OpenFile<'a> {
    lexer: Lexer<'a>,
    path: &'a Path,
    conditionals: Vec<Conditional>,
}

struct Preprocessor<'s, 'a> {
    session: &'s mut Session<'a>,
    file: OpenFile<'a>,
    includers: Vec<OpenFile<'a>>,
    includes: Includes<'a>,
    /// Indexed by symbol.
    macros: Vec<MacroState<'a>>,
    pushed_macros: FxHashMap<Symbol, Vec<Option<&'a Macro<'a>>>>,
    pushed_warnings: Vec<Warnings>,
    pending: Vec<Token>,
    spare_buffers: Vec<Vec<Token>>,
    pragmas: Vec<&'a [Token]>,
    in_condition: bool,
    /// Set when a macro that followed white space expanded to nothing.
    owes_space: bool,
    counter: u32,
    depth: u32,
    macro_tokens: usize,
    /// `macro_tokens` when the last token was read from a file.
    macro_tokens_at_call: usize,
    pasted_bytes: usize,
}

pub fn run<'a>(session: &mut Session<'a>, source: Source<'a>) -> Preprocessed<'a> {
    Preprocessor::new(session, source).collect(source.text.len())
}

/// The macros that are defined at the end of the source, with those of `words` that are predefined.
pub fn macros<'a>(
    session: &mut Session<'a>,
    source: Source<'a>,
    words: &'a [String],
) -> Vec<(Symbol, &'a Macro<'a>)> {
    let mut preprocessor = Preprocessor::new(session, source);
    while preprocessor.next_expanded().kind != Tok::End {}
    for word in words {
        let name = preprocessor.session.symbols.intern(word.as_bytes());
        preprocessor.definition(name);
    }
    let states = preprocessor.macros.iter().zip(0..);
    states.filter_map(|(state, index)| Some((Symbol(index), state.definition?))).collect()
}

impl<'s, 'a> Preprocessor<'s, 'a> {
    fn new(session: &'s mut Session<'a>, source: Source<'a>) -> Self {
        let path = Path::new(source.name);
        let mut preprocessor = Self {
            session,
            file: OpenFile { lexer: Lexer::new(b"", 0), path, conditionals: Vec::new() },
            includers: Vec::new(),
            includes: Includes::default(),
            macros: Vec::new(),
            pushed_macros: FxHashMap::default(),
            pushed_warnings: Vec::new(),
            pending: Vec::new(),
            spare_buffers: Vec::new(),
            pragmas: Vec::new(),
            in_condition: false,
            owes_space: false,
            counter: 0,
            depth: 0,
            macro_tokens: 0,
            macro_tokens_at_call: 0,
            pasted_bytes: 0,
        };
        preprocessor.apply_macro_options();
        preprocessor.file.lexer = preprocessor.open_text(source.name, source.text);
        preprocessor
    }

    fn collect(mut self, source_bytes: usize) -> Preprocessed<'a> {
        let mut tokens = Vec::with_capacity(source_bytes.min(limits::TOKENS) / 3 + 16);
        let mut pragmas = Vec::new();
        loop {
            let token = self.next_expanded();
            if token.kind == Tok::Pragma {
                let words = self.pragmas[token.symbol.index()];
                pragmas.push(Pragma { before: tokens.len(), tokens: words });
                continue;
            }
            tokens.push(self.with_keyword(token));
            if token.kind == Tok::End {
                return Preprocessed { tokens, pragmas };
            }
            if tokens.len() > limits::TOKENS {
                self.session.over_limit(token.loc, limits::TOKENS, "tokens after preprocessing");
            }
        }
    }

    #[inline]
    fn with_keyword(&self, mut token: Token) -> Token {
        if token.kind == Tok::Ident
            && let Some(keyword) = self.session.symbols.keyword(token.symbol)
            && (keyword != Keyword::Pipe || self.session.dialect.version >= 200)
        {
            token.kind = Tok::Keyword(keyword);
        }
        token
    }

    /// The next token before macro expansion, with directives carried out.
    #[inline]
    fn next_raw(&mut self) -> Token {
        loop {
            if self.session.is_stopped {
                return Token::end(Loc::default());
            }
            if let Some(mut token) = self.pending.pop() {
                match token.kind {
                    Tok::MacroEnd => {
                        self.macros[token.symbol.index()].is_expanding = false;
                        continue;
                    }
                    Tok::Ident => {
                        let state = self.macros.get(token.symbol.index());
                        token.is_inert |= state.is_some_and(|state| state.is_expanding);
                    }
                    _ => {}
                }
                return token;
            }
            self.macro_tokens_at_call = self.macro_tokens;
            let token = self.file.lexer.next(self.session);
            match token.kind {
                Tok::Hash if token.starts_line => self.directive(),
                Tok::End if self.close_file() => {}
                _ => return token,
            }
        }
    }

    /// Returns whether there is a file to go back to.
    fn close_file(&mut self) -> bool {
        for open in std::mem::take(&mut self.file.conditionals) {
            self.session.error(open.loc, "unterminated conditional directive");
        }
        let Some(includer) = self.includers.pop() else { return false };
        self.go_on_in(includer);
        true
    }

    /// Returns the file that was being read.
    fn go_on_in(&mut self, file: OpenFile<'a>) -> OpenFile<'a> {
        let warnings = self.session.warnings_at(self.file.lexer.loc());
        self.session.choose_warnings(file.lexer.loc(), warnings);
        std::mem::replace(&mut self.file, file)
    }

    /// The tokens of `text`, all placed at `loc`.
    fn lex_text(&mut self, text: &'a [u8], loc: Loc) -> Vec<Token> {
        let mut lexer = Lexer::new(text, 0);
        std::iter::repeat_with(|| Token { loc, starts_line: false, ..lexer.next(self.session) })
            .take_while(|token| token.kind != Tok::End)
            .collect()
    }

    fn make_token(&mut self, kind: Tok, text: &[u8], loc: Loc) -> Token {
        let text = self.keep_made_text(text, loc);
        Token::new(kind, self.session.symbols.intern(text), loc)
    }

    fn keep_made_text(&mut self, text: &[u8], loc: Loc) -> &'a [u8] {
        self.pasted_bytes += text.len();
        if self.pasted_bytes > limits::PASTED_BYTES {
            self.session.over_limit(loc, limits::PASTED_BYTES, "bytes made by '#' and '##'");
        }
        self.session.arena.alloc_slice_copy(text)
    }

    fn word(&self, token: Token) -> &'a str {
        if token.kind == Tok::Ident { self.session.symbols.name(token.symbol) } else { "" }
    }
}
