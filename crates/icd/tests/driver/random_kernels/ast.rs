//! The shape of a random kernel.

pub use super::setup::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Float,
    Double,
}

impl Ty {
    pub fn bits(self) -> u32 {
        match self {
            Self::Char | Self::UChar => 8,
            Self::Short | Self::UShort => 16,
            Self::Int | Self::UInt | Self::Float => 32,
            Self::Long | Self::ULong | Self::Double => 64,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    /// Writes a value as it lies in memory. No `double` does.
    pub fn encode(self, value: i128, bytes: &mut [u8]) {
        let bits =
            if self == Self::Float { (as_float(value) as f32).to_bits().into() } else { value };
        bytes.copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }

    pub fn decode(self, bytes: &[u8]) -> i128 {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | i128::from(byte));
        match self {
            Self::Float => self.round(f32::from_bits(bits as u32).into()),
            _ => self.wrap(bits),
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Char | Self::Short | Self::Int | Self::Long)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// An integer as this type holds it. Values are kept as `i128`s: integers exactly, floats as the
    /// bits of the equal `f64`.
    pub fn wrap(self, value: i128) -> i128 {
        let spare = 128 - self.bits();
        if self.is_signed() {
            value << spare >> spare
        } else {
            ((value as u128) << spare >> spare) as i128
        }
    }

    /// The value of this float type that is nearest to `value`.
    pub fn round(self, value: f64) -> i128 {
        let rounded = if self == Self::Float { f64::from(value as f32) } else { value };
        rounded.to_bits().into()
    }
}

pub fn as_float(value: i128) -> f64 {
    f64::from_bits(value as u64)
}

/// The members of `struct record`, as its scalars are written.
pub const RECORD: [(&str, Ty); 7] = [
    (".c", Ty::Char),
    (".l", Ty::Long),
    (".h[0]", Ty::UShort),
    (".h[1]", Ty::UShort),
    (".f", Ty::Float),
    (".v.x", Ty::UInt),
    (".v.y", Ty::UInt),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar(Ty),
    Vector(Ty, usize),
    Record,
}

impl Shape {
    pub fn parts(self) -> usize {
        match self {
            Self::Scalar(_) => 1,
            Self::Vector(_, lanes) => lanes,
            Self::Record => RECORD.len(),
        }
    }

    pub fn part(self, part: usize) -> Ty {
        match self {
            Self::Scalar(ty) | Self::Vector(ty, _) => ty,
            Self::Record => RECORD[part].1,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub shape: Shape,
    /// Set for an array.
    pub length: Option<usize>,
    /// If it is not one of the [`STRUCT_ARGUMENTS`], it starts as zero.
    pub is_argument: bool,
}

/// A kernel takes all of these or none.
pub const STRUCT_ARGUMENTS: [(&str, Shape, Option<usize>); 3] = [
    ("first", Shape::Record, None),
    ("second", Shape::Record, None),
    ("table.v", Shape::Scalar(Ty::UInt), Some(8)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Local,
    Global,
    Constant,
    Generic,
}

/// Those up to `GlobalIdFromGroups` take a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    EnqueuedLocalSize,
    NumGroups,
    GlobalOffset,
    /// The global id without the offset, as computed from the group's id and size.
    GlobalIdFromGroups,
    WorkDim,
    GlobalLinearId,
    LocalLinearId,
    SubGroupId,
    SubGroupLocalId,
    SubGroupSize,
    NumSubGroups,
}

/// `Add`, `Sub` and `Mul` wrap. The `Exact` ones are C's signed operators, which must not overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    ExactAdd,
    ExactSub,
    ExactMul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
    Rotate,
    MulHigh,
    AddSat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not,
    Popcount,
    Clz,
    Negate,
    Fabs,
    Floor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Both,
    Either,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Ty,
    pub kind: Kind,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Const(i128),
    /// The kernel's one scalar argument.
    Argument,
    /// `dimension`
    Query(Query),
    /// A variable and which of its scalars. An array has its index as operand.
    Private(usize, usize),
    /// `index`
    Memory(Memory),
    /// `condition, place, place`: the place that a chosen pointer leads to.
    Pointed,
    /// `place`: the same, reached in a roundabout way.
    Via(Route),
    /// `place`, read by a function that is not inlined.
    Peek(Passed),
    /// `x, y`, which must be inside [`Memory::Picture`] unless it is sampled.
    Pixel {
        channel: usize,
        is_sampled: bool,
    },
    /// Floats saturate on their way to an integer.
    Convert,
    /// A float's bits, or 0 for a NaN.
    FloatBits,
    Unary(Unary),
    Binary(Binary),
    Fma,
    /// Gives an `int`. `Both` and `Either` short-circuit.
    Test(Test),
    /// `condition, if_true, if_false`, of which only one is evaluated.
    Choose,
}

/// What a pointer goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Integer,
    Memory,
    Call,
    /// A call, as a generic pointer.
    Generic,
}

/// How a function is given an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passed {
    Pointer,
    Integer,
}

impl Expr {
    pub fn new<const N: usize>(ty: Ty, kind: Kind, operands: [Expr; N]) -> Self {
        Self { ty, kind, operands: operands.into() }
    }

    pub fn constant(ty: Ty, value: i128) -> Self {
        Self::new(
            ty,
            Kind::Const(if ty.is_float() { ty.round(value as f64) } else { ty.wrap(value) }),
            [],
        )
    }

    pub fn query(query: Query, axis: usize) -> Self {
        Self::new(Ty::ULong, Kind::Query(query), [Self::constant(Ty::UInt, axis as i128)])
    }

    /// Of a variable or an element of memory.
    pub fn space(&self) -> Space {
        if let Kind::Memory(memory) = self.kind { memory.space() } else { Space::Private }
    }

    pub fn to(self, ty: Ty) -> Self {
        if self.ty == ty { self } else { Self::new(ty, Kind::Convert, [self]) }
    }

    pub fn with(self, op: Binary, other: Expr) -> Self {
        let other = other.to(self.ty);
        Self::new(self.ty, Kind::Binary(op), [self, other])
    }

    pub fn by(self, op: Binary, constant: usize) -> Self {
        let constant = Self::constant(self.ty, constant as i128);
        self.with(op, constant)
    }

    pub fn test(self, test: Test, other: Expr) -> Self {
        let other = other.to(self.ty);
        Self::new(Ty::Int, Kind::Test(test), [self, other])
    }

    pub fn choose(self, if_true: Expr, if_false: Expr) -> Self {
        let if_false = if_false.to(if_true.ty);
        Self::new(if_true.ty, Kind::Choose, [self, if_true, if_false])
    }

    /// Any number as an index below `length`.
    pub fn below(self, length: usize) -> Self {
        match length.is_power_of_two() {
            true => self.to(Ty::UInt).by(Binary::And, length - 1),
            false => self.to(Ty::UInt).by(Binary::Rem, length),
        }
    }

    pub fn at(self, memory: Memory) -> Self {
        Self::new(memory.ty(), Kind::Memory(memory), [self])
    }
}

#[derive(Clone, Debug)]
pub struct Atomic {
    pub op: AtomicOp,
    /// Without one it is an atomic of OpenCL C 1.2.
    pub order: Option<Order>,
    pub place: Expr,
    pub value: Expr,
    /// The variable that takes the old value.
    pub result: Option<Expr>,
}

/// The names of a memory order and a scope.
pub type Order = (&'static str, &'static str);

#[derive(Clone, Debug)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    /// With the expected value.
    CompareExchange(Expr),
    Fetch(Binary),
    /// Also adds to the first of [`Memory::Bins`] by how much the number's square changed. That shows whether the
    /// work-items' old values fit together in some order.
    Ticket(Binary),
}

/// `if (when) result = op(value)`, among a sub-group or the whole group.
#[derive(Clone, Debug)]
pub struct Collective {
    pub is_of_group: bool,
    pub op: CollectiveOp,
    pub when: Option<Expr>,
    pub value: Expr,
    pub result: Expr,
}

#[derive(Clone, Debug)]
pub enum CollectiveOp {
    Reduce(Binary),
    InclusiveScan(Binary),
    ExclusiveSum,
    Any,
    Ballot,
    /// With the lane to read.
    Shuffle(Expr),
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    /// A place and its new value.
    Assign(Expr, Expr),
    /// Copies the record that holds the second place over the one that holds the first.
    CopyRecord(Expr, Expr),
    /// `vector = vector.swizzle op (vector type)(scalar) op vector`
    Lanewise {
        vector: usize,
        swizzle: Vec<usize>,
        ops: [Binary; 2],
        scalar: Expr,
    },
    /// `vloadN` or `vstoreN`, starting at a place in memory, or the same through a pointer to the vector type.
    VectorAccess {
        vector: usize,
        first: Expr,
        is_store: bool,
        is_cast: bool,
    },
    /// `place ^= value`, in a function that is not inlined.
    Poke(Passed, Expr, Expr),
    /// A texel of [`Memory::Canvas`] by its index, and a value that each channel takes from 8 bits further up.
    Paint(Expr, Expr),
    Atomic(Atomic),
    Fence,
    Collective(Collective),
    If(Expr, Block, Block),
    /// `for (counter = start; counter < end; counter += step)`, or the same tested at the bottom.
    Loop {
        counter: Expr,
        start: Expr,
        end: Expr,
        step: Expr,
        tests_last: bool,
        body: Block,
    },
    /// Case `n` has the value `n`; the last is the default. Cases fall through.
    Switch(Expr, Vec<Block>),
    Break,
    Continue,
    /// A helper returns its variable `result`.
    Return,
    Label(usize),
    Goto(usize),
    Barrier,
    /// `result = helper(value, record, &pointed)`
    Call {
        helper: usize,
        result: Expr,
        value: Expr,
        record: Expr,
        pointed: Expr,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Indices into [`Case::variables`]. In a helper the first three are its parameters and the fourth its result.
    pub variables: std::ops::Range<usize>,
    pub body: Block,
    pub is_noinline: bool,
}

/// A kernel and its launches, which run one after another on the same memory.
#[derive(Clone, Debug)]
pub struct Case {
    pub launches: Vec<Launch>,
    pub room: Room,
    pub storage: Storage,
    pub options: String,
    /// Fills the buffers.
    pub data_seed: u64,
    pub variables: Vec<Variable>,
    /// The helpers, then the kernel.
    pub functions: Vec<Function>,
}
