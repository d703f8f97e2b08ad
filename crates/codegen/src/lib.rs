//! IR to machine code.
mod llvm;
pub use llvm::{Effort, Format, Job, Listings, Machine, Output};
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Llvm(String),
}
pub mod cpu {
    pub struct Cpu;
    impl Cpu {
        pub fn new(_: oxcl_target::CpuLevel) -> Self {
            Self
        }
    }
}
impl Job {
    pub fn new(_: &oxcl_ir::Module, _: &cpu::Cpu, _: Format) -> Result<Self, Error> {
        Err(Error::Llvm("no back end".into()))
    }
}
