//! Image reads, writes and queries.

use super::*;
use crate::gate::*;
use crate::row::Effects;
use crate::types::Access::{self, *};
use crate::types::ImageKind::{self, *};

const SAMPLED: &[ImageKind] = &[D1, D1Array, D2, D2Array, D3];
const DEPTH: &[ImageKind] = &[D2Depth, D2ArrayDepth];
const ANY_ACCESS: &[Access] = &[ReadOnly, WriteOnly, ReadWrite];

pub(super) fn add(rows: &mut Rows) {
    for (suffix, element) in [("f", &[Float]), ("i", &[Int]), ("ui", &[UInt]), ("h", &[Half])] {
        reads(rows, format!("read_image{suffix}"), element);
        writes(rows, format!("write_image{suffix}"), element);
    }
    queries(rows);
}

/// Depth images hold floats, and neither mipmaps nor multisampled images are read as halves.
fn exists(element: Element, kinds: &[ImageKind], gate: Gate) -> bool {
    match element {
        Float => true,
        Half if [MIPMAPS, MIPMAP_WRITES, MIPMAP_WRITES | IMAGE_3D_WRITES, MSAA].contains(&gate) => {
            false
        }
        _ => !kinds[0].is_depth(),
    }
}

fn reads(rows: &mut Rows, name: String, element: &'static [Element]) {
    const WITH_SAMPLER: &str =
        "(image, sampler_t, int#c) -> T#p; (image, sampler_t, float#c) -> T#p";
    const WITH_LEVEL: &str = "(image, sampler_t, float#c, float) -> T#p; (image, sampler_t, float#c, float#g, float#g) -> T#p";
    const WITHOUT_SAMPLER: &str = "(image, int#c) -> T#p";
    const ONE_SAMPLE: &str = "(image, int#c, int) -> T#p";
    for (shapes, kinds, accesses, gate) in [
        (WITH_SAMPLER, SAMPLED, &[ReadOnly][..], Gate::OPEN),
        (WITH_SAMPLER, DEPTH, &[ReadOnly], Gate::OPEN),
        (WITHOUT_SAMPLER, &[D1, D1Array, D1Buffer, D2, D2Array, D3], &[ReadOnly, ReadWrite], CL12),
        (WITHOUT_SAMPLER, DEPTH, &[ReadOnly, ReadWrite], CL12),
        (WITH_LEVEL, SAMPLED, &[ReadOnly], MIPMAPS),
        (WITH_LEVEL, DEPTH, &[ReadOnly], MIPMAPS),
        (ONE_SAMPLE, &[D2Msaa, D2ArrayMsaa], &[ReadOnly, ReadWrite], MSAA),
        (ONE_SAMPLE, &[D2MsaaDepth, D2ArrayMsaaDepth], &[ReadOnly, ReadWrite], MSAA),
    ] {
        if exists(element[0], kinds, gate) {
            rows.add(name.clone(), shapes)
                .of(element)
                .images(kinds, accesses)
                .needs(gate)
                .effects(Effects::READS);
        }
    }
}

fn writes(rows: &mut Rows, name: String, element: &'static [Element]) {
    const PLAIN: &str = "(image, int#c, T#p) -> void";
    const WITH_LEVEL: &str = "(image, int#c, int, T#p) -> void";
    for (shape, kinds, gate) in [
        (PLAIN, &[D1, D1Array, D1Buffer, D2, D2Array][..], Gate::OPEN),
        (PLAIN, DEPTH, Gate::OPEN),
        (PLAIN, &[D3], IMAGE_3D_WRITES),
        (WITH_LEVEL, &[D1, D1Array, D2, D2Array], MIPMAP_WRITES),
        (WITH_LEVEL, DEPTH, MIPMAP_WRITES),
        (WITH_LEVEL, &[D3], MIPMAP_WRITES | IMAGE_3D_WRITES),
    ] {
        if exists(element[0], kinds, gate) {
            let row =
                rows.add(name.clone(), shape).of(element).images(kinds, &[WriteOnly, ReadWrite]);
            row.needs(gate).effects(Effects::WRITES);
        }
    }
}

fn queries(rows: &mut Rows) {
    const LINES: &[ImageKind] = &[D1, D1Array, D1Buffer];
    const PLANES: &[ImageKind] =
        &[D2, D2Array, D2Depth, D2ArrayDepth, D2Msaa, D2ArrayMsaa, D2MsaaDepth, D2ArrayMsaaDepth];
    const ARRAYS: &[ImageKind] = &[D1Array, D2Array, D2ArrayDepth, D2ArrayMsaa, D2ArrayMsaaDepth];
    const NUMBER: &str = "(image) -> int";
    for (names, shape, kinds, gate) in [
        ("get_image_{width,channel_data_type,channel_order}", NUMBER, LINES, Gate::OPEN),
        ("get_image_{width,height,channel_data_type,channel_order}", NUMBER, PLANES, Gate::OPEN),
        (
            "get_image_{width,height,depth,channel_data_type,channel_order}",
            NUMBER,
            &[D3],
            Gate::OPEN,
        ),
        ("get_image_dim", "(image) -> int2", PLANES, Gate::OPEN),
        ("get_image_dim", "(image) -> int4", &[D3], Gate::OPEN),
        ("get_image_array_size", "(image) -> size_t", ARRAYS, Gate::OPEN),
        (
            "get_image_num_samples",
            NUMBER,
            &[D2Msaa, D2ArrayMsaa, D2MsaaDepth, D2ArrayMsaaDepth],
            Gate::OPEN,
        ),
        ("get_image_num_mip_levels", NUMBER, SAMPLED, MIPMAPS),
        ("get_image_num_mip_levels", NUMBER, DEPTH, MIPMAPS),
    ] {
        rows.add(names, shape).images(kinds, ANY_ACCESS).needs(gate);
    }
}
