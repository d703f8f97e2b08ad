//! Loads, stores, copies, address-space casts, pipes and `printf`.

use super::*;
use crate::gate::*;
use crate::row::{Effects, Form};

pub(super) fn add(rows: &mut Rows) {
    for add_family in [vector_data, async_copies, address_spaces, pipes] {
        add_family(rows);
    }
    rows.add("printf", "(constant const char*) -> int")
        .needs(CL12)
        .effects(Effects::MEMORY)
        .form(Form::Variadic);
}

fn vector_data(rows: &mut Rows) {
    for (names, shape, elements, lanes) in [
        ("vload{#n}", "(size_t, A const T*) -> T#n", NUMBERS, VECTORS),
        ("vload{,a}_half{#n}", "(size_t, A const half*) -> T#n", &[Float], WIDTHS),
    ] {
        rows.add(names, shape).over(elements, lanes).within(READABLE).effects(Effects::READS);
    }
    for (names, shape, elements, lanes) in [
        ("vstore{#n}", "(T#n, size_t, A T*) -> void", NUMBERS, VECTORS),
        (
            "vstore{,a}_half{#n}{,_rte,_rtz,_rtp,_rtn}",
            "(T#n, size_t, A half*) -> void",
            &[Float, Double],
            WIDTHS,
        ),
    ] {
        rows.add(names, shape).over(elements, lanes).within(WRITABLE).effects(Effects::WRITES);
    }
}

fn async_copies(rows: &mut Rows) {
    for (name, sizes, gate) in
        [("async_work_group_copy", 1, Gate::OPEN), ("async_work_group_strided_copy", 2, CL11)]
    {
        let rest = format!("{}event_t) -> event_t", "size_t, ".repeat(sizes));
        for (to, from) in [(Local, Global), (Global, Local)] {
            rows.add(name, format!("({to} T#n*, {from} const T#n*, {rest}"))
                .over(NUMBERS, WIDTHS)
                .needs(gate)
                .effects(Effects::ALL);
        }
    }
    rows.add("wait_group_events", "(int, A event_t*) -> void")
        .within(&[Private, Generic])
        .effects(Effects::ALL);
    rows.add("prefetch", "(global const T#n*, size_t) -> void")
        .over(NUMBERS, WIDTHS)
        .effects(Effects::READS);
}

fn address_spaces(rows: &mut Rows) {
    for space in [Global, Local, Private] {
        rows.add(format!("to_{space}"), format!("(generic const void*) -> {space} void*"))
            .form(Form::KeepsPointee);
    }
    rows.add("get_fence", "(generic const void*) -> uint");
}

fn pipes(rows: &mut Rows) {
    for (verb, packet) in [("read", "generic void*"), ("write", "generic const void*")] {
        let pipe = format!("{verb}_only pipe");
        let mut add = |names: String, shapes: String, gate, effects| {
            rows.add(names, shapes).needs(gate).effects(effects).form(Form::Pipe);
        };
        let transfers =
            format!("({pipe}, {packet}) -> int; ({pipe}, reserve_id_t, uint, {packet}) -> int");
        add(format!("{verb}_pipe"), transfers, Gate::OPEN, Effects::MEMORY);
        add(
            "get_pipe_{num,max}_packets".into(),
            format!("({pipe}) -> uint"),
            Gate::OPEN,
            Effects::MEMORY,
        );
        for (group, gate, effects) in [
            ("", Gate::OPEN, Effects::MEMORY),
            ("work_group_", Gate::OPEN, Effects::ALL),
            ("sub_group_", SUB_GROUPS, Effects::ALL),
        ] {
            add(
                format!("{group}reserve_{verb}_pipe"),
                format!("({pipe}, uint) -> reserve_id_t"),
                gate,
                effects,
            );
            add(
                format!("{group}commit_{verb}_pipe"),
                format!("({pipe}, reserve_id_t) -> void"),
                gate,
                effects,
            );
        }
    }
    rows.add("is_valid_reserve_id", "(reserve_id_t) -> bool");
}
