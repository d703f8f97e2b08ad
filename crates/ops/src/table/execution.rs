//! Work-items, work-groups, sub-groups, clocks and device-side enqueue.

use super::*;
use crate::gate::*;
use crate::row::{Effects, Form};

const WIDE_NUMBERS: &[Element] = &[Int, UInt, Long, ULong, Float, Double, Half];

pub(super) fn add(rows: &mut Rows) {
    for add_family in [work_items, work_groups, sub_groups, ballots, clocks, enqueue] {
        add_family(rows);
    }
}

fn work_items(rows: &mut Rows) {
    const PER_AXIS: &str = "(uint) -> size_t";
    rows.add("get_work_dim", "() -> uint");
    rows.add("get_{global,local}_{size,id} get_num_groups get_group_id", PER_AXIS);
    rows.add("get_global_offset", PER_AXIS).needs(CL11);
    rows.add("get_enqueued_local_size", PER_AXIS).needs(CL20);
    rows.add("get_{global,local}_linear_id", "() -> size_t").needs(CL20);
    rows.add(
        "get_{,max_}sub_group_size get_{,enqueued_}num_sub_groups get_sub_group_{,local_}id",
        "() -> uint",
    )
    .needs(SUB_GROUPS);
}

fn work_groups(rows: &mut Rows) {
    rows.add("barrier", "(uint) -> void").effects(Effects::ALL);
    for (name, gate) in [("work_group_barrier", CL20), ("sub_group_barrier", SUB_GROUPS)] {
        rows.add(name, "(uint) -> void; (uint, int) -> void").needs(gate).effects(Effects::ALL);
    }
    const BROADCASTS: &str =
        "(T, size_t) -> T; (T, size_t, size_t) -> T; (T, size_t, size_t, size_t) -> T";
    for (names, shapes, elements) in [
        ("work_group_{all,any}", "(T) -> T", &[Int][..]),
        ("work_group_broadcast", BROADCASTS, WIDE_NUMBERS),
        (
            "work_group_{reduce,scan_inclusive,scan_exclusive}_{add,min,max}",
            "(T) -> T",
            WIDE_NUMBERS,
        ),
    ] {
        rows.add(names, shapes).of(elements).needs(WORK_GROUP_COLLECTIVES).effects(Effects::ALL);
    }
    for (names, elements) in [
        ("work_group_{reduce,scan_inclusive,scan_exclusive}_mul", WIDE_NUMBERS),
        (
            "work_group_{reduce,scan_inclusive,scan_exclusive}_{and,or,xor}",
            &[Int, UInt, Long, ULong],
        ),
        ("work_group_{reduce,scan_inclusive,scan_exclusive}_logical_{and,or,xor}", &[Int]),
    ] {
        rows.add(names, "(T) -> T").of(elements).needs(WORK_GROUP_ARITHMETIC).effects(Effects::ALL);
    }
}

fn sub_groups(rows: &mut Rows) {
    const NARROW: &[Element] = &[Char, UChar, Short, UShort];
    const ALONE: &str = "(T) -> T";
    const WITH_UINT: &str = "(T, uint) -> T";
    const UNIFORM: &str = "sub_group_{reduce,scan_inclusive,scan_exclusive}_{add,min,max}";
    let mut add = |names: &'static str,
                   shape: &'static str,
                   elements: &'static [Element],
                   lanes,
                   gate| {
        rows.lanewise(names, shape).over(elements, lanes).needs(gate).effects(Effects::CONVERGENT);
    };
    add("sub_group_broadcast", "(T#n, uint) -> T#n", NUMBERS, VECTORS, SUB_GROUP_TYPES);
    add("sub_group_non_uniform_broadcast", "(T#n, uint) -> T#n", NUMBERS, WIDTHS, SUB_GROUP_BALLOT);
    for (names, shape, elements, gate) in [
        ("sub_group_{all,any}", ALONE, &[Int][..], SUB_GROUPS),
        ("sub_group_broadcast", WITH_UINT, WIDE_NUMBERS, SUB_GROUPS),
        ("sub_group_broadcast", WITH_UINT, NARROW, SUB_GROUP_TYPES),
        (UNIFORM, ALONE, WIDE_NUMBERS, SUB_GROUPS),
        (UNIFORM, ALONE, NARROW, SUB_GROUP_TYPES),
        ("sub_group_elect", "() -> T", &[Int], SUB_GROUP_VOTE),
        ("sub_group_non_uniform_{all,any}", ALONE, &[Int], SUB_GROUP_VOTE),
        ("sub_group_non_uniform_all_equal", "(T) -> int", NUMBERS, SUB_GROUP_VOTE),
        ("sub_group_broadcast_first", ALONE, NUMBERS, SUB_GROUP_BALLOT),
        (
            "sub_group_non_uniform_{reduce,scan_inclusive,scan_exclusive}_{add,mul,min,max}",
            ALONE,
            NUMBERS,
            SUB_GROUP_ARITHMETIC,
        ),
        (
            "sub_group_non_uniform_{reduce,scan_inclusive,scan_exclusive}_{and,or,xor}",
            ALONE,
            INTEGERS,
            SUB_GROUP_ARITHMETIC,
        ),
        (
            "sub_group_non_uniform_{reduce,scan_inclusive,scan_exclusive}_logical_{and,or,xor}",
            ALONE,
            &[Int],
            SUB_GROUP_ARITHMETIC,
        ),
        ("sub_group_clustered_reduce_{add,mul,min,max}", WITH_UINT, NUMBERS, SUB_GROUP_CLUSTERS),
        ("sub_group_clustered_reduce_{and,or,xor}", WITH_UINT, INTEGERS, SUB_GROUP_CLUSTERS),
        ("sub_group_clustered_reduce_logical_{and,or,xor}", WITH_UINT, &[Int], SUB_GROUP_CLUSTERS),
        ("sub_group_shuffle{,_xor}", WITH_UINT, NUMBERS, SUB_GROUP_SHUFFLE),
        ("sub_group_shuffle_{up,down}", WITH_UINT, NUMBERS, SUB_GROUP_SHUFFLE_RELATIVE),
        ("sub_group_rotate", "(T, int) -> T", NUMBERS, SUB_GROUP_ROTATE),
        ("sub_group_clustered_rotate", "(T, int, uint) -> T", NUMBERS, SUB_GROUP_ROTATE),
    ] {
        add(names, shape, elements, &[1], gate);
    }
}

fn ballots(rows: &mut Rows) {
    rows.add("sub_group_ballot", "(int) -> uint4")
        .needs(SUB_GROUP_BALLOT)
        .effects(Effects::CONVERGENT);
    for (names, shape) in [
        ("sub_group_inverse_ballot", "(uint4) -> int"),
        ("sub_group_ballot_bit_extract", "(uint4, uint) -> int"),
        (
            "sub_group_ballot_{bit_count,inclusive_scan,exclusive_scan,find_lsb,find_msb}",
            "(uint4) -> uint",
        ),
        ("get_sub_group_{eq,ge,gt,le,lt}_mask", "() -> uint4"),
    ] {
        rows.add(names, shape).needs(SUB_GROUP_BALLOT);
    }
}

fn clocks(rows: &mut Rows) {
    for (scope, gate) in
        [("device", DEVICE_CLOCK), ("work_group", WORK_GROUP_CLOCK), ("sub_group", SUB_GROUP_CLOCK)]
    {
        for (stem, shape) in [("clock_read", "() -> ulong"), ("clock_read_hilo", "() -> uint2")] {
            rows.add(format!("{stem}_{scope}"), shape)
                .needs(KERNEL_CLOCK | gate)
                .effects(Effects::MEMORY);
        }
    }
}

fn enqueue(rows: &mut Rows) {
    rows.add(
        "enqueue_kernel",
        "(queue_t, int, ndrange_t, block) -> int; \
         (queue_t, int, ndrange_t, uint, generic const clk_event_t*, generic clk_event_t*, block) -> int",
    )
    .effects(Effects::MEMORY)
    .form(Form::Variadic);
    for (names, shapes) in [
        (
            "enqueue_marker",
            "(queue_t, uint, generic const clk_event_t*, generic clk_event_t*) -> int",
        ),
        ("get_kernel_{work_group_size,preferred_work_group_size_multiple}", "(block) -> uint"),
        ("{retain,release}_event", "(clk_event_t) -> void"),
        ("create_user_event", "() -> clk_event_t"),
        ("is_valid_event", "(clk_event_t) -> bool"),
        ("set_user_event_status", "(clk_event_t, int) -> void"),
        ("capture_event_profiling_info", "(clk_event_t, int, global void*) -> void"),
        ("get_default_queue", "() -> queue_t"),
        (
            "ndrange_1D",
            "(size_t) -> ndrange_t; (size_t, size_t) -> ndrange_t; (size_t, size_t, size_t) -> ndrange_t",
        ),
    ] {
        rows.add(names, shapes).effects(Effects::MEMORY);
    }
    rows.add(
        "ndrange_{2,3}D",
        "(A const size_t*) -> ndrange_t; (A const size_t*, A const size_t*) -> ndrange_t; \
         (A const size_t*, A const size_t*, A const size_t*) -> ndrange_t",
    )
    .within(&[Private, Generic])
    .effects(Effects::MEMORY);
    rows.add(
        "get_kernel_{sub_group_count,max_sub_group_size}_for_ndrange",
        "(ndrange_t, block) -> uint",
    )
    .needs(SUB_GROUPS)
    .effects(Effects::MEMORY);
}
