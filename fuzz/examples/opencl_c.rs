//! Any bytes compile to valid IR, or are refused with an error.
#![no_main]

use oxcl_front::{Options, Source, Warnings};
use oxcl_target::{Target, Version};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // The second has the generic address space, blocks, and pointers of two widths.
    for (target, version) in [("x86-64-v3", Version::V1_2), ("gfx1100", Version::V2_0)] {
        let warnings = Warnings::default().with_all();
        let options = Options { version: Some(version), warnings, ..Options::default() };
        let source = Source { name: "fuzz.cl", text };
        let target = Target::named(target).unwrap();
        oxcl_front::inspect(source, text.len() / 2, &options, &target);
        let outcome = oxcl_front::compile(source, &options, &target);
        match &outcome.output {
            Some(module) => oxcl_ir::verify::module(module).unwrap(),
            None => assert!(outcome.log().contains("error")),
        }
    }
});
