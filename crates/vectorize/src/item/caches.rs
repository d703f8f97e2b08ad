//! Tells the caches what they cannot foresee.

use oxcl_analysis::Analyses;
use oxcl_analysis::effects::Footprint;
use oxcl_analysis::induction::{Induction, Inductions};
use oxcl_ir::*;
use oxcl_passes::Choice;
use rustc_hash::FxHashMap;

use crate::options::Options;
use crate::survey::{Pattern, Survey};
use crate::tile::Tiling;

const GROUPS_AHEAD: i64 = 2;
const TRIPS_AHEAD: i64 = 4;
/// The most operations that are looked through for one address.
const FUEL: u32 = 32;
/// A kernel with more accesses than this is not short of loads to overlap.
const MAX_ACCESSES: usize = 8;

/// Flags the stores outside loops to buffers that the kernel never reads. Such a store may be seen after later ones,
/// so a kernel that releases anything beyond its group gets none.
pub fn mark_streaming_stores(item: &mut Function, tiling: &Tiling, options: &Options) {
    if !options.facts.exceeds_caches || !tiling.has_long_rows() {
        return;
    }
    let analyses = Analyses::new(item, true);
    let footprint = Footprint::of(item, analyses.roots(), item.insts());
    if footprint.releases > Some(Scope::WorkGroup) {
        return;
    }
    let streams = |&inst: &Value| {
        let node = &item[inst];
        matches!(node.op, Op::Store { .. })
            && item.ty(node.args[0]).space() == Some(AddressSpace::Global)
            && analyses
                .block_of(inst)
                .is_some_and(|block| analyses.loops().innermost(block).is_none())
            && !footprint.may_read(item, analyses.roots(), node.args[0])
    };
    let stores: Vec<Value> = item.insts().filter(streams).collect();
    if !stores.is_empty() && options.chooser.guess(Choice::Stream, true) {
        stores.into_iter().for_each(|inst| item[inst].flags |= Flags::STREAMING);
    }
}

/// Prefetches the addresses that leap from trip to trip, and also from group to group if the kernel streams
/// through buffers that exceed the caches.
pub fn prefetch(item: &mut Function, survey: &Survey, tiling: &Tiling, options: &Options) {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let is_contiguous = |&inst: &Value| {
        let node = &item[inst];
        survey.along.pattern(item, node) == Some(Pattern::Contiguous)
            && item.ty(node.args[0]).space() == Some(AddressSpace::Global)
    };
    let mut leaps = FxHashMap::<Value, Leap>::default();
    let defined_in = item.defining_blocks();
    for &block in &cfg.order {
        let leap = match (nest.innermost(block), tiling.local_size) {
            (Some(id), _) => {
                // A grid-stride loop's counter starts from the id, and grows by what only the launch knows.
                let is_stride = |step: Value| {
                    defined_in[step].is_some_and(|origin| !nest.contains(id, origin))
                        && survey.along.shapes[step].is_uniform()
                };
                let inductions = Inductions::new(item, cfg, nest[id].header, is_stride);
                let mut counters = inductions.iter().filter(|it| item.ty(it.value).is_int());
                counters
                    .find(|it| !survey.along.shapes[it.value].is_uniform())
                    .map(|Induction { value, step, .. }| Leap::Trips { counter: value, step })
            }
            (None, [Some(width), Some(2..), _]) if options.facts.exceeds_caches => {
                Some(Leap::Groups { width })
            }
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
    // Where the counter does not end the loop, it walks down a column, and the next tile uses the rest of each line.
    let walks_columns =
        survey.has_even_loops(item) && leaps.values().any(|it| matches!(it, Leap::Trips { .. }));
    let is_likely = leaps.len() <= MAX_ACCESSES && !walks_columns;
    if leaps.is_empty() || !options.chooser.guess(Choice::Prefetch, is_likely) {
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
