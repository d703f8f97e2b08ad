//! The parts of loops, and what flows along edges.

use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;

pub fn analyse(function: &Function) -> (Cfg, Loops) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    (cfg, loops)
}

/// The outermost loop that an edge leaves.
pub fn left_by(loops: &Loops, from: Block, to: Block) -> Option<Loop> {
    loops.around(from).take_while(|&id| !loops.contains(id, to)).last()
}

/// The one block from which a loop is entered, if that leads nowhere else.
pub fn preheader(function: &Function, cfg: &Cfg, header: Block) -> Option<Block> {
    let mut outside =
        cfg.predecessors(header).iter().copied().filter(|&from| !cfg.dominates(header, from));
    outside.next().filter(|&from| {
        outside.next().is_none() && matches!(function[from].terminator, Terminator::Jump(_))
    })
}

/// The loops that hold no other.
pub fn innermost(nest: &Loops) -> impl Iterator<Item = Loop> {
    let is_leaf =
        |id: &Loop| nest[*id].blocks.iter().all(|&block| nest.innermost(block) == Some(*id));
    nest.loops.keys().filter(is_leaf)
}

/// The blocks that go back to a loop's header.
pub fn latches(cfg: &Cfg, header: Block) -> impl Iterator<Item = Block> {
    cfg.predecessors(header).iter().copied().filter(move |&from| cfg.dominates(header, from))
}

pub fn back_edges<'f>(function: &'f Function, cfg: &Cfg, header: Block) -> Vec<&'f Edge> {
    let edges = latches(cfg, header).flat_map(|latch| function[latch].terminator.edges());
    edges.filter(|edge| edge.to == header).collect()
}

/// Whether every trip that goes round passes `block`.
pub fn runs_in_every_trip(cfg: &Cfg, header: Block, block: Block) -> bool {
    latches(cfg, header).all(|latch| cfg.dominates(block, latch))
}

/// The blocks that have an edge out of the loop.
pub fn exiting_blocks(function: &Function, loops: &Loops, id: Loop) -> impl Iterator<Item = Block> {
    loops[id].blocks.iter().copied().filter(move |&block| {
        function[block].terminator.edges().iter().any(|edge| !loops.contains(id, edge.to))
    })
}

/// For each block parameter, the arguments that edges pass to it.
pub fn incoming(function: &Function, blocks: &[Block]) -> SecondaryMap<Value, Values> {
    let mut incoming = SecondaryMap::<Value, Values>::new();
    for edge in blocks.iter().flat_map(|&block| function[block].terminator.edges()) {
        for (&param, &arg) in function[edge.to].params.iter().zip(&edge.args) {
            incoming[param].push(arg);
        }
    }
    incoming
}

pub fn has_cycle(function: &Function) -> bool {
    let mut seen = EntitySet::new();
    cfg::reverse_postorder(function).into_iter().any(|block| {
        seen.insert(block);
        function[block].terminator.edges().iter().any(|edge| seen.contains(edge.to))
    })
}

/// The blocks from which some of the `targets` can be reached, those included.
pub fn reaching(cfg: &Cfg, targets: &[Block]) -> EntitySet<Block> {
    let (mut found, mut work) = (EntitySet::new(), targets.to_vec());
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(cfg.predecessors(block));
        }
    }
    found
}
