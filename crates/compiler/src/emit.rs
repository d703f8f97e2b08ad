//! A whole program as one file, at any stage.

use oxcl_codegen::Job;
use oxcl_target::Arch;

use crate::trace::Trace;
use crate::{BinaryKind, Error, Program, guarded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    /// The IR as the front end and the linker left it.
    Ir,
    /// After LLVM's passes.
    LlvmIr,
    Assembly,
    /// What the target loads: an ELF object for CPUs, PTX, an AMD code object, or assembly for R600.
    Code,
}

impl Program {
    pub fn emit(&self, stage: Emit) -> Result<Vec<u8>, Error> {
        guarded(|| {
            if stage == Emit::Ir {
                return Ok(self.module().to_string().into());
            }
            let trace = &mut Trace::new("all");
            let job = Job { listings: stage != Emit::Code, ..self.job(trace)? };
            let output = trace.run_llvm(job)?;
            Ok(match (stage, output.listings) {
                (Emit::LlvmIr, Some(listings)) => listings.llvm_ir.into(),
                (Emit::Assembly, Some(listings)) => listings.assembly.into(),
                _ => output.bytes,
            })
        })
    }

    fn job(&self, trace: &mut Trace) -> Result<Job, Error> {
        if self.kind() != BinaryKind::Executable {
            return Err(Error::program("only an executable has machine code"));
        }
        match self.target().arch {
            Arch::Cpu(level) => self.cpu_job(level, trace),
            _ => Err(Error::program(format!("{} has no machine code", self.target().name))),
        }
    }
}
