//! The pipeline for CPUs.

use oxcl_codegen::cpu::Cpu;
use oxcl_codegen::{Format, Job};
use oxcl_ir::{FunctionId, Module};
use oxcl_target::{Arch, CpuLevel};
use serde::{Deserialize, Serialize};

use crate::trace::Trace;
use crate::{Error, Program, Specialization};
use oxcl_passes::Tuning;
use oxcl_vectorize::Report;

pub use oxcl_vectorize::{Groups, MOST_ROWS, Strips, Tally};

/// A kernel's machine code.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuCode {
    /// A position-independent, relocatable ELF object. Its one global function is the `oxcl_abi::Entry`.
    pub object: Vec<u8>,
    /// The scratch memory that the code itself uses. Local arguments go after it.
    pub scratch_bytes: u64,
    /// The work-items that run at once.
    pub width: u32,
    /// The groups to run, if the code was free to choose them.
    pub strips: Strips,
    pub tallies: Vec<Tally>,
    /// Why the kernel runs one work-item at a time, if it does.
    pub scalar_because: Option<String>,
    pub notes: Vec<Note>,
    pub checks: Option<oxcl_sanitize::Checks>,
}

/// What the vectorizer did at one place in the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub file: String,
    /// 0 if the place is unknown.
    pub line: u32,
    pub column: u32,
    pub text: String,
}

impl Program {
    /// The code of one kernel of an executable for a CPU, from the disk cache if it is there.
    pub fn cpu_code(
        &self,
        kernel: usize,
        specialization: &Specialization,
    ) -> Result<CpuCode, Error> {
        let Arch::Cpu(level) = self.target().arch else {
            return Err(Error::program(format!("{} is not a CPU", self.target().name)));
        };
        self.cached((kernel, specialization), || {
            let trace = &mut Trace::new(&self.kernels_and_blocks()[kernel].name);
            let (mut module, root, checks) =
                self.lower_kernel(kernel, specialization, &Tuning::CPU, trace, |_, _| Ok(()))?;
            let report = vectorize(&mut module, root, level, specialization, !self.is_optimized())?;
            trace.stage("vectorize", &module)?;
            // A kernel may have the name of a C function that its code calls.
            module.functions[root].name.insert_str(0, "kernel.");
            let output = trace.run_llvm(Job::new(
                &module,
                &Cpu::new(level).vectorizing_loops(report.has_scalar_loops),
                Format::Object,
            )?)?;
            Ok(CpuCode { checks, ..CpuCode::new(output.bytes, report, &module) })
        })
    }

    /// Every kernel, for any launch that its attributes allow.
    pub(crate) fn cpu_job(&self, level: CpuLevel, trace: &mut Trace) -> Result<Job, Error> {
        let mut module = self.lower_all(&Tuning::CPU, trace)?;
        for kernel in module.kernels().collect::<Vec<_>>() {
            let attributes =
                module.functions[kernel].kernel.as_ref().filter(|kernel| kernel.uniform_groups);
            let local_size = attributes.and_then(|kernel| kernel.required_size);
            vectorize(
                &mut module,
                kernel,
                level,
                &Specialization { local_size, ..Specialization::default() },
                !self.is_optimized(),
            )?;
        }
        trace.stage("vectorize", &module)?;
        Ok(Job::new(&module, &Cpu::new(level), Format::Object)?)
    }
}

fn vectorize(
    module: &mut Module,
    kernel: FunctionId,
    level: CpuLevel,
    known: &Specialization,
    is_scalar: bool,
) -> Result<Report, Error> {
    let options = oxcl_vectorize::Options {
        level,
        groups: known.local_size.map_or(known.groups, Groups::Of),
        is_scalar,
        narrow: known.narrow,
        streams: known.streams,
        owns_tallies: known.owns_tallies,
    };
    oxcl_vectorize::work_group_function(module, kernel, &options).map_err(Error::program)
}

impl CpuCode {
    fn new(object: Vec<u8>, report: Report, module: &Module) -> Self {
        let note = |note: oxcl_vectorize::Note| Note {
            file: module.files.get(usize::from(note.location.file)).cloned().unwrap_or_default(),
            line: note.location.line,
            column: note.location.column.into(),
            text: note.text,
        };
        Self {
            object,
            scratch_bytes: report.scratch_bytes,
            width: report.width,
            strips: report.strips,
            tallies: report.tallies,
            scalar_because: report.scalar_because,
            notes: report.notes.into_iter().map(note).collect(),
            checks: None,
        }
    }
}
