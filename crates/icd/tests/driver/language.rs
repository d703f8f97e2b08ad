//! The meaning of OpenCL C, on the CPU device. Each program in `language/` checks itself.

use crate::harness::*;

/// `z` is zero, but not to the compiler. A failed check leaves its line number.
const PRELUDE: &str = "#define CHECK(holds) if (!(holds) && !out[1]) out[1] = __LINE__
#define KERNEL kernel void k(global int *out) { int z = out[0];
#define END out[2] = 1; }
#line 1
";

fn passes(program: &str, options: &str) {
    let out = run(&format!("{PRELUDE}{program}"), options, range(&[1], &[1]), &[0i32; 3]);
    assert_eq!(out[1], 0, "the check on this line failed");
    assert_eq!(out[2], 1, "the kernel did not reach its end");
}

macro_rules! programs {
    ($($name:ident $options:literal)*) => {$(
        #[test]
        fn $name() {
            passes(include_str!(concat!("language/", stringify!($name), ".cl")), $options);
        }
    )*};
}

programs! {
    scalars ""
    vectors ""
    aggregates ""
    control ""
    extensions ""
    compiler_builtins ""
    gnu_atomics ""
    version_2 "-cl-std=CL2.0"
}
