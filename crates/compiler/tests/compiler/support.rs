//! Kernels to compile, and tools to inspect the results with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use oxcl_compiler::{Emit, Program};
use oxcl_ops::{Environment, Form, Opaque, Pointee, Signature, Type};
use oxcl_target::Target;

pub fn benchmarks() -> Vec<PathBuf> {
    let suite =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/suite")).unwrap();
    suite
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "cl"))
        .collect()
}

/// Runs a tool on a file that holds `input`, and gives what it prints. It must not even warn.
pub fn tool(command: &str, input: &[u8]) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).arg(file.path()).output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{command}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

pub fn emit(program: &Program, stage: Emit) -> Vec<u8> {
    program.emit(stage).unwrap_or_else(|error| panic!("{program:?}: {error}"))
}

/// A kernel that calls an overload with values that the compiler cannot know.
fn calling_kernel(index: usize, signature: &Signature) -> Option<String> {
    let (mut params, mut args) = (vec!["global char *out".to_owned()], Vec::new());
    for (position, &ty) in signature.params.iter().enumerate() {
        let name = format!("p{position}");
        args.push(match ty {
            Type::Opaque(Opaque::Image(..) | Opaque::Sampler) => {
                params.push(format!("{ty} {name}"));
                name
            }
            Type::Opaque(Opaque::Event) => "0".into(),
            Type::Pointer(pointer)
                if !matches!(pointer.to, Pointee::Opaque(_) | Pointee::NdRange) =>
            {
                format!("({ty})((global ulong *)out)[{position}]")
            }
            Type::Number(..) => format!("((global {ty} *)out)[get_local_id(0) + {position}]"),
            _ => return None,
        });
    }
    let call = format!("{}({})", signature.name, args.join(", "));
    let statement = match signature.result {
        Type::Void | Type::Opaque(Opaque::Event) => call,
        ty @ Type::Number(..) => format!("((global {ty} *)out)[get_local_id(0)] = {call}"),
        Type::Pointer(_) => format!("*(global ulong *)out = (ulong){call}"),
        _ => return None,
    };
    Some(format!(
        "kernel void k{index}_{}({}) {{ {statement}; }}\n",
        signature.name,
        params.join(", ")
    ))
}

/// Kernels that call one overload of each builtin that `is_wanted` keeps by its place. `turn` picks the overload.
pub fn builtin_calls(
    target: &Target,
    turn: usize,
    is_wanted: impl Fn(usize, &str) -> bool,
) -> Vec<String> {
    let has = |name: &str| name.parse().is_ok_and(|capability| target.has(capability));
    let env = Environment::new(300, target.address_bits().into(), has);
    let builtins = oxcl_ops::names()
        .filter_map(oxcl_ops::lookup)
        .filter(|builtin| builtin.form() != Form::Pipe);
    let kernel = |(index, builtin): (usize, oxcl_ops::Builtin)| {
        let allowed = builtin.overloads(&env).filter(|overload| env.allows(overload.gate));
        let narrow =
            allowed.filter(|overload| overload.signature.params.iter().all(|ty| ty.lanes() <= 4));
        let kernels: Vec<_> =
            narrow.filter_map(|overload| calling_kernel(index, &overload.signature)).collect();
        kernels.get((index + turn) * 7919 % kernels.len().max(1)).cloned()
    };
    builtins
        .enumerate()
        .filter(|(index, it)| it.name() != "printf" && is_wanted(*index, it.name()))
        .filter_map(kernel)
        .collect()
}
