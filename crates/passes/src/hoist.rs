//! Moves what does not change in a loop out of it.

use oxcl_ir::*;
use rustc_hash::FxHashSet;

use crate::{Context, loops};
use oxcl_analysis::addresses::split_constant;
use oxcl_analysis::alias::Roots;
use oxcl_analysis::effects::Footprint;
use oxcl_analysis::flow::preheader;

pub fn hoist(function: &mut Function, context: Context) {
    hoist_for(function, context, usize::MAX);
}

/// A loop that broadcasts more scalars from memory than there are vector `registers` keeps those loads. Outside it they
/// would be spilled as whole vectors, and read back at the same cost.
pub fn hoist_for(function: &mut Function, context: Context, registers: usize) {
    let (cfg, nest) = loops::add_preheaders(function);
    if nest.loops.is_empty() {
        return;
    }
    let roots = Roots::new(function, &cfg.order, context.is_entry);
    let mut defined_in = function.defining_blocks();
    for (id, data) in nest.loops.iter() {
        let Some(preheader) = preheader(function, &cfg, data.header) else { continue };
        let footprint = Footprint::of(function, &roots, function.insts_in(&data.blocks));
        // The last block that every trip passes before it leaves or goes round.
        let ends_trip = |block: &Block| {
            function[*block]
                .terminator
                .edges()
                .iter()
                .any(|edge| edge.to == data.header || !nest.contains(id, edge.to))
        };
        let certain = data
            .blocks
            .iter()
            .copied()
            .filter(ends_trip)
            .reduce(|a, b| cfg.common_dominator(a, b))
            .unwrap_or(data.header);
        let own = data.blocks.iter().filter(|&&block| nest.innermost(block) == Some(id));
        let broadcast: FxHashSet<Value> = (own.clone().flat_map(|&block| &function[block].insts))
            .filter(|&&inst| function[inst].op == Op::Splat)
            .map(|&inst| function[inst].args[0])
            .filter(|&scalar| function[scalar].op.is_load())
            .collect();
        for &block in own {
            let always_runs = cfg.dominates(block, certain);
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&inst| {
                let node = &function[inst];
                let is_outside =
                    |&arg: &Value| defined_in[arg].is_none_or(|origin| !nest.contains(id, origin));
                let may_move = || match node.op {
                    Op::Binary(op)
                        if op.is_division() && function.as_const(node.args[1]).is_none() =>
                    {
                        always_runs || !node.ty.is_vector()
                    }
                    _ if broadcast.len() > registers && broadcast.contains(&inst) => false,
                    _ if node.op.is_load() && !node.has_effect() => {
                        let is_unchanged = node.flags.contains(Flags::INVARIANT)
                            || !footprint.may_change(function, &roots, node.args[0]);
                        is_unchanged && (always_runs || is_in_bounds(function, context, node))
                    }
                    _ => node.op.is_pure(),
                };
                let moves = node.args.iter().all(is_outside) && may_move();
                if moves {
                    if node.op.is_load() {
                        crate::Transformation::LoadHoisting.fired();
                    }
                    function[preheader].insts.push(inst);
                    defined_in[inst] = Some(preheader);
                }
                !moves
            });
            function[block].insts = insts;
        }
    }
}

/// Whether a load reads a known part of a variable.
fn is_in_bounds(function: &Function, context: Context, load: &Node) -> bool {
    let (base, offset) = split_constant(function, load.args[0]);
    let extent = match (function.as_const(base), &load.op) {
        (Some(&Const::Global(id)), Op::Load { .. }) => context.globals[id].extent,
        (Some(&Const::Slot(slot)), Op::Load { .. }) => function.slots[slot].extent,
        _ => return false,
    };
    offset >= 0 && offset as u64 + context.layout.size_of(load.ty) <= extent.size
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broadcasts_leave_a_loop_only_if_the_registers_hold_them_all() {
        let text = "kernel @k(out: global* [restrict], a: global* [restrict], b: global* [restrict], n: i32) {
              jump head(i32 0)
            head(i: i32):
              x: i32 = load(4) a
              y: i32 = load(4) b
              xs: i32x4 = splat x
              ys: i32x4 = splat y
              sum: i32x4 = add xs, ys
              store(4) out, sum
              next: i32 = add i, 1
              more: bool = slt next, n
              branch more, head(next), done
            done:
              return
            }";
        let loads_in_front = |registers| {
            let mut module: Module = text.parse().unwrap();
            let context =
                Context { layout: module.layout, globals: &module.globals, is_entry: true };
            let kernel = module.functions.values_mut().next().unwrap();
            hoist_for(kernel, context, registers);
            kernel[kernel.entry()].insts.iter().filter(|&&inst| kernel[inst].op.is_load()).count()
        };
        assert_eq!([1, 2].map(loads_in_front), [0, 2]);
    }
}
