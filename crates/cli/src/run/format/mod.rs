//! The files that hold arrays. What a format cannot hold is refused, never narrowed.

mod npy;
mod picture;
mod tiff;

use std::path::Path;

use anyhow::{Context, Result, bail};
use npyz::DType;

use self::picture::Picture;
use super::array::Array;
use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Format {
    Npy,
    Png,
    Jpeg,
    Tiff,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Self::Npy,
            Some("png") => Self::Png,
            Some("jpg" | "jpeg") => Self::Jpeg,
            Some("tif" | "tiff") => Self::Tiff,
            _ => bail!("'{}' is not the name of a .npy, .png, .jpg or .tif file", path.display()),
        })
    }
}

/// A picture is read as grey if `lanes` is 1, and otherwise as RGBA.
pub fn read(path: &Path, lanes: usize) -> Result<Array> {
    let (format, contents) = (Format::of(path)?, files::read(path)?);
    decode(&contents, format, lanes).with_context(|| format!("cannot read {}", path.display()))
}

pub fn decode(contents: &[u8], format: Format, lanes: usize) -> Result<Array> {
    match format {
        Format::Npy => npy::decode(contents),
        _ => Picture::decode(contents)?.into_array(lanes),
    }
}

/// Fails if no array of this type and shape can be saved under that name.
pub fn check(path: &Path, dtype: &DType, shape: &[usize]) -> Result<()> {
    // One pixel shows all that the encoder would object to.
    let pixel = shape.iter().enumerate().map(|(axis, &size)| if axis < 2 { 1 } else { size });
    match Format::of(path)? {
        Format::Npy => Ok(()),
        format => {
            picture::layout(dtype, shape).with_context(|| unwritable(path))?;
            let mut pixel = Array::zeros(dtype.clone(), pixel.collect())?;
            pixel.bytes.fill(u8::MAX);
            picture::encode(&pixel, format).map(drop).with_context(|| unwritable(path))
        }
    }
}

pub fn encode(path: &Path, array: &Array) -> Result<Vec<u8>> {
    match Format::of(path)? {
        Format::Npy => npy::encode(array),
        format => picture::encode(array, format),
    }
    .with_context(|| unwritable(path))
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
