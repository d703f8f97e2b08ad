//! Computes equal values once, and outside the loops in which they do not change.

use std::hash::{Hash, Hasher};

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHasher};

use crate::Isa;
use crate::mir::{Arg, Effect, Function, Inst, Operand, Reg};

pub fn share_and_hoist<T: Isa>(function: &mut Function<T>) {
    let mut replaced = SecondaryMap::<Reg, Option<Reg>>::with_capacity(function.regs.len());
    let mut origins = SecondaryMap::<Reg, usize>::with_capacity(function.regs.len());
    // The block and the place of the latest instruction with each hash.
    let mut seen = FxHashMap::<u64, (usize, usize)>::default();
    for block in 0..function.blocks.len() {
        function.blocks[block].params.iter().for_each(|&param| origins[param] = block);
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts.reserve(insts.len());
        for mut inst in insts {
            inst.visit(|operand| operand.reg = replaced[operand.reg].unwrap_or(operand.reg));
            let mut home = block;
            if inst.effect == Effect::Pure {
                let latest = inst.uses().map(|reg| origins[reg]).max().unwrap_or(0);
                for data in function.around(block).take_while(|data| latest < data.blocks.start) {
                    if function.blocks[data.preheader].frequency <= function.blocks[home].frequency
                    {
                        home = data.preheader;
                    }
                }
                let mut hasher = FxHasher::default();
                inst.op.hash(&mut hasher);
                inputs(&inst).for_each(|arg| arg.hash(&mut hasher));
                let place = (home, function.blocks[home].insts.len());
                let (at, index) = *seen.entry(hasher.finish()).or_insert(place);
                if let Some(earlier) = function.blocks[at].insts.get(index)
                    && function
                        .cfg
                        .dominates(function.blocks[at].source, function.blocks[home].source)
                    && earlier.op == inst.op
                    && inputs(earlier).eq(inputs(&inst))
                {
                    inst.defs()
                        .zip(earlier.defs())
                        .for_each(|(own, other)| replaced[own] = Some(other));
                    continue;
                }
                if (at, index) != place {
                    seen.insert(hasher.finish(), place);
                }
            }
            inst.defs().for_each(|def| origins[def] = home);
            function.blocks[home].insts.push(inst);
        }
        for arg in function.blocks[block].edges.iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = replaced[*arg].unwrap_or(*arg);
        }
    }
}

/// The arguments, without the names of the definitions.
fn inputs<T>(inst: &Inst<T>) -> impl Iterator<Item = Arg> {
    inst.args.iter().map(|&arg| match arg {
        Arg::Reg(operand) if operand.is_def() => Operand { reg: Reg::NONE, ..operand }.into(),
        _ => arg,
    })
}
