//! Facts about the hardware. Facts about the language are in the device's `Target`.

use opencl_sys::{
    cl_device_affinity_domain, cl_device_info, cl_device_svm_capabilities, cl_device_type,
};

#[derive(Clone, Debug, Default)]
pub struct Properties {
    pub name: String,
    /// `CL_DEVICE_TYPE_CPU` or `CL_DEVICE_TYPE_GPU`.
    pub kind: cl_device_type,
    /// The maker of the hardware, if the device does all that programs expect of that maker's own driver.
    pub vendor: Option<&'static str>,
    /// The PCI vendor id of the hardware.
    pub vendor_id: u32,
    pub uuid: [u8; 16],
    pub compute_units: u32,
    pub clock_mhz: u32,
    /// Kernels use host addresses directly. Such a device also runs native kernels.
    pub shares_host_memory: bool,
    pub global_memory_size: u64,
    pub max_allocation_size: u64,
    pub cache_size: u64,
    pub cache_line_size: u32,
    /// Local memory is dedicated storage, not a part of global memory.
    pub dedicated_local_memory: bool,
    pub error_correction: bool,
    /// The alignment of allocations and sub-buffers, in bytes: at least 128.
    pub base_alignment: usize,
    /// The alignment, in bytes, that the runtime gives the rows of the images it lays out.
    /// Images over host memory or a buffer keep the application's pitch, which may be any.
    pub image_pitch_alignment: usize,
    pub svm: cl_device_svm_capabilities,
    /// The domains for which `Device::affinity_groups` answers. Only a device that shares the
    /// host's memory is ever partitioned.
    pub affinity_domains: cl_device_affinity_domain,
    pub preferred_work_group_multiple: usize,
    pub max_sub_groups: u32,
    pub pci: Option<PciAddress>,
    pub vendor_queries: Option<VendorQueries>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// An extension of the hardware's maker that only adds queries.
#[derive(Clone, Debug)]
pub struct VendorQueries {
    pub extension: &'static str,
    pub answers: Vec<(cl_device_info, u32)>,
}
