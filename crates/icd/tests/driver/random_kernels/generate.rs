//! Makes a kernel from a seed.
//!
//! It aims at kernels that end, stay in bounds and have no race. The evaluator has the last word on that.

use fastrand::Rng;

use super::ast::Binary::*;
use super::ast::*;

mod expressions;

const INTEGERS: [Ty; 11] = [
    Ty::Int,
    Ty::Int,
    Ty::UInt,
    Ty::UInt,
    Ty::UInt,
    Ty::Char,
    Ty::UChar,
    Ty::Short,
    Ty::UShort,
    Ty::Long,
    Ty::ULong,
];
const LOCAL_SIZES: [usize; 20] =
    [1, 2, 3, 4, 5, 7, 8, 8, 11, 13, 16, 16, 17, 24, 31, 32, 33, 64, 67, 96];

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: u32,
    /// The whole group is here together, so barriers may be too, and conditions must be uniform.
    is_convergent: bool,
    may_break: bool,
    may_continue: bool,
    may_return: bool,
}

/// The labels that a `goto` may reach from here: those placed, and those still to be.
#[derive(Default)]
struct Labels {
    placed: Vec<usize>,
    pending: Vec<usize>,
}

/// The variables of the function being made.
#[derive(Default)]
struct Scope {
    /// `int`s that hold the work-item's linear global and local ids, its column and its row.
 ids: [usize; 4],
    group: usize,
    varying: Vec<usize>,
    uniform: Vec<usize>,
    /// The counters of the loops around, and whether each is uniform.
    counters: Vec<(usize, bool)>,
    /// What limits backward jumps, outside and inside convergent code.
    fuel: [usize; 2],
    /// What holds values that the group has exchanged, and may be read anywhere.
    exchanged: Option<Memory>,
}

struct Generator {
    rng: Rng,
    range: Range,
    variables: Vec<Variable>,
    /// For each helper, whether it has barriers.
    helpers: Vec<bool>,
    scope: Scope,
    labels: Labels,
    label_count: usize,
    has_gotos: bool,
/// Whether the kernel must not ask about its group, which leaves the device free to choose others.
 is_blind: bool,
    /// How many more statements the function may have.
    budget: i32,
}

pub fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let has_barriers = rng.u32(..5) < 2;
    let is_blind = !has_barriers && rng.bool();
    let range = if rng.u32(..3) == 0 { plane(&mut rng) } else { range(&mut rng) };
    let has_gotos = rng.u32(..4) == 0;
    let (argument, data_seed) = (rng.u32(..), rng.u64(..));
    let mut generator = Generator {
        rng,
        range,
        variables: vec![],
        helpers: vec![],
        scope: Scope::default(),
        labels: Labels::default(),
        label_count: 0,
        has_gotos, is_blind, budget: 0,
    };
    let mut functions = Vec::new();
    for _ in 0..generator.rng.u32(..3) {
        let with_barriers = has_barriers && generator.rng.bool();
        functions.push(generator.function(true, with_barriers));
        generator.helpers.push(with_barriers);
    }
    functions.push(generator.function(false, has_barriers));
    Case { range, argument, data_seed, variables: generator.variables, functions }
}

/// Long enough both ways that lanes may run along either dimension, in tiles of several rows.
fn plane(rng: &mut Rng) -> Range {
    let sides = [[16, 16], [20, 16], [16, 20], [17, 16], [16, 19], [8, 32], [32, 8]];
    let [width, height] = sides[rng.usize(..sides.len())];
    Range { dimensions: 2, offset: [0; 3], local: [width, height, 1], groups: [1; 3] }
}

fn range(rng: &mut Rng) -> Range {
    loop {
        let dimensions = [1, 1, 1, 2, 2, 3][rng.usize(..6)];
        let mut range = Range { dimensions, offset: [0; 3], local: [1; 3], groups: [1; 3] };
        for axis in 0..dimensions {
            range.local[axis] =
                LOCAL_SIZES[rng.usize(..if axis == 0 { LOCAL_SIZES.len() } else { 7 })];
            range.groups[axis] = rng.usize(1..=3);
            // The last two make ids cross the limits of `int` and `uint`.
            range.offset[axis] = match rng.u32(..24) {
                0..16 => 0,
                16..22 => rng.usize(1..40),
                22 => (1 << 31) - rng.usize(1..20),
                _ => (1 << 32) - rng.usize(1..20),
            };
        }
        if range.items() <= 300 {
            return range;
        }
    }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn declare(&mut self, prefix: &str, shape: Shape, length: Option<usize>) -> usize {
        let id = self.variables.len();
        self.variables.push(Variable { name: format!("{prefix}{id}"), shape, length });
        id
    }

    fn scalar(&mut self, prefix: &str, ty: Ty) -> usize {
        self.declare(prefix, Shape::Scalar(ty), None)
    }

    fn read(&self, variable: usize) -> Expr {
        Expr::new(self.variables[variable].shape.part(0), Kind::Private(variable, 0), [])
    }

    fn set(&self, variable: usize, value: Expr) -> Stmt {
        let place = self.read(variable);
        let value = value.to(place.ty);
        Stmt::Assign(place, value)
    }

    fn function(&mut self, is_helper: bool, has_barriers: bool) -> Function {
        let first = self.variables.len();
        self.scope = Scope::default();
        self.budget = if is_helper { self.rng.i32(2..7) } else { self.rng.i32(5..26) };
        if is_helper {
            self.scope.varying = vec![
                self.scalar("value", Ty::UInt),
                self.declare("record", Shape::Record, None),
                self.scalar("pointed", Ty::UInt),
                self.scalar("result", Ty::UInt),
            ];
        }
        let mut body = self.identify();
        self.declare_variables(if is_helper { 1 } else { 4 }, &mut body);
        if has_barriers {
            body.extend(self.region(Context {
                is_convergent: true,
                may_return: true,
                ..Context::default()
            }));
            self.budget = self.budget.max(2);
        }
        body.extend(self.region(Context { may_return: true, ..Context::default() }));
        if is_helper {
            let result = self.expr(Ty::UInt, 2, false);
            body.push(self.set(first + 3, result));
        } else {
            body.extend(self.report());
        }
        Function { variables: first..self.variables.len(), body, is_noinline: self.one_in(4) }
    }

    /// Computes the work-item's linear ids.
    fn identify(&mut self) -> Block {
        let range = self.range;
        let query = |query, axis| Expr::new(Ty::ULong, Kind::Query(query, axis), []);
        let from_zero = |axis| match range.offset[axis] {
            0 => query(Query::GlobalId, axis),
            _ => query(Query::GlobalId, axis).with(Sub, query(Query::GlobalOffset, axis)),
        };
        let linear = |id: &dyn Fn(usize) -> Expr, size| {
            let last = range.dimensions - 1;
            (0..last).rev().fold(id(last).to(Ty::Int), |outer, axis| {
                outer.with(ExactMul, query(size, axis)).with(ExactAdd, id(axis))
            })
        };
        self.scope.ids = ["gid", "lid", "x", "y"].map(|name| self.scalar(name, Ty::Int));
        self.scope.group = self.scalar("group", Ty::Int);
        self.scope.fuel = ["fuel", "group_fuel"].map(|name| self.scalar(name, Ty::Int));
        let [gid, lid, x, y] = self.scope.ids;
        let mut block = vec![
            self.set(gid, linear(&from_zero, Query::GlobalSize)),
            self.set(x, from_zero(0)),
            self.set(y, from_zero(1)),
        ];
        if self.is_blind {
            block.push(self.set(lid, self.read(gid)));
        } else {
            let group = linear(&|axis| query(Query::GroupId, axis), Query::NumGroups);
            block.push(self.set(lid, linear(&|axis| query(Query::LocalId, axis), Query::LocalSize)));
            block.push(self.set(self.scope.group, group));
        }
        block
    }

    fn declare_variables(&mut self, scalars: usize, body: &mut Block) {
        for _ in 0..2 {
            let ty = self.pick(&INTEGERS);
            let (variable, value) = (self.scalar("u", ty), self.expr(ty, 1, true));
            body.push(self.set(variable, value));
            self.scope.uniform.push(variable);
        }
        for index in 0..scalars {
            let ty = if index == 0 { Ty::UInt } else { self.any_type() };
            // A variable that starts uniform and turns varying is the hard case for the analysis.
            let is_uniform = self.one_in(3);
            let (variable, value) = (self.scalar("v", ty), self.expr(ty, 1, is_uniform));
            body.push(self.set(variable, value));
            self.scope.varying.push(variable);
        }
        let (element, length) = (self.any_type(), self.pick(&[2, 3, 4, 5, 8, 19]));
        let vector = Shape::Vector(
            self.pick(&[Ty::UChar, Ty::UShort, Ty::UInt, Ty::ULong, Ty::Float]),
            self.pick(&[2, 3, 4, 4, 8]),
        );
        let aggregates = [
            ("a", Shape::Scalar(element), Some(length)),
            ("w", vector, None),
            ("r", Shape::Record, None),
            ("rs", Shape::Record, Some(3)),
        ];
        for (prefix, shape, length) in aggregates {
            if prefix == "r" || self.one_in(2) {
                let variable = self.declare(prefix, shape, length);
                self.scope.varying.push(variable);
            }
        }
    }

    /// Writes what the variables hold at the end to the results.
    fn report(&mut self) -> Block {
        let gid = self.read(self.scope.ids[0]);
        let mut sums: Vec<Option<Expr>> = vec![None; Memory::RESULTS];
        for (row, variable) in [self.scope.varying.clone(), self.scope.uniform.clone()]
            .concat()
            .into_iter()
            .enumerate()
        {
            let Variable { shape, length, .. } = self.variables[variable];
            for _ in 0..(shape.parts() * length.unwrap_or(1)).min(4) {
                let value = self.part_of(variable, 0);
                let value = if value.ty.is_float() {
                    Expr::new(Ty::UInt, Kind::FloatBits, [value.to(Ty::Float)])
                } else {
                    value
                };
                let value = if value.ty.bits() == 64 {
                    value.clone().by(Shr, 32).with(Xor, value)
                } else {
                    value
                }
                .to(Ty::UInt);
                let sum = &mut sums[row % Memory::RESULTS];
                *sum =
                    Some(sum.take().map_or(value.clone(), |sum| sum.by(Mul, 31).with(Add, value)));
            }
        }
        let place = |row| gid.clone().by(ExactAdd, row * self.range.items()).at(Memory::Results);
        sums.into_iter()
            .enumerate()
            .filter_map(|(row, sum)| Some(Stmt::Assign(place(row), sum?)))
            .collect()
    }

    /// A block that no `goto` enters or leaves.
    fn region(&mut self, context: Context) -> Block {
        let outer = std::mem::take(&mut self.labels);
        let mut block = self.block(context);
        block.extend(
            std::mem::replace(&mut self.labels, outer).pending.into_iter().map(Stmt::Label),
        );
        block
    }

    fn block(&mut self, context: Context) -> Block {
        let mut block = Block::new();
        let length = if context.depth == 0 { self.budget.max(1) } else { self.rng.i32(1..4) };
        for index in 0..length {
            if index > 0 && self.budget <= 0 {
                break;
            }
            self.budget -= 1;
            if self.has_gotos && self.one_in(3) {
                let label = self.labels.pending.pop().unwrap_or_else(|| self.new_label());
                self.labels.placed.push(label);
                block.push(Stmt::Label(label));
            }
            self.statement(context, &mut block);
        }
        block
    }

    fn new_label(&mut self) -> usize {
        self.label_count += 1;
        self.label_count
    }

    fn statement(&mut self, context: Context, block: &mut Block) {
        let inner = Context { depth: context.depth + 1, ..context };
        let may_nest = context.depth < 4 && self.budget > 0;
        match self.rng.u32(..22) {
 0..4 if may_nest => {
                let condition = self.condition_in(context);
                let then = self.block(inner);
                let otherwise = if self.one_in(2) { self.block(inner) } else { vec![] };
                block.push(Stmt::If(condition, then, otherwise));
            }
            4..7 if may_nest && self.scope.counters.len() < 3 => {
                block.push(self.counted_loop(inner))
            }
            7 if may_nest => {
                let is_uniform = context.is_convergent || self.one_in(4);
                let on = self.expr(Ty::UInt, 1, is_uniform).below(5);
                let case = |_| {
                    let mut case = self.block(Context { may_break: true, ..inner });
                    case.extend((!self.one_in(3)).then_some(Stmt::Break));
                    case
                };
                block.push(Stmt::Switch(on, (0..3).map(case).collect()));
            }
            8..11 => block.extend(self.jump(context)),
            11 => block.extend(self.call(context)),
            12..16 if context.is_convergent => self.exchange(inner, block),
            16 if context.is_convergent => {
                let variable = self.pick(&self.scope.uniform.clone());
                let value = self.expr(Ty::UInt, 2, true);
                block.push(self.set(variable, value));
            }
            17..19 if context.is_convergent => block.extend(self.divergent(inner)),
            19..21 if may_nest && self.scope.counters.is_empty() => block.push(self.walk()),
 _ => block.push(self.simple()),
        }
    }

    /// Code inside convergent code, which every work-item leaves at its end.
    fn divergent(&mut self, context: Context) -> Block {
        self.region(Context { depth: context.depth.max(1), ..Context::default() })
    }

    fn condition_in(&mut self, context: Context) -> Expr {
        let is_uniform = context.is_convergent || self.one_in(4);
        self.condition(2, is_uniform)
    }

    fn counted_loop(&mut self, context: Context) -> Stmt {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt, Ty::ULong, Ty::UChar]);
        let counter = self.scalar("i", ty);
        let is_uniform = context.is_convergent || self.one_in(2);
        let (start, end, step) = match self.rng.u32(..6) {
            0 => (Expr::constant(ty, 0), Expr::constant(ty, self.rng.i128(1..6)), 1),
            1 if !is_uniform && ty != Ty::UChar => {
                let step = self.range.group_items();
                (
                    self.read(self.scope.ids[1]),
                    Expr::constant(ty, self.rng.i128(1..=3 * step as i128)),
                    step,
                )
            }
            2 => (
                self.expr(ty, 1, is_uniform).below(4),
                self.expr(ty, 1, is_uniform).below(8),
                self.rng.usize(1..3),
            ),
            _ => {
                (Expr::constant(ty, 0), self.expr(ty, 1, is_uniform).below(self.rng.usize(3..7)), 1)
            }
        };
        self.scope.counters.push((counter, context.is_convergent));
        let body = self.block(Context { may_break: true, may_continue: true, ..context });
        self.scope.counters.pop();
        Stmt::Loop {
            counter: self.read(counter),
            start: start.to(ty),
            end: end.to(ty),
            step,
            tests_last: self.one_in(4),
            body,
        }
    }

    /// A short loop that sums products along rows, often straight into memory.
    fn walk(&mut self) -> Stmt {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt, Ty::ULong]);
        let (counter, is_uniform) = (self.scalar("i", ty), !self.one_in(3));
        let start = self.expr(Ty::UInt, 0, is_uniform).below(3).to(ty);
        let end = self.expr(Ty::UInt, 0, is_uniform).below(16).to(ty);
        let place = if self.one_in(2) { self.own_place() } else { self.private_place(0) };
        self.scope.counters.push((counter, false));
        let [a, b] = [(); 2].map(|()| {
            let memory = self.pick(&[Memory::Words, Memory::Words, Memory::Bytes, Memory::Reals]);
            self.affine_index().at(memory).to(place.ty)
        });
        self.scope.counters.pop();
        let body = vec![Stmt::Assign(place.clone(), place.with(Add, a.with(Mul, b)))];
        Stmt::Loop { counter: self.read(counter), start, end, step: 1, tests_last: self.one_in(4), body }
    }

    fn jump(&mut self, context: Context) -> Option<Stmt> {
        let mut condition = self.condition_in(context);
        let mut body = if self.one_in(2) { vec![self.simple()] } else { vec![] };
        let choice = self.rng.u32(..if self.has_gotos { 12 } else { 6 });
        let jump = match choice {
            0..3 if context.may_break => Stmt::Break,
            0..5 if context.may_continue => Stmt::Continue,
            5 if context.may_return => {
                // Most work-items should get to report.
                condition = condition.test(Test::Both, self.condition_in(context));
                Stmt::Return
            }
            6..9 if !self.labels.placed.is_empty() => {
                let fuel = self.scope.fuel[usize::from(context.is_convergent)];
                condition = condition
                    .test(Test::Both, self.read(fuel).test(Test::Lt, Expr::constant(Ty::Int, 4)));
                body.push(self.set(fuel, self.read(fuel).by(ExactAdd, 1)));
                Stmt::Goto(self.pick(&self.labels.placed.clone()))
            }
            6.. => {
                let label = self.new_label();
                self.labels.pending.push(label);
                Stmt::Goto(label)
            }
            _ => return body.pop(),
        };
        body.push(jump);
        Some(Stmt::If(condition, body, vec![]))
    }

    fn call(&mut self, context: Context) -> Option<Stmt> {
        let callable = (0..self.helpers.len())
            .filter(|&helper| context.is_convergent || !self.helpers[helper]);
        let helper = self.rng.choice(callable.collect::<Vec<_>>())?;
        let (record, pointed) =
            (self.place_in(Shape::Record)?, self.place_in(Shape::Scalar(Ty::UInt))?);
        Some(Stmt::Call {
            helper,
            result: self.private_place(0),
            value: self.expr(Ty::UInt, 1, false),
            record,
            pointed,
        })
    }

    /// Work-items write memory, wait, read what others wrote, and wait again.
    fn exchange(&mut self, context: Context, block: &mut Block) {
        let (size, lid) = (self.range.group_items(), self.read(self.scope.ids[1]));
        let memory =
            self.pick(&[Memory::Tile, Memory::Tile, Memory::Pool, Memory::Mailbox, Memory::Tally]);
        if memory == Memory::Tally {
            let clear = (0..4).map(|index| {
                Stmt::Assign(
                    Expr::constant(Ty::Int, index).at(memory),
                    Expr::constant(Ty::UInt, 77),
                )
            });
            let (leader, op) = (
                Expr::constant(Ty::Int, self.rng.i128(..).rem_euclid(size as i128)),
                self.pick(&ATOMICS),
            );
            let update = Stmt::Atomic(
                op,
                self.expr(Ty::UInt, 1, false).below(4).at(memory),
                self.expr(Ty::UInt, 1, false),
            );
            block.extend([
                Stmt::If(lid.clone().test(Test::Eq, leader), clear.collect(), vec![]),
                Stmt::Barrier,
            ]);
            block.push(Stmt::If(self.condition(1, false), vec![update], vec![]));
        } else {
            let index = match self.rng.u32(..4) {
                0 => Expr::constant(Ty::Int, size as i128 - 1).with(ExactSub, lid.clone()),
                1 => lid.clone().by(ExactAdd, self.rng.usize(1..9)).by(Rem, size),
                _ => lid.clone(),
            };
            block.push(Stmt::Assign(
                self.group_place(memory, index),
                self.expr(memory.ty(), 2, false),
            ));
        }
        block.push(Stmt::Barrier);
        if memory != Memory::Tally && self.one_in(3) {
            block.push(self.tree_reduction(memory));
        }
        self.scope.exchanged = Some(memory);
        if self.one_in(2) {
            let variable = self.pick(&self.scope.uniform.clone());
            let value = self.exchanged(memory, 1, true);
            block.push(self.set(variable, value));
        }
        let (place, value) = (self.private_place(1), self.exchanged(memory, 1, false));
        block.push(Stmt::Assign(place.clone(), place.with(Add, value)));
        if self.one_in(2) {
            block.extend(self.divergent(context));
        }
        self.scope.exchanged = None;
        block.push(Stmt::Barrier);
    }

    fn tree_reduction(&mut self, memory: Memory) -> Stmt {
        let (size, lid) = (self.range.group_items(), self.read(self.scope.ids[1]));
        let counter = self.scalar("i", Ty::Int);
        let half = Expr::constant(Ty::Int, size.next_power_of_two() as i128 / 2)
            .with(Shr, self.read(counter));
        let partner = lid.clone().with(ExactAdd, half.clone());
        let has_partner = partner.clone().test(Test::Lt, Expr::constant(Ty::Int, size as i128));
        let own = self.group_place(memory, lid.clone());
        let combine = Stmt::Assign(own.clone(), own.with(Add, self.group_place(memory, partner)));
        let body = vec![
            Stmt::If(lid.test(Test::Lt, half).test(Test::Both, has_partner), vec![combine], vec![]),
            Stmt::Barrier,
        ];
        let levels = Expr::constant(Ty::Int, size.next_power_of_two().ilog2().into());
        Stmt::Loop {
            counter: self.read(counter),
            start: Expr::constant(Ty::Int, 0),
            end: levels,
            step: 1,
            tests_last: false,
            body,
        }
    }

    /// A statement with no control flow.
    fn simple(&mut self) -> Stmt {
        let special = match self.rng.u32(..16) {
            0 => self
                .place_in(Shape::Record)
                .zip(self.place_in(Shape::Record))
                .map(|(to, from)| Stmt::CopyRecord(to, from)),
            1..4 => self.vector_statement(),
            4 => {
                let (kind, is_uniform) = (self.rng.usize(..ATOMICS.len()), self.one_in(2));
                let place = self
                    .expr(Ty::UInt, 1, is_uniform)
                    .below(4)
                    .by(Add, 4 * kind)
                    .at(Memory::Counters);
                let is_uniform = self.one_in(3);
                Some(Stmt::Atomic(ATOMICS[kind], place, self.expr(Ty::UInt, 1, is_uniform)))
            }
            _ => None,
        };
        special.unwrap_or_else(|| {
            let place = if self.one_in(4) { self.own_place() } else { self.private_place(1) };
            let (depth, is_uniform) = (self.rng.u32(1..4), self.one_in(5));
            let value = self.expr(place.ty, depth, is_uniform);
            Stmt::Assign(place.clone(), if self.one_in(2) { place.with(Add, value) } else { value })
        })
    }

    fn vector_statement(&mut self) -> Option<Stmt> {
        let (vector, ty, lanes) =
            self.scope.varying.iter().find_map(|&id| match self.variables[id].shape {
                Shape::Vector(ty, lanes) => Some((id, ty, lanes)),
                _ => None,
            })?;
        let input = [Memory::Words, Memory::Bytes, Memory::Reals]
            .into_iter()
            .find(|memory| memory.ty() == ty);
        Some(match (self.rng.u32(..4), input) {
            (0, Some(memory)) => Stmt::VectorAccess {
                vector,
                first: self.affine_index().at(memory),
                is_store: false,
            },
            (1, Some(Memory::Bytes)) if lanes <= 4 => {
                let first = self.read(self.scope.ids[0]).by(ExactMul, 4).at(Memory::Quads);
                Stmt::VectorAccess { vector, first, is_store: true }
            }
            _ => {
                let ops: &[Binary] = if ty.is_float() {
                    &[Add, Sub, Mul]
                } else {
                    &[Add, Sub, Mul, Xor, Max, AddSat]
                };
                let swizzle = (0..lanes).map(|_| self.rng.usize(..lanes)).collect();
                Stmt::Lanewise {
                    vector,
                    swizzle,
                    ops: [self.pick(ops), self.pick(ops)],
                    scalar: self.expr(ty, 1, false),
                }
            }
        })
    }
}
