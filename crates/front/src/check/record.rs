//! The layout of structs and unions, and the types of enumerations.

use std::cell::Cell;

use oxcl_ir::{Extent, Opaque};
use oxcl_target::Capability;

use super::Checker;
use crate::arith::Arith;
use crate::session::Result;
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{BitRange, Contents, Field, Kind, Record, RecordBody, Type};

/// The attributes that move a member, or a whole struct, off its natural alignment.
#[derive(Clone, Copy, Default)]
pub struct Packing {
    pub is_packed: bool,
    pub align: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub name: Symbol,
    pub loc: Loc,
    pub ty: Type<'a>,
    /// For a bit-field.
    pub width: Option<i128>,
    pub packing: Packing,
}

impl<'a> Checker<'_, 'a> {
    pub fn new_record(&self, tag: Symbol, is_union: bool) -> &'a Record<'a> {
        self.alloc(Record { tag, is_union, body: Cell::new(None), is_defined: Cell::new(false) })
    }

    pub fn check_member(
        &mut self,
        &Member { name, loc, ty, width, .. }: &Member<'a>,
    ) -> Result<()> {
        self.require_storable(ty, loc, "a member cannot have type {}")?;
        self.require(!ty.is_opaque(Opaque::Event), loc, "a member cannot have type 'event_t'")?;
        self.require(ty.space.is_none(), loc, "a member cannot be in an address space of its own")?;
        self.require_half_support(ty, loc)?;
        self.extent(ty.element().unwrap_or(ty), loc)?;
        let Some(width) = width else { return Ok(()) };
        self.require_enabled(Capability::ClangBitfields, loc, "a bit-field")?;
        let most = match ty.as_integer() {
            Some(Arith::Bool) => 1,
            Some(arith) if arith.bits() <= 64 => arith.bits(),
            _ => return Err(self.type_error(loc, "a bit-field cannot have type {}", ty)),
        };
        let least = i128::from(name != Symbol::EMPTY);
        self.require((least..=most.into()).contains(&width), loc, "invalid width of a bit-field")
    }

    /// `most_align` comes from `#pragma pack`.
    pub fn define_record(
        &mut self,
        record: &'a Record<'a>,
        members: &[Member<'a>],
        packing: Packing,
        most_align: Option<u32>,
    ) -> Result<()> {
        let (mut fields, mut names) = (Vec::with_capacity(members.len()), Vec::new());
        let (mut end_bit, mut align, mut contents) = (0u64, 1, Contents::empty());
        for (index, &Member { name, loc, ty, width, packing: own }) in members.iter().enumerate() {
            let natural = match ty.kind {
                Kind::Array(array) if array.length.is_none() => {
                    let is_last = index + 1 == members.len();
                    self.require(is_last, loc, "only the last member can be an array of no size")?;
                    Extent { size: 0, ..array.stride }
                }
                _ => self.extent(ty, loc)?,
            };
            let is_packed = (packing.is_packed || own.is_packed) && width != Some(0);
            let wanted = own.align.unwrap_or(1).max(if is_packed { 1 } else { natural.align });
            let member_align = wanted.min(most_align.unwrap_or(u32::MAX));
            let unit = u64::from(member_align) * 8;
            let free = if record.is_union { 0 } else { end_bit };
            let bits = width.map_or(natural.size * 8, |width| width as u64);
            let fits_here = is_packed || most_align.is_some() || free % unit + bits <= unit;
            let stays = width.is_some() && bits > 0 && fits_here && own.align.is_none();
            let start = if stays { free } else { free.next_multiple_of(unit) };
            end_bit = end_bit.max(start + bits);
            self.require_size(end_bit / 8, loc)?;
            if width.is_some() && name == Symbol::EMPTY {
                continue;
            }
            align = align.max(member_align);
            contents |= ty.contents();
            let position = fields.len() as u32;
            match ty.as_record().filter(|_| name == Symbol::EMPTY) {
                Some(inner) => names.extend(inner.names.iter().map(|entry| (entry.0, position))),
                None => names.push((name, position)),
            }
            let bits = width.map(|width| BitRange { first: (start % 8) as u8, width: width as u8 });
            fields.push(Field { name, loc, ty, offset: start / 8, bits });
        }
        names.sort_unstable_by_key(|&(name, position)| (name.0, position));
        if let Some(pair) = names.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let message = format!("duplicate member '{}'", self.name(pair[1].0));
            self.error(fields[pair[1].1 as usize].loc, message);
        }
        let align = align.max(packing.align.unwrap_or(1));
        let extent = Extent { size: end_bit.div_ceil(8).next_multiple_of(align.into()), align };
        self.require_size(extent.size, members.last().map_or_else(Loc::default, |last| last.loc))?;
        let (fields, names) = (self.alloc_slice(&fields), self.alloc_slice(&names));
        record.body.set(Some(self.alloc(RecordBody { fields, names, extent, contents })));
        Ok(())
    }

    /// The narrowest integer, from `bytes` up, that holds `least` and `most`.
    pub fn enum_type(&mut self, least: i128, most: i128, bytes: u32, loc: Loc) -> Result<Arith> {
        let holds = |arith: &Arith| [least, most].iter().all(|&end| arith.wrap(end).get() == end);
        let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= bytes);
        let found = sizes.map(|size| Arith::integer(size, least < 0)).find(holds);
        found.ok_or_else(|| self.error(loc, "no integer type holds all the enumerators"))
    }
}
