//! The driver and the `oxcl` command in one library.
//!
//! Both hold the whole compiler, so a package with the two would have it twice. Packages ship this library under the
//! driver's name, with `launcher.rs` as the command.

use std::ffi::c_int;
use std::io::Write;
use std::panic;
use std::process::ExitCode;

// Linking it exports its entry points from here.
use oxcl_icd as _;

/// What a Rust program exits with after a panic.
const PANICKED: u8 = 101;

/// Runs the command on the process's arguments, and returns its exit status.
#[unsafe(no_mangle)]
extern "C" fn oxcl_main() -> c_int {
    let code = panic::catch_unwind(oxcl_cli::main).ok();
    // No Rust runtime is here to do this at exit.
    drop(std::io::stdout().flush());
    // An `ExitCode` does not tell its number.
    (0..=u8::MAX).find(|&status| code == Some(ExitCode::from(status))).unwrap_or(PANICKED).into()
}

// cargo-zigbuild drops Rust's list of exports. The driver's own are listed in `oxcl_icd`.
#[cfg(all(windows, target_abi = "llvm"))]
std::arch::global_asm!(".section .drectve", ".ascii \" -export:oxcl_main\"", ".text");
