//! Integer arithmetic.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use super::{Lowering, integer_like, negate, scalar_of, sign, uniformly, with_bits};

impl Lowering {
    pub(super) fn binary(&mut self, out: &mut Builder, node: &Node, op: BinaryOp) -> Value {
        let (a, b, ty) = (node.args[0], node.args[1], node.ty);
        match op {
            SMin | SMax | UMin | UMax => {
                let predicate = match op {
                    SMin => Predicate::SLt,
                    SMax => Predicate::SGt,
                    UMin => Predicate::ULt,
                    _ => Predicate::UGt,
                };
                let is_first = out.compare(predicate, a, b);
                out.select(is_first, a, b)
            }
            Mul => match as_shifts(out.function, b) {
                Some((count, then)) => {
                    let shifted = out.binary_imm(Shl, a, count.into());
                    then.map_or(shifted, |op| out.binary(op, shifted, a))
                }
                None => promote(out, node, 16, false),
            },
            _ if !ty.is_vector() => promote(out, node, 32, op == AShr),
            AShr if out.function.as_bits(b) == Some((ty.bits() - 1).into()) => {
                let is_negative = out.compare_imm(Predicate::SLt, a, 0);
                out.cast(Cast::SExt, is_negative, ty)
            }
            AShr if ty.bits() == 8 || ty.bits() == 64 => {
                let sign_bit = uniformly(out, b, |out, count| {
                    let top = out.int(out.ty(count), 1 << (ty.bits() - 1));
                    out.binary(LShr, top, count)
                });
                let shifted = out.binary(LShr, a, b);
                let flipped = out.binary(Xor, shifted, sign_bit);
                out.binary(Sub, flipped, sign_bit)
            }
            _ => match scalar_of(out, b) {
                Some(count) => shift_bytes(out, op, a, count),
                None => shift_in_steps(out, op, a, b),
            },
        }
    }

    pub(super) fn intrinsic(&mut self, out: &mut Builder, node: &Node, op: Intrinsic) -> Value {
        use Intrinsic::*;
        let (args, ty) = (&node.args[..], node.ty);
        match op {
            MulAdd => {
                let product = out.binary(FMul, args[0], args[1]);
                out.binary(FAdd, product, args[2])
            }
            Scale => scale(out, args[0], args[1]),
            Fma if ty.is_vector() => super::scalarize(out, node),
            Fma => super::call(out, if ty == Type::F32 { "fmaf" } else { "fma" }, ty, args),
            Abs => {
                let (negated, is_negative) =
                    (negate(out, args[0]), out.compare_imm(Predicate::SLt, args[0], 0));
                out.select(is_negative, negated, args[0])
            }
            SMulHigh | UMulHigh if ty.bits() == 64 => {
                multiply_high(out, args[0], args[1], op == SMulHigh)
            }
            SMulHigh | UMulHigh => {
                let wide = with_bits(ty, 2 * ty.bits());
                let [a, b] = [0, 1].map(|index| out.resize(args[index], wide, op == SMulHigh));
                let product = out.binary(Mul, a, b);
                let high = out.binary_imm(LShr, product, ty.bits().into());
                out.resize(high, ty, false)
            }
            UAddSat => {
                let room = out.not(args[1]);
                let least = out.binary(UMin, args[0], room);
                out.binary(Add, least, args[1])
            }
            USubSat => {
                let most = out.binary(UMax, args[0], args[1]);
                out.binary(Sub, most, args[1])
            }
            SAddSat => saturate(out, Add, args[0], args[1]),
            SSubSat => saturate(out, Sub, args[0], args[1]),
            _ => self.move_bits(out, node, op),
        }
    }
}

/// Of `bool`s, or of scalars that are narrower than a register's half.
pub fn compare(out: &mut Builder, node: &Node, predicate: Predicate) -> Value {
    use Predicate::*;
    let (a, b) = (node.args[0], node.args[1]);
    if out.ty(a).is_bool() {
        let differ = out.binary(Xor, a, b);
        return if predicate == Ne { differ } else { out.not(differ) };
    }
    let is_signed = matches!(predicate, SLt | SLe | SGt | SGe);
    let [a, b] = [a, b].map(|value| out.resize(value, Type::I32, is_signed));
    out.compare(predicate, a, b)
}

/// Computes in wider lanes.
pub fn promote(out: &mut Builder, node: &Node, bits: u32, is_signed: bool) -> Value {
    let wide = with_bits(node.ty, bits);
    let extend = |&arg: &Value| {
        uniformly(out, arg, |out, value| {
            out.resize(value, with_bits(out.ty(value), bits), is_signed)
        })
    };
    let args: Values = node.args.iter().map(extend).collect();
    let result = out.inst(node.op.clone(), wide, &args);
    out.resize(result, node.ty, false)
}

/// A constant factor as a shift, after which the other factor may be added or subtracted.
pub fn as_shifts(function: &Function, factor: Value) -> Option<(u32, Option<BinaryOp>)> {
    let bits = function.as_bits(factor).filter(|&bits| bits > 1)?;
    let forms = [(bits, None), (bits - 1, Some(Add)), (bits.wrapping_add(1), Some(Sub))];
    let fits = |power: u64| function.ty(factor).truncate(power).is_power_of_two();
    forms.into_iter().find(|form| fits(form.0)).map(|(power, then)| (power.ilog2(), then))
}

/// Shifts pairs of bytes, and clears the bits that crossed over.
fn shift_bytes(out: &mut Builder, op: BinaryOp, value: Value, count: Value) -> Value {
    let ty = out.ty(value);
    if ty.lanes < 4 || ty.lanes % 2 == 1 {
        let counts = out.splat(count, ty.lanes);
        return promote(out, &Node::new(Op::Binary(op), ty, &[value, counts]), 16, false);
    }
    let pairs = out.cast(Cast::Bitcast, value, Type::I16.with_lanes(ty.lanes / 2));
    let counts = out.resize(count, Type::I16, false);
    let counts = out.splat(counts, ty.lanes / 2);
    let shifted = out.binary(op, pairs, counts);
    let shifted = out.cast(Cast::Bitcast, shifted, ty);
    let ones = out.int(Type::I8, -1);
    let kept = out.binary(op, ones, count);
    let kept = out.splat(kept, ty.lanes);
    out.binary(And, shifted, kept)
}

/// One shift by a constant for each bit of the counts.
fn shift_in_steps(out: &mut Builder, op: BinaryOp, value: Value, counts: Value) -> Value {
    (0..out.ty(value).bits().ilog2()).fold(value, |value, bit| {
        let step = out.binary_imm(And, counts, 1 << bit);
        let stays = out.compare_imm(Predicate::Eq, step, 0);
        let shifted = out.binary_imm(op, value, 1 << bit);
        out.select(stays, value, shifted)
    })
}

/// The upper halves of 64-bit products, from the four products of their 32-bit halves.
fn multiply_high(out: &mut Builder, a: Value, b: Value, is_signed: bool) -> Value {
    let low = |out: &mut Builder, value: Value| out.binary_imm(And, value, u32::MAX.into());
    let high = |out: &mut Builder, value: Value| out.binary_imm(LShr, value, 32);
    let multiply_add = |out: &mut Builder, x: Value, y: Value, carry: Value| {
        let product = out.binary(Mul, x, y);
        out.binary(Add, product, carry)
    };
    let [(a0, a1), (b0, b1)] = [a, b].map(|value| (low(out, value), high(out, value)));
    let lowest = out.binary(Mul, a0, b0);
    let carry = high(out, lowest);
    let first = multiply_add(out, a1, b0, carry);
    let (carry, first_over) = (low(out, first), high(out, first));
    let second = multiply_add(out, a0, b1, carry);
    let (top, second_over) = (multiply_add(out, a1, b1, first_over), high(out, second));
    let unsigned = out.binary(Add, top, second_over);
    [(a, b), (b, a)].into_iter().filter(|_| is_signed).fold(unsigned, |result, (one, other)| {
        let negative = sign(out, one);
        let excess = out.binary(And, negative, other);
        out.binary(Sub, result, excess)
    })
}

/// A signed sum has wrapped if it has not moved the way that the second operand's sign says.
fn saturate(out: &mut Builder, op: BinaryOp, a: Value, b: Value) -> Value {
    let result = out.binary(op, a, b);
    let has_fallen = out.compare(Predicate::SLt, result, a);
    let should_fall =
        out.compare_imm(if op == Add { Predicate::SLt } else { Predicate::SGt }, b, 0);
    let has_wrapped = out.binary(Xor, has_fallen, should_fall);
    let negative = sign(out, result);
    let limit = out.binary_imm(Xor, negative, 1 << (out.ty(a).bits() - 1));
    out.select(has_wrapped, limit, result)
}

/// Multiplies by two powers, whose exponents are the halves of `n`.
fn scale(out: &mut Builder, x: Value, n: Value) -> Value {
    let (ty, words) = (out.ty(x), integer_like(out.ty(x)));
    let (fraction, bias) = if ty.bits() == 32 { (23, 127.0) } else { (52, 1023.0) };
    // The sum leaves both biased exponents in the low bits.
    let rounder = out.float(ty, (3_u64 << (fraction - 1)) as f64 + 2.0 * bias);
    let rounded = out.binary(FAdd, n, rounder);
    let both = out.cast(Cast::Bitcast, rounded, words);
    let first = out.binary_imm(LShr, both, 1);
    [first, out.binary(Sub, both, first)].into_iter().fold(x, |product, exponent| {
        let bits = out.binary_imm(Shl, exponent, fraction);
        let power = out.cast(Cast::Bitcast, bits, ty);
        out.binary(FMul, product, power)
    })
}
