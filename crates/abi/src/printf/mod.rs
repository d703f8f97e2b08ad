//! The buffer that kernels print into, and its rendering on the host.
//!
//! The buffer is a [`Header`] and then records. A record holds all that the host needs, strings
//! included, so it is rendered without the program or the device:
//!
//! - a `u64` with the record's size in bytes, this word included;
//! - items, the format string first. Each is a `u64` made by [`Item::word`] and then its payload,
//!   padded to a multiple of [`WORD`] bytes.
//!
//! A work-item claims its record by adding the size to `used`, unless `used` has passed `capacity`.
//! The one whose record starts inside the buffer and ends outside writes a size of 0.

mod conversion;
mod number;

pub use conversion::{Conversion, Piece, pieces};
use strum::FromRepr;

pub const WORD: u64 = 8;

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Bytes claimed after the header. It passes `capacity` when output was dropped.
    pub used: u32,
    /// Bytes after the header: a multiple of [`WORD`], at most 1 GiB.
    pub capacity: u32,
}

impl Header {
    /// The header of an empty buffer of `size` bytes in all.
    pub fn empty(size: usize) -> Self {
        let capacity = (size - size_of::<Self>()).min(1 << 30) as u32;
        Self { used: 0, capacity: capacity & !(WORD as u32 - 1) }
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        let word = u64::from_le_bytes(bytes);
        Self { used: word as u32, capacity: (word >> 32) as u32 }
    }

    pub fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.used) | u64::from(self.capacity) << 32).to_le_bytes()
    }

    /// How many bytes of records follow the header.
    pub fn records_size(self) -> usize {
        self.used.min(self.capacity) as usize
    }
}

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
pub enum Kind {
    /// Integers and addresses.
    Integer,
    Float,
    /// The bytes of a string, without its terminator.
    String,
}

/// What one argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    pub kind: Kind,
    /// The size of one vector element; the payload's size gives their number.
    pub element_size: u8,
}

impl Item {
    pub const STRING: Self = Self { kind: Kind::String, element_size: 1 };

    /// The word before the payload, whose size fills the upper half.
    pub fn word(self, payload_size: u32) -> u64 {
        self.kind as u64 | u64::from(self.element_size) << 8 | u64::from(payload_size) << 32
    }
}

/// For each argument that `format` consumes, whether it is printed as a string.
pub fn string_arguments(format: &[u8]) -> Vec<bool> {
    pieces(format)
        .filter_map(|piece| match piece {
            Piece::Text(_) | Piece::Invalid => None,
            Piece::Conversion(conversion, _) => Some(conversion.specifier == b's'),
        })
        .collect()
}

/// Writes the text of `records` to C's `stdout`, which keeps it in order with the application's own.
pub fn print(records: &[u8]) {
    let stdout = oxcl_system::c_output();
    let is_printed = |text: Vec<u8>| {
        // SAFETY: the text is alive, and the stream is the C library's.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) == text.len()
                && libc::fflush(stdout) == 0
        }
    };
    render(records).all(is_printed);
}

/// Says that records were dropped. It is the one thing that the driver writes unasked.
pub fn report_overflow(kernel: &str, header: Header) {
    if header.used > header.capacity {
        let line = format!(
            "oxcl: the printf output of kernel '{kernel}' was cut: it filled a buffer of {} bytes\n",
            header.capacity
        );
        oxcl_system::write_error(&line);
    }
}

/// The text of `records`, the bytes after the header, in batches of whole records: wide fields can
/// make it thousands of times their size. It ends at the first damaged record.
pub fn render(mut records: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const BATCH_BYTES: usize = 1 << 20;
    std::iter::from_fn(move || {
        let mut text = Vec::new();
        while text.len() < BATCH_BYTES && !records.is_empty() {
            if render_record(&mut records, &mut text).is_none() {
                records = &[];
            }
        }
        (!text.is_empty()).then_some(text)
    })
}

/// Takes the first record. `None` if it is damaged.
fn render_record(records: &mut &[u8], text: &mut Vec<u8>) -> Option<()> {
    let size = take_word(records)?.checked_sub(WORD)?;
    let mut record = records.split_off(..usize::try_from(size).ok()?)?;
    let mut items = std::iter::from_fn(|| take_item(&mut record));
    let (_, format) = items.next()?;
    for piece in pieces(format) {
        match piece {
            Piece::Text(literal) => text.extend(literal),
            Piece::Invalid => text.push(b'%'),
            Piece::Conversion(conversion, source) => match items.next() {
                Some((item, payload)) => render_argument(&conversion, item, payload, text),
                None => text.extend(source),
            },
        }
    }
    Some(())
}

fn take_word(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(bytes.split_off(..WORD as usize)?.try_into().ok()?))
}

fn take_item<'a>(record: &mut &'a [u8]) -> Option<(Item, &'a [u8])> {
    let word = take_word(record)?;
    let item = Item { kind: Kind::from_repr(word as u8)?, element_size: (word >> 8) as u8 };
    let size = word >> 32;
    let padded = record.split_off(..size.next_multiple_of(WORD) as usize)?;
    matches!(item.element_size, 1 | 2 | 4 | 8).then(|| (item, &padded[..size as usize]))
}

fn render_argument(conversion: &Conversion, item: Item, payload: &[u8], text: &mut Vec<u8>) {
    if conversion.specifier == b's' || item.kind == Kind::String {
        let string = if item.kind == Kind::String { payload } else { b"(null)" };
        let length = string.len().min(conversion.precision.unwrap_or(usize::MAX));
        return conversion.pad("", &string[..length], false, text);
    }
    let elements = payload.chunks_exact(item.element_size.into()).take(conversion.lanes);
    for (lane, element) in elements.enumerate() {
        if lane > 0 {
            text.push(b',');
        }
        number::render(conversion, element, text);
    }
}

#[cfg(test)]
mod tests;
