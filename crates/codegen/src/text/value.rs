//! LLVM's types and operands, which print in its syntax.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Int(u32),
    Half,
    Float,
    Double,
    /// With LLVM's number for the address space.
    Ptr(u32),
}

/// A scalar, which has one lane, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub kind: Kind,
    pub lanes: u16,
}

impl Ty {
    pub const VOID: Self = Self::of(Kind::Void);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::of(Kind::Half);
    pub const F32: Self = Self::of(Kind::Float);
    pub const F64: Self = Self::of(Kind::Double);

    pub const fn of(kind: Kind) -> Self {
        Self { kind, lanes: 1 }
    }

    pub const fn int(bits: u32) -> Self {
        Self::of(Kind::Int(bits))
    }

    pub const fn ptr(space: u32) -> Self {
        Self::of(Kind::Ptr(space))
    }

    pub const fn with_lanes(self, lanes: u16) -> Self {
        Self { lanes, ..self }
    }

    pub const fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub const fn element(self) -> Self {
        self.with_lanes(1)
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The bits in a lane of a number; 0 for a pointer.
    pub const fn bits(self) -> u32 {
        match self.kind {
            Kind::Int(bits) => bits,
            Kind::Half => 16,
            Kind::Float => 32,
            Kind::Double => 64,
            Kind::Void | Kind::Ptr(_) => 0,
        }
    }

    /// The constant with these bits in every lane.
    pub const fn constant(self, bits: u64) -> Val {
        let bits = match self.bits() {
            0 | 64.. => bits,
            width => bits & ((1 << width) - 1),
        };
        Val { ty: self, name: Name::Bits(bits) }
    }

    /// A constant of `float` or `double` lanes.
    pub fn float(self, value: f64) -> Val {
        self.constant(if self.kind == Kind::Float {
            (value as f32).to_bits().into()
        } else {
            value.to_bits()
        })
    }

    pub const fn undef(self) -> Val {
        Val { ty: self, name: Name::Undef }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if self.is_vector() {
            return write!(out, "<{} x {}>", self.lanes, self.element());
        }
        match self.kind {
            Kind::Void => out.write_str("void"),
            Kind::Int(bits) => write!(out, "i{bits}"),
            Kind::Half => out.write_str("half"),
            Kind::Float => out.write_str("float"),
            Kind::Double => out.write_str("double"),
            Kind::Ptr(0) => out.write_str("ptr"),
            Kind::Ptr(space) => write!(out, "ptr addrspace({space})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    Local(u32),
    Global(u32),
    Bits(u64),
    Undef,
}

/// An operand. It prints with its type, and [`Val::bare`] without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Val {
    pub ty: Ty,
    name: Name,
}

impl Val {
    pub const VOID: Self = Ty::VOID.undef();

    pub(crate) fn local(ty: Ty, number: u32) -> Self {
        Self { ty, name: Name::Local(number) }
    }

    pub(crate) fn global(ty: Ty, number: u32) -> Self {
        Self { ty, name: Name::Global(number) }
    }

    /// The bits of a constant that is the same in every lane.
    pub fn as_bits(self) -> Option<u64> {
        if let Name::Bits(bits) = self.name { Some(bits) } else { None }
    }

    /// The same constant or undefined value in another number of lanes.
    pub(crate) fn constant_splat(self, lanes: u16) -> Option<Self> {
        matches!(self.name, Name::Bits(_) | Name::Undef)
            .then_some(Self { ty: self.ty.with_lanes(lanes), ..self })
    }

    pub fn bare(self) -> impl Display {
        fmt::from_fn(move |out| match (self.name, self.ty.kind) {
            (Name::Local(number), _) => write!(out, "%v{number}"),
            (Name::Global(number), _) => write!(out, "@__oxcl_g{number}"),
            // Not poison, which would spread from a lane that is off through the masks that hide it.
            (Name::Undef, _) => out.write_str("undef"),
            (Name::Bits(0), _) if self.ty.is_vector() => out.write_str("zeroinitializer"),
            (Name::Bits(bits), _) if self.ty.is_vector() => {
                write!(out, "splat ({})", self.ty.element().constant(bits))
            }
            (Name::Bits(0), Kind::Ptr(_)) => out.write_str("null"),
            (Name::Bits(bits), Kind::Ptr(_)) => write!(out, "inttoptr (i64 {bits} to {})", self.ty),
            (Name::Bits(bits), Kind::Half) => write!(out, "0xH{bits:04X}"),
            (Name::Bits(bits), Kind::Float) => write!(out, "0x{:016X}", widen_float(bits as u32)),
            (Name::Bits(bits), Kind::Double) => write!(out, "0x{bits:016X}"),
            (Name::Bits(bits), _) => write!(out, "{bits}"),
        })
    }
}

impl Display for Val {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.bare())
    }
}

/// LLVM spells a float as the double of the same value. The processor's conversion would quieten a signalling
/// NaN, and would flush a subnormal if the application has asked for that.
fn widen_float(bits: u32) -> u64 {
    let (sign, exponent, fraction) =
        (u64::from(bits >> 31), u64::from(bits >> 23 & 0xff), u64::from(bits & 0x7f_ffff));
    let magnitude = match exponent {
        0 => (fraction as f64 * 2f64.powi(-149)).to_bits(),
        0xff => 0x7ff << 52 | fraction << 29,
        _ => (exponent + 1023 - 127) << 52 | fraction << 29,
    };
    sign << 63 | magnitude
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_widen_exactly() {
        for value in [0.0, -0.0, 1.5, f32::MIN_POSITIVE, 1e-45, -3e-40, f32::MAX, f32::NEG_INFINITY]
        {
            assert_eq!(widen_float(f32::to_bits(value)), f64::from(value).to_bits(), "{value}");
        }
        assert_eq!(widen_float(0x7f80_0001), 0x7ff0_0000_2000_0000);
    }
}
