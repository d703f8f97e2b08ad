//! The text form: `Display` writes it and `str::parse::<Module>` reads it.
//!
//! ```text
//! file "sum.cl"
//! var @weights constant internal size 8 align 4 = "\00\00\80?"
//!
//! kernel @sum(out: global* name "out" [restrict], n: i32) required_size(64, 1, 1) {
//!   slot $0 size 16 align 4 name "scratch"
//!   id: i64 = global_id(0)
//!   jump loop(0, 0.0)
//! loop(i: i32, total: f32) unroll(4):
//!   weight: f32 = load(4) @weights [invariant] at 0:7:12
//!   root: f32 = builtin("sqrt(float) -> float") weight
//!   sum: f32 = fadd total, root
//!   next: i32 = add i, 1 [nsw]
//!   more: bool = slt next, n
//!   branch more, loop(next, sum), done
//! done:
//!   bytes: i64 = shl id, 2
//!   place: global* = ptradd out, bytes
//!   store(4) place, sum
//!   store(4) $0, i32 7
//!   return
//! }
//! ```
//!
//! - One item, label or instruction stands on a line. Commas are optional, and `;` starts a comment.
//! - An instruction is `name: type = operation(immediates) operands [flags] at file:line:column`. One
//!   without a result has no name or type. A value is defined above the instructions that use it.
//! - Types are `bool`, `i32`, `f32x4`, `local*`, `global*x8`, `sampler`, `image2d_t.read_only`.
//! - Constants are `5`, `-1.5`, `0x7fc00000`, `true`, `<1, 2>`, `null`, `undef`, `$slot` and `@symbol`.
//!   Their type stands before them where the instruction does not imply it.
//! - A function is `fn` or `kernel`, with `-> type` if it has a result and `{` if it is defined. Its entry
//!   block has no label. Symbols of the same name are told apart as `@name#1`.
//! - The other terminators are `switch value, 1: a, 2: b(x), default: c` and `unreachable`.
//!
//! `{}` numbers values and blocks afresh and leaves out unreachable blocks, so that equal programs give
//! equal text. `{:#}` shows every block and the ids in memory, as the verifier's messages do.
//!
//! Program binaries hold this form, so a spelling never changes its meaning: see [`crate::encode`].

mod cursor;
mod parse;
mod pieces;
mod print;
mod spelling;

pub use pieces::{List, Quoted};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub line: usize,
    pub message: String,
}
