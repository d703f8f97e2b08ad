//! What a device advertises, beyond what its target gives the language.

use super::{NameVersion, Version};
use crate::DeviceId;

/// Those that every device has.
const PLATFORM: &[(&str, Version)] = &[
    ("cl_khr_icd", FIRST),
    ("cl_khr_create_command_queue", FIRST),
    ("cl_khr_device_uuid", FIRST),
    ("cl_khr_extended_versioning", FIRST),
    ("cl_khr_suggested_local_work_size", FIRST),
    ("cl_khr_il_program", FIRST),
    ("cl_khr_spirv_queries", FIRST),
    ("cl_khr_spirv_linkonce_odr", FIRST),
    ("cl_khr_spirv_no_integer_wrap_decoration", FIRST),
    ("cl_khr_expect_assume", FIRST),
    (USM, Version::new(1, 2)),
    (DEVICE_ADDRESS, FIRST.with_patch(2)),
    (COMMAND_BUFFER, Version::new(0, 9).with_patch(8)),
    (MUTABLE_DISPATCH, Version::new(0, 9).with_patch(5)),
];

const FIRST: Version = Version::new(1, 0);

pub(super) const USM: &str = "cl_intel_unified_shared_memory";
pub(super) const DEVICE_ADDRESS: &str = "cl_ext_buffer_device_address";
pub(super) const COMMAND_BUFFER: &str = "cl_khr_command_buffer";
pub(super) const MUTABLE_DISPATCH: &str = "cl_khr_command_buffer_mutable_dispatch";
pub(super) const FISSION: &str = "cl_ext_device_fission";
pub(super) const PCI_BUS_INFO: &str = "cl_khr_pci_bus_info";

pub(super) fn of_platform() -> Vec<NameVersion> {
    PLATFORM.iter().map(|&(name, version)| NameVersion { name: name.into(), version }).collect()
}

pub(super) fn is_of_platform(name: &str) -> bool {
    PLATFORM.iter().any(|extension| extension.0 == name)
}

pub(super) fn of_device(device: &DeviceId) -> Vec<NameVersion> {
    let properties = device.properties();
    let hardware =
        [(FISSION, properties.shares_host_memory), (PCI_BUS_INFO, properties.pci.is_some())];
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
        .filter_map(|(name, is_there)| is_there.then_some(name))
        .chain(properties.vendor_queries.as_ref().map(|queries| queries.extension))
        .map(|name| NameVersion::new(name, 1, 0));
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
