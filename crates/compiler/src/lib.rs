//! The compiler, from source or SPIR-V to machine code.
//!
//! [`compile`], [`link`] and [`build`] make a [`Program`], which holds IR. They do every check, so a program that
//! builds has kernels whose [`KernelSummary`] never changes. Machine code is made later, a kernel at a time and
//! for the [`LaunchFacts`] of a [`CodeRequest`], and is cached on disk. Every function may be called from any thread.

mod amd;
mod binary;
mod build;
mod cache;
mod check;
mod confine;
mod cpu;
mod debug;
mod emit;
mod guard;
mod history;
mod lower;
mod nvidia;
mod options;
mod program;
mod settings;
mod sub_groups;
mod summary;
mod trace;

pub use build::{
    Input, Outcome, build, compile, diagnose, inspect_spirv, link, preprocess, rebuild,
};
pub use cache::Cache;
pub use check::Refusal;
pub use confine::Confined;
pub use cpu::{Core, CpuCode, Note, PrivateSum, Strips};
pub use emit::{Emit, KernelStats};
use guard::guarded;
pub use history::{Finding, History};
pub use lower::CodeRequest;
pub use nvidia::{BANKED_BYTES, Extra, PtxCode};
pub use options::{Flags, Options};
pub use oxcl_codegen::{choose_llvm, llvm_is_installed, load_llvm};
pub use oxcl_front::Header;
pub use oxcl_ir::{
    Access, AddressSpace, ArgumentSet, Extent, Fill, Fit, GridFacts, Groups, ImageKind,
    LaunchFacts, LaunchValues, MOST_ROWS, Qualifiers, SMALL_GROUP, Span,
};
pub use oxcl_passes::{Choice, GlobalBlock, Rival, Steering, gpu};
pub use oxcl_ptx::{DYNAMIC_LOCAL_ALIGN, POINTER_ALIGN};
pub use oxcl_spirv::{SpecConstant, Version as SpirvVersion};
pub use program::{BinaryKind, Program};
pub use settings::Settings;
pub use summary::{KernelSummary, Parameter, ParameterKind, Uses};

/// Changes whenever the compiler's source does. Clients key their own caches on the driver's version, so that
/// should hold it.
pub const BUILD_ID: &str = env!("OXCL_BUILD_ID");

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("invalid options: {0}")]
    Options(String),
    #[error("invalid program binary: {0}")]
    Binary(String),
    #[error("invalid SPIR-V: {0}")]
    Spirv(String),
    /// The source has errors, which are in the log.
    #[error("the source has errors")]
    Source,
    /// The program cannot be linked, or cannot run on the target.
    #[error("{0}")]
    Program(String),
    /// A fault of the compiler's own.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn program(cause: impl ToString) -> Self {
        Self::Program(cause.to_string())
    }
}

impl From<oxcl_codegen::Error> for Error {
    fn from(error: oxcl_codegen::Error) -> Self {
        Self::program(error)
    }
}
