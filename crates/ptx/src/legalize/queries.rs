//! The work-item queries, from special registers and the launch's record.

use std::mem::offset_of;

use oxcl_abi::Group;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use super::{at_start, compute};
use crate::Unsupported;

const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const NO_WRAP: Flags = Flags::NSW.union(Flags::NUW);

/// Adds the record as a last parameter. Only the clock is left to ask, and the local id, whose range passes know.
pub fn answer(kernel: &mut Function, facts: &LaunchFacts) -> Result<(), Unsupported> {
    let ty = Type::ptr(AddressSpace::Private);
    let extent = Extent { size: size_of::<Group>() as u64, align: 8 };
    kernel.params.push(Param { aggregate: Some(extent), ..Param::new(ty) });
    let record = kernel.add_param(kernel.entry(), ty);
    let block_size = kernel.kernel.as_ref().and_then(|it| it.required_size);
    let asked: Vec<(Value, Query)> = (kernel.insts())
        .filter_map(|inst| match kernel[inst].op {
            Op::Query(query) if query != Query::Clock => Some((inst, query)),
            _ => None,
        })
        .collect();
    let answers: Result<FxHashMap<Value, Value>, _> = at_start(kernel, |builder| {
        let mut ids = Ids { builder, facts, record, block_size };
        let answer = |(inst, query)| Ok((inst, ids.answer(query, ids.builder.ty(inst))?));
        asked.into_iter().map(answer).collect()
    });
    let answers = answers?;
    kernel.map_uses(|value| answers.get(&value).copied().unwrap_or(value));
    Ok(())
}

struct Ids<'a, 'f> {
    builder: &'a mut Builder<'f>,
    facts: &'a LaunchFacts,
    record: Value,
    block_size: Option<[u32; 3]>,
}

impl Ids<'_, '_> {
    fn answer(&mut self, query: Query, ty: Type) -> Result<Value, Unsupported> {
        let value = match query {
            Query::GlobalId(axis) => self.global_id(axis),
            Query::LocalId(axis) => self.thread_id(axis),
            Query::GroupId(axis) => self.group_id(axis),
            Query::GlobalSize(axis) => self.id_field(offset_of!(Group, global_size), axis),
            Query::LocalSize(axis) => self.block_size(axis),
            Query::EnqueuedLocalSize(axis) => self.enqueued_size(axis),
            Query::NumGroups(axis) => self.id_field(offset_of!(Group, num_groups), axis),
            Query::GlobalOffset(axis) => self.offset(axis),
            Query::WorkDim => self.field(Type::I32, offset_of!(Group, work_dim), 0),
            Query::MaxSubGroupSize => self.builder.int(Type::I32, 32),
            Query::SubGroupId => {
                let plane = self.thread_id(2);
                let thread = [1, 0].into_iter().fold(plane, |outer, axis| {
                    let terms = [outer, self.block_size(axis), self.thread_id(axis)];
                    self.multiply_add(terms, Type::I32)
                });
                self.builder.binary_imm(BinaryOp::LShr, thread, 5)
            }
            Query::SubGroupLocalId => self.register("%laneid", 31),
            Query::PrintfBuffer => self.field(ty, offset_of!(Group, printf_buffer), 0),
            Query::Globals => self.field(ty, offset_of!(Group, globals), 0),
            Query::Clock | Query::DeviceQueue => {
                return Err(Unsupported("device-side enqueue".into()));
            }
        };
        Ok(self.builder.resize(value, ty, false))
    }

    /// The type that ids are computed in.
    fn id_type(&self) -> Type {
        if self.facts.grid.has_narrow_ids { Type::I32 } else { Type::I64 }
    }

    fn at_most(&mut self, value: Value, most: u32) -> Value {
        if self.builder.ty(value) != Type::I32 {
            return value;
        }
        let most = self.builder.int(Type::I32, most.into());
        self.builder.flagged(Op::Binary(BinaryOp::UMin), Type::I32, &[value, most], Flags::BOUND)
    }

    fn register(&mut self, name: &str, most: u32) -> Value {
        let value = compute(self.builder, name, Type::I32, &[]);
        self.at_most(value, most)
    }

    fn axis_register(&mut self, name: &str, axis: u8, most: u32) -> Value {
        self.register(&format!("{name}.{}", ["x", "y", "z"][usize::from(axis)]), most)
    }

    /// An element of an array in the record.
    fn field(&mut self, ty: Type, offset: usize, index: u8) -> Value {
        let bytes = (offset + 8 * usize::from(index)) as i64;
        let address = self.builder.offset(DataLayout::default(), self.record, bytes);
        self.builder.flagged(Op::Load { align: 8 }, ty, &[address], Flags::INVARIANT)
    }

    fn id_field(&mut self, offset: usize, axis: u8) -> Value {
        let value = self.field(self.id_type(), offset, axis);
        self.at_most(value, i32::MAX as u32)
    }

    fn block_size(&mut self, axis: u8) -> Value {
        match self.block_size {
            Some(size) => self.builder.int(Type::I32, size[usize::from(axis)].into()),
            None => self.axis_register("%ntid", axis, LARGEST_BLOCK[usize::from(axis)]),
        }
    }

    fn thread_id(&mut self, axis: u8) -> Value {
        match self.block_size.unwrap_or(LARGEST_BLOCK)[usize::from(axis)] {
            0 | 1 => self.builder.zero(Type::I32),
            size => {
                let id = self.builder.query(Query::LocalId(axis), Type::I64);
                let id = self.builder.cast(Cast::Trunc, id, Type::I32);
                self.at_most(id, size - 1)
            }
        }
    }

    /// `a * b + c`, which does not wrap.
    fn multiply_add(&mut self, terms: [Value; 3], ty: Type) -> Value {
        let [a, b, c] = terms.map(|term| self.builder.resize(term, ty, false));
        let product = self.builder.flagged(Op::Binary(BinaryOp::Mul), ty, &[a, b], NO_WRAP);
        self.builder.flagged(Op::Binary(BinaryOp::Add), ty, &[product, c], NO_WRAP)
    }

    fn group_id(&mut self, axis: u8) -> Value {
        let block = self.axis_register("%ctaid", axis, LARGEST_GRID[usize::from(axis)] - 1);
        if self.facts.groups != Groups::Any && !self.facts.grid.takes_several_grids {
            return block;
        }
        let terms = [
            block,
            self.builder.int(Type::I32, 1),
            self.id_field(offset_of!(Group, group_id), axis),
        ];
        let id = self.multiply_add(terms, self.id_type());
        self.at_most(id, i32::MAX as u32)
    }

    fn enqueued_size(&mut self, axis: u8) -> Value {
        if self.facts.groups != Groups::Any {
            return self.block_size(axis);
        }
        let size = self.field(Type::I32, offset_of!(Group, enqueued_local_size), axis);
        self.at_most(size, LARGEST_BLOCK[usize::from(axis)])
    }

    fn offset(&mut self, axis: u8) -> Value {
        match self.facts.has_no_offset {
            true => self.builder.zero(self.id_type()),
            false => self.id_field(offset_of!(Group, global_offset), axis),
        }
    }

    fn global_id(&mut self, axis: u8) -> Value {
        let (ty, terms) =
            (self.id_type(), [self.group_id(axis), self.enqueued_size(axis), self.thread_id(axis)]);
        let terms = [self.multiply_add(terms, ty), self.offset(axis)];
        let flags = if ty == Type::I32 { NO_WRAP } else { Flags::empty() };
        let id = self.builder.flagged(Op::Binary(BinaryOp::Add), ty, &terms, flags);
        self.at_most(id, i32::MAX as u32)
    }
}
