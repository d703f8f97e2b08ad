//! Starts a stream's kernels.
//!
//! A launch costs the host several times what a short kernel costs the GPU, and a node of a graph a tenth of that. So
//! once short kernels have been coming for a while, they are held back and started in batches. A batch whose functions
//! were seen before in that order runs as a graph. Anything else that the stream is asked for starts them first.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use oxcl_runtime::device::Fence;
use oxcl_runtime::{Error, Result, error};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Gpu;
use crate::cuda::{self, Current, Handle, cu};
use crate::event::GpuFence;
use crate::graph::Graph;
use crate::parameters::GridLaunch;

/// The short kernels in a row that start at once, since the GPU would stand idle while a few wait.
const PROMPT: usize = 12;
const BATCH: usize = 16;
const LEAST_GRAPH: usize = 4;
/// The orders of functions that are remembered.
const MOST_ORDERS: usize = 128;

pub struct Launcher {
    gpu: Arc<Gpu>,
    pub stream: Handle,
    state: Mutex<State>,
    is_backwards: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The short kernels since anything else.
    streak: usize,
    held: Vec<GridLaunch>,
    /// The fence for all of those.
    end: Option<Arc<BatchEnd>>,
    /// By the hash of their functions. `None` for an order that was seen once.
    graphs: FxHashMap<u64, Option<Graph>>,
    /// A launch that was held back has failed, so nothing that follows may succeed.
    failure: Option<Error>,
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
        let is_held = state.streak > PROMPT && state.failure.is_none();
        if is_held {
            state.held.push(grid.clone());
            return match state.held.len() {
                BATCH => self.start_held(&mut state, &self.gpu.context.enter()?),
                _ => Ok(()),
            };
        }
        let current = self.gpu.context.enter()?;
        self.start_held(&mut state, &current)?;
        // SAFETY: the caller's promise.
        unsafe { grid.start(&current, self.stream) }
    }

    /// Call it before the stream gets anything but a launch, or is waited for.
    pub fn flush(&self) -> Result<Current> {
        let (current, mut state) = (self.gpu.context.enter()?, self.state.lock());
        state.streak = 0;
        self.start_held(&mut state, &current).map(|()| current)
    }

    /// A point to time a launch from or to.
    pub fn lap(&self) -> Result<GpuFence> {
        self.gpu.events.lap(&self.flush()?, self.stream)
    }

    pub fn fence(self: &Arc<Self>, is_timed: bool) -> Result<Arc<dyn Fence>> {
        let mut state = self.lock()?;
        if is_timed || state.held.is_empty() {
            self.start_held(&mut state, &self.gpu.context.enter()?)?;
            return Ok(Arc::new(self.gpu.events.fence(self.stream, is_timed)?));
        }
        let new = || Arc::new(BatchEnd { launcher: self.clone(), fence: OnceLock::new() });
        Ok(state.end.get_or_insert_with(new).clone())
    }

    fn start_held(&self, state: &mut State, current: &Current) -> Result<()> {
        // SAFETY: the promise of those who called `start`.
        if !state.held.is_empty() && unsafe { !self.start_as_graph(state, current) } {
            // SAFETY: likewise.
            let start = |grid: &GridLaunch| unsafe { grid.start(current, self.stream) };
            state.failure = state.held.iter().try_for_each(start).err();
        }
        state.held.clear();
        let outcome = state.failure.clone().map_or(Ok(()), Err);
        if let Some(end) = state.end.take() {
            _ = end
                .fence
                .set(outcome.clone().and_then(|()| self.gpu.events.fence(self.stream, false)));
        }
        outcome
    }

    /// Says whether it did.
    ///
    /// # Safety
    ///
    /// As for [`Self::start`].
    unsafe fn start_as_graph(
        &self,
        State { held, graphs, .. }: &mut State,
        current: &Current,
    ) -> bool {
        if held.len() < LEAST_GRAPH {
            return false;
        }
        let order: smallvec::SmallVec<[Handle; BATCH]> =
            held.iter().map(GridLaunch::function).collect();
        let key = FxBuildHasher.hash_one(order);
        let Some(known) = graphs.get_mut(&key) else {
            if graphs.len() == MOST_ORDERS {
                graphs.clear();
            }
            graphs.insert(key, None);
            return false;
        };
        let graph = known.take().filter(|graph| graph.has_functions_of(held));
        let started =
            graph.map_or_else(|| Graph::new(self.gpu.context, held), Ok).and_then(|mut graph| {
                graph.update(current, held)?;
                // SAFETY: the caller's promise.
                unsafe { graph.launch(current, self.stream) }.map(|()| graph)
            });
        *known = started.inspect_err(|error| tracing::debug!("no CUDA graph: {error}")).ok();
        known.is_some()
    }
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
