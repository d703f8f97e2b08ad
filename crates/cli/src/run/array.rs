//! Arrays on the host.

use anyhow::{Context, Result};
use npyz::{DType, TypeChar};
use oxcl_ops::Element;
use strum::IntoEnumIterator;

/// Items in C order and in the machine's byte order.
#[derive(Clone)]
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// A scalar, and how many of it a value takes up.
pub type Lanes = (Element, usize);

impl Array {
    pub fn zeros(dtype: DType, shape: Vec<usize>) -> Result<Self> {
        Ok(Self { bytes: zero_bytes(byte_count(&dtype, &shape)?)?, dtype, shape })
    }
}

pub fn byte_count(dtype: &DType, shape: &[usize]) -> Result<usize> {
    let count = |item| shape.iter().try_fold(item, |count: usize, &size| count.checked_mul(size));
    dtype.num_bytes().and_then(count).with_context(|| format!("the shape {shape:?} is too large"))
}

pub fn zero_bytes(count: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(count)
        .ok()
        .with_context(|| format!("there is no memory for {count} bytes"))
}

pub fn size(scalar: Element) -> usize {
    scalar.bits() as usize / 8
}

/// NumPy's letter for the kind of a scalar.
fn kind(scalar: Element) -> TypeChar {
    match scalar {
        Element::Bool => TypeChar::Bool,
        _ if scalar.is_float() => TypeChar::Float,
        _ if scalar.is_signed() => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}

pub fn plain(kind: TypeChar, size: usize) -> DType {
    let order = if size == 1 { '|' } else { '<' };
    DType::Plain(format!("{order}{kind}{size}").parse().expect("NumPy has every such number"))
}

pub fn dtype(scalar: Element) -> DType {
    plain(kind(scalar), size(scalar))
}

/// What OpenCL calls an item. A complex number has two lanes, and a record has no name.
pub fn lanes(dtype: &DType) -> Option<Lanes> {
    let DType::Plain(plain) = dtype else { return None };
    let (letter, lanes) = match plain.type_char() {
        TypeChar::Complex => (TypeChar::Float, 2),
        letter => (letter, 1),
    };
    let matches = |&scalar: &Element| {
        kind(scalar) == letter && Some(size(scalar) * lanes) == plain.num_bytes()
    };
    Some((Element::iter().find(matches)?, lanes))
}

pub fn name(dtype: &DType) -> String {
    match lanes(dtype) {
        Some((scalar, 1)) => scalar.to_string(),
        Some((scalar, lanes)) => format!("{scalar}{lanes}"),
        None => "records".into(),
    }
}
