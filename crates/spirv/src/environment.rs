//! The versions, capabilities, extensions and instruction sets that a module may ask for.

use std::ffi::CStr;
use std::fmt;
use std::str::FromStr;

use oxcl_target::{Capability as Has, Target};
use spirv::Capability::{self, *};

use crate::{Error, Result};

/// A version of SPIR-V. It prints and parses as `1.4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub(crate) u8);

impl Version {
    pub const ALL: &[Self] = &[Self(0), Self(1), Self(2), Self(3), Self(4), Self(5), Self(6)];

    pub const fn major(self) -> u32 {
        1
    }

    pub const fn minor(self) -> u32 {
        self.0 as u32
    }

    /// As a module's header holds it.
    pub(crate) const fn word(self) -> u32 {
        self.major() << 16 | self.minor() << 8
    }
}

/// The newest that every OpenCL 3.1 driver takes.
impl Default for Version {
    fn default() -> Self {
        Self(4)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.major(), self.minor())
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.iter().find(|version| version.to_string() == text);
        known
            .copied()
            .ok_or_else(|| Error::new(format!("`{text}` is not a SPIR-V version from 1.0 to 1.6")))
    }
}

pub(crate) const OPENCL_STD: &CStr = c"OpenCL.std";

/// The extended instruction sets that a module may import, besides the non-semantic ones.
pub const INSTRUCTION_SETS: &[&CStr] = &[OPENCL_STD, c"OpenCL.DebugInfo.100"];

pub(crate) const LINK_ONCE_EXTENSION: &CStr = c"SPV_KHR_linkonce_odr";

/// Capabilities that come and go together.
pub(crate) struct Group {
    pub capabilities: &'static [Capability],
    /// What a target must have.
    pub gate: Option<Has>,
    /// The first version with them in its core.
    pub since: Option<Version>,
    /// What brings them to the other versions.
    pub extension: Option<&'static CStr>,
}

const fn core(capabilities: &'static [Capability], minor: u8, gate: Option<Has>) -> Group {
    Group { capabilities, gate, since: Some(Version(minor)), extension: None }
}

const fn extension(
    capabilities: &'static [Capability],
    name: &'static CStr,
    gate: Option<Has>,
) -> Group {
    Group { capabilities, gate, since: None, extension: Some(name) }
}

const fn dot_product(capabilities: &'static [Capability], gate: Has) -> Group {
    Group {
        since: Some(Version(6)),
        ..extension(capabilities, c"SPV_KHR_integer_dot_product", Some(gate))
    }
}

pub(crate) const FLOAT_ADD: &CStr = c"SPV_EXT_shader_atomic_float_add";
const FLOAT_MIN_MAX: &CStr = c"SPV_EXT_shader_atomic_float_min_max";

const GROUPS: &[Group] = &[
    core(&[Addresses, Linkage, Kernel, Vector16, Float16Buffer, Int16, Int8, Int64], 0, None),
    core(&[Float16], 0, Some(Has::Fp16)),
    core(&[Float64], 0, Some(Has::Fp64)),
    core(&[Int64Atomics], 0, Some(Has::Int64BaseAtomics)),
    core(
        &[ImageBasic, LiteralSampler, Sampled1D, Image1D, SampledBuffer, ImageBuffer],
        0,
        Some(Has::CImages),
    ),
    core(&[ImageReadWrite], 0, Some(Has::CReadWriteImages)),
    core(&[ImageMipmap], 0, Some(Has::MipmapImageWrites)),
    core(&[Pipes], 0, Some(Has::CPipes)),
    core(&[Groups], 0, Some(Has::CWorkGroupCollectiveFunctions)),
    core(&[DeviceEnqueue], 0, Some(Has::CDeviceEnqueue)),
    core(&[GenericPointer], 0, Some(Has::CGenericAddressSpace)),
    core(&[SubgroupDispatch], 1, Some(Has::CSubgroups)),
    core(&[GroupNonUniform, GroupNonUniformVote], 3, Some(Has::SubgroupNonUniformVote)),
    core(&[GroupNonUniformArithmetic], 3, Some(Has::SubgroupNonUniformArithmetic)),
    core(&[GroupNonUniformBallot], 3, Some(Has::SubgroupBallot)),
    core(&[GroupNonUniformShuffle], 3, Some(Has::SubgroupShuffle)),
    core(&[GroupNonUniformShuffleRelative], 3, Some(Has::SubgroupShuffleRelative)),
    core(&[GroupNonUniformClustered], 3, Some(Has::SubgroupClusteredReduce)),
    core(&[UniformDecoration], 6, None),
    dot_product(
        &[DotProduct, DotProductInput4x8BitPacked],
        Has::CIntegerDotProductInput4x8bitPacked,
    ),
    dot_product(&[DotProductInput4x8Bit], Has::CIntegerDotProductInput4x8bit),
    extension(&[], c"SPV_KHR_no_integer_wrap_decoration", None),
    extension(&[], LINK_ONCE_EXTENSION, None),
    extension(&[], c"SPV_KHR_non_semantic_info", None),
    extension(&[ExpectAssumeKHR], c"SPV_KHR_expect_assume", None),
    extension(&[MemoryAccessAliasingINTEL], c"SPV_INTEL_memory_access_aliasing", None),
    extension(&[FPFastMathModeINTEL], c"SPV_INTEL_fp_fast_math_mode", None),
    extension(&[UnstructuredLoopControlsINTEL], c"SPV_INTEL_unstructured_loop_controls", None),
    extension(
        &[GroupUniformArithmeticKHR],
        c"SPV_KHR_uniform_group_instructions",
        Some(Has::WorkGroupUniformArithmetic),
    ),
    extension(&[BitInstructions], c"SPV_KHR_bit_instructions", Some(Has::ExtendedBitOps)),
    extension(&[GroupNonUniformRotateKHR], c"SPV_KHR_subgroup_rotate", Some(Has::SubgroupRotate)),
    extension(
        &[SubgroupShuffleINTEL, SubgroupBufferBlockIOINTEL, SubgroupImageBlockIOINTEL],
        c"SPV_INTEL_subgroups",
        Some(Has::IntelSpirvSubgroups),
    ),
    extension(&[ShaderClockKHR], c"SPV_KHR_shader_clock", Some(Has::KernelClock)),
    extension(
        &[AtomicFloat16AddEXT],
        c"SPV_EXT_shader_atomic_float16_add",
        Some(Has::CFp16GlobalAtomicAdd),
    ),
    extension(&[AtomicFloat32AddEXT], FLOAT_ADD, Some(Has::CFp32GlobalAtomicAdd)),
    extension(&[AtomicFloat64AddEXT], FLOAT_ADD, Some(Has::CFp64GlobalAtomicAdd)),
    extension(&[AtomicFloat16MinMaxEXT], FLOAT_MIN_MAX, Some(Has::CFp16GlobalAtomicMinMax)),
    extension(&[AtomicFloat32MinMaxEXT], FLOAT_MIN_MAX, Some(Has::CFp32GlobalAtomicMinMax)),
    extension(&[AtomicFloat64MinMaxEXT], FLOAT_MIN_MAX, Some(Has::CFp64GlobalAtomicMinMax)),
];

pub(crate) fn group_of(capability: Capability) -> Option<&'static Group> {
    GROUPS.iter().find(|group| group.capabilities.contains(&capability))
}

impl Group {
    /// What `target` lacks for these.
    pub fn missing(&self, target: &Target) -> Option<Has> {
        self.gate.filter(|&gate| !target.has(gate))
    }
}

fn groups(target: &Target) -> impl Iterator<Item = &'static Group> {
    GROUPS.iter().filter(|group| group.missing(target).is_none())
}

/// The capabilities that a module for `target` may declare.
pub fn capabilities(target: &Target) -> Vec<u32> {
    groups(target)
        .flat_map(|group| group.capabilities)
        .map(|&capability| capability as u32)
        .collect()
}

/// The extensions that a module for `target` may declare.
pub fn extensions(target: &Target) -> Vec<&'static CStr> {
    let mut names: Vec<_> = groups(target).filter_map(|group| group.extension).collect();
    names.dedup();
    names
}
