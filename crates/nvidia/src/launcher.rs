//! Starts a stream's kernels.
//!
//! A launch costs the host more than a short kernel costs the GPU. A graph costs less, and each further node in it a
//! tenth. So once short kernels have been coming for a while, they are held back and started in batches. Anything else
//! that the stream is asked for starts them first. A batch, even of one, runs as a graph if its functions have often
//! come in that order. The [stamps](crate::stamps) around a launch are kernels of its batch.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use oxcl_runtime::device::{Fence, Purpose};
use oxcl_runtime::{Error, Result, error};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHasher};

use crate::Gpu;
use crate::cuda::{self, Current, Handle, cu};
use crate::event::GpuFence;
use crate::graph::Graph;
use crate::mark::Mark;
use crate::parameters::GridLaunch;
use crate::stamps::{Stamp, Stamps};

/// The short kernels in a row that start at once, since the GPU would stand idle while a few wait.
const PROMPT: usize = 12;
const BATCH: usize = 16;
/// The launches that an order of functions must have had to repay making its graph.
const LAUNCHES_PER_GRAPH: usize = 16;
/// The orders of functions that are remembered.
const MOST_ORDERS: usize = 1024;

pub struct Launcher {
    pub gpu: Arc<Gpu>,
    pub stream: Handle,
    state: Mutex<State>,
    is_backwards: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The short kernels since anything else.
    streak: usize,
    held: Vec<GridLaunch>,
    /// The last of those, if that is a stamp.
    last_stamp: Option<Weak<Stamp>>,
    /// The stamps so far, and how many of them have started.
    stamps: u64,
    started_stamps: u64,
    /// Those at the start of a launch that has not had its end.
    open_stamps: u32,
    /// The fence for all that is held.
    end: Option<Arc<BatchEnd>>,
    /// By the hash of their functions.
    orders: FxHashMap<u64, Order>,
    /// A launch that was held back has failed, so nothing that follows may succeed.
    failure: Option<Error>,
}

#[derive(Default)]
struct Order {
    /// Without a graph.
    launches: usize,
    graph: Option<Graph>,
}

/// A fence that is recorded when its batch starts.
pub struct BatchEnd {
    launcher: Arc<Launcher>,
    fence: OnceLock<Result<GpuFence>>,
}

impl Launcher {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let (current, mut stream) = (gpu.context.enter()?, Handle::default());
        // SAFETY: the output is valid.
        unsafe { cu!(current, cuStreamCreate(&mut stream, cuda::STREAM_NON_BLOCKING)) }?;
        gpu.context.watch(stream);
        Ok(Arc::new(Self {
            gpu: gpu.clone(),
            stream,
            state: Mutex::default(),
            is_backwards: true.into(),
        }))
    }

    /// A forked child may find the lock taken for good.
    fn lock(&self) -> Result<MutexGuard<'_, State>> {
        self.gpu.context.check_process().map(|()| self.state.lock())
    }

    /// Gives false and true in turn.
    pub fn turns_round(&self) -> bool {
        !self.is_backwards.fetch_not(Relaxed)
    }

    /// # Safety
    ///
    /// The memory that its parameters lead to is valid until it has finished.
    pub unsafe fn start(&self, grid: &GridLaunch, is_short: bool) -> Result<()> {
        let mut state = self.lock()?;
        state.streak = if is_short { state.streak + 1 } else { 0 };
        let has_started = grid.version.as_ref().map(|version| &version.code.has_started);
        // Then the stamp of its end will start it.
        let is_stamped = state.last_stamp.take().is_some()
            && state.open_stamps > 0
            && has_started.is_some_and(|it| it.load(Relaxed));
        if (state.streak > PROMPT || is_stamped) && state.failure.is_none() {
            state.held.push(grid.clone());
            return match state.held.len() {
                BATCH.. if !is_stamped => self.start_held(&mut state, &self.gpu.context.enter()?),
                _ => Ok(()),
            };
        }
        let current = self.gpu.context.enter()?;
        self.start_held(&mut state, &current)?;
        // SAFETY: the caller's promise.
        unsafe {
            match is_short {
                true => self.start_all(&mut state.orders, std::slice::from_ref(grid), &current),
                false => grid.start(&current, self.stream),
            }?;
        }
        has_started.inspect(|it| it.store(true, Relaxed));
        Ok(())
    }

    /// Call it before the stream gets anything but a launch, or is waited for.
    pub fn flush(&self) -> Result<Current> {
        let (current, mut state) = (self.gpu.context.enter()?, self.state.lock());
        state.streak = 0;
        self.start_held(&mut state, &current).map(|()| current)
    }

    /// Makes sure that a stamp has started.
    pub fn release(&self, stamp: &Stamp) -> Result<Current> {
        let is_held = self.lock()?.started_stamps <= stamp.number;
        if is_held { self.flush() } else { self.gpu.context.enter() }
    }

    /// A point to time a launch from or to.
    pub fn mark(self: &Arc<Self>, purpose: Purpose) -> Result<Mark> {
        let stamp = self.stamp(&mut *self.lock()?, purpose)?;
        let lap = || self.gpu.events.lap(&self.flush()?, self.stream).map(Mark::Event);
        stamp.map(Mark::Stamp).map_or_else(lap, Ok)
    }

    /// A launch's end gets one only if its start did, so that both are on one clock.
    fn stamp(self: &Arc<Self>, state: &mut State, purpose: Purpose) -> Result<Option<Arc<Stamp>>> {
        match purpose {
            Purpose::LaunchStart => {
                let stamp = self.hold_stamp(state, true)?;
                state.open_stamps += u32::from(stamp.is_some());
                Ok(stamp)
            }
            Purpose::LaunchEnd if state.open_stamps > 0 => {
                state.open_stamps -= 1;
                self.hold_stamp(state, false)
            }
            _ => Ok(None),
        }
    }

    fn hold_stamp(
        self: &Arc<Self>,
        state: &mut State,
        is_start: bool,
    ) -> Result<Option<Arc<Stamp>>> {
        let Some(stamps) = self.gpu.stamps.as_ref().filter(|it| it.are_for(self.stream)) else {
            return Ok(None);
        };
        // One launch's end is the next one's start.
        if let Some(last) = state.last_stamp.as_ref().and_then(Weak::upgrade) {
            return Ok(Some(last));
        }
        let (current, is_reference) =
            (self.gpu.context.enter()?, is_start && stamps.needs_reference());
        let reference = is_reference.then(|| {
            self.start_held(state, &current)?;
            self.gpu.events.fence(self.stream, true)
        });
        let Some(stamp) = stamps.take(self, state.stamps, reference.transpose()?).map(Arc::new)
        else {
            return Ok(None);
        };
        state.stamps += 1;
        state.held.push(stamps.launch());
        state.last_stamp = Some(Arc::downgrade(&stamp));
        if is_reference || !is_start && (state.streak <= PROMPT || state.held.len() > 2 * BATCH) {
            self.start_held(state, &current)?;
        }
        Ok(Some(stamp))
    }

    pub fn fence(self: &Arc<Self>, purpose: Purpose) -> Result<Arc<dyn Fence>> {
        let (mut state, is_timed) = (self.lock()?, purpose != Purpose::Order);
        if let Some(stamp) = self.stamp(&mut state, purpose)? {
            return Ok(stamp);
        }
        if is_timed || state.held.is_empty() {
            self.start_held(&mut state, &self.gpu.context.enter()?)?;
            return Ok(Arc::new(self.gpu.events.fence(self.stream, is_timed)?));
        }
        let new = || Arc::new(BatchEnd { launcher: self.clone(), fence: OnceLock::new() });
        Ok(state.end.get_or_insert_with(new).clone())
    }

    fn start_held(&self, state: &mut State, current: &Current) -> Result<()> {
        if !state.held.is_empty() {
            // SAFETY: the promise of those who called `start`.
            state.failure =
                unsafe { self.start_all(&mut state.orders, &state.held, current) }.err();
            state.held.clear();
            self.gpu.stamps.iter().filter(|_| state.failure.is_some()).for_each(Stamps::give_up);
            (state.last_stamp, state.started_stamps) = (None, state.stamps);
        }
        let outcome = state.failure.clone().map_or(Ok(()), Err);
        if let Some(end) = state.end.take() {
            _ = end
                .fence
                .set(outcome.clone().and_then(|()| self.gpu.events.fence(self.stream, false)));
        }
        outcome
    }

    /// # Safety
    ///
    /// As for [`Self::start`].
    unsafe fn start_all(
        &self,
        orders: &mut FxHashMap<u64, Order>,
        grids: &[GridLaunch],
        current: &Current,
    ) -> Result<()> {
        if orders.len() > MOST_ORDERS {
            orders.clear();
        }
        let mut hasher = FxHasher::default();
        grids.iter().for_each(|grid| grid.function.hash(&mut hasher));
        let order = orders.entry(hasher.finish()).or_default();
        order.graph.take_if(|graph| !graph.has_functions_of(grids));
        // Stamps are cheaper than events only in a graph, and that of one launch is quick to make.
        let is_stamped =
            matches!(grids.len(), 2 | 3) && grids.iter().any(|grid| grid.version.is_none());
        if order.graph.is_none() && (is_stamped || order.launches >= LAUNCHES_PER_GRAPH) {
            order.launches = 0;
            order.graph = Graph::new(self.gpu.context, grids).inspect_err(note_failure).ok();
        }
        if let Some(graph) = &mut order.graph {
            let updated = graph.update(current, grids);
            // SAFETY: the caller's promise.
            match updated.and_then(|()| unsafe { graph.launch(current, self.stream) }) {
                Ok(()) => return Ok(()),
                Err(error) => note_failure(&error),
            }
        }
        *order = Order { launches: order.launches + grids.len(), graph: None };
        // SAFETY: the caller's promise.
        grids.iter().try_for_each(|grid| unsafe { grid.start(current, self.stream) })
    }
}

fn note_failure(error: &Error) {
    tracing::debug!("no CUDA graph: {error}");
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.gpu.context.release(|api| {
            self.gpu.context.unwatch(self.stream);
            // SAFETY: the stream is ours. The driver lets its work finish.
            unsafe { (api.cuStreamDestroy_v2)(self.stream) }
        });
    }
}

impl BatchEnd {
    pub fn recorded(&self) -> Result<&GpuFence> {
        if self.fence.get().is_none() {
            self.launcher.flush()?;
        }
        let fence = self
            .fence
            .get()
            .ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the launch did not start"))?;
        fence.as_ref().map_err(Error::clone)
    }
}

impl Fence for BatchEnd {
    fn wait(&self) -> Result<()> {
        self.recorded()?.wait()
    }

    fn is_reached(&self) -> bool {
        self.recorded().map_or(true, GpuFence::is_reached)
    }

    fn time(&self) -> Result<u64> {
        self.recorded()?.time()
    }
}
