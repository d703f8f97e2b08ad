//! Runs AArch64 code on an emulator.

use std::fs;
use std::process::Command;

use oxcl_compiler::Emit;

use crate::build;
use crate::support::emit;

#[test]
fn kernels_give_right_answers_under_qemu() {
    let folder = tempfile::tempdir().unwrap();
    let object = emit(&build(include_str!("kernels.cl"), "", "aarch64"), Emit::Code);
    fs::write(folder.path().join("kernels.o"), object).unwrap();
    fs::write(folder.path().join("caller.c"), include_str!("caller.c")).unwrap();
    for command in [
        "clang-22 --target=aarch64-linux-gnu -ffreestanding -c caller.c",
        "ld.lld-22 caller.o kernels.o -o caller",
        "qemu-aarch64 ./caller",
    ] {
        let mut words = command.split(' ');
        let status =
            Command::new(words.next().unwrap()).args(words).current_dir(&folder).status().unwrap();
        assert!(status.success(), "{command}: {status}");
    }
}
