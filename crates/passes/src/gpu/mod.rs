//! The passes for GPUs whose threads run in warps of 32 and come in blocks.
//!
//! [`arrange`] plans how a kernel's work-items are laid over threads, and carries that out. The others then shape any
//! function, in this order: [`tune_indices`], [`tune_accesses`] and [`tune_loops`], and once its values are scalars,
//! [`reuse_addresses`] and [`join_accesses`].

mod align;
mod batch;
mod blocks;
mod coarsen;
mod exit_test;
mod guards;
mod ids;
mod indices;
mod interests;
mod join;
mod offsets;
mod plan;
mod rotate;
mod sharing;
mod steps;
mod unroll;

use oxcl_ir::*;

pub use self::blocks::{Blocks, Hidden};
pub use self::interests::{Interests, LONG_BOUND, LONGEST_COUNT};
pub use self::join::join_accesses;
pub use self::offsets::reuse_addresses;
use crate::loops::scalar_promotion::promote_scalars;
use crate::loops::store_forwarding::forward_stores;
use crate::simplify::simplify;
use crate::{Chooser, Context, hoist};

/// Afterwards the kernel's queries of its group's id, and of its local id and size, are about its block.
///
/// Takes an optimised kernel whose callees ask for no ids. Unless `is_planned`, it only does what its facts demand.
pub fn arrange(
    module: &mut Module,
    kernel: FunctionId,
    facts: &LaunchFacts,
    chooser: &Chooser,
    is_planned: bool,
) -> Blocks {
    let Module { functions, globals, layout, .. } = module;
    let (function, context) =
        (&mut functions[kernel], Context { layout: *layout, globals, is_entry: true });
    if is_planned {
        promote_scalars(function, context);
        if facts.is_narrow {
            forward_stores(function, context);
        }
    }
    if facts.groups == Groups::Any || !facts.grid.has_narrow_ids {
        return Blocks::plain(facts);
    }
    let (blocks, course) = match is_planned {
        true => plan::plan(function, context, facts, chooser),
        false => (Blocks::plain(facts), None),
    };
    if course.is_none() && !blocks.is_free && blocks.reversible.is_none() {
        return blocks;
    }
    for _ in blocks.hidden() {
        function.params.push(Param::new(Type::I32));
        function.add_param(function.entry(), Type::I32);
    }
    match course {
        Some(course) => coarsen::coarsen(function, globals, &blocks, &course, facts),
        None => ids::renumber(function, &blocks, facts),
    }
    if let Some(attributes) = &mut function.kernel {
        attributes.required_size = blocks.size.map(|size| blocks.by_axis(size));
    }
    if is_planned {
        let context = Context { layout: *layout, globals, is_entry: true };
        simplify(function, context);
        hoist::hoist(function, context);
    }
    blocks
}

/// Makes use of the bounds that the function states, and drops them.
pub fn tune_indices(function: &mut Function, context: Context) {
    share_returns(function);
    indices::improve_indices(function);
    simplify(function, context);
    if unroll::unroll_wholly(function, context) {
        simplify(function, context);
    }
    crate::drop_bounds(function);
    hoist::hoist(function, context);
}

/// Lets the tests in front of several returns become one.
fn share_returns(function: &mut Function) {
    let only_returns = |block: &BlockData| {
        block.insts.is_empty()
            && block.params.is_empty()
            && block.terminator == Terminator::Return(None)
    };
    let returns: Vec<Block> =
        function.blocks.iter().skip(1).filter(|it| only_returns(it.1)).map(|it| it.0).collect();
    for &block in returns.iter().skip(1) {
        function[block].terminator = Terminator::Jump(returns[0].into());
    }
}

/// `facts` are about the function's arguments, and `factor` is how many work-items each thread runs.
///
/// Says whether the function needs registers more than it needs other warps beside it.
pub fn tune_accesses(
    function: &mut Function,
    context: Context,
    facts: &LaunchFacts,
    factor: u32,
    chooser: &Chooser,
) -> bool {
    let is_batched = batch::batch_loads(function, context, facts, factor, chooser);
    if is_batched {
        simplify(function, context);
    }
    guards::share_addresses(function);
    steps::expose_steps(function);
    if is_batched {
        simplify(function, context);
    }
    align::align_accesses(function, context, facts);
    is_batched || holds_much(function, context.layout)
}

pub fn tune_loops(function: &mut Function, context: Context, facts: &LaunchFacts) {
    if unroll::unroll_in_part(function, context) {
        simplify(function, context);
        align::align_accesses(function, context, facts);
    }
    rotate::rotate_loops(function, context.layout);
}

/// Whether a short function without barriers has a block of many loads, or a loop that carries many values.
fn holds_much(function: &Function, layout: DataLayout) -> bool {
    const LONGEST: usize = 3000;
    const MANY_LOADED: usize = 16;
    const MANY_CARRIED: usize = 24;
    let total = |values: &mut dyn Iterator<Item = &Value>| {
        values.map(|&it| words(layout, function.ty(it))).sum::<usize>()
    };
    let is_load = |inst: &&Value| {
        function[**inst].op.is_load() && is_global(function, function[**inst].args[0])
    };
    let has_barriers = function.insts().any(|inst| function[inst].op.is_work_group_barrier());
    let is_crowded =
        |block: &BlockData| total(&mut block.insts.iter().filter(is_load)) >= MANY_LOADED;
    let carries_much = |block: &BlockData| total(&mut block.params.iter()) >= MANY_CARRIED;
    crate::copy::size(function) <= LONGEST
        && !has_barriers
        && (function.blocks.values().any(is_crowded)
            || function.blocks.values().skip(1).any(carries_much))
}

fn is_global(function: &Function, pointer: Value) -> bool {
    matches!(function.ty(pointer).space(), Some(AddressSpace::Global | AddressSpace::Constant))
}

/// The 32-bit registers that a value takes.
fn words(layout: DataLayout, ty: Type) -> usize {
    layout.size_of(ty).div_ceil(4) as usize
}

/// Half of those that a block's threads each get.
fn spare_registers(facts: &LaunchFacts) -> usize {
    const BLOCK_REGISTERS: u32 = 64 << 10;
    let threads = facts.local_size().map_or(facts.largest_block(), |size| size.iter().product());
    (BLOCK_REGISTERS / threads.max(SMALL_GROUP) / 2) as usize
}
