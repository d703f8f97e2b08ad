//! The only code that calls LLVM: a module's text goes in, and an object or assembly comes out.

mod guard;
mod library;
mod machine;
mod session;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use crate::Error;
use library::Llvm;
pub use library::{choose_llvm, llvm_is_installed};
use machine::TargetMachine;
use session::Session;

/// What LLVM needs to know of the processor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    pub triple: &'static str,
    pub cpu: String,
    /// Comma-separated, each with its sign: `+avx2,+fma`.
    pub features: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Object,
    Assembly,
}

#[derive(Hash)]
pub struct Job {
    pub machine: Machine,
    /// The module, in LLVM's text form, with no triple or data layout.
    pub module: String,
    /// A pipeline in the syntax of `opt -passes=`; may be empty.
    pub passes: String,
    pub format: Format,
    /// Also return the optimised module and its assembly, which doubles the time.
    pub listings: bool,
}

#[derive(Debug, Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub listings: Option<Listings>,
    pub times: Vec<(&'static str, Duration)>,
}

#[derive(Debug, Default)]
pub struct Listings {
    pub llvm_ir: String,
    pub assembly: String,
}

impl Job {
    /// Runs on a thread of its own. No error inside LLVM ends the process.
    pub fn run(self) -> Result<Output, Error> {
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self);
        guard::isolate(key, move |llvm| self.run_here(llvm)).map_err(Error::Llvm)
    }

    fn run_here(self, llvm: &'static Llvm) -> Result<Output, String> {
        let mut times = Vec::new();
        let mut last = Instant::now();
        let mut lap =
            |stage| times.push((stage, std::mem::replace(&mut last, Instant::now()).elapsed()));

        let machine = TargetMachine::take(llvm, &self.machine)?;
        let session = Session::new(&machine, &self.module)?;
        lap("llvm parse");
        session.optimize(&self.passes)?;
        lap("llvm passes");
        let listings = self.listings.then(|| session.listings()).transpose()?;
        if listings.is_some() {
            lap("llvm listings");
        }
        let bytes = session.emit(self.format)?;
        drop(session);
        machine.put_back();
        lap("llvm emit");
        Ok(Output { bytes, listings, times })
    }
}
