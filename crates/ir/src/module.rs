//! A module: functions, the variables outside them, and the files they came from.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{AddressSpace, DataLayout, Extent, Function};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "g");

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub layout: DataLayout,
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The names that [`Location::file`] counts.
    pub files: Vec<String>,
    /// For each of `files`, once [`Module::add_frames`] has run.
    pub frames: Vec<Option<crate::debug::Frame>>,
}

impl Module {
    pub fn function_named(&self, name: &str) -> Option<FunctionId> {
        self.functions.iter().find(|(_, function)| function.name == name).map(|(id, _)| id)
    }

    /// The kernels that are defined here.
    pub fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        self.functions
            .iter()
            .filter(|(_, f)| f.kernel.is_some() && f.is_defined())
            .map(|(id, _)| id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Linkage {
    /// Seen only in this module, where its name need not be unique.
    Internal,
    /// Defined once among the linked modules.
    External,
    /// Gives way to an external definition or an earlier weak one, as `inline` functions do.
    Weak,
}

/// A variable in global, constant or local memory. A local one exists once for each work-group.
#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    pub linkage: Linkage,
    pub space: AddressSpace,
    pub extent: Extent,
    /// `None` if another module defines it. A local variable has an empty one, and starts unspecified.
    pub initializer: Option<Initializer>,
}

#[derive(Clone, Debug, Default)]
pub struct Initializer {
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Relocation>,
}

/// A pointer inside an initializer: the bytes at `offset` hold `target + addend`, as a pointer into `space`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u64,
    pub target: Symbol,
    pub addend: i64,
    pub space: AddressSpace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Global(GlobalId),
    Function(FunctionId),
}

/// A place in the source. Lines and columns count from 1; the default, line 0, is no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: u16,
    pub line: u32,
    pub column: u16,
}

impl Location {
    pub fn is_known(self) -> bool {
        self.line != 0
    }
}
