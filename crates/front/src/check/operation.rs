//! The `__builtin_*` functions of clang and GCC that compute on numbers or move memory.

use oxcl_ir::{self as ir, Intrinsic};

use super::Checker;
use super::math::{Math, Shape};
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::{Callee, ExprRef, Primitive};
use crate::session::Result;
use crate::source::Loc;
use crate::types::Type;

#[derive(Clone, Copy)]
pub enum Operation {
    Math(Math),
    /// Gives an `int`.
    Count(Intrinsic, Arith),
    /// The same, for the operand's own type. A second operand is the result for zero.
    CountAny(Intrinsic),
    SignBits(Arith),
    Parity(Arith),
    FindFirstSet(Arith),
    Permute(Intrinsic, Arith),
    RotateRight(Arith),
    Abs(Arith),
    /// With the type of the operands, if the name fixes it.
    Overflows(BinaryOp, Option<Arith>),
    /// With a carry in and a carry out.
    Carries(BinaryOp, Arith),
    Copy,
    Fill,
}

impl Operation {
    /// `name` is what follows `__builtin_`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "memcpy" | "memcpy_inline" => Self::Copy,
            "memset" | "memset_inline" => Self::Fill,
            "clzs" => Self::Count(Intrinsic::Clz, Arith::UShort),
            "ctzs" => Self::Count(Intrinsic::Ctz, Arith::UShort),
            "clzg" => Self::CountAny(Intrinsic::Clz),
            "ctzg" => Self::CountAny(Intrinsic::Ctz),
            "popcountg" => Self::CountAny(Intrinsic::Popcount),
            "abs" => Self::Abs(Arith::Int),
            "labs" | "llabs" => Self::Abs(Arith::Long),
            _ => Math::named(name)
                .map(Self::Math)
                .or_else(|| Self::carrying(name))
                .or_else(|| Self::overflowing(name.strip_suffix("_overflow")?))
                .or_else(|| Self::counting(name))
                .or_else(|| Self::with_width(name))?,
        })
    }

    /// `name` is one such as `addc` or `subcl`.
    fn carrying(name: &str) -> Option<Self> {
        [("addc", BinaryOp::Add), ("subc", BinaryOp::Subtract)].into_iter().find_map(
            |(stem, op)| {
                let bytes = match name.strip_prefix(stem)? {
                    "b" => 1,
                    "s" => 2,
                    suffix => bytes_for_suffix(suffix)?,
                };
                Some(Self::Carries(op, Arith::integer(bytes, false)))
            },
        )
    }

    fn counting(name: &str) -> Option<Self> {
        let stem = name.trim_end_matches('l');
        let arith = Arith::integer(bytes_for_suffix(&name[stem.len()..])?, false);
        Some(match stem {
            "popcount" => Self::Count(Intrinsic::Popcount, arith),
            "clz" => Self::Count(Intrinsic::Clz, arith),
            "ctz" => Self::Count(Intrinsic::Ctz, arith),
            "clrsb" => Self::SignBits(Arith::integer(arith.bytes(), true)),
            "parity" => Self::Parity(arith),
            "ffs" => Self::FindFirstSet(arith),
            _ => return None,
        })
    }

    /// `name` is one such as `add`, `usub` or `smull`.
    fn overflowing(name: &str) -> Option<Self> {
        let ops =
            [("add", BinaryOp::Add), ("sub", BinaryOp::Subtract), ("mul", BinaryOp::Multiply)];
        ops.into_iter().find_map(|(stem, op)| {
            let arith = match name.split_once(stem)? {
                ("", "") => None,
                (sign @ ("s" | "u"), suffix) => {
                    Some(Arith::integer(bytes_for_suffix(suffix)?, sign == "s"))
                }
                _ => return None,
            };
            Some(Self::Overflows(op, arith))
        })
    }

    fn with_width(name: &str) -> Option<Self> {
        let widths =
            [("8", Arith::UChar), ("16", Arith::UShort), ("32", Arith::UInt), ("64", Arith::ULong)];
        widths.into_iter().find_map(|(bits, arith)| match name.strip_suffix(bits)? {
            "bswap" if arith != Arith::UChar => Some(Self::Permute(Intrinsic::ByteSwap, arith)),
            "bitreverse" => Some(Self::Permute(Intrinsic::BitReverse, arith)),
            "rotateleft" => Some(Self::Math(Math::Typed("rotate", Shape::Uniform, arith))),
            "rotateright" => Some(Self::RotateRight(arith)),
            _ => None,
        })
    }
}

/// Programs that write `ll` come from C, where it means 64 bits.
fn bytes_for_suffix(suffix: &str) -> Option<u32> {
    match suffix {
        "" => Some(4),
        "l" | "ll" => Some(8),
        _ => None,
    }
}

impl<'a> Checker<'_, 'a> {
    pub fn operation(
        &mut self,
        operation: Operation,
        args: &mut [ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let int = |this: &Self, value: u32| this.integer(value.into(), Arith::Int, loc);
        match (operation, &*args) {
            (Operation::Math(math), _) => self.math(math, args, loc),
            (Operation::Count(intrinsic, arith), &[value]) => {
                self.intrinsic(intrinsic, arith, value, loc).map(|bits| self.cast(bits, Type::INT))
            }
            (Operation::CountAny(intrinsic), &[value]) => {
                let arith = Arith::integer(self.integer_operand(value)?.bytes(), false);
                self.operation(Operation::Count(intrinsic, arith), args, loc)
            }
            (Operation::CountAny(_), &[value, for_zero]) => {
                let (value, again) = self.evaluated_once(value, loc)?;
                let (for_zero, fallback) = self.evaluated_once(for_zero, loc)?;
                let count = self.operation(operation, &mut [again], loc)?;
                let count = self.conditional([value, count, fallback], loc)?;
                self.comma(for_zero, count, loc)
            }
            (Operation::SignBits(arith), &[value]) => {
                let value = self.convert(value, Type::scalar(arith), "an argument")?;
                let (value, again) = self.evaluated_once(value, loc)?;
                let sign =
                    self.binary(BinaryOp::ShiftRight, again, int(self, arith.bits() - 1), loc)?;
                let flipped = self.binary(BinaryOp::Xor, value, sign, loc)?;
                let zeros =
                    self.operation(Operation::Count(Intrinsic::Clz, arith), &mut [flipped], loc)?;
                self.binary(BinaryOp::Subtract, zeros, int(self, 1), loc)
            }
            (Operation::Carries(op, arith), &[a, b, carry, carry_out]) => {
                self.carries(op, arith, [a, b, carry], carry_out, loc)
            }
            (Operation::Parity(arith), [_]) => {
                let ones =
                    self.operation(Operation::Count(Intrinsic::Popcount, arith), args, loc)?;
                self.binary(BinaryOp::And, ones, int(self, 1), loc)
            }
            (Operation::FindFirstSet(arith), [_]) => {
                let zeros = self.operation(Operation::Count(Intrinsic::Ctz, arith), args, loc)?;
                let place = self.binary(BinaryOp::Add, zeros, int(self, 1), loc)?;
                // Zero has as many zeros as bits, and must give 0.
                self.binary(BinaryOp::Remainder, place, int(self, arith.bits() + 1), loc)
            }
            (Operation::Permute(intrinsic, arith), &[value]) => {
                self.intrinsic(intrinsic, arith, value, loc)
            }
            (Operation::Abs(arith), &[value]) => self.intrinsic(Intrinsic::Abs, arith, value, loc),
            (Operation::RotateRight(arith), &[value, count]) => {
                let count = self.convert(count, Type::scalar(arith), "an argument")?;
                let left = self.unary(Some(UnaryOp::Negate), count, loc)?;
                self.typed_math("rotate", Shape::Uniform, arith, &mut [value, left], loc)
            }
            (Operation::Overflows(op, arith), &[a, b, result]) => {
                let mut operand = |value| match arith {
                    Some(arith) => self.convert(value, Type::scalar(arith), "an argument"),
                    None => self.rvalue(value),
                };
                let operands = [operand(a)?, operand(b)?];
                self.overflows(op, operands, result, loc)
            }
            (Operation::Copy, &[target, source, bytes]) => {
                let source = self.memory_operand(source)?;
                self.write_memory(Primitive::Copy, [target, source, bytes], loc)
            }
            (Operation::Fill, &[target, byte, bytes]) => {
                let byte = self.convert(byte, Type::INT, "an argument")?;
                let byte = self.cast(byte, Type::scalar(Arith::UChar));
                self.write_memory(Primitive::Fill, [target, byte, bytes], loc)
            }
            _ => Err(self.error(loc, "wrong number of arguments")),
        }
    }

    /// An operation on one integer, which gives a constant for a constant.
    fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        arith: Arith,
        value: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let ty = Type::scalar(arith);
        let value = self.convert(value, ty, "an argument")?;
        let bits = value.as_scalar().map(|known| arith.ir().truncate(known.get() as u64));
        Ok(match bits.and_then(|bits| ir::fold::intrinsic(intrinsic, arith.ir(), &[bits])) {
            Some(result) => self.integer(result.into(), arith, loc),
            None => {
                let callee = Callee::Primitive(Primitive::Intrinsic(intrinsic));
                self.call_node(callee, &[value], ty, loc)
            }
        })
    }

    /// Works at twice the width, and asks whether what is stored in `*result` is still that number.
    fn overflows(
        &mut self,
        op: BinaryOp,
        [a, b]: [ExprRef<'a>; 2],
        result: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let target = self.deref(result, loc)?;
        let mut bytes = 4;
        for operand in [a, b, target] {
            bytes = bytes.max(self.integer_operand(operand)?.bytes());
        }
        let wide = Type::scalar(Arith::integer(2 * bytes, false));
        let exact = self.binary(op, self.cast(a, wide), self.cast(b, wide), loc)?;
        let (first_use, later_use) = self.evaluated_once(exact, loc)?;
        let stored = self.assign(target, first_use, loc)?;
        let differs = self.binary(BinaryOp::NotEqual, self.cast(stored, wide), later_use, loc)?;
        Ok(self.cast(differs, Type::scalar(Arith::Bool)))
    }

    fn integer_operand(&mut self, operand: ExprRef<'a>) -> Result<Arith> {
        let arith = operand.ty.as_integer().filter(|arith| arith.bytes() <= 8);
        let message = "expected an integer of up to 64 bits, not {}";
        arith.ok_or_else(|| self.type_error(operand.loc, message, operand.ty))
    }

    /// Works at twice the width, where a carry or a borrow shows in the upper half.
    fn carries(
        &mut self,
        op: BinaryOp,
        arith: Arith,
        operands: [ExprRef<'a>; 3],
        carry_out: ExprRef<'a>,
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let wide = Type::scalar(Arith::integer(2 * arith.bytes().max(4), false));
        let mut widened = |operand| {
            self.convert(operand, Type::scalar(arith), "an argument").map(|it| self.cast(it, wide))
        };
        let [a, b, carry] = [widened(operands[0])?, widened(operands[1])?, widened(operands[2])?];
        let partial = self.binary(op, a, b, loc)?;
        let exact = self.binary(op, partial, carry, loc)?;
        let (exact, again) = self.evaluated_once(exact, loc)?;
        let greatest = self.integer(-1, arith, loc);
        let carried = self.binary(BinaryOp::Greater, exact, greatest, loc)?;
        let target = self.deref(carry_out, loc)?;
        let stored = self.assign(target, carried, loc)?;
        self.comma(stored, self.cast(again, Type::scalar(arith)), loc)
    }

    /// A pointer into any address space.
    fn memory_operand(&mut self, pointer: ExprRef<'a>) -> Result<ExprRef<'a>> {
        let pointer = self.rvalue(pointer)?;
        self.deref(pointer, pointer.loc).map(|_| pointer)
    }

    fn write_memory(
        &mut self,
        primitive: Primitive,
        [target, source, bytes]: [ExprRef<'a>; 3],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let target = self.memory_operand(target)?;
        let written = Type::VOID.within(self.deref(target, loc)?.ty);
        let is_writable = written.address_space() != ir::AddressSpace::Constant;
        self.require(is_writable, target.loc, "constant memory cannot be written")?;
        let bytes = self.convert(bytes, Type::scalar(self.size_arith(false)), "an argument")?;
        let result = self.pointer_to_object(written);
        Ok(self.call_node(Callee::Primitive(primitive), &[target, source, bytes], result, loc))
    }
}
