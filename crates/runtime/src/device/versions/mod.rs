//! Which versions of a kernel's code are made, and when, on any device.
//!
//! A launch waits for one build at most: that of the code for its [`LaunchFacts`], without its `LaunchValues`. All
//! launches with those facts are a [`Family`]. Once they have run for long enough to pay for it, the family builds a
//! more special version in the background, and keeps that if it proves faster.

mod contest;
mod family;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use oxcl_compiler::{Choice, CodeRequest, Fit, Flags, LaunchFacts, Program, Rival};

pub use self::family::{Family, Pick};
use crate::sync::Mutex;
use crate::{Result, timeline};

/// After this many families, launches that fit none get general code. Another is then made only when general code has
/// run for as long as a build takes.
const FREE_FAMILIES: usize = 4;
const MOST_FAMILIES: usize = 64;
/// Each may take hundreds of MiB for a large kernel.
const MOST_BUILDERS: usize = 8;

static IS_TUNING: AtomicBool = AtomicBool::new(true);

/// From now on no code is built in the background, and none that was is used.
pub fn stop_tuning() {
    IS_TUNING.store(false, Relaxed);
}

/// A device's way to make the code of one kernel. Any thread may call it.
pub trait Maker: Send + Sync + 'static {
    type Code: Send + Sync + 'static;

    fn program(&self) -> &Program;

    /// The kernel's index in the program.
    fn kernel(&self) -> usize;

    /// Whether the system's LLVM can make a rival of code that has run for long.
    fn may_use_llvm(&self) -> bool {
        false
    }

    fn make(&self, request: CodeRequest) -> Result<Version<Self::Code>>;
}

pub struct Version<C> {
    /// It may assume less of the [`Fit`] than was asked for.
    pub request: CodeRequest,
    pub code: C,
    /// What it takes with a cold cache.
    pub build_time: Duration,
    /// The most promising first.
    pub rivals: Vec<Rival>,
}

pub struct Versions<M: Maker> {
    maker: Arc<M>,
    /// A list that only grows, so a launch finds its code with no lock, even during a build.
    first: Link<M>,
    /// How long the last build took. A thread that adds a family holds the lock.
    last_build: Mutex<Duration>,
    /// The nanoseconds spent in general code since the last build.
    time_in_general_code: AtomicU64,
}

type Link<M> = OnceLock<Box<Entry<M>>>;

struct Entry<M: Maker> {
    family: Arc<Family<M>>,
    next: Link<M>,
}

impl<M: Maker> Versions<M> {
    pub fn new(maker: M) -> Self {
        Self {
            maker: Arc::new(maker),
            first: Link::new(),
            last_build: Mutex::default(),
            time_in_general_code: 0.into(),
        }
    }

    pub fn maker(&self) -> &M {
        &self.maker
    }

    /// Whether the program's options ask for a launch's `LaunchValues` to be among the facts of its family.
    pub fn wants_values(&self) -> bool {
        let plan = self.maker.program().options().plan.as_ref();
        plan.is_some_and(|plan| plan.chooser().decide(Choice::Values, false))
    }

    /// Whether launches should be timed, and get their code from [`Family::pick`].
    pub fn are_tuned(&self) -> bool {
        let options = self.maker.program().options();
        IS_TUNING.load(Relaxed)
            && options.plan.is_none()
            && !options.flags.intersects(Flags::STEPPING)
    }

    /// One whose code is right for any launch of which `facts` hold. If it assumes less, tell [`Self::note_loss`].
    pub fn family(&self, facts: &LaunchFacts) -> Result<&Arc<Family<M>>> {
        if let Some(family) = self.find(facts) {
            return Ok(family);
        }
        let mut last_build = timeline::making_code(|| self.last_build.lock());
        // Another thread may have made it meanwhile.
        if let Some(family) = self.find(facts) {
            return Ok(family);
        }
        let lost = Duration::from_nanos(self.time_in_general_code.load(Relaxed));
        let count = self.entries().count();
        if count < FREE_FAMILIES || count < MOST_FAMILIES && lost > *last_build {
            // A fit that has failed once is not worth a third build.
            let has_failed = self
                .entries()
                .any(|entry| entry.family.first().request.facts.differ_only_in_fit(facts));
            return self.add(
                &mut last_build,
                LaunchFacts {
                    fit: if has_failed { Fit::default() } else { facts.fit },
                    ..facts.clone()
                },
            );
        }
        match self.find(&facts.for_any_size()).or_else(|| self.find(&facts.least())) {
            Some(family) => Ok(family),
            None => self.add(&mut last_build, facts.least()),
        }
    }

    /// Makes a family on a thread of its own, if there is a core to spare. A failure is met again by [`Self::family`].
    pub fn build_ahead(self: &Arc<Self>, facts: LaunchFacts) {
        static BUILDERS: AtomicUsize = AtomicUsize::new(0);
        let spare = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        if BUILDERS.fetch_add(1, Relaxed) < spare.min(MOST_BUILDERS) {
            let versions = self.clone();
            let build = move || {
                _ = crate::without_panic(|| versions.family(&facts).map(drop));
                BUILDERS.fetch_sub(1, Relaxed);
            };
            if std::thread::Builder::new().name("oxcl-build".into()).spawn(build).is_ok() {
                return;
            }
        }
        BUILDERS.fetch_sub(1, Relaxed);
    }

    /// A launch took this long in code that assumed less than it could have.
    pub fn note_loss(&self, time: Duration) {
        self.time_in_general_code.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    fn entries(&self) -> impl Iterator<Item = &Entry<M>> {
        std::iter::successors(self.first.get(), |entry| entry.next.get()).map(Box::as_ref)
    }

    fn find(&self, facts: &LaunchFacts) -> Option<&Arc<Family<M>>> {
        self.entries()
            .map(|entry| &entry.family)
            .find(|family| family.first().request.facts.hold_for(facts))
    }

    fn add(&self, last_build: &mut Duration, facts: LaunchFacts) -> Result<&Arc<Family<M>>> {
        let version = timeline::making_code(|| self.maker.make(facts.into()))?;
        *last_build = version.build_time;
        self.time_in_general_code.store(0, Relaxed);
        let entry =
            Entry { family: Arc::new(Family::new(self.maker.clone(), version)), next: Link::new() };
        let end = self.entries().last().map_or(&self.first, |last| &last.next);
        Ok(&end.get_or_init(|| Box::new(entry)).family)
    }
}
