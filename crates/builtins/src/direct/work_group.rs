//! The work-group collectives: each sub-group combines its own values, and the sub-groups meet in local memory.
//!
//! A barrier parts each collective from the next, which uses the same memory.

use oxcl_ir::*;
use oxcl_target::{Family, Target};

use super::combine::{Combiner, Span};
use super::{sub_group, sync, work_item};
use crate::call::{Call, Lowered};

/// The size and alignment of the widest value.
const CELL: u32 = 8;

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let name = call.name().strip_prefix("work_group_")?;
    let (&x, ids) = call.args.split_first()?;
    // On the CPU it comes first, and so also puts sub-groups that have yielded back in order.
    if call.is_for_cpu() {
        sync::barrier(call, Fenced::LOCAL);
    }
    let result = if name == "broadcast" {
        broadcast(call, x, ids)
    } else {
        let (span, combiner) = Combiner::parse(call, name)?;
        let x = combiner.enter(call, x);
        let subtotal = sub_group::reduce(call, combiner, x);
        let gather = if call.is_for_cpu() { gather_in_turn } else { gather_at_once };
        let mut result = gather(call, combiner, span, subtotal);
        if span != Span::All {
            let within = sub_group::scan(call, combiner, span, x);
            result = call.binary(combiner.op, result, within);
        }
        combiner.leave(call, result)
    };
    if !call.is_for_cpu() {
        sync::barrier(call, Fenced::LOCAL);
    }
    Some(result)
}

/// The local memory that a kernel's collectives share: a cell for each sub-group, or on the CPU just one.
pub fn collective_scratch(target: &Target) -> Extent {
    let limits = target.limits;
    let is_cpu = target.family() == Family::Cpu;
    let count = if is_cpu { 1 } else { limits.work_group_size / limits.sub_group_size.max(1) };
    Extent { size: (count * CELL).into(), align: CELL }
}

fn cells(call: &mut Call) -> Value {
    let global = call.intern_global(Global {
        name: "__oxcl.collective".into(),
        linkage: Linkage::Internal,
        space: AddressSpace::Local,
        extent: collective_scratch(call.target),
        initializer: Some(Initializer::default()),
    });
    call.function.constant(Type::ptr(AddressSpace::Local), Const::Global(global))
}

fn store_if(call: &mut Call, condition: Value, cell: Value, value: Value) {
    call.when(condition, |builder| {
        builder.store(cell, value, CELL);
    });
}

fn broadcast(call: &mut Call, x: Value, ids: &[Value]) -> Value {
    let own_ids = work_item::along_all(call, Query::LocalId);
    let zero = call.int_like(own_ids[0], 0);
    let ids = [0, 1, 2].map(|axis| ids.get(axis).copied().unwrap_or(zero));
    let [own, source] = [own_ids, ids].map(|ids| work_item::linearize(call, ids, Query::LocalSize));
    let (is_source, cell, ty) = (call.compare(Predicate::Eq, own, source), cells(call), call.ty(x));
    store_if(call, is_source, cell, x);
    sync::barrier(call, Fenced::LOCAL);
    call.load(ty, cell, CELL)
}

fn store_once_per_sub_group(call: &mut Call, cell: Value, value: Value) {
    let lane = call.query(Query::SubGroupLocalId, Type::I32);
    let is_first = call.compare_imm(Predicate::Eq, lane, 0);
    store_if(call, is_first, cell, value);
}

/// Combines the subtotals of all sub-groups or, for a scan, of those before this one.
fn gather_at_once(call: &mut Call, combiner: Combiner, span: Span, subtotal: Value) -> Value {
    let (cells, id, ty) =
        (cells(call), call.query(Query::SubGroupId, Type::I32), call.ty(subtotal));
    let own_cell = call.index(cells, id, CELL.into());
    store_once_per_sub_group(call, own_cell, subtotal);
    sync::barrier(call, Fenced::LOCAL);
    let end =
        if span == Span::All { work_item::count_sub_groups(call, Query::LocalSize) } else { id };
    let (steps, identity) =
        ([call.zero(Type::I32), end, call.int(Type::I32, 1)], combiner.identity(call));
    call.repeat(steps, &[identity], |call, index, so_far| {
        let cell = call.index(cells, index, CELL.into());
        let subtotal = call.load(ty, cell, CELL);
        Values::from_slice(&[call.binary(combiner.op, so_far[0], subtotal)])
    })[0]
}

/// Does the same with a running total, since on the CPU the sub-groups run one after another, in order.
fn gather_in_turn(call: &mut Call, combiner: Combiner, span: Span, subtotal: Value) -> Value {
    let (cell, id, ty) = (cells(call), call.query(Query::SubGroupId, Type::I32), call.ty(subtotal));
    let (is_first, identity) = (call.compare_imm(Predicate::Eq, id, 0), combiner.identity(call));
    let stored = call.load(ty, cell, CELL);
    let before = call.select(is_first, identity, stored);
    let total = call.binary(combiner.op, before, subtotal);
    // All lanes have loaded the cell before one of them changes it.
    let (among, visible) = (Scope::SubGroup, Scope::SubGroup);
    call.inst(Op::Barrier { among, visible, fenced: Fenced::LOCAL }, Type::VOID, &[]);
    store_once_per_sub_group(call, cell, total);
    if span != Span::All {
        return before;
    }
    sync::barrier(call, Fenced::LOCAL);
    call.load(ty, cell, CELL)
}
