//! Integers in general registers. One of 8 or 16 bits has anything above it, and a `bool` is a word of 0 or 1.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, BinaryOp, Intrinsic, Node, Value};
use oxcl_target::CpuLevel;

use super::{Condition, Form, Op, RAX, RCX, RDX, Selector, names};
use crate::mir::{self, Address, Arg, Base, Class, Effect, Operand, Reg, Role, args};
use crate::select::{size_of, word};

impl Selector<'_, '_> {
    pub(super) fn integer(&mut self, op: impl Into<Op>, bytes: u8, args: &[Arg]) -> Reg {
        self.define(op.into(), Effect::Pure, Class::Integer, bytes, args)
    }

    pub(super) fn number(&mut self, bits: u64) -> Reg {
        let (bytes, plain) = (if bits >> 32 == 0 { 4 } else { 8 }, |op: Op| mir::Op::Target(op));
        let reg = match bits {
            0 => self.constant(plain(Op { id: Xor, form: Form::Idiom }), Class::Integer, 4, &[]),
            _ if bytes == 4 => {
                self.constant(plain(Mov.into()), Class::Integer, 4, &args![i64::from(bits as i32)])
            }
            _ => self.constant(plain(Mov.into()), Class::Integer, 8, &args![bits as i64]),
        };
        self.significant_bits[reg] = 64 - bits.leading_zeros() as u8;
        reg
    }

    pub(super) fn immediate(&self, value: Value) -> Option<i64> {
        let number = if self.ty(value).is_bool() {
            self.function.as_bits(value)? as i64
        } else {
            self.function.as_signed(value)?
        };
        i32::try_from(number).is_ok().then_some(number)
    }

    /// In a register or in memory.
    pub(super) fn source(&mut self, value: Value, bytes: u8) -> Operand {
        Operand::read(self.reg(value), bytes).with(Role::MEMORY)
    }

    pub(super) fn source_or_immediate(&mut self, value: Value, bytes: u8) -> Arg {
        self.immediate(value).map_or_else(|| self.source(value, bytes).into(), Arg::Immediate)
    }

    pub(super) fn two_address(&mut self, id: InstId, bytes: u8, a: Reg, b: impl Into<Arg>) -> Reg {
        let (mut a, mut b) = (Operand::read(a, bytes).with(Role::REUSED), b.into());
        if let Arg::Reg(b) = &mut b
            && names::commutes(id)
        {
            (a, *b) = (a.with(Role::MEMORY), b.with(Role::REUSED));
        }
        self.integer(id, bytes, &args![a, b])
    }

    fn in_place(&mut self, id: InstId, bytes: u8, value: Value) -> Reg {
        let operand = Operand::read(self.reg(value), bytes).with(Role::REUSED);
        self.integer(id, bytes, &args![operand])
    }

    fn sum(&mut self, bytes: u8, base: Reg, (index, shift): (Reg, u8)) -> Reg {
        self.integer(
            Lea,
            bytes,
            &args![Address {
                index: Some(Operand::read(index, 8)),
                shift,
                ..Address::at(base, 0, 0)
            }],
        )
    }

    pub(super) fn scalar_binary(&mut self, op: BinaryOp, node: &Node) -> Option<Reg> {
        let (mut a, mut b, bytes) = (node.args[0], node.args[1], word(node.ty));
        if op.commutes() && self.function.as_const(a).is_some() {
            (a, b) = (b, a);
        }
        let (first, constant, has_bmi) =
            (self.reg(a), self.immediate(b), self.level != CpuLevel::Sse4);
        let id = match (op, constant) {
            (BinaryOp::Add, _) => return Some(self.add(a, b, bytes)),
            (BinaryOp::Sub, _) if self.function.as_bits(a) == Some(0) => {
                return Some(self.in_place(Neg, bytes, b));
            }
            (BinaryOp::Sub, Some(number @ -0x7fff_ffff..)) => {
                return Some(self.two_address(Add, bytes, first, -number));
            }
            (BinaryOp::Sub, _) => Sub,
            (BinaryOp::Mul, Some(factor @ (3 | 5 | 9))) => {
                return Some(self.sum(bytes, first, (first, factor.ilog2() as u8)));
            }
            (BinaryOp::Mul, Some(factor)) => {
                let source = self.source(a, bytes);
                return Some(self.integer(Imul, bytes, &args![source, factor]));
            }
            (BinaryOp::Mul, _) => Imul,
            (BinaryOp::SDiv | BinaryOp::UDiv, _) => {
                let op =
                    Op { id: if op == BinaryOp::SDiv { Idiv } else { Div }, form: Form::Divide };
                return Some(self.accumulate(op, bytes, a, b)[0]);
            }
            (BinaryOp::Shl, _) => return Some(self.shift([Shl, Shlx], node)),
            (BinaryOp::LShr, _) => return Some(self.shift([Shr, Shrx], node)),
            (BinaryOp::AShr, _) => return Some(self.shift([Sar, Sarx], node)),
            (BinaryOp::Xor, Some(-1)) => {
                let inverse = self.in_place(Not, bytes, a);
                self.inverses[inverse] = Some(first);
                return Some(inverse);
            }
            (BinaryOp::And, _) => match self.function.as_bits(b) {
                Some(bits @ (0xff | 0xffff | 0xffff_ffff)) => {
                    return Some(self.zero_extend(first, bits.count_ones() as u8 / 8));
                }
                None if has_bmi => {
                    match self.and_with_bmi(a, b, bytes).or_else(|| self.and_with_bmi(b, a, bytes))
                    {
                        Some(result) => return Some(result),
                        None => And,
                    }
                }
                _ => And,
            },
            (BinaryOp::Or, _) => Or,
            (BinaryOp::Xor, _) => Xor,
            _ => return None,
        };
        let second = self.source_or_immediate(b, bytes);
        let result = self.two_address(id, bytes, first, second);
        if let (And, Some(number @ 0..)) = (id, constant) {
            self.significant_bits[result] = 64 - number.leading_zeros() as u8;
        }
        Some(result)
    }

    fn add(&mut self, a: Value, b: Value, bytes: u8) -> Reg {
        for (base, term) in
            [(a, b), (b, a)].into_iter().filter(|pair| self.function.as_const(pair.0).is_none())
        {
            if let Some((index, shift)) = self.scaled(term) {
                let (base, index) = (self.reg(base), self.reg(index));
                return self.sum(bytes, base, (index, shift));
            }
        }
        if let (Some(constant), Some(offset @ -0x1000_0000..0x1000_0000)) =
            (self.function.as_const(a), self.immediate(b))
            && let Some((base, start)) = self.place_of(constant)
        {
            return self.address_constant(base, start + offset as i32);
        }
        let (first, second) = (self.reg(a), self.source_or_immediate(b, bytes));
        self.two_address(Add, bytes, first, second)
    }

    pub(super) fn address_constant(&mut self, base: Base, offset: i32) -> Reg {
        self.constant(
            mir::Op::Target(Lea.into()),
            Class::Integer,
            8,
            &args![Address::new(base, offset, 0)],
        )
    }

    /// `a & ~x` and `a & (a - 1)`
    fn and_with_bmi(&mut self, a: Value, b: Value, bytes: u8) -> Option<Reg> {
        let (source, second) = (self.source(a, bytes), self.reg(b));
        // The inverse of a word says nothing of the bits above it.
        if let Some(inverse) =
            self.inverses[second].filter(|_| self.function[b].op == ir::Op::Binary(BinaryOp::Xor))
        {
            return Some(self.integer(Andn, bytes, &args![Operand::read(inverse, bytes), source]));
        }
        let less = self.own(b, ir::Op::Binary(BinaryOp::Add))?;
        (less[0] == a && self.immediate(less[1]) == Some(-1))
            .then(|| self.integer(Blsr, bytes, &args![source]))
    }

    fn shift(&mut self, [plain, flagless]: [InstId; 2], node: &Node) -> Reg {
        let (value, mut count, bytes) = (node.args[0], node.args[1], word(node.ty));
        let last = 8 * u64::from(bytes) - 1;
        // The instruction takes the count modulo the width itself.
        if let Some(&[unmasked, mask]) = self.own(count, ir::Op::Binary(BinaryOp::And))
            && self.function.as_bits(mask) == Some(last)
        {
            count = unmasked;
        }
        let (first, second) = (self.reg(value), self.reg(count));
        match self.function.as_bits(count) {
            Some(count) => self.two_address(plain, bytes, first, (count & last) as i64),
            None if self.level == CpuLevel::Sse4 || plain == flagless => {
                self.two_address(plain, bytes, first, Operand::read(second, 1).fixed(RCX))
            }
            None => {
                let source = self.source(value, bytes);
                self.integer(flagless, bytes, &args![source, Operand::read(second, bytes)])
            }
        }
    }

    /// An instruction that takes `a` in the accumulator, and gives two results.
    fn accumulate(&mut self, op: Op, bytes: u8, a: Value, b: Value) -> [Reg; 2] {
        let results = [(); 2].map(|()| self.fresh(Class::Integer, 8));
        let [low, high] = results.map(|reg| Operand::def(reg, bytes).with(Role::HIDDEN));
        let (first, second) =
            (Operand::read(self.reg(a), bytes).with(Role::HIDDEN), self.source(b, bytes));
        let high = if op.form == Form::Divide { high.with(Role::EARLY) } else { high };
        self.push(
            op,
            Effect::Pure,
            &args![low.fixed(RAX), high.fixed(RDX), first.fixed(RAX), second],
        );
        results
    }

    pub(super) fn scalar_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Option<Reg> {
        let (a, bytes) = (node.args[0], word(node.ty));
        let (source, bits) = (self.source(a, bytes), 8 * u64::from(bytes));
        Some(match intrinsic {
            Intrinsic::Popcount => self.integer(Popcnt, bytes, &args![source]),
            Intrinsic::Clz | Intrinsic::Ctz if self.level == CpuLevel::Sse4 => {
                let is_leading = intrinsic == Intrinsic::Clz;
                let found = self.integer(if is_leading { Bsr } else { Bsf }, bytes, &args![source]);
                let [found, none] =
                    [found, self.number(if is_leading { 2 * bits - 1 } else { bits })]
                        .map(|reg| Operand::read(reg, 4).with(Role::REUSED));
                let op = Op { id: Cmp, form: Form::Choose(Condition::EQUAL) };
                let place = self.integer(op, 4, &args![source, 0, none, found]);
                if is_leading { self.two_address(Xor, 4, place, bits as i64 - 1) } else { place }
            }
            Intrinsic::Clz => self.integer(Lzcnt, bytes, &args![source]),
            Intrinsic::Ctz => self.integer(Tzcnt, bytes, &args![source]),
            Intrinsic::ByteSwap => self.in_place(Bswap, bytes, a),
            Intrinsic::FunnelLeft => match self.function.as_bits(node.args[2]) {
                Some(count) if self.level != CpuLevel::Sse4 => {
                    self.integer(Rorx, bytes, &args![source, (count.wrapping_neg() % bits) as i64])
                }
                _ => self.shift([Rol; 2], &Node::new(node.op.clone(), node.ty, &node.args[1..])),
            },
            Intrinsic::UMulHigh => self.accumulate(Mul.into(), bytes, a, node.args[1])[1],
            Intrinsic::SMulHigh => self.accumulate(Imul.into(), bytes, a, node.args[1])[1],
            _ => return None,
        })
    }

    /// From so many bytes to the whole register.
    pub(super) fn zero_extend(&mut self, reg: Reg, bytes: u8) -> Reg {
        if self.significant_bits[reg] <= 8 * bytes {
            return reg;
        }
        let result = self.integer(
            if bytes == 4 { Mov } else { Movzx },
            4,
            &args![Operand::read(reg, bytes).with(Role::MEMORY)],
        );
        self.significant_bits[result] = 8 * bytes;
        result
    }

    pub(super) fn sign_extend(&mut self, value: Value, to: u8) -> Reg {
        let (ty, reg) = (self.ty(value), self.reg(value));
        if ty.is_bool() {
            let clean = Operand::read(self.zero_extend(reg, 4), to).with(Role::REUSED);
            return self.integer(Neg, to, &args![clean]);
        }
        let bytes = size_of(ty);
        if self.significant_bits[reg] < 8 * bytes
            || self.significant_bits[reg] == 8 * bytes && self.legal.range(value).is_non_negative()
        {
            return reg;
        }
        self.integer(
            if bytes == 4 { Movsxd } else { Movsx },
            to,
            &args![Operand::read(reg, bytes).with(Role::MEMORY)],
        )
    }

    pub(super) fn clock(&mut self) -> Reg {
        let [low, high] = [(); 2].map(|()| self.fresh(Class::Integer, 8));
        let [a, d] = [low, high].map(|reg| Operand::def(reg, 4).with(Role::HIDDEN));
        self.push(Rdtsc.into(), Effect::Ordered, &args![a.fixed(RAX), d.fixed(RDX)]);
        let high = self.two_address(Shl, 8, high, 32);
        self.two_address(Or, 8, high, Operand::read(low, 8))
    }
}
