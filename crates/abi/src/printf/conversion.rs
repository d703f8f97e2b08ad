//! The grammar of format strings.

/// Widths and precisions stop here, so that one conversion cannot ask for gigabytes.
const FIELD_LIMIT: usize = 32_767;

pub enum Piece<'a> {
    Text(&'a [u8]),
    /// A `%` that starts no conversion. It prints as itself.
    Invalid,
    /// A conversion and its source text.
    Conversion(Conversion, &'a [u8]),
}

#[derive(Default)]
pub struct Conversion {
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub precision: Option<usize>,
    pub lanes: usize,
    /// The integer size that the length modifier names.
    pub integer_size: usize,
    pub specifier: u8,
}

/// Splits a format string.
pub fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let (&first, mut rest) = format.split_first()?;
        if first != b'%' {
            let end = format.iter().position(|&byte| byte == b'%').unwrap_or(format.len());
            return format.split_off(..end).map(Piece::Text);
        }
        if let Some(conversion) = Conversion::take(&mut rest) {
            let source = format.split_off(..format.len() - rest.len())?;
            return Some(Piece::Conversion(conversion, source));
        }
        let after_escape = format.strip_prefix(b"%%");
        format = after_escape.unwrap_or(&format[1..]);
        Some(after_escape.map_or(Piece::Invalid, |_| Piece::Text(b"%")))
    })
}

fn take_prefix(rest: &mut &[u8], prefix: &str) -> bool {
    rest.strip_prefix(prefix.as_bytes()).map(|after| *rest = after).is_some()
}

fn take_number(rest: &mut &[u8]) -> usize {
    let mut number = 0;
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        number = (number * 10 + usize::from(digit - b'0')).min(FIELD_LIMIT);
        *rest = after;
    }
    number
}

impl Conversion {
    /// `flags [width] [.precision] [vN] [length] specifier`
    fn take(rest: &mut &[u8]) -> Option<Self> {
        let mut conversion = Self::default();
        loop {
            match rest.first()? {
                b'-' => conversion.left = true,
                b'+' => conversion.plus = true,
                b' ' => conversion.space = true,
                b'#' => conversion.alternate = true,
                b'0' => conversion.zero = true,
                _ => break,
            }
            rest.split_off_first();
        }
        conversion.width = take_number(rest);
        conversion.precision = take_prefix(rest, ".").then(|| take_number(rest));
        conversion.lanes = if take_prefix(rest, "v") { take_number(rest) } else { 1 };
        let lengths = [("hh", 1), ("hl", 4), ("h", 2), ("ll", 8), ("l", 8), ("z", 8), ("t", 8)];
        let length = lengths.into_iter().find(|(modifier, _)| take_prefix(rest, modifier));
        conversion.integer_size = length.map_or(4, |(_, size)| size);
        conversion.specifier = *rest.split_off_first()?;
        b"diouxXfFeEgGaAcsp".contains(&conversion.specifier).then_some(conversion)
    }

    /// Appends `prefix` and `body`, padded to the field width. Zeros go between the two.
    pub fn pad(&self, prefix: &str, body: &[u8], allow_zeros: bool, text: &mut Vec<u8>) {
        let padding = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.left, self.zero && allow_zeros) {
            (true, _) => (0, 0, padding),
            (false, true) => (0, padding, 0),
            (false, false) => (padding, 0, 0),
        };
        text.extend(std::iter::repeat_n(b' ', before));
        text.extend(prefix.bytes());
        text.extend(std::iter::repeat_n(b'0', zeros));
        text.extend(body);
        text.extend(std::iter::repeat_n(b' ', after));
    }
}
