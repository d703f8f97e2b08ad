//! The points in a stream between which a kernel is timed for tuning.

use std::sync::Arc;
use std::time::Duration;

use oxcl_runtime::device::Fence;

use crate::event::GpuFence;
use crate::stamps::Stamp;

pub enum Mark {
    Event(GpuFence),
    Stamp(Arc<Stamp>),
}

impl Mark {
    pub fn fence(&self) -> &dyn Fence {
        match self {
            Self::Event(event) => event,
            Self::Stamp(stamp) => &**stamp,
        }
    }

    /// The time from an earlier one, if both are of one kind and have been reached.
    pub fn since(&self, start: &Self) -> Option<Duration> {
        match (start, self) {
            (Self::Event(start), Self::Event(end)) => end.since(start).ok(),
            (Self::Stamp(start), Self::Stamp(end)) => {
                end.reading().ok()?.checked_sub(start.reading().ok()?).map(Duration::from_nanos)
            }
            _ => None,
        }
    }
}
