//! Division by constants, as a multiplication by the reciprocal. The assembler would divide in full.

use oxcl_analysis::ranges::Ranges;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

/// Simplify afterwards.
pub fn by_constants(function: &mut Function) {
    let divisor = |function: &Function, inst: Value| match function[inst].op {
        Op::Binary(op) if op.is_division() => function
            .as_bits(function[inst].args[1])
            .filter(|&bits| bits != 0)
            .map(|bits| (op, bits)),
        _ => None,
    };
    if function.insts().all(|inst| divisor(function, inst).is_none()) {
        return;
    }
    let ranges = Ranges::new(function);
    function.rewrite(|builder, inst| {
        let Some((op, bits)) = divisor(builder.function, inst) else { return Rewrite::Keep };
        let Node { ref args, ty, .. } = builder.function[inst];
        let (a, b, is_signed) = (args[0], args[1], matches!(op, SDiv | SRem));
        let possible = ty.truncate(ranges.get(builder.function, a).possible_bits());
        let wide = builder.resize(a, Type::int(ty.bits().max(32)), is_signed);
        let quotient = match is_signed {
            true => signed(builder, wide, ty.sign_extend(bits)),
            false => unsigned(builder, wide, bits, possible.max(1).ilog2() + 1),
        };
        let quotient = builder.resize(quotient, ty, false);
        if matches!(op, SDiv | UDiv) {
            return Rewrite::Replace(quotient);
        }
        let product = builder.binary(Mul, quotient, b);
        Rewrite::Replace(builder.binary(Sub, a, product))
    });
}

/// The least shift, and the factor, for which `x * factor >> width + shift` is `x / divisor` for all `x` up to `2^bits`.
fn reciprocal(divisor: u64, width: u32, bits: u32) -> (u32, u128) {
    let divisor = u128::from(divisor);
    let candidate = |shift: u32| (shift, (u128::MAX >> (128 - width - shift)) / divisor + 1);
    let is_exact = |&(shift, factor): &(u32, u128)| {
        let excess = factor.wrapping_mul(divisor).wrapping_sub(1u128.unbounded_shl(width + shift));
        excess << bits <= u128::MAX >> (128 - width - shift)
    };
    let most = divisor.ilog2() + 1;
    (0..most).map(candidate).find(is_exact).unwrap_or_else(|| candidate(most))
}

fn unsigned(builder: &mut Builder, x: Value, divisor: u64, bits: u32) -> Value {
    let ty = builder.ty(x);
    if divisor.is_power_of_two() {
        return builder.binary_imm(LShr, x, divisor.ilog2().into());
    }
    let (shift, factor) = reciprocal(divisor, ty.bits(), bits);
    let low_bits = builder.int(ty, factor as i64);
    let high = builder.intrinsic(Intrinsic::UMulHigh, &[x, low_bits]);
    if factor >> ty.bits() == 0 {
        return builder.binary_imm(LShr, high, shift.into());
    }
    // The factor's top bit adds `x`, and the mean of the two cannot overflow.
    let difference = builder.binary(Sub, x, high);
    let half = builder.binary_imm(LShr, difference, 1);
    let mean = builder.binary(Add, half, high);
    builder.binary_imm(LShr, mean, (shift - 1).into())
}

fn signed(builder: &mut Builder, x: Value, divisor: i64) -> Value {
    let (ty, size) = (builder.ty(x), divisor.unsigned_abs());
    let width = i64::from(ty.bits());
    let quotient = if size == 1 {
        x
    } else if size.is_power_of_two() {
        let log = i64::from(size.ilog2());
        let signs = builder.binary_imm(AShr, x, log - 1);
        let bias = builder.binary_imm(LShr, signs, width - log);
        let biased = builder.binary(Add, x, bias);
        builder.binary_imm(AShr, biased, log)
    } else {
        let (shift, factor) = reciprocal(size, ty.bits(), ty.bits() - 1);
        let low_bits = builder.int(ty, factor as i64);
        let mut high = builder.intrinsic(Intrinsic::SMulHigh, &[x, low_bits]);
        if factor >> (width - 1) != 0 {
            high = builder.binary(Add, high, x);
        }
        let (floor, is_negative) =
            (builder.binary_imm(AShr, high, shift.into()), builder.binary_imm(LShr, x, width - 1));
        builder.binary(Add, floor, is_negative)
    };
    let zero = builder.zero(ty);
    if divisor < 0 { builder.binary(Sub, zero, quotient) } else { quotient }
}
