//! Gives every cycle a single way in.
//!
//! All edges to the entries of a cycle are led through one new block, which is told where each was going.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;

pub fn make_reducible(function: &mut Function) {
    loop {
        cfg::prune(function);
        let cfg = Cfg::new(function);
        let is_retreating = |from: Block, to: Block| {
            cfg.position(from) >= cfg.position(to) && !cfg.dominates(to, from)
        };
        let Some(&first) = cfg
            .order
            .iter()
            .find(|&&to| cfg.predecessors(to).iter().any(|&from| is_retreating(from, to)))
        else {
            return;
        };
        let cycle = cycle_through(function, &cfg, first);
        let is_entry = |&&block: &&Block| {
            cycle.contains(block)
                && cfg.predecessors(block).iter().any(|&from| !cycle.contains(from))
        };
        let entries: Vec<Block> = cfg.order.iter().filter(is_entry).copied().collect();
        add_dispatcher(function, &cfg, &entries);
    }
}

/// The blocks that `first` reaches and is reached from, by way of blocks that come no earlier.
fn cycle_through(function: &Function, cfg: &Cfg, first: Block) -> EntitySet<Block> {
    let search = |next: &dyn Fn(Block) -> Vec<Block>| {
        let (mut found, mut work) = (EntitySet::new(), vec![first]);
        while let Some(block) = work.pop() {
            if cfg.position(block) >= cfg.position(first) && found.insert(block) {
                work.extend(next(block));
            }
        }
        found
    };
    let reached =
        search(&|block| function[block].terminator.edges().iter().map(|edge| edge.to).collect());
    search(&|block| {
        cfg.predecessors(block).iter().copied().filter(|&from| reached.contains(from)).collect()
    })
}

fn add_dispatcher(function: &mut Function, cfg: &Cfg, entries: &[Block]) {
    crate::Transformation::IrreducibleLoopDispatch.fired();
    let dispatcher = function.add_block();
    let on = function.add_param(dispatcher, Type::I32);
    let mut edges = Vec::new();
    for &entry in entries {
        let params = function[entry].params.clone();
        edges.push(Edge {
            to: entry,
            args: params
                .iter()
                .map(|&param| function.add_param(dispatcher, function.ty(param)))
                .collect(),
        });
    }
    let params = function[dispatcher].params.clone();
    let nothing: Values =
        params.iter().map(|&param| function.constant(function.ty(param), Const::Undef)).collect();
    let mut start = 1;
    for (index, &entry) in entries.iter().enumerate() {
        let choice = function.constant(Type::I32, Const::Bits(index as u64));
        for &from in cfg.predecessors(entry) {
            for edge in
                function[from].terminator.edges_mut().iter_mut().filter(|edge| edge.to == entry)
            {
                let mut args = nothing.clone();
                args[0] = choice;
                args[start..start + edge.args.len()].copy_from_slice(&edge.args);
                *edge = Edge { to: dispatcher, args };
            }
        }
        start += function[entry].params.len();
    }
    function[dispatcher].terminator =
        Terminator::Switch { on, cases: (0..entries.len() as u64 - 1).collect(), edges };
}
