//! The part of a kernel's pipeline that every target shares, and the cache around the whole of it.

use std::hash::{Hash, Hasher};

use oxcl_ir::{Fit, FunctionId, LaunchFacts, Linkage, Module, Signature};
use oxcl_sanitize::Checks;
use oxcl_vectorize::Core;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::trace::Trace;
use crate::{BUILD_ID, Cache, Error, Flags, Program, Uses, guarded, history};
use oxcl_passes::{Budget, Steering, Tuning};

/// Which code of a kernel is wanted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CodeRequest {
    pub facts: LaunchFacts,
    /// In place of that of the program's options.
    pub plan: Option<Steering>,
    /// Check the kernel's accesses, which gives it one more argument. Only the CPU device can.
    pub sanitize: bool,
    /// The kind of CPU whose costs the plan is weighed by.
    pub core: Core,
}

/// What a lowered kernel counts on.
pub(crate) struct Assumed {
    /// The sanitizer's, if the request asks for them.
    pub checks: Option<Checks>,
    pub fit: Fit,
}

impl From<LaunchFacts> for CodeRequest {
    fn from(facts: LaunchFacts) -> Self {
        Self { facts, ..Self::default() }
    }
}

impl Program {
    /// One kernel and what it reaches, with builtins expanded, specialised and optimised.
    ///
    ///  `prepare` sees the builtins
    /// before they are expanded.
    pub(crate) fn lower_kernel(
        &self,
        kernel: usize,
        &CodeRequest { ref facts, sanitize, .. }: &CodeRequest,
        tuning: &Tuning,
        trace: &mut Trace,
        prepare: impl FnOnce(&mut Module, FunctionId) -> Result<(), Error>,
    ) -> Result<(Module, FunctionId, Assumed), Error> {
        let (mut module, root) = self.extract_kernel(kernel);
        prepare(&mut module, root)?;
        if sanitize {
            oxcl_sanitize::prepare(&mut module);
        }
        trace.record("link", &module);
        // The sanitizer sees only what is inlined.
        let is_whole = sanitize && self.options().budget.is_none();
        self.expand(&mut module, if is_whole { Budget::WHOLE } else { self.budget() }, trace)?;
        // Work-items that cannot tell their group have no way to find a neighbour in it.
        if self.kernels_and_blocks()[kernel].uses.contains(Uses::WORK_GROUP) && !facts.merges_groups
        {
            self.keep_lockstep(&mut module);
        }
        let variables = self.globals().map_or(&[][..], |block| &block.variables);
        let instrument = || {
            oxcl_sanitize::instrument(
                &mut module,
                root,
                variables,
                &Vec::from_iter(facts.disjoint.iter()),
            )
        };
        let checks = sanitize.then(instrument);
        let fit = oxcl_passes::specialize(&mut module.functions[root], facts);
        trace.record(history::SPECIALIZE, &module);
        // Unrolling would copy each check, and take longer than most checked launches do.
        let tuning = if sanitize { &Tuning::QUICK } else { tuning };
        trace.optimize("optimize", &mut module, &self.allowed(tuning))?;
        oxcl_passes::drop_bounds(&mut module.functions[root]);
        Ok((module, root, Assumed { checks, fit }))
    }

    pub(crate) fn extract_kernel(&self, kernel: usize) -> (Module, FunctionId) {
        let executable = self.executable();
        let (mut module, root) =
            oxcl_passes::extract(&executable.module, executable.functions[kernel]);
        hide_all_but(&mut module, &[root]);
        (module, root)
    }

    /// Every kernel in one module, assuming nothing of their launches.
    pub(crate) fn lower_all(&self, tuning: &Tuning, trace: &mut Trace) -> Result<Module, Error> {
        let executable = self.executable();
        self.lower_roots(executable.module.clone(), &executable.functions, tuning, trace)
    }

    pub(crate) fn lower_roots(
        &self,
        mut module: Module,
        roots: &[FunctionId],
        tuning: &Tuning,
        trace: &mut Trace,
    ) -> Result<Module, Error> {
        let roots = oxcl_passes::keep_only(&mut module, roots);
        hide_all_but(&mut module, &roots);
        self.expand(&mut module, self.budget(), trace)?;
        self.keep_lockstep(&mut module);
        trace.optimize("optimize", &mut module, &self.allowed(tuning))?;
        Ok(module)
    }

    fn keep_lockstep(&self, module: &mut Module) {
        if self.target().limits.has_lockstep {
            let functions = module.functions.values_mut().filter(|it| it.is_defined());
            functions.for_each(oxcl_passes::lockstep::synchronize);
        }
    }

    pub(crate) fn is_optimized(&self) -> bool {
        !self.options().flags.contains(Flags::OPT_DISABLE)
    }

    /// Without optimisation there is still the inlining and tidying that later stages depend on.
    pub(crate) fn allowed(&self, tuning: &Tuning) -> Tuning {
        Tuning {
            budget: self.budget(),
            ..if self.is_optimized() { *tuning } else { Tuning::QUICK }
        }
    }

    pub fn steering(&self, request: &CodeRequest) -> Steering {
        request.plan.as_ref().or(self.options().plan.as_ref()).cloned().unwrap_or_default()
    }

    pub(crate) fn budget(&self) -> Budget {
        self.options().budget.map_or(Budget::USUAL, |count| Budget(count as usize))
    }

    pub(crate) fn expand(
        &self,
        module: &mut Module,
        budget: Budget,
        trace: &mut Trace,
    ) -> Result<(), Error> {
        self.expand_except(module, |_| false, budget, trace)?;
        oxcl_passes::pass_context(module);
        Ok(())
    }

    /// Expands the builtins that are not kept, with a quick tidy before and after.
    pub(crate) fn expand_except(
        &self,
        module: &mut Module,
        is_kept: fn(&Signature) -> bool,
        budget: Budget,
        trace: &mut Trace,
    ) -> Result<(), Error> {
        let quick = &Tuning { budget, ..Tuning::QUICK };
        trace.optimize("tidy", module, quick)?;
        oxcl_builtins::expand_except(module, self.target(), is_kept).map_err(Error::program)?;
        trace.stage("builtins", module)?;
        trace.optimize("inline", module, quick)
    }

    /// What `make` gives, from the disk cache if it can. `key` is all that it depends on besides this program.
    pub(crate) fn cached<T: Serialize + DeserializeOwned + Send>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let Some(cache) = Cache::in_use() else { return guarded(make) };
        let internal = |error: postcard::Error| Error::Internal(error.to_string());
        let entry = cache.get_or_make(self.cache_key(key), || {
            postcard::to_stdvec(&guarded(make)?).map_err(internal)
        })?;
        postcard::from_bytes(&entry).map_err(internal)
    }

    /// What some process has [noted](Self::note) about this program under `key`.
    pub fn recall<T: DeserializeOwned>(&self, key: impl Hash) -> Option<T> {
        postcard::from_bytes(&Cache::in_use()?.get(self.cache_key(("note", key)))?).ok()
    }

    /// Keeps a finding in the disk cache, if that can be written.
    pub fn note(&self, key: impl Hash, finding: &impl Serialize) {
        if let (Some(cache), Ok(payload)) = (Cache::in_use(), postcard::to_stdvec(finding)) {
            cache.put(self.cache_key(("note", key)), &payload);
        }
    }

    fn cache_key(&self, key: impl Hash) -> blake3::Hash {
        let (options, mut hasher) = (self.options(), KeyHasher::default());
        let choices = (options.flags, options.nv_max_registers, options.budget, &options.plan);
        (BUILD_ID, self.digest(), self.target(), choices, key).hash(&mut hasher);
        hasher.0.finalize()
    }
}

/// Makes ordinary internal functions of the rest, kernels that the roots call included.
fn hide_all_but(module: &mut Module, roots: &[FunctionId]) {
    for (_, callee) in module.functions.iter_mut().filter(|(id, _)| !roots.contains(id)) {
        (callee.kernel, callee.linkage) = (None, Linkage::Internal);
    }
}

#[derive(Default)]
struct KeyHasher(blake3::Hasher);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finalize().as_bytes()[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
    }
}
