//! One kernel for each way in which the vectorizer treats memory and control flow, at every CPU level.

use oxcl_target::CpuLevel;

use crate::harness::*;

const ITEMS: usize = 384;
/// The buffer holds this many results for each work-item, and then as many inputs.
const FIELDS: usize = 16;
const HALF: usize = ITEMS * FIELDS;

fn input(index: usize) -> u32 {
    (index as u32).wrapping_mul(2_654_435_761) >> 8
}

/// Runs `body`, which sees `o`, `in` and its global id `g`, and compares `o` with what `reference`
/// makes of zeros. Gives the driver's log.
#[track_caller]
fn check_with_options(
    options: &str,
    local_sizes: &[usize],
    body: &str,
    reference: impl Fn(&mut [u32], usize),
) -> String {
    let source = format!(
        "kernel void k(global uint *o) {{ global const uint *in = o + {HALF}; uint g = get_global_id(0); {body} }}"
    );
    let start: Vec<u32> = std::iter::repeat_n(0, HALF).chain((0..HALF).map(input)).collect();
    let mut expected = start.clone();
    (0..ITEMS).for_each(|item| reference(&mut expected, item));
    let mut log = String::new();
    for level in CpuLevel::available() {
        let variables =
            [("OXCL_CPU", &*level.to_string()), ("OXCL_LOG", "1"), ("OXCL_THREADS", "2")];
        let output = in_child(&variables, || {
            for &size in local_sizes {
                let results = run(&source, options, range(&[ITEMS], &[size]), &start);
                let wrong = results.iter().zip(&expected).position(|(got, wanted)| got != wanted);
                assert_eq!(wrong, None, "in groups of {size}");
            }
        });
        log +=
            &output.map_or(String::new(), |output| String::from_utf8_lossy(&output.stderr).into());
    }
    log
}

#[track_caller]
fn check(local_sizes: &[usize], body: &str, reference: impl Fn(&mut [u32], usize)) -> String {
    check_with_options("", local_sizes, body, reference)
}

#[track_caller]
fn check_vectorized(local_sizes: &[usize], body: &str, reference: impl Fn(&mut [u32], usize)) {
    let log = check(local_sizes, body, reference);
    assert!(!log.contains("stays scalar"), "{log}");
}

#[test]
fn an_unsigned_index_may_wrap_in_lanes_that_are_off() {
    check_vectorized(&[64], "if (g >= 3) o[g - 3] = in[g - 3] + in[400 - g];", |o, g| {
        if g >= 3 {
            o[g - 3] = input(g - 3) + input(400 - g);
        }
    });
}

#[test]
fn clamped_and_wrapped_indices_hold_at_the_edges() {
    let body = "o[g] = in[max((int)g - 2, 0)] + in[min(g + 5, 380u)] + in[g % 100] + in[g / 37];";
    check_vectorized(&[64], body, |o, g| {
        o[g] =
            input(g.saturating_sub(2)) + input((g + 5).min(380)) + input(g % 100) + input(g / 37);
    });
}

#[test]
fn a_line_may_step_back_at_its_edge() {
    let body = "uint x = (g + 1) % 50 - 1, y = (g + 1) / 50;
                if ((g + 1) % 50 == 0) x = 49, y--;
                o[g] = in[x + 60 * (in[y] & 7)];";
    check_vectorized(&[64], body, |o, g| o[g] = input(g % 50 + 60 * (input(g / 50) as usize & 7)));
}

#[test]
fn records_are_read_only_where_lanes_are_on() {
    // A lane that is off points 4 GiB away.
    let body = "long at = in[g] % 5 ? in[g] % 1000 : 1 << 28;
                if (at < 1000) vstore4(vload4(at, in), g, o);";
    check_vectorized(&[8, 64], body, |o, g| {
        for field in (0..4).filter(|_| !input(g).is_multiple_of(5)) {
            o[4 * g + field] = input(4 * (input(g) as usize % 1000) + field);
        }
    });
}

#[test]
fn a_remainder_by_zero_is_a_safe_index() {
    let body = "o[g] = in[in[g] % (g & 3)] + (int)in[g] % (int)(g & 1) + (ulong)in[g] % (g & 1);";
    check_vectorized(&[1, 64], body, |o, g| {
        o[g] = input((input(g) as usize).checked_rem(g & 3).unwrap_or(0));
    });
}

#[test]
fn a_patch_may_be_copied_by_a_flat_index() {
    let body = "uint y = g / 18, x = g % 18;
                if (g % 7) o[y * 21 + x] = in[y * 50 + x] + ((global const uchar *)in)[y * 30 + x];
                vstore2(vload2(y * 19 + x, in), 500 + y * 20 + x, o);";
    check_vectorized(&[8, 64], body, |o, g| {
        let (y, x) = (g / 18, g % 18);
        if g % 7 != 0 {
            let byte = input((y * 30 + x) / 4).to_le_bytes()[(y * 30 + x) % 4];
            o[y * 21 + x] = input(y * 50 + x) + u32::from(byte);
        }
        for field in 0..2 {
            o[2 * (500 + y * 20 + x) + field] = input(2 * (y * 19 + x) + field);
        }
    });
}

#[test]
fn an_index_may_be_mirrored_by_a_loop() {
    let body =
        "int i = (int)g - 40; while (i < 0 || i > 100) i = i < 0 ? -i : 200 - i; o[g] = in[i];";
    check_vectorized(&[64], body, |o, g| {
        let phase = (g + 160) % 200;
        o[g] = input(phase.min(200 - phase));
    });
}

#[test]
fn records_are_moved_without_touching_their_other_fields() {
    let body = "int i = g; if (i % 5) { o[3 * i] = in[4 * i + 1]; o[3 * i + 1] = in[4 * i + 2]; }
                vstore2(vload2(in[i] % 99, in), 1000 + (i * 7) % 384, o);";
    check_vectorized(&[64], body, |o, g| {
        if g % 5 != 0 {
            (o[3 * g], o[3 * g + 1]) = (input(4 * g + 1), input(4 * g + 2));
        }
        let (from, to) = (2 * (input(g) % 99) as usize, 2 * (1000 + g * 7 % 384));
        (o[to], o[to + 1]) = (input(from), input(from + 1));
    });
}

#[test]
fn a_private_array_is_read_in_pieces_of_other_sizes() {
    let body = "uint w[8]; for (int i = 0; i < 8; i++) w[i] = in[g + i];
                ((uchar *)w)[g % 32] = 7; o[g] = w[g / 4 % 8] + ((ushort *)w)[g % 16];";
    check_vectorized(&[64], body, |o, g| {
        let mut bytes: Vec<u8> = (0..8).flat_map(|i| input(g + i).to_le_bytes()).collect();
        bytes[g % 32] = 7;
        let read = |at: usize, size: usize| {
            bytes[at * size..][..size].iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte))
        };
        o[g] = read(g / 4 % 8, 4) + read(g % 16, 2);
    });
}

#[test]
fn each_item_walks_a_row_of_its_own_length() {
    let body = "uint sum = 0; for (uint k = in[g] % 999, end = k + in[g] % 23; k < end; k++) sum += in[k]; o[g] = sum;";
    check_vectorized(&[64], body, |o, g| {
        o[g] = (0..input(g) % 23).map(|k| input((input(g) % 999 + k) as usize)).sum();
    });
}

#[test]
fn rows_of_one_length_are_read_and_written_in_pieces() {
    let body = "uint n = in[0] + 15, sum = 0; global const uchar *bytes = (global const uchar *)in;
                if (g != 70) {
                    for (uint k = 0; k < n; k++) o[g * n + k] = sum += in[g * n + k];
                    for (int k = g * 31; k < g * 31 + n; k++) sum = sum * 3 + bytes[k];
                    for (int k = 0; k < n / 2; k++) sum += ((global const ulong *)in)[g * 7 + k] >> 20;
                }
                o[15 * get_global_size(0) + g] = sum;";
    check_vectorized(&[64], body, |o, g| {
        let mut sum = 0;
        for k in (15 * g..15 * g + 15).filter(|_| g != 70) {
            sum += input(k);
            o[k] = sum;
        }
        let bytes = (31 * g..31 * g + 15).map(|k| u32::from(input(k / 4).to_le_bytes()[k % 4]));
        let longs = (7 * g..7 * g + 7).map(|k| input(2 * k) >> 20 | input(2 * k + 1) << 12);
        let sum = bytes.fold(sum, |sum, byte| sum.wrapping_mul(3).wrapping_add(byte));
        o[15 * ITEMS + g] = if g == 70 { 0 } else { longs.fold(sum, u32::wrapping_add) };
    });
}

#[test]
fn a_cell_is_touched_only_by_loops_that_run() {
    let source = "kernel void k(global uint *o) {
        uint g = get_global_id(0), trips = g % 3;
        global uint *cell = trips ? o + g : o + (1L << 44);
        for (uint k = 0; k < trips; k++) *cell += k + 5;
    }";
    let expected: Vec<u32> = (0..96).map(|g| [1, 6, 12][g % 3]).collect();
    assert_eq!(run(source, "", range(&[96], &[32]), &[1u32; 96]), expected);
}

#[test]
fn division_by_a_reciprocal_is_exact_at_multiples() {
    let body = "uint d = in[g] >> g % 24 | 1, top = ~0u / d * d; int s = in[1] + 2;
                o[4 * g] = top / d; o[4 * g + 1] = (top - 1) / d; o[4 * g + 2] = -(int)(g % 99) * s / s;
                o[4 * g + 3] = (ushort)top % (ushort)d;";
    check_vectorized(&[64], body, |o, g| {
        let d = input(g) >> (g % 24) | 1;
        let rest = u32::from((u32::MAX / d * d) as u16 % d as u16);
        o[4 * g..][..4].copy_from_slice(&[
            u32::MAX / d,
            u32::MAX / d - 1,
            (g as u32 % 99).wrapping_neg(),
            rest,
        ]);
    });
}

#[test]
fn a_matrix_is_transposed_at_any_size_and_in_any_groups() {
    let source = "kernel void k(global TYPE *m) {
        int x = get_global_id(0), y = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
        m[w * h + x * h + y] = m[y * w + x] + ZERO;
    }";
    for (width, height, local) in
        [(48, 32, [16, 16]), (70, 20, [14, 4]), (17, 33, [1, 1]), (64, 8, [32, 8])]
    {
        let cells = width * height;
        let start: Vec<u64> = (0..2 * cells as u64).collect();
        let turned = (0..cells).map(|at| (at % height * width + at / height) as u64);
        let expected: Vec<u64> = (0..cells as u64).chain(turned).collect();
        for zero in ["0", "get_local_id(2)"] {
            let source = source.replace("ZERO", zero);
            let grid = || range(&[width, height], &local);
            assert_eq!(run(&source, "-DTYPE=ulong", grid(), &start), expected);
            let narrow =
                |values: &[u64]| values.iter().map(|&value| value as u32).collect::<Vec<_>>();
            assert_eq!(run(&source, "-DTYPE=uint", grid(), &narrow(&start)), narrow(&expected));
        }
    }
}

#[test]
fn a_uniform_counter_advances_across_barriers() {
    let body = "local uint t[128]; uint l = get_local_id(0), v = in[g];
                for (uint n = in[0] + 3; n > 0; n--) {
                    t[l] = v; barrier(CLK_LOCAL_MEM_FENCE); v = t[l ^ 1] + n; barrier(CLK_LOCAL_MEM_FENCE);
                }
                o[g] = v;";
    check_vectorized(&[6, 128], body, |o, g| o[g] = input(g ^ 1) + 6);
}

#[test]
fn items_that_return_early_stay_out_of_later_regions() {
    let body = "local uint t[64]; uint l = get_local_id(0); if (l % 4 > 1 || g > 301) return;
                t[l] = in[g]; barrier(CLK_LOCAL_MEM_FENCE); o[g] = t[l ^ 1];";
    check_vectorized(&[12, 64], body, |o, g| {
        if g % 4 <= 1 && g <= 301 {
            o[g] = input(g ^ 1);
        }
    });
}

#[test]
fn atomics_on_one_counter_give_each_item_its_own_range() {
    let body = "if (g % 3) { uint at = atomic_add(o, 2); atomic_inc(o + 1 + at); atomic_inc(o + 2 + at); }";
    check_vectorized(&[64], body, |o, g| {
        if g % 3 != 0 {
            let at = o[0] as usize;
            (o[0], o[1 + at], o[2 + at]) = (o[0] + 2, 1, 1);
        }
    });
}

#[test]
fn loops_that_retry_a_compare_and_exchange_lose_no_update() {
    let body = "volatile global uint *p = o + g % 3; uint old;
                do old = *p; while (atomic_cmpxchg(p, old, old + (in[g] & 255)) != old);";
    check_vectorized(&[64], body, |o, g| o[g % 3] += input(g) & 255);
}

#[test]
fn a_loop_with_more_sums_than_registers_gives_them_all() {
    let body = "uint sums[6][6] = {0};
                for (uint k = 0; k < in[0] + 5; k++)
                    for (int i = 0; i < 6; i++) for (int j = 0; j < 6; j++) sums[i][j] += in[g + k + i] * in[k * j];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = 0; i < 36; i++) o[g] = o[g] * 3 + sums[i / 6][i % 6];";
    check_vectorized(&[64], body, |o, g| {
        let product =
            |cell: usize, k: usize| input(g + k + cell / 6).wrapping_mul(input(k * (cell % 6)));
        let sum = |cell| (0..5).fold(0u32, |sum, k| sum.wrapping_add(product(cell, k)));
        o[g] = (0..36).fold(0u32, |mixed, cell| mixed.wrapping_mul(3).wrapping_add(sum(cell)));
    });
}

#[test]
fn the_high_halves_of_long_products_are_exact() {
    let body = "ulong a = in[g] * 0x9e3779b97f4a7c15ul, b = ~(a * a);
                ((global ulong *)o)[2 * g] = mul_hi(a, b); ((global long *)o)[2 * g + 1] = mul_hi((long)a, (long)b);";
    check_vectorized(&[64], body, |o, g| {
        let a = u64::from(input(g)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let b = !a.wrapping_mul(a);
        let highs = [
            (u128::from(a) * u128::from(b)) >> 64,
            ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u128,
        ];
        (0..4).for_each(|word| o[4 * g + word] = (highs[word / 2] >> (word % 2 * 32)) as u32);
    });
}

#[test]
fn groups_of_one_item_run_side_by_side_and_still_see_themselves() {
    let body = "o[g] = get_group_id(0) + 1000 * (get_local_id(0) + get_local_size(0)) + get_num_groups(0);";
    check_vectorized(&[1], body, |o, g| o[g] = (g + 1000 + ITEMS) as u32);
}

#[test]
fn kernels_of_wide_vectors_keep_them_through_branches_and_barriers() {
    let body = "uint16 v = ((global const uint16 *)in)[g];
                for (uint n = 0; n < g % 4; n++) v = (((v * v + n) * v ^ v >> 3) * v + v.sf) * (v | 5) ^ v.s123456789abcdef0;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (g % 7) ((global uint16 *)o)[g] = (v * 3 ^ v << 1) * v + (v & 9);";
    check(&[3, 32], body, |o, g| {
        let mut v: [_; 16] = std::array::from_fn(|lane| std::num::Wrapping(input(16 * g + lane)));
        let number = std::num::Wrapping::<u32>;
        for n in 0..g as u32 % 4 {
            v = std::array::from_fn(|lane| {
                let x = v[lane];
                (((((x * x + number(n)) * x) ^ (x >> 3)) * x + v[15]) * (x | number(5)))
                    ^ v[(lane + 1) % 16]
            });
        }
        for (lane, x) in v.into_iter().enumerate().filter(|_| g % 7 != 0) {
            o[16 * g + lane] = (((x * number(3)) ^ (x << 1)) * x + (x & number(9))).0;
        }
    });
}

#[test]
fn comparisons_spelt_lane_by_lane_keep_their_meaning() {
    let body = "uint16 v = ((global const uint16 *)in)[g], w = (v * v >> 9) * v * (v ^ 77) % 5 * (v | 1) >> 30;
                v = (v * v * v + v) * v >> 30;
                o[2 * g] = v.s0 == w.s0 || v.s5 == w.s5 || w.sf == v.sf || v.s9 == w.s9;
                o[2 * g + 1] = v.s1 != 0 && v.s2 != 0 && 0 != v.sa && w.s1 < 2 && w.s2 < 2 && w.s3 < 2;";
    check(&[1, 8], body, |o, g| {
        let x = |lane: usize| std::num::Wrapping(input(16 * g + lane));
        let number = std::num::Wrapping::<u32>;
        let w = |i| {
            (((((x(i) * x(i)) >> 9) * x(i) * (x(i) ^ number(77))) % number(5) * (x(i) | number(1)))
                >> 30)
                .0
        };
        let v = |i| (((x(i) * x(i) * x(i) + x(i)) * x(i)) >> 30).0;
        o[2 * g] = [0, 5, 15, 9].into_iter().any(|lane| v(lane) == w(lane)).into();
        o[2 * g + 1] = ([1, 2, 10].into_iter().all(|lane| v(lane) != 0)
            && (1..4).all(|lane| w(lane) < 2))
        .into();
    });
}

#[test]
fn indices_of_atomics_are_read_where_they_lie() {
    let body = "if (g % 9) atomic_add(o + 128 + ((global const char *)in)[g], g);";
    let source = format!(
        "kernel void k(global uint *o, global const uint *in) {{ int g = get_global_id(0); {body} }}"
    );
    let (session, inputs) = (Session::cpu(), (0..96).map(input).collect::<Vec<_>>());
    let (sums, bytes) = (session.buffer(&[0u32; 256]), session.buffer(&inputs));
    session.kernel(&source, "").run(&range(&[ITEMS], &[64]), &[&sums, &bytes]).unwrap();
    let mut expected = [0u32; 256];
    for g in (0..ITEMS).filter(|g| g % 9 != 0) {
        expected[usize::from(inputs[g / 4].to_le_bytes()[g % 4] ^ 128)] += g as u32;
    }
    assert_eq!(sums.read(), expected);
}

#[test]
fn one_work_item_may_loop_over_everything() {
    let source = "kernel void k(global uint *o) { for (int i = 1; i < o[0]; i++) o[i] = o[i] * 3 + o[i + 100]; }";
    let start: Vec<u32> = (0..200).map(|i| if i == 0 { 99 } else { i }).collect();
    let expected: Vec<u32> = (0..)
        .zip(&start)
        .map(|(i, &old)| if (1..99).contains(&i) { 4 * i + 100 } else { old })
        .collect();
    assert_eq!(run(source, "", range(&[1], &[1]), &start), expected);
}

#[test]
fn a_spin_lock_does_not_hang_the_lanes_beside_it() {
    let body = "volatile global uint *v = o; while (atomic_cmpxchg(o, 0, 1)); v[1] += 1; atomic_xchg(o, 0);";
    check(&[32], body, |o, _| o[1] += 1);
}

#[test]
fn a_ticket_lock_does_not_hang_the_lanes_beside_it() {
    let body = "volatile global uint *v = o; uint ticket = atomic_inc(o); while (v[1] != ticket); v[2] += 2; atomic_inc(o + 1);";
    check(&[ITEMS], body, |o, _| (o[0], o[1], o[2]) = (o[0] + 1, o[1] + 1, o[2] + 2));
}

#[test]
fn the_last_items_in_a_loop_leave_it_by_any_exit() {
    let body = "uint x = in[g] % 5000 + 1, trips = 0;
        for (int round = 0; round < 2; round++, x += g + 1)
            for (; x != 1; trips++) {
                x = x & 1 ? 3 * x + 1 : x / 2;
                if (x == 911) { o[g] = trips; return; }
                if (x == 53) goto done;
            }
        done: o[g] = trips << 8 | x % 256;";
    check_vectorized(&[64, 24], body, |o, g| {
        let (mut x, mut trips) = (input(g) % 5000 + 1, 0);
        'rounds: for _ in 0..2 {
            while x != 1 {
                x = if x & 1 == 1 { 3 * x + 1 } else { x / 2 };
                match x {
                    911 => return o[g] = trips,
                    53 => break 'rounds,
                    _ => trips += 1,
                }
            }
            x += g as u32 + 1;
        }
        o[g] = (trips << 8) | (x % 256);
    });
}

#[test]
fn each_item_searches_a_tree_with_a_stack_of_its_own() {
    let body = "uint stack[12] = {1}, top = 1;
        while (top) {
            uint node = stack[--top];
            if ((in[node] + g) % 5 == 0) continue;
            o[g] += node;
            if (node < 512) { stack[top++] = 2 * node; stack[top++] = 2 * node + 1; }
        }";
    fn sum(node: usize, g: u32) -> u32 {
        match node >= 1024 || (input(node) + g).is_multiple_of(5) {
            true => 0,
            false => node as u32 + sum(2 * node, g) + sum(2 * node + 1, g),
        }
    }
    check_vectorized(&[64], body, |o, g| o[g] = sum(1, g as u32));
}

#[test]
fn small_tables_are_read_to_their_last_element() {
    let body = "constant uchar bytes[7] = {2, 3, 5, 7, 11, 13, 217};
        constant short shorts[3] = {-1, 300, -500};
        constant float2 pairs[3] = {(float2)(1, 2), (float2)(3, 4), (float2)(5, 6)};
        local uint words[45];
        if (get_local_id(0) < 45) words[get_local_id(0)] = in[get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        float2 pair = pairs[in[g] % 3];
        o[g] = bytes[in[g] % 7] + shorts[in[g + 1] % 3] + (uint)(pair.x * 10 + pair.y) + words[in[g] % 45];
        // Some of these cross from one page into the next.
        for (int start = 0; start < 1100; start += 25)
            o[g] += (in + start)[in[g] & 63] + ((global const uchar *)(in + start))[(uchar)in[g]];";
    check_vectorized(&[64], body, |o, g| {
        let pick = |index: usize, length: u32| (input(index) % length) as usize;
        let byte = |at: usize| u32::from(input(at / 4).to_le_bytes()[at % 4]);
        let known = [2, 3, 5, 7, 11, 13, 217][pick(g, 7)]
            + [-1, 300, -500][pick(g + 1, 3)]
            + [12, 34, 56][pick(g, 3)];
        let moving = (0..1100)
            .step_by(25)
            .map(|start| input(start + pick(g, 64)) + byte(4 * start + pick(g, 256)));
        o[g] = (moving.sum::<u32>() + input(pick(g, 45))).wrapping_add_signed(known);
    });
}

#[test]
fn a_large_state_of_longs_is_permuted_by_a_table() {
    let body = "const int next[20] = {7, 12, 0, 19, 3, 15, 1, 9, 17, 4, 14, 2, 18, 6, 11, 5, 16, 8, 13, 10};
        ulong s[20];
        for (int i = 0; i < 20; i++) s[i] = upsample(in[g], in[g + i]);
        for (uint round = 0; round < in[0] + 5; round++)
            for (int i = 0; i < 20; i++) s[i] += s[next[i]] >> 3;
        for (int i = 0; i < 20; i++) o[g] ^= s[i] >> i;";
    check_vectorized(&[64, 24], body, |o, g| {
        let next = [7, 12, 0, 19, 3, 15, 1, 9, 17, 4, 14, 2, 18, 6, 11, 5, 16, 8, 13, 10];
        let mut s: Vec<u64> =
            (0..20).map(|i| u64::from(input(g)) << 32 | u64::from(input(g + i))).collect();
        (0..100).for_each(|step| s[step % 20] += s[next[step % 20]] >> 3);
        o[g] = (0..20).fold(0, |all, i| all ^ (s[i] >> i) as u32);
    });
}

#[test]
fn a_chain_of_products_of_whole_vectors_runs_for_several_items() {
    let body = "uint16 x = vload16(g, in), y = x;
        for (uint i = 0; i < in[0] + 9; i++) { x = x * y + y; y = y * x + x; }
        if (g % 11) vstore16(x, g, o);";
    check(&[64, 12], body, |o, g| {
        for at in (16 * g..16 * g + 16).filter(|_| g % 11 != 0) {
            let step = |a: u32, b: u32| a.wrapping_mul(b).wrapping_add(b);
            o[at] = (0..9)
                .fold((input(at), input(at)), |(x, y), _| (step(x, y), step(y, step(x, y))))
                .0;
        }
    });
}

#[test]
fn a_trip_reads_what_the_last_one_stored() {
    let body = "global uint *row = o + 16 * g; int n = in[0] + 7 + g % 2;
        for (int i = 1; i < n; i++) row[i] = 3 * row[i - 1] + in[g + i];
        for (int i = n; i > g % 11; i--) row[i - 1] += row[i] >> 1;
        for (global uint *p = row + 8; p < row + 8 + n - 2; p += 2) p[2] = p[0] + p[-1];";
    let reference = |o: &mut [u32], g: usize| {
        let (row, n) = (&mut o[16 * g..], 7 + g % 2);
        (1..n).for_each(|i| row[i] = row[i - 1].wrapping_mul(3).wrapping_add(input(g + i)));
        (g % 11 + 1..=n).rev().for_each(|i| row[i - 1] = row[i - 1].wrapping_add(row[i] >> 1));
        (8..6 + n).step_by(2).for_each(|i| row[i + 2] = row[i].wrapping_add(row[i - 1]));
    };
    check(&[64], body, reference);
    // Left to itself, the planner keeps such walks scalar.
    let log = check_with_options("-cl-oxcl-plan=width=8", &[64], body, reference);
    assert!(!log.contains("stays scalar"), "{log}");
}

#[test]
fn differences_of_bytes_keep_their_signs() {
    let body = "global const uchar *b = (global const uchar *)in;
        int d = b[g] - 2 * b[g + 1], e = abs(d) + abs(b[g + 2] - 128);
        ((global short *)o)[g] = d < -3 ? d / 3 : e > 255 ? e >> 1 : d % 7;";
    check_vectorized(&[64, 24], body, |o, g| {
        let b = |at: usize| i32::from(input(at / 4).to_le_bytes()[at % 4]);
        let d = b(g) - 2 * b(g + 1);
        let e = d.abs() + (b(g + 2) - 128).abs();
        let value = if d < -3 {
            d / 3
        } else if e > 255 {
            e >> 1
        } else {
            d % 7
        };
        o[g / 2] |= u32::from(value as u16) << (16 * (g % 2));
    });
}

#[test]
fn short_vectors_are_converted_compared_and_chosen_end_to_end() {
    let body = "float4 sum = 0;
        for (uint i = 0; i < in[0] + 3; i++) sum += convert_float4(((global const uchar4 *)in)[min(g + i, 380u)]);
        uint4 other = vload4(g, in);
        if (g % 7) vstore4(sum > 300 ? convert_uint4(sum) : as_uint4(as_ushort8(other).s10325476), g, o);";
    check_vectorized(&[64, 24], body, |o, g| {
        for lane in (0..4).filter(|_| g % 7 != 0) {
            let sum = (0..3).map(|i| u32::from(input((g + i).min(380)).to_le_bytes()[lane])).sum();
            o[4 * g + lane] = if sum > 300 { sum } else { input(4 * g + lane).rotate_left(16) };
        }
    });
}

#[test]
fn a_short_private_array_is_indexed_differently_in_each_lane() {
    let body = "uint counts[5] = {0}; ushort pairs[3][2] = {{1, 2}, {3, 4}, {5, 6}};
        for (uint i = 0; i < in[0] + 9; i++) if (in[g + i] % 3) counts[in[g + i] % 5] += pairs[in[g] % 3][i & 1]++;
        for (int i = 0; i < 5; i++) o[g + i * get_global_size(0)] = counts[i];";
    check_vectorized(&[64], body, |o, g| {
        let mut pair = [1, 2].map(|first| first + 2 * (input(g) % 3));
        for i in (0..9).filter(|i| !input(g + i).is_multiple_of(3)) {
            o[g + (input(g + i) % 5) as usize * ITEMS] += pair[i & 1];
            pair[i & 1] += 1;
        }
    });
}

#[test]
fn an_address_outlives_a_split_loop_that_follows_two_exits() {
    let source = "uint scan(global const uint *words, global uint *copies) {
        int id = get_global_id(0);
        uint a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0;
        for (int i = 0; i < 1; i++) a = b = c = d = e = f = g = 1, h = words[i];
        for (int i = 0; i < 28; i++) {
            copies[id] += 1;
            if (words[id + i] == 0) break;
        }
        return h - (g - (f - (e - (d - (c - (b - a))))));
    }
    kernel void k(global const uint *words, global uint *copies, global uint *out) {
        scan(words, copies);
        out[get_global_id(0)] = scan(words, copies);
    }";
    let session = Session::cpu();
    for options in ["", "-cl-oxcl-plan=fission=1,width=64"] {
        let words = session.buffer(&[9u32, 8, 7, 6, 5, 4, 3, 2, 0]);
        let [copies, out] = [(); 2].map(|()| session.buffer(&[0u32; 8]));
        let kernel = session.kernel(source, options);
        kernel.run(&range(&[8], &[4]), &[&words, &copies, &out]).unwrap();
        assert_eq!(copies.read(), [18, 16, 14, 12, 10, 8, 6, 4]);
        assert_eq!(out.read(), [8; 8]);
    }
}
