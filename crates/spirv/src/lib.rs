//! Reads and writes SPIR-V for the OpenCL environment.
//!
//! What corresponds to what is stated once, in `mapping`, and serves both directions. The reader trusts
//! nothing in its input, and gives verified IR in the form that the OpenCL C front end gives.

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::Error(format!($($message)+))) };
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
pub use read::{ReadOptions, SpecConstant, is_spirv, read, spec_constants};
pub use write::{WriteOptions, has_form, write};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

type Result<T = ()> = std::result::Result<T, Error>;

/// The number by which SPIR-V names a result.
type Id = u32;

/// The number that at most eight bytes hold.
fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
