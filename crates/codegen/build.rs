//! Links the parts of LLVM 22 that oxcl uses, statically.
//!
//! A dynamically linked LLVM would share its global state with any other OpenCL driver in the process.

use std::env;
use std::process::Command;

const COMPONENTS: &[&str] = &[
    "x86codegen",
    "x86asmparser",
    "aarch64codegen",
    "aarch64asmparser",
    "nvptxcodegen",
    "amdgpucodegen",
    "amdgpuasmparser",
    "passes",
    "irreader",
];

fn llvm_config(args: &[&str]) -> String {
    let program = env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
    let output = Command::new(&program).args(args).output().unwrap_or_else(|error| {
        panic!(
            "cannot run {program} ({error}): install LLVM 22, or set LLVM_CONFIG to its llvm-config"
        )
    });
    assert!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=LLVM_CONFIG");
    let version = llvm_config(&["--version"]);
    assert!(version.starts_with("22."), "oxcl needs LLVM 22, but llvm-config reports {version}");

    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"]));
    for flag in llvm_config(&[&["--link-static", "--libs"], COMPONENTS].concat()).split_whitespace()
    {
        // Unbundled, so that hundreds of megabytes of archives are not copied into this crate's rlib.
        println!("cargo::rustc-link-lib=static:-bundle={}", flag.trim_start_matches("-l"));
    }
    for library in ["z", "zstd", "stdc++"] {
        println!("cargo::rustc-link-lib=dylib={library}");
    }
}
