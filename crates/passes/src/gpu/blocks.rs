//! How a range is laid over a GPU's blocks: what the code and the device that launches it agree on.

use oxcl_ir::{Groups, LaunchFacts};
use serde::{Deserialize, Serialize};

/// Arrays are indexed by the range's dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocks {
    /// Blocks are not the application's groups. They may overhang the range, and hold at most `SMALL_GROUP` threads.
    pub is_free: bool,
    /// `None` if the code takes any.
    pub size: Option<[u32; 3]>,
    /// If it takes any: whether the application's groups are likely to be a good choice.
    pub keeps_given: bool,
    /// The dimension along which a warp runs. It changes places with the first among a block's axes.
    pub lanes_along: u8,
    /// How many times its size a block covers.
    pub factors: [u32; 3],
    /// Work-groups in one block have copies of the local arguments.
    pub copies_local_arguments: bool,
    /// The dimension along which blocks can run from last to first. Launches that take turns at that start with the
    /// memory that the last one left in the cache.
    pub reversible: Option<u8>,
}

/// An `i32` parameter that follows the kernel's others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hidden {
    /// The distance between copies of the local arguments, in units of [`Hidden::LOCAL_UNIT`] bytes.
    LocalStride,
    /// The last block's index along the reversible dimension, to run backwards, or else 0.
    Reversal,
}

impl Hidden {
    pub const LOCAL_UNIT: u64 = 128;
}

impl Blocks {
    pub fn plain(facts: &LaunchFacts) -> Self {
        Self {
            is_free: matches!(facts.groups, Groups::Free { .. }),
            size: facts.local_size(),
            keeps_given: true,
            lanes_along: 0,
            factors: [1; 3],
            copies_local_arguments: false,
            reversible: None,
        }
    }

    /// The work-items that each thread runs.
    pub fn factor(&self) -> u32 {
        self.factors.iter().product()
    }

    pub fn hidden(&self) -> impl Iterator<Item = Hidden> + use<> {
        let stride = self.copies_local_arguments.then_some(Hidden::LocalStride);
        stride.into_iter().chain(self.reversible.map(|_| Hidden::Reversal))
    }

    /// From an array by dimension to one by the axes of a block, and back.
    pub fn by_axis<T>(&self, mut each: [T; 3]) -> [T; 3] {
        each.swap(0, self.lanes_along.into());
        each
    }

    /// How many blocks of a size cover so many work-items.
    pub fn grid(&self, items: [usize; 3], size: [usize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|at| items[at].div_ceil(size[at] * self.factors[at] as usize))
    }
}
