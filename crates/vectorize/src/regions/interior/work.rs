//! Where a region has effects, and what is left of it for tiles that never get there.

use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;
use oxcl_passes::Context;
use oxcl_passes::simplify::simplify;

/// Counts of effects.
pub struct Work {
    pub own: SecondaryMap<Block, usize>,
    /// Of all that a block dominates.
    pub below: SecondaryMap<Block, usize>,
}

impl Work {
    pub fn new(region: &Function, cfg: &Cfg, counts: impl Fn(Value) -> bool) -> Self {
        let mut own = SecondaryMap::new();
        for &block in &cfg.order {
            let effects = region[block].insts.iter().filter(|&&inst| region[inst].has_effect());
            own[block] = effects.filter(|&&inst| counts(inst)).count();
        }
        let mut below = own.clone();
        for &block in cfg.order.iter().rev() {
            cfg.dominator(block).inspect(|&above| below[above] += below[block]);
        }
        Self { own, below }
    }
}

/// Those that save state and steer the group are among them.
pub fn is_private_store(region: &Function, inst: Value) -> bool {
    let node = &region[inst];
    matches!(node.op, Op::Store { .. })
        && region.ty(node.args[0]).space() == Some(AddressSpace::Private)
}

/// The region for work-items that reach none of these blocks.
pub fn without(
    region: &Function,
    cfg: &Cfg,
    blocks: impl Iterator<Item = Block>,
    context: Context,
) -> Function {
    oxcl_passes::Transformation::IdleCopy.fired();
    let (mut copy, mut avoided) = (region.clone(), EntitySet::new());
    avoided.extend(blocks);
    for &block in cfg.order.iter().rev() {
        let edges = region[block].terminator.edges();
        let open: Vec<&Edge> = edges.iter().filter(|edge| !avoided.contains(edge.to)).collect();
        match open[..] {
            [] if !edges.is_empty() => _ = avoided.insert(block),
            [edge] => copy[block].terminator = Terminator::Jump(edge.clone()),
            _ => {}
        }
    }
    simplify(&mut copy, context);
    copy
}
