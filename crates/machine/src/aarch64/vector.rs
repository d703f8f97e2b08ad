//! Vectors and floats. A short vector is worked on as a whole register.

use oxcl_ir::{self as ir, BinaryOp, Cast, Intrinsic, Node, Predicate, Type, Value};

use super::instructions::*;
use super::{Form, Op, Selector};
use crate::mir::{self, Arg, Class, Effect, Operand, Reg, Role, View, args};
use crate::select::{class_of, size_of, word};

pub const BYTES: Type = Type::I8.with_lanes(16);

pub fn arranged(bytes: u8, lane_bytes: u8) -> View {
    View { bytes, lane_bytes, lane: None }
}

pub fn view(ty: Type) -> View {
    if ty.is_vector() { arranged(16, size_of(ty.element())) } else { size_of(ty).into() }
}

impl Selector<'_, '_> {
    pub(super) fn literal(&mut self, bytes: &[u8]) -> Reg {
        match bytes.iter().all(|&byte| byte == bytes[0]) {
            true => self.constant(
                mir::Op::Target(MoviV.into()),
                Class::Vector,
                view(BYTES),
                &args![i64::from(bytes[0])],
            ),
            false => self.pooled(Class::Vector, bytes),
        }
    }

    pub(super) fn vector(&mut self, op: impl Into<Op>, view: View, args: &[Arg]) -> Reg {
        self.define(op.into(), Effect::Pure, Class::Vector, view, args)
    }

    pub(super) fn unary(&mut self, id: Id, ty: Type, a: Reg) -> Reg {
        self.vector(id, view(ty), &args![Operand::read(a, view(ty))])
    }

    pub(super) fn binary(&mut self, id: Id, ty: Type, regs: [Reg; 2]) -> Reg {
        self.vector(id, view(ty), &regs.map(|reg| Operand::read(reg, view(ty)).into()))
    }

    pub(super) fn not(&mut self, reg: Reg) -> Reg {
        self.inverses[reg].unwrap_or_else(|| {
            let inverse = self.unary(MvnV, BYTES, reg);
            self.inverses[inverse] = Some(reg);
            inverse
        })
    }

    fn accumulate(&mut self, id: Id, ty: Type, total: Reg, factors: [Operand; 2]) -> Reg {
        self.vector(
            id,
            view(ty),
            &args![Operand::read(total, view(ty)).with(Role::REUSED), factors[0], factors[1]],
        )
    }

    pub(super) fn vector_binary(&mut self, op: BinaryOp, node: &Node) -> Option<Reg> {
        let (ty, [a, b]) = (node.ty, [0, 1].map(|side| self.reg(node.args[side])));
        if let Some(sum) = self.shift_and_add(op, node) {
            return Some(sum);
        }
        let id = match op {
            BinaryOp::Xor if self.function.as_signed(node.args[1]) == Some(-1) => {
                return Some(self.not(a));
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                let ids = if op == BinaryOp::And { [AndV, BicV] } else { [OrrV, OrnV] };
                return Some(match (self.inverses[a], self.inverses[b]) {
                    _ if op == BinaryOp::Xor => self.binary(EorV, BYTES, [a, b]),
                    (_, Some(inverse)) => self.binary(ids[1], BYTES, [a, inverse]),
                    (Some(inverse), _) => self.binary(ids[1], BYTES, [b, inverse]),
                    _ => self.binary(ids[0], BYTES, [a, b]),
                });
            }
            BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr => {
                return Some(self.shift(op, node, [a, b]));
            }
            BinaryOp::Mul if ty.bits() == 64 => return Some(self.multiply_longs(node, [a, b])),
            BinaryOp::Add => {
                let product = |side: usize| {
                    Some((self.own(node.args[side], ir::Op::Binary(BinaryOp::Mul))?, [b, a][side]))
                };
                if let Some((factors, total)) = (0..2).find_map(product).filter(|_| ty.bits() < 64)
                {
                    let factors =
                        [0, 1].map(|side| Operand::read(self.reg(factors[side]), view(ty)));
                    return Some(self.accumulate(MlaV, ty, total, factors));
                }
                AddV
            }
            BinaryOp::Sub => SubV,
            BinaryOp::Mul => MulV,
            BinaryOp::SMin => SminV,
            BinaryOp::SMax => SmaxV,
            BinaryOp::UMin => UminV,
            BinaryOp::UMax => UmaxV,
            BinaryOp::FAdd => FaddV,
            BinaryOp::FSub => FsubV,
            BinaryOp::FMul => FmulV,
            BinaryOp::FDiv => FdivV,
            _ => return None,
        };
        Some(self.binary(id, ty, [a, b]))
    }

    /// Also for the two parts of a rotation, which have no bit in common.
    fn shift_and_add(&mut self, op: BinaryOp, node: &Node) -> Option<Reg> {
        let (ty, bits) = (node.ty, u64::from(node.ty.bits()));
        let shifted = |value: Value, shift| {
            let args = self.own(value, ir::Op::Binary(shift))?;
            Some((
                args[0],
                self.function.as_bits(args[1]).filter(|count| (1..bits).contains(count))?,
            ))
        };
        let forms = [(BinaryOp::LShr, UsraV), (BinaryOp::AShr, SsraV)];
        let mut ways = forms.into_iter().flat_map(|form| [(form, 0), (form, 1)]);
        let (id, total, source, count) = ways.find_map(|((shift, id), side)| {
            let ((source, count), total) = (shifted(node.args[side], shift)?, node.args[1 - side]);
            let is_rotation = (op, id) == (BinaryOp::Or, UsraV)
                && shifted(total, BinaryOp::Shl).is_some_and(|left| left.1 + count >= bits);
            (op == BinaryOp::Add || is_rotation).then_some((id, total, source, count))
        })?;
        let [total, source] = [total, source].map(|it| Operand::read(self.reg(it), view(ty)));
        Some(self.vector(id, view(ty), &args![total.with(Role::REUSED), source, count as i64]))
    }

    /// The register that a value is the high half of.
    fn whole_of_high_half(&self, value: Value) -> Option<Value> {
        let size = u16::from(size_of(self.ty(value).element()));
        let is_high_half = |node: &&Node| {
            matches!(node.op, ir::Op::Shuffle(_))
                && self.slice_start(node).is_some_and(|start| start * size == 8)
        };
        self.nearby(value).filter(is_high_half).map(|node| node.args[0])
    }

    /// Doubles the lanes until they have the size of `to`'s. The last step shifts them left by `count`.
    fn lengthen(&mut self, value: Value, to: Type, is_signed: bool, count: u64) -> Reg {
        let sizes = [self.ty(value), to].map(|ty| size_of(ty.element()));
        let whole = self.whole_of_high_half(value);
        let (mut reg, mut is_high) = (self.reg(whole.unwrap_or(value)), whole.is_some());
        for log in sizes[0].ilog2()..sizes[1].ilog2() {
            let ids = if is_signed { [SshllV, Sshll2V] } else { [UshllV, Ushll2V] };
            let source = Operand::read(reg, arranged(8 << u8::from(is_high), 1 << log));
            let count = if 2 << log == sizes[1] { count as i64 } else { 0 };
            reg = self.vector(
                ids[usize::from(is_high)],
                arranged(16, 2 << log),
                &args![source, count],
            );
            is_high = false;
        }
        reg
    }

    /// A variable count goes to the left, or to the right if it is negative.
    fn shift(&mut self, op: BinaryOp, node: &Node, [a, mut counts]: [Reg; 2]) -> Reg {
        let (ty, ids) =
            (node.ty, if op == BinaryOp::AShr { [SshrV, SshlV] } else { [UshrV, UshlV] });
        let count = self.function.as_bits(node.args[1]).map(|count| count % u64::from(ty.bits()));
        for cast in [Cast::ZExt, Cast::SExt] {
            if let Some(&[short]) = self.own(node.args[0], ir::Op::Cast(cast))
                && let Some(count) =
                    count.filter(|&it| op == BinaryOp::Shl && 2 * it < ty.bits().into())
            {
                return self.lengthen(short, ty, cast == Cast::SExt, count);
            }
        }
        match count {
            Some(0) => a,
            Some(count) => self.vector(
                if op == BinaryOp::Shl { ShlV } else { ids[0] },
                view(ty),
                &args![Operand::read(a, view(ty)), count as i64],
            ),
            None => {
                if op != BinaryOp::Shl {
                    counts = self.unary(NegV, ty, counts);
                }
                self.binary(ids[1], ty, [a, counts])
            }
        }
    }

    fn multiply_longs(&mut self, node: &Node, [a, b]: [Reg; 2]) -> Reg {
        let (ty, words, half) = (node.ty, Type::I32.with_lanes(4), arranged(8, 4));
        let lows = [a, b].map(|reg| {
            Operand::read(self.vector(XtnV, half, &args![Operand::read(reg, view(ty))]), half)
        });
        let ranges = [0, 1].map(|side| self.legal.range(node.args[side]));
        if ranges.iter().all(|range| range.min >= 0 && range.max <= u32::MAX.into()) {
            return self.vector(UmullV, view(ty), &lows.map(Arg::from));
        }
        let exchanged = self.unary(Rev64V, words, a);
        let crossed = self.binary(MulV, words, [exchanged, b]);
        let sum = self.vector(UaddlpV, view(ty), &args![Operand::read(crossed, view(words))]);
        let placed = self.vector(ShlV, view(ty), &args![Operand::read(sum, view(ty)), 32]);
        self.accumulate(UmlalV, ty, placed, lows)
    }

    pub(super) fn vector_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Option<Reg> {
        use Intrinsic::*;
        let (ty, [a, b]) =
            (node.ty, [0, node.args.len() - 1].map(|index| self.reg(node.args[index])));
        let id = match intrinsic {
            Fma | MulAdd => return Some(self.fused(node)),
            CopySign => {
                let sign = self.constant_of(ty, &ir::Const::Bits(1 << (ty.bits() - 1)));
                return Some(self.blend_by(sign, b, a));
            }
            Popcount => {
                let mut counts = self.unary(CntV, BYTES, a);
                for log in 0..(ty.bits() / 8).ilog2() {
                    counts = self.vector(
                        UaddlpV,
                        arranged(16, 2 << log),
                        &args![Operand::read(counts, arranged(16, 1 << log))],
                    );
                }
                return Some(counts);
            }
            SMulHigh | UMulHigh => {
                let (size, ids) = (
                    size_of(ty.element()),
                    if intrinsic == SMulHigh { [SmullV, Smull2V] } else { [UmullV, Umull2V] },
                );
                let multiply = |(id, bytes)| {
                    self.vector(
                        id,
                        arranged(16, 2 * size),
                        &[a, b].map(|reg| Operand::read(reg, arranged(bytes, size)).into()),
                    )
                };
                let products = [(ids[0], 8), (ids[1], 16)].map(multiply);
                return Some(self.binary(Uzp2V, ty, products));
            }
            FNeg => FnegV,
            FAbs => FabsV,
            Sqrt => FsqrtV,
            Floor => FrintmV,
            Ceil => FrintpV,
            FTrunc => FrintzV,
            Rint => FrintnV,
            FMin => FminnmV,
            FMax => FmaxnmV,
            Abs => AbsV,
            Clz => ClzV,
            SAddSat => SqaddV,
            UAddSat => UqaddV,
            SSubSat => SqsubV,
            USubSat => UqsubV,
            _ => return None,
        };
        Some(if node.args.len() == 1 { self.unary(id, ty, a) } else { self.binary(id, ty, [a, b]) })
    }

    fn fused(&mut self, node: &Node) -> Reg {
        let unsigned = |this: &Self, value: Value| {
            this.nearby(value)
                .filter(|it| it.op == ir::Op::Intrinsic(Intrinsic::FNeg))
                .map_or((value, false), |it| (it.args[0], true))
        };
        let [(mut a, negates_a), (mut b, negates_b)] =
            [0, 1].map(|side| unsigned(self, node.args[side]));
        let (ty, addend, mut subtracts) = (node.ty, self.reg(node.args[2]), negates_a != negates_b);
        if !ty.is_vector() {
            let args = args![self.read(a), self.read(b), Operand::read(addend, view(ty))];
            return self.vector(if subtracts { FmsubV } else { FmaddV }, view(ty), &args);
        }
        // The second factor may be one lane of a register, which saves copying that to the others.
        let scalar_of = |this: &Self, value: Value| {
            this.nearby(value).filter(|it| it.op == ir::Op::Splat).map(|it| it.args[0])
        };
        if scalar_of(self, a).is_some() {
            (a, b) = (b, a);
        }
        let second = match scalar_of(self, b) {
            Some(scalar) => {
                let (scalar, is_negated) = unsigned(self, scalar);
                subtracts ^= is_negated;
                Operand::read(self.reg(scalar), View { lane: Some(0), ..view(ty) })
            }
            None => Operand::read(self.reg(b), view(ty)),
        };
        let first = Operand::read(self.reg(a), view(ty));
        self.accumulate(if subtracts { FmlsV } else { FmlaV }, ty, addend, [first, second])
    }

    pub(super) fn vector_compare(&mut self, predicate: Predicate, node: &Node) -> Reg {
        use Predicate::*;
        let (ty, [a, b]) = (self.ty(node.args[0]), [0, 1].map(|side| self.reg(node.args[side])));
        let id = match predicate {
            Eq | Ne => CmeqV,
            SLt | SGt => CmgtV,
            SLe | SGe => CmgeV,
            ULt | UGt => CmhiV,
            ULe | UGe => CmhsV,
            FLt | FGt => FcmgtV,
            FLe | FGe => FcmgeV,
            _ => FcmeqV,
        };
        let mask = match predicate {
            Ordered | Unordered => {
                let are_numbers = [a, b].map(|reg| self.binary(id, ty, [reg, reg]));
                self.binary(AndV, BYTES, are_numbers)
            }
            SLt | SLe | ULt | ULe | FLt | FLe => self.binary(id, ty, [b, a]),
            _ => self.binary(id, ty, [a, b]),
        };
        if matches!(predicate, Ne | FNe | Unordered) { self.not(mask) } else { mask }
    }

    pub(super) fn blend(&mut self, node: &Node) -> Reg {
        let mask = self.reg(node.args[0]);
        let (mask, sides) = self.inverses[mask].map_or((mask, [1, 2]), |inverse| (inverse, [2, 1]));
        let [yes, no] = sides.map(|side| self.reg(node.args[side]));
        match sides.map(|side| self.function.as_bits(node.args[side]) == Some(0)) {
            [_, true] => self.binary(AndV, BYTES, [yes, mask]),
            [true, _] => self.binary(BicV, BYTES, [no, mask]),
            _ => self.blend_by(mask, yes, no),
        }
    }

    fn blend_by(&mut self, mask: Reg, yes: Reg, no: Reg) -> Reg {
        let args =
            [mask, yes, no].map(|reg| Operand::read(reg, view(BYTES)).with(Role::REUSED).into());
        self.vector(Op { id: BslV, form: Form::Blend }, view(BYTES), &args)
    }

    /// The low 64 bits.
    pub(super) fn move_across(&mut self, reg: Reg, class: Class) -> Reg {
        if self.out.regs[reg].class == class {
            reg
        } else {
            self.define(FmovV.into(), Effect::Pure, class, 8, &args![Operand::read(reg, 8)])
        }
    }

    /// What a truncation takes the high half of each lane from, if that is all that it does.
    fn high_halves(&mut self, node: &Node) -> Option<[Reg; 2]> {
        let bits = node.ty.bits();
        let source = |value: Value| {
            let args = self.own(value, ir::Op::Binary(BinaryOp::LShr))?;
            let is_half = self.ty(value).bits() == 2 * bits;
            (is_half && self.function.as_bits(args[1]) == Some(bits.into())).then_some(args[0])
        };
        let sources = [source(node.args[0])?, source(node.args[node.args.len() - 1])?];
        Some(sources.map(|it| self.reg(it)))
    }

    pub(super) fn convert(&mut self, cast: Cast, node: &Node) -> Option<Reg> {
        let (from, to, mut reg) = (self.ty(node.args[0]), node.ty, self.reg(node.args[0]));
        let (sizes, is_vector) = ([from, to].map(|ty| size_of(ty.element())), to.is_vector());
        let id = match cast {
            Cast::Bitcast => return Some(self.move_across(reg, class_of(to))),
            Cast::Trunc if !is_vector => return Some(reg),
            Cast::ZExt | Cast::SExt if !is_vector => {
                return Some(self.extend(node.args[0], word(to), cast == Cast::SExt));
            }
            Cast::Trunc if let Some(sources) = self.high_halves(node) => {
                return Some(self.binary(Uzp2V, to, sources));
            }
            Cast::Trunc => {
                let mut second = self.reg(node.args[node.args.len() - 1]);
                for log in (sizes[1].ilog2()..sizes[0].ilog2()).rev() {
                    reg = self.binary(Uzp1V, Type::int(8 << log).with_lanes(2), [reg, second]);
                    second = reg;
                }
                return Some(reg);
            }
            Cast::ZExt | Cast::SExt => {
                return Some(self.lengthen(node.args[0], to, cast == Cast::SExt, 0));
            }
            Cast::FpExt if is_vector => {
                let (id, source) = match self.whole_of_high_half(node.args[0]) {
                    Some(whole) => {
                        (Fcvtl2V, Operand::read(self.reg(whole), arranged(16, sizes[0])))
                    }
                    None => (FcvtlV, Operand::read(reg, arranged(8, sizes[0]))),
                };
                return Some(self.vector(id, view(to), &args![source]));
            }
            Cast::FpTrunc if is_vector => {
                return Some(self.vector(
                    FcvtnV,
                    arranged(8, sizes[1]),
                    &args![Operand::read(reg, view(from))],
                ));
            }
            Cast::FpExt | Cast::FpTrunc => {
                let source = Operand::read(self.move_across(reg, Class::Vector), sizes[0]);
                let result = self.vector(FcvtV, sizes[1].into(), &args![source]);
                return Some(self.move_across(result, class_of(to)));
            }
            Cast::SiToFp => ScvtfV,
            Cast::UiToFp => UcvtfV,
            Cast::FpToSi | Cast::FpToSiSat => FcvtzsV,
            Cast::FpToUi | Cast::FpToUiSat => FcvtzuV,
            _ => return None,
        };
        Some(self.define(
            id.into(),
            Effect::Pure,
            class_of(to),
            view(to),
            &args![Operand::read(reg, view(from))],
        ))
    }
}
