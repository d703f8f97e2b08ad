//! Turns a call that has no lowering of its own into calls of a simpler overload.

use oxcl_ir::{AddressSpace, Cast, Value};
use oxcl_ops::{Builtin, Element, Pointee, Type};

use crate::call::{Call, Lowered, number_type};

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    [lane_by_lane, half_through_float, full_precision].iter().find_map(|adapt| adapt(call))
}

pub(crate) fn is_lanewise(name: &str) -> bool {
    oxcl_ops::lookup(name).is_some_and(Builtin::is_lanewise)
}

/// The pointer through which a math function gives its second result, with that result's element and lanes.
fn output(call: &Call) -> Option<(Value, Element, u8)> {
    let Type::Pointer(pointer) = call.signature.params.last()? else { return None };
    let Pointee::Number(element, lanes) = pointer.to else { return None };
    Some((*call.args.last()?, element, lanes))
}

/// Calls the builtin again with other `inputs`. If it has a second result, that is fetched as a scalar `output`.
fn call_with(
    call: &mut Call,
    mut inputs: Vec<(Value, Type)>,
    result: Type,
    output: Option<Element>,
) -> (Value, Option<Value>) {
    let slot = output.map(|element| {
        let (ty, layout) = (number_type(element, 1), call.layout());
        let slot = call.function.add_slot("", layout.extent_of(ty));
        inputs.push((slot, Type::pointer(Pointee::Number(element, 1), AddressSpace::Private)));
        (slot, ty)
    });
    let first = call.builtin(call.name(), &inputs, result);
    (first, slot.map(|(slot, ty)| call.load(ty, slot, ty.bits() / 8)))
}

fn store_output(call: &mut Call, pointer: Value, value: Value) {
    let align = call.layout().extent_of(call.ty(value)).align;
    call.store(pointer, value, align);
}

/// The arguments but for an output pointer.
fn inputs(call: &Call) -> Vec<(Value, Type)> {
    call.typed_args().into_iter().filter(|(_, ty)| matches!(ty, Type::Number(..))).collect()
}

/// Reduces a lanewise builtin to scalars, with any second result in private memory.
pub(crate) fn lane_by_lane(call: &mut Call) -> Option<Lowered> {
    let Type::Number(element, lanes) = call.signature.result else { return None };
    let is_shared =
        |ty: &Type| matches!(ty, Type::Pointer(pointer) if pointer.space != AddressSpace::Private);
    if lanes == 1 && !call.signature.params.iter().any(is_shared) || !is_lanewise(call.name()) {
        return None;
    }
    let (inputs, output) = (inputs(call), output(call));
    let one_lane = |lane| {
        let scalars = inputs
            .iter()
            .filter_map(|&(arg, ty)| Some((call.extract(arg, lane), Type::scalar(ty.element()?))));
        let scalars = scalars.collect();
        call_with(call, scalars, Type::scalar(element), output.map(|(_, element, _)| element))
    };
    let (firsts, seconds): (Vec<_>, Vec<_>) = (0..lanes.into()).map(one_lane).unzip();
    if let Some((pointer, ..)) = output {
        let second = call.build(&seconds.into_iter().collect::<Option<Vec<_>>>()?);
        store_output(call, pointer, second);
    }
    Some(call.build(&firsts))
}

fn half_through_float(call: &mut Call) -> Option<Lowered> {
    let is_arithmetic = is_lanewise(call.name()) || call.signature.effects().is_pure();
    if call.element()? != Element::Half || !is_arithmetic {
        return None;
    }
    let widen = |element| if element == Element::Half { Element::Float } else { element };
    let widen_type = |ty| {
        if let Type::Number(element, lanes) = ty { Type::Number(widen(element), lanes) } else { ty }
    };
    let (mut inputs, output) = (inputs(call), output(call));
    for (arg, ty) in &mut inputs {
        *ty = widen_type(*ty);
        *arg = call.cast(Cast::FpExt, *arg, number_type(ty.element()?, ty.lanes()));
    }
    let wide_output = output.map(|(_, element, _)| widen(element));
    let (first, second) = call_with(call, inputs, widen_type(call.signature.result), wide_output);
    if let Some(((pointer, element, lanes), second)) = output.zip(second) {
        let second = call.cast(Cast::FpTrunc, second, number_type(element, lanes));
        store_output(call, pointer, second);
    }
    let ty = call.result_type();
    Some(call.cast(Cast::FpTrunc, first, ty))
}

fn full_precision(call: &mut Call) -> Option<Lowered> {
    let name = ["native_", "half_"].iter().find_map(|prefix| call.name().strip_prefix(prefix))?;
    Some(call.builtin(name, &call.typed_args(), call.signature.result))
}
