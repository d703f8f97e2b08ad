//! A whole program as one file, at any stage.

use oxcl_codegen::Job;
use oxcl_spirv::WriteOptions;
use oxcl_target::{Arch, Family};

use crate::trace::Trace;
use crate::{BinaryKind, Error, Flags, Program, SpirvVersion, amd, guarded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The IR as the front end and the linker left it.
    Ir,
    /// After LLVM's passes.
    LlvmIr,
    Assembly,
    /// What the target loads: an ELF object for CPUs, SPIR-V, PTX, an AMD code object, or assembly for R600.
    Code,
}

/// What one kernel uses of a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelStats {
    pub kernel: String,
    /// Each with its label.
    pub figures: Vec<(&'static str, u64)>,
}

impl Program {
    pub fn emit(&self, stage: Emit) -> Result<Vec<u8>, Error> {
        if stage == Emit::Code && self.target().family() == Family::Spirv {
            return self.spirv(None);
        }
        guarded(|| {
            if stage == Emit::Ir {
                return Ok(self.module().to_string().into());
            }
            if self.kind() != BinaryKind::Executable {
                return Err(Error::program("only an executable has machine code"));
            }
            let trace = &mut Trace::new("all");
            if let Arch::Cpu(level) = self.target().arch {
                return self.emit_for_cpu(level, stage, trace);
            }
            if let Arch::Nvidia(sm) = self.target().arch {
                return match stage {
                    Emit::LlvmIr => {
                        Err(Error::program("PTX is made without LLVM: emit `ir` or `asm`"))
                    }
                    _ => self.whole_ptx(sm, trace).map(String::into_bytes),
                };
            }
            let job = Job { listings: stage != Emit::Code, ..self.job(trace)? };
            let output = trace.run_llvm(job)?;
            Ok(match (stage, output.listings) {
                (Emit::LlvmIr, Some(listings)) => listings.llvm_ir.into(),
                (Emit::Assembly, Some(listings)) => listings.assembly.into(),
                _ if self.target().family() == Family::Amdgcn => {
                    oxcl_codegen::amdgpu::link(&output.bytes)?
                }
                _ => output.bytes,
            })
        })
    }

    /// The program as SPIR-V, of the writer's default version unless one is given. What is undefined is imported.
    pub fn spirv(&self, version: Option<SpirvVersion>) -> Result<Vec<u8>, Error> {
        guarded(|| {
            let (mut module, mut trace) = (self.module().clone(), Trace::new("all"));
            self.expand_except(&mut module, oxcl_spirv::has_form, self.budget(), &mut trace)?;
            let lines = self.options().flags.contains(Flags::DEBUG);
            oxcl_spirv::write(
                &module,
                &WriteOptions { version: version.unwrap_or_default(), lines },
            )
            .map_err(Error::program)
        })
    }

    /// Each kernel's registers, local memory, spills and occupancy, as far as the target tells them.
    pub fn stats(&self) -> Result<Vec<KernelStats>, Error> {
        let of_kernel = |(summary, id): (&crate::KernelSummary, _)| {
            let trace = &mut Trace::new(&summary.name);
            let figures = match self.target().arch {
                Arch::Amdgcn(target) => {
                    amd::figures(self.amdgcn_job(target, Some(id), trace)?, trace)?
                }
                Arch::R600(chip) => amd::figures(self.r600_job(chip, Some(id), trace)?, trace)?,
                // NVIDIA's driver allots the registers, when it loads the PTX.
                _ => vec![
                    ("local memory bytes", summary.local_bytes),
                    ("private memory bytes", summary.private_bytes),
                ],
            };
            Ok(KernelStats { kernel: summary.name.clone(), figures })
        };
        guarded(|| self.kernels().iter().zip(self.module().kernels()).map(of_kernel).collect())
    }

    fn job(&self, trace: &mut Trace) -> Result<Job, Error> {
        match self.target().arch {
            Arch::Amdgcn(target) => self.amdgcn_job(target, None, trace),
            Arch::R600(chip) => self.r600_job(chip, None, trace),
            _ => Err(Error::program(format!("{} has no machine code", self.target().name))),
        }
    }
}
