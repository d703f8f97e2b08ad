//! Each file in `cases/` is one program that states what it expects, in comments:
//!
//! - `// options: CL2.0 cedar -Wall NAME=body` on the first line: a version, a target, warnings, macros.
//! - `// error: text` or `// warning: text`: this line gets such a diagnostic, which holds the text.
//! - `// ir: text`: the IR holds the text, after that of the previous `ir` comment.
//! - `// not ir: text`: the IR does not hold the text.
//!
//! Any other diagnostic fails the case. A valid program must give valid IR, and the same IR when it
//! is saved another way or preprocessed first.

use std::fs;
use std::path::Path;

use oxcl_front::{MacroOption, Options, Outcome, Source};
use oxcl_target::Target;

struct Case {
    text: String,
    options: Options,
    target: Target,
}

impl Case {
    fn new(text: String) -> Self {
        let (mut options, mut target) = (Options::default(), Target::named("x86-64-v3").unwrap());
        let words = text.lines().next().and_then(|line| line.strip_prefix("// options:"));
        for word in words.unwrap_or_default().split_whitespace() {
            match (word.strip_prefix("CL"), Target::named(word)) {
                (Some(version), _) => options.version = Some(version.parse().unwrap()),
                (_, Ok(named)) => target = named,
                _ if options.warnings.apply(word) => {}
                _ if word == "fast" => options.fast_relaxed_math = true,
                _ => options.macros.push(MacroOption::Define(word.into())),
            }
        }
        Self { text, options, target }
    }

    fn compile(&self, text: &[u8]) -> Outcome<oxcl_ir::Module> {
        oxcl_front::compile(Source { name: "case.cl", text }, &self.options, &self.target)
    }

    /// The text after each comment that starts with `key`, with its line number.
    fn expectations(&self, key: &str) -> Vec<(u32, &str)> {
        let marker = format!("// {key}: ");
        let found = self
            .text
            .lines()
            .zip(1..)
            .map(|(line, number)| Some((number, line.split_once(&marker)?.1)));
        found.flatten().collect()
    }

    fn problems(&self) -> Vec<String> {
        let outcome = self.compile(self.text.as_bytes());
        let mut unexpected = outcome.diagnostics.clone();
        let mut problems = Vec::new();
        for severity in ["error", "warning"] {
            for (line, text) in self.expectations(severity) {
                let found = unexpected.iter().position(|diagnostic| {
                    diagnostic.severity.to_string() == severity
                        && diagnostic.location.as_ref().is_some_and(|at| at.line == line)
                        && diagnostic.message.contains(text)
                });
                match found {
                    Some(index) => drop(unexpected.remove(index)),
                    None => problems.push(format!("line {line} lacks the {severity} '{text}'")),
                }
            }
        }
        problems.extend(unexpected.iter().map(ToString::to_string));
        problems.extend(outcome.output.iter().flat_map(|module| self.ir_problems(module)));
        problems
    }

    fn ir_problems(&self, module: &oxcl_ir::Module) -> Vec<String> {
        let ir = without_locations(module);
        let mut problems =
            Vec::from_iter(oxcl_ir::verify::module(module).err().map(|fault| fault.to_string()));
        let mut rest = &ir[..];
        for (line, text) in self.expectations("ir") {
            match rest.split_once(text) {
                Some((_, after)) => rest = after,
                None => problems.push(format!("line {line}: no '{text}' in\n{rest}")),
            }
        }
        let forbidden =
            self.expectations("not ir").into_iter().filter(|(_, text)| ir.contains(text));
        problems.extend(forbidden.map(|(line, text)| format!("line {line}: '{text}' is in\n{ir}")));
        for (how, text) in self.other_forms() {
            if self.compile(&text).output.as_ref().map(without_locations).as_ref() != Some(&ir) {
                problems.push(format!("the IR differs {how}"));
            }
        }
        problems
    }

    fn other_forms(&self) -> [(&str, Vec<u8>); 5] {
        let (text, bytes) = (&self.text, self.text.as_bytes());
        let preprocessed = oxcl_front::preprocess(
            Source { name: "case.cl", text: bytes },
            &self.options,
            &self.target,
        );
        [
            ("with a BOM and CRLF", format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
            ("with lone carriage returns", text.replace('\n', "\r").into()),
            ("with no final newline", text.trim_end().into()),
            ("with Latin-1 in a comment and a NUL", [b"/* \xb5m */", bytes, b"\0"].concat()),
            ("once preprocessed", preprocessed.output.unwrap()),
        ]
    }
}

fn without_locations(module: &oxcl_ir::Module) -> String {
    let plain = |line: &str| format!("{}\n", line.split(" at 0:").next().unwrap_or_default());
    module.to_string().lines().map(plain).collect()
}

#[test]
fn every_case_meets_its_expectations() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let report = paths.iter().flat_map(|path| {
        let problems = Case::new(fs::read_to_string(path).unwrap()).problems();
        problems
            .into_iter()
            .map(|problem| format!("{}: {problem}\n", path.file_name().unwrap().display()))
    });
    let report: String = report.collect();
    assert!(report.is_empty(), "\n{report}");
}
