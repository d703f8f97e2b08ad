//! Counting, reversing and rotating bits.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;
use oxcl_target::CpuLevel;

use super::integers::promote;
use super::{Lowering, as_integer, uniformly, with_bits};

impl Lowering {
    pub(super) fn move_bits(&mut self, out: &mut Builder, node: &Node, op: Intrinsic) -> Value {
        use Intrinsic::*;
        let (a, ty, bits) = (node.args[0], node.ty, i64::from(node.ty.bits()));
        match op {
            Popcount => promote(out, node, 32, false),
            Clz if bits < 32 => {
                let counted = promote(out, node, 32, false);
                out.binary_imm(Add, counted, bits - 32)
            }
            Clz if bits == 32 => leading_zeros_by_exponent(out, a),
            Clz => leading_zeros_by_halves(out, a),
            Ctz => {
                let (inverse, less) = (out.not(a), out.binary_imm(Add, a, -1));
                let below = out.binary(And, inverse, less);
                out.intrinsic(Popcount, &[below])
            }
            ByteSwap if ty.is_vector() => {
                permute_bytes(out, a, |byte| ty.bits() as u16 / 8 - 1 - byte)
            }
            ByteSwap => {
                let count = out.int(ty, 8);
                out.intrinsic(FunnelLeft, &[a, a, count])
            }
            BitReverse => {
                let start = if bits > 8 { out.intrinsic(ByteSwap, &[a]) } else { a };
                [(4, 0x0f), (2, 0x33), (1, 0x55)].into_iter().fold(start, |value, (count, byte)| {
                    let pattern = byte * 0x0101_0101_0101_0101;
                    let (upper, low) =
                        (out.binary_imm(LShr, value, count), out.binary_imm(And, value, pattern));
                    let halves =
                        [out.binary_imm(And, upper, pattern), out.binary_imm(Shl, low, count)];
                    out.binary(Or, halves[0], halves[1])
                })
            }
            _ => self.funnel(out, a, node.args[1], node.args[2]),
        }
    }

    fn funnel(&self, out: &mut Builder, high: Value, low: Value, count: Value) -> Value {
        let (ty, bits) = (out.ty(high), i64::from(out.ty(high).bits()));
        let parts = match out.function.as_bits(count).map(|count| (count % bits as u64) as i64) {
            Some(0) => return high,
            Some(count) if high == low && count % 8 == 0 && ty.is_vector() => {
                let (bytes, step) = (bits as u16 / 8, count as u16 / 8);
                return permute_bytes(out, high, |byte| (byte + bytes - step) % bytes);
            }
            Some(count) => {
                [out.binary_imm(Shl, high, count), out.binary_imm(LShr, low, bits - count)]
            }
            None => {
                let left = uniformly(out, count, |out, count| out.binary_imm(And, count, bits - 1));
                // x86 gives zero for a vector that is shifted by its width, and that saves a step.
                let is_exact = self.level != CpuLevel::Neon && self.level != CpuLevel::Sse4;
                if is_exact && ty.is_vector() && bits >= 32 {
                    let right = uniformly(out, left, |out, left| {
                        let width = out.int(out.ty(left), bits);
                        out.binary(Sub, width, left)
                    });
                    [out.binary(Shl, high, left), out.binary(LShr, low, right)]
                } else {
                    let right =
                        uniformly(out, left, |out, left| out.binary_imm(Xor, left, bits - 1));
                    let halved = out.binary_imm(LShr, low, 1);
                    [out.binary(Shl, high, left), out.binary(LShr, halved, right)]
                }
            }
        };
        out.binary(Or, parts[0], parts[1])
    }
}

/// Moves the bytes within each lane of a vector.
fn permute_bytes(out: &mut Builder, value: Value, source: impl Fn(u16) -> u16) -> Value {
    let (ty, size) = (out.ty(value), out.ty(value).bits() as u16 / 8);
    let bytes = out.cast(Cast::Bitcast, value, Type::I8.with_lanes(ty.lanes * size));
    let picks: Vec<_> = (0..ty.lanes * size).map(|at| at - at % size + source(at % size)).collect();
    let moved = out.shuffle(bytes, bytes, &picks);
    out.cast(Cast::Bitcast, moved, ty)
}

/// A cleared bit below the highest keeps the conversion from rounding up. A negative number's sign swamps the exponent.
fn leading_zeros_by_exponent(out: &mut Builder, value: Value) -> Value {
    let ty = out.ty(value);
    let below = out.binary_imm(LShr, value, 8);
    let below = out.not(below);
    let sparse = out.binary(And, value, below);
    let float = out.cast(Cast::SiToFp, sparse, ty.with_scalar(Scalar::F32));
    let float = as_integer(out, float);
    let (exponent, top) = (out.binary_imm(LShr, float, 23), out.int(ty, 127 + 31));
    let count = out.binary(Sub, top, exponent);
    let count = out.binary_imm(SMax, count, 0);
    out.binary_imm(SMin, count, 32)
}

fn leading_zeros_by_halves(out: &mut Builder, value: Value) -> Value {
    let ty = out.ty(value);
    let halves = out.cast(Cast::Bitcast, value, with_bits(ty, 32).with_lanes(2 * ty.lanes));
    let counts = out.intrinsic(Intrinsic::Clz, &[halves]);
    let counts = out.cast(Cast::Bitcast, counts, ty);
    let (high, low) = (out.binary_imm(LShr, counts, 32), out.binary_imm(And, counts, 63));
    let (is_empty, both) = (out.compare_imm(Predicate::Eq, high, 32), out.binary(Add, high, low));
    out.select(is_empty, both, high)
}
