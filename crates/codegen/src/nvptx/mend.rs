//! Replaces the PTX that NVIDIA's assembler gets wrong. LLVM has no switch for it.
//!
//! | PTX | What the assembler does |
//! | --- | --- |
//! | `add.s16x2` and the like | Drops a constant operand |
//! | `abs.s16`, `neg.s16` | Gives +32768, where the result is then extended |
//! | `mov.b32 {low, high}, word` | Gives the low half for the high one, where a narrow load gave the word |
//! | A register that enters a loop undefined | Lets a later store overwrite what was loaded into it |

pub fn mend(ptx: &str) -> String {
    let mut out = String::with_capacity(ptx.len());
    for line in ptx.split_inclusive('\n') {
        match replacement(line) {
            Some(code) => out += &format!("\t{{ .reg .b32 %word; .reg .b16 %half<4>; {code} }}\n"),
            None => out += line,
        }
    }
    out
}

fn replacement(line: &str) -> Option<String> {
    if let Some(register) = line.trim().strip_prefix("// implicit-def: ") {
        let ty = match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "%p" => "pred",
            "%rs" => "b16",
            "%r" => "b32",
            "%rd" => "b64",
            _ => return None,
        };
        return Some(format!("mov.{ty} {register}, 0;"));
    }
    let (op, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let operands: Vec<&str> = operands.split(',').map(str::trim).collect();
    Some(match (op.split_once('.')?, &operands[..]) {
        ((name @ ("add" | "min" | "max"), ty @ ("s16x2" | "u16x2")), [result, a, b]) => {
            let op = format!("{name}.{}", &ty[..3]);
            format!(
                "{} {} {op} %half0, %half0, %half2; {op} %half1, %half1, %half3; \
                 mov.b32 {result}, {{%half0, %half1}};",
                unpack("%half0", "%half1", a),
                unpack("%half2", "%half3", b)
            )
        }
        ((name @ ("abs" | "neg"), "s16"), [result, a]) => {
            format!("cvt.s32.s16 %word, {a}; {name}.s32 %word, %word; cvt.u16.u32 {result}, %word;")
        }
        (("mov", "b32"), [low, high, word]) => {
            // Inline assembly names registers of its own, whose types are unknown.
            let is_ours = |half: &&str| half.starts_with("%rs") || *half == "_";
            let low = low.strip_prefix('{').filter(is_ours)?;
            unpack(low, high.strip_suffix('}').filter(is_ours)?, word)
        }
        _ => return None,
    })
}

/// A half that is `_` is not wanted.
fn unpack(low: &str, high: &str, word: &str) -> String {
    let take = |half: &str| match half {
        "_" => String::new(),
        _ => format!(" cvt.u16.u32 {half}, %word;"),
    };
    format!("mov.b32 %word, {word};{} shr.u32 %word, %word, 16;{}", take(low), take(high))
}
