//! Thread coarsening: each thread runs the same work-item of a few neighbouring groups, or a few neighbouring rows.
//!
//! ```text
//! x = load a[row]; y = load b[column]         x0 = load a[row]; x1 = load a[row + 1]; y = load b[column]
//! store c[row][column], x * y            =>   store c[row][column], x0 * y; store c[row + 1][column], x1 * y
//! ```
//!
//! A thread first checks that its work-items take the same way at every branch that their ids decide, as they do away
//! from the range's edges. Then it runs them in step, so that their loads overlap and they [share](super::sharing) what
//! they can. Otherwise it runs them one after another.

use oxcl_ir::BinaryOp::{Add, And, LShr, Mul, Or, UDiv, URem};
use oxcl_ir::*;

use super::ids::{Ids, Place, all_exist};
use super::sharing::{Course, Dimensions, Region, local_objects};
use super::{Blocks, Hidden};
use crate::Transformation;
use crate::copy::Copier;

const BARRIER: Op =
    Op::Barrier { among: Scope::WorkGroup, visible: Scope::WorkGroup, fenced: Fenced::LOCAL };

/// The kernel has its hidden parameters.
pub fn coarsen(
    function: &mut Function,
    globals: &mut PrimaryMap<GlobalId, Global>,
    blocks: &Blocks,
    course: &Course,
    facts: &LaunchFacts,
) {
    let is_planar = blocks.factors.iter().filter(|&&factor| factor > 1).count() > 1;
    let applied = [
        (Transformation::Coarsening, true),
        (Transformation::TwoDimensionalCoarsening, is_planar),
        (Transformation::CoarsenedLoop, course.has_loops),
        (Transformation::DivergentRegion, !course.regions.is_empty()),
    ];
    applied.into_iter().filter(|it| it.1).for_each(|it| it.0.fired());

    let source = &std::mem::replace(function, function.declaration());
    let entry = function.define();
    let mut writer = Writer {
        source,
        course,
        ids: Ids { blocks, facts },
        builder: Builder::new(function, entry),
    };
    let mut places = [0, 1, 2].map(|dimension| writer.numbered_places(dimension));
    let (mut fitting, mut all_fit) =
        ([writer.builder.int(Type::I32, -1); 3], writer.builder.bool(true));
    let only_reads =
        |region: &Region| source.insts_in(&region.blocks).all(|inst| !source[inst].has_effect());
    // Running in turn would lose all that a loop gains, and the launch would wait for the threads at its edges.
    if course.has_loops && course.sharing.is_idempotent && course.regions.iter().all(only_reads) {
        (fitting, all_fit) = writer.replace_misfits(&mut places);
    }
    let agree = writer.agreement(&places);
    let mut items = writer.items(&places);
    writer.give_local_memory(&mut items, globals);

    let [together, after, apart, done] = [(); 4].map(|()| writer.builder.function.add_block());
    let ran = [(); 3].map(|()| writer.builder.function.add_param(apart, Type::I32));
    let none = writer.builder.zero(Type::I32);
    writer.builder.branch(agree, together, Edge::new(apart, &[none; 3]));
    writer.run_in_step(together, &mut items, after);
    writer.builder.block = after;
    writer.builder.branch(all_fit, done, Edge::new(apart, &fitting));
    writer.run_in_turn(apart, ran, done);
    writer.builder.block = done;
    writer.builder.ret(None);
}

/// One of the work-items that a thread runs.
struct Item {
    /// Among the thread's, along each dimension.
    index: [usize; 3],
    places: [Place; 3],
    copier: Copier,
}

struct Writer<'a> {
    source: &'a Function,
    course: &'a Course,
    ids: Ids<'a>,
    builder: Builder<'a>,
}

impl Writer<'_> {
    fn numbered_places(&mut self, dimension: u8) -> Vec<Place> {
        let place = |index: u32| {
            let index = self.builder.int(Type::I32, index.into());
            self.ids.place(&mut self.builder, dimension, index)
        };
        (0..self.ids.blocks.factors[usize::from(dimension)]).map(place).collect()
    }

    fn item(&self, index: [usize; 3], places: [Place; 3]) -> Item {
        let mut copier = Copier::default();
        let arguments = self.builder.function.arguments().iter().copied();
        copier.values.extend(self.source.arguments().iter().copied().zip(arguments));
        Item { index, places, copier }
    }

    fn items(&self, places: &[Vec<Place>; 3]) -> Vec<Item> {
        let [width, height, depth] = places.each_ref().map(Vec::len);
        let item = |number: usize| {
            let index = [number % width, number / width % height, number / width / height];
            self.item(index, [0, 1, 2].map(|at| places[at][index[at]]))
        };
        (0..width * height * depth).map(item).collect()
    }

    /// The number of the item whose copy of a value with these dimensions `index` shares. That is never a later one.
    fn owner(&self, index: [usize; 3], dimensions: Dimensions) -> usize {
        (0..3).rfold(0, |outer, at| {
            outer * self.ids.blocks.factors[at] as usize
                + index[at] * usize::from(dimensions >> at & 1)
        })
    }

    /// The numbers of the items that have a copy of their own of a value with these dimensions.
    fn owners(&self, items: &[Item], dimensions: Dimensions) -> Vec<usize> {
        (0..items.len())
            .filter(|&number| self.owner(items[number].index, dimensions) == number)
            .collect()
    }

    fn define(
        &mut self,
        items: &mut [Item],
        value: Value,
        mut make: impl FnMut(&mut Self, &mut Item) -> Value,
    ) {
        let dimensions = self.course.sharing.dimensions(value);
        for number in 0..items.len() {
            let copy = match self.owner(items[number].index, dimensions) {
                owner if owner == number => make(self, &mut items[number]),
                owner => items[owner].copier.values[&value],
            };
            items[number].copier.values.insert(value, copy);
        }
    }

    fn copy(&mut self, item: &mut Item, inst: Value) -> Value {
        self.ids.answer(&mut self.builder, &self.source[inst], &item.places).unwrap_or_else(|| {
            item.copier.copy_inst(self.source, inst, self.builder.function, self.builder.block)
        })
    }

    fn give_local_memory(
        &mut self,
        items: &mut [Item],
        globals: &mut PrimaryMap<GlobalId, Global>,
    ) {
        let source = self.source;
        for object in local_objects(source) {
            let mut count = 0;
            self.define(items, object, |this, item| {
                let (builder, number) = (&mut this.builder, count);
                let first = item.copier.value(source, object, builder.function);
                count += 1;
                match source.as_const(object) {
                    _ if number == 0 => first,
                    Some(&Const::Global(variable)) => {
                        let own = globals.push(globals[variable].clone());
                        builder.function.constant(source.ty(object), Const::Global(own))
                    }
                    _ => {
                        let stride = this.ids.hidden(builder.function, Hidden::LocalStride);
                        let stride = builder.resize(stride, Type::I64, false);
                        let bytes =
                            builder.binary_imm(Mul, stride, number * Hidden::LOCAL_UNIT as i64);
                        builder.ptr_add(first, bytes)
                    }
                }
            });
        }
    }

    /// For each of the items, whether it would take the ways of the first.
    fn likeness(&mut self, places: &[Vec<Place>; 3]) -> Vec<Value> {
        let mut items = self.items(places);
        for &inst in &self.course.tested {
            self.define(&mut items, inst, |this, item| {
                let copy = this.copy(item, inst);
                // Out of its place, an instruction may wrap.
                if !matches!(this.source[inst].op, Op::Query(_)) {
                    this.builder.function[copy].flags -= Flags::NSW | Flags::NUW;
                }
                copy
            });
        }
        let likeness = |item: &Item| {
            let always = self.builder.bool(true);
            self.course.conditions.iter().fold(always, |so_far, condition| {
                let [first, own] = [&items[0], item].map(|it| it.copier.values[condition]);
                let is_same = self.builder.compare(Predicate::Eq, first, own);
                self.builder.binary(And, so_far, is_same)
            })
        };
        items.iter().map(likeness).collect()
    }

    /// Puts the first work-item in the place of each row or column that is outside the range or would go another way.
    /// Gives a bit for each that stays, and whether nothing is left to run afterwards.
    fn replace_misfits(&mut self, places: &mut [Vec<Place>; 3]) -> ([Value; 3], Value) {
        let mut all_fit = self.builder.bool(true);
        let fitting = [0, 1, 2].map(|at| {
            let line = [0, 1, 2]
                .map(|other| if other == at { places[at].clone() } else { vec![places[other][0]] });
            // A whole group must replace the same ones, and only their existence is sure to be alike.
            let likeness =
                (!self.course.sharing.has_barriers).then(|| self.likeness_along(&line, at));
            let (builder, first) = (&mut self.builder, places[at][0]);
            let mut bits = builder.int(Type::I32, 1);
            for (index, place) in places[at].iter_mut().enumerate().skip(1) {
                let mut fits = place.exists;
                if let Some(likeness) = &likeness {
                    let is_outside = builder.not(place.exists);
                    let is_settled = builder.binary(Or, is_outside, likeness[index]);
                    all_fit = builder.binary(And, all_fit, is_settled);
                    fits = builder.binary(And, fits, likeness[index]);
                }
                let with_own = builder.binary_imm(Or, bits, 1 << index);
                bits = builder.select(fits, with_own, bits);
                *place = Place {
                    group: builder.select(fits, place.group, first.group),
                    position: builder.select(fits, place.position, first.position),
                    exists: first.exists,
                };
            }
            bits
        });
        (fitting, all_fit)
    }

    fn likeness_along(&mut self, line: &[Vec<Place>; 3], at: usize) -> Vec<Value> {
        let mut factors = [1; 3];
        factors[at] = self.ids.blocks.factors[at];
        let blocks = &Blocks { factors, ..*self.ids.blocks };
        let builder = Builder::new(self.builder.function, self.builder.block);
        Writer {
            source: self.source,
            course: self.course,
            ids: Ids { blocks, ..self.ids },
            builder,
        }
        .likeness(line)
    }

    /// Whether all the thread's work-items exist and go the same way. Where there are barriers, all threads' must.
    fn agreement(&mut self, places: &[Vec<Place>; 3]) -> Value {
        let exists =
            all_exist(&mut self.builder, &places.each_ref().map(|line| line[line.len() - 1]));
        let likeness = self.likeness(places);
        let agree =
            likeness.into_iter().fold(exists, |so_far, it| self.builder.binary(And, so_far, it));
        if !self.course.sharing.has_barriers || self.course.conditions.is_empty() {
            return agree;
        }
        let code = NativeCode::Symbol(WORK_GROUP_ALL.into());
        let vote = Native { code, outputs: vec![Type::BOOL], is_pure: false, is_convergent: true };
        self.builder.inst(Op::Native(vote.into()), Type::BOOL, &[agree])
    }

    /// Writes the kernel from `start` on for all the items at once.
    fn run_in_step(&mut self, start: Block, items: &mut [Item], after: Block) {
        let (source, course) = (self.source, self.course);
        let mut blocks = SecondaryMap::with_default(start);
        for &block in &course.blocks[1..] {
            blocks[block] = self.builder.function.add_block();
            self.builder.function[blocks[block]].unroll = source[block].unroll;
        }
        for &block in &course.blocks {
            self.builder.block = blocks[block];
            for &param in source[block].params.iter().filter(|_| block != source.entry()) {
                self.define(items, param, |this, _| {
                    this.builder.function.add_param(blocks[block], source.ty(param))
                });
            }
            for &inst in &source[block].insts {
                self.define(items, inst, |this, item| this.copy(item, inst));
            }
            if let Some(region) = course.regions.iter().find(|region| region.from == block) {
                let results = self.run_region(items, region);
                self.builder.jump(region.join.map_or(after, |join| blocks[join]), &results);
                continue;
            }
            let mut terminator = source[block].terminator.clone();
            let passed: Vec<_> = terminator
                .edges_mut()
                .iter_mut()
                .map(|edge| std::mem::take(&mut edge.args))
                .collect();
            terminator.map_uses(|condition| {
                items[0].copier.value(source, condition, self.builder.function)
            });
            for (edge, args) in terminator.edges_mut().iter_mut().zip(passed) {
                for (&param, arg) in source[edge.to].params.iter().zip(args) {
                    for owner in self.owners(items, course.sharing.dimensions(param)) {
                        edge.args.push(items[owner].copier.value(
                            source,
                            arg,
                            self.builder.function,
                        ));
                    }
                }
                edge.to = blocks[edge.to];
            }
            match terminator {
                Terminator::Return(_) => self.builder.jump(after, &[]),
                _ => self.builder.terminate(terminator),
            }
        }
    }

    /// Gives the arguments of its join.
    fn run_region(&mut self, items: &[Item], region: &Region) -> Vec<Value> {
        let owners = self.owners(items, region.dimensions);
        let run = |owner: usize| {
            let mut alone = self.item(items[owner].index, items[owner].places);
            alone.copier.values.clone_from(&items[owner].copier.values);
            self.run_alone(&mut alone, region.from, &region.blocks, region.join)
        };
        let results: Vec<Values> = owners.into_iter().map(run).collect();
        (0..results[0].len()).flat_map(|param| results.iter().map(move |it| it[param])).collect()
    }

    /// Writes the terminator of `from` and all the `rest` for one item. It goes on where that would return or reach
    /// `join`, and gives the arguments for that.
    fn run_alone(
        &mut self,
        item: &mut Item,
        from: Block,
        rest: &[Block],
        join: Option<Block>,
    ) -> Values {
        let (source, end) = (self.source, self.builder.function.add_block());
        let params = join.iter().flat_map(|&join| &source[join].params);
        let results =
            params.map(|&param| self.builder.function.add_param(end, source.ty(param))).collect();
        let mut blocks = SecondaryMap::with_default(end);
        blocks[from] = self.builder.block;
        for &block in rest {
            blocks[block] = self.builder.function.add_block();
            self.builder.function[blocks[block]].unroll = source[block].unroll;
        }
        for &block in [from].iter().chain(rest) {
            self.builder.block = blocks[block];
            if block != from {
                for &param in &source[block].params {
                    let copy = self.builder.function.add_param(blocks[block], source.ty(param));
                    item.copier.values.insert(param, copy);
                }
                self.copy_alone(item, block);
            }
            let mut terminator = source[block].terminator.clone();
            terminator.map_uses(|value| item.copier.value(source, value, self.builder.function));
            terminator.edges_mut().iter_mut().for_each(|edge| edge.to = blocks[edge.to]);
            match terminator {
                Terminator::Return(_) => self.builder.jump(end, &[]),
                _ => self.builder.terminate(terminator),
            }
        }
        self.builder.block = end;
        results
    }

    fn copy_alone(&mut self, item: &mut Item, block: Block) {
        for &inst in &self.source[block].insts {
            let copy = self.copy(item, inst);
            item.copier.values.insert(inst, copy);
        }
    }

    /// Writes a loop over the thread's work-items. It passes over those that have their bit in each of `ran`.
    fn run_in_turn(&mut self, start: Block, ran: [Value; 3], done: Block) {
        let [header, body, latch] = [(); 3].map(|()| self.builder.function.add_block());
        let (builder, blocks) = (&mut self.builder, self.ids.blocks);
        let (number, zero) =
            (builder.function.add_param(header, Type::I32), builder.zero(Type::I32));
        builder.function[header].unroll = Some(Unroll::Times(1));
        builder.block = start;
        builder.jump(header, &[zero]);

        builder.block = header;
        let (mut rest, mut has_run) = (number, builder.int(Type::I32, 1));
        let places = [0, 1, 2].map(|dimension: u8| {
            let factor = blocks.factors[usize::from(dimension)].into();
            let index = builder.binary_imm(URem, rest, factor);
            rest = builder.binary_imm(UDiv, rest, factor);
            let bit = builder.binary(LShr, ran[usize::from(dimension)], index);
            has_run = builder.binary(And, has_run, bit);
            self.ids.place(builder, dimension, index)
        });
        let (exists, is_left) =
            (all_exist(builder, &places), builder.compare_imm(Predicate::Eq, has_run, 0));
        let is_due = builder.binary(And, exists, is_left);
        builder.branch(is_due, body, latch);

        builder.block = body;
        let (mut item, order) = (self.item([0; 3], places), cfg::reverse_postorder(self.source));
        self.copy_alone(&mut item, order[0]);
        self.run_alone(&mut item, order[0], &order[1..], None);
        let builder = &mut self.builder;
        if self.course.sharing.has_barriers {
            builder.inst(BARRIER, Type::VOID, &[]);
        }
        builder.jump(latch, &[]);

        builder.block = latch;
        let next = builder.binary_imm(Add, number, 1);
        let goes_on = builder.compare_imm(Predicate::ULt, next, blocks.factor().into());
        builder.branch(goes_on, Edge::new(header, &[next]), done);
    }
}
