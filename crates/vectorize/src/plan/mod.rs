//! Decides how a kernel will run, and changes nothing.
//!
//! A [`Plan`] gives the kernel's tile. A [`RegionPlan`] gives the form of each access, loop, block and call of one
//! region or callee. Every choice goes through the [`Chooser`](oxcl_passes::Chooser), and any outcome is correct.

mod accesses;
mod addresses;
mod blocks;
mod calls;
mod estimate;
mod kernel;
mod latency;
mod loops;
mod notes;
mod region;
mod vectors;
mod walks;

pub use self::accesses::{Access, Neighbours, PIECE_BYTES, Table};
pub use self::addresses::AddressForm;
pub use self::calls::Callees;
pub use self::kernel::{Plan, Traits};
pub use self::loops::LoopForm;
pub use self::notes::Note;
pub use self::region::{RegionPlan, Setting};
