//! Makes the shared object that a loader takes of the relocatable one that LLVM emits.
//!
//! The object is self-contained, so this only places sections and applies relocations. There are three segments:
//! the tables with read-only data, the code, and writable data. Each byte's address is its offset in the file.

use object::elf::*;
use object::read::elf::{ElfFile64, FileHeader as _};
use object::write::elf::{
    FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer,
};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionFlags,
};

use crate::Error;

type Input<'a> = ElfFile64<'a, Endianness>;
type Failure = Box<dyn std::error::Error>;

const PAGE: u64 = 4096;

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_REL32: u32 = 4;
const R_AMDGPU_REL64: u32 = 5;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// The output's sections that come from the input's, in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Note,
    ReadOnly,
    Code,
    Data,
    Zeroed,
}

impl Role {
    const ALL: [Self; 5] = [Self::Note, Self::ReadOnly, Self::Code, Self::Data, Self::Zeroed];

    fn of<'a>(section: &impl ObjectSection<'a>) -> Option<Self> {
        let SectionFlags::Elf { sh_flags } = section.flags() else { return None };
        let has = |flag: u32| sh_flags & u64::from(flag) != 0;
        Some(match section.kind() {
            _ if !has(SHF_ALLOC) => return None,
            object::SectionKind::Note => Self::Note,
            object::SectionKind::UninitializedData => Self::Zeroed,
            _ if has(SHF_EXECINSTR) => Self::Code,
            _ if has(SHF_WRITE) => Self::Data,
            _ => Self::ReadOnly,
        })
    }

    /// The section's name, type and flags.
    fn header(self) -> (&'static str, u32, u32) {
        match self {
            Self::Note => (".note", SHT_NOTE, SHF_ALLOC),
            Self::ReadOnly => (".rodata", SHT_PROGBITS, SHF_ALLOC),
            Self::Code => (".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR),
            Self::Data => (".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE),
            Self::Zeroed => (".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE),
        }
    }
}

#[derive(Default)]
struct Section {
    bytes: Vec<u8>,
    size: u64,
    align: u64,
    address: u64,
}

struct Image<'a> {
    input: Input<'a>,
    /// Indexed by [`Role`].
    sections: [Section; 5],
    /// Where each of the input's sections went: into which of ours, and at what offset.
    places: Vec<Option<(Role, u64)>>,
}

impl<'a> Image<'a> {
    fn gather(input: Input<'a>) -> Result<Self, Failure> {
        let mut sections: [Section; 5] = Default::default();
        let mut places = vec![None; input.elf_section_table().len()];
        for from in input.sections() {
            let Some(role) = Role::of(&from) else { continue };
            let to = &mut sections[role as usize];
            let offset = to.size.next_multiple_of(from.align().max(1));
            (to.size, to.align) = (offset + from.size(), to.align.max(from.align()));
            if role != Role::Zeroed {
                to.bytes.resize(offset as usize, 0);
                to.bytes.extend(from.data()?);
            }
            places[from.index().0] = Some((role, offset));
        }
        Ok(Self { input, sections, places })
    }

    fn section(&self, role: Role) -> &Section {
        &self.sections[role as usize]
    }

    /// The symbol's section and its offset in that.
    fn place(&self, symbol: &impl ObjectSymbol<'a>) -> Option<(Role, u64)> {
        let (role, offset) = self.places[symbol.section_index()?.0]?;
        Some((role, offset + symbol.address()))
    }

    fn count_pointers(&self) -> usize {
        let loaded =
            self.input.sections().filter(|section| self.places[section.index().0].is_some());
        let flags = loaded
            .flat_map(|section| section.relocations())
            .map(|(_, relocation)| relocation.flags());
        flags.filter(|&flags| flags == RelocationFlags::Elf { r_type: R_AMDGPU_ABS64 }).count()
    }

    /// Fills in distances, and gives the pointers, which only the loader can fill in.
    fn relocate(&mut self) -> Result<Vec<Rel>, Failure> {
        let mut pointers = Vec::new();
        for section in self.input.sections() {
            let Some((role, start)) = self.places[section.index().0] else { continue };
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err("a relocation has no symbol".into());
                };
                let symbol = self.input.symbol_by_index(symbol)?;
                let undefined =
                    || format!("undefined symbol '{}'", symbol.name().unwrap_or_default());
                let (origin, at) = self.place(&symbol).ok_or_else(undefined)?;
                let target =
                    (self.section(origin).address + at).wrapping_add_signed(relocation.addend());
                let site = self.section(role).address + start + offset;
                let distance = target.wrapping_sub(site).to_le_bytes();
                let bytes = match r_type {
                    R_AMDGPU_REL64 => &distance[..],
                    R_AMDGPU_REL32 | R_AMDGPU_REL32_LO => &distance[..4],
                    R_AMDGPU_REL32_HI => &distance[4..],
                    R_AMDGPU_ABS64 => {
                        pointers.push(Rel {
                            r_offset: site,
                            r_sym: 0,
                            r_type: R_AMDGPU_RELATIVE64,
                            r_addend: target as i64,
                        });
                        continue;
                    }
                    _ => return Err(format!("relocation type {r_type} is not supported").into()),
                };
                let at = (start + offset) as usize;
                let field = self.sections[role as usize].bytes.get_mut(at..at + bytes.len());
                field.ok_or("a relocation lies outside its section")?.copy_from_slice(bytes);
            }
        }
        Ok(pointers)
    }
}

/// A symbol that lies in one of our sections.
struct Symbol<'a> {
    name: &'a [u8],
    role: Role,
    offset: u64,
    size: u64,
    info: u8,
    other: u8,
}

/// The local symbols, and then the global ones.
fn symbols<'a>(image: &Image<'a>) -> Result<(Vec<Symbol<'a>>, usize), Failure> {
    let mut symbols = Vec::new();
    for symbol in image.input.symbols() {
        let (name, raw) = (symbol.name_bytes()?, symbol.elf_symbol());
        let Some((role, offset)) = image.place(&symbol).filter(|_| !name.is_empty()) else {
            continue;
        };
        symbols.push(Symbol {
            name,
            role,
            offset,
            size: symbol.size(),
            info: raw.st_info,
            other: raw.st_other,
        });
    }
    let locals = symbols.partition_point(|symbol| symbol.info >> 4 == STB_LOCAL);
    Ok((symbols, locals))
}

pub fn link(object: &[u8]) -> Result<Vec<u8>, Error> {
    write(object).map_err(|error| Error::Link(error.to_string()))
}

/// The writer wants everything reserved and then written, both in the order of the file.
fn write(object: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut image = Image::gather(Input::parse(object)?)?;
    let (symbols, locals) = symbols(&image)?;
    let mut out = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut out);
    let layout = Layout::reserve(&mut writer, &mut image, &symbols, locals);
    let pointers = image.relocate()?;

    let header = image.input.elf_header();
    writer.write_file_header(&FileHeader {
        os_abi: header.e_ident.os_abi,
        abi_version: header.e_ident.abi_version,
        e_type: ET_DYN,
        e_machine: EM_AMDGPU,
        e_entry: 0,
        e_flags: header.e_flags(Endianness::Little),
    })?;
    writer.write_align_program_headers();
    layout.segments(&image).iter().for_each(|segment| writer.write_program_header(segment));
    let write_section = |writer: &mut Writer, role| {
        writer.pad_until(image.section(role).address as usize);
        writer.write(&image.section(role).bytes);
    };
    let entry = |symbol: &Symbol, name| Sym {
        name: Some(name),
        section: Some(layout.indices[symbol.role as usize].0),
        st_info: symbol.info,
        st_other: symbol.other,
        st_shndx: 0,
        st_value: image.section(symbol.role).address + symbol.offset,
        st_size: symbol.size,
    };

    let exported = &symbols[locals..];
    write_section(&mut writer, Role::Note);
    writer.write_null_dynamic_symbol();
    for symbol in exported {
        writer.write_dynamic_symbol(&entry(symbol, writer.get_dynamic_string(symbol.name)));
    }
    let chains = exported.len() as u32 + 1;
    writer.write_hash(chains, chains, |index| {
        Some(hash(exported[index.checked_sub(1)? as usize].name))
    });
    writer.write_dynstr();
    writer.write_align_relocation();
    pointers.iter().for_each(|pointer| writer.write_relocation(true, pointer));
    write_section(&mut writer, Role::ReadOnly);
    write_section(&mut writer, Role::Code);
    writer.pad_until(layout.dynamic as usize);
    layout.dynamic_entries().into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value));
    write_section(&mut writer, Role::Data);

    writer.write_null_symbol();
    symbols
        .iter()
        .zip(&layout.names)
        .for_each(|(symbol, &name)| writer.write_symbol(&entry(symbol, name)));
    writer.write_strtab();
    writer.write_shstrtab();
    layout.write_section_headers(&mut writer, &image, locals);
    Ok(out)
}

/// Where the sections that the linker makes lie.
struct Layout {
    /// The index and name of each [`Role`]'s section.
    indices: [(SectionIndex, object::write::StringId); 5],
    names: Vec<object::write::StringId>,
    rela_name: object::write::StringId,
    dynsym: u64,
    hash: u64,
    dynstr: u64,
    dynstr_size: u64,
    rela: u64,
    pointers: usize,
    dynamic: u64,
}

impl Layout {
    const SEGMENTS: u32 = 5;
    const DYNAMIC_ENTRIES: usize = 9;

    fn reserve<'a>(
        writer: &mut Writer<'a>,
        image: &mut Image,
        symbols: &[Symbol<'a>],
        locals: usize,
    ) -> Self {
        writer.reserve_null_section_index();
        let indices = Role::ALL.map(|role| {
            (writer.reserve_section_index(), writer.add_section_name(role.header().0.as_bytes()))
        });
        writer.reserve_dynsym_section_index();
        writer.reserve_hash_section_index();
        writer.reserve_dynstr_section_index();
        writer.reserve_section_index();
        let rela_name = writer.add_section_name(b".rela.dyn");
        writer.reserve_dynamic_section_index();
        writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        writer.reserve_null_symbol_index();
        let name = |symbol: &Symbol<'a>| {
            writer.reserve_symbol_index(Some(indices[symbol.role as usize].0));
            writer.add_string(symbol.name)
        };
        let names = symbols.iter().map(name).collect();
        writer.reserve_null_dynamic_symbol_index();
        for symbol in &symbols[locals..] {
            writer.reserve_dynamic_symbol_index();
            writer.add_dynamic_string(symbol.name);
        }

        let pointers = image.count_pointers();
        let mut place = |writer: &mut Writer, role: Role, align: u64| {
            let section = &mut image.sections[role as usize];
            section.address =
                writer.reserve(section.bytes.len(), section.align.max(align) as usize) as u64;
        };
        writer.reserve_file_header();
        writer.reserve_program_headers(Self::SEGMENTS);
        place(writer, Role::Note, 4);
        let chains = (symbols.len() - locals) as u32 + 1;
        let (dynsym, hash) =
            (writer.reserve_dynsym() as u64, writer.reserve_hash(chains, chains) as u64);
        let (dynstr, dynstr_size) = (writer.reserve_dynstr() as u64, writer.dynstr_len() as u64);
        let rela = writer.reserve_relocations(pointers, true) as u64;
        place(writer, Role::ReadOnly, 1);
        place(writer, Role::Code, PAGE);
        writer.reserve(0, PAGE as usize);
        let dynamic = writer.reserve_dynamic(Self::DYNAMIC_ENTRIES) as u64;
        place(writer, Role::Data, 1);
        let zeroed = &mut image.sections[Role::Zeroed as usize];
        zeroed.address = (writer.reserved_len() as u64).next_multiple_of(zeroed.align.max(1));
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        Self {
            indices,
            names,
            rela_name,
            dynsym,
            hash,
            dynstr,
            dynstr_size,
            rela,
            pointers,
            dynamic,
        }
    }

    fn dynamic_entries(&self) -> [(u32, u64); Self::DYNAMIC_ENTRIES] {
        let (symbol, relocation) =
            (size_of::<Sym64<Endianness>>() as u64, size_of::<Rela64<Endianness>>() as u64);
        [
            (DT_SYMTAB, self.dynsym),
            (DT_SYMENT, symbol),
            (DT_STRTAB, self.dynstr),
            (DT_STRSZ, self.dynstr_size),
            (DT_HASH, self.hash),
            (DT_RELA, self.rela),
            (DT_RELASZ, self.pointers as u64 * relocation),
            (DT_RELAENT, relocation),
            (DT_NULL, 0),
        ]
    }

    fn segments(&self, image: &Image) -> [ProgramHeader; Self::SEGMENTS as usize] {
        let start = |role| image.section(role).address;
        let end = |role| start(role) + image.section(role).size;
        let segment = |p_type, p_flags, from: u64, to: u64, p_align| ProgramHeader {
            p_type,
            p_flags,
            p_offset: from,
            p_vaddr: from,
            p_paddr: from,
            p_filesz: to - from,
            p_memsz: to - from,
            p_align,
        };
        let data = segment(PT_LOAD, PF_R | PF_W, self.dynamic, end(Role::Data), PAGE);
        let dynamic_end =
            self.dynamic + (Self::DYNAMIC_ENTRIES * size_of::<Dyn64<Endianness>>()) as u64;
        [
            segment(PT_LOAD, PF_R, 0, end(Role::ReadOnly), PAGE),
            segment(PT_LOAD, PF_R | PF_X, start(Role::Code), end(Role::Code), PAGE),
            ProgramHeader { p_memsz: end(Role::Zeroed) - self.dynamic, ..data },
            segment(PT_DYNAMIC, PF_R | PF_W, self.dynamic, dynamic_end, 8),
            segment(PT_NOTE, PF_R, start(Role::Note), end(Role::Note), 4),
        ]
    }

    fn write_section_headers(&self, writer: &mut Writer, image: &Image, locals: usize) {
        writer.write_null_section_header();
        for role in Role::ALL {
            let (section, (_, sh_type, flags)) = (image.section(role), role.header());
            writer.write_section_header(&SectionHeader {
                name: Some(self.indices[role as usize].1),
                sh_type,
                sh_flags: flags.into(),
                sh_addr: section.address,
                sh_offset: if role == Role::Zeroed {
                    image.section(Role::Data).address
                } else {
                    section.address
                },
                sh_size: section.size,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: section.align.max(1),
                sh_entsize: 0,
            });
        }
        writer.write_dynsym_section_header(self.dynsym, 1);
        writer.write_hash_section_header(self.hash);
        writer.write_dynstr_section_header(self.dynstr);
        let (entry, sh_link) = (size_of::<Rela64<Endianness>>() as u64, writer.dynsym_index().0);
        writer.write_section_header(&SectionHeader {
            name: Some(self.rela_name),
            sh_type: SHT_RELA,
            sh_flags: SHF_ALLOC.into(),
            sh_addr: self.rela,
            sh_offset: self.rela,
            sh_size: self.pointers as u64 * entry,
            sh_link,
            sh_info: 0,
            sh_addralign: 8,
            sh_entsize: entry,
        });
        writer.write_dynamic_section_header(self.dynamic);
        writer.write_symtab_section_header(locals as u32 + 1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}
