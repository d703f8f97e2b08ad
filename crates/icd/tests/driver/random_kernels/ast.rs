//! The shape of a random kernel, and the memory that it works on.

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

/// A private variable, which starts as zero.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub shape: Shape,
    /// Set for an array.
    pub length: Option<usize>,
}

/// The kernel's buffers in argument order, then its local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Words,
    Bytes,
    Reals,
    Planes,
    Triples,
    Quads,
    Longs,
    Results,
    Counters,
    Mailbox,
    Pool,
    Tile,
    Tally,
}

impl Memory {
    pub const ALL: [Self; 13] = {
        use Memory::*;
        [
            Words, Bytes, Reals, Planes, Triples, Quads, Longs, Results, Counters, Mailbox, Pool,
            Tile, Tally,
        ]
    };
    pub const INPUT_LENGTH: usize = 8192;
    pub const RESULTS: usize = 8;

    pub fn ty(self) -> Ty {
        match self {
            Self::Bytes | Self::Quads => Ty::UChar,
            Self::Reals => Ty::Float,
            Self::Triples | Self::Pool => Ty::Short,
            Self::Longs => Ty::ULong,
            _ => Ty::UInt,
        }
    }

    pub fn is_input(self) -> bool {
        matches!(self, Self::Words | Self::Bytes | Self::Reals)
    }

    pub fn is_local(self) -> bool {
        matches!(self, Self::Pool | Self::Tile | Self::Tally)
    }

    pub fn length(self, range: &Range) -> usize {
        match self {
            Self::Words | Self::Bytes | Self::Reals => Self::INPUT_LENGTH,
            Self::Planes | Self::Quads => 4 * range.items(),
            Self::Triples => 3 * range.items(),
            Self::Longs | Self::Mailbox => range.items(),
            Self::Results => Self::RESULTS * range.items(),
            Self::Counters => 4 * ATOMICS.len(),
            Self::Pool | Self::Tile => range.group_items(),
            Self::Tally => 4,
        }
    }
}

/// Each four of [`Memory::Counters`] take one of these, so that the order does not matter.
pub const ATOMICS: [Binary; 5] = [Binary::Add, Binary::Xor, Binary::Min, Binary::Max, Binary::Or];

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub local: [usize; 3],
    pub groups: [usize; 3],
}

impl Range {
    pub fn global(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.local[axis] * self.groups[axis])
    }

    pub fn group_items(&self) -> usize {
        self.local.iter().product()
    }

    pub fn items(&self) -> usize {
        self.global().iter().product()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    NumGroups,
    GlobalOffset,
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
    Query(Query, usize),
    /// A variable and which of its scalars. An array has its index as operand.
    Private(usize, usize),
    /// `index`
    Memory(Memory),
    /// `condition, place, place`: the place that a chosen pointer leads to.
    Pointed,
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
    /// `vloadN` or `vstoreN`, starting at a place in memory.
    VectorAccess {
        vector: usize,
        first: Expr,
        is_store: bool,
    },
    Atomic(Binary, Expr, Expr),
    If(Expr, Block, Block),
    /// `for (counter = start; counter < end; counter += step)`, or the same tested at the bottom.
    Loop {
        counter: Expr,
        start: Expr,
        end: Expr,
        step: usize,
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

/// A kernel and its launch.
#[derive(Clone, Debug)]
pub struct Case {
    pub range: Range,
    pub argument: u32,
    /// Fills the buffers.
    pub data_seed: u64,
    pub variables: Vec<Variable>,
    /// The helpers, then the kernel.
    pub functions: Vec<Function>,
}
