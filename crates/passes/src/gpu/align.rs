//! Gives each access the alignment that its address is known to have.
//!
//! Neighbouring accesses can then be joined. And a vector that is surely less aligned than its type claims, as in
//! `*(float4 *)(p + 1)`, is moved in pieces where the GPU would fault.

use oxcl_analysis::residues::{Residue, Residues};
use oxcl_ir::*;

use super::is_global;
use super::sharing::LOCAL;
use crate::{Context, Transformation};

/// The bytes of the widest access, to which local arguments are aligned too.
const WIDEST: u32 = 16;

pub fn align_accesses(function: &mut Function, context: Context, facts: &LaunchFacts) {
    // This lets neighbouring words be moved at once.
    for SlotData { extent, .. } in function.slots.values_mut() {
        if extent.size.is_multiple_of(WIDEST.into()) {
            extent.align = extent.align.max(WIDEST);
        }
    }
    let given = |value: Value| {
        let index =
            function.arguments().iter().position(|&it| it == value).filter(|_| context.is_entry);
        Residue::multiple_of(match (function.as_const(value), index) {
            (Some(&Const::Slot(slot)), _) => function.slots[slot].extent.align,
            (Some(&Const::Global(id)), _) => context.globals[id].extent.align,
            (_, Some(_)) if function.ty(value) == LOCAL => WIDEST,
            (_, Some(_)) if is_global(function, value) && facts.grid.is_aligned => WIDEST,
            (_, Some(index)) if facts.grid.multiples.contains(index) => 4,
            _ => 1,
        })
    };
    let order = cfg::reverse_postorder(function);
    let residues = Residues::new(function, &order, given);
    for inst in function.insts_in(&order).collect::<Vec<_>>() {
        let Some(&pointer) = function[inst].args.first() else { continue };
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
