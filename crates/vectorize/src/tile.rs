//! How a work-group is covered by tiles of work-items that run at once.

use crate::costs::Costs;

/// Groups of the code's own choosing. The device picks their length, along the first dimension, and their height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Strips {
    pub dimensions: [u8; 3],
    /// The length and the height are multiples of these.
    pub columns: u16,
    pub rows: u16,
    /// These three are the most that a strip may have, with its length rounded up to [`MOST_LANES`].
    pub length: u16,
    pub height: u16,
    pub items: u16,
    /// Whether a large strip gains more than uneven ones lose.
    pub prefers_large: bool,
}

/// Plain rows, for code that takes groups of any size.
impl Default for Strips {
    fn default() -> Self {
        Self {
            dimensions: [0, 1, 2],
            columns: 1,
            rows: 1,
            length: 1024,
            height: 1,
            items: 1024,
            prefers_large: false,
        }
    }
}

impl Strips {
    /// What they need of a launch's `Fit`.
    pub fn low_zeros(self) -> [u8; 3] {
        [0, 1, 2].map(|dimension| {
            if dimension == self.dimensions[0] { self.columns.max(1).ilog2() as u8 } else { 0 }
        })
    }
}

/// Lanes are numbered row by row. The three axes of the group's grid are the local dimensions in the
/// order of `dimensions`; columns run along the first, and rows along the second.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub columns: u16,
    pub rows: u16,
    pub dimensions: [u8; 3],
    /// Whether the grid is instead one line of linear local ids, as sub-groups need.
    pub is_linear: bool,
    /// Whether the kernel's own vectors stay whole, rather than being split into scalars.
    pub is_packed: bool,
    /// The bits of the values that most of the work is on, at most 32.
    pub lane_bits: u32,
    pub local_size: [Option<u32>; 3],
    pub strips: Option<Strips>,
}

/// A mask must fit in a word.
pub const MOST_LANES: u16 = 64;

/// The most work-items in a group, which bounds the tiles when the size is unknown.
pub const MAX_ITEMS: u32 = 4096;

impl Tiling {
    /// Tiles of at most `width` lanes and `most_columns`, powers of two, with as few idle as may be.
    pub fn new(
        size: [u32; 3],
        dimensions: [u8; 3],
        [width, most_columns, native]: [u16; 3],
    ) -> Self {
        let [across, down, _] = dimensions.map(|dimension| size[usize::from(dimension)]);
        let fit = |length: u32, most: u16, least: u16| {
            let mut lanes = length.next_power_of_two().min(most.into());
            while lanes > least.into() && length.next_multiple_of(lanes) * 4 > length * 5 {
                lanes /= 2;
            }
            lanes as u16
        };
        let columns = fit(across, most_columns, native.max(2));
        let rows = fit(down, (width / columns).min(8), native / columns.min(native));
        Self { rows, dimensions, ..Self::row(size.map(Some), columns) }
    }

    pub fn strips(strips: Strips, columns: u16) -> Self {
        let Strips { dimensions, rows, height, .. } = strips;
        let mut local_size = [Some(1); 3];
        local_size[usize::from(dimensions[0])] = None;
        local_size[usize::from(dimensions[1])] = (height == rows).then_some(rows.into());
        Self { rows, dimensions, strips: Some(strips), ..Self::row(local_size, columns) }
    }

    /// Whether a tile may reach past its group along an axis.
    pub fn overhangs(&self, axis: usize) -> bool {
        let step = self.steps()[axis];
        step > 1
            && self.strips.is_none_or(|strips| axis == 0 && strips.columns == 1)
            && self.lengths()[axis].is_none_or(|length| length % step != 0)
    }

    pub fn row(local_size: [Option<u32>; 3], columns: u16) -> Self {
        Self {
            columns,
            rows: 1,
            dimensions: [0, 1, 2],
            is_linear: false,
            is_packed: false,
            lane_bits: 32,
            local_size,
            strips: None,
        }
    }

    pub fn linear(local_size: [Option<u32>; 3], width: u16) -> Self {
        Self { is_linear: true, ..Self::row(local_size, width) }
    }

    pub fn width(&self) -> u16 {
        self.columns * self.rows
    }

    /// The work-items whose usual values fill one register.
    pub fn run(&self, costs: &Costs) -> u16 {
        (8 * costs.vector_bytes / self.lane_bits) as u16
    }

    pub fn splits_vectors(&self) -> bool {
        self.width() > 1 && !self.is_packed
    }

    /// Whether groups are rows of any length, which the device makes long.
    pub fn has_long_rows(&self) -> bool {
        self.width() > 1 && !self.is_linear && self.lengths()[0].is_none()
    }

    /// How far a tile reaches along each axis.
    pub fn steps(&self) -> [u32; 3] {
        [self.columns.into(), self.rows.into(), 1]
    }

    /// The length of each axis, where it is known.
    pub fn lengths(&self) -> [Option<u32>; 3] {
        match self.is_linear {
            true => [self.local_size.into_iter().product(), Some(1), Some(1)],
            false => self.dimensions.map(|dimension| self.local_size[usize::from(dimension)]),
        }
    }

    /// The number of tiles along each axis, where it is known.
    pub fn counts(&self) -> [Option<u32>; 3] {
        [0, 1, 2].map(|axis| self.lengths()[axis].map(|length| length.div_ceil(self.steps()[axis])))
    }

    /// At least the number of tiles in a group.
    pub fn most_tiles(&self) -> u32 {
        let known = self
            .counts()
            .into_iter()
            .product::<Option<u32>>()
            .or(self.strips.map(|strips| u32::from(strips.items / self.width())));
        known.unwrap_or(if self.is_linear {
            MAX_ITEMS.div_ceil(self.columns.into())
        } else {
            MAX_ITEMS
        })
    }
}
