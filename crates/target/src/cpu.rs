//! The CPU targets.

use strum::{Display, EnumString, VariantArray};

use crate::capability::groups;
use crate::{Arch, Limits, Macro, PointerBits, Target, Version, define};

/// Stands between a CPU's name and the size of its sub-groups, if those run in lockstep.
const LOCKSTEP: &str = ":lockstep";

/// A CPU instruction set. It prints and parses as `sse4`, `avx2`, `avx512` or `neon`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum CpuLevel {
    Sse4,
    Avx2,
    Avx512,
    Neon,
}

impl CpuLevel {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The best level that this machine runs, or its architecture's lowest if it runs none.
    pub fn host() -> Self {
        let lowest = if cfg!(target_arch = "aarch64") { Self::Neon } else { Self::Sse4 };
        Self::available().last().unwrap_or(lowest)
    }

    /// The levels that this machine runs, narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|level| level.runs_here())
    }

    #[cfg(target_arch = "x86_64")]
    pub fn runs_here(self) -> bool {
        macro_rules! has {
            ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
        }
        match self {
            Self::Sse4 => has!("sse4.2" "ssse3" "popcnt" "cmpxchg16b"),
            Self::Avx2 => {
                Self::Sse4.runs_here() && has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe")
            }
            Self::Avx512 => {
                Self::Avx2.runs_here()
                    && has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl")
            }
            Self::Neon => false,
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn runs_here(self) -> bool {
        cfg!(target_arch = "aarch64") && self == Self::Neon
    }

    /// The target's name. For x86-64 it is also the name of the psABI's level.
    pub const fn target_name(self) -> &'static str {
        match self {
            Self::Sse4 => "x86-64-v2",
            Self::Avx2 => "x86-64-v3",
            Self::Avx512 => "x86-64-v4",
            Self::Neon => "aarch64",
        }
    }

    pub const fn vector_bytes(self) -> u32 {
        match self {
            Self::Sse4 | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// The 32-bit lanes of one vector.
    pub const fn lanes(self) -> u32 {
        self.vector_bytes() / 4
    }

    pub const fn has_fma(self) -> bool {
        !matches!(self, Self::Sse4)
    }

    pub(crate) fn macros(self) -> Vec<Macro> {
        const X86: &[&str] = &[
            "__x86_64__",
            "__SSE2__",
            "__SSE4_1__",
            "__SSE4_2__",
            "__AVX__",
            "__AVX2__",
            "__FMA__",
            "__AVX512F__",
        ];
        let names = match self {
            Self::Sse4 => &X86[..4],
            Self::Avx2 => &X86[..7],
            Self::Avx512 => X86,
            Self::Neon => &["__aarch64__", "__ARM_NEON"],
        };
        names.iter().map(|&name| define(name, 1)).collect()
    }
}

/// How many work-items run in lockstep, as in a warp of older GPUs. It parses as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lockstep(u32);

impl Lockstep {
    /// What most programs for GPUs expect.
    pub const WARP: Self = Self(32);
    pub(crate) const SIZES: [u32; 5] = [4, 8, 16, 32, 64];

    pub const fn size(self) -> u32 {
        self.0
    }
}

impl std::str::FromStr for Lockstep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text.parse().ok().filter(|size| Self::SIZES.contains(size));
        size.map(Self).ok_or("a sub-group has 4, 8, 16, 32 or 64 work-items")
    }
}

impl Target {
    /// A CPU whose sub-groups run in lockstep, and have this size unless a kernel requires another.
    pub fn cpu_in_lockstep(level: CpuLevel, Lockstep(size): Lockstep) -> Self {
        let plain = Self::cpu(level);
        Self {
            name: format!("{}{LOCKSTEP}{size}", plain.name).into(),
            limits: Limits {
                // No GPU has larger groups, and kernels count on one warp to sum up the others.
                work_group_size: 1024,
                work_item_sizes: [1024; 3],
                sub_group_size: size,
                has_lockstep: true,
                ..plain.limits
            },
            ..plain
        }
    }

    pub fn cpu(level: CpuLevel) -> Self {
        Self {
            name: level.target_name().into(),
            arch: Arch::Cpu(level),
            versions: Version::ALL,
            capabilities: groups::PORTABLE,
            pointer_bits: PointerBits::all(64),
            limits: Limits {
                work_group_size: 4096,
                work_item_sizes: [4096; 3],
                sub_group_size: level.lanes(),
                has_lockstep: false,
                local_memory: 1 << 20,
                private_memory: 16 << 20,
                parameter_size: 4096,
            },
        }
    }
}

pub(crate) fn named(name: &str) -> Option<Target> {
    let level = |name| match name {
        "cpu" => Some(CpuLevel::host()),
        _ => CpuLevel::ALL.iter().copied().find(|level| level.target_name() == name),
    };
    match name.split_once(LOCKSTEP) {
        Some((name, size)) => Some(Target::cpu_in_lockstep(level(name)?, size.parse().ok()?)),
        None => level(name).map(Target::cpu),
    }
}
