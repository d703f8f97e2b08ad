//! What surrounds a random kernel: its memory and its launches.

use super::ast::*;

/// An array that the kernel may reach by name. Those before [`Memory::Lookup`] are its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Memory {
    // Inputs.
    Words,
    Bytes,
    Shorts,
    Wides,
    Reals,
    Constants,
    // Each work-item has elements of its own in these.
    Planes,
    Triples,
    Quads,
    Rows,
    Octets,
    Halves,
    Longs,
    Results,
    // A launch may bind these to the memory of `Planes`. The kernel loads the last one's address from a buffer.
    Twin,
    Echo,
    Grains,
    Linked,
    // Only atomics touch these.
    Counters,
    Tickets,
    Bins,
    /// Each group has a share, for exchanges across barriers.
    Mailbox,
    Picture,
    Canvas,
    Pool,
    /// A constant at program scope.
    Lookup,
    Tile,
    Tally,
    /// Local memory in which each work-item has elements of its own.
    Pad,
}

impl Memory {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    pub const INPUT_LENGTH: usize = 8192;
    pub const LOOKUP_LENGTH: usize = 32;
    pub const RESULTS: usize = 8;
    pub const PICTURE_SIZE: [usize; 2] = [37, 11];
    pub const CANVAS_WIDTH: usize = 16;

    pub fn ty(self) -> Ty {
        match self {
            Self::Bytes | Self::Quads | Self::Octets | Self::Grains => Ty::UChar,
            Self::Picture | Self::Canvas => Ty::UChar,
            Self::Shorts => Ty::UShort,
            Self::Triples | Self::Halves | Self::Pool => Ty::Short,
            Self::Wides => Ty::Long,
            Self::Longs => Ty::ULong,
            Self::Reals => Ty::Float,
            _ => Ty::UInt,
        }
    }

    pub fn space(self) -> Space {
        match self {
            Self::Constants | Self::Lookup => Space::Constant,
            Self::Pool | Self::Tile | Self::Tally | Self::Pad => Space::Local,
            _ => Space::Global,
        }
    }

    /// Whether nothing ever writes its bytes.
    pub fn is_input(self) -> bool {
        self as usize <= Self::Constants as usize || matches!(self, Self::Picture | Self::Lookup)
    }

    pub fn is_argument(self) -> bool {
        (self as usize) < Self::Lookup as usize
    }

    pub fn length(self, room: &Room) -> usize {
        use Memory::*;
        match self {
            Words | Bytes | Shorts | Wides | Reals | Constants => Self::INPUT_LENGTH,
            Octets | Halves | Longs => room.items,
            Triples | Twin | Echo | Linked => 3 * room.items,
            Quads => 4 * room.items,
            Planes => 5 * room.items,
            Grains => 12 * room.items,
            Rows => room.row * room.items,
            Results => Self::RESULTS * room.items,
            Counters | Tickets => 4 * ATOMICS.len(),
            Bins => 16,
            Mailbox => room.groups * room.group_items,
            Picture => Self::PICTURE_SIZE[0] * Self::PICTURE_SIZE[1] * room.texel.bytes(),
            Canvas => room.items.next_multiple_of(Self::CANVAS_WIDTH) * room.texel.bytes(),
            Lookup => Self::LOOKUP_LENGTH,
            Pool | Tile => room.group_items,
            Tally => 4,
            Pad => 3 * room.group_items,
        }
    }
}

/// Each four of [`Memory::Counters`] and [`Memory::Tickets`] take one of these, so that the order does not matter.
pub const ATOMICS: [Binary; 5] = [Binary::Add, Binary::Xor, Binary::Min, Binary::Max, Binary::Or];

/// What the sizes of memory follow from. The counts are the greatest of any launch, and leave out idle work-items.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub items: usize,
    pub groups: usize,
    pub group_items: usize,
    /// The length of each work-item's row in [`Memory::Rows`].
    pub row: usize,
    pub texel: Texel,
}

/// The format of both images.
#[derive(Clone, Copy, Debug)]
pub struct Texel {
    pub channels: usize,
    pub ty: Ty,
}

impl Texel {
    pub fn bytes(self) -> usize {
        self.channels * self.ty.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Buffers,
    /// Shared virtual memory, with room for [`Binding::skip`].
    Shared,
    /// Host memory that ends where a page does, before one that may not be touched.
    PageEnds,
}

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: usize,
    pub offset: [usize; 3],
    /// Without the idle work-items.
    pub global: [usize; 3],
    pub local: [usize; 3],
    /// If not, the device chooses, and the kernel's results do not depend on the choice.
    pub is_local_given: bool,
    /// How much further the last dimension goes, with work-items that return at once. So a launch can be as large as
    /// some transformations want, and still be quick to evaluate.
    pub idle: usize,
}

impl Range {
    pub fn launched(&self) -> [usize; 3] {
        let mut global = self.global;
        global[self.dimensions - 1] += self.idle;
        global
    }

    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis]))
    }

    pub fn group_size(&self, group: [usize; 3]) -> [usize; 3] {
        [0, 1, 2]
            .map(|axis| self.local[axis].min(self.global[axis] - group[axis] * self.local[axis]))
    }

    pub fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.global[axis].is_multiple_of(self.local[axis]))
    }
}

/// An argument that points `skip` bytes into the memory of `owner`.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub argument: Memory,
    pub owner: Memory,
    pub skip: usize,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub range: Range,
    /// The kernel's scalar argument, which also seeds its struct arguments.
    pub argument: u32,
    /// The other arguments point to the start of their own memory.
    pub bindings: Vec<Binding>,
    /// Whether the sampler gives the border colour outside the image, and not the edge's.
    pub has_border: bool,
}

impl Launch {
    /// The most elements by which a launch misaligns a pointer.
    pub const SLACK: usize = 7;

    pub fn binding(&self, argument: Memory) -> Binding {
        let bound = self.bindings.iter().find(|binding| binding.argument == argument);
        bound.copied().unwrap_or(Binding { argument, owner: argument, skip: 0 })
    }

    /// The scalars that a variable starts with.
    pub fn initial(&self, id: usize, variable: &Variable) -> Vec<i128> {
        let mut rng = fastrand::Rng::with_seed(u64::from(self.argument) << 8 ^ id as u64);
        let parts = variable.shape.parts();
        let scalar = |index: usize| match variable.is_argument {
            true => element(&mut rng, variable.shape.part(index % parts)),
            false => 0,
        };
        (0..parts * variable.length.unwrap_or(1)).map(scalar).collect()
    }
}

fn element(rng: &mut fastrand::Rng, ty: Ty) -> i128 {
    match rng.u64(..) {
        bits if ty.is_float() => ty.round((bits % 8000) as f64 / 16.0 - 250.0),
        bits if bits >> 62 == 0 => (bits % 9).into(),
        bits => ty.wrap(bits.rotate_left(17).into()),
    }
}

impl Case {
    /// What a memory holds before the first launch.
    pub fn initial_bytes(&self, memory: Memory) -> Vec<u8> {
        let (ty, mut rng) = (memory.ty(), fastrand::Rng::with_seed(self.data_seed ^ memory as u64));
        let slack = if self.storage == Storage::Shared { Launch::SLACK } else { 0 };
        let mut bytes = vec![0; (memory.length(&self.room) + slack) * ty.bytes()];
        for place in bytes.chunks_mut(ty.bytes()) {
            ty.encode(element(&mut rng, ty), place);
        }
        bytes
    }
}
