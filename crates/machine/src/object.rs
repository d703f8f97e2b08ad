//! Writes the ELF object.

use object::write::{self, Object, SectionId, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use crate::assembly::{Target, Text};
use crate::data::Data;
use crate::layout::Routine;
use crate::mir::Section;
use crate::{Error, Isa, dwarf};

pub fn write<T: Isa>(text: &Text, routines: &[Routine], data: &Data) -> Result<Vec<u8>, Error> {
    let mut file = Object::new(BinaryFormat::Elf, T::ARCHITECTURE, Endianness::Little);
    let sections = [
        (Section::Text, SectionKind::Text, &text.bytes, 64),
        (
            Section::Constants,
            SectionKind::ReadOnlyData,
            &data.constants.bytes,
            data.constants.align,
        ),
        (Section::Variables, SectionKind::Data, &data.variables.bytes, data.variables.align),
    ]
    .map(|(section, kind, bytes, align)| {
        let id = file.add_section(Vec::new(), section.name().into(), kind);
        file.set_section_data(id, &bytes[..], align.max(1));
        id
    });
    // Without this section, a linker makes the stack executable.
    file.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    let starts = sections.map(|section| file.section_symbol(section));
    for routine in routines {
        let [start, _, end] = routine.labels.map(|label| text.labels[label] as u64);
        let is_kernel = data.module.functions[routine.id].kernel.is_some();
        file.add_symbol(write::Symbol {
            value: start,
            size: end - start,
            scope: if is_kernel { SymbolScope::Dynamic } else { SymbolScope::Compilation },
            section: SymbolSection::Section(sections[0]),
            ..function(&data.name(routine.id))
        });
    }
    for relocation in &text.relocations {
        let (symbol, offset) = match &relocation.target {
            &Target::Data(section) => (starts[section as usize], 0),
            &Target::Label(label) => (starts[0], text.labels[label] as i64),
            Target::Symbol(name) => (
                file.symbol_id(name.as_bytes()).unwrap_or_else(|| file.add_symbol(function(name))),
                0,
            ),
        };
        relocate(
            &mut file,
            (sections[0], relocation.offset as u64),
            relocation.kind,
            (symbol, offset + relocation.addend),
        )?;
    }
    for pointer in &data.pointers {
        relocate(
            &mut file,
            (sections[2], pointer.offset),
            T::ABSOLUTE,
            (starts[pointer.target as usize], pointer.addend),
        )?;
    }
    if !data.module.frames.is_empty() {
        add_debug_sections::<T>(
            &mut file,
            starts[0],
            dwarf::describe::<T>(data.module, text, routines).map_err(internal)?,
        )?;
    }
    file.write().map_err(internal)
}

fn function(name: &str) -> write::Symbol {
    write::Symbol {
        name: name.replace('\0', "").into(),
        value: 0,
        size: 0,
        kind: SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}

fn relocate(
    file: &mut Object,
    (section, offset): (SectionId, u64),
    r_type: u32,
    (symbol, addend): (SymbolId, i64),
) -> Result<(), Error> {
    let relocation =
        write::Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
    file.add_relocation(section, relocation).map_err(internal)
}

fn internal(error: impl ToString) -> Error {
    Error::Internal(error.to_string())
}

fn add_debug_sections<T: Isa>(
    file: &mut Object,
    code: SymbolId,
    sections: gimli::write::Sections<dwarf::Section>,
) -> Result<(), Error> {
    sections.for_each(|id, section| {
        if section.bytes.slice().is_empty() {
            return Ok(());
        }
        let (mut bytes, added) = (
            section.bytes.slice().to_vec(),
            file.add_section(Vec::new(), id.name().into(), SectionKind::Debug),
        );
        for gimli::write::Relocation { offset, size, target, addend, .. } in
            section.relocations.iter().copied()
        {
            match target {
                gimli::write::RelocationTarget::Symbol(_) => {
                    relocate(file, (added, offset as u64), T::ABSOLUTE, (code, addend))?
                }
                // A debugger reads the object as it is, so each of these sections starts at 0.
                _ => bytes[offset..][..size.into()]
                    .copy_from_slice(&addend.to_le_bytes()[..size.into()]),
            }
        }
        file.set_section_data(added, bytes, 1);
        Ok(())
    })
}
