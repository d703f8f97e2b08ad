//! The part of a kernel's pipeline that every target shares, and the cache around the whole of it.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use oxcl_ir::{FunctionId, Linkage, Module, Query, Signature};
use oxcl_sanitize::Checks;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::trace::{self, Trace};
use crate::{BUILD_ID, Cache, Error, Flags, Program, guarded, history};
use oxcl_passes::{Facts, Tuning};

/// What code may assume of every launch that uses it. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, serde::Deserialize)]
pub struct Specialization {
    /// The size of every work-group that runs this code. The last groups of a non-uniform range need other code.
    pub local_size: Option<[u32; 3]>,
    /// What a CPU's groups are if they have no one size.
    pub groups: oxcl_vectorize::Groups,
    /// Whether `oxcl_abi::NARROW_LIMIT` holds.
    pub narrow: bool,
    /// Whether the buffers are too large for a CPU's caches.
    pub streams: bool,
    /// Whether groups of one work-item run as rows of them. Only the CPU device can.
    pub merges_groups: bool,
    /// Whether each thread has its own copy of every buffer that the kernel only adds to. Likewise.
    pub owns_tallies: bool,
    /// Other known answers, such as `GlobalOffset` and `EnqueuedLocalSize`.
    pub queries: Vec<(Query, u64)>,
    /// The bits of scalar and sampler arguments, by index.
    pub arguments: Vec<(usize, u64)>,
    /// The first bytes of the descriptors of image arguments, by index.
    pub descriptors: Vec<(usize, Vec<u8>)>,
    /// The pointer arguments whose memory no other argument reaches.
    pub disjoint: Vec<usize>,
    /// Check the kernel's accesses, which gives it one more argument. Only the CPU device can.
    pub sanitize: bool,
}

impl Specialization {
    fn facts(&self) -> Facts {
        let sizes = self.local_size.iter().flat_map(|size| (0..).zip(size));
        let sizes = sizes.map(|(dimension, &size)| (Query::LocalSize(dimension), size.into()));
        Facts {
            queries: sizes.chain(self.queries.iter().copied()).collect(),
            arguments: self.arguments.clone(),
            descriptors: self.descriptors.clone(),
            disjoint: self.disjoint.clone(),
            merges_groups: self.merges_groups,
        }
    }
}

impl Program {
    /// One kernel and what it reaches, with builtins expanded, specialised and optimised.
    ///
    /// Also gives the sanitizer's checks, if the specialization asks for them. `prepare` sees the builtins
    /// before they are expanded.
    pub(crate) fn lower_kernel(
        &self,
        kernel: usize,
        specialization: &Specialization,
        tuning: &Tuning,
        trace: &mut Trace,
        prepare: impl FnOnce(&mut Module, FunctionId) -> Result<(), Error>,
    ) -> Result<(Module, FunctionId, Option<Checks>), Error> {
        let executable = self.executable();
        let (mut module, root) =
            oxcl_passes::extract(&executable.module, executable.functions[kernel]);
        hide_all_but(&mut module, &[root]);
        prepare(&mut module, root)?;
        if specialization.sanitize {
            oxcl_sanitize::prepare(&mut module);
        }
        trace.record("link", &module);
        self.expand(&mut module, trace)?;
        let variables = self.globals().map_or(&[][..], |block| &block.variables);
        let instrument =
            || oxcl_sanitize::instrument(&mut module, root, variables, &specialization.disjoint);
        let checks = specialization.sanitize.then(instrument);
        oxcl_passes::specialize(&mut module.functions[root], &specialization.facts());
        trace.record(history::SPECIALIZE, &module);
        // Unrolling would copy each check, and take longer than most checked launches do.
        let tuning = if specialization.sanitize { &Tuning::QUICK } else { self.allowed(tuning) };
        trace.optimize("optimize", &mut module, tuning)?;
        Ok((module, root, checks))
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
        self.expand(&mut module, trace)?;
        trace.optimize("optimize", &mut module, self.allowed(tuning))?;
        Ok(module)
    }

    pub(crate) fn is_optimized(&self) -> bool {
        !self.options().flags.contains(Flags::OPT_DISABLE)
    }

    /// Without optimisation there is still the inlining and tidying that later stages depend on.
    fn allowed<'t>(&self, tuning: &'t Tuning) -> &'t Tuning {
        if self.is_optimized() { tuning } else { &Tuning::QUICK }
    }

    fn expand(&self, module: &mut Module, trace: &mut Trace) -> Result<(), Error> {
        self.expand_except(module, |_| false, trace)
    }

    /// Expands the builtins that are not kept, with a quick tidy before and after.
    pub(crate) fn expand_except(
        &self,
        module: &mut Module,
        is_kept: fn(&Signature) -> bool,
        trace: &mut Trace,
    ) -> Result<(), Error> {
        trace.optimize("tidy", module, &Tuning::QUICK)?;
        oxcl_builtins::expand_except(module, self.target(), is_kept).map_err(Error::program)?;
        trace.stage("builtins", module)?;
        trace.optimize("inline", module, &Tuning::QUICK)
    }

    /// What `make` gives, from the disk cache if it can. `key` is all that it depends on besides this program.
    pub(crate) fn cached<T: Serialize + DeserializeOwned + Send>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        static CACHE: LazyLock<Option<Cache>> =
            LazyLock::new(|| Cache::from_env().filter(|_| !trace::is_dumping()));
        let Some(cache) = &*CACHE else { return guarded(make) };
        let options = self.options();
        let mut hasher = KeyHasher::default();
        (BUILD_ID, self.digest(), self.target(), options.flags, options.nv_max_registers, key)
            .hash(&mut hasher);
        let internal = |error: postcard::Error| Error::Internal(error.to_string());
        let entry = cache.get_or_make(hasher.0.finalize(), || {
            postcard::to_stdvec(&guarded(make)?).map_err(internal)
        })?;
        postcard::from_bytes(&entry).map_err(internal)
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
