//! The sanitizer's compiler half, its findings, and the [`Ledger`] that the runtime keeps across commands.
//! The checker that instrumented code calls is part of the CPU device. [`confine`] makes the lighter checks of the
//! Rust API, which need no checker.
//!
//! Each pointer is traced to the object that it came from, so an access that runs out of one buffer
//! and into another is still caught. The kernel gains a last parameter, the address of the checker,
//! which starts with the address of a [`Bounds`] for each object. An access that cannot race is
//! checked against those in line. Any other, and any that fails, calls
//!
//! ```text
//! ACCESS_SYMBOL(checker, site: u32, item: u32, object: u64, offset: i64, bytes: u64, digest: u32, taint: u32) -> u32
//! ```
//!
//! and happens unless that returns 0. `item` is the linear local id, and `digest` sums up a stored
//! value. `object` is one more than an index into [`Checks::objects`]; for a pointer of unknown origin
//! it is the pointer's first value. An answer above [`CLEAN`] names a read of unwritten memory, and comes back as the
//! `taint` of whatever depends on its value. Every other kind of [`Site`] calls
//!
//! ```text
//! EVENT_SYMBOL(checker, site: u32, item: u32, taint: u32) -> u32
//! ```
//!
//! If that returns 0 after a barrier, the work-item ends.

mod clock;
pub mod confine;
mod emit;
mod finding;
mod instrument;
mod ledger;
mod origin;
mod prepare;
mod taint;

pub use clock::{Chains, Clock, Stamp};
pub use finding::{Finding, Kind, Party, Place, append_findings, read_findings};
pub use instrument::instrument;
pub use ledger::{Ledger, Touch};
pub use prepare::prepare;
use serde::{Deserialize, Serialize};

pub const ACCESS_SYMBOL: &str = "oxcl.check.access";
pub const EVENT_SYMBOL: &str = "oxcl.check.event";

/// The greatest taint of a value that no unwritten memory has a part in.
pub const CLEAN: u32 = 1;

/// The offsets at which an object may be accessed without asking the checker.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    pub readable: u64,
    pub writable: u64,
    /// The object's address, as far as alignment goes.
    pub address: u64,
}

/// What the numbers in one instrumented kernel stand for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    pub objects: Vec<Object>,
    pub sites: Vec<Site>,
    pub files: Vec<String>,
    /// The grain of accesses through pointers of unknown origin.
    pub stray_grain: u32,
    /// Whether such a pointer may write local memory.
    pub has_stray_local_writes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub name: String,
    pub memory: Memory,
    pub size: Size,
    /// A power of two that divides the size and alignment of every access to it.
    pub grain: u32,
}

impl Object {
    /// Whether it is local memory that is checked. The library's own counts on the order in which sub-groups run.
    pub fn is_users_local(&self) -> bool {
        self.memory == Memory::Local && !self.name.starts_with("__oxcl.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    Private,
    Local,
    Constant,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Size {
    Bytes(u64),
    /// Whatever the argument of this index points to.
    Argument(usize),
    /// A part of the block of program-scope variables.
    Variable {
        offset: u64,
        bytes: u64,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Site {
    pub action: Action,
    /// An index into [`Checks::files`].
    pub file: u16,
    /// 0 if unknown.
    pub line: u32,
    pub column: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    Access(Access),
    DivideByZero,
    /// A branch on a tainted value.
    Branch,
    UncheckedCall,
    Fence(Synchronizes),
    /// A work-item reaches a work-group barrier.
    Arrive,
    /// It goes on after one.
    Leave {
        local: bool,
        global: bool,
    },
    SubGroupBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
    /// Whether what it writes depends on what it reads.
    pub modifies: bool,
    pub atomic: Option<Synchronizes>,
    pub align: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Synchronizes {
    pub acquires: bool,
    pub releases: bool,
}
