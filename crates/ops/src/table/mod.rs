//! The rows, grouped as the OpenCL C specification groups them. `pattern` explains their notation.
//!
//! A row states only the gate of its function. The gates of the types that an overload mentions are added for it.

mod arithmetic;
mod atomic;
mod execution;
mod image;
mod intel;
mod memory;

use crate::row::{Row, Rows};
use crate::types::AddressSpace::{self, *};
use crate::types::Element::{self, *};

const FLOATS: &[Element] = &[Float, Double, Half];
const INTEGERS: &[Element] = &[Char, UChar, Short, UShort, Int, UInt, Long, ULong];
const NUMBERS: &[Element] =
    &[Char, UChar, Short, UShort, Int, UInt, Long, ULong, Float, Double, Half];
const INT32: &[Element] = &[Int, UInt];
const INT32_AND_64: &[Element] = &[Int, UInt, Long, ULong];

const WIDTHS: &[u8] = &[1, 2, 3, 4, 8, 16];
const VECTORS: &[u8] = &[2, 3, 4, 8, 16];

const WRITABLE: &[AddressSpace] = &[Global, Local, Private, Generic];
const READABLE: &[AddressSpace] = &[Global, Local, Private, Constant, Generic];

pub(crate) fn rows() -> Vec<Row> {
    let mut rows = Rows::default();
    for add_family in
        [arithmetic::add, memory::add, atomic::add, image::add, execution::add, intel::add]
    {
        add_family(&mut rows);
    }
    rows.0
}
