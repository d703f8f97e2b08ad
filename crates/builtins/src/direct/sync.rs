//! Barriers and fences. An order, scope or set of flags that is not a constant is taken as the strongest.

use oxcl_ir::*;
use oxcl_target::Capability;

use crate::call::{Call, Lowered};

pub(super) fn lower(call: &mut Call) -> Option<Lowered> {
    let op = match (call.name(), call.args) {
        ("barrier" | "work_group_barrier", _) => barrier_among(call, Scope::WorkGroup)?,
        ("sub_group_barrier", _) => barrier_among(call, Scope::SubGroup)?,
        ("wait_group_events", _) => return Some(barrier(call, Fenced::LOCAL | Fenced::GLOBAL)),
        ("mem_fence" | "read_mem_fence" | "write_mem_fence", &[flags]) => {
            // Programs from before scopes use these to publish data to other groups.
            let fenced = fenced(call, flags);
            let scope =
                if fenced.contains(Fenced::GLOBAL) { Scope::Device } else { Scope::WorkGroup };
            Op::Fence(Ordering::AcqRel, scope, fenced)
        }
        ("atomic_work_item_fence", &[flags, order, visible]) => match ordering(call, order) {
            Ordering::Relaxed => return Some(call.nothing()),
            order => Op::Fence(order, scope(call, visible), fenced(call, flags)),
        },
        _ => return None,
    };
    Some(call.inst(op, Type::VOID, &[]))
}

pub(super) fn barrier(call: &mut Call, fenced: Fenced) -> Value {
    call.inst(
        Op::Barrier { among: Scope::WorkGroup, visible: Scope::WorkGroup, fenced },
        Type::VOID,
        &[],
    )
}

fn barrier_among(call: &Call, among: Scope) -> Option<Op> {
    let visible = call.args.get(1).map_or(among, |&visible| scope(call, visible));
    Some(Op::Barrier { among, visible, fenced: fenced(call, *call.args.first()?) })
}

fn fenced(call: &Call, flags: Value) -> Fenced {
    call.function
        .as_bits(flags)
        .map_or(Fenced::all(), |bits| Fenced::from_bits_truncate(bits as u8))
}

pub(super) fn ordering(call: &Call, order: Value) -> Ordering {
    match call.function.as_bits(order) {
        Some(0) => Ordering::Relaxed,
        Some(2) => Ordering::Acquire,
        Some(3) => Ordering::Release,
        Some(4) => Ordering::AcqRel,
        _ => Ordering::SeqCst,
    }
}

pub(super) fn scope(call: &Call, scope: Value) -> Scope {
    match call.function.as_bits(scope) {
        Some(0) => Scope::WorkItem,
        Some(1) => Scope::WorkGroup,
        Some(2) => Scope::Device,
        Some(4) => Scope::SubGroup,
        _ if call.target.has(Capability::CAtomicScopeAllDevices) => Scope::System,
        _ => Scope::Device,
    }
}
