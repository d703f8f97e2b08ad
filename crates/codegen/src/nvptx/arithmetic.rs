//! Arithmetic that PTX does faster than LLVM would ask it to.

use oxcl_ir::{BinaryOp, Cast, Flags, Intrinsic, Node, Op};

use crate::{Body, Kind, Ty, Val};

pub fn lower(body: &mut Body, node: &Node, args: &[Val], flushes: bool) -> Option<Val> {
    let ty = body.ty(node.ty);
    let is_relaxed =
        ty.kind == Kind::Float && node.flags.intersects(Flags::RELAXED | Flags::APPROXIMATE);
    let is_approximate = node.flags.contains(Flags::APPROXIMATE);
    let ftz = if flushes { ".ftz" } else { "" };
    let intrinsic = |body: &mut Body, name: String, args: &[Val]| {
        body.map_lanes(args, |body, lane| body.call(&name, Ty::F32, lane))
    };
    Some(match (&node.op, args) {
        (Op::Binary(BinaryOp::FDiv), &[one, divisor]) if is_relaxed && one == ty.float(1.0) => body
            .map_lanes(&[divisor], |body, lane| {
                instruction(body, &format!("rcp.approx{ftz}.f32"), Ty::F32, lane[0])
            }),
        (Op::Binary(BinaryOp::FDiv), _) if is_relaxed && is_approximate => {
            intrinsic(body, format!("llvm.nvvm.div.approx{ftz}.f"), args)
        }
        (Op::Binary(BinaryOp::FDiv), _) if is_relaxed => {
            intrinsic(body, format!("llvm.nvvm.div.full{ftz}"), args)
        }
        (Op::Intrinsic(Intrinsic::Sqrt), _) if is_relaxed => {
            intrinsic(body, format!("llvm.nvvm.sqrt.approx{ftz}.f"), args)
        }
        (&Op::Cast(cast @ (Cast::FpToSiSat | Cast::FpToUiSat)), &[value])
            if value.ty.kind == Kind::Float && ty.bits() <= 32 =>
        {
            let name = format!(
                "cvt.rzi.{}{}.f32",
                if cast == Cast::FpToSiSat { 's' } else { 'u' },
                ty.bits()
            );
            let words =
                body.map_lanes(&[value], |body, lane| instruction(body, &name, Ty::I32, lane[0]));
            body.resize(words, ty.bits(), false)
        }
        (Op::Cast(Cast::UiToFp), &[value])
            if ty.kind == Kind::Float && matches!(value.ty.bits(), 8 | 16) =>
        {
            small_to_float(body, value, ty)
        }
        _ => return None,
    })
}

/// An instruction on one `float`.
fn instruction(body: &mut Body, name: &str, result: Ty, operand: Val) -> Val {
    let class = if result == Ty::F32 { 'f' } else { 'r' };
    body.inst(result, format_args!(r#"call {result} asm "{name} $0, $1;", "={class},f"({operand}) nounwind willreturn memory(none)"#))
}

/// Puts the integer in the low bits of 2^23 and takes that away, since the conversion unit is the slowest.
fn small_to_float(body: &mut Body, value: Val, to: Ty) -> Val {
    let bias = 8_388_608f32;
    let biased = if value.ty.bits() == 8 && to.lanes.is_multiple_of(4) {
        // One permutation both picks a byte and adds the bias.
        let words = body.cast("bitcast", value, Ty::I32.with_lanes(to.lanes / 4));
        let pick = |lane: u64| {
            let word = body.extract(words, Ty::I32.constant(lane / 4));
            let [bias, selector] =
                [bias.to_bits().into(), 0x7650 + lane % 4].map(|bits| Ty::I32.constant(bits));
            body.call("llvm.nvvm.prmt", Ty::I32, &[word, bias, selector])
        };
        let lanes: Vec<_> = (0..to.lanes.into()).map(pick).collect();
        body.build(&lanes)
    } else {
        let word = body.resize(value, 32, false);
        body.binary_imm("or", word, bias.to_bits().into())
    };
    let biased = body.cast("bitcast", biased, to);
    body.binary("fsub", biased, to.float(bias.into()))
}
