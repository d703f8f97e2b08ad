//! What NVIDIA's GPUs have instructions for.

use oxcl_ir::*;
use oxcl_target::Arch;

use crate::call::{Call, Lowered};

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    gather_warp(call);
    convert(call).or_else(|| relaxed_math(call)).or_else(|| dot_of_bytes(call))
}

/// The lanes of a warp may stay apart after a branch. A function that the whole sub-group must reach waits for them.
fn gather_warp(call: &mut Call) {
    const UNIFORM: [&str; 6] = ["reduce_", "scan_", "broadcast", "all", "any", "work_group_"];
    let name = call.name();
    let rest = name.strip_prefix("sub_group_").or(name.starts_with("work_group_").then_some(name));
    let is_uniform = rest.is_some_and(|rest| UNIFORM.iter().any(|start| rest.starts_with(start)));
    if is_uniform && !matches!(name, "sub_group_broadcast_first" | "work_group_barrier") {
        let barrier = Op::Barrier {
            among: Scope::SubGroup,
            visible: Scope::SubGroup,
            fenced: Fenced::empty(),
        };
        call.inst(barrier, Type::VOID, &[]);
    }
}

/// `cvt` has every rounding mode, and saturates on its way from `float` to an integer.
fn convert(call: &mut Call) -> Option<Lowered> {
    let (_, mode) = call.name().strip_prefix("convert_")?.rsplit_once('_')?;
    let mode = [("rte", "rn"), ("rtz", "rz"), ("rtp", "rp"), ("rtn", "rm")]
        .into_iter()
        .find(|pair| pair.0 == mode)?
        .1;
    let ([value], to) = (call.operands()?, call.result_type());
    let from = call.ty(value);
    let (result, suffix) = match (from.scalar, to.scalar) {
        (Scalar::F32, Scalar::I8 | Scalar::I16 | Scalar::I32) => (Type::I32, "i"),
        (Scalar::I32 | Scalar::I64 | Scalar::F64, Scalar::F32) | (Scalar::I64, Scalar::F64) => {
            (to.element(), "")
        }
        _ => return None,
    };
    let spelled = |ty: Type, is_signed| match is_signed {
        _ if ty.is_float() => format!("f{}", ty.bits()),
        true => format!("s{}", ty.bits()),
        false => format!("u{}", ty.bits()),
    };
    let (source, target) = (
        spelled(from, call.element()?.is_signed()),
        spelled(to, call.signature.result.element()?.is_signed()),
    );
    let code = NativeCode::Symbol(format!("ptx.cvt.{mode}{suffix}.{target}.{source}"));
    let op = pure(code, result);
    let lanes: Vec<_> = call
        .lanes_of(value)
        .into_iter()
        .map(|lane| call.inst(op.clone(), result, &[lane]))
        .collect();
    let converted = call.build(&lanes);
    Some(call.cast(Cast::Trunc, converted, to))
}

/// The special function unit is as exact as the `half_` functions and relaxed math need to be.
fn relaxed_math(call: &mut Call) -> Option<Lowered> {
    // Near 1 its logarithm has a small absolute error, but a large relative one.
    const HALF: [&str; 6] = ["exp", "exp2", "exp10", "recip", "rsqrt", "sqrt"];
    const RELAXED: [&str; 7] = ["sin", "cos", "tan", "log", "log2", "exp10", "powr"];
    let relaxed = Some(call.name())
        .filter(|name| call.flags.contains(Flags::REASSOCIATE) && RELAXED.contains(name));
    let name = relaxed.or(call.name().strip_prefix("half_").filter(|name| HALF.contains(name)))?;
    (call.result_type() == Type::F32)
        .then(|| call.builtin(&format!("native_{name}"), &call.typed_args(), call.signature.result))
}

/// The other integer dot products are written in terms of this one.
fn dot_of_bytes(call: &mut Call) -> Option<Lowered> {
    let has_instruction = matches!(call.target.arch, Arch::Nvidia(sm) if sm.number >= 61);
    let operands = call.operands::<2>().filter(|_| has_instruction && call.name() == "dot")?;
    (call.result_type() == Type::I32).then_some(())?;
    let [a, b] = operands.map(|bytes| call.cast(Cast::Bitcast, bytes, Type::I32));
    let sign = |index: usize| {
        Some(if call.signature.params[index].element()?.is_signed() { 's' } else { 'u' })
    };
    let code = NativeCode::Symbol(format!("ptx.dp4a.{}32.{}32", sign(0)?, sign(1)?));
    let zero = call.zero(Type::I32);
    Some(call.inst(pure(code, Type::I32), Type::I32, &[a, b, zero]))
}

fn pure(code: NativeCode, result: Type) -> Op {
    Op::Native(Native { code, outputs: vec![result], is_pure: true, is_convergent: false }.into())
}
