//! The queries of the platform.

use opencl_sys::*;

use super::Gate::{Extension, Since};
use super::{API_VERSION, NameVersion, Version, extensions, queries};
use crate::Platform;

pub(super) const NAME: &str = "oxcl";
pub(super) const PROFILE: &str = "FULL_PROFILE";

queries! {
    platform: Platform, |_, name| extensions::is_of_platform(name);
    [Since(1, 0)]
    PlatformName = CL_PLATFORM_NAME: &'static str => NAME,
    PlatformVendor = CL_PLATFORM_VENDOR: String => vendor(platform),
    PlatformProfile = CL_PLATFORM_PROFILE: &'static str => PROFILE,
    PlatformVersion = CL_PLATFORM_VERSION: String => version_text(),
    PlatformExtensions = CL_PLATFORM_EXTENSIONS: String => extensions::joined(&extensions::of_platform()),
    [Since(2, 1)]
    HostTimerResolution = CL_PLATFORM_HOST_TIMER_RESOLUTION: u64 => 1,
    [Since(3, 0)]
    PlatformNumericVersion = CL_PLATFORM_NUMERIC_VERSION: Version => API_VERSION,
    PlatformExtensionsWithVersion = CL_PLATFORM_EXTENSIONS_WITH_VERSION: Vec<NameVersion> => extensions::of_platform(),
    [Extension("cl_khr_icd")]
    IcdSuffix = CL_PLATFORM_ICD_SUFFIX_KHR: &'static str => "OXCL",
}

pub(super) fn version_text() -> String {
    format!("OpenCL {} {NAME} {}", API_VERSION.short(), env!("CARGO_PKG_VERSION"))
}

fn vendor(platform: &Platform) -> String {
    platform.identity.vendor.as_deref().unwrap_or(NAME).into()
}
