//! Chooses how a kernel's work-items are laid over threads, by a model of one compute unit.
//!
//! Costs are in cycles for one warp of work-items. A unit issues four instructions in a cycle, and passes one line of
//! 128 bytes to or from its cache. The busier of the two sets the pace.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::strides::{Stride, Strides};
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::*;

use super::sharing::{Course, Dimensions, LOCAL, Sharing, is_plain, local_objects};
use super::{Blocks, is_global, spare_registers, words};
use crate::copy::size;
use crate::{Choice, Chooser, Context, Transformation};

const WARP: f32 = 32.0;
const LINE_BYTES: f32 = 128.0;
const ISSUE: f32 = 0.25;
/// What starting a warp costs, with the time that it waits for its first loads.
const START: f32 = 12.0;
/// What a barrier costs in a block so large that the unit has hardly any others to run meanwhile.
const LARGE_BLOCK: u32 = 512;
const LONE_BARRIER: f32 = 8.0;
/// How much more often than its surroundings a loop's body is taken to run.
const TRIPS: f32 = 32.0;
/// Threads that hold this many words lose half their speed to the lack of other warps.
const HALVING_WORDS: f32 = 400.0;
/// The rows of a stencil have most loads in common, which the model cannot see.
const ROW_BONUS: f32 = 0.85;
/// A plan must save this share of the plain one's cost.
const LEAST_GAIN: f32 = 0.15;
/// Likewise another dimension for lanes, of the lines that are passed.
const LEAST_AXIS_GAIN: f32 = 0.4;

/// The instructions of all of a thread's work-items together.
const SIZE_BUDGET: usize = 1200;
/// The registers that they may fill with loaded values, without loops and with them.
const WORD_BUDGETS: [usize; 2] = [40, 80];
/// Likewise their bytes of local memory.
const LOCAL_BUDGETS: [u64; 2] = [64, 96];
/// What a block of any card can have.
const MOST_LOCAL_BYTES: u64 = 40 << 10;
/// The threads that coarsening leaves each unit, without loops and with them.
const LEAST_THREADS: [usize; 2] = [1536, 384];
/// The work-items of one thread, likewise.
const MOST_ITEMS: [u32; 2] = [4, 32];
const FACTORS: [u32; 4] = [1, 2, 4, 8];

/// The course is there if threads run several work-items.
pub fn plan(
    function: &Function,
    context: Context,
    facts: &LaunchFacts,
    chooser: &Chooser,
) -> (Blocks, Option<Course>) {
    let analyses = &Analyses::new(function, true);
    let (mut blocks, mut course) = (Blocks::plain(facts), None);
    if size(function) <= SIZE_BUDGET {
        let mut model = Model::new(analyses, context, facts);
        if blocks.is_free {
            model.choose_lanes(&mut blocks, chooser);
        }
        course = model.choose_factors(&mut blocks, chooser);
    }
    // Kernels that signal between groups may count on earlier ones having started.
    let is_silent = function.insts().all(|inst| is_plain(&function[inst]));
    if is_silent && chooser.decide(Choice::Reverse, facts.grid.fill >= Fill::Ample) {
        blocks.reversible = dimensions(facts).max_by_key(|&at| facts.grid.spans[usize::from(at)]);
        blocks.reversible.inspect(|_| Transformation::ReversibleBlocks.fired());
    }
    (blocks, course)
}

/// Those that the range extends along.
fn dimensions(facts: &LaunchFacts) -> impl Iterator<Item = u8> {
    (0..3).filter(|&dimension| facts.grid.spans[usize::from(dimension)] > Span::One)
}

/// The loads of each lane's own data from a buffer that loop after loop goes through. They count on the cache, which
/// would not hold the data of more work-items.
fn rereads(analyses: &Analyses, lanes: &Strides) -> Vec<Value> {
    const SEVERAL: usize = 3;
    let function = analyses.function;
    let is_own = |&inst: &Value| {
        let Node { op, args, .. } = &function[inst];
        op.is_load() && is_global(function, args[0]) && lanes.get(args[0]) != Stride::Constant(0)
    };
    let root = |load: Value| analyses.roots().get(function, function[load].args[0]);
    let by_loop: Vec<Vec<Value>> = flow::innermost(analyses.loops())
        .map(|id| analyses.insts_of(id).filter(is_own).collect())
        .collect();
    let is_reread = |&load: &Value| {
        by_loop.iter().filter(|loads| loads.iter().any(|&it| root(it) == root(load))).count()
            >= SEVERAL
    };
    by_loop.iter().flatten().copied().filter(is_reread).collect()
}

struct Model<'a> {
    analyses: &'a Analyses<'a>,
    context: Context<'a>,
    facts: &'a LaunchFacts,
    /// From one lane to the next.
    lanes: Strides,
    /// The accesses that go through neighbouring elements from trip to trip, of which several can be joined.
    walks: EntitySet<Value>,
    /// See [`rereads`].
    rereads: Vec<Value>,
}

/// One way to coarsen.
struct Candidate {
    factors: [u32; 3],
    cost: f32,
    /// The launch is large enough for it, and its threads have the registers.
    is_advised: bool,
}

impl<'a> Model<'a> {
    fn new(analyses: &'a Analyses<'a>, context: Context<'a>, facts: &'a LaunchFacts) -> Self {
        let (function, mut walks) = (analyses.function, EntitySet::new());
        for id in flow::innermost(analyses.loops()) {
            let trips = Strides::of_trips(analyses, id);
            walks.extend(analyses.insts_of(id).filter(|&inst| {
                accessed_type(function, &function[inst]).is_some_and(|ty| {
                    trips.get(function[inst].args[0])
                        == Stride::Constant(context.layout.size_of(ty) as i64)
                })
            }));
        }
        let lanes = Strides::of_neighbours(analyses, 0);
        Self { analyses, context, facts, rereads: rereads(analyses, &lanes), lanes, walks }
    }

    fn runs(&self, block: Block) -> f32 {
        TRIPS.powi(self.analyses.loops().around(block).count() as i32)
    }

    /// The lines that an instruction passes for a warp.
    fn lines(&self, inst: Value, lanes: &Strides) -> f32 {
        let function = self.analyses.function;
        let Some(ty) = accessed_type(function, &function[inst]) else { return 0.0 };
        let (pointer, bytes) = (function[inst].args[0], self.context.layout.size_of(ty) as f32);
        let lines = match lanes.get(pointer) {
            _ if !is_global(function, pointer) => 1.0,
            Stride::Constant(stride) => (stride.abs() as f32 * WARP / LINE_BYTES).clamp(1.0, WARP),
            Stride::Fixed => WARP,
            Stride::Irregular => WARP / 2.0,
        };
        if self.walks.contains(inst) { lines * (bytes / 16.0).clamp(0.25, 1.0) } else { lines }
    }

    fn choose_lanes(&mut self, blocks: &mut Blocks, chooser: &Chooser) {
        let (analyses, function) = (self.analyses, self.analyses.function);
        let traffic = |dimension: u8| -> f32 {
            let lanes = Strides::of_neighbours(analyses, dimension);
            let in_block = |&block: &Block| {
                self.runs(block)
                    * function[block]
                        .insts
                        .iter()
                        .map(|&inst| self.lines(inst, &lanes))
                        .sum::<f32>()
            };
            let handicap = if dimension == 0 { 1.0 - LEAST_AXIS_GAIN } else { 1.0 };
            handicap * analyses.cfg().order.iter().map(in_block).sum::<f32>()
        };
        let costs = dimensions(self.facts).map(|dimension| (dimension.into(), traffic(dimension)));
        let best = costs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0);
        let allowed: Vec<u32> = dimensions(self.facts).map(u32::from).chain([0]).collect();
        blocks.lanes_along = chooser.choose(Choice::Dimension, best, &allowed) as u8;
        if blocks.lanes_along != 0 {
            Transformation::SwappedAxes.fired();
            chooser.suggest((Choice::Dimension, 0));
            self.lanes = Strides::of_neighbours(analyses, blocks.lanes_along);
        }
        // An application may know what compact warps gain in loops that diverge, in textures and in scattered accesses.
        let is_regular = |inst: Value| {
            let is_access = accessed_type(function, &function[inst]).is_some();
            !matches!(function[inst].op, Op::Native(_))
                && (!is_access
                    || matches!(self.lanes.get(function[inst].args[0]), Stride::Constant(_)))
        };
        let is_stream = analyses.loops().loops.is_empty() && function.insts().all(is_regular);
        blocks.keeps_given =
            blocks.lanes_along == 0 && chooser.guess(Choice::GivenGroups, !is_stream);
    }

    fn choose_factors(&self, blocks: &mut Blocks, chooser: &Chooser) -> Option<Course> {
        let sharing = Sharing::of(self.analyses)?;
        let extended = dimensions(self.facts).fold(0, |mask, dimension| mask | 1 << dimension);
        let allowed =
            chooser.choose(Choice::CoarsenAlong, 7, &[1, 2, 3, 4, 5, 6, 7]) as u8 & extended;
        let mut courses: Vec<Option<Course>> = (0..8)
            .map(|along: Dimensions| {
                (along & !allowed == 0).then(|| sharing.course(self.analyses, along))?
            })
            .collect();
        let all = FACTORS
            .into_iter()
            .flat_map(|x| FACTORS.into_iter().flat_map(move |z| FACTORS.map(|y| [x, y, z])));
        let mut candidates: Vec<Candidate> = all
            .filter_map(|factors| self.assess(blocks, factors, courses[along(factors)].as_ref()?))
            .collect();
        let plain = candidates.first().filter(|it| it.factors == [1; 3])?.cost;
        // Stable, so that rows win a tie.
        candidates.sort_by(|a, b| b.is_advised.cmp(&a.is_advised).then(a.cost.total_cmp(&b.cost)));
        let count = |candidate: &Candidate| candidate.factors.iter().product::<u32>();
        let is_gain = candidates[0].is_advised && candidates[0].cost < plain * (1.0 - LEAST_GAIN);
        let mut counts: Vec<u32> = candidates.iter().map(count).collect();
        counts.sort();
        counts.dedup();
        let chosen = chooser.choose(
            Choice::Coarsen,
            if is_gain { count(&candidates[0]) } else { 1 },
            &counts,
        );
        let rivals = [1, chosen / 2, chosen * 2]
            .into_iter()
            .filter(|it| *it != chosen && counts.contains(it));
        if self.facts.grid.fill >= Fill::Full {
            rivals.for_each(|rival| chooser.suggest((Choice::Coarsen, rival)));
        }
        let factors = candidates.iter().find(|it| count(it) == chosen && chosen > 1)?.factors;
        let course = courses[along(factors)].take()?;
        blocks.factors = factors;
        blocks.size = blocks.size.or(Some(self.free_size(blocks, &course)));
        blocks.copies_local_arguments =
            self.analyses.function.params.iter().any(|param| param.ty == LOCAL);
        Some(course)
    }

    /// Of the blocks of a coarsened kernel that cannot tell its groups.
    fn free_size(&self, blocks: &Blocks, course: &Course) -> [u32; 3] {
        let mut size = [1; 3];
        let is_long = |at: &u8| self.facts.grid.spans[usize::from(*at)] == Span::Long;
        let across = dimensions(self.facts).filter(is_long).find(|&at| at != blocks.lanes_along);
        let threads = self.facts.grid.fill.least_items() / blocks.factor() as usize;
        let total = if course.has_loops && threads < 768 { SMALL_GROUP / 2 } else { SMALL_GROUP };
        let width = across.map_or(total, |_| if course.has_loops { 32 } else { 64 });
        size[usize::from(blocks.lanes_along)] = width;
        across.inspect(|&at| size[usize::from(at)] = total / width);
        size
    }

    /// `None` if the code or its local memory would be too large.
    fn assess(&self, blocks: &Blocks, factors: [u32; 3], course: &Course) -> Option<Candidate> {
        let (function, layout, grid) =
            (self.analyses.function, self.context.layout, &self.facts.grid);
        let (count, kind) = (factors.iter().product::<u32>(), usize::from(course.has_loops));
        let runs_along = |dimensions: Dimensions| {
            (0..3)
                .filter(|at| dimensions >> at & 1 == 1)
                .map(|at| factors[at] as usize)
                .product::<usize>()
        };
        let copies = |value: Value| runs_along(course.sharing.dimensions(value));
        let (mut length, mut issued, mut lines, mut held, mut loaded) = (0, 0.0, 0.0, 0, 0);
        let mut add = |block: Block, copies: &dyn Fn(Value) -> usize| {
            for &inst in &function[block].insts {
                let runs = self.runs(block) * copies(inst) as f32;
                length += copies(inst);
                // Addresses are mostly folded into their accesses.
                let is_free = matches!(
                    function[inst].op,
                    Op::PtrAdd | Op::Cast(Cast::SExt | Cast::ZExt) | Op::Binary(BinaryOp::Shl)
                );
                issued += if is_free { 0.0 } else { ISSUE * runs };
                lines += runs * self.lines(inst, &self.lanes);
            }
        };
        course.blocks.iter().for_each(|&block| add(block, &copies));
        for region in &course.regions {
            region.blocks.iter().for_each(|&block| add(block, &|_| runs_along(region.dimensions)));
        }
        for &block in &course.blocks {
            let is_in_loop = self.analyses.loops().innermost(block).is_some();
            let in_registers = |&value: &Value| copies(value) * words(layout, function.ty(value));
            if self.analyses.loops().headed_by(block).is_some() {
                held = held.max(function[block].params.iter().map(in_registers).sum());
            }
            let is_load = |inst: &&Value| {
                function[**inst].op.is_load() && is_global(function, function[**inst].args[0])
            };
            let loads =
                function[block].insts.iter().filter(is_load).map(in_registers).sum::<usize>();
            // A loop is unrolled, and then has the loads of several trips under way.
            loaded += loads * if is_in_loop { 4 } else { 1 - kind };
        }

        let takes_rows = blocks.is_free
            && !course.has_loops
            && count > 1
            && factors[usize::from(blocks.lanes_along)] == 1;
        if takes_rows {
            loaded /= count as usize;
        }

        let threads = blocks.size.map_or(SMALL_GROUP, |size| size.iter().product());
        let variables = local_objects(function).into_iter().filter_map(|object| {
            match function.as_const(object)? {
                &Const::Global(id) => {
                    Some(self.context.globals[id].extent.size * copies(object) as u64)
                }
                _ => None,
            }
        });
        let local_bytes = variables.sum::<u64>()
            + u64::from(grid.local_bytes_per_item) * u64::from(threads * count);
        let is_legal =
            count <= MOST_ITEMS[1] && length <= SIZE_BUDGET && local_bytes <= MOST_LOCAL_BYTES;
        (is_legal || count == 1).then_some(())?;

        let is_long = |at: usize| grid.spans[at] == Span::Long;
        let has_long_lanes = !blocks.is_free || is_long(blocks.lanes_along.into());
        let has_loads_in_step = course.regions.is_empty() || course.has_loops || loaded > 0;
        let is_advised = (0..3).all(|at| factors[at] == 1 || is_long(at))
            && has_long_lanes
            && has_loads_in_step
            && self.rereads.iter().all(|&load| copies(load) == 1)
            && count <= MOST_ITEMS[kind]
            && grid.fill.least_items() / count as usize
                >= LEAST_THREADS[kind].max(threads as usize * 3 / 4)
            && held + loaded <= WORD_BUDGETS[kind].min(spare_registers(self.facts))
            && local_bytes <= LOCAL_BUDGETS[kind] * u64::from(threads);
        let crowding = (1.0 + (held + loaded) as f32 / HALVING_WORDS)
            * if takes_rows { ROW_BONUS } else { 1.0 };
        let barriers = |&block: &Block| {
            let is_barrier = |inst: &&Value| function[**inst].op.is_work_group_barrier();
            self.runs(block) * function[block].insts.iter().filter(is_barrier).count() as f32
        };
        let waited = match threads > LARGE_BLOCK {
            true => LONE_BARRIER * course.blocks.iter().map(barriers).sum::<f32>(),
            false => 0.0,
        };
        Some(Candidate {
            factors,
            cost: (START + waited + f32::max(issued, lines)) * crowding / count as f32,
            is_advised,
        })
    }
}

fn along(factors: [u32; 3]) -> usize {
    (0..3).filter(|&at| factors[at] > 1).map(|at| 1 << at).sum()
}
