//! Times each stage, and shows its result when the settings name a folder for that.

use std::fs;
use std::path::{Path, PathBuf};

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use oxcl_ir::{Function, FunctionId, Module};
use oxcl_passes::Tuning;

use crate::Error;
use crate::history::{Change, Step};

/// One run of the pipeline. Its times are logged when it is dropped.
pub struct Trace {
    subject: String,
    /// This run's own folder.
    folder: Option<PathBuf>,
    last: Instant,
    times: Vec<(&'static str, Duration)>,
    /// What each pass left, if that is wanted.
    pub(crate) steps: Option<Vec<Step>>,
}

impl Trace {
    pub fn new(subject: &str) -> Self {
        let folder =
            crate::Settings::current().dump.as_deref().map(|parent| new_folder(parent, subject));
        Self {
            subject: subject.into(),
            folder,
            last: Instant::now(),
            times: Vec::new(),
            steps: None,
        }
    }

    /// Ends a stage that left no IR.
    pub fn lap(&mut self, name: &'static str) {
        self.times.push((name, std::mem::replace(&mut self.last, Instant::now()).elapsed()));
    }

    pub fn record(&mut self, pass: &'static str, module: &Module) {
        if let Some(steps) = &mut self.steps {
            steps.push(Step { pass, change: Change::Module(module.clone()) });
        }
    }

    pub fn observer(&mut self) -> impl FnMut(&'static str, FunctionId, &Function) {
        |pass, id, function| {
            if let Some(steps) = &mut self.steps {
                steps.push(Step { pass, change: Change::Function(id, function.clone().into()) });
            }
        }
    }

    /// Runs the passes, as a stage.
    pub fn optimize(
        &mut self,
        name: &'static str,
        module: &mut Module,
        tuning: &Tuning,
    ) -> Result<(), Error> {
        oxcl_passes::optimize_observed(module, tuning, &mut self.observer())
            .map_err(Error::program)?;
        self.stage(name, module)
    }

    /// Ends a stage. Dumping runs and debug builds also verify its result.
    pub fn stage(&mut self, name: &'static str, module: &Module) -> Result<(), Error> {
        self.lap(name);
        self.record(name, module);
        self.dump(&format!("{}-{name}.ir", self.times.len()), || format!("{module:#}"));
        if self.folder.is_some() || cfg!(debug_assertions) {
            oxcl_ir::verify::module(module)
                .map_err(|error| Error::Internal(format!("after the {name} stage: {error}")))?;
        }
        self.last = Instant::now();
        Ok(())
    }

    /// Makes a CPU's code, as the last stage.
    pub fn run_machine(
        &mut self,
        module: &Module,
        mut options: oxcl_machine::Options,
    ) -> Result<oxcl_machine::Output, oxcl_machine::Error> {
        options.lists |= self.folder.is_some();
        let output = oxcl_machine::compile(module, &options)?;
        output.listing.iter().for_each(|listing| self.dump("code.s", || listing.clone()));
        self.times.extend(&output.times);
        self.last = Instant::now();
        Ok(output)
    }

    /// Runs LLVM, as the last stage.
    pub fn run_llvm(&mut self, mut job: oxcl_codegen::Job) -> Result<oxcl_codegen::Output, Error> {
        self.lap("translate");
        self.dump("translated.ll", || job.module.clone());
        job.listings |= self.folder.is_some();
        let output = job.run()?;
        if let Some(listings) = &output.listings {
            self.dump("optimized.ll", || listings.llvm_ir.clone());
            self.dump("code.s", || listings.assembly.clone());
        }
        self.times.extend(&output.times);
        self.last = Instant::now();
        Ok(output)
    }

    pub fn dump(&self, name: &str, text: impl FnOnce() -> String) {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(name)) else { return };
        if let Err(error) = fs::write(&path, text()) {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
    }

    fn times(&self, separator: &str) -> String {
        let line =
            |(name, time): &(&str, Duration)| format!("{name} {:.2} ms", time.as_secs_f64() * 1e3);
        self.times.iter().map(line).collect::<Vec<_>>().join(separator)
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        tracing::debug!("compiled {}: {}", self.subject, self.times(", "));
        self.dump("times.txt", || self.times("\n") + "\n");
    }
}

fn new_folder(parent: &Path, subject: &str) -> PathBuf {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    // A kernel from SPIR-V may have any name at all.
    let name: String =
        subject.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(64).collect();
    let folder = parent.join(format!(
        "{}-{}-{name}",
        std::process::id(),
        RUNS.fetch_add(1, Ordering::Relaxed)
    ));
    // If this fails, so does each write, which is reported.
    drop(fs::create_dir_all(&folder));
    folder
}
