//! Computes a block parameter's next value after the last use of its present one, so that both can have one register.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

pub fn delay(function: &mut Function) {
    let mut updated = FxHashMap::<Value, Value>::default();
    for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
        updated.extend(edge.args.iter().copied().zip(function[edge.to].params.iter().copied()));
    }
    for block in function.blocks.keys() {
        let insts = &function[block].insts;
        if !insts.iter().any(|inst| updated.contains_key(inst)) {
            continue;
        }
        // The positions of each value's first and last use.
        let mut uses = FxHashMap::<Value, (usize, usize)>::default();
        for (position, &inst) in insts.iter().enumerate() {
            for &arg in &function[inst].args {
                uses.entry(arg).or_insert((position, position)).1 = position;
            }
        }
        let place = |(position, &inst): (usize, &Value)| {
            let wanted = uses.get(&inst).map_or(usize::MAX, |&(first, _)| first);
            let freed = updated.get(&inst).and_then(|param| uses.get(param)).map(|&(_, last)| last);
            let may_move = oxcl_passes::sink::may_move(&function[inst].op);
            match freed.filter(|&freed| may_move && position < freed && freed < wanted) {
                Some(freed) => (freed, true, inst),
                None => (position, false, inst),
            }
        };
        let mut placed: Vec<_> = insts.iter().enumerate().map(place).collect();
        placed.sort_by_key(|&(position, is_behind, _)| (position, is_behind));
        function[block].insts = placed.into_iter().map(|(.., inst)| inst).collect();
    }
}
