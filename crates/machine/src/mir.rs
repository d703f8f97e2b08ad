//! Machine instructions in SSA form, with block parameters.
//!
//! No flag lives from one instruction to the next: a comparison is one instruction with the branch, move or set that
//! needs it. So anything may be put between two instructions.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use oxcl_ir::cfg::Cfg;
use oxcl_ir::{Extent, FunctionId, Location, Native, Slot};
use smallvec::SmallVec;

/// A virtual register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);
entity_impl!(Reg, "r");

impl Reg {
    pub const NONE: Self = Self(u32::MAX);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Integer,
    /// Floats too.
    Vector,
    Mask,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Integer, Self::Vector, Self::Mask];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Physical(u8);

/// A bit for each [`Physical`].
pub type RegisterSet = u128;

impl Physical {
    pub const COUNT: usize = 96;

    pub const fn new(class: Class, number: u8) -> Self {
        Self(32 * class as u8 + number)
    }

    pub fn class(self) -> Class {
        Class::ALL[usize::from(self.0 / 32)]
    }

    pub fn number(self) -> u8 {
        self.0 % 32
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub const fn bit(self) -> RegisterSet {
        1 << self.0
    }

    pub fn each(mut set: RegisterSet) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let first = (set != 0).then(|| Self(set.trailing_zeros() as u8))?;
            set &= set - 1;
            Some(first)
        })
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Role: u16 {
        const DEF = 1;
        /// A definition that is written before all uses have been read.
        const EARLY = 1 << 1;
        /// The first definition overwrites one of the uses that have this role.
        const REUSED = 1 << 2;
        /// One of the uses that have this role may be in memory, if that is aligned.
        const SPILLED = 1 << 3;
        /// Likewise at any address.
        const MEMORY = 1 << 4 | Self::SPILLED.bits();
        /// Selection has chosen its register.
        const FIXED = 1 << 5;
        /// The assembler is not told of it.
        const HIDDEN = 1 << 6;
        /// It says which lanes are written. The others are kept, unless it is `ZEROING`.
        const WRITE_MASK = 1 << 7;
        const ZEROING = 1 << 8;
        /// The value is not needed after this instruction.
        const DIES = 1 << 9;
    }
}

/// The part of a register that an instruction sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub bytes: u8,
    /// 0 if the instruction does not work lane by lane.
    pub lane_bytes: u8,
    pub lane: Option<u8>,
}

impl From<u8> for View {
    fn from(bytes: u8) -> Self {
        Self { bytes, lane_bytes: 0, lane: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub reg: Reg,
    pub role: Role,
    pub view: View,
    pub physical: Physical,
}

impl Operand {
    pub fn read(reg: Reg, view: impl Into<View>) -> Self {
        Self { reg, role: Role::empty(), view: view.into(), physical: Physical::default() }
    }

    pub fn def(reg: Reg, view: impl Into<View>) -> Self {
        Self::read(reg, view).with(Role::DEF)
    }

    /// For code that is made after allocation.
    pub fn of(physical: Physical, view: impl Into<View>) -> Self {
        Self { physical, ..Self::read(Reg::NONE, view) }
    }

    pub fn with(self, role: Role) -> Self {
        Self { role: self.role | role, ..self }
    }

    pub fn fixed(self, physical: Physical) -> Self {
        Self { physical, ..self.with(Role::FIXED) }
    }

    pub fn viewed(self, view: impl Into<View>) -> Self {
        Self { view: view.into(), ..self }
    }

    pub fn is_def(&self) -> bool {
        self.role.contains(Role::DEF)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Text,
    Constants,
    /// What may be written, by a kernel or by a linker.
    Variables,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Reg(Operand),
    /// The stack pointer, at which the arguments of calls start.
    Stack,
    /// Where that value is spilled, until the frame has been laid out.
    Spill(Reg),
    Slot(Slot),
    Data(Section),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Base,
    pub index: Option<Operand>,
    pub shift: u8,
    pub offset: i32,
    pub bytes: u8,
    /// The number of lanes that one element is copied to, or 0.
    pub broadcast: u8,
}

impl Address {
    pub fn new(base: Base, offset: i32, bytes: u8) -> Self {
        Self { base, index: None, shift: 0, offset, bytes, broadcast: 0 }
    }

    pub fn at(pointer: Reg, offset: i32, bytes: u8) -> Self {
        Self::new(Base::Reg(Operand::read(pointer, 8)), offset, bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    Reg(Operand),
    Memory(Address),
    Immediate(i64),
}

impl From<Operand> for Arg {
    fn from(operand: Operand) -> Self {
        Self::Reg(operand)
    }
}

impl From<Address> for Arg {
    fn from(address: Address) -> Self {
        Self::Memory(address)
    }
}

impl From<i64> for Arg {
    fn from(number: i64) -> Self {
        Self::Immediate(number)
    }
}

impl Arg {
    pub fn operand(&self) -> Option<Operand> {
        if let Self::Reg(operand) = self { Some(*operand) } else { None }
    }

    pub fn is_memory(&self) -> bool {
        matches!(self, Self::Memory(_))
    }
}

/// An array of whatever converts to an [`Arg`].
macro_rules! args {
    ($($arg:expr),* $(,)?) => { [$($crate::mir::Arg::from($arg)),*] };
}
pub(crate) use args;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op<T> {
    Target(T),
    /// `to, from`: a copy, a load that fills the register with zeros, or a store.
    Move,
    /// No code, but no access moves past it.
    Fence,
    /// Defines the arguments that come in registers.
    Entry,
    Call(FunctionId),
    /// A function of the loader's, or a debugger's mark.
    Native(Arc<Native>),
    /// Inline assembly.
    Code(Arc<[u8]>),
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Pure,
    /// It reads memory that never changes, but may fault.
    ReadsConstant,
    Reads,
    /// It keeps its place among all that read or are ordered.
    Ordered,
}

#[derive(Clone, Debug)]
pub struct Inst<T> {
    pub op: Op<T>,
    pub args: SmallVec<[Arg; 4]>,
    pub effect: Effect,
    /// What it changes besides its definitions.
    pub clobbers: RegisterSet,
    pub location: Location,
}

impl<T> Inst<T> {
    pub fn new(op: Op<T>, effect: Effect, args: &[Arg], location: Location) -> Self {
        Self { op, args: SmallVec::from_slice(args), effect, clobbers: 0, location }
    }

    /// Those in addresses too.
    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        let of_arg = |index: usize| match &self.args[index] {
            Arg::Reg(operand) => [Some(operand), None],
            Arg::Memory(Address { base: Base::Reg(base), index, .. }) => {
                [Some(base), index.as_ref()]
            }
            Arg::Memory(address) => [address.index.as_ref(), None],
            Arg::Immediate(_) => [None; 2],
        };
        (0..self.args.len()).flat_map(of_arg).flatten()
    }

    pub fn visit(&mut self, mut visit: impl FnMut(&mut Operand)) {
        for arg in &mut self.args {
            match arg {
                Arg::Reg(operand) => visit(operand),
                Arg::Memory(address) => {
                    if let Base::Reg(base) = &mut address.base {
                        visit(base);
                    }
                    address.index.iter_mut().for_each(&mut visit);
                }
                Arg::Immediate(_) => {}
            }
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.operands().filter(|operand| !operand.is_def()).map(|operand| operand.reg)
    }

    pub fn defs(&self) -> impl Iterator<Item = Reg> {
        self.args.iter().filter_map(Arg::operand).filter(Operand::is_def).map(|operand| operand.reg)
    }

    /// The address, if all that it does is load from there.
    pub fn loaded(&self) -> Option<Address> {
        match (&self.op, &self.args[..]) {
            (Op::Move, [Arg::Reg(_), Arg::Memory(address)]) => Some(*address),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct RegData {
    pub class: Class,
    /// What a copy or a spill moves.
    pub bytes: u8,
    /// An index in [`Function::constants`].
    pub constant: Option<u32>,
}

pub struct Edge {
    pub to: usize,
    pub args: Vec<Reg>,
}

/// With other than one edge, its last instruction returns or chooses. Only the edge of a block with one has arguments,
/// or leads where others do.
pub struct Block<T> {
    pub source: oxcl_ir::Block,
    pub params: Vec<Reg>,
    pub insts: Vec<Inst<T>>,
    pub edges: Vec<Edge>,
    pub predecessors: SmallVec<[usize; 2]>,
    /// An estimate, for one call of the function.
    pub frequency: f32,
    pub is_cold: bool,
    pub innermost: Option<usize>,
}

pub struct Loop {
    /// The header is the first.
    pub blocks: Range<usize>,
    pub preheader: usize,
    pub parent: Option<usize>,
}

pub struct Function<T> {
    /// Each before its successors, unless the edge closes a cycle. Those of a loop lie together.
    pub blocks: Vec<Block<T>>,
    /// Inner ones come first.
    pub loops: Vec<Loop>,
    pub cfg: Cfg,
    pub regs: PrimaryMap<Reg, RegData>,
    /// Instructions with no use. No block has them: each is repeated wherever its value is needed.
    pub constants: Vec<Inst<T>>,
    pub slots: PrimaryMap<Slot, Extent>,
    /// The bytes from the stack pointer on that hold the arguments of calls, and then what is spilled.
    pub stack_bytes: u32,
}

impl<T> Function<T> {
    pub fn constant(&self, reg: Reg) -> Option<&Inst<T>> {
        self.regs[reg].constant.map(|index| &self.constants[index as usize])
    }

    pub fn is_constant(&self, reg: Reg) -> bool {
        self.regs[reg].constant.is_some()
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        let first = self.blocks[block].innermost.map(|id| &self.loops[id]);
        std::iter::successors(first, |data| data.parent.map(|id| &self.loops[id]))
    }
}

/// The place of the source that has the result's register.
pub fn overwritten(args: &[Arg]) -> Option<usize> {
    let result = args.first()?.operand()?.physical;
    args.iter().rposition(|arg| {
        arg.operand().is_some_and(|it| it.role.contains(Role::REUSED) && it.physical == result)
    })
}
