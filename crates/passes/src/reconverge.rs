//! Tells each sub-group operation which lanes to wait for, on GPUs whose lanes may stay apart after a branch.
//!
//! ```text
//! branch c, a, b              mask = ballot(c, all)
//! a: loop ...           =>    branch c, a, b
//!    x = shuffle(v, 0)        a: loop ...
//!                                x = shuffle(v, 0, mask)
//! ```
//!
//! A mask never names a lane that will not come, unless that lane is on its way to return. Where that cannot be said of
//! all the lanes that could come, the mask is those that happen to be there.

use oxcl_analysis::calls::{CallGraph, Needs};
use oxcl_analysis::flow::{self, latches, left_by};
use oxcl_ir::cfg::{Cfg, Loops};
use oxcl_ir::*;

use crate::{dead, loops};

/// A function that stays a call takes its caller's lanes as a last parameter.
pub fn name_lanes(module: &mut Module) {
    let order = CallGraph::new(module).callees_first().unwrap_or_default();
    let needs = Needs::of_all(module, &order);
    let takes_lanes = |id: FunctionId| needs[id].contains(Needs::SUB_GROUP);
    for id in order.into_iter().filter(|&id| takes_lanes(id)) {
        name_lanes_in(&mut module.functions[id], takes_lanes);
    }
}

fn name_lanes_in(function: &mut Function, takes_lanes: impl Fn(FunctionId) -> bool) {
    let given = function.kernel.is_none().then(|| {
        function.params.push(Param::new(Type::I32));
        function.add_param(function.entry(), Type::I32)
    });
    let (cfg, nest) = loops::add_preheaders(function);
    let reunions = reunions(function, &cfg, &nest);
    let all = function.constant(Type::I32, Const::Bits(u64::MAX));
    // The lanes at the end of each block, and those that enter a block by its only edge.
    let mut at_end = SecondaryMap::with_default(all);
    let mut sent = SecondaryMap::<Block, Option<Value>>::new();
    for &block in &cfg.order {
        let insts = std::mem::take(&mut function[block].insts);
        let builder = &mut Builder::new(function, block);
        let mut mask = match reunions[block].map(|parent| at_end[parent]).or(sent[block]) {
            Some(mask) => mask,
            _ if block == cfg.order[0] => given.unwrap_or(all),
            _ if nest.headed_by(block).is_some() && latches(&cfg, block).count() == 1 => {
                builder.function.add_param(block, Type::I32)
            }
            _ => {
                let always = builder.bool(true);
                ballot(builder, &[always])
            }
        };
        for inst in insts {
            match builder.function[inst].op {
                Op::SubGroup(_) => builder.function[inst].args.push(mask),
                Op::Call(callee) if takes_lanes(callee) => builder.function[inst].args.push(mask),
                Op::Barrier { .. } => mask = all,
                _ => {}
            }
            builder.function[block].insts.push(inst);
        }
        at_end[block] = mask;
        let terminator = builder.function[block].terminator.clone();
        for (index, lanes) in split(builder, &terminator, mask).into_iter().enumerate() {
            let to = terminator.edges()[index].to;
            if cfg.predecessors(to).len() == 1 {
                sent[to] = Some(lanes);
            } else if nest.headed_by(to).is_some() && latches(&cfg, to).count() == 1 {
                builder.function[block].terminator.edges_mut()[index].args.push(lanes);
            }
        }
    }
    dead::remove_redundant_params(function);
    dead::remove_dead(function);
}

fn ballot(builder: &mut Builder, operands: &[Value]) -> Value {
    let bits = builder.inst(Op::SubGroup(SubGroupOp::Ballot), Type::I64, operands);
    builder.cast(Cast::Trunc, bits, Type::I32)
}

/// The lanes of `mask` that take each edge.
fn split(builder: &mut Builder, terminator: &Terminator, mask: Value) -> Vec<Value> {
    let tests: Vec<Value> = match terminator {
        Terminator::Jump(_) => Vec::new(),
        Terminator::Branch(condition, _) => vec![*condition],
        Terminator::Switch { on, cases, .. } => {
            cases.iter().map(|&case| builder.compare_imm(Predicate::Eq, *on, case as i64)).collect()
        }
        Terminator::Return(_) | Terminator::Unreachable => return Vec::new(),
    };
    let mut masks: Vec<Value> =
        tests.into_iter().map(|test| ballot(builder, &[test, mask])).collect();
    let rest = masks.iter().fold(mask, |rest, &taken| builder.binary(BinaryOp::Xor, rest, taken));
    masks.push(rest);
    masks
}

/// For each block, an earlier one whose lanes all get there together, but for those that return on the way.
fn reunions(function: &Function, cfg: &Cfg, nest: &Loops) -> SecondaryMap<Block, Option<Block>> {
    let waits = may_wait_again(function, cfg);
    let mut reunions = SecondaryMap::new();
    for &block in
        cfg.order.iter().filter(|&&block| waits.contains(block) && nest.headed_by(block).is_none())
    {
        let Some(dominator) = cfg.dominator(block) else { continue };
        let parent = match left_by(nest, dominator, block) {
            Some(left) => flow::preheader(function, cfg, nest[left].header),
            None => Some(dominator).filter(|_| cfg.predecessors(block).len() > 1),
        };
        let Some(parent) = parent else { continue };
        let is_between = |other: Block| {
            (cfg.position(parent) + 1..cfg.position(block)).contains(&cfg.position(other))
                && nest.innermost(block).is_none_or(|id| nest.contains(id, other))
        };
        let (mut seen, mut work, mut is_passed_by) = (EntitySet::new(), vec![parent], false);
        while let Some(from) = work.pop().filter(|_| !is_passed_by) {
            for edge in function[from].terminator.edges() {
                if edge.to != block && waits.contains(edge.to) && seen.insert(edge.to) {
                    is_passed_by |= !is_between(edge.to);
                    work.push(edge.to);
                }
            }
        }
        reunions[block] = (!is_passed_by).then_some(parent);
    }
    reunions
}

/// The blocks from which a lane may get to wait for others. Any return may lead there, but a kernel's.
fn may_wait_again(function: &Function, cfg: &Cfg) -> EntitySet<Block> {
    let waits = |&block: &Block| {
        let data = &function[block];
        function.kernel.is_none() && data.terminator.edges().is_empty()
            || data.insts.iter().any(|&inst| match &function[inst].op {
                Op::Native(native) => native.is_convergent,
                Op::Call(_) => !function[inst].flags.contains(Flags::INVARIANT),
                op => matches!(op, Op::SubGroup(_) | Op::Barrier { .. }),
            })
    };
    let (mut found, mut work): (_, Vec<_>) =
        (EntitySet::new(), cfg.order.iter().copied().filter(waits).collect());
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(cfg.predecessors(block));
        }
    }
    found
}
