//! Conversions between integers and floats.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::Cast::*;
use oxcl_ir::*;
use oxcl_target::CpuLevel;

use super::{Lowering, half, scalarize, with_bits};

impl Lowering {
    pub(super) fn convert(&mut self, out: &mut Builder, node: &Node, cast: Cast) -> Value {
        let (value, to) = (node.args[0], node.ty);
        let (from, floats) = (out.ty(value), to.with_scalar(Scalar::F32));
        match cast {
            ZExt => {
                let [one, zero] = [1, 0].map(|number| out.int(to, number));
                out.select(value, one, zero)
            }
            FpExt if to == floats => half::widen(out, value),
            FpTrunc if from == floats => half::narrow(out, value),
            FpTrunc => {
                let odd = half::round_to_odd(out, value);
                out.cast(FpTrunc, odd, to)
            }
            _ if from.scalar == Scalar::F16 => {
                let float = out.cast(FpExt, value, floats);
                out.cast(cast, float, to)
            }
            // Every integer that a `float` cannot hold overflows a `half`.
            _ if to.scalar == Scalar::F16 => {
                let float = out.cast(cast, value, floats);
                out.cast(FpTrunc, float, to)
            }
            SiToFp | UiToFp => self.integer_to_float(out, node, cast),
            FpToSiSat | FpToUiSat => saturate(out, value, to, cast == FpToSiSat),
            _ => self.float_to_integer(out, node, cast),
        }
    }

    fn integer_to_float(&mut self, out: &mut Builder, node: &Node, cast: Cast) -> Value {
        let (value, to, is_signed) = (node.args[0], node.ty, cast == SiToFp);
        let from = out.ty(value);
        let by_way_of = |out: &mut Builder, bits: u32| {
            let wide = out.resize(value, with_bits(from, bits), is_signed);
            out.cast(SiToFp, wide, to)
        };
        match (from.bits(), to.bits()) {
            (..32, _) => by_way_of(out, 32),
            _ if !is_signed && self.range(out, value).is_non_negative() => {
                out.cast(SiToFp, value, to)
            }
            (32, _) if !to.is_vector() || self.level == CpuLevel::Neon => by_way_of(out, 64),
            (32, 32) => {
                let halves = [out.binary_imm(LShr, value, 16), out.binary_imm(And, value, 0xffff)];
                let [high, low] = halves.map(|half| out.cast(SiToFp, half, to));
                let scale = out.float(to, 65536.0);
                out.intrinsic(Intrinsic::MulAdd, &[high, scale, low])
            }
            (32, _) => {
                let centred = out.binary_imm(Xor, value, 1 << 31);
                let (float, middle) = (out.cast(SiToFp, centred, to), out.float(to, power(31)));
                out.binary(FAdd, float, middle)
            }
            (_, 64) if to.is_vector() => long_to_double(out, value, is_signed),
            _ if to.is_vector() => scalarize(out, node),
            _ => {
                // The lowest bit stays, to break ties.
                let (half, odd) = (out.binary_imm(LShr, value, 1), out.binary_imm(And, value, 1));
                let (halved, is_large) =
                    (out.binary(Or, half, odd), out.compare_imm(Predicate::SLt, value, 0));
                let fitting = out.select(is_large, halved, value);
                let float = out.cast(SiToFp, fitting, to);
                let doubled = out.binary(FAdd, float, float);
                out.select(is_large, doubled, float)
            }
        }
    }

    /// On x86, a small negative number wraps on its way to an unsigned type, as programs expect.
    fn float_to_integer(&mut self, out: &mut Builder, node: &Node, cast: Cast) -> Value {
        let (value, to) = (node.args[0], node.ty);
        let from = out.ty(value);
        let by_way_of = |out: &mut Builder, bits: u32| {
            let wide = out.cast(FpToSi, value, with_bits(to, bits));
            out.cast(Trunc, wide, to)
        };
        let is_neon = self.level == CpuLevel::Neon;
        match to.bits() {
            ..32 => by_way_of(out, 32),
            32 if !to.is_vector() || is_neon => by_way_of(out, 64),
            _ if is_neon => {
                let double = out.cast(FpExt, value, from.with_scalar(Scalar::F64));
                out.cast(cast, double, to)
            }
            bits if cast == FpToUi => {
                let (middle, zero) = (out.float(from, power(bits - 1)), out.float(from, 0.0));
                let is_large = out.compare(Predicate::FGe, value, middle);
                let excess = out.select(is_large, middle, zero);
                let reduced = out.binary(FSub, value, excess);
                let converted = out.cast(FpToSi, reduced, to);
                let [top, none] = [1 << (bits - 1), 0].map(|number| out.int(to, number));
                let top = out.select(is_large, top, none);
                out.binary(Xor, converted, top)
            }
            _ => scalarize(out, node),
        }
    }
}

pub(super) fn power(exponent: u32) -> f64 {
    f64::from_bits(u64::from(1023 + exponent) << 52)
}

/// Each half becomes the fraction of a double, exactly, and their sum rounds once.
fn long_to_double(out: &mut Builder, value: Value, is_signed: bool) -> Value {
    let to = out.ty(value).with_scalar(Scalar::F64);
    let bias = if is_signed { power(63) } else { 0.0 };
    let (low, high) =
        (out.binary_imm(And, value, u32::MAX.into()), out.binary_imm(LShr, value, 32));
    let [low, high] = [(low, power(52)), (high, power(84) + bias)].map(|(half, base)| {
        let bits = out.binary_imm(Xor, half, base.to_bits() as i64);
        out.cast(Bitcast, bits, to)
    });
    let offset = out.float(to, power(84) + bias + power(52));
    let high = out.binary(FSub, high, offset);
    out.binary(FAdd, high, low)
}

/// A plain conversion between two selections.
fn saturate(out: &mut Builder, value: Value, to: Type, is_signed: bool) -> Value {
    let (from, magnitude_bits) = (out.ty(value), to.bits() - u32::from(is_signed));
    let least = out.float(from, if is_signed { -power(magnitude_bits) } else { 0.0 });
    let word = with_bits(to, to.bits().max(32));
    let is_above_least = out.compare(Predicate::FGt, value, least);
    let raised = out.select(is_above_least, value, least);
    let most = (u64::MAX >> (64 - magnitude_bits)) as i64;
    let mut result = if to.bits() < 32 {
        let most = out.float(from, most as f64);
        let is_below_most = out.compare(Predicate::FLt, raised, most);
        let clamped = out.select(is_below_most, raised, most);
        out.cast(FpToSi, clamped, word)
    } else {
        let converted = out.cast(if is_signed { FpToSi } else { FpToUi }, raised, word);
        let (limit, most) = (out.float(from, power(magnitude_bits)), out.int(word, most));
        let is_too_large = out.compare(Predicate::FGe, value, limit);
        out.select(is_too_large, most, converted)
    };
    if is_signed {
        let (is_number, zero) = (out.compare(Predicate::Ordered, value, value), out.int(word, 0));
        result = out.select(is_number, result, zero);
    }
    out.resize(result, to, is_signed)
}
