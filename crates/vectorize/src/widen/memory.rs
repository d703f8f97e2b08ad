//! Loads and stores for all lanes: broadcast, contiguous, interleaved, or else [indexed](super::indexed).

use oxcl_ir::*;

use super::address::Address;
use super::indexed::Places;
use super::{Lanes, Widener, permute};
use crate::plan::Access;

const CACHE_LINE: usize = 64;

impl Widener<'_, '_> {
    pub(super) fn load(&mut self, inst: Value) -> Lanes {
        let node = &self.source[inst];
        let access = self.plan.accesses[&inst];
        let mut fields: Vec<Lanes> = match self.address(inst) {
            Address::Linear { starts, stride: 0 } if self.shapes[inst].linear().is_some() => {
                self.load_scalars(&starts, node.ty.element(), access)
            }
            address => {
                let vectors = self.by_address(address, access, |this, address| {
                    this.load_vectors(address, access)
                });
                vectors.into_iter().map(Lanes::Varying).collect()
            }
        };
        if node.ty.is_vector() { Lanes::Fields(fields) } else { fields.remove(0) }
    }

    pub(super) fn store(&mut self, inst: Value) {
        let node = &self.source[inst];
        let ty = self.source.ty(node.args[1]);
        let access = self.plan.accesses[&inst];
        let fields = self.fields(node.args[1]);
        match self.address(inst) {
            Address::Linear { starts, stride: 0 }
                if starts.len() == 1 || self.is_full(self.mask) =>
            {
                let columns = i64::from(self.columns());
                for (row, &start) in (0..).zip(&starts) {
                    let last = (starts.len() > 1)
                        .then(|| self.out.int(Type::I32, (row + 1) * columns - 1));
                    for (field, lanes) in (0..).zip(&fields) {
                        let value = match lanes {
                            Lanes::Linear(firsts, 0) if firsts.len() == starts.len() => {
                                firsts[row as usize]
                            }
                            _ => self.lane(lanes, ty.element(), last),
                        };
                        let pointer = self.out.offset(self.job.layout, start, field * access.size);
                        self.out.flagged(
                            Op::Store { align: access.align },
                            Type::VOID,
                            &[pointer, value],
                            access.flags,
                        );
                    }
                }
            }
            address => {
                let vectors: Values = fields.iter().map(|field| self.spread(field)).collect();
                self.by_address(address, access, |this, address| {
                    this.store_vectors(address, access, &vectors);
                    Values::new()
                });
            }
        }
    }

    /// The lines of each row, if the columns lie close together.
    pub(super) fn prefetch(&mut self, inst: Value) {
        let Address::Linear { starts, stride: stride @ 1..=16 } = self.address(inst) else {
            return;
        };
        for start in starts {
            for bytes in (0..stride * i64::from(self.columns())).step_by(CACHE_LINE) {
                let pointer = self.out.offset(self.job.layout, start, bytes);
                self.out.inst(Op::Prefetch, Type::VOID, &[pointer]);
            }
        }
    }

    fn any_in_row(&mut self, row: usize) -> Value {
        let columns = self.columns();
        let mask = permute::part(self.out, self.mask, row as u16, columns);
        self.any(mask)
    }

    fn load_scalars(&mut self, starts: &[Value], ty: Type, access: Access) -> Vec<Lanes> {
        let mut starts = Values::from_slice(starts);
        if starts.len() > 1 && !self.is_full(self.mask) {
            // A row with no lane on reads where one with some does.
            let on: Values = (0..starts.len()).map(|row| self.any_in_row(row)).collect();
            let safe = starts
                .iter()
                .zip(&on)
                .skip(1)
                .fold(starts[0], |other, (&start, &on)| self.out.select(on, start, other));
            starts = starts
                .iter()
                .zip(on)
                .map(|(&start, on)| self.out.select(on, start, safe))
                .collect();
        }
        let field = |field: u16| {
            let load = |&start: &Value| {
                let pointer =
                    self.out.offset(self.job.layout, start, i64::from(field) * access.size);
                self.out.flagged(Op::Load { align: access.align }, ty, &[pointer], access.flags)
            };
            Lanes::Linear(starts.iter().map(load).collect(), 0)
        };
        (0..access.count).map(field).collect()
    }

    fn load_vectors(&mut self, address: &Address, access: Access) -> Values {
        match *address {
            Address::Linear { ref starts, stride: 0 } => self
                .load_scalars(starts, access.element, access)
                .iter()
                .map(|field| self.spread(field))
                .collect(),
            Address::Linear { ref starts, stride } => {
                self.move_linear(starts, stride, access, None)
            }
            Address::Contiguous { start, is_own } => {
                let mask = if is_own { self.out.int(self.wide(Type::BOOL), 1) } else { self.mask };
                self.move_records(start, mask, 1, access, None).into()
            }
            Address::Indexed { ref starts, indices, scale } => {
                let places = Places { starts, indices, scale };
                match access.table {
                    Some(table) => self.look_up(table, places, access),
                    None => self.move_indexed(places, access, None),
                }
            }
        }
    }

    fn store_vectors(&mut self, address: &Address, access: Access, fields: &[Value]) {
        match *address {
            Address::Linear { ref starts, stride } => {
                _ = self.move_linear(starts, stride, access, Some(fields))
            }
            // A later load can take its value from a whole store, but must wait for a masked one.
            Address::Contiguous { start, is_own: true } => {
                // Volatile, so that the three are not joined into a masked store.
                let flags = if self.is_full(self.mask) { Flags::empty() } else { Flags::VOLATILE };
                let old = self.out.flagged(
                    Op::Load { align: access.align },
                    self.out.ty(fields[0]),
                    &[start],
                    flags,
                );
                let blended = self.out.select(self.mask, fields[0], old);
                self.out.store(start, blended, access.align);
            }
            Address::Contiguous { start, .. } => {
                self.store_contiguous(start, fields[0], self.mask, access)
            }
            Address::Indexed { ref starts, indices, scale } => {
                _ = self.move_indexed(Places { starts, indices, scale }, access, Some(fields))
            }
        }
    }

    /// Stores the fields if there are any, and otherwise loads them.
    fn move_linear(
        &mut self,
        starts: &[Value],
        stride: i64,
        access: Access,
        stored: Option<&[Value]>,
    ) -> Values {
        if stride.abs() == access.size && access.count > 1 {
            // The lanes overlap, so each field is contiguous by itself.
            let field = |field: usize| {
                let starts: Values = starts
                    .iter()
                    .map(|&start| {
                        self.out.offset(self.job.layout, start, field as i64 * access.size)
                    })
                    .collect();
                self.move_linear(
                    &starts,
                    stride,
                    Access { count: 1, ..access },
                    stored.map(|stored| &stored[field..=field]),
                )
            };
            return (0..usize::from(access.count)).flat_map(field).collect();
        }
        let Some(length) = access.record_length(stride.wrapping_abs()) else {
            let is_near = stride.unsigned_abs() < 1 << 24;
            let indices =
                self.steps(self.wide(if is_near { Type::I32 } else { Type::I64 }), stride);
            return self.move_indexed(Places { starts, indices, scale: 1 }, access, stored);
        };
        let native = (self.job.costs.vector_bytes as i64 / access.size).max(2) as u16;
        let lanes = if length == 1 { self.columns() } else { self.columns().min(native) };
        let (pieces, per_row) = (self.width() / lanes, self.columns() / lanes);
        let in_memory_order = |out: &mut Builder, vector: Value, piece: u16| {
            permute::pick(out, vector, lanes, |lane| {
                piece * lanes + if stride < 0 { lanes - 1 - lane } else { lane }
            })
        };
        let mut loaded = vec![Values::new(); access.count.into()];
        for piece in 0..pieces {
            let lowest = piece % per_row * lanes + if stride < 0 { lanes - 1 } else { 0 };
            let start = self.out.offset(
                self.job.layout,
                starts[usize::from(piece / per_row) % starts.len()],
                i64::from(lowest) * stride,
            );
            let mask = in_memory_order(self.out, self.mask, piece);
            let fields = stored.map(|stored| {
                stored.iter().map(|&field| in_memory_order(self.out, field, piece)).collect()
            });
            for (parts, field) in
                loaded.iter_mut().zip(self.move_records(start, mask, length, access, fields))
            {
                parts.push(in_memory_order(self.out, field, 0));
            }
        }
        loaded
            .iter()
            .filter(|_| stored.is_none())
            .map(|parts| permute::concat(self.out, parts))
            .collect()
    }

    /// Moves one record of `length` elements for each lane of `mask`, of which the first few are fields.
    pub(super) fn move_records(
        &mut self,
        start: Value,
        mask: Value,
        length: u16,
        access: Access,
        fields: Option<Vec<Value>>,
    ) -> Vec<Value> {
        let lanes = self.out.ty(mask).lanes;
        let ty = access.element.with_lanes(lanes);
        if length > 1 {
            oxcl_passes::Transformation::RecordShuffles.fired();
        }
        let records = fields.map(|mut fields| {
            fields.resize(length.into(), fields[0]);
            if length == 1 { fields } else { permute::to_records(self.out, &fields) }
        });
        let mut loaded = Vec::new();
        for index in 0..length {
            let pointer =
                self.out.offset(self.job.layout, start, i64::from(index * lanes) * access.size);
            let mut mask =
                permute::pick(self.out, mask, lanes, |lane| (index * lanes + lane) / length);
            // A gap between two lanes that are on may be read, but no other.
            let reads_gaps = records.is_none() && self.is_full(mask);
            let last = lanes * length - (length - access.count);
            let is_wanted =
                |at: u16| u64::from(at % length < access.count || reads_gaps && at < last);
            let wanted = self.out.function.constant(
                self.out.ty(mask),
                Const::Lanes((index * lanes..(index + 1) * lanes).map(is_wanted).collect()),
            );
            if !self.is_full(wanted) {
                mask = self.out.binary(BinaryOp::And, mask, wanted);
            }
            match &records {
                Some(records) => {
                    self.store_contiguous(pointer, records[usize::from(index)], mask, access)
                }
                None if self.is_full(mask) => loaded.push(self.out.flagged(
                    Op::Load { align: access.align },
                    ty,
                    &[pointer],
                    access.flags,
                )),
                None => loaded.push(self.out.flagged(
                    Op::MaskedLoad { align: access.align },
                    ty,
                    &[pointer, mask],
                    access.flags,
                )),
            }
        }
        if loaded.len() > 1 { permute::to_fields(self.out, &loaded) } else { loaded }
    }

    fn store_contiguous(&mut self, pointer: Value, vector: Value, mask: Value, access: Access) {
        let Access { align, flags, .. } = access;
        let whole = |out: &mut Builder| {
            out.flagged(Op::Store { align }, Type::VOID, &[pointer, vector], flags);
            Values::new()
        };
        let is_local = self.out.ty(pointer).space() == Some(AddressSpace::Local);
        let masked = |out: &mut Builder| {
            let flags = if is_local { flags | Flags::UNSHARED } else { flags };
            out.flagged(Op::MaskedStore { align }, Type::VOID, &[pointer, vector, mask], flags);
            Values::new()
        };
        let (is_full, costs) = (self.is_full(mask), self.job.costs);
        let all = self.out.inst(Op::Reduce(BinaryOp::And), Type::BOOL, &[mask]);
        let cached = |out: &mut Builder| {
            if is_full {
                whole(out)
            } else if is_local || costs.has_mask_registers {
                masked(out)
            } else {
                // Without mask registers, a masked store is slow enough to be worth a test.
                out.if_else(all, whole, masked)
            }
        };
        let register = costs.vector_bytes;
        if !access.streams || self.job.layout.size_of(self.out.ty(vector)) < register.into() {
            cached(self.out);
            return;
        }
        oxcl_passes::Transformation::StreamingStore.fired();
        let address = self.out.cast(Cast::PtrToInt, pointer, Type::I64);
        let excess = self.out.binary_imm(BinaryOp::And, address, i64::from(register) - 1);
        let is_aligned = self.out.compare_imm(Predicate::Eq, excess, 0);
        let may_stream = self.out.binary(BinaryOp::And, all, is_aligned);
        let streamed = |out: &mut Builder| {
            out.flagged(
                Op::Store { align: register },
                Type::VOID,
                &[pointer, vector],
                flags | Flags::STREAMING,
            );
            Values::new()
        };
        self.out.if_else(may_stream, streamed, cached);
    }
}
