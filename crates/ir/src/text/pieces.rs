//! Strings and lists, which LLVM's text form spells as ours does.

use std::fmt::{self, Display, Formatter, Write};

/// Any bytes as a string in quotes, for a name, metadata or assembly.
pub struct Quoted<T>(pub T);

impl<T: AsRef<[u8]>> Display for Quoted<T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_char('"')?;
        for &byte in self.0.as_ref() {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => out.write_char(byte.into())?,
                _ => write!(out, "\\{byte:02x}")?,
            }
        }
        out.write_char('"')
    }
}

/// Items with commas between them.
pub struct List<I>(pub I);

impl<I: IntoIterator<Item: Display> + Clone> Display for List<I> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (index, item) in self.0.clone().into_iter().enumerate() {
            write!(out, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_stays_text() {
        assert_eq!(Quoted("a\"\\\né").to_string(), r#""a\22\5c\0a\c3\a9""#);
    }
}
