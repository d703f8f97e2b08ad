//! How often a loop runs, where constants alone decide that.

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow;

const MAX_TRIPS: usize = 1024;

pub struct Counted {
    /// How often the loop goes back to its header, at most.
    pub trips: usize,
    /// The values that are constants in each trip.
    pub fixed: FxHashSet<Value>,
    /// How many instructions those are.
    pub folded: usize,
}

/// Runs the part of the loop that depends on constants alone, until it takes an exit.
pub fn count_trips(
    function: &Function,
    cfg: &Cfg,
    nest: &Loops,
    defined_in: &SecondaryMap<Value, Option<Block>>,
    id: Loop,
) -> Option<Counted> {
    let header = nest[id].header;
    let edges_from = |from: Block| {
        function[from].terminator.edges().iter().filter(move |edge| edge.to == header)
    };
    let entry = edges_from(flow::preheader(function, cfg, header)?).next()?;
    let latches: Vec<Block> =
        cfg.predecessors(header).iter().copied().filter(|&from| nest.contains(id, from)).collect();
    let exits: Vec<(Value, bool)> = (nest[id].blocks.iter())
        .filter(|&&block| latches.iter().all(|&latch| cfg.dominates(block, latch)))
        .filter_map(|&block| match &function[block].terminator {
            Terminator::Branch(condition, edges) if defined_in[*condition].is_some() => {
                Some((*condition, edges.iter().position(|edge| !nest.contains(id, edge.to))? == 0))
            }
            _ => None,
        })
        .collect();
    let mut insts: Vec<Value> =
        nest[id].blocks.iter().flat_map(|&block| function[block].insts.iter().copied()).collect();
    let mut params: Vec<Option<u64>> =
        entry.args.iter().map(|&arg| function.as_bits(arg)).collect();
    let mut known = FxHashMap::default();
    for trips in 0..=MAX_TRIPS {
        known.clear();
        known.extend(
            function[header]
                .params
                .iter()
                .zip(&params)
                .filter_map(|(&param, &bits)| Some((param, bits?))),
        );
        insts.retain(|&inst| {
            let node = &function[inst];
            let args: Option<Vec<u64>> = node
                .args
                .iter()
                .map(|arg| known.get(arg).copied().or(function.as_bits(*arg)))
                .collect();
            let result = args.filter(|args| !args.is_empty() && !node.ty.is_vector());
            let result =
                result.and_then(|args| fold::evaluate(node, function.ty(node.args[0]), &args));
            known.extend(result.map(|bits| (inst, bits)));
            result.is_some()
        });
        let mut decided = exits
            .iter()
            .filter_map(|(condition, leaves_if)| Some((*known.get(condition)? != 0) == *leaves_if))
            .peekable();
        decided.peek()?;
        if decided.any(|leaves| leaves) {
            let mut fixed = known.into_keys().collect();
            let folded = insts.len() + add_table_reads(function, &nest[id].blocks, &mut fixed);
            return Some(Counted { trips, fixed, folded });
        }
        for (index, param) in params.iter_mut().enumerate() {
            let passed =
                latches.iter().flat_map(|&latch| edges_from(latch)).map(|edge| edge.args[index]);
            let mut values = passed.map(|arg| known.get(&arg).copied().or(function.as_bits(arg)));
            *param =
                values.next().flatten().filter(|&first| values.all(|other| other == Some(first)));
        }
    }
    None
}

/// Adds what is read from constant tables at fixed places, and what follows from that. Gives how much that is.
fn add_table_reads(function: &Function, blocks: &[Block], fixed: &mut FxHashSet<Value>) -> usize {
    let before = fixed.len();
    let is_table = |value: Value| function.ty(value).space() == Some(AddressSpace::Constant);
    for &inst in blocks.iter().flat_map(|&block| &function[block].insts) {
        let node = &function[inst];
        let is_fixed = |&arg: &Value| {
            fixed.contains(&arg)
                || function.as_const(arg).is_some()
                    && (function.ty(arg).space().is_none() || is_table(arg))
        };
        if (node.op.is_pure() || node.op.is_load() && !node.has_effect())
            && !node.args.is_empty()
            && node.args.iter().all(is_fixed)
        {
            fixed.insert(inst);
        }
    }
    fixed.len() - before
}
