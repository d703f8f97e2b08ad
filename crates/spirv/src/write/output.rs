//! The words of a module, section by section, with what they ask of the environment.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;

use oxcl_ir::DataLayout;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op};

use crate::environment::{self, OPENCL_STD};
use crate::{Id, Result, Version};

pub const MAX_OPERANDS: usize = u16::MAX as usize - 1;

/// In the order of a module.
#[derive(Clone, Copy)]
pub enum Section {
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Names,
    Decorations,
    Declarations,
    Functions,
}

/// A run of instructions.
#[derive(Clone, Default)]
pub struct Code {
    words: Vec<u32>,
    /// The first instruction that had too many operands.
    overlong: Option<Op>,
}

impl Code {
    pub fn emit(&mut self, op: Op, operands: &[u32]) {
        if operands.len() > MAX_OPERANDS {
            self.overlong.get_or_insert(op);
        }
        self.words.push((operands.len() as u32 + 1) << 16 | op as u32);
        self.words.extend(operands);
    }

    pub fn append(&mut self, other: Self) {
        self.words.extend(other.words);
        self.overlong = self.overlong.or(other.overlong);
    }
}

/// A literal string, which cannot go past a zero byte.
pub fn string(text: &str) -> Vec<u32> {
    let mut bytes: Vec<u8> = text.bytes().take_while(|&byte| byte != 0).collect();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub struct Output {
    pub version: Version,
    pub layout: DataLayout,
    bound: Id,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static CStr>,
    sections: [Code; Section::Functions as usize + 1],
    /// What is declared once, by its opcode and its operands but the result.
    known: HashMap<(Op, Vec<u32>), Id>,
}

impl Output {
    pub fn new(version: Version, layout: DataLayout) -> Self {
        Self {
            version,
            layout,
            bound: 1,
            capabilities: [Capability::Addresses, Capability::Kernel].into(),
            extensions: BTreeSet::new(),
            sections: Default::default(),
            known: HashMap::new(),
        }
    }

    pub fn id(&mut self) -> Id {
        self.bound += 1;
        self.bound - 1
    }

    pub fn emit(&mut self, section: Section, op: Op, operands: &[u32]) {
        self.sections[section as usize].emit(op, operands);
    }

    pub fn append_function(&mut self, code: Code) {
        self.sections[Section::Functions as usize].append(code);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.emit(
            Section::Decorations,
            Op::Decorate,
            &[&[id, decoration as u32], operands].concat(),
        );
    }

    /// The id that `key` has, or else the one that `make` gives it.
    pub fn once(&mut self, key: (Op, Vec<u32>), make: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let id = make(self);
        self.known.insert(key, id);
        id
    }

    /// A result outside functions. It has a type if `ty` holds one.
    pub fn fresh(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let section = match op {
            Op::ExtInstImport => Section::Imports,
            Op::String => Section::Strings,
            _ => Section::Declarations,
        };
        let id = self.id();
        self.emit(section, op, &[ty.as_slice(), &[id], operands].concat());
        id
    }

    /// Like [`Output::fresh`], but shared with all that are the same.
    pub fn declare(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        self.once((op, [ty.as_slice(), operands].concat()), |out| out.fresh(op, ty, operands))
    }

    pub fn opencl_std(&mut self) -> Id {
        self.declare(Op::ExtInstImport, None, &string(&OPENCL_STD.to_string_lossy()))
    }

    pub fn extend_with(&mut self, extension: &'static CStr) {
        self.extensions.insert(extension);
    }

    pub fn require(&mut self, capability: Capability) -> Result {
        if !self.capabilities.insert(capability) {
            return Ok(());
        }
        let Some(group) = environment::group_of(capability) else {
            bail!("capability {capability:?} is not supported")
        };
        match (group.since, group.extension) {
            (Some(since), _) if since <= self.version => {}
            (Some(since), None) => bail!("capability {capability:?} needs SPIR-V {since} or later"),
            (_, extension) => self.extensions.extend(extension),
        }
        match capability {
            // Its extension builds on the one for wider floats.
            Capability::AtomicFloat16AddEXT => self.extend_with(environment::FLOAT_ADD),
            Capability::GroupNonUniformRotateKHR => self.require(Capability::GroupNonUniform)?,
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let is_narrow = self.layout.size_type().bits() == 32;
        let addressing =
            if is_narrow { AddressingModel::Physical32 } else { AddressingModel::Physical64 };
        self.emit(
            Section::MemoryModel,
            Op::MemoryModel,
            &[addressing as u32, MemoryModel::OpenCL as u32],
        );
        let mut code = Code {
            words: vec![spirv::MAGIC_NUMBER, self.version.word(), 0, self.bound, 0],
            overlong: None,
        };
        for capability in self.capabilities {
            code.emit(Op::Capability, &[capability as u32]);
        }
        for extension in self.extensions {
            code.emit(Op::Extension, &string(&extension.to_string_lossy()));
        }
        self.sections.into_iter().for_each(|section| code.append(section));
        match code.overlong {
            Some(op) => {
                bail!("an Op{op:?} would have more than SPIR-V's limit of {MAX_OPERANDS} operands")
            }
            None => Ok(code.words.into_iter().flat_map(u32::to_le_bytes).collect()),
        }
    }
}
