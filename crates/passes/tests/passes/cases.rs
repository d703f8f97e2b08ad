//! What the pipeline is expected to remove, and to keep.

use oxcl_ir::{Module, verify};
use oxcl_passes::{Error, Tuning, optimize};

fn optimized(text: &str) -> String {
    let mut module: Module = text.parse().unwrap();
    optimize(&mut module, &Tuning::CPU).unwrap();
    verify::module(&module).unwrap();
    module.to_string()
}

#[test]
fn an_array_filled_by_a_counted_loop_becomes_values() {
    let text = optimized(
        "fn @f() -> i64 {
           slot $0 size 32 align 8
           jump fill(0)
         fill(i: i64):
           offset: i64 = mul i, 8
           place: private* = ptradd $0, offset
           square: i64 = mul i, i
           store(8) place, square
           next: i64 = add i, 1
           more: bool = slt next, 4
           branch more, fill(next), done
         done:
           last: private* = ptradd $0, i64 24
           result: i64 = load(8) last
           return result
         }",
    );
    assert!(text.contains("return 9") && !text.contains("slot"), "{text}");
}

const RELOAD: &str = "{
    first: i32 = load(4) a
    store(4) b, first
    second: i32 = load(4) a
    place: global* = ptradd b, i64 4
    store(4) place, second
    return
}";

#[test]
fn a_load_is_repeated_after_a_store_that_may_overlap_it() {
    let loads =
        |params| optimized(&format!("kernel @k({params}) {RELOAD}")).matches("load").count();
    assert_eq!(loads("a: global*, b: global* [restrict]"), 1);
    assert_eq!(loads("a: global*, b: global*").min(2), 2);
}

#[test]
fn a_generic_pointer_with_one_origin_gets_its_space_back() {
    let text = optimized(
        "fn @set(p: generic*) {
           store(4) p, i32 1
           return
         }
         kernel @k(p: local*) {
           g: generic* = space p
           call(@set) g
           return
         }",
    );
    assert!(!text[text.find("kernel").unwrap()..].contains("generic"), "{text}");
}

#[test]
fn recursion_is_an_error() {
    let mut module: Module = "fn @f() {\n call(@f)\n return\n }".parse().unwrap();
    assert!(
        matches!(optimize(&mut module, &Tuning::QUICK), Err(Error::Recursion(name)) if name == "f")
    );
}
