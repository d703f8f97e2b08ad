//! Signatures as text: `vload4(ulong, global const float*) -> float4`. Program binaries store this form.

use std::fmt;
use std::str::FromStr;

use crate::types::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a builtin's type or signature")]
pub struct SyntaxError(String);

impl From<&str> for SyntaxError {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Opaque::Image(kind, access) => write!(f, "{access} {kind}"),
            Opaque::Pipe(access) => write!(f, "{access} pipe"),
            Opaque::Sampler => f.write_str("sampler_t"),
            Opaque::Event => f.write_str("event_t"),
            Opaque::ReserveId => f.write_str("reserve_id_t"),
            Opaque::Queue => f.write_str("queue_t"),
            Opaque::ClkEvent => f.write_str("clk_event_t"),
        }
    }
}

impl FromStr for Opaque {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Ok(match text {
            "sampler_t" => Opaque::Sampler,
            "event_t" => Opaque::Event,
            "reserve_id_t" => Opaque::ReserveId,
            "queue_t" => Opaque::Queue,
            "clk_event_t" => Opaque::ClkEvent,
            _ => {
                let (access, kind) = text.split_once(' ').ok_or(text)?;
                let access = access.parse().or(Err(text))?;
                if kind == "pipe" {
                    Opaque::Pipe(access)
                } else {
                    Opaque::Image(kind.parse().or(Err(text))?, access)
                }
            }
        })
    }
}

impl fmt::Display for Pointee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pointee::Void => f.write_str("void"),
            Pointee::Number(element, 1) => write!(f, "{element}"),
            Pointee::Number(element, lanes) => write!(f, "{element}{lanes}"),
            Pointee::Atomic(element) => write!(f, "atomic_{element}"),
            Pointee::AtomicFlag => f.write_str("atomic_flag"),
            Pointee::Opaque(opaque) => opaque.fmt(f),
            Pointee::NdRange => f.write_str("ndrange_t"),
        }
    }
}

impl FromStr for Pointee {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let stem = text.trim_end_matches(|c: char| c.is_ascii_digit());
        Ok(match (text, stem.parse(), &text[stem.len()..]) {
            ("void", ..) => Pointee::Void,
            ("atomic_flag", ..) => Pointee::AtomicFlag,
            ("ndrange_t", ..) => Pointee::NdRange,
            (_, Ok(element), "") => Pointee::Number(element, 1),
            (_, Ok(element), lanes @ ("2" | "3" | "4" | "8" | "16")) => {
                Pointee::Number(element, lanes.parse().or(Err(text))?)
            }
            _ => match text.strip_prefix("atomic_") {
                Some(element) => Pointee::Atomic(element.parse().or(Err(text))?),
                None => Pointee::Opaque(text.parse()?),
            },
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Type::Void => Pointee::Void.fmt(f),
            Type::Number(element, lanes) => Pointee::Number(element, lanes).fmt(f),
            Type::Opaque(opaque) => opaque.fmt(f),
            Type::NdRange => Pointee::NdRange.fmt(f),
            Type::Block => f.write_str("block"),
            Type::Pointer(Pointer { to, space, is_const, is_volatile }) => {
                let constness = if is_const { "const " } else { "" };
                let volatility = if is_volatile { "volatile " } else { "" };
                write!(f, "{space} {constness}{volatility}{to}*")
            }
        }
    }
}

/// The parts of a pointer type's text.
pub(crate) struct PointerText<'a> {
    pub space: &'a str,
    pub is_const: bool,
    pub is_volatile: bool,
    pub to: &'a str,
}

impl<'a> PointerText<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let qualified = |text: &'a str, word| {
            text.strip_prefix(word).map_or((false, text), |rest| (true, rest))
        };
        let (space, rest) = text.strip_suffix('*')?.split_once(' ')?;
        let (is_const, rest) = qualified(rest, "const ");
        let (is_volatile, to) = qualified(rest, "volatile ");
        Some(Self { space, is_const, is_volatile, to })
    }
}

impl FromStr for Type {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        if let Some(PointerText { space, is_const, is_volatile, to }) = PointerText::split(text) {
            let space = space.parse().or(Err(text))?;
            return Ok(Type::Pointer(Pointer { to: to.parse()?, space, is_const, is_volatile }));
        }
        if text == "block" {
            return Ok(Type::Block);
        }
        match text.parse()? {
            Pointee::Void => Ok(Type::Void),
            Pointee::Number(element, lanes) => Ok(Type::Number(element, lanes)),
            Pointee::Opaque(opaque) => Ok(Type::Opaque(opaque)),
            Pointee::NdRange => Ok(Type::NdRange),
            Pointee::Atomic(_) | Pointee::AtomicFlag => Err(text.into()),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        for (position, param) in self.params.iter().enumerate() {
            write!(f, "{}{param}", if position == 0 { "" } else { ", " })?;
        }
        write!(f, ") -> {}", self.result)
    }
}

/// Splits `name(a, b) -> c` into its name, parameters and result.
pub(crate) fn split_signature(text: &str) -> Option<(&str, impl Iterator<Item = &str>, &str)> {
    let (name, rest) = text.split_once('(')?;
    let (params, result) = rest.split_once(") -> ")?;
    Some((name, params.split_terminator(", "), result))
}

impl FromStr for Signature {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (name, params, result) = split_signature(text).ok_or(text)?;
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            return Err(text.into());
        }
        Ok(Signature {
            name: name.into(),
            params: params.map(str::parse).collect::<Result<_, _>>()?,
            result: result.parse()?,
        })
    }
}
