//! Builds the function of a whole work-group: a loop over the tiles for each region.

mod registers;
mod rounds;
mod synchronization;
mod tiles;
mod widening;

use oxcl_ir::*;
use oxcl_passes::copy::Copier;
use oxcl_passes::loops::Variables;

use self::rounds::Rounds;
use self::tiles::{Stretch, Tiles};
use self::widening::Widening;

use crate::options::Options;
use crate::plan::{Callees, Note};
use crate::queries::{Answers, POSITIONS};
use crate::regions::{Interior, Regions};
use crate::scratch::Scratch;
use crate::tile::Tiling;

pub struct Assembled {
    /// It takes the kernel's parameters and the group's record.
    pub function: Function,
    /// The copies of callees, which are to follow the module's functions.
    pub widened: Vec<Function>,
    pub notes: Vec<Note>,
}

pub fn assemble(
    regions: Regions,
    tiling: &Tiling,
    options: &Options,
    callees: &Callees,
    scratch: &mut Scratch,
) -> Assembled {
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
    let tiles = Tiles { tiling, lengths: [0, 1, 2].map(|axis| answers.length(builder, axis)) };
    builder.jump(starts[0], &[]);
    let (mut widening, mut resumed) =
        (Widening::new(tiling, options, callees), Variables::default());
    let interiors: Vec<_> = regions
        .list
        .iter()
        .map(|region| regions.interior(region, tiling, options, scratch.context(true)))
        .collect();
    let must_steer = regions.list.len() > 1;
    for ((mut region, mut interior), &start) in regions.list.into_iter().zip(interiors).zip(&starts)
    {
        builder.block = start;
        let none = builder.int(Type::I32, -1);
        builder.store(choice, none, 4);
        let is_for_all = region.differs_by_tile(regions.choice);
        let first_axis = if is_for_all { interior.is_some().into() } else { 3 };
        let may_yield = region.function.insts().any(|inst| region.function[inst].op == Op::Yield);
        let rounds = may_yield.then(|| Rounds::begin(builder, tiling, scratch));
        tiles.for_each(builder, first_axis, |builder, positions| {
            if let Some(Interior { fast, idle, limits }) = interior.as_mut().filter(|_| is_for_all)
            {
                let is_fast_copy = fast.is_some();
                return tiles.along_row(
                    builder,
                    (limits, &arguments),
                    positions,
                    [is_fast_copy, idle.is_some(), must_steer],
                    |builder, positions, stretch| {
                        let (source, mask) = match (stretch, &mut *fast, &mut *idle) {
                            (Stretch::Idle, _, Some(idle)) => {
                                (idle, tiles.mask(builder, positions))
                            }
                            (Stretch::Interior, Some(fast), _) => {
                                (fast, builder.int(Type::BOOL.with_lanes(tiling.width()), 1))
                            }
                            _ => (&mut region.function, tiles.mask(builder, positions)),
                        };
                        widening.is_cold = is_fast_copy && stretch == Stretch::Edge;
                        widening.region(
                            builder,
                            source,
                            scratch.context(true),
                            &[&arguments[..], &positions].concat(),
                            mask,
                        );
                        widening.is_cold = false;
                    },
                );
            }
            let mask = tiles.mask(builder, positions);
            let arguments = [&arguments[..], &positions].concat();
            let turn = rounds.as_ref().map(|rounds| rounds.begin_turn(builder));
            if tiling.width() == 1 {
                run_one_item(builder, &region.function, &arguments);
            } else {
                widening.region(
                    builder,
                    &mut region.function,
                    scratch.context(true),
                    &arguments,
                    mask,
                );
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
