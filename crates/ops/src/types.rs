//! The types that builtin signatures mention. The IR shares the address spaces and opaque types.

use strum::{Display, EnumIter, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum AddressSpace {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, EnumIter)]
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
}

/// One overload of a builtin.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub name: Box<str>,
    pub params: Vec<Type>,
    pub result: Type,
}
