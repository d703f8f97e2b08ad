//! Any bytes give an error or a module that is stored and loaded unchanged.

#![no_main]

use oxcl_ir::encode::{decode, encode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = decode(bytes) else { return };
    let stored = encode(&module);
    assert_eq!(encode(&decode(&stored).unwrap()), stored);
});
