//! The table of OpenCL builtins: each family's signatures, gate and effects.
//!
//! A row of the table states a family once, over type variables. Overloads are made from it only when a name is
//! looked up, so a program pays for the builtins that it calls and no others.
//!
//! In signatures, `size_t` is `uint` or `ulong`, `cl_mem_fence_flags` is `uint`, and the enumerations
//! (`memory_order`, `memory_scope`, `kernel_enqueue_flags_t`, `clk_profiling_info`) are `int`.

mod gate;
mod lookup;
mod pattern;
mod row;
mod table;
mod text;
mod types;

pub use gate::{Environment, Gate};
pub use lookup::{Builtin, Overload, lookup, names};
pub use row::{Effects, Form};
pub use text::SyntaxError;
pub use types::*;
