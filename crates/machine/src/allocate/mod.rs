//! Allocates registers in one walk over the blocks, after Braun and Hack.
//!
//! A live value is in one register, or in its spill slot, or in both. When no register is free, the value whose next use
//! is farthest gives way, and is stored only then. A loop starts with what it uses most in registers. Last, each edge
//! gets the moves from the state that its source ends in to the one that its target starts with.

mod edges;
mod entry;
mod instruction;
mod slots;
mod survey;

use cranelift_entity::SecondaryMap;
use oxcl_ir::Location;

use self::survey::{NEVER, Position, Survey};
use crate::isa::Registers;
use crate::liveness::LiveIn;
use crate::mir::*;

pub fn allocate<T: Clone>(function: &mut Function<T>, live_in: &LiveIn, registers: &Registers) {
    let survey = Survey::new(function, live_in, registers);
    let mut bodies: Vec<_> =
        function.blocks.iter_mut().map(|block| std::mem::take(&mut block.insts)).collect();
    let mut this = Allocator {
        function,
        live_in,
        registers,
        survey,
        allocatable: Class::ALL.map(|class| registers.of(class).map(Physical::bit).sum()),
        state: State::EMPTY,
        places: SecondaryMap::with_capacity(function.regs.len()),
        distances: [None; Physical::COUNT],
        entries: Vec::new(),
        exits: Vec::new(),
        block: 0,
        position: 0,
        location: Location::default(),
        out: Vec::new(),
    };
    for (block, body) in bodies.iter_mut().enumerate() {
        (this.block, this.position) = (block, this.survey.starts[block]);
        this.out.reserve(body.len() + body.len() / 4);
        this.enter();
        this.entries.push(this.state.clone());
        for (index, inst) in std::mem::take(body).into_iter().enumerate() {
            (this.position, this.location) =
                (this.survey.starts[block] + 1 + 2 * index as u32, inst.location);
            this.allocate(inst);
        }
        this.exits.push(this.state.clone());
        *body = std::mem::take(&mut this.out);
    }
    let transfers: Vec<_> = (0..bodies.len()).map(|block| this.transfers(block)).collect();
    let slots = slots::Slots::new(function, &this.survey, &bodies, &transfers);
    let mut stack_bytes = slots.end;
    for (block, (body, transfers)) in bodies.iter_mut().zip(transfers).enumerate() {
        slots.place(body);
        this.location = body.last().map_or_else(Location::default, |inst| inst.location);
        stack_bytes = stack_bytes.max(this.sequence(block, transfers, &slots));
        body.append(&mut this.out);
    }
    function.stack_bytes = stack_bytes;
    function.blocks.iter_mut().zip(bodies).for_each(|(block, body)| block.insts = body);
}

#[derive(Clone)]
struct State {
    /// Only valid where occupied.
    values: [Reg; Physical::COUNT],
    occupied: RegisterSet,
    /// The values that are not in their slots too.
    dirty: RegisterSet,
}

impl State {
    const EMPTY: Self = Self { values: [Reg::NONE; Physical::COUNT], occupied: 0, dirty: 0 };

    fn iter(&self) -> impl Iterator<Item = (Physical, Reg)> {
        Physical::each(self.occupied).map(|physical| (physical, self.values[physical.index()]))
    }

    fn find(&self, reg: Reg) -> Option<Physical> {
        self.iter().find(|held| held.1 == reg).map(|held| held.0)
    }

    fn get(&self, physical: Physical) -> Option<Reg> {
        (self.occupied & physical.bit() != 0).then(|| self.values[physical.index()])
    }

    fn is_dirty(&self, physical: Physical) -> bool {
        self.dirty & physical.bit() != 0
    }
}

struct Allocator<'a, T> {
    function: &'a Function<T>,
    live_in: &'a LiveIn,
    registers: &'a Registers,
    survey: Survey,
    allocatable: [RegisterSet; 3],
    state: State,
    /// The inverse of the state.
    places: SecondaryMap<Reg, Option<Physical>>,
    /// Of the values in registers, counted from the block's start.
    distances: [Option<u32>; Physical::COUNT],
    entries: Vec<State>,
    exits: Vec<State>,
    block: usize,
    position: Position,
    location: Location,
    out: Vec<Inst<T>>,
}

impl<T: Clone> Allocator<'_, T> {
    fn class(&self, reg: Reg) -> Class {
        self.function.regs[reg].class
    }

    fn put(&mut self, reg: Reg, physical: Physical, is_dirty: bool) {
        (self.state.values[physical.index()], self.places[reg]) = (reg, Some(physical));
        self.state.occupied |= physical.bit();
        self.state.dirty =
            self.state.dirty & !physical.bit() | if is_dirty { physical.bit() } else { 0 };
        self.distances[physical.index()] = None;
    }

    fn release(&mut self, reg: Reg) {
        if let Some(physical) = self.places[reg].take() {
            self.state.occupied &= !physical.bit();
            self.state.dirty &= !physical.bit();
        }
    }

    fn release_all(&mut self) {
        Physical::each(self.state.occupied)
            .for_each(|physical| self.release(self.state.values[physical.index()]));
    }

    fn distance(&self, reg: Reg) -> u32 {
        self.survey.distance(self.function, reg, self.block, self.position)
    }

    /// The state in which the innermost loop starts each trip.
    fn trip_start(&self) -> Option<&State> {
        self.entries.get(self.function.around(self.block).next()?.blocks.start)
    }

    /// The register that would save a move later.
    fn wish(&self, reg: Reg) -> Option<Physical> {
        let line = std::iter::successors(Some(reg), |&reg| self.survey.heirs[reg]);
        line.take(8).find_map(|reg| self.survey.wishes[self.survey.web(reg)])
    }

    /// It leaves those alone that the next trip needs for something else, if it can.
    fn find_free(&self, reg: Reg, avoid: RegisterSet) -> Option<Physical> {
        let class = self.class(reg);
        let free = self.allocatable[class as usize] & !self.state.occupied & !avoid;
        let unclaimed = free & !self.trip_start().map_or(0, |state| state.occupied);
        let among = if unclaimed == 0 { free } else { unclaimed };
        let wish = self.wish(reg).filter(|wish| free & wish.bit() != 0);
        wish.or_else(|| self.registers.of(class).find(|physical| among & physical.bit() != 0))
    }

    /// A free register for `reg`, which is made free if need be.
    fn take(&mut self, reg: Reg, avoid: RegisterSet) -> Physical {
        self.find_free(reg, avoid).unwrap_or_else(|| {
            let (elapsed, class) =
                (self.position - self.survey.starts[self.block], self.class(reg));
            let victim =
                Physical::each(self.allocatable[class as usize] & !avoid).max_by_key(|&physical| {
                    let known = self.distances[physical.index()];
                    let from_start = known.unwrap_or_else(|| {
                        self.distance(self.state.values[physical.index()]).saturating_add(elapsed)
                    });
                    self.distances[physical.index()] = Some(from_start);
                    // One that needs no store is the cheaper to give up.
                    u64::from(from_start.saturating_sub(elapsed))
                        * if self.state.is_dirty(physical) { 2 } else { 3 }
                });
            let victim = victim.expect("no instruction needs every register");
            self.evict(victim);
            victim
        })
    }

    fn evict(&mut self, physical: Physical) {
        let reg = self.state.values[physical.index()];
        if self.state.is_dirty(physical) {
            let slot = self.slot(reg);
            self.push_move(slot.into(), Operand::of(physical, slot.bytes).into());
        }
        self.release(reg);
    }

    /// Moves a register's value out of the way.
    fn vacate(&mut self, physical: Physical, avoid: RegisterSet) {
        let Some(reg) = self.state.get(physical) else { return };
        let is_worth_keeping = self.state.is_dirty(physical)
            || self.distance(reg) != NEVER && !self.function.is_constant(reg);
        match self.find_free(reg, avoid).filter(|_| is_worth_keeping) {
            Some(other) => {
                let is_dirty = self.state.is_dirty(physical);
                self.copy(reg, other);
                self.release(reg);
                self.put(reg, other, is_dirty);
            }
            None => self.evict(physical),
        }
    }

    fn slot(&self, reg: Reg) -> Address {
        Address::new(Base::Spill(self.survey.web(reg)), 0, self.function.regs[reg].bytes)
    }

    fn push_move(&mut self, mut to: Arg, from: Arg) {
        if let Arg::Reg(operand) = &mut to {
            operand.role = Role::DEF;
        }
        self.out.push(Inst::new(Op::Move, Effect::Ordered, &[to, from], self.location));
    }

    /// Writes a value to a register, from wherever it is. The state stays as it was.
    fn copy(&mut self, reg: Reg, to: Physical) {
        let bytes = self.function.regs[reg].bytes;
        match (self.places[reg], self.function.constant(reg)) {
            (None, Some(constant)) => self.repeat(constant, to),
            (Some(_), Some(constant)) if constant.loaded().is_none() => self.repeat(constant, to),
            (Some(from), _) => {
                self.push_move(Operand::of(to, bytes).into(), Operand::of(from, bytes).into())
            }
            (None, None) => self.push_move(Operand::of(to, bytes).into(), self.slot(reg).into()),
        }
    }

    fn repeat(&mut self, constant: &Inst<T>, to: Physical) {
        let mut inst = Inst { location: self.location, ..constant.clone() };
        inst.visit(|def| def.physical = to);
        self.out.push(inst);
    }
}
