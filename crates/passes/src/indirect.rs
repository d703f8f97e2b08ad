//! Turns function pointers into indices, and calls through them into switches.

use oxcl_ir::*;

use oxcl_analysis::calls::symbols;

/// The pointer to a function becomes its id plus one, so that null stays null. Needs the whole program.
pub fn lower_indirect_calls(module: &mut Module) {
    let mut taken = EntitySet::<FunctionId>::new();
    for function in module.functions.values() {
        taken.extend(function.uses().filter_map(|value| match function.as_const(value) {
            Some(&Const::Function(id)) => Some(id),
            _ => None,
        }));
    }
    let layout = module.layout;
    for initializer in module.globals.values_mut().filter_map(|global| global.initializer.as_mut())
    {
        let Initializer { bytes, pointers } = initializer;
        pointers.retain(|pointer| {
            let Symbol::Function(id) = pointer.target else { return true };
            taken.insert(id);
            let (start, width) = (
                pointer.offset as usize,
                usize::from(layout.pointer_bytes[pointer.space as usize]),
            );
            bytes.resize(bytes.len().max(start + width), 0);
            bytes[start..start + width].copy_from_slice(&index_of(id).to_le_bytes()[..width]);
            false
        });
    }
    let candidates: Vec<(FunctionId, Function)> =
        taken.iter().map(|id| (id, module.functions[id].declaration())).collect();
    for (id, function) in module.functions.iter_mut() {
        let is_indirect = |inst: Value| function[inst].op == Op::CallIndirect;
        if function.insts().any(is_indirect) {
            function.rewrite(|builder, inst| match builder.function[inst].op {
                // A function that reached itself through a pointer would be recursive.
                Op::CallIndirect => switch_call(
                    builder,
                    inst,
                    layout,
                    candidates.iter().filter(|other| other.0 != id),
                ),
                _ => Rewrite::Keep,
            });
        }
        if symbols(function)
            .any(|symbol| matches!(symbol, Symbol::Function(id) if taken.contains(id)))
        {
            crate::globals::replace_constants(function, |builder, value| {
                let &Const::Function(id) = builder.function.as_const(value)? else { return None };
                let index =
                    builder.int(layout.pointer_int(AddressSpace::Private), index_of(id) as i64);
                Some(builder.cast(Cast::IntToPtr, index, builder.ty(value)))
            });
        }
    }
}

fn index_of(id: FunctionId) -> u64 {
    id.index() as u64 + 1
}

fn switch_call<'a>(
    builder: &mut Builder,
    call: Value,
    layout: DataLayout,
    candidates: impl Iterator<Item = &'a (FunctionId, Function)>,
) -> Rewrite {
    let Node { args, ty, .. } = builder.function[call].clone();
    let (pointer, args) = (args[0], &args[1..]);
    if let Some(&Const::Function(callee)) = builder.function.as_const(pointer) {
        return Rewrite::Replace(builder.inst(Op::Call(callee), ty, args));
    }
    let on = builder.cast(Cast::PtrToInt, pointer, layout.pointer_int(AddressSpace::Private));
    let (start, after) = (builder.block, builder.function.add_block());
    let results =
        |value: Value| if ty.is_void() { Values::new() } else { Values::from_slice(&[value]) };
    let (mut cases, mut edges) = (Vec::new(), Vec::new());
    for (id, callee) in candidates {
        let count_fits = args.len() == callee.params.len()
            || callee.is_variadic && args.len() > callee.params.len();
        if count_fits
            && callee.result == ty
            && callee.params.iter().zip(args).all(|(p, &arg)| p.ty == builder.ty(arg))
        {
            builder.block = builder.function.add_block();
            let result = builder.inst(Op::Call(*id), ty, args);
            builder.jump(after, &results(result));
            cases.push(index_of(*id));
            edges.push(builder.block.into());
        }
    }
    let nothing = if ty.is_void() { on } else { builder.undef(ty) };
    edges.push(Edge::new(after, &results(nothing)));
    builder.function[start].terminator = Terminator::Switch { on, cases, edges };
    builder.block = after;
    if ty.is_void() {
        Rewrite::Remove
    } else {
        Rewrite::Replace(builder.function.add_param(after, ty))
    }
}
