//! IR to NVIDIA's PTX, whose assembler allocates the registers and schedules.
//!
//! [`legalize`] rewrites a function until PTX has an instruction for each operation, and [`print()`] writes the text.
//! Any other instruction is a `NativeCode::Symbol` of `ptx.` and its mnemonic, as [`native`] makes them.
//!
//! A kernel takes its own parameters and then one `oxcl_abi::Group` by value, whose `group_id` is the id of the
//! grid's first block. A local pointer is passed as a 32-bit offset into dynamic shared memory, in units of 16 bytes.
//! Constant memory is global memory that is read through the non-coherent cache, and private pointers are generic.
//!
//! The assembler gets some PTX wrong, which is therefore never written:
//!
//! | PTX | What the assembler does |
//! | --- | --- |
//! | `add.s16x2` and the like | Drops a constant operand |
//! | `abs.s16`, `neg.s16` | Gives +32768, where the result is then extended |
//! | `mov.b32 {low, high}, word` | Gives the low half for the high one, where a narrow load gave the word |
//! | A register that enters a loop undefined | Lets a later store overwrite what was loaded into it |
//! | `setp.lt.u32` or `.u64` of a counter and a constant within one step of the greatest number | Drops the loop |
//! | `cvt` to an unsigned integer, of a choice between the `float`s -1 and 0 | Gives all ones for -1 |
//! | `cvt` from a floating-point number to `s8` or `s16` | May drop a later extension of the sign |
//! | `lop3` whose result is compared with 0 | May crash |

pub mod legalize;
mod print;

use oxcl_ir::{GlobalId, Native, NativeCode, Op, Type};
use oxcl_target::Sm;

pub use self::print::{print, variable_name};

/// The alignment of the start of the dynamic shared memory. A local variable that is not defined stands for that.
pub const DYNAMIC_LOCAL_ALIGN: u64 = 128;
/// The least alignment of a local argument, and of a buffer under [`oxcl_ir::GridFacts::is_aligned`].
pub const POINTER_ALIGN: u64 = 16;

#[derive(Debug, thiserror::Error)]
#[error("the target does not support {0}")]
pub struct Unsupported(String);

/// How many a thread may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registers {
    /// The assembler spares them, even if that delays loads, so that more warps fit a multiprocessor.
    Usual,
    Plenty,
    AtMost(u32),
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub sm: Sm,
    /// The most threads of a block, for kernels that require no size.
    pub largest_block: u32,
    /// Every buffer starts at a multiple of [`POINTER_ALIGN`].
    pub is_aligned: bool,
    pub flushes_subnormals: bool,
    pub registers: Registers,
    /// Whether to write line tables, for profilers and debuggers.
    pub has_lines: bool,
    /// The constant variables that go to the constant bank. Each must be [only read](legalize::more_than_read).
    pub banked: &'a [GlobalId],
}

/// An instruction that takes its result, if it has one, and then its operands in order.
pub fn native(mnemonic: &str, result: Type, is_pure: bool) -> Op {
    let code = NativeCode::Symbol(format!("ptx.{mnemonic}"));
    let outputs = Vec::from_iter((!result.is_void()).then_some(result));
    Op::Native(Native { code, outputs, is_pure, is_convergent: !is_pure }.into())
}
