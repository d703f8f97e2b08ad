//! A function: its values, blocks and slots.

use std::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Const, Extent, Flags, Linkage, Location, Op, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

/// Private memory that lasts for one call of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "s");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub linkage: Linkage,
    pub params: Vec<Param>,
    pub result: Type,
    pub is_variadic: bool,
    pub inlining: Inlining,
    pub kernel: Option<Kernel>,
    pub location: Location,
    /// May hold nodes that no block lists any more.
    pub nodes: PrimaryMap<Value, Node>,
    /// Empty in a declaration.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, SlotData>,
    constants: FxHashMap<(Type, Const), Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub ty: Type,
    pub name: String,
    /// A kernel parameter's type as `CL_KERNEL_ARG_TYPE_NAME` spells it.
    pub type_name: String,
    /// Set if this is a private pointer to an aggregate that is passed by value or returned.
    pub aggregate: Option<Extent>,
    pub qualifiers: Qualifiers,
}

impl Param {
    #[inline]
    pub fn new(ty: Type) -> Self {
        Self {
            ty,
            name: String::new(),
            type_name: String::new(),
            aggregate: None,
            qualifiers: Qualifiers::empty(),
        }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Qualifiers: u8 {
        /// Of what a pointer points to, as is `VOLATILE`.
        const CONST = 1;
        const RESTRICT = 2;
        const VOLATILE = 4;
        /// The function returns an aggregate through this pointer.
        const RESULT = 8;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Inlining {
    #[default]
    Auto,
    Always,
    Never,
    /// The inliner's budget has ruled it out, in a program that is too large to inline whole.
    Declined,
}

/// What only a kernel has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    pub required_size: Option<[u32; 3]>,
    pub size_hint: Option<[u32; 3]>,
    /// The type's name in OpenCL C.
    pub vector_hint: Option<String>,
    pub required_sub_group_size: Option<u32>,
    /// How many sub-groups a work-group must have.
    pub required_sub_groups: Option<u32>,
    /// Whether the global size must be a multiple of the local size.
    pub uniform_groups: bool,
}

#[derive(Clone, Debug)]
pub struct SlotData {
    pub name: String,
    pub extent: Extent,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub args: Values,
    pub ty: Type,
    pub flags: Flags,
    pub location: Location,
}

impl Node {
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Self {
        Self { op, args: args.into(), ty, flags: Flags::empty(), location: Location::default() }
    }

    /// Whether it must run even if nothing uses its result.
    #[inline]
    pub fn has_effect(&self) -> bool {
        let only_a_result = self.op.is_pure()
            || self.op.is_load()
            || matches!(self.op, Op::Param | Op::SubGroup(_));
        !only_a_result || self.flags.contains(Flags::VOLATILE)
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// On a loop's header, what the author asked for.
    pub unroll: Option<Unroll>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Full,
    /// By this factor; 1 forbids unrolling.
    Times(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    pub args: Values,
}

impl Edge {
    #[inline]
    pub fn new(to: Block, args: &[Value]) -> Self {
        Self { to, args: args.into() }
    }
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Self::new(to, &[])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the `bool` is true.
    Branch(Value, [Edge; 2]),
    /// Takes the edge of the case that equals the integer, or else the last, which has no case.
    Switch {
        on: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
    Return(Option<Value>),
    #[default]
    Unreachable,
}

impl Terminator {
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    #[inline]
    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    /// Sends its edges to `old` to `new` instead, with the same arguments.
    pub fn redirect(&mut self, old: Block, new: Block) {
        self.edges_mut().iter_mut().filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
    }

    /// The value that it tests or returns.
    #[inline]
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Self::Branch(value, _) | Self::Switch { on: value, .. } => Some(value),
            Self::Return(value) => value,
            Self::Jump(_) | Self::Unreachable => None,
        }
    }

    /// The operand and every edge's arguments.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operand()
            .into_iter()
            .chain(self.edges().iter().flat_map(|edge| edge.args.iter().copied()))
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Self::Branch(value, _) | Self::Switch { on: value, .. } | Self::Return(Some(value)) =
            self
        {
            *value = map(*value);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

impl Function {
    /// A declaration, which [`Function::define`] gives a body.
    #[inline]
    pub fn new(
        name: impl Into<String>,
        linkage: Linkage,
        params: Vec<Param>,
        result: Type,
    ) -> Self {
        Self {
            name: name.into(),
            linkage,
            params,
            result,
            is_variadic: false,
            inlining: Inlining::Auto,
            kernel: None,
            location: Location::default(),
            nodes: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            constants: FxHashMap::default(),
        }
    }

    /// The same function without its body.
    pub fn declaration(&self) -> Self {
        Self {
            is_variadic: self.is_variadic,
            inlining: self.inlining,
            kernel: self.kernel.clone(),
            location: self.location,
            ..Self::new(self.name.clone(), self.linkage, self.params.clone(), self.result)
        }
    }

    /// Adds the entry block, with a parameter for each of the function's.
    pub fn define(&mut self) -> Block {
        let entry = self.add_block();
        for index in 0..self.params.len() {
            self.add_param(entry, self.params[index].ty);
        }
        entry
    }

    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    #[inline]
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    /// The values of the function's parameters.
    #[inline]
    pub fn arguments(&self) -> &[Value] {
        &self[self.entry()].params
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.nodes.push(Node::new(Op::Param, ty, &[]));
        self[block].params.push(value);
        value
    }

    /// Adds a slot and gives its address.
    pub fn add_slot(&mut self, name: impl Into<String>, extent: Extent) -> Value {
        let slot = self.slots.push(SlotData { name: name.into(), extent });
        self.constant(Type::ptr(crate::AddressSpace::Private), Const::Slot(slot))
    }

    /// Adds an instruction at the end of a block.
    #[inline]
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        let value = self.nodes.push(node);
        self[block].insts.push(value);
        value
    }

    /// The one value for this constant. Never change its node in place: use [`Function::map_constants`].
    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        let constant = match constant {
            Const::Bits(bits) => Const::Bits(ty.truncate(bits)),
            Const::Lanes(lanes) if lanes.iter().all(|&lane| lane == lanes[0]) => {
                Const::Bits(lanes[0])
            }
            other => other,
        };
        *self.constants.entry((ty, constant)).or_insert_with_key(|(_, constant)| {
            self.nodes.push(Node::new(Op::Const(constant.clone()), ty, &[]))
        })
    }

    /// Changes constants in place, as when the functions and globals they name are renumbered.
    pub fn map_constants(&mut self, mut map: impl FnMut(&mut Const)) {
        self.constants.clear();
        for (value, node) in self.nodes.iter_mut() {
            if let Op::Const(constant) = &mut node.op {
                map(constant);
                self.constants.entry((node.ty, constant.clone())).or_insert(value);
            }
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<&Const> {
        match &self[value].op {
            Op::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The bits of a constant that is the same in every lane.
    #[inline]
    pub fn as_bits(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(Const::Bits(bits)) => Some(bits),
            _ => None,
        }
    }

    /// Like [`Function::as_bits`], read as a signed number of at most 64 bits.
    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i64> {
        let ty = self.ty(value);
        self.as_bits(value).filter(|_| ty.bits() <= 64).map(|bits| ty.sign_extend(bits))
    }

    /// Every instruction that a block lists, in no particular order.
    pub fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.insts.iter().copied())
    }

    /// The instructions of some blocks, in their order.
    pub fn insts_in(&self, blocks: &[Block]) -> impl Iterator<Item = Value> {
        blocks.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    /// The block that defines each parameter and instruction.
    pub fn defining_blocks(&self) -> SecondaryMap<Value, Option<Block>> {
        let mut blocks = SecondaryMap::with_capacity(self.nodes.len());
        for (block, data) in self.blocks.iter() {
            for &value in data.params.iter().chain(&data.insts) {
                blocks[value] = Some(block);
            }
        }
        blocks
    }

    /// Every operand of every instruction and terminator.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let operands = self.insts().flat_map(|inst| self[inst].args.iter().copied());
        operands.chain(self.blocks.values().flat_map(|block| block.terminator.uses()))
    }

    /// Replaces every operand of every instruction and terminator.
    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            for &inst in &block.insts {
                for arg in &mut self.nodes[inst].args {
                    *arg = map(*arg);
                }
            }
            block.terminator.map_uses(&mut map);
        }
    }
}

impl Index<Value> for Function {
    type Output = Node;
    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;
    #[inline]
    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl IndexMut<Block> for Function {
    #[inline]
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
