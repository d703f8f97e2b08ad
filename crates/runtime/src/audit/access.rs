//! Enters the running command's accesses in the ledger, and finds those that conflict.

use std::sync::Arc;

use opencl_sys::*;
use oxcl_sanitize::{Finding, Kind, Party, Touch};

use super::command::{HostAccess, Pending, Running, with_running};
use super::{Bytes, State, between, bytes_of, is_on, is_shared_with_host, report, tracks_writes};
use crate::memory::{Intent, Place, Window};
use crate::queue::Action;

/// What the running command has to know before it accesses some memory.
#[derive(Default)]
pub struct Prior {
    /// In order.
    pub unwritten: Vec<Bytes>,
    pub is_released: bool,
    has_company: bool,
    host: Vec<HostAccess>,
}

impl Prior {
    /// Whether [`record`] needs the reads too.
    pub fn may_race(&self) -> bool {
        self.has_company || !self.host.is_empty()
    }
}

pub fn prior(bytes: &Bytes) -> Prior {
    with_running(|running, state| running.prior(state, bytes))
}

/// The reads or the writes that a launch made to one object, at one place in the source.
pub struct Accesses {
    pub writes: bool,
    pub is_atomic: bool,
    pub party: Party,
    pub parts: Vec<Bytes>,
}

/// Enters what a launch did to one object. A kernel that `synchronizes` through atomics may be ordered after anything.
pub fn record(
    prior: &Prior,
    kernel: &str,
    object: &(String, Bytes),
    synchronizes: bool,
    accesses: Vec<Accesses>,
) {
    with_running(|running, state| {
        let mut findings = Vec::new();
        for Accesses { writes, is_atomic, party, parts } in accesses {
            let command = Some(format!("kernel `{kernel}` on queue {}", running.queue));
            let (party, kernel, object) =
                (Party { command, ..party }, kernel.into(), object.clone());
            let touch =
                Arc::new(Touch { stamp: running.stamp, writes, is_atomic, kernel, party, object });
            findings.extend(running.enter(state, prior, &touch, &parts).filter(|_| !synchronizes));
            parts
                .into_iter()
                .filter(|_| writes)
                .for_each(|part| state.ledger.set_written(part, true));
        }
        report(&findings);
    });
}

/// Enters a command other than a launch, which is about to be performed.
#[inline]
pub(crate) fn transferred(action: &Action) {
    if is_on() {
        with_running(|running, state| running.transfer(state, action));
    }
}

impl Running {
    fn prior(&self, state: &State, bytes: &Bytes) -> Prior {
        let Pending { has_company, enqueued_at, ref snapshots, ref mapped, .. } = *self.pending;
        let mut host = Vec::new();
        if !state.snapshots.is_excused(enqueued_at) {
            host.extend(snapshots.iter().map(|snapshot| HostAccess {
                writes: true,
                action: "write after the enqueue",
                parts: state.snapshots.changes(snapshot, enqueued_at, bytes),
            }));
            host.extend(mapped.iter().cloned());
        }
        host.retain(|it| it.parts.iter().any(|it| it.start < bytes.end && bytes.start < it.end));
        let (unwritten, is_released) =
            (state.ledger.unwritten(bytes), state.ledger.is_released(bytes));
        Prior { unwritten, is_released, has_company, host }
    }

    /// Gives the first race that the touch has.
    fn enter(
        &self,
        state: &mut State,
        prior: &Prior,
        touch: &Arc<Touch>,
        parts: &[Bytes],
    ) -> Option<Finding> {
        let with_host = |part: &Bytes| {
            let mut conflicting =
                prior.host.iter().filter(|host| (host.writes || touch.writes) && !touch.is_atomic);
            conflicting.find_map(|HostAccess { action, parts: all, .. }| {
                let other = all.get(all.partition_point(|it| it.end <= part.start))?;
                let common = other.start.max(part.start)..other.end.min(part.end);
                let host = Party::of_command(action, "the host");
                (!common.is_empty()).then(|| between(Kind::HostRace, touch, &common, Some(host)))
            })
        };
        let with_command = |part: &Bytes| {
            let (other, common) =
                state.ledger.conflict(part, &self.clock, touch.writes, touch.is_atomic)?;
            // A launch tells more than a transfer.
            let (at, other) =
                if touch.kernel.is_empty() { (&other, touch) } else { (touch, &other) };
            Some(between(Kind::CommandRace, at, &common, Some(other.party.clone())))
        };
        let finding =
            parts.iter().find_map(with_host).or_else(|| parts.iter().find_map(with_command));
        for part in parts {
            if prior.has_company {
                state.ledger.note(part.clone(), touch);
            }
            if touch.writes {
                state.snapshots.note_write(part.clone());
            }
        }
        finding
    }

    fn transfer(&mut self, state: &mut State, action: &Action) {
        match action {
            Action::Copy { from, to } => {
                let (source, target) =
                    (self.window(state, from, false), self.window(state, to, true));
                let is_tracked = to.memory.as_deref().is_some_and(tracks_writes);
                for (from, to) in source.into_iter().zip(target) {
                    if is_tracked {
                        state.ledger.copy(from, to.start)
                    } else {
                        state.ledger.set_written(to, true)
                    }
                }
            }
            Action::Fill { to, .. } => {
                self.window(state, to, true)
                    .into_iter()
                    .for_each(|row| state.ledger.set_written(row, true));
            }
            Action::Migrate(moves) if is_mapping(self.pending.command_type) => {
                for step in moves.iter().filter(|step| !is_shared_with_host(&step.memory)) {
                    let window = Window::of_storage(&step.memory, step.bytes.clone());
                    let writes = step.intent != Intent::Read;
                    let rows = self.window(state, &window, writes).into_iter().filter(|_| writes);
                    rows.for_each(|row| state.ledger.set_written(row, true));
                }
            }
            // The function is the host's, and may do anything to its buffers.
            Action::Call { buffers, .. } => {
                state.host.join(&self.clock);
                state.snapshots.excuse_all();
                buffers.iter().for_each(|it| state.ledger.set_written(bytes_of(it), true));
            }
            _ => {}
        }
    }

    /// Enters an access to a window, and gives its rows.
    fn window(&mut self, state: &mut State, window: &Window, writes: bool) -> Vec<Bytes> {
        let Some(first) = window.locate(Place::HOST).ok().filter(|_| window.byte_count() > 0)
        else {
            return Vec::new();
        };
        let rows: Vec<_> =
            first.addresses(window.extent).map(|row| row..row + window.extent[0] as u64).collect();
        let hull = first.address..first.address + window.bounds.len() as u64;
        let object = match &window.memory {
            Some(memory) => ("memory object".into(), bytes_of(memory)),
            None => ("pointer".into(), hull.clone()),
        };
        let name = crate::queue::transfer_name(self.pending.command_type);
        let command = format!("the {name} command on queue {}", self.queue);
        let party = Party::of_command(if writes { "write" } else { "read" }, &command);
        let (stamp, kernel) = (self.stamp, String::new());
        let touch = Arc::new(Touch { stamp, writes, is_atomic: false, kernel, party, object });
        // The application's own memory comes and goes unseen, so it has no history.
        let prior = self.prior(state, &hull);
        let prior = Prior { has_company: prior.has_company && window.memory.is_some(), ..prior };
        let finding = match prior.is_released {
            true => Some(between(Kind::UseAfterRelease, &touch, &hull, None)),
            false => self.enter(state, &prior, &touch, &rows),
        };
        report(finding.as_slice());
        self.targets.extend(writes.then_some(hull));
        rows
    }
}

fn is_mapping(command_type: cl_command_type) -> bool {
    matches!(
        command_type,
        CL_COMMAND_MAP_BUFFER
            | CL_COMMAND_UNMAP_MEM_OBJECT
            | CL_COMMAND_SVM_MAP
            | CL_COMMAND_SVM_UNMAP
    )
}
