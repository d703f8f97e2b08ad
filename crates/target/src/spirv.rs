//! The SPIR-V targets, which stand for any device and so list every portable extension.

use crate::capability::groups;
use crate::{Arch, Capabilities, Limits, Macro, PointerBits, Target, Version, define};

const WIDTHS: [(&str, u8); 2] = [("spirv32", 32), ("spirv64", 64)];

pub(crate) fn all() -> impl Iterator<Item = Target> {
    WIDTHS.into_iter().map(|(name, bits)| Target {
        name: name.into(),
        arch: Arch::Spirv,
        versions: Version::ALL,
        capabilities: Capabilities::ALL.without(groups::NVIDIA_ONLY),
        pointer_bits: PointerBits::all(bits),
        limits: Limits {
            work_group_size: u32::MAX,
            work_item_sizes: [u32::MAX; 3],
            sub_group_size: 0,
            has_lockstep: false,
            local_memory: u32::MAX.into(),
            private_memory: u32::MAX.into(),
            parameter_size: u32::MAX,
        },
    })
}

pub(crate) fn named(name: &str) -> Option<Target> {
    all().find(|target| target.name == name)
}

pub(crate) fn macros(bits: u8) -> Vec<Macro> {
    vec![
        define("__SPIRV", 1),
        define("__SPIRV__", 1),
        define(format!("__SPIRV{bits}"), 1),
        define(format!("__SPIRV{bits}__"), 1),
    ]
}
