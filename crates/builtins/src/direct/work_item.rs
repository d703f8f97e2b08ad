//! Where a work-item stands in its launch, and the clocks.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use crate::call::{Call, Lowered};

type PerAxis = fn(u8) -> Query;

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    if call.name().starts_with("clock_read_") {
        let (ticks, ty) = (call.query(Query::Clock, Type::I64), call.result_type());
        return Some(call.cast(Cast::Bitcast, ticks, ty));
    }
    Some(match call.name().strip_prefix("get_")? {
        "global_id" => along_argument(call, Query::GlobalId, 0)?,
        "local_id" => along_argument(call, Query::LocalId, 0)?,
        "group_id" => along_argument(call, Query::GroupId, 0)?,
        "global_offset" => along_argument(call, Query::GlobalOffset, 0)?,
        "global_size" => along_argument(call, Query::GlobalSize, 1)?,
        "local_size" => along_argument(call, Query::LocalSize, 1)?,
        "enqueued_local_size" => along_argument(call, Query::EnqueuedLocalSize, 1)?,
        "num_groups" => along_argument(call, Query::NumGroups, 1)?,
        "work_dim" => call.query(Query::WorkDim, Type::I32),
        "local_linear_id" => local_linear_id(call),
        "global_linear_id" => global_linear_id(call),
        "max_sub_group_size" => call.query(Query::MaxSubGroupSize, Type::I32),
        "sub_group_id" => call.query(Query::SubGroupId, Type::I32),
        "sub_group_local_id" => call.query(Query::SubGroupLocalId, Type::I32),
        "sub_group_size" => sub_group_size(call),
        "num_sub_groups" => count_sub_groups(call, Query::LocalSize),
        "enqueued_num_sub_groups" => count_sub_groups(call, Query::EnqueuedLocalSize),
        _ => return None,
    })
}

pub(super) fn along_all(call: &mut Call, query: PerAxis) -> [Value; 3] {
    let ty = call.layout().size_type();
    [0, 1, 2].map(|axis| call.query(query(axis), ty))
}

/// The answer for the axis that the argument names, or `beyond` if there is no such axis.
fn along_argument(call: &mut Call, query: PerAxis, beyond: i64) -> Option<Value> {
    let ([axis], ty) = (call.operands()?, call.result_type());
    if let Some(axis @ 0..3) = call.function.as_bits(axis) {
        return Some(call.query(query(axis as u8), ty));
    }
    let mut answer = call.int(ty, beyond);
    for (index, value) in (0..).zip(along_all(call, query)) {
        let is_asked = call.compare_imm(Predicate::Eq, axis, index);
        answer = call.select(is_asked, value, answer);
    }
    Some(answer)
}

fn exactly(call: &mut Call, op: BinaryOp, a: Value, b: Value) -> Value {
    let ty = call.ty(a);
    call.flagged(Op::Binary(op), ty, &[a, b], Flags::NSW | Flags::NUW)
}

pub(super) fn linearize(call: &mut Call, ids: [Value; 3], size: PerAxis) -> Value {
    let sizes = along_all(call, size);
    [1, 0].into_iter().fold(ids[2], |outer, axis| {
        let start = exactly(call, Mul, outer, sizes[axis]);
        exactly(call, Add, start, ids[axis])
    })
}

pub(super) fn local_linear_id(call: &mut Call) -> Value {
    let ids = along_all(call, Query::LocalId);
    linearize(call, ids, Query::LocalSize)
}

fn global_linear_id(call: &mut Call) -> Value {
    let (ids, offsets) = (along_all(call, Query::GlobalId), along_all(call, Query::GlobalOffset));
    let ids = [0, 1, 2].map(|axis| call.binary(Sub, ids[axis], offsets[axis]));
    linearize(call, ids, Query::GlobalSize)
}

/// The work-items in a group, as a `size_t`.
pub(super) fn volume(call: &mut Call, size: PerAxis) -> Value {
    let [x, y, z] = along_all(call, size);
    let area = exactly(call, Mul, x, y);
    exactly(call, Mul, area, z)
}

fn narrow_volume(call: &mut Call, size: PerAxis) -> Value {
    let items = volume(call, size);
    call.resize(items, Type::I32, false)
}

pub(super) fn count_sub_groups(call: &mut Call, size: PerAxis) -> Value {
    let (items, each) = (narrow_volume(call, size), call.query(Query::MaxSubGroupSize, Type::I32));
    let last_item = call.binary_imm(Sub, items, 1);
    let last_group = call.binary(UDiv, last_item, each);
    call.binary_imm(Add, last_group, 1)
}

fn sub_group_size(call: &mut Call) -> Value {
    let items = narrow_volume(call, Query::LocalSize);
    let [each, id] =
        [Query::MaxSubGroupSize, Query::SubGroupId].map(|query| call.query(query, Type::I32));
    let before = call.binary(Mul, id, each);
    let left = call.binary(Sub, items, before);
    call.binary(UMin, left, each)
}
