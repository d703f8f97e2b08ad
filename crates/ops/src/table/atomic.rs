//! Fences and atomics, legacy and C11.

use super::*;
use crate::gate::*;
use crate::row::Effects;

const SHARED: &[AddressSpace] = &[Global, Local, Generic];

pub(super) fn add(rows: &mut Rows) {
    let first = rows.0.len();
    rows.add("{,read_,write_}mem_fence", "(uint) -> void");
    rows.add("atomic_work_item_fence", "(uint, int, int) -> void").needs(CL20);
    legacy(rows);
    c11(rows);
    float_extension(rows);
    for row in &mut rows.0[first..] {
        row.effects(Effects::MEMORY);
    }
}

fn legacy(rows: &mut Rows) {
    const UPDATE: &str = "(A volatile T*, T) -> T";
    let base = [GLOBAL_BASE_ATOMICS, LOCAL_BASE_ATOMICS, INT64_BASE_ATOMICS];
    let extended = [GLOBAL_EXTENDED_ATOMICS, LOCAL_EXTENDED_ATOMICS, INT64_EXTENDED_ATOMICS];
    for (operations, shape, [global, local, wide]) in [
        ("{add,sub,xchg}", UPDATE, base),
        ("{inc,dec}", "(A volatile T*) -> T", base),
        ("cmpxchg", "(A volatile T*, T, T) -> T", base),
        ("{min,max,and,or,xor}", UPDATE, extended),
    ] {
        for (prefix, elements, spaces, gate) in [
            ("atomic", INT32, &[Global, Local][..], CL11),
            ("atomic", INT32, &[Generic], CPP),
            ("atom", INT32, &[Global], global),
            ("atom", INT32, &[Local], local),
            ("atom", &[Long, ULong], &[Global, Local], wide),
        ] {
            rows.add(format!("{prefix}_{operations}"), shape)
                .of(elements)
                .within(spaces)
                .needs(gate);
        }
    }
    rows.add("atomic_xchg", UPDATE).of(&[Float]).within(&[Global, Local]).needs(CL11);
    rows.add("atomic_xchg", UPDATE).of(&[Float]).within(&[Generic]).needs(CPP);
}

/// A C11 operation, which has three forms: plain, with its orders, and with its orders and a scope.
#[derive(Clone, Copy)]
struct Operation {
    names: &'static str,
    params: &'static str,
    orders: &'static str,
    result: &'static str,
}

const fn operation(names: &'static str, params: &'static str, result: &'static str) -> Operation {
    Operation { names, params, orders: "int", result }
}

const OBJECT_AND_VALUE: &str = "A volatile atomic_T*, T";
const ACCESSES: [Operation; 3] = [
    operation("atomic_store", OBJECT_AND_VALUE, "void"),
    operation("atomic_load", "A volatile atomic_T*", "T"),
    operation("atomic_exchange", OBJECT_AND_VALUE, "T"),
];
const ADD: Operation = operation("atomic_fetch_{add,sub}", OBJECT_AND_VALUE, "T");
const MIN_MAX: Operation = operation("atomic_fetch_{min,max}", OBJECT_AND_VALUE, "T");

impl Operation {
    fn add<'a>(
        self,
        rows: &'a mut Rows,
        elements: &'static [Element],
        spaces: &'static [AddressSpace],
        gate: Gate,
    ) -> &'a mut [Row] {
        let Self { names, params, orders, result } = self;
        let first = rows.0.len();
        for (suffix, shape, defaults) in [
            ("", format!("({params}) -> {result}"), SEQ_CST | DEVICE_SCOPE),
            ("_explicit", format!("({params}, {orders}) -> {result}"), DEVICE_SCOPE),
            ("_explicit", format!("({params}, {orders}, int) -> {result}"), CL20),
        ] {
            rows.add([names, suffix].concat(), shape)
                .of(elements)
                .within(spaces)
                .needs(gate | defaults);
        }
        &mut rows.0[first..]
    }
}

fn c11(rows: &mut Rows) {
    const VALUES: &[Element] = &[Int, UInt, Long, ULong, Float, Double];
    rows.add("atomic_init", "(A volatile atomic_T*, T) -> void")
        .of(VALUES)
        .within(SHARED)
        .needs(CL20);
    for access in ACCESSES {
        access.add(rows, VALUES, SHARED, Gate::OPEN);
    }
    // The form that adds a `ptrdiff_t` to an `atomic_uintptr_t` is left to conversion, which gives
    // the same sum. As an overload it would make every other type of operand ambiguous.
    for (update, elements) in [
        (ADD, INT32_AND_64),
        (MIN_MAX, INT32_AND_64),
        (operation("atomic_fetch_{and,or,xor}", OBJECT_AND_VALUE, "T"), INT32_AND_64),
        (operation("atomic_flag_test_and_set", "A volatile atomic_flag*", "bool"), &[Int]),
        (operation("atomic_flag_clear", "A volatile atomic_flag*", "void"), &[Int]),
    ] {
        update.add(rows, elements, SHARED, Gate::OPEN);
    }
    let compare = Operation {
        orders: "int, int",
        ..operation(
            "atomic_compare_exchange_{strong,weak}",
            "A volatile atomic_T*, E T*, T",
            "bool",
        )
    };
    for (object, expected) in
        [(&[Global, Local][..], &[Global, Local, Private][..]), (&[Generic], &[Generic])]
    {
        for row in compare.add(rows, VALUES, object, Gate::OPEN) {
            row.and_within(expected);
        }
    }
}

/// `cl_ext_float_atomics` has a feature for each type, operation and named space.
fn float_extension(rows: &mut Rows) {
    let in_each_space = |global: Gate, local: Gate| {
        [(&[Global], global), (&[Local], local), (&[Generic], global | local)]
    };
    for (space, gate) in in_each_space(FP16_GLOBAL_LOAD_STORE, FP16_LOCAL_LOAD_STORE) {
        rows.add("atomic_init", "(A volatile atomic_T*, T) -> void")
            .of(&[Half])
            .within(space)
            .needs(CL20 | gate);
        for access in ACCESSES {
            access.add(rows, &[Half], space, gate);
        }
    }
    for (update, element, global, local) in [
        (ADD, &[Half], FP16_GLOBAL_ADD, FP16_LOCAL_ADD),
        (ADD, &[Float], FP32_GLOBAL_ADD, FP32_LOCAL_ADD),
        (ADD, &[Double], FP64_GLOBAL_ADD, FP64_LOCAL_ADD),
        (MIN_MAX, &[Half], FP16_GLOBAL_MIN_MAX, FP16_LOCAL_MIN_MAX),
        (MIN_MAX, &[Float], FP32_GLOBAL_MIN_MAX, FP32_LOCAL_MIN_MAX),
        (MIN_MAX, &[Double], FP64_GLOBAL_MIN_MAX, FP64_LOCAL_MIN_MAX),
    ] {
        for (space, gate) in in_each_space(global, local) {
            update.add(rows, element, space, gate);
        }
    }
}
