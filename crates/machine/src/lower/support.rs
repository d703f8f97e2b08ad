//! Which operations each level selects as they stand, at any number of lanes.

use oxcl_ir::*;
use oxcl_target::CpuLevel::{Avx2, Avx512, Neon, Sse4};

use super::{Lowering, extensions, integers, lanes};
use crate::lane_bits;

impl Lowering {
    pub(super) fn is_supported(&self, function: &Function, inst: Value) -> bool {
        let node = &function[inst];
        let (ty, operand) = (node.ty, |index: usize| function.ty(node.args[index]));
        let is_constant = |index: usize| function.as_bits(node.args[index]).is_some();
        match node.op {
            Op::Binary(op) => self.has_binary(function, node, op),
            Op::Intrinsic(intrinsic) => self.has_intrinsic(function, node, intrinsic),
            Op::Cast(cast) => {
                self.has_cast(cast, operand(0), ty) && !extensions::is_needless(function, node)
            }
            Op::Compare(_) => match operand(0).scalar {
                Scalar::Bool | Scalar::F16 => false,
                _ => ty.is_vector() || lane_bits(operand(0)) >= 32,
            },
            Op::Select => !ty.is_vector() || operand(0).is_vector() && !ty.is_bool(),
            Op::Build => !ty.is_bool(),
            Op::Extract => !ty.is_bool() && is_constant(1),
            Op::Insert => !ty.is_bool() && is_constant(2),
            Op::Shuffle(ref picks) => {
                !ty.is_bool()
                    || self.level != Avx512
                    || lanes::is_aligned_run(picks, operand(0).lanes)
            }
            Op::Reduce(op) => {
                ty.is_bool() && op != BinaryOp::Xor && operand(0).lanes.is_power_of_two()
            }
            Op::MaskToBits => operand(0).is_vector(),
            Op::Permute => {
                matches!(self.level, Avx2 | Avx512)
                    && operand(0) == ty
                    && u32::from(ty.lanes) == self.level.lanes()
            }
            Op::MaskedLoad { .. } => self.has_masked_moves(ty) && !is_constant(1),
            // Without mask registers, a blend is quicker where it is allowed.
            Op::MaskedStore { .. } => {
                self.has_masked_moves(operand(1))
                    && !is_constant(2)
                    && (self.level == Avx512 || !node.flags.contains(Flags::UNSHARED))
            }
            Op::Gather { scale } => {
                self.has_gather(ty)
                    && !is_at_known_places(function, node)
                    && lane_bits(ty) >= 32
                    && is_scale(scale)
            }
            Op::Scatter { scale } => self.has_scatter(operand(2)) && is_scale(scale),
            Op::MemCopy { .. } | Op::MemSet { .. } => false,
            Op::Atomic(op, ..) => {
                let is_int = if op == AtomicOp::Store { operand(1) } else { ty }.is_int();
                is_int && self.has_atomic(op, inst) && !super::atomics::seldom_changes(node)
            }
            _ => true,
        }
    }

    fn has_binary(&self, function: &Function, node: &Node, op: BinaryOp) -> bool {
        use BinaryOp::*;
        let (level, bits, is_vector) = (self.level, node.ty.bits(), node.ty.is_vector());
        let second = node.args[1];
        match op {
            Add | Sub | And | Or | Xor => true,
            FAdd | FSub | FMul | FDiv => bits > 16,
            SDiv | UDiv | SRem | URem => false,
            Mul if is_vector => {
                (bits > 8 || level == Neon) && integers::as_shifts(function, second).is_none()
            }
            SMin | SMax | UMin | UMax => is_vector && (bits < 64 || level == Avx512),
            Mul | Shl if !is_vector => true,
            _ if !is_vector => bits >= 32,
            _ => {
                let is_uniform =
                    matches!(function[second].op, Op::Splat | Op::Const(Const::Bits(_)));
                match level {
                    Neon => true,
                    Avx512 => bits > 8,
                    _ if bits == 8 || op == AShr && bits == 64 => false,
                    _ => is_uniform || level == Avx2 && bits >= 32,
                }
            }
        }
    }

    fn has_intrinsic(&self, function: &Function, node: &Node, intrinsic: Intrinsic) -> bool {
        use Intrinsic::*;
        let (level, bits, is_vector) = (self.level, node.ty.bits(), node.ty.is_vector());
        let is_rotation = || node.args[0] == node.args[1];
        match intrinsic {
            Fma | MulAdd => bits > 16 && level.has_fma(),
            Scale => bits > 16 && level == Avx512,
            _ if intrinsic.is_float() => bits > 16,
            Abs => is_vector && (bits < 64 || matches!(level, Avx512 | Neon)),
            Clz if is_vector => level == Avx512 && bits >= 32 || level == Neon && bits < 64,
            Ctz if is_vector => false,
            Popcount => is_vector || bits >= 32,
            Clz | Ctz | ByteSwap => !is_vector && bits >= 32,
            BitReverse => level == Neon && !is_vector && bits >= 32,
            FunnelLeft if is_vector => level == Avx512 && bits >= 32 && is_rotation(),
            FunnelLeft => {
                bits >= 32
                    && (is_rotation() || level == Neon && function.as_bits(node.args[2]).is_some())
            }
            SMulHigh | UMulHigh if is_vector => matches!(bits, 16 | 32),
            SMulHigh | UMulHigh => bits == 64,
            _ => is_vector && (bits < 32 || level == Neon),
        }
    }

    fn has_cast(&self, cast: Cast, from: Type, to: Type) -> bool {
        use Cast::*;
        let (level, bits) = (self.level, [from.bits(), to.bits()]);
        let converts = || match level {
            _ if bits[0] < 32 || bits[1] < 32 => false,
            _ if !to.is_vector() => true,
            Neon => bits[0] == bits[1],
            Avx512 => true,
            Sse4 | Avx2 => from.scalar != Scalar::I64 && to.scalar != Scalar::I64,
        };
        match cast {
            ZExt => !(from.is_bool() && from.is_vector()),
            Trunc | SExt | Bitcast | PtrToInt | IntToPtr | Space => true,
            FpExt | FpTrunc => !bits.contains(&16) || bits.contains(&32) && level != Sse4,
            SiToFp | FpToSi => converts(),
            UiToFp => converts() && matches!(level, Avx512 | Neon),
            FpToUi | FpToSiSat | FpToUiSat => converts() && level == Neon,
        }
    }

    pub(super) fn has_atomic(&self, op: AtomicOp, inst: Value) -> bool {
        use AtomicOp::*;
        match op {
            Load | Store | Exchange | CompareExchange | Add | Sub => true,
            And | Or | Xor => self.level == Neon || !self.used.contains(inst),
            SMin | SMax | UMin | UMax | FAdd | FMin | FMax => false,
        }
    }

    fn has_masked_moves(&self, ty: Type) -> bool {
        ty.is_vector() && (self.level == Avx512 || self.level == Avx2 && lane_bits(ty) >= 32)
    }

    pub(super) fn has_gather(&self, ty: Type) -> bool {
        self.gathers && matches!(self.level, Avx2 | Avx512) && ty.lanes >= 4
    }

    pub(super) fn has_scatter(&self, ty: Type) -> bool {
        self.level == Avx512 && ty.lanes >= 8 && lane_bits(ty) >= 32
    }
}

/// A load for each lane of such a gather needs no index, and is quicker than the instruction.
pub(super) fn is_at_known_places(function: &Function, gather: &Node) -> bool {
    function.as_const(gather.args[1]).is_some() && function.as_bits(gather.args[2]) == Some(1)
}

pub(super) fn is_scale(scale: u32) -> bool {
    matches!(scale, 1 | 2 | 4 | 8)
}
