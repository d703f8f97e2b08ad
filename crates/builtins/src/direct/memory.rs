//! Vector and half loads and stores, async copies, and address-space casts.

use oxcl_ir::*;

use super::convert::{self, Rounding};
use super::work_item;
use crate::call::{Call, Lowered, number_type};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let name = call.name();
    Some(match (name, call.args) {
        (_, &[index, base]) if name.starts_with("vload") => {
            let ty = call.result_type();
            let (address, stored, align) = locate(call, base, index, ty)?;
            let loaded = call.load(stored, address, align);
            call.cast(Cast::FpExt, loaded, ty)
        }
        (_, &[mut value, index, base]) if name.starts_with("vstore") => {
            let ty = call.ty(value);
            let (address, stored, align) = locate(call, base, index, ty)?;
            if stored != ty {
                value = convert::narrow(
                    call,
                    value,
                    stored,
                    Rounding::of(name).unwrap_or(Rounding::Nearest),
                );
            }
            call.store(address, value, align)
        }
        ("async_work_group_copy", &[to, from, count, event]) => {
            copy(call, [to, from], count, None)?;
            event
        }
        ("async_work_group_strided_copy", &[to, from, count, stride, event]) => {
            copy(call, [to, from], count, Some(stride))?;
            event
        }
        ("prefetch", _) => call.nothing(),
        ("to_global" | "to_local" | "to_private", &[pointer]) => {
            let ty = call.result_type();
            let is_inside = call.inst(Op::InSpace(ty.space()?), Type::BOOL, &[pointer]);
            let (named, null) = (call.cast(Cast::Space, pointer, ty), call.zero(ty));
            call.select(is_inside, named, null)
        }
        ("get_fence", &[pointer]) => {
            let is_local = call.inst(Op::InSpace(AddressSpace::Local), Type::BOOL, &[pointer]);
            let [local, global] =
                [Fenced::LOCAL, Fenced::GLOBAL].map(|flag| call.int(Type::I32, flag.bits().into()));
            call.select(is_local, local, global)
        }
        _ => return None,
    })
}

/// The address, type and alignment in memory of the vector at `index`, which has the lanes of `ty`.
fn locate(call: &mut Call, base: Value, index: Value, ty: Type) -> Option<(Value, Type, u32)> {
    let stored = number_type(call.signature.params.last()?.element()?, 1).with_lanes(ty.lanes);
    let layout = call.layout();
    let Extent { size, align } = if call.name().contains("a_half") {
        layout.extent_of(stored)
    } else {
        Extent { size: layout.size_of(stored), align: stored.bits() / 8 }
    };
    Some((call.index(base, index, size), stored, align))
}

/// The work-items share the copy at once, and `wait_group_events` is a barrier. `stride` is that of the global side.
fn copy(
    call: &mut Call,
    pointers: [Value; 2],
    mut count: Value,
    stride: Option<Value>,
) -> Option<()> {
    // Three lanes are copied as four.
    let lanes = call.signature.params[0].lanes().next_power_of_two();
    let mut ty = number_type(call.element()?.unsigned(), lanes);
    if stride.is_none() && call.is_for_cpu() {
        // Neighbouring work-items then touch neighbouring scalars, which vectorizes to whole loads and stores.
        count = call.binary_imm(BinaryOp::Mul, count, lanes.into());
        ty = ty.element();
    }
    let Extent { size, align } = call.layout().extent_of(ty);
    let (first, step) =
        (work_item::local_linear_id(call), work_item::volume(call, Query::LocalSize));
    call.repeat([first, count, step], &[], |call, index, _| {
        let [to, from] = pointers.map(|pointer| {
            let stride = stride.filter(|_| call.ty(pointer).space() == Some(AddressSpace::Global));
            let index = stride.map_or(index, |stride| call.binary(BinaryOp::Mul, index, stride));
            call.index(pointer, index, size)
        });
        let value = call.load(ty, from, align);
        call.store(to, value, align);
        Values::new()
    });
    Some(())
}
