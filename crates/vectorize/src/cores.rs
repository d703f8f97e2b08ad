//! The kinds of CPU whose costs were measured.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Core {
    #[default]
    Unknown,
    /// Intel's from Skylake to Rocket Lake. The microcode against Downfall makes their gathers slow.
    Skylake,
    Zen3,
    /// Its vector additions take two cycles, and four start in each.
    Zen5,
}

impl Core {
    pub fn host() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            let [vendor, signature] = [0, 1].map(std::arch::x86_64::__cpuid);
            Self::identify(vendor.ebx.to_le_bytes(), signature.eax)
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::Unknown
    }

    /// From the first letters of the vendor, and the signature, that `cpuid` gives.
    pub fn identify(vendor: [u8; 4], signature: u32) -> Self {
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        let model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
        match (&vendor, family, model) {
            (
                b"Genu",
                6,
                0x4e | 0x55 | 0x5e | 0x6a | 0x6c | 0x7e | 0x8c..=0x8e | 0x9e | 0xa5..=0xa7,
            ) => Self::Skylake,
            (b"Auth", 0x19, 0x00..=0x0f | 0x20..=0x5f) => Self::Zen3,
            (b"Auth", 0x1a, _) => Self::Zen5,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_is_known_by_its_family_and_model() {
        let (ice_lake, sapphire_rapids) = (0x0006_06a6, 0x0008_06f8);
        let (milan, genoa, turin) = (0x00a0_0f11, 0x00a1_0f11, 0x00b0_0f21);
        assert_eq!(Core::identify(*b"Genu", ice_lake), Core::Skylake);
        assert_eq!(Core::identify(*b"Genu", sapphire_rapids), Core::Unknown);
        assert_eq!(Core::identify(*b"Auth", milan), Core::Zen3);
        assert_eq!(Core::identify(*b"Auth", genoa), Core::Unknown);
        assert_eq!(Core::identify(*b"Auth", turin), Core::Zen5);
    }
}
