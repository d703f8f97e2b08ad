//! Comparing vectors, and choosing lanes. With AVX-512 a mask is in a mask register, and has anything past its lanes.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, BinaryOp, Node, Predicate, Type, Value};
use oxcl_target::CpuLevel;

use super::compare::Comparison;
use super::floats::{MAXIMA, MINIMA, suffix};
use super::vector::{by_width, register_bytes};
use super::{Condition, Selector, XMM0};
use crate::mir::{Arg, Class, Effect, Inst, Op, Operand, Reg, Role, args};
use crate::select::size_of;

/// One of the instructions for masks of up to 8, 16, 32 and 64 lanes.
pub fn by_lanes(lanes: u16, ids: [InstId; 4]) -> InstId {
    ids[(lanes.max(8) / 8).ilog2() as usize]
}

pub fn write_mask(mask: Reg) -> Operand {
    Operand::read(mask, 8).with(Role::WRITE_MASK)
}

impl Selector<'_, '_> {
    pub(super) fn mask(&mut self, id: InstId, args: &[Arg]) -> Reg {
        self.define(id.into(), Effect::Pure, Class::Mask, 8, args)
    }

    pub(super) fn mask_logic(&mut self, op: BinaryOp, node: &Node) -> Reg {
        let (lanes, regs) = (node.ty.lanes, [0, 1].map(|side| self.reg(node.args[side])));
        let (ids, [a, b]) = match (op, regs.map(|reg| self.inverses[reg])) {
            (BinaryOp::Xor, _) if self.is_all_ones(node.args[1]) => {
                let inverse = self.mask(
                    by_lanes(lanes, [Knotb, Knotw, Knotd, Knotq]),
                    &args![Operand::read(regs[0], 8)],
                );
                self.inverses[inverse] = Some(regs[0]);
                return inverse;
            }
            (BinaryOp::Xor, _) => ([Kxorb, Kxorw, Kxord, Kxorq], regs),
            (BinaryOp::Or, _) => ([Korb, Korw, Kord, Korq], regs),
            (_, [Some(a), _]) => ([Kandnb, Kandnw, Kandnd, Kandnq], [a, regs[1]]),
            (_, [_, Some(b)]) => ([Kandnb, Kandnw, Kandnd, Kandnq], [b, regs[0]]),
            _ => {
                let mut sides =
                    [1, 0].into_iter().filter(|&side| self.own_comparison(node.args[side]));
                if let Some((side, mut inst)) =
                    sides.find_map(|side| Some((side, self.unmasked(regs[side])?)))
                {
                    inst.args.push(write_mask(regs[1 - side]).into());
                    return self.redefine(inst, Class::Mask);
                }
                ([Kandb, Kandw, Kandd, Kandq], regs)
            }
        };
        self.mask(by_lanes(lanes, ids), &args![Operand::read(a, 8), Operand::read(b, 8)])
    }

    fn own_comparison(&self, value: Value) -> bool {
        self.has_one_use(value) && matches!(self.function[value].op, ir::Op::Compare(_))
    }

    /// The instruction of this block that defines a register, if it could be repeated under a mask.
    fn unmasked(&self, reg: Reg) -> Option<Inst<super::Op>> {
        let inst = self
            .definition(reg)
            .filter(|inst| matches!(inst.op, Op::Target(_)) && inst.effect == Effect::Pure)?;
        (!inst.operands().any(|operand| operand.role.contains(Role::WRITE_MASK)))
            .then(|| inst.clone())
    }

    fn redefine(&mut self, mut inst: Inst<super::Op>, class: Class) -> Reg {
        let bytes = inst.args[0].operand().map_or(0, |def| def.view.bytes);
        let result = self.fresh(class, bytes);
        inst.visit(|operand| operand.reg = if operand.is_def() { result } else { operand.reg });
        self.push_inst(inst);
        result
    }

    /// Also for scalars, of which it gives a mask of the first lane.
    pub(super) fn compare_floats(&mut self, predicate: Predicate, ty: Type, a: Reg, b: Reg) -> Reg {
        use Predicate::*;
        let code = match predicate {
            FGt | FGe if self.level == CpuLevel::Sse4 => {
                return self.compare_floats(predicate.swapped(), ty, b, a);
            }
            FEq => 0,
            FLt => 1,
            FLe => 2,
            Unordered => 3,
            FNe => 4,
            Ordered => 7,
            FGe => 13,
            _ => 14,
        };
        let (id, view) = ([Vcmpps, Vcmppd, Vcmpss, Vcmpsd][suffix(ty)], self.lanes(ty));
        if !self.has_mask_registers() {
            return self.binary_with(id, view, [a, b], code);
        }
        self.mask(id, &args![Operand::read(a, view), self.operand(b, view), i64::from(code)])
    }

    pub(super) fn vector_compare(&mut self, predicate: Predicate, node: &Node) -> Reg {
        use Predicate::*;
        let (ty, [a, b]) = (self.ty(node.args[0]), [0, 1].map(|side| self.reg(node.args[side])));
        if predicate.is_float() {
            return self.compare_floats(predicate, ty, a, b);
        }
        let (view, ranges) = (self.lanes(ty), [0, 1].map(|side| self.legal.range(node.args[side])));
        let is_unsigned = matches!(predicate, ULt | ULe | UGt | UGe)
            && !ranges.iter().all(|range| range.is_non_negative());
        let constant = self.function.as_signed(node.args[1]);
        if self.has_mask_registers() {
            if matches!(predicate, Eq | Ne) && constant == Some(0) {
                let bits = self.own(node.args[0], ir::Op::Binary(BinaryOp::And));
                let [a, b] = bits.map_or([a, a], |bits| [0, 1].map(|side| self.reg(bits[side])));
                let ids = if predicate == Ne {
                    [Vptestmb, Vptestmw, Vptestmd, Vptestmq]
                } else {
                    [Vptestnmb, Vptestnmw, Vptestnmd, Vptestnmq]
                };
                return self.mask(
                    by_width(ty, ids),
                    &args![Operand::read(a, view), self.operand(b, view)],
                );
            }
            let code = match predicate {
                SLt | ULt => 1,
                SLe | ULe => 2,
                Ne => 4,
                SGe | UGe => 5,
                SGt | UGt => 6,
                _ => 0,
            };
            let ids = if is_unsigned {
                [Vpcmpub, Vpcmpuw, Vpcmpud, Vpcmpuq]
            } else {
                [Vpcmpb, Vpcmpw, Vpcmpd, Vpcmpq]
            };
            return self.mask(
                by_width(ty, ids),
                &args![Operand::read(a, view), self.operand(b, view), code],
            );
        }
        if matches!(predicate, SLt | Ne)
            && constant == Some(0)
            && ranges[0].min == -1
            && ranges[0].max == 0
        {
            return a;
        }
        let equals = by_width(ty, [Vpcmpeqb, Vpcmpeqw, Vpcmpeqd, Vpcmpeqq]);
        // The others ask whether `x` is greater than `y`, or is not.
        let is_swapped = matches!(predicate, SLt | ULt | SGe | UGe);
        let (mut sides, is_strict) =
            (if is_swapped { [b, a] } else { [a, b] }, matches!(predicate, SLt | ULt | SGt | UGt));
        let (mask, is_inverted) = match predicate {
            Eq | Ne => (self.binary(equals, view, a, b), predicate == Ne),
            _ if is_unsigned && ty.bits() < 64 => {
                let ids = if is_swapped {
                    [Vpmaxub, Vpmaxuw, Vpmaxud, Nop]
                } else {
                    [Vpminub, Vpminuw, Vpminud, Nop]
                };
                let bound = self.binary(by_width(ty, ids), view, a, b);
                (self.binary(equals, view, bound, a), is_strict)
            }
            _ => {
                if is_unsigned {
                    let sign = self.repeated(ty, 1 << 63);
                    sides = sides.map(|side| self.binary(Vpxor, view, side, sign));
                }
                (
                    self.binary(
                        by_width(ty, [Vpcmpgtb, Vpcmpgtw, Vpcmpgtd, Vpcmpgtq]),
                        view,
                        sides[0],
                        sides[1],
                    ),
                    !is_strict,
                )
            }
        };
        if is_inverted { self.not(node.ty, mask) } else { mask }
    }

    /// For every lane of a type.
    pub(super) fn mask_of_truth(&mut self, truth: Value, lanes: u16) -> Reg {
        let ones = Operand::read(self.sign_extend(truth, 8), if lanes == 64 { 8 } else { 4 });
        match self.has_mask_registers() {
            true => self.mask(if lanes == 64 { Kmovq } else { Kmovd }, &args![ones]),
            false => self.vector(Vmovq, 16, &args![ones.viewed(8)]),
        }
    }

    pub(super) fn blend(&mut self, node: &Node) -> Reg {
        let (ty, [yes, no]) = (node.ty, [1, 2].map(|side| self.reg(node.args[side])));
        let comparison = self.nearby(node.args[0]).and_then(|it| match it.op {
            ir::Op::Compare(predicate) if self.ty(it.args[0]) == ty => {
                Some((predicate, it.args[0], it.args[1]))
            }
            _ => None,
        });
        for (predicate, a, b) in comparison
            .into_iter()
            .flat_map(|(predicate, a, b)| [(predicate, a, b), (predicate.swapped(), b, a)])
        {
            if [a, b] == node.args[1..] && matches!(predicate, Predicate::FLt | Predicate::FGt) {
                let ids = if predicate == Predicate::FLt { MINIMA } else { MAXIMA };
                return self.binary(ids[suffix(ty)], self.lanes(ty), yes, no);
            }
        }
        let mask = match comparison {
            _ if ty.is_vector() => self.reg(node.args[0]),
            Some((predicate, a, b)) => {
                let [a, b] = [a, b].map(|value| self.reg(value));
                self.compare_floats(predicate, ty, a, b)
            }
            _ => self.mask_of_truth(node.args[0], 1),
        };
        let (mask, sides) = self.inverses[mask].map_or((mask, [1, 2]), |inverse| (inverse, [2, 1]));
        let [yes, no] = sides.map(|side| node.args[side]);
        let [is_yes_zero, is_no_zero] =
            [yes, no].map(|value| self.function.as_bits(value) == Some(0));
        if self.has_mask_registers() {
            let kept = (!is_no_zero).then(|| self.reg(no));
            if let Some(merged) = self.merge(mask, yes, kept) {
                return merged;
            }
        } else if is_yes_zero || is_no_zero {
            let other = self.reg(if is_no_zero { yes } else { no });
            let ids = if ty.is_float() { [Vandnps, Vandps] } else { [Vpandn, Vpand] };
            return self.binary(ids[usize::from(is_no_zero)], register_bytes(ty), mask, other);
        } else if let Some(&[base, step]) =
            self.own(yes, ir::Op::Binary(BinaryOp::Add)).filter(|sum| sum[0] == no)
        {
            // A mask is minus one, and an addition waits less than a blend.
            let (base, ids) = (
                self.reg(base),
                [[Vpaddb, Vpsubb], [Vpaddw, Vpsubw], [Vpaddd, Vpsubd], [Vpaddq, Vpsubq]],
            );
            let (is_one, step) = (self.function.as_bits(step) == Some(1), self.reg(step));
            let term = if is_one { mask } else { self.and(ty, mask, step) };
            return self.binary(
                by_width(ty, ids)[usize::from(is_one)],
                register_bytes(ty),
                base,
                term,
            );
        }
        let [yes, no] = [yes, no].map(|value| self.reg(value));
        self.blend_by(mask, ty, yes, no)
    }

    /// Computes `value` under a mask. The other lanes are those of `kept`, or zero.
    fn merge(&mut self, mask: Reg, value: Value, kept: Option<Reg>) -> Option<Reg> {
        let (view, reg) = (self.lanes(self.ty(value)), self.reg(value));
        let mut inst =
            self.unmasked(reg).filter(|_| self.has_one_use(value) && view.lane_bytes > 0)?;
        inst.args[0].operand().filter(|def| def.view == view)?;
        if let Some(kept) = kept {
            let overwrites = inst.operands().any(|operand| operand.role.contains(Role::REUSED));
            let is_kept = |arg: &Arg| {
                arg.operand().is_some_and(|it| it.reg == kept && it.role.contains(Role::REUSED))
            };
            let place = inst.args.iter().rposition(is_kept);
            inst.visit(|operand| operand.role -= Role::REUSED);
            let operand = Operand::read(kept, view).with(Role::REUSED);
            match place {
                Some(place) => inst.args[place] = operand.into(),
                _ if overwrites => return None,
                _ => inst.args.push(operand.with(Role::HIDDEN).into()),
            }
        }
        inst.args.push(
            write_mask(mask)
                .with(if kept.is_none() { Role::ZEROING } else { Role::empty() })
                .into(),
        );
        Some(self.redefine(inst, Class::Vector))
    }

    pub(super) fn blend_by(&mut self, mask: Reg, ty: Type, yes: Reg, no: Reg) -> Reg {
        let bytes = register_bytes(ty);
        if self.has_mask_registers() {
            let ids = if ty.is_float() {
                [Nop, Nop, Vblendmps, Vblendmpd]
            } else {
                [Vpblendmb, Vpblendmw, Vpblendmd, Vpblendmq]
            };
            let view = self.lanes(ty.with_lanes(ty.lanes.max(2)));
            return self.vector(
                by_width(ty, ids),
                view,
                &args![Operand::read(no, view), self.operand(yes, view), write_mask(mask)],
            );
        }
        let mask = Operand::read(mask, bytes);
        let mask = if self.level == CpuLevel::Sse4 { mask.fixed(XMM0) } else { mask };
        let id = by_width(ty, [Vpblendvb, Vpblendvb, Vblendvps, Vblendvpd]);
        self.vector(id, bytes, &args![self.first(no, bytes), self.operand(yes, bytes), mask])
    }

    /// The bits of a mask, and those of them that count. A lane of 16 bits has two.
    fn signs(&mut self, mask: Reg, ty: Type) -> (Reg, u64) {
        let (id, bytes, count) = match ty.bits() {
            1 => (
                by_lanes(ty.lanes, [Kmovb, Kmovw, Kmovd, Kmovq]),
                if ty.lanes == 64 { 8 } else { 4 },
                ty.lanes,
            ),
            8 | 16 => (Vpmovmskb, 4, size_of(ty).into()),
            bits => (if bits == 32 { Vmovmskps } else { Vmovmskpd }, 4, ty.lanes),
        };
        let (mut bits, all) = (
            self.integer(id, bytes, &args![Operand::read(mask, register_bytes(ty))]),
            u64::MAX >> (64 - count),
        );
        if if ty.is_bool() { ty.lanes < 8 } else { size_of(ty) < 16 } {
            bits = self.two_address(And, 4, bits, all as i64);
        }
        (bits, all)
    }

    pub(super) fn mask_to_bits(&mut self, mask: Value) -> Reg {
        let reg = self.reg(mask);
        self.signs(reg, self.ty(mask)).0
    }

    /// Whether all lanes are on, or else any.
    pub(super) fn mask_test(&mut self, mask: Value, wants_all: bool) -> Comparison {
        let (ty, reg) = (self.ty(mask), self.reg(mask));
        let (reg, tests_all) =
            self.inverses[reg].map_or((reg, wants_all), |inverse| (inverse, !wants_all));
        if ty.is_bool() && ty.lanes >= 8 {
            let (id, operand) = (
                by_lanes(ty.lanes, [Kortestb, Kortestw, Kortestd, Kortestq]),
                Operand::read(reg, 8),
            );
            let condition = if tests_all { Condition::BELOW } else { Condition::EQUAL };
            return Comparison::new(id, condition.negated_if(!wants_all), args![operand, operand]);
        }
        let (bits, all) = self.signs(reg, ty);
        let expected = if tests_all { i64::from(all as i32) } else { 0 };
        Comparison::new(
            Cmp,
            Condition::EQUAL.negated_if(!wants_all),
            args![Operand::read(bits, 4), expected],
        )
    }

    /// With the lanes off that a register has beyond those of the `data`.
    pub(super) fn exact_mask(&mut self, mask: Value, data: Type) -> Reg {
        let (reg, bytes) = (self.reg(mask), size_of(data));
        if bytes >= 16 {
            return reg;
        }
        if self.has_mask_registers() {
            let own = self.mask_constant((1 << data.lanes) - 1);
            return self.mask(Kandw, &args![Operand::read(reg, 8), Operand::read(own, 8)]);
        }
        let own = self.literal(&std::array::from_fn::<_, 16, _>(|at| {
            if at < bytes.into() { 0xff } else { 0 }
        }));
        self.binary(Vpand, 16, reg, own)
    }
}
