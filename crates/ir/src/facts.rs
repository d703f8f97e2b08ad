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
    /// Some buffer is so large for the range that each work-item is likely to loop through a long part of it.
    pub has_long_loops: bool,
    /// The pointers whose memory no other argument reaches.
    pub disjoint: ArgumentSet,
    /// The buffers of which each thread can have its own copy, if the kernel only adds to them.
    pub privatizable: ArgumentSet,
    /// The bits of sampler arguments, by index.
    pub samplers: SmallVec<[(u16, u32); 2]>,
    /// The first words of the descriptors of image arguments, by index.
    pub images: SmallVec<[(u16, [u32; 4]); 4]>,
    pub fit: Fit,
    pub values: LaunchValues,
    pub grid: GridFacts,
}

/// The most work-items of a group that leaves each all the registers that it can address, on a GPU.
pub const SMALL_GROUP: u32 = 256;

/// The facts that only GPUs ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GridFacts {
    /// Every global id is below `oxcl_abi::NARROW_LIMIT`, however large the buffers are.
    pub has_narrow_ids: bool,
    /// The range may take more blocks than one grid holds. With `Groups::Any` it always may.
    pub takes_several_grids: bool,
    /// No group is larger than [`SMALL_GROUP`].
    pub has_small_groups: bool,
    /// Every buffer starts at a multiple of 16 bytes.
    pub is_aligned: bool,
    /// The integer arguments that are multiples of 4.
    pub multiples: ArgumentSet,
    /// The images that the texture units can read.
    pub textures: ArgumentSet,
    /// The `constant` arguments that the device can copy to the constant bank before each launch.
    pub bankable: ArgumentSet,
    /// The most that local arguments take for each work-item.
    pub local_bytes_per_item: u32,
    pub spans: [Span; 3],
    /// These two steer the plan, which stays right if they are not.
    pub fill: Fill,
    /// The integer arguments that are large enough for a loop up to them to be long.
    pub long_bounds: ArgumentSet,
}

/// The length of one dimension of a range. Only `One` may be relied on.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Span {
    One,
    #[default]
    Short,
    /// Blocks that each take several times their size along it would waste little.
    Long,
}

/// How well a range fills a GPU. Each step has four times the work-items.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Fill {
    /// Too few to hide the latency of arithmetic.
    Sparse,
    /// Too few to hide that of memory.
    Partial,
    /// About as many as can run at once.
    #[default]
    Full,
    Ample,
    Abundant,
}

impl Fill {
    pub const ALL: [Self; 5] =
        [Self::Sparse, Self::Partial, Self::Full, Self::Ample, Self::Abundant];

    /// Of so many work-items for each compute unit.
    pub fn of(items: usize) -> Self {
        Self::ALL.into_iter().rfind(|fill| fill.least_items() <= items).unwrap_or(Self::Sparse)
    }

    pub fn least_items(self) -> usize {
        96 << (2 * self as usize)
    }
}

/// How the range fits the code and the arguments. It is often exact, and then the code needs no masks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fit {
    /// By dimension, the integer arguments that are greater than every global id, read as signed or as unsigned.
    pub above_ids: [ArgumentSet; 3],
    /// By dimension, the global size is a multiple of two to this power.
    pub low_zeros: [u8; 3],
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

    /// The most threads of a GPU's block, if their number is not known.
    pub fn largest_block(&self) -> u32 {
        let is_small = self.grid.has_small_groups || matches!(self.groups, Groups::Free { .. });
        if is_small { SMALL_GROUP } else { 4 * SMALL_GROUP }
    }

    /// Whether a `launch` has these facts, and perhaps a better fit.
    pub fn hold_for(&self, launch: &Self) -> bool {
        let fits = |axis: usize| {
            self.fit.above_ids[axis].0 & !launch.fit.above_ids[axis].0 == 0
                && self.fit.low_zeros[axis] <= launch.fit.low_zeros[axis]
        };
        (0..3).all(fits) && self.differ_only_in_fit(launch)
    }

    pub fn differ_only_in_fit(&self, other: &Self) -> bool {
        let Self {
            groups,
            merges_groups,
            has_no_offset,
            is_narrow,
            exceeds_caches,
            has_long_loops,
            disjoint,
            privatizable,
            samplers,
            images,
            fit: _,
            values,
            grid,
        } = self;
        (*groups, *merges_groups, *has_no_offset, *is_narrow, *exceeds_caches, *has_long_loops)
            == (
                other.groups,
                other.merges_groups,
                other.has_no_offset,
                other.is_narrow,
                other.exceeds_caches,
                other.has_long_loops,
            )
            && (*disjoint, *privatizable, *grid) == (other.disjoint, other.privatizable, other.grid)
            && (samplers, images, values) == (&other.samplers, &other.images, &other.values)
    }

    pub fn for_any_size(&self) -> Self {
        let groups = if let Groups::Of(_) = self.groups { Groups::Any } else { self.groups };
        Self { groups, fit: Fit::default(), values: LaunchValues::default(), ..self.clone() }
    }

    /// What is left for a kernel whose launches keep changing.
    pub fn least(&self) -> Self {
        let GridFacts { has_narrow_ids, has_small_groups, .. } = self.grid;
        let grid = GridFacts { has_narrow_ids, has_small_groups, ..GridFacts::default() };
        Self {
            is_narrow: self.is_narrow,
            merges_groups: self.merges_groups,
            grid,
            ..Self::default()
        }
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
