//! Finds the loops that may wait for another work-item, such as those that take a lock.
//!
//! Work-items that run in lockstep cannot wait for each other: the one that has left the loop with the lock stands
//! still until all have. Nor can one wait for another that the same thread runs later. A loop is taken to wait unless
//! one of these holds:
//!
//! - When it ends does not depend on memory that others may be writing.
//! - No other instruction writes that memory, so there is nothing to wait for. A queue of tasks is like that.
//! - It is lock-free: it goes round only when another's compare-and-exchange came first.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

use crate::Analyses;
use crate::addresses::split_constant;
use crate::alias::Root;
use crate::calls::Summaries;
use crate::effects::{Effects, Footprint};
use crate::flow::{back_edges, exiting_blocks, runs_in_every_trip};

/// How far conditions and choices are looked through.
const DEPTH: u32 = 8;

/// Whether an instruction may see, or let later loads see, a write that another work-item makes meanwhile.
pub(crate) fn polls(function: &Function, inst: Value, callees: &Summaries) -> bool {
    let node = &function[inst];
    match node.op {
        Op::Call(callee) => callees[callee].polls,
        Op::Load { .. } => node.has_effect() && is_shared(function, node.args[0]),
        Op::Atomic(..) | Op::Fence(..) => true,
        Op::Native(ref native) => {
            matches!(native.code, NativeCode::Assembly { .. }) && node.has_effect()
        }
        _ => false,
    }
}

fn is_shared(function: &Function, pointer: Value) -> bool {
    !matches!(function.ty(pointer).space(), Some(AddressSpace::Private | AddressSpace::Constant))
}

/// A loop that may wait.
pub struct Wait {
    pub header: Block,
    /// Whether the write that it waits for may come from a work-item that is in the loop too, or has passed it.
    pub breaks_lockstep: bool,
}

/// Of a reducible function's own loops.
pub fn waits(analyses: &Analyses, callees: &Summaries) -> Vec<Wait> {
    let (function, loops) = (analyses.function, analyses.loops());
    let wait = |id: Loop| {
        let may_wait = analyses.insts_of(id).any(|inst| polls(function, inst, callees))
            && !analyses.insts_of(id).any(|inst| function[inst].op.is_work_group_barrier())
            && !is_lock_free(analyses, id);
        let watched = may_wait.then(|| watched(analyses, id, callees))?;
        let is_written_in = |block: Block| {
            watched.iter().any(|&poll| !analyses.is_entry() || may_answer(analyses, block, poll))
        };
        let outermost = loops[loops.around(loops[id].header).last()?].header;
        let is_later =
            |block: Block| block == outermost || !analyses.cfg().dominates(block, outermost);
        let writers = analyses.cfg().order.iter().copied().filter(|&block| is_written_in(block));
        Some(Wait { header: loops[id].header, breaks_lockstep: writers.map(is_later).max()? })
    };
    loops.loops.keys().filter_map(wait).collect()
}

/// The instructions by which shared memory decides when a loop ends.
fn watched(analyses: &Analyses, id: Loop, callees: &Summaries) -> Vec<Value> {
    let (function, roots, loops) = (analyses.function, analyses.roots(), analyses.loops());
    let footprint = Footprint::of(function, roots, analyses.insts_of(id));
    let acquires = analyses.insts_of(id).any(|inst| {
        polls(function, inst, callees) && Effects::of(function, &function[inst]).acquires.is_some()
    });
    let test = |&block: &Block| function[block].terminator.operand();
    let exits: Vec<Block> = exiting_blocks(function, loops, id).collect();
    let mut work: Vec<Value> = exits.iter().filter_map(test).collect();
    // These are taken whole, when something first depends on the way taken or on what a trip stored.
    let mut branches: Vec<Value> = loops[id].blocks.iter().filter_map(test).collect();
    let mut stores: Vec<Value> =
        analyses.insts_of(id).filter(|&inst| function[inst].has_effect()).collect();
    if !exits.iter().all(|&block| runs_in_every_trip(analyses.cfg(), loops[id].header, block)) {
        work.append(&mut branches);
    }
    let (mut seen, mut found) = (EntitySet::new(), Vec::new());
    while let Some(value) = work.pop() {
        if !analyses.is_defined_in(id, value) || !seen.insert(value) {
            continue;
        }
        let (node, incoming) = (&function[value], analyses.incoming(value));
        work.extend(node.args.iter().chain(incoming));
        let ways_in = 1 + usize::from(analyses.block_of(value) == Some(loops[id].header));
        if incoming.chunk_by(|a, b| a == b).count() > ways_in {
            work.append(&mut branches);
        }
        let is_load = node.op.is_load() && !node.flags.contains(Flags::INVARIANT);
        if is_load && footprint.may_write(function, roots, node.args[0]) {
            work.append(&mut branches);
            // An atomic whose result nothing uses tells the loop nothing.
            work.extend(stores.drain(..).flat_map(|store| match function[store].op {
                Op::Call(_) => Values::from_slice(&[store]),
                _ => function[store].args.clone(),
            }));
        }
        if polls(function, value, callees)
            || is_load && acquires && is_shared(function, node.args[0])
        {
            found.push(value);
        }
    }
    found
}

/// Whether a block has another instruction that may write what `poll` reads.
fn may_answer(analyses: &Analyses, block: Block, poll: Value) -> bool {
    let (function, roots) = (analyses.function, analyses.roots());
    let Some(pointer) = Effects::of(function, &function[poll]).reads else { return true };
    let (base, offset) = split_constant(function, pointer);
    let is_object = roots.get(function, base) == Root::Object(base);
    let writes_it = |inst: Value| {
        let node = &function[inst];
        let effects = Effects::of(function, node);
        let overlaps = |target: Value| match (&node.op, split_constant(function, target)) {
            (Op::Atomic(AtomicOp::Load, ..), _) => false,
            // Other counters of one record, which is the same for all work-items.
            (Op::Atomic(..) | Op::Store { .. }, (same, at)) if same == base && is_object => {
                let first = if at < offset { function.ty(node.args[1]) } else { function.ty(poll) };
                at.abs_diff(offset) < DataLayout::default().size_of(first)
            }
            _ => roots.may_alias(
                function,
                roots.place(function, pointer),
                roots.place(function, target),
            ),
        };
        inst != poll && (effects.is_opaque || effects.writes.is_some_and(overlaps))
    };
    function[block].insts.iter().copied().any(writes_it)
}

/// Whether each trip that goes round has seen a compare-and-exchange fail, although it expected the latest value.
fn is_lock_free(analyses: &Analyses, id: Loop) -> bool {
    let (function, loops) = (analyses.function, analyses.loops());
    exiting_blocks(function, loops, id).any(|block| {
        let Terminator::Branch(condition, edges) = &function[block].terminator else {
            return false;
        };
        let stays_if = loops.contains(id, edges[0].to);
        runs_in_every_trip(analyses.cfg(), loops[id].header, block)
            && implies_lost_race(analyses, id, *condition, stays_if, DEPTH)
    })
}

fn implies_lost_race(
    analyses: &Analyses,
    id: Loop,
    condition: Value,
    truth: bool,
    depth: u32,
) -> bool {
    let function = analyses.function;
    let node = &function[condition];
    match (&node.op, truth) {
        (Op::Binary(BinaryOp::And), true) | (Op::Binary(BinaryOp::Or), false) => {
            depth > 0
                && node
                    .args
                    .iter()
                    .any(|&arg| implies_lost_race(analyses, id, arg, truth, depth - 1))
        }
        (Op::Compare(Predicate::Ne | Predicate::FNe), true)
        | (Op::Compare(Predicate::Eq | Predicate::FEq), false) => {
            [[0, 1], [1, 0]].into_iter().any(|sides| {
                let [exchange, expected] = sides.map(|side| uncast(function, node.args[side]));
                matches!(function[exchange].op, Op::Atomic(AtomicOp::CompareExchange, ..))
                    && uncast(function, function[exchange].args[1]) == expected
                    && is_latest(analyses, id, exchange, expected, &mut Vec::new())
            })
        }
        _ => false,
    }
}

/// Whether a value is what the loop last found at the address of `exchange`.
fn is_latest(
    analyses: &Analyses,
    id: Loop,
    exchange: Value,
    value: Value,
    path: &mut Vec<Value>,
) -> bool {
    let function = analyses.function;
    let value = uncast(function, value);
    let node = &function[value];
    let choices = match node.op {
        _ if !analyses.is_defined_in(id, value) || path.len() > DEPTH as usize => return false,
        _ if path.contains(&value) => return true,
        Op::Load { .. } | Op::Atomic(..) => {
            return uncast(function, node.args[0]) == uncast(function, function[exchange].args[0]);
        }
        Op::Select => node.args[1..].to_vec(),
        // The first trip may expect anything.
        Op::Param if analyses.block_of(value) == Some(analyses.loops()[id].header) => {
            let header = analyses.loops()[id].header;
            let index =
                function[header].params.iter().position(|&param| param == value).unwrap_or(0);
            let back = back_edges(function, analyses.cfg(), header);
            back.iter().map(|edge| edge.args[index]).collect()
        }
        Op::Param => analyses.incoming(value).to_vec(),
        _ => return false,
    };
    path.push(value);
    let all = choices.into_iter().all(|choice| is_latest(analyses, id, exchange, choice, path));
    path.pop();
    all
}

fn uncast(function: &Function, mut value: Value) -> Value {
    while let Op::Cast(Cast::Bitcast | Cast::Space) = function[value].op {
        value = function[value].args[0];
    }
    value
}
