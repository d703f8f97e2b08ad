//! Events: the state of a command, or one that the application sets.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::*;

use crate::device::Fence;
use crate::queue::Scheduler;
use crate::sync::{Condvar, Mutex};
use crate::{Context, Header, Queue, Result, audit, bail, ensure, error};

/// Gets the status that it was registered for, or the error code of a failure.
pub type EventCallback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    pub(crate) header: Header,
    pub(crate) context: Arc<Context>,
    /// `None` for a user event.
    pub(crate) queue: Option<Arc<Queue>>,
    pub(crate) command_type: cl_command_type,
    /// Falls from `CL_QUEUED` to `CL_COMPLETE`, or to an error code.
    status: AtomicI32,
    /// Its failure is the application's own doing, through a user event, and so loses no data.
    pub(crate) is_cancelled: AtomicBool,
    observers: Mutex<Observers>,
    user_status_set: Condvar,
    /// Follows the command on an asynchronous device.
    pub(crate) fence: OnceLock<Arc<dyn Fence>>,
    pub(crate) times: OnceLock<Times>,
    /// Under the sanitizer, the commands that are over when this is.
    pub(crate) clock: OnceLock<oxcl_sanitize::Clock>,
}

#[derive(Default)]
struct Observers {
    callbacks: Vec<(cl_int, EventCallback)>,
    /// Queues that hold a command back for this event.
    queues: Vec<Arc<Scheduler>>,
}

/// By [`clock::now`](crate::clock::now).
#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

impl Event {
    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        Self::new(context, None, CL_COMMAND_USER, CL_SUBMITTED)
    }

    pub(crate) fn of_command(queue: &Arc<Queue>, command_type: cl_command_type) -> Arc<Self> {
        Self::new(&queue.context, Some(queue.clone()), command_type, CL_QUEUED)
    }

    fn new(
        context: &Arc<Context>,
        queue: Option<Arc<Queue>>,
        command_type: cl_command_type,
        status: cl_int,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::of::<Self>(),
            context: context.clone(),
            is_cancelled: queue.is_none().into(),
            queue,
            command_type,
            status: status.into(),
            observers: Mutex::default(),
            user_status_set: Condvar::default(),
            fence: OnceLock::new(),
            times: OnceLock::new(),
            clock: OnceLock::new(),
        })
    }

    pub(crate) fn scheduler(&self) -> Option<&Arc<Scheduler>> {
        self.queue.as_ref()?.scheduler().ok()
    }

    /// The last status that the runtime knows of.
    pub(crate) fn known_status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    pub(crate) fn is_over(&self) -> bool {
        self.known_status() <= CL_COMPLETE
    }

    /// The status now. An application that polls it need not flush.
    pub fn status(&self) -> cl_int {
        if let (false, Some(scheduler)) = (self.is_over(), self.scheduler()) {
            scheduler.poll(self);
        }
        self.reported_status()
    }

    /// The known status, for the application to see.
    fn reported_status(&self) -> cl_int {
        let status = self.known_status();
        if status < CL_COMPLETE && !self.is_cancelled.load(Ordering::Relaxed) {
            self.context.failures.report();
        }
        self.shown(status)
    }

    /// Notes that the application gets to know this status.
    fn shown(&self, status: cl_int) -> cl_int {
        if status <= CL_COMPLETE {
            audit::observed(&self.clock);
        }
        status
    }

    /// To be followed by [`Self::announce`], once no lock is held.
    pub(crate) fn set_status(&self, status: cl_int) {
        self.status.store(status, Ordering::Release);
    }

    /// Runs the callbacks that are due, and releases the commands that waited for the end.
    pub(crate) fn announce(&self) {
        let mut observers = self.observers.lock();
        let status = self.known_status();
        let mut due: Vec<_> =
            observers.callbacks.extract_if(.., |(wanted, _)| status <= *wanted).collect();
        let queues =
            if status <= CL_COMPLETE { std::mem::take(&mut observers.queues) } else { Vec::new() };
        drop(observers);
        queues.iter().for_each(Scheduler::hurry);
        due.sort_by_key(|(wanted, _)| -wanted);
        due.into_iter()
            .for_each(|(wanted, callback)| callback(reported(wanted, self.shown(status))));
    }

    pub(crate) fn is_observed(&self) -> bool {
        let observers = self.observers.lock();
        !observers.callbacks.is_empty() || !observers.queues.is_empty()
    }

    /// Has a queue look at its commands again when this event is over.
    pub(crate) fn wake_when_over(&self, queue: &Arc<Scheduler>) {
        let mut observers = self.observers.lock();
        if !self.is_over() && !observers.queues.iter().any(|known| Arc::ptr_eq(known, queue)) {
            observers.queues.push(queue.clone());
            drop(observers);
            self.scheduler().inspect(|own| own.hurry());
        }
    }

    pub fn add_callback(&self, wanted: cl_int, callback: EventCallback) -> Result<()> {
        ensure!(
            (CL_COMPLETE..=CL_SUBMITTED).contains(&wanted),
            CL_INVALID_VALUE,
            "a callback cannot wait for the status {wanted}"
        );
        let mut observers = self.observers.lock();
        let status = self.known_status();
        if status <= wanted {
            drop(observers);
            callback(reported(wanted, self.shown(status)));
        } else {
            observers.callbacks.push((wanted, callback));
            drop(observers);
            self.scheduler().inspect(|scheduler| scheduler.hurry());
        }
        Ok(())
    }

    pub fn set_user_status(&self, status: cl_int) -> Result<()> {
        ensure!(self.queue.is_none(), CL_INVALID_EVENT, "the event is not a user event");
        ensure!(
            status <= CL_COMPLETE,
            CL_INVALID_VALUE,
            "the status {status} is neither CL_COMPLETE nor negative"
        );
        let observers = self.observers.lock();
        ensure!(!self.is_over(), CL_INVALID_OPERATION, "the status has already been set");
        audit::signalled(&self.clock);
        self.set_status(status);
        drop(observers);
        self.user_status_set.notify_all();
        self.announce();
        Ok(())
    }

    /// Blocks until the event is over, running the commands of its queue meanwhile.
    pub fn wait(&self) -> Result<()> {
        let outcome = match self.scheduler() {
            Some(scheduler) => scheduler.wait_for(self),
            None => {
                let mut observers = self.observers.lock();
                while !self.is_over() {
                    observers = self.user_status_set.wait(observers, None);
                }
                Ok(())
            }
        };
        match (self.reported_status(), outcome) {
            (CL_COMPLETE, outcome) => outcome,
            (_, Err(cause)) => bail!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "{cause}"),
            (status, Ok(())) => bail!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "an event ended with the status {status}"
            ),
        }
    }

    /// Waits for every event, even after one has failed.
    pub fn wait_all(events: &[Arc<Self>]) -> Result<()> {
        let first = events
            .first()
            .ok_or_else(|| error!(CL_INVALID_VALUE, "the list of events is empty"))?;
        for event in events {
            first.context.check_owns(&event.context, "an event")?;
        }
        // Other queues make progress while this thread works on the first.
        let is_elsewhere = |event: &&Arc<Self>| {
            event.scheduler().map(Arc::as_ptr) != first.scheduler().map(Arc::as_ptr)
        };
        events
            .iter()
            .filter(is_elsewhere)
            .filter_map(|event| event.scheduler())
            .for_each(Scheduler::flush);
        events.iter().map(|event| event.wait()).fold(Ok(()), Result::and)
    }

    /// The times of a completed command of a queue with profiling enabled.
    pub fn times(&self) -> Result<Times> {
        let is_profiled = self.queue.as_ref().is_some_and(|queue| queue.is_profiled());
        ensure!(
            is_profiled,
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "the event's queue does not have profiling enabled"
        );
        let times = (self.status() == CL_COMPLETE).then(|| self.times.get().copied()).flatten();
        times.ok_or_else(|| error!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command is not complete"))
    }
}

fn reported(wanted: cl_int, status: cl_int) -> cl_int {
    if status < CL_COMPLETE { status } else { wanted }
}
