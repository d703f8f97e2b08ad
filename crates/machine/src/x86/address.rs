//! Addressing modes.

use oxcl_ir::{BinaryOp, Op, Value};

use super::Selector;
use crate::mir::{Address, Base, Operand};

impl Selector<'_, '_> {
    /// An integer and the shift that an address can apply to it.
    pub(super) fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let node = self.nearby(value).filter(|node| node.op == Op::Binary(BinaryOp::Shl))?;
        let count = self.function.as_bits(node.args[1]).filter(|count| (1..=3).contains(count))?;
        Some((node.args[0], count as u8))
    }

    pub(super) fn address(&mut self, pointer: Value, offset: i32, bytes: u8) -> Address {
        let (mut base, mut offset) = self.split_offset(pointer, offset, 1);
        let (mut index, mut shift) = (None, 0);
        if let Some(sum) = self.nearby(base).filter(|node| node.op == Op::Binary(BinaryOp::Add)) {
            let is_swapped =
                self.scaled(sum.args[0]).is_some() && self.scaled(sum.args[1]).is_none();
            let mut term;
            (base, offset) = self.split_offset(sum.args[usize::from(is_swapped)], offset, 1);
            (term, offset) = self.split_offset(sum.args[usize::from(!is_swapped)], offset, 1);
            (term, shift) = self.scaled(term).unwrap_or((term, 0));
            (term, offset) = self.split_offset(term, offset, 1 << shift);
            index = Some(Operand::read(self.reg(term), 8));
        }
        let place = self.function.as_const(base).and_then(|constant| self.place_of(constant));
        // What is relative to the instruction takes no index.
        match place.filter(|place| index.is_none() || !matches!(place.0, Base::Data(_))) {
            Some((base, start)) => {
                Address { index, shift, ..Address::new(base, start + offset, bytes) }
            }
            None => Address { index, shift, ..Address::at(self.reg(base), offset, bytes) },
        }
    }
}
