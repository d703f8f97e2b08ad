//! Turns one work-item's kernel into one work-group's SIMD function.
//!
//! A group is covered by [tiles](tile), each as many work-items as run at once. The kernel's own code is improved in
//! [item], a [plan] is made, and the kernel is cut at its barriers into [regions]. Each of those is planned in turn and
//! [widened](widen) to run one tile, and the [group] function loops every region over the tiles.
//! No module uses a later step.

mod canonical;
mod cores;
mod costs;
mod group;
mod item;
mod options;
mod plan;
mod queries;
mod regions;
mod scratch;
mod survey;
mod tile;
mod widen;

use oxcl_analysis::calls::Summaries;
use oxcl_ir::*;
use oxcl_passes::loops::{
    counter_scaling, counter_widening, scalar_promotion, store_forwarding, strength_reduction,
    vectorization,
};
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Observer, copy, scalarize};

pub use crate::cores::Core;
pub use crate::costs::Costs;
pub use crate::item::privatize::PrivateSum;
pub use crate::options::Options;
pub use crate::plan::{Note, Plan};
pub use crate::scratch::Error;
use crate::scratch::Scratch;
use crate::survey::Survey;
pub use crate::tile::Strips;

#[derive(Clone, Debug)]
pub struct Report {
    pub plan: Plan,
    pub scratch_bytes: u64,
    /// The buffers that it only adds to, and those of them that it was offered copies of.
    pub summed: ArgumentSet,
    pub private_sums: Vec<PrivateSum>,
    /// What the plans of the regions say, in source order.
    pub notes: Vec<Note>,
}

/// Replaces an optimised kernel by an [`oxcl_abi::Entry`] of the same name, and adds the callees that it widens. The
/// observer sees the steps after which it is still one work-item's kernel.
pub fn work_group_function(
    module: &mut Module,
    kernel: FunctionId,
    options: &Options,
    observe: Observer,
) -> Result<Report, Error> {
    let (mut item, mut scratch) = (module.functions[kernel].clone(), Scratch::new(module));
    let (params, location, facts) = (item.params.clone(), item.location, options.facts);
    let observe = &mut |step, item: &Function| observe(step, kernel, item);
    let (summaries, callees) =
        (Summaries::new(module), plan::Callees::new(module, kernel, options.costs));

    if summaries[kernel].polls && facts.local_size() != Some([1; 3]) {
        item::yields::insert(&mut item, &summaries);
    }
    let (summed, private_sums) = item::privatize::find(&mut item, facts.privatizable);
    scalar_promotion::promote_scalars(&mut item, scratch.context(true));
    observe("scalar_promotion", &item);
    if facts.is_narrow {
        store_forwarding::forward_stores(&mut item, scratch.context(true));
        observe("store_forwarding", &item);
    }
    let lane_bits = item::narrow::narrow(&mut item, options, scratch.context(true));
    observe("narrow", &item);
    let mut survey = Survey::new(&item, options);
    if item::arrays::to_selects(&mut item, &survey, options, scratch.context(true)) {
        observe("array_to_selects", &item);
        survey = survey.again(&item, options);
    }

    let blocking = item::blocking::plan(&item, &survey, options, module.layout)
        .filter(|_| !summaries[kernel].polls);
    let traits = plan::Traits {
        context: scratch.context(true),
        blocked: blocking.as_ref().map_or(&[], |blocking| &blocking.headers),
        lane_bits,
        may_wait: summaries[kernel].breaks_lockstep,
        has_sub_groups: callees.uses_sub_groups(kernel),
        callees_size: callees.declined_size(),
    };
    let plan = Plan::new(&item, &survey, traits, options);
    let tiling = &plan.tiling;
    if tiling.splits_vectors() {
        item::caches::prefetch(&mut item, &survey, tiling, options);
        item::unroll::unroll(&mut item, &survey, options, module.layout);
    } else {
        item::lane_tests::join(&mut item);
    }
    observe("runtime_unrolling", &item);
    if let Some(blocking) = blocking {
        blocking.apply(&mut item);
        observe("loop_blocking", &item);
    }
    item::caches::mark_streaming_stores(&mut item, tiling, options);
    if plan.has_scalar_loops {
        vectorization::vectorize_loops(
            &mut item,
            scratch.context(true),
            4 * options.costs.lanes(),
            facts.is_narrow,
        );
        observe("loop_vectorization", &item);
    }

    queries::lower(&mut item, tiling, facts.is_narrow, &scratch);
    if tiling.width() > 1 {
        oxcl_passes::expand_copies_to_loops(&mut item, scratch.layout);
    }
    if tiling.splits_vectors() {
        scalarize::scalarize(&mut item);
    }
    simplify(&mut item, scratch.context(true));
    item::private::place(&mut item, tiling, &mut scratch);
    item::addresses::order(&mut item, tiling, scratch.context(true));
    item::fission::split_loops(&mut item, tiling, options, scratch.context(true));

    let regions = regions::cut(item, summaries[kernel].breaks_lockstep, tiling, &mut scratch);
    let group::Assembled { mut function, widened, mut notes } =
        group::assemble(regions, tiling, options, &callees, &mut scratch);
    let scratch_bytes = scratch.allocate(&mut function, &params)?;
    if !options.is_scalar {
        strength_reduction::reduce_strength(&mut function, scratch.context(false));
        counter_widening::widen_counters(&mut function, scratch.context(false));
        counter_scaling::scale_counters(&mut function, scratch.context(false));
        oxcl_passes::sink::sink(&mut function);
    }
    copy::compact(&mut function);
    module.functions[kernel] = function;
    module.functions.extend(widened);

    notes.extend(plan.note(location));
    notes.sort();
    notes.dedup();
    Ok(Report { plan, scratch_bytes, summed, private_sums, notes })
}
