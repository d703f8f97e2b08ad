//! Numbers as C prints them. The C library would follow the host program's locale.

use half::f16;

use super::conversion::Conversion;

/// Appends one element, given as 1, 2, 4 or 8 bytes.
pub fn render(conversion: &Conversion, element: &[u8], text: &mut Vec<u8>) {
    let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match conversion.specifier {
        b'c' => conversion.pad("", &element[..1], false, text),
        b'p' => conversion.pad("0x", format!("{bits:x}").as_bytes(), false, text),
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
            integer(conversion, bits, conversion.integer_size.min(element.len()), text);
        }
        _ => {
            let value = match element.len() {
                2 => f16::from_bits(bits as u16).into(),
                4 => f32::from_bits(bits as u32).into(),
                _ => f64::from_bits(bits),
            };
            float(conversion, value, text);
        }
    }
}

fn sign(conversion: &Conversion, is_negative: bool) -> &'static str {
    match conversion {
        _ if is_negative => "-",
        Conversion { plus: true, .. } => "+",
        Conversion { space: true, .. } => " ",
        _ => "",
    }
}

fn integer(conversion: &Conversion, bits: u64, size: usize, text: &mut Vec<u8>) {
    let unused = 64 - 8 * size;
    let unsigned = bits << unused >> unused;
    let signed = (bits << unused).cast_signed() >> unused;
    let marker = |marker| if conversion.alternate && unsigned != 0 { marker } else { "" };
    let (prefix, digits) = match conversion.specifier {
        b'o' => ("", format!("{unsigned:o}")),
        b'u' => ("", unsigned.to_string()),
        b'x' => (marker("0x"), format!("{unsigned:x}")),
        b'X' => (marker("0X"), format!("{unsigned:X}")),
        _ => (sign(conversion, signed < 0), signed.unsigned_abs().to_string()),
    };
    let digits = digits.trim_start_matches('0');
    let mut length = conversion.precision.unwrap_or(1);
    if conversion.alternate && conversion.specifier == b'o' {
        length = length.max(digits.len() + 1);
    }
    let body = format!("{digits:0>length$}");
    conversion.pad(prefix, body.as_bytes(), conversion.precision.is_none(), text);
}

fn float(conversion: &Conversion, value: f64, text: &mut Vec<u8>) {
    let mut prefix = sign(conversion, value.is_sign_negative()).to_owned();
    let magnitude = value.abs();
    let precision = conversion.precision.unwrap_or(6);
    let (mut digits, exponent) = match conversion.specifier.to_ascii_lowercase() {
        _ if value.is_nan() => ("nan".to_owned(), String::new()),
        _ if value.is_infinite() => ("inf".to_owned(), String::new()),
        b'f' => (format!("{magnitude:.precision$}"), String::new()),
        b'e' => {
            let (digits, exponent) = scientific(magnitude, precision);
            (digits, format!("e{exponent:+03}"))
        }
        b'g' => shortest(magnitude, precision.max(1), conversion.alternate),
        _ => {
            prefix += "0x";
            hexadecimal(magnitude, conversion.precision)
        }
    };
    if conversion.alternate && value.is_finite() && !digits.contains('.') {
        digits.push('.');
    }
    digits += &exponent;
    if conversion.specifier.is_ascii_uppercase() {
        prefix.make_ascii_uppercase();
        digits.make_ascii_uppercase();
    }
    conversion.pad(&prefix, digits.as_bytes(), value.is_finite(), text);
}

fn scientific(magnitude: f64, precision: usize) -> (String, isize) {
    let text = format!("{magnitude:.precision$e}");
    let (digits, exponent) = text.split_once('e').expect("a finite number has an exponent");
    (digits.to_owned(), exponent.parse().expect("an exponent is an integer"))
}

fn trim_fraction(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// The digits and exponent of `%g`.
fn shortest(magnitude: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let (digits, exponent) = scientific(magnitude, significant - 1);
    let (digits, exponent) = match (significant - 1).checked_add_signed(-exponent) {
        Some(precision) if exponent >= -4 => (format!("{magnitude:.precision$}"), String::new()),
        _ => (digits, format!("e{exponent:+03}")),
    };
    (if keep_zeros { digits } else { trim_fraction(&digits).to_owned() }, exponent)
}

/// The digits and exponent of `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let bits = magnitude.to_bits();
    let (significand, exponent) = match bits >> 52 {
        0 => (bits, if bits == 0 { 0 } else { -1022 }),
        biased => (bits & ((1 << 52) - 1) | 1 << 52, biased.cast_signed() - 1023),
    };
    let kept = precision.unwrap_or(FRACTION_DIGITS).min(FRACTION_DIGITS);
    let unit = 1_u64 << (4 * (FRACTION_DIGITS - kept));
    let (quotient, remainder) = (significand / unit, significand % unit);
    let rounded = quotient + u64::from(2 * remainder + quotient % 2 > unit);
    let mut digits = format!("{rounded:0length$x}", length = kept + 1);
    if kept > 0 {
        digits.insert(1, '.');
    }
    let digits = match precision {
        Some(precision) => digits + &"0".repeat(precision - kept),
        None => trim_fraction(&digits).to_owned(),
    };
    (digits, format!("p{exponent:+}"))
}
