//! Operations on one lane. `None` is a result that the IR leaves unspecified.

use std::cmp::Ordering::{Equal, Greater, Less};

use oxcl_ir::*;

use crate::Bits;

/// Pointers and handles have 64 bits.
pub fn width(ty: Type) -> u32 {
    if ty.bits() == 0 { 64 } else { ty.bits() }
}

pub fn truncate(ty: Type, bits: Bits) -> Bits {
    bits & Bits::MAX >> (128 - width(ty))
}

pub fn signed(ty: Type, bits: Bits) -> i128 {
    let spare = 128 - width(ty);
    (bits as i128) << spare >> spare
}

fn signed_limits(ty: Type) -> (i128, i128) {
    let spare = 128 - width(ty);
    (i128::MIN >> spare, i128::MAX >> spare)
}

fn float(ty: Type, bits: Bits) -> f64 {
    ty.float_from_bits(bits as u64)
}

pub fn is_nan(ty: Type, bits: Bits) -> bool {
    ty.is_float() && float(ty, bits).is_nan()
}

/// A double has over twice the digits of the narrower types, so working in it first changes no rounding.
fn rounded(ty: Type, value: f64) -> Option<Bits> {
    Some(ty.float_to_bits(value).into())
}

pub fn binary(op: BinaryOp, ty: Type, flags: Flags, a: Bits, b: Bits) -> Option<Bits> {
    use BinaryOp::*;
    let (x, y, (least, most)) = (signed(ty, a), signed(ty, b), signed_limits(ty));
    let checked = |wrapped: Bits, as_signed: Option<i128>, as_unsigned: Option<Bits>| {
        let wraps_signed = as_signed.is_none_or(|exact| !(least..=most).contains(&exact));
        let wraps_unsigned = as_unsigned.is_none_or(|exact| truncate(ty, exact) != exact);
        let is_false = flags.contains(Flags::NSW) && wraps_signed
            || flags.contains(Flags::NUW) && wraps_unsigned;
        (!is_false).then_some(wrapped)
    };
    let count = (b < width(ty).into()).then_some(b as u32);
    let overflows = x == least && y == -1;
    match op {
        Add => checked(a.wrapping_add(b), x.checked_add(y), a.checked_add(b)),
        Sub => checked(a.wrapping_sub(b), x.checked_sub(y), a.checked_sub(b)),
        Mul => checked(a.wrapping_mul(b), x.checked_mul(y), a.checked_mul(b)),
        Shl => {
            let (count, (p, q)) = (count?, (x << count?, a << count?));
            checked(q, (p >> count == x).then_some(p), (q >> count == a).then_some(q))
        }
        SDiv | SRem if overflows => None,
        SDiv => Some(x.checked_div(y)? as Bits),
        SRem => Some(x.checked_rem(y)? as Bits),
        UDiv => a.checked_div(b),
        URem => a.checked_rem(b),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        LShr => Some(a >> count?),
        AShr => Some((x >> count?) as Bits),
        SMin => Some(x.min(y) as Bits),
        SMax => Some(x.max(y) as Bits),
        UMin => Some(a.min(b)),
        UMax => Some(a.max(b)),
        FAdd => rounded(ty, float(ty, a) + float(ty, b)),
        FSub => rounded(ty, float(ty, a) - float(ty, b)),
        FMul => rounded(ty, float(ty, a) * float(ty, b)),
        FDiv => rounded(ty, float(ty, a) / float(ty, b)),
    }
}

pub fn compare(predicate: Predicate, ty: Type, a: Bits, b: Bits) -> bool {
    use Predicate::*;
    let order = match predicate {
        SLt | SLe | SGt | SGe => Some(signed(ty, a).cmp(&signed(ty, b))),
        _ if predicate.is_float() => float(ty, a).partial_cmp(&float(ty, b)),
        _ => Some(a.cmp(&b)),
    };
    match predicate {
        Eq | FEq => order == Some(Equal),
        Ne | FNe => order != Some(Equal),
        SLt | ULt | FLt => order == Some(Less),
        SLe | ULe | FLe => matches!(order, Some(Less | Equal)),
        SGt | UGt | FGt => order == Some(Greater),
        SGe | UGe | FGe => matches!(order, Some(Greater | Equal)),
        Ordered => order.is_some(),
        Unordered => order.is_none(),
    }
}

/// Any but a `Bitcast` that changes the number of lanes.
pub fn cast(cast: Cast, from: Type, to: Type, bits: Bits) -> Option<Bits> {
    let ((least, most), value) = (signed_limits(to), float(from, bits));
    let as_signed = (value as i128).clamp(least, most);
    let as_unsigned = (value as Bits).min(truncate(to, Bits::MAX));
    // Only `float` could suffer from rounding to `double` first.
    let either = |single: f32, double: f64| {
        rounded(to, if to.scalar == Scalar::F32 { single.into() } else { double })
    };
    match cast {
        Cast::Trunc | Cast::ZExt | Cast::Bitcast => Some(bits),
        Cast::PtrToInt | Cast::IntToPtr | Cast::Space => Some(bits),
        Cast::SExt => Some(signed(from, bits) as Bits),
        Cast::FpTrunc | Cast::FpExt => rounded(to, value),
        Cast::FpToSi if !(least as f64..-(least as f64)).contains(&value.trunc()) => None,
        Cast::FpToUi if !(0.0..-2.0 * least as f64).contains(&value.trunc()) => None,
        Cast::FpToSi | Cast::FpToSiSat => Some(as_signed as Bits),
        Cast::FpToUi | Cast::FpToUiSat => Some(as_unsigned),
        Cast::SiToFp => either(signed(from, bits) as f32, signed(from, bits) as f64),
        Cast::UiToFp => either(bits as f32, bits as f64),
    }
}

/// A `MulAdd` is rounded once if the target `fuses`.
pub fn intrinsic(op: Intrinsic, ty: Type, [a, b, c]: [Bits; 3], fuses: bool) -> Option<Bits> {
    use Intrinsic::*;
    let (bits, (least, most)) = (width(ty), signed_limits(ty));
    let (sign, spare) = (1 << (bits - 1), 128 - bits);
    let ([p, q, r], [x, y]) = ([a, b, c].map(|it| float(ty, it)), [a, b].map(|it| signed(ty, it)));
    match op {
        FNeg => Some(a ^ sign),
        FAbs => Some(a & !sign),
        CopySign => Some(a & !sign | b & sign),
        Scale => rounded(ty, p * (q / 2.0).floor().exp2() * (q / 2.0).ceil().exp2()),
        Sqrt => rounded(ty, p.sqrt()),
        Floor => rounded(ty, p.floor()),
        Ceil => rounded(ty, p.ceil()),
        FTrunc => rounded(ty, p.trunc()),
        Rint => rounded(ty, p.round_ties_even()),
        MulAdd if !fuses => rounded(ty, float(ty, rounded(ty, p * q)?) + r),
        Fma | MulAdd if ty.scalar == Scalar::F32 => {
            rounded(ty, (p as f32).mul_add(q as f32, r as f32).into())
        }
        Fma | MulAdd => rounded(ty, p.mul_add(q, r)),
        FMin => rounded(ty, p.min(q)),
        FMax => rounded(ty, p.max(q)),
        Abs => Some(x.unsigned_abs()),
        Clz => Some((a.leading_zeros() - spare).into()),
        Ctz => Some(a.trailing_zeros().min(bits).into()),
        Popcount => Some(a.count_ones().into()),
        ByteSwap => Some(a.swap_bytes() >> spare),
        BitReverse => Some(a.reverse_bits() >> spare),
        FunnelLeft => {
            let count = (c % Bits::from(bits)) as u32;
            Some(a << count | b.unbounded_shr(bits - count))
        }
        UMulHigh | SMulHigh if bits == 128 => {
            let excess =
                |is_negative: bool, other| if op == SMulHigh && is_negative { other } else { 0 };
            Some(
                a.carrying_mul(b, 0)
                    .1
                    .wrapping_sub(excess(x < 0, b))
                    .wrapping_sub(excess(y < 0, a)),
            )
        }
        UMulHigh => Some((a * b) >> bits),
        SMulHigh => Some(((x * y) >> bits) as Bits),
        SAddSat => Some(x.saturating_add(y).clamp(least, most) as Bits),
        SSubSat => Some(x.saturating_sub(y).clamp(least, most) as Bits),
        UAddSat => Some(a.saturating_add(b).min(truncate(ty, Bits::MAX))),
        USubSat => Some(a.saturating_sub(b)),
    }
}

/// What an atomic leaves in memory. `operand` is its last.
pub fn atomic(op: AtomicOp, ty: Type, old: Bits, expected: Bits, operand: Bits) -> Option<Bits> {
    let with = |op| binary(op, ty, Flags::empty(), old, operand);
    match op {
        AtomicOp::Load => Some(old),
        AtomicOp::Store | AtomicOp::Exchange => Some(operand),
        AtomicOp::CompareExchange => Some(if old == expected { operand } else { old }),
        AtomicOp::Add => with(BinaryOp::Add),
        AtomicOp::Sub => with(BinaryOp::Sub),
        AtomicOp::And => with(BinaryOp::And),
        AtomicOp::Or => with(BinaryOp::Or),
        AtomicOp::Xor => with(BinaryOp::Xor),
        AtomicOp::SMin => with(BinaryOp::SMin),
        AtomicOp::SMax => with(BinaryOp::SMax),
        AtomicOp::UMin => with(BinaryOp::UMin),
        AtomicOp::UMax => with(BinaryOp::UMax),
        AtomicOp::FAdd => with(BinaryOp::FAdd),
        AtomicOp::FMin => intrinsic(Intrinsic::FMin, ty, [old, operand, 0], false),
        AtomicOp::FMax => intrinsic(Intrinsic::FMax, ty, [old, operand, 0], false),
    }
}

/// Folds values by an operation whose order does not matter.
pub fn reduce(op: BinaryOp, ty: Type, mut values: impl Iterator<Item = Bits>) -> Option<Bits> {
    let first = values.next()?;
    values.try_fold(first, |a, b| Some(truncate(ty, binary(op, ty, Flags::empty(), a, b)?)))
}

pub fn from_bytes(bytes: &[u8]) -> Bits {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | Bits::from(byte))
}
