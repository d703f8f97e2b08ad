//! Tells the caches what they cannot foresee.

use oxcl_ir::*;
use oxcl_passes::alias::Roots;
use oxcl_passes::loops::analyse;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::survey::{Pattern, Survey};
use crate::tile::Tiling;

const GROUPS_AHEAD: i64 = 2;
const TRIPS_AHEAD: i64 = 4;
/// The most operations that are looked through for one address.
const FUEL: u32 = 32;
/// A kernel with more accesses than this is not short of loads to overlap.
const MAX_ACCESSES: usize = 8;

/// Flags the stores outside loops to buffers that the kernel never reads.
pub fn mark_streaming_stores(item: &mut Function) {
    let (cfg, nest) = analyse(item);
    let roots = Roots::new(item, &cfg.order, true);
    let reads =
        item.insts().filter(|&inst| matches!(item[inst].op, Op::Load { .. } | Op::Atomic(..)));
    let read: FxHashSet<_> = reads.map(|inst| roots.place(item, item[inst].args[0])).collect();
    for block in cfg.order.into_iter().filter(|&block| nest.innermost(block).is_none()) {
        for inst in item[block].insts.clone() {
            let Node { op: Op::Store { .. }, args, .. } = &item[inst] else { continue };
            let place = roots.place(item, args[0]);
            if place.space == AddressSpace::Global
                && !read.iter().any(|&other| roots.may_meet(item, place, other))
            {
                item[inst].flags |= Flags::STREAMING;
            }
        }
    }
}

/// Prefetches the addresses that leap from trip to trip, and also from group to group if the kernel `streams`
/// through buffers that exceed the caches.
pub fn prefetch(item: &mut Function, survey: &Survey, tiling: &Tiling, streams: bool) {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let is_contiguous = |&inst: &Value| {
        let node = &item[inst];
        survey.along.pattern(item, node) == Some(Pattern::Contiguous)
            && item.ty(node.args[0]).space() == Some(AddressSpace::Global)
    };
    let mut leaps = FxHashMap::<Value, Leap>::default();
    let homes = item.homes();
    for &block in &cfg.order {
        let leap = match (nest.innermost(block), tiling.local_size) {
            (Some(id), _) => {
                let header = nest[id].header;
                let latch = cfg.predecessors(header).iter().find(|&&from| nest.contains(id, from));
                let back = latch.and_then(|&latch| {
                    item[latch].terminator.edges().iter().find(|edge| edge.to == header)
                });
                // A grid-stride loop's counter starts from the id, and grows by what only the launch knows.
                let strides = |(&counter, &next): (&Value, &Value)| {
                    let Node { op: Op::Binary(BinaryOp::Add), args, .. } = &item[next] else {
                        return None;
                    };
                    let step = args[1 - args.iter().position(|&arg| arg == counter)?];
                    let is_fixed = homes[step].is_some_and(|home| !nest.contains(id, home))
                        && survey.along.shapes[step].is_uniform();
                    (is_fixed && !survey.along.shapes[counter].is_uniform())
                        .then_some(Leap::Trips { counter, step })
                };
                back.and_then(|back| item[header].params.iter().zip(&back.args).find_map(strides))
            }
            (None, [Some(width), Some(2..), _]) if streams => Some(Leap::Groups { width }),
            (None, _) => None,
        };
        leaps.extend(
            item[block]
                .insts
                .iter()
                .copied()
                .filter(is_contiguous)
                .filter_map(|inst| Some((inst, leap?))),
        );
    }
    if leaps.is_empty() || leaps.len() > MAX_ACCESSES {
        return;
    }
    item.rewrite(|builder, inst| {
        let later = leaps
            .get(&inst)
            .and_then(|leap| leap.apply(builder, builder.function[inst].args[0], &mut { FUEL }));
        if let Some(pointer) = later {
            oxcl_passes::Transformation::Prefetching.fired();
            builder.inst(Op::Prefetch, Type::VOID, &[pointer]);
        }
        Rewrite::Keep
    });
}

#[derive(Clone, Copy)]
enum Leap {
    /// Along the first dimension, in which groups are this wide.
    Groups {
        width: u32,
    },
    Trips {
        counter: Value,
        step: Value,
    },
}

impl Leap {
    /// What a value will be after the leap, if that changes it in a way that can be seen.
    fn apply(self, builder: &mut Builder, value: Value, fuel: &mut u32) -> Option<Value> {
        let node = builder.function[value].clone();
        *fuel = fuel.checked_sub(1)?;
        let gain = match (self, &node.op) {
            (Self::Groups { .. }, Op::Query(Query::GroupId(0))) => {
                builder.int(node.ty, GROUPS_AHEAD)
            }
            (Self::Groups { width }, Op::Query(Query::GlobalId(0))) => {
                builder.int(node.ty, GROUPS_AHEAD * i64::from(width))
            }
            (Self::Trips { counter, step }, _) if value == counter => {
                builder.binary_imm(BinaryOp::Mul, step, TRIPS_AHEAD)
            }
            (_, Op::Binary(_) | Op::Cast(_) | Op::PtrAdd) => {
                let later: Vec<_> =
                    node.args.iter().map(|&arg| self.apply(builder, arg, fuel)).collect();
                let args: Values = later
                    .iter()
                    .zip(&node.args)
                    .map(|(later, &arg)| later.unwrap_or(arg))
                    .collect();
                return later
                    .iter()
                    .any(Option::is_some)
                    .then(|| builder.inst(node.op, node.ty, &args));
            }
            _ => return None,
        };
        Some(builder.binary(BinaryOp::Add, value, gain))
    }
}
