//! Vector arithmetic that the processors have no instruction for.

use oxcl_ir::BinaryOp;
use oxcl_target::CpuLevel;

use super::memory::{for_each_lane, spill};
use crate::{Body, Kind, Ty, Val, translate};

/// Divides vectors of integers as floats. A constant divisor is left to LLVM, which multiplies.
pub fn divide(body: &mut Body, op: BinaryOp, a: Val, b: Val) -> Option<Val> {
    match a.ty.bits() {
        _ if b.as_bits().is_some() || a.ty.lanes > 64 => None,
        32 if body.scalar_of(b).is_some() => Some(divide_by_uniform(body, op, a, b)),
        ..=32 => Some(divide_as_floats(body, op, a, b)),
        64 => Some(divide_long(body, op, a, b)),
        _ => None,
    }
}

/// Strides and sizes are often powers of two.
fn divide_by_uniform(body: &mut Body, op: BinaryOp, a: Val, b: Val) -> Val {
    let divisor = body.scalar_of(b).unwrap_or(b);
    let divisor = body.freeze(divisor);
    let below = body.binary_imm("sub", divisor, 1);
    let bits = body.binary("xor", divisor, below);

    let is_power = body.compare("icmp sgt", bits, below);
    let is_positive = body.compare_imm("icmp sgt", divisor, 0);
    let is_power = body.binary("and", is_power, is_positive);
    let by_shifting = |body: &mut Body| {
        let (low, is_signed) =
            (body.splat(below, a.ty.lanes), matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
        let sign = if is_signed { body.binary_imm("ashr", a, 31) } else { a.ty.constant(0) };
        let bias = body.binary("and", sign, low);
        let biased = body.binary("add", a, bias);
        if matches!(op, BinaryOp::SRem | BinaryOp::URem) {
            let rest = body.binary("and", biased, low);
            return body.binary("sub", rest, bias);
        }
        let count = body.call("llvm.cttz", divisor.ty, &[divisor, Ty::I1.constant(1)]);
        let count = body.splat(count, a.ty.lanes);
        body.binary(if is_signed { "ashr" } else { "lshr" }, biased, count)
    };

    body.if_likely(is_power, a.ty, by_shifting, |body| divide_as_floats(body, op, a, b))
}

/// The float has so many more digits than the integer that a slightly large reciprocal gives a product which
/// truncates to the exact quotient. The reciprocal of a uniform divisor is a scalar's, and may leave loops.
fn divide_as_floats(body: &mut Body, op: BinaryOp, a: Val, b: Val) -> Val {
    let (bits, signed) = (a.ty.bits(), matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
    let float = a.ty.with_kind(if bits == 32 { Kind::Double } else { Kind::Float });
    let (to_float, to_int) =
        if signed || bits < 32 { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
    let [dividend, divisor] = [a, body.scalar_of(b).unwrap_or(b)].map(|operand| {
        let word = body.resize(operand, 32, signed);
        body.cast(to_float, word, operand.ty.with_kind(float.kind))
    });
    let epsilon = if bits == 32 { f64::EPSILON } else { f32::EPSILON.into() };
    let mut reciprocal = body.binary("fdiv", divisor.ty.float(1.0 + 4.0 * epsilon), divisor);
    if !reciprocal.ty.is_vector() {
        reciprocal = body.splat(reciprocal, float.lanes);
    }
    let quotient = body.binary("fmul", dividend, reciprocal);
    let quotient = body.cast(to_int, quotient, a.ty.with_kind(Kind::Int(32)));
    let quotient = body.freeze(quotient);
    let quotient = body.resize(quotient, bits, signed);
    if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
        return quotient;
    }
    let product = body.binary("mul", quotient, b);
    let remainder = body.binary("sub", a, product);
    // As in scalar code. A program may index with it, in work whose result it ignores.
    let is_undefined = body.compare_imm("icmp eq", b, 0);
    body.select(is_undefined, a.ty.constant(0), remainder)
}

/// Most 64-bit divisions are of a `size_t` that an `int` could hold.
fn divide_long(body: &mut Body, op: BinaryOp, a: Val, b: Val) -> Val {
    let ty = a.ty;
    let either = body.binary("or", a, b);
    let all = body.call("llvm.vector.reduce.or", Ty::I64, &[either]);
    let all = body.freeze(all);
    let are_small = body.compare_imm("icmp ult", all, 1 << 31);
    let as_ints = |body: &mut Body| {
        let [a, b] = [a, b].map(|operand| body.resize(operand, 32, false));
        let op = if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            BinaryOp::SDiv
        } else {
            BinaryOp::SRem
        };
        let result = divide_as_floats(body, op, a, b);
        body.resize(result, 64, false)
    };
    let one_by_one = |body: &mut Body| {
        let [dividends, divisors] = spill(body, [a, b]);
        for_each_lane(body, Ty::I1.with_lanes(ty.lanes).constant(1), |body, lane| {
            let [dividend, divisor] = [dividends, divisors].map(|area| body.index(area, lane, 8));
            let [a, b] = [dividend, divisor].map(|pointer| body.load(Ty::I64, pointer, 8));
            let result = translate::divide(body, op, a, b);
            body.store(dividend, result, 8);
        });
        body.load(ty, dividends, 8)
    };
    body.if_likely(are_small, ty, as_ints, one_by_one)
}

/// The upper halves of 64-bit products, from the four products of their 32-bit halves.
pub fn multiply_high(body: &mut Body, a: Val, b: Val, signed: bool) -> Val {
    let low = |body: &mut Body, value: Val| body.binary_imm("and", value, u32::MAX.into());
    let high = |body: &mut Body, value: Val| body.binary_imm("lshr", value, 32);
    let multiply_add = |body: &mut Body, x: Val, y: Val, carry: Val| {
        let product = body.binary("mul", x, y);
        body.binary("add", product, carry)
    };
    let [(a0, a1), (b0, b1)] = [a, b].map(|value| (low(body, value), high(body, value)));
    let lowest = body.binary("mul", a0, b0);
    let carry = high(body, lowest);
    let first = multiply_add(body, a1, b0, carry);
    let (carry, first_over) = (low(body, first), high(body, first));
    let second = multiply_add(body, a0, b1, carry);
    let (top, second_over) = (multiply_add(body, a1, b1, first_over), high(body, second));
    let unsigned = body.binary("add", top, second_over);
    [(a, b), (b, a)].into_iter().filter(|_| signed).fold(unsigned, |result, (one, other)| {
        let sign = body.binary_imm("ashr", one, 63);
        let excess = body.binary("and", sign, other);
        body.binary("sub", result, excess)
    })
}

/// A saturating conversion from float, as a plain one between two selections.
pub fn saturate(body: &mut Body, value: Val, to: Ty, signed: bool) -> Option<Val> {
    let bits = Some(to.bits()).filter(|&bits| bits <= 64)?;
    let value = if value.ty.kind == Kind::Half {
        body.cast("fpext", value, to.with_kind(Kind::Float))
    } else {
        value
    };
    let magnitude_bits = bits - u32::from(signed);
    let past_the_top = f64::from(magnitude_bits).exp2();
    let least = value.ty.float(if signed { -past_the_top } else { 0.0 });
    let word = to.with_kind(Kind::Int(bits.max(32)));

    let is_above_least = body.compare("fcmp ogt", value, least);
    let raised = body.select(is_above_least, value, least);
    let converted = body.cast(if signed || bits < 32 { "fptosi" } else { "fptoui" }, raised, word);
    let is_too_large = body.compare("fcmp oge", value, value.ty.float(past_the_top));
    let mut result =
        body.select(is_too_large, word.constant(u64::MAX >> (64 - magnitude_bits)), converted);
    if signed {
        let is_nan = body.compare("fcmp uno", value, value);
        result = body.select(is_nan, word.constant(0), result);
    }
    Some(body.resize(result, bits, signed))
}

/// Only for whole registers of a level that has such an instruction.
pub fn permute(
    body: &mut Body,
    level: CpuLevel,
    [low, high]: [Val; 2],
    indices: Val,
) -> Option<Val> {
    let ty = indices.ty;
    if low.ty != ty || u32::from(ty.lanes) != level.lanes() {
        return None;
    }
    let mut of_one = |name: &str, table: Val| body.call(name, ty, &[table, indices]);
    match level {
        CpuLevel::Avx512 if low == high => Some(of_one("llvm.x86.avx512.permvar.si.512", low)),
        CpuLevel::Avx512 => {
            Some(body.call("llvm.x86.avx512.vpermi2var.d.512", ty, &[low, indices, high]))
        }
        CpuLevel::Avx2 => {
            let [low, high] = [low, high].map(|table| of_one("llvm.x86.avx2.permd", table));
            let bit = body.binary_imm("shl", indices, 28);
            let is_high = body.compare_imm("icmp slt", bit, 0);
            Some(body.select(is_high, high, low))
        }
        CpuLevel::Sse4 | CpuLevel::Neon => None,
    }
}

/// AVX-512's `vpternlog`, on a vector whose size is a power of two from 128 bits.
pub fn truth_table(body: &mut Body, inputs: [Val; 3], table: u8) -> Val {
    let ty = inputs[0].ty;
    let words = Ty::I32.with_lanes((ty.bits() * u32::from(ty.lanes) / 32) as u16);
    let inputs = inputs.map(|input| body.cast("bitcast", input, words));
    let result = if words.lanes > 16 {
        let half = words.lanes / 2;
        let [low, high] = [0, half].map(|start| {
            let halves = inputs.map(|input| body.shuffle(input, input, start..start + half));
            truth_table(body, halves, table)
        });
        body.shuffle(low, high, 0..words.lanes)
    } else {
        let name = format!("llvm.x86.avx512.pternlog.d.{}", 32 * words.lanes);
        let [a, b, c] = inputs;
        body.call(&name, words, &[a, b, c, Ty::I32.constant(table.into())])
    };
    body.cast("bitcast", result, ty)
}
