//! The form that a function needs for the analysis of its lanes.

use oxcl_analysis::ranges::Ranges;
use oxcl_analysis::schedule::Schedule;
use oxcl_analysis::uniformity::{Shape, Shapes, View};
use oxcl_ir::*;
use oxcl_passes::loops::close;
use oxcl_passes::{dead, reducible, scalarize};

use crate::tile::Tiling;

pub struct Canonical {
    pub schedule: Schedule,
    pub ranges: Ranges,
    /// Within a tile.
    pub shapes: Shapes,
    /// Of the last parameters. The others are uniform.
    arguments: Vec<Shape>,
}

impl Canonical {
    pub fn make(
        function: &mut Function,
        tiling: &Tiling,
        layout: DataLayout,
        arguments: &[Shape],
    ) -> Self {
        prepare(function, tiling, layout);
        let (schedule, ranges) = (Schedule::new(function), Ranges::new(function));
        let shapes = Shapes::new(function, &schedule, &ranges, View::Tile, arguments);
        Self { schedule, ranges, shapes, arguments: arguments.into() }
    }

    pub fn view(&self, function: &Function, view: View) -> Shapes {
        // Nothing is known of how an argument's rows differ.
        let across = |&shape: &Shape| {
            if view != View::Across || shape.is_uniform() { shape } else { Shape::Varying }
        };
        Shapes::new(
            function,
            &self.schedule,
            &self.ranges,
            view,
            &Vec::from_iter(self.arguments.iter().map(across)),
        )
    }
}

/// Makes a function reducible, with one exit, with closed loops and, if its vectors are to be split, with those only
/// beside their loads and stores.
pub fn prepare(function: &mut Function, tiling: &Tiling, layout: DataLayout) {
    reducible::make_reducible(function);
    let (exit, ty) = (function.add_block(), Some(function.result).filter(|ty| !ty.is_void()));
    let nothing = ty.map(|ty| function.constant(ty, Const::Undef));
    for block in function.blocks.values_mut().filter(|block| block.terminator.edges().is_empty()) {
        block.terminator =
            Terminator::Jump(Edge::new(exit, block.terminator.operand().or(nothing).as_slice()));
    }
    function[exit].terminator = Terminator::Return(ty.map(|ty| function.add_param(exit, ty)));
    if tiling.splits_vectors() {
        scalarize::scalarize(function);
    }
    dead::remove_dead(function);
    close(function, layout);
}
