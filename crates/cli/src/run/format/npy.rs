//! NumPy's `.npy` files.

use std::io::{self, Write};
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};
use npyz::{
    DType, DTypeError, Endianness, NpyHeader, Order, Serialize, TypeChar, TypeWrite, WriteOptions,
    WriterBuilder,
};

use crate::run::array::{self, Array};

pub fn decode(mut contents: &[u8]) -> Result<Array> {
    let header = NpyHeader::from_reader(&mut contents)?;
    let mut dtype = header.dtype();
    let item = array::byte_count(&dtype, &[])?;
    ensure!(
        array::lanes(&dtype).is_some() || (matches!(dtype, DType::Record(_)) && item > 0),
        "OpenCL has no type like {}",
        dtype.descr()
    );
    let shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
    let count = array::byte_count(&dtype, &shape)?;
    ensure!(count > 0, "it is empty");
    let data = contents.get(..count).context("it is shorter than its shape says")?;
    let mut bytes = match header.order() {
        Order::C => data.to_vec(),
        Order::Fortran => reverse_axes(data, &shape, item),
    };
    make_little_endian(&mut dtype, &mut bytes.chunks_mut(item))?;
    Ok(Array { dtype, shape, bytes })
}

fn make_little_endian(dtype: &mut DType, items: &mut dyn Iterator<Item = &mut [u8]>) -> Result<()> {
    match dtype {
        DType::Plain(plain) if plain.endianness() == Endianness::Big => {
            let parts = if plain.type_char() == TypeChar::Complex { 2 } else { 1 };
            for item in items.filter(|item| !item.is_empty()) {
                item.chunks_mut(item.len() / parts).for_each(<[u8]>::reverse);
            }
            *plain = plain.to_string().replace('>', "<").parse()?;
        }
        DType::Plain(_) => {}
        DType::Array(_, inner) => {
            let size = array::byte_count(inner, &[])?.max(1);
            make_little_endian(inner, &mut items.flat_map(|item| item.chunks_mut(size)))?;
        }
        DType::Record(fields) => {
            let mut rests: Vec<_> = items.collect();
            for field in fields {
                let size = array::byte_count(&field.dtype, &[])?;
                let mut values = rests.iter_mut().map(|rest| &mut rest[..size]);
                make_little_endian(&mut field.dtype, &mut values)?;
                rests.iter_mut().for_each(|rest| _ = rest.split_off_mut(..size));
            }
        }
    }
    Ok(())
}

/// Fortran order to C order.
fn reverse_axes(data: &[u8], shape: &[usize], item: usize) -> Vec<u8> {
    let source = |index: usize| {
        let step = |(rest, place), &size: &usize| (rest / size, place * size + rest % size);
        shape.iter().rev().fold((index, 0), step).1
    };
    (0..data.len() / item)
        .flat_map(|index| &data[source(index) * item..][..item])
        .copied()
        .collect()
}

pub fn encode(array: &Array) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    let shape: Vec<_> = array.shape.iter().map(|&size| size as u64).collect();
    let options = WriteOptions::new().dtype(array.dtype.clone()).shape(&shape);
    let mut writer = options.writer(&mut contents).begin_nd()?;
    writer.extend(array.bytes.chunks(array::byte_count(&array.dtype, &[])?).map(Item))?;
    writer.finish()?;
    Ok(contents)
}

/// The bytes of an item of any type.
struct Item<'a>(&'a [u8]);

struct ItemWriter<'a>(PhantomData<Item<'a>>);

impl<'a> Serialize for Item<'a> {
    type TypeWriter = ItemWriter<'a>;

    fn writer(_: &DType) -> Result<Self::TypeWriter, DTypeError> {
        Ok(ItemWriter(PhantomData))
    }
}

impl<'a> TypeWrite for ItemWriter<'a> {
    type Value = Item<'a>;

    fn write_one<W: Write>(&self, mut writer: W, item: &Item<'a>) -> io::Result<()> {
        writer.write_all(item.0)
    }
}
