//! The checked program. Every conversion is explicit, and scalar constants are already folded.
//!
//! An lvalue that is used as an operand is read. Nodes live in the session's arena and own nothing.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use oxcl_ir::{self as ir, Extent, Inlining, Linkage, Unroll};

use crate::arith::{BinaryOp, Scalar, UnaryOp};
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{BitRange, Field, Kind, Signature, Type};

#[derive(Default)]
pub struct Unit<'a> {
    pub functions: Vec<&'a Function<'a>>,
    /// Those at file scope.
    pub variables: Vec<&'a Variable<'a>>,
    /// Indexed by [`Callee::Builtin`].
    pub builtins: Vec<Arc<ir::Signature>>,
}

pub type ExprRef<'a> = &'a Expr<'a>;

#[derive(Clone, Copy)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub ty: Type<'a>,
    pub loc: Loc,
}

#[derive(Clone, Copy)]
pub enum ExprKind<'a> {
    Scalar(Scalar),
    /// The null pointer or handle.
    Null,
    Variable(&'a Variable<'a>),
    /// A variable with no name, which is initialized each time it is evaluated.
    CompoundLiteral(&'a Variable<'a>),
    Function(&'a Function<'a>),
    Deref(ExprRef<'a>),
    Member(ExprRef<'a>, &'a Field<'a>),
    Swizzle(ExprRef<'a>, Lanes),
    /// Two vectors of one type, and lanes of the two, counted through.
    Shuffle(&'a ([ExprRef<'a>; 2], &'a [u16])),
    /// A vector and the index of one lane.
    Lane(ExprRef<'a>, ExprRef<'a>),
    /// Also the decay of an array or a function.
    AddressOf(ExprRef<'a>),
    /// To the type of this node: lane by lane, from a scalar to all lanes, or just to an rvalue.
    Convert(ExprRef<'a>),
    Reinterpret(ExprRef<'a>),
    /// Scalars and vectors of the element type, end to end.
    Vector(&'a [ExprRef<'a>]),
    Unary(UnaryOp, ExprRef<'a>),
    /// The operands have one type, unless they are the scalars of `&&` or `||`.
    Binary(BinaryOp, ExprRef<'a>, ExprRef<'a>),
    /// A sum or difference that may be fused with a product among its operands.
    Contractible(BinaryOp, ExprRef<'a>, ExprRef<'a>),
    /// A pointer, moved by an integer times a number of bytes.
    Offset(ExprRef<'a>, ExprRef<'a>, i32),
    /// Two pointers, and the size of their pointee.
    Distance(ExprRef<'a>, ExprRef<'a>, u32),
    Conditional(&'a [ExprRef<'a>; 3]),
    Comma(ExprRef<'a>, ExprRef<'a>),
    Assign(ExprRef<'a>, ExprRef<'a>),
    /// A compound assignment or an increment, whose value is written in terms of `Current`.
    Update {
        target: ExprRef<'a>,
        value: ExprRef<'a>,
        yields_old: bool,
    },
    /// What the target of the innermost `Update` holds.
    Current,
    Call(&'a Call<'a>),
    Statements(&'a (&'a [Stmt<'a>], Option<ExprRef<'a>>)),
    /// A block literal, which fills in its captures.
    Closure(&'a Initializer<'a>),
    /// The pointer to the variadic arguments of the current function.
    Variadics,
}

impl<'a> Expr<'a> {
    pub fn as_scalar(&self) -> Option<Scalar> {
        if let ExprKind::Scalar(value) = self.kind { Some(value) } else { None }
    }

    /// Whether a constant scalar is true.
    pub fn truth(&self) -> Option<bool> {
        match self.kind {
            ExprKind::Null => Some(false),
            _ => Some(self.ty.as_scalar()?.is_true(self.as_scalar()?)),
        }
    }

    /// The object that this is a member or lanes of, or else itself.
    pub fn whole(&'a self) -> ExprRef<'a> {
        let mut whole = self;
        while let ExprKind::Member(base, _) | ExprKind::Swizzle(base, _) | ExprKind::Lane(base, _) =
            whole.kind
        {
            whole = base;
        }
        whole
    }

    pub fn is_lvalue(&'a self) -> bool {
        use ExprKind::*;
        matches!(self.whole().kind, Variable(_) | CompoundLiteral(_) | Deref(_))
    }

    /// The operand of a conversion that the source does not spell out. A cast has a place of its own.
    pub fn implicitly_converted(&self) -> Option<ExprRef<'a>> {
        match self.kind {
            ExprKind::Convert(inner) if inner.loc == self.loc => Some(inner),
            _ => None,
        }
    }

    pub fn bit_range(&self) -> Option<BitRange> {
        if let ExprKind::Member(_, field) = self.kind { field.bits } else { None }
    }

    pub fn closure(&self) -> Option<Closure<'a>> {
        if let Kind::Block(block) = self.ty.kind { block.closure } else { None }
    }
}

/// Up to sixteen lane numbers, four bits each. The node's type says how many.
#[derive(Clone, Copy, Default)]
pub struct Lanes(u64);

impl Lanes {
    pub fn get(self, index: u8) -> u8 {
        (self.0 >> (4 * index) & 15) as u8
    }

    pub fn iter(self, count: u8) -> impl Iterator<Item = u8> + Clone {
        (0..count).map(move |index| self.get(index))
    }
}

impl FromIterator<u8> for Lanes {
    fn from_iter<I: IntoIterator<Item = u8>>(lanes: I) -> Self {
        Self(lanes.into_iter().zip(0..16).map(|(lane, at)| u64::from(lane) << (4 * at)).sum())
    }
}

pub struct Call<'a> {
    pub callee: Callee<'a>,
    /// A variadic function's extra arguments follow the others.
    pub args: &'a [ExprRef<'a>],
}

impl Call<'_> {
    /// Extra arguments travel in one buffer, each starting at a multiple of this.
    pub const VARIADIC_ALIGN: u32 = 8;
}

#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Function(&'a Function<'a>),
    Pointer(ExprRef<'a>, &'a Signature<'a>),
    Block(ExprRef<'a>, Closure<'a>),
    Builtin(u32),
    Primitive(Primitive),
}

/// One operation of the IR.
#[derive(Clone, Copy)]
pub enum Primitive {
    Intrinsic(ir::Intrinsic),
    /// These two take the operands of `memcpy` and `memset`, and give the first.
    Copy,
    Fill,
    /// Takes a pointer, and then what the operation takes.
    Atomic(Atomic),
    Fence(ir::Ordering, ir::Scope),
    /// Does nothing. It tells the warnings that control never gets here.
    Unreachable,
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub op: ir::AtomicOp,
    pub ordering: ir::Ordering,
    pub scope: ir::Scope,
    /// Whether the complement of the operation's result is stored, as by `nand`.
    pub complements: bool,
    /// Whether it gives the value that it stored, rather than the one that it found.
    pub gives_new: bool,
}

/// The function that a block literal became, whose first parameter points to the captures.
#[derive(Clone, Copy)]
pub struct Closure<'a> {
    pub function: &'a Function<'a>,
    pub extent: Extent,
}

/// The parts of an object that are given values, in order. The rest is zero.
#[derive(Default)]
pub struct Initializer<'a> {
    pub parts: &'a [Part<'a>],
}

#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub offset: u64,
    pub bits: Option<BitRange>,
    /// If it is an array, it is a string literal cut to the size of its type.
    pub value: ExprRef<'a>,
}

/// The bytes that a variable with static storage starts with.
#[derive(Clone, Copy, Default)]
pub struct Image<'a> {
    pub bytes: &'a [u8],
    /// Sorted by offset.
    pub pointers: &'a [(u64, Address<'a>, ir::AddressSpace)],
}

impl<'a> Image<'a> {
    pub fn pointers_in(self, bytes: Range<u64>) -> &'a [(u64, Address<'a>, ir::AddressSpace)] {
        let before = |offset| self.pointers.partition_point(|pointer| pointer.0 < offset);
        &self.pointers[before(bytes.start)..before(bytes.end)]
    }
}

#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub base: Base<'a>,
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub enum Base<'a> {
    Variable(&'a Variable<'a>),
    Function(&'a Function<'a>),
}

pub struct Variable<'a> {
    pub name: Symbol,
    pub loc: Loc,
    /// It has an address space; every space but the private one means static storage.
    pub ty: Cell<Type<'a>>,
    pub linkage: Linkage,
    /// How many function bodies and block literals enclose it.
    pub depth: u32,
    /// False while it has only been declared `extern`.
    pub is_defined: Cell<bool>,
    pub initializer: Cell<Option<&'a Initializer<'a>>>,
    /// The initializer's bytes, for a variable with static storage.
    pub image: Cell<Option<Image<'a>>>,
    /// What reading it gives, if it is a constant scalar or sampler.
    pub value: Cell<Option<ExprRef<'a>>>,
    /// How often the source names it, even where that is never evaluated.
    pub mentions: Cell<u32>,
    pub home: Cell<Option<Home>>,
    /// The token after the block that it is declared in, unless that is a function's body.
    pub scope_end: Cell<Loc>,
}

/// Where lowering has put a variable.
#[derive(Clone, Copy)]
pub enum Home {
    Private(ir::Value),
    Static(ir::GlobalId),
}

impl<'a> Variable<'a> {
    pub fn new(name: Symbol, loc: Loc, ty: Type<'a>, depth: u32) -> Self {
        Self {
            name,
            loc,
            ty: Cell::new(ty.in_space(ty.address_space())),
            linkage: Linkage::Internal,
            depth,
            is_defined: Cell::new(true),
            initializer: Cell::new(None),
            image: Cell::new(None),
            value: Cell::new(None),
            mentions: Cell::new(0),
            home: Cell::new(None),
            scope_end: Cell::default(),
        }
    }

    pub fn is_private(&self) -> bool {
        self.ty.get().address_space() == ir::AddressSpace::Private
    }
}

pub struct Function<'a> {
    pub name: Symbol,
    pub loc: Cell<Loc>,
    pub signature: Cell<&'a Signature<'a>>,
    pub properties: Cell<Properties<'a>>,
    pub body: Cell<Option<&'a Body<'a>>>,
    /// The function of the same name that was declared before this one.
    pub overload: Option<&'a Function<'a>>,
    /// What a call means if the function is only a declaration of a builtin.
    pub builtin: Option<u32>,
    pub id: Cell<Option<ir::FunctionId>>,
}

/// What the declarations of a function have said about it, taken together.
#[derive(Clone, Copy, Default)]
pub struct Properties<'a> {
    pub is_kernel: bool,
    pub is_static: bool,
    pub is_inline: bool,
    pub is_weak: bool,
    pub is_overloadable: bool,
    pub inlining: Inlining,
    /// The name for the linker, from `asm("...")`.
    pub label: Option<&'a str>,
    pub required_size: Option<[u32; 3]>,
    pub size_hint: Option<[u32; 3]>,
    pub vector_hint: Option<Type<'a>>,
    pub required_sub_group_size: Option<u32>,
}

impl<'a> Function<'a> {
    pub fn new(name: Symbol, loc: Loc, signature: &'a Signature<'a>) -> Self {
        Self {
            name,
            loc: Cell::new(loc),
            signature: Cell::new(signature),
            properties: Cell::default(),
            body: Cell::new(None),
            overload: None,
            builtin: None,
            id: Cell::new(None),
        }
    }

    /// This function and the earlier ones of its name.
    pub fn overloads(&'a self) -> impl Iterator<Item = &'a Self> {
        std::iter::successors(Some(self), |function| function.overload)
    }
}

pub struct Body<'a> {
    pub params: &'a [&'a Variable<'a>],
    pub statements: &'a [Stmt<'a>],
    pub labels: u32,
    /// Those that it declares, unless an attribute says that they may be unused.
    pub variables: &'a [&'a Variable<'a>],
    /// The closing brace, unless an error has left a gap among the statements.
    pub end: Option<Loc>,
}

/// A place to jump to, numbered within its function. `break`, `continue` and `case` use them too.
#[derive(Clone, Copy)]
pub struct Label(pub u32);

#[derive(Clone, Copy)]
pub enum Stmt<'a> {
    Expr(ExprRef<'a>),
    Declare(&'a Variable<'a>),
    Sequence(&'a [Stmt<'a>]),
    If(&'a (ExprRef<'a>, Stmt<'a>, Option<Stmt<'a>>)),
    Loop(&'a Loop<'a>),
    Switch(&'a Switch<'a>),
    Label(Label),
    Goto(Label),
    Return(Option<ExprRef<'a>>),
    Asm(&'a Asm<'a>),
}

impl Stmt<'_> {
    pub const EMPTY: Self = Self::Sequence(&[]);
}

pub struct Loop<'a> {
    pub condition: Option<ExprRef<'a>>,
    pub tests_first: bool,
    pub body: Stmt<'a>,
    pub step: Option<ExprRef<'a>>,
    pub next: Label,
    pub exit: Label,
    pub unroll: Option<Unroll>,
}

pub struct Switch<'a> {
    pub on: ExprRef<'a>,
    pub cases: &'a [Case],
    /// The exit, if there is no `default`.
    pub default: Label,
    pub exit: Label,
    pub body: Stmt<'a>,
}

#[derive(Clone, Copy)]
pub struct Case {
    pub first: Scalar,
    pub last: Scalar,
    pub label: Label,
    pub loc: Loc,
}

/// Inline assembly in the IR's form.
pub struct Asm<'a> {
    pub loc: Loc,
    pub template: &'a str,
    pub constraints: &'a str,
    /// Each with whether it is also read, as an input after the others.
    pub outputs: &'a [(ExprRef<'a>, bool)],
    pub inputs: &'a [ExprRef<'a>],
    pub is_volatile: bool,
}
