//! Legacy and C11 atomics.

use oxcl_ir::*;
use oxcl_ops::Element;

use super::sync;
use crate::call::{Call, Lowered, bits_type};

/// The object of an atomic call, and how strongly the call orders memory.
#[derive(Clone, Copy)]
struct Object {
    pointer: Value,
    order: Ordering,
    scope: Scope,
}

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let name = ["atomic_", "atom_"].iter().find_map(|prefix| call.name().strip_prefix(prefix))?;
    let (&pointer, rest) = call.args.split_first()?;
    let legacy = Object { pointer, order: Ordering::Relaxed, scope: Scope::Device };
    let ty = call.result_type();
    Some(match (name, rest) {
        ("inc" | "dec", []) => {
            let step = call.int(ty, if name == "inc" { 1 } else { -1 });
            legacy.apply(call, AtomicOp::Add, ty, &[step])
        }
        ("xchg", _) => legacy.move_bits(call, AtomicOp::Exchange, rest),
        ("cmpxchg", _) => legacy.move_bits(call, AtomicOp::CompareExchange, rest),
        ("init", &[value]) => {
            let align = call.ty(value).bits() / 8;
            call.store(pointer, value, align)
        }
        ("add" | "sub" | "min" | "max" | "and" | "or" | "xor", &[value]) => {
            legacy.update(call, name, value)?
        }
        _ => c11(call, name.trim_end_matches("_explicit"), pointer, rest)?,
    })
}

fn c11(call: &mut Call, name: &str, pointer: Value, rest: &[Value]) -> Option<Value> {
    let (values, orders) = match name {
        "load" | "flag_test_and_set" | "flag_clear" => (0, 1),
        "compare_exchange_strong" | "compare_exchange_weak" => (2, 2),
        _ => (1, 1),
    };
    let (values, rest) = rest.split_at_checked(values)?;
    let order =
        rest.iter().take(orders).map(|&order| sync::ordering(call, order)).reduce(at_least_both);
    let scope = rest.get(orders).map_or(Scope::Device, |&scope| sync::scope(call, scope));
    let object = Object { pointer, order: order.unwrap_or(Ordering::SeqCst), scope };
    Some(match (name, values) {
        ("load", _) => object.move_bits(call, AtomicOp::Load, values),
        ("store", _) => object.move_bits(call, AtomicOp::Store, values),
        ("exchange", _) => object.move_bits(call, AtomicOp::Exchange, values),
        ("flag_clear", _) => {
            let clear = call.int(Type::I32, 0);
            object.apply(call, AtomicOp::Store, Type::VOID, &[clear])
        }
        ("flag_test_and_set", _) => {
            let set = call.int(Type::I32, 1);
            let old = object.apply(call, AtomicOp::Exchange, Type::I32, &[set]);
            call.compare_imm(Predicate::Ne, old, 0)
        }
        (_, &[expected, desired]) => object.compare_exchange(call, expected, desired),
        _ => object.update(call, name.strip_prefix("fetch_")?, values[0])?,
    })
}

fn at_least_both(a: Ordering, b: Ordering) -> Ordering {
    match (a, b) {
        (Ordering::SeqCst, _) | (_, Ordering::SeqCst) => Ordering::SeqCst,
        (Ordering::Relaxed, other) | (other, Ordering::Relaxed) => other,
        _ if a == b => a,
        _ => Ordering::AcqRel,
    }
}

impl Object {
    fn apply(self, call: &mut Call, op: AtomicOp, ty: Type, values: &[Value]) -> Value {
        // A load cannot release, nor a store acquire, whatever the program asks.
        let order = match (op, self.order) {
            (AtomicOp::Load, Ordering::Release | Ordering::AcqRel) => Ordering::Acquire,
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcqRel) => Ordering::Release,
            (_, order) => order,
        };
        let is_local = call.ty(self.pointer).space() == Some(AddressSpace::Local);
        let scope = if is_local { self.scope.min(Scope::WorkGroup) } else { self.scope };
        call.inst(Op::Atomic(op, order, scope), ty, &[&[self.pointer], values].concat())
    }

    /// An operation that does no arithmetic, and so takes floats as their bits.
    fn move_bits(self, call: &mut Call, op: AtomicOp, values: &[Value]) -> Value {
        let values: Values = values.iter().map(|&value| call.bits_of(value)).collect();
        let ty = call.result_type();
        let old = self.apply(call, op, if ty.is_void() { ty } else { bits_type(ty) }, &values);
        call.cast(Cast::Bitcast, old, ty)
    }

    fn update(self, call: &mut Call, name: &str, mut value: Value) -> Option<Value> {
        let element = call.element()?;
        let by_type = |float, signed, unsigned| match element {
            Element::Half | Element::Float | Element::Double => float,
            _ if element.is_signed() => signed,
            _ => unsigned,
        };
        let op = match name {
            "add" => by_type(AtomicOp::FAdd, AtomicOp::Add, AtomicOp::Add),
            "sub" => by_type(AtomicOp::FAdd, AtomicOp::Sub, AtomicOp::Sub),
            "min" => by_type(AtomicOp::FMin, AtomicOp::SMin, AtomicOp::UMin),
            "max" => by_type(AtomicOp::FMax, AtomicOp::SMax, AtomicOp::UMax),
            "and" => AtomicOp::And,
            "or" => AtomicOp::Or,
            "xor" => AtomicOp::Xor,
            _ => return None,
        };
        if (name, op) == ("sub", AtomicOp::FAdd) {
            value = call.intrinsic(Intrinsic::FNeg, &[value]);
        }
        let ty = call.ty(value);
        Some(self.apply(call, op, ty, &[value]))
    }

    fn compare_exchange(self, call: &mut Call, expected_at: Value, desired: Value) -> Value {
        let desired = call.bits_of(desired);
        let ty = call.ty(desired);
        let align = ty.bits() / 8;
        let expected = call.load(ty, expected_at, align);
        let old = self.apply(call, AtomicOp::CompareExchange, ty, &[expected, desired]);
        let failed = call.compare(Predicate::Ne, old, expected);
        // After a success, the memory of `expected` may already be another work-item's.
        call.when(failed, |builder| {
            builder.store(expected_at, old, align);
        });
        call.not(failed)
    }
}
