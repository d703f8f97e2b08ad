//! Runs many expressions in one kernel, and compares each with a reference.

use crate::harness::*;

/// The CPU, and the GPU if there is one.
pub fn sessions() -> impl Iterator<Item = Session> {
    [Session::cpu()].into_iter().chain(Session::gpu())
}

/// The values of `A`, `B` and `C` in one work-item.
pub type Input = [u64; 3];

type Reference<'a> = Box<dyn Fn(usize) -> Option<u64> + 'a>;

pub struct Checks<'a> {
    inputs: &'a [Input],
    statements: Vec<(String, Reference<'a>)>,
}

impl<'a> Checks<'a> {
    pub fn over(inputs: &'a [Input]) -> Self {
        Self { inputs, statements: Vec::new() }
    }

    /// `statement` sets the `ulong` called `R`. The reference takes a work-item's index, and may leave a result open.
    pub fn by_index(&mut self, statement: String, reference: impl Fn(usize) -> Option<u64> + 'a) {
        self.statements.push((statement, Box::new(reference)));
    }

    /// `expression` is converted to `ulong`.
    pub fn add(&mut self, expression: impl AsRef<str>, reference: impl Fn(Input) -> u64 + 'a) {
        let inputs = self.inputs;
        self.by_index(format!("R = {};", expression.as_ref()), move |index| {
            Some(reference(inputs[index]))
        });
    }

    pub fn run(&self) {
        sessions().for_each(|session| self.run_on(&session, &[]));
    }

    pub fn run_on(&self, session: &Session, local_size: &[usize]) {
        let count = self.inputs.len();
        let statements = self.statements.iter().enumerate().map(|(row, (statement, _))| {
            format!("{{ ulong R = 0; {statement} out[{row} * {count} + i] = R; }}\n")
        });
        let source = format!(
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
             kernel void k(global const ulong *in, global ulong *out) {{
                 size_t i = get_global_id(0);
                 ulong A = in[3 * i], B = in[3 * i + 1], C = in[3 * i + 2];
                 {}
             }}",
            statements.collect::<String>()
        );
        let buffers = [self.inputs.as_flattened(), &vec![0; count * self.statements.len()]]
            .map(|data| session.buffer(data));
        session
            .kernel(&source, "-cl-std=CL3.0")
            .run(&range(&[count], local_size), &[&buffers[0], &buffers[1]])
            .unwrap();
        let results = buffers[1].read();
        let rows = self.statements.iter().zip(results.chunks(count));
        let failures = rows.filter_map(|((statement, reference), results)| {
            results.iter().enumerate().find_map(|(item, &result)| {
                let expected = reference(item).filter(|&expected| expected != result)?;
                let place = format!("item {item} with {:x?}", self.inputs[item]);
                Some(format!("{statement} gives {result:#x}, not {expected:#x}, for {place}\n"))
            })
        });
        let failures: String = failures.collect();
        assert!(failures.is_empty(), "{failures}");
    }
}

/// Inputs that mix random bits with small numbers and the neighbours of powers of two, in every width.
pub fn mixed_inputs(count: usize) -> Vec<Input> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut number = || {
        let nudge = random.i64(-2..=2) as u64;
        match random.u8(..5) {
            0 => nudge,
            1 => (1u64 << [7, 15, 31, 63][random.usize(..4)]).wrapping_add(nudge),
            2 => (1u64 << random.u32(..64)).wrapping_add(nudge),
            3 => (random.i64(..) >> random.u32(..64)) as u64,
            _ => random.u64(..),
        }
    };
    (0..count).map(|_| [number(), number(), number()]).collect()
}

/// An integer type of OpenCL C.
#[derive(Clone, Copy)]
pub struct Integer {
    pub name: &'static str,
    pub bits: u32,
}

pub const INTEGERS: [Integer; 8] = [
    Integer { name: "char", bits: 8 },
    Integer { name: "uchar", bits: 8 },
    Integer { name: "short", bits: 16 },
    Integer { name: "ushort", bits: 16 },
    Integer { name: "int", bits: 32 },
    Integer { name: "uint", bits: 32 },
    Integer { name: "long", bits: 64 },
    Integer { name: "ulong", bits: 64 },
];

impl Integer {
    pub fn least(self) -> i128 {
        if self.name.starts_with('u') { 0 } else { -1 << (self.bits - 1) }
    }

    pub fn greatest(self) -> i128 {
        self.least() + (1 << self.bits) - 1
    }

    pub fn wrap(self, value: impl Into<i128>) -> i128 {
        value.into().wrapping_sub(self.least()).rem_euclid(1 << self.bits) + self.least()
    }

    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(self.least(), self.greatest())
    }
}
