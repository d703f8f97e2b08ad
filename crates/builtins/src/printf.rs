//! `printf` writes a record, as `oxcl_abi::printf` lays down, and the host formats it.

use std::mem::offset_of;

use oxcl_abi::printf::{Header, Item, Kind, WORD, string_arguments};
use oxcl_ir::*;

use crate::call::{Call, Lowered};

enum Payload {
    Number(Value),
    /// An address and an `i32` length.
    String(Value, Value),
}

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    let (&format, arguments) = call.args.split_first().filter(|_| call.name() == "printf")?;
    let strings = literal(call, format).map(string_arguments);
    let mut payloads = vec![string(call, format)];
    for (index, &argument) in arguments.iter().enumerate() {
        let space = call.ty(argument).space();
        let is_string = match &strings {
            Some(strings) => space.is_some() && strings.get(index) == Some(&true),
            None => space == Some(AddressSpace::Constant),
        };
        payloads.push(if is_string { string(call, argument) } else { number(call, argument) });
    }
    let mut size = call.int(Type::I32, WORD as i64);
    let mut offsets = Vec::new();
    for payload in &payloads {
        offsets.push(size);
        let bytes = payload_size(call, payload);
        let rounded_up = call.binary_imm(BinaryOp::Add, bytes, 2 * WORD as i64 - 1);
        let with_word = call.binary_imm(BinaryOp::And, rounded_up, -(WORD as i64));
        size = call.binary(BinaryOp::Add, size, with_word);
    }

    let done = call.function.add_block();
    let record = claim(call, size, done);
    for (payload, offset) in payloads.iter().zip(offsets) {
        let item = call.index(record, offset, 1);
        write_item(call, item, payload);
    }
    let success = call.int(Type::I32, 0);
    call.jump(done, &[success]);
    call.block = done;
    Some(call.function.add_param(done, Type::I32))
}

/// The bytes of a string that is known now.
fn literal<'a>(call: &'a Call, pointer: Value) -> Option<&'a [u8]> {
    let node = &call.function[pointer];
    let bytes = match node.op {
        Op::Const(Const::Global(id)) if call.module.globals[id].space == AddressSpace::Constant => {
            &call.module.globals[id].initializer.as_ref()?.bytes[..]
        }
        Op::Cast(Cast::Space) => literal(call, node.args[0])?,
        _ => return None,
    };
    bytes.split(|&byte| byte == 0).next()
}

fn string(call: &mut Call, start: Value) -> Payload {
    if let Some(length) = literal(call, start).map(<[u8]>::len) {
        return Payload::String(start, call.int(Type::I32, length as i64));
    }
    let [scan, after] = [(); 2].map(|()| call.function.add_block());
    let (ty, zero) = (call.ty(start), call.int(Type::I32, 0));
    let null = call.zero(ty);
    let is_null = call.compare(Predicate::Eq, start, null);
    call.branch(is_null, Edge::new(after, &[zero]), Edge::new(scan, &[zero]));
    call.block = scan;
    let length = call.function.add_param(scan, Type::I32);
    let address = call.index(start, length, 1);
    let byte = call.load(Type::I8, address, 1);
    let (ends, longer) =
        (call.compare_imm(Predicate::Eq, byte, 0), call.binary_imm(BinaryOp::Add, length, 1));
    call.branch(ends, Edge::new(after, &[length]), Edge::new(scan, &[longer]));
    call.block = after;
    Payload::String(start, call.function.add_param(after, Type::I32))
}

fn number(call: &mut Call, value: Value) -> Payload {
    let (ty, layout) = (call.ty(value), call.layout());
    Payload::Number(match ty.scalar {
        Scalar::Ptr(space) => call.cast(Cast::PtrToInt, value, layout.pointer_int(space)),
        Scalar::Opaque(_) => call.cast(Cast::Bitcast, value, layout.size_type()),
        Scalar::Bool | Scalar::I128 => call.resize(value, ty.with_scalar(Scalar::I64), false),
        _ => value,
    })
}

fn payload_size(call: &mut Call, payload: &Payload) -> Value {
    match *payload {
        Payload::String(_, length) => length,
        Payload::Number(value) => {
            let size = call.layout().size_of(call.ty(value));
            call.int(Type::I32, size as i64)
        }
    }
}

/// Gives the address of a record of `size` bytes with its size written, or goes to `done` with -1.
fn claim(call: &mut Call, size: Value, done: Block) -> Value {
    let layout = call.layout();
    let continue_if = |call: &mut Call, condition| {
        let (next, failure) = (call.function.add_block(), call.int(Type::I32, -1));
        call.branch(condition, next, Edge::new(done, &[failure]));
        call.block = next;
    };
    let atomic = |op| Op::Atomic(op, Ordering::Relaxed, Scope::Device);
    let header = call.query(Query::PrintfBuffer, Type::ptr(AddressSpace::Global));
    let capacity = call.field(header, offset_of!(Header, capacity), Type::I32);
    let used = call.offset(layout, header, offset_of!(Header, used) as i64);
    // Looking first keeps endless output from wrapping the count.
    let so_far = call.inst(atomic(AtomicOp::Load), Type::I32, &[used]);
    let has_room = call.compare(Predicate::ULe, so_far, capacity);
    continue_if(call, has_room);
    let start = call.inst(atomic(AtomicOp::Add), Type::I32, &[used, size]);
    let starts_inside = call.compare(Predicate::ULt, start, capacity);
    continue_if(call, starts_inside);

    let records = call.offset(layout, header, size_of::<Header>() as i64);
    let record = call.index(records, start, 1);
    let room = call.binary(BinaryOp::Sub, capacity, start);
    let fits = call.compare(Predicate::ULe, size, room);
    let (size, zero) = (call.resize(size, Type::I64, false), call.int(Type::I64, 0));
    let word = call.select(fits, size, zero);
    call.store(record, word, WORD as u32);
    continue_if(call, fits);
    record
}

fn write_item(call: &mut Call, address: Value, payload: &Payload) {
    let layout = call.layout();
    let target = call.offset(layout, address, WORD as i64);
    let item = match *payload {
        Payload::String(start, length) => {
            let length = call.resize(length, layout.size_type(), false);
            call.inst(Op::MemCopy { align: 1 }, Type::VOID, &[target, start, length]);
            Item::STRING
        }
        Payload::Number(value) => {
            let ty = call.ty(value);
            call.store(target, value, WORD as u32);
            let kind = if ty.is_float() { Kind::Float } else { Kind::Integer };
            Item { kind, element_size: (ty.bits() / 8) as u8 }
        }
    };
    let size = payload_size(call, payload);
    let size = call.resize(size, Type::I64, false);
    let upper = call.binary_imm(BinaryOp::Shl, size, 32);
    let word = call.binary_imm(BinaryOp::Or, upper, item.word(0) as i64);
    call.store(address, word, WORD as u32);
}
