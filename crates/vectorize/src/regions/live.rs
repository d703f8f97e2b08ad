//! What each region needs from those before it.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;

use super::cuts::Cuts;
use crate::shapes::Shapes;

/// The most instructions that are repeated rather than saving their result.
const RECOMPUTE_BUDGET: u32 = 48;

/// Indexed by region.
pub struct Needs {
    pub saved: Vec<Vec<Value>>,
    /// Operands come before their users.
    pub recomputed: Vec<Vec<Value>>,
}

impl Needs {
    pub fn new(item: &Function, cuts: &Cuts, in_group: &Shapes) -> Self {
        let (cfg, homes) = (Cfg::new(item), item.defining_blocks());
        let is_given = |value: Value| homes[value].is_none_or(|home| home == item.entry());
        let mut users = SecondaryMap::<Value, Vec<Block>>::new();
        let mut costs = SecondaryMap::<Value, Option<u32>>::new();
        let mut values = Vec::new();
        for &block in &cfg.order {
            let data = &item[block];
            let operands = data.insts.iter().flat_map(|&inst| item[inst].args.iter().copied());
            for value in
                operands.chain(data.terminator.uses()).filter(|&value| homes[value] != Some(block))
            {
                users[value].push(block);
            }
            values.extend(
                data.params.iter().chain(&data.insts).copied().filter(|&value| !is_given(value)),
            );
            for &inst in &data.insts {
                let node = &item[inst];
                let reads_group = node.op.is_load()
                    && item.ty(node.args[0]).space() == Some(AddressSpace::Constant)
                    && in_group[inst].is_uniform();
                let is_cheap = match node.op {
                    Op::Binary(op) if op.is_division() => item.as_const(node.args[1]).is_some(),
                    ref op => op.is_pure() && !node.ty.is_float() || reads_group,
                };
                let cost = |&arg: &Value| {
                    costs[arg].or((is_given(arg) || in_group[arg].is_uniform()).then_some(0))
                };
                let total = node.args.iter().map(cost).sum::<Option<u32>>().map(|sum| sum + 1);
                costs[inst] = total.filter(|&total| is_cheap && total <= RECOMPUTE_BUDGET);
            }
        }

        let mut this = Self {
            saved: vec![Vec::new(); cuts.starts.len()],
            recomputed: vec![Vec::new(); cuts.starts.len()],
        };
        // Users first, since recomputing a value at a cut is a use of its operands there.
        let mut visited = SecondaryMap::<Block, Option<Value>>::new();
        for &value in values.iter().rev() {
            let mut work = std::mem::take(&mut users[value]);
            while let Some(block) = work.pop() {
                if homes[value] == Some(block) || visited[block].replace(value) == Some(value) {
                    continue;
                }
                match cuts.region_at[block] {
                    Some(region) if costs[value].is_some() => {
                        this.recomputed[region].push(value);
                        item[value].args.iter().for_each(|&arg| users[arg].push(block));
                        continue;
                    }
                    Some(region) => this.saved[region].push(value),
                    None => {}
                }
                work.extend(cfg.predecessors(block));
            }
        }
        this.saved.iter_mut().chain(&mut this.recomputed).for_each(|values| values.reverse());
        this
    }
}
