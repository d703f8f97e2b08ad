//! Arithmetic on integers and `bool`s. Above an integer of 8 or 16 bits, its register holds anything.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::code::{Class, Operand};
use super::function::Printer;

/// The truth table of the one function of three words that the assembler does not find by itself.
const MAJORITY: u8 = 0xe8;

/// Of the register that holds it.
fn bits(ty: Type) -> u32 {
    if Class::of(ty) == Class::Double { 64 } else { 32 }
}

pub fn sign(is_signed: bool) -> char {
    if is_signed { 's' } else { 'u' }
}

impl Printer<'_> {
    /// An integer that fills its register.
    pub fn extended(&mut self, value: Value, is_signed: bool) -> Operand {
        let (ty, operand) = (self.ty(value), self.operand(value));
        match (ty.bits(), operand) {
            (8 | 16, Operand::Integer(number)) if is_signed => {
                Operand::Integer(ty.sign_extend(number as u64))
            }
            (8 | 16, Operand::Integer(number)) => {
                Operand::Integer(ty.truncate(number as u64) as i64)
            }
            (width @ (8 | 16), operand) if is_signed => {
                self.code.compute(Class::Word, format_args!("cvt.s32.s{width}"), [operand])
            }
            // A load has cleared the rest.
            (8 | 16, operand) if !self.function[value].op.is_load() => {
                let mask = Operand::Integer(ty.truncate(u64::MAX) as i64);
                self.code.compute(Class::Word, "and.b32", [operand, mask])
            }
            (_, operand) => operand,
        }
    }

    /// The low 32 bits of any integer.
    pub fn low_word(&mut self, value: Value) -> Operand {
        let node = &self.function[value];
        match (&node.op, self.operand(value)) {
            (_, operand) if node.ty != Type::I64 => operand,
            (_, Operand::Integer(number)) => Operand::Integer((number as i32).into()),
            (&Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), _) if self.ty(node.args[0]).is_int() => {
                self.extended(node.args[0], cast == Cast::SExt)
            }
            (&Op::Query(Query::LocalId(axis)), _) => self.thread_id(axis),
            (_, operand) => self.code.compute(Class::Word, "cvt.u32.u64", [operand]),
        }
    }

    /// Of a 64-bit product whose factors fit 32 bits: their sign and themselves.
    fn wide_product(&mut self, node: &Node) -> Option<(char, [Operand; 2])> {
        let function = self.function;
        let (&Op::Binary(op @ (Mul | Shl)), Type::I64) = (&node.op, node.ty) else { return None };
        let extension = |value: Value| match function[value].op {
            Op::Cast(cast @ (Cast::SExt | Cast::ZExt))
                if function.ty(function[value].args[0]).is_int() =>
            {
                Some(cast == Cast::SExt)
            }
            _ => None,
        };
        let (is_signed, b) = (extension(node.args[0])?, node.args[1]);
        let constant = match op {
            Shl => Some(1 << function.as_bits(b).filter(|&count| count < 31)?),
            _ => function.as_signed(b),
        };
        let fits = |&number: &i64| {
            if is_signed { i32::try_from(number).is_ok() } else { u32::try_from(number).is_ok() }
        };
        let b = match constant {
            Some(number) => Operand::Integer(Some(number).filter(fits)?),
            None => (extension(b)? == is_signed).then(|| self.low_word(b))?,
        };
        Some((sign(is_signed), [self.low_word(node.args[0]), b]))
    }

    /// Of a sum, which is where hashes have their majority, and where no comparison can meet the `lop3`.
    pub fn term(&mut self, value: Value) -> Operand {
        match oxcl_analysis::logic::find(self.function, value) {
            Some((inputs, MAJORITY)) if self.ty(value) == Type::I32 => {
                let operands =
                    self.operands(&inputs).into_iter().chain([Operand::Integer(MAJORITY.into())]);
                self.code.compute(Class::Word, "lop3.b32", operands)
            }
            _ => self.operand(value),
        }
    }

    pub fn integer_binary(&mut self, node: &Node, op: BinaryOp) -> Operand {
        let (class, bits, a, b) = (Class::of(node.ty), bits(node.ty), node.args[0], node.args[1]);
        if let Some((sign, factors)) = self.wide_product(node) {
            return self.code.compute(class, format_args!("mul.wide.{sign}32"), factors);
        }
        if op == Xor && self.function.as_signed(b) == Some(-1) {
            let operand = self.operand(a);
            return self.code.compute(class, format_args!("not.{}", class.name()), [operand]);
        }
        // The sign, if the result depends on all of the registers.
        let (name, is_signed) = match op {
            And | Or | Xor => {
                let operands = self.operands(&node.args);
                return self.code.compute(class, format_args!("{op}.{}", class.name()), operands);
            }
            Add => ("add.s", None),
            Sub => ("sub.s", None),
            Mul => ("mul.lo.s", None),
            Shl => ("shl.b", None),
            LShr => ("shr.u", Some(false)),
            AShr => ("shr.s", Some(true)),
            SDiv => ("div.s", Some(true)),
            UDiv => ("div.u", Some(false)),
            SRem => ("rem.s", Some(true)),
            URem => ("rem.u", Some(false)),
            SMin => ("min.s", Some(true)),
            SMax => ("max.s", Some(true)),
            UMin => ("min.u", Some(false)),
            _ => ("max.u", Some(false)),
        };
        let whole = |this: &mut Self, value| match is_signed {
            Some(is_signed) => this.extended(value, is_signed),
            None if op == Add => this.term(value),
            None => this.operand(value),
        };
        let b = match op {
            Shl | LShr | AShr if bits == 64 => self.low_word(b),
            Shl | LShr | AShr => self.extended(b, false),
            _ => whole(self, b),
        };
        let a = whole(self, a);
        self.code.compute(class, format_args!("{name}{bits}"), [a, b])
    }

    pub fn integer_compare(&mut self, node: &Node, predicate: Predicate) -> Operand {
        use Predicate::*;
        let (ty, class) = (self.ty(node.args[0]), Class::Predicate);
        if ty.is_bool() {
            let operands = self.operands(&node.args);
            let differ = self.code.compute(class, "xor.pred", operands);
            return if predicate == Ne {
                differ
            } else {
                self.code.compute(class, "not.pred", [differ])
            };
        }
        let relation = match predicate {
            Eq => "eq",
            Ne => "ne",
            SLt | ULt => "lt",
            SLe | ULe => "le",
            SGt | UGt => "gt",
            _ => "ge",
        };
        let mut is_signed = matches!(predicate, SLt | SLe | SGt | SGe);
        let mut operands = [0, 1].map(|index| self.extended(node.args[index], is_signed));
        // The assembler miscounts the trips to such a bound. With the top bits flipped, the signed order is the same.
        let is_huge = |operand: &Operand| matches!(operand, Operand::Integer(..0));
        if matches!(predicate, ULt | ULe | UGt | UGe) && operands.iter().any(is_huge) {
            let (top, class) = (-1 << (bits(ty) - 1), Class::of(ty));
            is_signed = true;
            operands = operands.map(|operand| match operand {
                Operand::Integer(number) => Operand::Integer(number ^ top),
                _ => self.code.compute(
                    class,
                    format_args!("xor.{}", class.name()),
                    [operand, Operand::Integer(top)],
                ),
            });
        }
        self.code.compute(
            class,
            format_args!("setp.{relation}.{}{}", sign(is_signed), bits(ty)),
            operands,
        )
    }

    /// Of 32 or 64 bits.
    pub fn integer_intrinsic(&mut self, node: &Node, intrinsic: Intrinsic) -> Option<Operand> {
        let (class, bits) = (Class::of(node.ty), bits(node.ty));
        let name = match intrinsic {
            Intrinsic::FunnelLeft => return Some(self.funnel_left(node)),
            Intrinsic::ByteSwap => {
                let swap = |this: &mut Self, word| {
                    this.code.compute(
                        Class::Word,
                        "prmt.b32",
                        [word, Operand::Integer(0), Operand::Integer(0x0123)],
                    )
                };
                let value = self.register(node.args[0]);
                if bits == 32 {
                    return Some(swap(self, value));
                }
                let [high, low] = self.words(value).map(|word| swap(self, word));
                return Some(self.pair(low, high));
            }
            Intrinsic::Clz | Intrinsic::Popcount => {
                let (name, value) = (
                    if intrinsic == Intrinsic::Clz { "clz" } else { "popc" },
                    self.operand(node.args[0]),
                );
                let count = self.code.compute(Class::Word, format_args!("{name}.b{bits}"), [value]);
                return Some(self.reclass(count, class));
            }
            Intrinsic::Abs => "abs.s",
            Intrinsic::BitReverse => "brev.b",
            Intrinsic::SMulHigh => "mul.hi.s",
            Intrinsic::UMulHigh => "mul.hi.u",
            Intrinsic::SAddSat => "add.sat.s",
            Intrinsic::SSubSat => "sub.sat.s",
            _ => return None,
        };
        let operands = self.operands(&node.args);
        Some(self.code.compute(class, format_args!("{name}{bits}"), operands))
    }

    /// The low and the high half of a 64-bit register.
    fn words(&mut self, value: Operand) -> [Operand; 2] {
        let words = [(); 2].map(|()| self.code.register(Class::Word));
        self.code.effect("mov.b64", [Operand::vector(&words), value]);
        words
    }

    fn pair(&mut self, low: Operand, high: Operand) -> Operand {
        self.code.compute(Class::Double, "mov.b64", [Operand::vector(&[low, high])])
    }

    fn funnel_left(&mut self, node: &Node) -> Operand {
        let [high, low] = [0, 1].map(|index| self.register(node.args[index]));
        let count = self.low_word(node.args[2]);
        let shift = |this: &mut Self, low: &Operand, high: &Operand| {
            let count = if let Operand::Integer(count) = count {
                Operand::Integer(count & 31)
            } else {
                count.clone()
            };
            this.code.compute(Class::Word, "shf.l.wrap.b32", [low.clone(), high.clone(), count])
        };
        if node.ty == Type::I32 {
            return shift(self, &low, &high);
        }
        if let Operand::Integer(count) = count {
            let words = [self.words(low), self.words(high)].concat();
            let words = &words[usize::from(count & 32 == 0)..];
            let [low, high] = [0, 1].map(|at| shift(self, &words[at], &words[at + 1]));
            return self.pair(low, high);
        }
        // A shift by 64 gives 0.
        let count =
            self.code.compute(Class::Word, "and.b32", [count.clone(), Operand::Integer(63)]);
        let rest = self.code.compute(Class::Word, "sub.s32", [Operand::Integer(64), count.clone()]);
        let high = self.code.compute(Class::Double, "shl.b64", [high, count]);
        let low = self.code.compute(Class::Double, "shr.u64", [low, rest]);
        self.code.compute(Class::Double, "or.b64", [high, low])
    }
}
