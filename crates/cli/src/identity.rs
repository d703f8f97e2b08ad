//! The flags of `oxcl exec` for applications that choose a device by its type, name or vendor.

use std::process::Command;

use oxcl_platform::identity::*;

#[derive(clap::Args)]
pub struct Identity {
    /// Show only the CPU device, as a `gpu` or an `accelerator`
    #[arg(long, value_name = "TYPE")]
    report_type: Option<DeviceType>,
    /// Report this as the name of every device
    #[arg(long, value_name = "NAME")]
    report_name: Option<Name>,
    /// Report this as the vendor of the platform and of every device
    #[arg(long, value_name = "NAME")]
    report_vendor: Option<Name>,
    /// Show only the CPU device, and run sub-groups of this size in lockstep [default: 32 as a `gpu`, or with Intel's name]
    #[arg(long, value_name = "SIZE")]
    lockstep: Option<Lockstep>,
}

impl Identity {
    pub fn request(&self, command: &mut Command) {
        let values = [
            (TYPE_VARIABLE, self.report_type.map(|it| it.to_string())),
            (NAME_VARIABLE, self.report_name.clone().map(|Name(name)| name)),
            (VENDOR_VARIABLE, self.report_vendor.clone().map(|Name(name)| name)),
            (LOCKSTEP_VARIABLE, self.lockstep.map(|it| it.size().to_string())),
        ];
        command.envs(values.into_iter().filter_map(|(variable, value)| Some((variable, value?))));
    }
}
