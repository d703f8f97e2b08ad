//! What each region needs from those before it.

use oxcl_analysis::liveness::Liveness;
use oxcl_ir::*;

use super::cuts::Cuts;
use oxcl_analysis::uniformity::Shapes;

/// The most instructions that are repeated rather than saving their result.
const RECOMPUTE_BUDGET: u32 = 48;

/// Indexed by region.
pub struct Needs {
    pub saved: Vec<Vec<Value>>,
    /// Operands come before their users.
    pub recomputed: Vec<Vec<Value>>,
}

/// The instructions that are worked out again after a cut, rather than saved.
pub fn recomputable(item: &Function, [in_group, in_tile]: [&Shapes; 2]) -> EntitySet<Value> {
    let mut costs = SecondaryMap::<Value, Option<u32>>::new();
    item.arguments().iter().for_each(|&argument| costs[argument] = Some(0));
    let mut cheap = EntitySet::new();
    for block in cfg::reverse_postorder(item) {
        for &inst in &item[block].insts {
            let node = &item[inst];
            let reads_group = node.op.is_load()
                && item.ty(node.args[0]).space() == Some(AddressSpace::Constant)
                && in_group[inst].is_uniform();
            let is_cheap = match node.op {
                Op::Binary(op) if op.is_division() => item.as_const(node.args[1]).is_some(),
                ref op => op.is_pure() && !node.ty.is_float() || reads_group,
            };
            // A tile saves a linear value as one scalar, and addresses that are made from it stay contiguous.
            let is_small = |arg: Value| {
                in_group[arg].is_uniform()
                    || item[arg].op == Op::Param && in_tile[arg].linear().is_some()
            };
            let is_free = |arg: Value| item.as_const(arg).is_some() || is_small(arg);
            // What the group agrees on is worked out once for all its tiles.
            let is_ahead = |arg: Value| in_group[arg].is_uniform() && !in_group[inst].is_uniform();
            let cost =
                |&arg: &Value| costs[arg].filter(|_| !is_ahead(arg)).or(is_free(arg).then_some(0));
            let total = node.args.iter().map(cost).sum::<Option<u32>>().map(|sum| sum + 1);
            costs[inst] = total.filter(|&total| is_cheap && total <= RECOMPUTE_BUDGET);
            cheap.extend(costs[inst].map(|_| inst));
        }
    }
    cheap
}

impl Needs {
    pub fn new(item: &Function, cuts: &Cuts, recomputable: &EntitySet<Value>) -> Self {
        let order = cfg::reverse_postorder(item);
        // The entry has only the arguments, which every region is given.
        let defined = |&block: &Block| item[block].params.iter().chain(&item[block].insts);
        let values: Vec<Value> = order[1..].iter().flat_map(defined).copied().collect();
        let mut this = Self {
            saved: vec![Vec::new(); cuts.starts.len()],
            recomputed: vec![Vec::new(); cuts.starts.len()],
        };
        // Users first, since recomputing a value at a cut is a use of its operands there.
        let mut liveness = Liveness::new(item, order.into_iter());
        for &value in values.iter().rev() {
            liveness.follow(value, |liveness, block| match cuts.region_at[block] {
                Some(region) if recomputable.contains(value) => {
                    this.recomputed[region].push(value);
                    item[value].args.iter().for_each(|&arg| liveness.add_use(arg, block));
                    false
                }
                region => {
                    region.inspect(|&region| this.saved[region].push(value));
                    true
                }
            });
        }
        this.saved.iter_mut().chain(&mut this.recomputed).for_each(|values| values.reverse());
        this
    }
}
