//! Code sinking: what only one side of a branch needs is computed there.

use oxcl_analysis::flow::analyse;
use oxcl_ir::cfg::{Cfg, Loops};
use oxcl_ir::*;

use crate::Transformation;

/// The most steps up the dominator tree, which keeps the pass linear.
const MAX_CLIMB: usize = 16;

pub fn sink(function: &mut Function) {
    let ((cfg, loops), origins) = (analyse(function), function.defining_blocks());
    let sources = sources(function, &cfg, &loops, &origins);
    // A block that dominates all the uses so far. Walking backwards meets them before the definition.
    let mut needed = SecondaryMap::<Value, Option<Block>>::new();
    let need = |needed: &mut SecondaryMap<_, Option<Block>>, value: Value, user: Block| {
        let above = |&block: &Block| cfg.dominates(block, user);
        needed[value] = climb(&cfg, needed[value].unwrap_or(user)).find(above).or(origins[value]);
    };
    // Each block's instructions, from the last to the first.
    let mut placed = SecondaryMap::<Block, Vec<Value>>::new();
    for &block in cfg.order.iter().rev() {
        function[block].terminator.uses().for_each(|value| need(&mut needed, value, block));
        for &inst in function[block].insts.iter().rev() {
            let is_guarded = |&it: &Block| {
                cfg.predecessors(it).len() == 1 && loops.innermost(it) == loops.innermost(block)
            };
            let below = needed[inst]
                .filter(|_| may_move(&function[inst].op) && sources[inst] != Sources::Many)
                .and_then(|users| {
                    climb(&cfg, users).take_while(|&it| it != block).find(is_guarded)
                });
            if below.is_some() {
                Transformation::Sinking.fired();
            }
            let home = below.unwrap_or(block);
            placed[home].push(inst);
            function[inst].args.iter().for_each(|&arg| need(&mut needed, arg, home));
        }
    }
    for &block in &cfg.order {
        function[block].insts = placed[block].iter().rev().copied().collect();
    }
}

/// What a value is computed from that cannot move with it, and would be kept in registers in its place.
#[derive(Clone, Copy, Default, PartialEq)]
enum Sources {
    #[default]
    None,
    One(Value),
    Many,
}

/// What a loop carries or does not change takes its register anyway, and is left out.
fn sources(
    function: &Function,
    cfg: &Cfg,
    loops: &Loops,
    origins: &SecondaryMap<Value, Option<Block>>,
) -> SecondaryMap<Value, Sources> {
    let mut sources = SecondaryMap::new();
    for &block in &cfg.order {
        if loops.headed_by(block).is_none() {
            function[block].params.iter().for_each(|&param| sources[param] = Sources::One(param));
        }
        let is_near = |&&arg: &&Value| {
            origins[arg].is_some_and(|it| loops.innermost(it) == loops.innermost(block))
        };
        for &inst in &function[block].insts {
            let operands = function[inst].args.iter().filter(is_near).map(|&arg| sources[arg]);
            let joined = operands.fold(Sources::None, |all, next| match (all, next) {
                (Sources::None, only) | (only, Sources::None) => only,
                _ if all == next => all,
                _ => Sources::Many,
            });
            sources[inst] = if may_move(&function[inst].op) { joined } else { Sources::One(inst) };
        }
    }
    sources
}

fn climb(cfg: &Cfg, from: Block) -> impl Iterator<Item = Block> {
    std::iter::successors(Some(from), |&block| cfg.dominator(block)).take(MAX_CLIMB)
}

/// Inline assembly stays with its outputs.
pub fn may_move(op: &Op) -> bool {
    op.is_pure() && !matches!(op, Op::Native(_) | Op::Output(_))
}
