//! Computes in wide lanes what was only narrowed to be widened again. Moving lanes costs more than masking them.

use oxcl_ir::*;

/// Of the operations between an extension and the truncations below it.
const MAX_DEPTH: u32 = 5;

/// Whether an extension of vectors would need no lane to move.
pub fn is_needless(function: &Function, node: &Node) -> bool {
    matches!(node.op, Op::Cast(Cast::ZExt | Cast::SExt))
        && node.ty.is_vector()
        && is_narrowed(function, node.args[0], node.ty, MAX_DEPTH)
}

/// Whether a value comes from lanes of the `wide` type, by operations that work as well in those.
fn is_narrowed(function: &Function, value: Value, wide: Type, depth: u32) -> bool {
    use BinaryOp::*;
    let node = &function[value];
    let all = |args: &[Value]| {
        let is_uniform =
            |arg: Value| matches!(function[arg].op, Op::Const(Const::Bits(_)) | Op::Splat);
        depth > 0
            && args
                .iter()
                .all(|&arg| is_uniform(arg) || is_narrowed(function, arg, wide, depth - 1))
    };
    match node.op {
        _ if node.ty.is_bool() => false,
        Op::Cast(Cast::Trunc) => function.ty(node.args[0]).bits() >= wide.bits(),
        Op::Select => all(&node.args[1..]),
        Op::Binary(Add | Sub | And | Or | Xor | SMin | SMax | UMin | UMax) => all(&node.args),
        Op::Binary(Shl | LShr | AShr) => {
            function.as_bits(node.args[1]).is_some() && all(&node.args[..1])
        }
        _ => false,
    }
}

pub fn extend(out: &mut Builder, value: Value, wide: Type, is_signed: bool) -> Value {
    let (bits, low) = (out.ty(value).bits(), low_bits(out, value, wide));
    if !is_signed {
        return out.binary_imm(BinaryOp::And, low, (1 << bits) - 1);
    }
    let high = out.binary_imm(BinaryOp::Shl, low, (wide.bits() - bits).into());
    out.binary_imm(BinaryOp::AShr, high, (wide.bits() - bits).into())
}

/// The value in wide lanes, with anything above it.
fn low_bits(out: &mut Builder, value: Value, wide: Type) -> Value {
    use BinaryOp::*;
    let node = out.function[value].clone();
    match node.op {
        Op::Cast(_) => out.resize(node.args[0], wide, false),
        Op::Splat => {
            let scalar = out.resize(node.args[0], wide.element(), false);
            out.splat(scalar, wide.lanes)
        }
        Op::Select => {
            let [a, b] = [1, 2].map(|index| low_bits(out, node.args[index], wide));
            out.select(node.args[0], a, b)
        }
        Op::Binary(op) => {
            let [a, b] = [0, 1].map(|index| match op {
                UMin | UMax | LShr => extend(out, node.args[index], wide, false),
                SMin | SMax | AShr => extend(out, node.args[index], wide, true),
                _ => low_bits(out, node.args[index], wide),
            });
            out.binary(op, a, b)
        }
        _ => out.int(wide, out.function.as_bits(value).unwrap_or_default() as i64),
    }
}
