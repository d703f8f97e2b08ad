//! Images in linear memory. An image handle is the address of a [`Descriptor`].

use half::f16;
use strum::{EnumIter, FromRepr, IntoEnumIterator};

use crate::NARROW_LIMIT;

/// A sampler is these bits, which are the values of the `CLK_` macros and of `sampler_t` constants.
pub mod sampler {
    pub const NORMALIZED_COORDS: u32 = 1;
    pub const ADDRESS_MASK: u32 = 0xe;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;
    /// Blends two mip levels. Only a sampler made by the host can ask for it.
    pub const MIP_FILTER_LINEAR: u32 = 0x40;
    /// The byte at this shift is the least level of detail, in sixteenths.
    pub const LEAST_LEVEL_SHIFT: u32 = 8;
    /// The byte at this shift is the complement of the greatest, so that zero sets no bound.
    pub const GREATEST_LEVEL_SHIFT: u32 = 16;

    /// The bits for a sampler's bounds on the level of detail.
    pub fn level_bounds(least: f32, greatest: f32) -> u32 {
        let sixteenths = |level: f32| (level * 16.0).round() as u8;
        u32::from(sixteenths(least)) << LEAST_LEVEL_SHIFT
            | u32::from(!sixteenths(greatest)) << GREATEST_LEVEL_SHIFT
    }
}

/// The discriminants are the API's `cl_channel_order` values, which `CLK_R` and its kin share.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, FromRepr)]
pub enum Order {
    R = 0x10b0,
    A = 0x10b1,
    Rg = 0x10b2,
    Ra = 0x10b3,
    Rgba = 0x10b5,
    Bgra = 0x10b6,
    Argb = 0x10b7,
    Intensity = 0x10b8,
    Luminance = 0x10b9,
    Depth = 0x10bd,
    Srgba = 0x10c1,
    Sbgra = 0x10c2,
    Abgr = 0x10c3,
}

impl Order {
    /// For each channel in memory, the component of an `(r, g, b, a)` colour that it stores.
    pub fn components(self) -> &'static [usize] {
        match self {
            Self::R | Self::Intensity | Self::Luminance | Self::Depth => &[0],
            Self::A => &[3],
            Self::Rg => &[0, 1],
            Self::Ra => &[0, 3],
            Self::Rgba | Self::Srgba => &[0, 1, 2, 3],
            Self::Bgra | Self::Sbgra => &[2, 1, 0, 3],
            Self::Argb => &[3, 0, 1, 2],
            Self::Abgr => &[3, 2, 1, 0],
        }
    }

    pub fn is_srgb(self) -> bool {
        matches!(self, Self::Srgba | Self::Sbgra)
    }
}

/// The discriminants are the API's `cl_channel_type` values, which `CLK_FLOAT` and its kin share.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, FromRepr)]
pub enum Channel {
    SnormInt8 = 0x10d0,
    SnormInt16 = 0x10d1,
    UnormInt8 = 0x10d2,
    UnormInt16 = 0x10d3,
    SignedInt8 = 0x10d7,
    SignedInt16 = 0x10d8,
    SignedInt32 = 0x10d9,
    UnsignedInt8 = 0x10da,
    UnsignedInt16 = 0x10db,
    UnsignedInt32 = 0x10dc,
    HalfFloat = 0x10dd,
    Float = 0x10de,
}

impl Channel {
    pub fn size(self) -> usize {
        match self {
            Self::SnormInt8 | Self::UnormInt8 | Self::SignedInt8 | Self::UnsignedInt8 => 1,
            Self::SignedInt32 | Self::UnsignedInt32 | Self::Float => 4,
            _ => 2,
        }
    }

    /// Whether kernels read the channel as an integer, not as a floating-point value.
    pub fn is_integer(self) -> bool {
        (Self::SignedInt8 as u32..=Self::UnsignedInt32 as u32).contains(&(self as u32))
    }

    /// Converts the bits of a `float`, `int` or `uint` component to the channel's bits.
    fn encode(self, bits: u32) -> u32 {
        let value = f32::from_bits(bits);
        let unsigned_max = u32::MAX >> (32 - 8 * self.size());
        let signed_max = (unsigned_max / 2).cast_signed();
        match self {
            Self::SnormInt8 | Self::SnormInt16 => {
                let scaled = (value * signed_max as f32).round_ties_even() as i32;
                scaled.clamp(-signed_max - 1, signed_max).cast_unsigned()
            }
            Self::UnormInt8 | Self::UnormInt16 => {
                ((value * unsigned_max as f32).round_ties_even() as u32).min(unsigned_max)
            }
            Self::SignedInt8 | Self::SignedInt16 | Self::SignedInt32 => {
                bits.cast_signed().clamp(-signed_max - 1, signed_max).cast_unsigned()
            }
            Self::UnsignedInt8 | Self::UnsignedInt16 | Self::UnsignedInt32 => {
                bits.min(unsigned_max)
            }
            Self::HalfFloat => f16::from_f32(value).to_bits().into(),
            Self::Float => bits,
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub order: Order,
    pub channel: Channel,
}

impl Format {
    /// The format with these API values, if the image builtins can read it.
    pub fn from_api(order: u32, channel: u32) -> Option<Self> {
        let format =
            Self { order: Order::from_repr(order)?, channel: Channel::from_repr(channel)? };
        format.is_valid().then_some(format)
    }

    /// Every format that the image builtins can read and write.
    pub fn all() -> impl Iterator<Item = Self> {
        Order::iter()
            .flat_map(|order| Channel::iter().map(move |channel| Self { order, channel }))
            .filter(|format| format.is_valid())
    }

    fn is_valid(self) -> bool {
        match self.order {
            Order::Bgra | Order::Argb | Order::Abgr => self.channel.size() == 1,
            Order::Intensity | Order::Luminance => !self.channel.is_integer(),
            Order::Depth => matches!(self.channel, Channel::UnormInt16 | Channel::Float),
            Order::Srgba | Order::Sbgra => self.channel == Channel::UnormInt8,
            Order::R | Order::A | Order::Rg | Order::Ra | Order::Rgba => true,
        }
    }

    pub fn texel_size(self) -> usize {
        self.order.components().len() * self.channel.size()
    }

    /// The texel for a fill colour, given as the bits of four `float`, `int` or `uint` components.
    pub fn encode(self, color: [u32; 4]) -> Vec<u8> {
        let channel_bytes = |&component: &usize| {
            let mut bits = color[component];
            if self.order.is_srgb() && component != 3 {
                bits = linear_to_srgb(f32::from_bits(bits)).to_bits();
            }
            self.channel.encode(bits).to_le_bytes().into_iter().take(self.channel.size())
        };
        self.order.components().iter().flat_map(channel_bytes).collect()
    }
}

fn linear_to_srgb(linear: f32) -> f32 {
    if linear < 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// Enough for a side of 32,768 texels.
pub const MAX_LEVELS: usize = 16;

/// Where one mip level lies. Its sides are the image's, halved once per level and at least 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// Bytes from [`Descriptor::data`].
    pub offset: u64,
    pub row_pitch: u64,
    /// Bytes between the slices of a 3D image, or the layers of a 1D or 2D array.
    pub slice_pitch: u64,
}

/// The start of a [`Descriptor`]: all that code may be specialised on.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub format: Format,
    pub texel_size: u32,
    /// 1 if a texel's offset may need more than 31 bits.
    pub is_wide: u32,
}

impl Encoding {
    pub fn from_words([order, channel, texel_size, is_wide]: [u32; 4]) -> Option<Self> {
        let format =
            Format { order: Order::from_repr(order)?, channel: Channel::from_repr(channel)? };
        Some(Self { format, texel_size, is_wide })
    }

    pub fn to_words(&self) -> [u32; 4] {
        [self.format.order as u32, self.format.channel as u32, self.texel_size, self.is_wide]
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub encoding: Encoding,
    /// The device address of the first texel.
    pub data: u64,
    /// Width, height and depth, with 1 for those that the image lacks.
    pub size: [u32; 3],
    /// 1 unless the image is an array.
    pub layers: u32,
    /// At least 1.
    pub level_count: u64,
    /// The bytes that all levels span.
    pub byte_size: u64,
    pub levels: [Level; MAX_LEVELS],
}

impl Descriptor {
    /// Describes an image of `byte_size` bytes, whose `levels` number from 1 to [`MAX_LEVELS`].
    pub fn new(
        format: Format,
        data: u64,
        byte_size: u64,
        size: [u32; 3],
        layers: u32,
        levels: &[Level],
    ) -> Self {
        let texel_size = format.texel_size() as u32;
        Self {
            encoding: Encoding { format, texel_size, is_wide: (byte_size >= NARROW_LIMIT).into() },
            data,
            size,
            layers,
            byte_size,
            level_count: levels.len().min(MAX_LEVELS) as u64,
            levels: std::array::from_fn(|level| levels.get(level).copied().unwrap_or_default()),
        }
    }

    pub fn memory(&self) -> std::ops::Range<u64> {
        self.data..self.data + self.byte_size
    }

    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: the struct is `repr(C)` and made of integers with no padding between them.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), size_of::<Self>()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(order: Order, channel: Channel, color: [f32; 4]) -> Vec<u8> {
        Format { order, channel }.encode(color.map(f32::to_bits))
    }

    #[test]
    fn the_descriptor_has_no_padding() {
        assert_eq!(size_of::<Descriptor>(), 16 + 8 + 12 + 4 + 8 + 8 + 24 * MAX_LEVELS);
    }

    #[test]
    fn fill_colours_are_ordered_rounded_and_saturated() {
        let color = [0.5, 2.0, -1.0, f32::NAN];
        assert_eq!(encode(Order::Bgra, Channel::UnormInt8, color), [0, 255, 128, 0]);
        assert_eq!(encode(Order::Rgba, Channel::SnormInt8, color), [64, 127, 0x81, 0]);
        assert_eq!(encode(Order::Srgba, Channel::UnormInt8, [0.5; 4]), [188, 188, 188, 128]);
        assert_eq!(encode(Order::R, Channel::HalfFloat, color), [0, 0x38]);
        let signed = Format { order: Order::Ra, channel: Channel::SignedInt8 };
        assert_eq!(signed.encode([(-300_i32).cast_unsigned(), 0, 0, 300]), [0x80, 0x7f]);
    }
}
