//! From source or SPIR-V to a checked program.

use oxcl_front::{Diagnostic, Severity, Source, Warning};
use oxcl_spirv::{ReadOptions, SpecConstant};
use oxcl_target::{Family, Target};

use crate::trace::Trace;
use crate::{BinaryKind, Error, Flags, Header, Options, Program, check, guarded};

#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// `name` stands for the text in diagnostics.
    Source { name: &'a str, text: &'a [u8], headers: &'a [Header] },
    /// `constants` gives specialization constants their bits, by id.
    Spirv { bytes: &'a [u8], constants: &'a [(u32, u64)] },
}

pub struct Outcome<T = Program> {
    /// The build log: empty after a clean build, and with the cause of any failure.
    pub log: String,
    pub result: Result<T, Error>,
}

impl<T: Send> Outcome<T> {
    fn of(work: impl FnOnce(&mut String) -> Result<T, Error> + Send) -> Self {
        let mut log = String::new();
        let result = guarded(|| work(&mut log));
        if let Some(error) = result.as_ref().err().filter(|&error| *error != Error::Source) {
            log += &format!("error: {error}\n");
        }
        Self { log, result }
    }
}

impl Outcome {
    fn of_program(work: impl FnOnce(&mut String) -> Result<Program, Error> + Send) -> Self {
        let Self { mut log, result } = Self::of(work);
        log.extend(result.iter().flat_map(Program::refusals).map(|it| format!("warning: {it}\n")));
        Self { log, result }
    }
}

/// Makes an object, to be linked.
pub fn compile(input: Input, options: &Options, target: &Target) -> Outcome {
    translate(input, BinaryKind::Object, options, target)
}

/// Makes an executable.
pub fn build(input: Input, options: &Options, target: &Target) -> Outcome {
    translate(input, BinaryKind::Executable, options, target)
}

/// Makes an executable of a program that was loaded from a binary. Its own options still hold.
pub fn rebuild(program: &Program) -> Outcome {
    if program.kind() == BinaryKind::Executable {
        return Outcome { log: String::new(), result: Ok(program.clone()) };
    }
    let (module, options) = (program.module().clone(), program.options().clone());
    Outcome::of_program(|_| {
        Program::new(
            module,
            BinaryKind::Executable,
            options,
            program.sources().into(),
            program.target(),
        )
    })
}

/// Makes an executable, or a library under `-create-library`, of objects and libraries.
pub fn link(inputs: &[&Program], options: &Options, target: &Target) -> Outcome {
    Outcome::of_program(|_| {
        let modules = inputs.iter().map(|input| input.module().clone());
        let module = oxcl_ir::link::link(modules).map_err(Error::program)?;
        let is_library = options.flags.contains(Flags::CREATE_LIBRARY);
        let kind = if is_library { BinaryKind::Library } else { BinaryKind::Executable };
        let sources = inputs.iter().flat_map(|input| input.sources()).cloned().collect();
        Program::new(module, kind, linked_options(inputs, options), sources, target)
    })
}

/// Finds what [`build`] would refuse, and what `-Wall` would warn of. An undefined symbol gets only a warning, since
/// another file may define it.
pub fn diagnose(source: Source, options: &Options, target: &Target) -> oxcl_front::Outcome<()> {
    let warnings = options.front.warnings.with_all();
    let front = oxcl_front::Options { is_whole_program: true, warnings, ..options.front.clone() };
    let mut diagnostics = Vec::new();
    let mut undefined = Vec::new();
    let verdict = guarded(|| {
        let outcome = oxcl_front::compile(source, &front, target);
        diagnostics = outcome.diagnostics;
        let module = outcome.output.ok_or(Error::Source)?;
        undefined = check::undefined(&module);
        if undefined.is_empty() && target.family() != Family::Spirv {
            Program::new(module, BinaryKind::Executable, options.clone(), Vec::new(), target)
                .map(drop)
        } else {
            check::recursion(&module)
        }
    });
    let warning = Warning::UndefinedSymbol;
    if let Some(severity) = front.warnings.severity(warning) {
        let report =
            |message| Diagnostic { warning: Some(warning), ..Diagnostic::new(severity, message) };
        diagnostics.extend(undefined.into_iter().map(report));
    }
    if let Some(error) = verdict.err().filter(|error| *error != Error::Source) {
        diagnostics.push(Diagnostic::new(Severity::Error, error.to_string()));
    }
    let is_accepted = diagnostics.iter().all(|it| it.severity != Severity::Error);
    oxcl_front::Outcome { output: is_accepted.then_some(()), diagnostics }
}

/// The source after preprocessing.
pub fn preprocess(name: &str, text: &[u8], options: &Options, target: &Target) -> Outcome<Vec<u8>> {
    Outcome::of(|log| {
        logged(oxcl_front::preprocess(Source { name, text }, &options.front, target), log)
    })
}

/// Checks that `bytes` are a SPIR-V module for the target, and lists its specialization constants.
pub fn inspect_spirv(bytes: &[u8], target: &Target) -> Result<Vec<SpecConstant>, Error> {
    guarded(|| oxcl_spirv::spec_constants(bytes, target).map_err(invalid_spirv))
}

fn translate(input: Input, kind: BinaryKind, options: &Options, target: &Target) -> Outcome {
    Outcome::of_program(|log| {
        let mut trace = Trace::new("program");
        let mut sources = Vec::new();
        let module = match input {
            Input::Source { name, text, headers } => {
                sources = [&[Header { name: name.into(), text: text.into() }], headers].concat();
                let front = oxcl_front::Options {
                    headers: headers.to_vec(),
                    is_whole_program: kind == BinaryKind::Executable
                        && target.family() != Family::Spirv,
                    describes_variables: options.flags.contains(Flags::STEPPING)
                        && target.family() == Family::Cpu,
                    ..options.front.clone()
                };
                logged(oxcl_front::compile(Source { name, text }, &front, target), log)?
            }
            Input::Spirv { bytes, constants } => {
                oxcl_spirv::read(bytes, target, &spirv_options(constants, options.flags))
                    .map_err(invalid_spirv)?
            }
        };
        trace.stage("front", &module)?;
        let program = Program::new(module, kind, options.clone(), sources, target);
        trace.lap("check");
        program
    })
}

fn logged<T>(outcome: oxcl_front::Outcome<T>, log: &mut String) -> Result<T, Error> {
    *log += &outcome.log();
    outcome.output.ok_or(Error::Source)
}

fn invalid_spirv(error: oxcl_spirv::Error) -> Error {
    Error::Spirv(error.to_string())
}

/// The options that the front end would have applied to source.
fn spirv_options(constants: &[(u32, u64)], flags: Flags) -> ReadOptions<'_> {
    use oxcl_ir::Flags as Math;
    let liberties = [
        (Flags::FINITE_MATH_ONLY, Math::NO_NAN | Math::NO_INF),
        (Flags::NO_SIGNED_ZEROS, Math::NO_SIGNED_ZERO),
        (Flags::UNSAFE_MATH, Math::REASSOCIATE | Math::APPROXIMATE),
    ];
    ReadOptions {
        constants,
        correctly_rounded_divide: flags.contains(Flags::CORRECTLY_ROUNDED_DIVIDE_SQRT),
        math: liberties
            .into_iter()
            .filter(|liberty| flags.contains(liberty.0))
            .map(|liberty| liberty.1)
            .collect(),
        uniform_groups: flags.contains(Flags::UNIFORM_WORK_GROUP_SIZE),
    }
}

/// Options apply to a whole program, so it is relaxed only as far as every part allows.
fn linked_options(inputs: &[&Program], options: &Options) -> Options {
    let allowed = |input: &&Program| {
        let flags = input.options().flags;
        let is_closed =
            input.kind() == BinaryKind::Library && !flags.contains(Flags::ENABLE_LINK_OPTIONS);
        if is_closed { flags } else { flags | options.flags }
    };
    let relaxations = inputs.iter().map(allowed).fold(Flags::RELAXATIONS, Flags::intersection);
    let demands = inputs
        .iter()
        .map(|input| input.options().flags - Flags::LINK_ONLY)
        .fold(options.flags, Flags::union);
    let nv_max_registers = inputs.iter().find_map(|input| input.options().nv_max_registers);
    Options {
        flags: (demands - Flags::RELAXATIONS) | relaxations,
        nv_max_registers: options.nv_max_registers.or(nv_max_registers),
        budget: options.budget.or(inputs.iter().find_map(|input| input.options().budget)),
        ..options.clone()
    }
}
