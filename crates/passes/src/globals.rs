//! Moves program-scope variables into one block, which kernels reach through a hidden argument.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// The first contents of a program's block of variables.
#[derive(Clone, Debug)]
pub struct GlobalBlock {
    pub extent: Extent,
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// Each is the offset of a pointer, and the offset in the block that it points to.
    pub pointers: Vec<(u64, u64)>,
    /// The name and the bytes of each variable. Code reaches one as `Query::Globals` plus its start.
    pub variables: Vec<(String, std::ops::Range<u64>)>,
}

/// Moves the variables in global memory, and the constants that hold or are held by pointers, so that
/// machine code needs no relocated data. Each version of a kernel has its own copy of the other constants, so those
/// whose addresses may outlast a launch move too. Needs the whole program, without function pointers.
pub fn lower_globals(module: &mut Module) -> GlobalBlock {
    let mut moved = EntitySet::<GlobalId>::new();
    for (id, global) in module.globals.iter() {
        let targets = global.initializer.iter().flat_map(|initializer| &initializer.pointers);
        for pointer in targets {
            if let Symbol::Global(target) = pointer.target {
                moved.extend([id, target]);
            }
        }
        if global.space == AddressSpace::Global {
            moved.insert(id);
        }
    }
    if module.functions.values().any(may_keep_address_of_constant) {
        moved.extend(module.functions.values().flat_map(constants_passed_on));
    }
    let mut block = GlobalBlock {
        extent: Extent { size: 0, align: 1 },
        bytes: Vec::new(),
        pointers: Vec::new(),
        variables: Vec::new(),
    };
    let mut offsets = SecondaryMap::<GlobalId, u64>::new();
    for id in moved.iter() {
        let Extent { size, align } = module.globals[id].extent;
        offsets[id] = block.extent.size.next_multiple_of(align.into());
        block.extent = Extent { size: offsets[id] + size, align: block.extent.align.max(align) };
        block.variables.push((module.globals[id].name.clone(), offsets[id]..block.extent.size));
    }
    for id in moved.iter() {
        let Some(initializer) = module.globals[id].initializer.as_mut().map(std::mem::take) else {
            continue;
        };
        if !initializer.bytes.is_empty() {
            block.bytes.resize(offsets[id] as usize, 0);
            block.bytes.extend(initializer.bytes);
        }
        for pointer in initializer.pointers {
            if let Symbol::Global(target) = pointer.target {
                block.pointers.push((
                    offsets[id] + pointer.offset,
                    offsets[target].wrapping_add_signed(pointer.addend),
                ));
            }
        }
    }
    if !moved.is_empty() {
        let layout = module.layout;
        for function in module.functions.values_mut() {
            replace_constants(function, |builder, value| {
                let &Const::Global(id) = builder.function.as_const(value)? else { return None };
                moved.contains(id).then(|| {
                    let start = builder.query(Query::Globals, Type::ptr(AddressSpace::Global));
                    let offset = builder.int(layout.size_type(), offsets[id] as i64);
                    let address = builder.ptr_add(start, offset);
                    builder.cast(Cast::Space, address, builder.ty(value))
                })
            });
        }
    }
    block
}

fn may_keep_address_of_constant(function: &Function) -> bool {
    function.insts().map(|inst| &function[inst]).any(|node| {
        let space = |index: usize| function.ty(node.args[index]).space();
        matches!(node.op, Op::Store { .. })
            && matches!(space(0), Some(AddressSpace::Global | AddressSpace::Generic))
            && space(1) == Some(AddressSpace::Constant)
    })
}

/// The constants whose addresses are put to some other use than reading them on the spot.
fn constants_passed_on(function: &Function) -> impl Iterator<Item = GlobalId> {
    let nodes = function.insts().map(|inst| &function[inst]).filter(|node| {
        !matches!(node.op, Op::Load { .. } | Op::MemCopy { .. } | Op::PtrAdd | Op::Builtin(_))
    });
    let passed = function.blocks.values().flat_map(|block| block.terminator.uses());
    nodes.flat_map(|node| node.args.iter().copied()).chain(passed).filter_map(|mut pointer| {
        while function[pointer].op == Op::PtrAdd {
            pointer = function[pointer].args[0];
        }
        let &Const::Global(id) = function.as_const(pointer)? else { return None };
        (function.ty(pointer).space() == Some(AddressSpace::Constant)).then_some(id)
    })
}

/// Offers each constant in use to `replace`, which may compute another value at the function's start.
pub fn replace_constants(
    function: &mut Function,
    mut replace: impl FnMut(&mut Builder, Value) -> Option<Value>,
) {
    if !function.is_defined() {
        return;
    }
    let mut used = EntitySet::new();
    used.extend(function.uses().filter(|&value| function.as_const(value).is_some()));
    let entry = function.entry();
    let body = std::mem::take(&mut function[entry].insts);
    let mut builder = Builder::new(function, entry);
    let replaced: FxHashMap<Value, Value> =
        used.iter().filter_map(|value| Some((value, replace(&mut builder, value)?))).collect();
    let prologue = std::mem::replace(&mut function[entry].insts, body);
    function.map_uses(|value| replaced.get(&value).copied().unwrap_or(value));
    function[entry].insts.splice(0..0, prologue);
}
