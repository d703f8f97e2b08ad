//! Chooses a kernel's tile: how many work-items run at once, and how they lie.

use oxcl_ir::*;
use oxcl_passes::{Choice, Context, copy};

use super::estimate::{Estimate, estimate};
use super::latency::Work;
use super::notes::Note;
use super::vectors::{fills_vectors_itself, items_that_fill_vectors};
use crate::options::Options;
use crate::survey::{Pattern, Survey};
use crate::tile::{MOST_LANES, Strips, Tiling};

/// Every case of a divergent switch is tested in turn, so one past this size is cheaper item by item.
pub const MAX_CASES: usize = 1024;
/// The most instructions for which vectors, across work-items or iterations, add little to a build.
pub const SHORT_KERNEL: usize = 1000;

/// What earlier steps have found.
#[derive(Clone, Copy)]
pub struct Traits<'a> {
    pub context: Context<'a>,
    pub lane_bits: u32,
    pub may_wait: bool,
    /// Whether the kernel or a callee has an operation of sub-groups.
    pub has_sub_groups: bool,
    /// The instructions of the callees that were too many to inline.
    pub callees_size: usize,
    /// The headers of the loops at which the tiles of a strip will take turns.
    pub blocked: &'a [Block],
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) tiling: Tiling,
    pub scalar_because: Option<&'static str>,
    /// Whether a short kernel runs one work-item at a time, and has loops that may be vectorized instead.
    pub has_scalar_loops: bool,
    pub uses_gather_instructions: bool,
    /// An estimate for one work-item: of a trip of its busiest loop, or of the kernel if that has none.
    pub cycles: f32,
}

impl Plan {
    pub(crate) fn new(
        kernel: &Function,
        survey: &Survey,
        traits: Traits,
        options: &Options,
    ) -> Self {
        let asks_for_sub_group = |inst: Value| {
            matches!(
                kernel[inst].op,
                Op::Query(Query::SubGroupId | Query::SubGroupLocalId | Query::MaxSubGroupSize)
            )
        };
        let (tiling, work, scalar_because) = match traits.has_sub_groups
            || kernel.insts().any(asks_for_sub_group)
        {
            true => {
                let required =
                    kernel.kernel.as_ref().and_then(|kernel| kernel.required_sub_group_size);
                let size = options.facts.local_size().map_or([None; 3], |size| size.map(Some));
                let tiling = Tiling::linear(
                    size,
                    required.map_or(options.costs.lanes(), |lanes| lanes as u16),
                );
                (tiling, Work::new(kernel, survey, options.costs, options.costs.lanes(), &[]), None)
            }
            false => choose_tiling(kernel, survey, traits, options),
        };
        let has_scalar_loops = tiling.width() == 1
            && !tiling.is_packed
            && !options.is_scalar
            && !survey.schedule.loops.loops.is_empty()
            && copy::size(kernel) <= SHORT_KERNEL;
        let gathers = |inst: Value| {
            kernel[inst].op.is_load()
                && survey.along.pattern(kernel, &kernel[inst]) == Some(Pattern::Scattered)
        };
        let has_choice = tiling.splits_vectors()
            && options.costs.has_masked_moves
            && kernel.insts().any(gathers);
        let likely = options.costs.prefers_gather_instructions;
        let uses_gather_instructions =
            if has_choice { options.chooser.guess(Choice::Gather, likely) } else { likely };
        Self {
            cycles: work.cycles_per_item(tiling.width()),
            tiling,
            scalar_because,
            has_scalar_loops,
            uses_gather_instructions,
        }
    }

    /// The work-items that run at once.
    pub fn width(&self) -> u16 {
        self.tiling.width()
    }

    /// The groups to run, if they are [`Groups::Free`].
    pub fn strips(&self) -> Strips {
        self.tiling.strips.unwrap_or_default()
    }

    pub(crate) fn note(&self, location: Location) -> Option<Note> {
        let dimension = Some(self.tiling.dimensions[0])
            .filter(|&dimension| dimension != 0 && self.width() > 1)?;
        oxcl_passes::Transformation::LanesAlongOtherDimension.fired();
        Some(Note {
            location,
            text: format!("work-items run side by side along dimension {dimension}"),
        })
    }
}

/// Also gives the reason, if the tile has one lane.
fn choose_tiling(
    kernel: &Function,
    survey: &Survey,
    traits: Traits,
    options: &Options,
) -> (Tiling, Work, Option<&'static str>) {
    let (chooser, lane_bits) = (options.chooser, traits.lane_bits);
    let fills = fills_vectors_itself(kernel, survey, options);
    let sharers = if fills { Some(1) } else { items_that_fill_vectors(kernel, survey, options) };
    let has_vectors = kernel.insts().any(|inst| kernel.ty(inst).is_vector());
    let is_packed = has_vectors && chooser.guess(Choice::WholeVectors, sharers.is_some());
    let items = if is_packed {
        sharers.unwrap_or(1)
    } else {
        options.costs.lanes() * 32 / lane_bits as u16
    };
    let (work, obstacle) = (
        Work::new(kernel, survey, options.costs, items, traits.blocked),
        obstacle(kernel, traits.may_wait, options),
    );
    let divides = |columns: u16| {
        columns.ilog2() <= options.facts.fit.low_zeros[usize::from(survey.dimensions[0])].into()
    };
    // Masks take the registers that more sums would need.
    let is_unmasked = (options.facts.local_size().is_some() || divides(2 * items))
        && !survey.has_divergent_branch(kernel);
    let saves_work = !is_packed && survey.rows_save_work(kernel);
    let width = match obstacle {
        Some(_) => 1,
        None if is_packed && items > 1 => choose_width(items, items, options),
        None if is_packed => {
            choose_width(work.items_at_once(kernel, survey, saves_work, is_unmasked), 8, options)
        }
        None => {
            let Estimate { gain, mostly_walks } = estimate(kernel, survey, options, traits.context);
            // A long kernel that gains nothing is also several times as quick to compile as it stands.
            let is_long = copy::size(kernel) + traits.callees_size > SHORT_KERNEL;
            let is_vain = gain < 1.0 && (is_long || mostly_walks);
            let row = options.facts.local_size().map(|it| it[usize::from(survey.dimensions[0])]);
            let is_thin = work.is_thin(kernel, survey)
                && row.is_some_and(|row| row.is_multiple_of(2 * u32::from(items)));
            let least = if is_thin { 2 * items } else { 1 };
            let best = work.items_at_once(kernel, survey, saves_work, is_unmasked).max(least);
            let best = best.min(work.items_in_cache(survey));
            let width = choose_width(if is_vain { 1 } else { best }, MOST_LANES, options);
            if gain < 2.0 {
                chooser.suggest((Choice::Width, if width == 1 { items.into() } else { 1 }));
            }
            width
        }
    };
    let reason = if is_packed {
        "its own vectors keep the processor busy"
    } else {
        "vectors would not make it faster"
    };
    let wants_rows = width > items && (saves_work || survey.has_patches(kernel));
    let rows = choose_rows(
        if wants_rows { (width / items).min(MOST_ROWS) } else { 1 },
        width,
        survey,
        options,
    );
    let has_barrier = kernel.insts().any(|inst| kernel[inst].op.suspends());
    let tiling = match options.facts.groups() {
        Groups::Of(size) => {
            let rows = rows.min(1 << size[usize::from(survey.dimensions[1])].ilog2());
            Tiling::new(size, survey.dimensions, [width, width / rows, items.min(width)])
        }
        Groups::Free { is_long, takes_rows } => {
            let across = usize::from(survey.dimensions[1]);
            let shape = match (
                !traits.blocked.is_empty(),
                saves_work && !survey.schedule.loops.loops.is_empty(),
            ) {
                // What the rows share stays in the second cache while they take their turns.
                (true, true) => (256, 16384, true),
                (false, true) if work.gathers() => (64, 4096, false),
                // The longer, the fewer streams there are for the prefetchers to start.
                (true, false) => (4096, 4096, true),
                (false, _) => (4096, 4096, false),
            };
            let ((length, items, prefers_large), height) = (
                shape,
                if is_long[across] && across > 0 || takes_rows[across] { 64 } else { rows },
            );
            Tiling::strips(
                Strips {
                    dimensions: survey.dimensions,
                    columns: if divides(width / rows) { width / rows } else { 1 },
                    rows,
                    length,
                    height,
                    items,
                    prefers_large,
                },
                width / rows,
            )
        }
        // Tiles along a line waste few lanes whatever the size turns out to be, and so little saved state.
        Groups::Any if has_barrier => Tiling::linear([None; 3], width),
        Groups::Any => Tiling::row([None; 3], width),
    };
    (Tiling { is_packed, lane_bits, ..tiling }, work, obstacle.or((width == 1).then_some(reason)))
}

fn choose_width(best: u16, most: u16, options: &Options) -> u16 {
    let allowed: Vec<u32> = (0..=most.ilog2()).map(|power| 1 << power).collect();
    let width = options.chooser.choose(Choice::Width, best.into(), &allowed);
    for other in [2 * width, width / 2]
        .into_iter()
        .filter(|other| allowed.contains(other) && (width > 1 || most <= 8))
    {
        options.chooser.suggest((Choice::Width, other));
    }
    width as u16
}

fn choose_rows(best: u16, width: u16, survey: &Survey, options: &Options) -> u16 {
    // A row is a vector, which has at least two lanes.
    let most = if survey.across.is_some() { (width / 2).clamp(1, MOST_ROWS) } else { 1 };
    let allowed: Vec<u32> = (0..=most.ilog2()).map(|power| 1 << power).collect();
    let rows = options.chooser.choose(Choice::Rows, best.min(most).into(), &allowed);
    for other in [2 * rows, rows / 2].into_iter().filter(|other| allowed.contains(other)) {
        options.chooser.suggest((Choice::Rows, other));
    }
    rows as u16
}

fn obstacle(kernel: &Function, may_wait: bool, options: &Options) -> Option<&'static str> {
    if options.is_scalar {
        return Some("-cl-opt-disable asks for that");
    }
    if options.facts.groups() == Groups::Of([1; 3]) {
        return Some("its groups have one work-item");
    }
    if kernel.blocks.values().any(|block| block.terminator.edges().len() > MAX_CASES) {
        return Some("it has a very large switch");
    }
    if kernel.insts().any(|inst| matches!(kernel[inst].op, Op::Output(_))) {
        return Some("it has inline assembly");
    }
    // A lane that spun would hold up the lane beside it that has the lock.
    may_wait.then_some("it has a loop that may wait for another work-item")
}
