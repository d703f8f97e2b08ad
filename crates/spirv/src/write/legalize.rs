//! Rewrites the IR's operations that SPIR-V lacks with those that it has.

use oxcl_ir::*;

pub fn legalize(function: &mut Function, layout: DataLayout) {
    function.rewrite(|b, inst| {
        let Node { op, args, ty, flags, .. } = b.function[inst].clone();
        let first = args.first().map_or(Type::VOID, |&arg| b.ty(arg));
        Rewrite::Replace(match (op, &args[..]) {
            (Op::Compare(predicate), &[x, y]) if first.bits() == 0 => {
                let [x, y] = [x, y].map(|value| as_integer(b, layout, value));
                b.compare(predicate, x, y)
            }
            (Op::Compare(Predicate::Ne), &[x, y]) if first.is_bool() => {
                b.binary(BinaryOp::Xor, x, y)
            }
            (Op::Cast(cast @ (Cast::ZExt | Cast::SExt)), &[condition]) if first.is_bool() => {
                let (set, clear) = (b.int(ty, if cast == Cast::ZExt { 1 } else { -1 }), b.zero(ty));
                b.select(condition, set, clear)
            }
            (Op::Cast(Cast::Space), &[pointer]) if !casts_directly(first, ty) => {
                let address = as_integer(b, layout, pointer);
                b.cast(Cast::IntToPtr, address, ty)
            }
            (Op::Select, &[condition, x, y]) if first.lanes != ty.lanes => {
                let conditions = b.splat(condition, ty.lanes);
                b.select(conditions, x, y)
            }
            (Op::Reduce(op), &[vector]) => {
                (1..first.lanes).fold(b.extract(vector, 0), |total, lane| {
                    let next = b.extract(vector, lane);
                    b.binary(op, total, next)
                })
            }
            (Op::Intrinsic(Intrinsic::ByteSwap), &[value]) => byte_swap(b, value),
            (Op::Intrinsic(Intrinsic::FunnelLeft), &[high, low, count]) if high != low => {
                funnel_left(b, high, low, count)
            }
            (Op::MemSet { .. }, &[target, byte, bytes])
                if b.function.as_bits(byte) != Some(0) || b.function.as_bits(bytes).is_none() =>
            {
                fill(b, layout, [target, byte, bytes], flags);
                return Rewrite::Remove;
            }
            (Op::MemCopy { .. } | Op::MemSet { .. }, &[_, _, bytes])
                if b.function.as_bits(bytes) == Some(0) =>
            {
                return Rewrite::Remove;
            }
            _ => return Rewrite::Keep,
        })
    });
}

/// One of the two must be generic, and constant memory is no part of that space.
fn casts_directly(from: Type, to: Type) -> bool {
    let spaces = [from.space(), to.space()];
    from != to
        && spaces.contains(&Some(AddressSpace::Generic))
        && !spaces.contains(&Some(AddressSpace::Constant))
}

fn as_integer(b: &mut Builder, layout: DataLayout, value: Value) -> Value {
    let cast = if b.ty(value).space().is_some() { Cast::PtrToInt } else { Cast::Bitcast };
    b.cast(cast, value, layout.size_type())
}

fn byte_swap(b: &mut Builder, value: Value) -> Value {
    let bits = i64::from(b.ty(value).bits());
    (0..bits).step_by(8).fold(b.zero(b.ty(value)), |swapped, shift| {
        let byte = b.binary_imm(BinaryOp::LShr, value, shift);
        let byte = b.binary_imm(BinaryOp::And, byte, 0xff);
        let byte = b.binary_imm(BinaryOp::Shl, byte, bits - 8 - shift);
        b.binary(BinaryOp::Or, swapped, byte)
    })
}

fn funnel_left(b: &mut Builder, high: Value, low: Value, count: Value) -> Value {
    let last = i64::from(b.ty(high).bits()) - 1;
    let count = b.binary_imm(BinaryOp::And, count, last);
    let high = b.binary(BinaryOp::Shl, high, count);
    // In two steps, neither of which is by the whole width.
    let (low, rest) =
        (b.binary_imm(BinaryOp::LShr, low, 1), b.binary_imm(BinaryOp::Xor, count, last));
    let low = b.binary(BinaryOp::LShr, low, rest);
    b.binary(BinaryOp::Or, high, low)
}

fn fill(b: &mut Builder, layout: DataLayout, [target, byte, bytes]: [Value; 3], flags: Flags) {
    let size = layout.size_type();
    let [head, step, done] = [(); 3].map(|()| b.function.add_block());
    let (start, end, index) =
        (b.zero(size), b.resize(bytes, size, false), b.function.add_param(head, size));
    b.jump(head, &[start]);
    b.block = head;
    let more = b.compare(Predicate::ULt, index, end);
    b.branch(more, step, done);
    b.block = step;
    let place = b.ptr_add(target, index);
    b.flagged(Op::Store { align: 1 }, Type::VOID, &[place, byte], flags);
    let next = b.binary_imm(BinaryOp::Add, index, 1);
    b.jump(head, &[next]);
    b.block = done;
}
