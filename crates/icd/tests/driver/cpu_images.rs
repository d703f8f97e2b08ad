//! Image builtins against the specification's formulas.

use std::ptr::{null, null_mut};

use oxcl_abi::image::{Channel, Format, Order};

use crate::harness::*;

/// A mipmapped image takes no `texels`.
fn image(
    session: &Session,
    format: Format,
    kind: cl_mem_object_type,
    [width, height, depth, levels]: [usize; 4],
    texels: &[u8],
) -> Handle {
    let format = cl_image_format {
        image_channel_order: format.order as u32,
        image_channel_data_type: format.channel as u32,
    };
    let description = cl_image_desc {
        image_type: kind,
        image_width: width,
        image_height: height,
        image_depth: depth,
        image_array_size: depth,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: levels as u32,
        num_samples: 0,
        buffer: null_mut(),
    };
    let (flags, texels) = if texels.is_empty() {
        (0, null_mut())
    } else {
        (CL_MEM_COPY_HOST_PTR, texels.as_ptr().cast_mut().cast())
    };
    Handle(create!(clCreateImage(session.context, flags, &format, &description, texels)).unwrap())
}

/// The texels along one axis that a normalized coordinate reads, with their weights. `None` is the border.
fn taps(
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    s: f32,
    size: i32,
) -> Vec<(Option<i32>, f32)> {
    let u = size as f32
        * match addressing {
            CL_ADDRESS_REPEAT => s - s.floor(),
            CL_ADDRESS_MIRRORED_REPEAT => (s - 2.0 * (0.5 * s).round_ties_even()).abs(),
            _ => s,
        };
    let address = |index: f32| match addressing {
        CL_ADDRESS_REPEAT => Some((index as i32).rem_euclid(size)),
        CL_ADDRESS_CLAMP => Some(index as i32).filter(|index| (0..size).contains(index)),
        _ => Some((index as i32).clamp(0, size - 1)),
    };
    let (low, weight) = ((u - 0.5).floor(), (u - 0.5).rem_euclid(1.0));
    match filter {
        CL_FILTER_NEAREST => vec![(address(u.floor()), 1.0)],
        _ => vec![(address(low), 1.0 - weight), (address(low + 1.0), weight)],
    }
}

#[test]
fn every_sampler_reads_a_volume_as_specified() {
    let session = Session::cpu();
    let source = "kernel void k(read_only image3d_t image, sampler_t sampler, global float4 *at) {
        at[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]);
    }";
    let kernel = session.kernel(source, "");
    let texels: Vec<_> = (0..5 * 3 * 2).map(|index| (index * 37 % 256) as u8).collect();
    let format = Format { order: Order::R, channel: Channel::UnormInt8 };
    let image = image(&session, format, CL_MEM_OBJECT_IMAGE3D, [5, 3, 2, 0], &texels);
    let points: Vec<_> = (0..200)
        .map(|n| [7, 11, 13, 0].map(|step| (n * step % 101) as f32 / 32.0 - 1.25))
        .collect();
    for addressing in
        [CL_ADDRESS_CLAMP, CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT]
    {
        for filter in [CL_FILTER_NEAREST, CL_FILTER_LINEAR] {
            let sampler =
                create!(clCreateSampler(session.context, CL_TRUE, addressing, filter)).unwrap();
            let colors = session.buffer(&points);
            kernel.run(&range(&[points.len()], &[]), &[&image, &Handle(sampler), &colors]).unwrap();
            for (point, color) in points.iter().zip(colors.read()) {
                let mut corners = vec![(Some(0), 1.0)];
                for (axis, size) in [(2, 2), (1, 3), (0, 5)] {
                    let taps = taps(addressing, filter, point[axis], size);
                    let extend = |(outer, weight): (Option<i32>, f32)| {
                        taps.iter().map(move |&(index, own)| {
                            (outer.zip(index).map(|(o, i)| o * size + i), weight * own)
                        })
                    };
                    corners = corners.into_iter().flat_map(extend).collect();
                }
                let value = |index: Option<i32>| {
                    index.map_or(0.0, |it| f32::from(texels[it as usize]) / 255.0)
                };
                let red: f32 =
                    corners.into_iter().map(|(index, weight)| weight * value(index)).sum();
                assert!(
                    (color[0] - red).abs() < 1e-5,
                    "{addressing:x} {filter:x} {point:?}: {color:?}, not {red}"
                );
                assert_eq!(color[1..], [0.0, 0.0, 1.0]);
            }
        }
    }
}

#[test]
fn every_format_is_written_as_the_host_fills_it_and_survives_a_copy() {
    let source = "#define COPY(suffix, type) write_image##suffix(first, 1, as_##type(color)); \\
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item); \\
            write_image##suffix(first, 0, read_image##suffix(first, 1)); write_image##suffix(first, 2, (type)0)
        kernel void k(read_write image1d_t first, uint4 color) {
            int type = get_image_channel_data_type(first);
            if (type >= CLK_SIGNED_INT8 && type <= CLK_SIGNED_INT32) { COPY(i, int4); }
            else if (type >= CLK_UNSIGNED_INT8 && type <= CLK_UNSIGNED_INT32) { COPY(ui, uint4); }
            else { COPY(f, float4); }
        }";
    let session = Session::cpu();
    let kernel = session.kernel(source, "-cl-std=CL3.0");
    for format in Format::all().filter(|format| format.order != Order::Depth) {
        let color = match format.channel.is_integer() {
            true => [100, -300, 70_000, 3].map(i32::cast_unsigned),
            false => [0.3, -0.6, 1.5, 0.002].map(f32::to_bits),
        };
        let mut texels = vec![0_u8; 2 * format.texel_size()];
        let image = image(&session, format, CL_MEM_OBJECT_IMAGE1D, [2, 0, 0, 0], &texels);
        kernel.run(&range(&[1], &[]), &[&image, &color]).unwrap();
        let (origin, region, target) = ([0; 3], [2, 1, 1], texels.as_mut_ptr().cast());
        let (queue, origin, region) = (session.queue, origin.as_ptr(), region.as_ptr());
        checked(cl!(clEnqueueReadImage(
            queue,
            image.0,
            CL_TRUE,
            origin,
            region,
            0,
            0,
            target,
            0,
            null(),
            null_mut()
        )))
        .unwrap();
        assert_eq!(texels, format.encode(color).repeat(2), "{format:?}");
        cl!(clReleaseMemObject(image.0));
    }
}

#[test]
fn every_normalized_level_reads_as_its_rounded_quotient() {
    let session = Session::cpu();
    let source = "kernel void k(read_only image2d_t image, global float *red) {
        int id = get_global_id(0);
        red[id] = read_imagef(image, (int2)(id % 256, id / 256)).x;
    }";
    let kernel = session.kernel(source, "-cl-fast-relaxed-math");
    for (channel, bytes, levels) in [
        (Channel::UnormInt8, 1, 0..256),
        (Channel::SnormInt8, 1, -128..128),
        (Channel::UnormInt16, 2, 0..65536),
        (Channel::SnormInt16, 2, -32768..32768),
    ] {
        let texel = |level: i32| level.to_le_bytes().into_iter().take(bytes);
        let texels: Vec<_> = levels.clone().flat_map(texel).collect();
        let (format, size) = (Format { order: Order::R, channel }, [256, levels.len() / 256, 1, 0]);
        let image = image(&session, format, CL_MEM_OBJECT_IMAGE2D, size, &texels);
        let red = session.buffer(&vec![0.0_f32; levels.len()]);
        kernel.run(&range(&[levels.len()], &[]), &[&image, &red]).unwrap();
        let greatest = (levels.end - 1) as f32;
        for (level, red) in levels.zip(red.read()) {
            assert_eq!(red, (level as f32 / greatest).max(-1.0), "{channel:?} {level}");
        }
    }
}

#[test]
fn layers_are_clamped_and_the_border_follows_the_order() {
    let source = "kernel void k(read_only image1d_array_t image, global uint4 *o) {
        const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        o[0] = read_imageui(image, border, (int2)(1, 9));
        o[1] = read_imageui(image, border, (int2)(2, 0));
        o[2] = read_imageui(image, border, (float2)(0.9f, 1.5f));
        o[3] = read_imageui(image, border, (float2)(-1e30f, -1));
        o[4] = (uint4)(get_image_width(image), get_image_array_size(image), 0, 0);
    }";
    let session = Session::cpu();
    let format = Format { order: Order::Rg, channel: Channel::UnsignedInt8 };
    let texels: Vec<_> = (1..=12).collect();
    let image = image(&session, format, CL_MEM_OBJECT_IMAGE1D_ARRAY, [2, 0, 3, 0], &texels);
    let out = session.buffer(&[[0_u32; 4]; 5]);
    session.kernel(source, "").run(&range(&[1], &[]), &[&image, &out]).unwrap();
    assert_eq!(
        out.read(),
        [[11, 12, 0, 1], [0, 0, 0, 1], [9, 10, 0, 1], [0, 0, 0, 1], [2, 3, 0, 0]]
    );
}

#[test]
fn mip_levels_are_chosen_bounded_and_blended() {
    let source = "kernel void paint(write_only image2d_t image) {
        write_imagef(image, (int2)(get_global_id(0), get_global_id(1)), get_global_id(2), (float4)(10 * get_global_id(2)));
    }
    kernel void look(read_only image2d_t image, sampler_t sampler, global float *o) {
        const float2 centre = 0.5f;
        o[0] = read_imagef(image, sampler, centre, 1.25f).x;
        o[1] = read_imagef(image, sampler, centre, -3.0f).x;
        o[2] = read_imagef(image, sampler, centre, 99.0f).x;
        o[3] = read_imagef(image, sampler, centre, (float2)(0.5f, 0), (float2)(0, 0.25f)).x;
    }";
    let session = Session::cpu();
    let program = session.build(source, "-cl-std=CL3.0").unwrap();
    let format = Format { order: Order::R, channel: Channel::Float };
    let image = image(&session, format, CL_MEM_OBJECT_IMAGE2D, [8, 8, 0, 4], &[]);
    program.kernel("paint").run(&range(&[8, 8, 4], &[]), &[&image]).unwrap();
    let out = session.buffer(&[0.0_f32; 4]);
    for (filter, greatest, wanted) in [
        (CL_FILTER_NEAREST, f32::MAX, [10.0, 0.0, 30.0, 20.0]),
        (CL_FILTER_LINEAR, 2.5, [12.5, 0.0, 25.0, 20.0]),
    ] {
        let properties =
            [CL_SAMPLER_MIP_FILTER_MODE, filter, CL_SAMPLER_LOD_MAX, greatest.to_bits(), 0]
                .map(u64::from);
        let sampler =
            create!(clCreateSamplerWithProperties(session.context, properties.as_ptr())).unwrap();
        program.kernel("look").run(&range(&[1], &[]), &[&image, &Handle(sampler), &out]).unwrap();
        assert_eq!(out.read(), wanted);
    }
}
