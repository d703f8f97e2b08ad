//! Each file in `tests/cases` is a kernel, the passes to run on it, and what they make of it.
//!
//! ```text
//! ; passes: hoist simplify
//! ; arguments: a, b, 5
//! kernel @k(out: global*, in: global*, n: i32) { ... }
//! ; becomes
//! ...
//! ```
//!
//! A pass is one of [`Pass`], or `optimize` for the whole pipeline. The interpreter runs the kernel before and after,
//! in two groups of twelve, once for each line of arguments. A name there is a buffer of small numbers, and the same
//! name is the same buffer. A number is a scalar, or the bytes behind a local pointer. `OXCL_BLESS=1` rewrites what
//! follows `; becomes`.

use std::fs;
use std::path::Path;

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Expected, Form, Launch, Memory};
use oxcl_ir::{AddressSpace, Module, Param, verify};
use oxcl_passes::{Context, Pass, Tuning, optimize};

const DIVIDER: &str = "; becomes\n";
const BUFFER_WORDS: u32 = 256;

#[test]
fn passes_give_the_text_in_each_file_and_keep_its_meaning() {
    check_files("tests/cases", run);
}

pub type Outcome = Result<String, Box<dyn std::error::Error>>;

/// `run` gives what the first part of a file becomes.
pub fn check_files(folder: &str, run: fn(&str) -> Outcome) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    let mut failures = Vec::new();
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let (input, blessed) = text.split_once(DIVIDER).unwrap_or((&text, ""));
        let failure = match run(input) {
            Ok(output) if output == blessed => continue,
            Ok(output) if std::env::var_os("OXCL_BLESS").is_some() => {
                fs::write(&path, [input, DIVIDER, &output].concat()).unwrap();
                continue;
            }
            Ok(output) => format!(
                "the passes now give this. If it is right, run again with OXCL_BLESS=1.\n{output}"
            ),
            Err(error) => error.to_string(),
        };
        failures.push(format!("{}: {failure}", path.display()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn run(input: &str) -> Outcome {
    let lines =
        |prefix: &'static str| input.lines().filter_map(move |line| line.strip_prefix(prefix));
    let before: Module = input.parse()?;
    verify::module(&before)?;
    let kernel = before.kernels().next().ok_or("there is no kernel")?;
    let mut after = before.clone();
    for name in lines("; passes:").next().ok_or("no passes are named")?.split_whitespace() {
        if name == "optimize" {
            optimize(&mut after, &Tuning::CPU)?;
        } else {
            let context = Context { layout: after.layout, globals: &after.globals, is_entry: true };
            name.parse::<Pass>()?.run(&mut after.functions[kernel], context, &Tuning::CPU);
        }
        verify::module(&after)?;
    }
    lines("; arguments:").next().ok_or("no arguments are given")?;
    for arguments in lines("; arguments:") {
        let launch = launch(&before.functions[kernel].params, arguments);
        let expected = Expected::of(&launch, &before, kernel)
            .map_err(|fault| format!("before the passes, {fault}"))?;
        let found =
            launch.run(&after, kernel, &Form::WorkItem, 0).and_then(|found| expected.check(&found));
        found.map_err(|fault| format!("with{arguments}, {fault}\n{after:#}"))?;
    }
    Ok(after.to_string())
}

pub fn launch(params: &[Param], arguments: &str) -> Launch {
    let (mut memory, mut names) = (Memory::default(), Vec::new());
    let argument = |(text, param): (&str, &Param)| match text.parse::<i64>() {
        Ok(bytes) if param.ty.space() == Some(AddressSpace::Local) => Argument::Local(bytes as u64),
        Ok(number) => Argument::Bytes(number.to_le_bytes().into()),
        Err(_) => {
            let index = names.iter().position(|name| name == text).unwrap_or(names.len());
            let address = (index as u64 + 1) << 20;
            if index == names.len() {
                let words =
                    (0..BUFFER_WORDS).map(|word| (word * word + 3 * word + 5 * index as u32) % 13);
                memory.add(address, words.flat_map(u32::to_le_bytes).collect());
                names.push(text.to_owned());
            }
            Argument::Bytes(address.to_le_bytes().into())
        }
    };
    let arguments = arguments.split(',').map(str::trim).zip(params).map(argument).collect();
    let group = |id| Group {
        work_dim: 1,
        global_size: [24, 1, 1],
        local_size: [12, 1, 1],
        enqueued_local_size: [12, 1, 1],
        num_groups: [2, 1, 1],
        group_id: [id, 0, 0],
        ..Group::default()
    };
    Launch { groups: vec![group(0), group(1)], arguments, memory, sub_group_size: 8, fuses: true }
}
