//! The machine, as the device describes it.

use std::sync::LazyLock;

use oxcl_runtime::cl::*;

/// The domains that the device may be partitioned by, widest first, each with its cache level.
pub const DOMAINS: [(cl_device_affinity_domain, Option<u64>); 5] = [
    (CL_DEVICE_AFFINITY_DOMAIN_NUMA, None),
    (CL_DEVICE_AFFINITY_DOMAIN_L4_CACHE, Some(4)),
    (CL_DEVICE_AFFINITY_DOMAIN_L3_CACHE, Some(3)),
    (CL_DEVICE_AFFINITY_DOMAIN_L2_CACHE, Some(2)),
    (CL_DEVICE_AFFINITY_DOMAIN_L1_CACHE, Some(1)),
];

/// The PCI vendor id of a processor's maker.
pub fn vendor_id(vendor: Option<&str>) -> u32 {
    match vendor {
        Some("GenuineIntel") => 0x8086,
        Some("AuthenticAMD") => 0x1022,
        _ if cfg!(target_arch = "aarch64") => 0x13b5,
        _ => 0,
    }
}

/// Programs take a device with Intel's name for one of its GPUs, and count on their sub-groups and lockstep.
pub fn without_maker(model: &str) -> String {
    let words: Vec<_> = model.split_whitespace().filter(|word| !word.contains("Intel")).collect();
    words.join(" ")
}

pub fn last_cache_bytes() -> u64 {
    static BYTES: LazyLock<u64> =
        LazyLock::new(|| oxcl_system::machine::last_cache_bytes().unwrap_or(32 << 20));
    *BYTES
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_named_without_intel() {
        assert_eq!(
            super::without_maker("12th Gen Intel(R) Core(TM) i7-1260P"),
            "12th Gen Core(TM) i7-1260P"
        );
        assert_eq!(super::without_maker("AMD EPYC 7R13"), "AMD EPYC 7R13");
    }
}
