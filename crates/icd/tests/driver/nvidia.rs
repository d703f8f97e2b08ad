//! The NVIDIA device. Without a GPU, these say that they were skipped.

use std::ptr::{null, null_mut};

use crate::harness::*;

macro_rules! gpu {
    () => {
        match Session::gpu() {
            Some(session) => session,
            None => return,
        }
    };
}

fn scrambled(length: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| rng.u32(..)).collect()
}

#[test]
fn a_broken_driver_leaves_the_cpu_working() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(oxcl_system::CUDA_LIBRARY), "not a library").unwrap();
    in_child(&[("LD_LIBRARY_PATH", folder.path().to_str().unwrap())], || {
        assert!(Session::gpu().is_none());
        assert_eq!(
            run("kernel void k(global int *o) { *o += 2; }", "", range(&[1], &[]), &[5]),
            [7]
        );
    });
}

#[test]
fn pairs_of_short_numbers_keep_their_constants() {
    let session = gpu!();
    let source = "kernel void k(global uchar2 *o, global ushort2 *p, uint n) {
        *o += *o * (uchar2)((uchar)n);
        *p = max(*p + (ushort2)(1, 0), (ushort2)(3));
    }";
    let (bytes, shorts) = (session.buffer(&[6u8, 46]), session.buffer(&[8u16, 2]));
    session.kernel(source, "").run(&range(&[1], &[]), &[&bytes, &shorts, &253u32]).unwrap();
    assert_eq!((bytes.read(), shorts.read()), (vec![244, 164], vec![9, 3]));
}

#[test]
fn ranges_with_offsets_short_groups_and_too_many_blocks() {
    let session = gpu!();
    let source = "kernel void k(global uint *o) {
        size_t id = get_global_id(1) - get_global_offset(1);
        o[id * get_global_size(0) + get_global_id(0)] += get_group_id(1) * 64 + get_local_size(1) * 8 + get_local_size(0);
    }";
    let (width, height) = (5, 200_003);
    let buffer = session.buffer(&vec![0u32; width * height]);
    let range = NdRange { offset: vec![0, 5 << 32], ..range(&[width, height], &[3, 2]) };
    session.kernel(source, "-cl-std=CL3.0").run(&range, &[&buffer]).unwrap();
    let expected =
        |x, y: usize| y / 2 * 64 + if y + 1 == height { 8 } else { 16 } + if x < 3 { 3 } else { 2 };
    assert!(
        buffer
            .read()
            .into_iter()
            .zip(0..)
            .all(|(found, id)| found as usize == expected(id % width, id / width))
    );
}

#[test]
fn a_kernel_that_cannot_tell_its_groups_runs_each_item_once() {
    let session = gpu!();
    let source = "kernel void k(global uint *o) { o[get_global_id(1) * get_global_size(0) + get_global_id(0)] += get_global_id(0) + 1; }";
    for (width, height) in [(1, 1), (251, 1), (8_000_009, 1), (3, 1009), (20_011, 401)] {
        let buffer = session.buffer(&vec![0u32; width * height + 2000]);
        session.kernel(source, "").run(&range(&[width, height], &[]), &[&buffer]).unwrap();
        let expected = |id: usize| if id < width * height { id % width + 1 } else { 0 };
        assert!(
            buffer.read().into_iter().zip(0..).all(|(found, id)| found as usize == expected(id)),
            "{width} x {height}"
        );
    }
}

/// The range is large enough for each block to run several groups, and its end splits one such block.
#[test]
fn groups_that_share_a_block_keep_their_own_local_memory() {
    let session = gpu!();
    let source =
        "kernel void k(int n, global const uint *in, global uint *out, local uint *given) {
        local uint own[64];
        int i = get_global_id(0), me = get_local_id(0);
        own[me] = i < n ? in[i] : 0;
        given[me] = get_group_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < n) out[i] = own[63 - me] + given[(me + 1) % 64] + get_num_groups(0);
    }";
    let (groups, n) = (200_003, 200_001 * 64 + 7);
    let values = scrambled(n);
    let (input, output) = (session.buffer(&values), session.buffer(&vec![0u32; n]));
    session
        .kernel(source, "")
        .run(&range(&[groups * 64], &[64]), &[&(n as i32), &input, &output, &Local(256)])
        .unwrap();
    let expected =
        |i: usize| values.get(i ^ 63).unwrap_or(&0).wrapping_add((i / 64 + groups) as u32);
    assert!(output.read().into_iter().zip(0..).all(|(found, i)| found == expected(i)));
}

#[test]
fn loops_over_the_grid_end_where_they_should() {
    let session = gpu!();
    let source = "kernel void k(int n, global const uint *in, global uint *out) {
        uint hash = 0;
        for (int i = get_global_id(0); i < n; i += get_global_size(0)) hash = hash * 31 + in[i];
        out[get_global_id(0)] = hash;
    }";
    let (kernel, output) = (session.kernel(source, ""), session.buffer(&[0u32; 96]));
    for n in [1, 96, 300, 384, 385, 1000] {
        let values = scrambled(n);
        kernel
            .run(&range(&[96], &[32]), &[&(n as i32), &session.buffer(&values), &output])
            .unwrap();
        let hash = |id| {
            values
                .iter()
                .skip(id)
                .step_by(96)
                .fold(0u32, |hash, &value| hash.wrapping_mul(31).wrapping_add(value))
        };
        assert_eq!(output.read(), (0..96).map(hash).collect::<Vec<_>>());
    }
}

#[test]
fn one_buffer_may_be_two_arguments() {
    let session = gpu!();
    let kernel = session
        .kernel("kernel void k(global int *a, global const int *b) { *a = 5; a[1] = *b; }", "");
    let (first, second) = (session.buffer(&[0, 0]), session.buffer(&[9, 9]));
    for (source, expected) in [(&second, 9), (&first, 5), (&second, 9)] {
        kernel.run(&range(&[1], &[1]), &[&first, source]).unwrap();
        assert_eq!(first.read(), [5, expected]);
    }
    kernel.run(&range(&[1], &[1]), &[&second, &second]).unwrap();
    assert_eq!(second.read(), [5, 5]);
}

#[test]
fn all_of_local_memory_is_usable() {
    let session = gpu!();
    let bytes: Vec<usize> =
        info!(clGetDeviceInfo(session.device, CL_DEVICE_LOCAL_MEM_SIZE)).unwrap();
    let words = bytes[0] / 8;
    let source = "kernel void k(global uint *o, local uint *given) {
        local uint own[WORDS];
        for (int i = get_local_id(0); i < WORDS; i += 1024) own[i] = i, given[i] = 2 * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        o[get_local_id(0)] = own[WORDS - 1 - get_local_id(0)] + given[WORDS - 1];
    }";
    let buffer = session.buffer(&[0u32; 1024]);
    session
        .kernel(source, &format!("-DWORDS={words}"))
        .run(&range(&[1024], &[1024]), &[&buffer, &Local(4 * words)])
        .unwrap();
    assert!(
        buffer
            .read()
            .into_iter()
            .zip(0..)
            .all(|(found, id)| found as usize == 3 * (words - 1) - id)
    );
}

#[test]
fn local_arguments_may_take_all_that_the_kernel_is_said_to_leave() {
    let session = gpu!();
    let total: Vec<usize> =
        info!(clGetDeviceInfo(session.device, CL_DEVICE_LOCAL_MEM_SIZE)).unwrap();
    for seven in ["own[0]", "work_group_reduce_max(me ? 0 : 7)", "(a ? 7 : 0)"] {
        let source = format!(
            "kernel void k(global int *o, local char *a, local char *b, int n) {{
                local char own[3];
                int me = get_local_id(0);
                own[me % 3] = 7, a[me % 5] = 1, b[n - 1 - me] = 2;
                barrier(CLK_LOCAL_MEM_FENCE);
                o[me] = {seven} + a[4] + b[n - 1 - (me ^ 1)];
            }}"
        );
        let (kernel, out) = (session.kernel(&source, "-cl-std=CL3.0"), session.buffer(&[0; 64]));
        let used: Vec<usize> = info!(clGetKernelWorkGroupInfo(
            kernel.handle,
            session.device,
            CL_KERNEL_LOCAL_MEM_SIZE
        ))
        .unwrap();
        let rest = total[0] - used[0] - 5;
        kernel.run(&range(&[64], &[64]), &[&out, &Local(5), &Local(rest), &(rest as i32)]).unwrap();
        assert_eq!(out.read(), [10; 64]);
    }
}

#[test]
fn a_million_lines_of_printf_all_arrive() {
    let _present = gpu!();
    let output = in_child(&[], || {
        let source = r#"kernel void k() { printf("@%d\n", (int)get_global_id(0)); }"#;
        gpu!().kernel(source, "").run(&range(&[1 << 20], &[]), &[]).unwrap();
    });
    assert_eq!(output.unwrap().stdout.iter().filter(|byte| **byte == b'@').count(), 1 << 20);
}

/// `cuMemcpy` finds out by itself where an address leads, as other CUDA libraries do.
#[test]
fn cuda_sees_what_the_host_wrote_to_mapped_svm() {
    let session = gpu!();
    let (queue, svm) = (session.queue, cl!(clSVMAlloc(session.context, 0, 4096, 0)));
    checked(cl!(clEnqueueSVMMemFill(
        queue,
        svm,
        [1].as_ptr().cast(),
        4,
        4096,
        0,
        null(),
        null_mut()
    )))
    .unwrap();
    checked(cl!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, svm, 4096, 0, null(), null_mut())))
        .unwrap();
    let (mut found, mut context) = ([0_i32; 2], 0_usize);
    // SAFETY: the memory is mapped, and the driver's functions have these types.
    unsafe {
        *svm.cast::<i32>() = 2;
        let cuda = libloading::Library::new(oxcl_system::CUDA_LIBRARY).unwrap();
        let call = |name: &str, a: usize, b: usize, c: usize| {
            let function =
                cuda.get::<unsafe extern "C" fn(usize, usize, usize) -> i32>(name.as_bytes());
            assert_eq!(function.unwrap()(a, b, c), 0, "{name}");
        };
        call("cuCtxCreate_v2", &raw mut context as usize, 0, 0);
        call("cuMemcpy", found.as_mut_ptr() as usize, svm as usize, 8);
        call("cuCtxDestroy_v2", context, 0, 0);
    }
    assert_eq!(found, [2, 1]);
}

#[test]
fn inline_ptx_runs_and_a_mistake_in_it_fails_the_build() {
    let session = gpu!();
    let source = |text| {
        format!(
            r#"kernel void k(global uint *o) {{ asm("{text} %0, %%laneid;" : "=r"(o[get_global_id(0)])); }}"#
        )
    };
    let buffer = session.buffer(&[0u32; 64]);
    session
        .kernel(&source("mov.u32"), "-cl-nv-opt-level=2")
        .run(&range(&[64], &[64]), &[&buffer])
        .unwrap();
    assert_eq!(buffer.read(), (0..64).map(|id| id % 32).collect::<Vec<_>>());
    let log = session.build(source("muv.u32"), "").err().unwrap();
    assert!(log.contains("muv"), "{log}");
}

#[test]
fn large_pageable_boxes_cross_intact() {
    let session = gpu!();
    let values = scrambled(9_000_001);
    let buffer = session.buffer(&values);
    assert!(buffer.read() == values);
    let (origin, region, pitches) = ([8, 3, 1], [4000, 700, 5], [4400, 4400 * 1000]);
    let mut found = vec![0u32; 1000 * 700 * 5];
    let start = found.as_mut_ptr().cast();
    let (queue, zero) = (session.queue, [0; 3]);
    checked(cl!(clEnqueueReadBufferRect(
        queue,
        buffer.handle,
        CL_TRUE,
        origin.as_ptr(),
        zero.as_ptr(),
        region.as_ptr(),
        pitches[0],
        pitches[1],
        0,
        0,
        start,
        0,
        null(),
        null_mut()
    )))
    .unwrap();
    let expected = |i: usize| {
        values[2 + i % 1000 + (3 + i / 1000 % 700) * 1100 + (1 + i / 700_000) * 1_100_000]
    };
    assert!(found.into_iter().zip(0..).all(|(found, i)| found == expected(i)));
}

#[test]
fn buffers_migrate_between_the_gpu_and_the_cpu() {
    let sessions = Session::sharing([gpu!().device, Session::cpu().device]);
    let buffer = sessions[0].buffer(&[1u32; 1000]);
    for session in sessions.iter().cycle().take(5) {
        session
            .kernel("kernel void k(global uint *o) { o[get_global_id(0)] *= 3; }", "")
            .run(&range(&[1000], &[]), &[&buffer])
            .unwrap();
    }
    assert_eq!(buffer.read(), [243; 1000]);
}

#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    let session = gpu!();
    let size: Vec<usize> =
        info!(clGetDeviceInfo(session.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)).unwrap();
    let kernel = session.kernel("kernel void k(global int *o) { *o = 1; }", "");
    let mut held = Vec::new();
    let outcome = (0..3).try_for_each(|_| {
        let buffer =
            *held.push_mut(create!(clCreateBuffer(session.context, 0, size[0], null_mut()))?);
        kernel.run(&range(&[1], &[1]), &[&Handle(buffer)])
    });
    assert_eq!(outcome, Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    held.into_iter().try_for_each(|buffer| checked(cl!(clReleaseMemObject(buffer)))).unwrap();
    let buffer = session.buffer(&[0]);
    kernel.run(&range(&[1], &[1]), &[&buffer]).unwrap();
    assert_eq!(buffer.read(), [1]);
}

#[test]
fn a_faulting_kernel_is_an_error_with_a_message() {
    let _present = gpu!();
    let output = in_child(&[("OXCL_LOG", "1")], || {
        let session = gpu!();
        let kernel = session.kernel("kernel void k(global int *o) { o[1] = 1; }", "");
        assert_eq!(
            kernel.run(&range(&[1], &[1]), &[&Handle(null_mut())]),
            Err(CL_OUT_OF_RESOURCES)
        );
    });
    assert!(String::from_utf8_lossy(&output.unwrap().stderr).contains("illegal memory access"));
}

/// The passes move the division out of its branch, and nothing may conclude that `id` is never 0.
#[test]
fn a_division_that_never_runs_implies_nothing() {
    let session = gpu!();
    let source = "kernel void k(global int *o, int rounds) {
        int id = get_global_id(0), sum = 0;
        for (int i = 0; i < rounds; i++) {
            if (o[2] == 0) { if (id) sum += o[3]; } else sum += 1 % id;
            o[id] = sum;
        }
    }";
    let buffer = session.buffer(&[9, 9, 0, 5]);
    session.kernel(source, "").run(&range(&[2], &[2]), &[&buffer, &3]).unwrap();
    assert_eq!(buffer.read(), [0, 15, 0, 5]);
}

#[test]
fn sixteen_bit_results_wrap_and_keep_their_high_halves() {
    let session = gpu!();
    let source = "kernel void k(global long *o, global const char *c, global uchar *high) {
        short s = o[0];
        o[1] = (short)abs(s), o[2] = (short)-s, *high = 1 ^ min((int)(uchar)c[0], (int)c[1]) >> 16;
    }";
    let (out, high) = (session.buffer(&[0x8000_i64, 0, 0]), session.buffer(&[0u8]));
    session
        .kernel(source, "")
        .run(&range(&[1], &[]), &[&out, &session.buffer(&[5i8, 94]), &high])
        .unwrap();
    assert_eq!((out.read(), high.read()), (vec![0x8000, -0x8000, -0x8000], vec![1]));
}

/// `seen` has no value until the loop's second trip.
#[test]
fn a_value_loaded_in_a_loop_outlasts_a_store() {
    let session = gpu!();
    let source = "void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
    kernel void k(global uint *out) {
        local uint cell[11];
        cell[0] = 1;
        meet(), meet();
        uint seen = cell[0];
        meet();
        cell[0] = get_global_id(0) ? out[2] : 7;
        meet();
        out[get_global_id(0)] = seen;
    }";
    let out = session.buffer(&[0u32, 0, 9]);
    session.kernel(source, "-cl-oxcl-budget=0").run(&range(&[2], &[1]), &[&out]).unwrap();
    assert_eq!(out.read(), [1, 1, 9]);
}

/// The sizes leave a part of a thread's rows and columns outside, and only some allow wide loads.
#[test]
fn matrix_products_are_right_at_their_edges() {
    let session = gpu!();
    let plain = "kernel void k(global const uint *a, global const uint *b, global uint *c, int n, int depth) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < n && y < n) for (int i = 0; i < depth; i++) c[y * n + x] += a[y * depth + i] * b[i * n + x];
    }";
    let tiled = "kernel void k(global const uint *a, global const uint *b, global uint *c, int n, int depth) {
        local uint left[16][16], right[16][16];
        int x = get_global_id(0), y = get_global_id(1), u = get_local_id(0), v = get_local_id(1);
        uint sum = 0;
        for (int i = 0; i < depth; i += 16) {
            left[v][u] = y < n && i + u < depth ? a[y * depth + i + u] : 0;
            right[v][u] = b[min(i + v, depth - 1) * n + min(x, n - 1)];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int t = 0; t < 16; t++) sum += left[v][t] * right[t][u];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (x < n && y < n) c[y * n + x] += sum;
    }";
    for source in [plain, tiled] {
        let kernel = session.kernel(source, "");
        for (n, depth) in [(67, 301), (517, 140), (2003, 44), (2048, 37)] {
            let (a, b) = (scrambled(n * depth), scrambled(n * depth + 1));
            let (c, side) = (session.buffer(&vec![7u32; n * n]), n.next_multiple_of(16));
            let arguments: [&dyn Argument; _] =
                [&session.buffer(&a), &session.buffer(&b), &c, &(n as i32), &(depth as i32)];
            kernel.run(&range(&[side, side], &[16, 16]), &arguments).unwrap();
            let is_looked_at =
                |&(_, at): &(u32, usize)| at % 11 == 0 || at % n > n - 9 || at / n > n - 9;
            for (found, at) in c.read().into_iter().zip(0..).filter(is_looked_at) {
                let terms =
                    (0..depth).map(|i| a[at / n * depth + i].wrapping_mul(b[i * n + at % n]));
                assert_eq!(found, terms.fold(7, u32::wrapping_add), "element {at} of {n} x {n}");
            }
        }
    }
}

#[test]
fn a_value_that_was_built_in_may_change() {
    let session = gpu!();
    let source = "kernel void k(global uint *o, int count, uint divisor) {
        uint sum = 0;
        for (int i = 0; i < count; i++) sum += (i + 100) / divisor;
        *o = sum;
    }";
    let (kernel, out) = (session.kernel(source, ""), session.buffer(&[0u32]));
    for (count, divisor) in [(3, 7), (3, 7), (3, 9), (4, 9), (300, 9), (3, 7u32)] {
        kernel.run(&range(&[1], &[]), &[&out, &count, &divisor]).unwrap();
        assert_eq!(out.read(), [(0..count).map(|i: u32| (i + 100) / divisor).sum::<u32>()]);
    }
}

#[test]
fn a_process_may_exit_while_kernels_are_assembled() {
    drop(gpu!());
    for (count, pause) in [(1, 10), (1, 25), (12, 0), (12, 10), (12, 25)] {
        in_child(&[("OXCL_CACHE", "0"), ("CUDA_CACHE_DISABLE", "1")], || {
            let session = gpu!();
            let define = |n| {
                format!(
                    "kernel void k{n}(global float *o) {{ *o = tan(*o) + lgamma(*o + {n}); }}\n"
                )
            };
            let program = session.build((0..count).map(define).collect::<String>(), "").unwrap();
            let out = session.buffer(&[1.0f32]);
            for n in 0..count {
                let kernel = program.kernel(&format!("k{n}"));
                kernel.set(&[&out]).unwrap();
                checked(cl!(clEnqueueTask(session.queue, kernel.handle, 0, null(), null_mut())))
                    .unwrap();
            }
            cl!(clFlush(session.queue));
            std::thread::sleep(std::time::Duration::from_millis(pause));
            std::process::exit(0);
        });
    }
}

/// All but the first are built while they wait, and each is launched again with another value built in.
#[test]
fn a_chain_of_new_kernels_runs_in_order() {
    let session = gpu!();
    let define = |n| {
        format!("kernel void k{n}(global uint *o, uint d) {{ *o = *o * 31 + 1000 * {n} / d; }}\n")
    };
    let program = session.build((0..20).map(define).collect::<String>(), "").unwrap();
    let kernels: Vec<_> = (0..20).map(|n| program.kernel(&format!("k{n}"))).collect();
    let (out, mut expected) = (session.buffer(&[1u32]), 1u32);
    for divisor in [7, 9u32] {
        for (n, kernel) in (0..).zip(&kernels) {
            kernel.set(&[&out, &divisor]).unwrap();
            let queue = session.queue;
            checked(cl!(clEnqueueNDRangeKernel(
                queue,
                kernel.handle,
                1,
                null(),
                &1,
                null(),
                0,
                null(),
                null_mut()
            )))
            .unwrap();
            expected = expected.wrapping_mul(31).wrapping_add(1000 * n / divisor);
        }
    }
    assert_eq!(out.read(), [expected]);
}

/// Long enough for graphs to be made and used again, with other arguments and sizes each time.
#[test]
fn chains_of_short_kernels_run_in_order_and_end_their_events() {
    let [session, other] = Session::sharing([gpu!().device; 2]);
    let program = session.build(
        "kernel void k(global uint *o, uint n) { o[get_global_id(0)] += n; }
         kernel void times(global uint *o, uint n) { o[get_global_id(0)] *= n; }",
        "",
    );
    let kernels = ["k", "times"].map(|name| program.as_ref().unwrap().kernel(name));
    let (buffer, mut expected) = (session.buffer(&[0u32; 900]), [0u32; 900]);
    for length in [50, 3001, 29, 700, 701, 702_u32] {
        let mut event = null_mut();
        for step in 0..length {
            let (multiplies, n, size) =
                (step % 3 == 0, 2 * (step + length) + 1, 900 - step as usize % 500);
            let kernel = &kernels[usize::from(multiplies)];
            kernel.set(&[&buffer, &n]).unwrap();
            let wanted = if step + 1 == length { &raw mut event } else { null_mut() };
            let queue = session.queue;
            checked(cl!(clEnqueueNDRangeKernel(
                queue,
                kernel.handle,
                1,
                null(),
                &size,
                null(),
                0,
                null(),
                wanted
            )))
            .unwrap();
            for value in &mut expected[..size] {
                *value = if multiplies { value.wrapping_mul(n) } else { value.wrapping_add(n) };
            }
        }
        // Nothing has flushed the first queue.
        let mut found = [0u32; 900];
        let start = found.as_mut_ptr().cast();
        checked(cl!(clEnqueueReadBuffer(
            other.queue,
            buffer.handle,
            CL_TRUE,
            0,
            3600,
            start,
            1,
            &event,
            null_mut()
        )))
        .unwrap();
        assert_eq!(found, expected);
        checked(cl!(clReleaseEvent(event))).unwrap();
    }
}

#[test]
fn a_small_map_of_a_large_buffer_touches_little_of_the_host() {
    let _present = gpu!();
    in_child(&[], || {
        let session = gpu!();
        let resident = || -> usize {
            std::fs::read_to_string("/proc/self/statm")
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap()
                .parse()
                .unwrap()
        };
        let (queue, buffer) = (
            session.queue,
            create!(clCreateBuffer(session.context, 0, 1 << 30, null_mut())).unwrap(),
        );
        let kernel = session
            .kernel("kernel void k(global int *o) { o[0] = o[1 << 20] * 3; o[1 << 20] = 5; }", "");
        kernel.run(&range(&[1], &[]), &[&Handle(buffer)]).unwrap();
        let before = resident();
        let add_one = |offset: usize| {
            let flags = CL_MAP_READ | CL_MAP_WRITE;
            let word = create!(clEnqueueMapBuffer(
                queue,
                buffer,
                CL_TRUE,
                flags,
                offset,
                4,
                0,
                null(),
                null_mut()
            ))
            .unwrap();
            // SAFETY: it is mapped.
            let found = unsafe { word.cast::<i32>().replace(*word.cast::<i32>() + 1) };
            checked(cl!(clEnqueueUnmapMemObject(queue, buffer, word, 0, null(), null_mut())))
                .unwrap();
            found
        };
        assert_eq!(add_one(4 << 20), 5);
        kernel.run(&range(&[1], &[]), &[&Handle(buffer)]).unwrap();
        assert_eq!(add_one(0), 18);
        assert!(resident() < before + (64 << 20) / 4096);
    });
}
