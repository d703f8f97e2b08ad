//! Sub-groups of a required size, Intel's functions on them, and their independent progress.

use std::ptr::{null, null_mut};

use crate::harness::*;

const SIZE: &str = "__attribute__((intel_reqd_sub_group_size(SIZE)))";

fn sizes(session: &Session) -> Vec<usize> {
    info!(clGetDeviceInfo(session.device, CL_DEVICE_SUB_GROUP_SIZES_INTEL)).unwrap()
}

#[test]
fn a_kernel_gets_the_size_that_it_requires() {
    let source = format!(
        "{SIZE} kernel void k(global int4 *o) {{
            int i = get_global_id(0), n = get_sub_group_size();
            o[i] = (int4)(sub_group_scan_inclusive_add(i), sub_group_shuffle(i, n - 1),
                          work_group_scan_exclusive_add(1), 100 * get_num_sub_groups() + sub_group_reduce_add(1.f));
        }}
        {SIZE} kernel void sizes(global int4 *o) {{ o[get_global_id(0)] = get_max_sub_group_size(); }}"
    );
    on_every_device(|session| {
        for size in sizes(session) {
            let program = session.build(&source, &format!("-cl-std=CL3.0 -DSIZE={size}")).unwrap();
            let (kernel, out) = (program.kernel("k"), session.buffer(&[[0_u32; 4]; 100]));
            kernel.run(&range(&[100], &[100]), &[&out]).unwrap();
            let expected = (0..100).map(|i: usize| {
                let (first, end) = (i - i % size, (i - i % size + size).min(100));
                [(first..=i).sum(), end - 1, i, 100 * 100_usize.div_ceil(size) + end - first]
                    .map(|n| n as u32)
            });
            assert_eq!(out.read(), expected.collect::<Vec<_>>(), "{size}");
            program.kernel("sizes").run(&range(&[100], &[50]), &[&out]).unwrap();
            assert_eq!(out.read(), [[size as u32; 4]; 100]);
            for query in
                [CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE]
            {
                let local = std::ptr::from_ref(&100_usize).cast();
                let answer =
                    info!(clGetKernelSubGroupInfo(kernel.handle, session.device, query, 8, local));
                assert_eq!(answer, Ok(vec![size]));
            }
        }
        let log = session.build(&source, "-cl-std=CL3.0 -DSIZE=24").err().unwrap();
        assert!(log.contains("sub-groups of 24"), "{log}");
    });
}

#[test]
fn intels_shuffles_and_blocks_move_what_the_extension_says() {
    let source = format!(
        "{SIZE} kernel void k(global uint *o, global const uint *in, read_only image2d_t from, write_only image2d_t to) {{
            uint l = get_sub_group_local_id();
            uint2 rows = intel_sub_group_block_read2(in + 1);
            intel_sub_group_block_write8(o, (uint8)(
                intel_sub_group_shuffle_down(rows.x, rows.y, l % 3),
                intel_sub_group_shuffle_up(rows.x, rows.y, 2),
                intel_sub_group_shuffle_xor(rows, 1),
                intel_sub_group_block_read_us((global const ushort *)in),
                intel_sub_group_reduce_add((uchar)1),
                intel_sub_group_block_read2(from, (int2)(-4, 2))));
            intel_sub_group_block_write2(to, (int2)(4, -1), rows);
        }}"
    );
    on_every_device(|session| {
        let size = *sizes(session).iter().find(|&&size| size >= 16).unwrap() as u32;
        let format = cl_image_format {
            image_channel_order: CL_R,
            image_channel_data_type: CL_UNSIGNED_INT32,
        };
        let mut texels: Vec<u32> = (100..130).collect();
        let [from, to] = [(); 2].map(|()| {
            let start = texels.as_mut_ptr().cast();
            create!(clCreateImage2D(
                session.context,
                CL_MEM_COPY_HOST_PTR,
                &format,
                10,
                3,
                0,
                start
            ))
            .unwrap()
        });
        let (out, input) = (
            session.buffer(&vec![0_u32; 8 * size as usize]),
            session.buffer(&(0..99).collect::<Vec<u32>>()),
        );
        let (kernel, all) = (session.kernel(&source, &format!("-DSIZE={size}")), [size as usize]);
        kernel.run(&range(&all, &all), &[&out, &input, &Handle(from), &Handle(to)]).unwrap();
        let of_lane = |l: u32| {
            let (partner, texel) = (1 + (l ^ 1), 120 + l.saturating_sub(1).min(9));
            [
                1 + l + l % 3,
                size + l - 1,
                partner,
                size + partner,
                l / 2 * (1 - l % 2),
                size,
                texel,
                texel,
            ]
        };
        let expected = (0..8).flat_map(|row| (0..size).map(move |l| of_lane(l)[row]));
        assert_eq!(out.read(), expected.collect::<Vec<_>>());
        let (origin, region, start) = ([0; 3], [10, 3, 1], texels.as_mut_ptr().cast());
        checked(cl!(clEnqueueReadImage(
            session.queue,
            to,
            CL_TRUE,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            0,
            start,
            0,
            null(),
            null_mut()
        )))
        .unwrap();
        let written = (0..30).map(|at| if (1..10).contains(&at) { size + at } else { 100 + at });
        assert_eq!(texels, written.collect::<Vec<_>>());
        for image in [from, to] {
            cl!(clReleaseMemObject(image));
        }
    });
}

/// The last goes first, twice over, with private memory and values in registers that must outlast the waits.
#[test]
fn sub_groups_and_work_items_may_wait_for_later_ones() {
    let source = "kernel void k(global int *o, global atomic_int *turn, int rounds) {
        int i = get_local_id(0), own[20], sum = i;
        for (int t = 0; t < 20; t++) own[t] = i + t;
        for (int round = 0; round < rounds; round++) {
            int mine = (round + 1) * COUNT - 1 - ID;
            if (FIRST) while (atomic_load(turn) != mine);
            sum += 1000 * own[round + o[i]] + ALL;
            if (FIRST) atomic_fetch_add(turn, 1);
        }
        BARRIER;
        o[i] = sum;
    }";
    let by_sub_group = "-DCOUNT=get_num_sub_groups() -DID=get_sub_group_id() -DFIRST=!get_sub_group_local_id() -DALL=sub_group_reduce_max(1)";
    let by_item = "-DCOUNT=64 -DID=i -DFIRST=1 -DALL=1";
    on_every_device(|session| {
        let is_cpu =
            info!(clGetDeviceInfo(session.device, CL_DEVICE_TYPE)) == Ok(vec![CL_DEVICE_TYPE_CPU]);
        for options in [by_sub_group].into_iter().chain(is_cpu.then_some(by_item)) {
            for barrier in ["", "barrier(CLK_GLOBAL_MEM_FENCE)"] {
                let kernel =
                    session.kernel(source, &format!("-cl-std=CL3.0 {options} -DBARRIER={barrier}"));
                let (out, turn) = (session.buffer(&[0; 64]), session.buffer(&[0]));
                kernel.run(&range(&[64], &[64]), &[&out, &turn, &2]).unwrap();
                assert_eq!(
                    out.read(),
                    (0..64).map(|i| i + 1000 * (2 * i + 1) + 2).collect::<Vec<_>>()
                );
            }
        }
    });
}

#[test]
fn a_kernel_that_requires_no_size_gets_the_one_that_most_of_its_program_requires() {
    let body = "(global int *o) { o[get_global_id(0)] = sub_group_scan_inclusive_add(1); }";
    let session = Session::cpu();
    let own = info!(clGetDeviceInfo(session.device, CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
    let own: Vec<usize> = own.unwrap();
    for (required, size) in
        [(&[32, 32][..], 32), (&[32], own[0] as i32), (&[32, 64], own[0] as i32)]
    {
        let others = required.iter().enumerate().map(|(index, size)| {
            format!("__attribute__((intel_reqd_sub_group_size({size}))) kernel void k{index}{body}")
        });
        let source = format!("kernel void k{body} {}", others.collect::<String>());
        let (program, counts) = (session.build(source, "-cl-std=CL3.0"), session.buffer(&[0; 64]));
        program.unwrap().kernel("k").run(&range(&[64], &[64]), &[&counts]).unwrap();
        assert_eq!(counts.read(), (0..64).map(|id| id % size + 1).collect::<Vec<i32>>());
    }
}
