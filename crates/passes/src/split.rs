//! What passes that cut vectors into parts do at the edges between blocks.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// Replaces the parameters that have more than one part, by `count`, and gives the parts of each.
pub fn params(function: &mut Function, count: impl Fn(Type) -> u16) -> FxHashMap<Value, Values> {
    let mut parts = FxHashMap::default();
    for block in cfg::prune(function).into_iter().skip(1) {
        for param in std::mem::take(&mut function[block].params) {
            let (ty, count) = (function.ty(param), count(function.ty(param)));
            if count == 1 {
                function[block].params.push(param);
            } else {
                let part = ty.with_lanes(ty.lanes / count);
                parts.insert(param, (0..count).map(|_| function.add_param(block, part)).collect());
            }
        }
    }
    parts
}

/// Replaces the argument of every edge by its parts.
pub fn arguments(function: &mut Function, parts_of: impl Fn(&mut Builder, Value) -> Values) {
    for block in cfg::reverse_postorder(function) {
        let mut terminator = std::mem::take(&mut function[block].terminator);
        let builder = &mut Builder::new(function, block);
        for edge in terminator.edges_mut() {
            edge.args = edge.args.iter().flat_map(|&arg| parts_of(builder, arg)).collect();
        }
        builder.terminate(terminator);
    }
}
