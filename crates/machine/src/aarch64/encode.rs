//! Bytes and text for one instruction. The encoders on crates.io either lack NEON or get some of it wrong.

use std::fmt;

use object::elf;

use super::instructions::*;
use super::{Condition, Op, SCRATCH, bits};
use crate::Error;
use crate::assembly::Target;
use crate::layout::Emitter;
use crate::mir::{Address, Arg, Base, Class, Operand, View};

const BRANCH: u32 = 0x1400_0000;
const BRANCH_IF: u32 = 0x5400_0000;
const BRANCH_ON_ZERO: u32 = 0x3400_0000;

/// What may follow the arguments.
#[derive(Clone, Copy)]
pub(super) enum Last {
    Nothing,
    Shift(i64),
    Extension(i64),
    Condition(Condition),
}

impl Emitter<'_, '_, Op> {
    pub(super) fn encode(&mut self, id: Id, args: &[Arg]) -> Result<(), Error> {
        self.encode_with(id, args, Last::Nothing)
    }

    pub(super) fn encode_with(&mut self, id: Id, args: &[Arg], last: Last) -> Result<(), Error> {
        self.encoder.has_pool &=
            args.iter().filter_map(Arg::operand).all(|it| it.physical != SCRATCH[1]);
        let unfit = || Error::Internal(format!("cannot encode `{}`", spell(id, args, last)));
        self.assembly.push(&bits::encode(id, args, last).ok_or_else(unfit)?.to_le_bytes());
        if self.assembly.is_listed() {
            self.assembly.list(format_args!("\t{}", spell(id, args, last)));
        }
        Ok(())
    }

    /// For an instruction that names a symbol.
    pub(super) fn word(&mut self, word: u32, text: fmt::Arguments) {
        self.assembly.push(&word.to_le_bytes());
        self.assembly.list(format_args!("\t{text}"));
    }

    pub(super) fn address_of(
        &mut self,
        result: Operand,
        target: Target,
        name: &str,
        offset: i32,
    ) -> Result<(), Error> {
        self.encoder.has_pool &= result.physical != SCRATCH[1];
        let number = u32::from(result.physical.number());
        self.word(0x9000_0000 | number, format_args!("adrp x{number}, {name}"));
        self.assembly.relocate(4, elf::R_AARCH64_ADR_PREL_PG_HI21, target.clone(), offset.into());
        self.word(
            0x9100_0000 | number << 5 | number,
            format_args!("add x{number}, x{number}, :lo12:{name}"),
        );
        self.assembly.relocate(4, elf::R_AARCH64_ADD_ABS_LO12_NC, target, offset.into());
        Ok(())
    }
}

pub fn register_name(operand: Operand) -> String {
    let (View { bytes, lane_bytes, lane }, number) = (operand.view, operand.physical.number());
    let letter = |bytes: u8| &"bhsdq"[bytes.min(16).ilog2() as usize..][..1];
    match (operand.physical.class(), lane) {
        (Class::Integer, _) if number == 31 => "sp".into(),
        (Class::Integer, _) => format!("{}{number}", if bytes == 8 { 'x' } else { 'w' }),
        (_, Some(lane)) => format!("v{number}.{}[{lane}]", letter(lane_bytes)),
        _ if lane_bytes > 0 => format!("v{number}.{}{}", bytes / lane_bytes, letter(lane_bytes)),
        _ => format!("{}{number}", if bytes > 16 { "v" } else { letter(bytes) }),
    }
}

fn spell(id: Id, args: &[Arg], last: Last) -> String {
    let spell = |arg: &Arg| match *arg {
        Arg::Reg(operand) => register_name(operand),
        Arg::Immediate(number) => format!("#{number}"),
        Arg::Memory(Address { base: Base::Reg(base), index: Some(index), shift, .. }) => {
            let extension = if index.view.bytes == 4 {
                ", sxtw"
            } else if shift > 0 {
                ", lsl"
            } else {
                ""
            };
            let count = if shift > 0 { format!(" #{shift}") } else { String::new() };
            format!("[{}, {}{extension}{count}]", register_name(base), register_name(index))
        }
        Arg::Memory(Address { base: Base::Reg(base), offset, .. }) => {
            format!("[{}, #{offset}]", register_name(base))
        }
        Arg::Memory(_) => "?".into(),
    };
    let mut operands: Vec<_> = args.iter().map(spell).collect();
    match last {
        Last::Shift(count) => operands.push(format!("lsl #{count}")),
        Last::Extension(count) => operands.push(format!("sxtw #{count}")),
        Last::Condition(condition) => operands.push(condition.name().into()),
        Last::Nothing => {}
    }
    match id {
        TblV | TbxV => operands[1] = format!("{{{}}}", operands[1]),
        Ld1V => {
            operands =
                vec![format!("{{{}", operands[0].replace('[', "}[")), format!("[{}]", operands[1])]
        }
        Dmb => operands.push("ish".into()),
        Mrs => operands.push("cntvct_el0".into()),
        Prfm => operands.insert(0, "pldl1keep".into()),
        _ => {}
    }
    let is_general =
        args.first().and_then(Arg::operand).is_some_and(|it| it.physical.class() == Class::Integer);
    let size = match args.last() {
        Some(Arg::Memory(Address { bytes: 1, .. })) if is_general => "b",
        Some(Arg::Memory(Address { bytes: 2, .. })) if is_general => "h",
        _ if id == Ldrs => "w",
        _ => "",
    };
    format!(
        "{}{size} {}",
        format!("{id:?}").trim_end_matches('V').to_lowercase(),
        operands.join(", ")
    )
    .trim_end()
    .into()
}

/// A condition of a jump is its instruction, without the distance.
pub(super) fn branch_if(condition: Condition) -> u32 {
    BRANCH_IF | u32::from(condition.0)
}

pub fn branch_on_zero(operand: Operand, is_negated: bool) -> u32 {
    BRANCH_ON_ZERO
        | u32::from(operand.view.bytes == 8) << 31
        | u32::from(is_negated) << 24
        | u32::from(operand.physical.number())
}

pub fn opposite(branch: u32) -> u32 {
    branch ^ if branch & !15 == BRANCH_IF { 1 } else { 1 << 24 }
}

pub fn branch_mnemonic(branch: u32) -> String {
    if branch & !15 == BRANCH_IF {
        return format!("b.{}", Condition(branch as u8).name());
    }
    format!(
        "cb{}z {}{},",
        ["", "n"][branch as usize >> 24 & 1],
        ["w", "x"][branch as usize >> 31],
        branch & 31
    )
}

/// A conditional one that does not reach skips one that does.
pub fn write_jump(
    code: &mut Vec<u8>,
    condition: Option<u32>,
    distance: i64,
    is_long: bool,
) -> bool {
    let field = |distance: i64, bits: u32| (distance >> 2) as u32 & ((1 << bits) - 1);
    let words = match condition {
        None => &[BRANCH | field(distance, 26)][..],
        Some(branch) if is_long => {
            &[opposite(branch) | field(8, 19) << 5, BRANCH | field(distance - 4, 26)]
        }
        Some(branch) => &[branch | field(distance, 19) << 5],
    };
    code.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    is_long || condition.is_none() || distance.abs() < 1 << 20
}
