//! Atomics, async copies, address-space casts and clocks.

use crate::harness::*;

const OPTIONS: &str = "-cl-std=CL3.0";

#[test]
fn float_atomics_lose_no_update() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global double *out) {
            local atomic_half sum;
            local atomic_float least;
            int i = get_global_id(0);
            if (get_local_id(0) == 0) { atomic_init(&sum, (half)0); atomic_store(&least, NAN); }
            barrier(CLK_LOCAL_MEM_FENCE);
            atomic_fetch_sub_explicit(&sum, (half)0.5f, memory_order_relaxed);
            atomic_fetch_min(&least, 3.0f - i);
            barrier(CLK_LOCAL_MEM_FENCE);
            global atomic_double *results = (global atomic_double *)out;
            atomic_fetch_add(results, (double)atomic_load(&sum));
            atomic_fetch_min(results + 1, (double)atomic_load(&least));
            atomic_fetch_max_explicit(results + 2, i == 7 ? NAN : 1.0 * i, memory_order_acq_rel, memory_scope_device);
        }";
    assert_eq!(
        run(source, OPTIONS, range(&[1100], &[11]), &[0.0f64; 3]),
        [-6050.0, -1096.0, 1099.0]
    );
}

#[test]
fn integer_atomics_respect_signs_and_report_the_old_value() {
    let source = "
        kernel void k(global int *out) {
            int i = get_global_id(0);
            atomic_min(out, i - 50);
            atomic_max((global uint *)out + 1, (uint)(i - 50));
            atomic_add(out + 3, atomic_dec(out + 2));
            int seen = -1;
            while (!atomic_compare_exchange_weak((global atomic_int *)out + 4, &seen, seen + 2)) {}
            if (!atomic_flag_test_and_set((global atomic_flag *)out + 5)) atomic_inc(out + 6);
        }";
    assert_eq!(
        run(source, OPTIONS, range(&[100], &[20]), &[0; 7]),
        [-50, -1, -100, -4950, 200, 1, 1]
    );
}

#[test]
fn async_copies_treat_three_lanes_as_four() {
    let source = "
        kernel void k(global short3 *data) {
            local short3 tile[10];
            event_t event = async_work_group_strided_copy(tile, data, 10, 2, 0);
            wait_group_events(1, &event);
            event = async_work_group_copy(data + 20, tile, 9, 0);
            wait_group_events(1, &event);
        }";
    let before: Vec<i16> = (0..120).collect();
    let mut expected = before.clone();
    for index in 0..9 {
        expected.copy_within(8 * index..8 * index + 4, 80 + 4 * index);
    }
    assert_eq!(run(source, OPTIONS, range(&[3, 2], &[3, 2]), &before), expected);
}

#[test]
fn a_generic_pointer_knows_its_space() {
    let source = "
        kernel void k(global int *out) {
            local int shared;
            int own, i = get_global_id(0);
            int *choices[] = {out, &shared, &own}, *p = choices[out[i]];
            out[i] = (to_global(p) == out) + 2 * (to_local(p) == &shared) + 4 * (to_private(p) == &own)
                + 10 * (!to_global(p) + !to_local(p) + !to_private(p)) + 100 * (get_fence(p) == CLK_LOCAL_MEM_FENCE);
        }";
    assert_eq!(run(source, OPTIONS, range(&[5], &[5]), &[0, 1, 2, 1, 0]), [21, 122, 24, 122, 21]);
}

#[test]
fn clocks_do_not_run_backwards() {
    let source = "
        kernel void k(global ulong *out) {
            out[0] = clock_read_device();
            out[1] = as_ulong(clock_read_hilo_work_group());
            out[2] = clock_read_sub_group();
        }";
    let ticks = run(source, OPTIONS, range(&[1], &[1]), &[0u64; 3]);
    assert!(ticks[0] > 0 && ticks.is_sorted(), "{ticks:?}");
}
