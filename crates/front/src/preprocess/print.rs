//! Preprocessed tokens as text that compiles to the same program.

use super::Preprocessed;
use super::expand::string_literal;
use crate::session::Session;
use crate::token::{Tok, Token};

/// A gap of more lines than this is bridged by a line marker.
const MOST_BLANK_LINES: u32 = 8;

pub fn print(session: &Session, preprocessed: &Preprocessed) -> Vec<u8> {
    let mut printer = Printer { session, out: Vec::new(), file: "", line: 0, previous: None };
    let mut pragmas = preprocessed.pragmas.iter().peekable();
    for (index, &token) in preprocessed.tokens.iter().enumerate() {
        while let Some(pragma) = pragmas.next_if(|pragma| pragma.before == index) {
            printer.end_line();
            printer.move_to(pragma.tokens[0]);
            printer.out.extend(b"#pragma ");
            for &word in pragma.tokens {
                printer.write(word);
            }
            printer.end_line();
        }
        if token.kind != Tok::End {
            printer.move_to(token);
            printer.write(token);
        }
    }
    printer.end_line();
    printer.out
}

struct Printer<'p, 'a> {
    session: &'p Session<'a>,
    out: Vec<u8>,
    file: &'a str,
    line: u32,
    /// The last token on the current line.
    previous: Option<Token>,
}

impl Printer<'_, '_> {
    fn end_line(&mut self) {
        if self.previous.take().is_some() {
            self.out.push(b'\n');
            self.line = self.line.wrapping_add(1);
        }
    }

    fn move_to(&mut self, token: Token) {
        let sources = &self.session.sources;
        let Some(position) = sources.position(sources.root(token.loc)) else { return };
        let gap = i64::from(position.line) - i64::from(self.line);
        // The arguments of a macro call that spans lines come out of order.
        if position.file == self.file && self.previous.is_some() && (-8..=0).contains(&gap) {
            return;
        }
        if position.file == self.file && (0..=MOST_BLANK_LINES.into()).contains(&gap) {
            self.out.extend(std::iter::repeat_n(b'\n', gap as usize));
        } else {
            self.end_line();
            self.out.extend(format!("# {} ", position.line).bytes());
            self.out.extend(string_literal(position.file));
            self.out.push(b'\n');
        }
        (self.file, self.line, self.previous) = (position.file, position.line, None);
        self.out.extend(position.rest.iter().take(80).take_while(|&&b| b == b' ' || b == b'\t'));
    }

    fn write(&mut self, token: Token) {
        if token.kind == Tok::End {
            return;
        }
        if self.previous.is_some_and(|before| token.after_space || could_merge(before, token)) {
            self.out.push(b' ');
        }
        self.out.extend(self.session.symbols.spelling(token));
        self.previous = Some(token);
    }
}

/// Errs on the side of a space.
fn could_merge(left: Token, right: Token) -> bool {
    use Tok::*;
    let stands_alone = |kind| {
        matches!(kind, LParen | RParen | LBracket | RBracket | LBrace | RBrace | Comma | Semi)
    };
    match (left.kind, right.kind) {
        (left, right) if stands_alone(left) || stands_alone(right) => false,
        (Number, _) | (Dot, Number) => true,
        (left, right) => left.punctuation().is_some() == right.punctuation().is_some(),
    }
}
