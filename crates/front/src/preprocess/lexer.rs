//! Bytes to preprocessing tokens.

use crate::session::Session;
use crate::source::Loc;
use crate::token::{Symbol, Tok, Token};

const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    /// The offset of `text` in the source map.
    base: u32,
    starts_line: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], base: u32) -> Self {
        Self { text, at: 0, base, starts_line: true }
    }

    pub fn loc(&self) -> Loc {
        Loc::at(self.base + self.at as u32)
    }

    pub fn is_finished(&self) -> bool {
        self.at == self.text.len()
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    #[inline]
    pub fn next(&mut self, session: &mut Session<'a>) -> Token {
        self.lex::<false>(session)
    }

    /// The next token of a directive, or [`Tok::End`] at the end of its line.
    pub fn next_in_line(&mut self, session: &mut Session<'a>) -> Token {
        self.lex::<true>(session)
    }

    fn lex<const IN_LINE: bool>(&mut self, session: &mut Session<'a>) -> Token {
        let before = self.at;
        self.skip_blanks::<IN_LINE>(session);
        let (start, loc, rest) = (self.at, self.loc(), self.rest());
        let (kind, length) = match rest {
            [] | [b'\n', ..] => return Token::end(loc),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Tok::Number, number_length(rest)),
            [b'"' | b'\'', ..] => quoted(rest, 0),
            [b'L', b'\'', ..] => quoted(rest, 1),
            [first, ..] if IS_WORD[*first as usize] || !first.is_ascii() => {
                match word_length(rest) {
                    0 => (Tok::Stray, first_char(rest).map_or(1, char::len_utf8)),
                    length => (Tok::Ident, length),
                }
            }
            _ => punctuator(rest),
        };
        self.at += length;
        let symbol = match kind {
            Tok::Ident | Tok::Number | Tok::Char | Tok::String | Tok::Stray => {
                session.symbols.intern(&rest[..length])
            }
            _ => Symbol::EMPTY,
        };
        let starts_line = std::mem::take(&mut self.starts_line);
        Token { kind, after_space: start > before, starts_line, is_inert: false, symbol, loc }
    }

    #[inline]
    fn skip_blanks<const IN_LINE: bool>(&mut self, session: &mut Session<'a>) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c' | 0, ..] => self.at += 1,
                [b'\n', ..] if !IN_LINE => (self.at, self.starts_line) = (self.at + 1, true),
                [b'/', b'/' | b'*', ..] => self.skip_comment(session),
                rest @ [0x80..=0xff, ..] => match first_char(rest) {
                    Some(c) if c.is_whitespace() || c == '\u{feff}' => self.at += c.len_utf8(),
                    _ => return,
                },
                _ => return,
            }
        }
    }

    fn skip_comment(&mut self, session: &mut Session<'a>) {
        let rest = self.rest();
        self.at += if rest[1] == b'/' {
            memchr::memchr(b'\n', rest).unwrap_or(rest.len())
        } else if let Some(slash) =
            memchr::memchr_iter(b'/', rest).find(|&slash| slash > 2 && rest[slash - 1] == b'*')
        {
            slash + 1
        } else {
            session.error(self.loc(), "unterminated /* comment");
            rest.len()
        };
    }

    /// Moves to the end of the line without making tokens, and returns the text passed.
    pub fn skip_line(&mut self, session: &mut Session<'a>) -> &'a [u8] {
        let start = self.at;
        loop {
            let rest = self.rest();
            let plain = rest.iter().position(|byte| matches!(byte, b'\n' | b'/' | b'"' | b'\''));
            self.at += plain.unwrap_or(rest.len());
            match self.rest() {
                [] | [b'\n', ..] => return &self.text[start..self.at],
                [b'/', b'/' | b'*', ..] => self.skip_comment(session),
                [b'/', ..] => self.at += 1,
                quote => self.at += quoted(quote, 0).1,
            }
        }
    }

    /// Moves past the `#` of the next directive, if the file has another.
    pub fn skip_to_directive(&mut self, session: &mut Session<'a>) -> bool {
        loop {
            self.skip_line(session);
            self.skip_blanks::<false>(session);
            match self.rest() {
                [] => return false,
                [b'#' | b'%', ..] if self.next(session).kind == Tok::Hash => return true,
                _ => {}
            }
        }
    }

    /// Reads `<name>` if it comes next on the line. A header name is not made of tokens.
    pub fn angled_name(&mut self, session: &mut Session<'a>) -> Option<&'a [u8]> {
        self.skip_blanks::<true>(session);
        let rest = self.rest().strip_prefix(b"<")?;
        let end = memchr::memchr2(b'>', b'\n', rest).filter(|&end| rest[end] == b'>')?;
        self.at += end + 2;
        Some(&rest[..end])
    }
}

fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

#[inline]
fn word_length(text: &[u8]) -> usize {
    let mut length = 0;
    loop {
        length += text[length..].iter().take_while(|&&byte| IS_WORD[byte as usize]).count();
        if text.get(length).is_none_or(u8::is_ascii) {
            return length;
        }
        match first_char(&text[length..]) {
            Some(letter) if letter.is_alphanumeric() => length += letter.len_utf8(),
            _ => return length,
        }
    }
}

fn number_length(text: &[u8]) -> usize {
    let continues = |pair: &&[u8]| match pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] | [_, b'.'] => true,
        _ => IS_WORD[pair[1] as usize],
    };
    1 + text.windows(2).take_while(continues).count()
}

/// A literal whose opening quote is at `open`. One that is not closed takes the rest of the line.
fn quoted(text: &[u8], open: usize) -> (Tok, usize) {
    let mut at = open + 1;
    loop {
        match text[at..] {
            [] | [b'\n', ..] => return (Tok::Stray, at),
            [b'\\', escaped, ..] if escaped != b'\n' => at += 2,
            [close, ..] if close == text[open] => {
                return (if close == b'"' { Tok::String } else { Tok::Char }, at + 1);
            }
            _ => at += 1,
        }
    }
}

fn punctuator(text: &[u8]) -> (Tok, usize) {
    use Tok::*;
    match text {
        [b'%', b':', b'%', b':', ..] => (HashHash, 4),
        [b'.', b'.', b'.', ..] => (Ellipsis, 3),
        [b'<', b'<', b'=', ..] => (ShlEq, 3),
        [b'>', b'>', b'=', ..] => (ShrEq, 3),
        [b'-', b'>', ..] => (Arrow, 2),
        [b'+', b'+', ..] => (PlusPlus, 2),
        [b'-', b'-', ..] => (MinusMinus, 2),
        [b'<', b'<', ..] => (Shl, 2),
        [b'>', b'>', ..] => (Shr, 2),
        [b'<', b'=', ..] => (Le, 2),
        [b'>', b'=', ..] => (Ge, 2),
        [b'=', b'=', ..] => (EqEq, 2),
        [b'!', b'=', ..] => (Ne, 2),
        [b'&', b'&', ..] => (AmpAmp, 2),
        [b'|', b'|', ..] => (BarBar, 2),
        [b'+', b'=', ..] => (PlusEq, 2),
        [b'-', b'=', ..] => (MinusEq, 2),
        [b'*', b'=', ..] => (StarEq, 2),
        [b'/', b'=', ..] => (SlashEq, 2),
        [b'%', b'=', ..] => (PercentEq, 2),
        [b'&', b'=', ..] => (AmpEq, 2),
        [b'|', b'=', ..] => (BarEq, 2),
        [b'^', b'=', ..] => (CaretEq, 2),
        [b'#', b'#', ..] => (HashHash, 2),
        [b'<', b':', ..] => (LBracket, 2),
        [b':', b'>', ..] => (RBracket, 2),
        [b'<', b'%', ..] => (LBrace, 2),
        [b'%', b'>', ..] => (RBrace, 2),
        [b'%', b':', ..] => (Hash, 2),
        _ => (single_punctuator(text[0]), 1),
    }
}

fn single_punctuator(byte: u8) -> Tok {
    use Tok::*;
    match byte {
        b'(' => LParen,
        b')' => RParen,
        b'[' => LBracket,
        b']' => RBracket,
        b'{' => LBrace,
        b'}' => RBrace,
        b'.' => Dot,
        b',' => Comma,
        b';' => Semi,
        b':' => Colon,
        b'?' => Question,
        b'+' => Plus,
        b'-' => Minus,
        b'*' => Star,
        b'/' => Slash,
        b'%' => Percent,
        b'&' => Amp,
        b'|' => Bar,
        b'^' => Caret,
        b'~' => Tilde,
        b'!' => Bang,
        b'<' => Lt,
        b'>' => Gt,
        b'=' => Eq,
        b'#' => Hash,
        _ => Stray,
    }
}
