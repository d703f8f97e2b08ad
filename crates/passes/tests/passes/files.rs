//! Each file in `tests/cases` is a kernel, the passes to run on it, and what they make of it.
//!
//! ```text
//! ; passes: hoist simplify
//! ; arguments: a, b, 5
//! kernel @k(out: global*, in: global*, n: i32) { ... }
//! ; becomes
//! ...
//! ```
//!
//! A pass is one of [`Pass`], `optimize` for the whole pipeline, `pass_context` or `split_large_functions`. A line
//! `; budget: N` sets the [`Budget`].

use oxcl_interpret::{Expected, Form};
use oxcl_ir::{Module, verify};
use oxcl_passes::{Budget, Context, Pass, Tuning, optimize, pass_context, split_large_functions};

use crate::case_files::{self, Outcome, launch};

#[test]
fn passes_give_the_text_in_each_file_and_keep_its_meaning() {
    case_files::check("tests/cases", run);
}

fn run(input: &str) -> Outcome {
    let lines = |prefix| case_files::lines(input, prefix);
    let budget =
        lines("; budget: ").next().map_or(Ok(Budget::USUAL), |text| text.parse().map(Budget))?;
    let before: Module = input.parse()?;
    verify::module(&before)?;
    let kernel = before.kernels().next().ok_or("there is no kernel")?;
    let mut after = before.clone();
    for name in lines("; passes:").next().ok_or("no passes are named")?.split_whitespace() {
        if name == "optimize" {
            optimize(&mut after, &Tuning { budget, ..Tuning::CPU })?;
        } else if name == "pass_context" {
            pass_context(&mut after);
        } else if name == "split_large_functions" {
            split_large_functions(&mut after, budget);
        } else {
            let context = Context { layout: after.layout, globals: &after.globals, is_entry: true };
            name.parse::<Pass>()?.run(&mut after.functions[kernel], context, &Tuning::CPU);
        }
        verify::module(&after)?;
    }
    lines("; arguments:").next().ok_or("no arguments are given")?;
    for arguments in lines("; arguments:") {
        let launch = launch(&before.functions[kernel].params, arguments);
        let expected = Expected::of(&launch, &before, kernel)
            .map_err(|fault| format!("before the passes, {fault}"))?;
        let found =
            launch.run(&after, kernel, &Form::WorkItem, 0).and_then(|found| expected.check(&found));
        found.map_err(|fault| format!("with{arguments}, {fault}\n{after:#}"))?;
    }
    Ok(after.to_string())
}
