//! Arguments on the device, and the files that they become.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use oxcl::{Buffer, Device, Image, Local, Sampler};
use oxcl_ops::Element;

use super::argument::{Argument, Contents, Memory};
use super::array::{Array, Format};
use crate::extent::Extent;

pub struct Binding {
    pub value: Box<dyn Value>,
    output: Option<(PathBuf, Element, Vec<usize>)>,
}

pub trait Value: oxcl::Argument {
    /// What a kernel left in it.
    fn contents(&self) -> Result<Vec<u8>> {
        bail!("it is not memory")
    }
}

impl<T: oxcl::Element> Value for Vec<T> {}
impl<T: oxcl::Element> Value for Local<T> {}
impl Value for Sampler {}

impl<T: oxcl::Element> Value for Buffer<T> {
    fn contents(&self) -> Result<Vec<u8>> {
        Ok(bytemuck::pod_collect_to_vec(&self.read()?))
    }
}

impl Value for Image {
    fn contents(&self) -> Result<Vec<u8>> {
        Ok(self.read()?.into_flattened())
    }
}

/// Evaluates a value with `T` standing for the Rust type of a scalar.
macro_rules! typed {
    ($scalar:expr, $T:ident => $value:expr) => {
        typed!($scalar, $T => $value; Char i8, UChar u8, Short i16, UShort u16, Int i32, UInt u32, Long i64, ULong u64,
            Half oxcl::f16, Float f32, Double f64)
    };
    ($scalar:expr, $T:ident => $value:expr; $($element:ident $rust:ty),*) => {
        match $scalar {
            $(Element::$element => {
                type $T = $rust;
                Box::new($value) as Box<dyn Value>
            })*
            Element::Bool => bail!("a kernel cannot take bool"),
        }
    };
}

impl Argument {
    pub fn bind(self, device: &Device, range: &Extent) -> Result<Binding> {
        let value = match self {
            Self::Numbers(scalar, lanes) => typed!(scalar, T => numbers::<T>(&lanes, scalar)?),
            Self::Value(array) => {
                typed!(array.scalar, T => bytemuck::pod_collect_to_vec::<_, T>(&array.bytes))
            }
            Self::Local(scalar, count) => typed!(scalar, T => Local::<T>::new(count)),
            Self::Sampler(filter) => Box::new(device.sampler(filter)?),
            Self::Memory(memory) => return memory.bind(device, range),
        };
        Ok(Binding { value, output: None })
    }
}

fn numbers<T: FromStr<Err: Display>>(lanes: &[String], scalar: Element) -> Result<Vec<T>> {
    lanes
        .iter()
        .map(|text| text.parse().map_err(|cause| anyhow!("'{text}' is no {scalar}: {cause}")))
        .collect()
}

impl Memory {
    fn bind(self, device: &Device, range: &Extent) -> Result<Binding> {
        let Array { scalar, shape, bytes } = match self.contents {
            Contents::Given(array) => array,
            Contents::Zeros(scalar, shape) => {
                let mut shape = shape.unwrap_or_else(|| range.0.iter().rev().copied().collect());
                shape.extend((self.lanes > 1).then_some(self.lanes));
                Array::zeros(scalar, shape)?
            }
        };
        if self.output.as_deref().map(Format::of).transpose()? == Some(Format::Png) {
            Array::picture(scalar, &shape)?;
        }
        let value = if self.is_image {
            Box::new(device.image(Array::picture(scalar, &shape)?.0 as usize, bytes.as_chunks().0)?)
        } else {
            typed!(scalar, T => device.buffer(&bytemuck::pod_collect_to_vec::<_, T>(&bytes))?)
        };
        Ok(Binding { value, output: self.output.map(|path| (path, scalar, shape)) })
    }
}

impl Binding {
    /// The file to write, and its contents.
    pub fn output(&self) -> Result<Option<(&Path, Vec<u8>)>> {
        let Some((path, scalar, shape)) = &self.output else { return Ok(None) };
        let array = Array { scalar: *scalar, shape: shape.clone(), bytes: self.value.contents()? };
        let contents = array
            .encode(Format::of(path)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some((path, contents)))
    }
}
