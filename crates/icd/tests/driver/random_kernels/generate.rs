//! Makes a kernel from a seed.
//!
//! It aims at kernels that end, stay in bounds and have no race. The evaluator has the last word on that.

use fastrand::Rng;

use super::ast::Binary::*;
use super::ast::*;

mod exchanges;
mod expressions;
mod statements;
mod streams;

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
        has_gotos,
        is_blind,
        budget: 0,
    };
    let functions =
        if seed % 3 == 2 { vec![generator.stream()] } else { generator.functions(has_barriers) };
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

    /// Some helpers, and then the kernel.
    fn functions(&mut self, has_barriers: bool) -> Vec<Function> {
        let mut functions = Vec::new();
        for _ in 0..self.rng.u32(..3) {
            let with_barriers = has_barriers && self.rng.bool();
            functions.push(self.function(true, with_barriers));
            self.helpers.push(with_barriers);
        }
        functions.push(self.function(false, has_barriers));
        functions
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
            block
                .push(self.set(lid, linear(&|axis| query(Query::LocalId, axis), Query::LocalSize)));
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
}
