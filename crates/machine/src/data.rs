//! All that the code refers to: constants, variables and other functions.

use std::fmt::Write;

use oxcl_ir::{
    AddressSpace, EntityRef, EntitySet, FunctionId, GlobalId, Module, SecondaryMap, Symbol,
};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::mir::Section;

/// Every address is within 32 bits of the code.
const LARGEST_SECTION: u64 = 1 << 29;

#[derive(Default)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub align: u64,
}

/// A pointer among the variables.
pub struct Pointer {
    pub offset: u64,
    pub target: Section,
    pub addend: i64,
}

pub struct Data<'m> {
    pub module: &'m Module,
    pub constants: Contents,
    pub variables: Contents,
    pub pointers: Vec<Pointer>,
    pooled: FxHashMap<Vec<u8>, i32>,
    globals: SecondaryMap<GlobalId, Option<(Section, i32)>>,
    /// Those that have a place, but not yet their contents.
    unwritten: Vec<GlobalId>,
    reached: EntitySet<FunctionId>,
    waiting: Vec<FunctionId>,
}

impl Contents {
    pub fn reserve(&mut self, size: usize, align: usize) -> usize {
        let start = self.bytes.len().next_multiple_of(align);
        self.bytes.resize(start + size, 0);
        self.align = self.align.max(align as u64);
        start
    }
}

impl<'m> Data<'m> {
    pub fn new(module: &'m Module) -> Self {
        let (constants, variables, pointers, pooled, globals, unwritten, reached) =
            Default::default();
        let mut waiting: Vec<_> = module.kernels().collect();
        waiting.reverse();
        Self {
            module,
            constants,
            variables,
            pointers,
            pooled,
            globals,
            unwritten,
            reached,
            waiting,
        }
    }

    /// Their number is a power of two, to which they are aligned.
    pub fn pool(&mut self, bytes: &[u8]) -> i32 {
        self.pooled.get(bytes).copied().unwrap_or_else(|| {
            let start = self.constants.reserve(bytes.len(), bytes.len());
            self.constants.bytes[start..].copy_from_slice(bytes);
            *self.pooled.entry(bytes.into()).or_insert(start as i32)
        })
    }

    pub fn global(&mut self, id: GlobalId) -> Result<(Section, i32), Error> {
        if let Some(place) = self.globals[id] {
            return Ok(place);
        }
        let global = &self.module.globals[id];
        let undefined = || Error::Unsupported(format!("the undefined variable '{}'", global.name));
        let has_pointers = !global.initializer.as_ref().ok_or_else(undefined)?.pointers.is_empty();
        let (section, contents) = match global.space == AddressSpace::Constant && !has_pointers {
            true => (Section::Constants, &mut self.constants),
            false => (Section::Variables, &mut self.variables),
        };
        if global.extent.size.saturating_add(contents.bytes.len() as u64) > LARGEST_SECTION {
            return Err(Error::Unsupported(format!("over {LARGEST_SECTION} bytes of constants")));
        }
        // A wider alignment keeps vectors that are read from a table within cache lines.
        let align = global.extent.size.next_power_of_two().min(64).max(global.extent.align.into());
        let start = contents.reserve(global.extent.size.max(1) as usize, align as usize);
        self.unwritten.push(id);
        Ok(*self.globals[id].insert((section, start as i32)))
    }

    fn write_globals(&mut self) -> Result<(), Error> {
        while let Some(id) = self.unwritten.pop() {
            let (module, (section, start)) = (self.module, self.global(id)?);
            let Some(initializer) = &module.globals[id].initializer else { continue };
            let contents = if section == Section::Constants {
                &mut self.constants
            } else {
                &mut self.variables
            };
            let length = initializer.bytes.len().min(module.globals[id].extent.size as usize);
            contents.bytes[start as usize..][..length]
                .copy_from_slice(&initializer.bytes[..length]);
            for pointer in &initializer.pointers {
                let Symbol::Global(target) = pointer.target else {
                    return Err(Error::Unsupported("the address of a function".into()));
                };
                let (target, at) = self.global(target)?;
                let (offset, addend) =
                    (start as u64 + pointer.offset, pointer.addend.wrapping_add(at.into()));
                self.pointers.push(Pointer { offset, target, addend });
            }
        }
        Ok(())
    }

    pub fn reach(&mut self, callee: FunctionId) -> Result<(), Error> {
        let function = &self.module.functions[callee];
        if function.kernel.is_some() {
            return Err(Error::Unsupported(format!(
                "a call of the kernel '{}' that is not inlined",
                function.name
            )));
        }
        if !function.is_defined() {
            return Err(Error::Unsupported(format!("the undefined function '{}'", function.name)));
        }
        if self.reached.insert(callee) {
            self.waiting.push(callee);
        }
        Ok(())
    }

    pub fn next_function(&mut self) -> Result<Option<FunctionId>, Error> {
        self.write_globals()?;
        Ok(self.waiting.pop())
    }

    /// Only kernels keep their names as they are. Another's might be the C library's, or be taken.
    pub fn name(&self, id: FunctionId) -> String {
        let function = &self.module.functions[id];
        let plain = || function.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "");
        if function.kernel.is_some() {
            function.name.clone()
        } else {
            format!("__oxcl_f{}_{}", id.index(), plain())
        }
    }

    /// Its jump tables are listed with the code.
    pub fn listing(&self) -> String {
        let mut text = String::new();
        for (section, contents) in
            [(Section::Constants, &self.constants), (Section::Variables, &self.variables)]
        {
            let (name, label, align) = (section.name(), section.label(), contents.align.max(1));
            _ = writeln!(text, "\t.section {name}\n\t.balign {align}\n{label}:");
            let mut pointers: Vec<_> =
                self.pointers.iter().filter(|_| section == Section::Variables).collect();
            pointers.sort_by_key(|pointer| pointer.offset);
            let mut done = 0;
            for pointer in pointers.into_iter().map(Some).chain([None]) {
                let end = pointer.map_or(contents.bytes.len(), |pointer| pointer.offset as usize);
                for row in contents.bytes[done.min(end)..end].chunks(16) {
                    let row: Vec<_> = row.iter().map(u8::to_string).collect();
                    _ = writeln!(text, "\t.byte {}", row.join(", "));
                }
                if let Some(Pointer { target, addend, .. }) = pointer {
                    _ = writeln!(text, "\t.quad {}{addend:+}", target.label());
                }
                done = end + 8;
            }
        }
        text + "\t.section .note.GNU-stack, \"\", %progbits\n"
    }
}

impl Section {
    pub fn name(self) -> &'static str {
        [".text", ".rodata", ".data"][self as usize]
    }

    /// Of its start, in a listing.
    pub fn label(self) -> &'static str {
        [".Ltext", ".Lconstants", ".Lvariables"][self as usize]
    }
}
