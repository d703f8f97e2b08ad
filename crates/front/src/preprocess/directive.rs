//! The directives, other than `#define`, `#include` and the expression of `#if`.

use super::Preprocessor;
use crate::literal;
use crate::session::{Result, printable};
use crate::source::Loc;
use crate::token::{Symbol, Tok, Token};
use crate::warning::Warning;

/// An `#if` whose `#endif` has not been met.
pub struct Conditional {
    pub loc: Loc,
    was_taken: bool,
    has_else: bool,
}

impl<'a> Preprocessor<'_, 'a> {
    pub(super) fn directive(&mut self) {
        let name = self.next_in_line();
        let depth = self.includers.len();
        let _ = self.carry_out(name);
        if self.includers.len() == depth {
            self.file.lexer.skip_line(self.session);
        }
    }

    fn carry_out(&mut self, name: Token) -> Result<()> {
        match self.word(name) {
            "define" => self.define()?,
            "undef" => self.undefine()?,
            "include" => self.include(name.loc)?,
            "if" | "ifdef" | "ifndef" => {
                let was_taken = self.test(name);
                let conditional = Conditional { loc: name.loc, was_taken, has_else: false };
                self.file.conditionals.push(conditional);
                if !was_taken {
                    self.skip_groups();
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                if !self.enters_branch(name)? {
                    self.skip_groups();
                }
            }
            "endif" => {
                let open = self.file.conditionals.pop();
                open.ok_or_else(|| self.session.error(name.loc, "#endif without #if"))?;
            }
            "pragma" => {
                let words = self.rest_of_line();
                self.pragma(&words, name.loc);
            }
            word @ ("error" | "warning") => {
                let text = printable(self.file.lexer.skip_line(self.session).trim_ascii());
                let message = format!("#{word} {text}");
                match word {
                    "error" => return Err(self.session.error(name.loc, message)),
                    _ => self.session.warning(Warning::Directive, name.loc, message),
                }
            }
            "line" => {
                let words = self.expanded_rest_of_line();
                self.renumber(&words, name.loc)?;
            }
            "ident" | "sccs" => {}
            _ if name.kind == Tok::End => {}
            _ if name.kind == Tok::Number => {
                let words = [vec![name], self.rest_of_line()].concat();
                self.renumber(&words, name.loc)?;
            }
            _ => return Err(self.session.error(name.loc, "invalid preprocessing directive")),
        }
        Ok(())
    }

    pub(super) fn next_in_line(&mut self) -> Token {
        self.file.lexer.next_in_line(self.session)
    }

    pub(super) fn rest_of_line(&mut self) -> Vec<Token> {
        let tokens = std::iter::repeat_with(|| self.next_in_line());
        let tokens: Vec<_> = tokens.take_while(|token| token.kind != Tok::End).collect();
        self.spend(tokens.len(), self.file.lexer.loc());
        tokens
    }

    pub(super) fn expanded_rest_of_line(&mut self) -> Vec<Token> {
        let (written, mut expanded) = (self.rest_of_line(), Vec::new());
        self.expand_apart(&written, &mut expanded);
        expanded
    }

    /// Evaluates the condition of the directive called `name`.
    fn test(&mut self, name: Token) -> bool {
        let wanted = match self.word(name) {
            "else" => return true,
            "if" | "elif" => return self.condition(name.loc).unwrap_or(false),
            word => word.ends_with("ifdef"),
        };
        self.macro_name().is_ok_and(|name| self.definition(name.symbol).is_some() == wanted)
    }

    /// Whether the group after this `#elif` or `#else` is the one to compile.
    fn enters_branch(&mut self, name: Token) -> Result<bool> {
        let word = self.word(name);
        let Some(mut open) = self.file.conditionals.pop() else {
            return Err(self.session.error(name.loc, format!("#{word} without #if")));
        };
        if open.has_else {
            self.session.error(name.loc, format!("#{word} after #else"));
        }
        let enters = !open.was_taken && self.test(name);
        open.has_else |= word == "else";
        open.was_taken |= enters;
        self.file.conditionals.push(open);
        Ok(enters)
    }

    /// Skips to the next group of the innermost conditional that is compiled, or to its end.
    fn skip_groups(&mut self) {
        let mut depth = 0usize;
        while self.file.lexer.skip_to_directive(self.session) {
            let name = self.next_in_line();
            match self.word(name) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "endif" => {
                    self.file.conditionals.pop();
                    return;
                }
                "elif" | "elifdef" | "elifndef" | "else"
                    if depth == 0 && self.enters_branch(name).unwrap_or(true) =>
                {
                    return;
                }
                _ => {}
            }
        }
    }

    fn renumber(&mut self, words: &[Token], loc: Loc) -> Result<()> {
        let number = words.first().filter(|word| word.kind == Tok::Number);
        let Some(number) = number.and_then(|n| self.session.symbols.name(n.symbol).parse().ok())
        else {
            return Err(self.session.error(loc, "#line needs a line number"));
        };
        let name = match words.get(1) {
            None => None,
            Some(&name) if name.kind == Tok::String => {
                let bytes = literal::string(self.session, name)?;
                Some(&*self.session.arena.alloc_str(&printable(&bytes)))
            }
            Some(other) => return Err(self.session.error(other.loc, "expected a file name")),
        };
        self.session.sources.renumber(self.file.lexer.loc().offset, number, name);
        Ok(())
    }

    /// `_Pragma ( string-literal )`
    pub(super) fn pragma_operator(&mut self, name: Token) {
        let operand = self.operand_tokens(name).unwrap_or_default();
        let mut expanded = Vec::new();
        self.expand_apart(&operand, &mut expanded);
        match expanded[..] {
            [string] if string.kind == Tok::String => {
                let text = literal::string(self.session, string).unwrap_or_default();
                let text = self.keep_made_text(&text, name.loc);
                let words = self.lex_text(text, name.loc);
                self.spend(words.len(), name.loc);
                self.pragma(&words, name.loc);
            }
            _ => drop(self.session.error(name.loc, "_Pragma takes one string literal")),
        }
    }

    /// `push`, `pop`, or `(ignored | warning | error) "-Wname"`
    fn diagnostic_pragma(&mut self, action: &str, option: &[Token], loc: Loc) {
        let mut warnings = self.session.warnings_at(loc);
        let quoted = option.first().map_or("", |option| self.session.symbols.name(option.symbol));
        match (action, quoted.trim_matches('"').strip_prefix("-W")) {
            ("push", _) => self.pushed_warnings.push(warnings),
            ("pop", _) => warnings = self.pushed_warnings.pop().unwrap_or(warnings),
            ("ignored", Some(name)) => _ = warnings.apply(&format!("-Wno-{name}")),
            ("error", Some(name)) => _ = warnings.apply(&format!("-Werror={name}")),
            ("warning", Some(name)) => {
                warnings.apply(&format!("-W{name}"));
                warnings.apply(&format!("-Wno-error={name}"));
            }
            _ => {}
        }
        self.session.choose_warnings(loc, warnings);
    }

    /// Carries out a pragma that concerns the preprocessor, and passes on any other.
    fn pragma(&mut self, words: &[Token], loc: Loc) {
        let Some(&first) = words.first() else { return };
        match (self.word(first), words) {
            ("once", _) => self.includes.mark_once(self.file.path),
            (word @ ("push_macro" | "pop_macro"), [_, _, name, _]) if name.kind == Tok::String => {
                let quoted = self.session.symbols.bytes(name.symbol);
                let name = self.session.symbols.intern(&quoted[1..quoted.len() - 1]);
                let current = self.definition(name);
                let stack = self.pushed_macros.entry(name).or_default();
                if word == "push_macro" {
                    stack.push(current);
                } else if let Some(saved) = stack.pop() {
                    self.set_definition(name, saved);
                }
            }
            ("clang" | "GCC", &[_, word, action, ref option @ ..])
                if self.word(word) == "diagnostic" =>
            {
                self.diagnostic_pragma(self.word(action), option, loc);
            }
            (word, _) => {
                let mut tokens = vec![first];
                match word {
                    "unroll" | "pack" | "clang" => self.expand_apart(&words[1..], &mut tokens),
                    _ => tokens.extend_from_slice(&words[1..]),
                }
                tokens.push(Token::end(loc));
                let tokens = tokens.into_iter().map(|token| self.with_keyword(token));
                let tokens = self.session.arena.alloc_slice_fill_iter(tokens);
                self.pending.push(Token::new(Tok::Pragma, Symbol(self.pragmas.len() as u32), loc));
                self.pragmas.push(tokens);
            }
        }
    }
}
