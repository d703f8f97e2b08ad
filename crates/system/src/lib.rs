//! All that differs between operating systems. `linux` and `windows` have the same items, which the first documents.

pub mod exit;
#[cfg(target_os = "linux")]
mod linux;
mod mapping;
#[cfg(windows)]
mod windows;

use std::path::{Path, PathBuf};

pub use corosensei::on_stack;
/// A stack for [`on_stack`], with a guard page.
pub use corosensei::stack::DefaultStack as Stack;

#[cfg(target_os = "linux")]
pub use self::linux::*;
pub use self::mapping::{HUGE_PAGE, Mapping};
#[cfg(windows)]
pub use self::windows::*;

/// The stack for a thread that compiles, unless address space is short.
const COMPILER_STACK: usize = 256 << 20;

/// What the system tells of the machine's CPU.
#[derive(Default)]
pub struct Processor {
    pub name: Option<String>,
    /// As x86's `cpuid` spells it.
    pub vendor: Option<String>,
    pub clock_mhz: Option<u32>,
    pub cache_line_size: Option<u32>,
}

/// An instruction that the processor refused.
pub struct Fault {
    pub cause: &'static str,
    /// What was accessed, if the processor tells.
    pub address: Option<u64>,
    pub instruction: usize,
}

/// Where the ICD loader looks for drivers, for a person to read.
#[derive(Default)]
pub struct Vendors {
    pub notes: Vec<String>,
    /// Each registration, and the library that it names.
    pub drivers: Vec<(String, std::io::Result<PathBuf>)>,
}

/// Where the driver of this `oxcl` command may be: beside it, or under the same prefix.
pub fn driver_places() -> std::io::Result<[PathBuf; 2]> {
    let command = std::env::current_exe()?;
    let prefix = command.ancestors().nth(2).unwrap_or(Path::new("/"));
    Ok([command.with_file_name(icd::DRIVER), prefix.join("lib").join("oxcl").join(icd::DRIVER)])
}
