//! The types of answers, and their bytes in the C API.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use opencl_sys::CL_NAME_VERSION_MAX_NAME_SIZE;

use crate::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Bool,
    Byte,
    Int,
    Uint,
    Ulong,
    Size,
    /// A null-terminated string.
    Text,
    /// The address of a null-terminated string.
    TextPointer,
    Handle,
    Version,
    NameVersion,
    List(&'static ValueType),
}

/// An answer whose type is only known at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Bool(bool),
    Number(i128),
    Text(String),
    Address(usize),
    Version(Version),
    NameVersion(NameVersion),
    List(Vec<Value>),
}

impl ValueType {
    /// `None` if it varies.
    fn size(self) -> Option<usize> {
        match self {
            Self::Byte => Some(1),
            Self::Bool | Self::Int | Self::Uint | Self::Version => Some(4),
            Self::Ulong => Some(8),
            Self::Size | Self::TextPointer | Self::Handle => Some(size_of::<usize>()),
            Self::NameVersion => Some(4 + CL_NAME_VERSION_MAX_NAME_SIZE),
            Self::Text | Self::List(_) => None,
        }
    }

    /// Reads what any platform answered. `None` if the bytes are not of this type.
    pub fn decode(self, bytes: &[u8]) -> Option<Value> {
        let word = |bytes: &[u8]| bytes.try_into().ok().map(u32::from_ne_bytes);
        let size = || bytes.try_into().ok().map(usize::from_ne_bytes);
        let text = |bytes: &[u8]| {
            bytes
                .split(|byte| *byte == 0)
                .next()
                .map(|text| String::from_utf8_lossy(text).into_owned())
        };
        Some(match self {
            Self::Bool => Value::Bool(word(bytes)? != 0),
            Self::Byte => Value::Number(u8::from_ne_bytes(bytes.try_into().ok()?).into()),
            Self::Int => Value::Number(word(bytes)?.cast_signed().into()),
            Self::Uint => Value::Number(word(bytes)?.into()),
            Self::Ulong => Value::Number(u64::from_ne_bytes(bytes.try_into().ok()?).into()),
            Self::Size => Value::Number(size()? as i128),
            Self::Text => Value::Text(text(bytes)?),
            Self::TextPointer | Self::Handle => Value::Address(size()?),
            Self::Version => Value::Version(Version(word(bytes)?)),
            Self::NameVersion => {
                let (version, name) = bytes.split_at_checked(4)?;
                Value::NameVersion(NameVersion {
                    name: text(name)?,
                    version: Version(word(version)?),
                })
            }
            Self::List(element) => Value::List(
                bytes
                    .chunks(element.size()?)
                    .map(|bytes| element.decode(bytes))
                    .collect::<Option<_>>()?,
            ),
        })
    }
}

/// A `cl_version`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self(major << 22 | minor << 12)
    }

    pub const fn with_patch(self, patch: u32) -> Self {
        Self(self.0 | patch)
    }

    /// Without the patch level, as version strings have it.
    pub fn short(self) -> String {
        format!("{}.{}", self.0 >> 22, self.0 >> 12 & 0x3ff)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.short(), self.0 & 0xfff)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameVersion {
    pub name: String,
    pub version: Version,
}

impl NameVersion {
    pub(super) fn new(name: &str, major: u32, minor: u32) -> Self {
        Self { name: name.into(), version: Version::new(major, minor) }
    }
}

pub trait Encode {
    const TYPE: ValueType;

    fn encode(&self, bytes: &mut Vec<u8>);
}

macro_rules! encodings {
    ($($(<$generic:ident: $bound:ident>)? [$rust:ty] $value_type:expr, |$value:ident, $bytes:ident| $encode:expr;)*) => {$(
        impl$(<$generic: $bound>)? Encode for $rust {
            const TYPE: ValueType = $value_type;

            fn encode(&self, $bytes: &mut Vec<u8>) {
                let $value = self;
                $encode
            }
        }
    )*};
}

encodings! {
    [bool] ValueType::Bool, |value, bytes| u32::from(*value).encode(bytes);
    [u8] ValueType::Byte, |value, bytes| bytes.push(*value);
    [i32] ValueType::Int, |value, bytes| bytes.extend(value.to_ne_bytes());
    [u32] ValueType::Uint, |value, bytes| bytes.extend(value.to_ne_bytes());
    [u64] ValueType::Ulong, |value, bytes| bytes.extend(value.to_ne_bytes());
    [usize] ValueType::Size, |value, bytes| bytes.extend(value.to_ne_bytes());
    [String] ValueType::Text, |value, bytes| bytes.extend(value.bytes().chain([0]));
    [&'static str] ValueType::Text, |value, bytes| bytes.extend(value.bytes().chain([0]));
    [&'static CStr] ValueType::TextPointer, |value, bytes| (value.as_ptr() as usize).encode(bytes);
    [Version] ValueType::Version, |value, bytes| value.0.encode(bytes);
    [NameVersion] ValueType::NameVersion, |value, bytes| {
        value.version.encode(bytes);
        bytes.extend(value.name.bytes().chain(std::iter::repeat(0)).take(CL_NAME_VERSION_MAX_NAME_SIZE));
    };
    <T: Object> [Arc<T>] ValueType::Handle, |value, bytes| (Arc::as_ptr(value) as usize).encode(bytes);
    <T: Object> [Option<Arc<T>>] ValueType::Handle, |value, bytes| value.as_ref().map_or(0, |object| Arc::as_ptr(object) as usize).encode(bytes);
    <T: Encode> [Vec<T>] ValueType::List(&T::TYPE), |value, bytes| value.iter().for_each(|element| element.encode(bytes));
}
