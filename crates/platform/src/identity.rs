//! `OXCL_REPORT_*`: what a user may have oxcl report in place of its own identity.

use std::str::FromStr;

use oxcl_runtime::cl::{CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_GPU, cl_device_type};
pub use oxcl_target::Lockstep;

pub const TYPE_VARIABLE: &str = "OXCL_REPORT_TYPE";
pub const NAME_VARIABLE: &str = "OXCL_REPORT_NAME";
pub const VENDOR_VARIABLE: &str = "OXCL_REPORT_VENDOR";
pub const LOCKSTEP_VARIABLE: &str = "OXCL_LOCKSTEP";

/// Applications read names into short arrays.
const LONGEST_NAME: usize = 100;

/// Parts of names, and what applications that find one take for granted without asking.
const UNKEPT_PROMISES: &[(&[&str], &str)] = &[
    (&["nvidia", "geforce"], "inline PTX and the queries of NVIDIA's driver"),
    (&["amd", "advanced micro devices", "radeon"], "AMD's builtins and inline assembly"),
    (&["qualcomm", "adreno"], "Qualcomm's extensions and sub-groups of up to 128"),
    (&["apple"], "Apple's builtins"),
];

/// The type that the CPU device reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DeviceType {
    Gpu,
    Accelerator,
}

impl DeviceType {
    pub(crate) fn bits(self) -> cl_device_type {
        match self {
            Self::Gpu => CL_DEVICE_TYPE_GPU,
            Self::Accelerator => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    /// Programs leave barriers out on a GPU, within the preferred multiple of the work-group size.
    pub(crate) fn lockstep(self) -> Option<Lockstep> {
        (self == Self::Gpu).then_some(Lockstep::WARP)
    }
}

impl FromStr for DeviceType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = [Self::Gpu, Self::Accelerator].into_iter().find(|it| it.to_string() == text);
        found.ok_or("the type is `gpu` or `accelerator`")
    }
}

/// A vendor's or a device's name that promises nothing that oxcl lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub String);

impl Name {
    /// Applications take a device with Intel's name for one of its GPUs, whatever its type.
    pub(crate) fn lockstep(&self) -> Option<Lockstep> {
        self.0.to_lowercase().contains("intel").then_some(Lockstep::WARP)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !(1..=LONGEST_NAME).contains(&text.len()) || text.contains(char::is_control) {
            return Err(format!("a name is one line of 1 to {LONGEST_NAME} bytes"));
        }
        let lowercase = text.to_lowercase();
        for (parts, promise) in UNKEPT_PROMISES {
            if let Some(part) = parts.iter().find(|&part| lowercase.contains(part)) {
                return Err(format!(
                    "applications that see \"{part}\" count on {promise}, which oxcl cannot promise"
                ));
            }
        }
        Ok(Self(text.into()))
    }
}
