//! Stores, masked accesses and atomics.

use crate::x86::instructions::*;
use oxcl_ir::{self as ir, AtomicOp, BinaryOp, Flags, Node, Ordering, Scope, Type, Value};
use oxcl_target::CpuLevel;

use super::masks::write_mask;
use super::vector::{by_width, register_bytes};
use super::{Form, Op, RAX, Selector};
use crate::mir::{Address, Arg, Base, Class, Effect, Operand, Reg, Role, args};
use crate::select::{class_of, reading, size_of};

impl Selector<'_, '_> {
    pub(super) fn perform(&mut self, inst: Value) -> Option<()> {
        let node = &self.function[inst];
        match node.op {
            ir::Op::Store { align } => self.store_value(node, align),
            ir::Op::MaskedStore { .. } => {
                let ty = self.ty(node.args[1]);
                let (address, mask) = (
                    self.address(node.args[0], 0, register_bytes(ty)),
                    self.exact_mask(node.args[2], ty),
                );
                let value = Operand::read(self.reg(node.args[1]), address.bytes);
                let args = if self.has_mask_registers() {
                    args![address, value, write_mask(mask)]
                } else {
                    args![address, Operand::read(mask, address.bytes), value]
                };
                self.push(self.masked_move(ty).into(), Effect::Ordered, &args);
            }
            ir::Op::Scatter { scale } => {
                let ty = self.ty(node.args[2]);
                let (id, address, spare, mask) = self.indexed(
                    node,
                    ty,
                    scale,
                    [Vscatterdps, Vscatterdpd, Vscatterqps, Vscatterqpd],
                );
                let value = Operand::read(self.reg(node.args[2]), register_bytes(ty));
                self.push(
                    Op { id, form: Form::Scatter },
                    Effect::Ordered,
                    &[&args![spare, address, value], mask.as_slice()].concat(),
                );
            }
            ir::Op::Prefetch => {
                let address = self.address(node.args[0], 0, 0);
                self.push(Prefetcht0.into(), Effect::Ordered, &args![address]);
            }
            // One thread runs a whole work-group.
            ir::Op::Fence(Ordering::SeqCst, scope, _) if scope > Scope::WorkGroup => {
                self.push(
                    Op { id: Or, form: Form::Locked },
                    Effect::Ordered,
                    &args![Address::new(Base::Stack, 0, 4), 0],
                );
            }
            ir::Op::Fence(..) => self.compiler_barrier(),
            ir::Op::Atomic(..) => drop(self.atomic(inst)?),
            _ => return None,
        }
        Some(())
    }

    /// The instruction and the operand of a store that only changes what it has just loaded.
    fn update_in_place(&self, store: &Node, value: &Node) -> Option<(InstId, Value)> {
        let id = match value.op {
            _ if value.ty.is_vector() || value.ty.is_bool() => return None,
            ir::Op::Binary(BinaryOp::Add) => Add,
            ir::Op::Binary(BinaryOp::Sub) => Sub,
            ir::Op::Binary(BinaryOp::And) => And,
            ir::Op::Binary(BinaryOp::Or) => Or,
            ir::Op::Binary(BinaryOp::Xor) => Xor,
            _ => return None,
        };
        let is_old = |&index: &usize| {
            let old = value.args[index];
            self.has_one_use(old) && self.reloadable(old) == Some((store.args[0], Effect::Reads))
        };
        Some((id, value.args[1 - (0..if id == Sub { 1 } else { 2 }).find(is_old)?]))
    }

    fn store_value(&mut self, node: &Node, align: u32) {
        let (value, ty) = (node.args[1], self.ty(node.args[1]));
        let (bytes, source) = (size_of(ty), self.nearby(value).filter(|_| self.has_one_use(value)));
        let address = self.address(node.args[0], 0, bytes);
        if let Some((id, operand)) = source.and_then(|source| self.update_in_place(node, source)) {
            let operand = self
                .immediate(operand)
                .map_or_else(|| Operand::read(self.reg(operand), bytes).into(), Arg::Immediate);
            return self.push(id.into(), Effect::Ordered, &args![address, operand]);
        }
        let constant = self
            .function
            .as_bits(value)
            .filter(|_| !ty.is_vector())
            .map(|bits| ty.sign_extend(bits));
        let (id, args) = match (
            constant.filter(|&it| i32::try_from(it).is_ok()),
            source.map(|it| (&it.op, &it.args[..])),
        ) {
            (Some(number), _) => (Mov, args![address, number].to_vec()),
            (_, Some((ir::Op::Extract, &[vector, lane]))) if self.reloadable(vector).is_none() => {
                let (piece, lane) =
                    self.narrow_to(vector, self.function.as_bits(lane).unwrap_or_default() as u8);
                if lane == 0 {
                    return self.store(address, piece);
                }
                (
                    by_width(ty, [Vpextrb, Vpextrw, Vpextrd, Vpextrq]),
                    args![address, Operand::read(piece, 16), i64::from(lane)].to_vec(),
                )
            }
            (_, Some((ir::Op::Shuffle(picks), &[vector, _])))
                if bytes >= 16
                    && picks[0] > 0
                    && picks[0].is_multiple_of(ty.lanes)
                    && self.slice_start(&self.function[value]).is_some() =>
            {
                let whole = Operand::read(self.reg(vector), size_of(self.ty(vector)));
                (
                    if bytes == 16 { Vextractf128 } else { Vextractf64x4 },
                    args![address, whole, i64::from(picks[0] / ty.lanes)].to_vec(),
                )
            }
            _ if node.flags.contains(Flags::STREAMING) && bytes >= 16 && align >= bytes.into() => {
                (Vmovntps, args![address, Operand::read(self.reg(value), bytes)].to_vec())
            }
            _ => {
                let reg = self.reg(value);
                return self.store(address, reg);
            }
        };
        self.push(id.into(), Effect::Ordered, &args);
    }

    fn masked_move(&self, ty: Type) -> InstId {
        by_width(
            ty,
            if self.has_mask_registers() {
                [Vmovdqu8, Vmovdqu16, Vmovups, Vmovupd]
            } else {
                [Nop, Nop, Vmaskmovps, Vmaskmovpd]
            },
        )
    }

    /// Or a gather.
    pub(super) fn masked_load(&mut self, node: &Node) -> Reg {
        let (ty, bytes, effect) = (node.ty, register_bytes(node.ty), reading(node.flags));
        if let ir::Op::Gather { scale } = node.op {
            let (id, address, spare, mask) =
                self.indexed(node, ty, scale, [Vgatherdps, Vgatherdpd, Vgatherqps, Vgatherqpd]);
            let result = self.fresh_for(ty);
            let args = args![Operand::def(result, bytes).with(Role::EARLY), spare, address];
            self.push(Op { id, form: Form::Gather }, effect, &[&args, mask.as_slice()].concat());
            return result;
        }
        let (address, mask) =
            (self.address(node.args[0], 0, bytes), self.exact_mask(node.args[1], ty));
        let args = if self.level == CpuLevel::Avx512 {
            args![address, write_mask(mask).with(Role::ZEROING)]
        } else {
            args![Operand::read(mask, bytes), address]
        };
        self.define(self.masked_move(ty).into(), effect, Class::Vector, bytes, &args)
    }

    /// The instruction for these indices and data, its address, the mask that it destroys, and the one to copy there.
    fn indexed(
        &mut self,
        node: &Node,
        data: Type,
        scale: u32,
        ids: [InstId; 4],
    ) -> (InstId, Address, Operand, Option<Arg>) {
        let (indices, mask, bytes) =
            (node.args[1], node.args[node.args.len() - 1], register_bytes(data));
        let (base, offset) = self.split_offset(node.args[0], 0, 1);
        let index = Some(Operand::read(self.reg(indices), register_bytes(self.ty(indices))));
        let address =
            Address { index, shift: scale.ilog2() as u8, ..Address::at(self.reg(base), offset, 0) };
        let spare =
            Operand::def(self.fresh(class_of(self.ty(mask)), bytes), bytes).with(Role::EARLY);
        let mask = (!self.is_all_ones(mask)).then(|| Operand::read(self.reg(mask), bytes).into());
        (
            ids[2 * usize::from(self.ty(indices).bits() == 64) + usize::from(data.bits() == 64)],
            address,
            spare,
            mask,
        )
    }

    /// One without a result gives any register.
    pub(super) fn atomic(&mut self, inst: Value) -> Option<Reg> {
        let node = &self.function[inst];
        let ir::Op::Atomic(op, ordering, scope) = node.op else { return None };
        let bytes = size_of(node.args.get(1).map_or(node.ty, |&value| self.ty(value)));
        let address = self.address(node.args[0], 0, bytes);
        if op == AtomicOp::Load {
            return Some(self.load(Class::Integer, address, Effect::Ordered));
        }
        let (mut operand, result) = (
            Operand::read(self.reg(node.args[node.args.len() - 1]), bytes),
            self.fresh(Class::Integer, 8),
        );
        // A failed exchange of a word need not write its register.
        let (old, locked) =
            (Operand::def(result, 8).with(Role::HIDDEN), |id| Op { id, form: Form::Locked });
        match op {
            AtomicOp::Store if ordering != Ordering::SeqCst || scope <= Scope::WorkGroup => {
                self.store(address, operand.reg)
            }
            AtomicOp::Store | AtomicOp::Exchange => self.push(
                Xchg.into(),
                Effect::Ordered,
                &args![old, address, operand.with(Role::REUSED)],
            ),
            AtomicOp::CompareExchange => {
                let expected =
                    Operand::read(self.reg(node.args[1]), bytes).with(Role::HIDDEN).fixed(RAX);
                self.push(
                    locked(Cmpxchg),
                    Effect::Ordered,
                    &args![old.fixed(RAX), address, operand, expected],
                );
            }
            AtomicOp::Add | AtomicOp::Sub if self.is_used(inst) => {
                if op == AtomicOp::Sub {
                    operand.reg =
                        self.integer(Neg, 8, &args![operand.viewed(8).with(Role::REUSED)]);
                }
                self.push(
                    locked(Xadd),
                    Effect::Ordered,
                    &args![old, address, operand.with(Role::REUSED)],
                );
            }
            _ => {
                let ids = [
                    (AtomicOp::Add, Add),
                    (AtomicOp::Sub, Sub),
                    (AtomicOp::And, And),
                    (AtomicOp::Or, Or),
                    (AtomicOp::Xor, Xor),
                ];
                let operand = self.immediate(node.args[1]).map_or(operand.into(), Arg::Immediate);
                self.push(
                    locked(ids.into_iter().find(|row| row.0 == op)?.1),
                    Effect::Ordered,
                    &args![address, operand],
                );
            }
        }
        Some(result)
    }
}
