//! Looks up small tables in registers, which is several times quicker than gathering from them.

use oxcl_ir::*;

use super::Widener;
use super::indexed::Places;
use crate::plan::{Access, Table};

/// The smallest that any of these machines has.
const PAGE: i64 = 4096;

impl Widener<'_, '_> {
    /// The fields that a load gives.
    pub(super) fn look_up(&mut self, table: Table, places: Places, access: Access) -> Values {
        oxcl_passes::Transformation::TableInRegisters.fired();
        if table.variable.is_some() {
            return self.permute_fields(table, places, access);
        }
        let address = self.out.cast(Cast::PtrToInt, places.starts[0], Type::I64);
        let in_page = self.out.binary_imm(BinaryOp::And, address, PAGE - 1);
        let is_in_one_page =
            self.out.compare_imm(Predicate::ULe, in_page, PAGE - table.bytes as i64);
        self.either(is_in_one_page, |this, is_in_one_page| match is_in_one_page {
            true => this.permute_fields(table, places, access),
            false => this.move_elements(places, access, None),
        })
    }

    fn permute_fields(&mut self, table: Table, places: Places, access: Access) -> Values {
        let words = self.wide(Type::I32);
        let first_byte =
            table.variable.map_or(places.starts[0], |variable| self.first(variable, 0));
        let [start, origin] = [places.starts[0], first_byte]
            .map(|pointer| self.out.cast(Cast::PtrToInt, pointer, Type::I64));
        let distance = self.out.binary(BinaryOp::Sub, start, origin);
        let distance = self.out.cast(Cast::Trunc, distance, Type::I32);
        let distances = self.out.splat(distance, words.lanes);
        let indices = self.out.resize(places.indices, words, true);
        // In whole words where it can be, which saves two shifts.
        let unit = if access.size == 4 && places.scale.is_multiple_of(4) { 4 } else { 1 };
        let steps = self.out.binary_imm(BinaryOp::Mul, indices, i64::from(places.scale) / unit);
        let distances = self.out.binary_imm(BinaryOp::AShr, distances, unit.ilog2().into());
        let first = self.out.binary(BinaryOp::Add, steps, distances);

        let pieces = self.load_pieces(first_byte, table, access.flags);
        let field = |field: i64| {
            let offsets = self.out.binary_imm(BinaryOp::Add, first, field * access.size / unit);
            let indices = self.out.binary_imm(BinaryOp::LShr, offsets, (4 / unit).ilog2().into());
            let mut found = choose(self.out, indices, &pieces);
            if access.size < 4 {
                let within = self.out.binary_imm(BinaryOp::And, offsets, 3);
                let shift = self.out.binary_imm(BinaryOp::Shl, within, 3);
                found = self.out.binary(BinaryOp::LShr, found, shift);
                found =
                    self.out.cast(Cast::Trunc, found, self.wide(Type::int(access.element.bits())));
            }
            self.out.cast(Cast::Bitcast, found, self.wide(access.element))
        };
        (0..access.count.into()).map(field).collect()
    }

    /// The table in vectors of words.
    fn load_pieces(&mut self, start: Value, table: Table, flags: Flags) -> Values {
        let size = u64::from(self.job.costs.vector_bytes);
        let (bytes, words) =
            (Type::I8.with_lanes(size as u16), Type::I32.with_lanes(size as u16 / 4));
        let piece = |at: u64| {
            let pointer = self.out.offset(self.job.layout, start, at as i64);
            if at + size <= table.bytes {
                return self.out.flagged(Op::Load { align: 1 }, words, &[pointer], flags);
            }
            let (ty, step) = if table.bytes.is_multiple_of(4) { (words, 4) } else { (bytes, 1) };
            let exists = (at..at + size).step_by(step).map(|at| u64::from(at < table.bytes));
            let mask = self
                .out
                .function
                .constant(Type::BOOL.with_lanes(ty.lanes), Const::Lanes(exists.collect()));
            let rest = self.out.flagged(Op::MaskedLoad { align: 1 }, ty, &[pointer, mask], flags);
            self.out.cast(Cast::Bitcast, rest, words)
        };
        (0..table.bytes).step_by(size as usize).map(piece).collect()
    }
}

/// The words that `indices` name, counted through `pieces`.
fn choose(out: &mut Builder, indices: Value, pieces: &[Value]) -> Value {
    if pieces.len() <= 2 {
        return out.inst(
            Op::Permute,
            out.ty(indices),
            &[pieces[0], pieces[pieces.len() - 1], indices],
        );
    }
    let half = pieces.len().next_power_of_two() / 2;
    let [low, high] = [&pieces[..half], &pieces[half..]].map(|pieces| choose(out, indices, pieces));
    let bit =
        out.binary_imm(BinaryOp::And, indices, half as i64 * i64::from(out.ty(pieces[0]).lanes));
    let is_high = out.compare_imm(Predicate::Ne, bit, 0);
    out.select(is_high, high, low)
}
