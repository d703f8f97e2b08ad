//! The part of the CUDA driver API that the device uses, as `cuda.h` declares it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;
use oxcl_runtime::fork;

/// A context, stream, event, library, module, function, graph or node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

impl Handle {
    pub fn bits(self) -> u64 {
        self.0 as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_READY: Self = Self(600);
}

/// `CUdevice_attribute`
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Attribute {
    WarpSize = 10,
    RegistersPerBlock = 12,
    ClockKilohertz = 13,
    TextureAlignment = 14,
    GpuOverlap = 15,
    Multiprocessors = 16,
    KernelTimeout = 17,
    Integrated = 18,
    EccEnabled = 32,
    PciBus = 33,
    PciDevice = 34,
    L2CacheSize = 38,
    PciDomain = 50,
    TexturePitchAlignment = 51,
    LinearTexturePitch = 72,
    ComputeMajor = 75,
    ComputeMinor = 76,
    ConcurrentManagedAccess = 89,
    SharedMemoryOptIn = 97,
}

pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const HOST_ALLOC_PORTABLE: c_uint = 1;
pub const FUNCTION_STATIC_SHARED: c_int = 1;
pub const FUNCTION_MAX_DYNAMIC_SHARED: c_int = 8;
pub const JIT_INFO_LOG: c_int = 3;
pub const JIT_INFO_LOG_SIZE: c_int = 4;
pub const JIT_ERROR_LOG: c_int = 5;
pub const JIT_ERROR_LOG_SIZE: c_int = 6;
pub const JIT_OPTIMIZATION_LEVEL: c_int = 7;
pub const JIT_LOG_VERBOSE: c_int = 12;
pub const MEMORY_HOST: c_uint = 1;
pub const MEMORY_UNIFIED: c_uint = 4;
pub const ATTACH_GLOBAL: c_uint = 1;
pub const DEVICE_CPU: c_int = -1;
pub const RESOURCE_PITCH_2D: c_uint = 3;
pub const TEXTURE_READ_AS_INTEGER: c_uint = 1;
pub const TEXTURE_NORMALIZED_COORDINATES: c_uint = 2;

/// One side of a [`Copy3d`].
#[derive(Default)]
#[repr(C)]
pub struct CopySide {
    pub origin_and_level: [usize; 4],
    pub memory: c_uint,
    pub host: u64,
    pub device: u64,
    pub array_and_reserved: [usize; 2],
    pub pitch: usize,
    pub height: usize,
}

/// `CUDA_MEMCPY3D`
#[repr(C)]
pub struct Copy3d {
    pub from: CopySide,
    pub to: CopySide,
    pub extent: [usize; 3],
}

/// `CUDA_RESOURCE_DESC`, with its union as `pitch2D`.
#[derive(Default)]
#[repr(C)]
pub struct Resource {
    pub kind: c_uint,
    pub address: u64,
    pub format: c_uint,
    pub channels: c_uint,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    pub reserved: [c_uint; 22],
    pub flags: c_uint,
}

/// `CUDA_TEXTURE_DESC`
#[derive(Default)]
#[repr(C)]
pub struct Sampling {
    pub address_modes: [c_uint; 3],
    pub filter: c_uint,
    pub flags: c_uint,
    /// Mipmaps, the border colour and reserved words.
    pub rest: [c_uint; 21],
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`: what `cuLaunchKernel` takes too.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *const u8,
    pub extra: *mut c_void,
}

const _: () = assert!(
    size_of::<Copy3d>() == 200 && size_of::<Resource>() == 144 && size_of::<Sampling>() == 104
);

/// `cuLibraryLoadData`, `cuLibraryGetModule` and `cuLibraryUnload`.
#[allow(clippy::type_complexity)]
pub struct LibraryCalls {
    pub load: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *mut c_int,
        *mut usize,
        c_uint,
        *mut c_int,
        *mut usize,
        c_uint,
    ) -> Status,
    pub get_module: unsafe extern "C" fn(*mut Handle, Handle) -> Status,
    pub unload: unsafe extern "C" fn(Handle) -> Status,
}

impl LibraryCalls {
    fn resolve(driver: &Library) -> Option<Self> {
        // SAFETY: each symbol has the type that is declared for it here.
        unsafe {
            Some(Self {
                load: *driver.get(b"cuLibraryLoadData").ok()?,
                get_module: *driver.get(b"cuLibraryGetModule").ok()?,
                unload: *driver.get(b"cuLibraryUnload").ok()?,
            })
        }
    }
}

macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub struct Api {
            /// The [`fork::generation`] that loaded the driver.
            pub generation: u32,
            /// Since CUDA 11.4. Unlike the first version, it tells the MIG instances of a card apart.
            pub cuDeviceGetUuid_v2: Option<unsafe extern "C" fn(*mut [u8; 16], c_int) -> Status>,
            /// Since CUDA 10.1.
            pub cuGraphExecKernelNodeSetParams: Option<unsafe extern "C" fn(Handle, Handle, *const KernelNode) -> Status>,
            /// Since CUDA 12.
            pub libraries: Option<LibraryCalls>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Api {
            fn resolve(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each symbol has the type that is declared for it here.
                unsafe {
                    Ok(Self {
                        generation: fork::generation(),
                        cuDeviceGetUuid_v2: library.get(b"cuDeviceGetUuid_v2").ok().map(|it| *it),
                        cuGraphExecKernelNodeSetParams: library.get(b"cuGraphExecKernelNodeSetParams").ok().map(|it| *it),
                        libraries: LibraryCalls::resolve(library),
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                    })
                }
            }
        }
    };
}

api! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetUuid(*mut [u8; 16], c_int);
    cuDeviceGetAttribute(*mut c_int, Attribute, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuCtxCreate_v2(*mut Handle, c_uint, c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut u64, usize, c_uint);
    cuMemFreeHost(u64);
    cuMemAllocManaged(*mut u64, usize, c_uint);
    cuMemPrefetchAsync(u64, usize, c_int, Handle);
    cuMemcpyAsync(u64, u64, usize, Handle);
    cuMemcpy3DAsync_v2(*const Copy3d, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuMemsetD32Async(u64, u32, usize, Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamQuery(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_char, c_uint, *mut c_int, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut u64, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *const u8, *mut c_void);
    cuGraphCreate(*mut Handle, c_uint);
    cuGraphDestroy(Handle);
    cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    cuGraphInstantiate(*mut Handle, Handle, *mut Handle, *mut c_char, usize);
    cuGraphLaunch(Handle, Handle);
    cuGraphExecDestroy(Handle);
    cuTexObjectCreate(*mut u64, *const Resource, *const Sampling, *const c_void);
    cuTexObjectDestroy(u64);
}

impl Api {
    /// Loads the driver, for good.
    pub fn load() -> Result<&'static Self, String> {
        // SAFETY: the library of this name is NVIDIA's driver, whose initialisers are safe to run.
        let library = unsafe { Library::new(oxcl_system::CUDA_LIBRARY) };
        let library =
            library.map_err(|error| format!("NVIDIA's driver is not installed ({error})"))?;
        let api = Self::resolve(&library)
            .map_err(|error| format!("NVIDIA's driver is too old or broken ({error})"))?;
        std::mem::forget(library);
        Ok(Box::leak(Box::new(api)))
    }

    pub fn describe(&self, status: Status) -> String {
        let mut text = c"unknown error".as_ptr();
        // SAFETY: the driver stores a static string, or null along with a failure.
        let text = unsafe {
            ((self.cuGetErrorString)(status, &mut text) == Status::SUCCESS)
                .then(|| CStr::from_ptr(text))
        };
        format!("{} (CUDA error {})", text.unwrap_or(c"unknown error").to_string_lossy(), status.0)
    }
}
