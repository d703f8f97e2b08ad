//! LLVM widens `int i = get_global_id(0)` with shifts and masks on 64 bits. The vectorizer finds contiguous
//! accesses through casts, as source gives them, so the casts are put back.

use oxcl_ir::BinaryOp::{AShr, Add, And, Mul, Shl, Sub};
use oxcl_ir::{BinaryOp, Builder, Cast, Flags, Op, Type, Value};

const LOW_HALF: u64 = u32::MAX as u64;
/// How many additions are looked through.
const DEPTH: u32 = 3;

/// `a op b` as an extended 32-bit number times a power of two, if it is that.
pub fn as_extension(b: &mut Builder, op: BinaryOp, [value, constant]: [Value; 2]) -> Option<Value> {
    let constant = b.function.as_bits(constant).filter(|_| b.ty(value) == Type::I64)?;
    let (cast, narrow, count) = match op {
        AShr if constant <= 32 && is_high_half(b, value, DEPTH) => {
            (Cast::SExt, high_half(b, value), 32 - constant)
        }
        And if constant == LOW_HALF => (Cast::ZExt, b.cast(Cast::Trunc, value, Type::I32), 0),
        And => {
            let (Shl, shifted, Some(count @ 1..32)) = parts(b, value)? else { return None };
            (
                Cast::ZExt,
                (constant == LOW_HALF << count).then(|| b.cast(Cast::Trunc, shifted, Type::I32))?,
                count,
            )
        }
        _ => return None,
    };
    let args = [b.cast(cast, narrow, Type::I64), b.int(Type::I64, count as i64)];
    Some(if count == 0 {
        args[0]
    } else {
        b.flagged(Op::Binary(Shl), Type::I64, &args, Flags::NSW)
    })
}

/// An operation, its first operand, and its second if that is a constant.
fn parts(b: &Builder, value: Value) -> Option<(BinaryOp, Value, Option<u64>)> {
    let node = &b.function[value];
    let Op::Binary(op) = node.op else { return None };
    Some((op, node.args[0], b.function.as_bits(node.args[1])))
}

/// Whether the low half of `value` is zero by its making.
fn is_high_half(b: &Builder, value: Value, depth: u32) -> bool {
    match parts(b, value) {
        Some((Shl, _, Some(32..64))) => true,
        Some((Mul, _, Some(factor))) => factor & LOW_HALF == 0,
        Some((Add | Sub, ..)) if depth > 0 => {
            b.function[value].args.iter().all(|&arg| is_high_half(b, arg, depth - 1))
        }
        _ => b.function.as_bits(value).is_some_and(|bits| bits & LOW_HALF == 0),
    }
}

fn high_half(b: &mut Builder, value: Value) -> Value {
    match parts(b, value) {
        Some((op @ (Shl | Mul), wide, Some(constant))) => {
            let narrow = b.cast(Cast::Trunc, wide, Type::I32);
            b.binary_imm(op, narrow, if op == Shl { constant - 32 } else { constant >> 32 } as i64)
        }
        Some((op, first, _)) => {
            let [first, second] = [first, b.function[value].args[1]].map(|arg| high_half(b, arg));
            b.binary(op, first, second)
        }
        None => b.int(Type::I32, (b.function.as_bits(value).unwrap_or(0) >> 32) as i64),
    }
}
