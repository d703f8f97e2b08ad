//! Conversions.

use crate::x86::instructions::*;
use oxcl_ir::{Cast, Node, Type, Value};

use super::Selector;
use super::vector::{by_width, register_bytes};
use crate::mir::{Class, Operand, Reg, Role, args};
use crate::select::word;
use crate::select::{class_of, size_of};

impl Selector<'_, '_> {
    pub(super) fn convert(&mut self, cast: Cast, node: &Node) -> Option<Reg> {
        let (value, to) = (node.args[0], node.ty);
        let (from, reg) = (self.ty(value), self.reg(value));
        Some(match cast {
            Cast::Bitcast => self.move_across(value, to),
            Cast::FpExt if from.is_int() => {
                let halves = if from.is_vector() {
                    reg
                } else {
                    self.vector(Vmovd, 16, &args![Operand::read(reg, 4)])
                };
                self.between(Vcvtph2ps, halves, from, to)
            }
            Cast::FpTrunc if to.is_int() => {
                let halves = self.vector(
                    Vcvtps2ph,
                    register_bytes(to),
                    &args![Operand::read(reg, register_bytes(from)), 0],
                );
                if to.is_vector() {
                    halves
                } else {
                    self.integer(Vmovd, 4, &args![Operand::read(halves, 16)])
                }
            }
            _ if to.is_vector() => self.convert_lanes(cast, node)?,
            Cast::Trunc => reg,
            Cast::ZExt => self.zero_extend(reg, size_of(from)),
            Cast::SExt => self.sign_extend(value, word(to)),
            Cast::FpToSi => {
                let id = if from == Type::F32 { Vcvttss2si } else { Vcvttsd2si };
                self.integer(id, word(to), &args![self.operand(reg, size_of(from))])
            }
            Cast::FpExt | Cast::FpTrunc => {
                let id = if to == Type::F32 { Vcvtsd2ss } else { Vcvtss2sd };
                self.vector(id, 16, &args![self.first(reg, 16), self.operand(reg, size_of(from))])
            }
            Cast::SiToFp | Cast::UiToFp => {
                let ids = if cast == Cast::SiToFp {
                    [Vcvtsi2ss, Vcvtsi2sd]
                } else {
                    [Vcvtusi2ss, Vcvtusi2sd]
                };
                let (zero, source) = (self.literal(&[0; 16]), self.source(value, word(from)));
                self.vector(
                    ids[usize::from(to == Type::F64)],
                    16,
                    &args![self.first(zero, 16), source],
                )
            }
            _ => return None,
        })
    }

    /// The same bits, in the class of registers that another type needs.
    pub(super) fn move_across(&mut self, value: Value, to: Type) -> Reg {
        let reg = self.reg(value);
        self.change_class(reg, class_of(to), word(self.ty(value)))
    }

    pub(super) fn change_class(&mut self, reg: Reg, class: Class, bytes: u8) -> Reg {
        let id = if bytes == 8 { Vmovq } else { Vmovd };
        match (self.out.regs[reg].class, class) {
            (Class::Integer, Class::Vector) => {
                self.vector(id, 16, &args![Operand::read(reg, bytes).with(Role::MEMORY)])
            }
            (Class::Vector, Class::Integer) => {
                self.integer(id, bytes, &args![Operand::read(reg, 16)])
            }
            _ => reg,
        }
    }

    /// An instruction whose source and result may differ in length.
    fn between(&mut self, id: InstId, reg: Reg, from: Type, to: Type) -> Reg {
        // It always fills a register, or empties one.
        let (source, result) = (u32::from(size_of(from)), u32::from(size_of(to)));
        let scale = 16 / source.max(result).min(16);
        self.vector(id, register_bytes(to), &args![self.operand(reg, (source * scale) as u8)])
    }

    fn convert_lanes(&mut self, cast: Cast, node: &Node) -> Option<Reg> {
        let (to, from, reg) = (node.ty, self.ty(node.args[0]), self.reg(node.args[0]));
        let by_widths = |ids: [InstId; 4]| {
            ids[2 * usize::from(from.bits() == 64) + usize::from(to.bits() == 64)]
        };
        let id = match cast {
            Cast::Trunc => return Some(self.truncate(node)),
            Cast::SExt if from.is_bool() => {
                let id = by_width(to, [Vpmovm2b, Vpmovm2w, Vpmovm2d, Vpmovm2q]);
                return Some(self.vector(id, register_bytes(to), &args![Operand::read(reg, 8)]));
            }
            Cast::SExt => extension(
                from,
                to,
                [Vpmovsxbw, Vpmovsxbd, Vpmovsxbq, Vpmovsxwd, Vpmovsxwq, Vpmovsxdq],
            ),
            Cast::ZExt => extension(
                from,
                to,
                [Vpmovzxbw, Vpmovzxbd, Vpmovzxbq, Vpmovzxwd, Vpmovzxwq, Vpmovzxdq],
            ),
            Cast::FpExt => Vcvtps2pd,
            Cast::FpTrunc => Vcvtpd2ps,
            Cast::SiToFp => by_widths([Vcvtdq2ps, Vcvtdq2pd, Vcvtqq2ps, Vcvtqq2pd]),
            Cast::UiToFp => by_widths([Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd]),
            Cast::FpToSi => by_widths([Vcvttps2dq, Vcvttps2qq, Vcvttpd2dq, Vcvttpd2qq]),
            _ => return None,
        };
        Some(self.between(id, reg, from, to))
    }

    fn truncate(&mut self, node: &Node) -> Reg {
        let (to, from) = (node.ty, self.ty(node.args[0]));
        let (bytes, mut regs) =
            (register_bytes(from), [0, node.args.len() - 1].map(|side| self.reg(node.args[side])));
        if self.has_mask_registers() && node.args.len() == 1 {
            let id = extension(to, from, [Vpmovwb, Vpmovdb, Vpmovqb, Vpmovdw, Vpmovqw, Vpmovqd]);
            return self.vector(id, register_bytes(to), &args![Operand::read(regs[0], bytes)]);
        }
        let (size, ratio) = ((to.bits() / 8) as u8, (from.bits() / to.bits()) as u8);
        if node.args.len() == 1 || from.bits() == 64 {
            let lanes = from.lanes as u8;
            let picks: Vec<_> = (0..to.lanes as u8)
                .map(|lane| Some((lane / lanes, lane % lanes * ratio)))
                .collect();
            return self.shuffle_lanes(regs, size, &picks);
        }
        // Packing saturates, and works within each 16 bytes.
        let (ranges, most) =
            ([0, 1].map(|side| self.legal.range(node.args[side])), to.truncate(u64::MAX));
        let is_signed = ranges.iter().all(|range| range.fits(to));
        for side in (0..2)
            .filter(|&side| !is_signed && (ranges[side].min < 0 || ranges[side].max > most as i64))
        {
            let low = self.repeated(from, most);
            regs[side] = self.binary(Vpand, bytes, regs[side], low);
        }
        let id = by_width(to, [[Vpackuswb, Vpacksswb], [Vpackusdw, Vpackssdw], [Nop; 2], [Nop; 2]])
            [usize::from(is_signed)];
        let (packed, half) = (self.binary(id, bytes, regs[0], regs[1]), bytes / 16);
        let picks: Vec<_> =
            (0..2 * half).map(|lane| Some((0, lane % half * 2 + lane / half))).collect();
        self.shuffle_lanes([packed; 2], 8, &picks)
    }
}

/// The instructions are ordered by the narrow type, and then by the wide one.
fn extension(narrow: Type, wide: Type, ids: [InstId; 6]) -> InstId {
    ids[by_width(narrow, [0, 2, 3, 0]) + by_width(wide, [0, 0, 1, 2])]
}
