//! Reduction privatisation, for the buffers that a kernel only adds to, such as the bins of a histogram.
//!
//! Groups that run at the same time may then add to separate copies, with no locking, which the device sums up.

use oxcl_analysis::alias::{Root, Roots};
use oxcl_analysis::effects::Effects;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PrivateSum {
    pub argument: usize,
    /// The size of each number in it: 4 or 8.
    pub bytes: u32,
}

/// Gives such buffers, and makes the additions to them plain if the device `offers` copies of them.
pub fn find(item: &mut Function, offers: ArgumentSet) -> (ArgumentSet, Vec<PrivateSum>) {
    if !item.insts().any(|inst| is_addition(&item[inst]))
        || item.insts().any(|inst| may_show_progress(item, &item[inst]))
    {
        return Default::default();
    }
    let roots = Roots::new(item, &cfg::reverse_postorder(item), true);
    let Some(sizes) = sizes_added(item, &roots) else { return Default::default() };
    let sum = |(argument, root): (usize, &Value)| {
        Some(PrivateSum { argument, bytes: sizes.get(root).copied().flatten()? })
    };
    let mut private_sums: Vec<PrivateSum> =
        item.arguments().iter().enumerate().filter_map(sum).collect();
    let summed = private_sums.iter().map(|sum| sum.argument).collect();
    private_sums.retain(|sum| offers.contains(sum.argument));
    for inst in item.insts().collect::<Vec<_>>() {
        if let Op::Atomic(op, ordering, _) = item[inst].op
            && private_sums.iter().any(|sum| {
                roots.get(item, item[inst].args[0]) == Root::Object(item.arguments()[sum.argument])
            })
        {
            oxcl_passes::Transformation::ReductionPrivatization.fired();
            item[inst].op = Op::Atomic(op, ordering, Scope::WorkItem);
        }
    }
    (summed, private_sums)
}

fn is_addition(node: &Node) -> bool {
    matches!(node.op, Op::Atomic(AtomicOp::Add | AtomicOp::Sub, Ordering::Relaxed, _))
}

/// Whether this could tell someone outside the group that earlier additions are there to be read.
fn may_show_progress(item: &Function, node: &Node) -> bool {
    let effects = Effects::of(item, node);
    effects.releases.max(effects.acquires) > Some(Scope::WorkGroup)
}

/// For each object in global memory, the size of the numbers that are added to it if that is all that happens to it.
/// Nothing is known if some pointer could lead anywhere.
fn sizes_added(item: &Function, roots: &Roots) -> Option<FxHashMap<Value, Option<u32>>> {
    let mut used = EntitySet::new();
    used.extend(item.uses());
    let mut sizes = FxHashMap::default();
    for inst in item.insts() {
        let node = &item[inst];
        for (index, &arg) in node.args.iter().enumerate() {
            if !matches!(item.ty(arg).space(), Some(AddressSpace::Global | AddressSpace::Generic)) {
                continue;
            }
            let Root::Object(root) = roots.get(item, arg) else { return None };
            if matches!(node.op, Op::PtrAdd | Op::Select | Op::Cast(Cast::Space)) {
                continue;
            }
            let is_summed = index == 0
                && is_addition(node)
                && !used.contains(inst)
                && matches!(node.ty, Type::I32 | Type::I64);
            let size = is_summed.then(|| node.ty.bits() / 8);
            let known = sizes.entry(root).or_insert(size);
            *known = size.filter(|_| *known == size);
        }
    }
    Some(sizes)
}
