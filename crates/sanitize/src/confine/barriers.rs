//! Makes sure that a group stays together at its barriers, even if its work-items race.
//!
//! Code for CPUs keeps one copy, across a barrier, of what it takes to be the same for the whole group. A work-item
//! that came by another way, or loaded another value, would go on with an offset that it had not checked.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use rustc_hash::FxHashSet;

use super::Refusal;
use crate::origin::Origins;
use crate::{Memory, Size};

pub fn check(function: &mut Function, origins: &Origins) -> Result<(), Refusal> {
    if !function.insts().any(|inst| function[inst].op.is_work_group_barrier()) {
        return Ok(());
    }
    let fixed = fixed_loads(function, origins);
    check_convergence(function, &fixed)?;
    // The optimiser takes a volatile load to give each work-item a value of its own.
    for load in steering_loads(function).into_iter().filter(|&load| !fixed.contains(load)) {
        function[load].flags |= Flags::VOLATILE;
    }
    Ok(())
}

/// Those of constant memory, and of struct arguments that nothing writes.
fn fixed_loads(function: &Function, origins: &Origins) -> EntitySet<Value> {
    let writes = function.insts().map(|inst| &function[inst]).filter(|node| {
        matches!(node.op, Op::Store { .. } | Op::Atomic(..))
            && matches!(
                function.ty(node.args[0]).space(),
                Some(AddressSpace::Private | AddressSpace::Generic)
            )
    });
    let written: FxHashSet<_> = writes.flat_map(|node| origins.candidates(node.args[0])).collect();
    let is_fixed = |candidate: Option<usize>| {
        candidate.is_some_and(|index| {
            let object = &origins.objects[index];
            let is_struct = matches!(object.size, Size::Bytes(_))
                && function.arguments().contains(&origins.starts[index]);
            object.memory == Memory::Constant
                || is_struct && !written.contains(&candidate) && !written.contains(&None)
        })
    };
    let loads = function.insts().filter(|&inst| function[inst].op.is_load());
    let mut fixed = EntitySet::new();
    fixed.extend(
        loads.filter(|&load| origins.candidates(function[load].args[0]).into_iter().all(is_fixed)),
    );
    fixed
}

fn check_convergence(function: &Function, fixed: &EntitySet<Value>) -> Result<(), Refusal> {
    let cfg = Cfg::new(function);
    let joins = post_dominators(function, &cfg);
    // The values that may differ within a group, and the blocks whose branches do.
    let (mut varying, mut split) = (EntitySet::new(), EntitySet::new());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in &function[block].insts {
                let Node { op, args, .. } = &function[inst];
                let is_own = match op {
                    Op::Query(Query::GlobalId(_) | Query::LocalId(_)) | Op::Native(_) => true,
                    Op::Query(Query::SubGroupId | Query::SubGroupLocalId) => true,
                    _ => !op.is_pure() && !fixed.contains(inst),
                };
                let is_private =
                    args.iter().any(|&arg| matches!(function.as_const(arg), Some(Const::Slot(_))));
                if is_own || is_private || args.iter().any(|&arg| varying.contains(arg)) {
                    changed |= varying.insert(inst);
                }
            }
            let terminator = &function[block].terminator;
            for edge in terminator.edges() {
                for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
                    let is_private = matches!(function.as_const(arg), Some(Const::Slot(_)));
                    changed |= (is_private || varying.contains(arg)) && varying.insert(param);
                }
            }
            if terminator.operand().is_some_and(|it| varying.contains(it)) && split.insert(block) {
                follow_split(function, block, joins[block], &mut varying)?;
                changed = true;
            }
        }
    }
    Ok(())
}

/// Goes through the blocks that only some work-items may run, from the branch of `block` to its `join`.
fn follow_split(
    function: &Function,
    block: Block,
    join: Option<Block>,
    varying: &mut EntitySet<Value>,
) -> Result<(), Refusal> {
    let (mut seen, mut arrivals) = (FxHashSet::default(), Vec::new());
    let mut pending = Vec::from_iter(function[block].terminator.edges());
    while let Some(edge) = pending.pop() {
        let data = &function[edge.to];
        if Some(edge.to) == join {
            arrivals.push(edge);
        } else if seen.insert(edge.to) {
            if let Some(&barrier) =
                data.insts.iter().find(|&&it| function[it].op.is_work_group_barrier())
            {
                return Err((
                    "a barrier that only part of a group might reach",
                    function[barrier].location,
                ));
            }
            varying.extend(data.params.iter().chain(&data.insts).copied());
            pending.extend(data.terminator.edges());
        }
    }
    for (index, &param) in join.iter().flat_map(|&join| function[join].params.iter().enumerate()) {
        if arrivals.iter().any(|edge| edge.args[index] != arrivals[0].args[index]) {
            varying.insert(param);
        }
    }
    Ok(())
}

/// For each block, the first that all ways from it to a return go through.
fn post_dominators(function: &Function, cfg: &Cfg) -> SecondaryMap<Block, Option<Block>> {
    // They are the dominators of a function with every edge turned round.
    let mut reversed = function.declaration();
    let (exit, on) = (reversed.define(), reversed.constant(Type::I32, Const::Bits(0)));
    let mut twins = SecondaryMap::<Block, Option<Block>>::new();
    let mut originals = SecondaryMap::<Block, Option<Block>>::new();
    for &block in &cfg.order {
        let twin = reversed.add_block();
        (twins[block], originals[twin]) = (Some(twin), Some(block));
    }
    let mut lead = |from: Block, to: &[Block]| {
        let edges: Vec<Edge> = to.iter().filter_map(|&to| twins[to]).map(Edge::from).collect();
        reversed[from].terminator = Terminator::Switch { on, cases: Vec::new(), edges };
    };
    let returns =
        cfg.order.iter().copied().filter(|&it| function[it].terminator.edges().is_empty());
    lead(exit, &Vec::from_iter(returns));
    cfg.order.iter().for_each(|&block| {
        twins[block].into_iter().for_each(|it| lead(it, cfg.predecessors(block)))
    });
    let (backwards, mut joins) = (Cfg::new(&reversed), SecondaryMap::new());
    for &twin in &backwards.order {
        if let Some(block) = originals[twin] {
            joins[block] = backwards.dominator(twin).and_then(|it| originals[it]);
        }
    }
    joins
}

/// The loads of shared memory that an address or a branch depends on, even by way of a private variable.
fn steering_loads(function: &Function) -> Vec<Value> {
    let mut incoming = SecondaryMap::<Value, Values>::new();
    let mut pending = Vec::new();
    for block in function.blocks.values() {
        pending.extend(block.terminator.operand());
        for edge in block.terminator.edges() {
            function[edge.to]
                .params
                .iter()
                .zip(&edge.args)
                .for_each(|(&it, &arg)| incoming[it].push(arg));
        }
    }
    let is_shared = |node: &Node| {
        matches!(
            function.ty(node.args[0]).space(),
            Some(AddressSpace::Global | AddressSpace::Local)
        )
    };
    for node in function.insts().map(|inst| &function[inst]) {
        match node.op {
            Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) if is_shared(node) => {
                pending.push(node.args[0])
            }
            Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) | Op::Builtin(_) => {
                pending.extend(&node.args)
            }
            _ => {}
        }
    }
    let mut steering = EntitySet::new();
    while let Some(value) = pending.pop() {
        if steering.insert(value) {
            pending.extend(function[value].args.iter().chain(&incoming[value]));
        }
    }
    let is_wanted = |node: &Node| {
        node.op.is_load() && function.ty(node.args[0]).space() != Some(AddressSpace::Private)
    };
    steering.iter().filter(|&value| is_wanted(&function[value])).collect()
}
