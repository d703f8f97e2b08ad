//! Building vectors, and taking them apart.

use crate::x86::instructions::*;
use oxcl_ir::{Const, Node, Op, Type, Value};
use oxcl_target::CpuLevel;

use super::Selector;
use super::masks::by_lanes;
use super::vector::{by_width, register_bytes};
use crate::select::word;

use crate::mir::{Address, Class, Operand, Reg, Role, args};
use crate::select::size_of;

impl Selector<'_, '_> {
    pub(super) fn move_lanes(&mut self, node: &Node) -> Reg {
        let (args, ty) = (&node.args[..], node.ty);
        let lane = |index: usize| self.function.as_bits(args[index]).unwrap_or_default() as u8;
        match &node.op {
            Op::Splat if ty.is_bool() => self.mask_of_truth(args[0], ty.lanes),
            Op::Splat => self.splat(args[0], ty),
            Op::Build => self.build(args, ty),
            Op::Extract => self.extract(args[0], lane(1)),
            Op::Insert => {
                let (lane, vector) = (lane(2), self.reg(args[0]));
                self.insert(vector, args[1], lane)
            }
            Op::Shuffle(picks) if ty.is_bool() => self.shuffle_masks(node, picks[0]),
            Op::Shuffle(_) => self.reload_slice(node).unwrap_or_else(|| {
                let (sources, pattern) = self.pattern_of(node);
                self.shuffle(sources, pattern)
            }),
            _ => self.permute(node),
        }
    }

    fn permute(&mut self, node: &Node) -> Reg {
        let (bytes, [low, high, indices]) =
            (register_bytes(node.ty), [0, 1, 2].map(|index| self.reg(node.args[index])));
        if low == high {
            return self.binary(Vpermd, bytes, indices, low);
        }
        if self.has_mask_registers() {
            return self.permute_pair(Vpermt2d, bytes, [low, high], indices);
        }
        let [low, high] = [low, high].map(|table| self.binary(Vpermd, bytes, indices, table));
        let is_high = self.shift_by(Vpslld, bytes, indices, 28);
        self.blend_by(is_high, node.ty, high, low)
    }

    /// A slice, or two masks joined.
    fn shuffle_masks(&mut self, node: &Node, start: u16) -> Reg {
        let (from, regs) =
            (self.ty(node.args[0]).lanes, [0, 1].map(|side| self.reg(node.args[side])));
        let shift = |this: &mut Self, ids, lanes: u16, reg: Reg, count: u16| match count {
            0 => reg,
            _ => this.mask(by_lanes(lanes, ids), &args![Operand::read(reg, 8), i64::from(count)]),
        };
        let (left, right) =
            ([Kshiftlb, Kshiftlw, Kshiftld, Kshiftlq], [Kshiftrb, Kshiftrw, Kshiftrd, Kshiftrq]);
        if node.ty.lanes <= from {
            return shift(self, right, from, regs[usize::from(start >= from)], start % from);
        }
        if from >= 8 {
            let [low, high] = regs.map(|reg| Operand::read(reg, 8));
            return self
                .mask(by_lanes(from, [Kunpckbw, Kunpckwd, Kunpckdq, Nop]), &args![high, low]);
        }
        let top = shift(self, left, 8, regs[0], 8 - from);
        let halves = [shift(self, right, 8, top, 8 - from), shift(self, left, 8, regs[1], from)];
        self.mask(Korb, &halves.map(|reg| Operand::read(reg, 8).into()))
    }

    fn splat(&mut self, scalar: Value, ty: Type) -> Reg {
        let (size, bytes) = (size_of(ty.element()), register_bytes(ty));
        if let Some((pointer, effect)) =
            self.reloadable(scalar).filter(|_| self.level != CpuLevel::Sse4)
        {
            let address = Address { broadcast: bytes / size, ..self.address(pointer, 0, size) };
            return self.load(Class::Vector, address, effect);
        }
        if self.has_mask_registers() && ty.is_int() {
            let source = Operand::read(self.reg(scalar), word(ty.element()));
            return self.vector(
                by_width(ty, [Vpbroadcastb, Vpbroadcastw, Vpbroadcastd, Vpbroadcastq]),
                self.lanes(ty),
                &args![source],
            );
        }
        let (source, lane) = match (&self.function[scalar].op, &self.function[scalar].args[..]) {
            (Op::Extract, &[vector, lane]) => {
                (self.reg(vector), self.function.as_bits(lane).unwrap_or_default() as u8)
            }
            _ => (self.move_across(scalar, ty), 0),
        };
        self.shuffle_lanes([source; 2], size, &vec![Some((0, lane)); (bytes / size).into()])
    }

    fn build(&mut self, scalars: &[Value], ty: Type) -> Reg {
        let bits: Vec<_> = scalars.iter().map(|&scalar| self.function.as_bits(scalar)).collect();
        let has_constants = bits.iter().any(Option::is_some);
        let mut vector = match has_constants {
            true => self.constant_of(
                ty,
                &Const::Lanes(bits.iter().map(|bits| bits.unwrap_or(0)).collect()),
            ),
            false => self.move_across(scalars[0], ty),
        };
        for lane in
            (usize::from(!has_constants)..scalars.len()).filter(|&lane| bits[lane].is_none())
        {
            vector = self.insert(vector, scalars[lane], lane as u8);
        }
        vector
    }

    fn insert(&mut self, vector: Reg, scalar: Value, lane: u8) -> Reg {
        let (ty, reg) = (self.ty(scalar), self.reg(scalar));
        let (id, place) = match ty {
            Type::F64 => {
                let picks = [0, 1].map(|at| Some(if at == lane { (1, 0) } else { (0, at) }));
                return self.shuffle_lanes([vector, reg], 8, &picks);
            }
            Type::F32 => (Vinsertps, lane << 4),
            _ => (by_width(ty, [Vpinsrb, Vpinsrw, Vpinsrd, Vpinsrq]), lane),
        };
        self.vector(
            id,
            16,
            &args![
                self.first(vector, 16),
                Operand::read(reg, size_of(ty)).with(Role::MEMORY),
                i64::from(place)
            ],
        )
    }

    /// The 16 bytes that hold a lane, and its place among them.
    pub(super) fn narrow_to(&mut self, vector: Value, lane: u8) -> (Reg, u8) {
        let (per_piece, reg) = (16 / size_of(self.ty(vector).element()), self.reg(vector));
        (self.shuffle_lanes([reg; 2], 16, &[Some((0, lane / per_piece))]), lane % per_piece)
    }

    fn extract(&mut self, vector: Value, lane: u8) -> Reg {
        let (ty, size) = (self.ty(vector).element(), size_of(self.ty(vector).element()));
        if let Some(loaded) = self.reload(vector, lane * size, ty) {
            return loaded;
        }
        let (piece, lane) = self.narrow_to(vector, lane);
        if ty.is_float() {
            return self.shuffle_lanes([piece; 2], size, &[Some((0, lane))]);
        }
        if lane == 0 {
            return self.integer(
                if size == 8 { Vmovq } else { Vmovd },
                word(ty),
                &args![Operand::read(piece, 16)],
            );
        }
        let result = self.integer(
            by_width(ty, [Vpextrb, Vpextrw, Vpextrd, Vpextrq]),
            word(ty),
            &args![Operand::read(piece, 16), i64::from(lane)],
        );
        self.significant_bits[result] = 8 * size;
        result
    }
}
