//! Gives each access to a buffer the alignment that its address is known to have.
//!
//! Neighbouring accesses can then be joined. And a vector that is surely less aligned than its type claims, as in
//! `*(float4 *)(p + 1)`, is moved in pieces where the GPU would fault.

use oxcl_analysis::residues::{Residue, Residues};
use oxcl_ir::*;

use super::is_global;
use crate::{Context, Transformation};

pub fn align_accesses(function: &mut Function, context: Context, facts: &LaunchFacts) {
    let argument = |index: usize| match function.arguments()[index] {
        _ if !context.is_entry => Residue::UNKNOWN,
        pointer if is_global(function, pointer) && facts.grid.is_aligned => {
            Residue::multiple_of(16)
        }
        _ if facts.grid.multiples.contains(index) => Residue::multiple_of(4),
        _ => Residue::UNKNOWN,
    };
    let order = cfg::reverse_postorder(function);
    let residues = Residues::new(function, &order, argument);
    for inst in function.insts_in(&order).collect::<Vec<_>>() {
        let Some(&pointer) = function[inst].args.first().filter(|&&it| is_global(function, it))
        else {
            continue;
        };
        let known = residues.get(function, pointer);
        if let Op::Load { align } | Op::Store { align } = &mut function[inst].op
            && (*align < known.alignment()
                || *align > known.alignment() && known.is_alignment_exact())
        {
            Transformation::Realignment.fired();
            *align = known.alignment();
        }
    }
}
