//! A command buffer's commands, in the form in which a queue runs them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::action::{Action, Use};
use crate::device::{Operation, Sequence, Stream};
use crate::kernel::Invocation;
use crate::memory::Place;
use crate::{Result, capture, sync};

#[derive(Clone)]
pub(crate) enum Step {
    Transfer(Arc<Action>),
    Launches(Arc<Launches>),
}

/// Launches with no other command between them, which a device may prepare as a whole.
pub(crate) struct Launches {
    // First, so that it goes before the code and memory that it uses.
    prepared: OnceLock<Option<Box<dyn Sequence>>>,
    invocations: Vec<Arc<Invocation>>,
    /// Preparing waits for the second run, since a buffer that keeps being updated never has one.
    has_run: AtomicBool,
}

impl Step {
    /// Keeps what was prepared, if `old` has the same launches.
    pub fn of_launches(invocations: Vec<Arc<Invocation>>, old: Option<&Self>) -> Self {
        match old {
            Some(Self::Launches(old))
                if old
                    .invocations
                    .iter()
                    .map(Arc::as_ptr)
                    .eq(invocations.iter().map(Arc::as_ptr)) =>
            {
                Self::Launches(old.clone())
            }
            _ => Self::Launches(Arc::new(Launches {
                prepared: OnceLock::new(),
                invocations,
                has_run: false.into(),
            })),
        }
    }

    pub fn is_prompt(&self, stream: &dyn Stream, place: Place) -> bool {
        match self {
            Self::Transfer(action) => action.is_prompt(stream, place),
            Self::Launches(_) => true,
        }
    }

    pub fn visit_uses(&self, visit: &mut dyn FnMut(Use) -> Result<()>) -> Result<()> {
        match self {
            Self::Transfer(action) => action.visit_uses(visit),
            Self::Launches(run) => {
                run.invocations.iter().try_for_each(|it| Use::visit_launch(it, visit))
            }
        }
    }

    pub fn perform(&self, stream: &dyn Stream, place: Place) -> Result<()> {
        match self {
            Self::Transfer(action) => action.perform(stream, place),
            Self::Launches(run) => run.perform(stream, place),
        }
    }
}

impl Launches {
    fn perform(&self, stream: &dyn Stream, place: Place) -> Result<()> {
        // A capture counts launches one by one.
        let prepared = (self.has_run.swap(true, Relaxed) && capture::recorder().is_none())
            .then(|| sync::get_or_init(&self.prepared, || self.prepare(stream, place)));
        let Some(Some(sequence)) = prepared else {
            return self.invocations.iter().try_for_each(|it| it.submit(stream, place));
        };
        self.invocations.iter().try_for_each(|it| it.acquire(place))?;
        // SAFETY: the invocations hold the memory objects, and are kept until the command is over.
        unsafe { stream.submit(Operation::Sequence(&**sequence)) }
    }

    fn prepare(&self, stream: &dyn Stream, place: Place) -> Option<Box<dyn Sequence>> {
        let arguments: Vec<_> =
            self.invocations.iter().map(|it| it.arguments(place).ok()).collect::<Option<_>>()?;
        let launches = self.invocations.iter().zip(&arguments).map(|(it, own)| it.launch(own).ok());
        stream.prepare(&launches.collect::<Option<Vec<_>>>()?)
    }
}
