//! Vectors of integers.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, BinaryOp, Intrinsic, Node, Type, Value};
use smallvec::SmallVec;

use super::Selector;
use super::vector::{by_width, register_bytes};
use crate::mir::{Operand, Reg, Role, View, args};

/// The truth table of each of three inputs alone.
const INPUT_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];
/// The majority as it is often written, with a negation, is this deep.
const LOGIC_DEPTH: u32 = 4;

/// Values that a bitwise expression can be computed from, and the operations that this saves.
type Cut = (SmallVec<[Value; 3]>, u32);

impl Selector<'_, '_> {
    pub(super) fn vector_binary(&mut self, op: BinaryOp, value: Value) -> Option<Reg> {
        let (node, ty) = (&self.function[value], self.ty(value));
        let ids = match op {
            BinaryOp::Add => [Vpaddb, Vpaddw, Vpaddd, Vpaddq],
            BinaryOp::Sub => [Vpsubb, Vpsubw, Vpsubd, Vpsubq],
            BinaryOp::SMin => [Vpminsb, Vpminsw, Vpminsd, Vpminsq],
            BinaryOp::SMax => [Vpmaxsb, Vpmaxsw, Vpmaxsd, Vpmaxsq],
            BinaryOp::UMin => [Vpminub, Vpminuw, Vpminud, Vpminuq],
            BinaryOp::UMax => [Vpmaxub, Vpmaxuw, Vpmaxud, Vpmaxuq],
            BinaryOp::Mul => return Some(self.multiply(node)),
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                return Some(self.vector_shift(op, node));
            }
            BinaryOp::And if let Some(field) = self.byte_field(node) => return Some(field),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => return Some(self.logic(op, value)),
            _ => return None,
        };
        Some(self.lane_wise(by_width(ty, ids), node))
    }

    fn lane_wise(&mut self, id: InstId, node: &Node) -> Reg {
        let [a, b] = [0, 1].map(|side| self.reg(node.args[side]));
        self.binary(id, self.lanes(node.ty), a, b)
    }

    /// For instructions that exist for lanes of 32 and 64 bits alone.
    fn bitwise(&self, ty: Type) -> View {
        if ty.bits() >= 32 { self.lanes(ty) } else { register_bytes(ty).into() }
    }

    pub(super) fn not(&mut self, ty: Type, reg: Reg) -> Reg {
        self.inverses[reg].unwrap_or_else(|| {
            let ones = self.repeated(ty, u64::MAX);
            let inverse = self.binary(Vpxor, register_bytes(ty), reg, ones);
            self.inverses[inverse] = Some(reg);
            inverse
        })
    }

    pub(super) fn and(&mut self, ty: Type, a: Reg, b: Reg) -> Reg {
        let is_long = self.bitwise(ty).lane_bytes == 8;
        let (ids, a, b) = match (self.inverses[a], self.inverses[b]) {
            (Some(a), _) => ([Vpandn, Vpandnq], a, b),
            (_, Some(inverse)) => ([Vpandn, Vpandnq], inverse, a),
            _ => ([Vpand, Vpandq], a, b),
        };
        self.binary(ids[usize::from(is_long)], self.bitwise(ty), a, b)
    }

    /// A shift and a mask that move whole bytes are one shuffle, which also leaves the shifter's port free.
    fn byte_field(&mut self, node: &Node) -> Option<Reg> {
        let mask = self.function.as_bits(node.args[1])?.to_le_bytes();
        let &[source, count] = self.own(node.args[0], ir::Op::Binary(BinaryOp::LShr))? else {
            return None;
        };
        let skipped = self.function.as_bits(count).filter(|count| count % 8 == 0)? as usize / 8;
        let (width, bytes) = (node.ty.bits() as usize / 8, register_bytes(node.ty));
        let index = |to: usize| match mask[to % width] {
            0xff if to % width + skipped < width => Some((to % 16 + skipped) as u8),
            // An index with its top bit set gives zero.
            0 | 0xff => Some(0x80),
            _ => None,
        };
        let indices: Vec<u8> = (0..bytes.into()).map(index).collect::<Option<_>>()?;
        let (source, indices) = (self.reg(source), self.literal(&indices));
        Some(self.binary(Vpshufb, bytes, source, indices))
    }

    fn logic(&mut self, op: BinaryOp, value: Value) -> Reg {
        let (node, ty) = (&self.function[value], self.ty(value));
        let (view, [a, b]) = (self.bitwise(ty), [0, 1].map(|side| self.reg(node.args[side])));
        let by_lane = |ids: [InstId; 2]| ids[usize::from(view.lane_bytes == 8)];
        let cuts =
            if self.has_mask_registers() { self.cuts(value, LOGIC_DEPTH) } else { SmallVec::new() };
        if let Some((mut inputs, 2..)) =
            cuts.into_iter().max_by_key(|cut| cut.1).filter(|cut| !cut.0.is_empty())
        {
            inputs.resize(3, inputs[0]);
            let table = self.truth_table(value, &inputs);
            let [x, y, z] = [0, 1, 2]
                .map(|input| self.reg(inputs[input]))
                .map(|reg| self.operand(reg, view).with(Role::REUSED));
            return self.vector(
                by_lane([Vpternlogd, Vpternlogq]),
                view,
                &args![x, y, z, i64::from(table)],
            );
        }
        match op {
            BinaryOp::Xor if self.is_all_ones(node.args[1]) => self.not(ty, a),
            BinaryOp::Xor => self.binary(by_lane([Vpxor, Vpxorq]), view, a, b),
            BinaryOp::Or => self.binary(by_lane([Vpor, Vporq]), view, a, b),
            _ => self.and(ty, a, b),
        }
    }

    pub(super) fn is_all_ones(&self, value: Value) -> bool {
        self.function.as_signed(value) == Some(-1)
    }

    /// The ways to compute a value from at most three others. An operation that others need too saves nothing.
    fn cuts(&self, value: Value, depth: u32) -> SmallVec<[Cut; 2]> {
        let mut found = SmallVec::from_iter([(
            [value].into_iter().filter(|&it| !self.is_all_ones(it)).collect(),
            0,
        )]);
        let is_logic = |node: &&Node| {
            matches!(node.op, ir::Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor))
        };
        let node =
            if depth == LOGIC_DEPTH { Some(&self.function[value]) } else { self.nearby(value) };
        let Some(node) = node.filter(is_logic).filter(|_| depth > 0) else { return found };
        let (saved, [left, right]) = (
            depth == LOGIC_DEPTH || self.has_one_use(value),
            [0, 1].map(|side| self.cuts(node.args[side], depth - 1)),
        );
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            let mut inputs = a.0.clone();
            inputs.extend(b.0.iter().copied().filter(|input| !a.0.contains(input)));
            if inputs.len() <= 3 && found.iter().all(|cut: &Cut| cut.0 != inputs) {
                found.push((
                    inputs,
                    a.1 + b.1
                        + u32::from(
                            saved
                                || depth > LOGIC_DEPTH - 2 && a.0.iter().any(|it| b.0.contains(it)),
                        ),
                ));
            }
        }
        found
    }

    fn truth_table(&self, value: Value, inputs: &[Value]) -> u8 {
        if let Some(index) = inputs.iter().position(|&input| input == value) {
            return INPUT_TABLES[index];
        }
        let operand = |side: usize| self.truth_table(self.function[value].args[side], inputs);
        match self.function[value].op {
            ir::Op::Binary(BinaryOp::And) => operand(0) & operand(1),
            ir::Op::Binary(BinaryOp::Or) => operand(0) | operand(1),
            ir::Op::Binary(BinaryOp::Xor) => operand(0) ^ operand(1),
            // The only other leaf of a cut.
            _ => u8::MAX,
        }
    }

    /// A count of the width or more clears a lane.
    pub(super) fn shift_by(
        &mut self,
        id: InstId,
        view: impl Into<View> + Copy,
        reg: Reg,
        count: u64,
    ) -> Reg {
        let source =
            if self.has_mask_registers() { self.operand(reg, view) } else { self.first(reg, view) };
        self.vector(id, view, &args![source, count.min(255) as i64])
    }

    fn vector_shift(&mut self, op: BinaryOp, node: &Node) -> Reg {
        let (ty, count) = (node.ty, &self.function[node.args[1]]);
        let [uniform, varying] = by_width(
            ty,
            match op {
                BinaryOp::Shl => {
                    [[Nop; 2], [Vpsllw, Vpsllvw], [Vpslld, Vpsllvd], [Vpsllq, Vpsllvq]]
                }
                BinaryOp::LShr => {
                    [[Nop; 2], [Vpsrlw, Vpsrlvw], [Vpsrld, Vpsrlvd], [Vpsrlq, Vpsrlvq]]
                }
                _ => [[Nop; 2], [Vpsraw, Vpsravw], [Vpsrad, Vpsravd], [Vpsraq, Vpsravq]],
            },
        );
        let (view, reg) = (self.lanes(ty), self.reg(node.args[0]));
        let has_varying =
            self.has_mask_registers() || self.level.vector_bytes() > 16 && ty.bits() >= 32;
        match count.op {
            ir::Op::Const(ir::Const::Bits(0)) => reg,
            ir::Op::Const(ir::Const::Bits(1)) if op == BinaryOp::Shl => {
                self.binary(by_width(ty, [Vpaddb, Vpaddw, Vpaddd, Vpaddq]), view, reg, reg)
            }
            ir::Op::Const(ir::Const::Bits(count)) => self.shift_by(uniform, view, reg, count),
            _ if has_varying => self.lane_wise(varying, node),
            // All lanes are the same, and the instruction reads the first 64 bits.
            _ => {
                let mut count = self.reg(node.args[1]);
                if ty.bits() < 64 {
                    count = self.vector(
                        if ty.bits() == 16 { Vpmovzxwq } else { Vpmovzxdq },
                        16,
                        &args![Operand::read(count, 16)],
                    );
                }
                self.vector(uniform, view, &args![self.first(reg, view), Operand::read(count, 16)])
            }
        }
    }

    fn multiply(&mut self, node: &Node) -> Reg {
        let (view, ranges) =
            (self.lanes(node.ty), [0, 1].map(|side| self.legal.range(node.args[side])));
        let is_within =
            |min: i64, max: i64| ranges.map(|range| range.min >= min && range.max <= max);
        let fits_unsigned = is_within(0, u32::MAX.into());
        let id = match node.ty.bits() {
            16 => Vpmullw,
            // The upper half of one factor is zero, so the second product of each pair is too.
            32 if is_within(-0x8000, 0x7fff) == [true; 2]
                && is_within(0, 0x7fff).contains(&true) =>
            {
                let [a, b] = [0, 1].map(|side| self.reg(node.args[side]));
                return self.binary(Vpmaddwd, view.bytes, a, b);
            }
            32 => Vpmulld,
            _ if fits_unsigned != [true; 2]
                && is_within(i32::MIN.into(), i32::MAX.into()) == [true; 2] =>
            {
                Vpmuldq
            }
            _ if fits_unsigned != [true; 2] && self.has_mask_registers() => Vpmullq,
            _ => {
                let lows = [0, 1].map(|side| self.low_word(node.args[side]));
                let (mut product, mut crossed) =
                    (self.binary(Vpmuludq, view, lows[0], lows[1]), None);
                for side in (0..2).filter(|&side| !fits_unsigned[side]) {
                    let high = match self.function.as_bits(node.args[side]) {
                        Some(bits) => self.repeated(node.ty, bits >> 32),
                        _ => self.shift_by(Vpsrlq, view, lows[side], 32),
                    };
                    let pair = if side == 0 { [high, lows[1]] } else { [lows[0], high] };
                    let term = self.binary(Vpmuludq, view, pair[0], pair[1]);
                    crossed =
                        Some(crossed.map_or(term, |sum| self.binary(Vpaddq, view, sum, term)));
                }
                if let Some(crossed) = crossed {
                    let placed = self.shift_by(Vpsllq, view, crossed, 32);
                    product = self.binary(Vpaddq, view, product, placed);
                }
                return product;
            }
        };
        self.lane_wise(id, node)
    }

    /// A register whose 64-bit lanes have the same low halves.
    fn low_word(&mut self, value: Value) -> Reg {
        let node = &self.function[value];
        let is_cleared = node.op == ir::Op::Binary(BinaryOp::And)
            && self.function.as_bits(node.args[1]) == Some(u32::MAX.into());
        self.reg(if is_cleared { node.args[0] } else { value })
    }

    pub(super) fn vector_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Option<Reg> {
        let (ty, view, a) = (node.ty, self.lanes(node.ty), self.reg(node.args[0]));
        let of_narrow = |ids: [InstId; 2]| ids[usize::from(ty.bits() == 16)];
        let of_wide = |ids: [InstId; 2]| ids[usize::from(ty.bits() == 64)];
        Some(match intrinsic {
            Intrinsic::Abs => self.unary(by_width(ty, [Vpabsb, Vpabsw, Vpabsd, Vpabsq]), view, a),
            Intrinsic::Clz => self.unary(of_wide([Vplzcntd, Vplzcntq]), view, a),
            Intrinsic::Popcount => self.count_ones(ty, a),
            Intrinsic::FunnelLeft => match self.function.as_bits(node.args[2]) {
                Some(count) => self.unary_with(
                    of_wide([Vprold, Vprolq]),
                    view,
                    a,
                    (count % u64::from(ty.bits())) as u8,
                ),
                _ => {
                    let counts = self.reg(node.args[2]);
                    self.binary(of_wide([Vprolvd, Vprolvq]), view, a, counts)
                }
            },
            Intrinsic::SMulHigh if ty.bits() == 16 => self.lane_wise(Vpmulhw, node),
            Intrinsic::UMulHigh if ty.bits() == 16 => self.lane_wise(Vpmulhuw, node),
            Intrinsic::SMulHigh => self.multiply_high(Vpmuldq, node),
            Intrinsic::UMulHigh => self.multiply_high(Vpmuludq, node),
            Intrinsic::SAddSat => self.lane_wise(of_narrow([Vpaddsb, Vpaddsw]), node),
            Intrinsic::UAddSat => self.lane_wise(of_narrow([Vpaddusb, Vpaddusw]), node),
            Intrinsic::SSubSat => self.lane_wise(of_narrow([Vpsubsb, Vpsubsw]), node),
            Intrinsic::USubSat => self.lane_wise(of_narrow([Vpsubusb, Vpsubusw]), node),
            _ => return None,
        })
    }

    /// The instruction multiplies the even lanes.
    fn multiply_high(&mut self, id: InstId, node: &Node) -> Reg {
        let (bytes, even) = (register_bytes(node.ty), [0, 1].map(|side| self.reg(node.args[side])));
        let odd = [0, 1].map(|side| match self.function[node.args[side]].op {
            ir::Op::Splat | ir::Op::Const(ir::Const::Bits(_)) => even[side],
            _ => self.shift_by(Vpsrlq, bytes, even[side], 32),
        });
        let products = [even, odd].map(|[a, b]| self.binary(id, bytes, a, b));
        let picks: Vec<_> = (0..bytes / 4).map(|lane| Some((lane % 2, lane | 1))).collect();
        self.shuffle_lanes(products, 4, &picks)
    }

    /// Looks up each half of each byte, and adds the bytes of a lane.
    fn count_ones(&mut self, ty: Type, reg: Reg) -> Reg {
        let bytes = register_bytes(ty);
        let of_bytes = Type::I8.with_lanes(bytes.into());
        let table: Vec<_> = (0..bytes).map(|at| (at % 16).count_ones() as u8).collect();
        let (table, nibble, upper) = (
            self.literal(&table),
            self.repeated(of_bytes, 15),
            self.shift_by(Vpsrlw, bytes, reg, 4),
        );
        let [low, high] = [reg, upper].map(|half| {
            let index = self.binary(Vpand, bytes, half, nibble);
            self.binary(Vpshufb, bytes, table, index)
        });
        let mut counts = self.binary(Vpaddb, bytes, low, high);
        let steps: &[_] = by_width(
            ty,
            [
                &[][..],
                &[(Vpmaddubsw, 0x0101)],
                &[(Vpmaddubsw, 0x0101), (Vpmaddwd, 1)],
                &[(Vpsadbw, 0)],
            ],
        );
        for &(id, bits) in steps {
            let other = self.repeated(Type::I16.with_lanes((bytes / 2).into()), bits);
            counts = self.binary(id, bytes, counts, other);
        }
        counts
    }
}
