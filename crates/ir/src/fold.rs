//! Evaluates operations on the bits of one lane, where the result is the same on every target.

use crate::*;

/// One lane of a lane-wise operation, whose first operand has the type `from`.
pub fn evaluate(node: &Node, from: Type, args: &[u64]) -> Option<u64> {
    let ty = node.ty;
    if !(1..=64).contains(&ty.bits()) || from.bits() > 64 {
        return None;
    }
    let bits = match node.op {
        Op::Binary(op) if op.is_float() => float_binary(op, ty, args[0], args[1]),
        Op::Binary(op) => binary(op, ty, args[0], args[1]),
        Op::Compare(predicate) => Some(compare(predicate, from, args[0], args[1]).into()),
        Op::Select => Some(args[if args[0] != 0 { 1 } else { 2 }]),
        Op::Cast(kind) => cast(kind, from, ty, args[0]),
        Op::Intrinsic(op) => intrinsic(op, ty, args),
        _ => None,
    };
    bits.map(|bits| ty.truncate(bits))
}

/// An integer operation, before it is cut down to the type.
pub fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> Option<u64> {
    use BinaryOp::*;
    let (x, y) = (ty.sign_extend(a), ty.sign_extend(b));
    let count = (b < ty.bits().into()).then_some(b);
    Some(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        SDiv => x.checked_div(y)? as u64,
        SRem => x.checked_rem(y)? as u64,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count?,
        LShr => a >> count?,
        AShr => (x >> count?) as u64,
        SMin => x.min(y) as u64,
        SMax => x.max(y) as u64,
        UMin => a.min(b),
        UMax => a.max(b),
        FAdd | FSub | FMul | FDiv => return None,
    })
}

/// A double has enough bits that rounding to it first changes nothing for the narrower types.
fn float_binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> Option<u64> {
    let (a, b) = (ty.float_from_bits(a), ty.float_from_bits(b));
    let result = match op {
        BinaryOp::FAdd => a + b,
        BinaryOp::FSub => a - b,
        BinaryOp::FMul => a * b,
        _ => a / b,
    };
    to_float(ty, result)
}

/// A NaN's bits are the target's business, and `half` is rounded only where that is exact.
fn to_float(ty: Type, value: f64) -> Option<u64> {
    let bits = ty.float_to_bits(value);
    (!value.is_nan() && (ty.scalar != Scalar::F16 || ty.float_from_bits(bits) == value))
        .then_some(bits)
}

pub fn compare(predicate: Predicate, ty: Type, a: u64, b: u64) -> bool {
    use Predicate::*;
    let (x, y) = (ty.sign_extend(a), ty.sign_extend(b));
    let (p, q) = (ty.float_from_bits(a), ty.float_from_bits(b));
    match predicate {
        Eq => a == b,
        Ne => a != b,
        SLt => x < y,
        SLe => x <= y,
        SGt => x > y,
        SGe => x >= y,
        ULt => a < b,
        ULe => a <= b,
        UGt => a > b,
        UGe => a >= b,
        FEq => p == q,
        FNe => p != q,
        FLt => p < q,
        FLe => p <= q,
        FGt => p > q,
        FGe => p >= q,
        Ordered => p.partial_cmp(&q).is_some(),
        Unordered => p.partial_cmp(&q).is_none(),
    }
}

fn cast(cast: Cast, from: Type, to: Type, bits: u64) -> Option<u64> {
    let float = from.float_from_bits(bits);
    let limit = 1i128 << to.bits();
    let from_integer = |value: i128| match to.scalar {
        Scalar::F32 => Some((value as f32).to_bits().into()),
        _ => to_float(to, value as f64),
    };
    match cast {
        Cast::Trunc | Cast::ZExt | Cast::Bitcast => Some(bits),
        Cast::SExt => Some(from.sign_extend(bits) as u64),
        Cast::FpTrunc | Cast::FpExt => to_float(to, float),
        Cast::FpToSi | Cast::FpToSiSat => {
            Some((float as i128).clamp(-limit / 2, limit / 2 - 1) as u64)
        }
        // Programs do convert small negative numbers this way, and expect them to wrap.
        Cast::FpToUi => (float > -1.0).then(|| (float as i128).min(limit - 1) as u64),
        Cast::FpToUiSat => Some((float as i128).clamp(0, limit - 1) as u64),
        Cast::SiToFp => from_integer(from.sign_extend(bits).into()),
        Cast::UiToFp => from_integer(bits.into()),
        Cast::PtrToInt | Cast::IntToPtr | Cast::Space => None,
    }
}

/// An intrinsic, before it is cut down to the type.
pub fn intrinsic(intrinsic: Intrinsic, ty: Type, args: &[u64]) -> Option<u64> {
    use Intrinsic::*;
    let (a, width) = (args[0], ty.bits());
    let sign = 1 << (width - 1);
    let float = |index: usize| ty.float_from_bits(args[index]);
    match intrinsic {
        FNeg => Some(a ^ sign),
        FAbs => Some(a & !sign),
        CopySign => Some(a & !sign | args[1] & sign),
        Sqrt => to_float(ty, float(0).sqrt()),
        Floor => to_float(ty, float(0).floor()),
        Ceil => to_float(ty, float(0).ceil()),
        FTrunc => to_float(ty, float(0).trunc()),
        Rint => to_float(ty, float(0).round_ties_even()),
        Abs => Some(ty.sign_extend(a).unsigned_abs()),
        Clz => Some((a.leading_zeros() - (64 - width)).into()),
        Ctz => Some(a.trailing_zeros().min(width).into()),
        Popcount => Some(a.count_ones().into()),
        ByteSwap => Some(a.swap_bytes() >> (64 - width)),
        BitReverse => Some(a.reverse_bits() >> (64 - width)),
        FunnelLeft => Some(
            ((u128::from(a) << width | u128::from(args[1])) << (args[2] % u64::from(width))
                >> width) as u64,
        ),
        UMulHigh => Some(((u128::from(a) * u128::from(args[1])) >> width) as u64),
        _ => None,
    }
}
