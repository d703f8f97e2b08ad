//! The small programs in `clang/`.

/// Each line there is a program, with `\n` for the line breaks of one that starts with a directive.
/// One that starts with `{` is a kernel's body.
pub fn program(line: &str) -> String {
    match line {
        _ if line.starts_with('{') => {
            format!("kernel void k(global int *g, local int *l, constant int *c) {line}\n")
        }
        _ if line.starts_with('#') => line.replace("\\n", "\n") + "\n",
        _ => format!("{line}\n"),
    }
}
