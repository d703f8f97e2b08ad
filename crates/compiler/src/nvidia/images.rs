//! Images. Sampled reads of 2D images go to the texture units; all else is the portable code on linear memory.

use oxcl_abi::image::{Encoding, Format, Order};
use oxcl_analysis::addresses::split_constant;
use oxcl_ir::{
    BinaryOp, Builder, Cast, Function, FunctionId, Module, Native, NativeCode, Op, Opaque, Rewrite,
    Scalar, Type, Value,
};
use oxcl_passes::Tuning;

use super::{Extra, Extras, uncast};
use crate::{Error, LaunchFacts};

/// The index of the parameter that `value` is, or is cast from.
fn parameter(function: &Function, value: Value) -> Option<usize> {
    let value = uncast(function, value);
    function.arguments().iter().position(|&argument| argument == value)
}

/// A texture object binds an image to a sampler, so this takes the reads where both are known.
pub fn use_textures(
    module: &mut Module,
    kernel: FunctionId,
    facts: &LaunchFacts,
    extras: &mut Extras,
) -> Result<(), Error> {
    if facts.grid.textures.iter().next().is_none() {
        return Ok(());
    }
    oxcl_passes::optimize(module, &Tuning::QUICK).map_err(Error::program)?;
    let binding = |function: &Function, image, sampler| {
        let image = parameter(function, image).filter(|&it| facts.grid.textures.contains(it))?;
        let format =
            Encoding::from_words(facts.images.iter().find(|it| usize::from(it.0) == image)?.1)?
                .format;
        let argument = || {
            let index = parameter(function, sampler)?;
            facts.samplers.iter().find(|it| usize::from(it.0) == index).map(|it| it.1.into())
        };
        let sampler = function.as_bits(uncast(function, sampler)).or_else(argument)? as u32;
        Some((Extra::Texture { image, sampler }, format))
    };
    module.functions[kernel].rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        if let (Op::Builtin(signature), &[image, sampler, coordinates]) = (&node.op, &node.args[..])
            && signature.name.starts_with("read_image")
            && let Some((texture, format)) = binding(builder.function, image, sampler)
            && node.ty.lanes == 4
            && node.ty.is_int() == format.channel.is_integer()
            && let Some(texture) = extras.try_get(builder.function, texture, Type::I64)
        {
            return Rewrite::Replace(fetch(builder, texture, format, coordinates, node.ty));
        }
        Rewrite::Keep
    });
    Ok(())
}

fn fetch(
    builder: &mut Builder,
    texture: Value,
    format: Format,
    mut coordinates: Value,
    result: Type,
) -> Value {
    if builder.ty(coordinates).is_int() {
        let ty = Type::F32.with_lanes(2);
        let (corner, half) = (builder.cast(Cast::SiToFp, coordinates, ty), builder.float(ty, 0.5));
        coordinates = builder.binary(BinaryOp::FAdd, corner, half);
    }
    let (channel, kind) = if result.is_int() { (Type::I32, "u32") } else { (Type::F32, "f32") };
    let code = NativeCode::Assembly {
        template: format!("tex.2d.v4.{kind}.f32 {{$0, $1, $2, $3}}, [$4, {{$5, $6}}];"),
        constraints: "=r,=r,=r,=r,l,f,f".into(),
    };
    let native = Native { code, outputs: vec![channel; 4], is_pure: true, is_convergent: false };
    let [x, y] = [0, 1].map(|lane| builder.extract(coordinates, lane));
    let texel = builder.inst(Op::Native(native.into()), Type::VOID, &[texture, x, y]);

    let one = if result.is_int() { builder.int(channel, 1) } else { builder.float(channel, 1.0) };
    let zero = builder.zero(channel);
    let mut color = [zero, zero, zero, one];
    for (stored, &component) in (0..).zip(format.order.components()) {
        color[component] = builder.inst(Op::Output(stored), channel, &[texel]);
    }
    let red = color[0];
    match format.order {
        Order::Luminance => color[..3].fill(red),
        Order::Intensity => color.fill(red),
        _ => {}
    }
    let color = builder.build(&color);
    builder.cast(Cast::FpTrunc, color, result)
}

/// Passes each field that the kernel reads of an image's descriptor as a parameter, which costs no load.
pub fn pass_fields(kernel: &mut Function, extras: &mut Extras) {
    let is_image = |ty: Type| matches!(ty.scalar, Scalar::Opaque(Opaque::Image(..)));
    if !kernel.params.iter().any(|param| is_image(param.ty)) {
        return;
    }
    kernel.rewrite(|builder, inst| {
        let (function, ty) = (&*builder.function, builder.ty(inst));
        if let Op::Load { .. } = function[inst].op
            && let (descriptor, offset) = split_constant(function, function[inst].args[0])
            && let Some(image) =
                parameter(function, descriptor).filter(|&index| is_image(function.params[index].ty))
        {
            let field = Extra::Field { image, offset: offset as usize };
            return extras
                .try_get(builder.function, field, ty)
                .map_or(Rewrite::Keep, Rewrite::Replace);
        }
        Rewrite::Keep
    });
}
