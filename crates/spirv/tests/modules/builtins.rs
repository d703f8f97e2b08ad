//! Every builtin with a SPIR-V form is valid as written, and means the same when it is read back.

use std::sync::Arc;

use oxcl_ir::*;
use oxcl_ops::{Element, Environment, Form, Type as Declared};
use oxcl_spirv::{ReadOptions, WriteOptions, has_form, read, write};
use oxcl_target::Target;

use crate::tools::validate;

/// The overloads of one name that are tried, spread over all that it has.
const SAMPLE: usize = 14;

fn sampled_signatures() -> Vec<Signature> {
    let mut signatures = Vec::new();
    for (index, builtin) in oxcl_ops::names().filter_map(oxcl_ops::lookup).enumerate() {
        let overloads =
            builtin.overloads(&Environment::everything(64)).map(|overload| overload.signature);
        // Ranges are read as stores, and the driver's tests run them.
        let all: Vec<Signature> =
            overloads.filter(|it| has_form(it) && it.result != Declared::NdRange).collect();
        let step =
            all.len().div_ceil(if builtin.name().starts_with("convert_") { 1 } else { SAMPLE }) | 1;
        for mut signature in all.iter().skip(index % step).step_by(step).cloned() {
            if builtin.form() == Form::Pipe {
                signature.params.extend([Declared::scalar(Element::UInt); 2]);
            }
            signatures.push(signature);
        }
    }
    signatures
}

/// A function that passes its parameters to the builtin, but for those that SPIR-V wants constant.
fn caller(signature: &Signature, name: String, invoke: FunctionId) -> Function {
    let types: Vec<Type> =
        signature.params.iter().flat_map(|&param| Type::carrying(param)).collect();
    let result = Type::carrying(signature.result).next().unwrap();
    let mut function = Function::new(
        name,
        Linkage::External,
        types.iter().copied().map(Param::new).collect(),
        result,
    );
    let entry = function.define();
    let mut args = function.arguments().to_vec();
    if signature.name.contains("clustered") || signature.name.contains("uniform_broadcast") {
        *args.last_mut().unwrap() = function.constant(Type::I32, Const::Bits(4));
    }
    if let Some(block) = signature.params.iter().position(|&param| param == Declared::Block) {
        args[block] = function.constant(types[block], Const::Function(invoke));
    }
    let mut b = Builder::new(&mut function, entry);
    let value = b.inst(Op::Builtin(Arc::new(signature.clone())), result, &args);
    b.ret((!result.is_void()).then_some(value));
    function
}

/// The names that SPIR-V does not tell apart from the builtin's own.
fn read_back_as(signature: &Signature) -> Vec<String> {
    let name = signature.name.to_string();
    let alike = match &*name {
        "get_image_dim" | "get_image_height" | "get_image_depth" | "get_image_array_size" => {
            "get_image_width".into()
        }
        _ if name.starts_with("dot") => name.replace("_us_", "_su_"),
        _ if signature.params.first().is_some_and(|it| it.lanes() == 1)
            && signature.result.lanes() == 1 =>
        {
            name.replace("a_half", "_half")
        }
        _ => name.clone(),
    };
    vec![name, alike]
}

fn module_calling(signatures: &[Signature]) -> Vec<u8> {
    let mut module: Module = "fn @invoke(literal: generic*) {\nreturn\n}".parse().unwrap();
    for (index, signature) in signatures.iter().enumerate() {
        module.functions.push(caller(signature, format!("f{index}"), FunctionId::new(0)));
    }
    verify::module(&module).unwrap();
    write(&module, &WriteOptions::default()).unwrap()
}

/// What the OpenCL environment allows and some versions of `spirv-val` do not.
fn is_unknown_to_validator(signature: &Signature) -> bool {
    let writes_level = signature.name.starts_with("write_image") && signature.params.len() == 4;
    writes_level || ["msaa", "clock_read"].iter().any(|part| signature.to_string().contains(part))
}

#[test]
fn every_form_is_valid() {
    let mut signatures = sampled_signatures();
    signatures.retain(|signature| !is_unknown_to_validator(signature));
    validate(&module_calling(&signatures)).unwrap();
}

#[test]
fn every_form_reads_back() {
    let signatures = sampled_signatures();
    assert!(signatures.len() > 2000, "only {} builtins have a form", signatures.len());
    let bytes = module_calling(&signatures);
    let module = read(&bytes, &Target::named("spirv64").unwrap(), &ReadOptions::default()).unwrap();
    let mut wrong = Vec::new();
    for (written, function) in signatures.iter().zip(module.functions.values().skip(1)) {
        let call = function.insts().find_map(|inst| match &function[inst].op {
            Op::Builtin(signature) => Some(signature),
            _ => None,
        });
        if !call.map_or_else(|| is_plain_cast(written), |found| means_the_same(written, found)) {
            wrong.push(format!(
                "{written} came back as {}",
                call.map_or("no call".into(), ToString::to_string)
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Floats are rounded to nearest, and integers towards zero, unless a name says otherwise.
fn default_rounding(signature: &Signature) -> &'static str {
    if signature.result.element().is_some_and(Element::is_float) { "_rte" } else { "_rtz" }
}

fn is_plain_cast(signature: &Signature) -> bool {
    signature.name.ends_with(default_rounding(signature)) && !signature.name.contains("_sat")
}

fn means_the_same(written: &Signature, found: &Signature) -> bool {
    const SIGNED: [&str; 11] =
        ["abs", "_sat", "hadd", "clamp", "_hi", "max", "min", "24", "upsample", "convert_", "dot"];
    let first = |signature: &Signature| signature.params.first().and_then(|param| param.element());
    let is_swapped = written.name.starts_with("dot") && written.params[0] != written.params[1];
    let needs_sign = SIGNED.iter().any(|part| written.name.contains(part)) && !is_swapped;
    let has_name = if written.name.starts_with("convert_") {
        let is_exact = !first(written).is_some_and(Element::is_float)
            && !written.result.element().is_some_and(Element::is_float);
        found.name == written.name
            || written
                .name
                .strip_prefix(&*found.name)
                .is_some_and(|rest| rest == default_rounding(written) || is_exact && rest != "_sat")
    } else {
        read_back_as(written).contains(&found.name.to_string())
            || written.name.strip_prefix("intel_") == Some(&found.name)
            || written.name.starts_with("intel_") && written.name.replace("_ui", "") == *found.name
    };
    has_name && (!needs_sign || first(written) == first(found))
}
