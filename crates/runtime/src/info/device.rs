//! The queries of devices.

use std::ffi::CStr;
use std::sync::Arc;

use opencl_sys::*;
use oxcl_target::Arch;
use oxcl_target::Capability::{self, *};

use super::Gate::{Extension, Since};
use super::platform::{NAME, PROFILE, version_text};
use super::{API_VERSION, NameVersion, Version, extensions, queries};
use crate::device::PciAddress;
use crate::queue::{HOST_FLAGS, UPDATABLE_FIELDS};
use crate::{DeviceId, Object, Platform, Spelling, fork, limits};

const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;

const IEEE: cl_device_fp_config = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_FMA;
const DIRECTED_ROUNDING: cl_device_fp_config = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;

queries! {
    device: DeviceId, |device, name| extensions::of_device(device).iter().any(|extension| extension.name == name), or vendor_answer;
    [Since(1, 0)]
    Name = CL_DEVICE_NAME: String => device.platform.identity.device_name.as_ref().unwrap_or(&device.properties().name).clone(),
    Type = CL_DEVICE_TYPE: u64 => device.platform.identity.device_type.unwrap_or(device.properties().kind),
    Vendor = CL_DEVICE_VENDOR: String => device.platform.identity.vendor.as_deref().or(device.properties().vendor).unwrap_or(NAME).into(),
    VendorId = CL_DEVICE_VENDOR_ID: u32 => device.properties().vendor_id,
    DeviceVersion = CL_DEVICE_VERSION: String => version_text(),
    DriverVersion = CL_DRIVER_VERSION: String => driver_version(),
    Profile = CL_DEVICE_PROFILE: &'static str => PROFILE,
    Extensions = CL_DEVICE_EXTENSIONS: String => extensions::joined(&extensions::of_device(device)),
    DevicePlatform = CL_DEVICE_PLATFORM: Arc<Platform> => device.platform.clone(),
    Available = CL_DEVICE_AVAILABLE: bool => true,
    CompilerAvailable = CL_DEVICE_COMPILER_AVAILABLE: bool => true,
    MaxComputeUnits = CL_DEVICE_MAX_COMPUTE_UNITS: u32 => device.properties().compute_units,
    MaxClockFrequency = CL_DEVICE_MAX_CLOCK_FREQUENCY: u32 => device.properties().clock_mhz,
    MaxWorkItemDimensions = CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: u32 => 3,
    MaxWorkItemSizes = CL_DEVICE_MAX_WORK_ITEM_SIZES: Vec<usize> => device.target().limits.work_item_sizes.map(|side| side as usize).into(),
    MaxWorkGroupSize = CL_DEVICE_MAX_WORK_GROUP_SIZE: usize => device.target().limits.work_group_size as usize,
    PreferredVectorWidthChar = CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR: u32 => 1,
    PreferredVectorWidthShort = CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT: u32 => 1,
    PreferredVectorWidthInt = CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT: u32 => 1,
    PreferredVectorWidthLong = CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG: u32 => 1,
    PreferredVectorWidthFloat = CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT: u32 => 1,
    PreferredVectorWidthDouble = CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE: u32 => with(device, Fp64, 1),
    AddressBits = CL_DEVICE_ADDRESS_BITS: u32 => device.target().address_bits().into(),
    EndianLittle = CL_DEVICE_ENDIAN_LITTLE: bool => true,
    GlobalMemSize = CL_DEVICE_GLOBAL_MEM_SIZE: u64 => device.properties().global_memory_size,
    MaxMemAllocSize = CL_DEVICE_MAX_MEM_ALLOC_SIZE: u64 => device.properties().max_allocation_size,
    MemBaseAddrAlign = CL_DEVICE_MEM_BASE_ADDR_ALIGN: u32 => 8 * device.properties().base_alignment as u32,
    MinDataTypeAlignSize = CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: u32 => 128,
    GlobalMemCacheType = CL_DEVICE_GLOBAL_MEM_CACHE_TYPE: u32 => CL_READ_WRITE_CACHE,
    GlobalMemCachelineSize = CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE: u32 => device.properties().cache_line_size,
    GlobalMemCacheSize = CL_DEVICE_GLOBAL_MEM_CACHE_SIZE: u64 => device.properties().cache_size,
    MaxConstantBufferSize = CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: u64 => limits::CONSTANT_BUFFER_SIZE,
    MaxConstantArgs = CL_DEVICE_MAX_CONSTANT_ARGS: u32 => limits::CONSTANT_ARGUMENTS,
    LocalMemType = CL_DEVICE_LOCAL_MEM_TYPE: u32 => if device.properties().dedicated_local_memory { CL_LOCAL } else { CL_GLOBAL },
    LocalMemSize = CL_DEVICE_LOCAL_MEM_SIZE: u64 => device.target().limits.local_memory,
    MaxParameterSize = CL_DEVICE_MAX_PARAMETER_SIZE: usize => device.target().limits.parameter_size as usize,
    ErrorCorrectionSupport = CL_DEVICE_ERROR_CORRECTION_SUPPORT: bool => device.properties().error_correction,
    ImageSupport = CL_DEVICE_IMAGE_SUPPORT: bool => device.has(CImages),
    MaxReadImageArgs = CL_DEVICE_MAX_READ_IMAGE_ARGS: u32 => with(device, CImages, limits::IMAGE_ARGUMENTS),
    MaxWriteImageArgs = CL_DEVICE_MAX_WRITE_IMAGE_ARGS: u32 => with(device, CImages, limits::IMAGE_ARGUMENTS),
    MaxSamplers = CL_DEVICE_MAX_SAMPLERS: u32 => with(device, CImages, limits::SAMPLERS),
    Image2dMaxWidth = CL_DEVICE_IMAGE2D_MAX_WIDTH: usize => with(device, CImages, limits::IMAGE_2D_SIDE),
    Image2dMaxHeight = CL_DEVICE_IMAGE2D_MAX_HEIGHT: usize => with(device, CImages, limits::IMAGE_2D_SIDE),
    Image3dMaxWidth = CL_DEVICE_IMAGE3D_MAX_WIDTH: usize => with(device, CImages, limits::IMAGE_3D_SIDE),
    Image3dMaxHeight = CL_DEVICE_IMAGE3D_MAX_HEIGHT: usize => with(device, CImages, limits::IMAGE_3D_SIDE),
    Image3dMaxDepth = CL_DEVICE_IMAGE3D_MAX_DEPTH: usize => with(device, CImages, limits::IMAGE_3D_SIDE),
    SingleFpConfig = CL_DEVICE_SINGLE_FP_CONFIG: u64 => IEEE | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
    ProfilingTimerResolution = CL_DEVICE_PROFILING_TIMER_RESOLUTION: usize => if device.properties().shares_host_memory { 1 } else { 1000 },
    ExecutionCapabilities = CL_DEVICE_EXECUTION_CAPABILITIES: u64 => CL_EXEC_KERNEL | only_if(device.properties().shares_host_memory, CL_EXEC_NATIVE_KERNEL),
    QueueOnHostProperties = CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: u64 => HOST_FLAGS,
    [Since(1, 1)]
    OpenclCVersion = CL_DEVICE_OPENCL_C_VERSION: String => format!("OpenCL C {} {NAME}", compatible_language(device).short()),
    HostUnifiedMemory = CL_DEVICE_HOST_UNIFIED_MEMORY: bool => device.properties().shares_host_memory,
    PreferredVectorWidthHalf = CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF: u32 => with(device, Fp16, 1),
    NativeVectorWidthChar = CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR: u32 => native_width(device, 1),
    NativeVectorWidthShort = CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT: u32 => native_width(device, 2),
    NativeVectorWidthInt = CL_DEVICE_NATIVE_VECTOR_WIDTH_INT: u32 => native_width(device, 4),
    NativeVectorWidthLong = CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG: u32 => native_width(device, 8),
    NativeVectorWidthFloat = CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: u32 => native_width(device, 4),
    NativeVectorWidthDouble = CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: u32 => with(device, Fp64, native_width(device, 8)),
    NativeVectorWidthHalf = CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF: u32 => with(device, Fp16, native_width(device, 4)),
    [Since(1, 2)]
    DoubleFpConfig = CL_DEVICE_DOUBLE_FP_CONFIG: u64 => with(device, Fp64, IEEE | DIRECTED_ROUNDING),
    LinkerAvailable = CL_DEVICE_LINKER_AVAILABLE: bool => true,
    BuiltInKernels = CL_DEVICE_BUILT_IN_KERNELS: &'static str => "",
    ImageMaxBufferSize = CL_DEVICE_IMAGE_MAX_BUFFER_SIZE: usize => with(device, CImages, limits::IMAGE_BUFFER_WIDTH),
    ImageMaxArraySize = CL_DEVICE_IMAGE_MAX_ARRAY_SIZE: usize => with(device, CImages, limits::IMAGE_LAYERS),
    PrintfBufferSize = CL_DEVICE_PRINTF_BUFFER_SIZE: usize => limits::PRINTF_BUFFER_SIZE,
    PreferredInteropUserSync = CL_DEVICE_PREFERRED_INTEROP_USER_SYNC: bool => true,
    ParentDevice = CL_DEVICE_PARENT_DEVICE: Option<Arc<DeviceId>> => device.parent().cloned(),
    PartitionMaxSubDevices = CL_DEVICE_PARTITION_MAX_SUB_DEVICES: u32 => only_if(device.can_be_partitioned(), device.properties().compute_units),
    PartitionProperties = CL_DEVICE_PARTITION_PROPERTIES: Vec<usize> => Spelling::CORE.kinds(device).into_iter().map(|kind| kind as usize).collect(),
    PartitionAffinityDomain = CL_DEVICE_PARTITION_AFFINITY_DOMAIN: u64 => device.affinity_domains(),
    PartitionType = CL_DEVICE_PARTITION_TYPE: Vec<usize> => Spelling::CORE.origin_of(device).into_iter().map(|word| word as usize).collect(),
    DeviceReferenceCount = CL_DEVICE_REFERENCE_COUNT: u32 => reference_count(device),
    [Since(2, 0)]
    ImagePitchAlignment = CL_DEVICE_IMAGE_PITCH_ALIGNMENT: u32 => with(device, Image2dFromBuffer, 1),
    ImageBaseAddressAlignment = CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT: u32 => with(device, Image2dFromBuffer, 1),
    MaxReadWriteImageArgs = CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS: u32 => with(device, CReadWriteImages, limits::IMAGE_ARGUMENTS),
    MaxGlobalVariableSize = CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE: usize => with(device, CProgramScopeGlobalVariables, limits::GLOBAL_VARIABLE_SIZE),
    GlobalVariablePreferredTotalSize = CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE: usize => with(device, CProgramScopeGlobalVariables, limits::GLOBAL_VARIABLE_SIZE),
    QueueOnDeviceProperties = CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES: u64 => with(device, CDeviceEnqueue, HOST_FLAGS),
    QueueOnDevicePreferredSize = CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE: u32 => with(device, CDeviceEnqueue, limits::DEVICE_QUEUE_SIZE),
    QueueOnDeviceMaxSize = CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE: u32 => with(device, CDeviceEnqueue, limits::DEVICE_QUEUE_SIZE),
    MaxOnDeviceQueues = CL_DEVICE_MAX_ON_DEVICE_QUEUES: u32 => with(device, CDeviceEnqueue, limits::DEVICE_QUEUES),
    MaxOnDeviceEvents = CL_DEVICE_MAX_ON_DEVICE_EVENTS: u32 => with(device, CDeviceEnqueue, limits::DEVICE_EVENTS),
    SvmCapabilities = CL_DEVICE_SVM_CAPABILITIES: u64 => device.properties().svm,
    MaxPipeArgs = CL_DEVICE_MAX_PIPE_ARGS: u32 => with(device, CPipes, limits::PIPE_ARGUMENTS),
    PipeMaxActiveReservations = CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS: u32 => with(device, CPipes, 1),
    PipeMaxPacketSize = CL_DEVICE_PIPE_MAX_PACKET_SIZE: u32 => with(device, CPipes, limits::PIPE_PACKET_SIZE),
    PreferredPlatformAtomicAlignment = CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT: u32 => device.properties().cache_line_size,
    PreferredGlobalAtomicAlignment = CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT: u32 => device.properties().cache_line_size,
    PreferredLocalAtomicAlignment = CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT: u32 => 0,
    [Since(2, 1)]
    IlVersion = CL_DEVICE_IL_VERSION: String => extensions::spirv_versions().iter().map(|il| format!("{}_{}", il.name, il.version.short())).collect::<Vec<_>>().join(" "),
    MaxNumSubGroups = CL_DEVICE_MAX_NUM_SUB_GROUPS: u32 => with(device, CSubgroups, device.properties().max_sub_groups),
    SubGroupIndependentForwardProgress = CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS: bool => device.has(Subgroups),
    [Since(3, 0)]
    NumericVersion = CL_DEVICE_NUMERIC_VERSION: Version => API_VERSION,
    ExtensionsWithVersion = CL_DEVICE_EXTENSIONS_WITH_VERSION: Vec<NameVersion> => extensions::of_device(device),
    IlsWithVersion = CL_DEVICE_ILS_WITH_VERSION: Vec<NameVersion> => extensions::spirv_versions(),
    BuiltInKernelsWithVersion = CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION: Vec<NameVersion> => Vec::new(),
    OpenclCAllVersions = CL_DEVICE_OPENCL_C_ALL_VERSIONS: Vec<NameVersion> => device.target().versions.iter().map(|version| NameVersion::new("OpenCL C", version.major(), version.minor())).collect(),
    OpenclCFeatures = CL_DEVICE_OPENCL_C_FEATURES: Vec<NameVersion> => device.target().capabilities.features().map(|feature| NameVersion::new(feature.name(), feature.major_version(), 0)).collect(),
    AtomicMemoryCapabilities = CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES: u64 => atomic_capabilities(device),
    AtomicFenceCapabilities = CL_DEVICE_ATOMIC_FENCE_CAPABILITIES: u64 => atomic_capabilities(device) | CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM,
    NonUniformWorkGroupSupport = CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT: bool => true,
    PreferredWorkGroupSizeMultiple = CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: usize => device.properties().preferred_work_group_multiple,
    WorkGroupCollectiveFunctionsSupport = CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT: bool => device.has(CWorkGroupCollectiveFunctions),
    GenericAddressSpaceSupport = CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT: bool => device.has(CGenericAddressSpace),
    DeviceEnqueueCapabilities = CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES: u64 => with(device, CDeviceEnqueue, CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT),
    PipeSupport = CL_DEVICE_PIPE_SUPPORT: bool => device.has(CPipes),
    LatestConformanceVersionPassed = CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: &'static str => "v0000-01-01-00",
    [Extension("cl_khr_extended_versioning")]
    OpenclCNumericVersion = CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR: Version => compatible_language(device),
    [Extension("cl_khr_device_uuid")]
    Uuid = CL_DEVICE_UUID: Vec<u8> => device.properties().uuid.into(),
    DriverUuid = CL_DRIVER_UUID: Vec<u8> => oxcl_compiler::BUILD_ID.bytes().chain(std::iter::repeat(0)).take(16).collect(),
    LuidValid = CL_DEVICE_LUID_VALID: bool => false,
    Luid = CL_DEVICE_LUID: Vec<u8> => vec![0; 8],
    NodeMask = CL_DEVICE_NODE_MASK: u32 => 0,
    [Extension("cl_khr_spirv_queries")]
    SpirvExtendedInstructionSets = CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS: Vec<&'static CStr> => oxcl_spirv::INSTRUCTION_SETS.into(),
    SpirvExtensions = CL_DEVICE_SPIRV_EXTENSIONS: Vec<&'static CStr> => fork::excluded(|| oxcl_spirv::extensions(device.target())),
    SpirvCapabilities = CL_DEVICE_SPIRV_CAPABILITIES: Vec<u32> => fork::excluded(|| oxcl_spirv::capabilities(device.target())),
    [Extension("cl_khr_integer_dot_product")]
    IntegerDotProductCapabilities = CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES: u64 => with(device, CIntegerDotProductInput4x8bit, CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT) | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
    IntegerDotProductAcceleration8Bit = CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT: Vec<bool> => vec![false; 6],
    IntegerDotProductAccelerationPacked = CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED: Vec<bool> => vec![false; 6],
    [Extension("cl_intel_required_subgroup_size")]
    SubGroupSizes = CL_DEVICE_SUB_GROUP_SIZES_INTEL: Vec<usize> => device.target().sub_group_sizes().iter().map(|&size| size as usize).collect(),
    [Extension("cl_khr_fp16")]
    HalfFpConfig = CL_DEVICE_HALF_FP_CONFIG: u64 => IEEE,
    [Extension("cl_khr_kernel_clock")]
    KernelClockCapabilities = CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR: u64 => bits(device, &[CKernelClockScopeDevice, CKernelClockScopeWorkGroup, CKernelClockScopeSubGroup]),
    [Extension("cl_ext_float_atomics")]
    SingleFpAtomicCapabilities = CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: u64 => float_atomics(device, [CAtomicScopeDevice, CFp32GlobalAtomicAdd, CFp32GlobalAtomicMinMax], [CAtomicScopeDevice, CFp32LocalAtomicAdd, CFp32LocalAtomicMinMax]),
    DoubleFpAtomicCapabilities = CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: u64 => float_atomics(device, [Fp64, CFp64GlobalAtomicAdd, CFp64GlobalAtomicMinMax], [Fp64, CFp64LocalAtomicAdd, CFp64LocalAtomicMinMax]),
    HalfFpAtomicCapabilities = CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: u64 => float_atomics(device, [CFp16GlobalAtomicLoadStore, CFp16GlobalAtomicAdd, CFp16GlobalAtomicMinMax], [CFp16LocalAtomicLoadStore, CFp16LocalAtomicAdd, CFp16LocalAtomicMinMax]),
    [Extension(extensions::USM)]
    HostMemCapabilities = CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL: u64 => usm_capabilities(device),
    DeviceMemCapabilities = CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL: u64 => usm_capabilities(device),
    SingleDeviceSharedMemCapabilities = CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: u64 => usm_capabilities(device),
    CrossDeviceSharedMemCapabilities = CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL: u64 => usm_capabilities(device),
    SharedSystemMemCapabilities = CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL: u64 => only_if(device.properties().shares_host_memory, usm_capabilities(device)),
    [Extension(extensions::COMMAND_BUFFER)]
    CommandBufferCapabilities = CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR: u64 => CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR | with(device, CDeviceEnqueue, CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR),
    CommandBufferSupportedQueueProperties = CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR: u64 => HOST_FLAGS,
    CommandBufferRequiredQueueProperties = CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR: u64 => 0,
    [Extension(extensions::MUTABLE_DISPATCH)]
    MutableDispatchCapabilities = CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR: u64 => UPDATABLE_FIELDS,
    [Extension(extensions::FISSION)]
    ParentDeviceExt = CL_DEVICE_PARENT_DEVICE_EXT: Option<Arc<DeviceId>> => device.parent().cloned(),
    PartitionTypesExt = CL_DEVICE_PARTITION_TYPES_EXT: Vec<u64> => Spelling::FISSION.kinds(device),
    AffinityDomainsExt = CL_DEVICE_AFFINITY_DOMAINS_EXT: Vec<u64> => Spelling::FISSION.domains(device),
    ReferenceCountExt = CL_DEVICE_REFERENCE_COUNT_EXT: u32 => reference_count(device),
    PartitionStyleExt = CL_DEVICE_PARTITION_STYLE_EXT: Vec<u64> => Spelling::FISSION.origin_of(device),
    [Extension(extensions::PCI_BUS_INFO)]
    PciBusInfo = CL_DEVICE_PCI_BUS_INFO_KHR: Vec<u32> => vec![pci(device).domain, pci(device).bus, pci(device).device, pci(device).function],
}

/// The newest OpenCL C that the device has in full, along with every older one.
fn compatible_language(device: &DeviceId) -> Version {
    let has_version_2 = device.target().versions.contains(&oxcl_target::Version::V2_0);
    if has_version_2 { Version::new(2, 0) } else { Version::new(1, 2) }
}

fn only_if<T: Default>(condition: bool, value: T) -> T {
    if condition { value } else { T::default() }
}

/// The value, or 0 on a device without the capability.
fn with<T: Default>(device: &DeviceId, capability: Capability, value: T) -> T {
    only_if(device.has(capability), value)
}

/// Bit `n` tells whether the device has the `n`th capability.
fn bits(device: &DeviceId, capabilities: &[Capability]) -> u64 {
    capabilities
        .iter()
        .enumerate()
        .map(|(bit, capability)| with(device, *capability, 1 << bit))
        .sum()
}

/// Each list stands for loads and stores, addition, and minimum and maximum.
fn float_atomics(device: &DeviceId, global: [Capability; 3], local: [Capability; 3]) -> u64 {
    bits(device, &global) | bits(device, &local) << 16
}

fn atomic_capabilities(device: &DeviceId) -> cl_device_atomic_capabilities {
    CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | with(device, CAtomicOrderAcqRel, CL_DEVICE_ATOMIC_ORDER_ACQ_REL)
        | with(device, CAtomicOrderSeqCst, CL_DEVICE_ATOMIC_ORDER_SEQ_CST)
        | with(device, CAtomicScopeDevice, CL_DEVICE_ATOMIC_SCOPE_DEVICE)
        | with(device, CAtomicScopeAllDevices, CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES)
}

/// A GPU's atomics are atomic only among its own work-items.
fn usm_capabilities(device: &DeviceId) -> cl_device_unified_shared_memory_capabilities_intel {
    CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
        | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL
        | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
        | only_if(
            device.properties().shares_host_memory,
            CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL,
        )
}

/// The widest vector type that fits a register. Work-items fill the lanes, so none is preferred.
fn native_width(device: &DeviceId, element_size: u32) -> u32 {
    match device.target().arch {
        Arch::Cpu(level) => (level.vector_bytes() / element_size).min(16),
        _ => 1,
    }
}

/// A device answers its maker's queries itself.
fn vendor_answer(device: &DeviceId, query: cl_device_info) -> Option<u32> {
    let answers = &device.properties().vendor_queries.as_ref()?.answers;
    answers.iter().find(|answer| answer.0 == query).map(|answer| answer.1)
}

fn pci(device: &DeviceId) -> PciAddress {
    device.properties().pci.unwrap_or_default()
}

fn reference_count(device: &DeviceId) -> u32 {
    device.parent().map_or(1, |_| device.reference_count())
}

/// Applications key their caches of binaries on it. The sanitizer needs its own, which hold their source.
fn driver_version() -> String {
    let mode = if crate::audit::is_on() { ".sanitize" } else { "" };
    format!("{}+{}{mode}", env!("CARGO_PKG_VERSION"), oxcl_compiler::BUILD_ID)
}
