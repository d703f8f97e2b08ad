//! Intel's sub-group functions: shuffles that have two sources, and block reads and writes.

use std::mem::offset_of;

use oxcl_abi::image::{Descriptor, Level};
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::sub_group::{own_lane, shuffle};
use crate::call::{Call, Lowered};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let name = call.name().strip_prefix("intel_").filter(|name| name.starts_with("sub_group_"))?;
    match (name, call.args) {
        _ if name.starts_with("sub_group_block_") => Some(move_block(call)),
        _ if call.result_type().is_vector() => None,
        ("sub_group_shuffle_down", &[own, next, delta]) => {
            Some(shift(call, Add, [own, next], delta))
        }
        ("sub_group_shuffle_up", &[previous, own, delta]) => {
            Some(shift(call, Sub, [own, previous], delta))
        }
        _ => Some(call.builtin(name, &call.typed_args(), call.signature.result)),
    }
}

/// The value `delta` lanes away, in a row of two sub-groups' values.
fn shift(call: &mut Call, op: BinaryOp, values: [Value; 2], delta: Value) -> Value {
    let (lane, size) = (own_lane(call), call.query(Query::MaxSubGroupSize, Type::I32));
    let (index, last) = (call.binary(op, lane, delta), call.binary_imm(Sub, size, 1));
    let (source, is_own) =
        (call.binary(And, index, last), call.compare(Predicate::ULt, index, size));
    let [own, other] = values.map(|value| shuffle(call, value, source));
    call.select(is_own, own, other)
}

/// Each element of a work-item's vector lies in a row of its own, beside those of the other work-items.
fn move_block(call: &mut Call) -> Lowered {
    let stored = call.args.last().copied().filter(|_| call.result_type().is_void());
    let ty = stored.map_or(call.result_type(), |value| call.ty(value));
    let size = ty.bits() / 8;
    let element = |row: u16| {
        let (pointer, is_inside) = match call.ty(call.args[0]).space() {
            Some(_) => (in_buffer(call, row, size), call.bool(true)),
            None => in_image(call, row, size),
        };
        // An image may be read at any byte.
        let align = if call.ty(call.args[0]).space().is_some() { size } else { 1 };
        let Some(stored) = stored else { return call.load(ty.element(), pointer, align) };
        let value = call.extract(stored, row);
        call.when(is_inside, |builder| _ = builder.store(pointer, value, align));
        value
    };
    let elements: Values = (0..ty.lanes).map(element).collect();
    if stored.is_some() { call.nothing() } else { call.build(&elements) }
}

fn in_buffer(call: &mut Call, row: u16, size: u32) -> Value {
    let (lane, width) = (own_lane(call), call.query(Query::MaxSubGroupSize, Type::I32));
    let (start, skipped) = (call.args[0], call.binary_imm(Mul, width, row.into()));
    let own = call.index(start, lane, size.into());
    call.index(own, skipped, size.into())
}

/// The address, clamped to the image's edge, and whether it needed no clamping.
fn in_image(call: &mut Call, row: u16, size: u32) -> (Value, Value) {
    let (descriptor, at) = (call.record(call.args[0]), call.args[1]);
    let [width, height, texel_size] = [
        offset_of!(Descriptor, size),
        offset_of!(Descriptor, size) + 4,
        offset_of!(Descriptor, encoding.texel_size),
    ]
    .map(|offset| call.field(descriptor, offset, Type::I32));
    let [data, pitch] = [
        offset_of!(Descriptor, data),
        offset_of!(Descriptor, levels) + offset_of!(Level, row_pitch),
    ]
    .map(|offset| call.field(descriptor, offset, Type::I64));
    let (lane, [x, y]) = (own_lane(call), [0, 1].map(|axis| call.extract(at, axis)));
    let (skipped, row_bytes) =
        (call.binary_imm(Mul, lane, size.into()), call.binary(Mul, width, texel_size));
    let wanted = [call.binary(Add, x, skipped), call.binary_imm(Add, y, row.into())];
    let last = [call.binary_imm(Sub, row_bytes, size.into()), call.binary_imm(Sub, height, 1)];
    let mut is_inside = call.bool(true);
    let [x, y] = [0, 1].map(|axis| {
        let below = call.binary(SMin, wanted[axis], last[axis]);
        let clamped = call.binary_imm(SMax, below, 0);
        for (predicate, bound) in [(Predicate::Eq, clamped), (Predicate::SLe, last[axis])] {
            let holds = call.compare(predicate, wanted[axis], bound);
            is_inside = call.binary(And, is_inside, holds);
        }
        call.resize(clamped, Type::I64, false)
    });
    let (above, size_type) = (call.binary(Mul, y, pitch), call.layout().size_type());
    let data = call.resize(data, size_type, false);
    let start = call.cast(Cast::IntToPtr, data, Type::ptr(AddressSpace::Global));
    let line = call.index(start, above, 1);
    (call.index(line, x, 1), is_inside)
}
