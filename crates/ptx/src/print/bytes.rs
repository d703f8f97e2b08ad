//! Finds the shifts, masks and unions that only move whole bytes, as one or a few `prmt` do.

use oxcl_ir::BinaryOp::{And, LShr, Or, Shl};
use oxcl_ir::*;
use smallvec::SmallVec;

use super::code::{Class, Operand};
use super::function::Printer;

/// How many operations of one value are looked through.
const FUEL: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Constant(u8),
    /// Of a value's register.
    Of(Value, u8),
}

const ZERO: Byte = Byte::Constant(0);

/// Where the bytes of a register come from, and the instructions that move them there.
struct Origins {
    bytes: [Byte; 4],
    instructions: usize,
}

impl Origins {
    fn of(function: &Function, value: Value, fuel: &mut u32) -> Self {
        if let Some(bits) = function.as_bits(value) {
            return Self {
                bytes: (bits as u32).to_le_bytes().map(Byte::Constant),
                instructions: 0,
            };
        }
        let own = Self { bytes: [0, 1, 2, 3].map(|at| Byte::Of(value, at)), instructions: 0 };
        Self::behind(function, &function[value], fuel).unwrap_or(own)
    }

    fn behind(function: &Function, node: &Node, fuel: &mut u32) -> Option<Self> {
        let from = function.ty(*node.args.first()?);
        (from.is_int() && from.bits() <= 32 && node.ty.bits() <= 32 && !from.is_vector())
            .then_some(())?;
        *fuel = fuel.checked_sub(1)?;
        let (width, constant) =
            (from.bits() as usize / 8, node.args.last().and_then(|&it| function.as_bits(it)));
        let whole_bytes = constant
            .filter(|&count| count % 8 == 0 && count < from.bits().into())
            .map(|it| it as usize / 8);
        let mut operand = |index: usize| Self::of(function, node.args[index], fuel);
        let moved = |Self { bytes, instructions }, source: &dyn Fn(usize) -> Option<usize>| Self {
            bytes: [0, 1, 2, 3]
                .map(|at| source(at).filter(|&it| it < width).map_or(ZERO, |it| bytes[it])),
            instructions: instructions + 1,
        };
        Some(match node.op {
            Op::Cast(Cast::Trunc) => operand(0),
            Op::Cast(Cast::ZExt) => {
                let is_free = function[node.args[0]].op.is_load();
                let extended = moved(operand(0), &Some);
                Self { instructions: extended.instructions - usize::from(is_free), ..extended }
            }
            Op::Binary(Shl) => {
                whole_bytes.map(|count| moved(operand(0), &|at| at.checked_sub(count)))?
            }
            Op::Binary(LShr) => {
                whole_bytes.map(|count| moved(operand(0), &|at| Some(at + count)))?
            }
            Op::Binary(And) => {
                let mask = Some(constant?.to_le_bytes())
                    .filter(|mask| mask.iter().all(|byte| matches!(byte, 0 | 255)))?;
                moved(operand(0), &|at| (mask[at] != 0).then_some(at))
            }
            Op::Binary(Or) => {
                let (a, b) = (operand(0), operand(1));
                (0..width).all(|at| a.bytes[at] == ZERO || b.bytes[at] == ZERO).then_some(())?;
                let bytes = [0, 1, 2, 3]
                    .map(|at| if a.bytes[at] == ZERO { b.bytes[at] } else { a.bytes[at] });
                Self { bytes, instructions: a.instructions + b.instructions + 1 }
            }
            Op::Intrinsic(Intrinsic::FunnelLeft) => {
                let (count, high, low) = (whole_bytes?, operand(0), operand(1));
                let pair = [low.bytes, high.bytes].concat();
                let bytes = [0, 1, 2, 3].map(|at| pair[at + 4 - count]);
                Self { bytes, instructions: high.instructions + low.instructions + 1 }
            }
            _ => return None,
        })
    }
}

impl Printer<'_> {
    /// `None` unless that takes at most half as many instructions.
    pub fn permute_bytes(&mut self, inst: Value) -> Option<Operand> {
        let node = &self.function[inst];
        matches!(node.op, Op::Binary(And | Or) | Op::Cast(Cast::ZExt)).then_some(())?;
        let Origins { bytes, instructions } = Origins::behind(self.function, node, &mut { FUEL })?;
        let bytes = &bytes[..node.ty.bits() as usize / 8];
        // All constant bytes come from one word, which is `None`.
        let source_of =
            |byte: &Byte| if let Byte::Of(value, _) = *byte { Some(value) } else { None };
        let mut sources: SmallVec<[Option<Value>; 4]> = bytes.iter().map(source_of).collect();
        sources.sort();
        sources.dedup();
        if sources.len() == 1 {
            sources.push(sources[0]);
        }
        (2 * (sources.len() - 1) <= instructions).then_some(())?;

        let constant = bytes.iter().rfold(0, |word, byte| {
            word << 8 | if let Byte::Constant(bits) = *byte { bits.into() } else { 0 }
        });
        let place = |at: usize| if let Byte::Of(_, place) = bytes[at] { place.into() } else { at };
        let operand = |this: &mut Self, source: Option<Value>| match source {
            Some(value) => this.register(value),
            None => Operand::Integer(constant),
        };
        let mut result = operand(self, sources[0]);
        for (round, &source) in sources[1..].iter().enumerate() {
            let pick = |at: usize| match source_of(&bytes[at]) {
                own if own == source => 4 + place(at),
                _ if round == 0 => place(at),
                _ => at,
            };
            let selector =
                (0..bytes.len()).rfold(0, |selector, at| selector << 4 | pick(at) as i64);
            let operands = [result, operand(self, source), Operand::Integer(selector)];
            result = self.code.compute(Class::Word, "prmt.b32", operands);
        }
        Some(result)
    }
}
