//! A function's blocks, values and calls.

use oxcl_ir::{
    self as ir, AddressSpace, Block, Builder, Cast, Const, Edge, FunctionId, Location, Qualifiers,
    Terminator, Unroll, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op};

use super::constants::Constant;
use super::types::Type;
use super::{Inst, Item, Reader};
use crate::mapping::Input;
use crate::{Id, Result};

/// What an id inside a function stands for.
#[derive(Clone, Copy)]
pub enum Local {
    /// With its type's id. For an aggregate it is the address of memory that does not change under it.
    Value(Id, Value),
    /// A pointer to a built-in variable, or to one lane of it.
    Input(Input, Option<Value>),
    /// An image and a sampler.
    Sampled(Value, Value),
}

struct Phi {
    ty: Id,
    id: Id,
    /// The block's parameter. For an aggregate it is a slot, which each predecessor fills.
    inbox: Value,
}

/// A block that some translated block leads to.
struct Reached {
    block: Block,
    phis: Vec<Phi>,
}

pub struct Body<'b, 'a> {
    pub reader: &'b mut Reader<'a>,
    pub b: Builder<'b>,
    locals: FxHashMap<Id, Local>,
    /// How often each result of `OpCompositeInsert` is among the function's words.
    mentions: FxHashMap<u32, u32>,
    /// The aggregates that `OpCompositeInsert` has made in this block.
    pub inserted: FxHashSet<Id>,
    /// Each label's instructions.
    code: FxHashMap<Id, &'b [Inst<'b>]>,
    reached: FxHashMap<Id, Reached>,
    /// By phi and predecessor.
    incoming: FxHashMap<(Id, Id), Id>,
    pending: Vec<Id>,
    label: Id,
}

/// Blocks are translated as they are reached, so a definition comes before its uses whatever order they lie in.
pub fn translate(reader: &mut Reader, id: FunctionId, insts: &[Inst]) -> Result {
    let mut pieces = insts.chunk_by(|_, next| next.op != Op::Label).peekable();
    let header = pieces.next_if(|piece| piece[0].op != Op::Label).unwrap_or_default();
    let labelled = pieces.map(|piece| Ok((piece[0].reading(Inst::word)?, &piece[1..])));
    let blocks = labelled.collect::<Result<Vec<_>>>()?;
    let Some(&(first, _)) = blocks.first() else { return Ok(()) };

    let mut function = reader.module.functions[id].declaration();
    let entry = function.define();
    let mut body = Body {
        reader,
        b: Builder::new(&mut function, entry),
        locals: FxHashMap::default(),
        mentions: count_mentions(insts),
        inserted: FxHashSet::default(),
        code: blocks.iter().copied().collect(),
        reached: FxHashMap::from_iter([(first, Reached { block: entry, phis: Vec::new() })]),
        incoming: FxHashMap::default(),
        pending: vec![first],
        label: first,
    };
    ensure!(body.code.len() == blocks.len(), "two blocks of a function have the same label");
    body.parameters(header)?;
    while let Some(label) = body.pending.pop() {
        body.block(label)?;
    }
    reader.module.functions[id] = function;
    Ok(())
}

fn count_mentions(insts: &[Inst]) -> FxHashMap<Id, u32> {
    let insertions = insts.iter().filter(|inst| inst.op == Op::CompositeInsert);
    let mut mentions: FxHashMap<Id, u32> =
        insertions.filter_map(|inst| Some((*inst.rest.get(1)?, 0))).collect();
    for word in insts.iter().flat_map(|inst| inst.rest) {
        if let Some(count) = mentions.get_mut(word) {
            *count += 1;
        }
    }
    mentions
}

impl Body<'_, '_> {
    /// Whether a result of `OpCompositeInsert` has one mention besides its definition.
    pub fn is_used_once(&self, id: Id) -> bool {
        self.mentions.get(&id) == Some(&2)
    }

    fn parameters(&mut self, header: &[Inst]) -> Result {
        let declared: Vec<_> =
            header.iter().filter(|inst| inst.op == Op::FunctionParameter).collect();
        let values = self.b.function.arguments().to_vec();
        for (inst, value) in declared.into_iter().rev().zip(values.into_iter().rev()) {
            inst.reading(|inst| {
                let [ty, id] = inst.words()?;
                self.define(ty, id, value)
            })?;
        }
        Ok(())
    }

    fn block(&mut self, label: Id) -> Result {
        self.inserted = FxHashSet::default();
        (self.label, self.b.block, self.b.location) =
            (label, self.reached[&label].block, Location::default());
        for index in 0..self.reached[&label].phis.len() {
            let Phi { ty, id, inbox } = self.reached[&label].phis[index];
            let value = if self.reader.is_aggregate(ty) { self.copy_of(ty, inbox)? } else { inbox };
            self.define(ty, id, value)?;
        }
        for inst in self.code[&label] {
            if inst.reading(|inst| self.step(inst))? {
                return Ok(());
            }
        }
        bail!("block %{label} has no terminator")
    }

    /// Translates one instruction, and tells whether it ends the block.
    fn step(&mut self, inst: &mut Inst) -> Result<bool> {
        let terminator = match inst.op {
            Op::Branch => Terminator::Jump(self.edge(inst.word()?)?),
            Op::BranchConditional => {
                let [condition, if_true, if_false] = inst.words()?;
                Terminator::Branch(
                    self.value(condition)?,
                    [self.edge(if_true)?, self.edge(if_false)?],
                )
            }
            Op::Switch => self.switch(inst)?,
            Op::Return => Terminator::Return(None),
            Op::ReturnValue => self.return_value(inst.word()?)?,
            Op::Unreachable => Terminator::Unreachable,
            _ => return self.instruction(inst).map(|()| false),
        };
        self.b.terminate(terminator);
        Ok(true)
    }

    fn instruction(&mut self, inst: &mut Inst) -> Result {
        match inst.op {
            Op::Nop
            | Op::Phi
            | Op::SelectionMerge
            | Op::LoopControlINTEL
            | Op::LifetimeStart
            | Op::LifetimeStop
            | Op::AssumeTrueKHR => {}
            Op::ExtInst if self.reader.is_ignored(inst) => {}
            Op::Line => self.line(inst.words()?),
            Op::NoLine => self.b.location = Location::default(),
            Op::LoopMerge => self.b.function[self.b.block].unroll = unroll_hint(inst)?,
            Op::FunctionCall => self.call(inst)?,
            Op::CopyObject | Op::ExpectKHR => {
                let [ty, id, source] = inst.words()?;
                if !self.forward_input(id, source)? {
                    let value = self.value(source)?;
                    self.define(ty, id, value)?;
                }
            }
            _ => {
                let families = [
                    Self::memory,
                    Self::composite,
                    Self::synchronize,
                    Self::builtin,
                    Self::arithmetic,
                ];
                for family in families {
                    if family(self, &mut inst.clone())? {
                        return Ok(());
                    }
                }
                unsupported!("the instruction is not supported")
            }
        }
        Ok(())
    }

    fn line(&mut self, [file, line, column]: [u32; 3]) {
        let reader = &mut *self.reader;
        if !reader.files.contains_key(&file)
            && let (Some(Item::String(name)), Ok(number)) =
                (reader.items.get(&file), reader.module.files.len().try_into())
        {
            reader.module.files.push(name.clone());
            reader.files.insert(file, number);
        }
        let column = column.try_into().unwrap_or(u16::MAX);
        self.b.location = reader
            .files
            .get(&file)
            .map_or_else(Location::default, |&file| Location { file, line, column });
    }

    fn reach(&mut self, label: Id) -> Result {
        let Some(&code) = self.code.get(&label) else {
            bail!("%{label} is not a block of this function")
        };
        let mut reached = Reached { block: self.b.function.add_block(), phis: Vec::new() };
        for mut inst in code.iter().copied().filter(|inst| inst.op == Op::Phi) {
            let [ty, id] = inst.words()?;
            let inbox = match self.reader.is_aggregate(ty) {
                true => self.temporary(ty)?,
                false => self.b.function.add_param(reached.block, self.reader.value_type(ty)?),
            };
            reached.phis.push(Phi { ty, id, inbox });
            self.incoming.extend(
                inst.remaining().as_chunks().0.iter().map(|&[value, from]| ((id, from), value)),
            );
        }
        self.reached.insert(label, reached);
        self.pending.push(label);
        Ok(())
    }

    fn edge(&mut self, label: Id) -> Result<Edge> {
        if !self.reached.contains_key(&label) {
            self.reach(label)?;
        }
        let mut edge = Edge::from(self.reached[&label].block);
        for index in 0..self.reached[&label].phis.len() {
            let Phi { ty, id, inbox } = self.reached[&label].phis[index];
            let Some(&value) = self.incoming.get(&(id, self.label)) else {
                bail!("phi %{id} has no value for block %{}", self.label)
            };
            if self.reader.is_aggregate(ty) {
                self.store_part(inbox, ty, value)?;
            } else {
                edge.args.push(self.value(value)?);
            }
        }
        self.reader.spend(size_of_val(&edge.args[..]) as u64)?;
        Ok(edge)
    }

    fn switch(&mut self, inst: &mut Inst) -> Result<Terminator> {
        let (on, default) = (self.value(inst.word()?)?, inst.word()?);
        let ty = self.b.ty(on);
        let (mut cases, mut edges) = (Vec::new(), Vec::new());
        while !inst.rest.is_empty() {
            cases.push(ty.truncate(inst.number(ty.bits())?));
            let label = inst.word()?;
            edges.push(self.edge(label)?);
            self.reader.spend((self.reached[&label].phis.len() * size_of::<Phi>()) as u64)?;
        }
        edges.push(self.edge(default)?);
        Ok(Terminator::Switch { on, cases, edges })
    }

    fn return_value(&mut self, id: Id) -> Result<Terminator> {
        let ty = self.type_of(id)?;
        if !self.reader.is_aggregate(ty) {
            return Ok(Terminator::Return(Some(self.value(id)?)));
        }
        let extent = Some(self.reader.extent(ty)?);
        let first = self.b.function.params.first();
        let is_returned = first.is_some_and(|param| {
            param.qualifiers == Qualifiers::RESULT && param.aggregate == extent
        });
        ensure!(is_returned, "%{id} does not have the function's result type");
        self.store_part(self.b.function.arguments()[0], ty, id)?;
        Ok(Terminator::Return(None))
    }

    fn call(&mut self, inst: &mut Inst) -> Result {
        let [ty, id, callee] = inst.words()?;
        let callee = self.reader.function(callee)?.1;
        if let Some(result) = self.call_imported_builtin(callee, inst.rest)? {
            return self.define(ty, id, result);
        }
        let returned = self.reader.is_aggregate(ty).then(|| self.temporary(ty)).transpose()?;
        let mut args: Vec<Value> = returned.into_iter().collect();
        for &arg in inst.remaining() {
            let value = self.value(arg)?;
            let param = self.reader.module.functions[callee].params.get(args.len());
            let copied = param
                .filter(|param| param.qualifiers != Qualifiers::RESULT)
                .and_then(|param| param.aggregate);
            args.push(copied.map_or(value, |extent| self.copy_bytes(value, extent)));
        }
        let result =
            self.b.inst(ir::Op::Call(callee), self.reader.module.functions[callee].result, &args);
        self.define(ty, id, returned.unwrap_or(result))
    }

    pub fn bind(&mut self, id: Id, local: Local) -> Result {
        ensure!(
            !self.reader.items.contains_key(&id) && self.locals.insert(id, local).is_none(),
            "%{id} is defined twice"
        );
        Ok(())
    }

    pub fn define(&mut self, ty: Id, id: Id, value: Value) -> Result {
        let actual = self.b.ty(value);
        let fits = if self.reader.is_aggregate(ty) {
            actual.space().is_some()
        } else {
            actual == self.reader.value_type(ty)?
        };
        ensure!(fits, "its result is {actual}, which type %{ty} is not");
        self.bind(id, Local::Value(ty, value))
    }

    pub fn local(&self, id: Id) -> Option<Local> {
        self.locals.get(&id).copied().or_else(|| match self.reader.items.get(&id) {
            Some(&Item::Input(input)) => Some(Local::Input(input, None)),
            _ => None,
        })
    }

    /// Makes `id` another name for `source`, if that points to a built-in variable.
    pub fn forward_input(&mut self, id: Id, source: Id) -> Result<bool> {
        match self.local(source) {
            Some(input @ Local::Input(..)) => self.bind(id, input).map(|()| true),
            _ => Ok(false),
        }
    }

    pub fn type_of(&self, id: Id) -> Result<Id> {
        match self.locals.get(&id) {
            Some(&Local::Value(ty, _)) => Ok(ty),
            _ => self.reader.constant(id).map(|(ty, _)| ty),
        }
    }

    pub fn value(&mut self, id: Id) -> Result<Value> {
        if let Some(&Local::Value(_, value)) = self.locals.get(&id) {
            return Ok(value);
        }
        let (ty, constant) =
            self.reader.constant(id).map(|(ty, constant)| (ty, constant.clone()))?;
        match (self.reader.ty(ty)?, &constant) {
            (Type::Array { .. } | Type::Struct { .. }, Constant::Composite(_)) => {
                let global = Const::Global(self.reader.pooled(id)?);
                Ok(self.b.function.constant(ir::Type::ptr(AddressSpace::Constant), global))
            }
            (Type::Array { .. } | Type::Struct { .. }, _) => {
                let slot = self.temporary(ty)?;
                self.store_part(slot, ty, id).map(|()| slot)
            }
            _ => self.constant(self.reader.value_type(ty)?, &constant),
        }
    }

    pub fn values<const N: usize>(&mut self, inst: &mut Inst) -> Result<[Value; N]> {
        let ids: [Id; N] = inst.words()?;
        let values = ids.into_iter().map(|id| self.value(id)).collect::<Result<ir::Values>>()?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    fn constant(&mut self, ty: ir::Type, constant: &Constant) -> Result<Value> {
        let layout = self.reader.module.layout;
        Ok(match *constant {
            Constant::Null => self.b.zero(ty),
            Constant::Undef => self.b.undef(ty),
            Constant::Bits(bits) if ty.bits() > 0 => self.b.int(ty, bits as i64),
            Constant::Bits(bits) => {
                let bits = self.b.int(
                    layout.pointer_int(ty.space().unwrap_or(AddressSpace::Global)),
                    bits as i64,
                );
                self.b.cast(
                    if ty.space().is_some() { Cast::IntToPtr } else { Cast::Bitcast },
                    bits,
                    ty,
                )
            }
            Constant::Composite(ref lanes) => {
                let Some(lanes) = lanes.iter().map(Constant::bits).collect() else {
                    bail!("a vector constant holds an address")
                };
                self.b.function.constant(ty, Const::Lanes(lanes))
            }
            Constant::Address(global, offset) => {
                let base = self.b.function.constant(
                    ir::Type::ptr(self.reader.module.globals[global].space),
                    Const::Global(global),
                );
                let address = self.b.offset(layout, base, offset);
                self.reinterpret(address, ty)
            }
        })
    }
}

fn unroll_hint(inst: &mut Inst) -> Result<Option<Unroll>> {
    let [_merge, _continue, control] = inst.words()?;
    let control = LoopControl::from_bits_retain(control);
    // Each of these bits has one literal, in their order, and the partial count's comes after them.
    let earlier = LoopControl::DEPENDENCY_LENGTH
        | LoopControl::MIN_ITERATIONS
        | LoopControl::MAX_ITERATIONS
        | LoopControl::ITERATION_MULTIPLE
        | LoopControl::PEEL_COUNT;
    Ok(if control.contains(LoopControl::DONT_UNROLL) {
        Some(Unroll::Times(1))
    } else if control.contains(LoopControl::PARTIAL_COUNT) {
        inst.rest
            .get((control & earlier).bits().count_ones() as usize)
            .map(|&factor| Unroll::Times(factor.max(1)))
    } else {
        control.contains(LoopControl::UNROLL).then_some(Unroll::Full)
    })
}
