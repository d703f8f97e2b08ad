//! What a device implements.
//!
//! The runtime checks every argument, orders commands, keeps their objects alive and moves memory
//! to where it is used. A device sees only valid work on resolved addresses, one operation at a
//! time for each [`Stream`].
//!
//! A device is synchronous or asynchronous. A synchronous one has finished an operation when
//! [`Stream::submit`] returns, and the runtime calls that on a thread that may block: a caller who
//! is waiting anyway, or else the queue's worker. An asynchronous one only starts the operation,
//! so the runtime submits from the enqueueing thread, and learns of progress through [`Fence`]s.

mod launch;
mod properties;
mod transfer;
pub mod versions;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use oxcl_compiler::{GlobalBlock, Program};
use oxcl_target::Target;

pub use self::launch::{Argument, ImageArgument, KernelLimits, Launch, NdRange, PointerArgument};
pub use self::properties::{PciAddress, Properties, VendorQueries};
pub use self::transfer::{Fill, Rows, Side, Transfer};
use crate::{Result, error};

pub trait Device: Send + Sync {
    /// What kernels are compiled for: the language, extensions and limits.
    fn target(&self) -> &Target;

    fn properties(&self) -> &Properties;

    /// Memory of at least `size` bytes, aligned to [`Properties::base_alignment`]. It is zero if
    /// `size` is at most [`CLEARED_SIZE`](crate::limits::CLEARED_SIZE), and never holds what another
    /// owner left. A device that shares the host's memory is only asked for [`Placement::Host`].
    fn allocate(
        &self,
        size: usize,
        placement: Placement,
        owner: Owner,
    ) -> Result<Box<dyn Allocation>>;

    /// Takes an executable program. Called by each successful build, so it should be cheap.
    fn load(&self, program: Arc<Program>) -> Result<Box<dyn DeviceProgram>>;

    /// Whether programs should be built as if with `-g`.
    fn needs_source_lines(&self) -> bool {
        false
    }

    /// A stream for one command queue.
    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// A device made of some of this one's compute units, given by index. Sub-devices share their
    /// parent's memory, and run kernels that their parent or any of its sub-devices loaded.
    fn sub_device(&self, _compute_units: &[u32]) -> Result<Box<dyn Device>> {
        Err(error!(CL_INVALID_VALUE, "the device cannot be partitioned"))
    }

    /// The indices of the compute units, grouped by one `CL_DEVICE_AFFINITY_DOMAIN_*` bit out of
    /// [`Properties::affinity_domains`].
    fn affinity_groups(&self, _domain: u64) -> Vec<Vec<u32>> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Host memory that the device reaches fastest, and at the same address: pinned, for a GPU.
    Host,
    /// The device's own memory.
    Device,
    /// At one address for the host and every device, and moved to whichever touches it.
    Shared,
}

/// Names a context, with a number from 1 that no other in the process ever has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(pub u64);

/// Memory, freed on drop. The runtime drops it only after all work that uses it has finished.
/// A device may downcast it to find what it keeps there, such as texture objects.
pub trait Allocation: Any + Send + Sync {
    fn address(&self) -> u64;
}

/// A built program on one device. It owns the program-scope variables.
pub trait DeviceProgram: Send + Sync {
    /// The kernel of that index in the program's summary. Asked for once per index, when the
    /// application creates it.
    fn kernel(&self, index: usize) -> Result<Box<dyn DeviceKernel>>;
}

/// Gives program-scope variables their first values, in zeroed `bytes` that kernels find at `address`.
pub fn write_globals(block: &GlobalBlock, address: u64, bytes: &mut [u8]) {
    bytes[..block.bytes.len()].copy_from_slice(&block.bytes);
    for &(offset, target) in &block.pointers {
        let pointer = address.wrapping_add(target).to_le_bytes();
        bytes[offset as usize..][..pointer.len()].copy_from_slice(&pointer);
    }
}

/// A kernel on one device. None of these methods should generate code.
pub trait DeviceKernel: Any + Send + Sync {
    /// Whether an asynchronous stream is likely to launch it without waiting for code to be made or loaded.
    fn has_code(&self) -> bool {
        true
    }

    fn limits(&self) -> KernelLimits;

    /// The size of all sub-groups but the last in a work-group of this size.
    fn sub_group_size(&self, local: [usize; 3]) -> usize;

    /// The most that padding may add to the kernel's local variables and so many local arguments.
    fn local_padding(&self, _arguments: usize) -> u64 {
        0
    }

    /// A work-group size for a launch that gives none. It divides `global` in each dimension.
    /// Called for each such launch, with no zero in `global`.
    fn suggest_local_size(&self, global: [usize; 3]) -> [usize; 3];
}

pub enum Operation<'a> {
    Transfer(Transfer),
    Fill(Fill<'a>),
    Launch(Launch<'a>),
    /// What a stream of this device prepared; downcast it through `&dyn Any`.
    Sequence(&'a dyn Sequence),
}

/// Launches that run in order, with all the work done that need not be repeated.
pub trait Sequence: Any + Send + Sync {}

/// Operations that run in order. The defaults suit a synchronous device.
///
/// Only one thread at a time submits, but others may call `expect`, `fence` and `finish` meanwhile.
pub trait Stream: Send + Sync {
    /// Runs or starts an operation.
    ///
    /// # Safety
    ///
    /// Every address in it is valid, and stays so until the operation has finished.
    unsafe fn submit(&self, operation: Operation<'_>) -> Result<()>;

    /// Tells an asynchronous stream of a launch that is being enqueued and has no code yet, and whether other commands
    /// are ahead of it. It is only a hint.
    fn expect(&self, _launch: &Launch<'_>, _must_wait: bool) {}

    /// Plans launches for any stream of the device to run many times. `None` if that fails or gains
    /// nothing, and then the runtime submits them one by one. Their kernels outlive the sequence.
    fn prepare(&self, _launches: &[Launch<'_>]) -> Option<Box<dyn Sequence>> {
        None
    }

    /// Starts to move [`Placement::Shared`] memory to where it will be used. It is only a hint.
    fn prefetch(&self, _addresses: Range<u64>, _to: Side) {}

    /// Whether `submit` returns without waiting, for all but transfers from or to the host.
    fn is_asynchronous(&self) -> bool {
        false
    }

    /// Whether `submit` also returns without waiting for this transfer from or to the host.
    /// If not, the runtime submits it from a thread that may block.
    fn transfers_asynchronously(&self, _transfer: &Transfer) -> bool {
        false
    }

    /// Starts what `submit` has held back. Waiting for the stream or for a fence does that too.
    fn flush(&self) {}

    /// Marks the point after everything submitted so far. `None` on a synchronous device.
    fn fence(&self, _purpose: Purpose) -> Result<Option<Arc<dyn Fence>>> {
        Ok(None)
    }

    /// Holds later operations back until another stream's fence is reached, without blocking.
    /// Returns false if it cannot, and then the runtime waits on the host.
    fn wait_for(&self, _fence: &dyn Fence) -> Result<bool> {
        Ok(false)
    }

    /// Blocks until everything submitted so far has finished and has written its `printf` output.
    /// A long wait sleeps. An error fails all commands that were not yet known to be complete.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// What a fence is for. All but the first are timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Order,
    Time,
    /// A launch follows at once, and then its end.
    LaunchStart,
    LaunchEnd,
}

/// A point in an asynchronous stream. Any thread may use it.
pub trait Fence: Any + Send + Sync {
    /// Like [`Stream::finish`], for the operations before the fence.
    fn wait(&self) -> Result<()>;

    /// Whether `wait` would return at once.
    fn is_reached(&self) -> bool;

    /// Whether the device's other streams can [wait for](Stream::wait_for) it.
    fn can_hold_streams(&self) -> bool {
        true
    }

    /// When a timed fence was reached, by [`clock::now`](crate::clock::now).
    fn time(&self) -> Result<u64>;
}
