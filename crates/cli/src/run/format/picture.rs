//! Pictures as arrays of grey or RGBA pixels, with the depth that the file has.

use std::io::Cursor;

use anyhow::{Result, anyhow, bail, ensure};
use half::f16;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{PngDecoder, PngEncoder};
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader,
};
use npyz::DType;
use oxcl_ops::Element;

use super::{Format, tiff};
use crate::run::array::{self, Array};

const JPEG_QUALITY: u8 = 95;

#[derive(Clone, Copy)]
pub struct Layout {
    pub scalar: Element,
    pub width: u32,
    pub height: u32,
    /// Grey or RGB, and then perhaps alpha.
    pub channels: usize,
}

pub struct Picture {
    pub layout: Layout,
    pub samples: Vec<u8>,
}

impl Picture {
    /// The contents tell the format, since pictures are often saved under the wrong name.
    pub fn decode(contents: &[u8]) -> Result<Self> {
        if tiff::has_signature(contents) {
            // The decoder's errors repeat their causes.
            return tiff::decode(contents).map_err(|error| anyhow!("{error}"));
        }
        let reader = ImageReader::new(Cursor::new(contents)).with_guessed_format()?;
        match reader.format() {
            Some(ImageFormat::Png) => {
                ensure!(!PngDecoder::new(Cursor::new(contents))?.is_apng()?, "it is animated");
            }
            // The decoder would fill in the missing rows.
            Some(ImageFormat::Jpeg) => ensure!(is_whole_jpeg(contents), "it is cut short"),
            _ => {}
        }
        let mut decoder = reader.into_decoder()?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        let channels = image.color().channel_count();
        let layout = Layout {
            scalar: Element::integer(
                (image.color().bytes_per_pixel() / channels * 8).into(),
                false,
            ),
            width: image.width(),
            height: image.height(),
            channels: channels.into(),
        };
        Ok(Self { layout, samples: image.into_bytes() })
    }

    pub fn into_array(self, lanes: usize) -> Result<Array> {
        let Layout { scalar, width, height, channels } = self.layout;
        let (size, opaque) = (array::size(scalar), opaque(scalar));
        let mut shape = vec![height as usize, width as usize];
        shape.extend((lanes > 1).then_some(4));
        let mut bytes = Vec::new();
        for pixel in self.samples.chunks(size * channels) {
            let (colour, alpha) = match channels {
                2 | 4 => pixel.split_at(pixel.len() - size),
                _ => (pixel, &opaque[..]),
            };
            if lanes > 1 {
                bytes.extend(colour.iter().cycle().take(3 * size).chain(alpha));
            } else {
                let grey = &colour[..size];
                ensure!(
                    colour.chunks(size).all(|it| it == grey),
                    "it is in colour, which needs {scalar}4"
                );
                ensure!(alpha == opaque, "it has transparent pixels, which need {scalar}4");
                bytes.extend(grey);
            }
        }
        Ok(Array { dtype: array::dtype(scalar), shape, bytes })
    }
}

/// Whether an end marker follows the start of the last scan.
fn is_whole_jpeg(contents: &[u8]) -> bool {
    let scan = contents.windows(4).rposition(|it| matches!(it, [0xff, 0xda, 0, 8 | 10 | 12 | 14]));
    scan.is_some_and(|scan| contents[scan..].windows(2).any(|it| it == [0xff, 0xd9]))
}

/// The alpha of a pixel that hides what is behind it.
fn opaque(scalar: Element) -> Vec<u8> {
    match scalar {
        Element::Half => f16::ONE.to_ne_bytes().into(),
        Element::Float => 1f32.to_ne_bytes().into(),
        Element::Double => 1f64.to_ne_bytes().into(),
        _ => (u64::MAX >> (64 - scalar.bits() + u32::from(scalar.is_signed()))).to_le_bytes()
            [..array::size(scalar)]
            .into(),
    }
}

/// The picture that an array of this type and shape is.
pub fn layout(dtype: &DType, shape: &[usize]) -> Result<Layout> {
    let (scalar, height, width, channels) = match (array::lanes(dtype), shape) {
        (Some((scalar, 1)), &[height, width]) => (scalar, height, width, 1),
        (Some((scalar, 1)), &[height, width, channels @ (3 | 4)]) => {
            (scalar, height, width, channels)
        }
        _ => bail!(
            "a picture is rows of grey, RGB or RGBA pixels, not {} in the shape {shape:?}",
            array::name(dtype)
        ),
    };
    Ok(Layout { scalar, width: width.try_into()?, height: height.try_into()?, channels })
}

pub fn encode(array: &Array, format: Format) -> Result<Vec<u8>> {
    use ExtendedColorType::{L8, L16, Rgb8, Rgb16, Rgba8, Rgba16};
    let layout @ Layout { scalar, width, height, channels } = layout(&array.dtype, &array.shape)?;
    let colours = match (format, scalar) {
        (Format::Tiff, _) => return tiff::encode(layout, &array.bytes),
        (_, Element::UChar) => [L8, Rgb8, Rgba8],
        (Format::Png, Element::UShort) => [L16, Rgb16, Rgba16],
        _ => bail!("{format} cannot hold {scalar}: use .tif or .npy"),
    }[channels.saturating_sub(2)];
    let mut contents = Vec::new();
    if format == Format::Png {
        PngEncoder::new(&mut contents).write_image(&array.bytes, width, height, colours)?;
    } else {
        let encoder = JpegEncoder::new_with_quality(&mut contents, JPEG_QUALITY);
        if colours == Rgba8 {
            let pixels = array.bytes.as_chunks::<4>().0;
            ensure!(
                pixels.iter().all(|pixel| pixel[3] == u8::MAX),
                "JPEG cannot hold transparent pixels: use .png"
            );
            let rgb: Vec<_> = pixels.iter().flat_map(|pixel| &pixel[..3]).copied().collect();
            encoder.write_image(&rgb, width, height, Rgb8)?;
        } else {
            encoder.write_image(&array.bytes, width, height, colours)?;
        }
    }
    Ok(contents)
}
