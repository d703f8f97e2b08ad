//! Loads, stores, atomics and fences.

use oxcl_ir::{AtomicOp, Flags, Node, Ordering, Scope};

use crate::text::{Body, Kind, Ty, Val};

fn volatile(flags: Flags) -> &'static str {
    if flags.contains(Flags::VOLATILE) { "volatile " } else { "" }
}

fn aligned(body: &Body, pointer: Val, align: u32) -> String {
    let align = body.unit.backend.alignment(align);
    format!("{} align {align} {}", pointer.ty, pointer.bare())
}

pub fn load(body: &mut Body, ty: Ty, pointer: Val, align: u32, flags: Flags) -> Val {
    let align = body.unit.backend.alignment(align);
    let hint = if flags.contains(Flags::INVARIANT) { ", !invariant.load !{}" } else { "" };
    body.inst(ty, format_args!("load {}{ty}, {pointer}, align {align}{hint}", volatile(flags)))
}

pub fn store(body: &mut Body, pointer: Val, value: Val, align: u32, flags: Flags) -> Val {
    // The address of a streaming store has been tested.
    let (hint, align) = match flags.contains(Flags::STREAMING) {
        true => (", !nontemporal !{i32 1}", align),
        false => ("", body.unit.backend.alignment(align)),
    };
    body.effect(format_args!("store {}{value}, {pointer}, align {align}{hint}", volatile(flags)))
}

/// Lanes that are off read as zero, which also breaks the dependency on the register's last value.
pub fn masked_load(body: &mut Body, ty: Ty, pointer: Val, mask: Val, align: u32) -> Val {
    body.inst(
        ty,
        format_args!(
            "call {ty} @llvm.masked.load({}, {mask}, {})",
            aligned(body, pointer, align),
            ty.constant(0)
        ),
    )
}

pub fn masked_store(body: &mut Body, pointer: Val, value: Val, mask: Val, align: u32) -> Val {
    body.effect(format_args!(
        "call void @llvm.masked.store({value}, {}, {mask})",
        aligned(body, pointer, align)
    ))
}

pub fn gather(body: &mut Body, ty: Ty, pointers: Val, mask: Val) -> Val {
    body.inst(
        ty,
        format_args!(
            "call {ty} @llvm.masked.gather({}, {mask}, {})",
            aligned(body, pointers, 1),
            ty.constant(0)
        ),
    )
}

pub fn scatter(body: &mut Body, pointers: Val, value: Val, mask: Val) -> Val {
    body.effect(format_args!(
        "call void @llvm.masked.scatter({value}, {}, {mask})",
        aligned(body, pointers, 1)
    ))
}

pub fn copy(body: &mut Body, [target, source, bytes]: [Val; 3], align: u32, flags: Flags) -> Val {
    let (target, source, is_volatile) = (
        aligned(body, target, align),
        aligned(body, source, align),
        flags.contains(Flags::VOLATILE),
    );
    body.effect(format_args!(
        "call void @llvm.memcpy({target}, {source}, {bytes}, i1 {is_volatile})"
    ))
}

pub fn set(body: &mut Body, [target, byte, bytes]: [Val; 3], align: u32, flags: Flags) -> Val {
    let (target, is_volatile) = (aligned(body, target, align), flags.contains(Flags::VOLATILE));
    body.effect(format_args!("call void @llvm.memset({target}, {byte}, {bytes}, i1 {is_volatile})"))
}

/// LLVM's word for the part of `ordering` that applies to an access which reads, writes or does both.
fn ordering_word(ordering: Ordering, reads: bool, writes: bool) -> &'static str {
    let acquires = reads && matches!(ordering, Ordering::Acquire | Ordering::AcqRel);
    let releases = writes && matches!(ordering, Ordering::Release | Ordering::AcqRel);
    match (acquires, releases) {
        _ if ordering == Ordering::SeqCst => "seq_cst",
        (true, true) => "acq_rel",
        (true, false) => "acquire",
        (false, true) => "release",
        (false, false) => "monotonic",
    }
}

fn sync_scope(body: &Body, scope: Scope) -> String {
    format!("syncscope(\"{}\")", body.unit.backend.sync_scope(scope))
}

pub fn atomic(
    body: &mut Body,
    node: &Node,
    (op, ordering, scope): (AtomicOp, Ordering, Scope),
    args: &[Val],
) -> Val {
    let (pointer, scope, volatile) = (args[0], sync_scope(body, scope), volatile(node.flags));
    let ty = args.get(1).map_or(body.ty(node.ty), |value| value.ty);
    let align = if let Kind::Ptr(_) = ty.kind { 8 } else { ty.bits() / 8 * u32::from(ty.lanes) };
    let order = ordering_word(ordering, op != AtomicOp::Store, op != AtomicOp::Load);
    let tail = format_args!("{scope} {order}, align {align}");
    let operation = match op {
        AtomicOp::Load => {
            return body.inst(ty, format_args!("load atomic {volatile}{ty}, {pointer} {tail}"));
        }
        AtomicOp::Store => {
            return body
                .effect(format_args!("store atomic {volatile}{}, {pointer} {tail}", args[1]));
        }
        AtomicOp::CompareExchange => {
            let (expected, desired, on_failure) =
                (args[1], args[2], ordering_word(ordering, true, false));
            let operands = format_args!("{volatile}{pointer}, {expected}, {desired}");
            let pair = body.inst(
                ty,
                format_args!("cmpxchg {operands} {scope} {order} {on_failure}, align {align}"),
            );
            return body.inst(ty, format_args!("extractvalue {{{ty}, i1}} {}, 0", pair.bare()));
        }
        AtomicOp::Exchange => "xchg".into(),
        AtomicOp::SMin => "min".into(),
        AtomicOp::SMax => "max".into(),
        _ => op.to_string(),
    };
    body.inst(ty, format_args!("atomicrmw {volatile}{operation} {pointer}, {} {tail}", args[1]))
}

pub fn fence(body: &mut Body, ordering: Ordering, scope: Scope) -> Val {
    if ordering == Ordering::Relaxed {
        return Val::VOID;
    }
    let scope = sync_scope(body, scope);
    body.effect(format_args!("fence {scope} {}", ordering_word(ordering, true, true)))
}
