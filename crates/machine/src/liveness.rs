//! Where virtual registers are live. Constants never are.

use cranelift_entity::SecondaryMap;

use crate::mir::{Function, Reg};

/// For each block, in order and without its parameters.
pub type LiveIn = Vec<Vec<Reg>>;

/// Each register is followed back from its uses, so the work is as long as the answer.
pub fn live_in<T>(function: &Function<T>) -> LiveIn {
    let mut origins = SecondaryMap::<Reg, usize>::with_capacity(function.regs.len());
    let mut uses = Vec::new();
    for (number, block) in function.blocks.iter().enumerate() {
        block.params.iter().for_each(|&param| origins[param] = number);
        for inst in &block.insts {
            uses.extend(inst.uses().filter(|&reg| origins[reg] != number).map(|reg| (reg, number)));
            inst.defs().for_each(|def| origins[def] = number);
        }
        uses.extend(block.edges.iter().flat_map(|edge| &edge.args).map(|&reg| (reg, number)));
    }
    uses.retain(|&(reg, _)| !function.is_constant(reg));
    uses.sort_unstable();
    let (mut live_in, mut work) = (vec![Vec::new(); function.blocks.len()], Vec::new());
    for (reg, user) in uses {
        work.push(user);
        while let Some(block) = work.pop() {
            if block != origins[reg] && live_in[block].last() != Some(&reg) {
                live_in[block].push(reg);
                work.extend(&function.blocks[block].predecessors);
            }
        }
    }
    live_in
}

/// Some may come more than once.
pub fn live_out<'a, T>(
    function: &'a Function<T>,
    live_in: &'a LiveIn,
    block: usize,
) -> impl Iterator<Item = Reg> {
    let edges = function.blocks[block].edges.iter();
    edges
        .flat_map(|edge| live_in[edge.to].iter().chain(&edge.args))
        .copied()
        .filter(|&reg| !function.is_constant(reg))
}
