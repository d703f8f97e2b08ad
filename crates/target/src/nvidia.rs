//! NVIDIA's GPUs, from Pascal on.

use std::fmt;

use crate::Capability::{CDeviceEnqueue, CPipes};
use crate::capability::groups;
use crate::{Arch, Capabilities, Limits, Macro, PointerBits, Target, Version, define};

/// A compute capability. It prints as `sm_90`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sm {
    /// Ten times the major version plus the minor one.
    pub number: u32,
    /// `a` for the chip's own instructions, `f` for its family's.
    pub suffix: Option<char>,
    /// The PTX version to write, as ten times major plus minor. A device raises it to its driver's.
    pub ptx: u32,
    /// The most shared memory that one block can opt in to.
    pub shared_kib: u32,
}

/// Number, first PTX version that oxcl writes for it, shared memory per block in KiB, and suffixes.
const CHIPS: [(u32, u32, u32, &str); 18] = [
    (60, 63, 48, ""),
    (61, 63, 48, ""),
    (62, 63, 48, ""),
    (70, 63, 96, ""),
    (72, 63, 96, ""),
    (75, 63, 64, ""),
    (80, 70, 163, ""),
    (86, 71, 99, ""),
    (87, 74, 163, ""),
    (88, 90, 99, ""),
    (89, 78, 99, ""),
    (90, 78, 227, "a"),
    (100, 86, 227, "af"),
    (101, 86, 227, "af"),
    (103, 88, 227, "af"),
    (110, 90, 227, "af"),
    (120, 87, 99, "af"),
    (121, 88, 99, "af"),
];

impl Sm {
    pub fn all() -> impl Iterator<Item = Self> {
        CHIPS.into_iter().flat_map(|(number, ptx, shared_kib, suffixes)| {
            [None].into_iter().chain(suffixes.chars().map(Some)).map(move |suffix| {
                let first_ptx = match suffix {
                    Some('a') => 80,
                    Some(_) => 88,
                    None => 0,
                };
                Self { number, suffix, ptx: ptx.max(first_ptx), shared_kib }
            })
        })
    }

    /// The newest PTX version that both oxcl and the driver for a CUDA version, such as 12040, know.
    pub fn newest_ptx(cuda: u32) -> u32 {
        match (cuda / 1000, cuda % 1000 / 10) {
            (..10, _) => 0,
            (10, minor) => 63 + minor.min(2),
            (11, minor) => 70 + minor.min(8),
            (12, minor @ ..6) => 80 + minor,
            (12, minor) => 79 + minor.min(9),
            (13.., _) => 90,
        }
    }

    /// The newest target whose PTX runs on a card, given the newest PTX version that its driver reads.
    pub fn for_card(number: u32, driver_ptx: u32) -> Option<Self> {
        let fits = |sm: &Self| sm.suffix.is_none() && sm.number <= number && sm.ptx <= driver_ptx;
        Self::all().filter(fits).last().map(|sm| Self { ptx: driver_ptx, ..sm })
    }

    pub(crate) fn macros(self) -> Vec<Macro> {
        vec![
            define("__NVPTX__", 1),
            define("__PTX__", 1),
            define("__CUDA_ARCH__", self.number * 10),
        ]
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.number)?;
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

impl Target {
    pub fn nvidia(sm: Sm) -> Self {
        use Version::*;
        let lacking = Capabilities::of(&[CPipes, CDeviceEnqueue]).with(groups::MIPMAPS);
        Self {
            name: sm.to_string().into(),
            arch: Arch::Nvidia(sm),
            // OpenCL C 2.0 cannot leave out pipes and device-side enqueue.
            versions: &[V1_0, V1_1, V1_2, V3_0, V3_1],
            capabilities: groups::PORTABLE.with(groups::NVIDIA_ONLY).without(lacking),
            pointer_bits: PointerBits::all(64),
            limits: Limits {
                work_group_size: 1024,
                work_item_sizes: [1024, 1024, 64],
                sub_group_size: 32,
                has_lockstep: false,
                local_memory: u64::from(sm.shared_kib) << 10,
                private_memory: 511 << 10,
                // The rest of the hardware's 4 KiB holds hidden arguments.
                parameter_size: 3072,
            },
        }
    }
}

pub(crate) fn named(name: &str) -> Option<Target> {
    Sm::all().find(|sm| sm.to_string() == name).map(Target::nvidia)
}
