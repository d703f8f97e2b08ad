//! Linux, with glibc 2.17 or later.

mod cgroup;
pub mod command;
pub mod faults;
pub mod icd;
pub mod libraries;
pub mod machine;
pub(crate) mod memory;
pub mod thread;

use std::fs::{DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

pub use self::memory::page_size;

pub const CUDA_LIBRARY: &str = "libcuda.so.1";
pub const LLVM_LIBRARY: &str = "libLLVM.so.22.1";
/// Where the common packages put it.
pub const LLVM_FOLDERS: &[&str] = &[
    if cfg!(target_arch = "aarch64") {
        "/usr/lib/aarch64-linux-gnu"
    } else {
        "/usr/lib/x86_64-linux-gnu"
    },
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
];
pub const LLVM_PACKAGE: &str =
    "the package libllvm22 of Debian, Ubuntu or conda-forge, or Fedora's llvm-libs";

/// A variable that names a folder, and the path from there to the user's caches.
pub const CACHES: (&str, &str) = ("HOME", ".cache");

/// Nanoseconds of `CLOCK_MONOTONIC`.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The C library's `stdout`.
pub fn c_output() -> *mut libc::FILE {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library has set it.
    unsafe { stdout }
}

/// Rust's `Stderr` takes a lock, which a forked child might find taken. A closed stream is no error.
pub fn write_error(text: &str) {
    // SAFETY: the descriptor is only borrowed.
    let mut stream = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    _ = stream.write_all(text.as_bytes());
}

/// Makes what is missing of a folder and its parents, for this user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn is_own(file: &Metadata) -> bool {
    // SAFETY: the call has no preconditions.
    file.uid() == unsafe { libc::geteuid() }
}

/// The file in which perf looks for the names of this process's generated code, to append to.
pub fn open_perf_map() -> io::Result<File> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Anyone may have put something at this path.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file =
        File::options().create(true).append(true).mode(0o600).custom_flags(flags).open(path)?;
    if is_own(&file.metadata()?) { Ok(file) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
