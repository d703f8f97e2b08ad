//! OpenCL C to IR.

mod diagnostic;
mod options;

pub use diagnostic::{Diagnostic, Location, Severity};
pub use options::{Header, MacroOption, Options, Source, Warnings};
use oxcl_target::Target;

#[derive(Clone, Debug)]
pub struct Outcome<T> {
    /// Missing if, and only if, there is an error.
    pub output: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
}

impl<T> Outcome<T> {
    /// The diagnostics as a build log, which is empty if there are none.
    pub fn log(&self) -> String {
        self.diagnostics.iter().map(Diagnostic::to_string).collect()
    }
}

fn unavailable<T>() -> Outcome<T> {
    let message = "the front end is not available yet".into();
    let diagnostic =
        Diagnostic { severity: Severity::Error, message, location: None, notes: Vec::new() };
    Outcome { output: None, diagnostics: vec![diagnostic] }
}

pub fn compile(_: Source, _: &Options, _: &Target) -> Outcome<oxcl_ir::Module> {
    unavailable()
}

pub fn check(_: Source, _: &Options, _: &Target) -> Outcome<()> {
    unavailable()
}

pub fn preprocess(_: Source, _: &Options, _: &Target) -> Outcome<Vec<u8>> {
    unavailable()
}
