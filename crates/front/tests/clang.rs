//! Agreement with clang 22 on which small programs are valid.
//!
//! Those in `differences.txt` are the deliberate differences that `docs/language.md` lists. Set
//! `ALL_DIALECTS` for a slower, full run.

mod common;

use std::io::Write;
use std::process::{Command, Stdio};

use oxcl_front::{Options, Source, Warnings};
use oxcl_target::{Target, Version};

/// A triple, a chip and a version.
type Dialect = (&'static str, &'static str, Version);

const DIALECTS: [Dialect; 6] = [
    ("amdgcn-amd-amdhsa", "gfx1100", Version::V1_1),
    ("amdgcn-amd-amdhsa", "gfx1100", Version::V1_2),
    ("amdgcn-amd-amdhsa", "gfx906", Version::V2_0),
    ("amdgcn-amd-amdhsa", "gfx90a", Version::V3_0),
    ("r600", "cedar", Version::V1_0),
    ("r600", "cayman", Version::V1_2),
];

fn clang_accepts(text: &str, (triple, chip, version): Dialect) -> bool {
    let mut clang = Command::new("clang-22")
        .args([
            "-cc1",
            "-fsyntax-only",
            "-x",
            "cl",
            "-finclude-default-header",
            "-fdeclare-opencl-builtins",
        ])
        .args(["-triple", triple, "-target-cpu", chip, &format!("-cl-std=CL{version}")])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("this test needs clang-22");
    clang.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    clang.wait().unwrap().success()
}

/// Our first error, if there is one.
fn refusal(text: &str, (_, chip, version): Dialect) -> Option<String> {
    let options =
        Options { version: Some(version), warnings: Warnings::hidden(), ..Options::default() };
    let source = Source { name: "case.cl", text: text.as_bytes() };
    let outcome = oxcl_front::compile(source, &options, &Target::named(chip).unwrap());
    if let Some(module) = &outcome.output {
        oxcl_ir::verify::module(module).unwrap_or_else(|fault| panic!("{text}: {fault}"));
    }
    outcome.diagnostics.into_iter().next().map(|first| first.message)
}

/// Where we differ from clang. A run of clang is slow, so unless `thorough`, a program that we treat
/// alike everywhere goes to it in only the dialect that `turn` picks.
fn differences(line: &str, turn: usize, thorough: bool) -> Vec<String> {
    let text = common::program(line);
    let ours = DIALECTS.map(|dialect| refusal(&text, dialect));
    let varies = ours.iter().any(|verdict| verdict.is_some() != ours[0].is_some());
    let asked =
        (0..DIALECTS.len()).filter(|&index| thorough || varies || index == turn % DIALECTS.len());
    let differing =
        asked.filter(|&index| clang_accepts(&text, DIALECTS[index]) != ours[index].is_none());
    let describe = |index: usize| {
        let (_, chip, version) = DIALECTS[index];
        format!("{chip} {version}: {}", ours[index].as_deref().unwrap_or("accepted"))
    };
    differing.map(describe).collect()
}

fn assert_agreement(programs: &str) {
    let thorough = std::env::var_os("ALL_DIALECTS").is_some();
    let report = programs.lines().enumerate().filter_map(|(turn, line)| {
        let found = differences(line, turn, thorough);
        (!found.is_empty()).then(|| format!("{line}\n    {}\n", found.join("; ")))
    });
    let report: String = report.collect();
    assert!(report.is_empty(), "clang differs on:\n{report}");
}

#[test]
fn agrees_on_declarations() {
    assert_agreement(include_str!("clang/declarations.txt"));
}

#[test]
fn agrees_on_expressions() {
    assert_agreement(include_str!("clang/expressions.txt"));
}

#[test]
fn agrees_on_directives() {
    assert_agreement(include_str!("clang/preprocessor.txt"));
}

#[test]
fn each_deliberate_difference_is_one() {
    for line in include_str!("clang/differences.txt").lines() {
        assert!(!differences(line, 0, true).is_empty(), "clang agrees on: {line}");
    }
}
