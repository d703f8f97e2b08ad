//! What a command does, and how that becomes operations on a stream.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::replay::Step;
use crate::device::{Fill, Operation, Stream, Transfer};
use crate::kernel::Invocation;
use crate::memory::{Intent, Place, Storage, Window};
use crate::sync::Mutex;
use crate::{Memory, Result, audit, bail};

/// Runs on the host, with the host addresses of its buffers.
pub type HostFunction = Box<dyn FnOnce(&[u64]) + Send>;

/// It keeps every object that it uses alive.
pub(crate) enum Action {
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
    /// A command buffer, as it was when it was enqueued.
    Replay(Arc<[Step]>),
    Migrate(Vec<Move>),
    Call {
        buffers: Vec<Arc<Memory>>,
        function: Mutex<Option<HostFunction>>,
    },
    /// In a forked child, what is left of the command that was running.
    Interrupted,
}

pub(crate) struct Move {
    pub memory: Arc<Memory>,
    /// Of the memory's storage.
    pub bytes: Range<usize>,
    pub to: Place,
    pub intent: Intent,
}

/// Some bytes that an action uses.
pub(crate) struct Use<'a> {
    /// `None` for the application's memory, whose bytes are given by address.
    pub storage: Option<&'a Storage>,
    pub bytes: &'a Range<usize>,
    pub intent: Intent,
}

impl<'a> Use<'a> {
    fn of_window(window: &'a Window, intent: Intent) -> Self {
        Self {
            storage: window.memory.as_ref().map(|it| &*it.storage),
            bytes: &window.bounds,
            intent,
        }
    }

    fn of_memory(memory: &'a Memory, intent: Intent) -> Self {
        Self { storage: Some(&memory.storage), bytes: &memory.bytes, intent }
    }

    pub fn visit_launch(
        launch: &Invocation,
        visit: &mut dyn FnMut(Use) -> Result<()>,
    ) -> Result<()> {
        launch
            .named_memory()
            .try_for_each(|(memory, intent)| visit(Use::of_memory(memory, intent)))?;
        launch.visit_unlisted(|memory| visit(Use::of_memory(memory, Intent::Modify)))
    }
}

impl Action {
    pub fn call(buffers: Vec<Arc<Memory>>, function: HostFunction) -> Self {
        Self::Call { buffers, function: Mutex::new(Some(function)) }
    }

    /// Visits what it reads and writes, until `visit` fails.
    pub fn visit_uses(&self, visit: &mut dyn FnMut(Use) -> Result<()>) -> Result<()> {
        match self {
            Self::Nothing | Self::Interrupted => Ok(()),
            Self::Copy { from, to } => {
                visit(Use::of_window(from, Intent::Read))?;
                visit(Use::of_window(to, to.overwrite()))
            }
            Self::Fill { to, .. } => visit(Use::of_window(to, to.overwrite())),
            Self::Launch(invocation) => Use::visit_launch(invocation, visit),
            Self::Replay(steps) => steps.iter().try_for_each(|step| step.visit_uses(visit)),
            Self::Migrate(moves) => {
                moves.iter().try_for_each(|Move { memory, bytes, intent, .. }| {
                    // A mapping shows the old bytes, even if it is for writing.
                    let intent = if *intent == Intent::Modify { Intent::Read } else { *intent };
                    visit(Use { storage: Some(&memory.storage), bytes, intent })
                })
            }
            Self::Call { buffers, .. } => {
                buffers.iter().try_for_each(|buffer| visit(Use::of_memory(buffer, Intent::Modify)))
            }
        }
    }

    /// Whether it may touch an allocation, which starts at `address`.
    pub fn may_use(&self, allocation: &Memory, address: u64) -> bool {
        let (mut is_used, start) = (false, address as usize);
        _ = self.visit_uses(&mut |Use { storage, bytes, .. }| {
            is_used |= match storage {
                Some(storage) => std::ptr::eq(storage, &*allocation.storage),
                None => bytes.start < start + allocation.size() && start < bytes.end,
            };
            Ok(())
        });
        is_used
    }

    /// Whether an asynchronous stream takes it without making the submitting thread wait.
    pub fn is_prompt(&self, stream: &dyn Stream, place: Place) -> bool {
        match self {
            Self::Nothing => true,
            Self::Launch(invocation) => invocation.has_code(),
            Self::Replay(steps) => steps.iter().all(|step| step.is_prompt(stream, place)),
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

    pub fn perform(&self, stream: &dyn Stream, place: Place) -> Result<()> {
        // SAFETY: windows are checked when they are made, and the action outlives the operation.
        let submit = |operation| unsafe { stream.submit(operation) };
        audit::transferred(self);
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
            Self::Replay(steps) => steps.iter().try_for_each(|step| step.perform(stream, place)),
            Self::Migrate(moves) => {
                stream.finish()?;
                moves.iter().try_for_each(|it| {
                    it.memory.storage.migrate(it.to, it.bytes.clone(), it.intent)
                })
            }
            Self::Call { buffers, function } => {
                stream.finish()?;
                let addresses: Vec<_> = buffers
                    .iter()
                    .map(|buffer| buffer.acquire(Place::HOST, Intent::Modify))
                    .collect::<Result<_>>()?;
                let function = function.lock().take();
                if let Some(function) = function {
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
            _ => 0,
        }
    }
}
