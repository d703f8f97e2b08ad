//! Unrolls, completely, loops that run a known number of times.

use oxcl_analysis::flow;
use oxcl_analysis::trips::count_trips;
use oxcl_ir::cfg::{Cfg, Loop};
use oxcl_ir::*;

use crate::copy::{duplicate, size};
use crate::{Context, Tuning, loops};
use oxcl_analysis::alias::{Root, Roots};

/// The instructions that a loop may grow to if its author asks.
const ASKED_BUDGET: usize = 12_000;
/// Likewise if that lets a private array live in registers.
const ARRAY_BUDGET: usize = 4_000;
const MAX_ARRAY_BYTES: u64 = 1024;
/// Nothing is unrolled in a function that has grown this large.
const FUNCTION_BUDGET: usize = 200_000;

/// Unrolls the innermost loops that are worth it, and says whether there were any.
pub(crate) fn unroll(function: &mut Function, context: Context, tuning: &Tuning) -> bool {
    let (cfg, nest) = loops::add_preheaders(function);
    if nest.loops.is_empty() {
        return false;
    }
    let roots = Roots::new(function, &cfg.order, false);
    let defined_in = function.defining_blocks();
    let pinned = indexed_by_data(function, &cfg, &roots);
    let mut total = size(function);
    let mut chosen = Vec::new();
    let mut waiting = EntitySet::<Loop>::new();
    for (id, data) in nest.loops.iter() {
        if waiting.contains(id) {
            continue;
        }
        let Some(counted) = count_trips(function, &cfg, &nest, &defined_in, id) else { continue };
        let insts = || {
            data.blocks
                .iter()
                .flat_map(|&block| &function[block].insts)
                .map(|&inst| &function[inst])
        };
        let indexes_array = |node: &Node| {
            let Some(Root::Object(root)) =
                node.args.first().map(|&pointer| roots.get(function, pointer))
            else {
                return false;
            };
            let is_small = matches!(function.as_const(root), Some(&Const::Slot(slot)) if function.slots[slot].extent.size <= MAX_ARRAY_BYTES);
            is_small
                && !pinned.contains(root)
                && node.op == Op::PtrAdd
                && counted.fixed.contains(&node.args[1])
                && function.as_const(node.args[1]).is_none()
        };
        let has_inner = data.blocks.iter().any(|&block| nest.innermost(block) != Some(id));
        let allowed = match function[data.header].unroll {
            _ if counted.trips <= 1 => usize::MAX,
            Some(Unroll::Times(times)) if (times as usize) < counted.trips => 0,
            _ if !tuning.unrolls_outer_loops
                && insts().any(|node| node.op.is_work_group_barrier()) =>
            {
                0
            }
            Some(_) => ASKED_BUDGET,
            None if insts().any(indexes_array) => ARRAY_BUDGET,
            None if has_inner && !tuning.unrolls_outer_loops => 0,
            None => tuning.unroll_budget,
        };
        let body = insts().count() + data.blocks.len() - counted.folded;
        let grown = counted.trips * body;
        if grown <= allowed && total + grown <= FUNCTION_BUDGET {
            total += grown;
            chosen.push((data.header, counted.trips));
            waiting.extend(nest.around(data.header));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    crate::Transformation::Unrolling.fired();
    loops::close(function, context.layout);
    let (_, nest) = flow::analyse(function);
    for (header, trips) in chosen {
        if let Some(id) = nest.headed_by(header) {
            repeat(function, &nest[id].blocks, trips);
        }
    }
    true
}

/// The objects that an index from outside the work-item keeps in memory, whatever is unrolled.
fn indexed_by_data(function: &Function, cfg: &Cfg, roots: &Roots) -> EntitySet<Value> {
    let (mut is_data, mut objects) = (EntitySet::new(), EntitySet::new());
    for &inst in cfg.order.iter().flat_map(|&block| &function[block].insts) {
        let node = &function[inst];
        let comes_from_data = match node.op {
            Op::Query(Query::GlobalId(_) | Query::LocalId(_)) => true,
            Op::Load { .. }
                if matches!(
                    function.ty(node.args[0]).space(),
                    Some(AddressSpace::Global | AddressSpace::Local)
                ) =>
            {
                true
            }
            // Unrolling may decide these.
            Op::Select | Op::Compare(_) => false,
            _ => node.args.iter().any(|&arg| is_data.contains(arg)),
        };
        if comes_from_data {
            is_data.insert(inst);
            if let (Op::PtrAdd, Root::Object(root)) = (&node.op, roots.get(function, inst)) {
                objects.insert(root);
            }
        }
    }
    objects
}

/// Chains `trips` copies after the blocks of a closed loop, whose header is first. The last copy never
/// goes round, so its back edges lead nowhere.
fn repeat(function: &mut Function, blocks: &[Block], trips: usize) {
    let header = blocks[0];
    function[header].unroll = None;
    let mut next = loops::forwarder(function, header);
    function[next].terminator = Terminator::Unreachable;
    for _ in 0..trips {
        next = duplicate(function, blocks, (header, next));
    }
    for &block in blocks {
        function[block].terminator.redirect(header, next);
    }
}
