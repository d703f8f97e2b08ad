//! The forms that vector instructions take, and constants.

use crate::x86::instructions::*;
use oxcl_ir::{Const, Type};
use oxcl_target::CpuLevel;

use super::{Form, Op, Selector, names};
use crate::mir::{self, Arg, Class, Effect, Operand, Reg, Role, View, args};
use crate::select::{constant_bytes, size_of};

/// Of the register that holds it.
pub fn register_bytes(ty: Type) -> u8 {
    size_of(ty).max(16)
}

/// One of the instructions for lanes of 8, 16, 32 and 64 bits.
pub fn by_width<T: Copy>(ty: Type, ids: [T; 4]) -> T {
    ids[(ty.bits() / 8).ilog2() as usize]
}

impl Selector<'_, '_> {
    pub(super) fn has_mask_registers(&self) -> bool {
        self.level == CpuLevel::Avx512
    }

    /// For an instruction that works lane by lane, and so may be masked and read a broadcast.
    pub(super) fn lanes(&self, ty: Type) -> View {
        match ty.is_vector() {
            true if self.has_mask_registers() => {
                View { bytes: register_bytes(ty), lane_bytes: (ty.bits() / 8) as u8, lane: None }
            }
            true => register_bytes(ty).into(),
            false => size_of(ty).into(),
        }
    }

    /// In a register or in memory. SSE reads whole vectors only where they are aligned.
    pub(super) fn operand(&self, reg: Reg, view: impl Into<View>) -> Operand {
        let view = view.into();
        let needs_alignment = self.level == CpuLevel::Sse4 && view.bytes == 16;
        Operand::read(reg, view).with(if needs_alignment { Role::SPILLED } else { Role::MEMORY })
    }

    /// The source that SSE overwrites.
    pub(super) fn first(&self, reg: Reg, view: impl Into<View>) -> Operand {
        Operand::read(reg, view).with(if self.level == CpuLevel::Sse4 {
            Role::REUSED
        } else {
            Role::empty()
        })
    }

    pub(super) fn vector(&mut self, op: impl Into<Op>, view: impl Into<View>, args: &[Arg]) -> Reg {
        self.define(op.into(), Effect::Pure, Class::Vector, view, args)
    }

    pub(super) fn unary(&mut self, id: InstId, view: impl Into<View> + Copy, a: Reg) -> Reg {
        self.vector(id, view, &args![self.operand(a, view)])
    }

    pub(super) fn unary_with(
        &mut self,
        id: InstId,
        view: impl Into<View> + Copy,
        a: Reg,
        immediate: u8,
    ) -> Reg {
        self.vector(id, view, &args![self.operand(a, view), i64::from(immediate)])
    }

    pub(super) fn binary(
        &mut self,
        id: InstId,
        view: impl Into<View> + Copy,
        a: Reg,
        b: Reg,
    ) -> Reg {
        let (mut a, mut b) = (self.first(a, view), self.operand(b, view));
        if names::commutes(id) {
            (a, b) = (a.with(b.role), b.with(a.role));
        }
        self.vector(id, view, &args![a, b])
    }

    pub(super) fn binary_with(
        &mut self,
        id: InstId,
        view: impl Into<View> + Copy,
        [a, b]: [Reg; 2],
        immediate: u8,
    ) -> Reg {
        self.vector(
            id,
            view,
            &args![self.first(a, view), self.operand(b, view), i64::from(immediate)],
        )
    }

    pub(super) fn constant_of(&mut self, ty: Type, constant: &Const) -> Reg {
        match (constant, self.place_of(constant)) {
            (_, Some((base, offset))) => self.address_constant(base, offset),
            (Const::Lanes(lanes), _) if ty.is_bool() => {
                self.mask_constant(lanes.iter().rfold(0, |bits, lane| bits << 1 | lane))
            }
            (&Const::Bits(bit), _) if ty.is_bool() && ty.is_vector() => {
                self.mask_constant(bit.wrapping_neg())
            }
            (&Const::Bits(bits), _) if !ty.is_vector() && !ty.is_float() => self.number(bits),
            _ => self.literal(&constant_bytes(ty, constant)),
        }
    }

    pub(super) fn literal(&mut self, bytes: &[u8]) -> Reg {
        let (id, view) = match bytes[0] {
            0 if bytes.iter().all(|&byte| byte == 0) => (Vxorps, 16),
            0xff if bytes.iter().all(|&byte| byte == 0xff) && !self.has_mask_registers() => {
                (Vpcmpeqd, bytes.len() as u8)
            }
            _ => return self.pooled(Class::Vector, bytes),
        };
        let reg =
            self.constant(mir::Op::Target(Op { id, form: Form::Idiom }), Class::Vector, view, &[]);
        // Clearing a register's first lanes clears it all.
        self.out.regs[reg].bytes = self.out.regs[reg].bytes.max(bytes.len() as u8);
        reg
    }

    /// In every lane.
    pub(super) fn repeated(&mut self, ty: Type, bits: u64) -> Reg {
        self.literal(&constant_bytes(ty, &Const::Bits(bits)))
    }

    pub(super) fn mask_constant(&mut self, bits: u64) -> Reg {
        self.pooled(Class::Mask, &bits.to_le_bytes())
    }
}
