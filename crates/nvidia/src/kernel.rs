//! Kernels: which version of the code a launch gets, and the grids that it becomes.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use oxcl_abi::Group;
use oxcl_compiler::gpu::Interests;
use oxcl_compiler::{ArgumentSet, CodeRequest, Groups, KernelSummary, LaunchFacts, Program, Uses};
use oxcl_compiler::{DYNAMIC_LOCAL_ALIGN, POINTER_ALIGN};
use oxcl_runtime::device::versions::{Family, Maker, Version, Versions};
use oxcl_runtime::device::{Allocation, DeviceKernel, KernelLimits, Launch, Purpose};
use oxcl_runtime::{Result, error, fork, timeline};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::cuda::Handle;
use crate::facts;
use crate::grid::{self, Grid};
use crate::launcher::Launcher;
use crate::memory::DeviceMemory;
use crate::parameters::{GridLaunch, Parameters};
use crate::program::{Code, Loaded};
use crate::timer::{Sample, Timer};

/// A kernel with this much PTX is built for one work-group size, and then once more for all others.
const COSTLY_PTX_BYTES: usize = 48 << 10;
/// How many of its versions are loaded ahead.
const REMEMBERED: usize = 4;

pub struct GpuKernel {
    loaded: Arc<Loaded>,
    index: usize,
    versions: Arc<Versions<CodeMaker>>,
    interests: OnceLock<Interests>,
    /// The groups of the first launch, if the kernel is costly to build.
    only_groups: OnceLock<Groups>,
    habits: Mutex<Habits>,
    /// By the function of each family's first version.
    timers: Mutex<FxHashMap<Handle, Arc<Timer>>>,
    has_code: AtomicBool,
    /// Whether a first launch has been enqueued.
    is_expected: AtomicBool,
    /// The one stream that may use the constant banks of its code, since those hold one launch's arguments at a time.
    bank_owner: OnceLock<Weak<Launcher>>,
}

struct Chosen<'a> {
    family: &'a Arc<Family<CodeMaker>>,
    timer: Arc<Timer>,
    /// The family's code assumes less than it could.
    is_general: bool,
}

/// What the disk cache keeps of a kernel's launches.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Habits {
    /// Those that code was made for, the latest last.
    facts: Vec<LaunchFacts>,
    /// The arguments whose value was built in, and then changed.
    changing: ArgumentSet,
}

pub struct CodeMaker {
    loaded: Arc<Loaded>,
    index: usize,
    /// Loaded when the kernel was created, and not yet asked for.
    ready: Mutex<Vec<Version<Code>>>,
}

impl Maker for CodeMaker {
    type Code = Code;

    fn program(&self) -> &Program {
        &self.loaded.program
    }

    fn kernel(&self) -> usize {
        self.index
    }

    fn make(&self, request: CodeRequest) -> Result<Version<Code>> {
        let ready = self.ready.lock().extract_if(.., |it| it.request == request).next();
        ready.map_or_else(|| fork::excluded(|| self.loaded.compile(self.index, request)), Ok)
    }
}

impl GpuKernel {
    /// Loads the code that earlier processes launched. Later, the driver would first wait for all running kernels.
    pub fn new(loaded: Arc<Loaded>, index: usize) -> Self {
        let habits: Habits = loaded.program.recall(("habits", index)).unwrap_or_default();
        let maker = CodeMaker { loaded: loaded.clone(), index, ready: Mutex::default() };
        let ready: Vec<_> =
            habits.facts.iter().filter_map(|it| maker.make(it.clone().into()).ok()).collect();
        let has_code = !ready.is_empty();
        *maker.ready.lock() = ready;
        let this = Self {
            loaded,
            index,
            versions: Arc::new(Versions::new(maker)),
            interests: OnceLock::new(),
            only_groups: OnceLock::new(),
            habits: habits.into(),
            timers: Mutex::default(),
            has_code: has_code.into(),
            is_expected: false.into(),
            bank_owner: OnceLock::new(),
        };
        if has_code {
            this.interests();
        }
        this
    }

    pub fn of<'a>(launch: &Launch<'a>) -> Result<&'a Self> {
        let kernel = (launch.kernel as &dyn Any).downcast_ref();
        kernel.ok_or_else(|| error!(CL_INVALID_KERNEL, "the kernel was not built for this GPU"))
    }

    fn summary(&self) -> &KernelSummary {
        &self.loaded.program.kernels()[self.index]
    }

    pub fn name(&self) -> &str {
        &self.summary().name
    }

    pub fn prints(&self) -> bool {
        self.summary().uses.contains(Uses::PRINTF)
    }

    /// If they cannot be found, building the code fails too, and says why.
    fn interests(&self) -> &Interests {
        let find = || fork::excluded(|| self.loaded.program.gpu_interests(self.index));
        self.interests.get_or_init(|| timeline::making_code(find).unwrap_or_default())
    }

    /// Starts on the code of a first launch that has to wait, so that a chain of new kernels is built side by side.
    pub fn expect(&self, launcher: &Arc<Launcher>, launch: &Launch, must_wait: bool) {
        oxcl_system::exit::watch_this_thread();
        let is_first = !self.is_expected.swap(true, Relaxed);
        if is_first && must_wait && self.loaded.gpu.context.check_process().is_ok() {
            self.versions.build_ahead(self.facts(launch, Some(launcher)));
        }
    }

    /// A launch that is being recorded has no `launcher` yet.
    fn facts(&self, launch: &Launch, launcher: Option<&Arc<Launcher>>) -> LaunchFacts {
        let interests = self.interests();
        let mut habits = self.habits.lock();
        let mut facts =
            facts::of(&self.loaded.gpu, self.summary(), interests, habits.changing, launch);
        let owns_bank =
            |it| self.bank_owner.get_or_init(|| Arc::downgrade(it)).as_ptr() == Arc::as_ptr(it);
        if launcher.is_some_and(owns_bank) {
            facts.grid.bankable =
                facts::bankable(self.summary(), interests, &facts, launch.arguments);
        }
        if let Some(last) = habits.facts.last().filter(|last| last.values != facts.values) {
            let changed =
                last.values.integers.iter().filter(|it| !facts.values.integers.contains(it));
            habits.changing = habits.changing.iter().chain(changed.map(|it| it.0.into())).collect();
            facts.values.integers.retain(|it| !habits.changing.contains(it.0.into()));
        }
        drop(habits);
        if self.versions.wants_values() {
            facts.values = launch.range.values(self.summary(), launch.arguments);
        }
        if self.only_groups.get().is_some_and(|groups| *groups != facts.groups) {
            facts = facts.for_any_size();
        }
        facts
    }

    fn choose(&self, launch: &Launch, launcher: Option<&Arc<Launcher>>) -> Result<Chosen<'_>> {
        self.loaded.gpu.context.check_process()?;
        let facts = self.facts(launch, launcher);
        let family = self.versions.family(&facts)?;
        let (function, mut timers) = (family.first().code.function, self.timers.lock());
        let timer = timers.entry(function).or_insert_with(|| {
            self.remember(family.first());
            Arc::default()
        });
        Ok(Chosen {
            family,
            timer: timer.clone(),
            is_general: family.first().request.facts != facts,
        })
    }

    #[cold]
    fn remember(&self, version: &Version<Code>) {
        let (facts, mut habits) = (&version.request.facts, self.habits.lock());
        self.has_code.store(true, Relaxed);
        if version.code.ptx_bytes >= COSTLY_PTX_BYTES {
            _ = self.only_groups.set(facts.groups);
        }
        if !habits.facts.contains(facts) {
            let changing = habits.changing;
            habits
                .facts
                .retain(|it| !it.values.integers.iter().any(|it| changing.contains(it.0.into())));
            let excess = habits.facts.len().saturating_sub(REMEMBERED - 1);
            habits.facts.drain(..excess);
            habits.facts.push(facts.clone());
            self.loaded.program.note(("habits", self.index), &*habits);
        }
    }

    /// # Safety
    ///
    /// The arguments, and the `printf` buffer if the kernel prints, are valid until it has finished.
    pub unsafe fn launch(
        &self,
        launcher: &Arc<Launcher>,
        launch: &Launch,
        printf_buffer: u64,
    ) -> Result<()> {
        let Chosen { family, timer, is_general } = self.choose(launch, Some(launcher))?;
        let values = launch.range.values(self.summary(), launch.arguments);
        let start = |version: &Arc<Version<Code>>, is_short| {
            // SAFETY: the caller's promise.
            unsafe { version.code.fill_bank(launcher, launch.arguments) }?;
            // SAFETY: the caller's promise.
            let start_grid = |grid: &GridLaunch| unsafe { launcher.start(grid, is_short) };
            self.each_grid(version, launch, printf_buffer, || launcher.turns_round(), start_grid)
        };
        if !timer.is_due() {
            return start(&family.best(&values), timer.is_short());
        }
        let pick =
            self.versions.are_tuned().then(|| family.pick(&values, facts::items(launch.range)));
        let before = launcher.mark(Purpose::LaunchStart)?;
        start(pick.as_ref().map_or(family.first(), |pick| &pick.version), false)?;
        let (family, versions) = (family.clone(), is_general.then(|| self.versions.clone()));
        let report = Box::new(move |time, launches| {
            pick.inspect(|pick| family.record(pick, time));
            versions.inspect(|versions| versions.note_loss(time * launches));
        });
        timer.await_sample(Sample {
            start: before,
            end: launcher.mark(Purpose::LaunchEnd)?,
            report,
        });
        Ok(())
    }

    /// Visits the grids of a launch that will not be timed.
    pub fn each_recorded_grid(
        &self,
        launch: &Launch,
        turns_round: impl FnOnce() -> bool,
        visit: impl FnMut(&GridLaunch) -> Result<()>,
    ) -> Result<()> {
        let version = self
            .choose(launch, None)?
            .family
            .best(&launch.range.values(self.summary(), launch.arguments));
        self.each_grid(&version, launch, 0, turns_round, visit)
    }

    /// `turns_round` is asked whether a launch that sweeps through the cache is to run backwards.
    fn each_grid(
        &self,
        version: &Arc<Version<Code>>,
        &Launch { range, arguments, .. }: &Launch,
        printf_buffer: u64,
        turns_round: impl FnOnce() -> bool,
        mut visit: impl FnMut(&GridLaunch) -> Result<()>,
    ) -> Result<()> {
        let (gpu, blocks) = (&self.loaded.gpu, &version.code.blocks);
        let block = match blocks.size {
            Some(size) => size.map(|size| size as usize),
            None if blocks.is_free => {
                grid::free_block(range, blocks, self.interests().has_loops, gpu.multiprocessors)
            }
            None => range.local,
        };
        let whole = Grid { first_group: [0; 3], groups: blocks.grid(range.global, block), block };
        let sweeps = || {
            let sizes = arguments.iter().filter_map(facts::memory).map(|it| it.end - it.start);
            sizes.fold(0, u64::saturating_add) > gpu.cache_size / 2
        };
        let reversed = blocks.reversible.filter(|_| sweeps() && turns_round());
        let reversal = reversed.map_or(0, |dimension| whole.groups[usize::from(dimension)] - 1);
        let mut next = GridLaunch {
            function: version.code.function,
            version: Some(version.clone()),
            grid: [1; 3],
            block: [1; 3],
            parameters: Parameters::default(),
        };
        next.parameters.fill(gpu, &version.code, arguments, reversal as u64)?;
        let globals = self.loaded.globals.as_ref().map_or(0, DeviceMemory::address);
        let group = Group { printf_buffer, globals, ..range.first_group() };
        let mut visit = |grid: Grid| {
            let [group_id, local_size] =
                [grid.first_group, grid.block].map(|it| it.map(|it| it as u64));
            next.grid = grid.groups.map(|count| count as u32);
            next.block = blocks.by_axis(grid.block).map(|size| size as u32);
            next.parameters.set_record(&Group { group_id, local_size, ..group });
            visit(&next)
        };
        match version.request.facts.groups {
            Groups::Any => grid::cover(range.global, block).try_for_each(visit),
            _ if version.request.facts.grid.takes_several_grids => {
                grid::cover(whole.groups, [1; 3]).try_for_each(|grid| visit(Grid { block, ..grid }))
            }
            _ => visit(whole),
        }
    }
}

impl DeviceKernel for GpuKernel {
    fn has_code(&self) -> bool {
        self.has_code.load(Relaxed)
    }

    fn limits(&self) -> KernelLimits {
        let max_work_group_size = self.loaded.program.target().limits.work_group_size as usize;
        KernelLimits { max_work_group_size, preferred_work_group_multiple: grid::WARP }
    }

    fn sub_group_size(&self, _: [usize; 3]) -> usize {
        grid::WARP
    }

    /// Variables are aligned for wide loads and may leave address 0 free. Each argument is aligned too.
    fn local_padding(&self, arguments: usize) -> u64 {
        let KernelSummary { local_bytes, local_aligns, .. } = self.summary();
        if *local_bytes == 0 && arguments == 0 {
            return 0;
        }
        let gaps = local_aligns.iter().map(|&align| POINTER_ALIGN.max(align.into()));
        let own =
            (POINTER_ALIGN + local_bytes + gaps.sum::<u64>()).next_multiple_of(DYNAMIC_LOCAL_ALIGN);
        own - local_bytes + arguments.saturating_sub(1) as u64 * DYNAMIC_LOCAL_ALIGN
    }

    fn suggest_local_size(&self, global: [usize; 3]) -> [usize; 3] {
        grid::suggest(global, self.loaded.gpu.multiprocessors)
    }
}
