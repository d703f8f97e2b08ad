//! Finds the integers and pointers that are used after their loop, where LLVM must not see whence they come.
//!
//! Its scalar evolution takes time exponential in the length of a chain of loops, each starting where the last ended.

use oxcl_ir::cfg::{Cfg, Loops};
use oxcl_ir::{Block, Function, Scalar, Value};
use rustc_hash::FxHashSet;

/// A chain of this many loops costs little.
const MOST_LOOPS_IN_VIEW: usize = 8;

/// Each value with a block that uses it, or takes it as an argument. There are none if no chain can be long.
pub fn to_conceal(function: &Function) -> FxHashSet<(Value, Block)> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg);
    if loops.loops.len() <= MOST_LOOPS_IN_VIEW {
        return FxHashSet::default();
    }
    let defined_in = function.defining_blocks();
    let (mut escapes, mut sources) = (FxHashSet::default(), FxHashSet::default());
    let mut note = |value: Value, user: Block| {
        let ty = function.ty(value);
        if (ty.is_int() && ty.scalar != Scalar::I128 || ty.space().is_some())
            && !ty.is_vector()
            && let Some(source) = defined_in[value].and_then(|origin| loops.innermost(origin))
            && !loops.contains(source, user)
        {
            escapes.insert((value, user));
            sources.insert(source);
        }
    };
    for &block in &cfg.order {
        let data = &function[block];
        let operands = data.insts.iter().flat_map(|&inst| function[inst].args.iter().copied());
        operands.chain(data.terminator.operand()).for_each(|value| note(value, block));
        for edge in data.terminator.edges() {
            edge.args.iter().for_each(|&value| note(value, edge.to));
        }
    }
    if sources.len() <= MOST_LOOPS_IN_VIEW { FxHashSet::default() } else { escapes }
}
