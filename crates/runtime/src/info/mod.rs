//! Every info query of every object, in one typed table.
//!
//! A row gives a query's Rust name, its constant, its type, the version or extension that brings it
//! and how to answer it. Each row is a type that implements [`Query`], for Rust callers, and a
//! [`Row`] of its object's [`Subject`], for those who ask by number or list them all.

mod command_buffer;
pub mod device;
mod extensions;
mod objects;
mod platform;
mod program;
mod value;

pub use self::command_buffer::*;
pub use self::device::*;
pub use self::objects::*;
pub use self::platform::*;
pub use self::program::*;
pub use self::value::{Encode, NameVersion, Value, ValueType, Version};
use crate::{Result, ensure, error};

/// The version of the API that the platform and its devices report.
pub const API_VERSION: Version = Version::new(3, 1);

/// What brings a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// A major and a minor version of the API.
    Since(u32, u32),
    Extension(&'static str),
}

impl std::fmt::Display for Gate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Since(major, minor) => write!(out, "OpenCL {major}.{minor}"),
            Self::Extension(name) => out.write_str(name),
        }
    }
}

impl Gate {
    /// Whether a platform or device of this version, which has some extensions, answers the query.
    pub fn is_open(self, version: Version, has_extension: impl FnOnce(&str) -> bool) -> bool {
        match self {
            Self::Since(major, minor) => version >= Version::new(major, minor),
            Self::Extension(name) => has_extension(name),
        }
    }
}

pub struct Row<S> {
    pub id: u32,
    /// The constant's name, such as `CL_DEVICE_NAME`.
    pub name: &'static str,
    pub value_type: ValueType,
    pub gate: Gate,
    encode: fn(&S, &mut Vec<u8>) -> Result<()>,
}

impl<S> Row<S> {
    pub const fn of<Q: Query<Subject = S>>(id: u32, name: &'static str, gate: Gate) -> Self {
        let encode =
            |subject: &S, bytes: &mut Vec<u8>| Q::get(subject).map(|value| value.encode(bytes));
        Self { id, name, value_type: <Q::Value as Encode>::TYPE, gate, encode }
    }
}

/// Something that queries ask about.
pub trait Subject: Sized + 'static {
    const ROWS: &[Row<Self>];

    /// The answer to a query that has no row.
    fn unlisted(&self, _id: u32) -> Option<u32> {
        None
    }

    /// The answer to a query, as the C API returns it.
    fn answer(&self, id: u32) -> Result<Vec<u8>> {
        if let Some(word) = self.unlisted(id) {
            return Ok(word.to_ne_bytes().into());
        }
        let row = Self::ROWS.iter().find(|row| row.id == id);
        let mut bytes = Vec::new();
        (row.ok_or_else(|| error!(CL_INVALID_VALUE, "{id:#x} is not a query of this object"))?
            .encode)(self, &mut bytes)?;
        Ok(bytes)
    }
}

pub trait Query {
    type Subject: Subject;
    type Value: Encode;

    fn get(subject: &Self::Subject) -> Result<Self::Value>;
}

fn check_gate(gate: Gate, name: &str, has_extension: impl FnOnce(&str) -> bool) -> Result<()> {
    ensure!(
        gate.is_open(API_VERSION, has_extension),
        CL_INVALID_VALUE,
        "{name} needs {gate}, which is not advertised"
    );
    Ok(())
}

/// Defines the rows of one subject. The closure after the subject says which extensions it has.
macro_rules! queries {
    (
        $variable:ident: $subject:ty, $has_extension:expr $(, or $unlisted:ident)?;
        $([$gate:expr] $($query:ident = $id:ident: $value:ty => $answer:expr,)*)*
    ) => {
        $($(
            #[doc = concat!("`", stringify!($id), "`")]
            pub struct $query;

            impl super::Query for $query {
                type Subject = $subject;
                type Value = $value;

                fn get($variable: &$subject) -> crate::Result<$value> {
                    let has_extension: fn(&$subject, &str) -> bool = $has_extension;
                    super::check_gate($gate, stringify!($id), |name| has_extension($variable, name))?;
                    Ok($answer)
                }
            }
        )*)*

        impl super::Subject for $subject {
            const ROWS: &[super::Row<Self>] = &[$($(super::Row::of::<$query>($id, stringify!($id), $gate),)*)*];

            $(fn unlisted(&self, id: u32) -> Option<u32> {
                $unlisted(self, id)
            })?
        }
    };
}
use queries;
