use oxcl_ir::link::{Error, link};
use oxcl_ir::*;

use crate::parse;

fn returning(linkage: &str, value: i32) -> String {
    format!("fn @f() -> i32 {linkage}{{\n  return {value}\n}}\n")
}

fn linked(texts: &[&str]) -> Result<String, Error> {
    let module = link(texts.iter().map(|text| parse(text)))?;
    verify::module(&module).unwrap();
    Ok(module.to_string())
}

#[test]
fn the_strongest_and_then_the_earliest_definition_wins() {
    let (weak, other_weak, strong) =
        (returning("weak ", 1), returning("weak ", 2), returning("", 3));
    assert_eq!(linked(&["fn @f() -> i32", &weak, &other_weak]).unwrap(), weak);
    assert_eq!(linked(&[&weak, &strong, &other_weak, "fn @f() -> i32"]).unwrap(), strong);
    assert_eq!(linked(&[&strong, &strong]), Err(Error::Duplicate("f".into())));
}

#[test]
fn namesakes_must_agree() {
    let error = linked(&["fn @f(x: i32)", "var @f global size 4 align 4"]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`f` is a function of (i32) giving void in one module and a global variable in another"
    );
    assert_eq!(linked(&["", "pointer_bytes 4 4 4 4 4"]), Err(Error::Layout));
}

const USER: &str = r#"file "user.cl"
var @t constant internal size 1 align 1 = "u"

fn @g() -> i8

kernel @k() {
  v0: i8 = call(@g) at 0:1:1
  v1: i8 = load(1) @t
  return
}
"#;

const LIBRARY: &str = r#"file "library.cl"
var @t constant internal size 8 align 8 = "" pointer(0, constant, @u, 0)
var @u constant size 1 align 1 = "l"
fn @unused()
fn @g() -> i8 {
  x: i8 = load(1) @t at 0:2:2
  return x
}"#;

#[test]
fn references_and_locations_follow_their_symbols() {
    let module = link([parse(USER), parse(LIBRARY)]).unwrap();
    assert!(module.functions[module.function_named("g").unwrap()].is_defined());
    let text = module.to_string();
    for line in [
        "var @t#1 constant internal size 8 align 8 = \"\" pointer(0, constant, @u, 0)",
        "load(1) @t#1 at 1:2:2",
        "load(1) @t\n",
    ] {
        assert!(text.contains(line), "{line} is not in\n{text}");
    }
}
