//! Loop rotation: moves a loop's test from its top to its bottom, so that a trip takes one branch.
//!
//! ```text
//! while i < n: body        =>      if i < n: do body while i < n
//! ```
//!
//! The body then surely runs once the loop is entered, and its invariant loads can be hoisted.

use oxcl_analysis::flow;
use oxcl_ir::cfg::{Cfg, Loop, Loops};
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::copy::duplicate;
use crate::{Transformation, loops};

const LONGEST_HEADER: usize = 24;

/// Says whether there were any. Simplify afterwards.
pub fn rotate_loops(function: &mut Function, layout: DataLayout) -> bool {
    let (cfg, nest) = loops::add_preheaders(function);
    if nest.loops.keys().all(|id| body_of(function, &cfg, &nest, id).is_none()) {
        return false;
    }
    loops::close(function, layout);
    let (cfg, nest) = loops::add_preheaders(function);
    // Outer loops first, since the test in front of an inner one is not among their blocks.
    for (id, data) in nest.loops.iter().rev() {
        if let Some(body) = body_of(function, &cfg, &nest, id)
            && let Some(preheader) = flow::preheader(function, &cfg, data.header)
        {
            rotate(function, preheader, &data.blocks, body);
        }
    }
    true
}

/// The block after the test, of a loop that has one at its top and none at its bottom.
fn body_of(function: &Function, cfg: &Cfg, nest: &Loops, id: Loop) -> Option<Block> {
    let header = nest[id].header;
    let Terminator::Branch(_, edges) = &function[header].terminator else { return None };
    let leaves = |edge: &Edge| !nest.contains(id, edge.to);
    let body = edges[1 - edges.iter().position(leaves)?].to;
    let insts = &function[header].insts;
    // The outputs of an instruction that has several cannot be passed on as one.
    let may_copy = |node: &Node| {
        (node.op.is_pure() || node.op.is_load()) && !node.has_effect() && !node.ty.is_void()
    };
    let is_cheap = insts.len() <= LONGEST_HEADER && insts.iter().all(|&it| may_copy(&function[it]));
    let is_rotated =
        flow::latches(cfg, header).any(|it| function[it].terminator.edges().iter().any(leaves));
    (is_cheap && !is_rotated && cfg.predecessors(body).len() == 1).then_some(body)
}

/// The body becomes the header, and takes all that the old one defines as parameters.
fn rotate(function: &mut Function, preheader: Block, blocks: &[Block], body: Block) {
    Transformation::LoopRotation.fired();
    let header = blocks[0];
    let defined = [&function[header].params[..], &function[header].insts[..]].concat();
    let params: FxHashMap<Value, Value> =
        defined.iter().map(|&it| (it, function.add_param(body, function.ty(it)))).collect();
    let passed = |value: Value| params.get(&value).copied().unwrap_or(value);
    for &block in &blocks[1..] {
        for inst in function[block].insts.clone() {
            function[inst].args.iter_mut().for_each(|arg| *arg = passed(*arg));
        }
        function[block].terminator.map_uses(passed);
    }
    for edge in function[header].terminator.edges_mut().iter_mut().filter(|edge| edge.to == body) {
        edge.args.extend_from_slice(&defined);
    }
    function[body].unroll = function[header].unroll.take();
    let guard = duplicate(function, &[header], (header, header));
    function[preheader].terminator.redirect(header, guard);
}
