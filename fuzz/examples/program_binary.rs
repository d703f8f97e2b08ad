//! The loader of program binaries. `crates/icd/tests/binaries` has seeds.

#![no_main]

use oxcl_compiler::{Error, Program};
use oxcl_target::Target;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With the checksum put right, damage reaches the decoder and the checks behind it.
    let body = &bytes[..bytes.len().saturating_sub(blake3::OUT_LEN)];
    let sealed = [body, blake3::hash(body).as_bytes()].concat();
    match Program::from_binary(&sealed, &Target::host()) {
        Ok(program) => assert!(Program::from_binary(&program.to_binary(), &Target::host()).is_ok()),
        Err(error) => assert!(matches!(error, Error::Binary(_))),
    }
});
