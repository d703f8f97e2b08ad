//! What the caller chooses about a compilation.

use std::path::PathBuf;
use std::sync::Arc;

use oxcl_target::Version;

use crate::warning::Warnings;

#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    /// Names the file in diagnostics. `#include "..."` looks in its folder first.
    pub name: &'a str,
    pub text: &'a [u8],
}

/// A file that `#include` finds by its name, before it looks at the disk.
#[derive(Clone, Debug)]
pub struct Header {
    pub name: String,
    pub text: Arc<[u8]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// The text after `-D`: `NAME`, `NAME=body` or `NAME(x)=body`.
    Define(String),
    Undefine(String),
}

/// The flags mirror the build options of the same names, and imply each other as those do.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Without one, the target's highest OpenCL C 1.x.
    pub version: Option<Version>,
    pub macros: Vec<MacroOption>,
    pub include_dirs: Vec<PathBuf>,
    pub headers: Vec<Header>,
    pub warnings: Warnings,
    pub single_precision_constant: bool,
    pub finite_math_only: bool,
    pub unsafe_math: bool,
    pub no_signed_zeros: bool,
    pub fast_relaxed_math: bool,
    pub correctly_rounded_divide_sqrt: bool,
    pub uniform_work_group_size: bool,
    /// The module will be linked with no other, so functions that no kernel reaches are left out.
    pub is_whole_program: bool,
    /// Each function starts with an `oxcl_ir::debug::Mark` for each of its variables.
    pub describes_variables: bool,
    /// For the bodies of builtins: every extension and feature is on whatever the target has,
    /// and `FP_CONTRACT` starts off.
    pub library: bool,
}
