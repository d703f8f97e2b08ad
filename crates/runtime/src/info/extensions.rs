//! What a device advertises, beyond what its target gives the language.

use super::NameVersion;
use crate::DeviceId;

/// Those that every device has, with their major versions.
const PLATFORM: &[(&str, u32)] = &[
    ("cl_khr_icd", 2),
    ("cl_khr_create_command_queue", 1),
    ("cl_khr_device_uuid", 1),
    ("cl_khr_extended_versioning", 1),
    ("cl_khr_suggested_local_work_size", 1),
    ("cl_khr_il_program", 1),
    ("cl_khr_spirv_queries", 1),
    ("cl_khr_spirv_linkonce_odr", 1),
    ("cl_khr_spirv_no_integer_wrap_decoration", 1),
    ("cl_khr_expect_assume", 1),
];

pub(super) const FISSION: &str = "cl_ext_device_fission";
pub(super) const PCI_BUS_INFO: &str = "cl_khr_pci_bus_info";
pub(super) const NVIDIA_ATTRIBUTES: &str = "cl_nv_device_attribute_query";

pub(super) fn of_platform() -> Vec<NameVersion> {
    PLATFORM.iter().map(|(name, major)| NameVersion::new(name, *major, 0)).collect()
}

pub(super) fn of_device(device: &DeviceId) -> Vec<NameVersion> {
    let properties = device.properties();
    let hardware = [
        (FISSION, properties.shares_host_memory),
        (PCI_BUS_INFO, properties.pci.is_some()),
        (NVIDIA_ATTRIBUTES, properties.nvidia.is_some()),
    ];
    // Names with leading underscores are the compiler's own, and only macros.
    let language = device
        .target()
        .capabilities
        .extensions()
        .filter(|extension| extension.name().starts_with("cl_"));
    let language =
        language.map(|extension| NameVersion::new(extension.name(), extension.major_version(), 0));
    let hardware = hardware
        .into_iter()
        .filter(|(_, is_there)| *is_there)
        .map(|(name, _)| NameVersion::new(name, 1, 0));
    language.chain(of_platform()).chain(hardware).collect()
}

pub(super) fn joined(extensions: &[NameVersion]) -> String {
    extensions.iter().map(|extension| extension.name.as_str()).collect::<Vec<_>>().join(" ")
}

pub(super) fn spirv_versions() -> Vec<NameVersion> {
    oxcl_spirv::Version::ALL
        .iter()
        .map(|it| NameVersion::new("SPIR-V", it.major(), it.minor()))
        .collect()
}
