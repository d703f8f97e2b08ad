//! `oxcl check`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use oxcl_front::{Diagnostic, Outcome, Severity, Source};
use oxcl_target::Target;
use serde_json::{Value, json};

use crate::compiler_options::CompilerOptions;
use crate::{files, output};

/// Check OpenCL C for one or more targets, without making machine code
#[derive(clap::Args)]
pub struct Check {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A target that `oxcl targets` lists; may be repeated
    #[arg(long = "target", value_name = "NAME", default_value = "cpu", value_parser = Target::named)]
    targets: Vec<Target>,
    /// Print the verdicts and diagnostics as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: CompilerOptions,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let mut records = Vec::new();
        let mut all_accepted = true;
        for path in &self.files {
            let (name, text) = (path.to_string_lossy(), read_source(path));
            let check = |target| match &text {
                Ok(text) => {
                    oxcl_compiler::diagnose(Source { name: &name, text }, &self.options.0, target)
                }
                Err(error) => unreadable(error),
            };
            let verdicts: Vec<_> =
                self.targets.iter().map(|target| (&*target.name, check(target))).collect();
            all_accepted &= verdicts.iter().all(|(_, outcome)| outcome.output.is_some());
            match &verdicts[..] {
                _ if self.json => records.extend(verdicts.iter().map(|(target, outcome)| {
                    let accepted = outcome.output.is_some();
                    json!({"file": name, "target": target, "accepted": accepted, "diagnostics": outcome.diagnostics})
                })),
                [(_, outcome)] => output::log(&outcome.log()),
                _ => compare(&name, &verdicts),
            }
        }
        if self.json {
            println!("{:#}", Value::from(records));
        }
        Ok(if all_accepted { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn read_source(path: &Path) -> Result<Vec<u8>> {
    let text = files::read(path)?;
    ensure!(!oxcl_spirv::is_spirv(&text), "{} is SPIR-V: `oxcl build` checks that", path.display());
    Ok(text)
}

fn unreadable(error: &anyhow::Error) -> Outcome<()> {
    let diagnostic = Diagnostic::new(Severity::Error, format!("{error:#}"));
    Outcome { output: None, diagnostics: vec![diagnostic] }
}

/// Prints each diagnostic once, with the targets that give it, and then the verdicts.
fn compare(file: &str, verdicts: &[(&str, Outcome<()>)]) {
    let targets = |wanted: &dyn Fn(&Outcome<()>) -> bool| {
        let names: Vec<_> =
            verdicts.iter().filter(|(_, outcome)| wanted(outcome)).map(|(name, _)| *name).collect();
        names.join(", ")
    };
    let mut shown = Vec::new();
    for diagnostic in verdicts.iter().flat_map(|(_, outcome)| &outcome.diagnostics) {
        if !shown.contains(&diagnostic) {
            let giving = targets(&|outcome| outcome.diagnostics.contains(diagnostic));
            output::log(&format!("{diagnostic}note: for {giving}"));
            shown.push(diagnostic);
        }
    }
    for (verdict, accepted) in [("accepted", true), ("rejected", false)] {
        let names = targets(&|outcome| outcome.output.is_some() == accepted);
        if !names.is_empty() {
            println!("{file}: {verdict} by {names}");
        }
    }
}
