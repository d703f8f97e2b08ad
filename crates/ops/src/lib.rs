//! The table of OpenCL builtins: each family's signatures, gate and effects.

mod types;

pub use types::*;
