//! Tidies what selection has made, before registers are allocated.

mod folding;
mod numbering;
mod schedule;

use cranelift_entity::SecondaryMap;

pub use self::schedule::schedule;
use crate::Isa;
use crate::mir::{Effect, Function, Reg};

type UseCounts = SecondaryMap<Reg, u32>;

pub fn improve<T: Isa>(function: &mut Function<T>) {
    remove_dead(function);
    numbering::share_and_hoist(function);
    let counts = remove_dead(function);
    folding::fold_loads(function, &counts);
}

/// The IR has no dead cycle, so one walk back finds all. A parameter that loses its last use stays.
fn remove_dead<T>(function: &mut Function<T>) -> UseCounts {
    let mut counts = UseCounts::with_capacity(function.regs.len());
    let mut is_needed = Vec::new();
    for block in function.blocks.iter_mut().rev() {
        block.edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| counts[arg] += 1);
        for inst in block.insts.iter().rev() {
            is_needed
                .push(inst.effect == Effect::Ordered || inst.defs().any(|def| counts[def] > 0));
            if is_needed.last() == Some(&true) {
                inst.uses().for_each(|reg| counts[reg] += 1);
            }
        }
        block.insts.retain(|_| is_needed.pop() == Some(true));
    }
    counts
}
