//! Fills in an instruction's fields.

use super::encode::Last;
use super::instructions::*;
use crate::mir::{Address, Arg, Base, Class, Operand};

/// `N`, `immr` and `imms` for a run of ones that is rotated and repeated through the register, if the bits are one.
pub fn bit_pattern(bits: u64, bytes: u8) -> Option<u32> {
    let bits = if bytes == 4 { (bits & 0xffff_ffff) * 0x1_0000_0001 } else { bits };
    let period = [2, 4, 8, 16, 32]
        .into_iter()
        .find(|&period| bits.rotate_left(period) == bits)
        .unwrap_or(64);
    let starts = bits & !bits.rotate_left(1);
    let (ones, rotation) =
        (bits.count_ones() * period / 64, (period - starts.trailing_zeros() % period) % period);
    (starts.count_ones() == 64 / period).then(|| {
        u32::from(period == 64) << 12 | rotation << 6 | !(2 * period - 1) & 63 | (ones - 1)
    })
}

fn number(operand: Operand) -> u32 {
    operand.physical.number().into()
}

/// `None` if it cannot take these arguments.
pub(super) fn encode(id: Id, args: &[Arg], last: Last) -> Option<u32> {
    let regs: smallvec::SmallVec<[_; 4]> = args.iter().filter_map(Arg::operand).collect();
    let place = |places: &[u32]| {
        regs.iter().zip(places).fold(0, |word, (&operand, place)| word | number(operand) << place)
    };
    let is_general = |operand: &&Operand| operand.physical.class() == Class::Integer;
    let is_long = u32::from(regs.iter().find(is_general).is_some_and(|it| it.view.bytes == 8));
    let element = |operand: &Operand| {
        if operand.view.lane_bytes > 0 { operand.view.lane_bytes } else { operand.view.bytes }
    };
    let elements = || regs.iter().filter(|it| !is_general(it)).map(element).map(u32::from);
    let (is_double, narrowest) =
        (u32::from(elements().any(|bytes| bytes == 8)), elements().min().unwrap_or(1));
    let ((bits, format), usual) = (id.encoding(), place(&[0, 5, 16, 10]));
    let immediate =
        if let Some(&Arg::Immediate(number)) = args.last() { Some(number) } else { None };
    let small = immediate.unwrap_or(0) as u32;
    let ending = match last {
        Last::Nothing => 0,
        Last::Shift(count) if matches!(format, Format::Wide) => (count as u32 / 16) << 21,
        Last::Shift(count) => (count as u32) << 10,
        Last::Extension(count) => 0x0020_c000 | (count as u32) << 10,
        Last::Condition(condition) => {
            u32::from(condition.negated_if(matches!(id, Cset | Csetm)).0) << 12
        }
    };
    let fields = match (format, immediate) {
        (Format::Fixed, _) => bits | usual,
        (Format::General, Some(number)) => with_number(id, number, is_long)? | usual,
        (Format::General, _) => {
            bits | is_long << 31 | (is_long & u32::from(id == Rev)) << 10 | usual
        }
        (Format::Move, _) => bits | is_long << 31 | place(&[0, 16]),
        (Format::Compare, Some(number)) => with_number(id, number, is_long)? | place(&[5]),
        (Format::Compare, _) => bits | is_long << 31 | is_double << 22 | place(&[5, 16]),
        (Format::Jump, _) => bits | place(&[5]),
        (Format::Wide, _) => bits | is_long << 31 | small << 5 | usual,
        (Format::Field, _) => {
            let &Arg::Immediate(start) = args.get(2)? else { return None };
            let rotation = (start as u32).wrapping_neg() % (32 << is_long);
            bits | is_long << 31 | is_long << 22 | rotation << 16 | (small - 1) << 10 | usual
        }
        (Format::Access | Format::Ordered, _) => {
            let &Arg::Memory(address @ Address { base: Base::Reg(base), .. }) = args.last()? else {
                return None;
            };
            let log = address.bytes.ilog2();
            let (size, registers) = (
                (log % 4) << 30 | (log / 4) << 23,
                place(if regs.len() == 2 { &[16, 0] } else { &[0] }),
            );
            let mode = if matches!(format, Format::Access) { addressing(address)? } else { 0 };
            bits | size
                | u32::from(elements().next().is_some()) << 26
                | mode
                | number(base) << 5
                | registers
        }
        (Format::Pair, _) => {
            let &Arg::Memory(Address { base: Base::Reg(base), offset, bytes, .. }) = args.last()?
            else {
                return None;
            };
            let size = if is_general(&&regs[0]) {
                is_long << 31
            } else {
                (bytes.ilog2() - 2) << 30 | 1 << 26
            };
            bits | size
                | ((offset / i32::from(bytes)) as u32 & 127) << 15
                | number(base) << 5
                | place(&[0, 10])
        }
        (Format::Lanes, _) if id == MoviV => bits | small >> 5 << 16 | (small & 31) << 5 | usual,
        (Format::Lanes, _) => bits | narrowest.ilog2() << 22 | small << 11 | usual,
        (Format::LeftShift, _) => bits | (8 * narrowest + small) << 16 | usual,
        (Format::RightShift, _) => bits | (16 * narrowest - small) << 16 | usual,
        (Format::Float(scalar), _) if id == FcvtV => {
            let code = |side: usize| [3, 0, 1][usize::from(regs[side].view.bytes / 4)];
            scalar | code(1) << 22 | code(0) << 15 | usual
        }
        (Format::Float(other), _) => {
            let is_vector = regs.iter().all(|it| it.view.lane_bytes > 0 && it.view.lane.is_none());
            let is_from_general = u32::from(id == FmovV && !is_general(&&regs[0]));
            (if is_vector { bits } else { other })
                | is_long << 31
                | is_double << 22
                | is_from_general << 16
                | usual
        }
        (Format::LaneAccess, _) => {
            let place = (u32::from(regs[0].view.lane?) * narrowest) | (narrowest / 8);
            bits | (place >> 3) << 30 | narrowest.ilog2().min(2) << 14 | (place & 7) << 10 | usual
        }
        (Format::Element, _) => {
            let lane = |side: usize| u32::from(regs[side].view.lane.unwrap_or(0));
            let name = |side: usize| ((2 * lane(side) + 1) * narrowest) << 16;
            usual
                | match (id, is_general(&&regs[1])) {
                    (DupV, true) => 0x4e00_0c00 | name(0),
                    (InsV, true) => 0x4e00_1c00 | name(0),
                    (InsV, false) => bits | name(0) | (lane(1) * narrowest) << 11,
                    (DupV, _) => bits | u32::from(regs[0].view.lane_bytes == 0) << 28 | name(1),
                    _ => bits | is_long << 30 | name(1),
                }
        }
    };
    Some(fields | ending)
}

/// The form of a general instruction whose last operand is a number.
fn with_number(id: Id, number: i64, is_long: u32) -> Option<u32> {
    let (width, count, register_form) = (32 << is_long, number as u32, id.encoding().0);
    let field =
        |bits: u32, rotation: u32, top: u32| bits | is_long << 22 | rotation << 16 | top << 10;
    let bits = match id {
        Add | Sub | Cmp | Cmn => {
            let twelve = if count < 4096 { count } else { 4096 | count >> 12 };
            register_form & 0x6000_001f | 0x1100_0000 | twelve << 10
        }
        And | Orr | Eor | Tst => {
            register_form & 0x6000_001f
                | 0x1200_0000
                | bit_pattern(number as u64, 4 << is_long)? << 10
        }
        Lsl => field(Ubfx.encoding().0, (width - count) % width, width - 1 - count),
        Lsr => field(Ubfx.encoding().0, count, width - 1),
        Asr => field(Sbfx.encoding().0, count, width - 1),
        Extr => field(register_form, 0, count),
        _ => return None,
    };
    Some(bits | is_long << 31)
}

pub(super) fn addressing(Address { index, shift, offset, bytes, .. }: Address) -> Option<u32> {
    let size = i32::from(bytes);
    match index {
        Some(index) => Some(
            0x0020_0800
                | number(index) << 16
                | if index.view.bytes == 4 { 6 } else { 3 } << 13
                | u32::from(shift > 0) << 12,
        ),
        None if offset % size == 0 && (0..4096 * size).contains(&offset) => {
            Some(1 << 24 | ((offset / size) as u32) << 10)
        }
        None => (-256..256).contains(&offset).then_some((offset as u32 & 511) << 12),
    }
}
