//! Restores values as late as may be and saves them as early, so that few wait in registers.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use oxcl_passes::dead::remove_dead;
use oxcl_passes::loops::add_preheaders;

use super::state::State;

/// Nothing moves into a loop.
pub fn shorten_lives(region: &mut Function, state: &State) {
    let (cfg, nest) = add_preheaders(region);
    let with_record = |inst: Value| {
        let node = &region[inst];
        matches!(node.op, Op::Load { .. } | Op::Store { .. })
            .then(|| Some((inst, state.record_at(region, node.args[0])?)))?
    };
    let (restores, saves): (Vec<_>, Vec<_>) =
        region.insts().filter_map(with_record).partition(|access| region[access.0].op.is_load());
    let mut defined_in = region.defining_blocks();

    let needed = first_needs(region, &cfg);
    for &(load, _) in &restores {
        let mut above = std::iter::successors(needed[load], |&block| cfg.dominator(block));
        if let (Some(origin), Some(target)) =
            (defined_in[load], above.find(|&block| nest.innermost(block).is_none()))
            && origin != target
            && cfg.dominates(origin, target)
        {
            region[origin].insts.retain(|&inst| inst != load);
            region[target].insts.insert(0, load);
            defined_in[load] = Some(target);
        }
    }
    let destinations = destinations(region, &cfg);
    for &(store, record) in &saves {
        let (pointer, value) = (region[store].args[0], region[store].args[1]);
        let (Some(origin), Some(made)) = (defined_in[store], defined_in[value]) else { continue };
        // A value that only passes through is already where it belongs.
        if region[value].op.is_load() && region[value].args[0] == pointer {
            region[origin].insts.retain(|&inst| inst != store);
            continue;
        }
        let above = std::iter::successors(Some(origin), |&block| cfg.dominator(block));
        let on_the_way = above
            .take_while(|&block| cfg.dominates(made, block) && destinations[block] == Some(origin));
        let Some(target) = on_the_way.filter(|&block| nest.innermost(block).is_none()).last()
        else {
            continue;
        };
        let is_done =
            |value: Value| defined_in[value].is_none_or(|other| cfg.dominates(other, target));
        if target != origin
            && is_done(pointer)
            && restores.iter().all(|&(load, other)| other != record || is_done(load))
        {
            region[origin].insts.retain(|&inst| inst != store);
            region[target].insts.push(store);
        }
    }
    remove_dead(region);
}

/// For each value, the last block that comes before all of its uses.
fn first_needs(region: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<Block>> {
    let mut needed = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &cfg.order {
        let operands =
            region[block].insts.iter().flat_map(|&inst| region[inst].args.iter().copied());
        for value in operands.chain(region[block].terminator.uses()) {
            needed[value] =
                Some(needed[value].map_or(block, |other| cfg.common_dominator(other, block)));
        }
    }
    needed
}

/// For each block, the one exit that it leads to, or the entry if there are several.
fn destinations(region: &Function, cfg: &Cfg) -> SecondaryMap<Block, Option<Block>> {
    let mut destinations = SecondaryMap::<Block, Option<Block>>::new();
    for &exit in cfg.order.iter().filter(|&&block| region[block].terminator.edges().is_empty()) {
        let mut work = vec![exit];
        while let Some(block) = work.pop() {
            let now = Some(if destinations[block].is_none_or(|other| other == exit) {
                exit
            } else {
                region.entry()
            });
            if std::mem::replace(&mut destinations[block], now) != now {
                work.extend(cfg.predecessors(block));
            }
        }
    }
    destinations
}
