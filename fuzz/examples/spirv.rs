//! Any bytes give an error or a module, and the writer copes with every such module.

#![no_main]

use oxcl_spirv::{ReadOptions, WriteOptions, read, write};
use oxcl_target::Target;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (target, options) = (Target::named("spirv64").unwrap(), ReadOptions::default());
    let Ok(module) = read(bytes, &target, &options) else { return };
    if let Ok(written) = write(&module, &WriteOptions { lines: true, ..WriteOptions::default() }) {
        drop(read(&written, &target, &options));
    }
});
