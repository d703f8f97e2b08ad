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

impl Needs {
    pub fn new(item: &Function, cuts: &Cuts, [in_group, in_tile]: [&Shapes; 2]) -> Self {
        let (order, defined_in) = (cfg::reverse_postorder(item), item.defining_blocks());
        let is_given = |value: Value| defined_in[value].is_none_or(|origin| origin == item.entry());

        let mut costs = SecondaryMap::<Value, Option<u32>>::new();
        let mut values = Vec::new();
        for &block in &order {
            let data = &item[block];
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
                // A tile saves a linear value as one scalar, and addresses that are made from it stay contiguous.
                let is_small = |arg: Value| {
                    in_group[arg].is_uniform()
                        || item[arg].op == Op::Param && in_tile[arg].linear().is_some()
                };
                let cost =
                    |&arg: &Value| costs[arg].or((is_given(arg) || is_small(arg)).then_some(0));
                let total = node.args.iter().map(cost).sum::<Option<u32>>().map(|sum| sum + 1);
                costs[inst] = total.filter(|&total| is_cheap && total <= RECOMPUTE_BUDGET);
            }
        }

        let mut this = Self {
            saved: vec![Vec::new(); cuts.starts.len()],
            recomputed: vec![Vec::new(); cuts.starts.len()],
        };
        // Users first, since recomputing a value at a cut is a use of its operands there.
        let mut liveness = Liveness::new(item, order.into_iter());
        for &value in values.iter().rev() {
            liveness.follow(value, |liveness, block| match cuts.region_at[block] {
                Some(region) if costs[value].is_some() => {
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
