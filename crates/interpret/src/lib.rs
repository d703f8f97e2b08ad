//! The meaning of the IR, executable: the oracle of every pass. It shares no arithmetic with the folder.
//!
//! What the IR leaves unspecified, such as fresh memory, `undef` or an `nsw` sum that wraps, gets random bits from a
//! seed. The seed also decides the order of work-items. So [`Expected`] runs a kernel under two seeds, and holds other
//! versions of it only to the bytes on which those agree.
//!
//! What an instruction claims is checked, and a false claim is a [`Fault`]:
//!
//! - An access lies inside one live object of its address space, and is as aligned as it says.
//! - Nothing writes the bytes of an `invariant` load, before or after it.
//! - An `invariant` call touches nothing but constants and its own slots.
//! - A `bound` holds, `unreachable` is not reached, and a group's work-items wait at one and the same barrier.
//!
//! Groups run one after another. Pointers must be 64 bits wide. Builtins must have been expanded, and a target's own
//! instructions are not known.

mod arithmetic;
mod code;
mod execute;
mod expected;
mod group;
mod launch;
mod memory;

pub use expected::Expected;
pub use launch::{Argument, Form, Launch};
pub use memory::Memory;

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0} cannot be interpreted")]
    Unsupported(String),
    #[error("the launch takes more than {STEP_LIMIT} steps")]
    TooLong,
    #[error("an access at {0:#x} lies outside every object of its address space")]
    OutOfBounds(u64),
    #[error("an access at {0:#x} is not aligned to the {1} bytes that it claims")]
    Misaligned(u64, u32),
    #[error("the byte at {0:#x} is written, although it is constant or a load calls it invariant")]
    NotInvariant(u64),
    #[error("a call that claims only to compute has an effect, or reads its caller's memory")]
    NotPure,
    #[error("a bound does not hold")]
    PastBound,
    #[error("unreachable code is reached")]
    Unreachable,
    #[error("work-items wait at different barriers")]
    BarriersDiffer,
    #[error(
        "the byte {offset} into the object at {object:#x} is {found:#04x}, not {expected:#04x}"
    )]
    Mismatch { object: u64, offset: usize, found: u8, expected: u8 },
    /// Values are named as `{:#}` prints the function.
    #[error("at {place} of '{function}', {cause}")]
    At { function: String, place: String, cause: Box<Fault> },
}

const STEP_LIMIT: u64 = 50_000_000;

/// One lane of a value, zero-extended.
type Bits = u128;
