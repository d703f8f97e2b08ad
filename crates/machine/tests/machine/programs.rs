//! Random control flow with more live values than registers, for the allocator and the loop transformations.

use fastrand::Rng;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

use crate::harness::{Case, Suite, interesting};

const TYPES: [Type; 9] = [
    Type::I32,
    Type::I64,
    Type::BOOL,
    Type::F32,
    Type::I32.with_lanes(16),
    Type::F32.with_lanes(16),
    Type::I64.with_lanes(4),
    Type::I8.with_lanes(16),
    Type::BOOL.with_lanes(16),
];
const TABLE: i64 = 1024;

struct Writer<'a, 'b> {
    case: &'a mut Case<'b>,
    rng: Rng,
    /// Each keeps its type.
    variables: Vec<Value>,
    callees: &'a [(FunctionId, Vec<Type>)],
    table: Value,
    counters: Vec<Value>,
}

impl Writer<'_, '_> {
    fn pick(&mut self, ty: Type) -> Value {
        let alike: Vec<_> =
            self.variables.iter().copied().filter(|&it| self.case.out.ty(it) == ty).collect();
        let bits = if ty.is_float() {
            ty.float_to_bits(self.rng.i8(..).into())
        } else {
            interesting(&mut self.rng, ty) as u64
        };
        let constant = self.case.out.function.constant(ty, Const::Bits(bits));
        self.rng.choice(alike).filter(|_| self.rng.u8(..8) > 0).unwrap_or(constant)
    }

    /// Into the table, by a sum of the loops' counters.
    fn address(&mut self) -> Value {
        let mut index = self.case.out.int(Type::I32, self.rng.i64(0..8));
        for counter in self.counters.clone() {
            let factor = if self.rng.bool() {
                self.case.out.int(Type::I32, self.rng.i64(0..6))
            } else {
                self.counters[0]
            };
            let term =
                self.case.out.flagged(Op::Binary(Mul), Type::I32, &[counter, factor], Flags::NSW);
            index = self.case.out.flagged(Op::Binary(Add), Type::I32, &[index, term], Flags::NSW);
        }
        let index = self.case.out.resize(index, Type::I64, true);
        let bytes = self.case.out.binary_imm(Shl, index, self.rng.i64(0..4));
        self.case.out.ptr_add(self.table, bytes)
    }

    fn compute(&mut self, ty: Type) -> Value {
        let ([a, b, c], condition) =
            ([(); 3].map(|()| self.pick(ty)), self.pick(ty.with_scalar(Scalar::Bool)));
        match self.rng.u8(..12) {
            0 => a,
            1 => self.case.out.select(condition, a, b),
            2 if let Some((callee, params)) =
                self.callees.iter().find(|it| it.1[0] == ty).filter(|_| self.rng.u8(..3) == 0) =>
            {
                let args: Vec<_> = params.iter().map(|&ty| self.pick(ty)).collect();
                self.case.out.inst(Op::Call(*callee), ty, &args)
            }
            3 | 4 if ty.is_int() => {
                let [from, to] = [(); 2].map(|()| self.address());
                let loaded = self.case.out.load(ty, from, 1);
                if self.rng.bool() {
                    self.case.out.store(to, b, 1);
                }
                self.case.out.binary(Add, a, loaded)
            }
            5 if ty.is_int() && !ty.is_vector() => {
                let divisor = self.case.out.binary_imm(Or, b, 1);
                self.case.out.binary(UDiv, a, divisor)
            }
            6 if ty.is_int() => {
                let count = self.case.out.binary_imm(And, b, 7);
                self.case.out.binary(LShr, a, count)
            }
            7 if ty == Type::I64 => self.case.out.intrinsic(Intrinsic::UMulHigh, &[a, b]),
            ..7 if ty.is_bool() => {
                let [x, y] = [(); 2].map(|()| self.pick(ty.with_scalar(Scalar::I32)));
                self.case.out.compare(Predicate::SLt, x, y)
            }
            ..7 if ty.is_float() => self.case.out.intrinsic(Intrinsic::MulAdd, &[a, b, c]),
            _ if ty.is_float() => {
                self.case.out.binary(self.rng.choice([FAdd, FSub]).unwrap(), a, b)
            }
            _ if ty.is_bool() => {
                self.case.out.binary(self.rng.choice([And, Or, Xor]).unwrap(), a, b)
            }
            _ => self.case.out.binary(self.rng.choice([Add, Sub, Xor, Mul, And]).unwrap(), a, b),
        }
    }

    /// A block with a parameter for each variable.
    fn join(&mut self) -> Block {
        let function = &mut *self.case.out.function;
        let block = function.add_block();
        self.variables.iter().for_each(|&it| _ = function.add_param(block, function.ty(it)));
        block
    }

    fn go_on_at(&mut self, block: Block) {
        self.case.out.block = block;
        self.variables = self.case.out.function[block].params[..self.variables.len()].to_vec();
    }

    fn statements(&mut self, depth: u32, exit: Option<Block>) {
        for _ in 0..self.rng.u32(1..12) {
            let at = self.rng.usize(..self.variables.len());
            match self.rng.u8(..if depth == 0 { 13 } else { 16 }) {
                0 => {
                    let ty = self.case.out.ty(self.variables[at]);
                    let other =
                        self.variables.iter().position(|&it| self.case.out.ty(it) == ty).unwrap();
                    self.variables.swap(at, other);
                }
                12 if let Some(exit) = exit => {
                    let (leaves, rest) =
                        (self.pick(Type::BOOL), self.case.out.function.add_block());
                    self.case.out.branch(leaves, Edge::new(exit, &self.variables), rest);
                    self.case.out.block = rest;
                }
                13 | 14 => self.choice(depth - 1, exit),
                15 => self.repeat(depth - 1),
                _ => self.variables[at] = self.compute(self.case.out.ty(self.variables[at])),
            }
        }
    }

    fn choice(&mut self, depth: u32, exit: Option<Block>) {
        let (count, before, join) =
            (self.rng.choice([2, 2, 2, 2, 4, 8]).unwrap(), self.variables.clone(), self.join());
        let arms: Vec<_> = (0..count).map(|_| self.case.out.function.add_block()).collect();
        let (truth, number, step) =
            (self.compute(Type::BOOL), self.pick(Type::I32), self.rng.choice([1, 40]).unwrap());
        let on = self.case.out.binary_imm(And, number, 7);
        let (on, cases) = (
            self.case.out.binary_imm(Mul, on, step as i64),
            (1..count).map(|it| it * step).collect(),
        );
        self.case.out.terminate(match arms[..] {
            [yes, no] => Terminator::Branch(truth, [yes.into(), no.into()]),
            _ => Terminator::Switch {
                on,
                cases,
                edges: arms.iter().map(|&arm| arm.into()).collect(),
            },
        });
        for arm in arms {
            (self.case.out.block, self.variables) = (arm, before.clone());
            if self.rng.u8(..4) > 0 {
                self.statements(if count == 2 { depth } else { 0 }, exit);
            }
            self.case.out.jump(join, &self.variables);
        }
        self.go_on_at(join);
    }

    /// Some have a second way in.
    fn repeat(&mut self, depth: u32) {
        let [header, latch, exit] = [(); 3].map(|()| self.join());
        let [counter, count] =
            [header, latch].map(|block| self.case.out.function.add_param(block, Type::I32));
        let with = |this: &Self, to: Block, count: Value| {
            Edge::new(to, &[&this.variables[..], &[count]].concat())
        };
        let start = self.case.out.int(Type::I32, self.rng.i64(0..2));
        let is_usual =
            if self.rng.u8(..8) == 0 { self.pick(Type::BOOL) } else { self.case.out.bool(true) };
        self.case.out.branch(is_usual, with(self, header, start), with(self, latch, start));
        self.go_on_at(header);
        self.counters.push(counter);
        self.statements(depth, Some(exit));
        self.counters.pop();
        self.case.out.terminate(Terminator::Jump(with(self, latch, counter)));
        self.go_on_at(latch);
        let one = self.case.out.int(Type::I32, 1);
        let next = self.case.out.flagged(Op::Binary(Add), Type::I32, &[count, one], Flags::NSW);
        let goes_on = self.case.out.compare_imm(Predicate::SLt, next, self.rng.i64(1..5));
        self.case.out.branch(goes_on, with(self, header, next), Edge::new(exit, &self.variables));
        self.go_on_at(exit);
    }
}

/// It has more parameters than registers hold, and combines those of its result's type.
fn callee(module: &mut Module, rng: &mut Rng, result: Type) -> (FunctionId, Vec<Type>) {
    let other = |_| rng.choice([result, Type::I64, Type::F32, Type::I32, TYPES[4]]).unwrap();
    let types: Vec<_> = [result].into_iter().chain((0..30).map(other)).collect();
    let mut function = Function::new(
        "callee",
        Linkage::Internal,
        types.iter().copied().map(Param::new).collect(),
        result,
    );
    let entry = function.define();
    let alike: Vec<_> =
        function.arguments().iter().copied().filter(|&it| function.ty(it) == result).collect();
    let (out, op) = (
        &mut Builder::new(&mut function, entry),
        if result.is_float() {
            FSub
        } else if result.is_bool() {
            Xor
        } else {
            Sub
        },
    );
    let total = alike.into_iter().reduce(|a, b| out.binary(op, b, a));
    out.ret(total);
    (module.functions.push(function), types)
}

pub fn suite(seeds: std::ops::Range<u64>) -> Suite {
    let mut suite = Suite::default();
    let callees = TYPES.map(|ty| callee(&mut suite.module, &mut Rng::with_seed(seeds.start), ty));
    for seed in seeds {
        suite.case(format!("seed {seed}"), |case| {
            let mut rng = Rng::with_seed(seed);
            let table = case.reserve(&(0..TABLE).map(|_| rng.u8(..)).collect::<Vec<_>>());
            let types: Vec<_> = (0..rng.usize(1..9)).map(|_| rng.choice(TYPES).unwrap()).collect();
            let count = 4 << rng.u32(..5);
            let start = |ty: &Type| {
                case.input(*ty, |_| {
                    if ty.is_float() { ty.float_to_bits(rng.f64()).into() } else { rng.u128(..) }
                })
            };
            let variables = types.iter().cycle().take(count).map(start).collect();
            let mut writer =
                Writer { case, rng, variables, callees: &callees, table, counters: Vec::new() };
            writer.statements(3, None);
            writer.repeat(2);
            writer.variables.into_iter().for_each(|value| writer.case.output(value));
        });
    }
    let context = oxcl_passes::Context {
        layout: suite.module.layout,
        globals: &suite.module.globals,
        is_entry: false,
    };
    suite
        .module
        .functions
        .values_mut()
        .for_each(|function| oxcl_passes::simplify::simplify(function, context));
    suite
}

#[test]
fn random_programs_agree_with_the_interpreter() {
    let seeds = std::env::var("OXCL_TEST_SEEDS").unwrap_or("0..300".into());
    let (start, end) = seeds.split_once("..").unwrap();
    let end: u64 = end.parse().unwrap();
    (start.parse().unwrap()..end)
        .step_by(300)
        .for_each(|first| suite(first..end.min(first + 300)).check());
}
