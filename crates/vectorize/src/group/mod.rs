//! Builds the function of a whole work-group: a loop over the tiles for each region.

mod counters;
mod registers;
mod rounds;
mod synchronization;
mod widening;

use oxcl_ir::*;
use oxcl_passes::copy::Copier;
use oxcl_passes::loops::Variables;

pub use self::counters::hide_counters;
use self::rounds::Rounds;
use self::widening::Widening;
use crate::options::Options;
use crate::plan::{Callees, Note};
use crate::queries::{Answers, POSITIONS};
use crate::regions::{Region, Regions};
use crate::scratch::Scratch;
use crate::tile::Tiling;

pub struct Assembled {
    /// It takes the kernel's parameters and the group's record.
    pub function: Function,
    /// The copies of callees, which are to follow the module's functions.
    pub widened: Vec<Function>,
    pub notes: Vec<Note>,
}

pub fn assemble(regions: Regions, tiling: &Tiling, options: &Options, callees: &Callees, scratch: &mut Scratch) -> Assembled {
let mut function = regions.list[0].function.declaration();
    function.params.truncate(function.params.len() - POSITIONS);
    function.kernel.get_or_insert_default().required_size = None;
    let entry = function.define();
    let arguments = function.arguments().to_vec();
    let answers = Answers::of_group(arguments[arguments.len() - 1], tiling);
    let starts: Vec<Block> = regions.list.iter().map(|_| function.add_block()).collect();
    let finish = function.add_block();
    function[finish].terminator = Terminator::Return(None);
    let choice = Scratch::address(&mut function, regions.choice);

    let builder = &mut Builder::new(&mut function, entry);
    let lengths = [0, 1, 2].map(|axis| answers.length(builder, axis));
    builder.jump(starts[0], &[]);
    let (mut widening, mut resumed) = (Widening::new(tiling, options, callees), Variables::default());
    for (mut region, &start) in regions.list.into_iter().zip(&starts) {
        builder.block = start;
        let none = builder.int(Type::I32, -1);
        builder.store(choice, none, 4);
        let for_all = differs_by_tile(&region, regions.choice);
        let may_yield = region.function.insts().any(|inst| region.function[inst].op == Op::Yield);
        let rounds = may_yield.then(|| Rounds::begin(builder, tiling, scratch));
        for_each_tile(builder, tiling, lengths, for_all, |builder, positions, mask| {
            let arguments = [&arguments[..], &positions].concat();
            let turn = rounds.as_ref().map(|rounds| rounds.begin_turn(builder));
            if tiling.width() == 1 {
                run_one_item(builder, &region.function, &arguments);
            } else {
                widening.region(builder, &mut region.function, scratch.context(true), &arguments, mask);
}
            if let Some(turn) = turn {
                turn.end(builder, positions[3], scratch, &mut resumed);
            }
        });
        rounds.inspect(|rounds| rounds.end(builder));
        for shared in &region.sets {
            let [from, to] =
                [shared.next, shared.current].map(|id| Scratch::address(builder.function, id));
            let value = builder.load(shared.ty, from, 1);
            builder.store(to, value, 1);
        }
        let mut edges: Vec<Edge> = region.next.iter().map(|&next| starts[next].into()).collect();
        edges.extend((region.may_finish || edges.is_empty()).then(|| finish.into()));
        let cases = region.next[..edges.len() - 1].iter().map(|&next| next as u64).collect();
        let on = builder.load(Type::I32, choice, 4);
        builder.terminate(Terminator::Switch { on, cases, edges });
    }

    resumed.finish(&mut function, scratch.layout);
    scratch.offer_for_promotion(&mut function);
widening.polish(&mut function, scratch.context(true));
let widened = widening.callees(scratch.context(false));
Assembled { function, widened, notes: widening.notes }
}

/// A region that only steers the group need not run for every tile.
fn differs_by_tile(region: &Region, choice: GlobalId) -> bool {
    let function = &region.function;
    let is_shared =
        |id: GlobalId| id == choice || region.sets.iter().any(|shared| shared.next == id);
    let only_steers = |node: &Node| match node.op {
        Op::Store { .. } => {
            matches!(function.as_const(node.args[0]), Some(&Const::Global(id)) if is_shared(id))
        }
        Op::Query(_) => false,
        _ => !node.has_effect(),
    };
    let positions = &function.arguments()[function.params.len() - POSITIONS..];
    !function.insts().all(|inst| only_steers(&function[inst]))
        || function.uses().any(|value| positions.contains(&value))
}

/// Builds `body` for every tile, or only for the first. It gets the tile's positions and its lanes that
/// are work-items.
fn for_each_tile(
    builder: &mut Builder,
    tiling: &Tiling,
    lengths: [Value; 3],
    for_all: bool,
    body: impl FnOnce(&mut Builder, [Value; POSITIONS], Value),
) {
    let zero = builder.int(Type::I64, 0);
    let mut positions = [zero; POSITIONS];
    let axes: Vec<usize> =
        (0..3).filter(|&axis| for_all && tiling.counts()[axis] != Some(1)).collect();
    let mut headers = [builder.block; 3];
    for &axis in axes.iter().rev() {
        headers[axis] = builder.function.add_block();
        builder.jump(headers[axis], &[zero, positions[3]]);
        builder.block = headers[axis];
        [positions[axis], positions[3]] =
            [(); 2].map(|()| builder.function.add_param(headers[axis], Type::I64));
    }
    let mask = lanes_in_group(builder, tiling, lengths, positions);
    body(builder, positions, mask);
    let tile = builder.binary_imm(BinaryOp::Add, positions[3], 1);
    for axis in axes {
        let next = builder.binary_imm(BinaryOp::Add, positions[axis], 1);
        let step = i64::from(tiling.steps()[axis]);
        let padded = builder.binary_imm(BinaryOp::Add, lengths[axis], step - 1);
        let count = builder.binary_imm(BinaryOp::UDiv, padded, step);
        let more = builder.compare(Predicate::ULt, next, count);
        let after = builder.function.add_block();
        builder.branch(more, Edge::new(headers[axis], &[next, tile]), after);
        builder.block = after;
    }
}

fn lanes_in_group(
    builder: &mut Builder,
    tiling: &Tiling,
    lengths: [Value; 3],
    positions: [Value; POSITIONS],
) -> Value {
    let (width, columns) = (tiling.width(), u64::from(tiling.columns));
    let mut mask = builder.int(Type::BOOL.with_lanes(width), 1);
    for (axis, step) in tiling.steps().into_iter().enumerate() {
        if step == 1 || tiling.lengths()[axis].is_some_and(|length| length % step == 0) {
            continue;
        }
        let within = (0..u64::from(width))
            .map(|lane| if axis == 0 { lane % columns } else { lane / columns });
        let within =
            builder.function.constant(Type::I32.with_lanes(width), Const::Lanes(within.collect()));
        let start = builder.binary_imm(BinaryOp::Mul, positions[axis], step.into());
        let left = builder.binary(BinaryOp::Sub, lengths[axis], start);
        let left = builder.cast(Cast::Trunc, left, Type::I32);
        let left = builder.splat(left, width);
        let is_inside = builder.compare(Predicate::SLt, within, left);
        mask = builder.binary(BinaryOp::And, mask, is_inside);
    }
    mask
}

fn run_one_item(builder: &mut Builder, region: &Function, arguments: &[Value]) {
    let mut copier = Copier::default();
    let blocks = cfg::reverse_postorder(region);
    copier.copy_blocks(region, &blocks, builder.function);
    builder.jump(copier.blocks[&region.entry()], arguments);
    builder.block = builder.function.add_block();
    for block in blocks.into_iter().filter(|&block| region[block].terminator.edges().is_empty()) {
        builder.function[copier.blocks[&block]].terminator = Terminator::Jump(builder.block.into());
    }
}




