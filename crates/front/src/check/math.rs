//! The `__builtin_*` functions that OpenCL's own builtins can stand for: those of C's `math.h`, and
//! clang's on vectors.

use oxcl_target::Capability;

use super::Checker;
use crate::arith::{Arith, BinaryOp, UnaryOp};
use crate::ast::ExprRef;
use crate::session::Result;
use crate::source::Loc;
use crate::types::Type;

/// The functions that OpenCL C has under the same name, and with one type throughout.
const UNIFORM: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc \
    exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot lgamma log log10 log1p log2 logb \
    nextafter pow remainder rint round sin sinh sqrt tan tanh tgamma trunc";

const TESTS: &str = "isnan isinf isfinite isnormal signbit isgreater isgreaterequal isless \
    islessequal islessgreater isunordered";

fn listed(list: &'static str, name: &str) -> Option<&'static str> {
    list.split(' ').find(|&known| known == name)
}

/// How a function of C differs from the builtin behind it.
#[derive(Clone, Copy)]
pub enum Shape {
    Uniform,
    /// The last operand is an `int`.
    Scaled,
    /// The last operand is a pointer.
    Storing,
    /// The result is a `long`.
    Rounding,
    /// Both results are stored.
    SinCos,
}

#[derive(Clone, Copy)]
pub enum Math {
    /// A builtin, for the type that the name's suffix gives.
    Typed(&'static str, Shape, Arith),
    /// A builtin, for the common type of the operands.
    Common(&'static str),
    InfinitySign,
    Classify,
    /// Joins a vector's lanes.
    Reduce(Join),
}

#[derive(Clone, Copy)]
pub enum Join {
    Operator(BinaryOp),
    Builtin(&'static str),
}

impl Math {
    /// `name` is what follows `__builtin_`.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(name) = name.strip_prefix("elementwise_") {
            return Self::elementwise(name).map(Self::Common);
        }
        Some(match name {
            "isinf_sign" => Self::InfinitySign,
            "fpclassify" => Self::Classify,
            "reduce_add" => Self::Reduce(Join::Operator(BinaryOp::Add)),
            "reduce_mul" => Self::Reduce(Join::Operator(BinaryOp::Multiply)),
            "reduce_and" => Self::Reduce(Join::Operator(BinaryOp::And)),
            "reduce_or" => Self::Reduce(Join::Operator(BinaryOp::Or)),
            "reduce_xor" => Self::Reduce(Join::Operator(BinaryOp::Xor)),
            "reduce_min" => Self::Reduce(Join::Builtin("min")),
            "reduce_max" => Self::Reduce(Join::Builtin("max")),
            _ => listed(TESTS, name).map(Self::Common).or_else(|| Self::typed(name))?,
        })
    }

    fn typed(name: &str) -> Option<Self> {
        let suffixes = [("", Arith::Double), ("f", Arith::Float), ("f16", Arith::Half)];
        suffixes.into_iter().find_map(|(suffix, arith)| {
            let (builtin, shape) = match name.strip_suffix(suffix)? {
                "nearbyint" | "roundeven" => ("rint", Shape::Uniform),
                "ilogb" => ("ilogb", Shape::Uniform),
                "signbit" => ("signbit", Shape::Uniform),
                "ldexp" | "scalbn" => ("ldexp", Shape::Scaled),
                "powi" => ("pown", Shape::Scaled),
                "frexp" => ("frexp", Shape::Storing),
                "modf" => ("modf", Shape::Storing),
                "remquo" => ("remquo", Shape::Storing),
                "lround" | "llround" => ("round", Shape::Rounding),
                "lrint" | "llrint" => ("rint", Shape::Rounding),
                "sincos" => ("sincos", Shape::SinCos),
                stem => (listed(UNIFORM, stem)?, Shape::Uniform),
            };
            Some(Self::Typed(builtin, shape, arith))
        })
    }

    fn elementwise(name: &str) -> Option<&'static str> {
        match name {
            "nearbyint" | "roundeven" => Some("rint"),
            "bitreverse" => Some("bit_reverse"),
            "minnum" => Some("fmin"),
            "maxnum" => Some("fmax"),
            _ => listed("abs min max popcount add_sat sub_sat", name).or(listed(UNIFORM, name)),
        }
    }
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn math(
        &mut self,
        math: Math,
        args: &mut [ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        match (math, &*args) {
            (Math::Typed(name, shape, arith), [_, ..]) => {
                self.typed_math(name, shape, arith, args, loc)
            }
            (Math::Common(name), [_, ..]) => self.common_math(name, args, loc),
            (Math::InfinitySign, &[value]) => {
                let value = self.rvalue(value)?;
                let (value, again) = self.evaluated_once(value, loc)?;
                let is_infinite = self.call_newest_builtin("isinf", &[value], loc)?;
                let is_negative = self.call_newest_builtin("signbit", &[again], loc)?;
                let [zero, one] = [0, 1].map(|number| self.integer(number, Arith::Int, loc));
                let minus_one = self.unary(Some(UnaryOp::Negate), one, loc)?;
                let sign = self.conditional([is_negative, minus_one, one], loc)?;
                self.conditional([is_infinite, sign, zero], loc)
            }
            (Math::Classify, &[nan, infinite, normal, subnormal, zero, value]) => {
                let value = self.rvalue(value)?;
                let (value, again) = self.evaluated_once(value, loc)?;
                let is_zero = self.unary(Some(UnaryOp::Not), again, loc)?;
                let mut class = self.conditional([is_zero, zero, subnormal], loc)?;
                for (test, operand, answer) in
                    [("isnormal", again, normal), ("isinf", again, infinite), ("isnan", value, nan)]
                {
                    let holds = self.call_newest_builtin(test, &[operand], loc)?;
                    class = self.conditional([holds, answer, class], loc)?;
                }
                Ok(class)
            }
            (Math::Reduce(join), &[vector]) => self.reduce(join, vector, loc),
            _ => Err(self.error(loc, "wrong number of arguments")),
        }
    }

    pub(super) fn typed_math(
        &mut self,
        name: &'static str,
        shape: Shape,
        arith: Arith,
        args: &mut [ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        if arith == Arith::Double {
            self.require_capability(Capability::Fp64, loc, "'double'")?;
        }
        self.require_half_support(Type::scalar(arith), loc)?;
        let last = args.len() - 1;
        for (index, arg) in args.iter_mut().enumerate() {
            let ty = match shape {
                Shape::Scaled if index == last => Type::INT,
                Shape::Storing if index == last => continue,
                Shape::SinCos if index > 0 => continue,
                _ => Type::scalar(arith),
            };
            *arg = self.convert(arg, ty, "an argument")?;
        }
        match (shape, &*args) {
            (Shape::SinCos, &[angle, sine, cosine]) => {
                let value = self.call_newest_builtin(name, &[angle, cosine], loc)?;
                let sine = self.deref(sine, loc)?;
                self.assign(sine, value, loc).map(|stored| self.cast(stored, Type::VOID))
            }
            (Shape::SinCos, _) => Err(self.error(loc, "wrong number of arguments")),
            (Shape::Rounding, _) => {
                let rounded = self.call_newest_builtin(name, args, loc)?;
                Ok(self.cast(rounded, Type::scalar(Arith::Long)))
            }
            _ => self.call_newest_builtin(name, args, loc),
        }
    }

    fn common_math(
        &mut self,
        name: &'static str,
        args: &mut [ExprRef<'a>],
        loc: Loc,
    ) -> Result<ExprRef<'a>> {
        let number = args.iter().filter_map(|arg| arg.ty.as_number());
        let (arith, lanes) =
            number.max_by_key(|&(arith, lanes)| (lanes, arith)).unwrap_or((Arith::Int, 1));
        let ty = Type::number(arith, lanes);
        for arg in args.iter_mut() {
            *arg = self.convert(arg, ty, "an argument")?;
        }
        let name = match (name, arith.is_float()) {
            ("abs", true) => "fabs",
            ("min", true) => "fmin",
            ("max", true) => "fmax",
            _ => name,
        };
        let result = self.call_newest_builtin(name, args, loc)?;
        // OpenCL's `abs` gives an unsigned type.
        Ok(if name == "abs" { self.cast(result, ty) } else { result })
    }

    fn reduce(&mut self, join: Join, vector: ExprRef<'a>, loc: Loc) -> Result<ExprRef<'a>> {
        let Some((arith, lanes)) = vector.ty.as_vector() else {
            return Err(self.type_error(loc, "expected a vector, not {}", vector.ty.unqualified()));
        };
        let (first, again) = self.evaluated_once(vector, loc)?;
        let mut total = self.subscript(first, self.integer(0, Arith::Int, loc), loc)?;
        for lane in 1..lanes {
            let next = self.subscript(again, self.integer(lane.into(), Arith::Int, loc), loc)?;
            total = match join {
                Join::Operator(op) => self.binary(op, total, next, loc)?,
                Join::Builtin(name) => self.common_math(name, &mut [total, next], loc)?,
            };
        }
        Ok(self.cast(total, Type::scalar(arith)))
    }
}
