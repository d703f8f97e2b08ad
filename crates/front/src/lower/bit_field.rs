//! Bit-fields, a byte at a time so that neighbouring members are left alone.

use oxcl_ir::{self as ir, BinaryOp, Value};

use super::Lowering;
use super::place::Place;
use crate::arith::Arith;
use crate::types::{BitRange, Type};

impl Lowering<'_, '_, '_> {
    /// Each byte that holds some of a bit-field, and where its lowest bit falls in the field.
    fn bytes_of(&mut self, place: &Place, bits: BitRange) -> Vec<(Place, i64)> {
        let byte = |index: u8| {
            let own = self.inside(place, index.into(), Type::scalar(Arith::UChar), None);
            (own, 8 * i64::from(index) - i64::from(bits.first))
        };
        (0..(bits.first + bits.width).div_ceil(8)).map(byte).collect()
    }

    fn shift_left(&mut self, value: Value, count: i64) -> Value {
        self.builder.binary_imm(
            if count < 0 { BinaryOp::LShr } else { BinaryOp::Shl },
            value,
            count.abs(),
        )
    }

    pub(super) fn load_bits(&mut self, place: &Place, bits: BitRange, arith: Arith) -> Value {
        let mut field = self.builder.int(ir::Type::I64, 0);
        for (byte, position) in self.bytes_of(place, bits) {
            let byte = self.load_whole(&byte);
            let byte = self.builder.resize(byte, ir::Type::I64, false);
            let byte = self.shift_left(byte, position);
            field = self.builder.binary(BinaryOp::Or, field, byte);
        }
        let spare = 64 - i64::from(bits.width);
        let field = self.shift_left(field, spare);
        let field = self.builder.binary_imm(
            if arith.is_signed() { BinaryOp::AShr } else { BinaryOp::LShr },
            field,
            spare,
        );
        self.convert_number(field, Arith::Long, arith)
    }

    pub(super) fn store_bits(&mut self, place: &Place, bits: BitRange, value: Value) {
        let value = self.builder.resize(value, ir::Type::I64, false);
        let mask = ((1u128 << bits.width) - 1) << bits.first;
        for ((byte, position), mask) in
            self.bytes_of(place, bits).into_iter().zip(mask.to_le_bytes())
        {
            let new = self.shift_left(value, -position);
            let new = self.builder.resize(new, ir::Type::I8, false);
            let new = self.builder.binary_imm(BinaryOp::And, new, mask.into());
            let old = self.load_whole(&byte);
            let kept = self.builder.binary_imm(BinaryOp::And, old, (!mask).into());
            let merged = self.builder.binary(BinaryOp::Or, kept, new);
            self.store_whole(&byte, merged);
        }
    }
}
