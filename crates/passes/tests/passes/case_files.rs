//! Reads and blesses the test files, for the passes and for the vectorizer.
//!
//! The interpreter runs a file's kernel in two groups of twelve, once for each line of `; arguments:`. A name there is a
//! buffer of small numbers, and the same name is the same buffer. A number is a scalar, or the bytes behind a local
//! pointer. `OXCL_BLESS=1` rewrites what follows `; becomes`.

use std::fs;
use std::path::Path;

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Launch, Memory};
use oxcl_ir::{AddressSpace, DataLayout, Param};

const DIVIDER: &str = "; becomes\n";
const BUFFER_WORDS: u32 = 256;

pub type Outcome = Result<String, Box<dyn std::error::Error>>;

pub fn check(folder: &str, run: fn(&str) -> Outcome) {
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

pub fn lines<'a>(input: &'a str, prefix: &'static str) -> impl Iterator<Item = &'a str> {
    input.lines().filter_map(move |line| line.strip_prefix(prefix))
}

pub fn launch(params: &[Param], arguments: &str) -> Launch {
    let (mut memory, mut names) = (Memory::default(), Vec::new());
    let argument = |(text, param): (&str, &Param)| match text.parse::<i64>() {
        Ok(bytes) if param.ty.space() == Some(AddressSpace::Local) => Argument::Local(bytes as u64),
        Ok(number) => Argument::Bytes(
            number.to_le_bytes()[..DataLayout::default().extent_of(param.ty).size as usize].into(),
        ),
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
