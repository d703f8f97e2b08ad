//! Writes LLVM's text form.

mod body;
mod value;

pub use body::{Body, Label, Unit};
pub use oxcl_ir::text::{List, Quoted};
pub use value::{Kind, Ty, Val};
