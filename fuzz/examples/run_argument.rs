//! Any text is an argument of `oxcl run` or is refused, for a parameter of each kind.

#![no_main]

use std::sync::LazyLock;

use oxcl_compiler::{Input, Options, Program};
use oxcl_target::Target;

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let text = b"typedef float real;
        kernel void k(int a, float3 b, real c, global uchar4 *d, global real *e, local short *f, local real *g,
                      write_only image2d_t h, sampler_t i) {}";
    let input = Input::Source { name: "fuzz.cl", text, headers: &[] };
    oxcl_compiler::build(input, &Options::parse("").unwrap(), &Target::host()).result.unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for parameter in &PROGRAM.kernels()[0].parameters {
        oxcl_cli::fuzz::argument(text, parameter);
    }
});
