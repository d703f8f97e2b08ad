//! Loops in which each work-item walks along memory of its own, as in kernels that were written for CPUs.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::induction::Inductions;
use oxcl_ir::cfg::{Loop, LoopData};
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::costs::Costs;
use crate::survey::{Pattern, Survey};

/// The most bytes from one trip to the next that still make a walk.
pub const MAX_STEP: u64 = 64;
/// With more of these for each lane, a tile has more streams than the prefetchers follow.
const FEW_STREAMS: usize = 2;
/// The cycles of the shortest scalar loop.
const LEAST_TRIP: f32 = 1.5;

pub struct Walk {
    /// The accesses whose lanes lie apart. None of these turns out regular.
    pub scattered: FxHashSet<Value>,
    /// Those that are the reverse of a walk: neighbours share a line, and each trip needs another.
    pub leaps: FxHashSet<Value>,
    /// Whether the loop is cheap to [unroll](crate::item::unroll), so that each lane moves whole pieces.
    pub moves_pieces: bool,
    /// The cycles that a trip takes one work-item at least.
    pub waiting: f32,
}

impl Walk {
    pub fn find(kernel: &Function, survey: &Survey, costs: &Costs, id: Loop) -> Option<Self> {
        let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
        let own = nest[id].blocks.iter().filter(|&&block| nest.innermost(block) == Some(id));
        let with = |pattern: Pattern| {
            own.clone().flat_map(|&block| &kernel[block].insts).copied().filter(move |&inst| {
                survey.along.pattern(kernel, &kernel[inst]) == Some(pattern)
                    && kernel.ty(kernel[inst].args[0]).space() == Some(AddressSpace::Global)
            })
        };
        let scattered =
            Some(FxHashSet::from_iter(with(Pattern::Scattered))).filter(|it| !it.is_empty())?;
        let counters = Inductions::with_constant_steps(kernel, cfg, nest[id].header);
        let step = |inst: Value| counters.advance(kernel, kernel[inst].args[0]);
        let walks = |&inst: &Value| step(inst).is_some_and(|it| it.unsigned_abs() <= MAX_STEP);
        // The elements from one trip to the next.
        let pace = |&inst: &Value| {
            let ty = accessed_type(kernel, &kernel[inst]).filter(|ty| !ty.is_vector())?;
            step(inst)?.checked_div((ty.bits() / 8).into())
        };
        let latency = |value: Value| {
            (!counters.counts(kernel, value)).then(|| costs.scalar_latency(&kernel[value]))
        };
        scattered.iter().any(walks).then(|| Self {
            leaps: with(Pattern::Contiguous).filter(|inst| !walks(inst)).collect(),
            moves_pieces: scattered.len() <= FEW_STREAMS
                && scattered.iter().all(|inst| matches!(pace(inst), Some(1 | -1)))
                && scattered.iter().any(|inst| pace(inst) == Some(1)),
            waiting: recurrence(kernel, &nest[id], latency).max(LEAST_TRIP),
            scattered,
        })
    }
}

/// Whether an access is to a buffer of records that are too long to move whole, as if a walk had been unrolled.
pub fn is_in_long_record(kernel: &Function, survey: &Survey, node: &Node) -> bool {
    survey.along.pattern(kernel, node) == Some(Pattern::Scattered)
        && kernel.ty(node.args[0]).space() == Some(AddressSpace::Global)
        && survey.along.shapes[node.args[0]]
            .linear()
            .is_some_and(|it| it.0.unsigned_abs() > MAX_STEP)
}

/// The cycles from what one trip leaves to what the next does, through values that have a `latency`.
pub fn recurrence(
    function: &Function,
    data: &LoopData,
    latency: impl Fn(Value) -> Option<f32>,
) -> f32 {
    let mut ready: FxHashMap<Value, f32> = function[data.header]
        .params
        .iter()
        .filter(|&&it| latency(it).is_some())
        .map(|&it| (it, 0.0))
        .collect();
    for &inst in data.blocks.iter().flat_map(|&block| &function[block].insts) {
        let node = &function[inst];
        let start = node.args.iter().filter_map(|arg| ready.get(arg).copied()).reduce(f32::max);
        if let Some((start, cycles)) = start.zip(latency(inst)) {
            ready.insert(inst, start + cycles);
        }
    }
    let edges = data.blocks.iter().flat_map(|&block| function[block].terminator.edges());
    let carried = edges.filter(|edge| edge.to == data.header).flat_map(|edge| &edge.args);
    carried.filter_map(|value| ready.get(value).copied()).fold(0.0, f32::max)
}
