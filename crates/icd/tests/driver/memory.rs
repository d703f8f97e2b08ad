//! Buffers, sub-buffers, mapping, SVM and the layout of images.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::harness::*;

const BYTES: cl_image_format =
    cl_image_format { image_channel_order: CL_R, image_channel_data_type: CL_UNSIGNED_INT8 };

fn image_of(image_type: cl_mem_object_type) -> cl_image_desc {
    // SAFETY: every field is a number or a pointer.
    cl_image_desc { image_type, ..unsafe { std::mem::zeroed() } }
}

fn sub_buffer(
    parent: cl_mem,
    flags: cl_mem_flags,
    origin: usize,
    size: usize,
) -> Result<cl_mem, cl_int> {
    let region = cl_buffer_region { origin, size };
    create!(clCreateSubBuffer(
        parent,
        flags,
        CL_BUFFER_CREATE_TYPE_REGION,
        (&raw const region).cast()
    ))
}

#[test]
fn a_sub_buffer_maps_at_its_origin_in_the_hosts_memory() {
    let (session, mut host) = (Session::cpu(), [0_u8; 256]);
    let flags = CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR;
    let parent =
        create!(clCreateBuffer(session.context, flags, 256, host.as_mut_ptr().cast())).unwrap();
    let part = sub_buffer(parent, 0, 128, 16).unwrap();
    assert_eq!(info!(clGetMemObjectInfo(part, CL_MEM_FLAGS)), Ok(vec![flags]));
    let mapped = create!(clEnqueueMapBuffer(
        session.queue,
        part,
        CL_TRUE,
        CL_MAP_READ,
        4,
        4,
        0,
        null(),
        null_mut()
    ))
    .unwrap();
    assert_eq!(mapped, (&raw mut host[132]).cast());
    let unmap = || cl!(clEnqueueUnmapMemObject(session.queue, part, mapped, 0, null(), null_mut()));
    assert_eq!([unmap(), unmap()], [CL_SUCCESS, CL_INVALID_VALUE]);
    assert_eq!(sub_buffer(parent, CL_MEM_READ_WRITE, 0, 4), Err(CL_INVALID_VALUE));
    assert_eq!(sub_buffer(parent, 0, 4, 4), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(sub_buffer(parent, 0, 128, usize::MAX), Err(CL_INVALID_VALUE));
    assert_eq!(sub_buffer(part, 0, 0, 4), Err(CL_INVALID_MEM_OBJECT));
}

#[test]
fn rectangles_overlap_only_if_they_share_a_byte() {
    let session = Session::cpu();
    let buffer = session.buffer(&std::array::from_fn::<u8, 12, _>(|index| index as u8));
    let copy_to = |to: [usize; 3]| {
        let (queue, handle, from, region) = (session.queue, buffer.handle, [0; 3], [2, 2, 1]);
        cl!(clEnqueueCopyBufferRect(
            queue,
            handle,
            handle,
            from.as_ptr(),
            to.as_ptr(),
            region.as_ptr(),
            4,
            0,
            4,
            0,
            0,
            null(),
            null_mut()
        ))
    };
    assert_eq!(copy_to([1, 1, 0]), CL_MEM_COPY_OVERLAP);
    assert_eq!(copy_to([2, 2, 0]), CL_INVALID_VALUE);
    assert_eq!(copy_to([0, 0, usize::MAX]), CL_INVALID_VALUE);
    assert_eq!(copy_to([2, 1, 0]), CL_SUCCESS);
    assert_eq!(buffer.read(), [0, 1, 2, 3, 4, 5, 0, 1, 8, 9, 4, 5]);
}

#[test]
fn destructors_run_last_first_after_the_last_command() {
    static DIGITS: AtomicU32 = AtomicU32::new(0);
    unsafe extern "C" fn append(_: cl_mem, digit: *mut c_void) {
        DIGITS.store(DIGITS.load(Ordering::SeqCst) * 10 + digit as u32, Ordering::SeqCst);
    }
    let session = Session::cpu();
    let (buffer, gate) =
        (session.buffer(&[0]), create!(clCreateUserEvent(session.context)).unwrap());
    for digit in [1, 2] {
        cl!(clSetMemObjectDestructorCallback(buffer.handle, Some(append), digit as _));
    }
    cl!(clEnqueueMigrateMemObjects(session.queue, 1, &buffer.handle, 0, 1, &gate, null_mut()));
    drop(buffer);
    assert_eq!(DIGITS.load(Ordering::SeqCst), 0);
    cl!(clSetUserEventStatus(gate, CL_COMPLETE));
    cl!(clFinish(session.queue));
    assert_eq!(DIGITS.load(Ordering::SeqCst), 21);
}

#[test]
fn a_kernel_follows_pointers_into_svm_and_system_memory() {
    let session = Session::cpu();
    let kernel = session.kernel("kernel void k(global ulong *p) { *(global int *)p[0] = 42; }", "");
    let shared = cl!(clSVMAlloc(session.context, 0, 16, 4096));
    assert!(!shared.is_null() && shared.addr().is_multiple_of(4096));
    let mut target = 0;
    let (address, second) = (&raw mut target, shared.wrapping_add(8));
    checked(cl!(clEnqueueSVMMemcpy(
        session.queue,
        CL_TRUE,
        second,
        (&raw const address).cast(),
        8,
        0,
        null(),
        null_mut()
    )))
    .unwrap();
    checked(cl!(clSetKernelArgSVMPointer(kernel.handle, 0, second))).unwrap();
    kernel.run(&range(&[1], &[]), &[]).unwrap();
    assert_eq!(target, 42);
    assert_eq!(
        cl!(clEnqueueSVMMemcpy(session.queue, CL_TRUE, second, shared, 9, 0, null(), null_mut())),
        CL_INVALID_VALUE
    );
    cl!(clSVMFree(session.context, shared));
}

#[test]
fn each_mip_level_of_an_array_keeps_its_own_texels() {
    let session = Session::cpu();
    let description = cl_image_desc {
        image_width: 5,
        image_array_size: 2,
        num_mip_levels: 3,
        ..image_of(CL_MEM_OBJECT_IMAGE1D_ARRAY)
    };
    let (queue, widths) = (session.queue, [5, 2, 1]);
    let image =
        create!(clCreateImage(session.context, 0, &BYTES, &description, null_mut())).unwrap();
    let fill = |layer: usize, level: usize, width: usize| {
        let (color, origin, region) =
            ([(10 * level + layer) as u32; 4], [0, layer, level], [width, 1, 1]);
        cl!(clEnqueueFillImage(
            queue,
            image,
            color.as_ptr().cast(),
            origin.as_ptr(),
            region.as_ptr(),
            0,
            null(),
            null_mut()
        ))
    };
    for (level, width) in widths.into_iter().enumerate() {
        assert_eq!(
            [fill(0, level, width), fill(1, level, width), fill(1, level, width + 1)],
            [0, 0, CL_INVALID_VALUE]
        );
    }
    assert_eq!(fill(0, 3, 1), CL_INVALID_MIP_LEVEL);
    for (level, width) in widths.into_iter().enumerate() {
        let (mut texels, origin, region) = (vec![0_u8; 2 * width], [0, 0, level], [width, 2, 1]);
        cl!(clEnqueueReadImage(
            queue,
            image,
            CL_TRUE,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            0,
            texels.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
        assert_eq!(texels, [0, 1].map(|layer| vec![10 * level as u8 + layer; width]).concat());
    }
}

#[test]
fn the_host_and_a_running_kernel_meet_at_an_atomic() {
    let source = "kernel void k(global atomic_uint *turn) {
        atomic_store_explicit(turn, 1, memory_order_seq_cst, memory_scope_all_svm_devices);
        while (atomic_load_explicit(turn, memory_order_seq_cst, memory_scope_all_svm_devices) != 2) {}
        atomic_store(turn, 3);
    }";
    let (session, turn) = (Session::cpu(), AtomicU32::new(0));
    let kernel = session.kernel(source, "-cl-std=CL2.0");
    checked(cl!(clSetKernelArgSVMPointer(kernel.handle, 0, turn.as_ptr().cast()))).unwrap();
    checked(cl!(clEnqueueTask(session.queue, kernel.handle, 0, null(), null_mut()))).unwrap();
    while turn.compare_exchange(1, 2, Ordering::SeqCst, Ordering::SeqCst).is_err() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert_eq!((cl!(clFinish(session.queue)), turn.into_inner()), (CL_SUCCESS, 3));
}

#[test]
fn an_image_over_a_buffer_writes_its_rows_there() {
    let session = Session::cpu();
    let buffer = session.buffer(&[9_u8; 6]);
    let image = |image_height| {
        let description = cl_image_desc {
            image_width: 2,
            image_height,
            image_row_pitch: 3,
            buffer: buffer.handle,
            ..image_of(CL_MEM_OBJECT_IMAGE2D)
        };
        create!(clCreateImage(session.context, 0, &BYTES, &description, null_mut()))
    };
    let source = "kernel void k(write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(out, at, at.x + 2 * at.y);
    }";
    session.kernel(source, "").run(&range(&[2, 2], &[]), &[&Handle(image(2).unwrap())]).unwrap();
    assert_eq!((buffer.read(), image(3)), (vec![0, 1, 9, 2, 3, 9], Err(CL_INVALID_IMAGE_SIZE)));
}

#[test]
fn a_depth_parameter_takes_only_a_depth_image() {
    let session = Session::cpu();
    let kernel = session.kernel("kernel void k(image2d_depth_t depth) {}", "-cl-std=CL2.0");
    let set = |image_channel_order| {
        let format = cl_image_format { image_channel_order, image_channel_data_type: CL_FLOAT };
        let description =
            cl_image_desc { image_width: 1, image_height: 1, ..image_of(CL_MEM_OBJECT_IMAGE2D) };
        kernel.set(&[&Handle(
            create!(clCreateImage(session.context, 0, &format, &description, null_mut())).unwrap(),
        )])
    };
    assert_eq!([CL_DEPTH, CL_R].map(set), [Ok(()), Err(CL_INVALID_MEM_OBJECT)]);
}

#[test]
fn no_size_offset_or_pitch_overflows_or_leaves_its_object() {
    const SIZE: usize = 256;
    const EXTREMES: [usize; 8] =
        [0, SIZE, SIZE + 1, 1 << 32, 1 << 62, 1 << 63, usize::MAX - 1, usize::MAX];
    let session = Session::cpu();
    let (context, queue, mut random) =
        (session.context, session.queue, fastrand::Rng::with_seed(1));
    let mut host = [[1_u8; SIZE], [0; SIZE], [1; SIZE]];
    let buffer =
        create!(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SIZE, host[1].as_mut_ptr().cast()))
            .unwrap();
    let (other, zeros, mut successes) = (session.buffer(&[0_u8; SIZE]), [0_u32; 4], [0; 7]);
    for _ in 0..20_000 {
        let mut numbers = |usual: &[usize]| {
            [(); 4].map(|()| {
                let choices = if random.u8(..) < 16 { &EXTREMES } else { usual };
                choices[random.usize(..choices.len())]
            })
        };
        let [from, to, region, pitch, size] =
            [&[0, 0, 0, 1][..], &[0, 0, 0, 2], &[1, 1, 1, 2], &[0, 0, 0, 16], &[1, 4, 16]]
                .map(&mut numbers);
        let kind = CL_MEM_OBJECT_IMAGE2D + random.u32(..6);
        let description = cl_image_desc {
            image_width: size[0],
            image_height: size[1],
            image_depth: size[2],
            image_array_size: size[3],
            image_row_pitch: pitch[0],
            image_slice_pitch: pitch[1],
            num_mip_levels: to[3] as u32,
            buffer: if random.bool() { buffer } else { null_mut() },
            ..image_of(kind)
        };
        let image = create!(clCreateImage(context, 0, &BYTES, &description, null_mut()));
        let ([start, end, extent], color) =
            ([&from, &to, &region].map(|it| it.as_ptr()), zeros.as_ptr().cast());
        let texels = image.unwrap_or(null_mut());
        let codes = [
            image.err().unwrap_or(CL_SUCCESS),
            cl!(clEnqueueCopyBuffer(
                queue,
                other.handle,
                buffer,
                from[0],
                to[0],
                size[0],
                0,
                null(),
                null_mut()
            )),
            cl!(clEnqueueCopyBufferRect(
                queue,
                other.handle,
                buffer,
                start,
                end,
                extent,
                pitch[0],
                pitch[1],
                pitch[2],
                pitch[3],
                0,
                null(),
                null_mut()
            )),
            cl!(clEnqueueFillBuffer(
                queue,
                buffer,
                color,
                4,
                to[0],
                size[0],
                0,
                null(),
                null_mut()
            )),
            cl!(clEnqueueFillImage(queue, texels, color, start, extent, 0, null(), null_mut())),
            cl!(clEnqueueCopyImage(
                queue,
                texels,
                texels,
                start,
                end,
                extent,
                0,
                null(),
                null_mut()
            )),
            cl!(clEnqueueCopyImageToBuffer(
                queue,
                texels,
                buffer,
                start,
                extent,
                to[0],
                0,
                null(),
                null_mut()
            )),
        ];
        cl!(clReleaseMemObject(texels));
        // An overflow panics in a debug build, which gives this code.
        assert!(
            !codes.contains(&CL_OUT_OF_RESOURCES),
            "{codes:?} {:?}",
            [from, to, region, pitch, size]
        );
        assert_eq!((cl!(clFinish(queue)), host[0], host[2]), (CL_SUCCESS, [1; SIZE], [1; SIZE]));
        successes =
            std::array::from_fn(|call| successes[call] + u32::from(codes[call] == CL_SUCCESS));
    }
    assert!(successes.iter().all(|count| *count > 50), "{successes:?}");
}
