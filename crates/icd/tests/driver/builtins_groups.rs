//! Sub-group and work-group functions, in groups that end with a short sub-group.

use std::ops::Range;

use crate::builtins_check::*;
use crate::harness::{Session, range};

const GROUP: usize = 37;

/// An operation, with its identity for a type.
type Operation = (&'static str, fn(i128, i128) -> i128, fn(Integer) -> i128);

const OPERATIONS: [Operation; 7] = [
    ("add", i128::wrapping_add, |_| 0),
    ("min", i128::min, Integer::greatest),
    ("max", i128::max, Integer::least),
    ("mul", i128::wrapping_mul, |_| 1),
    ("and", |a, b| a & b, |_| -1),
    ("or", |a, b| a | b, |_| 0),
    ("xor", |a, b| a ^ b, |_| 0),
];

/// Runs `test` on each device, with the size of its sub-groups.
fn on_each_device(test: impl Fn(&Session, usize)) {
    for session in sessions() {
        let source = "kernel void k(global uint *out) { *out = get_max_sub_group_size(); }";
        let size = session.buffer(&[0u32]);
        session.kernel(source, "-cl-std=CL3.0").run(&range(&[GROUP], &[GROUP]), &[&size]).unwrap();
        test(&session, size.read()[0] as usize);
    }
}

/// The run of `size` work-items that holds `item`, cut short at the end of its work-group.
fn run_around(item: usize, size: usize) -> Range<usize> {
    let start = item - item % GROUP % size;
    start..(start + size).min(item - item % GROUP + GROUP)
}

/// Checks the reduction and both scans among runs of `size`, over the work-items for which `B % modulus` is 0.
fn combine<'a>(
    checks: &mut Checks<'a>,
    inputs: &'a [Input],
    (prefix, size, modulus): (&str, usize, u64),
    ty: Integer,
    (name, apply, identity): Operation,
) {
    let spans: &[_] = if prefix.contains("clustered") {
        &["reduce"]
    } else {
        &["reduce", "scan_inclusive", "scan_exclusive"]
    };
    let cluster = if spans.len() == 1 { format!(", {size}") } else { String::new() };
    let takes_part = move |item: usize| inputs[item][1].is_multiple_of(modulus);
    for &span in spans {
        let call =
            format!("if (B % {modulus} == 0) R = {prefix}_{span}_{name}(({})A{cluster});", ty.name);
        checks.by_index(call, move |item| {
            let mut members = run_around(item, size);
            members.end = match span {
                "scan_inclusive" => item + 1,
                "scan_exclusive" => item,
                _ => members.end,
            };
            let values =
                members.filter(|&other| takes_part(other)).map(|other| ty.wrap(inputs[other][0]));
            Some(if takes_part(item) {
                ty.wrap(values.fold(identity(ty), apply)) as u64
            } else {
                0
            })
        });
    }
}

#[test]
fn integer_reductions_and_scans() {
    let inputs = mixed_inputs(4 * GROUP);
    on_each_device(|session, size| {
        let [char, _, _, ushort, int, _, _, ulong] = INTEGERS;
        for (among, types, operations) in [
            (("work_group", GROUP, 1), [int, ulong], &OPERATIONS[..]),
            (("sub_group", size, 1), [char, ulong], &OPERATIONS[..3]),
            (("sub_group_non_uniform", size, 2), [ushort, int], &OPERATIONS),
            (("sub_group_clustered", 4, 2), [char, ulong], &OPERATIONS),
        ] {
            let mut checks = Checks::over(&inputs);
            for (index, &operation) in operations.iter().enumerate() {
                combine(&mut checks, &inputs, among, types[index % 2], operation);
            }
            checks.run_on(session, &[GROUP]);
        }
    });
}

#[test]
fn float_reductions_pass_over_nan() {
    let inputs = &mixed_inputs(2 * GROUP);
    on_each_device(|session, size| {
        let mut checks = Checks::over(inputs);
        let value = |item: usize| f64::from(inputs[item][0] as i8 / 8);
        for (ty, prefix, size) in [
            ("half", "sub_group", size),
            ("float", "work_group", GROUP),
            ("double", "sub_group", size),
        ] {
            checks.by_index(
                format!("R = (long){prefix}_reduce_add(({ty})((char)A / 8));"),
                move |item| Some(run_around(item, size).map(value).sum::<f64>() as i64 as u64),
            );
            let or_nan = format!("B % 4 == 0 ? ({ty})NAN : ({ty})((char)A / 8)");
            checks.by_index(
                format!("R = as_ulong((double){prefix}_scan_exclusive_min({or_nan}));"),
                move |item| {
                    let numbers = (run_around(item, size).start..item)
                        .filter(|&other| !inputs[other][1].is_multiple_of(4));
                    Some(numbers.map(value).fold(f64::INFINITY, f64::min).to_bits())
                },
            );
        }
        checks.run_on(session, &[GROUP]);
    });
}

#[test]
fn values_move_between_work_items() {
    let inputs = &mixed_inputs(2 * GROUP);
    on_each_device(|session, size| {
        let mut checks = Checks::over(inputs);
        type Source = fn(usize, usize) -> usize;
        let moves: [(&str, Source); 7] = [
            ("sub_group_broadcast((ushort2)A, 2).y", |_, _| 2),
            ("sub_group_shuffle((ushort)A, get_sub_group_local_id() / 2)", |lane, _| lane / 2),
            ("sub_group_shuffle_xor(A, 3)", |lane, _| lane ^ 3),
            ("sub_group_shuffle_up((float)(ushort)A, 2)", |lane, _| lane.wrapping_sub(2)),
            ("sub_group_shuffle_down((int)A, 1)", |lane, _| lane + 1),
            ("sub_group_rotate(A, -1)", |lane, size| (lane + size - 1) % size),
            ("sub_group_clustered_rotate(A, 3, 4)", |lane, _| lane / 4 * 4 + (lane + 3) % 4),
        ];
        for (call, source) in moves {
            checks.by_index(format!("R = (ushort){call};"), move |item| {
                let mut members = run_around(item, size);
                members
                    .nth(source(item - members.start, size))
                    .map(|other| inputs[other][0] & 0xffff)
            });
        }
        checks.by_index("R = work_group_broadcast(A, 33);".into(), |item| {
            Some(inputs[item / GROUP * GROUP + 33][0])
        });
        checks.run_on(session, &[GROUP]);
    });
}

#[test]
fn votes_and_ballots_count_only_those_present() {
    let inputs = &mixed_inputs(4 * GROUP);
    on_each_device(|session, size| {
        let mut checks = Checks::over(inputs);
        /// Takes the lanes that are present, those of them that vote for, and the work-item's own.
        type Reference = fn(u64, u64, u64) -> u64;
        let references: [(&str, Reference); 11] = [
            ("ballot.x", |_, votes, _| votes),
            ("sub_group_elect()", |present, _, own| (present & (own - 1) == 0).into()),
            ("sub_group_non_uniform_all(A & 1)", |present, votes, _| (votes == present).into()),
            ("sub_group_non_uniform_any(A & 1)", |_, votes, _| (votes != 0).into()),
            ("sub_group_non_uniform_all_equal(A & 1)", |present, votes, _| {
                (votes == 0 || votes == present).into()
            }),
            ("sub_group_broadcast_first(A & 1)", |present, votes, _| {
                votes >> present.trailing_zeros() & 1
            }),
            ("sub_group_inverse_ballot(ballot)", |_, votes, own| (votes & own != 0).into()),
            ("sub_group_ballot_bit_count(ballot)", |_, votes, _| votes.count_ones().into()),
            ("sub_group_ballot_exclusive_scan(ballot)", |_, votes, own| {
                (votes & (own - 1)).count_ones().into()
            }),
            ("sub_group_ballot_find_msb(ballot | 1)", |_, votes, _| (votes | 1).ilog2().into()),
            ("(ballot & get_sub_group_gt_mask()).x", |_, votes, own| votes & !(2 * own - 1)),
        ];
        for (call, reference) in references {
            checks.by_index(
                format!("if (B & 1) {{ uint4 ballot = sub_group_ballot(A & 1); R = {call}; }}"),
                move |item| {
                    let members = run_around(item, size);
                    let lanes = |input: usize| {
                        members
                            .clone()
                            .map(|other| (inputs[other][input] & 1) << (other - members.start))
                            .sum::<u64>()
                    };
                    let (present, own) = (lanes(1), 1 << (item - members.start));
                    Some(if present & own == 0 {
                        0
                    } else {
                        reference(present, present & lanes(0), own)
                    })
                },
            );
        }
        checks.run_on(session, &[GROUP]);
    });
}
