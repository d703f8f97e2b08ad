//! Names and types for the device queries of the hardware's makers. A device answers those by number, and AMD's are
//! here to read other platforms.

use oxcl_runtime::cl::*;
use oxcl_runtime::info::{Gate, Query, Row, Subject};
use oxcl_runtime::{DeviceId, Result};

const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400a;

macro_rules! queries {
    ($([$extension:literal] $($query:ident = $id:ident: $value:ty,)*)*) => {
        /// A type for each query.
        pub mod types {
            $($(
                #[doc = concat!("`", stringify!($id), "`")]
                pub struct $query;
            )*)*
        }

        $($(impl Query for types::$query {
            type Subject = DeviceId;
            type Value = $value;

            fn get(device: &DeviceId) -> Result<$value> {
                device.answer($id).map(|bytes| Answer::from_word(word(&bytes)))
            }
        })*)*

        pub const ROWS: &[Row<DeviceId>] =
            &[$($(Row::of::<types::$query>($id, stringify!($id), Gate::Extension($extension)),)*)*];
    };
}

queries! {
    ["cl_nv_device_attribute_query"]
    ComputeCapabilityMajorNv = CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: u32,
    ComputeCapabilityMinorNv = CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV: u32,
    RegistersPerBlockNv = CL_DEVICE_REGISTERS_PER_BLOCK_NV: u32,
    WarpSizeNv = CL_DEVICE_WARP_SIZE_NV: u32,
    GpuOverlapNv = CL_DEVICE_GPU_OVERLAP_NV: bool,
    KernelExecTimeoutNv = CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV: bool,
    IntegratedMemoryNv = CL_DEVICE_INTEGRATED_MEMORY_NV: bool,
    PciBusIdNv = CL_DEVICE_PCI_BUS_ID_NV: u32,
    PciSlotIdNv = CL_DEVICE_PCI_SLOT_ID_NV: u32,
    PciDomainIdNv = CL_DEVICE_PCI_DOMAIN_ID_NV: u32,
    ["cl_amd_device_attribute_query"]
    ProfilingTimerOffsetAmd = CL_DEVICE_PROFILING_TIMER_OFFSET_AMD: u64,
    GlobalFreeMemoryAmd = CL_DEVICE_GLOBAL_FREE_MEMORY_AMD: Vec<usize>,
    SimdPerComputeUnitAmd = CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD: u32,
    SimdWidthAmd = CL_DEVICE_SIMD_WIDTH_AMD: u32,
    SimdInstructionWidthAmd = CL_DEVICE_SIMD_INSTRUCTION_WIDTH_AMD: u32,
    WavefrontWidthAmd = CL_DEVICE_WAVEFRONT_WIDTH_AMD: u32,
    GlobalMemChannelsAmd = CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD: u32,
    GlobalMemChannelBanksAmd = CL_DEVICE_GLOBAL_MEM_CHANNEL_BANKS_AMD: u32,
    GlobalMemChannelBankWidthAmd = CL_DEVICE_GLOBAL_MEM_CHANNEL_BANK_WIDTH_AMD: u32,
    LocalMemSizePerComputeUnitAmd = CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD: u32,
    LocalMemBanksAmd = CL_DEVICE_LOCAL_MEM_BANKS_AMD: u32,
}

fn word(bytes: &[u8]) -> u32 {
    bytes.first_chunk().copied().map_or(0, u32::from_ne_bytes)
}

trait Answer {
    fn from_word(word: u32) -> Self;
}

impl Answer for u32 {
    fn from_word(word: u32) -> Self {
        word
    }
}

impl Answer for u64 {
    fn from_word(word: u32) -> Self {
        word.into()
    }
}

impl Answer for bool {
    fn from_word(word: u32) -> Self {
        word != 0
    }
}

impl Answer for Vec<usize> {
    fn from_word(word: u32) -> Self {
        vec![word as usize]
    }
}
