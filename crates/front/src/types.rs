//! The types of OpenCL C, and their layout.

use std::cell::Cell;
use std::ptr;

use oxcl_ir::{self as ir, Access, AddressSpace, DataLayout, Extent, Opaque};

use crate::arith::Arith;
use crate::ast::Closure;
use crate::source::Loc;
use crate::token::{Symbol, Symbols};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Qualifiers: u8 {
        const CONST = 1;
        const VOLATILE = 2;
        const RESTRICT = 4;
    }
}

/// The qualifiers and the address space of an array are those of its elements, and are kept here.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub kind: Kind<'a>,
    pub qualifiers: Qualifiers,
    pub space: Option<AddressSpace>,
    /// The logarithm of an alignment that replaces the natural one.
    pub align: Option<u8>,
    /// The typedef or enumeration that the type was named by, if not [`Symbol::EMPTY`].
    pub alias: Symbol,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Void,
    /// A scalar, which has one lane, or a vector. An enumeration is its underlying integer.
    Number(Arith, u8),
    /// The pointee always has an address space.
    Pointer(&'a Type<'a>),
    Array(&'a Array<'a>),
    Record(&'a Record<'a>),
    Function(&'a Signature<'a>),
    /// A value of this type is the block's captures.
    Block(&'a BlockType<'a>),
    /// Any handle but a pipe.
    Opaque(Opaque),
    Pipe(Access, &'a Type<'a>),
    Atomic(Arith),
    AtomicFlag,
}

pub struct Array<'a> {
    element: Type<'a>,
    pub length: Option<u64>,
    pub stride: Extent,
}

pub struct Signature<'a> {
    pub result: Type<'a>,
    pub params: &'a [Type<'a>],
    pub is_variadic: bool,
}

pub struct BlockType<'a> {
    pub signature: &'a Signature<'a>,
    /// Blocks cannot be assigned or passed, so each value is known to come from one literal.
    pub closure: Option<Closure<'a>>,
}

pub struct Record<'a> {
    pub tag: Symbol,
    pub is_union: bool,
    pub body: Cell<Option<&'a RecordBody<'a>>>,
    /// Set from the opening brace of the definition on.
    pub is_defined: Cell<bool>,
}

pub struct RecordBody<'a> {
    pub fields: &'a [Field<'a>],
    /// Every member's name, with the field that is it or anonymously holds it, sorted by symbol.
    pub names: &'a [(Symbol, u32)],
    pub extent: Extent,
    pub contents: Contents,
}

impl<'a> RecordBody<'a> {
    pub fn field_index(&self, name: Symbol) -> Option<usize> {
        let found = self.names.binary_search_by_key(&name.0, |entry| entry.0.0).ok()?;
        Some(self.names[found].1 as usize)
    }
}

bitflags::bitflags! {
    /// What a type is or holds, at any depth.
    #[derive(Clone, Copy, Default)]
    pub struct Contents: u8 {
        const CONST = 1;
        const POINTER = 2;
        /// Something that the host cannot pass to a kernel.
        const DEVICE_ONLY = 4;
    }
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: Symbol,
    pub loc: Loc,
    pub ty: Type<'a>,
    pub offset: u64,
    pub bits: Option<BitRange>,
}

/// A bit-field's place in the bytes at its field's offset.
#[derive(Clone, Copy)]
pub struct BitRange {
    pub first: u8,
    pub width: u8,
}

impl<'a> Array<'a> {
    pub fn new(element: Type<'a>, length: Option<u64>, stride: Extent) -> Self {
        Self { element: element.unqualified(), length, stride }
    }
}

impl<'a> Type<'a> {
    pub const VOID: Self = Self::of(Kind::Void);
    pub const INT: Self = Self::scalar(Arith::Int);
    pub const UINT: Self = Self::scalar(Arith::UInt);

    pub const fn of(kind: Kind<'a>) -> Self {
        Self {
            kind,
            qualifiers: Qualifiers::empty(),
            space: None,
            align: None,
            alias: Symbol::EMPTY,
        }
    }

    pub const fn scalar(arith: Arith) -> Self {
        Self::number(arith, 1)
    }

    pub const fn number(arith: Arith, lanes: u8) -> Self {
        Self::of(Kind::Number(arith, lanes))
    }

    pub fn unqualified(self) -> Self {
        Self { qualifiers: Qualifiers::empty(), space: None, ..self }
    }

    pub fn in_space(self, space: AddressSpace) -> Self {
        Self { space: Some(space), ..self }
    }

    /// The type of a part of an object of type `whole`.
    pub fn within(self, whole: Self) -> Self {
        Self { qualifiers: self.qualifiers | whole.qualifiers, space: whole.space, ..self }
    }

    /// Where an object of this type is. Temporaries are private.
    pub fn address_space(self) -> AddressSpace {
        self.space.unwrap_or(AddressSpace::Private)
    }

    pub fn is_const(self) -> bool {
        self.qualifiers.contains(Qualifiers::CONST)
    }

    pub fn is_volatile(self) -> bool {
        self.qualifiers.contains(Qualifiers::VOLATILE)
    }

    pub fn is_void(self) -> bool {
        matches!(self.kind, Kind::Void)
    }

    /// The element and the lanes of a scalar or a vector.
    pub fn as_number(self) -> Option<(Arith, u8)> {
        if let Kind::Number(arith, lanes) = self.kind { Some((arith, lanes)) } else { None }
    }

    pub fn as_scalar(self) -> Option<Arith> {
        if let Kind::Number(arith, 1) = self.kind { Some(arith) } else { None }
    }

    pub fn as_integer(self) -> Option<Arith> {
        self.as_scalar().filter(|arith| !arith.is_float())
    }

    pub fn as_vector(self) -> Option<(Arith, u8)> {
        self.as_number().filter(|&(_, lanes)| lanes > 1)
    }

    pub fn pointee(self) -> Option<Self> {
        if let Kind::Pointer(&pointee) = self.kind { Some(pointee) } else { None }
    }

    pub fn element(self) -> Option<Self> {
        if let Kind::Array(array) = self.kind { Some(array.element.within(self)) } else { None }
    }

    /// The type itself, or that of an array's innermost elements.
    pub fn innermost(self) -> Self {
        std::iter::successors(Some(self), |ty| ty.element()).last().unwrap_or(self)
    }

    pub fn as_record(self) -> Option<&'a RecordBody<'a>> {
        if let Kind::Record(record) = self.kind { record.body.get() } else { None }
    }

    pub fn is_opaque(self, opaque: Opaque) -> bool {
        matches!(self.kind, Kind::Opaque(own) if own == opaque)
    }

    /// Whether values of this type stay in memory.
    pub fn is_aggregate(self) -> bool {
        matches!(self.kind, Kind::Array(_) | Kind::Record(_) | Kind::Block(_))
    }

    /// Images, samplers and pipes, which no pointer, array or struct may hold.
    pub fn is_resource(self) -> bool {
        matches!(self.kind, Kind::Opaque(Opaque::Image(..) | Opaque::Sampler) | Kind::Pipe(..))
    }

    pub fn contents(self) -> Contents {
        let inner = match self.innermost().kind {
            Kind::Record(record) => record.body.get().map_or(Contents::empty(), |b| b.contents),
            Kind::Pointer(_) => Contents::POINTER,
            Kind::Number(Arith::Bool, _) | Kind::Opaque(_) => Contents::DEVICE_ONLY,
            _ => Contents::empty(),
        };
        if self.is_const() { inner | Contents::CONST } else { inner }
    }

    /// Nothing for an incomplete type.
    pub fn extent(self, layout: DataLayout) -> Option<Extent> {
        let natural = match self.kind {
            Kind::Void | Kind::Function(_) => return None,
            Kind::Array(array) => {
                Extent { size: array.stride.size * array.length?, ..array.stride }
            }
            Kind::Record(record) => record.body.get()?.extent,
            Kind::Block(block) => block.closure?.extent,
            _ => layout.extent_of(self.ir()),
        };
        Some(Extent { align: self.align.map_or(natural.align, |log| 1 << log), ..natural })
    }

    /// The type of a value, or of the pointer that stands for an aggregate.
    pub fn ir(self) -> ir::Type {
        match self.kind {
            Kind::Void => ir::Type::VOID,
            Kind::Number(arith, lanes) => arith.ir().with_lanes(lanes.into()),
            Kind::Pointer(pointee) => ir::Type::ptr(pointee.address_space()),
            Kind::Opaque(opaque) => ir::Type::opaque(opaque),
            Kind::Pipe(access, _) => ir::Type::opaque(Opaque::Pipe(access)),
            Kind::Atomic(arith) => arith.ir(),
            Kind::AtomicFlag => ir::Type::I32,
            Kind::Array(_) | Kind::Record(_) | Kind::Block(_) | Kind::Function(_) => {
                ir::Type::ptr(AddressSpace::Private)
            }
        }
    }

    /// C's compatibility, apart from the outermost qualifiers.
    pub fn matches(self, other: Type) -> bool {
        self.matches_within(other, 2)
    }

    /// Signatures nested deeper than `depth` are taken on trust, which bounds the work.
    fn matches_within(self, other: Type, depth: u32) -> bool {
        let (mut a, mut b) = (self, other);
        loop {
            (a, b) = match (a.kind, b.kind) {
                (Kind::Pointer(a), Kind::Pointer(b))
                    if (a.qualifiers, a.space) == (b.qualifiers, b.space) =>
                {
                    (*a, *b)
                }
                (Kind::Array(a), Kind::Array(b))
                    if a.length.zip(b.length).is_none_or(|(a, b)| a == b) =>
                {
                    (a.element, b.element)
                }
                (Kind::Pipe(x, a), Kind::Pipe(y, b)) if x == y => (*a, *b),
                (Kind::Function(a), Kind::Function(b)) => return a.matches_within(b, depth),
                (Kind::Block(a), Kind::Block(b)) => {
                    return a.signature.matches_within(b.signature, depth);
                }
                (Kind::Number(a, m), Kind::Number(b, n)) => return (a, m) == (b, n),
                (Kind::Record(a), Kind::Record(b)) => return ptr::addr_eq(a, b),
                (Kind::Opaque(a), Kind::Opaque(b)) => return a == b,
                (Kind::Atomic(a), Kind::Atomic(b)) => return a == b,
                (Kind::Void, Kind::Void) | (Kind::AtomicFlag, Kind::AtomicFlag) => return true,
                _ => return false,
            };
        }
    }

    /// The type as a program would write it.
    pub fn spell(self, symbols: &Symbols) -> String {
        self.spell_within(symbols, 8, true)
    }

    /// The same for all types that match, whatever typedefs name them.
    pub fn spell_canonically(self, symbols: &Symbols) -> String {
        self.unqualified().spell_within(symbols, 8, false)
    }

    fn spell_within(self, symbols: &Symbols, depth: u32, aliases: bool) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "...".into() };
        let mut words: Vec<String> = self.space.iter().map(ToString::to_string).collect();
        words.extend(self.qualifiers.iter_names().map(|(name, _)| name.to_lowercase()));
        let inner = |ty: Self| ty.spell_within(symbols, depth, aliases);
        let function = |signature: &Signature<'a>, mark: &str| {
            let params = signature.params.iter().take(16);
            let params: Vec<_> =
                params.map(|ty| ty.spell_within(symbols, depth.min(2), aliases)).collect();
            format!("{} {mark}({})", inner(signature.result), params.join(", "))
        };
        let is_unnamed = matches!(self.kind, Kind::Record(record) if record.tag == Symbol::EMPTY);
        words.push(match self.kind {
            _ if self.alias != Symbol::EMPTY && (aliases || is_unnamed) => {
                symbols.name(self.alias).into()
            }
            Kind::Void => "void".into(),
            Kind::Number(arith, 1) => arith.to_string(),
            Kind::Number(arith, lanes) => format!("{arith}{lanes}"),
            Kind::Pointer(&pointee) => {
                let qualifiers = self.qualifiers.iter_names();
                let after: Vec<_> = qualifiers.map(|(name, _)| name.to_lowercase()).collect();
                return format!("{} *{}", inner(pointee), after.join(" "));
            }
            Kind::Array(array) => {
                let length = array.length.map(|length| length.to_string()).unwrap_or_default();
                let element = inner(array.element);
                let (base, more) = element.split_at(element.find('[').unwrap_or(element.len()));
                format!("{base}[{length}]{more}")
            }
            Kind::Record(record) => {
                let tag = Some(symbols.name(record.tag)).filter(|tag| !tag.is_empty());
                let keyword = if record.is_union { "union" } else { "struct" };
                format!("{keyword} {}", tag.unwrap_or("(unnamed)"))
            }
            Kind::Function(signature) => function(signature, ""),
            Kind::Block(block) => function(block.signature, "(^)"),
            Kind::Opaque(opaque) => opaque.to_string(),
            Kind::Pipe(access, &packet) => format!("{access} pipe {}", inner(packet)),
            Kind::Atomic(arith) => format!("atomic_{arith}"),
            Kind::AtomicFlag => "atomic_flag".into(),
        });
        words.join(" ")
    }
}

impl Signature<'_> {
    fn matches_within(&self, other: &Signature, depth: u32) -> bool {
        let same = |a: &Type, b: &Type| depth == 0 || a.matches_within(*b, depth - 1);
        (self.params.len(), self.is_variadic) == (other.params.len(), other.is_variadic)
            && same(&self.result, &other.result)
            && self.params.iter().zip(other.params).all(|(a, b)| same(a, b))
    }
}
