//! The types of variables.

use gimli::constants as dw;
use gimli::write::AttributeValue::{self, Udata};
use gimli::write::UnitEntryId;
use oxcl_ir::debug::{Encoding, Field, SourceType};
use rustc_hash::FxHashMap;

use super::{Describer, name};

pub type Types = FxHashMap<Vec<SourceType>, Option<UnitEntryId>>;

impl Describer<'_> {
    /// Describes types that name each other by their places in the list.
    pub(super) fn first_of(&mut self, types: Vec<SourceType>) -> Option<UnitEntryId> {
        if let Some(&known) = self.types.get(&types) {
            return known;
        }
        let root = self.dwarf.unit.root();
        let tag = |ty: &SourceType| match ty {
            SourceType::Number { .. } => dw::DW_TAG_base_type,
            SourceType::Alias { .. } => dw::DW_TAG_typedef,
            SourceType::Pointer { .. } => dw::DW_TAG_pointer_type,
            SourceType::Array { .. } => dw::DW_TAG_array_type,
            SourceType::Record { is_union: true, .. } => dw::DW_TAG_union_type,
            SourceType::Record { .. } => dw::DW_TAG_structure_type,
        };
        let entries: Vec<_> = types.iter().map(|ty| self.dwarf.unit.add(root, tag(ty))).collect();
        types.iter().zip(&entries).for_each(|(ty, &entry)| self.fill(entry, ty, &entries));
        *self.types.entry(types).or_insert(entries.first().copied())
    }

    fn fill(&mut self, entry: UnitEntryId, ty: &SourceType, entries: &[UnitEntryId]) {
        let describe =
            |this: &mut Self, entry, called: &str, bytes: Option<u64>, of: Option<usize>| {
                let called = (!called.is_empty())
                    .then(|| (dw::DW_AT_name, AttributeValue::String(name(called))));
                let of = of
                    .and_then(|index| entries.get(index))
                    .map(|&of| (dw::DW_AT_type, AttributeValue::UnitRef(of)));
                for (attribute, value) in
                    [called, bytes.map(|bytes| (dw::DW_AT_byte_size, Udata(bytes))), of]
                        .into_iter()
                        .flatten()
                {
                    this.set(entry, attribute, value);
                }
            };
        match *ty {
            SourceType::Number { ref name, bytes, encoding } => {
                let encoding = match encoding {
                    Encoding::Boolean => dw::DW_ATE_boolean,
                    Encoding::Signed => dw::DW_ATE_signed,
                    Encoding::Unsigned => dw::DW_ATE_unsigned,
                    Encoding::Float => dw::DW_ATE_float,
                };
                describe(self, entry, name, Some(bytes), None);
                self.set(entry, dw::DW_AT_encoding, AttributeValue::Encoding(encoding));
            }
            SourceType::Alias { ref name, of } => describe(self, entry, name, None, Some(of)),
            SourceType::Pointer { to } => describe(self, entry, "", Some(8), to),
            SourceType::Array { of, length, bytes, is_vector } => {
                describe(self, entry, "", Some(bytes), Some(of));
                if is_vector {
                    self.set(entry, dw::DW_AT_GNU_vector, AttributeValue::Flag(true));
                }
                let range = self.dwarf.unit.add(entry, dw::DW_TAG_subrange_type);
                self.set(range, dw::DW_AT_count, Udata(length));
            }
            SourceType::Record { ref name, bytes, ref fields, .. } => {
                describe(self, entry, name, Some(bytes), None);
                for &Field { ref name, ty, first_bit, bits, is_bit_field } in fields {
                    let member = self.dwarf.unit.add(entry, dw::DW_TAG_member);
                    describe(self, member, name, None, Some(ty));
                    if is_bit_field {
                        self.set(member, dw::DW_AT_bit_size, Udata(bits));
                        self.set(member, dw::DW_AT_data_bit_offset, Udata(first_bit));
                    } else {
                        self.set(member, dw::DW_AT_data_member_location, Udata(first_bit / 8));
                    }
                }
            }
        }
    }
}
