//! Each target's language versions, extensions, features, macros and limits, as plain data.
//!
//! The compiler gates the language on this table, and a device advertises from it.

mod amd;
mod capability;
mod cpu;
mod nvidia;
mod spirv;

use std::borrow::Cow;

pub use amd::{AmdChip, AmdTarget, R600Chip};
pub use capability::{Capabilities, Capability};
pub use cpu::{CpuLevel, Lockstep};
pub use nvidia::Sm;
use strum::{Display, EnumString, VariantArray};

/// A version of OpenCL C. It prints and parses as `1.2`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString, VariantArray,
)]
pub enum Version {
    #[strum(serialize = "1.0")]
    V1_0 = 100,
    #[strum(serialize = "1.1")]
    V1_1 = 110,
    #[strum(serialize = "1.2")]
    V1_2 = 120,
    #[strum(serialize = "2.0")]
    V2_0 = 200,
    #[strum(serialize = "3.0")]
    V3_0 = 300,
    #[strum(serialize = "3.1")]
    V3_1 = 310,
}

impl Version {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The value of `__OPENCL_C_VERSION__`.
    pub const fn number(self) -> u32 {
        self as u32
    }

    pub const fn major(self) -> u32 {
        self.number() / 100
    }

    pub const fn minor(self) -> u32 {
        self.number() / 10 % 10
    }
}

/// Targets of one family share a back end, and accept each other's program binaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Family {
    Cpu,
    Spirv,
    Nvidia,
    Amdgcn,
    R600,
}

/// The processor, with its fixed attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    Cpu(CpuLevel),
    Spirv,
    Nvidia(Sm),
    Amdgcn(AmdTarget),
    R600(&'static R600Chip),
}

/// The width of a pointer in each address space, in bits, as `sizeof` sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PointerBits {
    pub private: u8,
    pub global: u8,
    pub constant: u8,
    pub local: u8,
    pub generic: u8,
}

impl PointerBits {
    const fn all(bits: u8) -> Self {
        Self { private: bits, global: bits, constant: bits, local: bits, generic: bits }
    }
}

/// What a kernel may ask of the target. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub work_group_size: u32,
    pub work_item_sizes: [u32; 3],
    /// The size of sub-groups in a kernel that requires none, or 0 where the target does not fix it.
    pub sub_group_size: u32,
    /// Whether the work-items of a sub-group are promised each other's writes without a barrier.
    pub has_lockstep: bool,
    /// For one work-group.
    pub local_memory: u64,
    /// For one work-item.
    pub private_memory: u64,
    /// For all the arguments of a kernel.
    pub parameter_size: u32,
}

/// A predefined macro's name and body.
pub type Macro = (String, String);

fn define(name: impl Into<String>, body: impl ToString) -> Macro {
    (name.into(), body.to_string())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The canonical name, which [`Target::named`] takes.
    pub name: Cow<'static, str>,
    pub arch: Arch,
    /// The OpenCL C versions that it has in full, oldest first.
    pub versions: &'static [Version],
    pub capabilities: Capabilities,
    pub pointer_bits: PointerBits,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    #[error("unknown target '{0}'; `oxcl targets` lists them")]
    Unknown(String),
    #[error("target '{chip}' has no feature '{feature}'")]
    Feature { chip: &'static str, feature: String },
}

impl Target {
    /// Looks up a name such as `cpu`, `x86-64-v3:lockstep32`, `spirv64`, `sm_90`, `gfx90a:xnack-` or `cayman`.
    pub fn named(name: &str) -> Result<Self, TargetError> {
        let found = cpu::named(name).or_else(|| spirv::named(name)).or_else(|| nvidia::named(name));
        found
            .map(Ok)
            .or_else(|| amd::named(name))
            .unwrap_or_else(|| Err(TargetError::Unknown(name.into())))
    }

    /// The best CPU level that this machine runs.
    pub fn host() -> Self {
        Self::cpu(CpuLevel::host())
    }

    /// Every target, once, under its canonical name.
    pub fn all() -> impl Iterator<Item = Self> {
        let cpus = CpuLevel::ALL.iter().copied().map(Self::cpu);
        cpus.chain(spirv::all()).chain(Sm::all().map(Self::nvidia)).chain(amd::all())
    }

    /// The sizes of sub-groups that a kernel may require. There are none where the target does not fix them.
    pub fn sub_group_sizes(&self) -> &[u32] {
        match (self.family(), &self.limits.sub_group_size) {
            (Family::Cpu, _) => &Lockstep::SIZES,
            (_, 0) => &[],
            (_, size) => std::slice::from_ref(size),
        }
    }

    pub fn family(&self) -> Family {
        match self.arch {
            Arch::Cpu(_) => Family::Cpu,
            Arch::Spirv => Family::Spirv,
            Arch::Nvidia(_) => Family::Nvidia,
            Arch::Amdgcn(_) => Family::Amdgcn,
            Arch::R600(_) => Family::R600,
        }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.has(capability)
    }

    /// Whether programs of `version` build. Few of OpenCL C 2.0 use pipes or device-side enqueue, so the generic
    /// address space is enough for that version.
    pub fn supports(&self, version: Version) -> bool {
        self.versions.contains(&version)
            || (version == Version::V2_0 && self.has(Capability::CGenericAddressSpace))
    }

    /// The version of a build without `-cl-std`: the specification asks for the newest 1.x.
    pub fn default_version(&self) -> Version {
        Version::V1_2
    }

    /// The width of `size_t`.
    pub fn address_bits(&self) -> u8 {
        self.pointer_bits.global
    }

    /// Whether single-precision `fma` is one instruction at full rate.
    pub fn has_fast_fma(&self) -> bool {
        match self.arch {
            Arch::Cpu(level) => level.has_fma(),
            Arch::Nvidia(_) => true,
            Arch::Amdgcn(target) => target.chip.fast_fma,
            Arch::Spirv | Arch::R600(_) => false,
        }
    }

    /// The macros that describe the processor. Those of the language and of the capabilities are the front end's.
    pub fn macros(&self) -> Vec<Macro> {
        let mut macros = match self.arch {
            Arch::Cpu(level) => level.macros(),
            Arch::Spirv => spirv::macros(self.address_bits()),
            Arch::Nvidia(sm) => sm.macros(),
            Arch::Amdgcn(target) => target.macros(),
            Arch::R600(chip) => chip.macros(),
        };
        let flags = [
            ("__ENDIAN_LITTLE__", true),
            ("__IMAGE_SUPPORT__", self.has(Capability::CImages)),
            ("__LP64__", self.address_bits() == 64),
            ("_LP64", self.address_bits() == 64),
            ("FP_FAST_FMAF", self.has_fast_fma()),
            ("FP_FAST_FMA", self.has_fast_fma() || self.family() == Family::Amdgcn),
        ];
        macros.extend(
            flags.into_iter().filter(|&(_, defined)| defined).map(|(name, _)| define(name, 1)),
        );
        macros.push(define("__POINTER_WIDTH__", self.address_bits()));
        macros
    }
}
