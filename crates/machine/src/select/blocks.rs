//! Puts the blocks in order, and estimates how often each runs.

use oxcl_analysis::flow::{analyse, preheader};
use oxcl_ir::cfg::{Cfg, Loops};
use oxcl_ir::{self as ir, EntityRef, EntitySet, SecondaryMap, Terminator};
use rustc_hash::FxHashMap;

use crate::mir::{Block, Edge, Loop};

const TRIPS: f32 = 8.0;
const COLD_SHARE: f32 = 1.0 / 64.0;
/// The most instructions of a branch's side that does little but call.
const SHORT_SIDE: usize = 200;

/// Gives each loop a preheader, and a block of its own to each edge that may need moves.
pub fn split_edges(function: &mut ir::Function) {
    let (cfg, _) = oxcl_passes::loops::add_preheaders(function);
    for &block in &cfg.order {
        let mut terminator = std::mem::take(&mut function[block].terminator);
        if !matches!(terminator, Terminator::Jump(_)) {
            let mut made = FxHashMap::default();
            for edge in terminator.edges_mut() {
                if cfg.predecessors(edge.to).len() > 1 || !edge.args.is_empty() {
                    let add = || {
                        let middle = function.add_block();
                        function[middle].terminator = Terminator::Jump(edge.clone());
                        middle
                    };
                    let middle = *made.entry((edge.to, edge.args.clone())).or_insert_with(add);
                    *edge = middle.into();
                }
            }
        }
        function[block].terminator = terminator;
    }
}

pub fn arrange<T>(
    function: &ir::Function,
    cold: &EntitySet<ir::Block>,
) -> (Cfg, Vec<Block<T>>, Vec<Loop>) {
    let (cfg, nest) = analyse(function);
    let mut order = Vec::with_capacity(cfg.order.len());
    place(&nest, None, &cfg.order, &mut order);
    let mut numbers = SecondaryMap::new();
    (0..).zip(&order).for_each(|(number, &block)| numbers[block] = number);
    let describe = |data: &ir::cfg::LoopData| Loop {
        blocks: numbers[data.header]..numbers[data.header] + data.blocks.len(),
        preheader: preheader(function, &cfg, data.header).map_or(0, |block| numbers[block]),
        parent: data.parent.map(|id| id.index()),
    };
    let loops: Vec<_> = nest.loops.values().map(describe).collect();
    let calling = calling_sides(function, &cfg, &nest);
    let start = |&source: &ir::Block| {
        let edges = function[source].terminator.edges().iter();
        let mut predecessors: smallvec::SmallVec<_> =
            cfg.predecessors(source).iter().map(|&from| numbers[from]).collect();
        predecessors.dedup();
        Block {
            source,
            params: Vec::new(),
            insts: Vec::new(),
            edges: edges.map(|edge| Edge { to: numbers[edge.to], args: Vec::new() }).collect(),
            predecessors,
            frequency: 0.0,
            is_cold: cold.contains(source) || calling.contains(source),
            innermost: nest.innermost(source).map(|id| id.index()),
        }
    };
    let mut blocks: Vec<_> = order.iter().map(start).collect();
    estimate(&mut blocks, &loops);
    (cfg, blocks, loops)
}

/// The short sides of branches that surely call. They count as cold, so that the way round them spills nothing.
fn calling_sides(function: &ir::Function, cfg: &Cfg, nest: &Loops) -> EntitySet<ir::Block> {
    let (mut sides, mut below) = (EntitySet::new(), SecondaryMap::<_, (usize, bool)>::new());
    for &block in cfg.order.iter().rev() {
        let Some(above) = cfg.dominator(block) else { continue };
        let insts = &function[block].insts;
        let size = below[block].0 + insts.len();
        let calls =
            below[block].1 || insts.iter().any(|&it| matches!(function[it].op, ir::Op::Call(_)));
        let edges = function[above].terminator.edges();
        let stays = |edge: &ir::Edge| nest.innermost(edge.to) == nest.innermost(above);
        let is_side =
            cfg.predecessors(block).len() == 1 && edges.len() == 2 && edges.iter().all(stays);
        if is_side && calls && size <= SHORT_SIDE {
            sides.insert(block);
        }
        below[above] = (below[above].0 + size, below[above].1 || calls && !is_side);
    }
    sides
}

/// Reverse postorder, except that each loop is finished before anything that follows it.
fn place(
    nest: &Loops,
    within: Option<ir::cfg::Loop>,
    blocks: &[ir::Block],
    order: &mut Vec<ir::Block>,
) {
    for &block in blocks {
        match nest.headed_by(block) {
            _ if nest.innermost(block) == within => order.push(block),
            Some(inner) if nest[inner].parent == within => {
                place(nest, Some(inner), &nest[inner].blocks, order)
            }
            _ => {}
        }
    }
}

fn estimate<T>(blocks: &mut [Block<T>], loops: &[Loop]) {
    blocks[0].frequency = 1.0;
    for index in 0..blocks.len() {
        let around = blocks[index].innermost.map(|id| &loops[id].blocks);
        let mut earlier = blocks[index].predecessors.iter().filter(|&&from| from < index);
        let is_cold =
            blocks[index].is_cold || index > 0 && earlier.all(|&from| blocks[from].is_cold);
        // Each exit of a loop is taken to be as likely as if it were the only one, so their sum needs a limit.
        let most = around.map_or(1.0, |range| blocks[range.start].frequency);
        let frequency = match around {
            Some(range) if range.start == index => (TRIPS * blocks[index].frequency).min(1e20),
            _ => blocks[index].frequency.clamp(most / 1024.0, most),
        };
        (blocks[index].frequency, blocks[index].is_cold) = (frequency, is_cold);
        let weigh = |edge: &Edge| match edge.to {
            to if blocks[to].is_cold => (to, COLD_SHARE),
            to if around.is_some_and(|range| !range.contains(&to)) => (to, 1.0 / (TRIPS - 1.0)),
            to => (to, 1.0),
        };
        let weights: Vec<_> = blocks[index].edges.iter().map(weigh).collect();
        let total: f32 = weights.iter().map(|edge| edge.1).sum();
        for (to, weight) in weights.into_iter().filter(|edge| edge.0 > index) {
            blocks[to].frequency += frequency * weight / total;
        }
    }
}
