//! The operations. Each variant's comment lists its operands in order.

use std::sync::Arc;

use strum::{Display, EnumString};

use crate::{AddressSpace, FunctionId, GlobalId, Signature, Slot, Type};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Const),
    /// A parameter of the block that lists it.
    Param,
    /// `a, b`
    Binary(BinaryOp),
    /// `a, b`, giving a `bool` for each lane.
    Compare(Predicate),
    /// `condition, if_true, if_false`. The condition is one `bool`, or one for each lane.
    Select,
    /// `value`. Only `Bitcast` may change the number of lanes.
    Cast(Cast),
    Intrinsic(Intrinsic),
    /// `pointer, bytes`. The offset is a signed integer as wide as the pointer. If the result is a
    /// vector, either operand may be a scalar.
    PtrAdd,
    /// `pointer`, a generic one that is not null: whether it points into global, local or private memory.
    InSpace(AddressSpace),

    /// `scalar`, copied to every lane.
    Splat,
    /// `scalar...`, one for each lane.
    Build,
    /// `vector, index`. The index is any integer; out of range, the result is unspecified.
    Extract,
    /// `vector, scalar, index`
    Insert,
    /// `a, b`, vectors of one type. Each lane of the result names a lane of the two, counted through.
    Shuffle(Arc<[u16]>),
    /// `vector`, its lanes combined in any order by an integer or `bool` operation.
    Reduce(BinaryOp),
    /// `low, high, indices`, all of `i32`s, with a power of two in the first two. Each lane is the one of theirs that
    /// its index names, modulo their number. Only for CPUs.
    Permute,
    /// `mask` of at most 64 `bool`s, as an `i64` with lane 0 in the lowest bit.
    MaskToBits,

    /// `pointer`
    Load {
        align: u32,
    },
    /// `pointer, value`
    Store {
        align: u32,
    },
    /// `pointer, mask`. Lanes that are off touch no memory and are unspecified.
    MaskedLoad {
        align: u32,
    },
    /// `pointer, value, mask`
    MaskedStore {
        align: u32,
    },
    /// `base, indices, mask`. A lane that is on reads at `base + index * scale`; indices are signed,
    /// `i32` or `i64`. Lanes that are off are unspecified.
    Gather {
        scale: u32,
    },
    /// `base, indices, value, mask`. Where lanes collide the highest wins.
    Scatter {
        scale: u32,
    },
    /// `pointer`, which may be any address: a hint that what lies there will soon be wanted. Only for CPUs.
    Prefetch,
    /// `target, source, bytes`. The two are disjoint or the same, and both have the alignment.
    MemCopy {
        align: u32,
    },
    /// `target, byte, bytes`
    MemSet {
        align: u32,
    },
    /// `pointer`, then what the [`AtomicOp`] takes. All but `Store` give the old value.
    Atomic(AtomicOp, Ordering, Scope),
    Fence(Ordering, Scope, Fenced),
    /// Waits for the whole work-group or sub-group (`among`), and orders memory as far as `visible`.
    Barrier {
        among: Scope,
        visible: Scope,
        fenced: Fenced,
    },
    /// Lets the other sub-groups of the work-group run for a while. Only for CPUs.
    Yield,

    Query(Query),
    /// Convergent: it involves the work-items of the sub-group that reach it together. Where they can drift apart, a
    /// last operand may name those to wait for, as an `i32` with a bit for each.
    SubGroup(SubGroupOp),
    /// The callee's arguments, then any variadic ones.
    Call(FunctionId),
    /// `function`, a [`Const::Function`] at heart, then its arguments.
    CallIndirect,
    /// An OpenCL builtin that no target has been chosen for yet, with its arguments.
    Builtin(Arc<Signature>),
    /// A target's own instruction. With one output it is that value; with more it is `void`, and
    /// `Output` picks each.
    Native(Arc<Native>),
    /// `native`
    Output(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    /// A number or `bool` with these bits, zero-extended, in every lane.
    Bits(u64),
    /// A vector whose lanes differ.
    Lanes(Arc<[u64]>),
    /// The null pointer or handle.
    Null,
    /// An unspecified value.
    Undef,
    /// The private address of a slot.
    Slot(Slot),
    Global(GlobalId),
    /// A function as a value, typed as a private pointer.
    Function(FunctionId),
}

/// `And`, `Or` and `Xor` also take `bool`s. Division by zero or with overflow, and a shift by the
/// width or more, give unspecified results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    SDiv,
    UDiv,
    SRem,
    URem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }

    pub fn commutes(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul)
    }
}

/// The integer ones also compare pointers, and `Eq` and `Ne` compare `bool`s and handles.
/// Of the float ones, `FNe` and `Unordered` hold when an operand is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Predicate {
    Eq,
    Ne,
    SLt,
    SLe,
    SGt,
    SGe,
    ULt,
    ULe,
    UGt,
    UGe,
    FEq,
    FNe,
    FLt,
    FLe,
    FGt,
    FGe,
    Ordered,
    Unordered,
}

impl Predicate {
    pub fn is_float(self) -> bool {
        use Predicate::*;
        matches!(self, FEq | FNe | FLt | FLe | FGt | FGe | Ordered | Unordered)
    }

    /// The predicate that gives the same answer for exchanged operands.
    pub fn swapped(self) -> Self {
        use Predicate::*;
        let pairs = [(SLt, SGt), (SLe, SGe), (ULt, UGt), (ULe, UGe), (FLt, FGt), (FLe, FGe)];
        self.partner(&pairs).unwrap_or(self)
    }

    /// The predicate that always gives the opposite answer, if there is one.
    pub fn negated(self) -> Option<Self> {
        use Predicate::*;
        self.partner(&[
            (Eq, Ne),
            (SLt, SGe),
            (SLe, SGt),
            (ULt, UGe),
            (ULe, UGt),
            (FEq, FNe),
            (Ordered, Unordered),
        ])
    }

    fn partner(self, pairs: &[(Self, Self)]) -> Option<Self> {
        pairs.iter().find_map(|&(a, b)| (self == a).then_some(b).or((self == b).then_some(a)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Cast {
    /// To a narrower integer, never to `bool`: compare for that.
    Trunc,
    /// From `bool` or a narrower integer.
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    /// Towards zero; unspecified out of range.
    FpToSi,
    FpToUi,
    /// Towards zero and clamped, with NaN as 0.
    FpToSiSat,
    FpToUiSat,
    SiToFp,
    UiToFp,
    /// Between numbers or handles with the same total of bits.
    Bitcast,
    /// To and from the integer as wide as the pointer.
    PtrToInt,
    IntToPtr,
    /// Between address spaces, keeping null.
    Space,
}

/// Pure operations that most targets have an instruction for. All operands have the result's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Intrinsic {
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    /// Rounds towards zero.
    FTrunc,
    /// Rounds to nearest, ties to even.
    Rint,
    /// `a * b + c`, rounded once.
    Fma,
    /// `a * b + c`, fused on every target with an instruction for that and on no other.
    MulAdd,
    /// These two pass over a NaN operand.
    FMin,
    FMax,
    CopySign,
    /// The least number stays as it is.
    Abs,
    /// These two give the width for zero.
    Clz,
    Ctz,
    Popcount,
    ByteSwap,
    BitReverse,
    /// `high, low, count`: the upper half of the pair shifted left by the count modulo the width.
    FunnelLeft,
    SMulHigh,
    UMulHigh,
    SAddSat,
    UAddSat,
    SSubSat,
    USubSat,
    /// `x, n`: `x` times 2 to the whole number `n`, rounded once. `n` is at most twice an exponent, and half of it must
    /// leave `x` normal or zero.
    Scale,
}

impl Intrinsic {
    pub fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            Fma | MulAdd | FunnelLeft => 3,
            FMin | FMax | CopySign | SMulHigh | UMulHigh | SAddSat | UAddSat | SSubSat
            | USubSat | Scale => 2,
            _ => 1,
        }
    }

    pub fn is_float(self) -> bool {
        use Intrinsic::*;
        matches!(
            self,
            FNeg | FAbs
                | Sqrt
                | Floor
                | Ceil
                | FTrunc
                | Rint
                | Fma
                | MulAdd
                | FMin
                | FMax
                | CopySign
                | Scale
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum AtomicOp {
    /// Takes nothing more. All but this and `CompareExchange` take one value.
    Load,
    Store,
    Exchange,
    /// `expected, desired`, integers. It never fails spuriously.
    CompareExchange,
    Add,
    Sub,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd,
    FMin,
    FMax,
}

impl AtomicOp {
    /// The operation that merges the operands of several atomics into one.
    pub fn combining(self) -> Option<BinaryOp> {
        Some(match self {
            Self::Add => BinaryOp::Add,
            Self::And => BinaryOp::And,
            Self::Or => BinaryOp::Or,
            Self::Xor => BinaryOp::Xor,
            Self::SMin => BinaryOp::SMin,
            Self::SMax => BinaryOp::SMax,
            Self::UMin => BinaryOp::UMin,
            Self::UMax => BinaryOp::UMax,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    WorkItem,
    SubGroup,
    WorkGroup,
    Device,
    System,
}

bitflags::bitflags! {
    /// The memory that a fence orders, with the bits of `cl_mem_fence_flags`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Fenced: u8 {
        const LOCAL = 1;
        const GLOBAL = 2;
        const IMAGE = 4;
    }
}

bitflags::bitflags! {
    /// What an instruction may assume, or must respect.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// An `Add`, `Sub`, `Mul` or `Shl` whose result is unspecified if it wraps as a signed number.
        const NSW = 1;
        /// Likewise as an unsigned number.
        const NUW = 1 << 1;
        const NO_NAN = 1 << 2;
        const NO_INF = 1 << 3;
        const NO_SIGNED_ZERO = 1 << 4;
        const REASSOCIATE = 1 << 5;
        /// An `FDiv` or `Sqrt` that need only be as accurate as OpenCL asks, not correctly rounded.
        const RELAXED = 1 << 6;
        /// An `FDiv` or `Sqrt` that need only be as accurate as its `native_` form.
        const APPROXIMATE = 1 << 7;
        const VOLATILE = 1 << 8;
        /// A load of memory that nothing writes while the kernel runs, or a call that only computes.
        const INVARIANT = 1 << 9;
        /// A store that should bypass the caches.
        const STREAMING = 1 << 10;
        /// A `UMin` whose first operand is never the greater, which is only there to state that.
        const BOUND = 1 << 11;

        /// A `MaskedStore` to a page that no other thread touches.
        const UNSHARED = 1 << 12;
    }
}

/// What a work-item can ask about its launch. A dimension is 0, 1 or 2. Those with a dimension are
/// `size_t`, the last three are global pointers, `Clock` is `i64`, and the rest are `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Query {
    GlobalId(u8),
    LocalId(u8),
    GroupId(u8),
    GlobalSize(u8),
    LocalSize(u8),
    EnqueuedLocalSize(u8),
    NumGroups(u8),
    GlobalOffset(u8),
    WorkDim,
    /// A sub-group is a run of this many linear local ids; only a group's last may be shorter.
    MaxSubGroupSize,
    SubGroupId,
    SubGroupLocalId,
    /// A cycle counter, and the one query whose answer changes.
    Clock,
    PrintfBuffer,
    /// The block that holds the program-scope variables.
    Globals,
    /// The state of device-side enqueue.
    DeviceQueue,
}

impl Query {
    pub fn dimension(self) -> Option<u8> {
        use Query::*;
        match self {
            GlobalId(dimension)
            | LocalId(dimension)
            | GroupId(dimension)
            | GlobalSize(dimension)
            | LocalSize(dimension)
            | EnqueuedLocalSize(dimension)
            | NumGroups(dimension)
            | GlobalOffset(dimension) => Some(dimension),
            _ => None,
        }
    }
}

/// All operands are scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroupOp {
    /// `bool`: an `i64` with the bit of each work-item that is here and passes true.
    Ballot,
    /// `value, lane`, where the lane is an `i32`: that work-item's value, unspecified unless it is here.
    Shuffle,
    /// `value`, combined in any order over the work-items that are here.
    Reduce(BinaryOp),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Native {
    pub code: NativeCode,
    pub outputs: Vec<Type>,
    /// Whether its result depends on its operands alone, and it changes nothing.
    pub is_pure: bool,
    pub is_convergent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NativeCode {
    /// Inline assembly in LLVM's form: `$0` names an operand, and outputs come first.
    Assembly { template: String, constraints: String },
    /// A GPU's instruction by its mnemonic, as in `ptx.ex2.approx.f32` and `gcn.v_exp_f32`, or a function that the
    /// device's loader provides.
    Symbol(String),
}

/// The [`NativeCode::Symbol`] of a barrier that gives whether a `bool` is true in the whole work-group. Only for GPUs.
pub const WORK_GROUP_ALL: &str = "oxcl.work_group_all";

impl Op {
    /// Whether the result depends on the operands and the work-item alone, so that the instruction may
    /// be moved, repeated, shared or dropped.
    #[inline]
    pub fn is_pure(&self) -> bool {
        use Op::*;
        match self {
            Const(_) | Binary(_) | Compare(_) | Select | Cast(_) | Intrinsic(_) | PtrAdd => true,
            Splat | Build | Extract | Insert | Shuffle(_) | Reduce(_) | MaskToBits | Output(_) => {
                true
            }
            InSpace(_) | Permute => true,
            Query(query) => *query != crate::Query::Clock,
            Native(native) => native.is_pure && !native.is_convergent,
            _ => false,
        }
    }

    /// Whether it reads memory and does nothing else.
    #[inline]
    pub fn is_load(&self) -> bool {
        matches!(self, Op::Load { .. } | Op::MaskedLoad { .. } | Op::Gather { .. })
    }

    /// Whether the rest of the work-group may run before this work-item goes on.
    pub fn suspends(&self) -> bool {
        self.is_work_group_barrier() || *self == Op::Yield
    }

    pub fn is_work_group_barrier(&self) -> bool {
        matches!(self, Op::Barrier { among, .. } if *among >= Scope::WorkGroup)
    }
}
