//! One kernel: how its machine code is made, and how long it has been taking.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use oxcl_abi::{ArgumentLayout, Entry, HANDLE, argument_offsets};
use oxcl_compiler::{ArgumentSet, CodeRequest, Core, KernelSummary, PrivateSum, Program, Strips};
use oxcl_runtime::device::versions::{Maker, Version, Versions};
use oxcl_runtime::{Result, error};
use oxcl_sanitize::Checks;

use crate::crash::{Recipe, Sealed, Variant};
use crate::loader::{Image, perf};

pub struct Kernel {
    pub versions: Versions<CodeMaker>,
    pub layout: ArgumentLayout,
    /// The bits of an `f32`: one thread's recent nanoseconds for each work-item, or 0 at first.
    item_time: AtomicU32,
}

pub struct CodeMaker {
    program: Program,
    index: usize,
    is_checked: bool,
    /// The program, if crashes are reported.
    sealed: Option<Arc<Sealed>>,
    /// The buffers that the first version only adds to.
    pub summed: OnceLock<ArgumentSet>,
}

pub struct Code {
    pub image: Arc<Image>,
    pub recipe: Option<Recipe>,
    pub request: CodeRequest,
    pub entry: Entry,
    pub scratch_bytes: usize,
    pub strips: Strips,
    pub private_sums: Vec<PrivateSum>,
    pub checks: Option<Checks>,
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
            versions: Versions::new(CodeMaker {
                program,
                index,
                is_checked,
                sealed,
                summed: OnceLock::new(),
            }),
            item_time: 0.into(),
        }
    }

    pub fn summary(&self) -> &KernelSummary {
        self.versions.maker().summary()
    }

    /// How long one thread would take over `items` work-items, to judge by earlier launches.
    pub fn expected_time(&self, items: usize) -> Option<Duration> {
        let each = f32::from_bits(self.item_time.load(Relaxed));
        (each > 0.0).then(|| Duration::from_nanos((each * items as f32) as u64))
    }

    /// Notes that `items` work-items would take one thread `time`.
    pub fn record_time(&self, items: usize, time: Duration, was_general: bool) {
        // The estimate rises at once and falls slowly: a long launch on one thread is the worse error.
        let earlier = f32::from_bits(self.item_time.load(Relaxed));
        self.item_time.store(
            (time.as_nanos() as u64 as f32 / items as f32).max(0.75 * earlier).to_bits(),
            Relaxed,
        );
        if was_general {
            self.versions.note_loss(time);
        }
    }
}

impl CodeMaker {
    fn summary(&self) -> &KernelSummary {
        &self.program.kernels_and_blocks()[self.index]
    }
}

impl Maker for CodeMaker {
    type Code = Code;

    fn program(&self) -> &Program {
        &self.program
    }

    fn kernel(&self) -> usize {
        self.index
    }

    fn may_use_llvm(&self) -> bool {
        static IS_INSTALLED: OnceLock<bool> = OnceLock::new();
        // LLVM's code for AArch64 has given wrong results, and no test runs it.
        cfg!(target_arch = "x86_64")
            && !self.is_checked
            && *oxcl_runtime::sync::get_or_init(&IS_INSTALLED, oxcl_compiler::llvm_is_installed)
    }

    fn make(&self, request: CodeRequest) -> Result<Version<Code>> {
        let name = &self.summary().name;
        let failed = |cause: &dyn std::error::Error| {
            error!(CL_OUT_OF_RESOURCES, "cannot make code for kernel `{name}`: {cause}")
        };
        let mut request = CodeRequest { sanitize: self.is_checked, core: Core::host(), ..request };
        let made = self.program.cpu_code(self.index, &request).map_err(|cause| failed(&cause))?;
        match &made.scalar_because {
            Some(reason) => tracing::info!("kernel `{name}` stays scalar: {reason}"),
            None => tracing::info!("kernel `{name}` runs {} work-items wide", made.width),
        }
        tracing::debug!("kernel `{name}` has the plan {}", made.plan);
        _ = self.summed.set(made.summed);
        let image = Arc::new(Image::load(&made.object).map_err(|cause| failed(&cause))?);
        perf::name(&image, name);
        let recipe = self.sealed.as_ref().and_then(|program| {
            let (target, kernel) = (self.program.target().name.to_string(), self.index);
            Recipe::new(program, &Variant { target, kernel, request: request.clone() })
        });
        // SAFETY: the object's one global function is an `Entry`, and `Code` keeps it mapped.
        let entry = unsafe { std::mem::transmute::<*const u8, Entry>(image.entry()) };
        let code = Code {
            image,
            recipe,
            request: request.clone(),
            entry,
            scratch_bytes: made.scratch_bytes as usize,
            strips: made.strips,
            private_sums: made.private_sums,
            checks: made.checks,
        };
        request.facts.fit = made.fit;
        Ok(Version { request, code, build_time: made.build_time, rivals: made.rivals })
    }
}
