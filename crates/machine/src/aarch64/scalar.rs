//! Integers in general registers, and conditions. One of 8 or 16 bits has anything above it, and a `bool` is a word of
//! 0 or 1.

use oxcl_ir::{self as ir, BinaryOp, Cast, Const, Intrinsic, Node, Predicate, Type, Value};

use super::instructions::*;
use super::{Condition, Form, Op, Selector};
use crate::mir::{self, Address, Arg, Class, Effect, Operand, Reg, args};
use crate::select::{class_of, constant_bytes, size_of, word};

/// An instruction that sets the flags, what they say if the condition holds, and its operands.
type Comparison = (Id, Condition, [Arg; 2]);

impl Selector<'_, '_> {
    pub(super) fn constant_of(&mut self, ty: Type, constant: &Const) -> Reg {
        let target = |form: Form| mir::Op::Target(Op { id: Mov, form });
        match (constant, self.place_of(constant)) {
            (_, Some((base, offset))) => self.constant(
                target(Form::Address),
                Class::Integer,
                8,
                &args![Address::new(base, offset, 0)],
            ),
            (&Const::Bits(bits), _) if class_of(ty) == Class::Integer => {
                self.constant(target(Form::Number), Class::Integer, 8, &args![bits as i64])
            }
            _ => self.literal(&constant_bytes(ty, constant)),
        }
    }

    pub(super) fn integer(&mut self, op: impl Into<Op>, bytes: u8, args: &[Arg]) -> Reg {
        self.define(op.into(), Effect::Pure, Class::Integer, bytes, args)
    }

    pub(super) fn read(&mut self, value: Value) -> Operand {
        Operand::read(self.reg(value), word(self.ty(value)))
    }

    /// What `add` and `cmp` can hold, and whether it is to be negated.
    fn small_number(&self, value: Value) -> Option<(i64, bool)> {
        let number = if self.ty(value).is_bool() {
            self.function.as_bits(value)? as i64
        } else {
            self.function.as_signed(value)?
        };
        (number.unsigned_abs() < 4096).then(|| (number.abs(), number < 0))
    }

    pub(super) fn scalar_binary(&mut self, op: BinaryOp, node: &Node) -> Option<Reg> {
        let (mut a, mut b, bytes) = (node.args[0], node.args[1], word(node.ty));
        let is_foldable = |value| {
            [BinaryOp::Shl, BinaryOp::Mul]
                .into_iter()
                .any(|op| self.own(value, ir::Op::Binary(op)).is_some())
        };
        if op.commutes()
            && (self.function.as_const(a).is_some()
                || is_foldable(a) && self.function.as_const(b).is_none())
        {
            (a, b) = (b, a);
        }
        if let Some(result) = self.with_extension(op, [a, b], bytes) {
            return Some(result);
        }
        let (first, constant) = (self.read(a), self.function.as_bits(b));
        let id = match op {
            BinaryOp::Add => Add,
            BinaryOp::Sub => Sub,
            BinaryOp::Mul => Mul,
            BinaryOp::SDiv => Sdiv,
            BinaryOp::UDiv => Udiv,
            BinaryOp::And => And,
            BinaryOp::Or => Orr,
            BinaryOp::Xor => Eor,
            BinaryOp::Shl => Lsl,
            BinaryOp::LShr => Lsr,
            BinaryOp::AShr => Asr,
            _ => return None,
        };
        let (is_sum, is_logic) = (matches!(id, Add | Sub), matches!(id, And | Orr | Eor));
        if let Some((number, is_negated)) = self.small_number(b).filter(|_| is_sum) {
            return Some(self.integer(
                if (id == Add) != is_negated { Add } else { Sub },
                bytes,
                &args![first, number],
            ));
        }
        if let Some(&[x, y]) = self.own(b, ir::Op::Binary(BinaryOp::Mul)).filter(|_| is_sum) {
            let args = args![self.read(x), self.read(y), first];
            return Some(self.integer(if id == Add { Madd } else { Msub }, bytes, &args));
        }
        if let Some(&[shifted, count]) =
            self.own(b, ir::Op::Binary(BinaryOp::Shl)).filter(|_| is_sum || is_logic)
            && let Some(count) =
                self.function.as_bits(count).filter(|&count| count < 8 * u64::from(bytes))
        {
            if let Some(&[word]) = self
                .own(shifted, ir::Op::Cast(Cast::SExt))
                .filter(|it| is_sum && count <= 4 && self.ty(it[0]) == Type::I32)
            {
                let args = args![first, self.read(word), count as i64];
                return Some(self.integer(Op { id, form: Form::Extended }, bytes, &args));
            }
            let args = args![first, self.read(shifted), count as i64];
            return Some(self.integer(Op { id, form: Form::Shifted }, bytes, &args));
        }
        let second = match constant {
            Some(bits) if is_logic && super::bits::bit_pattern(bits, bytes).is_some() => {
                Arg::Immediate(bits as i64)
            }
            Some(count) if matches!(id, Lsl | Lsr | Asr) => {
                Arg::Immediate((count % (8 * u64::from(bytes))) as i64)
            }
            _ if id == Eor && self.function.as_signed(b) == Some(-1) => {
                return Some(self.integer(Mvn, bytes, &args![first]));
            }
            _ => self.read(b).into(),
        };
        Some(self.integer(id, bytes, &args![first, second]))
    }

    /// One instruction for an operation and the extension of its operand.
    fn with_extension(&mut self, op: BinaryOp, [a, b]: [Value; 2], bytes: u8) -> Option<Reg> {
        if op == BinaryOp::Shl {
            let short = self.nearby(a).filter(|it| it.op == ir::Op::Cast(Cast::SExt))?.args[0];
            let (count, bits) = (self.function.as_bits(b)?, u64::from(self.ty(short).bits()));
            let source = Operand::read(self.reg(short), bytes);
            return (count < 32 && count + bits < 8 * u64::from(bytes))
                .then(|| self.integer(Sbfiz, bytes, &args![source, count as i64, bits as i64]));
        }
        let (number, truth) = [(a, b), (b, a)].into_iter().find_map(|(number, other)| {
            let truth = self.own(other, ir::Op::Cast(Cast::ZExt))?[0];
            (op == BinaryOp::Add && self.ty(truth).is_bool()).then_some((number, truth))
        })?;
        let ((id, condition, [x, y]), number) = (self.test(truth), self.read(number));
        Some(self.integer(Op { id, form: Form::Increment(condition) }, bytes, &args![x, y, number]))
    }

    pub(super) fn scalar_intrinsic(&mut self, intrinsic: Intrinsic, node: &Node) -> Option<Reg> {
        let (a, bytes, bits) = (self.read(node.args[0]), word(node.ty), u64::from(node.ty.bits()));
        let then = |this: &mut Self, first: Id, source: Operand| {
            Operand::read(this.integer(first, bytes, &args![source]), bytes)
        };
        let (id, args) = match intrinsic {
            Intrinsic::Clz => (Clz, args![a].to_vec()),
            Intrinsic::Ctz => (Clz, args![then(self, Rbit, a)].to_vec()),
            Intrinsic::BitReverse => (Rbit, args![a].to_vec()),
            Intrinsic::ByteSwap => (Rev, args![a].to_vec()),
            Intrinsic::UMulHigh => (Umulh, args![a, self.read(node.args[1])].to_vec()),
            Intrinsic::SMulHigh => (Smulh, args![a, self.read(node.args[1])].to_vec()),
            Intrinsic::FunnelLeft => {
                match self.function.as_bits(node.args[2]).map(|count| count % bits) {
                    Some(0) => return Some(a.reg),
                    Some(count) => {
                        (Extr, args![a, self.read(node.args[1]), (bits - count) as i64].to_vec())
                    }
                    None => {
                        let count = self.read(node.args[2]);
                        (Ror, args![a, then(self, Neg, count)].to_vec())
                    }
                }
            }
            Intrinsic::Popcount => {
                let clean = self.extend(node.args[0], 8, false);
                let vector = self.move_across(clean, Class::Vector);
                let counts = self.unary(CntV, Type::I8.with_lanes(16), vector);
                return Some(self.sum_of_lanes(Type::I8, counts));
            }
            _ => return None,
        };
        Some(self.integer(id, bytes, &args))
    }

    /// To a register of so many `bytes`.
    pub(super) fn extend(&mut self, value: Value, bytes: u8, is_signed: bool) -> Reg {
        let (ty, reg) = (self.ty(value), self.reg(value));
        let (bits, source) = (i64::from(ty.bits()), Operand::read(reg, bytes));
        match is_signed {
            _ if bits == 64 => reg,
            true if let Some((id, condition, args)) =
                self.foldable(value).and_then(|node| self.comparison(node)) =>
            {
                self.integer(Op { id, form: Form::Mask(condition) }, bytes, &args)
            }
            true if self.has_sign_above(reg, bits, bytes, true) => reg,
            true if let Some((pointer, effect)) = self.reloadable(value) => {
                let address = self.address(pointer, 0, size_of(ty));
                let loaded = self.define(Ldrs.into(), effect, Class::Integer, 8, &args![address]);
                self.replace(value, loaded)
            }
            true => self.integer(Sbfx, bytes, &args![source, 0, bits]),
            false
                if i64::from(self.significant_bits[reg])
                    <= bits.max(8 * i64::from(size_of(ty))) =>
            {
                reg
            }
            false => self.integer(Ubfx, 8, &args![source.viewed(8), 0, bits]),
        }
    }

    /// Whether a register's low `bits` are extended by their sign through so many `bytes` already.
    fn has_sign_above(&self, reg: Reg, bits: i64, bytes: u8, may_choose: bool) -> bool {
        match self.definition(reg).map(|inst| (&inst.op, &inst.args[..])) {
            Some((mir::Op::Target(Op { id: Ldrs, .. }), [_, Arg::Memory(address)])) => {
                8 * i64::from(address.bytes) <= bits
            }
            Some((
                mir::Op::Target(Op { form: Form::Choose(_), .. }),
                [Arg::Reg(result), .., Arg::Reg(yes), Arg::Reg(no)],
            )) if may_choose && bytes <= result.view.bytes => {
                [yes, no].iter().all(|side| self.has_sign_above(side.reg, bits, bytes, false))
            }
            _ => false,
        }
    }

    fn test(&mut self, truth: Value) -> Comparison {
        let folded = self.foldable(truth).and_then(|node| self.comparison(node));
        folded
            .unwrap_or_else(|| (Cmp, Condition::EQUAL.negated_if(true), args![self.read(truth), 0]))
    }

    fn comparison(&mut self, node: &Node) -> Option<Comparison> {
        use Predicate::*;
        let predicate = match node.op {
            ir::Op::Compare(predicate) => predicate,
            ir::Op::Reduce(op) => {
                let bits = self.any_lane(node.args[0], op == BinaryOp::And);
                return Some((
                    Cmp,
                    Condition::EQUAL.negated_if(op != BinaryOp::And),
                    args![Operand::read(bits, 8), 0],
                ));
            }
            _ => return None,
        };
        let condition = match predicate {
            Eq | Ne | FEq | FNe => Condition::EQUAL,
            SLt | SGe | FGe => Condition::LESS,
            SGt | SLe | FGt => Condition::GREATER,
            ULt | UGe => Condition::LOWER,
            UGt | ULe | FLe => Condition::HIGHER,
            FLt => Condition::MINUS,
            Ordered | Unordered => Condition::OVERFLOW,
        };
        let condition = condition.negated_if(matches!(
            predicate,
            Ne | FNe | SGe | FGe | SLe | UGe | ULe | FLe | Ordered
        ));
        if let Some(&[tested, mask]) = self.own(node.args[0], ir::Op::Binary(BinaryOp::And))
            && matches!(predicate, Eq | Ne)
            && self.function.as_bits(node.args[1]) == Some(0)
            && let Some(mask) = self.function.as_bits(mask)
            && super::bits::bit_pattern(mask, word(self.ty(tested))).is_some()
        {
            return Some((Tst, condition, args![self.read(tested), mask as i64]));
        }
        let first = self.read(node.args[0]);
        Some(match self.small_number(node.args[1]).filter(|_| !predicate.is_float()) {
            Some((number, is_negated)) => {
                (if is_negated { Cmn } else { Cmp }, condition, args![first, number])
            }
            None => (
                if predicate.is_float() { FcmpV } else { Cmp },
                condition,
                args![first, self.read(node.args[1])],
            ),
        })
    }

    pub(super) fn set(&mut self, node: &Node) -> Option<Reg> {
        let (id, condition, args) = self.comparison(node)?;
        Some(self.integer(Op { id, form: Form::Set(condition) }, 4, &args))
    }

    pub(super) fn choose(&mut self, node: &Node) -> Reg {
        let ((id, condition, [a, b]), [yes, no]) =
            (self.test(node.args[0]), [1, 2].map(|side| self.read(node.args[side])));
        self.define(
            Op { id, form: Form::Choose(condition) },
            Effect::Pure,
            class_of(node.ty),
            yes.view,
            &args![a, b, yes, no],
        )
    }

    pub(super) fn branch(&mut self, truth: Value) {
        let (id, condition, args) = self.test(truth);
        self.push(Op { id, form: Form::Branch(condition) }, Effect::Ordered, &args);
    }

    pub(super) fn jump_table(&mut self, index: Reg) {
        self.push(
            Op { id: Br, form: Form::Table },
            Effect::Ordered,
            &args![Operand::read(index, 8)],
        );
    }

    /// The cycle counter proper is closed to user code, so this is the virtual timer.
    pub(super) fn clock(&mut self) -> Reg {
        self.define(Mrs.into(), Effect::Ordered, Class::Integer, 8, &[])
    }
}
