//! Looks at a kernel along each dimension of its range, and finds the one that lanes should run along.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::ranges::Ranges;
use oxcl_ir::*;
use oxcl_passes::Choice;

use crate::costs::Costs;
use crate::options::Options;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shapes, View};

/// A side of a group that is at least this long is worth running lanes along.
const LONG_SIDE: u32 = 8;
/// The widest stride that whole vectors and shuffles still serve, in multiples of what is accessed.
const RECORD_STRIDE: u64 = 4;

/// Where the accesses of neighbouring work-items probably lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Same,
    Contiguous,
    Records,
    Scattered,
}

/// How a kernel's values probably differ along one dimension.
pub struct Axis {
    pub shapes: Shapes,
}

impl Axis {
    /// Of a load or store.
    pub fn pattern(&self, kernel: &Function, node: &Node) -> Option<Pattern> {
        let ty = accessed_type(kernel, node)?;
        let size = DataLayout::default().size_of(ty);
        Some(match self.shapes[node.args[0]].linear().map(|shape| shape.0.unsigned_abs()) {
            Some(0) => Pattern::Same,
            Some(stride) if stride <= size => Pattern::Contiguous,
            Some(stride) if stride <= RECORD_STRIDE * size => Pattern::Records,
            _ => Pattern::Scattered,
        })
    }

    /// Roughly the cycles that the kernel's accesses take with lanes along this axis.
    fn cycles(&self, kernel: &Function, schedule: &Schedule, costs: &Costs) -> f32 {
        let of_access = |&inst: &Value| match self.pattern(kernel, &kernel[inst]) {
            None => 0.0,
            Some(Pattern::Same) => costs.access.issue,
            Some(Pattern::Contiguous) => 2.0 * costs.access.issue,
            Some(Pattern::Records) => costs.record_field,
            Some(Pattern::Scattered) if kernel[inst].op.is_load() => costs.gather_lane * 8.0,
            Some(Pattern::Scattered) => costs.scatter,
        };
        let of_block = |&block: &Block| {
            kernel[block].insts.iter().map(of_access).sum::<f32>()
                * frequency(schedule, block) as f32
        };
        schedule.cfg.order.iter().map(of_block).sum()
    }
}

/// A guess at how often a work-item runs a block.
pub fn frequency(schedule: &Schedule, block: Block) -> u64 {
    1 << (3 * schedule.loops.around(block).take(4).count())
}

pub struct Survey {
    pub schedule: Schedule,
    /// Those of a tile's columns, of its rows, and the other.
    pub dimensions: [u8; 3],
    pub along: Axis,
    /// From row to row, if a tile may have several.
    pub across: Option<Axis>,
}

impl Survey {
    /// Chooses the dimension.
    pub fn new(kernel: &Function, options: &Options) -> Self {
        Self::along(kernel, options, None)
    }

    /// Of the same kernel after a change.
    pub fn again(&self, kernel: &Function, options: &Options) -> Self {
        Self::along(kernel, options, Some(self.dimensions[0]))
    }

    fn along(kernel: &Function, options: &Options, chosen: Option<u8>) -> Self {
        let (schedule, ranges) = (Schedule::new(kernel), Ranges::new(kernel));
        let look = |dimension: u8| {
            let view = View::Along(dimension, options.costs.lanes());
            Axis { shapes: Shapes::new(kernel, &schedule, &ranges, view, &[]) }
        };
        let (is_long, takes_rows) = match options.facts.groups() {
            Groups::Free { is_long, takes_rows } => (is_long, takes_rows),
            Groups::Of(size) => (size.map(|side| side >= LONG_SIDE), size.map(|side| side > 1)),
            Groups::Any => ([false; 3], [false; 3]),
        };
        let mut dimensions = [0, 1, 2];
        if let Some(size) = options.facts.local_size() {
            dimensions.sort_by_key(|&dimension| size[usize::from(dimension)] == 1);
        }
        let is_candidate = |&dimension: &u8| {
            chosen.map_or(dimension == dimensions[0] || is_long[usize::from(dimension)], |it| {
                it == dimension
            })
        };
        let mut axes: Vec<(u8, Axis)> =
            dimensions.into_iter().filter(is_candidate).map(|it| (it, look(it))).collect();
        let first = if axes.len() == 1 {
            axes[0].0
        } else {
            choose_dimension(kernel, &schedule, &axes, options)
        };
        let place = dimensions.iter().position(|&dimension| dimension == first).unwrap_or(0);
        dimensions.swap(0, place);
        dimensions[1..].sort_by_key(|&dimension| !takes_rows[usize::from(dimension)]);
        let mut take = |wanted: u8| {
            axes.extract_if(.., |it| it.0 == wanted).next().map_or_else(|| look(wanted), |it| it.1)
        };
        let (along, across) =
            (take(first), takes_rows[usize::from(dimensions[1])].then(|| take(dimensions[1])));
        Self { schedule, dimensions, along, across }
    }

    /// Whether the rows of a tile would share the work of loads, or could move their elements together.
    pub fn rows_save_work(&self, kernel: &Function) -> bool {
        let Some(across) = &self.across else { return false };
        let saves = |block: Block, node: &Node| match [&self.along, across]
            .map(|axis| axis.pattern(kernel, node))
        {
            [Some(Pattern::Scattered), Some(Pattern::Contiguous)] => {
                accessed_type(kernel, node).is_some_and(|ty| ty.bits() >= 32)
            }
            [Some(along), Some(Pattern::Same)] => {
                along != Pattern::Same && self.schedule.loops.innermost(block).is_some()
            }
            _ => false,
        };
        let mut blocks = self.schedule.cfg.order.iter();
        self.exit_tests(kernel)
            .all(|test| across.shapes[test].is_uniform() || !self.along.shapes[test].is_uniform())
            && blocks
                .any(|&block| kernel[block].insts.iter().any(|&inst| saves(block, &kernel[inst])))
    }

    /// Whether some loop runs longer in some patches of the range, so that a compact tile waits less.
    pub fn has_patches(&self, kernel: &Function) -> bool {
        let Some(across) = &self.across else { return false };
        self.exit_tests(kernel)
            .any(|test| [&self.along, across].iter().all(|axis| !axis.shapes[test].is_uniform()))
    }

    pub fn has_divergent_branch(&self, kernel: &Function) -> bool {
        let mut tests =
            self.schedule.cfg.order.iter().filter_map(|&block| kernel[block].terminator.operand());
        tests.any(|test| {
            self.across.iter().chain([&self.along]).any(|axis| !axis.shapes[test].is_uniform())
        })
    }

    /// Whether neighbouring work-items leave every loop together.
    pub fn has_even_loops(&self, kernel: &Function) -> bool {
        self.leave_together(kernel, &self.schedule.cfg.order)
    }

    /// Likewise by the exits in these blocks.
    pub fn leave_together(&self, kernel: &Function, blocks: &[Block]) -> bool {
        self.exit_tests_in(kernel, blocks).all(|test| self.along.shapes[test].is_uniform())
    }

    fn exit_tests(&self, kernel: &Function) -> impl Iterator<Item = Value> {
        self.exit_tests_in(kernel, &self.schedule.cfg.order)
    }

    fn exit_tests_in(&self, kernel: &Function, blocks: &[Block]) -> impl Iterator<Item = Value> {
        let loops = &self.schedule.loops;
        blocks.iter().filter_map(move |&block| {
            let (id, terminator) = (loops.innermost(block)?, &kernel[block].terminator);
            terminator
                .operand()
                .filter(|_| terminator.edges().iter().any(|edge| !loops.contains(id, edge.to)))
        })
    }
}

fn choose_dimension(
    kernel: &Function,
    schedule: &Schedule,
    axes: &[(u8, Axis)],
    options: &Options,
) -> u8 {
    let cycles: Vec<(u32, f32)> = axes
        .iter()
        .map(|(dimension, axis)| {
            (u32::from(*dimension), axis.cycles(kernel, schedule, options.costs))
        })
        .collect();
    // The author meant the first, and another must be clearly better.
    let best = cycles
        .iter()
        .fold(cycles[0], |best, &other| if other.1 < 0.7 * best.1 { other } else { best });
    for close in cycles.iter().filter(|other| other.0 != best.0 && other.1 < 1.5 * best.1) {
        options.chooser.suggest((Choice::Dimension, close.0));
    }
    options.chooser.choose(Choice::Dimension, best.0, &Vec::from_iter(cycles.iter().map(|it| it.0)))
        as u8
}
