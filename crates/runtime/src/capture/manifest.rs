//! The `launch.json` of a captured launch, as `docs/capture.md` specifies it. Users store these, so a field never
//! changes its meaning.

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub const FILE: &str = "launch.json";
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub kernel: String,
    /// That of the device that it ran on.
    pub target: String,
    pub units: Vec<Unit>,
    /// `None` unless the units were compiled apart and linked.
    pub link_options: Option<String>,
    /// Each has an entry for every dimension of the range.
    pub offset: Vec<usize>,
    pub global: Vec<usize>,
    pub local: Vec<usize>,
    pub arguments: Vec<Argument>,
    pub memories: Vec<Memory>,
    /// False if the program ended during the launch, so that there are no results.
    pub finished: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub file: String,
    pub form: Form,
    pub options: String,
    /// The ids and bits of SPIR-V's specialization constants.
    pub constants: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Source,
    Preprocessed,
    Spirv,
    Binary,
}

/// `memory` is an index into [`Manifest::memories`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Argument {
    Value { bytes: Vec<u8> },
    Local { size: usize },
    Null,
    Sampler { normalized_coordinates: bool, addressing: u32, filter: u32 },
    Buffer { memory: usize, bytes: Range<usize>, read_only: bool },
    Pointer { memory: usize, offset: usize },
    Image { memory: usize },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub before: String,
    /// `None` if the launch left it as it was.
    pub after: Option<String>,
    /// Where it lay, if the program named it by address.
    pub address: Option<u64>,
    pub image: Option<Image>,
}

/// In the numbers of the OpenCL headers. The texels have no gaps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Image {
    pub kind: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// Width, height, and depth or layers.
    pub size: [usize; 3],
}
