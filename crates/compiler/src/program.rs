//! A compiled program for one target.

use std::sync::{Arc, OnceLock};

use oxcl_ir::{FunctionId, Module};
use oxcl_target::{Family, Target};

use crate::{
    Error, GlobalBlock, Header, KernelSummary, Options, Refusal, check, sub_groups, summary,
};

/// The numbers are those of `cl_program_binary_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 4,
}

/// Immutable, and cheap to clone.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    target: Target,
    kind: BinaryKind,
    options: Options,
    /// The texts that were given in memory, which reports quote.
    sources: Vec<Header>,
    /// As the front end and the linker left it, which is what a binary stores.
    module: Module,
    encoded: OnceLock<Vec<u8>>,
    digest: OnceLock<blake3::Hash>,
    executable: Executable,
}

/// What only an executable has; empty for the other kinds.
#[derive(Default)]
pub(crate) struct Executable {
    /// With no indirect call and no program-scope variable left.
    pub module: Module,
    pub globals: Option<GlobalBlock>,
    pub kernels: Vec<KernelSummary>,
    /// How many of `kernels` the source declared.
    pub visible: usize,
    /// The function of each of `kernels`.
    pub functions: Vec<FunctionId>,
    pub refusals: Vec<Refusal>,
}

impl Executable {
    fn new(module: &Module, target: &Target) -> Result<Self, Error> {
        let mut module = module.clone();
        let refusals = check::refuse_unsupported(&mut module)?;
        check::symbols(&module)?;
        let visible = module.kernels().count();
        oxcl_builtins::outline_enqueued_blocks(&mut module);
        oxcl_passes::lower_indirect_calls(&mut module);
        check::recursion(&module)?;
        let globals =
            Some(oxcl_passes::lower_globals(&mut module)).filter(|block| block.extent.size > 0);
        let functions: Vec<_> = module.kernels().collect();
        let mut kernels = summary::summarize(&module, &functions, target);
        kernels.iter().try_for_each(|kernel| check::kernel(kernel, target))?;
        sub_groups::share_required_size(&mut kernels[..visible], target);
        sub_groups::record_sizes(&mut module, &functions, &kernels, target);
        Ok(Self { module, globals, kernels, visible, functions, refusals })
    }
}

impl Program {
    pub(crate) fn new(
        module: Module,
        kind: BinaryKind,
        options: Options,
        sources: Vec<Header>,
        target: &Target,
    ) -> Result<Self, Error> {
        let executable = match kind {
            // SPIR-V is linked and checked by the driver that takes it.
            BinaryKind::Executable if target.family() != Family::Spirv => {
                Executable::new(&module, target)?
            }
            _ => Executable::default(),
        };
        let (encoded, digest) = Default::default();
        let program = Self(Arc::new(Shared {
            target: target.clone(),
            kind,
            options,
            sources,
            module,
            encoded,
            digest,
            executable,
        }));
        check::inlining(&program)?;
        check::assembly(&program)?;
        Ok(program)
    }

    /// Whether the two are clones of one program.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    pub fn kind(&self) -> BinaryKind {
        self.0.kind
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// An executable's kernels, in the order of their definitions. Other methods take an index into this list.
    pub fn kernels(&self) -> &[KernelSummary] {
        &self.kernels_and_blocks()[..self.0.executable.visible]
    }

    /// The kernels, and then the blocks that they enqueue, which are compiled as kernels but hidden from the host.
    pub fn kernels_and_blocks(&self) -> &[KernelSummary] {
        &self.0.executable.kernels
    }

    /// The kernels that an executable was built without.
    pub fn refusals(&self) -> &[Refusal] {
        &self.0.executable.refusals
    }

    /// The program-scope variables, if there are any. A device keeps one copy for each program.
    pub fn globals(&self) -> Option<&GlobalBlock> {
        self.0.executable.globals.as_ref()
    }

    /// The text of a main source or an embedded header. A program from a binary has them only under `-g`.
    pub fn source(&self, name: &str) -> Option<&[u8]> {
        self.sources().iter().find(|source| source.name == name).map(|source| &*source.text)
    }

    /// The file and line at which one of [`Self::kernels`] is defined.
    pub fn kernel_line(&self, kernel: usize) -> Option<(&str, u32)> {
        let Executable { module, functions, .. } = self.executable();
        let location = module.functions[functions[kernel]].location;
        Some((module.files.get(usize::from(location.file))?, location.line))
    }

    pub fn sources(&self) -> &[Header] {
        &self.0.sources
    }

    pub(crate) fn module(&self) -> &Module {
        &self.0.module
    }

    pub(crate) fn executable(&self) -> &Executable {
        &self.0.executable
    }

    pub(crate) fn encoded_module(&self) -> &[u8] {
        self.0.encoded.get_or_init(|| oxcl_ir::encode::encode(self.module()))
    }

    /// Saves encoding a module that was just decoded.
    pub(crate) fn remember_encoding(&self, encoded: &[u8]) {
        self.0.encoded.get_or_init(|| encoded.to_vec());
    }

    /// Of the IR, which holds all that included files and macros contributed.
    pub(crate) fn digest(&self) -> &blake3::Hash {
        self.0.digest.get_or_init(|| blake3::hash(self.encoded_module()))
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:?} for {}", self.kind(), self.target().name)
    }
}
