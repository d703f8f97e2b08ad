//! The types of values, and their sizes in memory.

use crate::{AddressSpace, Opaque};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Void,
    Bool,
    I8,
    I16,
    I32,
    I64,
    /// `long long`. Its constants are zero-extended from 64 bits.
    I128,
    F16,
    F32,
    F64,
    Ptr(AddressSpace),
    /// As wide as a global pointer, and open to `Bitcast` from and to the integer of that width.
    Opaque(Opaque),
}

/// A scalar, which has one lane, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u16,
}

impl Type {
    pub const VOID: Self = Self::of(Scalar::Void);
    pub const BOOL: Self = Self::of(Scalar::Bool);
    pub const I8: Self = Self::of(Scalar::I8);
    pub const I16: Self = Self::of(Scalar::I16);
    pub const I32: Self = Self::of(Scalar::I32);
    pub const I64: Self = Self::of(Scalar::I64);
    pub const I128: Self = Self::of(Scalar::I128);
    pub const F16: Self = Self::of(Scalar::F16);
    pub const F32: Self = Self::of(Scalar::F32);
    pub const F64: Self = Self::of(Scalar::F64);

    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn ptr(space: AddressSpace) -> Self {
        Self::of(Scalar::Ptr(space))
    }

    pub const fn opaque(kind: Opaque) -> Self {
        Self::of(Scalar::Opaque(kind))
    }

    /// The integer type of 8, 16, 32, 64 or 128 bits.
    pub fn int(bits: u32) -> Self {
        match bits {
            8 => Self::I8,
            16 => Self::I16,
            32 => Self::I32,
            64 => Self::I64,
            128 => Self::I128,
            _ => panic!("no integer type has {bits} bits"),
        }
    }

    pub const fn with_lanes(self, lanes: u16) -> Self {
        Self { scalar: self.scalar, lanes }
    }

    pub const fn with_scalar(self, scalar: Scalar) -> Self {
        Self { scalar, lanes: self.lanes }
    }

    pub const fn element(self) -> Self {
        Self::of(self.scalar)
    }

    /// The type that holds it in memory, where there is no `bool`.
    pub const fn in_memory(self) -> Self {
        if self.is_bool() { self.with_scalar(Scalar::I32) } else { self }
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub const fn is_void(self) -> bool {
        matches!(self.scalar, Scalar::Void)
    }

    pub const fn is_bool(self) -> bool {
        matches!(self.scalar, Scalar::Bool)
    }

    /// Whether the lanes are integers, which `bool` is not.
    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 | Scalar::I128)
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64)
    }

    /// The address space, if the lanes are pointers.
    pub const fn space(self) -> Option<AddressSpace> {
        match self.scalar {
            Scalar::Ptr(space) => Some(space),
            _ => None,
        }
    }

    /// The bits in a lane of a number or `bool`; 0 for the types whose width depends on a [`DataLayout`].
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Bool => 1,
            Scalar::I8 => 8,
            Scalar::I16 | Scalar::F16 => 16,
            Scalar::I32 | Scalar::F32 => 32,
            Scalar::I64 | Scalar::F64 => 64,
            Scalar::I128 => 128,
            Scalar::Void | Scalar::Ptr(_) | Scalar::Opaque(_) => 0,
        }
    }

    /// Cuts `bits` down to one lane of this type, the form in which constants are kept.
    pub const fn truncate(self, bits: u64) -> u64 {
        match self.bits() {
            0 | 64.. => bits,
            width => bits & ((1 << width) - 1),
        }
    }

    /// Reads one lane's `bits` as a signed number.
    pub const fn sign_extend(self, bits: u64) -> i64 {
        match self.bits() {
            0 | 64.. => bits as i64,
            width => (bits as i64) << (64 - width) >> (64 - width),
        }
    }

    /// The bits of the float of this type that is nearest to `value`.
    pub fn float_to_bits(self, value: f64) -> u64 {
        match self.scalar {
            Scalar::F16 => half::f16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn float_from_bits(self, bits: u64) -> f64 {
        match self.scalar {
            Scalar::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Scalar::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

/// The size and alignment of an object, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub size: u64,
    pub align: u32,
}

/// How wide pointers are. All targets are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataLayout {
    /// Indexed by [`AddressSpace`].
    pub pointer_bytes: [u8; 5],
}

impl Default for DataLayout {
    fn default() -> Self {
        Self { pointer_bytes: [8; 5] }
    }
}

impl DataLayout {
    /// The integer as wide as a pointer into `space`.
    pub fn pointer_int(self, space: AddressSpace) -> Type {
        Type::int(u32::from(self.pointer_bytes[space as usize]) * 8)
    }

    /// `size_t`.
    pub fn size_type(self) -> Type {
        self.pointer_int(AddressSpace::Global)
    }

    /// The bytes that a load or store of `ty` touches.
    pub fn size_of(self, ty: Type) -> u64 {
        let lane = match ty.scalar {
            Scalar::Ptr(space) => self.pointer_bytes[space as usize].into(),
            Scalar::Opaque(_) => self.pointer_bytes[AddressSpace::Global as usize].into(),
            _ => ty.bits().div_ceil(8),
        };
        u64::from(lane) * u64::from(ty.lanes)
    }

    /// The size and alignment that OpenCL gives an object of `ty`: three lanes take the room of four.
    pub fn extent_of(self, ty: Type) -> Extent {
        let size = self.size_of(ty).next_power_of_two();
        Extent { size, align: size as u32 }
    }
}
