//! Orders the terms of addresses, so that what changes least is shared.

use oxcl_analysis::flow::analyse;
use oxcl_ir::*;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, addresses};

use crate::queries;
use crate::tile::Tiling;

/// Sums every address with its uniform and loop-invariant terms first.
pub fn order(item: &mut Function, tiling: &Tiling, context: Context) {
    let (_, nest) = analyse(item);
    let defined_in = item.defining_blocks();
    let mut rank = SecondaryMap::<Value, (bool, usize)>::new();
    rank[item.arguments()[item.params.len() - queries::POSITIONS]] = (false, 1);
    for block in cfg::reverse_postorder(item) {
        for &value in item[block].params.iter().chain(&item[block].insts) {
            let node = &item[value];
            let own = match node.op {
                Op::Query(_) => (tiling.width() > 1, 0),
                _ if node.op.is_pure() => (false, 0),
                _ => (
                    false,
                    defined_in[value]
                        .map_or(0, |origin| 2 * nest.around(origin).count())
                        .max(rank[value].1),
                ),
            };
            rank[value] =
                node.args.iter().map(|&arg| rank[arg]).fold(own, |a, b| (a.0 || b.0, a.1.max(b.1)));
        }
    }
    addresses::normalize(item, |_, _, _| true, |value| (rank[value].1, rank[value].0));
    simplify(item, context);
}
