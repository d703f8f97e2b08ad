//! `oxcl targets`

use std::process::ExitCode;

use anyhow::Result;
use oxcl_target::{Arch, Capability, Target};
use serde_json::{Map, Value, json};

use crate::output;

/// List the targets, or describe one
#[derive(clap::Args)]
pub struct Targets {
    /// Such as cpu, x86-64-v3, spirv64, sm_90, gfx1100 or cayman
    #[arg(value_name = "NAME", value_parser = Target::named)]
    target: Option<Target>,
    /// Print full descriptions as JSON
    #[arg(long)]
    json: bool,
}

impl Targets {
    pub fn run(self) -> Result<ExitCode> {
        match (self.target, self.json) {
            (Some(target), true) => println!("{:#}", describe(&target)),
            (None, true) => {
                println!("{:#}", Target::all().map(|target| describe(&target)).collect::<Value>())
            }
            (Some(target), false) => output::fields(&describe(&target)),
            (None, false) => {
                output::heading("Targets");
                let host =
                    ("cpu".into(), format!("this machine, which is {}", Target::host().name));
                let rows = Target::all().map(|target| {
                    let summary =
                        format!("{:8}OpenCL C {}", target.family(), versions(&target).join(" "));
                    (target.name, summary)
                });
                output::columns([host].into_iter().chain(rows));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn versions(target: &Target) -> Vec<String> {
    target.versions.iter().map(ToString::to_string).collect()
}

fn describe(target: &Target) -> Value {
    let limits = target.limits;
    json!({
        "name": target.name,
        "family": target.family().to_string(),
        "versions": versions(target),
        "address_bits": target.address_bits(),
        "attributes": attributes(target.arch),
        "limits": {
            "work_group_size": limits.work_group_size,
            "work_item_sizes": limits.work_item_sizes,
            "sub_group_size": limits.sub_group_size,
            "local_memory": limits.local_memory,
            "private_memory": limits.private_memory,
            "parameter_size": limits.parameter_size,
        },
        "extensions": target.capabilities.extensions().map(Capability::name).collect::<Value>(),
        "features": target.capabilities.features().map(Capability::name).collect::<Value>(),
        "macros": target.macros().into_iter().map(|(name, body)| (name, body.into())).collect::<Map<_, _>>(),
    })
}

fn attributes(arch: Arch) -> Value {
    match arch {
        Arch::Cpu(level) => json!({"vector_bytes": level.vector_bytes(), "fma": level.has_fma()}),
        Arch::Spirv => json!({}),
        Arch::Nvidia(sm) => json!({
            "compute_capability": format!("{}.{}", sm.number / 10, sm.number % 10),
            "ptx_version": format!("{}.{}", sm.ptx / 10, sm.ptx % 10),
        }),
        Arch::Amdgcn(target) => json!({
            "wavefront_width": target.wavefront,
            "simds_per_compute_unit": target.chip.simds_per_compute_unit,
            "simd_width": target.chip.simd_width,
            "local_memory": target.chip.local_memory,
            "local_memory_banks": target.chip.local_memory_banks,
        }),
        Arch::R600(chip) => {
            json!({"wavefront_width": chip.wavefront, "local_memory": chip.local_memory})
        }
    }
}
