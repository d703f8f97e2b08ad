//! The `__builtin_*` functions of clang and GCC that compute on numbers or move memory.

use oxcl_ir::{self as ir, Intrinsic};

use super::Checker;
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::{Callee, ExprRef, Primitive};
use crate::session::Result;
use crate::source::Loc;
use crate::types::Type;

/// The functions of C's `math.h` that OpenCL C has under the same name, and with one type throughout.
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp \
    exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot lgamma log log10 log1p log2 logb \
    nextafter pow remainder rint round sin sinh sqrt tan tanh tgamma trunc";

const CLASSES: [&str; 5] = ["isnan", "isinf", "isfinite", "isnormal", "signbit"];

#[derive(Clone, Copy)]
pub enum Operation {
    /// The builtin of this name, with operands and a result of one type.
    Uniform(&'static str, Arith),
    /// The builtin of this name, for the operand's type.
    Classify(&'static str),
    /// Gives an `int`.
    Count(Intrinsic, Arith),
    Parity(Arith),
    FindFirstSet(Arith),
    Permute(Intrinsic, Arith),
    RotateRight(Arith),
    Abs(Arith),
    /// With the type of the operands, if the name fixes it.
    Overflows(BinaryOp, Option<Arith>),
    Copy,
    Fill,
}

impl Operation {
    /// `name` is what follows `__builtin_`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "memcpy" | "memcpy_inline" => Self::Copy,
            "memset" | "memset_inline" => Self::Fill,
            "abs" => Self::Abs(Arith::Int),
            "labs" | "llabs" => Self::Abs(Arith::Long),
            _ => CLASSES
                .into_iter()
                .find(|&class| class == name)
                .map(Self::Classify)
                .or_else(|| Self::math(name))
                .or_else(|| Self::overflowing(name.strip_suffix("_overflow")?))
                .or_else(|| Self::counting(name))
                .or_else(|| Self::with_width(name))?,
        })
    }

    fn math(name: &str) -> Option<Self> {
        let suffixes = [("", Arith::Double), ("f", Arith::Float), ("f16", Arith::Half)];
        suffixes.into_iter().find_map(|(suffix, arith)| {
            let stem = match name.strip_suffix(suffix)? {
                "nearbyint" | "roundeven" => "rint",
                stem => MATH.split(' ').find(|&known| known == stem)?,
            };
            Some(Self::Uniform(stem, arith))
        })
    }

    fn counting(name: &str) -> Option<Self> {
        let stem = name.trim_end_matches('l');
        let arith = Arith::integer(bytes_for_suffix(&name[stem.len()..])?, false);
        Some(match stem {
            "popcount" => Self::Count(Intrinsic::Popcount, arith),
            "clz" => Self::Count(Intrinsic::Clz, arith),
            "ctz" => Self::Count(Intrinsic::Ctz, arith),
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
            "rotateleft" => Some(Self::Uniform("rotate", arith)),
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
            (Operation::Uniform(name, arith), _) => {
                self.call_uniform_builtin(name, arith, args, loc)
            }
            (Operation::Classify(name), &[value]) => {
                let (name, value) =
                    (self.session.symbols.intern(name.as_bytes()), self.rvalue(value)?);
                self.call_builtin(name, &[value], loc)
            }
            (Operation::Count(intrinsic, arith), &[value]) => {
                self.intrinsic(intrinsic, arith, value, loc).map(|bits| self.cast(bits, Type::INT))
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
                self.call_uniform_builtin("rotate", arith, &mut [value, left], loc)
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
            let arith = operand.ty.as_integer().filter(|arith| arith.bytes() <= 8);
            let arith = arith.ok_or_else(|| {
                self.type_error(
                    operand.loc,
                    "expected an integer of up to 64 bits, not {}",
                    operand.ty,
                )
            })?;
            bytes = bytes.max(arith.bytes());
        }
        let wide = Type::scalar(Arith::integer(2 * bytes, false));
        let exact = self.binary(op, self.cast(a, wide), self.cast(b, wide), loc)?;
        let (first_use, later_use) = self.evaluated_once(exact, loc)?;
        let stored = self.assign(target, first_use, loc)?;
        let differs = self.binary(BinaryOp::NotEqual, self.cast(stored, wide), later_use, loc)?;
        Ok(self.cast(differs, Type::scalar(Arith::Bool)))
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
