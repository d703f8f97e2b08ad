//! The passes, on small kernels in the IR's text form and on random ones.

mod case_files;
mod files;
mod gpu;
mod random;

use oxcl_ir::Module;
use oxcl_passes::{Error, Tuning, optimize};

#[test]
fn recursion_is_an_error() {
    let mut module: Module = "fn @f() {\n call(@f)\n return\n }".parse().unwrap();
    assert!(
        matches!(optimize(&mut module, &Tuning::QUICK), Err(Error::Recursion(name)) if name == "f")
    );
}
