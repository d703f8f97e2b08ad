//! What is known of the launches that one version of a kernel's code serves.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// In a group of the code's own choosing.
pub const MOST_ROWS: u16 = 4;

/// The default assumes nothing. A device makes one for each launch, usually without allocating.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LaunchFacts {
    pub groups: Groups,
    /// The application's groups have one work-item, and each group that runs is many of those.
    pub merges_groups: bool,
    pub has_no_offset: bool,
    /// Every global id and every buffer's size is below `oxcl_abi::NARROW_LIMIT`.
    pub is_narrow: bool,
    /// The launch sweeps through more memory than the caches hold.
    pub exceeds_caches: bool,
    /// The pointers whose memory no other argument reaches.
    pub disjoint: ArgumentSet,
    /// The buffers of which each thread can have its own copy, if the kernel only adds to them.
    pub privatizable: ArgumentSet,
    /// The bits of sampler arguments, by index.
    pub samplers: SmallVec<[(u16, u32); 2]>,
    /// The first words of the descriptors of image arguments, by index.
    pub images: SmallVec<[(u16, [u32; 4]); 4]>,
    pub values: LaunchValues,
}

/// The facts that change too often to be built in before a kernel is hot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LaunchValues {
    /// The bits of integer arguments, by index.
    pub integers: SmallVec<[(u16, u64); 8]>,
    pub global_size: Option<[u32; 3]>,
    /// The size of the whole groups of a non-uniform range. Code that assumes it runs no others.
    pub whole_groups: Option<[u32; 3]>,
}

/// The work-groups that the code must run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Groups {
    #[default]
    Any,
    Of([u32; 3]),
    /// The kernel cannot tell, so the code chooses. By dimension: whether the range is long enough to run lanes
    /// along, and whether it is a multiple of [`MOST_ROWS`].
    Free {
        is_long: [bool; 3],
        takes_rows: [bool; 3],
    },
}

/// Some of a kernel's first 64 arguments. Nothing is known of later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArgumentSet(u64);

impl ArgumentSet {
    pub fn contains(self, index: usize) -> bool {
        index < 64 && self.0 >> index & 1 == 1
    }

    pub fn insert(&mut self, index: usize) {
        self.0 |= u64::from(index < 64) << (index % 64);
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..64).filter(move |&index| self.contains(index))
    }
}

impl FromIterator<usize> for ArgumentSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        let mut set = Self::default();
        indices.into_iter().for_each(|index| set.insert(index));
        set
    }
}

impl LaunchFacts {
    /// The size of every group that the code runs.
    pub fn local_size(&self) -> Option<[u32; 3]> {
        if let Groups::Of(size) = self.groups() { Some(size) } else { None }
    }

    pub fn groups(&self) -> Groups {
        self.values.whole_groups.map_or(self.groups, Groups::Of)
    }

    pub fn for_any_size(&self) -> Self {
        let groups = if let Groups::Of(_) = self.groups { Groups::Any } else { self.groups };
        Self { groups, ..self.clone() }
    }

    /// What is left for a kernel whose launches keep changing.
    pub fn least(&self) -> Self {
        Self { is_narrow: self.is_narrow, merges_groups: self.merges_groups, ..Self::default() }
    }
}

impl LaunchValues {
    /// Whether all of these hold for a `launch`.
    pub fn hold_for(&self, launch: &Self) -> bool {
        let holds = |own: Option<[u32; 3]>, found| own.is_none() || own == found;
        holds(self.global_size, launch.global_size)
            && holds(self.whole_groups, launch.whole_groups)
            && self.integers.iter().all(|integer| launch.integers.contains(integer))
    }

    /// Forgets those that do not.
    pub fn retain_for(&mut self, launch: &Self) {
        self.global_size.take_if(|size| Some(*size) != launch.global_size);
        self.whole_groups.take_if(|size| Some(*size) != launch.whole_groups);
        self.integers.retain(|integer| launch.integers.contains(integer));
    }
}
