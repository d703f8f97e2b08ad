use oxcl_ir::*;

use crate::parse;

#[track_caller]
fn assert_refused(module: &Module, cause: &str) {
    let message = verify::module(module).expect_err(cause).to_string();
    assert!(message.contains(cause), "{message}");
}

fn with_body(body: &str) -> Module {
    parse(&format!("fn @f(i: i32, x: f32, p: global*, c: bool, v: i32x4) {{\n{body}\nreturn\n}}"))
}

#[test]
fn operands_must_have_their_types() {
    for inst in [
        "r: i32 = add i, x",
        "r: f32 = add x, x",
        "r: bool = add c, c",
        "r: bool = flt i, i",
        "r: bool = eq v, v",
        "r: bool = trunc i",
        "r: i64 = bitcast i",
        "r: i32 = ptrtoint p",
        "r: global* = ptradd p, i",
        "r: bool = load(1) p",
        "r: i32 = load(3) p",
        "store(4) i, i",
        "r: i32x2 = shuffle(0, 8) v, v",
        "r: i32x3 = build i, i",
        "r: i32 = reduce(sub) v",
        "r: f32 = fma x, x",
        "r: f32 = atomic(add, relaxed, device) p, x",
        "r: i64 = global_id(3)",
        "call(@f) i",
        "r: f32 = builtin(\"sqrt(float) -> float\") i",
        "r: i32 = param",
    ] {
        assert_refused(&with_body(inst), "the operation cannot take");
    }
}

#[test]
fn control_flow_must_be_sound() {
    for (body, cause) in [
        ("branch c, a, b\na:\nr: i32 = add i, i\njump b\nb:\nstore(4) p, r", "does not dominate"),
        ("jump b\na:\nr: i32 = add i, i\njump b\nb:\nstore(4) p, r", "no reachable block lists"),
        ("jump a(x)\na(r: i32):", "do not have the types"),
        ("branch i, a, a\na:", "the condition is i32"),
        ("switch i, 1: a, 1: a, default: a\na:", "case 1 is repeated"),
        ("return i\na:", "it returns i32 in place of void"),
        ("r: i32 = output(0) i", "no such output"),
        ("store(8) p, i64 null", "is not a constant of type i64"),
        ("r: i32 = add i, i at 0:1:1", "there is no file 0"),
    ] {
        assert_refused(&with_body(body), cause);
    }
}

#[test]
fn symbols_must_be_sound() {
    for (text, cause) in [
        ("var @a global size 1 align 1 = \"ab\"", "longer than its 1 bytes"),
        ("var @a global size 8 align 8 = \"\" pointer(1, global, @a, 0)", "outside its 8 bytes"),
        ("var @a global size 9999999999999999 align 1", "too large"),
        ("var @a private size 1 align 1", "cannot be in private memory"),
        ("fn @a()\nfn @a#1()", "two symbols are called `a`"),
        ("kernel @a() -> i32", "a kernel has no result"),
        ("fn @a(x: i32x0)", "i32x0 is not a type"),
        ("pointer_bytes 8 8 8 3 8", "pointers have 4 or 8 bytes"),
    ] {
        assert_refused(&parse(text), cause);
    }
}

#[test]
fn ids_must_be_in_range() {
    let broken = |damage: fn(&mut Function, Value)| {
        let mut module = with_body("r: i32 = add i, i");
        let function = &mut module.functions[FunctionId::new(0)];
        let inst = function.insts().next().unwrap();
        damage(function, inst);
        assert!(format!("{module:#}").starts_with("fn @f"));
        module
    };
    assert_refused(
        &broken(|f, inst| f[inst].args[0] = Value::new(99)),
        "v99, which does not exist",
    );
    assert_refused(
        &broken(|f, inst| f[inst].op = Op::Call(FunctionId::new(9))),
        "there is no function f9",
    );
    assert_refused(&broken(|f, inst| f[Block::new(0)].insts.push(inst)), "listed twice");
    assert_refused(
        &broken(|f, _| f[Block::new(0)].terminator = Terminator::Jump(Block::new(4).into())),
        "leads to b4",
    );
}
