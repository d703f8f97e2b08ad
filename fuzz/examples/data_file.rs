//! Any bytes are refused as an array or picture of `oxcl run`, or are saved and read again unchanged.

#![no_main]

libfuzzer_sys::fuzz_target!(|contents: &[u8]| oxcl_cli::fuzz::data_file(contents));
