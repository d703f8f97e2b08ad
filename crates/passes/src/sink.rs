//! Code sinking: what only one side of a branch needs is computed there.

use oxcl_analysis::flow::analyse;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;

use crate::Transformation;

/// The most steps up the dominator tree, which keeps the pass linear.
const MAX_CLIMB: usize = 16;

pub fn sink(function: &mut Function) {
    let ((cfg, loops), origins) = (analyse(function), function.defining_blocks());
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
            let below = needed[inst].filter(|_| may_move(&function[inst].op)).and_then(|users| {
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

fn climb(cfg: &Cfg, from: Block) -> impl Iterator<Item = Block> {
    std::iter::successors(Some(from), |&block| cfg.dominator(block)).take(MAX_CLIMB)
}

/// Inline assembly stays with its outputs.
pub fn may_move(op: &Op) -> bool {
    op.is_pure() && !matches!(op, Op::Native(_) | Op::Output(_))
}
