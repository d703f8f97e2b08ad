//! Reads the words, marks and strings of one line.

use std::str::FromStr;

use super::spelling::is_word_byte;

pub type Result<T> = std::result::Result<T, String>;

/// Always stands at the start of a token, or at the end of the line.
#[derive(Clone, Copy)]
pub struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    pub fn new(line: &'t str) -> Self {
        let blanks =
            line.bytes().take_while(|&byte| byte == b',' || byte.is_ascii_whitespace()).count();
        let rest = &line[blanks..];
        Self(if rest.starts_with(';') { "" } else { rest })
    }

    fn advance(&mut self, bytes: usize) {
        *self = Self::new(&self.0[bytes..]);
    }

    pub fn expected<T>(self, what: &str) -> Result<T> {
        let found: String = self.0.chars().take(24).collect();
        Err(if found.is_empty() {
            format!("expected {what}")
        } else {
            format!("expected {what} at `{found}`")
        })
    }

    pub fn is_at_end(self) -> bool {
        self.0.is_empty()
    }

    pub fn end(self) -> Result<()> {
        if self.is_at_end() { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn sees(self, mark: &str) -> bool {
        self.0.starts_with(mark)
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let found = self.sees(mark);
        if found {
            self.advance(mark.len());
        }
        found
    }

    pub fn mark(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    /// The next word, which is empty if something else comes next.
    pub fn peek(self) -> &'t str {
        &self.0[..self.0.bytes().take_while(|&byte| is_word_byte(byte)).count()]
    }

    pub fn word(&mut self) -> Result<&'t str> {
        match self.peek() {
            "" => self.expected("a word"),
            word => {
                self.advance(word.len());
                Ok(word)
            }
        }
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek() == word && self.eat(word)
    }

    /// Takes the next word if it spells a `T`.
    pub fn optional<T: FromStr>(&mut self) -> Option<T> {
        let word = self.peek();
        word.parse().ok().inspect(|_| self.advance(word.len()))
    }

    pub fn parse<T: FromStr>(&mut self) -> Result<T> {
        match self.optional() {
            Some(item) => Ok(item),
            None => {
                self.expected(std::any::type_name::<T>().rsplit(':').next().unwrap_or_default())
            }
        }
    }

    /// The `T` after the word `key`.
    pub fn field<T: FromStr>(&mut self, key: &str) -> Result<T> {
        self.mark(key)?;
        self.parse()
    }

    /// Takes the words that name flags of `F`.
    pub fn flags<F: bitflags::Flags>(&mut self) -> F {
        let mut flags = F::empty();
        while let Some(flag) =
            F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(self.peek()))
        {
            flags.insert(F::from_bits_retain(flag.value().bits()));
            self.advance(flag.name().len());
        }
        flags
    }

    pub fn parenthesized<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.mark("(")?;
        let item = inside(self)?;
        self.mark(")")?;
        Ok(item)
    }

    /// Items up to and including the mark `close`.
    pub fn until<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A quoted string, in which `\` and two hex digits stand for a byte.
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let Some((quoted, _)) = self.0.strip_prefix('"').and_then(|rest| rest.split_once('"'))
        else {
            return self.expected("a string");
        };
        let mut pieces = quoted.split('\\');
        let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
        for piece in pieces {
            let Some(byte) = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok())
            else {
                return self.expected("two hex digits after each `\\`");
            };
            bytes.push(byte);
            bytes.extend_from_slice(&piece.as_bytes()[2..]);
        }
        self.advance(quoted.len() + 2);
        Ok(bytes)
    }

    pub fn string(&mut self) -> Result<String> {
        String::from_utf8(self.bytes()?).map_err(|error| error.to_string())
    }

    /// The string after the word `key`, if that comes next.
    pub fn labelled(&mut self, key: &str) -> Result<String> {
        let mut ahead = *self;
        if !ahead.eat_word(key) || !ahead.sees("\"") {
            return Ok(String::new());
        }
        *self = ahead;
        self.string()
    }

    /// A symbol's name, and its number among those of that name.
    pub fn symbol(&mut self) -> Result<(String, u32)> {
        self.mark("@")?;
        let name = if self.sees("\"") { self.string()? } else { self.word()?.to_owned() };
        Ok((name, if self.eat("#") { self.parse()? } else { 0 }))
    }
}
