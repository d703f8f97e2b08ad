//! The typed SSA form in which OpenCL C and SPIR-V meet.
//!
//! A [`Module`] holds [`Function`]s and [`Global`]s. A function is a graph of blocks. Each block takes
//! parameters, runs instructions and ends in a [`Terminator`], whose edges pass arguments. The first
//! block is the entry: its parameters are the function's, and no edge leads to it. The graph may be
//! irreducible, and blocks that the entry cannot reach are ignored.
//!
//! Every [`Value`] is a [`Node`]: a constant, which belongs to no block, a block parameter, or an
//! instruction, whose type is `void` if it has no result. Values are scalars or vectors. Aggregates
//! live in memory, in a [`Slot`] or a global, and are reached by byte offsets. A function takes one as
//! a pointer to a copy that the caller makes, and returns one through a leading pointer parameter.
//!
//! Integers carry no sign; operations do. Operands have the result's type unless [`Op`] says otherwise,
//! and operations on vectors work lane by lane. No arithmetic traps: where a result is called
//! unspecified, it is some value of its type. `bool` is never in memory. A vector in memory is exactly
//! its lanes, so a load of three floats reads twelve bytes.

mod builder;
pub mod cfg;
pub mod debug;
pub mod encode;
mod facts;
pub mod fold;
mod function;
pub mod link;
mod module;
mod op;
pub mod text;
mod types;
pub mod verify;

pub use builder::{Builder, Rewrite};
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use facts::*;
pub use function::*;
pub use module::*;
pub use op::*;
pub use oxcl_ops::{Access, AddressSpace, ImageKind, Opaque, Signature};
pub use types::*;
