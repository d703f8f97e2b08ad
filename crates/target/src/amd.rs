//! AMD's GPUs: amdgcn (GCN, CDNA and RDNA) and the R600 family before it.

use crate::Capability::{
    ByteAddressableStore, CDeviceEnqueue, CGenericAddressSpace, CInt64, CPipes,
};
use crate::Version::*;
use crate::capability::groups;
use crate::{Arch, Capabilities, Limits, Macro, PointerBits, Target, TargetError, Version, define};

/// An amdgcn processor's fixed attributes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct AmdChip {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The major version of the instruction set: 9 for gfx90a, 11 for gfx1100.
    pub generation: u32,
    /// Whether single-precision `fma` runs at full rate.
    pub fast_fma: bool,
    pub has_xnack: bool,
    pub has_sramecc: bool,
    pub has_images: bool,
    /// The default wavefront width.
    pub wavefront: u32,
    /// Whether it runs both wave32 and wave64, and can spread a work-group over two compute units.
    pub is_dual_mode: bool,
    pub simds_per_compute_unit: u32,
    pub simd_width: u32,
    /// The most that one work-group can use, in bytes.
    pub local_memory: u32,
    pub local_memory_banks: u32,
}

impl AmdChip {
    fn capabilities(&self) -> Capabilities {
        let needs_flat_addresses =
            Capabilities::of(&[CGenericAddressSpace, CPipes, CDeviceEnqueue]);
        let lacks = [
            // Their block reads need images in linear memory.
            (true, groups::INTEL_SUB_GROUPS),
            (!self.has_images, groups::IMAGES),
            // Its texture unit takes no level of detail.
            (self.name == "gfx90a", groups::MIPMAPS),
            (self.generation == 6, needs_flat_addresses),
        ];
        lacks
            .into_iter()
            .filter(|lack| lack.0)
            .fold(groups::PORTABLE, |all, lack| all.without(lack.1))
    }
}

const FMA: u8 = 1;
const XNACK: u8 = 2;
const ECC: u8 = 4;
const NO_IMAGES: u8 = 8;
const CDNA3: u8 = FMA | XNACK | ECC | NO_IMAGES;

const fn chip(
    name: &'static str,
    generation: u32,
    flags: u8,
    aliases: &'static [&'static str],
) -> AmdChip {
    let rdna = generation >= 10;
    AmdChip {
        name,
        aliases,
        generation,
        fast_fma: flags & FMA != 0,
        has_xnack: flags & XNACK != 0,
        has_sramecc: flags & ECC != 0,
        has_images: flags & NO_IMAGES == 0,
        wavefront: if rdna { 32 } else { 64 },
        is_dual_mode: rdna,
        simds_per_compute_unit: if rdna { 2 } else { 4 },
        simd_width: if rdna { 32 } else { 16 },
        local_memory: if generation == 6 { 32 << 10 } else { 64 << 10 },
        local_memory_banks: 32,
    }
}

const fn gfx125(name: &'static str) -> AmdChip {
    AmdChip {
        is_dual_mode: false,
        simds_per_compute_unit: 4,
        local_memory: 320 << 10,
        local_memory_banks: 64,
        ..chip(name, 12, FMA | NO_IMAGES, &[])
    }
}

static CHIPS: &[AmdChip] = &[
    chip("gfx600", 6, FMA, &["tahiti"]),
    chip("gfx601", 6, 0, &["pitcairn", "verde"]),
    chip("gfx602", 6, 0, &["hainan", "oland"]),
    chip("gfx700", 7, 0, &["kaveri"]),
    chip("gfx701", 7, FMA, &["hawaii"]),
    chip("gfx702", 7, FMA, &[]),
    chip("gfx703", 7, 0, &["kabini", "mullins"]),
    chip("gfx704", 7, 0, &["bonaire"]),
    chip("gfx705", 7, 0, &[]),
    chip("gfx801", 8, FMA | XNACK, &["carrizo"]),
    chip("gfx802", 8, 0, &["iceland", "tonga"]),
    chip("gfx803", 8, 0, &["fiji", "polaris10", "polaris11"]),
    chip("gfx805", 8, 0, &["tongapro"]),
    chip("gfx810", 8, XNACK, &["stoney"]),
    chip("gfx900", 9, FMA | XNACK, &[]),
    chip("gfx902", 9, FMA | XNACK, &[]),
    chip("gfx904", 9, FMA | XNACK, &[]),
    chip("gfx906", 9, FMA | XNACK | ECC, &[]),
    chip("gfx908", 9, FMA | XNACK | ECC, &[]),
    chip("gfx909", 9, FMA | XNACK, &[]),
    chip("gfx90a", 9, FMA | XNACK | ECC, &[]),
    chip("gfx90c", 9, FMA | XNACK, &[]),
    chip("gfx942", 9, CDNA3, &[]),
    AmdChip { local_memory: 160 << 10, local_memory_banks: 64, ..chip("gfx950", 9, CDNA3, &[]) },
    chip("gfx1010", 10, FMA | XNACK, &[]),
    chip("gfx1011", 10, FMA | XNACK, &[]),
    chip("gfx1012", 10, FMA | XNACK, &[]),
    chip("gfx1013", 10, FMA | XNACK, &[]),
    chip("gfx1030", 10, FMA, &[]),
    chip("gfx1031", 10, FMA, &[]),
    chip("gfx1032", 10, FMA, &[]),
    chip("gfx1033", 10, FMA, &[]),
    chip("gfx1034", 10, FMA, &[]),
    chip("gfx1035", 10, FMA, &[]),
    chip("gfx1036", 10, FMA, &[]),
    chip("gfx1100", 11, FMA, &[]),
    chip("gfx1101", 11, FMA, &[]),
    chip("gfx1102", 11, FMA, &[]),
    chip("gfx1103", 11, FMA, &[]),
    chip("gfx1150", 11, FMA, &[]),
    chip("gfx1151", 11, FMA, &[]),
    chip("gfx1152", 11, FMA, &[]),
    chip("gfx1153", 11, FMA, &[]),
    chip("gfx1200", 12, FMA, &[]),
    chip("gfx1201", 12, FMA, &[]),
    gfx125("gfx1250"),
    gfx125("gfx1251"),
    chip("gfx9-generic", 9, FMA | XNACK, &[]),
    chip("gfx9-4-generic", 9, CDNA3, &[]),
    chip("gfx10-1-generic", 10, FMA | XNACK, &[]),
    chip("gfx10-3-generic", 10, FMA, &[]),
    chip("gfx11-generic", 11, FMA, &[]),
    chip("gfx12-generic", 12, FMA, &[]),
];

/// A processor with the features that follow its name, as in `gfx90a:xnack-` or `gfx1100:wavefrontsize64+:cumode+`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AmdTarget {
    pub chip: &'static AmdChip,
    /// `None` is code that runs with either setting.
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
    pub wavefront: u32,
    /// Whether a work-group stays on one compute unit.
    pub cu_mode: bool,
}

impl AmdTarget {
    fn new(chip: &'static AmdChip) -> Self {
        Self {
            chip,
            sramecc: None,
            xnack: None,
            wavefront: chip.wavefront,
            cu_mode: !chip.is_dual_mode,
        }
    }

    fn with_feature(mut self, feature: &str) -> Result<Self, TargetError> {
        let on = feature.ends_with('+');
        match feature.strip_suffix(['+', '-']) {
            Some("sramecc") if self.chip.has_sramecc => self.sramecc = Some(on),
            Some("xnack") if self.chip.has_xnack => self.xnack = Some(on),
            Some("wavefrontsize64") if self.chip.is_dual_mode => {
                self.wavefront = if on { 64 } else { 32 }
            }
            Some("cumode") if self.chip.is_dual_mode => self.cu_mode = on,
            _ => {
                return Err(TargetError::Feature { chip: self.chip.name, feature: feature.into() });
            }
        }
        Ok(self)
    }

    /// The features that a loader matches against the hardware, where they are set.
    pub fn id_features(self) -> impl Iterator<Item = (&'static str, bool)> {
        [("sramecc", self.sramecc), ("xnack", self.xnack)]
            .into_iter()
            .filter_map(|(name, on)| Some((name, on?)))
    }

    /// The target id that a code object records.
    pub fn id(self) -> String {
        let features =
            self.id_features().map(|(name, on)| format!(":{name}{}", if on { '+' } else { '-' }));
        self.chip.name.to_owned() + &features.collect::<String>()
    }

    fn target(self) -> Target {
        let chip = self.chip;
        let mut name = self.id();
        if self.wavefront != chip.wavefront {
            name += ":wavefrontsize64+";
        }
        if self.cu_mode && chip.is_dual_mode {
            name += ":cumode+";
        }
        Target {
            name: name.into(),
            arch: Arch::Amdgcn(self),
            // OpenCL C 2.0 has no way to leave out the generic address space.
            versions: if chip.generation > 6 {
                Version::ALL
            } else {
                &[V1_0, V1_1, V1_2, V3_0, V3_1]
            },
            capabilities: chip.capabilities(),
            pointer_bits: PointerBits { private: 32, local: 32, ..PointerBits::all(64) },
            limits: Limits {
                work_group_size: 1024,
                work_item_sizes: [1024; 3],
                sub_group_size: self.wavefront,
                has_lockstep: false,
                local_memory: chip.local_memory.into(),
                private_memory: 127 << 10,
                parameter_size: 4096,
            },
        }
    }

    pub(crate) fn macros(self) -> Vec<Macro> {
        let processor = self.chip.name.replace('-', "_");
        let flags = [
            "__AMD__",
            "__AMDGPU__",
            "__AMDGCN__",
            "__HAS_FMAF__",
            "__HAS_FP64__",
            "__HAS_LDEXPF__",
        ];
        let mut macros = Vec::from(flags.map(|name| define(name, 1)));
        macros.extend([
            define(format!("__{processor}__"), 1),
            define(format!("__GFX{}__", self.chip.generation), 1),
            define("__AMDGCN_CUMODE__", u8::from(self.cu_mode)),
            define("__amdgcn_processor__", format!("\"{processor}\"")),
            define("__amdgcn_target_id__", format!("\"{}\"", self.id())),
        ]);
        macros.extend(
            self.id_features()
                .map(|(name, on)| define(format!("__amdgcn_feature_{name}__"), u8::from(on))),
        );
        macros
    }
}

/// An R600-family processor's fixed attributes.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct R600Chip {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// Whether it is Cedar or later, and so has byte stores, atomics and general local memory.
    pub is_evergreen: bool,
    pub has_fma: bool,
    pub wavefront: u32,
    pub local_memory: u32,
}

const fn r600(
    name: &'static str,
    wavefront: u32,
    local_kib: u32,
    aliases: &'static [&'static str],
) -> R600Chip {
    R600Chip {
        name,
        aliases,
        is_evergreen: local_kib == 32,
        has_fma: false,
        wavefront,
        local_memory: local_kib << 10,
    }
}

static R600_CHIPS: &[R600Chip] = &[
    r600("r600", 64, 0, &["rv630", "rv635"]),
    r600("r630", 32, 0, &[]),
    r600("rs880", 16, 0, &["rs780", "rv610", "rv620"]),
    r600("rv670", 64, 0, &[]),
    r600("rv710", 32, 16, &[]),
    r600("rv730", 32, 16, &[]),
    r600("rv770", 64, 16, &["rv740"]),
    r600("cedar", 32, 32, &["palm"]),
    R600Chip { has_fma: true, ..r600("cypress", 64, 32, &["hemlock"]) },
    r600("juniper", 64, 32, &[]),
    r600("redwood", 64, 32, &[]),
    r600("sumo", 64, 32, &["sumo2"]),
    r600("barts", 64, 32, &[]),
    r600("caicos", 64, 32, &[]),
    R600Chip { has_fma: true, ..r600("cayman", 64, 32, &["aruba"]) },
    r600("turks", 64, 32, &[]),
];

impl R600Chip {
    fn target(&'static self) -> Target {
        let evergreen = groups::INT32_ATOMICS.with(Capabilities::of(&[ByteAddressableStore]));
        let common = groups::CLANG.with(Capabilities::of(&[CInt64]));
        Target {
            name: self.name.into(),
            arch: Arch::R600(self),
            versions: &[V1_0, V1_1, V1_2, V3_0],
            capabilities: if self.is_evergreen { common.with(evergreen) } else { common },
            pointer_bits: PointerBits::all(32),
            limits: Limits {
                work_group_size: 256,
                work_item_sizes: [256; 3],
                sub_group_size: 0,
                has_lockstep: false,
                local_memory: self.local_memory.into(),
                private_memory: 2 << 10,
                parameter_size: 1024,
            },
        }
    }

    pub(crate) fn macros(&self) -> Vec<Macro> {
        let own = format!("__{}__", self.name);
        let names = ["__AMD__", "__AMDGPU__", "__R600__", "__AMDGCN_CUMODE__", &own];
        names
            .into_iter()
            .chain(self.has_fma.then_some("__HAS_FMAF__"))
            .map(|name| define(name, 1))
            .collect()
    }
}

pub(crate) fn all() -> impl Iterator<Item = Target> {
    CHIPS
        .iter()
        .map(|chip| AmdTarget::new(chip).target())
        .chain(R600_CHIPS.iter().map(R600Chip::target))
}

pub(crate) fn named(name: &str) -> Option<Result<Target, TargetError>> {
    if let Some(chip) =
        R600_CHIPS.iter().find(|chip| chip.name == name || chip.aliases.contains(&name))
    {
        return Some(Ok(chip.target()));
    }
    let mut parts = name.split(':');
    let name = parts.next()?;
    let chip = CHIPS.iter().find(|chip| chip.name == name || chip.aliases.contains(&name))?;
    Some(parts.try_fold(AmdTarget::new(chip), AmdTarget::with_feature).map(AmdTarget::target))
}
