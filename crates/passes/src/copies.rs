//! Turns block copies and fills into loads and stores.

use std::collections::BTreeMap;

use oxcl_ir::*;

use crate::promote::SlotPointers;
use oxcl_analysis::addresses::accessed_type;

/// The most pieces that one copy is cut into.
const MAX_PIECES: u64 = 128;

/// A copy or fill: its alignment and, if constant, its size.
fn block_operation(function: &Function, inst: Value) -> Option<(u64, Option<u64>)> {
    let node = &function[inst];
    let (Op::MemCopy { align } | Op::MemSet { align }) = node.op else { return None };
    Some((align.into(), function.as_bits(node.args[2])))
}

/// Moves one piece of the copy or fill `node`, `offset` bytes in.
fn move_piece(
    builder: &mut Builder,
    layout: DataLayout,
    node: &Node,
    ty: Type,
    offset: Value,
    align: u32,
) {
    let at = |builder: &mut Builder, pointer: Value| {
        let space = builder.ty(pointer).space().unwrap_or(AddressSpace::Generic);
        let offset = builder.resize(offset, layout.pointer_int(space), false);
        builder.ptr_add(pointer, offset)
    };
    let value = if matches!(node.op, Op::MemCopy { .. }) {
        let source = at(builder, node.args[1]);
        builder.flagged(Op::Load { align }, ty, &[source], node.flags)
    } else {
        let lane = Type::int(layout.size_of(ty.element()) as u32 * 8);
        let byte = builder.resize(node.args[1], lane, false);
        let spread = builder.binary_imm(BinaryOp::Mul, byte, 0x0101_0101_0101_0101);
        let spread = crate::promote::reinterpret(builder, layout, spread, ty.element());
        builder.splat(spread, ty.lanes)
    };
    let target = at(builder, node.args[0]);
    builder.flagged(Op::Store { align }, Type::VOID, &[target, value], node.flags);
}

/// Expands the short ones, in the types that their slots are otherwise used with, so that those can
/// be promoted. Says whether there were any.
pub(crate) fn expand_small(function: &mut Function, layout: DataLayout) -> bool {
    let is_small = |function: &Function, inst| {
        let (align, size) = block_operation(function, inst)?;
        size.filter(|&size| size <= MAX_PIECES * align.min(4)).map(|size| (align, size))
    };
    if !function.insts().any(|inst| is_small(function, inst).is_some()) {
        return false;
    }
    crate::Transformation::CopyExpansion.fired();
    let pointers = SlotPointers::new(function, &cfg::reverse_postorder(function));
    let mut types = BTreeMap::<(Slot, i64), Type>::new();
    for inst in function.insts() {
        if let Some(ty) = accessed_type(function, &function[inst]).filter(|ty| ty.bits() <= 64) {
            types.extend(pointers.get(function, function[inst].args[0]).map(|place| (place, ty)));
        }
    }
    function.rewrite(|builder, inst| {
        let Some((align, size)) = is_small(builder.function, inst) else { return Rewrite::Keep };
        let node = builder.function[inst].clone();
        let sides: Vec<(Slot, i64)> =
            node.args[..2].iter().filter_map(|&arg| pointers.get(builder.function, arg)).collect();
        // What may yet be promoted is better not made of pairs.
        let may_be_private = |&arg: &Value| {
            matches!(builder.ty(arg).space(), Some(AddressSpace::Private | AddressSpace::Generic))
        };
        let widest = if node.args[..2].iter().any(may_be_private) { 4 } else { 8 };
        let mut offset = 0;
        while offset < size {
            let places =
                sides.iter().map(|&(slot, start)| (slot, start.wrapping_add(offset as i64)));
            let align = 1 << (align | offset).trailing_zeros();
            let used = places.clone().find_map(|place| types.get(&place).copied());
            let plain = Type::int(8 * align.min(widest).min(1 << (size - offset).ilog2()) as u32);
            let ty = used.filter(|&ty| layout.size_of(ty) <= size - offset).unwrap_or(plain);
            if used.is_some() {
                places.for_each(|place| _ = types.entry(place).or_insert(ty));
            }
            let bytes = builder.int(Type::I64, offset as i64);
            move_piece(builder, layout, &node, ty, bytes, align as u32);
            offset += layout.size_of(ty);
        }
        Rewrite::Remove
    });
    true
}

/// Expands every one that is left into a loop.
pub fn expand_copies_to_loops(function: &mut Function, layout: DataLayout) {
    function.rewrite(|builder, inst| {
        let Some((align, size)) = block_operation(builder.function, inst) else {
            return Rewrite::Keep;
        };
        let node = builder.function[inst].clone();
        let step = 1 << (align | size.unwrap_or(1) | 4).trailing_zeros();
        let end = builder.resize(node.args[2], Type::I64, false);
        let [header, body, after] = [(); 3].map(|()| builder.function.add_block());
        let zero = builder.int(Type::I64, 0);
        builder.jump(header, &[zero]);
        builder.block = header;
        let offset = builder.function.add_param(header, Type::I64);
        let more = builder.compare(Predicate::ULt, offset, end);
        builder.branch(more, body, after);
        builder.block = body;
        move_piece(builder, layout, &node, Type::int(step * 8), offset, step);
        let next = builder.binary_imm(BinaryOp::Add, offset, step.into());
        builder.jump(header, &[next]);
        builder.block = after;
        Rewrite::Remove
    });
}
