use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use oxcl_runtime::cl::CL_COMPLETE;
use oxcl_runtime::{Enqueued, Submission, Times};

use crate::Result;
use crate::checked::Verdict;

/// A command that has been enqueued. Dropping this leaves it running.
///
/// ```
/// let device = oxcl::Device::cpu()?;
/// let event = device.zeros::<f32>(1 << 20)?.fill(1.0)?;
/// let profile = event.wait()?;
/// assert!(event.is_done() && profile.queued <= profile.started);
/// println!("the fill took {:?}", profile.elapsed());
/// # Ok::<(), oxcl::Error>(())
/// ```
#[derive(Clone)]
pub struct Event(Arc<oxcl_runtime::Event>, Vec<Arc<Verdict>>);

/// When a command reached each stage, on a clock that all devices share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// It was enqueued.
    pub queued: Duration,
    /// The device began it, after any machine code was made.
    pub started: Duration,
    /// The device finished it.
    pub ended: Duration,
}

impl Profile {
    /// How long the device took.
    pub fn elapsed(&self) -> Duration {
        self.ended.saturating_sub(self.started)
    }
}

pub(crate) fn blocking() -> Submission {
    Submission { is_blocking: true, ..Default::default() }
}

impl Event {
    /// Has `enqueue` submit a command.
    pub(crate) fn of(
        is_blocking: bool,
        enqueue: impl FnOnce(Submission) -> Enqueued,
    ) -> Result<Self> {
        let event = enqueue(Submission { wants_event: true, is_blocking, ..Default::default() })?;
        Ok(Self(event.expect("the submission asks for an event"), Vec::new()))
    }

    pub(crate) fn checking(self, verdicts: Vec<Arc<Verdict>>) -> Self {
        Self(self.0, verdicts)
    }

    /// Waits for the command, and so for all before it. It fails if one of them did.
    ///
    /// For a checked launch it then reads the verdict, behind any later commands, and fails if an access was left out.
    pub fn wait(&self) -> Result<Profile> {
        self.0.wait()?;
        self.1.iter().try_for_each(|verdict| verdict.check())?;
        let Times { queued, started, ended, .. } = self.0.times()?;
        let [queued, started, ended] = [queued, started, ended].map(Duration::from_nanos);
        Ok(Profile { queued, started, ended })
    }

    /// Whether the command has ended.
    pub fn is_done(&self) -> bool {
        self.0.status() <= CL_COMPLETE
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").finish_non_exhaustive()
    }
}
