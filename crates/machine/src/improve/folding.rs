//! Makes a load the memory operand of its only user.

use cranelift_entity::SecondaryMap;

use super::UseCounts;
use crate::mir::{Address, Arg, Effect, Function, Inst, Operand, Reg, Role};

pub fn fold_loads<T>(function: &mut Function<T>, counts: &UseCounts) {
    // For each load, its block and its place there.
    let mut loads = SecondaryMap::<Reg, Option<(usize, usize)>>::new();
    for (number, block) in function.blocks.iter_mut().enumerate() {
        let (mut last_ordered, mut is_folded) = (0, vec![false; block.insts.len()]);
        for index in 0..block.insts.len() {
            let (earlier, inst) = (&block.insts[..index], &block.insts[index]);
            let candidate = |(position, arg): (usize, &Arg)| {
                let operand = arg
                    .operand()
                    .filter(|it| it.role.contains(Role::MEMORY) && counts[it.reg] == 1)?;
                let (_, at) = loads[operand.reg].filter(|place| place.0 == number)?;
                let is_unchanged =
                    earlier[at].effect == Effect::ReadsConstant || at >= last_ordered;
                let address = as_operand(earlier[at].loaded()?, operand)?;
                (is_unchanged && inst.may_fold(position)).then_some((position, at, address))
            };
            if let Some((position, at, address)) =
                inst.args.iter().enumerate().rev().find_map(candidate)
            {
                let effect =
                    if inst.effect == Effect::Ordered { inst.effect } else { earlier[at].effect };
                (block.insts[index].args[position], block.insts[index].effect) =
                    (address.into(), effect);
                is_folded[at] = true;
            }
            let inst = &block.insts[index];
            match inst.effect {
                Effect::Ordered => last_ordered = index + 1,
                _ if inst.loaded().is_some() => {
                    inst.defs().for_each(|def| loads[def] = Some((number, index)))
                }
                _ => {}
            }
        }
        let mut is_folded = is_folded.into_iter();
        block.insts.retain(|_| is_folded.next() == Some(false));
    }
}

/// The operand may see less than was loaded, but no more.
fn as_operand(address: Address, operand: Operand) -> Option<Address> {
    let view = operand.view;
    if address.broadcast == 0 {
        return (view.bytes <= address.bytes).then_some(Address { bytes: view.bytes, ..address });
    }
    (view.lane_bytes == address.bytes && address.bytes >= 4)
        .then(|| Address { broadcast: view.bytes / view.lane_bytes, ..address })
}

impl<T> Inst<T> {
    /// Whether an operand that may be in memory can be now: no other is, and one is left to overwrite.
    pub fn may_fold(&self, position: usize) -> bool {
        let is_reused = |arg: &Arg| arg.operand().is_some_and(|it| it.role.contains(Role::REUSED));
        !self.args.iter().any(Arg::is_memory)
            && (!is_reused(&self.args[position])
                || self.args.iter().filter(|arg| is_reused(arg)).count() > 1)
    }
}
