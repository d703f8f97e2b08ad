//! Reports a crash in a kernel, if a reporter was named. Otherwise no signal handler is installed.
//!
//! A kernel that ran out of its buffer has usually overwritten the heap on its way. So the handler allocates nothing,
//! and finds what it needs on stacks and in read-only pages. It hands that to another process, which compiles the
//! kernel again with line tables. Until a crash, this costs the compiler nothing.

mod handler;
mod watch;

use std::io;
use std::sync::Arc;

use oxcl_compiler::{CodeRequest, Program};
use oxcl_system::{Mapping, faults};
use serde::{Deserialize, Serialize};

pub use self::handler::install;
pub use self::watch::{Suspect, Watch};

/// What the reporter reads: this as a line of JSON, then lines with the [`Variant`] and the sources, and then the
/// program binary.
#[derive(Serialize, Deserialize)]
pub struct Crash<S, A> {
    pub cause: S,
    /// What was accessed, if the processor tells.
    pub address: Option<u64>,
    /// The offset in the object's `.text` and the size of that, unless the crash was in a function that it called.
    pub instruction: Option<(usize, usize)>,
    /// The first and last of the application's work-groups that were running as one.
    pub groups: [[u64; 3]; 2],
    /// For each argument that points to memory: its index, its address, and the start and end of that memory.
    pub pointers: A,
}

pub type Pointer = (usize, u64, Option<(u64, u64)>);

/// Which code of a program crashed.
#[derive(Serialize, Deserialize)]
pub struct Variant {
    pub target: String,
    pub kernel: usize,
    pub request: CodeRequest,
}

pub struct Report<'a> {
    pub crash: Crash<String, Vec<Pointer>>,
    pub variant: Variant,
    /// The names and texts that were given in memory.
    pub sources: Vec<(String, String)>,
    pub binary: &'a [u8],
}

impl<'a> Report<'a> {
    pub fn read(bytes: &'a [u8]) -> serde_json::Result<Self> {
        let mut parts = bytes.splitn(4, |&byte| byte == b'\n');
        let mut next = || parts.next().unwrap_or_default();
        Ok(Self {
            crash: serde_json::from_slice(next())?,
            variant: serde_json::from_slice(next())?,
            sources: serde_json::from_slice(next())?,
            binary: next(),
        })
    }
}

/// Bytes that a stray store cannot change.
pub struct Sealed(Mapping);

impl Sealed {
    /// A line of JSON, and then `rest`.
    fn new(line: &impl Serialize, rest: &[u8]) -> io::Result<Self> {
        let bytes = [&serde_json::to_vec(line)?[..], b"\n", rest].concat();
        let mut mapping = Mapping::new(bytes.len())?;
        // SAFETY: the mapping is new and this long.
        unsafe { mapping.start().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        mapping.seal()?;
        Ok(Self(mapping))
    }

    /// `None` if crashes are not reported.
    pub fn program(program: &Program) -> Option<Arc<Self>> {
        faults::are_caught().then_some(())?;
        let sources = program.sources().iter();
        let sources: Vec<_> =
            sources.map(|it| (&it.name, String::from_utf8_lossy(&it.text))).collect();
        Self::new(&sources, &program.to_binary()).ok().map(Arc::new)
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping is this long, and never changes.
        unsafe { std::slice::from_raw_parts(self.0.start(), self.0.size()) }
    }
}

/// All that is needed to make one version of a kernel's code again.
pub struct Recipe {
    variant: Sealed,
    program: Arc<Sealed>,
}

impl Recipe {
    pub fn new(program: &Arc<Sealed>, variant: &Variant) -> Option<Self> {
        Some(Self { variant: Sealed::new(variant, &[]).ok()?, program: program.clone() })
    }
}
