//! What the shared steps ask of an instruction set.

use std::hash::Hash;

use object::Architecture;
use oxcl_ir::{Const, Type, Value};
use oxcl_target::CpuLevel;

use crate::Error;
use crate::layout::Emitter;
use crate::mir::{Address, Class, Inst, Operand, Physical, Reg, RegisterSet};
use crate::select::Selector;

pub struct Registers {
    /// For each class, those that may be allocated, the cheapest first.
    pub order: [&'static [u8]; 3],
    /// For integers and for floats. The first of each also holds a result.
    pub arguments: [&'static [u8]; 2],
    pub integer_result: u8,
    /// What a function must give back as it found it.
    pub preserved: RegisterSet,
    /// What a call may change.
    pub clobbered: RegisterSet,
    /// After the prologue, this holds the address from which the arguments on the stack are counted.
    pub incoming: u8,
}

impl Registers {
    pub fn of(&self, class: Class) -> impl Iterator<Item = Physical> + use<> {
        self.order[class as usize].iter().map(move |&number| Physical::new(class, number))
    }

    pub fn count(&self, class: Class) -> usize {
        self.order[class as usize].len()
    }
}

/// Implemented by the type of a set's operations.
pub trait Isa: Copy + Eq + Hash {
    /// What it keeps from one instruction to the next.
    type Encoder: Default;

    const ARCHITECTURE: Architecture;
    /// The type of ELF relocation for a pointer.
    const ABSOLUTE: u32;
    /// The directives that start a listing.
    const LISTING_START: &str;
    /// DWARF's numbers for the stack pointer and for the return address.
    const DWARF_FRAME: [u16; 2];
    /// What a call pushes.
    const CALL_BYTES: i32;
    /// Where an innermost loop starts. The padding before it is run.
    const LOOP_ALIGN: usize;

    fn registers(level: CpuLevel) -> Registers;

    fn constant(selector: &mut Selector<Self>, ty: Type, constant: &Const) -> Reg;

    /// The instructions for a value. `None` if there are none.
    fn compute(selector: &mut Selector<Self>, value: Value) -> Option<Reg>;

    /// Likewise for an instruction that has no result.
    fn perform(selector: &mut Selector<Self>, inst: Value) -> Option<()>;

    /// For an access of so many `bytes`, `offset` past a pointer.
    fn address(selector: &mut Selector<Self>, pointer: Value, offset: i32, bytes: u8) -> Address;

    /// The same low 64 bits in a register of that class.
    fn change_class(selector: &mut Selector<Self>, reg: Reg, class: Class) -> Reg;

    /// Ends a block with two edges.
    fn branch(selector: &mut Selector<Self>, condition: Value);

    /// Ends a block by taking the edge with that number.
    fn jump_table(selector: &mut Selector<Self>, index: Reg);

    fn prologue(emitter: &mut Emitter<Self>) -> Result<(), Error>;

    /// Encodes an instruction whose registers have been allocated, unless it has been merged with the `next`. One that
    /// ends a block with two edges gives the condition of the first.
    fn emit(
        emitter: &mut Emitter<Self>,
        inst: &Inst<Self>,
        next: Option<&Inst<Self>>,
    ) -> Result<Option<u32>, Error>;

    fn opposite(condition: u32) -> u32;

    /// Writes a jump over a `distance` from its own start, unless the short form is asked for and does not reach.
    fn write_jump(code: &mut Vec<u8>, condition: Option<u32>, distance: i64, is_long: bool)
    -> bool;

    fn jump_mnemonic(condition: Option<u32>) -> String;

    fn write_padding(code: &mut Vec<u8>, bytes: usize);

    fn register_name(operand: Operand) -> String;

    fn dwarf_number(register: Physical) -> u16;
}
