//! Makes a kernel from a seed.
//!
//! It aims at kernels that end, stay in bounds and have no race. The evaluator has the last word on that.

use fastrand::Rng;

use self::features::Feature::*;
use self::features::Features;
use super::ast::Binary::*;
use super::ast::*;

mod builtins;
mod exchanges;
mod expressions;
mod features;
mod idioms;
mod launches;
mod places;
mod pointers;
mod statements;
mod streams;
mod strips;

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
    /// The number of work-items in the group, and which elements of [`Memory::Pad`] are this one's.
    size: usize,
    seat: usize,
    /// A `uint` that values are mixed into, so that they count.
    digest: usize,
    /// The struct arguments, if they are only read.
    settings: Vec<usize>,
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
    features: Features,
    ranges: Vec<Range>,
    dimensions: usize,
    room: Room,
    is_version_3: bool,
    /// Whether the kernel is little more than its features. Many transformations apply only to such kernels.
    is_short: bool,
    variables: Vec<Variable>,
    /// For each helper, whether it needs the whole group.
    helpers: Vec<bool>,
    scope: Scope,
    labels: Labels,
    label_count: usize,
    /// How many more statements the function may have.
    budget: i32,
}

pub fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let features = Features::new(seed, &mut rng);
    let (launches, room, storage) = launches::launches(&mut rng, &features);
    let needs_version_3 =
        [NonUniform, Atomics, SubGroups, GroupFunctions].map(|it| features.has(it));
    let is_version_3 = needs_version_3.contains(&true) || rng.bool();
    let options = match (is_version_3, rng.u32(..40)) {
        (true, 0) => "-cl-std=CL3.0 -cl-opt-disable",
        (true, 1..20) if features.has(Helpers) => "-cl-std=CL3.0 -cl-oxcl-budget=0",
        (true, 1..5) => "-cl-std=CL3.0 -cl-oxcl-budget=0",
        (true, _) => "-cl-std=CL3.0",
        (false, 1..3) => "-cl-oxcl-budget=0",
        (false, _) => "",
    };
    let is_steered = seed % 2 == 1 || std::env::var_os("OXCL_TEST_RANDOM_PLANS").is_some();
    let mut plan = Vec::from_iter(is_steered.then(|| format!("seed={}", seed as u32)));
    // Loops this short would be left as they are.
    plan.extend(features.has(Columns).then(|| format!("block={}", 1 << (seed % 4))));
    // Only a kernel that runs one work-item at a time gets vectors along its loops.
    plan.extend((features.has(LongRows) && !seed.is_multiple_of(4)).then(|| "width=1".into()));
    plan.extend((is_steered && features.has(Barriers)).then(|| "async-copies=1".into()));
    plan.extend(std::env::var("OXCL_TEST_PLAN").ok());
    let options = match plan.join(",") {
        plan if plan.is_empty() => options.into(),
        plan => format!("{options} -cl-oxcl-plan={plan}"),
    };
    let (data_seed, is_short) = (rng.u64(..), rng.u32(..5) < 3);
    let mut generator = Generator {
        rng,
        features,
        ranges: launches.iter().map(|launch| launch.range).collect(),
        dimensions: launches[0].range.dimensions,
        room,
        is_version_3,
        is_short,
        variables: vec![],
        helpers: vec![],
        scope: Scope::default(),
        labels: Labels::default(),
        label_count: 0,
        budget: 0,
    };
    let is_stream = generator.features.has(ByteStream) || generator.features.has(VectorStream);
    let functions = if is_stream { vec![generator.stream()] } else { generator.functions() };
    Case { launches, room, storage, options, data_seed, variables: generator.variables, functions }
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
        let name = format!("{prefix}{id}");
        self.variables.push(Variable { name, shape, length, is_argument: false });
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

    fn gid(&self) -> Expr {
        self.read(self.scope.ids[0])
    }

    /// Makes a value count towards the results.
    fn keep(&self, value: Expr) -> Stmt {
        self.set(
            self.scope.digest,
            self.read(self.scope.digest).by(Mul, 31).with(Add, digest(value)),
        )
    }

    /// Some helpers, and then the kernel.
    fn functions(&mut self) -> Vec<Function> {
        let needs_group = [Barriers, Wavefronts, SubGroups, GroupFunctions]
            .iter()
            .any(|&it| self.features.has(it));
        let mut functions = Vec::new();
        for _ in 0..if self.features.has(Helpers) { self.rng.u32(1..3) } else { 0 } {
            let is_convergent = needs_group && self.rng.bool();
            functions.push(self.function(true, is_convergent));
            self.helpers.push(is_convergent);
        }
        functions.push(self.function(false, needs_group));
        functions
    }

    fn function(&mut self, is_helper: bool, is_convergent: bool) -> Function {
        let first = self.variables.len();
        self.scope = Scope::default();
        self.budget = self.rng.i32(if is_helper || self.is_short { 1..4 } else { 3..11 });
        if is_helper {
            self.scope.varying = vec![
                self.scalar("value", Ty::UInt),
                self.declare("record", Shape::Record, None),
                self.scalar("pointed", Ty::UInt),
                self.scalar("result", Ty::UInt),
            ];
        }
        let mut body = self.identify();
        if !is_helper && self.features.has(OwnLocal) {
            let clear = |row| {
                Stmt::Assign(self.seat(Expr::constant(Ty::Int, row)), self.gid().to(Ty::UInt))
            };
            body.extend((0..3).map(clear));
        }
        if !is_helper && self.features.has(Structs) {
            self.declare_struct_arguments();
        }
        self.declare_variables(if is_helper || self.is_short { 1 } else { 3 }, &mut body);
        if !is_helper && self.features.has(Wavefronts) {
            self.wavefront(&mut body);
        }
        if is_convergent {
            body.extend(self.region(Context {
                is_convergent: true,
                may_return: true,
                ..Context::default()
            }));
            self.budget = self.budget.max(1);
        }
        body.extend(self.region(Context { may_return: true, ..Context::default() }));
        if is_helper {
            let result = self.expr(Ty::UInt, 1, false).with(Xor, self.read(self.scope.digest));
            body.push(self.set(first + 3, result));
        } else {
            body.extend(self.report());
        }
        Function { variables: first..self.variables.len(), body, is_noinline: self.one_in(4) }
    }

    /// Computes the work-item's linear ids.
    fn identify(&mut self) -> Block {
        let (query, dimensions) = (Expr::query, self.dimensions);
        let has_offset = self.features.has(Offsets);
        let is_from_groups = !self.features.has(Blind) && self.one_in(4);
        let from_zero = |axis| match (is_from_groups, has_offset) {
            (true, _) => query(Query::GlobalIdFromGroups, axis),
            (_, true) => query(Query::GlobalId, axis).with(Sub, query(Query::GlobalOffset, axis)),
            _ => query(Query::GlobalId, axis),
        };
        let linear = |id: &dyn Fn(usize) -> Expr, size| {
            (0..dimensions - 1).rev().fold(id(dimensions - 1).to(Ty::Int), |outer, axis| {
                outer.with(ExactMul, query(size, axis)).with(ExactAdd, id(axis))
            })
        };
        self.scope.ids = ["gid", "lid", "x", "y"].map(|name| self.scalar(name, Ty::Int));
        [self.scope.group, self.scope.size, self.scope.seat] =
            ["group", "size", "seat"].map(|name| self.scalar(name, Ty::Int));
        self.scope.fuel = ["fuel", "group_fuel"].map(|name| self.scalar(name, Ty::Int));
        let [gid, lid, x, y] = self.scope.ids;
        let mut block = vec![
            self.set(gid, linear(&from_zero, Query::GlobalSize)),
            self.set(x, from_zero(0)),
            self.set(y, from_zero(1)),
        ];
        if self.features.is_blind() {
            block.push(self.set(lid, self.read(gid)));
        } else {
            let group = linear(&|axis| query(Query::GroupId, axis), Query::NumGroups);
            block
                .push(self.set(lid, linear(&|axis| query(Query::LocalId, axis), Query::LocalSize)));
            block.push(self.set(self.scope.group, group));
            let sizes = (0..dimensions).map(|axis| query(Query::LocalSize, axis));
            block.extend(
                sizes.reduce(|a, b| a.with(Mul, b)).map(|size| self.set(self.scope.size, size)),
            );
        }
        if self.features.has(OwnLocal) {
            // In another group, the same local id may have another seat.
            let turn = self.read(self.scope.group).by(ExactMul, self.pick(&[0, 1, 37]));
            block.push(
                self.set(self.scope.seat, self.within_group(self.read(lid).with(ExactAdd, turn))),
            );
        }
        block
    }

    fn declare_variables(&mut self, scalars: usize, body: &mut Block) {
        for _ in 0..scalars.min(2) {
            let ty = self.integer_type();
            let (variable, value) = (self.scalar("u", ty), self.expr(ty, 1, true));
            body.push(self.set(variable, value));
            self.scope.uniform.push(variable);
        }
        for index in 0..scalars {
            let ty = if index == 0 { Ty::UInt } else { self.any_type() };
            // A variable that starts uniform and turns varying is the hard case for the analysis.
            let is_uniform = self.one_in(3);
            let depth = (!self.is_short).into();
            let (variable, value) = (self.scalar("v", ty), self.expr(ty, depth, is_uniform));
            body.push(self.set(variable, value));
            self.scope.varying.push(variable);
            if index == 0 {
                self.scope.digest = variable;
            }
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
            let is_passed = prefix == "r" && self.features.has(Helpers);
            if is_passed
                || self.features.has(Aggregates) && self.one_in(if prefix == "a" { 2 } else { 3 })
            {
                let variable = self.declare(prefix, shape, length);
                self.scope.varying.push(variable);
            }
        }
    }

    /// Writes what the variables hold at the end to the results.
    fn report(&mut self) -> Block {
        let (gid, query) = (self.gid(), self.query(false));
        let mut block = vec![self.keep(query)];
        let mut sums: Vec<Option<Expr>> = vec![None; Memory::RESULTS];
        for (row, variable) in [self.scope.varying.clone(), self.scope.uniform.clone()]
            .concat()
            .into_iter()
            .enumerate()
        {
            let Variable { shape, length, .. } = self.variables[variable];
            for _ in 0..(shape.parts() * length.unwrap_or(1)).min(3) {
                let value = digest(self.part_of(variable, 0));
                let sum = &mut sums[row % Memory::RESULTS];
                *sum =
                    Some(sum.take().map_or(value.clone(), |sum| sum.by(Mul, 31).with(Add, value)));
            }
        }
        let place = |row| gid.clone().by(ExactAdd, row * self.room.items).at(Memory::Results);
        let store = |(row, sum): (usize, Option<Expr>)| Some(Stmt::Assign(place(row), sum?));
        block.extend(sums.into_iter().enumerate().filter_map(store));
        block
    }
}

/// A `uint` that depends on all of a value, but for the last bits of a `double`.
fn digest(value: Expr) -> Expr {
    match value.ty {
        Ty::Float | Ty::Double => Expr::new(Ty::UInt, Kind::FloatBits, [value.to(Ty::Float)]),
        Ty::Long | Ty::ULong => value.clone().by(Shr, 32).with(Xor, value).to(Ty::UInt),
        _ => value.to(Ty::UInt),
    }
}
