//! Debug information, for a module that has [frames](oxcl_ir::debug).

mod scopes;
mod types;

use std::path::Path;

use gimli::write::{
    self, Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, DwarfUnit,
    EndianVec, Expression, FileId, FrameDescriptionEntry, FrameTable, LineProgram, LineString,
    RelocateWriter, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, Register, constants as dw};
use oxcl_ir::{Location, Module};
use rustc_hash::FxHashMap;

use crate::Isa;
use crate::assembly::Text;
use crate::layout::Routine;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// The only symbol that it refers to is the start of the code.
#[derive(Clone)]
pub struct Section {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<write::Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}

struct Describer<'a> {
    module: &'a Module,
    dwarf: DwarfUnit,
    files: FxHashMap<&'a str, FileId>,
    types: types::Types,
    /// The abstract entry of each function that was inlined.
    origins: FxHashMap<(&'a str, Location), write::UnitEntryId>,
    stack_pointer: Register,
}

fn code(offset: usize) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

/// DWARF ends a string at a zero, and a list at an empty string.
fn name(text: &str) -> Vec<u8> {
    if text.is_empty() { "?".into() } else { text.replace('\0', "?").into() }
}

/// The folder and the file. A relative path stays whole.
fn split(path: &str) -> [Vec<u8>; 2] {
    let whole = Path::new(path);
    match whole.parent().zip(whole.file_name()).filter(|_| whole.is_absolute()) {
        Some((folder, file)) => {
            [folder.as_os_str(), file].map(|part| name(&part.to_string_lossy()))
        }
        None => [".", path].map(name),
    }
}

pub fn describe<T: Isa>(
    module: &Module,
    text: &Text,
    routines: &[Routine],
) -> write::Result<Sections<Section>> {
    let mut sections =
        Sections::new(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    let Some(main) = routines.iter().find_map(|it| module.frame(module.functions[it.id].location))
    else {
        return Ok(sections);
    };
    let (mut dwarf, [folder, file]) =
        (DwarfUnit::new(ENCODING), split(&module.files[usize::from(main.declared.file)]));
    let [home, source] = [&folder, &file].map(|part| LineString::String(part.clone()));
    dwarf.unit.line_program =
        LineProgram::new(ENCODING, LineEncoding::default(), home, None, source, None);
    let root = dwarf.unit.root();
    for (attribute, value) in [
        (dw::DW_AT_producer, AttributeValue::String("oxcl".into())),
        // In gdb 13's mode for OpenCL, `0 && 0` is true.
        (dw::DW_AT_language, AttributeValue::Language(dw::DW_LANG_C99)),
        (dw::DW_AT_name, AttributeValue::String(file)),
        (dw::DW_AT_low_pc, AttributeValue::Address(code(0))),
        (dw::DW_AT_high_pc, AttributeValue::Udata(text.bytes.len() as u64)),
    ] {
        dwarf.unit.get_mut(root).set(attribute, value);
    }
    if folder != b"." {
        dwarf.unit.get_mut(root).set(dw::DW_AT_comp_dir, AttributeValue::String(folder));
    }
    let (files, types, origins) = Default::default();
    let mut this = Describer {
        module,
        dwarf,
        files,
        types,
        origins,
        stack_pointer: Register(T::DWARF_FRAME[0]),
    };
    this.lines(text, routines);
    routines.iter().for_each(|routine| this.routine(routine, text));
    this.dwarf.write(&mut sections)?;
    unwinding::<T>(text, routines).write_debug_frame(&mut sections.debug_frame)?;
    Ok(sections)
}

impl Describer<'_> {
    fn file(&mut self, at: Location) -> FileId {
        let (path, program) =
            (&self.module.files[usize::from(at.file)], &mut self.dwarf.unit.line_program);
        *self.files.entry(path).or_insert_with(|| {
            let [folder, file] = split(path).map(LineString::String);
            let folder = program.add_directory(folder);
            program.add_file(file, folder, None)
        })
    }

    /// Line 0 is code that has no line.
    fn lines(&mut self, text: &Text, routines: &[Routine]) {
        let numbered = routines.iter().flat_map(|routine| routine.stops.iter().enumerate());
        let stops: FxHashMap<usize, usize> =
            numbered.map(|(number, &stop)| (text.labels[stop], number)).collect();
        self.dwarf.unit.line_program.begin_sequence(Some(code(0)));
        for (range, at) in text.located() {
            let file = self.module.frame(at).map(|_| self.file(at));
            let row = self.dwarf.unit.line_program.row();
            let is_new_line = row.line != at.line.into() || Some(row.file) != file;
            row.is_statement = file.is_some()
                && if stops.is_empty() { is_new_line } else { stops.contains_key(&range.start) };
            row.prologue_end = stops.get(&range.start) == Some(&0);
            (row.address_offset, row.file) = (range.start as u64, file.unwrap_or(row.file));
            (row.line, row.column) = file.map_or((0, 0), |_| (at.line.into(), at.column.into()));
            self.dwarf.unit.line_program.generate_row();
        }
        self.dwarf.unit.line_program.end_sequence(text.bytes.len() as u64);
    }
}

/// It is right at a function's start and in its body, though not within the prologue or an epilogue.
fn unwinding<T: Isa>(text: &Text, routines: &[Routine]) -> FrameTable {
    let (mut table, [stack, return_address]) =
        (FrameTable::default(), T::DWARF_FRAME.map(Register));
    let mut common = CommonInformationEntry::new(ENCODING, 1, -8, return_address);
    common.add_instruction(CallFrameInstruction::Cfa(stack, T::CALL_BYTES));
    if T::CALL_BYTES > 0 {
        common.add_instruction(CallFrameInstruction::Offset(return_address, -T::CALL_BYTES));
    }
    let common = table.add_cie(common);
    for Routine { labels, frame, .. } in routines {
        let [start, body, end] = labels.map(|label| text.labels[label]);
        let (mut entry, mut link) =
            (FrameDescriptionEntry::new(code(start), (end - start) as u32), Expression::new());
        link.op_breg(stack, frame.link.into());
        link.op_deref();
        let base = if frame.bytes > 0 {
            CallFrameInstruction::CfaExpression(link)
        } else {
            CallFrameInstruction::CfaOffset(frame.pushed)
        };
        let saved = frame.saved.iter().map(|&(register, depth)| {
            CallFrameInstruction::Offset(Register(T::dwarf_number(register)), -depth)
        });
        [base]
            .into_iter()
            .chain(saved)
            .for_each(|rule| entry.add_instruction((body - start) as u32, rule));
        table.add_fde(common, entry);
    }
    table
}
