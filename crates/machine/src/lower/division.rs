//! Integer division, which never traps. A remainder by zero is zero: programs index with it, in work that they ignore.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::integers::promote;
use super::masked::for_each_lane;
use super::{Lowering, index, negate, scalar_of, sign, with_bits};

impl Lowering {
    pub(super) fn divide(&mut self, out: &mut Builder, inst: Value, op: BinaryOp) -> Value {
        let node = out.function[inst].clone();
        let (a, b, ty) = (node.args[0], node.args[1], node.ty);
        let (is_signed, wants_quotient) = (matches!(op, SDiv | SRem), matches!(op, SDiv | UDiv));
        let constant = out.function.as_bits(b).filter(|&bits| bits != 0);
        let least_bits = if ty.is_vector() && constant.is_some() { 16 } else { 32 };
        if ty.bits() < least_bits && (constant.is_some() || !ty.is_vector()) {
            return promote(out, &node, least_bits, is_signed);
        }
        let key = (self.origins[inst], is_signed, [a, b]);
        let quotient = match (self.quotients.get(&key), constant, scalar_of(out, b)) {
            (Some(&known), ..) => known,
            (_, Some(divisor), _) if is_signed => {
                by_signed_constant(out, a, ty.sign_extend(divisor))
            }
            (_, Some(divisor), _) => {
                let possible = ty.truncate(self.range(out, a).possible_bits());
                by_constant(out, a, divisor, 64 - possible.leading_zeros())
            }
            _ if ty.bits() == 64 && ty.lanes <= 64 => self.divide_long(out, a, b, is_signed),
            _ if !ty.is_vector() => self.divide_scalar(out, a, b, is_signed),
            _ if ty.bits() == 64 => return super::scalarize(out, &node),
            (.., Some(divisor)) if ty.bits() == 32 => {
                let is_power = is_power_of_two(out, divisor);
                if !wants_quotient {
                    return self.if_likely(out, is_power, |_, out, is_power| {
                        if is_power {
                            return by_shifting(out, a, divisor, op);
                        }
                        let quotient = as_floats(out, a, b, is_signed);
                        remainder(out, a, b, quotient)
                    });
                }
                self.if_likely(out, is_power, |_, out, is_power| match is_power {
                    true => by_shifting(out, a, divisor, op),
                    false => as_floats(out, a, b, is_signed),
                })
            }
            _ => as_floats(out, a, b, is_signed),
        };
        self.quotients.insert(key, quotient);
        if wants_quotient { quotient } else { remainder(out, a, b, quotient) }
    }

    /// Divides by 1 in place of a divisor that would trap.
    fn divide_scalar(&mut self, out: &mut Builder, a: Value, b: Value, is_signed: bool) -> Value {
        let op = if is_signed { SDiv } else { UDiv };
        if self.range(out, b).min > 0 {
            return self.finish(out.binary(op, a, b));
        }
        if !is_signed {
            let divisor = out.binary_imm(UMax, b, 1);
            return self.finish(out.binary(op, a, divisor));
        }
        // -1 goes the same way as 0.
        let (successor, one) = (out.binary_imm(Add, b, 1), out.int(out.ty(b), 1));
        let is_special = out.compare_imm(Predicate::ULt, successor, 2);
        let (divisor, negated) = (out.select(is_special, one, b), negate(out, a));
        let dividend = out.select(is_special, negated, a);
        self.finish(out.binary(op, dividend, divisor))
    }

    /// Most 64-bit divisions are of a `size_t` that an `int` could hold.
    fn divide_long(&mut self, out: &mut Builder, a: Value, b: Value, is_signed: bool) -> Value {
        let ty = out.ty(a);
        let either = out.binary(Or, a, b);
        let high = out.binary_imm(LShr, either, 31);
        let mut are_small = out.compare_imm(Predicate::Eq, high, 0);
        if ty.is_vector() {
            are_small = out.inst(Op::Reduce(And), Type::BOOL, &[are_small]);
        }
        self.if_likely(out, are_small, |this, out, are_small| {
            if are_small {
                let [a, b] = [a, b].map(|operand| out.resize(operand, with_bits(ty, 32), false));
                let quotient = if ty.is_vector() {
                    as_floats(out, a, b, true)
                } else {
                    out.binary(UDiv, a, b)
                };
                return out.resize(quotient, ty, false);
            }
            if !ty.is_vector() {
                return this.divide_scalar(out, a, b, is_signed);
            }
            let (areas, all) = (this.spill(out, [a, b]), out.int(ty.with_scalar(Scalar::Bool), 1));
            for_each_lane(out, all, |out, lane| {
                let places = areas.map(|area| index(out, area, lane, 8));
                let [a, b] = places.map(|place| out.load(Type::I64, place, 8));
                let quotient = this.divide_scalar(out, a, b, is_signed);
                out.store(places[0], quotient, 8)
            });
            out.load(ty, areas[0], 8)
        })
    }
}

fn remainder(out: &mut Builder, a: Value, b: Value, quotient: Value) -> Value {
    let product = out.binary(Mul, quotient, b);
    let rest = out.binary(Sub, a, product);
    if out.function.as_bits(b).is_some_and(|bits| bits != 0) {
        return rest;
    }
    let is_zero = out.compare_imm(Predicate::Eq, b, 0);
    let zero = out.int(out.ty(a), 0);
    out.select(is_zero, zero, rest)
}

fn is_power_of_two(out: &mut Builder, divisor: Value) -> Value {
    let below = out.binary_imm(Add, divisor, -1);
    let changed = out.binary(Xor, divisor, below);
    // Zero changes every bit, and the least number's successor is past it.
    let is_alone = out.compare(Predicate::SGt, changed, below);
    let is_positive = out.compare_imm(Predicate::SGt, divisor, 0);
    out.binary(And, is_alone, is_positive)
}

/// Strides and sizes are often powers of two.
fn by_shifting(out: &mut Builder, a: Value, divisor: Value, op: BinaryOp) -> Value {
    let lanes = out.ty(a).lanes;
    let below = out.binary_imm(Add, divisor, -1);
    let low = out.splat(below, lanes);
    let bias = matches!(op, SDiv | SRem).then(|| {
        let negative = sign(out, a);
        out.binary(And, negative, low)
    });
    let biased = bias.map_or(a, |bias| out.binary(Add, a, bias));
    if matches!(op, SRem | URem) {
        let rest = out.binary(And, biased, low);
        return bias.map_or(rest, |bias| out.binary(Sub, rest, bias));
    }
    let count = out.intrinsic(Intrinsic::Ctz, &[divisor]);
    let count = out.splat(count, lanes);
    out.binary(if op == SDiv { AShr } else { LShr }, biased, count)
}

/// The float has so many more digits than the integer that a slightly large reciprocal gives a product which
/// truncates to the exact quotient. The reciprocal of a uniform divisor is a scalar's, and may leave loops.
fn as_floats(out: &mut Builder, a: Value, b: Value, is_signed: bool) -> Value {
    let ty = out.ty(a);
    let (float, epsilon) = match ty.bits() {
        32 => (Scalar::F64, f64::EPSILON),
        _ => (Scalar::F32, f32::EPSILON.into()),
    };
    let (to_float, to_int) = match is_signed || ty.bits() < 32 {
        true => (Cast::SiToFp, Cast::FpToSi),
        false => (Cast::UiToFp, Cast::FpToUi),
    };
    let convert = |out: &mut Builder, operand: Value| {
        let word = out.resize(operand, with_bits(out.ty(operand), 32), is_signed);
        out.cast(to_float, word, out.ty(operand).with_scalar(float))
    };
    let reciprocal = super::uniformly(out, b, |out, divisor| {
        let divisor = convert(out, divisor);
        let one = out.float(out.ty(divisor), 1.0 + 4.0 * epsilon);
        out.binary(FDiv, one, divisor)
    });
    let dividend = convert(out, a);
    let quotient = out.binary(FMul, dividend, reciprocal);
    let quotient = out.cast(to_int, quotient, with_bits(ty, 32));
    out.resize(quotient, ty, is_signed)
}

/// Granlund and Montgomery's multiplication, for a dividend of at most `precision` bits.
fn by_constant(out: &mut Builder, a: Value, divisor: u64, precision: u32) -> Value {
    let (ty, bits, wide) = (out.ty(a), out.ty(a).bits(), u128::from(divisor));
    if divisor.is_power_of_two() {
        return out.binary_imm(LShr, a, divisor.ilog2().into());
    }
    let high = |out: &mut Builder, factor: u128| {
        let factor = out.int(ty, factor as i64);
        out.intrinsic(Intrinsic::UMulHigh, &[a, factor])
    };
    let log = divisor.ilog2();
    for shift in 0..=log {
        let power = 1_u128 << (bits + shift);
        let factor = power.div_ceil(wide);
        if factor * wide - power <= power >> precision {
            let product = high(out, factor);
            return out.binary_imm(LShr, product, shift.into());
        }
    }
    // The factor has one bit too many, which an addition stands in for.
    let product = high(out, (((2 << log) - wide) << bits) / wide + 1);
    let rest = out.binary(Sub, a, product);
    let half = out.binary_imm(LShr, rest, 1);
    let sum = out.binary(Add, half, product);
    out.binary_imm(LShr, sum, log.into())
}

fn by_signed_constant(out: &mut Builder, a: Value, divisor: i64) -> Value {
    let (ty, bits, magnitude) = (out.ty(a), out.ty(a).bits(), u128::from(divisor.unsigned_abs()));
    let (log, negative) = (magnitude.ilog2(), sign(out, a));
    let quotient = if magnitude.is_power_of_two() {
        let bias = out.binary_imm(And, negative, (magnitude - 1) as i64);
        let biased = out.binary(Add, a, bias);
        out.binary_imm(AShr, biased, log.into())
    } else {
        let factor = |shift: u32| (1_u128 << (bits + shift)) / magnitude + 1;
        let is_exact =
            |&shift: &u32| factor(shift) * magnitude - (1 << (bits + shift)) <= 2 << shift;
        let shift = (0..log).find(is_exact).unwrap_or(log);
        let constant = out.int(ty, factor(shift) as i64);
        let mut product = out.intrinsic(Intrinsic::SMulHigh, &[a, constant]);
        if factor(shift) >> (bits - 1) != 0 {
            product = out.binary(Add, product, a);
        }
        let floor = out.binary_imm(AShr, product, shift.into());
        out.binary(Sub, floor, negative)
    };
    if divisor < 0 { negate(out, quotient) } else { quotient }
}
