//! The versions of one kernel's machine code, each made when a launch first needs it.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use oxcl_abi::{ArgumentLayout, Entry, HANDLE, argument_offsets};
use oxcl_compiler::{KernelSummary, Program, Specialization};
use oxcl_runtime::sync::Mutex;
use oxcl_runtime::{Result, error};
use oxcl_sanitize::Checks;

use crate::crash::{Recipe, Sealed, Variant};
use crate::loader::{Image, perf};
use crate::plan::Assumptions;

/// After this many versions, launches that fit none get general code. Another version is then made
/// only when general code has run for as long as a build takes.
const FREE_VERSIONS: usize = 4;
const MOST_VERSIONS: usize = 64;

pub struct Kernel {
    program: Program,
    index: usize,
    is_checked: bool,
    /// The program, if crashes are reported.
    sealed: Option<Arc<Sealed>>,
    pub layout: ArgumentLayout,
    /// A list that only grows, so a launch finds its code with no lock, even during a build.
    first_version: Link,
    /// How long the last build took. A thread that adds a version holds the lock.
    last_build: Mutex<Duration>,
    /// The nanoseconds spent in general code since the last build.
    time_in_general_code: AtomicU64,
    /// The bits of an `f32`: one thread's recent nanoseconds for each work-item, or 0 at first.
    item_time: AtomicU32,
}

type Link = OnceLock<Box<Version>>;

struct Version {
    assumptions: Assumptions,
    code: Code,
    next: Link,
}

pub struct Code {
    pub image: Arc<Image>,
    pub recipe: Option<Recipe>,
    pub known: Specialization,
    pub entry: Entry,
    pub scratch_bytes: usize,
    pub strips: oxcl_compiler::Strips,
    pub tallies: Vec<oxcl_compiler::Tally>,
    pub checks: Option<Checks>,
}

pub struct Choice<'a> {
    pub code: &'a Code,
    /// The code assumes less than was asked for, and runs groups of any size.
    pub is_general: bool,
}

impl Kernel {
    pub fn new(
        program: Program,
        index: usize,
        is_checked: bool,
        sealed: Option<Arc<Sealed>>,
    ) -> Self {
        let parameters = &program.kernels_and_blocks()[index].parameters;
        let parameters = parameters.iter().map(|parameter| parameter.kind.size_and_align());
        Self {
            layout: argument_offsets(parameters.chain(is_checked.then_some(HANDLE))),
            is_checked,
            sealed,
            program,
            index,
            first_version: Link::new(),
            last_build: Mutex::default(),
            time_in_general_code: 0.into(),
            item_time: 0.into(),
        }
    }

    pub fn summary(&self) -> &KernelSummary {
        &self.program.kernels_and_blocks()[self.index]
    }

    fn versions(&self) -> impl Iterator<Item = &Version> {
        std::iter::successors(self.first_version.get(), |version| version.next.get())
            .map(Box::as_ref)
    }

    fn find(&self, wanted: &Assumptions) -> Option<&Code> {
        self.versions().find(|version| version.assumptions == *wanted).map(|version| &version.code)
    }

    /// Code that is right for any launch of which `wanted` holds.
    pub fn code(&self, wanted: &Assumptions) -> Result<Choice<'_>> {
        let exact = |code| Choice { code, is_general: false };
        if let Some(code) = self.find(wanted) {
            return Ok(exact(code));
        }
        let mut last_build = self.last_build.lock();
        // Another thread may have made it meanwhile.
        if let Some(code) = self.find(wanted) {
            return Ok(exact(code));
        }
        let lost = Duration::from_nanos(self.time_in_general_code.load(Relaxed));
        let count = self.versions().count();
        if count < FREE_VERSIONS || count < MOST_VERSIONS && lost > *last_build {
            return self.build(&mut last_build, wanted).map(exact);
        }
        let least = wanted.least();
        let code = match self.find(&wanted.for_any_size()).or_else(|| self.find(&least)) {
            Some(code) => code,
            None => self.build(&mut last_build, &least)?,
        };
        Ok(Choice { code, is_general: true })
    }

    fn build(&self, last_build: &mut Duration, assumptions: &Assumptions) -> Result<&Code> {
        let (name, start) = (&self.summary().name, Instant::now());
        let failed = |cause: &dyn std::error::Error| {
            error!(CL_OUT_OF_RESOURCES, "cannot make code for kernel `{name}`: {cause}")
        };
        let known = Specialization { sanitize: self.is_checked, ..assumptions.specialization() };
        let made =
            oxcl_runtime::timeline::making_code(|| self.program.cpu_code(self.index, &known));
        let made = made.map_err(|cause| failed(&cause))?;
        match &made.scalar_because {
            Some(reason) => tracing::info!("kernel `{name}` stays scalar: {reason}"),
            None => tracing::info!("kernel `{name}` runs {} work-items wide", made.width),
        }
        let image = Arc::new(Image::load(&made.object).map_err(|cause| failed(&cause))?);
        perf::name(&image, name);
        let recipe = self.sealed.as_ref().and_then(|program| {
            let (target, kernel) = (self.program.target().name.to_string(), self.index);
            Recipe::new(program, &Variant { target, kernel, specialization: known.clone() })
        });
        // SAFETY: the object's one global function is an `Entry`, and `Code` keeps it mapped.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(image.entry()) };
        let scratch_bytes = made.scratch_bytes as usize;
        let code = Code {
            image,
            recipe,
            known,
            entry,
            scratch_bytes,
            strips: made.strips,
            tallies: made.tallies,
            checks: made.checks,
        };
        let version = Version { assumptions: assumptions.clone(), code, next: Link::new() };
        *last_build = start.elapsed();
        self.time_in_general_code.store(0, Relaxed);
        let end = self.versions().last().map_or(&self.first_version, |last| &last.next);
        Ok(&end.get_or_init(|| Box::new(version)).code)
    }

    /// How long one thread would take over `items` work-items, to judge by earlier launches.
    pub fn expected_time(&self, items: usize) -> Option<Duration> {
        let each = f32::from_bits(self.item_time.load(Relaxed));
        (each > 0.0).then(|| Duration::from_nanos((each * items as f32) as u64))
    }

    /// Notes that `items` work-items would take one thread `time`.
    pub fn record_time(&self, items: usize, time: Duration, was_general: bool) {
        let nanoseconds = time.as_nanos() as u64;
        // The estimate rises at once and falls slowly: a long launch on one thread is the worse error.
        let earlier = f32::from_bits(self.item_time.load(Relaxed));
        self.item_time
            .store((nanoseconds as f32 / items as f32).max(0.75 * earlier).to_bits(), Relaxed);
        if was_general {
            self.time_in_general_code.fetch_add(nanoseconds, Relaxed);
        }
    }
}
