//! One command, from its enqueueing to its end: what it is ordered after, and what the host does meanwhile.

use std::cell::RefCell;

use opencl_sys::*;
use oxcl_sanitize::{Clock, Stamp};

use super::host::Snapshot;
use super::{Bytes, State, bytes_of, is_on, is_shared_with_host, state};
use crate::memory::Intent;
use crate::queue::{Action, Command, Scheduler};
use crate::{Memory, Queue};

/// What the host had done when it enqueued a command.
pub(crate) struct Pending {
    pub(super) command_type: cl_command_type,
    host: Clock,
    /// Whether another command may be unordered with this one.
    pub(super) has_company: bool,
    /// By the clock of the snapshots.
    pub(super) enqueued_at: u64,
    /// Of memory that the host can write with no command.
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) mapped: Vec<HostAccess>,
}

/// What the host does to memory while a command may be using it.
#[derive(Clone)]
pub(super) struct HostAccess {
    pub(super) writes: bool,
    pub(super) action: &'static str,
    /// In order.
    pub(super) parts: Vec<Bytes>,
}

#[derive(Default)]
pub(crate) struct QueueClocks {
    /// What every later command follows.
    floor: Clock,
    all: Clock,
}

/// The command that this thread is executing.
pub(super) struct Running {
    pub(super) pending: Box<Pending>,
    pub(super) clock: Clock,
    pub(super) stamp: Stamp,
    pub(super) queue: u64,
    /// What its transfers write. They are entered beforehand, and a snapshot may be taken while they are under way.
    pub(super) targets: Vec<Bytes>,
}

thread_local! {
    static RUNNING: RefCell<Vec<Running>> = const { RefCell::new(Vec::new()) };
}

/// Ends the command when it is dropped.
pub(crate) struct Execution(());

/// Those of the object, and of the buffer that it is a part of.
fn mappings(memory: &Memory) -> Vec<HostAccess> {
    let views = [memory].into_iter().chain(memory.parent.as_deref());
    let mut all = Vec::new();
    for view in views.filter(|view| !is_shared_with_host(view)) {
        let start = bytes_of(view).start - view.bytes.start as u64;
        all.extend(view.mappings.lock().iter().map(|mapping| HostAccess {
            writes: mapping.is_written,
            action: if mapping.is_written { "mapping for writing" } else { "mapping for reading" },
            parts: vec![moved(&mapping.bytes, start)],
        }));
    }
    all
}

impl Pending {
    #[inline]
    pub fn new(
        queue: &Queue,
        command_type: cl_command_type,
        action: &Action,
        is_blocking: bool,
    ) -> Option<Box<Self>> {
        is_on().then(|| Self::audited(queue, command_type, action, is_blocking))?
    }

    #[cold]
    fn audited(
        queue: &Queue,
        command_type: cl_command_type,
        action: &Action,
        is_blocking: bool,
    ) -> Option<Box<Self>> {
        let queues =
            queue.context.schedulers.lock().iter().filter(|it| it.strong_count() > 0).count();
        let (mut exposed, mut mapped) = (Vec::new(), Vec::new());
        match action {
            Action::Launch(invocation) => {
                for (memory, _) in invocation.named_memory() {
                    if is_shared_with_host(memory) || memory.flags & CL_MEM_USE_HOST_PTR != 0 {
                        exposed.push(bytes_of(memory));
                    }
                    mapped.extend(mappings(memory));
                }
            }
            Action::Copy { from, .. } if from.memory.is_none() && !is_blocking => {
                exposed.extend(
                    Some(moved(&from.bounds, 0)).filter(|_| from.overwrite() == Intent::Replace),
                );
            }
            _ => {}
        }
        let mut state = state()?;
        exposed.retain(|bytes| !bytes.is_empty() && !state.ledger.is_released(bytes));
        // SAFETY: the command keeps its memory, and the application vouches for its own.
        let snapshots =
            exposed.iter().filter_map(|bytes| unsafe { state.snapshots.take(bytes) }).collect();
        Some(Box::new(Self {
            command_type,
            host: state.host.clone(),
            has_company: queues > 1 || queue.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0,
            enqueued_at: state.snapshots.now(),
            snapshots,
            mapped,
        }))
    }

    /// Every event in the command's wait list is over.
    #[cold]
    pub fn begin(self: Box<Self>, command: &Command, queue: &Scheduler) -> Option<Execution> {
        let (mut clocks, mut clock) = (queue.clocks.lock(), self.host.clone());
        clock.join(if command.follows_all { &clocks.all } else { &clocks.floor });
        command.waits.iter().filter_map(|event| event.clock.get()).for_each(|it| clock.join(it));
        let stamp = state()?.chains.append(&mut clock);
        clocks.all.join(&clock);
        if command.precedes_all {
            clocks.floor.join(&clock);
        }
        command.event.iter().for_each(|event| _ = event.clock.set(clock.clone()));
        let running =
            Running { pending: self, clock, stamp, queue: queue.number, targets: Vec::new() };
        RUNNING.with_borrow_mut(|all| all.push(running));
        Some(Execution(()))
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if let (Some(running), Some(mut state)) = (RUNNING.with_borrow_mut(Vec::pop), state()) {
            running.pending.snapshots.iter().for_each(|it| state.snapshots.discard(it));
            running.targets.into_iter().for_each(|bytes| state.snapshots.note_write(bytes));
            if running.pending.command_type == CL_COMMAND_NATIVE_KERNEL {
                state.snapshots.excuse_all();
            }
        }
    }
}

impl QueueClocks {
    /// The host has waited for every command that the queue has executed.
    #[inline]
    pub fn observed(queue: &Scheduler) {
        if is_on() {
            let clocks = queue.clocks.lock();
            state().into_iter().for_each(|mut state| state.host.join(&clocks.all));
        }
    }
}

fn moved(bytes: &std::ops::Range<usize>, start: u64) -> Bytes {
    start + bytes.start as u64..start + bytes.end as u64
}

pub(super) fn with_running<T: Default>(work: impl FnOnce(&mut Running, &mut State) -> T) -> T {
    RUNNING.with_borrow_mut(|all| Some(work(all.last_mut()?, &mut *state()?))).unwrap_or_default()
}
