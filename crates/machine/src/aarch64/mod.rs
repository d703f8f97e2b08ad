//! AArch64 with NEON, as Armv8.0 has them. `x16` and `x17` are never allocated, and serve within one block.

mod bits;
mod emit;
mod encode;
mod frame;
mod instructions;
mod lanes;
mod memory;
mod neighbours;
mod scalar;
mod vector;

use object::{Architecture, elf};
use oxcl_ir::{self as ir, Const, Type, Value};
use oxcl_target::CpuLevel;

use self::instructions::Id;
use crate::isa::Registers;
use crate::layout::Emitter;
use crate::mir::{Address, Class, Inst, Operand, Physical, Reg, RegisterSet};
use crate::{Error, Isa};

type Selector<'a, 'm> = crate::select::Selector<'a, 'm, Op>;

const fn x(number: u8) -> Physical {
    Physical::new(Class::Integer, number)
}

const INCOMING: Physical = x(9);
const SCRATCH: [Physical; 2] = [x(16), x(17)];
const SP: Physical = x(31);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Op {
    id: Id,
    form: Form,
}

impl From<Id> for Op {
    fn from(id: Id) -> Self {
        Self { id, form: Form::Plain }
    }
}

/// How an operation becomes instructions. Each comment gives the arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// As the assembler takes them, but for the source that the result overwrites.
    Plain,
    /// Likewise, and the last is how far the one before it is shifted left.
    Shifted,
    /// Likewise, and that one is a word, which is first extended by its sign.
    Extended,
    /// `result, number`
    Number,
    /// `result, address`
    Address,
    /// `result, a, b`: the instruction compares `a` with `b`.
    Set(Condition),
    /// Likewise, with all ones for true.
    Mask(Condition),
    /// `result, a, b, number`: adds one if the condition holds.
    Increment(Condition),
    /// `result, a, b, if_true, if_false`
    Choose(Condition),
    /// `a, b`
    Branch(Condition),
    /// `result, mask, if_true, if_false`
    Blend,
    /// `old, address, operand`, and the expected value if the instruction compares.
    Atomic { acquires: bool, releases: bool },
    /// `index`
    Table,
}

/// Numbered as in the encoding, where the lowest bit negates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Condition(u8);

impl Condition {
    const EQUAL: Self = Self(0);
    const LOWER: Self = Self(3);
    const MINUS: Self = Self(4);
    const OVERFLOW: Self = Self(6);
    const HIGHER: Self = Self(8);
    const LESS: Self = Self(11);
    const GREATER: Self = Self(12);

    fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0 ^ u8::from(is_negated))
    }

    fn name(self) -> &'static str {
        &"eqnehslomiplvsvchilsgeltgtle"[2 * usize::from(self.0)..][..2]
    }
}

impl Isa for Op {
    type Encoder = neighbours::Neighbours;

    const ARCHITECTURE: Architecture = Architecture::Aarch64;
    const ABSOLUTE: u32 = elf::R_AARCH64_ABS64;
    const LISTING_START: &str = "\t.text\n";
    const DWARF_FRAME: [u16; 2] = [31, 30];
    const CALL_BYTES: i32 = 0;
    const LOOP_ALIGN: usize = 8;

    fn registers(_: CpuLevel) -> Registers {
        const INTEGERS: &[u8] = &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25, 26,
            27, 28,
        ];
        const VECTORS: &[u8] = &[
            0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
            8, 9, 10, 11, 12, 13, 14, 15,
        ];
        let kept: RegisterSet = (19..30).map(|number| x(number).bit()).sum();
        // A callee keeps only the low halves of these.
        let halves: RegisterSet =
            (8..16).map(|number| Physical::new(Class::Vector, number).bit()).sum();
        Registers {
            order: [INTEGERS, VECTORS, &[]],
            arguments: [&INTEGERS[..8], &VECTORS[..8]],
            integer_result: 0,
            preserved: kept | halves | x(30).bit(),
            clobbered: RegisterSet::from(u64::MAX) & !kept,
            incoming: INCOMING.number(),
        }
    }

    fn constant(selector: &mut Selector, ty: Type, constant: &Const) -> Reg {
        selector.constant_of(ty, constant)
    }

    fn compute(selector: &mut Selector, value: Value) -> Option<Reg> {
        use ir::Op::*;
        let node = &selector.function[value];
        let is_plain = !node.ty.is_vector() && !node.ty.is_float();
        Some(match node.op {
            Binary(op) if is_plain => selector.scalar_binary(op, node)?,
            Binary(op) => selector.vector_binary(op, node)?,
            Intrinsic(intrinsic) if is_plain => selector.scalar_intrinsic(intrinsic, node)?,
            Intrinsic(intrinsic) => selector.vector_intrinsic(intrinsic, node)?,
            Compare(predicate) if !is_plain => selector.vector_compare(predicate, node),
            Compare(_) | Reduce(_) => selector.set(node)?,
            Select if node.ty.is_vector() => selector.blend(node),
            Select => selector.choose(node),
            Cast(cast) => selector.convert(cast, node)?,
            MaskToBits => selector.mask_to_bits(node.args[0]),
            Splat | Build | Extract | Insert | Shuffle(_) => selector.move_lanes(node),
            Atomic(..) => selector.atomic(node)?,
            Query(ir::Query::Clock) => selector.clock(),
            _ => return None,
        })
    }

    fn perform(selector: &mut Selector, inst: Value) -> Option<()> {
        selector.perform(&selector.function[inst])
    }

    fn address(selector: &mut Selector, pointer: Value, offset: i32, bytes: u8) -> Address {
        selector.address(pointer, offset, bytes)
    }

    fn change_class(selector: &mut Selector, reg: Reg, class: Class) -> Reg {
        selector.move_across(reg, class)
    }

    fn branch(selector: &mut Selector, condition: Value) {
        selector.branch(condition);
    }

    fn jump_table(selector: &mut Selector, index: Reg) {
        selector.jump_table(index);
    }

    fn prologue(emitter: &mut Emitter<Self>) -> Result<(), Error> {
        emitter.prologue()
    }

    fn emit(
        emitter: &mut Emitter<Self>,
        inst: &Inst<Self>,
        next: Option<&Inst<Self>>,
    ) -> Result<Option<u32>, Error> {
        let condition = emitter.emit(inst, next)?;
        emitter.encoder.pass(inst, next);
        Ok(condition)
    }

    fn opposite(condition: u32) -> u32 {
        encode::opposite(condition)
    }

    fn write_jump(
        code: &mut Vec<u8>,
        condition: Option<u32>,
        distance: i64,
        is_long: bool,
    ) -> bool {
        encode::write_jump(code, condition, distance, is_long)
    }

    fn jump_mnemonic(condition: Option<u32>) -> String {
        condition.map_or("b".into(), encode::branch_mnemonic)
    }

    fn write_padding(code: &mut Vec<u8>, bytes: usize) {
        code.extend(Id::Nop.encoding().0.to_le_bytes().iter().cycle().take(bytes));
    }

    fn register_name(operand: Operand) -> String {
        encode::register_name(operand)
    }

    fn dwarf_number(register: Physical) -> u16 {
        u16::from(register.number()) + if register.class() == Class::Vector { 64 } else { 0 }
    }
}
