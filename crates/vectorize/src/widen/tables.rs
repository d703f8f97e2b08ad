//! Looks up small tables in registers, which is several times quicker than gathering from them.

use oxcl_analysis::addresses::{Precision, Sum};
use oxcl_analysis::alias::Root;
use oxcl_ir::*;
use oxcl_target::CpuLevel;

use super::Widener;
use super::indexed::Places;
use super::memory::Access;

/// The smallest that any of these machines has.
const PAGE: i64 = 4096;
/// The vectors that all the lookups of a region may load, which bounds the time to compile it.
pub(super) const BUDGET: u64 = 700;

/// Memory that holds what every lane reads.
#[derive(Clone, Copy)]
struct Table {
    start: Value,
    bytes: u64,
    /// If not, only what the lanes do read is known to exist.
    is_whole_variable: bool,
}

impl Widener<'_, '_> {
    /// The fields that a load gives, if it is from a small table.
    pub(super) fn look_up(&mut self, places: Places, access: Access) -> Option<Values> {
        let level = self.job.options.level;
        let most_vectors = match level {
            CpuLevel::Avx512 => 16,
            CpuLevel::Avx2 => 4,
            CpuLevel::Sse4 | CpuLevel::Neon => return None,
        };
        let &[start] = places.starts else { return None };
        let is_plain = access.size <= 4
            && i64::from(access.align) == access.size
            && !access.flags.contains(Flags::VOLATILE);
        // Only then is each register's worth of lanes worked on by itself.
        let has_whole_runs = self.job.tiling.splits_vectors()
            && self.job.tiling.lane_bits == 32
            && u32::from(self.width()) >= level.lanes();
        if !is_plain || !has_whole_runs {
            return None;
        }
        let tables = [self.variable_of(access), self.reach_of(start, access)];
        let table = tables.into_iter().flatten().min_by_key(|table| table.bytes)?;
        // Fields are gathered two at a time.
        let vectors = table.bytes.div_ceil(level.vector_bytes().into()) * u64::from(access.count);
        if vectors > most_vectors * u64::from(access.count.min(2)) || vectors > self.lookups_left {
            return None;
        }
        oxcl_passes::Transformation::TableInRegisters.fired();
        self.lookups_left -= vectors;

        let fields = if table.is_whole_variable {
            self.permute_fields(table, places, access)
        } else {
            let address = self.out.cast(Cast::PtrToInt, start, Type::I64);
            let in_page = self.out.binary_imm(BinaryOp::And, address, PAGE - 1);
            let is_in_one_page =
                self.out.compare_imm(Predicate::ULe, in_page, PAGE - table.bytes as i64);
            self.either(is_in_one_page, |this, is_in_one_page| match is_in_one_page {
                true => this.permute_fields(table, places, access),
                false => this.move_elements(places, access, None),
            })
        };
        self.note("this table is looked up in registers");
        Some(fields)
    }

    fn variable_of(&mut self, access: Access) -> Option<Table> {
        let Root::Object(root) = self.roots.get(self.source, access.pointer) else { return None };
        let &Const::Global(id) = self.source.as_const(root)? else { return None };
        let Extent { size, align } = self.job.globals[id].extent;
        // In a private variable each lane has its own elements, and they have just been stored one by one.
        let is_shared = self.job.globals[id].space != AddressSpace::Private;
        (is_shared && align >= access.align && size > 0).then(|| Table {
            start: self.first(root, 0),
            bytes: size,
            is_whole_variable: true,
        })
    }

    /// All that the index can reach.
    fn reach_of(&self, start: Value, access: Access) -> Option<Table> {
        let term = self.single_index(&Sum::of(self.source, access.pointer, Precision::Exact))?;
        let (ty, range) = (self.source.ty(term.value), self.ranges.get(self.source, term.value));
        let last = match range.is_non_negative() {
            true => range.max as u64,
            false => (!term.is_signed).then(|| ty.truncate(u64::MAX))?,
        };
        let bytes = last * term.scale as u64 + access.size as u64 * u64::from(access.count);
        (term.scale % access.size == 0).then_some(Table { start, bytes, is_whole_variable: false })
    }

    fn permute_fields(&mut self, table: Table, places: Places, access: Access) -> Values {
        let words = self.wide(Type::I32);
        let [start, origin] = [places.starts[0], table.start]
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

        let pieces = self.load_pieces(table, access.flags);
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
    fn load_pieces(&mut self, table: Table, flags: Flags) -> Values {
        let size = u64::from(self.job.options.level.vector_bytes());
        let (bytes, words) =
            (Type::I8.with_lanes(size as u16), Type::I32.with_lanes(size as u16 / 4));
        let piece = |at: u64| {
            let pointer = self.out.offset(self.job.layout, table.start, at as i64);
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
