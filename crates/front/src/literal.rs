//! The values of number, character and string tokens.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::arith::Arith;
use crate::session::{Result, Session};
use crate::token::Token;

pub enum Number<'a> {
    Integer {
        value: u64,
        is_unsigned: bool,
        longs: usize,
        is_decimal: bool,
    },
    /// `digits` is well formed and has no suffix; `suffix` is the type that the suffix names.
    Float {
        digits: &'a str,
        suffix: Option<Arith>,
    },
}

pub fn number<'a>(session: &mut Session<'a>, token: Token) -> Result<Number<'a>> {
    let text = session.symbols.name(token.symbol);
    parse_number(text).map_err(|problem| session.error(token.loc, format!("{problem} '{text}'")))
}

fn parse_number(text: &str) -> std::result::Result<Number<'_>, &'static str> {
    let bytes = text.as_bytes();
    let (radix, start) = match bytes {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        _ => (10, 0),
    };
    let digits_end = |from: usize, radix| {
        from + bytes[from..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
    };
    let whole = digits_end(start, radix);
    let has_point = bytes.get(whole) == Some(&b'.');
    let mut end = if has_point { digits_end(whole + 1, radix) } else { whole };
    if end - start == usize::from(has_point) {
        return Err("no digits in the number");
    }
    let marker = if radix == 16 { b'p' } else { b'e' };
    let has_exponent = bytes.get(end).is_some_and(|byte| byte.to_ascii_lowercase() == marker);
    if !has_point && !has_exponent {
        let (is_unsigned, longs) = match text[whole..].to_ascii_lowercase().as_str() {
            suffix @ ("" | "l" | "ll") => (false, suffix.len()),
            suffix @ ("u" | "ul" | "ull" | "lu" | "llu") => (true, suffix.len() - 1),
            _ => return Err("invalid suffix on the integer"),
        };
        let radix = if radix == 10 && bytes[0] == b'0' { 8 } else { radix };
        return match u64::from_str_radix(&text[start..whole], radix) {
            Ok(value) => Ok(Number::Integer { value, is_unsigned, longs, is_decimal: radix == 10 }),
            Err(cause) if *cause.kind() == std::num::IntErrorKind::InvalidDigit => {
                Err("invalid digit in the octal number")
            }
            Err(_) => Err("no integer type is large enough for"),
        };
    }
    if has_exponent {
        let first = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        end = digits_end(first, 10);
        if end == first {
            return Err("no digits in the exponent of");
        }
    }
    if radix == 2 || (radix == 16 && !has_exponent) {
        return Err("invalid floating-point number");
    }
    let suffix = match &text[end..] {
        "" => None,
        "f" | "F" => Some(Arith::Float),
        "h" | "H" | "f16" | "F16" => Some(Arith::Half),
        "l" | "L" => Some(Arith::Double),
        _ => return Err("invalid suffix on the floating-point number"),
    };
    Ok(Number::Float { digits: &text[..end], suffix })
}

/// The value of [`Number::Float`]'s digits, rounded once to `element`.
pub fn float_value(digits: &str, element: Arith) -> Option<f64> {
    fn exactly<F: Float + FloatConvert<Double>>(digits: &str) -> Option<f64> {
        let value = F::from_str_r(digits, Round::NearestTiesToEven).ok()?.value;
        Some(f64::from_bits(value.convert(&mut false).value.to_bits() as u64))
    }
    // The standard library is much faster, but knows neither hexadecimal nor `half`.
    match element {
        Arith::Half => exactly::<Half>(digits),
        Arith::Float => {
            digits.parse::<f32>().ok().map(f64::from).or_else(|| exactly::<Single>(digits))
        }
        _ => digits.parse().ok().or_else(|| exactly::<Double>(digits)),
    }
}

pub fn character(session: &mut Session, token: Token) -> Result<i32> {
    let is_wide = session.symbols.bytes(token.symbol)[0] == b'L';
    match string(session, token)?[..] {
        [] => Err(session.error(token.loc, "empty character constant")),
        ref bytes if is_wide => {
            Ok(String::from_utf8_lossy(bytes).chars().next().map_or(0, |first| first as i32))
        }
        [byte] => Ok((byte as i8).into()),
        ref bytes => Ok(bytes.iter().fold(0, |value, &byte| value << 8 | i32::from(byte))),
    }
}

/// The bytes between a token's quotes, with escapes replaced.
pub fn string(session: &mut Session, token: Token) -> Result<Vec<u8>> {
    let text = session.symbols.bytes(token.symbol);
    let mut rest = &text[1 + usize::from(text[0] == b'L')..text.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        let Some(&letter) = rest.first().filter(|_| byte == b'\\') else {
            bytes.push(byte);
            continue;
        };
        let (skip, radix, most) = match letter {
            b'0'..=b'7' => (0, 8, 3),
            b'x' => (1, 16, usize::MAX),
            b'u' => (1, 16, 4),
            b'U' => (1, 16, 8),
            _ => {
                let named = b"abefnrtv".iter().position(|&name| name == letter);
                bytes.push(named.map_or(letter, |index| b"\x07\x08\x1b\x0c\n\r\t\x0b"[index]));
                rest = &rest[1..];
                continue;
            }
        };
        let digits = rest[skip..].iter().take(most).map_while(|&b| char::from(b).to_digit(radix));
        let (count, value) = digits.fold((0, 0u32), |(count, value), digit| {
            (count + 1, value.saturating_mul(radix).saturating_add(digit))
        });
        rest = &rest[skip + count..];
        match (letter, char::from_u32(value), u8::try_from(value)) {
            (b'u' | b'U', Some(c), _) if count == most => {
                bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
            }
            (b'0'..=b'7' | b'x', _, Ok(byte)) if count > 0 => bytes.push(byte),
            _ => return Err(session.error(token.loc, "invalid escape sequence")),
        }
    }
    Ok(bytes)
}
