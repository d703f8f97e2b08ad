use oxcl_ir::encode::{Error, decode, encode};
use oxcl_ir::*;

use crate::parse;

/// What released builds have written. Add to it when spellings are added, and never change a line.
const VERSION_1: &str = include_str!("version1.ir");

fn stored(text: &str) -> Vec<u8> {
    format!("oxcl-ir 1\n{text}").into_bytes()
}

#[test]
fn every_spelling_of_version_1_survives_a_round_trip() {
    let module = decode(&stored(VERSION_1)).unwrap();
    assert_eq!(module.to_string(), VERSION_1);
    assert_eq!(encode(&module), stored(VERSION_1));
    assert_eq!(parse(&format!("{module:#}")).to_string(), VERSION_1);
}

#[test]
fn constants_keep_their_bits() {
    let module = parse(VERSION_1);
    let function = &module.functions[module.function_named("numbers").unwrap()];
    let floats = function.uses().filter(|&value| function.ty(value).is_float());
    let bits: Vec<u64> = floats.filter_map(|value| function.as_bits(value)).collect();
    assert_eq!(
        bits,
        [0x3dcc_cccd, 0x8000_0000, 0x7fc0_0001, 1, 0x3555, 0x7c00, 1e300f64.to_bits()]
    );
}

#[test]
fn names_are_free_and_numbered_afresh() {
    let text = "fn @f(size: i32, name: i32) -> i32 { ; a comment\r\n jump end(size)\n dead:\n unreachable\n end(x: i32):\n return x\n }";
    let expected =
        "fn @f(v0: i32, v1: i32) -> i32 {\n  jump b1(v0)\nb1(v2: i32):\n  return v2\n}\n";
    assert_eq!(parse(text).to_string(), expected);
}

#[test]
fn errors_name_the_line_and_the_cause() {
    for (body, message) in [
        ("x: i32 = add y, 1", "line 2: `y` is neither a value above nor a i32"),
        ("x: i32 = frobnicate", "line 2: `frobnicate` is not an operation"),
        ("call(@g)", "line 2: `@g` is not defined"),
        ("jump nowhere\nother:", "line 2: `nowhere` is not defined"),
        ("x: i32x2 = add <1>, 1", "line 2: 1 lanes do not make a i32x2"),
    ] {
        let error = format!("fn @f() {{\n{body}\nreturn\n}}").parse::<Module>().unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn foreign_and_future_bytes_are_refused() {
    assert!(matches!(decode(b"\x7fELF\xff"), Err(Error::Foreign)));
    assert!(matches!(decode(b"oxcl-ir 2\n"), Err(Error::Version)));
    assert!(matches!(decode(&stored("fn @f() {\nreturn i32 1\n}")), Err(Error::Invalid(_))));
}

#[test]
fn damaged_bytes_give_an_error_or_a_module_that_round_trips() {
    let intact = stored(VERSION_1);
    for position in (0..intact.len()).step_by(13) {
        let mut bytes = intact.clone();
        bytes[position] = b"09x \n\"(<v\\"[position % 10];
        if let Ok(module) = decode(&bytes) {
            assert_eq!(encode(&decode(&encode(&module)).unwrap()), encode(&module));
        }
    }
}
