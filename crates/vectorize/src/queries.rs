//! Answers a kernel's queries from the group's record and the tile's position.
//!
//! Afterwards the function sees one tile as its work-group: `LocalId(0)` is a lane's column and
//! `LocalId(1)` its row. It takes a pointer to the [`Group`] and then [`POSITIONS`] more parameters.

use std::mem::offset_of;

use oxcl_abi::{Group, NARROW_LIMIT};
use oxcl_ir::*;

use crate::scratch::Scratch;
use crate::tile::{MAX_ITEMS, Tiling};

/// The tile's index along each axis, then its index among all tiles.
pub const POSITIONS: usize = 4;

pub fn lower(item: &mut Function, tiling: &Tiling, narrow: bool, scratch: &Scratch) {
    for ty in [Type::ptr(AddressSpace::Constant)].into_iter().chain([Type::I64; POSITIONS]) {
        item.params.push(Param::new(ty));
        item.add_param(item.entry(), ty);
    }
    item.kernel.get_or_insert_default().required_size = Some(tiling.steps());
    let answers = Answers::new(item, tiling, narrow);
    item.rewrite(|builder, inst| match builder.function[inst].op {
        Op::Query(query) if query != Query::Clock => {
            let (answer, ty) = (answers.answer(builder, query), builder.ty(inst));
            Rewrite::Replace(if ty.is_int() {
                builder.resize(answer, ty, false)
            } else {
                builder.cast(Cast::IntToPtr, answer, ty)
            })
        }
        Op::InSpace(space) => {
            let size = answers.field(builder, offset_of!(Group, scratch_bytes), None);
            Rewrite::Replace(scratch.is_in_space(
                builder,
                builder.function[inst].args[0],
                space,
                size,
            ))
        }
        _ => Rewrite::Keep,
    });
}

/// Builds answers, all as `i64`, in a function that has the added parameters.
pub struct Answers<'t> {
    tiling: &'t Tiling,
    narrow: bool,
    group: Value,
    positions: [Value; POSITIONS],
}

impl<'t> Answers<'t> {
    pub fn new(item: &Function, tiling: &'t Tiling, narrow: bool) -> Self {
        let added = &item.arguments()[item.params.len() - POSITIONS - 1..];
        Self {
            tiling,
            narrow,
            group: added[0],
            positions: std::array::from_fn(|index| added[index + 1]),
        }
    }

    /// For a function that needs only the lengths of the axes.
    pub fn of_group(group: Value, tiling: &'t Tiling) -> Self {
        Self { tiling, narrow: false, group, positions: [group; POSITIONS] }
    }

    fn answer(&self, builder: &mut Builder, query: Query) -> Value {
        let wide = self.narrow.then_some(NARROW_LIMIT);
        let mut field = |offset: usize, dimension: u8, most: Option<u64>| {
            self.field(builder, offset + 8 * usize::from(dimension), most)
        };
        match query {
            Query::GroupId(dimension) => field(offset_of!(Group, group_id), dimension, wide),
            Query::GlobalSize(dimension) => field(offset_of!(Group, global_size), dimension, wide),
            Query::NumGroups(dimension) => field(offset_of!(Group, num_groups), dimension, wide),
            Query::GlobalOffset(dimension) => {
                field(offset_of!(Group, global_offset), dimension, wide)
            }
            Query::EnqueuedLocalSize(dimension) => {
                field(offset_of!(Group, enqueued_local_size), dimension, None)
            }
            Query::WorkDim => field(offset_of!(Group, work_dim), 0, None),
            Query::PrintfBuffer => field(offset_of!(Group, printf_buffer), 0, None),
            Query::Globals => field(offset_of!(Group, globals), 0, None),
            Query::DeviceQueue => field(offset_of!(Group, device_queue), 0, None),
            Query::LocalSize(dimension) => self.local_size(builder, dimension),
            Query::LocalId(dimension) => self.local_id(builder, dimension),
            Query::GlobalId(dimension) => {
                let [id, size, offset] = [
                    offset_of!(Group, group_id),
                    offset_of!(Group, enqueued_local_size),
                    offset_of!(Group, global_offset),
                ]
                .map(|offset| field(offset, dimension, None));
                let start = builder.binary(BinaryOp::Mul, id, size);
                let start = builder.binary(BinaryOp::Add, start, offset);
                let start = at_most(builder, start, wide);
                let local = self.local_id(builder, dimension);
                builder.binary(BinaryOp::Add, start, local)
            }
            Query::MaxSubGroupSize => builder.int(Type::I64, self.tiling.columns.into()),
            Query::SubGroupId => self.position(builder, 0),
            Query::SubGroupLocalId => builder.query(Query::LocalId(0), Type::I64),
            Query::Clock => builder.query(query, Type::I64),
        }
    }

    /// A field of the record, which may be known to be at `most` this much.
    fn field(&self, builder: &mut Builder, offset: usize, most: Option<u64>) -> Value {
        let pointer = builder.offset(DataLayout::default(), self.group, offset as i64);
        let value = builder.flagged(Op::Load { align: 8 }, Type::I64, &[pointer], Flags::INVARIANT);
        at_most(builder, value, most)
    }

    fn local_size(&self, builder: &mut Builder, dimension: u8) -> Value {
        let dimension = usize::from(dimension);
        match self.tiling.local_size[dimension] {
            Some(size) => builder.int(Type::I64, size.into()),
            None => self.field(
                builder,
                offset_of!(Group, local_size) + 8 * dimension,
                Some(MAX_ITEMS.into()),
            ),
        }
    }

    /// The number of work-items along an axis.
    pub fn length(&self, builder: &mut Builder, axis: usize) -> Value {
        match self.tiling.lengths()[axis] {
            Some(length) => builder.int(Type::I64, length.into()),
            None if self.tiling.is_linear => {
                let [x, y, z] = [0, 1, 2].map(|dimension| self.local_size(builder, dimension));
                let plane = builder.binary(BinaryOp::Mul, x, y);
                builder.binary(BinaryOp::Mul, plane, z)
            }
            None => self.local_size(builder, self.tiling.dimensions[axis]),
        }
    }

    fn position(&self, builder: &mut Builder, axis: usize) -> Value {
        let count = self.tiling.counts()[axis].unwrap_or(MAX_ITEMS);
        at_most(builder, self.positions[axis], Some(u64::from(count) - 1))
    }

    /// The tile's index among all tiles.
    pub fn tile(&self, builder: &mut Builder) -> Value {
        if self.tiling.most_tiles() == 1 { builder.int(Type::I64, 0) } else { self.positions[3] }
    }

    fn coordinate(&self, builder: &mut Builder, axis: usize) -> Value {
        let position = self.position(builder, axis);
        let start = builder.binary_imm(BinaryOp::Mul, position, self.tiling.steps()[axis].into());
        let within = within_tile(builder, self.tiling, axis);
        builder.binary(BinaryOp::Add, start, within)
    }

    fn local_id(&self, builder: &mut Builder, dimension: u8) -> Value {
        if !self.tiling.is_linear {
            return self.coordinate(
                builder,
                self.tiling.dimensions.iter().position(|&other| other == dimension).unwrap_or(0),
            );
        }
        let mut id = self.coordinate(builder, 0);
        for lower in 0..dimension {
            let size = self.local_size(builder, lower);
            id = builder.binary(BinaryOp::UDiv, id, size);
        }
        if self.tiling.local_size[usize::from(dimension) + 1..].iter().all(|&size| size == Some(1))
        {
            return id;
        }
        let size = self.local_size(builder, dimension);
        builder.binary(BinaryOp::URem, id, size)
    }
}

/// Changes nothing, but lets the analysis of ranges see the bound.
fn at_most(builder: &mut Builder, value: Value, most: Option<u64>) -> Value {
    let Some(most) = most.map(|most| builder.int(Type::I64, most as i64)) else { return value };
    builder.flagged(Op::Binary(BinaryOp::UMin), Type::I64, &[value, most], Flags::BOUND)
}

/// The column for axis 0, and the row for axis 1.
pub fn within_tile(builder: &mut Builder, tiling: &Tiling, axis: usize) -> Value {
    if tiling.steps()[axis] == 1 {
        builder.int(Type::I64, 0)
    } else {
        builder.query(Query::LocalId(axis as u8), Type::I64)
    }
}

pub fn lane(builder: &mut Builder, tiling: &Tiling) -> Value {
    let [column, row] = [0, 1].map(|axis| within_tile(builder, tiling, axis));
    let start = builder.binary_imm(BinaryOp::Mul, row, tiling.columns.into());
    builder.binary(BinaryOp::Add, start, column)
}
