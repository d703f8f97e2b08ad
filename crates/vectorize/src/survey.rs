//! Looks at a kernel along each dimension of its range, and finds the one that lanes should run along.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::ranges::Ranges;
use oxcl_ir::*;

use crate::Options;
use crate::schedule::Schedule;
use crate::shapes::{Shapes, View};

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

    /// Roughly the time that the kernel's accesses take with lanes along this axis.
    fn cost(&self, kernel: &Function, schedule: &Schedule) -> u64 {
        let of_access = |&inst: &Value| match self.pattern(kernel, &kernel[inst]) {
            None => 0,
            Some(Pattern::Same) => 1,
            Some(Pattern::Contiguous) => 2,
            Some(Pattern::Records) => 5,
            Some(Pattern::Scattered) if kernel[inst].op.is_load() => 16,
            Some(Pattern::Scattered) => 24,
        };
        let of_block = |&block: &Block| {
            let depth = schedule.loops.around(block).take(4).count();
            kernel[block].insts.iter().map(of_access).sum::<u64>() << (3 * depth)
        };
        schedule.cfg.order.iter().map(of_block).sum()
    }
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
    pub fn new(kernel: &Function, options: &Options) -> Self {
        let (schedule, ranges) = (Schedule::new(kernel), Ranges::new(kernel));
        let lanes = options.level.lanes() as u16;
        let look = |dimension: u8| Axis {
            shapes: Shapes::new(kernel, &schedule, &ranges, View::Along(dimension, lanes)),
        };
        let (is_long, takes_rows) = match options.facts.groups() {
            Groups::Free { is_long, takes_rows } => (is_long, takes_rows),
            Groups::Of(size) => (size.map(|side| side >= LONG_SIDE), size.map(|side| side > 1)),
            Groups::Any => ([false; 3], [false; 3]),
        };
        let mut dimensions = [0, 1, 2];
        if let Groups::Of(size) = options.facts.groups() {
            dimensions.sort_by_key(|&dimension| size[usize::from(dimension)] == 1);
        }
        let mut along = look(dimensions[0]);
        let mut others = [None, None, None];
        for place in [1, 2] {
            let dimension = dimensions[place];
            let Some(mut axis) = is_long[usize::from(dimension)].then(|| look(dimension)) else {
                continue;
            };
            if 10 * axis.cost(kernel, &schedule) < 7 * along.cost(kernel, &schedule) {
                std::mem::swap(&mut axis, &mut along);
                dimensions.swap(0, place);
            }
            others[usize::from(dimensions[place])] = Some(axis);
        }
        dimensions[1..].sort_by_key(|&dimension| !takes_rows[usize::from(dimension)]);
        let second = usize::from(dimensions[1]);
        let across = takes_rows[second]
            .then(|| others[second].take().unwrap_or_else(|| look(dimensions[1])));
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

    /// Whether neighbouring work-items leave every loop together.
    pub fn has_even_loops(&self, kernel: &Function) -> bool {
        self.exit_tests(kernel).all(|test| self.along.shapes[test].is_uniform())
    }

    fn exit_tests(&self, kernel: &Function) -> impl Iterator<Item = Value> {
        let loops = &self.schedule.loops;
        self.schedule.cfg.order.iter().filter_map(move |&block| {
            let (id, terminator) = (loops.innermost(block)?, &kernel[block].terminator);
            terminator
                .operand()
                .filter(|_| terminator.edges().iter().any(|edge| !loops.contains(id, edge.to)))
        })
    }
}
