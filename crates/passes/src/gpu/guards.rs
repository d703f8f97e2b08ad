//! Works out the addresses of guarded loads in front of their guards, as at the edges of a stencil.
//!
//! The assembler runs such short blocks under a predicate anyway. Outside them, neighbours share all but a constant.

use oxcl_analysis::flow::analyse;
use oxcl_ir::*;

use super::is_global;
use crate::addresses::normalize;

const LONGEST_BLOCK: usize = 24;
/// Fewer loads than this have too little to share.
const FEWEST_BLOCKS: usize = 3;

pub fn share_addresses(function: &mut Function) {
    let (cfg, loops) = analyse(function);
    let guard_of = |&block: &Block| {
        let (&[guard], data) = (cfg.predecessors(block), &function[block]) else { return None };
        let is_short = data.insts.len() <= LONGEST_BLOCK && data.params.is_empty();
        let rejoins = match (&function[guard].terminator, &data.terminator) {
            (Terminator::Branch(_, edges), Terminator::Jump(next)) => {
                edges.iter().any(|edge| edge.to == next.to)
            }
            _ => false,
        };
        (is_short && rejoins && addresses(function, block).next().is_some())
            .then_some((block, guard))
    };
    let guarded: Vec<(Block, Block)> = cfg.order.iter().filter_map(guard_of).collect();
    if guarded.len() < FEWEST_BLOCKS {
        return;
    }
    crate::Transformation::AddressSharing.fired();
    let (defined_in, mut chosen) = (function.defining_blocks(), EntitySet::new());
    chosen.extend(guarded.iter().flat_map(|&(block, _)| addresses(function, block)));
    let depth = |value: Value| defined_in[value].map_or(0, |block| loops.around(block).count());
    normalize(function, |pointer, _, _| chosen.contains(pointer), depth);
    for (block, guard) in guarded {
        move_addresses(function, block, guard);
    }
}

fn addresses(function: &Function, block: Block) -> impl Iterator<Item = Value> {
    let loads =
        function[block].insts.iter().map(|&inst| &function[inst]).filter(|node| node.op.is_load());
    loads.map(|load| load.args[0]).filter(|&pointer| is_global(function, pointer))
}

fn move_addresses(function: &mut Function, block: Block, guard: Block) {
    let mut wanted: Values = addresses(function, block).collect();
    for &inst in function[block].insts.iter().rev() {
        if wanted.contains(&inst) {
            wanted.extend(function[inst].args.iter().copied());
        }
    }
    let mut stay = Vec::new();
    for inst in std::mem::take(&mut function[block].insts) {
        let node = &function[inst];
        let is_cheap = match node.op {
            Op::Binary(op) => !op.is_division(),
            ref op => matches!(op, Op::PtrAdd | Op::Cast(_)),
        };
        match is_cheap && wanted.contains(&inst) && node.args.iter().all(|arg| !stay.contains(arg))
        {
            true => function[guard].insts.push(inst),
            false => stay.push(inst),
        }
    }
    function[block].insts = stay;
}
