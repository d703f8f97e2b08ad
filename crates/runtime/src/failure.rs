//! Keeps a failed command from passing unseen: the bytes that it should have written are *lost*.
//!
//! A command that reads lost bytes fails in turn, and one that overwrites them restores them. A
//! kernel may do either, and the runtime cannot tell. It counts as a second attempt, and restores
//! them, if the application had been told of the failure before it enqueued the kernel.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use opencl_sys::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

use crate::memory::Intent;
use crate::sync::Mutex;
use crate::{Error, Result, error};

/// Numbers the failures of a context from 1.
#[derive(Default)]
pub(crate) struct Failures {
    latest: AtomicU64,
    reported: AtomicU64,
}

#[derive(Clone)]
pub(crate) struct Failure {
    number: u64,
    cause: Error,
}

impl Failures {
    pub fn any(&self) -> bool {
        self.latest.load(Relaxed) != 0
    }

    pub fn record(&self, cause: &Error) -> Failure {
        Failure { number: self.latest.fetch_add(1, Relaxed) + 1, cause: inherited(cause) }
    }

    /// The application is being told that a command failed.
    pub fn report(&self) {
        self.reported.fetch_max(self.latest.load(Relaxed), Relaxed);
    }

    /// The number of the last failure that the application knows of.
    pub fn reported(&self) -> u64 {
        self.reported.load(Relaxed)
    }
}

/// How a call or command reports the failure of an earlier one. Its own code would not do: clients
/// take a lack of resources as a reason to repeat the call, which would then succeed.
pub(crate) fn inherited(cause: &Error) -> Error {
    match cause.code() {
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => cause.clone(),
        _ => error!(
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "an earlier command failed with {cause}"
        ),
    }
}

/// The lost bytes of one storage, in ranges that do not overlap.
#[derive(Default)]
pub(crate) struct Losses(Mutex<Vec<(Range<usize>, Failure)>>);

impl Losses {
    /// Lets a command use the bytes, or not. It was enqueued when `reported` failures were known.
    pub fn acquire(&self, bytes: &Range<usize>, intent: Intent, reported: u64) -> Result<()> {
        let stands_in_the_way = |(lost, failure): &&(Range<usize>, Failure)| {
            let matters = match intent {
                Intent::Read => true,
                Intent::Modify => failure.number > reported,
                Intent::Replace => false,
            };
            matters && lost.start < bytes.end && bytes.start < lost.end
        };
        if let Some((_, failure)) = self.0.lock().iter().find(stands_in_the_way) {
            return Err(failure.cause.clone());
        }
        if intent != Intent::Read {
            self.set(bytes, None);
        }
        Ok(())
    }

    /// Notes that the bytes were written, or else lost to a failure.
    pub fn set(&self, bytes: &Range<usize>, failure: Option<&Failure>) {
        let mut losses = self.0.lock();
        let outside = |(lost, failure): (Range<usize>, Failure)| {
            let before = lost.start..lost.end.min(bytes.start);
            [(before, failure.clone()), (lost.start.max(bytes.end)..lost.end, failure)]
        };
        let new = failure.map(|failure| (bytes.clone(), failure.clone()));
        *losses = losses.drain(..).flat_map(outside).chain(new).collect();
        losses.retain(|(lost, _)| !lost.is_empty());
    }
}
