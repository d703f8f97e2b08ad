//! Turns one work-item's kernel into one work-group's SIMD function.
//!
//! A group is covered by [tiles](tile), each as many work-items as run at once. The kernel is cut at
//! its barriers into [regions]. Each region is [widened](widen) to run one tile, guided by the
//! [shapes] of its values, and the [group] function loops every region over the tiles.

mod caches;
mod choices;
mod combine;
mod group;
mod lane_tests;
mod latency;
mod loops;
mod narrow;
mod private;
mod privatize;
mod queries;
mod regions;
mod registers;
mod schedule;
mod scratch;
mod shapes;
mod survey;
mod tile;
mod widen;
mod width;
mod yields;

use oxcl_analysis::calls::Summaries;
use oxcl_analysis::flow::analyse;
use oxcl_ir::*;
use oxcl_passes::loops::close;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, addresses, copy, dead, reducible, scalarize};
use oxcl_target::CpuLevel;

pub use crate::privatize::PrivateSum;
use crate::scratch::Scratch;
use crate::survey::Survey;
use crate::tile::Tiling;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub level: CpuLevel,
    pub facts: &'a LaunchFacts,
    /// Whether work-items are to run one at a time.
    pub is_scalar: bool,
}

/// Groups of any length along the first dimension, `rows` along the second, and one along the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Strips {
    pub dimensions: [u8; 3],
    pub rows: u16,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The groups to run, if they are [`Groups::Free`].
    pub strips: Strips,
    /// The work-items that run at once.
    pub width: u32,
    pub scratch_bytes: u64,
    pub private_sums: Vec<PrivateSum>,
    pub scalar_because: Option<String>,
    /// Whether a short kernel runs one work-item at a time, and has loops that may be vectorized instead.
    pub has_scalar_loops: bool,
    /// In source order.
    pub notes: Vec<Note>,
}

/// Something that a kernel's author may want to know about one place in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub location: Location,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("kernel '{0}' needs more than {limit} bytes of private and local memory for one work-group", limit = scratch::LIMIT)]
    TooMuchMemory(String),
}

/// Replaces an optimised kernel by an [`oxcl_abi::Entry`] of the same name. The observer sees the steps after which
/// it is still one work-item's kernel.
pub fn work_group_function(
    module: &mut Module,
    kernel: FunctionId,
    options: &Options,
    observe: oxcl_passes::Observer,
) -> Result<Report, Error> {
    let mut item = module.functions[kernel].clone();
    let mut scratch = Scratch::new(module);
    let params = item.params.clone();
    let summaries = Summaries::new(module);
    let may_wait = summaries[kernel].breaks_lockstep;
    if summaries[kernel].polls && options.facts.groups() != Groups::Of([1; 3]) {
        yields::insert(&mut item, &summaries);
    }

    let private_sums = privatize::find(&mut item, options.facts.privatizable);
    loops::cells::keep_in_registers(&mut item, options.facts.is_narrow, scratch.context(true));
    observe("scalar_promotion", kernel, &item);
    let lane_bits = narrow::narrow(&mut item, options, scratch.context(true));
    observe("narrow", kernel, &item);
    let mut survey = Survey::new(&item, options);
    if !options.is_scalar
        && options.facts.groups() != Groups::Of([1; 3])
        && choices::spell_out(&mut item, &survey, scratch.context(true))
    {
        observe("array_to_selects", kernel, &item);
        survey = Survey::new(&item, options);
    }
    let (tiling, scalar_because) = width::choose(&item, &survey, lane_bits, may_wait, options);
    let has_scalar_loops = width::leaves_scalar_loops(&item, &survey, &tiling, options);
    if tiling.splits_vectors() {
        caches::prefetch(&mut item, &survey, &tiling, options.facts.exceeds_caches);
        loops::walks::unroll(&mut item, &survey, module.layout);
        observe("runtime_unrolling", kernel, &item);
    } else {
        lane_tests::join(&mut item);
        observe("lane_tests", kernel, &item);
    }
    if options.facts.exceeds_caches && tiling.has_long_rows() {
        caches::mark_streaming_stores(&mut item);
    }
    queries::lower(&mut item, &tiling, options.facts.is_narrow, &scratch);
    if tiling.width() > 1 {
        oxcl_passes::expand_copies_to_loops(&mut item, module.layout);
    }
    if tiling.splits_vectors() {
        scalarize::scalarize(&mut item);
    }
    simplify(&mut item, scratch.context(true));
    private::place(&mut item, &tiling, &mut scratch);
    order_addresses(&mut item, &tiling, scratch.context(true));

    loops::fission::split_loops(&mut item, &tiling, options.level, scratch.context(true));

    let regions = regions::cut(item, &tiling, &mut scratch);
    let (mut function, mut notes) = group::assemble(regions, &tiling, options, &mut scratch);
    let scratch_bytes = scratch.allocate(&mut function, &params)?;
    if !has_scalar_loops {
        loops::hide_counters(&mut function);
    }
    copy::compact(&mut function);
    module.functions[kernel] = function;

    if tiling.width() > 1 && tiling.dimensions[0] != 0 {
        oxcl_passes::Transformation::LanesAlongOtherDimension.fired();
        let text = format!("work-items run side by side along dimension {}", tiling.dimensions[0]);
        notes.push(Note { location: module.functions[kernel].location, text });
    }
    notes.sort();
    notes.dedup();
    let strips = Strips { dimensions: tiling.dimensions, rows: tiling.rows };
    Ok(Report {
        strips,
        width: tiling.width().into(),
        scratch_bytes,
        private_sums,
        scalar_because,
        has_scalar_loops,
        notes,
    })
}

/// Sums every address with its uniform and loop-invariant terms first.
fn order_addresses(item: &mut Function, tiling: &Tiling, context: Context) {
    let (_, nest) = analyse(item);
    let homes = item.defining_blocks();
    let mut rank = SecondaryMap::<Value, (bool, usize)>::new();
    rank[item.arguments()[item.params.len() - queries::POSITIONS]] = (false, 1);
    for block in cfg::reverse_postorder(item) {
        for &value in item[block].params.iter().chain(&item[block].insts) {
            let node = &item[value];
            let own = match node.op {
                Op::Query(_) => (tiling.width() > 1, 0),
                _ if node.op.is_pure() => (false, 0),
                _ => (
                    false,
                    homes[value].map_or(0, |home| 2 * nest.around(home).count()).max(rank[value].1),
                ),
            };
            rank[value] =
                node.args.iter().map(|&arg| rank[arg]).fold(own, |a, b| (a.0 || b.0, a.1.max(b.1)));
        }
    }
    addresses::normalize(item, |_, _, _| true, |value| (rank[value].1, rank[value].0));
    simplify(item, context);
}

/// Brings a function into the form that the analysis of shapes needs: reducible, with one exit, with
/// closed loops and, if it is to be widened, with vectors only beside their loads and stores.
fn prepare(function: &mut Function, tiling: &Tiling, layout: DataLayout) {
    reducible::make_reducible(function);
    let exit = function.add_block();
    for block in function.blocks.values_mut().filter(|block| block.terminator.edges().is_empty()) {
        block.terminator = Terminator::Jump(exit.into());
    }
    function[exit].terminator = Terminator::Return(None);
    if tiling.splits_vectors() {
        scalarize::scalarize(function);
    }
    dead::remove_dead(function);
    close(function, layout);
}
