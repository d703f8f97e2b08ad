//! Valid kernels on the edges of what the optimiser may assume, on every device.

use bytemuck::Pod;

use crate::harness::*;

/// Runs the kernel `k` on a buffer of these values and any further arguments.
#[track_caller]
fn results<T: Pod>(
    kernel: &Kernel,
    session: &Session,
    range: NdRange,
    values: &[T],
    others: &[&dyn Argument],
) -> Vec<T> {
    let buffer = session.buffer(values);
    kernel.run(&range, &[&[&buffer as &dyn Argument], others].concat()).unwrap();
    buffer.read()
}

#[test]
fn one_lane_stores_a_narrowed_value_and_nothing_beside_it() {
    fn check<T: Pod + From<u8> + PartialEq + std::fmt::Debug>(session: &Session, types: &str) {
        let source = "kernel void k(global T *o, global const W *in) {
            int i = get_global_id(0);
            if (get_local_id(0) == 0) o[i] = in[2 * i] * 3;
        }";
        let (kernel, input) = (session.kernel(source, types), session.buffer(&[[5_i32, 0]; 128]));
        for group in [8, 16] {
            let found =
                results(&kernel, session, range(&[64], &[group]), &[T::from(77); 64], &[&input]);
            let expected = (0..64).map(|i| T::from(if i % group == 0 { 15 } else { 77 }));
            assert_eq!(found, expected.collect::<Vec<_>>(), "{types}");
        }
    }
    on_every_device(|session| {
        check::<u8>(session, "-DT=uchar -DW=int");
        check::<i16>(session, "-DT=short -DW=int");
        check::<i32>(session, "-DT=int -DW=long");
    });
}

#[test]
fn groups_of_one_see_themselves_in_a_range_of_any_shape() {
    let source = "kernel void k(global int *o) {
        int wrong = 0;
        for (int d = 0; d < 3; d++)
            wrong += get_local_size(d) != 1 || get_enqueued_local_size(d) != 1 || get_local_id(d)
                || get_num_groups(d) != get_global_size(d) || get_group_id(d) != get_global_id(d);
        o[get_global_linear_id()] = wrong;
    }";
    on_every_device(|session| {
        let kernel = session.kernel(source, "-cl-std=CL3.0");
        for global in [&[4, 256][..], &[1, 1009], &[3, 20, 20], &[700]] {
            let (count, local) = (global.iter().product(), vec![1; global.len()]);
            let found = results(&kernel, session, range(global, &local), &vec![9; count], &[]);
            assert_eq!(found, vec![0; count], "{global:?}");
        }
    });
}

#[test]
fn a_pointer_may_be_chosen_between_struct_arguments() {
    let source = "typedef struct { int v[4]; } S;
    kernel void k(global int *o, S a, S b, int first) {
        const S *chosen = first ? &a : &b;
        o[get_group_id(0) * get_local_size(0) + get_local_id(0)] = chosen->v[2] + a.v[1];
    }";
    on_every_device(|session| {
        let kernel = session.kernel(source, "");
        for (value, first) in [(3, 1), (4, 1), (5, 0)] {
            let others: [&dyn Argument; 3] = [&[value; 4], &[-1_i32; 4], &first];
            let found = results(&kernel, session, range(&[4096], &[256]), &[0; 4096], &others);
            assert_eq!(found, [value + if first == 1 { value } else { -1 }; 4096]);
        }
    });
}

#[test]
fn a_function_may_use_an_address_that_it_gets_as_an_integer() {
    let source = "__attribute__((noinline)) int bump(uintptr_t at) { return ++*(private int *)at; }
    __attribute__((noinline)) int peek(uintptr_t at) { return *(private int *)at; }
    kernel void k(global int *o) {
        int v = get_global_id(0);
        bump((uintptr_t)&v);
        int once = peek((uintptr_t)&v);
        bump((uintptr_t)&v);
        o[get_global_id(0)] = 1000 * once + v;
    }";
    on_every_device(|session| {
        let found =
            results(&session.kernel(source, ""), session, range(&[64], &[64]), &[0; 64], &[]);
        assert_eq!(found, (0..64).map(|i| 1000 * (i + 1) + i + 2).collect::<Vec<_>>());
    });
}

#[test]
fn a_pointer_from_memory_may_reach_an_argument() {
    let source = "kernel void k(global int *sum, global volatile ulong *where, int n) {
        int i = get_global_id(0);
        where[i] = (ulong)sum;
        global const int *in = (global const int *)where[i];
        for (int t = 0; t < n; t++) sum[i] += in[i];
    }";
    on_every_device(|session| {
        let (kernel, table) = (session.kernel(source, ""), session.buffer(&[0_u64; 256]));
        let found = results(&kernel, session, range(&[256], &[64]), &[1; 256], &[&table, &5]);
        assert_eq!(found, [32; 256]);
    });
}

#[test]
fn a_vector_pointer_need_not_be_aligned_on_a_cpu() {
    let source = "kernel void k(global float *o) {
        int i = get_global_id(0);
        float own[9] = {0};
        *(float4 *)(own + 1 + (int)o[0]) = *(global float4 *)(o + 4 * i + 1);
        *(global float16 *)(o + 203 + 16 * i) = (float16)(own[4]);
    }";
    on_every_device(|session| {
        // NVIDIA's own driver faults here too.
        if info!(clGetDeviceInfo(session.device, CL_DEVICE_TYPE)) != Ok(vec![CL_DEVICE_TYPE_CPU]) {
            return;
        }
        let start: Vec<f32> = (0..900_u16).map(f32::from).collect();
        for size in [37, 1] {
            let found =
                results(&session.kernel(source, ""), session, range(&[size], &[]), &start, &[]);
            let expected: Vec<f32> = (0..16 * size).map(|at| start[at / 16 * 4 + 4]).collect();
            assert_eq!(found[203..][..16 * size], expected);
            let copy = "kernel void k(global float4 *o, global float *in) {
                o[get_global_id(0)] = *(global float4 *)(in + 4 * get_global_id(0) + 1);
            }";
            let (kernel, input) = (session.kernel(copy, ""), session.buffer(&start));
            let found = results(&kernel, session, range(&[size], &[]), &start, &[&input]);
            assert_eq!(found[..4 * size], start[1..][..4 * size]);
        }
    });
}

#[test]
fn relaxed_math_does_not_look_through_a_volatile_variable() {
    let source = "kernel void k(global float *o) {
        float sum = o[0], lost = 0;
        for (int t = 0; t < 1000; t++) {
            volatile float term = o[1] - lost, next = sum + term, taken = next - sum;
            lost = taken - term;
            sum = next;
        }
        o[0] = sum;
    }";
    on_every_device(|session| {
        let kernel = session.kernel(source, "-cl-fast-relaxed-math");
        let found = results(&kernel, session, range(&[1], &[1]), &[16_777_216.0_f32, 0.5], &[]);
        assert_eq!(found[0], 16_777_716.0);
    });
}

#[test]
fn local_memory_without_barriers_belongs_to_its_group() {
    const ITEMS: usize = 1 << 23;
    let source = "kernel void k(global int *o) {
        local int pairs[256][2];
        int i = get_global_id(0), g = get_group_id(0), slot = (get_local_id(0) + 32 * g) & 255;
        pairs[slot][0] = i;
        pairs[slot][1] = -i;
        if (g & 1) o[i] = pairs[slot][o[i]];
    }";
    let Some(session) = Session::gpu() else { return };
    let kernel = session.kernel(source, "");
    let found = results(&kernel, &session, range(&[ITEMS], &[256]), &vec![0; ITEMS], &[]);
    assert!((0..).zip(found).all(|(i, value)| value == i * (i >> 8 & 1)));
}

#[test]
fn a_sub_group_is_together_again_after_going_separate_ways() {
    let source = "#define RETRY for (int t = 0; t < 20000; t++) { \
        int v = c[l & 1]; if (atomic_cmpxchg(c + (l & 1), v, v + 1) == v) break; }
    kernel void k(global int *o, volatile global int *c) {
        int l = get_sub_group_local_id(), size = get_sub_group_size();
        RETRY
        int wrong = sub_group_shuffle_xor(l + 100, 1) != (l ^ 1) + 100;
        wrong |= (popcount(sub_group_ballot(1).x) != size) << 1;
        for (int round = 0; round < 2; round++)
            if (l < size / 2) {
                RETRY
                wrong |= (sub_group_non_uniform_reduce_add(1.f) != size / 2) << 2;
                wrong |= (sub_group_clustered_rotate(l, 1, 2) != (l ^ 1)) << 3;
            }
        if (l == 1) return;
        RETRY
        o[get_global_id(0)] = wrong | (sub_group_non_uniform_reduce_add(1) != size - 1) << 4;
    }";
    on_every_device(|session| {
        let (kernel, counters) = (session.kernel(source, "-cl-std=CL3.0"), session.buffer(&[0; 2]));
        assert_eq!(
            results(&kernel, session, range(&[1024], &[128]), &[0; 1024], &[&counters]),
            [0; 1024]
        );
    });
}

#[test]
fn the_test_of_a_loop_need_not_change() {
    let source = "kernel void k(global int *o, global const int *rows, int again) {
        int i = get_global_id(0), at = 0;
        do o[i] += rows[64 * i + at++]; while (again);
    }";
    on_every_device(|session| {
        let (kernel, rows) = (session.kernel(source, ""), session.buffer(&Vec::from_iter(0..4096)));
        let found = results(&kernel, session, range(&[64], &[64]), &[1; 64], &[&rows, &0]);
        assert_eq!(found, (0..64).map(|i| 64 * i + 1).collect::<Vec<_>>());
    });
}

#[test]
fn a_work_item_that_returns_sees_nothing_of_the_next_trip() {
    for step in ["if (*own != t) NEXT else LEAVE", "if (*own == t) LEAVE else NEXT"] {
        let source = format!(
            "#define NEXT {{ last = now; now += step; }}
            #define LEAVE {{ *own = last; return; }}
            kernel void k(global int *o, int step) {{
                int y = get_global_id(1), last = y, now = y + 1000;
                global int *own = o + 64 * y + get_global_id(0);
                for (int t = 0;; t++) {{ barrier(CLK_LOCAL_MEM_FENCE); {step} }}
            }}"
        );
        let (session, trips) = (Session::cpu(), Vec::from_iter((0..256).map(|i| i % 3)));
        let kernel = session.kernel(&source, "-w -cl-oxcl-plan=rows=1,dimension=0");
        let found = results(&kernel, &session, range(&[64, 4], &[64, 4]), &trips, &[&100]);
        assert_eq!(
            found,
            Vec::from_iter((0..256).map(|i| i / 64 + [0, 1000, 1100][i as usize % 3]))
        );
    }
}

#[test]
fn a_constant_has_one_address_in_all_kernels() {
    let source = "constant int table[] = {1, 2, 3, 4};
    constant int *global kept;
    void keep(constant int *p) { kept = p; }
    kernel void first() { keep(table + 1); }
    kernel void k(global int *o) { o[0] = *kept; o[1] = kept - table; }";
    on_every_device(|session| {
        let program = session.build(source, "-cl-std=CL2.0").unwrap();
        program.kernel("first").run(&range(&[1], &[1]), &[]).unwrap();
        assert_eq!(results(&program.kernel("k"), session, range(&[1], &[1]), &[0; 2], &[]), [2, 1]);
    });
}

#[test]
fn a_callee_may_take_all_private_memory_on_a_cpu() {
    let source = "__attribute__((noinline)) int last(int at) {
        int all[(4 << 20) - 24];
        all[at] = at + 5;
        all[at + 1] = 0;
        return all[at / 2];
    }
    kernel void k(global int *o) { o[0] = last(o[0]) + last(o[1]); }";
    in_child(&[], || assert_eq!(run(source, "", range(&[1], &[1]), &[0, 0]), [10, 0]));
}

#[test]
fn a_sub_group_may_wait_for_another_in_a_callee() {
    let source =
        "__attribute__((noinline)) void await(global atomic_int *p) { while (!atomic_load(p)); }
    kernel void k(global int *o) {
        global atomic_int *flag = (global atomic_int *)o;
        if (get_sub_group_id() == 0) await(flag); else atomic_store(flag, 1);
    }";
    in_child(&[], || {
        die_after(60);
        assert_eq!(run(source, "-cl-std=CL3.0", range(&[64], &[64]), &[0]), [1]);
    });
}

#[test]
fn a_collective_follows_a_wait_that_put_sub_groups_out_of_order() {
    let source = "kernel void k(global int *o) {
        global atomic_int *flag = (global atomic_int *)o + 64;
        if (get_sub_group_id() == 0) while (!atomic_load(flag)); else atomic_store(flag, 1);
        o[get_local_id(0)] = work_group_scan_inclusive_add(1);
    }";
    let sums = run(source, "-cl-std=CL3.0", range(&[64], &[64]), &[0; 65]);
    assert_eq!(sums[..64], Vec::from_iter(1..=64));
}

/// The specification leaves this undefined, but GPUs forgive it and programs do it.
#[test]
fn most_of_a_group_may_pass_a_barrier_by_on_its_way_out() {
    let source = "kernel void k(global int *o) {
        local int t[256];
        int l = get_local_id(0);
        if (l < 10) { t[l] = l; barrier(CLK_LOCAL_MEM_FENCE); o[l] = t[l ^ 1]; }
    }";
    let session = Session::cpu();
    let found =
        results(&session.kernel(source, ""), &session, range(&[256], &[256]), &[-1; 12], &[]);
    assert_eq!(found, [1, 0, 3, 2, 5, 4, 7, 6, 9, 8, -1, -1]);
}

#[test]
fn a_guard_that_held_for_one_launch_is_tested_in_the_next() {
    let source =
        "kernel void k(global int *o, int n) { int i = get_global_id(0); if (i < n) o[i] = 1; }";
    on_every_device(|session| {
        let kernel = session.kernel(source, "");
        for (size, n) in [(256, 256), (256, 100), (250, 300), (256, -1)] {
            let found = results(&kernel, session, range(&[size], &[]), &[0; 300], &[&n]);
            assert_eq!(found, Vec::from_iter((0..300).map(|i| i32::from(i < n.min(size as i32)))));
        }
    });
}

#[test]
fn a_clamped_id_may_be_widened_and_clamped_again() {
    let source = "kernel void k(global long *o, uint top, long most) {
        uint x = get_global_id(0);
        o[x] = min((long)min(top - x, 0x7fffffffu), most);
    }";
    on_every_device(|session| {
        let kernel = session.kernel(source, "-cl-oxcl-plan=interior=1");
        let others: [&dyn Argument; 2] = [&0x8000_0005_u32, &9_i64];
        let found = results(&kernel, session, range(&[1024], &[]), &[0_i64; 1024], &others);
        assert_eq!(found, [9; 1024]);
    });
}

#[test]
fn wide_vectors_may_loop_unevenly_in_two_dimensions() {
    let source = "kernel void k(global uint *o) {
        int y = get_global_id(1), i = 12 * y + get_global_id(0);
        uint16 v = vload16(i, o);
        for (int t = 0; t < i % 3; t++) v = v * v + v;
        if (i % 5) vstore16(v + o[16 * 240 + y], i, o);
    }";
    on_every_device(|session| {
        let (kernel, range) =
            (session.kernel(source, "-cl-oxcl-plan=width=4"), range(&[12, 20], &[]));
        let found = results(&kernel, session, range, &[1_u32; 16 * 242], &[]);
        let expected =
            (0..16 * 240).map(|at| at / 16).map(|i| if i % 5 == 0 { 1 } else { [2, 3, 7][i % 3] });
        assert_eq!(found[..16 * 240], Vec::from_iter(expected));
    });
}
