//! TIFF. The `image` crate would refuse the grey floats and signed samples of scientific pictures.

use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use oxcl_ops::Element;
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use super::picture::{Layout, Picture};
use crate::run::array;

/// The bit of `NewSubfileType` that marks a thumbnail.
const REDUCED: u32 = 1;
const SEVERAL_PAGES: &str = "it has several pages: save them as one .npy";

/// That of TIFF or BigTIFF, in either byte order.
pub fn has_signature(contents: &[u8]) -> bool {
    matches!(contents, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

pub fn decode(contents: &[u8]) -> Result<Picture> {
    let mut limits = Limits::default();
    limits.decoding_buffer_size = 1 << 32;
    let mut decoder = Decoder::new(Cursor::new(contents))?.with_limits(limits);
    let (width, height) = decoder.dimensions()?;
    let (channels, bits) = match decoder.colortype()? {
        ColorType::Gray(bits) => (1, bits),
        ColorType::GrayA(bits) | ColorType::Multiband { bit_depth: bits, num_samples: 2 } => {
            (2, bits)
        }
        ColorType::RGB(bits) => (3, bits),
        ColorType::RGBA(bits) => (4, bits),
        other => bail!("its pixels are {other:?}, not grey or RGB"),
    };
    let orientation: u16 = decoder.find_tag_unsigned(Tag::Orientation)?.unwrap_or(1);
    // ImageJ may describe only the first page of a stack.
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let pages = description.lines().find_map(|line| line.strip_prefix("images="));
    ensure!(!description.starts_with("ImageJ=") || pages.is_none_or(|it| it == "1"), SEVERAL_PAGES);
    let mut result = DecodingResult::U8(Vec::new());
    let planes = decoder.read_image_to_buffer(&mut result)?.planes;
    let scalar = match result {
        DecodingResult::F16(_) => Element::Half,
        DecodingResult::F32(_) => Element::Float,
        DecodingResult::F64(_) => Element::Double,
        DecodingResult::I8(_)
        | DecodingResult::I16(_)
        | DecodingResult::I32(_)
        | DecodingResult::I64(_) => Element::integer(bits.into(), true),
        _ => Element::integer(bits.into(), false),
    };
    ensure!(scalar.bits() == u32::from(bits), "its samples have {bits} bits, not 8, 16, 32 or 64");
    while decoder.more_images() {
        decoder.next_image()?;
        let kind: Option<u32> = decoder.find_tag_unsigned(Tag::NewSubfileType)?;
        ensure!(kind.unwrap_or(0) & REDUCED != 0, SEVERAL_PAGES);
    }
    let (buffer, size) = (result.as_buffer(0), array::size(scalar));
    let (stored, pixels) = (buffer.as_bytes(), width as usize * height as usize);
    ensure!(stored.len() == pixels * channels * size, "it has samples other than colour and alpha");
    let (columns, rows) = (width as usize, height as usize);
    let (width, height) = if orientation > 4 { (height, width) } else { (width, height) };
    let sample = |at: usize| {
        let (pixel, channel) = (at / channels, at % channels);
        let (x, y) = (pixel % width as usize, pixel / width as usize);
        let (x, y) = if orientation > 4 { (y, x) } else { (x, y) };
        let x = if matches!(orientation, 2 | 3 | 7 | 8) { columns - 1 - x } else { x };
        let y = if matches!(orientation, 3 | 4 | 6 | 7) { rows - 1 - y } else { y };
        let pixel = y * columns + x;
        let at = if planes > 1 { channel * pixels + pixel } else { pixel * channels + channel };
        &stored[at * size..][..size]
    };
    let samples = (0..pixels * channels).flat_map(sample).copied().collect();
    Ok(Picture { layout: Layout { scalar, width, height, channels }, samples })
}

pub fn encode(layout: Layout, samples: &[u8]) -> Result<Vec<u8>> {
    let Layout { scalar, width, height, channels } = layout;
    let mut contents = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut contents)?;
    macro_rules! write_as {
        ($($scalar:ident $channels:literal $colours:ident),*) => {
            match (scalar, channels) {
                $((Element::$scalar, $channels) => {
                    let samples = bytemuck::pod_collect_to_vec(samples);
                    encoder.write_image::<colortype::$colours>(width, height, &samples)?;
                })*
                _ => bail!("TIFF cannot hold {channels} channels of {scalar}: use .npy"),
            }
        };
    }
    write_as!(
        UChar 1 Gray8, UChar 3 RGB8, UChar 4 RGBA8, Char 1 GrayI8,
        UShort 1 Gray16, UShort 3 RGB16, UShort 4 RGBA16, Short 1 GrayI16,
        UInt 1 Gray32, Int 1 GrayI32, Double 1 Gray64Float,
        Float 1 Gray32Float, Float 3 RGB32Float, Float 4 RGBA32Float
    );
    Ok(contents.into_inner())
}
