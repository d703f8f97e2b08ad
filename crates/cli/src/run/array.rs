//! Arrays on the host, and the `.npy` and PNG files that hold them.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use oxcl_ops::Element;
use png::{ColorType, Transformations};
use strum::IntoEnumIterator;

use crate::files;

/// Elements in C order and in the machine's byte order.
pub struct Array {
    pub scalar: Element,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Png,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "npy" => Ok(Self::Npy),
            Some(extension) if extension == "png" => Ok(Self::Png),
            _ => bail!("'{}' is not the name of a .npy or .png file", path.display()),
        }
    }
}

fn size(scalar: Element) -> usize {
    scalar.bits() as usize / 8
}

fn byte_count(scalar: Element, shape: &[usize]) -> Result<usize> {
    let count = shape.iter().try_fold(size(scalar), |count, &size| count.checked_mul(size));
    count.with_context(|| format!("the shape {shape:?} is too large"))
}

fn zero_bytes(count: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(count)
        .ok()
        .with_context(|| format!("there is no memory for {count} bytes"))
}

/// NumPy's letter for the kind of a scalar.
fn kind(scalar: Element) -> TypeChar {
    match (scalar.is_float(), scalar.is_signed()) {
        (true, _) => TypeChar::Float,
        (_, true) => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}

impl Array {
    pub fn zeros(scalar: Element, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { scalar, bytes: zero_bytes(byte_count(scalar, &shape)?)?, shape })
    }

    /// A picture is read as grey if `lanes` is 1, and otherwise as RGBA.
    pub fn read(path: &Path, lanes: usize) -> Result<Self> {
        let (format, contents) = (Format::of(path)?, files::read(path)?);
        match format {
            Format::Npy => Self::from_npy(&contents),
            Format::Png => Self::from_png(&contents, lanes),
        }
        .with_context(|| format!("cannot read {}", path.display()))
    }

    fn from_npy(mut contents: &[u8]) -> Result<Self> {
        let header = NpyHeader::from_reader(&mut contents)?;
        let DType::Plain(dtype) = header.dtype() else {
            bail!("it is an array of records, not of numbers")
        };
        let matches = |scalar: &Element| {
            (kind(*scalar), size(*scalar) as u64) == (dtype.type_char(), dtype.size_field())
        };
        let scalar = Element::iter()
            .filter(|&scalar| scalar != Element::Bool)
            .find(matches)
            .with_context(|| format!("OpenCL has no type like '{dtype}'"))?;
        let shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
        let count = byte_count(scalar, &shape)?;
        let data = contents.get(..count).context("it is shorter than its shape says")?;
        let mut bytes = match header.order() {
            Order::C => data.to_vec(),
            Order::Fortran => reverse_axes(data, &shape, size(scalar)),
        };
        if dtype.endianness() == Endianness::Big {
            bytes.chunks_mut(size(scalar)).for_each(<[u8]>::reverse);
        }
        Ok(Self { scalar, shape, bytes })
    }

    fn from_png(contents: &[u8], lanes: usize) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(contents));
        decoder
            .set_transformations(Transformations::normalize_to_color8() | Transformations::ALPHA);
        let mut reader = decoder.read_info()?;
        let mut pixels = zero_bytes(reader.output_buffer_size().context("it is too large")?)?;
        let frame = reader.next_frame(&mut pixels)?;
        let mut shape = vec![frame.height as usize, frame.width as usize];
        let is_grey = frame.color_type == ColorType::GrayscaleAlpha;
        let bytes = if lanes == 1 {
            ensure!(is_grey, "it is in colour, which needs uchar4");
            pixels.into_iter().step_by(2).collect()
        } else {
            shape.push(4);
            if is_grey {
                pixels.chunks(2).flat_map(|it| [it[0], it[0], it[0], it[1]]).collect()
            } else {
                pixels
            }
        };
        Ok(Self { scalar: Element::UChar, shape, bytes })
    }

    /// The width, height and colours of the picture that an array of this type and shape is.
    pub fn picture(scalar: Element, shape: &[usize]) -> Result<(u32, u32, ColorType)> {
        let (height, width, colours) = match (scalar, shape) {
            (Element::UChar, &[height, width]) => (height, width, ColorType::Grayscale),
            (Element::UChar, &[height, width, 4]) => (height, width, ColorType::Rgba),
            _ => bail!("a picture is rows of uchar or uchar4, not {scalar} in the shape {shape:?}"),
        };
        Ok((width.try_into()?, height.try_into()?, colours))
    }

    pub fn encode(&self, format: Format) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        match format {
            Format::Npy => {
                let shape: String = self.shape.iter().map(|size| format!("{size},")).collect();
                let dtype = format!("<{}{}", kind(self.scalar), size(self.scalar));
                let header =
                    format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
                // After 10 bytes of preamble, the header is padded so that the data start at a multiple of 64.
                let padded = (header.len() + 11).next_multiple_of(64) - 11;
                contents.extend(b"\x93NUMPY\x01\x00");
                contents.extend(u16::try_from(padded + 1)?.to_le_bytes());
                contents.extend(format!("{header:padded$}\n").bytes());
                contents.extend(&self.bytes);
            }
            Format::Png => {
                let (width, height, colours) = Self::picture(self.scalar, &self.shape)?;
                let mut encoder = png::Encoder::new(&mut contents, width, height);
                encoder.set_color(colours);
                encoder.write_header()?.write_image_data(&self.bytes)?;
            }
        }
        Ok(contents)
    }
}

/// Fortran order to C order.
fn reverse_axes(data: &[u8], shape: &[usize], element: usize) -> Vec<u8> {
    let source = |index: usize| {
        let step = |(rest, place), &size: &usize| (rest / size, place * size + rest % size);
        shape.iter().rev().fold((index, 0), step).1
    };
    (0..data.len() / element)
        .flat_map(|index| &data[source(index) * element..][..element])
        .copied()
        .collect()
}
