//! Takes apart the instructions on pairs of 16-bit integers, which NVIDIA's assembler gets wrong from Hopper on: it
//! drops the constant of `add.s16x2`, for one. LLVM makes them even of scalars, and has no switch for it.

use std::fmt::Write;

pub fn split(ptx: &str) -> String {
    let mut out = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        let Some((op, [result, a, b])) = paired(line) else {
            out += line;
            continue;
        };
        _ = writeln!(
            out,
            "\t{{ .reg .b32 %pair<2>; .reg .b16 %half<4>;\n\
             \tmov.b32 %pair0, {a}; mov.b32 {{%half0, %half1}}, %pair0;\n\
             \tmov.b32 %pair1, {b}; mov.b32 {{%half2, %half3}}, %pair1;\n\
             \t{op} %half0, %half0, %half2; {op} %half1, %half1, %half3;\n\
             \tmov.b32 {result}, {{%half0, %half1}}; }}"
        );
    }
    out
}

/// The operation on one half, and the operands.
fn paired(line: &str) -> Option<(&str, [&str; 3])> {
    let (op, operands) = line.trim().strip_suffix(';')?.split_once("x2 ")?;
    let is_integer = matches!(op.split_once('.')?, ("add" | "min" | "max", "s16" | "u16"));
    let operands: Vec<&str> = operands.split(',').map(str::trim).collect();
    Some((op, operands.try_into().ok()?)).filter(|_| is_integer)
}
