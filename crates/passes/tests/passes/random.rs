//! Random functions, with arithmetic at every width, slots and any control flow, give the same results
//! before and after the passes.

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Form, Launch, Memory};
use oxcl_ir::*;
use oxcl_passes::{Tuning, loops, optimize, reducible};

const INTEGERS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const SLOT_BYTES: u64 = 24;

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 ^ self.0 >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }

    fn number(&mut self) -> i64 {
        let (any, power) = (self.next() as i64, 1i64 << (self.next() % 64));
        self.pick(&[
            0,
            1,
            2,
            3,
            4,
            15,
            16,
            255,
            -1,
            -16,
            power,
            power.wrapping_sub(1),
            any >> 56,
            any,
        ])
    }
}

struct Generator<'f> {
    builder: Builder<'f>,
    random: &'f mut Random,
    slot: Value,
    values: Vec<Value>,
}

impl Generator<'_> {
    fn operand(&mut self, ty: Type) -> Value {
        let recent = &self.values[self.values.len().saturating_sub(5)..];
        let value = self.random.pick(recent);
        match self.random.next() % 4 {
            0 => self.builder.int(ty, self.random.number()),
            sign => self.builder.resize(value, ty, sign == 1),
        }
    }

    fn condition(&mut self) -> Value {
        use Predicate::*;
        let ty = self.random.pick(&INTEGERS);
        let (a, b) = (self.operand(ty), self.operand(ty));
        self.builder.compare(
            self.random.pick(&[Eq, Ne, SLt, SLe, SGt, SGe, ULt, ULe, UGt, UGe]),
            a,
            b,
        )
    }

    fn place(&mut self, ty: Type) -> Value {
        let size = u64::from(ty.bits() / 8);
        self.builder.offset(
            DataLayout::default(),
            self.slot,
            (self.random.next() % (SLOT_BYTES / size) * size) as i64,
        )
    }

    fn step(&mut self) {
        use BinaryOp::*;
        let ty = self.random.pick(&INTEGERS);
        let (a, b) = (self.operand(ty), self.operand(ty));
        let value = match self.random.next() % 10 {
            0 => {
                let count = self.builder.binary_imm(And, b, i64::from(ty.bits()) - 1);
                self.builder.binary(self.random.pick(&[Shl, LShr, AShr]), a, count)
            }
            1 => {
                let divisor = self.builder.binary_imm(SMax, b, 1);
                self.builder.binary(self.random.pick(&[SDiv, UDiv, SRem, URem]), a, divisor)
            }
            2 => {
                let condition = self.condition();
                self.builder.select(condition, a, b)
            }
            3 => {
                let condition = self.condition();
                self.builder.cast(self.random.pick(&[Cast::ZExt, Cast::SExt]), condition, ty)
            }
            4 => {
                let pointer = self.place(ty);
                self.builder.load(ty, pointer, 1)
            }
            5 => {
                let pointer = self.place(ty);
                self.builder.store(pointer, a, 1);
                return;
            }
            _ => self.builder.binary(
                self.random.pick(&[Add, Add, Sub, Mul, And, And, Or, Xor, SMin, UMax]),
                a,
                b,
            ),
        };
        self.values.push(value);
    }
}

/// Each block may lead to any other, until a counter runs out.
fn generate(random: &mut Random) -> Module {
    let params = [Type::I64, Type::I64, Type::ptr(AddressSpace::Global)].map(Param::new);
    let mut function = Function::new("f", Linkage::External, params.into(), Type::VOID);
    let entry = function.define();
    let (arguments, out) = (function.arguments()[..2].to_vec(), function.arguments()[2]);
    let slot = function.add_slot("", Extent { size: SLOT_BYTES, align: 8 });
    let counter = function.add_slot("", Extent { size: 4, align: 4 });
    let blocks: Vec<Block> = (0..=random.next() % 6).map(|_| function.add_block()).collect();
    let exit = function.add_block();
    let mut this =
        Generator { builder: Builder::new(&mut function, entry), random, slot, values: Vec::new() };
    let cell = |builder: &mut Builder, index: usize| {
        builder.offset(DataLayout::default(), slot, 8 * index as i64)
    };
    for index in 0..3 {
        let pointer = cell(&mut this.builder, index);
        this.builder.store(pointer, arguments[index % 2], 8);
    }
    let fuel = this.builder.int(Type::I32, 9);
    this.builder.store(counter, fuel, 4);
    this.builder.jump(blocks[0], &[]);
    for &block in &blocks {
        (this.builder.block, this.values) = (block, arguments.clone());
        (0..this.random.next() % 12).for_each(|_| this.step());
        if let Some(&later) = blocks
            .iter()
            .find(|&&other| other > block)
            .filter(|_| this.random.next().is_multiple_of(2))
        {
            let (condition, other) =
                (this.condition(), this.random.pick(&[&blocks[..], &[exit]].concat()));
            this.builder.branch(condition, later, other.max(later));
            continue;
        }
        let left = this.builder.load(Type::I32, counter, 4);
        let left = this.builder.binary_imm(BinaryOp::Sub, left, 1);
        this.builder.store(counter, left, 4);
        let (more, onward) =
            (this.builder.compare_imm(Predicate::SGt, left, 0), this.builder.function.add_block());
        this.builder.branch(more, onward, exit);
        this.builder.block = onward;
        let (condition, targets) = (this.condition(), [(); 2].map(|()| this.random.pick(&blocks)));
        this.builder.branch(condition, targets[0], targets[1]);
    }
    let builder = &mut Builder::new(&mut function, exit);
    let result = (0..3).fold(arguments[0], |mixed, index| {
        let pointer = cell(builder, index);
        let (value, mixed) = (
            builder.load(Type::I64, pointer, 8),
            builder.binary_imm(BinaryOp::Mul, mixed, 1_000_003),
        );
        builder.binary(BinaryOp::Xor, mixed, value)
    });
    builder.store(out, result, 8);
    builder.ret(None);
    Module { functions: [function].into_iter().collect(), ..Module::default() }
}

fn interpret(module: &Module, [a, b]: [u64; 2]) -> Vec<u8> {
    const OUT: u64 = 0x1000;
    let mut memory = Memory::default();
    memory.add(OUT, vec![0; 8]);
    let launch = Launch {
        groups: vec![Group { local_size: [1; 3], ..Group::default() }],
        arguments: [a, b, OUT].map(|it| Argument::Bytes(it.to_le_bytes().into())).into(),
        memory,
        sub_group_size: 1,
        fuses: false,
    };
    let memory = launch.run(module, FunctionId::new(0), &Form::WorkItem, 0);
    let memory = memory.unwrap_or_else(|fault| panic!("{fault}\n{module:#}"));
    memory.buffers().flat_map(|(_, bytes)| bytes).copied().collect()
}

#[test]
fn the_passes_keep_the_results_of_random_functions() {
    let count = std::env::var("OXCL_TEST_SEEDS").map_or(1500, |count| count.parse().unwrap());
    for seed in 0..count {
        let random = &mut Random(seed);
        let original = generate(random);
        let mut module = original.clone();
        optimize(&mut module, &Tuning::CPU).unwrap();
        let id = FunctionId::new(0);
        let optimized = module.clone();
        reducible::make_reducible(&mut module.functions[id]);
        assert!(cfg::Cfg::new(&module.functions[id]).is_reducible(), "seed {seed}");
        loops::close(&mut module.functions[id], module.layout);
        verify::module(&module)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{original}\n{module:#}"));
        for _ in 0..12 {
            let arguments = [(); 2].map(|()| random.number() as u64);
            let expected = interpret(&original, arguments);
            for changed in [&optimized, &module] {
                assert_eq!(
                    interpret(changed, arguments),
                    expected,
                    "seed {seed}, {arguments:?}\n{original}\n{changed}"
                );
            }
        }
    }
}
