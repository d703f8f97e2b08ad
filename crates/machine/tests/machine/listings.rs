//! Another assembler makes the same instructions of a listing as the encoder did.

use std::fs;

use oxcl_machine::Options;
use oxcl_target::CpuLevel;

use crate::harness::{shell, triple};

#[test]
fn a_listing_assembles_to_the_same_instructions() {
    let mut suite = crate::programs::suite(0..40);
    suite.finish();
    for &level in CpuLevel::ALL {
        let output =
            oxcl_machine::compile(&suite.module, &Options { lists: true, ..Options::new(level) })
                .unwrap();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("ours.o"), output.object).unwrap();
        let listing = output.listing.unwrap();
        fs::write(folder.path().join("code.s"), &listing).unwrap();
        // The jump tables follow the code, and are no instructions.
        let is_instruction = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
        let count = listing.lines().filter(is_instruction).filter(|it| !it.contains("nop")).count();
        shell(folder.path(), &format!("clang-22 --target={} -c code.s -o theirs.o", triple(level)));
        // Encodings may differ in length, and so may padding and the distances of jumps.
        let [ours, theirs] = ["ours", "theirs"].map(|name| {
            shell(
                folder.path(),
                &format!(
                    "llvm-objdump-22 -d --no-show-raw-insn --no-leading-addr {name}.o >{name}"
                ),
            );
            let text = fs::read_to_string(folder.path().join(name)).unwrap();
            let code = text.lines().filter(|line| line.starts_with(' ') && !line.contains("nop"));
            let plain = |line: &str| match line.split(" # ").next().unwrap().trim() {
                jump if jump.contains('<') || jump.starts_with("leaq") && jump.contains("rip") => {
                    jump.split('\t').next().unwrap().to_owned()
                }
                // It may exchange two sources, for a shorter encoding.
                other => {
                    let mut words: Vec<_> =
                        other.split([' ', '\t']).map(|it| it.trim_end_matches(',')).collect();
                    words.sort_unstable();
                    words.join(" ")
                }
            };
            code.take(count).map(plain).collect::<Vec<_>>()
        });
        assert!(ours.len() > 1000);
        assert_eq!(ours.iter().zip(&theirs).find(|pair| pair.0 != pair.1), None, "{level}");
        assert_eq!(ours.len(), theirs.len());
    }
}
