//! Decides which thread runs a queue's commands, and when.
//!
//! One command of a queue is executed at a time, by whichever thread gets to it first:
//! - the enqueueing thread, if the stream is asynchronous and takes the command without waiting;
//! - a thread that waits for the queue, which saves two thread switches;
//! - the queue's worker, for what nobody waits for.
//!
//! Waking a thread costs more than a small kernel. So while commands keep coming the worker dozes
//! and looks once a [`TICK`], and only a flush wakes it at once. On a quiet queue it sleeps, then
//! exits.
//!
//! No command or event is dropped, and no callback runs, under the lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, MutexGuard};
use std::time::Duration;

use opencl_sys::*;

use super::action::Action;
use super::command::Command;
use crate::device::Stream;
use crate::memory::Place;
use crate::sync::{self, Mutex, unpoisoned};
use crate::{Context, DeviceId, Error, ErrorListener, Event, Result, error};

const TICK: Duration = Duration::from_micros(500);
/// On an asynchronous stream the worker only has to free what has finished, and each look makes it
/// compete with the enqueueing thread for the device's driver.
const ASYNCHRONOUS_TICK: Duration = Duration::from_millis(10);
/// How long the worker of a quiet queue sleeps before it exits.
const LINGER: Duration = Duration::from_secs(2);
/// Native kernels and callbacks run on it, so it has the stack of a main thread.
const WORKER_STACK: usize = 8 << 20;

pub(crate) struct Scheduler {
    pub(super) number: u64,
    pub(super) device: Arc<DeviceId>,
    pub(super) place: Place,
    pub(super) stream: Box<dyn Stream>,
    pub(super) is_asynchronous: bool,
    listener: Option<ErrorListener>,
    state: Mutex<State>,
    /// Wakes the callers that wait for the queue.
    progress: Condvar,
    wake_worker: Condvar,
}

#[derive(Default)]
struct State {
    /// The number of the next command.
    enqueued: u64,
    pending: VecDeque<Command>,
    /// The number of the command that some thread is executing.
    running: Option<u64>,
    /// Started on an asynchronous stream, in the stream's order.
    in_flight: VecDeque<Command>,
    /// How many commands have left `in_flight`.
    retired: u64,
    sleeping_callers: u32,
    worker: Worker,
    is_urgent: bool,
    is_closed: bool,
    /// The first failure that no call has returned yet.
    unreported: Option<Error>,
    forks: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Worker {
    #[default]
    Absent,
    Asleep,
    Dozing,
    Busy,
}

type Locked<'a> = MutexGuard<'a, State>;

/// What a caller waits for.
#[derive(Clone, Copy)]
enum Goal<'a> {
    Event(&'a Event),
    AllBefore(u64),
}

impl Goal<'_> {
    fn is_met(self, state: &State) -> bool {
        match self {
            Self::Event(event) => event.is_over(),
            Self::AllBefore(end) => {
                state.has_started_all_before(end)
                    && state.in_flight.iter().all(|it| it.number >= end)
            }
        }
    }

    /// The command in flight whose end would meet the goal.
    fn index_in_flight(self, state: &State) -> Option<usize> {
        match self {
            Self::Event(event) if event.known_status() == CL_SUBMITTED => {
                state.in_flight.iter().rposition(|it| it.is_for(event))
            }
            Self::AllBefore(end) if state.has_started_all_before(end) => {
                state.in_flight.iter().rposition(|it| it.number < end)
            }
            _ => None,
        }
    }
}

impl State {
    fn has_started_all_before(&self, end: u64) -> bool {
        self.pending
            .front()
            .map(|it| it.number)
            .into_iter()
            .chain(self.running)
            .all(|number| number >= end)
    }

    /// Gives a command its final status.
    fn settle(&mut self, command: &Command, outcome: &Result<()>) {
        if let Some(event) = &command.event {
            event.set_status(outcome.as_ref().map_or_else(Error::code, |()| CL_COMPLETE));
        }
        // The application already knows of a failure that came through a wait list.
        if let Err(error) = outcome
            && error.code() != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        {
            self.unreported.get_or_insert_with(|| error.clone());
        }
    }
}

impl Scheduler {
    pub(super) fn new(context: &Context, device: &Arc<DeviceId>) -> Result<Arc<Self>> {
        static QUEUES: AtomicU64 = AtomicU64::new(1);
        let stream = device.device.create_stream()?;
        Ok(Arc::new(Self {
            number: QUEUES.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            place: context.places.of(device),
            is_asynchronous: stream.is_asynchronous(),
            stream,
            listener: context.listener.clone(),
            state: Mutex::new(State { forks: sync::fork_count(), ..State::default() }),
            progress: Condvar::new(),
            wake_worker: Condvar::new(),
        }))
    }

    fn lock(&self) -> Locked<'_> {
        let mut state = self.state.lock();
        if state.forks != sync::fork_count() {
            // The threads that the state speaks of stayed in the parent process.
            (state.forks, state.worker, state.sleeping_callers) =
                (sync::fork_count(), Worker::Absent, 0);
            if state.running.take().is_some() {
                state.unreported = Some(error!(
                    CL_OUT_OF_RESOURCES,
                    "the process forked in the middle of a command"
                ));
            }
        }
        state
    }

    pub(super) fn owns(&self, event: &Event) -> bool {
        event.scheduler().is_some_and(|owner| std::ptr::eq(&**owner, self))
    }

    /// Whether a command that waits for this event may be executed.
    fn is_satisfied(&self, event: &Event) -> bool {
        let is_on_this_device =
            || event.scheduler().is_some_and(|owner| Arc::ptr_eq(&owner.device, &self.device));
        event.is_over() || (event.fence.get().is_some() && is_on_this_device())
    }

    fn is_ready(&self, command: &Command) -> bool {
        command.waits.iter().all(|event| self.is_satisfied(event))
    }

    fn ready_index(&self, state: &State) -> Option<usize> {
        if state.running.is_some() {
            return None;
        }
        for (index, command) in state.pending.iter().enumerate() {
            if (index == 0 || !command.follows_all) && self.is_ready(command) {
                return Some(index);
            }
            if command.precedes_all {
                break;
            }
        }
        None
    }

    /// A caller that `will_wait` for the command leaves the worker alone.
    pub(super) fn push(self: &Arc<Self>, mut command: Command, will_wait: bool) {
        for event in
            command.waits.iter().filter(|event| !self.owns(event) && !self.is_satisfied(event))
        {
            event.wake_when_over(self);
        }
        let is_prompt = self.is_asynchronous && command.action.is_prompt(&*self.stream, self.place);
        let mut state = self.lock();
        command.number = state.enqueued;
        state.enqueued += 1;
        if is_prompt
            && state.running.is_none()
            && state.pending.is_empty()
            && self.is_ready(&command)
        {
            state = self.run(state, command);
        } else {
            state.pending.push_back(command);
            // Later launches would be held up behind it while the device stands idle.
            state.is_urgent |= self.is_asynchronous && !will_wait;
        }
        if !will_wait {
            self.summon_worker(&mut state);
        }
    }

    pub fn flush(self: &Arc<Self>) {
        let mut state = self.lock();
        if self.ready_index(&state).is_some() {
            state.is_urgent = true;
            self.summon_worker(&mut state);
        }
    }

    /// Something that the queue waited for is over, or someone now depends on its progress.
    pub fn hurry(self: &Arc<Self>) {
        let mut state = self.lock();
        self.wake_callers(&state);
        state.is_urgent = true;
        self.summon_worker(&mut state);
    }

    /// The queue is gone: its worker finishes what is left, and exits.
    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        state.is_urgent = true;
        if state.worker != Worker::Absent {
            self.wake_worker.notify_one();
        }
    }

    /// Brings an event's status up to date, without waiting.
    pub fn poll(self: &Arc<Self>, event: &Event) {
        let Some(fence) = event.fence.get() else { return self.flush() };
        if fence.is_reached() {
            let state = self.lock();
            if let Some(index) = Goal::Event(event).index_in_flight(&state) {
                drop(self.retire(state, index, || Ok(())));
            }
        }
    }

    /// Returns a failure of any command of the queue, once.
    pub fn wait_for(self: &Arc<Self>, event: &Event) -> Result<()> {
        self.work_towards(self.lock(), Goal::Event(event))
    }

    /// Returns a failure of any command of the queue, once.
    pub(super) fn finish(self: &Arc<Self>) -> Result<()> {
        let state = self.lock();
        let goal = Goal::AllBefore(state.enqueued);
        self.work_towards(state, goal)
    }

    fn work_towards<'a>(self: &'a Arc<Self>, mut state: Locked<'a>, goal: Goal) -> Result<()> {
        while !goal.is_met(&state) {
            state = if let Some(index) = goal.index_in_flight(&state) {
                self.retire(state, index, || self.stream.finish())
            } else if let Some(command) =
                self.ready_index(&state).and_then(|index| state.pending.remove(index))
            {
                self.run(state, command)
            } else {
                // A command in flight may have a callback that this thread is waiting for.
                if !state.in_flight.is_empty() {
                    self.summon_worker(&mut state);
                }
                state.sleeping_callers += 1;
                let mut state = unpoisoned(self.progress.wait(state));
                state.sleeping_callers -= 1;
                state
            };
        }
        self.summon_worker(&mut state);
        state.unreported.take().map_or(Ok(()), Err)
    }

    fn wake_callers(&self, state: &State) {
        if state.sleeping_callers != 0 {
            self.progress.notify_all();
        }
    }

    fn run<'a>(&'a self, mut state: Locked<'a>, mut command: Command) -> Locked<'a> {
        state.running = Some(command.number);
        drop(state);
        let outcome = command.execute(self);
        let is_in_flight = self.is_asynchronous && outcome.is_ok();
        if !is_in_flight {
            outcome
                .as_ref()
                .map_or_else(|error| self.report(error), |()| command.record_times(self));
            // Memory that the application has released is free before anyone sees the end.
            command.action = Action::Nothing;
        }
        let mut state = self.lock();
        state.running = None;
        self.wake_callers(&state);
        if is_in_flight {
            if let Some(event) = &command.event {
                event.set_status(CL_SUBMITTED);
            }
            state.in_flight.push_back(command);
            return state;
        }
        state.settle(&command, &outcome);
        let Some(event) = command.event else { return state };
        drop(state);
        event.announce();
        drop(event);
        self.lock()
    }

    /// Waits for a command in flight, with `wait` if it has no fence, and ends all up to it.
    fn retire<'a>(
        &'a self,
        state: Locked<'a>,
        index: usize,
        wait: impl FnOnce() -> Result<()>,
    ) -> Locked<'a> {
        let end = state.retired + index as u64 + 1;
        let fence = state.in_flight[index].fence().cloned();
        drop(state);
        let outcome = fence.map_or_else(wait, |fence| fence.wait());
        if let Err(error) = &outcome {
            self.report(error);
        }
        let mut state = self.lock();
        let count = end.saturating_sub(state.retired);
        state.retired += count;
        let ended: Vec<_> = state.in_flight.drain(..count as usize).collect();
        for command in &ended {
            if outcome.is_ok() {
                command.record_times(self);
            }
            state.settle(command, &outcome);
        }
        self.wake_callers(&state);
        drop(state);
        ended.into_iter().filter_map(|command| command.event).for_each(|event| event.announce());
        self.lock()
    }

    fn report(&self, error: &Error) {
        tracing::warn!("a command failed: {error}");
        if let Some(listener) = &self.listener {
            listener(&error.to_string());
        }
    }

    /// Makes sure that the worker will look at what the queue holds.
    fn summon_worker(self: &Arc<Self>, state: &mut State) {
        if state.pending.is_empty() && state.in_flight.is_empty() {
            state.is_urgent = false;
            return;
        }
        match state.worker {
            Worker::Busy => return,
            Worker::Dozing if !state.is_urgent => return,
            Worker::Dozing | Worker::Asleep => self.wake_worker.notify_one(),
            Worker::Absent => {
                sync::count_forks();
                let scheduler = self.clone();
                let thread =
                    std::thread::Builder::new().name("oxcl-queue".into()).stack_size(WORKER_STACK);
                if let Err(error) = thread.spawn(move || scheduler.work()) {
                    return tracing::warn!(
                        "commands will only run when they are waited for: {error}"
                    );
                }
            }
        }
        state.worker = if state.is_urgent { Worker::Busy } else { Worker::Dozing };
    }

    fn work(&self) {
        let tick = if self.is_asynchronous { ASYNCHRONOUS_TICK } else { TICK };
        let mut state = self.lock();
        loop {
            state.worker = Worker::Dozing;
            let seen = state.enqueued;
            state = unpoisoned(
                self.wake_worker.wait_timeout_while(state, tick, |state| !state.is_urgent),
            )
            .0;
            state.worker = Worker::Busy;
            state = self.catch_up(state);
            if state.enqueued != seen
                || !state.in_flight.is_empty()
                || state.is_urgent
                || self.ready_index(&state).is_some()
            {
                continue;
            }
            // A burst of commands does not keep its memory.
            state.pending.shrink_to_fit();
            state.in_flight.shrink_to_fit();
            state.worker = Worker::Asleep;
            let is_undisturbed =
                |state: &mut State| state.worker == Worker::Asleep && !state.is_closed;
            state =
                unpoisoned(self.wake_worker.wait_timeout_while(state, LINGER, is_undisturbed)).0;
            if state.worker == Worker::Asleep && !state.is_urgent {
                state.worker = Worker::Absent;
                return;
            }
        }
    }

    /// Runs all that is ready, and waits for what is in flight.
    fn catch_up<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.is_urgent = false;
        while let Some(index) = self.ready_index(&state) {
            if state.sleeping_callers != 0 {
                // A caller that runs the last command itself need not be woken after it.
                self.progress.notify_all();
                break;
            }
            let Some(command) = state.pending.remove(index) else { break };
            state = self.run(state, command);
        }
        if state.in_flight.is_empty() {
            return state;
        }
        let is_observed =
            |command: &Command| command.event.as_ref().is_some_and(|event| event.is_observed());
        let observed = state.in_flight.iter().position(is_observed);
        state.is_urgent |= observed.is_some();
        let index = observed.unwrap_or(state.in_flight.len() - 1);
        // Unlike `finish`, a fence does not wait for what other threads submit meanwhile.
        self.retire(state, index, || self.stream.fence(false)?.map_or(Ok(()), |fence| fence.wait()))
    }
}
