//! What a command does, and how that becomes operations on a stream.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::{Fill, Operation, Stream, Transfer};
use crate::kernel::Invocation;
use crate::memory::{Intent, Place, Window};
use crate::{Memory, Result, bail};

/// Runs on the host, with the host addresses of its buffers.
pub type HostFunction = Box<dyn FnOnce(&[u64]) + Send>;

/// It keeps every object that it uses alive.
pub(super) enum Action {
    Nothing,
    Copy {
        from: Window,
        to: Window,
    },
    Fill {
        to: Window,
        pattern: SmallVec<[u8; 16]>,
    },
    Launch(Invocation),
    Migrate(Vec<Move>),
    Call {
        buffers: Vec<Arc<Memory>>,
        function: Option<HostFunction>,
    },
    /// In a forked child, what is left of the command that was running.
    Interrupted,
}

pub(super) struct Move {
    pub memory: Arc<Memory>,
    /// Of the memory's storage.
    pub bytes: Range<usize>,
    pub to: Place,
    pub intent: Intent,
}

impl Action {
    /// Whether an asynchronous stream takes it without making the submitting thread wait.
    pub fn is_prompt(&self, stream: &dyn Stream, place: Place) -> bool {
        match self {
            Self::Nothing | Self::Launch(_) => true,
            Self::Copy { from, to } if from.memory.is_some() == to.memory.is_some() => {
                to.memory.is_some()
            }
            Self::Copy { from, to } => match (from.locate(place), to.locate(place)) {
                (Ok(source), Ok(target)) => {
                    stream.transfers_asynchronously(&Transfer::new(source, target, to.extent))
                }
                _ => false,
            },
            Self::Fill { to, .. } => to.memory.is_some(),
            Self::Migrate(_) | Self::Call { .. } | Self::Interrupted => false,
        }
    }

    pub fn perform(&mut self, stream: &dyn Stream, place: Place) -> Result<()> {
        // SAFETY: windows are checked when they are made, and the action outlives the operation.
        let submit = |operation| unsafe { stream.submit(operation) };
        match self {
            Self::Nothing => Ok(()),
            Self::Copy { from, to } => {
                let source = from.acquire(place, Intent::Read)?;
                let transfer = Transfer::new(source, to.acquire(place, to.overwrite())?, to.extent);
                if transfer.from == transfer.to {
                    // A buffer over the application's memory is being read into that memory.
                    return Ok(());
                }
                if place != Place::HOST && from.memory.is_none() && to.memory.is_none() {
                    // SAFETY: the application vouched for both pointers.
                    return stream.finish().map(|()| unsafe { transfer.run_on_host() });
                }
                submit(Operation::Transfer(transfer))
            }
            Self::Fill { to, pattern } => {
                let fill = Fill::new(to.acquire(place, to.overwrite())?, to.extent, pattern);
                if place != Place::HOST && to.memory.is_none() {
                    // SAFETY: the application vouched for the pointer.
                    return stream.finish().map(|()| unsafe { fill.run_on_host() });
                }
                submit(Operation::Fill(fill))
            }
            Self::Launch(invocation) => invocation.submit(stream, place),
            Self::Migrate(moves) => {
                stream.finish()?;
                moves.iter().try_for_each(|it| {
                    it.memory.storage.acquire(it.to, it.bytes.clone(), it.intent).map(drop)
                })
            }
            Self::Call { buffers, function } => {
                stream.finish()?;
                let addresses: Vec<_> = buffers
                    .iter()
                    .map(|buffer| buffer.acquire(Place::HOST, Intent::Modify))
                    .collect::<Result<_>>()?;
                if let Some(function) = function.take() {
                    function(&addresses);
                }
                Ok(())
            }
            Self::Interrupted => {
                bail!(CL_OUT_OF_RESOURCES, "the process was forked in the middle of the command")
            }
        }
    }

    /// How many bytes it moves or maps.
    pub fn byte_count(&self) -> usize {
        match self {
            Self::Copy { to, .. } | Self::Fill { to, .. } => to.byte_count(),
            Self::Migrate(moves) => moves
                .iter()
                .filter(|it| it.intent != Intent::Replace)
                .map(|it| it.bytes.len())
                .sum(),
            Self::Nothing | Self::Launch(_) | Self::Call { .. } | Self::Interrupted => 0,
        }
    }
}
