//! OpenCL C to IR.
//!
//! The preprocessor turns the source into tokens. The parser follows the grammar and hands each
//! piece to the checker, which builds a typed tree. `lint` looks for likely mistakes in the tree, and
//! lowering turns it into IR. Nothing is parsed ahead of the program: predefined macros, types and
//! builtins are made when they are named.

mod arith;
mod ast;
mod check;
mod constant;
mod diagnostic;
mod dialect;
mod inspect;
mod limits;
mod lint;
mod literal;
mod lower;
mod options;
mod parse;
mod preprocess;
mod session;
mod source;
mod token;
mod types;
mod warning;

use bumpalo::Bump;
pub use diagnostic::{Diagnostic, Location, Severity};
pub use inspect::{Entity, EntityKind, Inspection, Place, inspect};
pub use options::{Header, MacroOption, Options, Source};
use oxcl_target::Target;
pub use warning::{Warning, Warnings};

use crate::dialect::Dialect;
use crate::preprocess::Preprocessed;
use crate::session::Session;
use crate::source::Loc;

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

pub fn compile(source: Source, options: &Options, target: &Target) -> Outcome<oxcl_ir::Module> {
    run(source, options, target, |session, input| {
        let unit = parse::parse(session, &input);
        drop(input);
        lint::run(session, &unit);
        (session.errors == 0).then(|| lower::lower(session, &unit))
    })
}

/// The source after preprocessing, with line markers and the pragmas that remain.
pub fn preprocess(source: Source, options: &Options, target: &Target) -> Outcome<Vec<u8>> {
    run(source, options, target, |session, input| Some(preprocess::print(session, &input)))
}

/// What the builtin table needs to know to say which overloads a program may call.
pub fn builtin_environment(options: &Options, target: &Target) -> oxcl_ops::Environment {
    Dialect::new(options, target).builtins()
}

fn run<T>(
    source: Source,
    options: &Options,
    target: &Target,
    finish: impl for<'a> FnOnce(&mut Session<'a>, Preprocessed<'a>) -> Option<T>,
) -> Outcome<T> {
    let arena = Bump::with_capacity(source.text.len().min(1 << 20) * 16 + 4096);
    let mut session = Session::new(&arena, Dialect::new(options, target));
    if let Some(version) =
        options.version.filter(|&version| !options.library && !target.supports(version))
    {
        session.fatal(
            Loc::default(),
            format!("target '{}' does not have OpenCL C {version}", target.name),
        );
    }
    let output = limits::with_stack(|| {
        let input = preprocess::run(&mut session, source);
        finish(&mut session, input)
    });
    Outcome { output: output.filter(|_| session.errors == 0), diagnostics: session.diagnostics }
}
