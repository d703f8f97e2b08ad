//! The extensions and optional features that OpenCL C source can see.

use std::fmt;

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// An extension or, with a leading `C`, an `__opencl_c_*` feature. It prints and parses as its macro's name.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
pub enum Capability {
    #[strum(serialize = "cl_khr_fp16")]
    Fp16,
    #[strum(serialize = "cl_khr_fp64")]
    Fp64,
    #[strum(serialize = "cl_khr_byte_addressable_store")]
    ByteAddressableStore,
    #[strum(serialize = "cl_khr_global_int32_base_atomics")]
    GlobalInt32BaseAtomics,
    #[strum(serialize = "cl_khr_global_int32_extended_atomics")]
    GlobalInt32ExtendedAtomics,
    #[strum(serialize = "cl_khr_local_int32_base_atomics")]
    LocalInt32BaseAtomics,
    #[strum(serialize = "cl_khr_local_int32_extended_atomics")]
    LocalInt32ExtendedAtomics,
    #[strum(serialize = "cl_khr_int64_base_atomics")]
    Int64BaseAtomics,
    #[strum(serialize = "cl_khr_int64_extended_atomics")]
    Int64ExtendedAtomics,
    #[strum(serialize = "cl_ext_float_atomics")]
    FloatAtomics,
    #[strum(serialize = "cl_khr_3d_image_writes")]
    Image3dWrites,
    #[strum(serialize = "cl_khr_depth_images")]
    DepthImages,
    #[strum(serialize = "cl_khr_image2d_from_buffer")]
    Image2dFromBuffer,
    #[strum(serialize = "cl_khr_mipmap_image")]
    MipmapImage,
    #[strum(serialize = "cl_khr_mipmap_image_writes")]
    MipmapImageWrites,
    #[strum(serialize = "cl_khr_srgb_image_writes")]
    SrgbImageWrites,
    #[strum(serialize = "cl_khr_gl_msaa_sharing")]
    GlMsaaSharing,
    #[strum(serialize = "cl_khr_subgroups")]
    Subgroups,
    #[strum(serialize = "cl_khr_subgroup_extended_types")]
    SubgroupExtendedTypes,
    #[strum(serialize = "cl_khr_subgroup_non_uniform_vote")]
    SubgroupNonUniformVote,
    #[strum(serialize = "cl_khr_subgroup_ballot")]
    SubgroupBallot,
    #[strum(serialize = "cl_khr_subgroup_non_uniform_arithmetic")]
    SubgroupNonUniformArithmetic,
    #[strum(serialize = "cl_khr_subgroup_shuffle")]
    SubgroupShuffle,
    #[strum(serialize = "cl_khr_subgroup_shuffle_relative")]
    SubgroupShuffleRelative,
    #[strum(serialize = "cl_khr_subgroup_clustered_reduce")]
    SubgroupClusteredReduce,
    #[strum(serialize = "cl_khr_subgroup_rotate")]
    SubgroupRotate,
    #[strum(serialize = "cl_khr_work_group_uniform_arithmetic")]
    WorkGroupUniformArithmetic,
    #[strum(serialize = "cl_intel_required_subgroup_size")]
    IntelRequiredSubgroupSize,
    #[strum(serialize = "cl_intel_subgroups")]
    IntelSubgroups,
    #[strum(serialize = "cl_intel_subgroups_char")]
    IntelSubgroupsChar,
    #[strum(serialize = "cl_intel_subgroups_short")]
    IntelSubgroupsShort,
    #[strum(serialize = "cl_intel_subgroups_long")]
    IntelSubgroupsLong,
    #[strum(serialize = "cl_intel_subgroup_local_block_io")]
    IntelSubgroupLocalBlockIo,
    #[strum(serialize = "cl_intel_spirv_subgroups")]
    IntelSpirvSubgroups,
    #[strum(serialize = "cl_khr_extended_bit_ops")]
    ExtendedBitOps,
    #[strum(serialize = "cl_khr_integer_dot_product")]
    IntegerDotProduct,
    #[strum(serialize = "cl_khr_kernel_clock")]
    KernelClock,
    #[strum(serialize = "cl_arm_integer_dot_product_int8")]
    ArmDotInt8,
    #[strum(serialize = "cl_arm_integer_dot_product_accumulate_int8")]
    ArmDotAccumulateInt8,
    #[strum(serialize = "cl_arm_integer_dot_product_accumulate_int16")]
    ArmDotAccumulateInt16,
    #[strum(serialize = "cl_arm_integer_dot_product_accumulate_saturate_int8")]
    ArmDotAccumulateSaturateInt8,
    #[strum(serialize = "cl_amd_media_ops")]
    AmdMediaOps,
    #[strum(serialize = "cl_amd_media_ops2")]
    AmdMediaOps2,
    #[strum(serialize = "cl_nv_compiler_options")]
    NvCompilerOptions,
    #[strum(serialize = "cl_nv_pragma_unroll")]
    NvPragmaUnroll,
    #[strum(serialize = "cl_clang_storage_class_specifiers")]
    ClangStorageClassSpecifiers,
    #[strum(serialize = "__cl_clang_variadic_functions")]
    ClangVariadicFunctions,
    #[strum(serialize = "__cl_clang_function_pointers")]
    ClangFunctionPointers,
    #[strum(serialize = "__cl_clang_non_portable_kernel_param_types")]
    ClangNonPortableKernelParamTypes,
    #[strum(serialize = "__cl_clang_bitfields")]
    ClangBitfields,
    #[strum(serialize = "__opencl_c_3d_image_writes")]
    C3dImageWrites,
    #[strum(serialize = "__opencl_c_atomic_order_acq_rel")]
    CAtomicOrderAcqRel,
    #[strum(serialize = "__opencl_c_atomic_order_seq_cst")]
    CAtomicOrderSeqCst,
    #[strum(serialize = "__opencl_c_atomic_scope_device")]
    CAtomicScopeDevice,
    #[strum(serialize = "__opencl_c_atomic_scope_all_devices")]
    CAtomicScopeAllDevices,
    #[strum(serialize = "__opencl_c_device_enqueue")]
    CDeviceEnqueue,
    #[strum(serialize = "__opencl_c_fp64")]
    CFp64,
    #[strum(serialize = "__opencl_c_generic_address_space")]
    CGenericAddressSpace,
    #[strum(serialize = "__opencl_c_images")]
    CImages,
    #[strum(serialize = "__opencl_c_int64")]
    CInt64,
    #[strum(serialize = "__opencl_c_integer_dot_product_input_4x8bit")]
    CIntegerDotProductInput4x8bit,
    #[strum(serialize = "__opencl_c_integer_dot_product_input_4x8bit_packed")]
    CIntegerDotProductInput4x8bitPacked,
    #[strum(serialize = "__opencl_c_kernel_clock_scope_device")]
    CKernelClockScopeDevice,
    #[strum(serialize = "__opencl_c_kernel_clock_scope_work_group")]
    CKernelClockScopeWorkGroup,
    #[strum(serialize = "__opencl_c_kernel_clock_scope_sub_group")]
    CKernelClockScopeSubGroup,
    #[strum(serialize = "__opencl_c_pipes")]
    CPipes,
    #[strum(serialize = "__opencl_c_program_scope_global_variables")]
    CProgramScopeGlobalVariables,
    #[strum(serialize = "__opencl_c_read_write_images")]
    CReadWriteImages,
    #[strum(serialize = "__opencl_c_subgroups")]
    CSubgroups,
    #[strum(serialize = "__opencl_c_work_group_collective_functions")]
    CWorkGroupCollectiveFunctions,
    #[strum(serialize = "__opencl_c_ext_fp16_global_atomic_load_store")]
    CFp16GlobalAtomicLoadStore,
    #[strum(serialize = "__opencl_c_ext_fp16_global_atomic_add")]
    CFp16GlobalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp16_global_atomic_min_max")]
    CFp16GlobalAtomicMinMax,
    #[strum(serialize = "__opencl_c_ext_fp16_local_atomic_load_store")]
    CFp16LocalAtomicLoadStore,
    #[strum(serialize = "__opencl_c_ext_fp16_local_atomic_add")]
    CFp16LocalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp16_local_atomic_min_max")]
    CFp16LocalAtomicMinMax,
    #[strum(serialize = "__opencl_c_ext_fp32_global_atomic_add")]
    CFp32GlobalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp32_global_atomic_min_max")]
    CFp32GlobalAtomicMinMax,
    #[strum(serialize = "__opencl_c_ext_fp32_local_atomic_add")]
    CFp32LocalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp32_local_atomic_min_max")]
    CFp32LocalAtomicMinMax,
    #[strum(serialize = "__opencl_c_ext_fp64_global_atomic_add")]
    CFp64GlobalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp64_global_atomic_min_max")]
    CFp64GlobalAtomicMinMax,
    #[strum(serialize = "__opencl_c_ext_fp64_local_atomic_add")]
    CFp64LocalAtomicAdd,
    #[strum(serialize = "__opencl_c_ext_fp64_local_atomic_min_max")]
    CFp64LocalAtomicMinMax,
}

impl Capability {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether this is an optional feature of OpenCL C 3, rather than an extension.
    pub fn is_feature(self) -> bool {
        self.name().starts_with("__opencl_c_")
    }

    /// The major version that a device reports for it.
    pub fn major_version(self) -> u32 {
        match self {
            Self::IntegerDotProduct => 2,
            _ if self.is_feature() => 3,
            _ => 1,
        }
    }
}

/// A set of capabilities.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities(u128);

impl Capabilities {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self::of(Capability::VARIANTS);

    pub const fn of(list: &[Capability]) -> Self {
        let mut bits = 0;
        let mut index = 0;
        while index < list.len() {
            bits |= 1 << list[index] as u32;
            index += 1;
        }
        Self(bits)
    }

    pub const fn has(self, capability: Capability) -> bool {
        self.0 >> capability as u32 & 1 != 0
    }

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::VARIANTS.iter().copied().filter(move |&capability| self.has(capability))
    }

    pub fn extensions(self) -> impl Iterator<Item = Capability> {
        self.iter().filter(|capability| !capability.is_feature())
    }

    pub fn features(self) -> impl Iterator<Item = Capability> {
        self.iter().filter(|capability| capability.is_feature())
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(list: I) -> Self {
        list.into_iter().fold(Self::NONE, |set, capability| set.with(Self::of(&[capability])))
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Capability::name)).finish()
    }
}

/// Groups that targets take or leave whole.
pub(crate) mod groups {
    use super::{Capabilities, Capability::*};

    pub const CLANG: Capabilities = Capabilities::of(&[
        ClangStorageClassSpecifiers,
        ClangVariadicFunctions,
        ClangFunctionPointers,
        ClangNonPortableKernelParamTypes,
        ClangBitfields,
    ]);
    pub const INT32_ATOMICS: Capabilities = Capabilities::of(&[
        GlobalInt32BaseAtomics,
        GlobalInt32ExtendedAtomics,
        LocalInt32BaseAtomics,
        LocalInt32ExtendedAtomics,
    ]);
    pub const MIPMAPS: Capabilities = Capabilities::of(&[MipmapImage, MipmapImageWrites]);
    pub const IMAGES: Capabilities = Capabilities::of(&[
        CImages,
        CReadWriteImages,
        C3dImageWrites,
        Image3dWrites,
        DepthImages,
        Image2dFromBuffer,
        SrgbImageWrites,
    ])
    .with(MIPMAPS);
    pub const INTEL_SUB_GROUPS: Capabilities = Capabilities::of(&[
        IntelRequiredSubgroupSize,
        IntelSubgroups,
        IntelSubgroupsChar,
        IntelSubgroupsShort,
        IntelSubgroupsLong,
        IntelSubgroupLocalBlockIo,
        IntelSpirvSubgroups,
    ]);
    pub const NVIDIA_ONLY: Capabilities = Capabilities::of(&[NvCompilerOptions, NvPragmaUnroll]);
    /// What any target that runs code may have.
    pub const PORTABLE: Capabilities =
        Capabilities::ALL.without(NVIDIA_ONLY).without(Capabilities::of(&[GlMsaaSharing]));
}
