//! Builds a module of cases, and compares what they leave in memory.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use oxcl_abi::Group;
use oxcl_interpret::{Argument, Form, Launch, Memory};
use oxcl_ir::*;
use oxcl_machine::Options;
use oxcl_target::CpuLevel;

pub const PAGE: usize = 4096;
pub const POINTER: Type = Type::ptr(AddressSpace::Global);
const START: u64 = 1 << 32;

/// Each case is a function of the memory, which lies between two pages that fault.
#[derive(Default)]
pub struct Suite {
    pub module: Module,
    pub memory: Vec<u8>,
    cases: Vec<FunctionId>,
    /// What each case wrote.
    outputs: Vec<(Range<usize>, FunctionId)>,
}

pub struct Case<'a> {
    pub out: Builder<'a>,
    base: Value,
    memory: &'a mut Vec<u8>,
}

impl Case<'_> {
    pub fn at(&mut self, offset: i64) -> Value {
        self.out.offset(DataLayout::default(), self.base, offset)
    }

    /// Memory of the case's own.
    pub fn reserve(&mut self, bytes: &[u8]) -> Value {
        let start = self.memory.len().next_multiple_of(8);
        self.memory.resize(start, 0);
        self.memory.extend(bytes);
        self.at(start as i64)
    }

    /// Loads these lanes.
    pub fn input(&mut self, ty: Type, mut lane: impl FnMut(u16) -> u128) -> Value {
        let size = DataLayout::default().size_of(ty.in_memory().element()) as usize;
        let bits = |at| if ty.is_bool() { (lane(at) & 1).wrapping_neg() } else { lane(at) };
        let bytes: Vec<_> = (0..ty.lanes)
            .map(bits)
            .flat_map(|bits| bits.to_le_bytes().into_iter().take(size))
            .collect();
        let pointer = self.reserve(&bytes);
        self.out.reload(ty, pointer)
    }

    /// The bits of a NaN are the processor's choice, so all are stored alike.
    pub fn output(&mut self, mut value: Value) {
        let ty = self.out.ty(value);
        if ty.is_float() {
            let (is_nan, mark) =
                (self.out.compare(Predicate::Unordered, value, value), self.out.float(ty, 77.0));
            value = self.out.select(is_nan, mark, value);
        }
        let pointer =
            self.reserve(&vec![0xee; DataLayout::default().size_of(ty.in_memory()) as usize + 1]);
        self.out.spill(pointer, value);
    }
}

impl Suite {
    pub fn case(&mut self, name: String, build: impl FnOnce(&mut Case)) {
        let mut function =
            Function::new(name, Linkage::Internal, vec![Param::new(POINTER)], Type::VOID);
        let (entry, start) = (function.define(), self.memory.len());
        let base = function.arguments()[0];
        let mut case =
            Case { out: Builder::new(&mut function, entry), base, memory: &mut self.memory };
        build(&mut case);
        case.out.ret(None);
        let id = self.module.functions.push(function);
        self.cases.push(id);
        self.outputs.push((start..self.memory.len(), id));
    }

    /// Adds the kernel that calls every case.
    pub fn finish(&mut self) -> FunctionId {
        let mut kernel =
            Function::new("run", Linkage::External, vec![Param::new(POINTER)], Type::VOID);
        kernel.kernel = Some(Kernel::default());
        let (entry, memory) = (kernel.define(), kernel.arguments()[0]);
        let out = &mut Builder::new(&mut kernel, entry);
        for &case in &self.cases {
            out.inst(Op::Call(case), Type::VOID, &[memory]);
        }
        out.ret(None);
        let id = self.module.functions.push(kernel);
        verify::module(&self.module).unwrap();
        self.memory.resize(self.memory.len().next_multiple_of(PAGE), 0);
        id
    }

    pub fn check(mut self) {
        let kernel = self.finish();
        let expected = [false, true].map(|fuses| self.interpret(kernel, fuses));
        let mut failures = Vec::new();
        for &level in CpuLevel::ALL {
            let object = oxcl_machine::compile(&self.module, &Options::new(level)).unwrap().object;
            let Some(found) = execute(level, &object, &self.memory) else { continue };
            let expected = &expected[usize::from(level.has_fma())];
            for (range, id) in
                self.outputs.iter().filter(|it| found[it.0.clone()] != expected[it.0.clone()])
            {
                let at = range.clone().find(|&at| found[at] != expected[at]).unwrap() / 8 * 8;
                let [found, expected] =
                    [&found, expected].map(|bytes| &bytes[at..range.end.min(at + 16)]);
                let function = &self.module.functions[*id];
                failures.push(format!(
                    "{level} {}: at {at}, {found:02x?} is not {expected:02x?}",
                    function.name
                ));
            }
            assert!(!failures.is_empty() || found == *expected, "{level} writes between the cases");
        }
        assert!(
            failures.is_empty(),
            "{} failures:\n{}",
            failures.len(),
            failures[..failures.len().min(60)].join("\n")
        );
    }

    fn interpret(&self, kernel: FunctionId, fuses: bool) -> Vec<u8> {
        let (mut memory, one) = (Memory::default(), [1; 3]);
        memory.add(START, self.memory.clone());
        let group = Group {
            work_dim: 1,
            global_size: one,
            local_size: one,
            enqueued_local_size: one,
            num_groups: one,
            ..Group::default()
        };
        let arguments = vec![Argument::Bytes(START.to_le_bytes().into())];
        let launch = Launch { groups: vec![group], arguments, memory, sub_group_size: 1, fuses };
        launch
            .run(&self.module, kernel, &Form::WorkItem, 0)
            .unwrap()
            .buffers()
            .next()
            .unwrap()
            .1
            .into()
    }
}

pub fn shell(folder: &Path, line: &str) {
    let status = Command::new("sh").args(["-c", line]).current_dir(folder).status().unwrap();
    assert!(status.success(), "{line}: {status}");
}

pub fn triple(level: CpuLevel) -> &'static str {
    if level == CpuLevel::Neon { "aarch64-linux-gnu" } else { "x86_64-linux-gnu" }
}

/// qemu has no AVX-512, so that level runs only if this machine has it, or `OXCL_TEST_EMULATOR` names a command that does.
fn execute(level: CpuLevel, object: &[u8], memory: &[u8]) -> Option<Vec<u8>> {
    let emulator = match level {
        _ if level.runs_here() => String::new(),
        CpuLevel::Neon => "qemu-aarch64".into(),
        CpuLevel::Avx512 => std::env::var("OXCL_TEST_EMULATOR").ok()?,
        _ => "qemu-x86_64 -cpu max".into(),
    };
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for (name, bytes) in [
        ("caller.c", include_bytes!("caller.c").as_slice()),
        ("cases.o", object),
        ("before", memory),
    ] {
        fs::write(path(name), bytes).unwrap();
    }
    File::create(path("after")).unwrap();
    let link = format!(
        "clang-22 --target={} -w -ffreestanding -nostdlib -static -fuse-ld=lld caller.c cases.o -o {level}",
        triple(level)
    );
    shell(folder.path(), &format!("{link} && {emulator} ./{level} <before >after"));
    Some(fs::read(path("after")).unwrap())
}

/// Bits of a type, often near its edges.
pub fn interesting(rng: &mut fastrand::Rng, ty: Type) -> u128 {
    let bits = ty.bits().max(1);
    let sign = u128::from(rng.bool()) << (bits - 1);
    let value = match rng.u8(..8) {
        0 | 1 => rng.u128(..),
        2 if ty.is_float() => {
            let values = [
                0.0,
                0.5,
                1.0,
                1.5,
                2.5,
                255.5,
                65504.0,
                65520.0,
                6e-8,
                3e-8,
                1e-40,
                f64::INFINITY,
                f64::NAN,
            ];
            sign | u128::from(ty.float_to_bits(rng.choice(values).unwrap()))
        }
        3 | 4 if ty.is_float() => {
            let power = ty
                .float_to_bits(2_f64.powi(
                    rng.choice([7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 63, 64, 127]).unwrap(),
                ));
            sign | u128::from(power + rng.u64(..3) - 1)
        }
        _ if ty.is_float() => {
            sign | u128::from(ty.float_to_bits(rng.f64() * 2_f64.powi(rng.i32(-18..40))))
        }
        2 => rng.i128(-2..3) as u128,
        3 | 4 => (1_u128 << rng.u32(..bits)).wrapping_add_signed(rng.i128(-1..2)),
        5 => rng.u128(..200),
        _ => ((rng.i128(..) >> (128 - bits)) >> rng.u32(..bits)) as u128,
    };
    value & u128::MAX >> (128 - bits)
}
