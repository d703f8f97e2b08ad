//! Pipes, laid out as in `oxcl_abi::pipe`.
//!
//! A kernel only reads or only writes a pipe, and its contents pass between kernels at synchronization
//! points. So reserving moves a counter for good, and committing has nothing left to do.

use std::mem::offset_of;

use oxcl_abi::pipe::{Header, PACKETS_OFFSET};
use oxcl_ir::*;
use oxcl_ops::{self as ops, Element};

use crate::call::{Call, Lowered};

/// `CLK_NULL_RESERVE_ID`, which a failed reservation gives.
const NO_RESERVATION: i64 = -1;

pub(crate) fn lower(call: &mut Call) -> Option<Lowered> {
    if call.name() == "is_valid_reserve_id" {
        let place = place_of(call, call.args[0]);
        let is_valid = is_valid(call, place);
        return Some(call.truth(is_valid));
    }
    let Some(&ops::Type::Opaque(Opaque::Pipe(access))) = call.signature.params.first() else {
        return None;
    };
    let header = call.record(call.args[0]);
    let capacity = call.field(header, offset_of!(Header, max_packets), Type::I32);
    let capacity = call.resize(capacity, Type::I64, false);
    let pipe = Pipe { header, capacity, is_read: access == Access::ReadOnly };
    Some(match (call.name(), &call.args[1..]) {
        ("get_pipe_max_packets", _) => call.resize(capacity, Type::I32, false),
        ("get_pipe_num_packets", _) => {
            let [read, written] = [true, false].map(|of_reads| pipe.load_counter(call, of_reads));
            let count = call.binary(BinaryOp::Sub, written, read);
            call.resize(count, Type::I32, false)
        }
        ("read_pipe" | "write_pipe", &[packet, size, _]) => {
            let one = call.int(Type::I32, 1);
            let place = pipe.reserve(call, one);
            let is_valid = is_valid(call, place);
            pipe.transfer(call, is_valid, place, packet, size)
        }
        ("read_pipe" | "write_pipe", &[id, index, packet, size, _]) => {
            let (first, index) = (place_of(call, id), call.resize(index, Type::I64, false));
            let (is_valid, place) =
                (is_valid(call, first), call.binary(BinaryOp::Add, first, index));
            let place = call.binary(BinaryOp::URem, place, capacity);
            pipe.transfer(call, is_valid, place, packet, size)
        }
        (name, &[count, ..]) if name.contains("reserve_") => {
            let place = match name.split_once("reserve_")?.0 {
                "" => pipe.reserve(call, count),
                group => pipe.reserve_together(call, group, count),
            };
            let (size_type, ty) = (call.layout().size_type(), call.result_type());
            let id = call.resize(place, size_type, true);
            call.cast(Cast::Bitcast, id, ty)
        }
        (name, _) if name.contains("commit_") => call.nothing(),
        _ => return None,
    })
}

fn place_of(call: &mut Call, id: Value) -> Value {
    let size_type = call.layout().size_type();
    let bits = call.cast(Cast::Bitcast, id, size_type);
    call.resize(bits, Type::I64, true)
}

fn is_valid(call: &mut Call, place: Value) -> Value {
    call.compare_imm(Predicate::Ne, place, NO_RESERVATION)
}

fn atomic(op: AtomicOp) -> Op {
    Op::Atomic(op, Ordering::Relaxed, Scope::Device)
}

#[derive(Clone, Copy)]
struct Pipe {
    header: Value,
    /// In packets, as an `i64`.
    capacity: Value,
    is_read: bool,
}

impl Pipe {
    fn counter(self, call: &mut Call, of_reads: bool) -> Value {
        let offset = if of_reads { offset_of!(Header, read) } else { offset_of!(Header, written) };
        let layout = call.layout();
        call.offset(layout, self.header, offset as i64)
    }

    fn load_counter(self, call: &mut Call, of_reads: bool) -> Value {
        let counter = self.counter(call, of_reads);
        call.inst(atomic(AtomicOp::Load), Type::I64, &[counter])
    }

    /// The place in the ring of the first of `count` packets, or [`NO_RESERVATION`].
    fn reserve(self, call: &mut Call, count: Value) -> Value {
        let count = call.resize(count, Type::I64, false);
        let mut limit = self.load_counter(call, !self.is_read);
        if !self.is_read {
            limit = call.binary(BinaryOp::Add, limit, self.capacity);
        }
        let (counter, seen) =
            (self.counter(call, self.is_read), self.load_counter(call, self.is_read));
        let [check, attempt, after] = [(); 3].map(|()| call.function.add_block());
        call.jump(check, &[seen]);

        call.block = check;
        let first = call.function.add_param(check, Type::I64);
        let end = call.binary(BinaryOp::Add, first, count);
        let (fits, failure) =
            (call.compare(Predicate::ULe, end, limit), call.int(Type::I64, NO_RESERVATION));
        call.branch(fits, attempt, Edge::new(after, &[failure]));

        call.block = attempt;
        let seen = call.inst(atomic(AtomicOp::CompareExchange), Type::I64, &[counter, first, end]);
        let (won, place) = (
            call.compare(Predicate::Eq, seen, first),
            call.binary(BinaryOp::URem, first, self.capacity),
        );
        call.branch(won, Edge::new(after, &[place]), Edge::new(check, &[seen]));
        call.block = after;
        call.function.add_param(after, Type::I64)
    }

    /// The first work-item reserves for its `group`, which is `work_group_` or `sub_group_`.
    fn reserve_together(self, call: &mut Call, group: &str, count: Value) -> Value {
        let (id_name, id_element) = match (group, call.layout().size_type()) {
            ("sub_group_", _) => ("get_sub_group_local_id", Element::UInt),
            (_, Type::I32) => ("get_local_linear_id", Element::UInt),
            _ => ("get_local_linear_id", Element::ULong),
        };
        let id = call.builtin(id_name, &[], ops::Type::scalar(id_element));
        let (is_first, nothing) =
            (call.compare_imm(Predicate::Eq, id, 0), call.int(Type::I64, NO_RESERVATION));
        let [first, after] = [(); 2].map(|()| call.function.add_block());
        call.branch(is_first, first, Edge::new(after, &[nothing]));
        call.block = first;
        let place = self.reserve(call, count);
        call.jump(after, &[place]);
        call.block = after;
        let long = ops::Type::scalar(Element::Long);
        let place = call.function.add_param(after, Type::I64);
        call.builtin(&format!("{group}reduce_max"), &[(place, long)], long)
    }

    /// Copies a packet of `size` bytes if `is_valid`, and gives the builtin's status.
    fn transfer(
        self,
        call: &mut Call,
        is_valid: Value,
        place: Value,
        packet: Value,
        size: Value,
    ) -> Value {
        let layout = call.layout();
        let stride = call.field(self.header, offset_of!(Header, packet_size), Type::I32);
        // A pipe that was made for another type must not be overrun.
        let size = call.binary(BinaryOp::UMin, size, stride);
        let (size, stride) =
            (call.resize(size, layout.size_type(), false), call.resize(stride, Type::I64, false));
        let offset = call.binary(BinaryOp::Mul, place, stride);
        let ring = call.offset(layout, self.header, PACKETS_OFFSET as i64);
        let slot = call.index(ring, offset, 1);
        let args = if self.is_read { [packet, slot, size] } else { [slot, packet, size] };
        call.when(is_valid, |builder| {
            _ = builder.inst(Op::MemCopy { align: 1 }, Type::VOID, &args)
        });
        let failed = call.not(is_valid);
        call.cast(Cast::SExt, failed, Type::I32)
    }
}
