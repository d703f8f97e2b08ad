//! Maps a relocatable ELF object of ours into executable memory.
//!
//! The image is the object's sections and then a [`Link`] for each symbol that is far away or is
//! reached through the global offset table. It is never writable and executable at once.

mod gdb;
pub mod perf;
mod relocation;
mod symbols;

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SectionFlags, SectionIndex, SymbolIndex, SymbolKind, elf,
};
use oxcl_system::{Mapping, page_size};

use self::relocation::{Link, Site};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The most that the sections may take together.
const LARGEST_IMAGE: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the kernel's object file is damaged: {0}")]
    Object(#[from] object::Error),
    #[error("the kernel's object file is for {0:?}")]
    Architecture(Architecture),
    #[error("the kernel's object file has a section or a symbol that is out of bounds")]
    Bounds,
    #[error("the kernel's object file has no entry")]
    NoEntry,
    #[error("the kernel needs the symbol `{0}`, which the CPU device lacks")]
    Symbol(String),
    #[error("a relocation of type {0} in the kernel is unsupported or out of range")]
    Relocation(u32),
    #[error("cannot map the kernel's code: {0}")]
    Memory(#[from] io::Error),
}

/// Loaded code, unmapped on drop.
pub struct Image {
    /// Dropped first, so that a debugger can still take its breakpoints out of the code.
    _registration: Option<gdb::Registration>,
    _mapping: Mapping,
    entry: usize,
    text: Range<usize>,
}

impl Image {
    /// The entry is the object's one global function. A debugger is told of an object that has debug information.
    pub fn load(object: &[u8]) -> Result<Self, Error> {
        let file = Elf::parse(object)?;
        if file.architecture() != relocation::ARCHITECTURE {
            return Err(Error::Architecture(file.architecture()));
        }
        let mut offsets = HashMap::new();
        let mut size = 0_usize;
        for section in file.sections().filter(is_loaded) {
            size = size.next_multiple_of((section.align() as usize).clamp(1, page_size()));
            offsets.insert(section.index(), size);
            size = size.saturating_add(section.size() as usize);
            if size > LARGEST_IMAGE {
                return Err(Error::Bounds);
            }
        }
        let links = size.next_multiple_of(size_of::<Link>());
        let size = links + (file.symbols().count() + 1) * size_of::<Link>();
        let mut mapping = Mapping::new(size)?;
        // SAFETY: the mapping is new, zeroed and at least this long.
        let bytes = unsafe { std::slice::from_raw_parts_mut(mapping.start(), size) };
        let layout = Layout { file, offsets, links, base: bytes.as_ptr().expose_provenance() };
        layout.write(bytes)?;
        let symbol = layout.file.symbols().find(|symbol| {
            symbol.is_global() && symbol.is_definition() && symbol.kind() == SymbolKind::Text
        });
        let entry = layout.address(symbol.ok_or(Error::NoEntry)?.index())?;
        relocation::publish_code(bytes);
        mapping.seal_as_code()?;
        let start_of = |section: SectionIndex| Some(layout.base + layout.offsets.get(&section)?);
        let text = layout.file.section_by_name(".text").and_then(|text| {
            start_of(text.index()).map(|start| start..start + text.size() as usize)
        });
        let registration = layout.file.section_by_name(".debug_info").map(|_| {
            let headers = layout.file.elf_header().e_shoff.get(LittleEndian) as usize;
            let addresses = layout.offsets.iter().map(|(&section, at)| (section, layout.base + at));
            gdb::Registration::new(object.to_vec(), headers, addresses)
        });
        Ok(Self {
            _registration: registration,
            _mapping: mapping,
            entry,
            text: text.unwrap_or_default(),
        })
    }

    /// The addresses of the instructions.
    pub fn text(&self) -> Range<usize> {
        self.text.clone()
    }

    pub fn entry(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.entry)
    }
}

/// Nothing unwinds through a kernel, so its unwind tables stay behind.
fn is_loaded<'a>(section: &impl ObjectSection<'a>) -> bool {
    let SectionFlags::Elf { sh_flags } = section.flags() else { return false };
    sh_flags & u64::from(elf::SHF_ALLOC) != 0 && section.name() != Ok(".eh_frame")
}

struct Layout<'a> {
    file: Elf<'a>,
    offsets: HashMap<SectionIndex, usize>,
    /// The offset of the links, which are in the order of the symbols.
    links: usize,
    base: usize,
}

impl Layout<'_> {
    fn address(&self, symbol: SymbolIndex) -> Result<usize, Error> {
        let symbol = self.file.symbol_by_index(symbol)?;
        let name = symbol.name()?;
        let address = match symbol.section_index() {
            Some(section) => {
                if symbol.address() > self.file.section_by_index(section)?.size() {
                    return Err(Error::Bounds);
                }
                self.offsets.get(&section).map(|at| self.base + at + symbol.address() as usize)
            }
            None => symbols::find(name),
        };
        address.ok_or_else(|| Error::Symbol(name.into()))
    }

    fn write(&self, image: &mut [u8]) -> Result<(), Error> {
        for section in self.file.sections().filter(is_loaded) {
            let (start, data) = (self.offsets[&section.index()], section.data()?);
            image[start..][..data.len()].copy_from_slice(data);
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    return Err(Error::Relocation(0));
                };
                let target = self.address(symbol)?;
                let link = self.links + symbol.0 * size_of::<Link>();
                image[link..][..size_of::<Link>()].copy_from_slice(&relocation::link(target));
                if offset > data.len() as u64 {
                    return Err(Error::Relocation(r_type));
                }
                let at = start + offset as usize;
                let site = Site {
                    place: (self.base + at) as i64,
                    target: target as i64,
                    link: (self.base + link) as i64,
                    is_external: !(self.base..self.base + image.len()).contains(&target),
                    addend: relocation.addend(),
                };
                let field = &mut image[at..start + data.len()];
                site.apply(r_type, field).ok_or(Error::Relocation(r_type))?;
            }
        }
        Ok(())
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
    use object::{BinaryFormat, Endianness, SymbolFlags, SymbolScope};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// An object whose `entry` is a jump to `callee`.
    fn tail_call(callee: &str) -> Vec<u8> {
        let mut file = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let text = file.section_id(StandardSection::Text);
        file.append_section_data(text, &[0xe9, 0, 0, 0, 0], 16);
        let symbol = |name: &str, section| Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section,
            flags: SymbolFlags::None,
        };
        file.add_symbol(symbol("entry", SymbolSection::Section(text)));
        let symbol = file.add_symbol(symbol(callee, SymbolSection::Undefined));
        let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_PLT32 };
        file.add_relocation(text, Relocation { offset: 1, symbol, addend: -4, flags }).unwrap();
        file.write().unwrap()
    }

    #[test]
    fn code_calls_a_symbol_of_our_table() {
        let image = Image::load(&tail_call("fmaf")).unwrap();
        // SAFETY: the entry jumps to `fmaf`, which has this type.
        let fma: extern "sysv64" fn(f32, f32, f32) -> f32 =
            unsafe { std::mem::transmute(image.entry()) };
        assert_eq!(fma(2.0, 3.0, 4.0), 10.0);
    }

    #[test]
    fn the_processs_own_symbols_are_out_of_reach() {
        let error = Image::load(&tail_call("getpid")).err().unwrap();
        assert!(matches!(error, Error::Symbol(name) if name == "getpid"));
    }

    #[test]
    fn a_cut_object_is_an_error() {
        let object = tail_call("fmaf");
        assert!((0..object.len()).all(|size| Image::load(&object[..size]).is_err()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_damaged_object_is_an_error_or_has_its_entry_inside(
            place: prop::sample::Index,
            word in prop_oneof![any::<u64>(), 0_u64..64, u64::MAX - 64..],
        ) {
            let mut object = tail_call("fmaf");
            let start = place.index(object.len() / 4 - 1) * 4;
            object[start..][..8].copy_from_slice(&word.to_le_bytes());
            if let Ok(Image { _mapping: mapping, entry, .. }) = Image::load(&object) {
                prop_assert!(entry.wrapping_sub(mapping.start().addr()) < mapping.size());
            }
        }
    }
}
