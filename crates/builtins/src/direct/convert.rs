//! `convert_T`, with saturation and every rounding mode.
//!
//! Hardware rounds to nearest. The other modes correct that result, or drop the bits that do not fit beforehand, so
//! nothing touches the floating-point control state.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Predicate::*;
use oxcl_ir::*;

use super::integer::{Signedness, range};
use super::relational::precision;
use crate::call::{Call, Lowered, bits_type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    /// The mode that ends a builtin's name.
    pub fn of(name: &str) -> Option<Self> {
        match name.rsplit_once('_')?.1 {
            "rte" => Some(Self::Nearest),
            "rtz" => Some(Self::Zero),
            "rtp" => Some(Self::Up),
            "rtn" => Some(Self::Down),
            _ => None,
        }
    }
}

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let name = call.name().strip_prefix("convert_")?;
    let ([x], to) = (call.operands()?, call.result_type());
    let (from_signed, to_signed) =
        (call.element()?.is_signed(), call.signature.result.element()?.is_signed());
    let (rounding, saturates) = (Rounding::of(name), name.contains("_sat"));
    let to_float = rounding.unwrap_or(Rounding::Nearest);
    Some(match (call.ty(x).is_float(), to.is_float()) {
        (true, true) if call.ty(x).bits() <= to.bits() => call.cast(Cast::FpExt, x, to),
        (true, true) => narrow(call, x, to, to_float),
        (false, true) => integer_to_float(call, x, from_signed, to, to_float),
        (true, false) => {
            let whole = match rounding.unwrap_or(Rounding::Zero) {
                Rounding::Nearest => call.intrinsic(Intrinsic::Rint, &[x]),
                Rounding::Up => call.intrinsic(Intrinsic::Ceil, &[x]),
                Rounding::Down => call.intrinsic(Intrinsic::Floor, &[x]),
                Rounding::Zero => x,
            };
            match (saturates, to_signed) {
                (true, _) if call.is_for_cpu() => saturate_by_selects(call, whole, to, to_signed),
                (true, true) => call.cast(Cast::FpToSiSat, whole, to),
                (true, false) => call.cast(Cast::FpToUiSat, whole, to),
                (false, true) => call.cast(Cast::FpToSi, whole, to),
                (false, false) => call.cast(Cast::FpToUi, whole, to),
            }
        }
        (false, false) => {
            let fitted = if saturates {
                clamp_to(call, x, from_signed, range(to.bits(), to_signed))
            } else {
                x
            };
            call.resize(fitted, to, from_signed)
        }
    })
}

fn clamp_to(call: &mut Call, mut x: Value, is_signed: bool, (low, high): (i128, i128)) -> Value {
    let (sign, (least, greatest)) =
        (Signedness::new(is_signed), range(call.ty(x).bits(), is_signed));
    if low > least {
        x = call.binary_imm(sign.max, x, low as i64);
    }
    if high < greatest {
        x = call.binary_imm(sign.min, x, high as i64);
    }
    x
}

/// x86 has no saturating conversion, and a general expansion goes a lane at a time.
fn saturate_by_selects(call: &mut Call, x: Value, to: Type, is_signed: bool) -> Value {
    let x = if call.ty(x).bits() == 16 {
        call.cast(Cast::FpExt, x, to.with_scalar(Scalar::F32))
    } else {
        x
    };
    let wide = if to.bits() < 32 { to.with_scalar(Scalar::I32) } else { to };
    let (least, greatest) = range(to.bits(), is_signed);
    // Both bounds are zero or powers of two, which every float holds.
    let [low, past_high] = [least, greatest + 1].map(|bound| call.float_like(x, bound as f64));
    let is_above_low = call.compare(FGt, x, low);
    let raised = call.select(is_above_low, x, low);
    let converted =
        call.cast(if is_signed || wide != to { Cast::FpToSi } else { Cast::FpToUi }, raised, wide);
    let (overflows, greatest) = (call.compare(FGe, x, past_high), call.int(wide, greatest as i64));
    let mut result = call.select(overflows, greatest, converted);
    if is_signed {
        let (is_nan, zero) = (call.compare(Unordered, x, x), call.zero(wide));
        result = call.select(is_nan, zero, result);
    }
    call.resize(result, to, is_signed)
}

/// Moves a float by one step, away from zero if `step` is `Add`, in the lanes where `condition` holds.
fn step_if(call: &mut Call, x: Value, step: BinaryOp, condition: Value) -> Value {
    let (ty, bits) = (call.ty(x), call.bits_of(x));
    let amount = call.cast(Cast::ZExt, condition, bits_type(ty));
    let stepped = call.binary(step, bits, amount);
    call.cast(Cast::Bitcast, stepped, ty)
}

/// Converts a float to a narrower one.
pub(super) fn narrow(call: &mut Call, mut x: Value, to: Type, rounding: Rounding) -> Value {
    if call.ty(x).bits() == 4 * to.bits() {
        // Two roundings in one direction are one. Two to nearest are too, if the first leaves an inexact result odd.
        let single = to.with_scalar(Scalar::F32);
        x = if rounding == Rounding::Nearest {
            round_to_odd(call, x, single)
        } else {
            narrow(call, x, single, rounding)
        };
    }
    let (from, nearest) = (call.ty(x), call.cast(Cast::FpTrunc, x, to));
    if rounding == Rounding::Nearest {
        return nearest;
    }
    let back = call.cast(Cast::FpExt, nearest, from);
    let [size, rounded_size] = [x, back].map(|value| call.intrinsic(Intrinsic::FAbs, &[value]));
    let went_outward = call.compare(FGt, rounded_size, size);
    let truncated = step_if(call, nearest, Sub, went_outward);
    if rounding == Rounding::Zero {
        return truncated;
    }
    let is_inexact = call.compare(FNe, back, x);
    let points_outward =
        call.compare_float(if rounding == Rounding::Up { FGt } else { FLt }, x, 0.0);
    let goes_outward = call.binary(And, is_inexact, points_outward);
    step_if(call, truncated, Add, goes_outward)
}

fn round_to_odd(call: &mut Call, x: Value, to: Type) -> Value {
    let (from, truncated) = (call.ty(x), narrow(call, x, to, Rounding::Zero));
    let back = call.cast(Cast::FpExt, truncated, from);
    let is_inexact = call.compare(FNe, back, x);
    let (bits, sticky) =
        (call.bits_of(truncated), call.cast(Cast::ZExt, is_inexact, bits_type(to)));
    let odd = call.binary(Or, bits, sticky);
    call.cast(Cast::Bitcast, odd, to)
}

fn integer_to_float(
    call: &mut Call,
    x: Value,
    is_signed: bool,
    to: Type,
    rounding: Rounding,
) -> Value {
    let from = call.ty(x);
    let is_exact = from.bits() <= precision(to);
    if to.scalar == Scalar::F16 && !is_exact {
        // An integer that a float cannot hold is far beyond the range of half.
        let single =
            integer_to_float(call, x, is_signed, to.with_scalar(Scalar::F32), Rounding::Nearest);
        return narrow(call, single, to, rounding);
    }
    if is_exact || rounding == Rounding::Nearest {
        return call.cast(if is_signed { Cast::SiToFp } else { Cast::UiToFp }, x, to);
    }
    let magnitude = if is_signed { call.intrinsic(Intrinsic::Abs, &[x]) } else { x };
    // The bits that lie too far below the leading one. Setting bit 0 keeps the count below the width.
    let nonzero = call.binary_imm(Or, magnitude, 1);
    let zeros = call.intrinsic(Intrinsic::Clz, &[nonzero]);
    let most_excess = call.int(from, (from.truncate(!0) >> precision(to)) as i64);
    let excess = call.binary(LShr, most_excess, zeros);
    let dropped = call.binary(And, magnitude, excess);
    let kept = call.binary(Xor, magnitude, dropped);
    let mut result = call.cast(Cast::UiToFp, kept, to);
    let is_negative = call.compare_imm(if is_signed { SLt } else { ULt }, x, 0);
    if rounding != Rounding::Zero {
        let points_outward =
            if rounding == Rounding::Up { call.not(is_negative) } else { is_negative };
        let is_inexact = call.compare_imm(Ne, dropped, 0);
        let goes_outward = call.binary(And, is_inexact, points_outward);
        result = step_if(call, result, Add, goes_outward);
    }
    let negated = call.intrinsic(Intrinsic::FNeg, &[result]);
    call.select(is_negative, negated, result)
}
