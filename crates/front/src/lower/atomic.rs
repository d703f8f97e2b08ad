//! Atomic operations on plain objects.

use oxcl_ir::{
    AddressSpace, AtomicOp, BinaryOp, Edge, Fenced, Intrinsic, Op, Ordering, Predicate, Scope,
    Type, Value,
};

use super::Lowering;
use crate::ast::Atomic;

impl Lowering<'_, '_, '_> {
    /// `result` is `void` for a store.
    pub(super) fn atomic(&mut self, atomic: Atomic, args: &[Value], result: Type) -> Value {
        let (pointer, values) = (args[0], &args[1..]);
        let ty = values.first().map_or(result, |&value| self.builder.ty(value));
        // A load cannot release, nor a store acquire, whatever the program asks.
        let ordering = match (atomic.op, atomic.ordering) {
            (AtomicOp::Load, Ordering::Release | Ordering::AcqRel) => Ordering::Acquire,
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcqRel) => Ordering::Release,
            (_, ordering) => ordering,
        };
        let old = if let AddressSpace::Private | AddressSpace::Constant = self.space(pointer) {
            // No other work-item can write it.
            let old = self.builder.load(ty, pointer, ty.bits() / 8);
            if atomic.op != AtomicOp::Load {
                let new = self.updated(atomic, old, values);
                self.builder.store(pointer, new, ty.bits() / 8);
            }
            old
        } else if atomic.complements {
            self.update_by_exchange(atomic, pointer, values[0])
        } else {
            self.builder.inst(Op::Atomic(atomic.op, ordering, atomic.scope), result, args)
        };
        if atomic.gives_new { self.updated(atomic, old, values) } else { old }
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if ordering != Ordering::Relaxed {
            let fence = Op::Fence(ordering, scope, Fenced::LOCAL | Fenced::GLOBAL);
            self.builder.inst(fence, Type::VOID, &[]);
        }
    }

    /// What the operation leaves where `old` was.
    fn updated(&mut self, atomic: Atomic, old: Value, values: &[Value]) -> Value {
        let (builder, value) = (&mut self.builder, values[0]);
        let mut replace_if = |predicate, new| {
            let holds = builder.compare(predicate, value, old);
            builder.select(holds, new, old)
        };
        let new = match atomic.op {
            AtomicOp::Load => old,
            AtomicOp::Store | AtomicOp::Exchange => value,
            AtomicOp::CompareExchange => replace_if(Predicate::Eq, values[1]),
            AtomicOp::SMin => replace_if(Predicate::SLt, value),
            AtomicOp::SMax => replace_if(Predicate::SGt, value),
            AtomicOp::UMin => replace_if(Predicate::ULt, value),
            AtomicOp::UMax => replace_if(Predicate::UGt, value),
            AtomicOp::Add => builder.binary(BinaryOp::Add, old, value),
            AtomicOp::Sub => builder.binary(BinaryOp::Sub, old, value),
            AtomicOp::And => builder.binary(BinaryOp::And, old, value),
            AtomicOp::Or => builder.binary(BinaryOp::Or, old, value),
            AtomicOp::Xor => builder.binary(BinaryOp::Xor, old, value),
            AtomicOp::FAdd => builder.binary(BinaryOp::FAdd, old, value),
            AtomicOp::FMin => builder.intrinsic(Intrinsic::FMin, &[old, value]),
            AtomicOp::FMax => builder.intrinsic(Intrinsic::FMax, &[old, value]),
        };
        if atomic.complements { builder.not(new) } else { new }
    }

    /// Tries until no other work-item has come between reading and writing. Gives the old value.
    fn update_by_exchange(&mut self, atomic: Atomic, pointer: Value, value: Value) -> Value {
        let (ty, attempt, done) = (self.builder.ty(value), self.new_block(), self.new_block());
        let load = Op::Atomic(AtomicOp::Load, Ordering::Relaxed, atomic.scope);
        let first = self.builder.inst(load, ty, &[pointer]);
        self.builder.jump(attempt, &[first]);
        self.builder.block = attempt;
        let expected = self.builder.function.add_param(attempt, ty);
        let new = self.updated(atomic, expected, &[value]);
        let exchange = Op::Atomic(AtomicOp::CompareExchange, atomic.ordering, atomic.scope);
        let found = self.builder.inst(exchange, ty, &[pointer, expected, new]);
        let succeeded = self.builder.compare(Predicate::Eq, found, expected);
        self.builder.branch(succeeded, done, Edge::new(attempt, &[found]));
        self.builder.block = done;
        found
    }
}
