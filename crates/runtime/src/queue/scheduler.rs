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
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use opencl_sys::*;

use super::action::Action;
use super::backlog::Backlog;
use super::command::Command;
use crate::audit::{self, QueueClocks};
use crate::device::{Fence, Purpose, Stream};
use crate::failure::Failures;
use crate::memory::Place;
use crate::sync::{Condvar, Guard, Mutex};
use crate::{Context, DeviceId, Error, ErrorListener, Event, Memory, Result, ensure, fork};

const TICK: Duration = Duration::from_micros(500);
/// On an asynchronous stream the worker only has to free what has finished, and each look makes it
/// compete with the enqueueing thread for the device's driver.
const ASYNCHRONOUS_TICK: Duration = Duration::from_millis(10);
/// The sanitizer sees the host's premature writes only while the command is still waiting.
const AUDITED_TICK: Duration = Duration::from_millis(100);
/// How long the worker of a quiet queue sleeps before it exits.
const LINGER: Duration = Duration::from_secs(2);
/// Native kernels and callbacks run on it, so it has the stack of a main thread.
const WORKER_STACK: usize = 8 << 20;

pub(crate) struct Scheduler {
    pub number: u64,
    pub clocks: Mutex<QueueClocks>,
    pub(super) device: Arc<DeviceId>,
    pub(super) place: Place,
    pub(super) stream: Box<dyn Stream>,
    pub(super) is_asynchronous: bool,
    pub(super) failures: Arc<Failures>,
    /// Of the last command that was timed.
    pub(super) last_end: AtomicU64,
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
    pending: Backlog,
    running: Option<Running>,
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
    /// The [`fork::generation`] whose threads the rest speaks of.
    generation: u32,
}

/// The command that some thread is executing.
struct Running {
    number: u64,
    /// If the application has it.
    event: Option<Arc<Event>>,
    thread: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Worker {
    #[default]
    Absent,
    Asleep,
    Dozing,
    Busy,
}

type Locked<'a> = Guard<'a, State>;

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
    fn is_idle(&self) -> bool {
        self.running.is_none() && self.pending.is_empty()
    }

    fn has_started_all_before(&self, end: u64) -> bool {
        let first_pending = self.pending.first().map(|it| it.number);
        let running = self.running.as_ref().map(|it| it.number);
        [first_pending, running].into_iter().flatten().all(|number| number >= end)
    }

    /// A native kernel, or a callback from the middle of a command, would wait for itself.
    fn check_caller_may_wait(&self) -> Result<()> {
        ensure!(
            self.running.as_ref().is_none_or(|running| running.thread != fork::thread_number()),
            CL_INVALID_OPERATION,
            "a callback cannot wait for the queue whose unfinished command called it"
        );
        Ok(())
    }

    /// Gives a command its final status.
    fn settle(&mut self, command: &Command, outcome: &Result<()>) {
        if let Some(event) = &command.event {
            event.set_status(outcome.as_ref().map_or_else(Error::code, |()| CL_COMPLETE));
        }
        if let Err(error) = outcome
            && !command.is_cancelled
        {
            self.unreported.get_or_insert_with(|| error.clone());
        }
    }
}

impl Scheduler {
    pub(super) fn new(context: &Context, device: &Arc<DeviceId>) -> Result<Arc<Self>> {
        static QUEUES: AtomicU64 = AtomicU64::new(1);
        let stream = device.device.create_stream()?;
        let scheduler = Arc::new(Self {
            number: QUEUES.fetch_add(1, Ordering::Relaxed),
            clocks: Mutex::default(),
            device: device.clone(),
            place: context.places.of(device),
            is_asynchronous: stream.is_asynchronous(),
            stream,
            failures: context.failures.clone(),
            last_end: 0.into(),
            listener: context.listener.clone(),
            state: Mutex::new(State { generation: fork::generation(), ..State::default() }),
            progress: Condvar::default(),
            wake_worker: Condvar::default(),
        });
        let mut schedulers = context.schedulers.lock();
        schedulers.retain(|other| other.strong_count() != 0);
        schedulers.push(Arc::downgrade(&scheduler));
        // Starting a thread takes longer than many a launch.
        if scheduler.is_asynchronous {
            scheduler.rouse_worker(&mut scheduler.lock());
        }
        Ok(scheduler)
    }

    fn lock(&self) -> Locked<'_> {
        let state = self.state.lock();
        if state.generation == fork::generation() { state } else { self.resume_after_fork(state) }
    }

    /// Does without the threads that stayed in the parent process.
    #[cold]
    fn resume_after_fork<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.generation = fork::generation();
        state.worker = Worker::Absent;
        state.sleeping_callers = 0;
        if let Some(lost) = state.running.take_if(|it| it.thread != fork::thread_number()) {
            state.pending.restore(Command::interrupted(lost.number, lost.event));
        }
        state.pending.reconsider();
        // The queues that this one waits for have lost their workers too.
        let awaited = state.pending.iter().flat_map(|command| &command.waits);
        let others: Vec<_> = awaited
            .filter(|event| !event.is_over() && !self.owns(event))
            .filter_map(|event| event.scheduler().cloned())
            .collect();
        drop(state);
        others.iter().for_each(Self::hurry);
        self.lock()
    }

    pub(super) fn owns(&self, event: &Event) -> bool {
        event.scheduler().is_some_and(|owner| std::ptr::eq(&**owner, self))
    }

    /// Whether a command that waits for this event may be executed.
    fn is_satisfied(&self, event: &Event) -> bool {
        let is_on_this_device =
            || event.scheduler().is_some_and(|owner| Arc::ptr_eq(&owner.device, &self.device));
        let holds = |fence: &Arc<dyn Fence>| self.owns(event) || fence.can_hold_streams();
        event.is_over() || (event.fence.get().is_some_and(holds) && is_on_this_device())
    }

    fn is_unblocked(&self, command: &Command) -> bool {
        command.waits.iter().all(|event| self.is_satisfied(event))
    }

    fn has_ready(&self, state: &mut State) -> bool {
        state.running.is_none() && state.pending.has_ready(|command| self.is_unblocked(command))
    }

    fn take_ready(&self, state: &mut State) -> Option<Command> {
        state.running.is_none().then(|| state.pending.take_ready(|it| self.is_unblocked(it)))?
    }

    /// A caller that `will_wait` for the command leaves the worker alone.
    pub(super) fn push(self: &Arc<Self>, mut command: Command, will_wait: bool) -> Result<()> {
        for event in
            command.waits.iter().filter(|event| !self.owns(event) && !self.is_satisfied(event))
        {
            event.wake_when_over(self);
        }
        let is_prompt = self.is_asynchronous && command.action.is_prompt(&*self.stream, self.place);
        if let (true, Action::Launch(launch)) =
            (self.is_asynchronous && !is_prompt, &command.action)
        {
            let is_idle = self.lock().is_idle();
            launch.announce(&*self.stream, self.place, !is_idle);
        }
        let mut state = self.lock();
        if will_wait {
            state.check_caller_may_wait()?;
        }
        command.number = state.enqueued;
        state.enqueued += 1;
        if is_prompt && state.is_idle() && self.is_unblocked(&command) {
            state = self.run(state, command);
        } else {
            state.pending.push(command);
            // Later launches would be held up behind it while the device stands idle.
            state.is_urgent |= self.is_asynchronous && !will_wait;
        }
        if !will_wait {
            self.summon_worker(&mut state);
        }
        Ok(())
    }

    pub fn flush(self: &Arc<Self>) {
        let mut state = self.lock();
        if self.has_ready(&mut state) {
            state.is_urgent = true;
            self.summon_worker(&mut state);
        }
    }

    /// Something that the queue waited for is over, or someone now depends on its progress.
    pub fn hurry(self: &Arc<Self>) {
        let mut state = self.lock();
        state.pending.reconsider();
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
            self.wake_worker.notify_all();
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
        self.take_failure(self.work_towards(self.lock(), Goal::Event(event))?)
    }

    /// Returns a failure of any command of the queue, once.
    pub(super) fn finish(self: &Arc<Self>) -> Result<()> {
        let state = self.lock();
        let goal = Goal::AllBefore(state.enqueued);
        let outcome = self.take_failure(self.work_towards(state, goal)?);
        QueueClocks::observed(self);
        outcome
    }

    /// Waits for the commands that may touch an allocation, which starts at `address`.
    pub fn wait_for_users(self: &Arc<Self>, allocation: &Memory, address: u64) -> Result<()> {
        let state = self.lock();
        let commands = state.pending.iter().chain(&state.in_flight);
        let users =
            commands.filter(|it| it.action.may_use(allocation, address)).map(|it| it.number);
        // What a running command uses cannot be seen, but it is not waiting for the caller.
        let running = state.running.as_ref().filter(|it| it.thread != fork::thread_number());
        match users.chain(running.map(|it| it.number)).max() {
            Some(last) => self.work_towards(state, Goal::AllBefore(last + 1)).map(drop),
            None => Ok(()),
        }
    }

    fn take_failure(&self, mut state: Locked) -> Result<()> {
        state.unreported.take().inspect(|_| self.failures.report()).map_or(Ok(()), Err)
    }

    fn work_towards<'a>(
        self: &'a Arc<Self>,
        mut state: Locked<'a>,
        goal: Goal,
    ) -> Result<Locked<'a>> {
        while !goal.is_met(&state) {
            state = if let Some(index) = goal.index_in_flight(&state) {
                self.retire(state, index, || self.stream.finish())
            } else if let Some(command) = self.take_ready(&mut state) {
                self.run(state, command)
            } else {
                state.check_caller_may_wait()?;
                // A command in flight may have a callback that this thread is waiting for.
                if !state.in_flight.is_empty() {
                    self.summon_worker(&mut state);
                }
                state.sleeping_callers += 1;
                let mut state = self.progress.wait(state, None);
                state.sleeping_callers -= 1;
                state
            };
        }
        self.summon_worker(&mut state);
        Ok(state)
    }

    fn wake_callers(&self, state: &State) {
        if state.sleeping_callers != 0 {
            self.progress.notify_all();
        }
    }

    fn run<'a>(&'a self, mut state: Locked<'a>, mut command: Command) -> Locked<'a> {
        let event = command.event.as_ref().filter(|_| command.is_visible).cloned();
        state.running =
            Some(Running { number: command.number, event, thread: fork::thread_number() });
        drop(state);
        let outcome = command.execute(self);
        let is_in_flight = self.is_asynchronous && outcome.is_ok();
        if !is_in_flight {
            outcome.as_ref().err().inspect(|error| self.report(error));
            self.conclude(&command, &outcome);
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
            self.conclude(command, &outcome);
            state.settle(command, &outcome);
        }
        self.wake_callers(&state);
        drop(state);
        ended.into_iter().filter_map(|command| command.event).for_each(|event| event.announce());
        self.lock()
    }

    fn conclude(&self, command: &Command, outcome: &Result<()>) {
        match outcome {
            Ok(()) => command.record_times(self),
            Err(_) if command.is_cancelled => {}
            Err(error) => command.lose_results(&self.failures.record(error)),
        }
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
        self.rouse_worker(state);
    }

    fn rouse_worker(self: &Arc<Self>, state: &mut State) {
        match state.worker {
            Worker::Busy => return,
            Worker::Dozing if !state.is_urgent => return,
            Worker::Dozing | Worker::Asleep => self.wake_worker.notify_all(),
            Worker::Absent => {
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
        let tick = match self.is_asynchronous {
            true => ASYNCHRONOUS_TICK,
            false if audit::is_on() => AUDITED_TICK,
            false => TICK,
        };
        let (mut state, mut last_work) = (self.lock(), Instant::now());
        loop {
            state.worker = Worker::Dozing;
            let seen = state.enqueued;
            state = self.wake_worker.wait_while(state, tick, |state| !state.is_urgent);
            state.worker = Worker::Busy;
            state = self.catch_up(state);
            if state.enqueued != seen
                || !state.in_flight.is_empty()
                || state.is_urgent
                || self.has_ready(&mut state)
            {
                last_work = Instant::now();
                continue;
            }
            // Waking it would cost the next launch more than these few ticks do.
            if self.is_asynchronous && !state.is_closed && last_work.elapsed() < LINGER {
                continue;
            }
            // A burst of commands does not keep its memory.
            state.pending.shrink_to_fit();
            state.in_flight.shrink_to_fit();
            state.worker = Worker::Asleep;
            let is_undisturbed = |state: &State| state.worker == Worker::Asleep && !state.is_closed;
            state = self.wake_worker.wait_while(state, LINGER, is_undisturbed);
            if state.worker == Worker::Asleep && !state.is_urgent {
                state.worker = Worker::Absent;
                return;
            }
        }
    }

    /// Runs all that is ready, and waits for what is in flight.
    fn catch_up<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.is_urgent = false;
        while state.sleeping_callers == 0
            && let Some(command) = self.take_ready(&mut state)
        {
            state = self.run(state, command);
        }
        // A caller that runs the last command itself need not be woken after it.
        if self.has_ready(&mut state) {
            self.wake_callers(&state);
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
        self.retire(state, index, || {
            self.stream.fence(Purpose::Order)?.map_or(Ok(()), |fence| fence.wait())
        })
    }
}
