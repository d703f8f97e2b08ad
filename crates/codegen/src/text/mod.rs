//! Writes LLVM's text form.

mod body;
mod value;

pub use body::{Body, Label, Unit};
pub use value::{Kind, List, Quoted, Ty, Val};
