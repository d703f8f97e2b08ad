//! Windows 10 or later, on x86-64.

pub mod command;
pub mod icd;
pub mod libraries;
pub mod machine;
pub(crate) mod memory;
pub mod thread;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};

pub use self::memory::page_size;

pub const CUDA_LIBRARY: &str = "nvcuda.dll";
pub const LLVM_LIBRARY: &str = "LLVM-C.dll";
pub const LLVM_FOLDERS: &[&str] = &[r"C:\Program Files\LLVM\bin"];
pub const LLVM_PACKAGE: &str = "it from llvm.org";

pub const CACHES: (&str, &str) = ("LOCALAPPDATA", "");

/// Nanoseconds of the performance counter.
pub fn now() -> u64 {
    let (mut ticks, mut rate) = (0, 1);
    // SAFETY: both are valid for the write.
    unsafe {
        QueryPerformanceCounter(&mut ticks);
        QueryPerformanceFrequency(&mut rate);
    }
    (ticks / rate * 1_000_000_000 + ticks % rate * 1_000_000_000 / rate) as u64
}

pub fn c_output() -> *mut libc::FILE {
    unsafe extern "C" {
        safe fn __acrt_iob_func(stream: u32) -> *mut libc::FILE;
    }
    __acrt_iob_func(1)
}

pub fn write_error(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A folder takes its parent's permissions, and those of a user's profile are private.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn open_perf_map() -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}

/// Crashes are left to the system's own reports.
pub mod faults {
    use super::*;

    pub fn catch(_: &Path, _: fn() -> bool, _: fn(&crate::Fault)) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn are_caught() -> bool {
        false
    }

    pub fn explain(_: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
