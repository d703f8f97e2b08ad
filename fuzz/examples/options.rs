//! Build and link options.

#![no_main]

use oxcl_compiler::Options;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A program binary stores the text, and reads it back as the linker's options.
    if let Ok(options) = Options::parse(text) {
        assert_eq!(Options::parse_for_link(&options.text).unwrap().flags, options.flags);
    } else {
        drop(Options::parse_for_link(text));
    }
});
