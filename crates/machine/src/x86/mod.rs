//! x86-64, from SSE4.2 to AVX-512.
//!
//! Selection speaks AVX, with three operands. For SSE the first source is also the result, and encoding changes the name.
//! With AVX-512 any of the 32 registers may be chosen, so no instruction is used that only VEX can encode.

mod address;
mod compare;
mod convert;
mod emit;
mod encode;
mod floats;
mod frame;
mod integers;
mod lanes;
mod masks;
mod memory;
mod names;
mod scalar;
mod shuffle;
mod vector;

use std::hash::{Hash, Hasher};

use asmkit::x86::InstId;
use object::{Architecture, elf};
use oxcl_ir::{self as ir, Const, Type, Value};
use oxcl_target::CpuLevel;

use crate::isa::Registers;
use crate::layout::Emitter;
use crate::mir::{Address, Class, Inst, Operand, Physical, Reg};
use crate::{Error, Isa};

/// Each under its own name, but for the two that would hide the prelude's.
mod instructions {
    pub use std::convert::Into;
    pub use std::option::Option::None;

    pub use asmkit::x86::InstId::{self, *};
}

type Selector<'a, 'm> = crate::select::Selector<'a, 'm, Op>;

const RAX: Physical = Physical::new(Class::Integer, 0);
const RCX: Physical = Physical::new(Class::Integer, 1);
const RDX: Physical = Physical::new(Class::Integer, 2);
const RSP: Physical = Physical::new(Class::Integer, 4);
const XMM0: Physical = Physical::new(Class::Vector, 0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Op {
    id: InstId,
    form: Form,
}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.id as u32, self.form).hash(state);
    }
}

impl From<InstId> for Op {
    fn from(id: InstId) -> Self {
        Self { id, form: Form::Plain }
    }
}

/// How an operation becomes instructions. Each comment gives the arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    /// As the assembler takes them, but for the source that the result overwrites.
    Plain,
    Locked,
    /// `result`: the instruction has it as every operand, and gives the same whatever it held.
    Idiom,
    /// `result, a, b, addend`. The id is that of the order 231.
    Fma,
    /// `result, a, b`: the instruction compares `a` with `b`.
    Set(Condition),
    /// `result, a, b, if_true, if_false`
    Choose(Condition),
    /// `a, b`
    Branch(Condition),
    /// `quotient, remainder, dividend, divisor`
    Divide,
    /// `result, spare mask, address`, and the mask unless all lanes are on.
    Gather,
    /// `spare mask, address, value`, and likewise.
    Scatter,
    /// `spare, spare, index`
    Table,
}

/// Numbered as in the encoding, where the lowest bit negates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Condition(u8);

impl Condition {
    const BELOW: Self = Self(2);
    const EQUAL: Self = Self(4);
    const ABOVE: Self = Self(7);
    const PARITY: Self = Self(10);
    const LESS: Self = Self(12);
    const GREATER: Self = Self(15);

    fn negated_if(self, is_negated: bool) -> Self {
        Self(self.0 ^ u8::from(is_negated))
    }

    fn negated(self) -> Self {
        self.negated_if(true)
    }
}

impl Isa for Op {
    type Encoder = encode::Encoder;

    const ARCHITECTURE: Architecture = Architecture::X86_64;
    const ABSOLUTE: u32 = elf::R_X86_64_64;
    const LISTING_START: &str = "\t.intel_syntax noprefix\n\t.text\n";
    const DWARF_FRAME: [u16; 2] = [7, 16];
    const CALL_BYTES: i32 = 8;
    const LOOP_ALIGN: usize = 32;

    fn registers(level: CpuLevel) -> Registers {
        const INTEGERS: &[u8] = &[6, 7, 0, 1, 2, 8, 9, 10, 11, 3, 5, 14, 15, 12, 13];
        const NUMBERS: &[u8] = &[
            0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
            24, 25, 26, 27, 28, 29, 30, 31,
        ];
        // SSE's blends take their mask in the first register.
        const SSE: &[u8] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0];
        let preserved = [3, 5, 12, 13, 14, 15]
            .map(|number| Physical::new(Class::Integer, number).bit())
            .into_iter()
            .sum();
        Registers {
            order: match level {
                CpuLevel::Avx512 => [INTEGERS, NUMBERS, &NUMBERS[1..8]],
                CpuLevel::Avx2 => [INTEGERS, &NUMBERS[..16], &[]],
                _ => [INTEGERS, SSE, &[]],
            },
            arguments: [&[7, 6, 2, 1, 8, 9], &NUMBERS[..8]],
            integer_result: RAX.number(),
            preserved,
            clobbered: !preserved & ((1 << Physical::COUNT) - 1),
            incoming: RAX.number(),
        }
    }

    fn constant(selector: &mut Selector, ty: Type, constant: &Const) -> Reg {
        selector.constant_of(ty, constant)
    }

    fn compute(selector: &mut Selector, value: Value) -> Option<Reg> {
        use ir::Op::*;
        let node = &selector.function[value];
        let (args, ty) = (&node.args[..], node.ty);
        Some(match node.op {
            Binary(op) if op.is_float() => selector.float_binary(op, node),
            Binary(op) if ty.is_vector() && ty.is_bool() => selector.mask_logic(op, node),
            Binary(op) if ty.is_vector() => selector.vector_binary(op, value)?,
            Binary(op) => selector.scalar_binary(op, node)?,
            Intrinsic(intrinsic) if ty.is_float() => selector.float_intrinsic(intrinsic, node),
            Intrinsic(intrinsic) if ty.is_vector() => selector.vector_intrinsic(intrinsic, node)?,
            Intrinsic(intrinsic) => selector.scalar_intrinsic(intrinsic, node)?,
            Compare(predicate) if ty.is_vector() => selector.vector_compare(predicate, node),
            Compare(_) | Reduce(_) => selector.set(node),
            Select if ty.is_vector() || ty.is_float() => selector.blend(node),
            Select => selector.choose(node),
            Cast(cast) => selector.convert(cast, node)?,
            MaskToBits => selector.mask_to_bits(args[0]),
            Splat | Build | Extract | Insert | Shuffle(_) | Permute => selector.move_lanes(node),
            MaskedLoad { .. } | Gather { .. } => selector.masked_load(node),
            Atomic(..) => selector.atomic(value)?,
            Query(ir::Query::Clock) => selector.clock(),
            _ => return None,
        })
    }

    fn perform(selector: &mut Selector, inst: Value) -> Option<()> {
        selector.perform(inst)
    }

    fn address(selector: &mut Selector, pointer: Value, offset: i32, bytes: u8) -> Address {
        selector.address(pointer, offset, bytes)
    }

    fn change_class(selector: &mut Selector, reg: Reg, class: Class) -> Reg {
        selector.change_class(reg, class, 8)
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
        emitter.emit(inst, next)
    }

    fn opposite(condition: u32) -> u32 {
        condition ^ 1
    }

    fn write_jump(
        code: &mut Vec<u8>,
        condition: Option<u32>,
        distance: i64,
        is_long: bool,
    ) -> bool {
        encode::write_jump(code, condition.map(|it| it as u8), distance, is_long)
    }

    fn jump_mnemonic(condition: Option<u32>) -> String {
        condition.map_or("jmp".into(), |it| {
            format!("j{}", &names::mnemonic(names::SETS[it as usize])[3..])
        })
    }

    fn write_padding(code: &mut Vec<u8>, bytes: usize) {
        encode::write_padding(code, bytes);
    }

    fn register_name(operand: Operand) -> String {
        encode::register_name(operand)
    }

    fn dwarf_number(register: Physical) -> u16 {
        [0, 2, 1, 3, 7, 6, 4, 5]
            .get(usize::from(register.number()))
            .copied()
            .unwrap_or(register.number().into())
    }
}
