//! Bytes and text for one instruction.

use asmkit::x86::{self, Broadcast, CpuFeature, InstId, Mem};
use asmkit::{Arch, BaseReg, CodeBuffer, Environment, OperandCast, OperandSignature};
use object::elf;
use oxcl_target::CpuLevel;
use smallvec::SmallVec;

use super::{Op, RSP, names};
use crate::Error;
use crate::assembly::{Label, Target};
use crate::layout::Emitter;
use crate::mir::{Address, Arg, Base, Class, Operand, Role, Section, args};

/// Marks the displacement that a relocation fills in. Nothing before it in an instruction looks like this.
const UNRELOCATED: i32 = 0x5a3c_7e19;

#[derive(Default)]
pub struct Encoder {
    buffer: Option<CodeBuffer>,
    /// The source of a copy that was left to the addition after it.
    pub(super) merged: Option<Arg>,
}

/// The encoder refuses what the level lacks.
fn environment(level: CpuLevel) -> Environment {
    use CpuFeature::*;
    let features = [
        &[
            I486, CMOV, RDTSC, POPCNT, MMX, MMX2, SSE, SSE2, SSE3, SSSE3, SSE4_1, SSE4_2,
            CMPXCHG8B, CMPXCHG16B,
        ][..],
        &[AVX, AVX2, FMA, F16C, BMI, BMI2, LZCNT, MOVBE],
        &[AVX512_F, AVX512_BW, AVX512_CD, AVX512_DQ, AVX512_VL],
    ];
    let mut environment = Environment::baseline(Arch::X64);
    features[..=level as usize]
        .concat()
        .into_iter()
        .for_each(|feature| environment.set_x86_feature(feature, true));
    environment
}

fn register(operand: Operand) -> asmkit::Operand {
    let number = operand.physical.number().into();
    match (operand.physical.class(), operand.view.bytes) {
        (Class::Integer, 1) => *x86::gpb(number).as_operand(),
        (Class::Integer, 2) => *x86::gpw(number).as_operand(),
        (Class::Integer, 4) => *x86::gpd(number).as_operand(),
        (Class::Integer, _) => *x86::gpq(number).as_operand(),
        (Class::Vector, 64) => *x86::zmm(number).as_operand(),
        (Class::Vector, 32) => *x86::ymm(number).as_operand(),
        (Class::Vector, _) => *x86::xmm(number).as_operand(),
        (Class::Mask, _) => *x86::k(number).as_operand(),
    }
}

fn memory(address: &Address) -> asmkit::Operand {
    let (offset, bytes, plain) = (address.offset, address.bytes.into(), OperandSignature::from(0));
    let (base, offset): (BaseReg, _) = match address.base {
        Base::Reg(base) => (register(base).as_(), offset),
        _ => (x86::rip().as_operand().as_(), UNRELOCATED),
    };
    let mut memory = match address.index {
        Some(index) => Mem::from_base_and_index_shift_disp(
            &base,
            &register(index).as_(),
            address.shift.into(),
            offset,
            bytes,
            plain,
        ),
        None => Mem::from_base_and_disp(&base, offset, bytes, plain),
    };
    if address.broadcast > 0 {
        memory.set_broadcast(
            [Broadcast::B1To2, Broadcast::B1To4, Broadcast::B1To8, Broadcast::B1To16]
                [address.broadcast.ilog2() as usize - 1],
        );
    }
    *memory.as_operand()
}

impl Emitter<'_, '_, Op> {
    pub(super) fn encode(&mut self, id: InstId, args: &[Arg]) -> Result<(), Error> {
        self.encode_to(id, args, None)
    }

    pub(super) fn address_of_label(&mut self, result: Operand, label: Label) -> Result<(), Error> {
        self.encode_to(
            InstId::Lea,
            &args![result, Address::new(Base::Data(Section::Text), 0, 0)],
            Some(label),
        )
    }

    /// An address in the text is that of the label.
    fn encode_to(&mut self, id: InstId, args: &[Arg], label: Option<Label>) -> Result<(), Error> {
        let id = match self.level {
            CpuLevel::Sse4 => names::legacy(id),
            CpuLevel::Avx512 => names::evex(id),
            _ => id,
        };
        let (mut shown, mut mask, mut data) = (SmallVec::<[Arg; 4]>::new(), None, None);
        for mut arg in args.iter().copied() {
            match &mut arg {
                Arg::Reg(operand) if operand.role.contains(Role::WRITE_MASK) => {
                    mask = Some(*operand)
                }
                Arg::Reg(operand) if operand.role.contains(Role::HIDDEN) => continue,
                // These take a byte or a short from memory, but a whole word from a register.
                Arg::Reg(operand)
                    if matches!(names::legacy(id), InstId::Pinsrb | InstId::Pinsrw) =>
                {
                    operand.view.bytes = operand.view.bytes.max(4)
                }
                Arg::Memory(address) => match (self.frame_offset(address), address.base) {
                    (Some(offset), _) => {
                        (address.base, address.offset) = (Base::Reg(Operand::of(RSP, 8)), offset)
                    }
                    (_, Base::Data(section)) => {
                        data = Some((
                            label.map_or(Target::Data(section), Target::Label),
                            address.offset,
                        ))
                    }
                    _ => {}
                },
                _ => {}
            }
            shown.extend(Some(arg).filter(|_| mask.map(Arg::Reg) != Some(arg)));
        }
        let convert = |arg: &Arg| match arg {
            Arg::Reg(operand) => register(*operand),
            Arg::Memory(address) => memory(address),
            Arg::Immediate(number) => *x86::imm(*number).as_operand(),
        };
        let operands: SmallVec<[_; 4]> = shown.iter().map(convert).collect();
        let buffer =
            self.encoder.buffer.get_or_insert_with(|| CodeBuffer::new(environment(self.level)));
        let mut assembler = x86::Assembler::new(buffer);
        if let Some(mask) = mask {
            assembler.k(x86::k(mask.physical.number().into()));
            if mask.role.contains(Role::ZEROING) {
                assembler.z();
            }
        }
        let text = || spell(id, &shown, mask, label);
        let encoded =
            assembler.try_emit_n(id as u32, &operands.iter().collect::<SmallVec<[_; 4]>>());
        encoded.map_err(|error| Error::Internal(format!("cannot encode `{}`: {error}", text())))?;
        let bytes = buffer.data();
        let field = data
            .as_ref()
            .and_then(|_| bytes.windows(4).position(|it| it == UNRELOCATED.to_le_bytes()));
        let back = field.map_or(0, |start| bytes.len() - start);
        self.assembly.push(&bytes[..bytes.len() - back]);
        if let Some(start) = field {
            self.assembly.push(&[0; 4]);
            self.assembly.push(&bytes[start + 4..]);
        }
        buffer.clear();

        if let Some((target, offset)) = data {
            self.assembly.relocate(
                back,
                elf::R_X86_64_PC32,
                target,
                i64::from(offset) - back as i64,
            );
        }
        if self.assembly.is_listed() {
            self.assembly.list(format_args!("\t{}", text()));
        }
        Ok(())
    }
}

pub fn register_name(operand: Operand) -> String {
    const FIRST: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    let (number, bytes) = (operand.physical.number(), operand.view.bytes);
    match (operand.physical.class(), FIRST.get(usize::from(number))) {
        (Class::Integer, Some(name)) if bytes == 1 => format!("{}l", name.trim_end_matches('x')),
        (Class::Integer, Some(name)) => {
            format!("{}{name}", ["", "", "e", "r"][bytes.min(8).ilog2() as usize])
        }
        (Class::Integer, None) => {
            format!("r{number}{}", ["b", "w", "d", ""][bytes.min(8).ilog2() as usize])
        }
        (Class::Vector, _) => format!("{}mm{number}", ["x", "y", "z"][usize::from(bytes / 32)]),
        (Class::Mask, _) => format!("k{number}"),
    }
}

fn spell(id: InstId, args: &[Arg], mask: Option<Operand>, label: Option<Label>) -> String {
    let spell = |arg: &Arg| match *arg {
        Arg::Reg(operand) => register_name(operand),
        Arg::Immediate(number) => number.to_string(),
        Arg::Memory(Address { base, index, shift, offset, bytes, broadcast }) => {
            let sizes = ["byte", "word", "dword", "qword", "xmmword", "ymmword", "zmmword"];
            let size = bytes.checked_ilog2().map(|log| format!("{} ptr ", sizes[log as usize]));
            let base = match base {
                Base::Reg(base) => register_name(base),
                Base::Data(section) => format!(
                    "rip+{}",
                    label.map_or(section.label().into(), |label| label.to_string())
                ),
                _ => "?".into(),
            };
            let index = index.map(|index| format!("+{}*{}", register_name(index), 1 << shift));
            let (offset, broadcast) = (
                (offset != 0).then(|| format!("{offset:+}")),
                (broadcast > 0).then(|| format!("{{1to{broadcast}}}")),
            );
            let [size, index, offset, broadcast] =
                [size, index, offset, broadcast].map(Option::unwrap_or_default);
            format!("{size}[{base}{index}{offset}]{broadcast}")
        }
    };
    let mut operands: Vec<_> = args.iter().map(spell).collect();
    if let Some(mask) = mask {
        operands[0] += &format!(
            "{{{}}}{}",
            register_name(mask),
            if mask.role.contains(Role::ZEROING) { "{z}" } else { "" }
        );
    }
    format!("{} {}", names::mnemonic(id), operands.join(", ")).trim_end().into()
}

pub fn write_jump(code: &mut Vec<u8>, condition: Option<u8>, distance: i64, is_long: bool) -> bool {
    if !is_long {
        code.extend([condition.map_or(0xeb, |condition| 0x70 | condition), (distance - 2) as u8]);
        return i8::try_from(distance - 2).is_ok();
    }
    let start = code.len();
    match condition {
        Some(condition) => code.extend([0x0f, 0x80 | condition]),
        None => code.push(0xe9),
    }
    let length = code.len() - start + 4;
    code.extend((distance as i32 - length as i32).to_le_bytes());
    true
}

/// Instructions that do nothing, as Intel recommends them.
pub fn write_padding(code: &mut Vec<u8>, mut bytes: usize) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while bytes > 0 {
        let nop = NOPS[bytes.min(NOPS.len()) - 1];
        code.extend(nop);
        bytes -= nop.len();
    }
}
