//! The work-item queries, from special registers and the launch's record.

use std::mem::offset_of;

use oxcl_abi::Group;
use oxcl_ir::{Groups, Query};

use super::Nvptx;
use crate::{Body, Error, Ty, Val};

const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// A special register whose value is in `least..=most`.
fn register(body: &mut Body, name: &str, axis: u8, least: u32, most: u32) -> Val {
    let (axis, end) = (["x", "y", "z"][usize::from(axis)], most.saturating_add(1));
    body.inst(
        Ty::I32,
        format_args!("call range(i32 {least}, {end}) i32 @llvm.nvvm.read.ptx.sreg.{name}.{axis}()"),
    )
}

pub fn lane(body: &mut Body) -> Val {
    body.inst(Ty::I32, format_args!("call range(i32 0, 32) i32 @llvm.nvvm.read.ptx.sreg.laneid()"))
}

/// An element of an array in the kernel's last parameter.
fn field(body: &mut Body, ty: Ty, offset: usize, index: u8) -> Val {
    let record = body.params()[body.params().len() - 1];
    let address = body.index(record, Ty::I64.constant((offset + 8 * usize::from(index)) as u64), 1);
    body.load(ty, address, 8)
}

impl Nvptx<'_> {
    /// The type that ids are computed in.
    fn id_type(&self) -> Ty {
        if self.facts.grid.has_narrow_ids { Ty::I32 } else { Ty::I64 }
    }

    fn block_size(&self, body: &mut Body, axis: u8) -> Val {
        match self.block_size.get() {
            Some(size) => Ty::I32.constant(size[usize::from(axis)].into()),
            None => register(body, "ntid", axis, 1, LARGEST_BLOCK[usize::from(axis)]),
        }
    }

    fn thread_id(&self, body: &mut Body, axis: u8) -> Val {
        match self.block_size.get().unwrap_or(LARGEST_BLOCK)[usize::from(axis)] {
            0 | 1 => Ty::I32.constant(0),
            size => register(body, "tid", axis, 0, size - 1),
        }
    }

    /// `a * b + c`, which does not wrap.
    fn multiply_add(&self, body: &mut Body, terms: [Val; 3], ty: Ty) -> Val {
        let [a, b, c] = terms.map(|term| body.resize(term, ty.bits(), false));
        let product = body.binary("mul nuw nsw", a, b);
        body.binary("add nuw nsw", product, c)
    }

    fn group_id(&self, body: &mut Body, axis: u8) -> Val {
        let block = register(body, "ctaid", axis, 0, LARGEST_GRID[usize::from(axis)] - 1);
        if self.facts.groups != Groups::Any && !self.facts.grid.takes_several_grids {
            return block;
        }
        let first = field(body, self.id_type(), offset_of!(Group, group_id), axis);
        let block = body.resize(block, first.ty.bits(), false);
        body.binary("add nuw nsw", first, block)
    }

    fn enqueued_size(&self, body: &mut Body, axis: u8) -> Val {
        match self.facts.groups != Groups::Any {
            true => self.block_size(body, axis),
            false => field(body, Ty::I32, offset_of!(Group, enqueued_local_size), axis),
        }
    }

    /// The global id without the offset.
    fn position(&self, body: &mut Body, axis: u8) -> Val {
        let terms =
            [self.group_id(body, axis), self.enqueued_size(body, axis), self.thread_id(body, axis)];
        self.multiply_add(body, terms, self.id_type())
    }

    fn offset(&self, body: &mut Body, axis: u8) -> Val {
        match self.facts.has_no_offset {
            true => self.id_type().constant(0),
            false => field(body, self.id_type(), offset_of!(Group, global_offset), axis),
        }
    }

    fn global_size(&self, body: &mut Body, axis: u8) -> Val {
        field(body, self.id_type(), offset_of!(Group, global_size), axis)
    }

    fn linear_thread_id(&self, body: &mut Body) -> Val {
        let plane = self.thread_id(body, 2);
        [1, 0].into_iter().fold(plane, |outer, axis| {
            let terms = [outer, self.block_size(body, axis), self.thread_id(body, axis)];
            self.multiply_add(body, terms, Ty::I32)
        })
    }

    pub(super) fn query(&self, body: &mut Body, query: Query, ty: Ty) -> Result<Val, Error> {
        let value = match query {
            Query::GlobalId(axis) => {
                let (position, offset) = (self.position(body, axis), self.offset(body, axis));
                body.binary(
                    if self.facts.grid.has_narrow_ids { "add nuw nsw" } else { "add" },
                    position,
                    offset,
                )
            }
            Query::LocalId(axis) => self.thread_id(body, axis),
            Query::GroupId(axis) => self.group_id(body, axis),
            Query::GlobalSize(axis) => self.global_size(body, axis),
            Query::LocalSize(axis) => self.block_size(body, axis),
            Query::EnqueuedLocalSize(axis) => self.enqueued_size(body, axis),
            Query::NumGroups(axis) => {
                field(body, self.id_type(), offset_of!(Group, num_groups), axis)
            }
            Query::GlobalOffset(axis) => self.offset(body, axis),
            Query::WorkDim => field(body, Ty::I32, offset_of!(Group, work_dim), 0),
            Query::MaxSubGroupSize => Ty::I32.constant(32),
            Query::SubGroupId => {
                let thread = self.linear_thread_id(body);
                body.binary_imm("lshr", thread, 5)
            }
            Query::SubGroupLocalId => lane(body),
            // Unlike the cycle counter, this is the same on every multiprocessor.
            Query::Clock => body.call("llvm.nvvm.read.ptx.sreg.globaltimer", Ty::I64, &[]),
            Query::PrintfBuffer => return Ok(field(body, ty, offset_of!(Group, printf_buffer), 0)),
            Query::Globals => return Ok(field(body, ty, offset_of!(Group, globals), 0)),
            Query::DeviceQueue => return Err(Error::Unsupported("device-side enqueue".into())),
        };
        Ok(match value.ty.bits() < ty.bits() {
            true => body.cast("zext nneg", value, ty),
            false => value,
        })
    }
}
