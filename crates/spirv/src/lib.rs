//! Reads and writes SPIR-V for the OpenCL environment.
//!
//! What corresponds to what is stated once, in `mapping`, and serves both directions. The reader trusts
//! nothing in its input, and gives verified IR in the form that the OpenCL C front end gives.

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::Error::new(format!($($message)+))) };
}

/// Like `bail`, for valid SPIR-V that the reader lacks.
macro_rules! unsupported {
    ($($message:tt)+) => {
        return Err($crate::Error { message: format!($($message)+), kind: $crate::Kind::Unsupported })
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            bail!($($message)+);
        }
    };
}

mod environment;
mod mapping;
mod read;
mod write;

pub use environment::{INSTRUCTION_SETS, Version, capabilities, extensions};
pub use read::{ReadOptions, SpecConstant, is_spirv, read, spec_constants, unsupported_by};
pub use write::{WriteOptions, has_form, write};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Invalid,
    /// It fails only the kernels that reach it.
    Unsupported,
    /// As `Unsupported`, and the message names the instruction at its root.
    Located,
}

impl Error {
    fn new(message: String) -> Self {
        Self { message, kind: Kind::Invalid }
    }
}

type Result<T = ()> = std::result::Result<T, Error>;

/// The number by which SPIR-V names a result.
type Id = u32;

/// The number that at most eight bytes hold.
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
