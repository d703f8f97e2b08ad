//! Launches on the CPU device: tiling, versions of code, printf, pipes and device-side enqueue.

use std::ptr::null;

use crate::harness::*;

const CL3: &str = "-cl-std=CL3.0";

#[test]
fn every_work_item_runs_once_however_the_range_is_tiled() {
    let session = Session::cpu();
    let kernel = session.kernel(
        "kernel void k(global int *o) { o[get_global_linear_id()] += get_global_id(1); }",
        CL3,
    );
    for global in [[1, 1, 1], [10_007, 1, 1], [3, 301, 2], [1, 5, 99], [129, 7, 3]] {
        let items = global.iter().product();
        let out = session.buffer(&vec![0_i32; items + 1]);
        kernel.run(&NdRange { offset: vec![9, 1, 2], ..range(&global, &[]) }, &[&out]).unwrap();
        let rows = (0..items).map(|item| 1 + (item / global[0] % global[1]) as i32);
        assert_eq!(out.read(), rows.chain([0]).collect::<Vec<_>>(), "{global:?}");
    }
}

#[test]
fn a_local_size_that_keeps_changing_stays_right_with_short_groups() {
    let session = Session::cpu();
    let source = "kernel void k(global int *o, local int *l) {
        l[get_local_id(0)] = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        o[get_global_id(0)] = l[get_local_size(0) - 1] + 1000 * get_enqueued_local_size(0);
    }";
    let (kernel, out) = (session.kernel(source, CL3), session.buffer(&[0_i32; 50]));
    for size in [1, 2, 3, 5, 7, 16, 17, 33, 50, 3] {
        kernel.run(&range(&[50], &[size]), &[&out, &Local(4 * size)]).unwrap();
        let wanted =
            (0..50).map(|item| ((item / size * size + size).min(50) - 1 + 1000 * size) as i32);
        assert_eq!(out.read(), wanted.collect::<Vec<_>>(), "{size}");
    }
}

#[test]
fn code_made_for_distinct_buffers_is_not_used_for_one() {
    let session = Session::cpu();
    let kernel = session
        .kernel("kernel void k(global int *a, global int *b) { *a = 1; *b = 2; a[1] = *a; }", "");
    let [first, second] = [(); 2].map(|()| session.buffer(&[0_i32; 2]));
    kernel.run(&range(&[1], &[]), &[&first, &second]).unwrap();
    kernel.run(&range(&[1], &[]), &[&second, &second]).unwrap();
    assert_eq!([first.read(), second.read()], [[1, 1], [2, 2]]);
}

#[test]
fn printf_takes_vectors_and_strings_chosen_at_run_time() {
    let source = r#"kernel void k(global int *o) {
        int g = get_global_id(0);
        if (g % 7 == 3) o[g] = printf(g < 5 ? "<%s %v2hhd %.1v3hlf %ld>\n" : "<%5s|%v2hhx>\n",
            g & 1 ? "odd" : "even", (char2)(-g, g), (float3)(0.5f * g), -1L << 40);
    }"#;
    let print = || assert_eq!(run(source, "", range(&[16], &[]), &[7_i32; 16])[2..4], [7, 0]);
    let Some(output) = in_child(&[], print) else { return };
    let text = String::from_utf8(output.stdout).unwrap();
    let mut lines: Vec<_> =
        text.lines().filter_map(|line| Some(&line[line.find('<')?..])).collect();
    lines.sort_unstable();
    assert_eq!(lines, ["< even|f6,a>", "<odd -3,3 1.5,1.5,1.5 -1099511627776>"]);
}

#[test]
fn a_pipe_keeps_reservations_in_order_across_its_end() {
    let source = "kernel void put(write_only pipe int p, int base) {
        reserve_id_t id = work_group_reserve_write_pipe(p, get_local_size(0));
        int value = base + get_local_id(0);
        if (!is_valid_reserve_id(id)) return;
        write_pipe(p, id, get_local_id(0), &value);
        work_group_commit_write_pipe(p, id);
    }
    kernel void take(read_only pipe int p, global int *o) {
        o[0] = get_pipe_num_packets(p);
        for (int i = 1; i < 8; i++) if (read_pipe(p, o + i) != 0) o[i] = -1;
    }";
    let session = Session::cpu();
    let program = session.build(source, CL3).unwrap();
    let pipe = Handle(create!(clCreatePipe(session.context, 0, 4, 7, null())).unwrap());
    let out = session.buffer(&[0_i32; 8]);
    for base in [10, 20] {
        program.kernel("put").run(&range(&[10], &[5]), &[&pipe, &base]).unwrap();
        program.kernel("take").run(&range(&[1], &[]), &[&pipe, &out]).unwrap();
        assert_eq!(out.read(), [5, base, base + 1, base + 2, base + 3, base + 4, -1, -1]);
    }
    cl!(clReleaseMemObject(pipe.0));
}

#[test]
fn enqueued_blocks_recurse_capture_and_wait_for_events() {
    let source = "void count_down(global int *o, int left) {
        o[0] += left;
        if (left > 0) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1),
            ^{ count_down(o, left - 1); });
    }
    kernel void k(global int *o) {
        queue_t q = get_default_queue();
        clk_event_t gate = create_user_event();
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1, 4, 2), 1, &gate, NULL, ^(local void *memory) {
            local int *l = memory;
            l[get_local_id(0)] = o[0] + get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            o[get_global_id(0)] = l[1 - get_local_id(0)];
        }, 8u);
        clk_event_t counted;
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 0, NULL, &counted, ^{ count_down(o, 100); });
        enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &counted, NULL, ^{
            set_user_event_status(gate, CL_COMPLETE);
            release_event(gate);
        });
        release_event(counted);
        o[5] = enqueue_kernel(CLK_NULL_QUEUE, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{});
    }";
    let session = Session::cpu();
    let flags =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
    let properties = [CL_QUEUE_PROPERTIES.into(), flags, 0];
    let queue = create!(clCreateCommandQueueWithProperties(
        session.context,
        session.device,
        properties.as_ptr()
    ));
    let out = session.buffer(&[0_i32; 6]);
    session.kernel(source, CL3).run(&range(&[1], &[]), &[&out]).unwrap();
    assert_eq!(out.read(), [5050, 5052, 5051, 5054, 5053, -101]);
    cl!(clReleaseCommandQueue(queue.unwrap()));
}

#[test]
fn additions_from_every_thread_reach_a_buffer_that_is_only_added_to() {
    const ITEMS: usize = 1 << 17;
    let session = Session::cpu();
    let source =
        "kernel void k(global int *bins, global long *sum, global int *seen, global int *last) {
        int g = get_global_id(0);
        atomic_add(bins + g % 3, 2);
        atomic_dec(bins + 2);
        atom_add(sum, (long)g << 8);
        if (atomic_inc(seen) == get_global_size(0) - 1) *last = 1;
    }";
    let (kernel, sum) = (session.kernel(source, ""), session.buffer(&[5_i64]));
    let [bins, seen, last] = [[100; 3], [0; 3], [0; 3]].map(|start| session.buffer::<i32>(&start));
    kernel.run(&range(&[ITEMS], &[]), &[&bins, &sum, &seen, &last]).unwrap();
    let (items, third) = (ITEMS as i32, 100 + ITEMS as i32 / 3 * 2);
    assert_eq!(bins.read(), [third + 2, third + 2, third - items]);
    assert_eq!(sum.read(), [5 + ((0..ITEMS as i64).sum::<i64>() << 8)]);
    assert_eq!([seen.read()[0], last.read()[0]], [items, 1]);

    // With one buffer for both, the kernel reads what it adds.
    let both = session.buffer(&[0_i32; 3]);
    kernel.run(&range(&[ITEMS], &[]), &[&both, &sum, &both, &last]).unwrap();
    assert_eq!(both.read(), [third - 98 + items, third - 98, third - 100 - items]);
}

#[test]
fn few_work_items_that_add_for_long_get_sums_of_their_own() {
    let output =
        in_child(&[("OXCL_LOG", "trace"), ("OXCL_CACHE", "0"), ("OXCL_THREADS", "2")], || {
            let session = Session::cpu();
            let source = "kernel void k(global uint *bins) {
            for (uint i = 0; i < 1 << 22; i++) atomic_add(bins + i % 4, get_group_id(0) + i % 4);
        }";
            let (kernel, bins) = (session.kernel(source, ""), session.buffer(&[0u32; 4]));
            for launches in 1..=3 {
                kernel.run(&range(&[4], &[1]), &[&bins]).unwrap();
                assert_eq!(bins.read(), [6, 10, 14, 18].map(|sum| (launches * sum) << 20));
            }
        });
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(log.contains("applied ReductionPrivatization"), "{log}");
}
