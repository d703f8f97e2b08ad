//! The compiler through its public API.

mod aarch64;
mod amd;
mod nvidia;
mod programs;
mod support;

use oxcl_compiler::{Input, Options, Outcome, Program};
use oxcl_target::Target;

fn source(text: &str) -> Input<'_> {
    Input::Source { name: "test.cl", text: text.as_bytes(), headers: &[] }
}

fn try_build(text: &str, options: &str, target: &str) -> Outcome {
    oxcl_compiler::build(
        source(text),
        &Options::parse(options).unwrap(),
        &Target::named(target).unwrap(),
    )
}

fn succeed(outcome: Outcome) -> Program {
    outcome.result.unwrap_or_else(|_| panic!("{}", outcome.log))
}

fn build(text: &str, options: &str, target: &str) -> Program {
    succeed(try_build(text, options, target))
}

/// The log of a build that must fail.
fn refusal(text: &str, options: &str, target: &str) -> String {
    let outcome = try_build(text, options, target);
    assert!(outcome.result.is_err(), "{text} was accepted");
    outcome.log
}
