//! Gives generic pointers back their address space where it is always the same.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

const GENERIC: Type = Type::ptr(AddressSpace::Generic);

/// Builds a named twin of each such pointer and lets accesses use it; the generic one stays for its
/// other users. Says whether any access changed.
pub(crate) fn infer(function: &mut Function, layout: DataLayout) -> bool {
    if !function.insts().any(|inst| function.ty(inst) == GENERIC) {
        return false;
    }
    let order = cfg::prune(function);
    let mut spaces = solve(function, &order);
    spaces.retain(|_, space| *space != AddressSpace::Generic);
    let gains = |node: &Node, index: usize| {
        spaces.get(&node.args[index]).is_some_and(|&space| match node.op {
            Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) | Op::MemSet { .. } => index == 0,
            Op::MemCopy { .. } => index < 2,
            Op::InSpace(_) => true,
            Op::Cast(Cast::Space) => node.ty == Type::ptr(space),
            _ => false,
        })
    };
    if !function
        .insts()
        .any(|inst| (0..function[inst].args.len()).any(|index| gains(&function[inst], index)))
    {
        return false;
    }

    crate::Transformation::SpaceInference.fired();
    let mut twins = FxHashMap::<Value, Value>::default();
    let mut twinned = SecondaryMap::<Block, Vec<(usize, Type)>>::new();
    for &block in &order[1..] {
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            if let Some(&space) = spaces.get(&param) {
                twins.insert(param, function.add_param(block, Type::ptr(space)));
                twinned[block].push((index, Type::ptr(space)));
            }
        }
    }
    // What has no twin is null, undefined, or made from one of those.
    let twin =
        |twins: &FxHashMap<Value, Value>, function: &mut Function, value: Value, ty: Type| {
            twins.get(&value).copied().unwrap_or_else(|| function.constant(ty, Const::Null))
        };
    function.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        if let Some(&space) = spaces.get(&inst) {
            let ty = Type::ptr(space);
            let mut arg = |index: usize| twin(&twins, builder.function, node.args[index], ty);
            let named = match node.op {
                Op::PtrAdd => {
                    let base = arg(0);
                    let bytes = builder.resize(node.args[1], layout.pointer_int(space), true);
                    builder.ptr_add(base, bytes)
                }
                Op::Select => {
                    let (a, b) = (arg(1), arg(2));
                    builder.select(node.args[0], a, b)
                }
                _ => node.args[0],
            };
            twins.insert(inst, named);
        }
        for index in (0..node.args.len()).filter(|&index| gains(&node, index)) {
            if let Op::InSpace(space) = node.op {
                return Rewrite::Replace(builder.bool(spaces[&node.args[0]] == space));
            }
            if node.op == Op::Cast(Cast::Space) {
                return Rewrite::Replace(twins[&node.args[0]]);
            }
            builder.function[inst].args[index] = twins[&node.args[index]];
        }
        Rewrite::Keep
    });
    for &block in &order {
        let mut terminator = std::mem::take(&mut function[block].terminator);
        for edge in terminator.edges_mut() {
            for &(index, ty) in &twinned[edge.to] {
                edge.args.push(twin(&twins, function, edge.args[index], ty));
            }
        }
        function[block].terminator = terminator;
    }
    true
}

/// The space of each generic pointer that points anywhere; `Generic` if there may be several.
fn solve(function: &Function, order: &[Block]) -> FxHashMap<Value, AddressSpace> {
    let mut spaces = FxHashMap::default();
    spaces.extend(function.arguments().iter().map(|&param| (param, AddressSpace::Generic)));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let mut flow = |spaces: &mut FxHashMap<_, _>, to: Value, space: Option<AddressSpace>| {
            let Some(space) = space else { return };
            let joined = if spaces.get(&to).is_none_or(|&old| old == space) {
                space
            } else {
                AddressSpace::Generic
            };
            changed |= spaces.insert(to, joined) != Some(joined);
        };
        for &block in order {
            for &inst in function[block].insts.iter().filter(|&&inst| function.ty(inst) == GENERIC)
            {
                let node = &function[inst];
                let of = |index: usize| spaces.get(&node.args[index]).copied();
                let sources = match node.op {
                    Op::Cast(Cast::Space) => [function.ty(node.args[0]).space(), None],
                    Op::PtrAdd if function.as_const(node.args[0]).is_none() => [of(0), None],
                    Op::Select => [of(1), of(2)],
                    _ => [Some(AddressSpace::Generic), None],
                };
                sources.into_iter().for_each(|space| flow(&mut spaces, inst, space));
            }
            for edge in function[block].terminator.edges() {
                for (&param, arg) in function[edge.to].params.iter().zip(&edge.args) {
                    let space = spaces.get(arg).copied().filter(|_| function.ty(param) == GENERIC);
                    flow(&mut spaces, param, space);
                }
            }
        }
    }
    spaces
}
