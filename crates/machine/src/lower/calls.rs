//! Leaves calls only scalars to pass, as C would.
//!
//! Vectors and 128-bit integers lie in a frame of the caller's, whose address is the last argument. Such a result comes
//! back at its start.

use oxcl_ir::*;

const FRAME: Type = Type::ptr(AddressSpace::Private);

fn is_in_frame(ty: Type) -> bool {
    ty.is_vector() || ty.scalar == Scalar::I128
}

/// The place of the next value in a frame.
fn place(out: &mut Builder, frame: Value, used: &mut u64, ty: Type) -> Value {
    let layout = DataLayout::default();
    let start = std::mem::replace(used, *used + layout.extent_of(ty.in_memory()).size);
    out.offset(layout, frame, start as i64)
}

pub fn pass_vectors_in_memory(function: &mut Function) {
    if is_in_frame(function.result) || function.params.iter().any(|param| is_in_frame(param.ty)) {
        receive(function);
    }
    let has_frame = |function: &Function, node: &Node| {
        matches!(node.op, Op::Call(_))
            && (is_in_frame(node.ty) || node.args.iter().any(|&arg| is_in_frame(function.ty(arg))))
    };
    if !function.insts().any(|inst| has_frame(function, &function[inst])) {
        return;
    }
    let (slot, mut size) = (function.slots.next_key(), 0);
    let frame = function.add_slot("", Extent { size, align: 64 });
    function.rewrite(|out, inst| {
        let node = out.function[inst].clone();
        if !has_frame(out.function, &node) {
            return Rewrite::Keep;
        }
        let (mut args, mut used) = (Values::new(), 0);
        for &arg in &node.args {
            if is_in_frame(out.ty(arg)) {
                let pointer = place(out, frame, &mut used, out.ty(arg));
                out.spill(pointer, arg);
            } else {
                args.push(arg);
            }
        }
        args.push(frame);
        size = used.max(size).max(DataLayout::default().extent_of(node.ty.in_memory()).size);
        if !is_in_frame(node.ty) {
            return Rewrite::Replace(out.inst(node.op, node.ty, &args));
        }
        out.inst(node.op, Type::VOID, &args);
        Rewrite::Replace(out.reload(node.ty, frame))
    });
    function.slots[slot].extent.size = size;
}

fn receive(function: &mut Function) {
    let entry = function.entry();
    let params = std::mem::take(&mut function[entry].params);
    let body = std::mem::take(&mut function[entry].insts);
    let (in_frame, kept): (Vec<_>, _) =
        params.into_iter().partition(|&it| is_in_frame(function.ty(it)));
    function[entry].params = kept;
    let frame = function.add_param(entry, FRAME);
    let (out, mut used) = (&mut Builder::new(function, entry), 0);
    let mut loaded = SecondaryMap::new();
    for param in in_frame {
        let pointer = place(out, frame, &mut used, out.ty(param));
        loaded[param] = Some(out.reload(out.ty(param), pointer));
    }
    function[entry].insts.extend(body);
    function.map_uses(|value| loaded[value].unwrap_or(value));
    if is_in_frame(function.result) {
        function.result = Type::VOID;
        for block in function.blocks.keys() {
            if let Terminator::Return(Some(result)) = function[block].terminator {
                let out = &mut Builder::new(function, block);
                out.spill(frame, result);
                out.ret(None);
            }
        }
    }
}
