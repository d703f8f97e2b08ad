//! Gives each lane its own copy of the private variables that stay in memory.
//!
//! Where it can, it interleaves the copies element by element, so that lanes which use the same index touch
//! one vector. Pointers into such a variable count in rows of elements, and each access adds its lane.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::alias::{Root, Roots};
use oxcl_analysis::escape::Uses;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::queries::{self, Answers};
use crate::scratch::Scratch;
use crate::tile::Tiling;

/// Of a kernel, whose variables go to scratch.
pub fn place(item: &mut Function, tiling: &Tiling, scratch: &mut Scratch) {
    copy_written_arguments(item, scratch);
    // Across a barrier, every tile keeps its copies.
    let has_barrier = item.insts().any(|inst| item[inst].op.suspends());
    let answers = Answers::new(item, tiling, false);
    copy_for_lanes(item, tiling, scratch.layout, |builder, Extent { size, align }| {
        let tiles = if has_barrier { tiling.most_tiles().into() } else { 1 };
        let address = Scratch::address(builder.function, scratch.add(size * tiles, align));
        if !has_barrier {
            return address;
        }
        let tile = answers.tile(builder);
        let offset = builder.binary_imm(BinaryOp::Mul, tile, size as i64);
        builder.ptr_add(address, offset)
    });
}

/// `allocate` gives the memory for one tile's copies of a variable.
pub fn copy_for_lanes(
    item: &mut Function,
    tiling: &Tiling,
    layout: DataLayout,
    mut allocate: impl FnMut(&mut Builder, Extent) -> Value,
) {
    if item.slots.is_empty() {
        return;
    }
    let roots = Roots::new(item, &cfg::reverse_postorder(item), false);
    let elements = if tiling.splits_vectors() {
        element_sizes(item, &roots, layout)
    } else {
        FxHashMap::default()
    };
    interleave(item, &roots, &elements, tiling, layout);
    oxcl_passes::replace_constants(item, |builder, value| {
        let &Const::Slot(slot) = builder.function.as_const(value)? else { return None };
        let Extent { size, align } = builder.function.slots[slot].extent;
        let size = size.next_multiple_of(align.into());
        let address = allocate(builder, Extent { size: size * u64::from(tiling.width()), align });
        if elements.contains_key(&value) {
            return Some(address);
        }
        let lane = queries::lane(builder, tiling);
        let offset = builder.binary_imm(BinaryOp::Mul, lane, size as i64);
        Some(builder.ptr_add(address, offset))
    });
}

/// All work-items share the argument block, so one that changes a struct argument needs a copy.
fn copy_written_arguments(item: &mut Function, scratch: &Scratch) {
    if item.params.iter().all(|param| param.aggregate.is_none()) {
        return;
    }
    let roots = Roots::new(item, &cfg::reverse_postorder(item), true);
    let uses = Uses::new(item, &roots);
    let entry = item.entry();
    for index in 0..item.params.len() {
        let (Some(extent), argument) = (item.params[index].aggregate, item.arguments()[index])
        else {
            continue;
        };
        if uses.escaped.contains(argument)
            || uses
                .accesses
                .iter()
                .any(|&(root, inst)| root == argument && !item[inst].op.is_load())
        {
            oxcl_passes::Transformation::ArgumentCopy.fired();
            // The copy is written, so a load that may reach it can no longer claim that nothing is.
            let place = roots.place(item, argument);
            for inst in item.insts().filter(|&inst| item[inst].op.is_load()).collect::<Vec<_>>() {
                if roots.may_alias(item, place, roots.place(item, item[inst].args[0])) {
                    item[inst].flags -= Flags::INVARIANT;
                }
            }
            let slot = item.add_slot("", extent);
            item.map_uses(|value| if value == argument { slot } else { value });
            let size = item.constant(Type::I64, Const::Bits(extent.size));
            let copy = item.nodes.push(Node::new(
                Op::MemCopy { align: extent.align },
                Type::VOID,
                &[slot, argument, size],
            ));
            item[entry].insts.insert(0, copy);
        }
    }
    oxcl_passes::expand_copies_to_loops(item, scratch.layout);
}

/// The slots that can be interleaved, each with the size of its widest element.
fn element_sizes(item: &Function, roots: &Roots, layout: DataLayout) -> FxHashMap<Value, u64> {
    let Uses { accesses, mut escaped } = Uses::new(item, roots);
    let mut elements = FxHashMap::default();
    for (root, inst) in accesses {
        let (Some(&Const::Slot(slot)), Op::Load { align } | Op::Store { align }) =
            (item.as_const(root), &item[inst].op)
        else {
            continue;
        };
        let size = accessed_type(item, &item[inst]).map_or(0, |ty| layout.size_of(ty.element()));
        if size > item.slots[slot].extent.align.min(*align).into() {
            escaped.insert(root);
        }
        let unit: &mut u64 = elements.entry(root).or_default();
        *unit = size.max(*unit);
    }
    elements.retain(|&root, _| !escaped.contains(root));
    elements
}

fn interleave(
    item: &mut Function,
    roots: &Roots,
    elements: &FxHashMap<Value, u64>,
    tiling: &Tiling,
    layout: DataLayout,
) {
    let width = i64::from(tiling.width());
    item.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        let (Op::PtrAdd | Op::Load { .. } | Op::Store { .. }) = node.op else {
            return Rewrite::Keep;
        };
        let Root::Object(root) = roots.get(builder.function, node.args[0]) else {
            return Rewrite::Keep;
        };
        let Some(unit) = elements.get(&root).map(|&unit| unit as i64) else { return Rewrite::Keep };
        let Some(ty) = accessed_type(builder.function, &node) else {
            builder.function[inst].args[1] = builder.binary_imm(BinaryOp::Mul, node.args[1], width);
            return Rewrite::Keep;
        };
        oxcl_passes::Transformation::ArrayInterleaving.fired();
        let size = layout.size_of(ty.element()) as i64;
        let element = |index: u16| {
            let row = builder.offset(layout, node.args[0], i64::from(index) * size * width);
            let lane = queries::lane(builder, tiling);
            let mut within = builder.binary_imm(BinaryOp::Mul, lane, unit);
            if size < unit {
                // The bytes into the element were scaled like the elements before it, which is undone here.
                let [at, start] =
                    [row, root].map(|pointer| builder.cast(Cast::PtrToInt, pointer, Type::I64));
                let scaled = builder.binary(BinaryOp::Sub, at, start);
                let scaled = builder.binary_imm(BinaryOp::And, scaled, (unit - 1) * width);
                let bytes = builder.binary_imm(BinaryOp::LShr, scaled, width.ilog2().into());
                let back = builder.binary(BinaryOp::Sub, bytes, scaled);
                within = builder.binary(BinaryOp::Add, back, within);
            }
            let pointer = builder.ptr_add(row, within);
            if node.op.is_load() {
                return builder.load(ty.element(), pointer, size as u32);
            }
            let value = builder.extract(node.args[1], index);
            builder.store(pointer, value, size as u32)
        };
        let elements: Values = (0..ty.lanes).map(element).collect();
        if node.op.is_load() { Rewrite::Replace(builder.build(&elements)) } else { Rewrite::Remove }
    });
}
