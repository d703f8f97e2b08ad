//! The pipeline for AMD's GPUs. A code object holds every kernel, and its program-scope variables.

use oxcl_codegen::amdgpu::{self, Amdgcn, R600};
use oxcl_codegen::{Format, Job};
use oxcl_ir::{FunctionId, Module};
use oxcl_target::{AmdTarget, R600Chip};

use crate::trace::Trace;
use crate::{Error, Flags, KernelSummary, ParameterKind, Program, Uses};
use oxcl_passes::Tuning;

/// Refuses what only ROCm's own device library can do.
pub(crate) fn check(kernel: &KernelSummary) -> Result<(), Error> {
    let takes = |wanted: fn(ParameterKind) -> bool| {
        kernel.parameters.iter().any(|parameter| wanted(parameter.kind))
    };
    let feature = if kernel.uses.contains(Uses::PIPES)
        || takes(|kind| matches!(kind, ParameterKind::Pipe(_)))
    {
        "pipes"
    } else if kernel.uses.contains(Uses::ENQUEUE) || takes(|kind| kind == ParameterKind::Queue) {
        "device-side enqueue"
    } else {
        return Ok(());
    };
    Err(Error::program(format!(
        "kernel '{}' uses {feature}, for which AMD's GPUs need ROCm's runtime",
        kernel.name
    )))
}

impl Program {
    /// `only` picks one kernel.
    pub(crate) fn amdgcn_job(
        &self,
        target: AmdTarget,
        only: Option<FunctionId>,
        trace: &mut Trace,
    ) -> Result<Job, Error> {
        let options = self.options();
        let backend = Amdgcn {
            target,
            language: options.front.version.unwrap_or(self.target().default_version()),
            flush_denormals: options.flags.contains(Flags::DENORMS_ARE_ZERO),
        };
        Ok(Job::new(&self.amd_module(only, trace)?, &backend, Format::Object)?)
    }

    pub(crate) fn r600_job(
        &self,
        chip: &'static R600Chip,
        only: Option<FunctionId>,
        trace: &mut Trace,
    ) -> Result<Job, Error> {
        let module = self.amd_module(only, trace)?;
        Ok(Job::new(&module, &R600::for_module(chip, &module)?, Format::Assembly)?)
    }

    /// Starts from the stored module, whose variables are not yet in a block that a device of ours would provide.
    fn amd_module(&self, only: Option<FunctionId>, trace: &mut Trace) -> Result<Module, Error> {
        let mut module = self.module().clone();
        oxcl_passes::lower_indirect_calls(&mut module);
        let roots = only.map_or_else(|| module.kernels().collect(), |kernel| vec![kernel]);
        self.lower_roots(module, &roots, &Tuning::GPU, trace)
    }
}

/// Runs a job for its assembly, and reads the kernel's figures there.
pub(crate) fn figures(job: Job, trace: &mut Trace) -> Result<Vec<(&'static str, u64)>, Error> {
    let output = trace.run_llvm(Job { format: Format::Assembly, ..job })?;
    Ok(amdgpu::figures(&String::from_utf8_lossy(&output.bytes)))
}
