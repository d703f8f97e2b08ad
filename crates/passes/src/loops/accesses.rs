//! What the passes share that take accesses out of a loop.
//!
//! An access may move in front of a loop only once that is sure to run, so the loop is rotated: its first test is
//! copied in front of it.

use oxcl_analysis::effects::Effects;
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::cfg::{Loop, Loops};
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::promote::promote;
use crate::simplify::simplify;
use crate::{Context, copy, loops};

/// Keeps the search for conflicts short.
const MAX_ACCESSES: usize = 64;
/// The most instructions that are copied with a loop's test.
const MAX_TEST: usize = 16;

/// An innermost loop that orders no memory.
pub struct Body<'a> {
    pub analyses: &'a Analyses<'a>,
    pub id: Loop,
    /// All its loads, stores and atomics, in order.
    pub accesses: Vec<Value>,
    /// The header, if that will be copied in front of the loop.
    pub test: Option<Block>,
    /// The last block that every trip passes.
    certain: Block,
}

impl<'a> Body<'a> {
    fn new(analyses: &'a Analyses<'a>, id: Loop) -> Option<Self> {
        let (function, nest) = (analyses.function, analyses.loops());
        let mut accesses = Vec::new();
        for inst in analyses.insts_of(id) {
            let effects = Effects::of(function, &function[inst]);
            match function[inst].op {
                _ if effects.orders() || accesses.len() > MAX_ACCESSES => return None,
                Op::Load { .. } | Op::Store { .. } | Op::Atomic(..) => accesses.push(inst),
                _ if effects == Effects::default() => {}
                _ => return None,
            }
        }
        let test = first_test(function, nest, id).map(|_| nest[id].header);
        let ends_trip = |&block: &Block| {
            let leaves = |edge: &Edge| edge.to == nest[id].header || !nest.contains(id, edge.to);
            Some(block) != test && function[block].terminator.edges().iter().any(leaves)
        };
        let certain = nest[id]
            .blocks
            .iter()
            .copied()
            .filter(ends_trip)
            .reduce(|a, b| analyses.cfg().common_dominator(a, b))?;
        Some(Self { analyses, id, accesses, test, certain })
    }

    pub fn runs_in_every_trip(&self, inst: Value) -> bool {
        self.analyses
            .block_of(inst)
            .is_some_and(|block| self.analyses.cfg().dominates(block, self.certain))
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.analyses.is_defined_in(self.id, value)
    }

    pub fn may_alias(&self, a: Value, b: Value) -> bool {
        let (function, roots) = (self.analyses.function, self.analyses.roots());
        let [a, b] = [a, b].map(|access| roots.place(function, function[access].args[0]));
        roots.may_alias(function, a, b)
    }
}

/// The blocks around a loop that runs at least once.
pub struct Surroundings {
    pub preheader: Block,
    pub exits: Vec<Block>,
}

/// Applies all that `find` plans. The slots that `apply` adds become values.
pub fn rewrite<P>(
    function: &mut Function,
    context: Context,
    find: impl Fn(&Body) -> Vec<P>,
    apply: impl Fn(&mut Function, &P, &Surroundings),
) {
    let plan = |function: &Function| -> Vec<(Loop, Vec<P>)> {
        let analyses = &Analyses::new(function, context.is_entry);
        let plans = flow::innermost(analyses.loops())
            .filter_map(|id| Some((id, find(&Body::new(analyses, id)?))));
        plans.filter(|(_, plans)| !plans.is_empty()).collect()
    };
    if function.blocks.len() == 1 || plan(function).is_empty() {
        return;
    }
    loops::close(function, context.layout);
    let (cfg, nest) = loops::add_preheaders(function);
    for (id, plans) in plan(function) {
        let Some(mut preheader) = flow::preheader(function, &cfg, nest[id].header) else {
            continue;
        };
        if first_test(function, &nest, id).is_some() {
            preheader = rotate(function, &nest, id, preheader);
        }
        let mut around = Surroundings { preheader, exits: Vec::new() };
        for &from in &nest[id].blocks {
            for index in 0..function[from].terminator.edges().len() {
                let to = function[from].terminator.edges()[index].to;
                if cfg.is_reachable(to) && !nest.contains(id, to) {
                    let exit = *around.exits.push_mut(loops::forwarder(function, to));
                    function[from].terminator.edges_mut()[index].to = exit;
                }
            }
        }
        plans.iter().for_each(|plan| apply(function, plan, &around));
    }
    promote(function, context.layout);
    simplify(function, context);
    crate::hoist::hoist(function, context);
}

/// Makes `accesses` use a new slot, which starts with what the first of them would find at `pointer`.
pub fn divert(
    builder: &mut Builder,
    layout: DataLayout,
    pointer: Value,
    ty: Type,
    accesses: &[Value],
) -> Value {
    let Node { op: Op::Load { align } | Op::Store { align }, flags, location, .. } =
        builder.function[accesses[0]]
    else {
        unreachable!("only loads and stores are diverted")
    };
    builder.location = location;
    let slot = builder.function.add_slot("", layout.extent_of(ty));
    let value = builder.flagged(Op::Load { align }, ty, &[pointer], flags & Flags::INVARIANT);
    builder.store(slot, value, 1);
    for &access in accesses {
        builder.function[access].args[0] = slot;
        builder.function[access].flags = Flags::empty();
    }
    slot
}

/// The index of the edge by which a short header stays in its loop, if that is to another block and the
/// other edge leaves.
fn first_test(function: &Function, nest: &Loops, id: Loop) -> Option<usize> {
    let header = &function[nest[id].header];
    let Terminator::Branch(_, edges) = &header.terminator else { return None };
    let stays = 1 - edges.iter().position(|edge| !nest.contains(id, edge.to))?;
    let is_short = header.insts.len() <= MAX_TEST
        && header.insts.iter().all(|&inst| !function[inst].has_effect());
    (is_short && edges[stays].to != nest[id].header).then_some(stays)
}

/// Makes a closed loop's test its last block, with a copy in front of the loop. Gives the new preheader.
fn rotate(function: &mut Function, nest: &Loops, id: Loop, preheader: Block) -> Block {
    let (header, stays) =
        (nest[id].header, first_test(function, nest, id).expect("the caller has checked"));
    let (start, data) = (function.add_block(), function[header].clone());
    let defined: Values = data.params.iter().chain(&data.insts).copied().collect();
    let renamed: FxHashMap<Value, Value> = defined
        .iter()
        .map(|&value| (value, function.add_param(start, function.ty(value))))
        .collect();
    let into_body = &mut function[header].terminator.edges_mut()[stays];
    let onward = std::mem::replace(into_body, Edge { to: start, args: defined });
    function[start].terminator = Terminator::Jump(onward);
    let rename = |value: Value| renamed.get(&value).copied().unwrap_or(value);
    for &block in nest[id].blocks[1..].iter().chain([&start]) {
        for inst in function[block].insts.clone() {
            function[inst].args.iter_mut().for_each(|arg| *arg = rename(*arg));
        }
        function[block].terminator.map_uses(rename);
    }
    let entry = loops::forwarder(function, start);
    let test = copy::duplicate(function, &[header], (start, entry));
    function[preheader].terminator.edges_mut()[0].to = test;
    entry
}
