//! Calls every overload in the table from OpenCL C, and expands it.

use oxcl_front::{Options, Source};
use oxcl_ir::{Module, Op, verify};
use oxcl_ops::{Builtin, Effects, Environment, Form, Opaque, Signature, Type, lookup, names};
use oxcl_target::Target;

/// A function that passes its parameters to the overload.
fn caller(index: usize, signature: &Signature, form: Form) -> String {
    let (mut params, mut args) = (Vec::new(), Vec::new());
    for (position, &ty) in signature.params.iter().enumerate() {
        let name = format!("p{position}");
        match ty {
            Type::Block => args.push("^{}".into()),
            Type::Pointer(_) if &*signature.name == "printf" => args.push(r#""\n""#.into()),
            _ => {
                let ty = match ty {
                    Type::Opaque(Opaque::Pipe(_)) => format!("{ty} int"),
                    _ if form == Form::Pipe => ty.to_string().replace("void", "int"),
                    _ => ty.to_string(),
                };
                params.push(format!("{ty} {name}"));
                args.push(name);
            }
        }
    }
    format!("void f{index}({}) {{ {}({}); }}\n", params.join(", "), signature.name, args.join(", "))
}

fn ops(module: &Module) -> impl Iterator<Item = &Op> {
    module.functions.values().flat_map(|function| function.insts().map(|inst| &function[inst].op))
}

fn builtin_calls(module: &Module) -> Vec<&Signature> {
    ops(module)
        .filter_map(|op| if let Op::Builtin(signature) = op { Some(&**signature) } else { None })
        .collect()
}

/// Whether the table owns up to what `op` does.
fn is_within(op: &Op, effects: Effects) -> bool {
    match op {
        Op::Barrier { .. } | Op::SubGroup(_) => effects.convergent,
        Op::Atomic(..) | Op::Fence(..) => effects.reads && effects.writes,
        _ => true,
    }
}

/// Compiles a call of each of `signatures`, and checks that each resolves to itself.
fn compile(builtin: Builtin, signatures: &[Signature], target: &Target) -> Result<Module, String> {
    let callers = signatures
        .iter()
        .enumerate()
        .map(|(index, signature)| caller(index, signature, builtin.form()));
    let text =
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n".to_owned() + &callers.collect::<String>();
    let options = options(target);
    let outcome =
        oxcl_front::compile(Source { name: "calls.cl", text: text.as_bytes() }, &options, target);
    let log = outcome.log();
    let module = outcome.output.ok_or(log)?;
    if builtin.form() == Form::Plain && !builtin_calls(&module).into_iter().eq(signatures) {
        return Err("a call resolved to another overload".into());
    }
    Ok(module)
}

/// Runs `then` on the calls of each builtin, over the overloads that `target` has and `is_wanted` keeps.
fn for_each_builtin(
    target: &Target,
    is_wanted: impl Fn(&Signature) -> bool,
    then: impl Fn(&mut Module) -> Result<(), String>,
) {
    let env = environment(target);
    let failures = names().filter_map(lookup).filter_map(|builtin| {
        let allowed = builtin.overloads(&env).filter(|overload| env.allows(overload.gate));
        let signatures: Vec<_> =
            allowed.map(|overload| overload.signature).filter(&is_wanted).collect();
        let signatures = Some(signatures).filter(|signatures| !signatures.is_empty())?;
        let failure =
            compile(builtin, &signatures, target).and_then(|mut module| then(&mut module)).err()?;
        Some(format!("{}: {failure:.600}\n", builtin.name()))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "on {}:\n{failures}", target.name);
}

fn options(target: &Target) -> Options {
    Options { version: target.versions.last().copied(), ..Options::default() }
}

fn environment(target: &Target) -> Environment {
    oxcl_front::builtin_environment(&options(target), target)
}

fn expand_all(target: &str, is_wanted: impl Fn(&Signature) -> bool) {
    let target = Target::named(target).unwrap();
    for_each_builtin(&target, is_wanted, |module| {
        let effects = builtin_calls(module)[0].effects();
        oxcl_builtins::outline_enqueued_blocks(module);
        oxcl_builtins::expand(module, &target).map_err(|error| error.to_string())?;
        assert_eq!(builtin_calls(module), [] as [&Signature; 0]);
        if let Some(op) = ops(module).find(|op| !is_within(op, effects)) {
            return Err(format!("{op:?} goes beyond {effects:?}"));
        }
        verify::module(module).map_err(|error| error.to_string())
    });
}

/// Lowerings treat all widths of vector alike, so the further targets take one, and no vector conversion.
fn is_narrow(signature: &Signature) -> bool {
    let widths: &[u8] = if signature.name.starts_with("convert_") { &[1] } else { &[1, 4] };
    signature.params.iter().chain([&signature.result]).all(|ty| widths.contains(&ty.lanes()))
}

fn is_for_enqueue(signature: &Signature) -> bool {
    let mut types = signature.params.iter().chain([&signature.result]);
    types.any(|ty| {
        matches!(ty, Type::Opaque(Opaque::Queue | Opaque::ClkEvent) | Type::NdRange | Type::Block)
    })
}

#[test]
fn every_overload_expands_for_the_cpu() {
    expand_all("x86-64-v3", |_| true);
}

#[test]
fn every_family_expands_for_gpus() {
    expand_all("sm_90", is_narrow);
    // AMD's targets accept device-side enqueue and R600's `printf`, as clang does, but have no code for them.
    expand_all("gfx1100", |signature| is_narrow(signature) && !is_for_enqueue(signature));
    expand_all("cayman", |signature| is_narrow(signature) && &*signature.name != "printf");
}

#[test]
fn spirv_has_every_overload() {
    let target = Target::named("spirv64").unwrap();
    let (everything, env) = (Environment::everything(64), environment(&target));
    for overload in names().filter_map(lookup).flat_map(|builtin| builtin.overloads(&env)) {
        assert_eq!(
            env.missing(overload.gate),
            everything.missing(overload.gate),
            "{}",
            overload.signature
        );
    }
    let is_multisampled =
        |ty: &Type| matches!(ty, Type::Opaque(Opaque::Image(kind, _)) if kind.is_multisampled());
    for_each_builtin(&target, |signature| signature.params.iter().any(is_multisampled), |_| Ok(()));
}
