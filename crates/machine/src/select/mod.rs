//! Selects instructions for legal IR, in one walk.
//!
//! Every value gets its own instructions. A user that can do better looks through its operands, and what then has no use
//! is dropped later. Loads are folded later too, wherever an operand allows it.

mod blocks;
mod calls;
mod inline_assembly;
mod shuffles;

use std::cell::OnceCell;

use oxcl_ir::debug::Mark;
use oxcl_ir::{
    self as ir, Const, EntitySet, Flags, Location, Node, PrimaryMap, SecondaryMap, Terminator,
    Type, Value,
};
use oxcl_target::CpuLevel;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::blocks::split_edges;
pub use self::shuffles::{Pattern, Pick};
use crate::data::Data;
use crate::legalize::Legal;
use crate::mir::*;
use crate::{Error, Isa, lane_bits};

pub struct Selector<'a, 'm, T> {
    pub legal: &'a Legal,
    pub function: &'a ir::Function,
    pub level: CpuLevel,
    pub data: &'a mut Data<'m>,
    pub out: Function<T>,
    block: usize,
    location: Location,
    regs: SecondaryMap<Value, Option<Reg>>,
    use_counts: SecondaryMap<Value, u32>,
    displaced: OnceCell<EntitySet<Value>>,
    /// The block of each value, and how many ordered instructions had been selected before it.
    origins: SecondaryMap<Value, (usize, u32)>,
    epoch: u32,
    constants: FxHashMap<(Op<T>, SmallVec<[Arg; 2]>), Reg>,
    outputs: FxHashMap<Value, Vec<Reg>>,
    /// For each variable that a debugger sees, in each frame.
    cells: FxHashMap<(std::sync::Arc<ir::Native>, u16), ir::Slot>,
    /// The block and the place in it.
    definitions: SecondaryMap<Reg, Option<(usize, usize)>>,
    /// For a register that has each bit of another flipped, that other.
    pub inverses: SecondaryMap<Reg, Option<Reg>>,
    /// The bits of an integer register above which all are zero.
    pub significant_bits: SecondaryMap<Reg, u8>,
}

pub fn select<T: Isa>(
    legal: &Legal,
    cold: &EntitySet<ir::Block>,
    level: CpuLevel,
    data: &mut Data,
) -> Result<Function<T>, Error> {
    let function = &legal.function;
    let (cfg, blocks, loops) = blocks::arrange(function, cold);
    let mut slots = PrimaryMap::new();
    slots.extend(function.slots.values().map(|slot| slot.extent));
    let mut this = Selector {
        legal,
        function,
        level,
        data,
        out: Function {
            blocks,
            loops,
            cfg,
            regs: PrimaryMap::new(),
            constants: Vec::new(),
            slots,
            stack_bytes: 0,
        },
        block: 0,
        location: Location::default(),
        regs: SecondaryMap::with_capacity(function.nodes.len()),
        use_counts: SecondaryMap::with_capacity(function.nodes.len()),
        displaced: OnceCell::new(),
        origins: SecondaryMap::with_default((usize::MAX, 0)),
        epoch: 0,
        constants: FxHashMap::default(),
        outputs: FxHashMap::default(),
        cells: FxHashMap::default(),
        definitions: SecondaryMap::new(),
        inverses: SecondaryMap::new(),
        significant_bits: SecondaryMap::with_default(64),
    };
    function.uses().for_each(|value| this.use_counts[value] += 1);
    this.enter();
    for block in 0..this.out.blocks.len() {
        this.block = block;
        this.select_block()?;
    }
    Ok(this.out)
}

/// The bytes of a value. A `bool` counts as a word.
pub fn size_of(ty: Type) -> u8 {
    if ty.is_bool() { 4 } else { (lane_bits(ty) / 8 * u32::from(ty.lanes)) as u8 }
}

/// The bytes of the registers that instructions on this type work in.
pub fn word(ty: Type) -> u8 {
    size_of(ty).max(4)
}

pub fn class_of(ty: Type) -> Class {
    match (ty.is_vector(), ty.is_bool()) {
        (true, true) => Class::Mask,
        (false, _) if !ty.is_float() => Class::Integer,
        _ => Class::Vector,
    }
}

impl<'a, T: Isa> Selector<'a, '_, T> {
    fn select_block(&mut self) -> Result<(), Error> {
        let (function, block) = (self.function, self.block);
        let source = &function[self.out.blocks[block].source];
        self.out.blocks[block].insts.reserve(source.insts.len() + source.insts.len() / 4);
        for &param in source.params.iter().filter(|_| block > 0) {
            let reg = self.fresh_for(function.ty(param));
            (self.regs[param], self.origins[param]) = (Some(reg), (block, self.epoch));
            self.out.blocks[block].params.push(reg);
        }
        for &inst in &source.insts {
            let node = &function[inst];
            // A variable's mark has the location of its function, where a debugger would then stop.
            if node.location.is_known() && !matches!(Mark::of(&node.op), Some(Mark::Variable(_))) {
                self.location = node.location;
            }
            self.regs[inst] = self.select_inst(inst, node)?;
            self.origins[inst] = (block, self.epoch);
        }
        match &source.terminator {
            Terminator::Jump(edge) => {
                self.out.blocks[block].edges[0].args =
                    edge.args.iter().map(|&arg| self.reg(arg)).collect();
            }
            &Terminator::Branch(condition, _) => T::branch(self, condition),
            &Terminator::Switch { on, .. } => {
                let index = self.reg(on);
                T::jump_table(self, index);
            }
            // Running off the end of the code would take the host down, where returning does no harm.
            terminator => self.leave(terminator.operand()),
        }
        self.location = Location::default();
        Ok(())
    }

    fn select_inst(&mut self, inst: Value, node: &Node) -> Result<Option<Reg>, Error> {
        for &arg in &node.args {
            match self.function.as_const(arg) {
                Some(&Const::Global(id)) => drop(self.data.global(id)?),
                Some(Const::Function(_)) => {
                    return Err(Error::Unsupported("the address of a function".into()));
                }
                _ => {}
            }
        }
        let unsupported =
            || Error::Unsupported(format!("the operation {:?} on {}", node.op, node.ty));
        Ok(match &node.op {
            ir::Op::Load { .. } => {
                let address = T::address(self, node.args[0], 0, size_of(node.ty));
                Some(self.load(class_of(node.ty), address, reading(node.flags)))
            }
            &ir::Op::Call(callee) => self.call(callee, node)?,
            ir::Op::Native(native) => {
                let outputs = self.native(native, node)?;
                self.outputs.entry(inst).or_insert(outputs).first().copied()
            }
            &ir::Op::Output(index) => Some(self.outputs[&node.args[0]][index as usize]),
            _ if node.ty.is_void() => {
                T::perform(self, inst).map(|()| None).ok_or_else(unsupported)?
            }
            _ => Some(T::compute(self, inst).ok_or_else(unsupported)?),
        })
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn reg(&mut self, value: Value) -> Reg {
        let function = self.function;
        self.regs[value].unwrap_or_else(|| {
            let constant = function.as_const(value).expect("a value is defined before it is used");
            let reg = T::constant(self, function.ty(value), constant);
            *self.regs[value].insert(reg)
        })
    }

    pub fn fresh(&mut self, class: Class, bytes: u8) -> Reg {
        let bytes = if class == Class::Vector { bytes.max(16) } else { 8 };
        self.out.regs.push(RegData { class, bytes, constant: None })
    }

    pub fn fresh_for(&mut self, ty: Type) -> Reg {
        self.fresh(class_of(ty), size_of(ty))
    }

    /// On both instruction sets, writing a word clears the rest of its register.
    fn note_definitions(&mut self, inst: &Inst<T>, place: Option<(usize, usize)>) {
        for def in inst.args.iter().filter_map(Arg::operand).filter(Operand::is_def) {
            self.definitions[def.reg] = place;
            if def.view.bytes == 4 && matches!(inst.op, Op::Target(_)) {
                self.significant_bits[def.reg] = 32;
            }
        }
    }

    pub fn push_inst(&mut self, inst: Inst<T>) {
        self.note_definitions(&inst, Some((self.block, self.out.blocks[self.block].insts.len())));
        self.epoch += u32::from(inst.effect == Effect::Ordered);
        self.out.blocks[self.block].insts.push(Inst { location: self.location, ..inst });
    }

    pub fn push(&mut self, op: T, effect: Effect, args: &[Arg]) {
        self.push_inst(Inst::new(Op::Target(op), effect, args, self.location));
    }

    /// Adds an instruction whose first argument defines a new register, and gives that.
    pub fn define(
        &mut self,
        op: T,
        effect: Effect,
        class: Class,
        view: impl Into<View>,
        args: &[Arg],
    ) -> Reg {
        let view = view.into();
        let reg = self.fresh(class, view.bytes);
        let mut inst =
            Inst::new(Op::Target(op), effect, &args![Operand::def(reg, view)], self.location);
        inst.args.extend_from_slice(args);
        self.push_inst(inst);
        reg
    }

    pub fn load(&mut self, class: Class, address: Address, effect: Effect) -> Reg {
        let bytes = address.bytes * address.broadcast.max(1);
        let reg = self.fresh(class, bytes);
        self.push_inst(Inst::new(
            Op::Move,
            effect,
            &args![Operand::def(reg, bytes), address],
            self.location,
        ));
        self.significant_bits[reg] = address.bytes.min(8) * 8;
        reg
    }

    pub fn store(&mut self, address: Address, reg: Reg) {
        let args = args![address, Operand::read(reg, address.bytes)];
        self.push_inst(Inst::new(Op::Move, Effect::Ordered, &args, self.location));
    }

    /// Holds the memory accesses on either side where they are.
    pub fn compiler_barrier(&mut self) {
        self.push_inst(Inst::new(Op::Fence, Effect::Ordered, &[], self.location));
    }

    /// The register that an instruction without uses gives.
    pub fn constant(
        &mut self,
        op: Op<T>,
        class: Class,
        view: impl Into<View>,
        args: &[Arg],
    ) -> Reg {
        let view = view.into();
        let shape = Operand::of(Physical::new(class, 0), view);
        let key = (op, args![shape].iter().chain(args).copied().collect());
        if let Some(&reg) = self.constants.get(&key) {
            return reg;
        }
        let reg = self.fresh(class, view.bytes);
        let mut inst = Inst::new(key.0.clone(), Effect::Pure, &key.1, Location::default());
        inst.args[0] = Operand::def(reg, view).into();
        self.note_definitions(&inst, None);
        self.out.regs[reg].constant = Some(self.out.constants.len() as u32);
        self.out.constants.push(inst);
        self.constants.insert(key, reg);
        reg
    }

    /// A constant that is loaded.
    pub fn pooled(&mut self, class: Class, bytes: &[u8]) -> Reg {
        let address =
            Address::new(Base::Data(Section::Constants), self.data.pool(bytes), bytes.len() as u8);
        self.constant(Op::Move, class, address.bytes, &args![address])
    }

    /// Where a constant points, if it is the address of a slot or a variable.
    pub fn place_of(&mut self, constant: &Const) -> Option<(Base, i32)> {
        match *constant {
            Const::Slot(slot) => Some((Base::Slot(slot), 0)),
            Const::Global(id) => {
                self.data.global(id).ok().map(|(section, offset)| (Base::Data(section), offset))
            }
            _ => None,
        }
    }

    /// The instruction of this block that defines a register.
    pub fn definition(&self, reg: Reg) -> Option<&Inst<T>> {
        let (block, index) = self.definitions[reg].filter(|place| place.0 == self.block)?;
        Some(&self.out.blocks[block].insts[index])
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.use_counts[value] == 1
    }

    /// Whether a constant is added to it anywhere.
    pub fn is_displaced(&self, value: Value) -> bool {
        let function = self.function;
        let adds_constant = |node: &&Node| {
            node.op == ir::Op::Binary(ir::BinaryOp::Add) && function.as_bits(node.args[1]).is_some()
        };
        let find = || {
            let mut displaced = EntitySet::new();
            let sums = function.insts().map(|inst| &function[inst]).filter(adds_constant);
            displaced.extend(sums.map(|node| node.args[0]));
            displaced
        };
        self.displaced.get_or_init(find).contains(value)
    }

    /// Has the later users of a value of this block read another register that holds it.
    pub fn replace(&mut self, value: Value, reg: Reg) -> Reg {
        *self.regs[value].insert(reg)
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.use_counts[value] > 0
    }

    /// The node of a value that a user may compute again: doing so takes no work into a loop.
    pub fn nearby(&self, value: Value) -> Option<&'a Node> {
        let origin = self.out.blocks.get(self.origins[value].0)?;
        (origin.innermost == self.out.blocks[self.block].innermost).then_some(&self.function[value])
    }

    /// Likewise, if that keeps no operand live for longer than another user needs the value.
    pub fn foldable(&self, value: Value) -> Option<&'a Node> {
        self.nearby(value)
            .filter(|_| self.has_one_use(value) || self.origins[value].0 == self.block)
    }

    /// The operands of a nearby value that only this user needs, if it is the result of `op`.
    pub fn own(&self, value: Value, op: ir::Op) -> Option<&'a [Value]> {
        self.nearby(value)
            .filter(|node| node.op == op && self.has_one_use(value))
            .map(|node| &node.args[..])
    }

    /// The pointer and the effect of a load that would give the same here.
    pub fn reloadable(&self, value: Value) -> Option<(Value, Effect)> {
        let (node, (block, epoch)) = (&self.function[value], self.origins[value]);
        let effect = reading(node.flags);
        let is_same =
            effect == Effect::ReadsConstant || effect == Effect::Reads && epoch == self.epoch;
        (matches!(node.op, ir::Op::Load { .. }) && block == self.block && is_same)
            .then(|| (node.args[0], effect))
    }

    /// Loads a part of a value that was loaded, in place of taking it from the register.
    pub fn reload(&mut self, value: Value, offset: u8, ty: Type) -> Option<Reg> {
        let (pointer, effect) = self.reloadable(value)?;
        let address = T::address(self, pointer, offset.into(), size_of(ty));
        Some(self.load(class_of(ty), address, effect))
    }

    /// A pointer without the constants that were added last, and their sum with `offset`.
    pub fn split_offset(&self, mut pointer: Value, mut offset: i32, scale: i32) -> (Value, i32) {
        while let (ir::Op::Binary(ir::BinaryOp::Add), &[base, added]) =
            (&self.function[pointer].op, &self.function[pointer].args[..])
            && let Some(added) = self
                .function
                .as_signed(added)
                .and_then(|it| i16::try_from(it >> 8).ok().map(|_| it as i32))
            && offset.abs() < 1 << 26
        {
            (pointer, offset) = (base, offset + added * scale);
        }
        (pointer, offset)
    }
}

pub fn reading(flags: Flags) -> Effect {
    match flags {
        _ if flags.contains(Flags::VOLATILE) => Effect::Ordered,
        _ if flags.contains(Flags::INVARIANT) => Effect::ReadsConstant,
        _ => Effect::Reads,
    }
}

/// The bytes of a vector constant, repeated to fill a register of at least 16.
pub fn constant_bytes(ty: Type, constant: &Const) -> SmallVec<[u8; 64]> {
    let lanes = match constant {
        Const::Bits(bits) => std::slice::from_ref(bits),
        Const::Lanes(lanes) => lanes,
        _ => &[0],
    };
    let bytes =
        lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(ty.bits() as usize / 8));
    bytes.cycle().take(size_of(ty).max(16).into()).collect()
}
