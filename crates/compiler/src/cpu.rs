//! The pipeline for CPUs.

use std::time::{Duration, Instant};

use oxcl_codegen::cpu::Cpu;
use oxcl_codegen::{Format, Job};
use oxcl_interpret::Form;
use oxcl_ir::{ArgumentSet, Fit, FunctionId, Groups, LaunchFacts, Module};
use oxcl_target::{Arch, CpuLevel};
use serde::{Deserialize, Serialize};

use crate::history::{History, SPECIALIZE};
use crate::lower::Assumed;
use crate::trace::Trace;
use crate::{CodeRequest, Emit, Error, Flags, Program, debug, guarded};
use oxcl_passes::{Choice, Rival, Steering, Tuning};
use oxcl_vectorize::{Costs, Options, Report};

pub use oxcl_vectorize::{Core, PrivateSum, Strips};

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
    /// The buffers that it only adds to.
    pub summed: ArgumentSet,
    /// Those of them of which each thread needs its own copy.
    pub private_sums: Vec<PrivateSum>,
    /// As much of the request's as it relies on.
    pub fit: Fit,
    /// The choices that made it.
    pub plan: Steering,
    /// An estimate for one work-item: of a trip of its busiest loop, or of the kernel if that has none.
    pub cycles: f32,
    /// The other plans that are worth timing.
    pub rivals: Vec<Rival>,
    /// How long it took to compile.
    pub build_time: Duration,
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
    pub fn cpu_code(&self, kernel: usize, request: &CodeRequest) -> Result<CpuCode, Error> {
        // The sanitizer builds with `-g` for the sake of the source's text, and has lines of its own.
        let is_debugged = self.options().flags.contains(Flags::DEBUG) && !request.sanitize;
        let paths = is_debugged.then(|| self.copy_sources());
        self.cached((kernel, request, &paths), || {
            self.make_cpu_code(kernel, request, paths.as_deref())
        })
    }

    /// The same instructions as [`Program::cpu_code`] gives, with debug information whatever the options are.
    pub fn cpu_code_with_lines(
        &self,
        kernel: usize,
        request: &CodeRequest,
    ) -> Result<CpuCode, Error> {
        guarded(|| self.make_cpu_code(kernel, request, Some(&[])))
    }

    fn cpu_level(&self) -> Result<CpuLevel, Error> {
        match self.target().arch {
            Arch::Cpu(level) => Ok(level),
            _ => Err(Error::program(format!("{} is not a CPU", self.target().name))),
        }
    }

    /// The steps by which [`Program::cpu_code`] gets to the code that it translates.
    pub fn cpu_history(&self, kernel: usize, request: &CodeRequest) -> Result<History, Error> {
        guarded(|| {
            let trace = &mut Trace::new(&self.kernels_and_blocks()[kernel].name);
            trace.steps = Some(Vec::new());
            let (mut module, kernel, _) =
                self.lower_kernel(kernel, request, &Tuning::CPU, trace, |_, _| Ok(()))?;
            let params = module.functions[kernel].params.clone();
            let (report, ..) = self.vectorize(&mut module, kernel, request, trace)?;
            trace.stage("vectorize", &module)?;
            let steps = trace.steps.take().unwrap_or_default();
            Ok(History {
                target: self.target().clone(),
                kernel,
                merged_from: steps
                    .iter()
                    .position(|step| request.facts.merges_groups && step.pass == SPECIALIZE),
                steps,
                form: Form::WorkGroup { params, scratch_bytes: report.scratch_bytes },
            })
        })
    }

    /// With `paths` there is debug information, in which those files stand for the sources of those names.
    fn make_cpu_code(
        &self,
        kernel: usize,
        request: &CodeRequest,
        paths: Option<&[(String, String)]>,
    ) -> Result<CpuCode, Error> {
        let (level, start) = (self.cpu_level()?, Instant::now());
        let has_marks = self.options().flags.contains(Flags::STEPPING);
        let is_stepped = has_marks && !request.sanitize;
        let prepare = |module: &mut Module, _| {
            if paths.is_some() {
                module.add_frames();
            }
            if is_stepped {
                debug::mark_lines(module);
            } else if has_marks {
                debug::remove_marks(module);
            }
            Ok(())
        };
        let trace = &mut Trace::new(&self.kernels_and_blocks()[kernel].name);
        let (mut module, root, Assumed { checks, fit }) =
            self.lower_kernel(kernel, request, &Tuning::CPU, trace, prepare)?;
        if is_stepped {
            debug::follow_work_items(&mut module, root);
        }
        let (report, plan, rivals) = self.vectorize(&mut module, root, request, trace)?;
        trace.stage("vectorize", &module)?;
        if !is_stepped && oxcl_passes::split_large_functions(&mut module, self.budget()) {
            trace.stage("split", &module)?;
        }
        let (gathers, has_scalar_loops) =
            (report.plan.uses_gather_instructions, report.plan.has_scalar_loops);
        let fit = Fit { low_zeros: report.plan.strips().low_zeros(), ..fit };
        let code = CpuCode { plan, rivals, fit, ..CpuCode::new(report, &module) };
        for (name, path) in paths.into_iter().flatten() {
            module
                .files
                .iter_mut()
                .filter(|file| *file == name)
                .for_each(|file| file.clone_from(path));
        }
        // A kernel may have the name of a C function that its code calls.
        module.functions[root].name.insert_str(0, "kernel.");
        let options = oxcl_machine::Options { gathers, ..oxcl_machine::Options::new(level) };
        let own = (!self.steering(request).asks_for(Choice::Llvm))
            .then(|| trace.run_machine(&module, options));
        // LLVM knows more mnemonics and constraints of inline assembly.
        let is_for_llvm = |error: &_| {
            matches!(error, oxcl_machine::Error::Assembly(_)) && oxcl_codegen::llvm_is_installed()
        };
        let object = match own.filter(|own| !own.as_ref().is_err_and(is_for_llvm)) {
            Some(own) => own.map_err(Error::program)?.object,
            None => {
                let backend =
                    Cpu::new(level).vectorizing_loops(has_scalar_loops).gathering(gathers);
                trace.run_llvm(Job::new(&module, &backend, Format::Object)?)?.bytes
            }
        };
        Ok(CpuCode { object, checks, build_time: start.elapsed(), ..code })
    }

    /// Every kernel, for any launch that its attributes allow.
    pub(crate) fn emit_for_cpu(
        &self,
        level: CpuLevel,
        stage: Emit,
        trace: &mut Trace,
    ) -> Result<Vec<u8>, Error> {
        let mut module = self.lower_all(&Tuning::CPU, trace)?;
        for kernel in module.kernels().collect::<Vec<_>>() {
            let attributes =
                module.functions[kernel].kernel.as_ref().filter(|kernel| kernel.uniform_groups);
            let local_size = attributes.and_then(|kernel| kernel.required_size);
            self.vectorize(
                &mut module,
                kernel,
                &LaunchFacts {
                    groups: local_size.map_or(Groups::Any, Groups::Of),
                    ..LaunchFacts::default()
                }
                .into(),
                trace,
            )?;
        }
        oxcl_passes::split_large_functions(&mut module, self.budget());
        trace.stage("vectorize", &module)?;
        if stage == Emit::LlvmIr {
            let job =
                Job { listings: true, ..Job::new(&module, &Cpu::new(level), Format::Object)? };
            return Ok(trace.run_llvm(job)?.listings.unwrap_or_default().llvm_ir.into());
        }
        let lists = stage == Emit::Assembly;
        let options = oxcl_machine::Options { lists, ..oxcl_machine::Options::new(level) };
        let output = trace.run_machine(&module, options).map_err(Error::program)?;
        Ok(output.listing.filter(|_| lists).map_or(output.object, Vec::from))
    }

    /// Also gives the choices that were made, and their rivals.
    fn vectorize(
        &self,
        module: &mut Module,
        kernel: FunctionId,
        request: &CodeRequest,
        trace: &mut Trace,
    ) -> Result<(Report, Steering, Vec<Rival>), Error> {
        let (steering, costs) =
            (self.steering(request), &Costs::of(self.cpu_level()?).on(request.core));
        let chooser = steering.chooser();
        let options = Options {
            costs,
            facts: &request.facts,
            chooser: &chooser,
            is_scalar: !self.is_optimized(),
        };
        let report =
            oxcl_vectorize::work_group_function(module, kernel, &options, &mut trace.observer())
                .map_err(Error::program)?;
        let (choices, rivals) = chooser.finish();
        Ok((report, choices, rivals))
    }
}

impl CpuCode {
    fn new(report: Report, module: &Module) -> Self {
        let note = |note: oxcl_vectorize::Note| Note {
            file: module.files.get(usize::from(note.location.file)).cloned().unwrap_or_default(),
            line: note.location.line,
            column: note.location.column.into(),
            text: note.text,
        };
        Self {
            object: Vec::new(),
            scratch_bytes: report.scratch_bytes,
            width: report.plan.width().into(),
            strips: report.plan.strips(),
            plan: Steering::default(),
            fit: Fit::default(),
            cycles: report.plan.cycles,
            summed: report.summed,
            private_sums: report.private_sums,
            rivals: Vec::new(),
            build_time: Duration::ZERO,
            scalar_because: report.plan.scalar_because.map(String::from),
            notes: report.notes.into_iter().map(note).collect(),
            checks: None,
        }
    }
}
