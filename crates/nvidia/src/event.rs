//! Points in a stream, and their times on the host's clock.

use std::sync::Arc;
use std::time::Duration;

use oxcl_runtime::device::Fence;
use oxcl_runtime::{Result, clock, error};
use parking_lot::Mutex;

use crate::cuda::{
    Context, Current, EVENT_DISABLE_TIMING, Handle, STREAM_NON_BLOCKING, Status, cu,
};

/// The driver gives intervals as a `float`, so they are taken from a point that is at most this old.
pub const EPOCH_NANOSECONDS: u64 = 1_000_000_000;

/// One GPU's events, which are used again rather than destroyed.
pub struct Events {
    context: Context,
    /// Without timing, and with.
    spare: [Mutex<Vec<Handle>>; 2],
    /// Holds nothing but epochs.
    idle_stream: Handle,
    epoch: Mutex<Option<Arc<Epoch>>>,
}

/// An event whose time on the host's clock is known.
struct Epoch {
    event: Event,
    time: u64,
}

pub struct Event {
    events: Arc<Events>,
    pub handle: Handle,
    is_timed: bool,
}

pub struct GpuFence {
    pub event: Event,
    epoch: Option<Arc<Epoch>>,
}

impl Events {
    pub fn new(context: Context) -> Result<Arc<Self>> {
        let (current, mut idle_stream) = (context.enter()?, Handle::default());
        // SAFETY: the output is valid.
        unsafe { cu!(current, cuStreamCreate(&mut idle_stream, STREAM_NON_BLOCKING)) }?;
        Ok(Arc::new(Self {
            context,
            spare: Default::default(),
            idle_stream,
            epoch: Mutex::default(),
        }))
    }

    /// Marks the end of what `stream` holds now.
    pub fn record(
        self: &Arc<Self>,
        current: &Current,
        stream: Handle,
        is_timed: bool,
    ) -> Result<Event> {
        let mut handle = self.spare[usize::from(is_timed)].lock().pop().unwrap_or_default();
        if handle == Handle::default() {
            // SAFETY: the output is valid.
            unsafe {
                cu!(
                    current,
                    cuEventCreate(&mut handle, if is_timed { 0 } else { EVENT_DISABLE_TIMING })
                )
            }?;
        }
        let event = Event { events: self.clone(), handle, is_timed };
        // SAFETY: the event is live, and the driver checks the stream.
        unsafe { cu!(current, cuEventRecord(handle, stream)) }.map(|()| event)
    }

    pub fn fence(self: &Arc<Self>, stream: Handle, is_timed: bool) -> Result<GpuFence> {
        let current = self.context.enter()?;
        let epoch = is_timed.then(|| self.epoch(&current)).transpose()?;
        Ok(GpuFence { event: self.record(&current, stream, is_timed)?, epoch })
    }

    /// One that is good for [`GpuFence::since`] alone, and so needs no time on the host's clock.
    pub fn lap(self: &Arc<Self>, current: &Current, stream: Handle) -> Result<GpuFence> {
        Ok(GpuFence { event: self.record(current, stream, true)?, epoch: None })
    }

    fn epoch(self: &Arc<Self>, current: &Current) -> Result<Arc<Epoch>> {
        let mut epoch = self.epoch.lock();
        if let Some(recent) =
            epoch.as_ref().filter(|epoch| clock::now() - epoch.time < EPOCH_NANOSECONDS)
        {
            return Ok(recent.clone());
        }
        let event = self.record(current, self.idle_stream, true)?;
        event.wait(current)?;
        Ok(epoch.insert(Arc::new(Epoch { event, time: clock::now() })).clone())
    }
}

impl Event {
    pub fn wait(&self, current: &Current) -> Result<()> {
        // SAFETY: the event is live.
        current.wait(|api| unsafe { (api.cuEventQuery)(self.handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.events.spare[usize::from(self.is_timed)].lock().push(self.handle);
    }
}

impl GpuFence {
    /// The time from an earlier fence. Both are timed, and have been reached.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let (current, mut milliseconds) = (self.event.events.context.enter()?, 0.0);
        // SAFETY: both events are live, and the output is valid.
        unsafe {
            cu!(
                current,
                cuEventElapsedTime(&mut milliseconds, start.event.handle, self.event.handle)
            )
        }?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }
}

impl Fence for GpuFence {
    fn wait(&self) -> Result<()> {
        let context = self.event.events.context;
        let current = context.enter()?;
        self.event.wait(&current).inspect(|()| context.collect_if_idle(&current))
    }

    fn is_reached(&self) -> bool {
        let Ok(current) = self.event.events.context.enter() else { return true };
        // SAFETY: the event is live.
        unsafe { (current.cuEventQuery)(self.event.handle) != Status::NOT_READY }
    }

    fn time(&self) -> Result<u64> {
        let epoch = self
            .epoch
            .as_ref()
            .ok_or_else(|| error!(CL_PROFILING_INFO_NOT_AVAILABLE, "the command was not timed"))?;
        let (current, mut milliseconds) = (self.event.events.context.enter()?, 0.0);
        // SAFETY: both events are live, and the output is valid.
        unsafe {
            cu!(
                current,
                cuEventElapsedTime(&mut milliseconds, epoch.event.handle, self.event.handle)
            )
        }?;
        Ok(epoch.time + (f64::from(milliseconds) * 1e6) as u64)
    }
}
