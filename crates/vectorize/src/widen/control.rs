//! Partial linearization, after Moll and Hack: uniform branches stay branches, and the sides of the
//! others run one after the other under masks.
//!
//! Each path through the new code carries the steps at which lanes are waiting, and always goes on to
//! the earliest. A block whose lanes may all be off is skipped, with all that it dominates, so wherever
//! memory is touched at least one lane is on.

use std::collections::BTreeMap;
use std::ops::Range;

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;

use super::{Lanes, Widener, permute};
use crate::plan::LoopForm;
use oxcl_analysis::schedule::Step;

/// The trips from one count of the lanes in a loop to the next. A loop that is about to end is not worth leaving.
const PATIENCE: i64 = 8;

/// The lanes that wait at one step.
#[derive(Clone)]
struct Waiting {
    /// Their mask, then the vectors and scalars that stand for the arguments.
    values: Vec<Value>,
    /// Whether there is surely one.
    is_certain: bool,
}

/// By position.
type Path = BTreeMap<usize, Waiting>;

/// The new blocks that lead to each position.
type Arrivals = Vec<Vec<(Block, Path)>>;

#[derive(Clone)]
struct OpenLoop {
    header: Block,
    entry_mask: Value,
    /// The positions whose waiting lanes pile up from trip to trip.
    exits: Vec<usize>,
    /// The number of this trip, from one, if the last lanes are to finish one by one.
    trips: Option<Value>,
}

/// What the steps so far have left for those to come.
struct Progress {
    arrivals: Arrivals,
    masks: SecondaryMap<Block, Option<Value>>,
    loops: SecondaryMap<Loop, Option<OpenLoop>>,
    end: Block,
}

impl Widener<'_, '_> {
    pub(super) fn run(&mut self) {
        let count = self.schedule.steps.len();
        let (arrivals, end) = (vec![Vec::new(); count], self.out.function.add_block());
        let mut progress =
            Progress { arrivals, masks: SecondaryMap::new(), loops: SecondaryMap::new(), end };
        let start = Waiting { values: vec![self.mask], is_certain: true };
        progress.arrivals[0].push((self.out.block, Path::from([(0, start)])));
        self.steps_in(0..count, true, &mut progress);
        self.out.block = end;
    }

    fn steps_in(&mut self, positions: Range<usize>, may_copy: bool, progress: &mut Progress) {
        for position in positions {
            let mut path = self.merge(std::mem::take(&mut progress.arrivals[position]));
            let Some(mut here) = path.remove(&position) else { continue };
            here.is_certain |= path.is_empty();
            let block = match self.schedule.steps[position] {
                Step::Block(block) => block,
                Step::Latch(id) => {
                    let open = progress.loops[id].as_ref().expect("a latch comes after its header");
                    self.go_round(id, open, here, &path, &mut progress.arrivals);
                    continue;
                }
            };
            let reunited = self.schedule.reunions[block].and_then(|parent| match parent {
                Step::Block(parent) => progress.masks[parent],
                Step::Latch(id) => progress.loops[id].as_ref().map(|open| open.entry_mask),
            });
            if let Some(mask) = reunited {
                (here.values[0], here.is_certain) = (mask, true);
            }
            if !(may_copy
                && !self.is_full(here.values[0])
                && self.plan.unmasked_copies.contains(block))
            {
                self.step(block, here, path, progress);
                continue;
            }
            oxcl_passes::Transformation::UnmaskedCopy.fired();
            let all = self.out.inst(Op::Reduce(BinaryOp::And), Type::BOOL, &[here.values[0]]);
            let [unmasked, masked] = [(); 2].map(|()| self.out.function.add_block());
            self.out.branch(all, unmasked, masked);
            let mut everyone = Waiting { is_certain: true, ..here.clone() };
            everyone.values[0] = self.out.int(self.wide(Type::BOOL), 1);
            for (start, lanes) in [(unmasked, everyone), (masked, here)] {
                self.out.block = start;
                self.step(block, lanes, path.clone(), progress);
                self.steps_in(position + 1..self.schedule.ends[position], false, progress);
            }
        }
    }

    fn step(&mut self, block: Block, mut here: Waiting, mut path: Path, progress: &mut Progress) {
        if !here.is_certain && !self.plan.unguarded.contains(block) {
            self.guard(here.values[0], &path, &mut progress.arrivals);
            here.is_certain = true;
        }
        let header_of = self.schedule.loops.headed_by(block);
        let form = header_of.map_or(LoopForm::Together, |id| self.plan.loops[id]);
        if let Some(id) = header_of {
            progress.loops[id] = Some(match form {
                LoopForm::ByLane => OpenLoop {
                    header: progress.end,
                    entry_mask: here.values[0],
                    exits: Vec::new(),
                    trips: None,
                },
                _ => self.enter_loop(id, form != LoopForm::Together, &mut here, &mut path),
            });
        }
        self.mask = here.values[0];
        progress.masks[block] = Some(self.mask);
        if block != self.source.entry() {
            self.bind_params(block, &here.values[1..]);
        }
        match (header_of, form) {
            (Some(id), LoopForm::ByLane) => {
                oxcl_passes::Transformation::LoopByLane.fired();
                return self.finish_by_lane(id, path, &mut progress.arrivals);
            }
            (Some(id), LoopForm::LastByLane(lanes)) => {
                oxcl_passes::Transformation::LastLanesByLane.fired();
                let trips = progress.loops[id].as_ref().and_then(|open| open.trips);
                let together = self.branch_if_few(lanes, trips.expect("its trips are counted"));
                self.finish_by_lane(id, path.clone(), &mut progress.arrivals);
                self.out.block = together;
            }

            _ => {}
        }
        self.source[block].insts.iter().for_each(|&inst| self.widen_inst(inst));
        match self.source[block].terminator {
            Terminator::Return(result) => {
                result.inspect(|&result| self.hand_back(result));
                self.out.jump(progress.end, &[])
            }
            _ => self.leave(block, here.is_certain, path, &mut progress.arrivals),
        }
    }

    /// Goes on where at most `lanes` lanes are on, and gives the block for when there are more.
    fn branch_if_few(&mut self, lanes: u32, trips: Value) -> Block {
        let [count, few, together] = [(); 3].map(|()| self.out.function.add_block());
        let phase = self.out.binary_imm(BinaryOp::And, trips, PATIENCE - 1);
        let is_due = self.out.compare_imm(Predicate::Eq, phase, 0);
        self.out.branch(is_due, count, together);
        self.out.block = count;
        let bits = self.mask_bits(self.mask);
        let on = self.out.intrinsic(Intrinsic::Popcount, &[bits]);
        let are_few = self.out.compare_imm(Predicate::ULe, on, lanes.into());
        self.out.branch(are_few, few, together);
        self.out.block = few;
        together
    }

    fn finish_by_lane(&mut self, id: Loop, mut path: Path, arrivals: &mut Arrivals) {
        let positions = self.schedule.exits(self.source, id);
        let exits: Vec<Block> =
            positions.iter().map(|&exit| self.schedule.block_at(exit)).collect();
        for (position, mut values) in positions.into_iter().zip(self.loop_by_lane(id, &exits)) {
            if let Some(earlier) = path.get(&position) {
                for index in 1..values.len() {
                    values[index] =
                        self.out.select(values[0], values[index], earlier.values[index]);
                }
                values[0] = self.out.binary(BinaryOp::Or, values[0], earlier.values[0]);
            }
            path.insert(
                position,
                Waiting { values: values.into_vec(), is_certain: exits.len() == 1 },
            );
        }
        self.go_on(path, arrivals);
    }

    /// Goes on in a block that all the paths lead to.
    fn merge(&mut self, mut paths: Vec<(Block, Path)>) -> Path {
        if paths.len() <= 1 {
            let Some((block, path)) = paths.pop() else { return Path::new() };
            self.out.block = block;
            return path;
        }
        let join = self.out.function.add_block();
        let mut merged = Path::new();
        for (&position, waiting) in paths.iter().flat_map(|(_, path)| path) {
            merged.entry(position).or_insert_with(|| waiting.clone());
        }
        let mut args = vec![Values::new(); paths.len()];
        for (position, waiting) in &mut merged {
            let sides: Vec<Option<&Waiting>> =
                paths.iter().map(|(_, path)| path.get(position)).collect();
            waiting.is_certain = sides.iter().all(|side| side.is_some_and(|side| side.is_certain));
            for (index, value) in waiting.values.iter_mut().enumerate() {
                if sides.iter().all(|side| side.is_some_and(|side| side.values[index] == *value)) {
                    continue;
                }
                let ty = self.out.ty(*value);
                let absent = if index == 0 { self.out.zero(ty) } else { self.out.undef(ty) };
                args.iter_mut().zip(&sides).for_each(|(args, side)| {
                    args.push(side.map_or(absent, |side| side.values[index]))
                });
                *value = self.out.function.add_param(join, ty);
            }
        }
        for ((block, _), args) in paths.into_iter().zip(args) {
            self.out.function[block].terminator = Terminator::Jump(Edge { to: join, args });
        }
        self.out.block = join;
        merged
    }

    /// Goes on only if a lane of `mask` is on, and otherwise to where the others wait.
    fn guard(&mut self, mask: Value, others: &Path, arrivals: &mut Arrivals) {
        let any = self.any(mask);
        let [run, skip] = [(); 2].map(|()| self.out.function.add_block());
        self.out.branch(any, run, skip);
        self.out.block = skip;
        self.go_on(others.clone(), arrivals);
        self.out.block = run;
    }

    fn go_on(&mut self, path: Path, arrivals: &mut Arrivals) {
        let &position = path.keys().next().expect("lanes are never lost");
        arrivals[position].push((self.out.block, path));
    }

    fn enter_loop(
        &mut self,
        id: Loop,
        counts_trips: bool,
        here: &mut Waiting,
        path: &mut Path,
    ) -> OpenLoop {
        let diverges = self.shapes.divergent_loops.contains(id);
        let exits = if diverges { self.schedule.exits(self.source, id) } else { Vec::new() };
        let trips = counts_trips.then(|| self.out.zero(Type::I32));
        let mut open = OpenLoop {
            header: self.out.function.add_block(),
            entry_mask: here.values[0],
            exits,
            trips,
        };
        for &exit in &open.exits {
            path.entry(exit).or_insert_with(|| self.nobody(exit));
        }
        let args = self.carried(id, &open, here, path);
        self.out.jump(open.header, &args);
        self.out.block = open.header;
        let header = open.header;
        let mut renew = |values: &mut [Value]| {
            values.iter_mut().for_each(|value| {
                *value = self.out.function.add_param(header, self.out.ty(*value))
            });
        };
        renew(&mut here.values[usize::from(!diverges)..]);
        for exit in &open.exits {
            path.entry(*exit).and_modify(|waiting| renew(&mut waiting.values));
        }
        renew(open.trips.as_mut_slice());
        open
    }

    /// The arguments of a loop's new header.
    fn carried(&mut self, id: Loop, open: &OpenLoop, here: &Waiting, path: &Path) -> Vec<Value> {
        let own = &here.values[usize::from(!self.shapes.divergent_loops.contains(id))..];
        let next = open.trips.map(|trips| self.out.binary_imm(BinaryOp::Add, trips, 1));
        own.iter()
            .chain(open.exits.iter().flat_map(|exit| &path[exit].values))
            .copied()
            .chain(next)
            .collect()
    }

    fn go_round(
        &mut self,
        id: Loop,
        open: &OpenLoop,
        here: Waiting,
        path: &Path,
        arrivals: &mut Arrivals,
    ) {
        if !here.is_certain && self.shapes.divergent_loops.contains(id) {
            self.guard(here.values[0], path, arrivals);
        }
        let args = self.carried(id, open, &here, path);
        self.out.jump(open.header, &args);
    }

    /// No lanes, at an exit of a divergent loop, where every parameter is varying.
    fn nobody(&mut self, position: usize) -> Waiting {
        let mut values = vec![self.out.zero(self.wide(Type::BOOL))];
        for &param in &self.source[self.schedule.block_at(position)].params {
            values.push(self.out.undef(self.wide(self.source.ty(param))));
        }
        Waiting { values, is_certain: false }
    }

    /// How many scalars stand for a linear parameter.
    fn firsts_of(&self, by_row: bool) -> usize {
        if by_row { self.job.tiling.rows.into() } else { 1 }
    }

    fn bind_params(&mut self, block: Block, mut values: &[Value]) {
        for &param in &self.source[block].params {
            let linear = self.shapes[param].linear();
            let (own, rest) =
                values.split_at(linear.map_or(1, |(_, by_row)| self.firsts_of(by_row)));
            self.lanes[param] =
                Some(linear.map_or(Lanes::Varying(own[0]), |(stride, _)| {
                    Lanes::Linear(own.into(), stride)
                }));
            values = rest;
        }
    }

    /// Sends the lanes of `mask` along an edge. Arguments are blended under `unsent`, which is known sooner:
    /// its other lanes either come later, and then bring their own, or never.
    fn take(
        &mut self,
        from: Block,
        edge: &Edge,
        [mask, unsent]: [Value; 2],
        is_certain: bool,
        path: &mut Path,
    ) {
        let position = self.schedule.target(from, edge.to);
        let earlier = path.get(&position);
        let mut values = vec![
            earlier.map_or(mask, |earlier| self.out.binary(BinaryOp::Or, earlier.values[0], mask)),
        ];
        for (&param, &arg) in self.source[edge.to].params.iter().zip(&edge.args) {
            match self.shapes[param].linear() {
                Some((_, by_row)) => {
                    values.extend((0..self.firsts_of(by_row)).map(|row| self.first(arg, row)))
                }
                None => {
                    let vector = self.vector(arg);
                    let (fields, lanes) = (self.source.ty(param).lanes, self.out.ty(vector).lanes);
                    values.push(earlier.map_or(vector, |earlier| {
                        let mask = permute::pick(self.out, unsent, lanes, |lane| lane / fields);
                        self.out.select(mask, vector, earlier.values[values.len()])
                    }));
                }
            }
        }
        let is_certain = is_certain || earlier.is_some_and(|earlier| earlier.is_certain);
        path.insert(position, Waiting { values, is_certain });
    }

    fn leave(&mut self, block: Block, is_certain: bool, mut path: Path, arrivals: &mut Arrivals) {
        let terminator = &self.source[block].terminator;
        let mask = self.mask;
        match terminator.operand() {
            None => terminator
                .edges()
                .iter()
                .for_each(|edge| self.take(block, edge, [mask; 2], is_certain, &mut path)),
            Some(condition) if self.shapes[condition].is_uniform() => {
                let mut copy = terminator.clone();
                copy.edges_mut()
                    .iter_mut()
                    .for_each(|edge| *edge = self.out.function.add_block().into());
                copy.map_uses(|condition| self.first(condition, 0));
                self.out.terminate(copy.clone());
                for (edge, side) in terminator.edges().iter().zip(copy.edges()) {
                    self.out.block = side.to;
                    let mut path = path.clone();
                    self.take(block, edge, [mask; 2], is_certain, &mut path);
                    self.go_on(path, arrivals);
                }
                return;
            }
            Some(condition) => {
                self.out.location = self.source[condition].location;

                let on = self.vector(condition);
                let mut rest = mask;
                let mut targets = EntitySet::new();
                for (index, edge) in terminator.edges().iter().enumerate() {
                    let unsent = if targets.insert(edge.to) { mask } else { rest };
                    let chooses = match terminator {
                        Terminator::Switch { cases, .. } => cases
                            .get(index)
                            .map(|&case| self.out.compare_imm(Predicate::Eq, on, case as i64)),
                        _ => (index == 0).then_some(on),
                    };
                    let taken = chooses
                        .map_or(rest, |chooses| self.out.binary(BinaryOp::And, mask, chooses));
                    if let Some(chooses) = chooses {
                        let passes = self.out.not(chooses);
                        rest = self.out.binary(BinaryOp::And, rest, passes);
                    }
                    self.take(block, edge, [taken, unsent], false, &mut path);
                }
            }
        }
        self.go_on(path, arrivals);
    }
}
