//! Addresses, stores and atomics.

use oxcl_ir::{self as ir, AtomicOp, BinaryOp, Cast, Const, Node, Ordering, Scope, Type, Value};

use super::instructions::*;
use super::{Form, Op, Selector};
use crate::mir::{Address, Base, Class, Effect, Operand, Reg, Role, args};
use crate::select::size_of;

impl Selector<'_, '_> {
    /// An index of four bytes is extended by its sign.
    pub(super) fn address(&mut self, pointer: Value, offset: i32, bytes: u8) -> Address {
        let (base, offset) = self.split_offset(pointer, offset, 1);
        let operands = |value: Value, op: ir::Op| {
            self.nearby(value).filter(|node| node.op == op).map(|node| &node.args[..])
        };
        // A sum that other accesses add their offsets to is in a register anyway. A lone offset joins the start, outside the loop.
        let takes_index = |sum: &&[Value]| match offset {
            0 => !self.is_displaced(base),
            _ => {
                offset.abs() < 4096
                    && self.has_one_use(base)
                    && self.has_one_use(pointer)
                    && self.nearby(sum[0]).is_none()
            }
        };
        if let Some(&[start, mut index]) =
            operands(base, ir::Op::Binary(BinaryOp::Add)).filter(takes_index)
        {
            let (mut shift, mut size) = (0, 8);
            if let Some(&[inner, count]) = operands(index, ir::Op::Binary(BinaryOp::Shl))
                && self.function.as_bits(count) == Some(bytes.ilog2().into())
            {
                (index, shift) = (inner, bytes.ilog2() as u8);
            }
            if let Some(&[word]) = operands(index, ir::Op::Cast(Cast::SExt))
                .filter(|args| self.ty(args[0]) == Type::I32)
            {
                (index, size) = (word, 4);
            }
            let mut start = self.reg(start);
            if offset != 0 {
                let id = if offset < 0 { Sub } else { Add };
                start =
                    self.integer(id, 8, &args![Operand::read(start, 8), i64::from(offset.abs())]);
            }
            return Address {
                index: Some(Operand::read(self.reg(index), size)),
                shift,
                ..Address::at(start, 0, bytes)
            };
        }
        match self.function.as_const(base) {
            Some(&Const::Slot(slot)) => Address::new(Base::Slot(slot), offset, bytes),
            _ => Address::at(self.reg(base), offset, bytes),
        }
    }

    pub(super) fn perform(&mut self, node: &Node) -> Option<()> {
        match node.op {
            ir::Op::Store { .. } => {
                let (address, value) = (
                    self.address(node.args[0], 0, size_of(self.ty(node.args[1]))),
                    self.reg(node.args[1]),
                );
                self.store(address, value);
            }
            ir::Op::Prefetch => {
                let address = self.address(node.args[0], 0, 8);
                self.push(Prfm.into(), Effect::Ordered, &args![address]);
            }
            // One thread runs a whole work-group.
            ir::Op::Fence(ordering, scope, _)
                if ordering == Ordering::Relaxed || scope <= Scope::WorkGroup =>
            {
                self.compiler_barrier()
            }
            ir::Op::Fence(..) => self.push(Dmb.into(), Effect::Ordered, &[]),
            ir::Op::Atomic(..) => drop(self.atomic(node)?),
            _ => return None,
        }
        Some(())
    }

    /// One without a result gives any register.
    pub(super) fn atomic(&mut self, node: &Node) -> Option<Reg> {
        let ir::Op::Atomic(op, ordering, _) = node.op else { return None };
        let acquires = !matches!(ordering, Ordering::Relaxed | Ordering::Release);
        let releases = !matches!(ordering, Ordering::Relaxed | Ordering::Acquire);
        let bytes = size_of(node.args.get(1).map_or(node.ty, |&value| self.ty(value)));
        let (address, operand) = (
            Address::at(self.reg(node.args[0]), 0, bytes),
            self.read(node.args[node.args.len() - 1]),
        );
        let id = match op {
            AtomicOp::Load if !acquires => {
                return Some(self.load(Class::Integer, address, Effect::Ordered));
            }
            AtomicOp::Load => {
                return Some(self.define(
                    Ldar.into(),
                    Effect::Ordered,
                    Class::Integer,
                    bytes.max(4),
                    &args![address],
                ));
            }
            AtomicOp::Store => {
                self.push(
                    (if releases { Stlr } else { Str }).into(),
                    Effect::Ordered,
                    &args![operand, address],
                );
                return Some(operand.reg);
            }
            AtomicOp::Exchange => Mov,
            AtomicOp::CompareExchange => Cmp,
            AtomicOp::Add => Add,
            AtomicOp::Sub => Sub,
            AtomicOp::And => And,
            AtomicOp::Or => Orr,
            AtomicOp::Xor => Eor,
            _ => return None,
        };
        let old = self.fresh(Class::Integer, 8);
        let mut args =
            args![Operand::def(old, bytes.max(4)).with(Role::EARLY), address, operand].to_vec();
        if id == Cmp {
            args.push(Operand::read(self.extend(node.args[1], 8, false), bytes.max(4)).into());
        }
        self.push(Op { id, form: Form::Atomic { acquires, releases } }, Effect::Ordered, &args);
        Some(old)
    }
}
