//! Gives each mask the width of the lanes that it mostly goes with.

use oxcl_analysis::flow::analyse;
use oxcl_ir::*;

use crate::lane_bits;
use crate::sets::DisjointSets;

pub fn is_mask(ty: Type) -> bool {
    ty.is_bool() && ty.is_vector()
}

/// In bits. Masks that meet in logic or at a join have one width, but a comparison keeps that of its operands.
pub fn widths(function: &Function) -> SecondaryMap<Value, u32> {
    let (cfg, loops) = analyse(function);
    // Constants and splats are made anew at any width.
    let is_fixed = |value: &Value| {
        is_mask(function.ty(*value)) && !matches!(function[*value].op, Op::Const(_) | Op::Splat)
    };
    let (mut sets, mut votes, mut masks) = (DisjointSets::default(), Vec::new(), Vec::new());
    for &block in &cfg.order {
        let weight = 8_f32.powi(loops.around(block).take(8).count() as i32);
        masks.extend(
            function[block].params.iter().chain(&function[block].insts).copied().filter(is_fixed),
        );
        for &inst in &function[block].insts {
            let node = &function[inst];
            if let Op::Compare(_) = node.op {
                votes.extend(is_fixed(&inst).then(|| (inst, function.ty(node.args[0]), weight)));
            }
            for mask in node.args.iter().copied().filter(is_fixed) {
                match node.op {
                    Op::Binary(_) | Op::Shuffle(_) => drop(sets.join(inst, mask)),
                    Op::MaskedStore { .. } | Op::Scatter { .. } => {
                        votes.push((mask, function.ty(node.args[node.args.len() - 2]), weight));
                    }
                    _ if node.ty.is_vector() => votes.push((mask, node.ty, weight)),
                    _ => {}
                }
            }
        }
        for edge in function[block].terminator.edges() {
            for (&param, &arg) in
                function[edge.to].params.iter().zip(&edge.args).filter(|it| is_fixed(it.1))
            {
                sets.join(param, arg);
            }
        }
    }
    let mut tallies = SecondaryMap::<Value, [f32; 4]>::new();
    for (mask, ty, weight) in votes {
        tallies[sets.find(mask)][(lane_bits(ty) / 8).ilog2() as usize] += weight;
    }
    let mut widths = SecondaryMap::with_default(32);
    for mask in masks {
        let tally = tallies[sets.find(mask)];
        let winner = [0, 1, 3, 2].into_iter().max_by(|&a, &b| tally[a].total_cmp(&tally[b]));
        widths[mask] = match function[mask].op {
            Op::Compare(_) => lane_bits(function.ty(function[mask].args[0])),
            _ => 8 << winner.unwrap_or_default(),
        };
    }
    widths
}
