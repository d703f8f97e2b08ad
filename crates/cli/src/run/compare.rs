//! How far one result is from another.

use std::fmt;

use npyz::DType;
use oxcl_ops::Element;

use super::array::{self, Array};

/// The largest difference between two floats, as a part of the largest expected value. Any other difference is
/// infinite.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Difference {
    pub relative: f64,
    /// The first item that is that far off, in C order. `None` if the bits are the same.
    pub item: Option<usize>,
}

impl Difference {
    pub const NONE: Self = Self { relative: 0.0, item: None };

    pub fn between(expected: &Array, actual: &Array) -> Self {
        if (&expected.dtype, &expected.shape) != (&actual.dtype, &actual.shape) {
            return Self { relative: f64::INFINITY, item: Some(0) };
        }
        if expected.bytes == actual.bytes {
            return Self::NONE;
        }
        let size = expected.dtype.num_bytes().unwrap_or(1);
        let mut worst = Self::NONE;
        for (offset, scalar) in scalars(&expected.dtype, 0) {
            let bytes = offset..offset + array::size(scalar);
            let [expected, actual] = [expected, actual]
                .map(|array| array.bytes.chunks(size).map(|item| &item[bytes.clone()]));
            let numbers = expected.clone().filter_map(|bytes| float(scalar, bytes));
            let scale =
                numbers.filter(|it| it.is_finite()).fold(0.0, |most, it| it.abs().max(most));
            for (item, (a, b)) in expected.zip(actual).enumerate().filter(|(_, (a, b))| a != b) {
                let relative = match (float(scalar, a), float(scalar, b)) {
                    (Some(a), Some(b)) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
                    (Some(a), Some(b)) if (a - b).is_finite() => (a - b).abs() / scale,
                    _ => f64::INFINITY,
                };
                if worst.item.is_none() || relative > worst.relative {
                    worst = Self { relative, item: Some(item) };
                }
            }
        }
        worst
    }
}

/// The offset and type of each scalar of an item. Padding has none.
fn scalars(dtype: &DType, start: usize) -> Vec<(usize, Element)> {
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    match dtype {
        DType::Plain(_) => {
            let (scalar, lanes) = array::lanes(dtype).unwrap_or((Element::UChar, size(dtype)));
            (0..lanes).map(|lane| (start + lane * array::size(scalar), scalar)).collect()
        }
        DType::Array(count, inner) => {
            (0..*count as usize).flat_map(|at| scalars(inner, start + at * size(inner))).collect()
        }
        DType::Record(fields) => {
            let (mut all, mut offset) = (Vec::new(), start);
            for field in fields {
                if !field.name.is_empty() {
                    all.extend(scalars(&field.dtype, offset));
                }
                offset += size(&field.dtype);
            }
            all
        }
    }
}

fn float(scalar: Element, bytes: &[u8]) -> Option<f64> {
    match scalar {
        Element::Half => Some(bytemuck::pod_read_unaligned::<half::f16>(bytes).into()),
        Element::Float => Some(bytemuck::pod_read_unaligned::<f32>(bytes).into()),
        Element::Double => Some(bytemuck::pod_read_unaligned(bytes)),
        _ => None,
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.item {
            None => f.write_str("the same bits"),
            Some(item) if self.relative.is_infinite() => write!(f, "differs at item {item}"),
            Some(item) => write!(f, "differs by {:.1e} at item {item}", self.relative),
        }
    }
}
