//! Calls every overload in the table from OpenCL C, and expands it.

use oxcl_front::{Options, Source};
use oxcl_ir::{Module, Op, verify};
use oxcl_ops::{Builtin, Environment, Form, Opaque, Signature, Type, lookup, names};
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

fn builtin_calls(module: &Module) -> Vec<&Signature> {
    let nodes =
        module.functions.values().flat_map(|function| function.insts().map(|inst| &function[inst]));
    nodes
        .filter_map(
            |node| if let Op::Builtin(signature) = &node.op { Some(&**signature) } else { None },
        )
        .collect()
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
        oxcl_builtins::outline_enqueued_blocks(module);
        oxcl_builtins::expand(module, &target).map_err(|error| error.to_string())?;
        assert_eq!(builtin_calls(module), [] as [&Signature; 0]);
        verify::module(module).map_err(|error| error.to_string())
    });
}

/// Lowerings treat all widths of vector alike, so two widths will do on the further targets.
fn is_narrow(signature: &Signature) -> bool {
    signature.params.iter().chain([&signature.result]).all(|ty| matches!(ty.lanes(), 1 | 4))
}

#[test]
fn every_overload_expands_for_the_cpu() {
    expand_all("x86-64-v3", |_| true);
}

#[test]
fn every_family_expands_for_gpus() {
    for target in ["sm_90", "gfx1100"] {
        expand_all(target, is_narrow);
    }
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
