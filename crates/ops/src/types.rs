//! The types that builtin signatures mention. The IR shares the address spaces and opaque types.

use strum::{Display, EnumIter, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
pub enum ImageKind {
    #[strum(serialize = "image1d_t")]
    D1,
    #[strum(serialize = "image1d_array_t")]
    D1Array,
    #[strum(serialize = "image1d_buffer_t")]
    D1Buffer,
    #[strum(serialize = "image2d_t")]
    D2,
    #[strum(serialize = "image2d_array_t")]
    D2Array,
    #[strum(serialize = "image2d_depth_t")]
    D2Depth,
    #[strum(serialize = "image2d_array_depth_t")]
    D2ArrayDepth,
    #[strum(serialize = "image2d_msaa_t")]
    D2Msaa,
    #[strum(serialize = "image2d_array_msaa_t")]
    D2ArrayMsaa,
    #[strum(serialize = "image2d_msaa_depth_t")]
    D2MsaaDepth,
    #[strum(serialize = "image2d_array_msaa_depth_t")]
    D2ArrayMsaaDepth,
    #[strum(serialize = "image3d_t")]
    D3,
}

impl ImageKind {
    /// The axes that a texel lies on, not counting an array's layers.
    pub fn dimensions(self) -> u8 {
        match self {
            ImageKind::D1 | ImageKind::D1Array | ImageKind::D1Buffer => 1,
            ImageKind::D3 => 3,
            _ => 2,
        }
    }

    pub fn is_array(self) -> bool {
        use ImageKind::*;
        matches!(self, D1Array | D2Array | D2ArrayDepth | D2ArrayMsaa | D2ArrayMsaaDepth)
    }

    pub fn is_depth(self) -> bool {
        use ImageKind::*;
        matches!(self, D2Depth | D2ArrayDepth | D2MsaaDepth | D2ArrayMsaaDepth)
    }

    pub fn is_multisampled(self) -> bool {
        use ImageKind::*;
        matches!(self, D2Msaa | D2ArrayMsaa | D2MsaaDepth | D2ArrayMsaaDepth)
    }
}

/// A handle that programs pass around and never look into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    Image(ImageKind, Access),
    Sampler,
    Event,
    Pipe(Access),
    ReserveId,
    Queue,
    ClkEvent,
}

/// An arithmetic type of OpenCL C. `size_t` and its kin appear as the integer they stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Element {
    Bool,
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
}

impl Element {
    pub fn bits(self) -> u32 {
        match self {
            Element::Bool | Element::Char | Element::UChar => 8,
            Element::Short | Element::UShort | Element::Half => 16,
            Element::Int | Element::UInt | Element::Float => 32,
            Element::Long | Element::ULong | Element::Double => 64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Element::Half | Element::Float | Element::Double)
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Element::Char | Element::Short | Element::Int | Element::Long)
    }

    /// The narrowest integer that has `bits` bits, and `long` or `ulong` beyond that.
    pub fn integer(bits: u32, signed: bool) -> Self {
        let (with_sign, without) = match bits {
            ..=8 => (Element::Char, Element::UChar),
            9..=16 => (Element::Short, Element::UShort),
            17..=32 => (Element::Int, Element::UInt),
            _ => (Element::Long, Element::ULong),
        };
        if signed { with_sign } else { without }
    }

    /// The signed integer of the same size.
    pub fn signed(self) -> Self {
        Self::integer(self.bits(), true)
    }

    /// The unsigned integer of the same size.
    pub fn unsigned(self) -> Self {
        Self::integer(self.bits(), false)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    Void,
    Number(Element, u8),
    /// `atomic_int` and its kin.
    Atomic(Element),
    AtomicFlag,
    Opaque(Opaque),
    NdRange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub to: Pointee,
    pub space: AddressSpace,
    pub is_const: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// A scalar, with one lane, or a vector.
    Number(Element, u8),
    Pointer(Pointer),
    Opaque(Opaque),
    /// `ndrange_t`, which travels in the IR as any struct does.
    NdRange,
    /// A block that `enqueue_kernel` or a kernel query takes.
    Block,
}

impl Type {
    pub const fn scalar(element: Element) -> Self {
        Type::Number(element, 1)
    }

    /// An unqualified pointer.
    pub const fn pointer(to: Pointee, space: AddressSpace) -> Self {
        Type::Pointer(Pointer { to, space, is_const: false, is_volatile: false })
    }

    /// The element of a number, or of the number or atomic that a pointer points to.
    pub fn element(self) -> Option<Element> {
        match self {
            Type::Number(element, _)
            | Type::Pointer(Pointer {
                to: Pointee::Number(element, _) | Pointee::Atomic(element),
                ..
            }) => Some(element),
            _ => None,
        }
    }

    /// The lanes of a number, or of the number that a pointer points to. Anything else has one.
    pub fn lanes(self) -> u8 {
        match self {
            Type::Number(_, lanes)
            | Type::Pointer(Pointer { to: Pointee::Number(_, lanes), .. }) => lanes,
            _ => 1,
        }
    }

    /// Whether a value of this type is a `param` as it stands, or once its pointee gains qualifiers.
    pub fn fits(self, param: Type) -> bool {
        match (self, param) {
            (Type::Pointer(from), Type::Pointer(to)) => {
                (from.to, from.space) == (to.to, to.space)
                    && (to.is_const || !from.is_const)
                    && (to.is_volatile || !from.is_volatile)
            }
            _ => self == param,
        }
    }
}

/// One overload of a builtin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub name: Box<str>,
    pub params: Vec<Type>,
    pub result: Type,
}
