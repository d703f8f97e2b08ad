//! Lets the tiles of a group wait for each other, which gives sub-groups independent progress.
//!
//! A loop that may wait yields now and then. Its tile saves what is live and notes where to go on, and the group
//! visits its tiles round after round until none has yielded.

use oxcl_analysis::Analyses;
use oxcl_analysis::calls::Summaries;
use oxcl_analysis::progress::{Wait, waits};
use oxcl_ir::*;
use oxcl_passes::loops::Variables;
use oxcl_passes::reducible::make_reducible;

use crate::scratch::Scratch;
use crate::tile::Tiling;

/// The trips from one yield to the next. Most such loops end sooner, and never pay for one.
const PATIENCE: i64 = 64;
/// Where a tile goes on, if not after one of the yields, which count from 1.
const START: i64 = 0;
const FINISHED: i64 = -1;

pub fn insert(item: &mut Function, callees: &Summaries) {
    make_reducible(item);
    for Wait { header, .. } in waits(&Analyses::new(item, true), callees) {
        let cfg = cfg::Cfg::new(item);
        let old = std::mem::take(&mut item[header].insts);
        let terminator = std::mem::take(&mut item[header].terminator);
        let builder = &mut Builder::new(item, header);
        let (trips, zero) =
            (builder.function.add_param(header, Type::I32), builder.zero(Type::I32));
        let next = builder.binary_imm(BinaryOp::Add, trips, 1);
        let phase = builder.binary_imm(BinaryOp::And, next, PATIENCE - 1);
        let is_due = builder.compare_imm(Predicate::Eq, phase, 0);
        let pause = |builder: &mut Builder| {
            builder.inst(Op::Yield, Type::VOID, &[]);
            Values::new()
        };
        builder.if_else(is_due, pause, |_| Values::new());
        builder.function[builder.block].insts = old;
        builder.terminate(terminator);
        let rest = builder.block;
        let mut sources = cfg.predecessors(header).to_vec();
        sources.dedup();
        for from in sources {
            let edges = item[if from == header { rest } else { from }].terminator.edges_mut();
            for edge in edges.iter_mut().filter(|edge| edge.to == header) {
                edge.args.push(if cfg.dominates(header, from) { next } else { zero });
            }
        }
    }
}

/// The loop around all tiles of a region that yields.
pub struct Rounds {
    header: Block,
    is_first: Value,
    /// Whether a tile has yielded in this round.
    pending: Value,
    /// For each tile, where it goes on.
    places: Value,
    tiles: u64,
}

impl Rounds {
    pub fn begin(builder: &mut Builder, tiling: &Tiling, scratch: &mut Scratch) -> Self {
        let (header, first) = (builder.function.add_block(), builder.bool(true));
        builder.jump(header, &[first]);
        builder.block = header;
        let (tiles, none) = (u64::from(tiling.most_tiles()), builder.zero(Type::I32));
        let [pending, places] =
            [4, 4 * tiles].map(|size| Scratch::address(builder.function, scratch.add(size, 4)));
        builder.store(pending, none, 4);
        Self {
            header,
            is_first: builder.function.add_param(header, Type::BOOL),
            pending,
            places,
            tiles,
        }
    }

    pub fn end(&self, builder: &mut Builder) {
        let (pending, after) =
            (builder.load(Type::I32, self.pending, 4), builder.function.add_block());
        let (again, first) = (builder.compare_imm(Predicate::Ne, pending, 0), builder.bool(false));
        builder.branch(again, Edge::new(self.header, &[first]), after);
        builder.block = after;
    }

    /// All blocks that are added until the turn ends belong to the tile.
    pub fn begin_turn(&self, builder: &mut Builder) -> Turn<'_> {
        let turn =
            Turn { rounds: self, dispatch: builder.block, start: builder.function.add_block() };
        builder.block = turn.start;
        turn
    }
}

/// One tile's part of a round.
pub struct Turn<'r> {
    rounds: &'r Rounds,
    dispatch: Block,
    start: Block,
}

impl Turn<'_> {
    /// The values that are restored get further definitions in `resumed`.
    pub fn end(
        self,
        builder: &mut Builder,
        tile: Value,
        scratch: &mut Scratch,
        resumed: &mut Variables,
    ) {
        let Self { rounds, dispatch, start } = self;
        let [finish, next] = [(); 2].map(|()| builder.function.add_block());
        builder.jump(finish, &[]);
        let pauses = split_at_yields(builder.function, start);
        let live = live_in(builder.function, start, &pauses);
        let mut saved = EntitySet::new();
        saved.extend(live.iter().flatten().copied());
        for block in blocks_from(builder.function, start) {
            resumed.read_uses(builder.function, block, |value| saved.contains(value));
        }
        let entry = |builder: &mut Builder, table: Value, size: u64| {
            let offset = builder.binary_imm(BinaryOp::Mul, tile, size as i64);
            builder.ptr_add(table, offset)
        };
        builder.block = dispatch;
        let place = entry(builder, rounds.places, 4);
        let leave = |builder: &mut Builder, next_time: i64| {
            let next_time = builder.int(Type::I32, next_time);
            builder.store(place, next_time, 4);
            builder.jump(next, &[]);
        };
        let mut edges = vec![Edge::from(start)];
        for (number, (&(pause, rest), live)) in (1..).zip(pauses.iter().zip(live)) {
            let restore = builder.function.add_block();
            for value in live {
                let ty = builder.ty(value);
                let size = scratch.layout.size_of(ty.in_memory());
                let table = Scratch::address(builder.function, scratch.add(size * rounds.tiles, 8));
                builder.block = pause;
                let current = resumed.read(builder.function, pause, value);
                let pointer = entry(builder, table, size);
                builder.spill(pointer, current);
                builder.block = restore;
                let pointer = entry(builder, table, size);
                resumed.define_as(value, builder.reload(ty, pointer));
            }
            builder.block = pause;
            let one = builder.int(Type::I32, 1);
            builder.store(rounds.pending, one, 4);
            leave(builder, number);
            builder.function[restore].terminator = Terminator::Jump(rest.into());
            edges.push(restore.into());
        }
        builder.block = finish;
        leave(builder, FINISHED);
        builder.block = dispatch;
        let (noted, from_start) =
            (builder.load(Type::I32, place, 4), builder.int(Type::I32, START));
        let (on, cases) =
            (builder.select(rounds.is_first, from_start, noted), (0..edges.len() as u64).collect());
        edges.push(next.into());
        builder.terminate(Terminator::Switch { on, cases, edges });
        builder.block = next;
    }
}

fn blocks_from(function: &Function, first: Block) -> impl Iterator<Item = Block> + use<> {
    function.blocks.keys().skip(first.index())
}

/// Gives the block that ends at each yield, and the one that follows it.
fn split_at_yields(function: &mut Function, start: Block) -> Vec<(Block, Block)> {
    let mut pauses = Vec::new();
    for mut block in blocks_from(function, start) {
        while let Some(at) =
            function[block].insts.iter().position(|&inst| function[inst].op == Op::Yield)
        {
            let rest = function.add_block();
            function[rest].insts = function[block].insts.drain(at..).skip(1).collect();
            function[rest].terminator =
                std::mem::replace(&mut function[block].terminator, Terminator::Jump(rest.into()));
            pauses.push((std::mem::replace(&mut block, rest), rest));
        }
    }
    pauses
}

/// For each pause, the tile's own values that are used after it.
fn live_in(function: &Function, start: Block, pauses: &[(Block, Block)]) -> Vec<Vec<Value>> {
    let (defined_in, cfg) = (function.defining_blocks(), predecessors(function, start));
    let mut work = Vec::new();
    for block in blocks_from(function, start) {
        let operands =
            function[block].insts.iter().flat_map(|&inst| function[inst].args.iter().copied());
        work.extend(operands.chain(function[block].terminator.uses()).map(|value| (block, value)));
    }
    let mut live = std::collections::BTreeSet::new();
    while let Some((block, value)) = work.pop() {
        if defined_in[value].is_some_and(|home| home >= start && home != block)
            && live.insert((block, value))
        {
            work.extend(cfg[block].iter().map(|&from| (from, value)));
        }
    }
    let at =
        |rest: Block| live.range((rest, Value::new(0))..).take_while(move |pair| pair.0 == rest);
    pauses.iter().map(|&(_, rest)| at(rest).map(|pair| pair.1).collect()).collect()
}

/// Among the tile's blocks, which nothing leads to yet.
fn predecessors(function: &Function, start: Block) -> SecondaryMap<Block, Vec<Block>> {
    let mut predecessors = SecondaryMap::<Block, Vec<Block>>::new();
    for block in blocks_from(function, start) {
        function[block]
            .terminator
            .edges()
            .iter()
            .for_each(|edge| predecessors[edge.to].push(block));
    }
    predecessors
}
