//! What in the IR corresponds to what in SPIR-V. The writer takes a table's first match.

pub mod forms;
pub mod table;

use oxcl_ir::{
    Access, AddressSpace, AtomicOp, BinaryOp, Cast, Fenced, Flags, ImageKind, Opaque, Ordering,
    Predicate, Query, Scope,
};
use oxcl_ops::{Element, Signature};
use spirv::{
    AccessQualifier, BuiltIn, Dim, FPFastMathMode, FPRoundingMode, MemorySemantics, Op,
    StorageClass,
};

/// Pairs of ours and SPIR-V's.
pub struct Pairs<A: 'static, B: 'static>(pub &'static [(A, B)]);

impl<A: Copy + PartialEq, B: Copy + PartialEq> Pairs<A, B> {
    pub fn ours(&self, theirs: B) -> Option<A> {
        self.0.iter().find(|pair| pair.1 == theirs).map(|pair| pair.0)
    }

    pub fn theirs(&self, ours: A) -> Option<B> {
        self.0.iter().find(|pair| pair.0 == ours).map(|pair| pair.1)
    }

    /// Like [`Pairs::theirs`], for what has to be written.
    pub fn find(&self, ours: A) -> crate::Result<B>
    where
        A: std::fmt::Debug,
    {
        self.theirs(ours).map_or_else(|| bail!("{ours:?} has no SPIR-V form"), Ok)
    }
}

pub const SPACES: Pairs<AddressSpace, StorageClass> = Pairs(&[
    (AddressSpace::Private, StorageClass::Function),
    (AddressSpace::Global, StorageClass::CrossWorkgroup),
    (AddressSpace::Constant, StorageClass::UniformConstant),
    (AddressSpace::Local, StorageClass::Workgroup),
    (AddressSpace::Generic, StorageClass::Generic),
]);

pub const ACCESSES: Pairs<Access, AccessQualifier> = Pairs(&[
    (Access::ReadOnly, AccessQualifier::ReadOnly),
    (Access::WriteOnly, AccessQualifier::WriteOnly),
    (Access::ReadWrite, AccessQualifier::ReadWrite),
]);

/// An image's dimensionality, and whether it has depth, layers and several samples.
pub const IMAGES: Pairs<ImageKind, (Dim, [u32; 3])> = Pairs(&[
    (ImageKind::D1, (Dim::Dim1D, [0, 0, 0])),
    (ImageKind::D1Array, (Dim::Dim1D, [0, 1, 0])),
    (ImageKind::D1Buffer, (Dim::DimBuffer, [0, 0, 0])),
    (ImageKind::D2, (Dim::Dim2D, [0, 0, 0])),
    (ImageKind::D2Array, (Dim::Dim2D, [0, 1, 0])),
    (ImageKind::D2Depth, (Dim::Dim2D, [1, 0, 0])),
    (ImageKind::D2ArrayDepth, (Dim::Dim2D, [1, 1, 0])),
    (ImageKind::D2Msaa, (Dim::Dim2D, [0, 0, 1])),
    (ImageKind::D2ArrayMsaa, (Dim::Dim2D, [0, 1, 1])),
    (ImageKind::D2MsaaDepth, (Dim::Dim2D, [1, 0, 1])),
    (ImageKind::D2ArrayMsaaDepth, (Dim::Dim2D, [1, 1, 1])),
    (ImageKind::D3, (Dim::Dim3D, [0, 0, 0])),
]);

/// The builtins that give each lane of an image's size.
pub fn size_queries(kind: ImageKind) -> impl Iterator<Item = &'static str> {
    let axes = ["get_image_width", "get_image_height", "get_image_depth"]
        .into_iter()
        .take(kind.dimensions().into());
    axes.chain(kind.is_array().then_some("get_image_array_size"))
}

/// The handles whose types have no operands.
pub const HANDLES: Pairs<Opaque, Op> = Pairs(&[
    (Opaque::Sampler, Op::TypeSampler),
    (Opaque::Event, Op::TypeEvent),
    (Opaque::ReserveId, Op::TypeReserveId),
    (Opaque::Queue, Op::TypeQueue),
    (Opaque::ClkEvent, Op::TypeDeviceEvent),
]);

pub mod sampler {
    use oxcl_abi::image::sampler::*;

    use super::Pairs;

    const ADDRESSING: Pairs<u32, u32> = Pairs(&[
        (ADDRESS_NONE, spirv::SamplerAddressingMode::None as u32),
        (ADDRESS_CLAMP_TO_EDGE, spirv::SamplerAddressingMode::ClampToEdge as u32),
        (ADDRESS_CLAMP, spirv::SamplerAddressingMode::Clamp as u32),
        (ADDRESS_REPEAT, spirv::SamplerAddressingMode::Repeat as u32),
        (ADDRESS_MIRRORED_REPEAT, spirv::SamplerAddressingMode::RepeatMirrored as u32),
    ]);

    /// From the operands of `OpConstantSampler`.
    pub fn bits([addressing, normalized, linear]: [u32; 3]) -> Option<u32> {
        let filter = if linear == 0 { FILTER_NEAREST } else { FILTER_LINEAR };
        Some(
            ADDRESSING.ours(addressing)?
                | if normalized == 0 { 0 } else { NORMALIZED_COORDS }
                | filter,
        )
    }

    pub fn operands(bits: u32) -> Option<[u32; 3]> {
        let has = |bit: u32| u32::from(bits & bit != 0);
        Some([ADDRESSING.theirs(bits & ADDRESS_MASK)?, has(NORMALIZED_COORDS), has(FILTER_LINEAR)])
    }
}

pub const BINARY: Pairs<BinaryOp, Op> = Pairs(&[
    (BinaryOp::Add, Op::IAdd),
    (BinaryOp::Sub, Op::ISub),
    (BinaryOp::Mul, Op::IMul),
    (BinaryOp::SDiv, Op::SDiv),
    (BinaryOp::UDiv, Op::UDiv),
    (BinaryOp::SRem, Op::SRem),
    (BinaryOp::URem, Op::UMod),
    (BinaryOp::And, Op::BitwiseAnd),
    (BinaryOp::Or, Op::BitwiseOr),
    (BinaryOp::Xor, Op::BitwiseXor),
    (BinaryOp::Shl, Op::ShiftLeftLogical),
    (BinaryOp::LShr, Op::ShiftRightLogical),
    (BinaryOp::AShr, Op::ShiftRightArithmetic),
    (BinaryOp::FAdd, Op::FAdd),
    (BinaryOp::FSub, Op::FSub),
    (BinaryOp::FMul, Op::FMul),
    (BinaryOp::FDiv, Op::FDiv),
]);

/// The operations on `bool`s.
pub const LOGICAL: Pairs<BinaryOp, Op> = Pairs(&[
    (BinaryOp::And, Op::LogicalAnd),
    (BinaryOp::Or, Op::LogicalOr),
    (BinaryOp::Xor, Op::LogicalNotEqual),
]);

pub const COMPARISONS: Pairs<Predicate, Op> = Pairs(&[
    (Predicate::Eq, Op::IEqual),
    (Predicate::Ne, Op::INotEqual),
    (Predicate::SLt, Op::SLessThan),
    (Predicate::SLe, Op::SLessThanEqual),
    (Predicate::SGt, Op::SGreaterThan),
    (Predicate::SGe, Op::SGreaterThanEqual),
    (Predicate::ULt, Op::ULessThan),
    (Predicate::ULe, Op::ULessThanEqual),
    (Predicate::UGt, Op::UGreaterThan),
    (Predicate::UGe, Op::UGreaterThanEqual),
    (Predicate::FEq, Op::FOrdEqual),
    (Predicate::FNe, Op::FUnordNotEqual),
    (Predicate::FLt, Op::FOrdLessThan),
    (Predicate::FLe, Op::FOrdLessThanEqual),
    (Predicate::FGt, Op::FOrdGreaterThan),
    (Predicate::FGe, Op::FOrdGreaterThanEqual),
    (Predicate::Ordered, Op::Ordered),
    (Predicate::Unordered, Op::Unordered),
    (Predicate::Eq, Op::LogicalEqual),
    (Predicate::Eq, Op::PtrEqual),
    (Predicate::Ne, Op::PtrNotEqual),
]);

/// The comparisons that hold where ours does not.
pub const OPPOSITES: Pairs<Predicate, Op> = Pairs(&[
    (Predicate::FGe, Op::FUnordLessThan),
    (Predicate::FGt, Op::FUnordLessThanEqual),
    (Predicate::FLe, Op::FUnordGreaterThan),
    (Predicate::FLt, Op::FUnordGreaterThanEqual),
]);

pub const CASTS: Pairs<Cast, Op> = Pairs(&[
    (Cast::ZExt, Op::UConvert),
    (Cast::SExt, Op::SConvert),
    (Cast::Trunc, Op::UConvert),
    (Cast::FpExt, Op::FConvert),
    (Cast::FpTrunc, Op::FConvert),
    (Cast::FpToSi, Op::ConvertFToS),
    (Cast::FpToUi, Op::ConvertFToU),
    (Cast::FpToSiSat, Op::ConvertFToS),
    (Cast::FpToUiSat, Op::ConvertFToU),
    (Cast::SiToFp, Op::ConvertSToF),
    (Cast::UiToFp, Op::ConvertUToF),
    (Cast::Bitcast, Op::Bitcast),
    (Cast::PtrToInt, Op::ConvertPtrToU),
    (Cast::IntToPtr, Op::ConvertUToPtr),
]);

/// What a number is, where the type does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
    Integer,
}

impl Class {
    pub fn of(element: Element) -> Self {
        match element {
            _ if element.is_float() => Self::Float,
            _ if element.is_signed() => Self::Signed,
            _ => Self::Unsigned,
        }
    }

    /// Whether a signature's first parameters have these classes.
    pub fn all_admit(classes: &[Self], signature: &Signature) -> bool {
        classes.iter().zip(&signature.params).all(|(&class, param)| {
            param.element().is_some_and(|element| {
                class == Self::of(element) || class == Self::Integer && !element.is_float()
            })
        })
    }
}

/// The instruction of a `convert_` builtin, by the classes of its argument and result.
pub const CONVERSIONS: Pairs<[Class; 2], Op> = Pairs(&[
    ([Class::Signed, Class::Signed], Op::SConvert),
    ([Class::Unsigned, Class::Unsigned], Op::UConvert),
    ([Class::Signed, Class::Unsigned], Op::SatConvertSToU),
    ([Class::Unsigned, Class::Signed], Op::SatConvertUToS),
    ([Class::Float, Class::Signed], Op::ConvertFToS),
    ([Class::Float, Class::Unsigned], Op::ConvertFToU),
    ([Class::Signed, Class::Float], Op::ConvertSToF),
    ([Class::Unsigned, Class::Float], Op::ConvertUToF),
    ([Class::Float, Class::Float], Op::FConvert),
]);

pub const ROUNDINGS: Pairs<&str, FPRoundingMode> = Pairs(&[
    ("_rte", FPRoundingMode::RTE),
    ("_rtz", FPRoundingMode::RTZ),
    ("_rtp", FPRoundingMode::RTP),
    ("_rtn", FPRoundingMode::RTN),
]);

pub const FAST_MATH: Pairs<Flags, FPFastMathMode> = Pairs(&[
    (Flags::NO_NAN, FPFastMathMode::NOT_NAN),
    (Flags::NO_INF, FPFastMathMode::NOT_INF),
    (Flags::NO_SIGNED_ZERO, FPFastMathMode::NSZ),
    (
        Flags::NO_NAN.union(Flags::NO_INF).union(Flags::NO_SIGNED_ZERO).union(Flags::REASSOCIATE),
        FPFastMathMode::FAST,
    ),
]);

pub const ATOMICS: Pairs<AtomicOp, Op> = Pairs(&[
    (AtomicOp::Load, Op::AtomicLoad),
    (AtomicOp::Store, Op::AtomicStore),
    (AtomicOp::Exchange, Op::AtomicExchange),
    (AtomicOp::CompareExchange, Op::AtomicCompareExchange),
    (AtomicOp::Add, Op::AtomicIAdd),
    (AtomicOp::Sub, Op::AtomicISub),
    (AtomicOp::And, Op::AtomicAnd),
    (AtomicOp::Or, Op::AtomicOr),
    (AtomicOp::Xor, Op::AtomicXor),
    (AtomicOp::SMin, Op::AtomicSMin),
    (AtomicOp::SMax, Op::AtomicSMax),
    (AtomicOp::UMin, Op::AtomicUMin),
    (AtomicOp::UMax, Op::AtomicUMax),
    (AtomicOp::FAdd, Op::AtomicFAddEXT),
    (AtomicOp::FMin, Op::AtomicFMinEXT),
    (AtomicOp::FMax, Op::AtomicFMaxEXT),
    (AtomicOp::CompareExchange, Op::AtomicCompareExchangeWeak),
    (AtomicOp::Add, Op::AtomicIIncrement),
    (AtomicOp::Sub, Op::AtomicIDecrement),
    (AtomicOp::Exchange, Op::AtomicFlagTestAndSet),
    (AtomicOp::Store, Op::AtomicFlagClear),
]);

pub const SCOPES: Pairs<Scope, u32> = Pairs(&[
    (Scope::WorkItem, spirv::Scope::Invocation as u32),
    (Scope::SubGroup, spirv::Scope::Subgroup as u32),
    (Scope::WorkGroup, spirv::Scope::Workgroup as u32),
    (Scope::Device, spirv::Scope::Device as u32),
    (Scope::System, spirv::Scope::CrossDevice as u32),
]);

/// From the strongest down.
pub const ORDERINGS: Pairs<Ordering, MemorySemantics> = Pairs(&[
    (Ordering::SeqCst, MemorySemantics::SEQUENTIALLY_CONSISTENT),
    (Ordering::AcqRel, MemorySemantics::ACQUIRE_RELEASE),
    (Ordering::AcqRel, MemorySemantics::ACQUIRE.union(MemorySemantics::RELEASE)),
    (Ordering::Acquire, MemorySemantics::ACQUIRE),
    (Ordering::Release, MemorySemantics::RELEASE),
    (Ordering::Relaxed, MemorySemantics::RELAXED),
]);

pub const FENCED: Pairs<Fenced, MemorySemantics> = Pairs(&[
    (Fenced::LOCAL, MemorySemantics::WORKGROUP_MEMORY),
    (Fenced::GLOBAL, MemorySemantics::CROSS_WORKGROUP_MEMORY),
    (Fenced::IMAGE, MemorySemantics::IMAGE_MEMORY),
]);

/// Where the value of a built-in variable comes from.
#[derive(Clone, Copy)]
pub enum Input {
    /// Three lanes of `size_t`.
    Dimensions(fn(u8) -> Query),
    Query(Query),
    Builtin(&'static str),
}

pub const INPUTS: &[(Input, BuiltIn)] = &[
    (Input::Dimensions(Query::GlobalId), BuiltIn::GlobalInvocationId),
    (Input::Dimensions(Query::LocalId), BuiltIn::LocalInvocationId),
    (Input::Dimensions(Query::GroupId), BuiltIn::WorkgroupId),
    (Input::Dimensions(Query::GlobalSize), BuiltIn::GlobalSize),
    (Input::Dimensions(Query::LocalSize), BuiltIn::WorkgroupSize),
    (Input::Dimensions(Query::EnqueuedLocalSize), BuiltIn::EnqueuedWorkgroupSize),
    (Input::Dimensions(Query::NumGroups), BuiltIn::NumWorkgroups),
    (Input::Dimensions(Query::GlobalOffset), BuiltIn::GlobalOffset),
    (Input::Query(Query::WorkDim), BuiltIn::WorkDim),
    (Input::Query(Query::MaxSubGroupSize), BuiltIn::SubgroupMaxSize),
    (Input::Query(Query::SubGroupId), BuiltIn::SubgroupId),
    (Input::Query(Query::SubGroupLocalId), BuiltIn::SubgroupLocalInvocationId),
    (Input::Builtin("get_global_linear_id"), BuiltIn::GlobalLinearId),
    (Input::Builtin("get_local_linear_id"), BuiltIn::LocalInvocationIndex),
    (Input::Builtin("get_sub_group_size"), BuiltIn::SubgroupSize),
    (Input::Builtin("get_num_sub_groups"), BuiltIn::NumSubgroups),
    (Input::Builtin("get_enqueued_num_sub_groups"), BuiltIn::NumEnqueuedSubgroups),
    (Input::Builtin("get_sub_group_eq_mask"), BuiltIn::SubgroupEqMask),
    (Input::Builtin("get_sub_group_ge_mask"), BuiltIn::SubgroupGeMask),
    (Input::Builtin("get_sub_group_gt_mask"), BuiltIn::SubgroupGtMask),
    (Input::Builtin("get_sub_group_le_mask"), BuiltIn::SubgroupLeMask),
    (Input::Builtin("get_sub_group_lt_mask"), BuiltIn::SubgroupLtMask),
];

/// The types of `vec_type_hint`, in the order that SPIR-V numbers them.
pub const HINT_ELEMENTS: [Element; 7] = [
    Element::Char,
    Element::Short,
    Element::Int,
    Element::Long,
    Element::Half,
    Element::Float,
    Element::Double,
];

/// How the Khronos translator keeps argument information: strings of this prefix, the kernel's name, a
/// dot, and an entry with a comma for each parameter.
pub const ARGUMENT_TYPES: &str = "kernel_arg_type.";
pub const ARGUMENT_QUALIFIERS: &str = "kernel_arg_type_qual.";

/// The builtin type of a number. SPIR-V's integers are `signed` only by the operation.
pub fn number_type(ty: oxcl_ir::Type, signed: bool) -> Option<oxcl_ops::Type> {
    let element = match ty.scalar {
        oxcl_ir::Scalar::F16 => Element::Half,
        oxcl_ir::Scalar::F32 => Element::Float,
        oxcl_ir::Scalar::F64 => Element::Double,
        _ if ty.is_int() && ty.bits() <= 64 => Element::integer(ty.bits(), signed),
        _ => return None,
    };
    Some(oxcl_ops::Type::Number(element, ty.lanes.try_into().ok()?))
}

/// The IR's type for a builtin's type that is one value.
pub fn carrier(ty: oxcl_ops::Type) -> oxcl_ir::Type {
    oxcl_ir::Type::carrying(ty).next().unwrap_or(oxcl_ir::Type::VOID)
}
