//! The NVIDIA device, through PTX and the CUDA driver API. The driver is loaded at run time.

mod cuda;
mod event;
mod facts;
mod graph;
mod grid;
mod heap;
mod image;
mod kernel;
mod launcher;
mod mark;
mod memory;
mod module;
mod parameters;
mod program;
mod staging;
mod stamps;
mod stream;
mod timer;

use std::ffi::{CStr, c_int};
use std::sync::{Arc, OnceLock};

use oxcl_compiler::Program;
use oxcl_runtime::device::{
    Allocation, Device, DeviceProgram, Owner, PciAddress, Placement, Properties, Stream,
    VendorQueries,
};
use oxcl_runtime::{Result, bail, cl};
use oxcl_target::{Sm, Target};

use crate::cuda::{Api, Attribute, Context, cu};

const CL_DEVICE_PCI_DOMAIN_ID_NV: cl::cl_device_info = 0x400a;

pub struct NvidiaDevice {
    api: &'static Api,
    ordinal: c_int,
    target: Target,
    properties: Properties,
    textures: image::TextureLimits,
    /// The host may touch managed memory while kernels run. Under WSL, for one, it may not.
    has_managed_memory: bool,
    /// Kernels of older cards see a clock that may step only every few microseconds.
    has_fine_clock: bool,
    gpu: OnceLock<Arc<Gpu>>,
    starting: parking_lot::Mutex<()>,
}

/// What a device's objects share. Making it takes a while and some of the GPU's memory, so it waits until needed.
struct Gpu {
    context: Context,
    ordinal: c_int,
    memory_size: u64,
    textures: image::TextureLimits,
    multiprocessors: usize,
    cache_size: u64,
    events: Arc<event::Events>,
    stamps: Option<stamps::Stamps>,
    heap: heap::Heap,
    staging: staging::Pool,
    /// Kept from one launch that prints to the next, with its size.
    printf_buffer: parking_lot::Mutex<Option<(memory::DeviceMemory, usize)>>,
}

/// The usable GPUs. The error says why there is none.
pub fn devices() -> Result<Vec<NvidiaDevice>, String> {
    let api = Api::load()?;
    oxcl_system::exit::watch_this_thread();
    let (mut version, mut count) = (0, 0);
    // SAFETY: the outputs are valid.
    let started = unsafe {
        cu!(api, cuInit(0))
            .and_then(|()| cu!(api, cuDriverGetVersion(&mut version)))
            .and_then(|()| cu!(api, cuDeviceGetCount(&mut count)))
    };
    started.map_err(|error| format!("NVIDIA's driver does not start: {}", error.message()))?;
    let mut reason = "NVIDIA's driver finds no GPU".to_owned();
    let usable = |index| {
        let note = |error: oxcl_runtime::Error| {
            reason = format!("GPU {index}: {}", error.message());
            tracing::info!("{reason}");
        };
        NvidiaDevice::new(api, index, Sm::newest_ptx(version as u32)).map_err(note).ok()
    };
    let devices: Vec<_> = (0..count).filter_map(usable).collect();
    if devices.is_empty() { Err(reason) } else { Ok(devices) }
}

impl NvidiaDevice {
    fn new(api: &'static Api, index: c_int, newest_ptx: u32) -> Result<Self> {
        let (mut ordinal, mut name, mut uuid, mut memory) = (0, [0; 256], [0; 16], 0);
        // SAFETY: the outputs are valid, and the name's last byte stays zero.
        unsafe {
            cu!(api, cuDeviceGet(&mut ordinal, index))?;
            cu!(api, cuDeviceGetName(name.as_mut_ptr(), 255, ordinal))?;
            let get_uuid = api.cuDeviceGetUuid_v2.unwrap_or(api.cuDeviceGetUuid);
            api.check("cuDeviceGetUuid", get_uuid(&mut uuid, ordinal))?;
            cu!(api, cuDeviceTotalMem_v2(&mut memory, ordinal))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the output is valid.
            unsafe { cu!(api, cuDeviceGetAttribute(&mut value, attribute, ordinal)) }
                .map(|()| value as u32)
        };
        let name =
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let (major, minor) =
            (attribute(Attribute::ComputeMajor)?, attribute(Attribute::ComputeMinor)?);
        let Some(sm) = Sm::for_card(10 * major + minor, newest_ptx) else {
            bail!(
                CL_DEVICE_NOT_AVAILABLE,
                "{name} is sm_{major}{minor}; oxcl needs sm_60 or later, and a driver for CUDA 10 or later"
            );
        };
        let shared_kib = (attribute(Attribute::SharedMemoryOptIn)? >> 10).max(48);
        let textures = image::TextureLimits {
            alignment: attribute(Attribute::TextureAlignment)?.into(),
            pitch_alignment: attribute(Attribute::TexturePitchAlignment)?.into(),
            pitch: attribute(Attribute::LinearTexturePitch)?.into(),
        };
        let pci = PciAddress {
            domain: attribute(Attribute::PciDomain)?,
            bus: attribute(Attribute::PciBus)?,
            device: attribute(Attribute::PciDevice)?,
            function: 0,
        };
        let answers = vec![
            (cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major),
            (cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor),
            (cl::CL_DEVICE_REGISTERS_PER_BLOCK_NV, attribute(Attribute::RegistersPerBlock)?),
            (cl::CL_DEVICE_WARP_SIZE_NV, attribute(Attribute::WarpSize)?),
            (cl::CL_DEVICE_GPU_OVERLAP_NV, attribute(Attribute::GpuOverlap)?),
            (cl::CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV, attribute(Attribute::KernelTimeout)?),
            (cl::CL_DEVICE_INTEGRATED_MEMORY_NV, attribute(Attribute::Integrated)?),
            (cl::CL_DEVICE_PCI_BUS_ID_NV, pci.bus),
            (cl::CL_DEVICE_PCI_SLOT_ID_NV, pci.device << 3),
            (CL_DEVICE_PCI_DOMAIN_ID_NV, pci.domain),
        ];
        let properties = Properties {
            name,
            kind: cl::CL_DEVICE_TYPE_GPU,
            vendor: Some("NVIDIA Corporation"),
            vendor_id: 0x10de,
            uuid,
            compute_units: attribute(Attribute::Multiprocessors)?,
            clock_mhz: attribute(Attribute::ClockKilohertz)? / 1000,
            global_memory_size: memory as u64,
            max_allocation_size: memory as u64 / 2,
            cache_size: attribute(Attribute::L2CacheSize)?.into(),
            cache_line_size: 128,
            dedicated_local_memory: true,
            error_correction: attribute(Attribute::EccEnabled)? != 0,
            base_alignment: 256,
            image_pitch_alignment: textures.pitch_alignment as usize,
            svm: cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
            preferred_work_group_multiple: grid::WARP,
            max_sub_groups: 32,
            pci: Some(pci),
            vendor_queries: Some(VendorQueries {
                extension: "cl_nv_device_attribute_query",
                answers,
            }),
            ..Properties::default()
        };
        let target = Target::nvidia(Sm { shared_kib, ..sm });
        Ok(Self {
            api,
            ordinal,
            target,
            properties,
            textures,
            has_managed_memory: attribute(Attribute::ConcurrentManagedAccess)? != 0,
            has_fine_clock: major >= 9,
            gpu: OnceLock::new(),
            starting: Default::default(),
        })
    }

    /// A failure, such as a GPU whose memory is full, may pass, so it is not kept.
    fn gpu(&self) -> Result<&Arc<Gpu>> {
        self.api.check_process()?;
        let _one_at_a_time = self.starting.lock();
        if let Some(gpu) = self.gpu.get() {
            return Ok(gpu);
        }
        let context = Context::new(self.api, self.ordinal)?;
        let note = |error: &oxcl_runtime::Error| tracing::debug!("no stamps: {error}");
        let gpu = Gpu {
            context,
            ordinal: self.ordinal,
            memory_size: self.properties.global_memory_size,
            textures: self.textures,
            multiprocessors: self.properties.compute_units as usize,
            cache_size: self.properties.cache_size,
            events: event::Events::new(context)?,
            stamps: self
                .has_fine_clock
                .then(|| stamps::Stamps::new(context).inspect_err(note).ok())
                .flatten(),
            heap: heap::Heap::new(context)?,
            staging: staging::Pool::default(),
            printf_buffer: Default::default(),
        };
        Ok(self.gpu.get_or_init(|| Arc::new(gpu)))
    }
}

impl Device for NvidiaDevice {
    fn target(&self) -> &Target {
        &self.target
    }

    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(
        &self,
        size: usize,
        placement: Placement,
        owner: Owner,
    ) -> Result<Box<dyn Allocation>> {
        let gpu = self.gpu()?;
        Ok(Box::new(match placement {
            Placement::Device => memory::DeviceMemory::of_owner(gpu, size, owner)?,
            Placement::Shared if self.has_managed_memory => {
                memory::DeviceMemory::managed(gpu, size, owner)?
            }
            Placement::Host | Placement::Shared => memory::DeviceMemory::pinned(gpu, size, owner)?,
        }))
    }

    fn load(&self, program: Arc<Program>) -> Result<Box<dyn DeviceProgram>> {
        Ok(Box::new(program::GpuProgram::new(self.gpu()?, program)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GpuStream::new(self.gpu()?)?))
    }
}
