//! Any bytes, which may include themselves as `self.h`, are preprocessed or refused.
#![no_main]

use oxcl_front::{Header, Options, Source};
use oxcl_target::{CpuLevel, Target};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let headers = vec![Header { name: "self.h".into(), text: text.into() }];
    let options = Options { headers, ..Options::default() };
    let source = Source { name: "fuzz.cl", text };
    let outcome = oxcl_front::preprocess(source, &options, &Target::cpu(CpuLevel::Avx2));
    assert!(outcome.output.is_some() || outcome.log().contains("error"));
});
