//! What an overload needs of the language version and the target.

use std::fmt;
use std::ops::BitOr;

/// One way to meet a need.
#[derive(Clone, Copy)]
enum Way {
    Since(u16),
    Only(u16),
    Before(u16),
    /// An extension, or a feature that counts in every version.
    Has(&'static str),
    /// An optional feature of OpenCL C 3.0 and later.
    Feature(&'static str),
    /// The same, for one that a target's OpenCL C 2.0 may lack too.
    Since20With(&'static str),
    /// Something that no OpenCL C program has.
    Never(&'static str),
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |version: u16| format!("OpenCL C {}.{}", version / 100, version / 10 % 10);
        match *self {
            Way::Since(version) => write!(f, "{} or later", name(version)),
            Way::Only(version) => f.write_str(&name(version)),
            Way::Before(version) => write!(f, "a version before {}", name(version)),
            Way::Feature(feature) => write!(f, "{} or later with {feature}", name(300)),
            Way::Since20With(feature) => write!(f, "{} or later with {feature}", name(200)),
            Way::Has(what) | Way::Never(what) => f.write_str(what),
        }
    }
}

/// A set of needs, all of which must be met. It displays as an explanation for the user.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Gate(u128);

/// Declares each need as a constant, with the ways to meet it.
macro_rules! needs {
    ($($name:ident = $($way:expr),+;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }
        $(pub(crate) const $name: Gate = Gate(1 << Bit::$name as u32);)*
        const WAYS: &[&[Way]] = { use Way::*; &[$(&[$($way),+]),*] };
    };
}

needs! {
    CPP = Never("C++ for OpenCL");
    CL11 = Since(110);
    CL12 = Since(120);
    CL20 = Since(200);
    FP16 = Has("cl_khr_fp16");
    FP64 = Has("cl_khr_fp64");
    GENERIC = Only(200), Feature("__opencl_c_generic_address_space");
    GLOBAL_BASE_ATOMICS = Has("cl_khr_global_int32_base_atomics");
    GLOBAL_EXTENDED_ATOMICS = Has("cl_khr_global_int32_extended_atomics");
    LOCAL_BASE_ATOMICS = Has("cl_khr_local_int32_base_atomics");
    LOCAL_EXTENDED_ATOMICS = Has("cl_khr_local_int32_extended_atomics");
    INT64_BASE_ATOMICS = Has("cl_khr_int64_base_atomics");
    INT64_EXTENDED_ATOMICS = Has("cl_khr_int64_extended_atomics");
    SEQ_CST = Only(200), Feature("__opencl_c_atomic_order_seq_cst");
    DEVICE_SCOPE = Only(200), Feature("__opencl_c_atomic_scope_device");
    FP16_GLOBAL_LOAD_STORE = Has("__opencl_c_ext_fp16_global_atomic_load_store");
    FP16_LOCAL_LOAD_STORE = Has("__opencl_c_ext_fp16_local_atomic_load_store");
    FP16_GLOBAL_ADD = Has("__opencl_c_ext_fp16_global_atomic_add");
    FP16_LOCAL_ADD = Has("__opencl_c_ext_fp16_local_atomic_add");
    FP32_GLOBAL_ADD = Has("__opencl_c_ext_fp32_global_atomic_add");
    FP32_LOCAL_ADD = Has("__opencl_c_ext_fp32_local_atomic_add");
    FP64_GLOBAL_ADD = Has("__opencl_c_ext_fp64_global_atomic_add");
    FP64_LOCAL_ADD = Has("__opencl_c_ext_fp64_local_atomic_add");
    FP16_GLOBAL_MIN_MAX = Has("__opencl_c_ext_fp16_global_atomic_min_max");
    FP16_LOCAL_MIN_MAX = Has("__opencl_c_ext_fp16_local_atomic_min_max");
    FP32_GLOBAL_MIN_MAX = Has("__opencl_c_ext_fp32_global_atomic_min_max");
    FP32_LOCAL_MIN_MAX = Has("__opencl_c_ext_fp32_local_atomic_min_max");
    FP64_GLOBAL_MIN_MAX = Has("__opencl_c_ext_fp64_global_atomic_min_max");
    FP64_LOCAL_MIN_MAX = Has("__opencl_c_ext_fp64_local_atomic_min_max");
    IMAGES = Before(300), Has("__opencl_c_images");
    READ_WRITE_IMAGES = Only(200), Feature("__opencl_c_read_write_images");
    IMAGE_3D_WRITES = Has("cl_khr_3d_image_writes");
    DEPTH_IMAGES = Since(200), Has("cl_khr_depth_images");
    MSAA = Has("cl_khr_gl_msaa_sharing");
    MIPMAPS = Has("cl_khr_mipmap_image");
    MIPMAP_WRITES = Has("cl_khr_mipmap_image_writes");
    PIPES = Since20With("__opencl_c_pipes");
    DEVICE_ENQUEUE = Since20With("__opencl_c_device_enqueue");
    WORK_GROUP_COLLECTIVES = Only(200), Feature("__opencl_c_work_group_collective_functions");
    WORK_GROUP_ARITHMETIC = Since20With("cl_khr_work_group_uniform_arithmetic");
    SUB_GROUPS = Has("cl_khr_subgroups"), Has("__opencl_c_subgroups");
    SUB_GROUP_TYPES = Has("cl_khr_subgroup_extended_types"), Since(310);
    SUB_GROUP_VOTE = Has("cl_khr_subgroup_non_uniform_vote");
    SUB_GROUP_BALLOT = Has("cl_khr_subgroup_ballot");
    SUB_GROUP_ARITHMETIC = Has("cl_khr_subgroup_non_uniform_arithmetic");
    SUB_GROUP_SHUFFLE = Has("cl_khr_subgroup_shuffle"), Since(310);
    SUB_GROUP_SHUFFLE_RELATIVE = Has("cl_khr_subgroup_shuffle_relative"), Since(310);
    SUB_GROUP_CLUSTERS = Has("cl_khr_subgroup_clustered_reduce");
    SUB_GROUP_ROTATE = Has("cl_khr_subgroup_rotate"), Since(310);
    INTEL_SUB_GROUPS = Has("cl_intel_subgroups");
    INTEL_CHARS = Has("cl_intel_subgroups_char");
    INTEL_SHORTS = Has("cl_intel_subgroups_short");
    INTEL_LONGS = Has("cl_intel_subgroups_long");
    INTEL_LOCAL_BLOCKS = Has("cl_intel_subgroup_local_block_io");
    BIT_OPS = Has("cl_khr_extended_bit_ops"), Since(310);
    DOT_4X8 = Has("__opencl_c_integer_dot_product_input_4x8bit");
    DOT_4X8_PACKED = Has("__opencl_c_integer_dot_product_input_4x8bit_packed");
    KERNEL_CLOCK = Has("cl_khr_kernel_clock");
    DEVICE_CLOCK = Has("__opencl_c_kernel_clock_scope_device");
    WORK_GROUP_CLOCK = Has("__opencl_c_kernel_clock_scope_work_group");
    SUB_GROUP_CLOCK = Has("__opencl_c_kernel_clock_scope_sub_group");
    ARM_DOT = Has("cl_arm_integer_dot_product_int8");
    ARM_DOT_ACC_8 = Has("cl_arm_integer_dot_product_accumulate_int8");
    ARM_DOT_ACC_16 = Has("cl_arm_integer_dot_product_accumulate_int16");
    ARM_DOT_ACC_SAT = Has("cl_arm_integer_dot_product_accumulate_saturate_int8");
    AMD_MEDIA_OPS = Has("cl_amd_media_ops");
    AMD_MEDIA_OPS2 = Has("cl_amd_media_ops2");
}

impl Gate {
    /// The gate that needs nothing.
    pub const OPEN: Gate = Gate(0);

    pub fn is_open(self) -> bool {
        self == Self::OPEN
    }

    /// How many needs the gate has.
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The gate itself if `condition` holds, and the open gate otherwise.
    pub(crate) fn when(self, condition: bool) -> Gate {
        if condition { self } else { Self::OPEN }
    }

    fn needs(self) -> impl Iterator<Item = &'static [Way]> {
        WAYS.iter()
            .enumerate()
            .filter(move |(bit, _)| self.0 >> bit & 1 != 0)
            .map(|(_, ways)| *ways)
    }
}

impl BitOr for Gate {
    type Output = Gate;

    fn bitor(self, other: Gate) -> Gate {
        Gate(self.0 | other.0)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explain = |ways: &[Way]| {
            let text = ways.iter().map(Way::to_string).collect::<Vec<_>>().join(", or ");
            if ways.len() > 1 && self.count() > 1 { format!("({text})") } else { text }
        };
        f.write_str(&self.needs().map(explain).collect::<Vec<_>>().join(" and "))
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gate({self})")
    }
}

/// A language version and a target, reduced to what the table asks of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Environment {
    met: u128,
    pub(crate) size_bits: u32,
}

impl Environment {
    /// `version` is written as `__OPENCL_C_VERSION__` is, `size_bits` is the width of `size_t`, and `has` says
    /// whether the target has an extension or feature.
    pub fn new(version: u16, size_bits: u32, has: impl Fn(&str) -> bool) -> Self {
        let holds = |way: &Way| match *way {
            Way::Since(first) => version >= first,
            Way::Only(only) => version == only,
            Way::Before(first) => version < first,
            Way::Has(name) => has(name),
            Way::Feature(name) => version >= 300 && has(name),
            Way::Since20With(name) => version >= 200 && has(name),
            Way::Never(_) => false,
        };
        let met = WAYS
            .iter()
            .enumerate()
            .map(|(bit, ways)| u128::from(ways.iter().any(holds)) << bit)
            .sum();
        Self { met, size_bits }
    }

    /// The environment that allows all that any OpenCL C program may call.
    pub fn everything(size_bits: u32) -> Self {
        Self { met: !CPP.0, size_bits }
    }

    pub fn allows(&self, gate: Gate) -> bool {
        self.missing(gate).is_open()
    }

    /// The needs of `gate` that are not met here.
    pub fn missing(&self, gate: Gate) -> Gate {
        Gate(gate.0 & !self.met)
    }
}
