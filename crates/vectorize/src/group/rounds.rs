//! Lets the tiles of a group wait for each other.
//!
//! A tile that yields saves what is live and notes where to go on, and the group visits its tiles round after round
//! until none has yielded.

use oxcl_analysis::liveness::Liveness;
use oxcl_ir::*;
use oxcl_passes::loops::Variables;

use crate::scratch::Scratch;
use crate::tile::Tiling;

/// Where a tile goes on, if not after one of the yields, which count from 1.
const START: i64 = 0;
const FINISHED: i64 = -1;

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
    let (mut liveness, mut live) =
        (Liveness::new(function, blocks_from(function, start)), vec![Vec::new(); pauses.len()]);
    let mut after_pause = SecondaryMap::<Block, Option<usize>>::new();
    for (index, &(_, rest)) in pauses.iter().enumerate() {
        after_pause[rest] = Some(index);
    }
    for &value in blocks_from(function, start)
        .flat_map(|block| function[block].params.iter().chain(&function[block].insts))
    {
        liveness.follow(value, |_, block| {
            after_pause[block].inspect(|&index| live[index].push(value));
            true
        });
    }
    live
}
