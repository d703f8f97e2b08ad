//! Moves a kernel's local variables into the dynamic shared memory, where they cannot stay static.

use std::cmp::Reverse;

use oxcl_ir::{
    AddressSpace, Cast, Const, Extent, Function, FunctionId, Global, GlobalId, Linkage, Module, Op,
    Type,
};
use oxcl_ptx::{DYNAMIC_LOCAL_ALIGN, POINTER_ALIGN};
use rustc_hash::FxHashMap;

const LOCAL: Type = Type::ptr(AddressSpace::Local);
/// The most that PTX can declare.
const STATIC_LIMIT: u64 = 48 << 10;

/// Gives the bytes of dynamic shared memory that the code uses.
pub fn place(module: &mut Module, kernel: FunctionId) -> u64 {
    let function = &module.functions[kernel];
    let variable = |function: &Function, value| match function.as_const(value) {
        Some(&Const::Global(id)) if function.ty(value) == LOCAL => Some(id),
        _ => None,
    };
    let mut variables: Vec<GlobalId> =
        function.uses().filter_map(|value| variable(function, value)).collect();
    variables.sort_by_key(|&id| (Reverse(module.globals[id].extent.align), id));
    variables.dedup();

    // Shared memory starts at address 0, which no object may have if the code can tell.
    let needs_null = module.functions.values().any(sees_null);
    let mut end = if needs_null { POINTER_ALIGN } else { 0 };
    let mut offsets = FxHashMap::default();
    for id in variables {
        let extent = module.globals[id].extent;
        let offset = end.next_multiple_of(extent.align.into());
        offsets.insert(id, offset);
        end = offset + extent.size;
    }
    if !needs_null && end <= STATIC_LIMIT {
        for id in offsets.into_keys() {
            // This lets neighbouring words be read at once, if there is room for the padding.
            let extent = &mut module.globals[id].extent;
            if extent.size.is_multiple_of(POINTER_ALIGN) {
                extent.align = extent.align.max(POINTER_ALIGN as u32);
            }
        }
        return 0;
    }
    let layout = module.layout;
    let dynamic = module.globals.push(Global {
        name: format!("{}.dynamic", module.functions[kernel].name),
        linkage: Linkage::External,
        space: AddressSpace::Local,
        extent: Extent { size: end, align: DYNAMIC_LOCAL_ALIGN as u32 },
        initializer: None,
    });
    oxcl_passes::replace_constants(&mut module.functions[kernel], |builder, value| {
        let offset = offsets[&variable(builder.function, value)?];
        let start = builder.function.constant(LOCAL, Const::Global(dynamic));
        Some(builder.offset(layout, start, offset as i64))
    });
    end
}

/// Whether it may compare a local pointer with null, as a change of address space does too.
fn sees_null(function: &Function) -> bool {
    function.insts().any(|inst| {
        let node = &function[inst];
        let has_local = node.ty == LOCAL || node.args.iter().any(|&arg| function.ty(arg) == LOCAL);
        match node.op {
            Op::Cast(Cast::Space | Cast::PtrToInt) => has_local,
            Op::Compare(_) => {
                has_local && node.args.iter().any(|&arg| super::is_null(function, arg))
            }
            _ => false,
        }
    })
}
