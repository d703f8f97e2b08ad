//! One enqueued command, from its wait list to the status of its event.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use super::action::{Action, Use};
use super::scheduler::Scheduler;
use crate::device::{Fence, Purpose};
use crate::failure::Failure;
use crate::memory::Intent;
use crate::timeline::{self, Activity, Span};
use crate::{Event, Result, Times, audit, bail, clock, without_panic};

pub(crate) struct Command {
    /// Its place in the order of enqueueing.
    pub number: u64,
    pub action: Action,
    pub audit: Option<Box<audit::Pending>>,
    pub waits: Vec<Arc<Event>>,
    /// Only made if someone may look at it.
    pub event: Option<Arc<Event>>,
    /// The application has the event, so others may wait for it.
    pub is_visible: bool,
    pub follows_all: bool,
    pub precedes_all: bool,
    pub timing: Option<Box<Timing>>,
    /// The last failure that the application knew of when it enqueued this.
    pub known_failures: u64,
    /// It failed because the application failed a user event.
    pub is_cancelled: bool,
}

#[derive(Default)]
pub(crate) struct Timing {
    times: Times,
    /// Spent on machine code, between submission and start.
    code_time: u64,
    start_fence: Option<Arc<dyn Fence>>,
}

impl Timing {
    pub fn from_now() -> Box<Self> {
        Box::new(Self {
            times: Times { queued: clock::now(), ..Times::default() },
            ..Self::default()
        })
    }
}

impl Command {
    /// Stands in for a command whose thread a fork left behind, and fails.
    pub fn interrupted(number: u64, event: Option<Arc<Event>>) -> Self {
        Self {
            number,
            action: Action::Interrupted,
            audit: None,
            waits: Vec::new(),
            event,
            is_visible: false,
            follows_all: false,
            precedes_all: true,
            timing: None,
            known_failures: 0,
            is_cancelled: false,
        }
    }

    pub fn is_for(&self, event: &Event) -> bool {
        self.event.as_deref().is_some_and(|own| std::ptr::eq(own, event))
    }

    pub fn fence(&self) -> Option<&Arc<dyn Fence>> {
        self.event.as_ref()?.fence.get()
    }

    /// Runs the command, or starts it on an asynchronous stream.
    pub fn execute(&mut self, queue: &Scheduler) -> Result<()> {
        let stream = &*queue.stream;
        let _audited = self.audit.take().map(|pending| pending.begin(self, queue));
        let waits = std::mem::take(&mut self.waits);
        let failed = || waits.iter().filter(|event| event.known_status() < CL_COMPLETE);
        if let Some(status) = failed().next().map(|event| event.known_status()) {
            self.is_cancelled = failed().all(|event| event.is_cancelled.load(Relaxed));
            self.event.iter().for_each(|own| own.is_cancelled.store(self.is_cancelled, Relaxed));
            bail!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "an event in the wait list ended with the status {status}"
            );
        }
        for event in waits {
            let status = event.known_status();
            if let (true, Some(fence)) =
                (status > CL_COMPLETE && !queue.owns(&event), event.fence.get())
                && !stream.wait_for(&**fence)?
            {
                fence.wait()?;
            }
        }
        if queue.failures.any() {
            self.check_losses()?;
        }
        if let Some(event) = self.event.as_ref().filter(|_| self.is_visible) {
            // When a stream gets to a command cannot be told without a fence before each.
            event.set_status(if queue.is_asynchronous { CL_SUBMITTED } else { CL_RUNNING });
            event.announce();
        }
        let (start, end) = match (&self.timing, &self.action) {
            (None, _) => (Purpose::Order, Purpose::Order),
            (_, Action::Launch(_)) => (Purpose::LaunchStart, Purpose::LaunchEnd),
            _ => (Purpose::Time, Purpose::Time),
        };
        if let Some(timing) = &mut self.timing {
            timing.times.submitted = clock::now();
            timing.start_fence = stream.fence(start)?;
            timeline::take_code_time();
        }
        without_panic(|| self.action.perform(stream, queue.place))?;
        if let Some(timing) = &mut self.timing {
            timing.times.ended = clock::now();
            timing.code_time = timeline::take_code_time();
        }
        if let Some(event) =
            self.event.as_ref().filter(|_| self.is_visible || self.timing.is_some())
            && let Some(fence) = stream.fence(end)?
        {
            _ = event.fence.set(fence);
        }
        Ok(())
    }

    /// Refuses to use lost bytes, and restores those that the command writes.
    fn check_losses(&self) -> Result<()> {
        self.action.visit_uses(&mut |Use { storage, bytes, intent }| {
            storage.map_or(Ok(()), |it| it.losses.acquire(bytes, intent, self.known_failures))
        })
    }

    /// Marks what the command should have written as lost.
    pub fn lose_results(&self, failure: &Failure) {
        _ = self.action.visit_uses(&mut |Use { storage, bytes, intent }| {
            if let Some(storage) = storage.filter(|_| intent != Intent::Read) {
                storage.losses.set(bytes, Some(failure));
            }
            Ok(())
        });
    }

    /// Works out the times of a command that has finished.
    pub fn record_times(&self, queue: &Scheduler) {
        let (Some(timing), Some(event)) = (&self.timing, &self.event) else { return };
        let Times { queued, submitted, ended, .. } = timing.times;
        let time_of = |fence: Option<&Arc<dyn Fence>>| fence?.time().ok();
        let code_made = submitted + timing.code_time;
        let started = time_of(timing.start_fence.as_ref()).unwrap_or(submitted);
        // A device's clock is only roughly set by the host's.
        let lag = submitted.max(queue.last_end.load(Relaxed)).saturating_sub(started);
        let started = code_made.max(started + lag);
        let ended = time_of(self.fence()).map_or(ended, |time| time + lag).max(started);
        queue.last_end.store(ended, Relaxed);
        _ = event.times.set(Times { queued, submitted, started, ended });
        let Some(listener) = timeline::listener() else { return };
        let (activity, name) = match &self.action {
            Action::Nothing => return,
            Action::Launch(invocation) => (Activity::Kernel, invocation.name()),
            Action::Replay(_) => (Activity::Kernel, "command buffer"),
            Action::Call { .. } if event.command_type == CL_COMMAND_NATIVE_KERNEL => {
                (Activity::Kernel, "native kernel")
            }
            _ => (Activity::Transfer, transfer_name(event.command_type)),
        };
        let (device, bytes) = (&queue.device.properties().name, self.action.byte_count() as u64);
        let span =
            Span { activity, name, device, queue: queue.number, bytes, start: started, end: ended };
        if timing.code_time != 0 {
            let name = &format!("code of {name}");
            listener(&Span {
                activity: Activity::Build,
                name,
                queue: 0,
                start: submitted,
                end: code_made,
                ..span
            });
        }
        listener(&span);
    }
}

pub(crate) fn transfer_name(command_type: cl_command_type) -> &'static str {
    match command_type {
        CL_COMMAND_READ_BUFFER | CL_COMMAND_READ_BUFFER_RECT | CL_COMMAND_READ_IMAGE => "read",
        CL_COMMAND_WRITE_BUFFER | CL_COMMAND_WRITE_BUFFER_RECT | CL_COMMAND_WRITE_IMAGE => "write",
        CL_COMMAND_FILL_BUFFER | CL_COMMAND_FILL_IMAGE | CL_COMMAND_SVM_MEMFILL => "fill",
        CL_COMMAND_MAP_BUFFER | CL_COMMAND_MAP_IMAGE | CL_COMMAND_SVM_MAP => "map",
        CL_COMMAND_UNMAP_MEM_OBJECT | CL_COMMAND_SVM_UNMAP => "unmap",
        CL_COMMAND_MIGRATE_MEM_OBJECTS | CL_COMMAND_SVM_MIGRATE_MEM => "migrate",
        CL_COMMAND_MEMFILL_INTEL => "fill",
        CL_COMMAND_MIGRATEMEM_INTEL => "migrate",
        CL_COMMAND_SVM_FREE => "free",
        _ => "copy",
    }
}
