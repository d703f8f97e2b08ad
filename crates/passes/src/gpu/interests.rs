//! Which facts of a launch could change a kernel's code for the better. A device leaves out the others, since each
//! fact that changes costs a build.

use oxcl_analysis::addresses::accessed_type;
use oxcl_analysis::induction::Inductions;
use oxcl_analysis::strides::{Stride, Strides};
use oxcl_analysis::{Analyses, flow};
use oxcl_ir::*;
use serde::{Deserialize, Serialize};

use super::is_global;
use crate::copy::size;

/// A loop up to this is long.
pub const LONG_BOUND: u64 = 128;
/// A loop up to this may unroll completely.
pub const LONGEST_COUNT: u64 = 32;
/// A larger kernel is not worth building again for any of these.
const LARGEST_KERNEL: usize = 800;

/// The sets are of integer arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interests {
    /// The kernel is small enough for its plan to depend on the size of the range.
    pub is_small: bool,
    pub has_loops: bool,
    /// Those that decide whether accesses could be joined.
    pub pitches: ArgumentSet,
    /// Those that a loop counts up to.
    pub bounds: ArgumentSet,
    /// Of those, where it starts from a constant.
    pub counts: ArgumentSet,
    pub divisors: ArgumentSet,
}

impl Interests {
    /// Of a kernel whose builtins are expanded and inlined.
    pub fn of(function: &Function, layout: DataLayout) -> Self {
        if size(function) > LARGEST_KERNEL {
            return Self::default();
        }
        let analyses = &Analyses::new(function, true);
        let nest = analyses.loops();
        let mut this =
            Self { is_small: true, has_loops: !nest.loops.is_empty(), ..Self::default() };
        let add = |set: &mut ArgumentSet, value| {
            arguments_behind(function, value)
                .into_iter()
                .flat_map(ArgumentSet::iter)
                .for_each(|it| set.insert(it))
        };
        for (id, data) in nest.loops.iter() {
            let counters = Inductions::with_constant_steps(function, analyses.cfg(), data.header);
            let tests = flow::exiting_blocks(function, nest, id)
                .filter_map(|it| function[it].terminator.operand());
            for test in tests.filter(|&test| matches!(function[test].op, Op::Compare(_))) {
                let operands = &function[test].args;
                operands.iter().for_each(|&operand| add(&mut this.bounds, operand));
                let starts_fixed = |&it: &Value| {
                    counters.counts(function, it)
                        && analyses
                            .incoming(it)
                            .iter()
                            .any(|&first| function.as_const(first).is_some())
                };
                if operands.iter().any(starts_fixed) {
                    operands.iter().for_each(|&operand| add(&mut this.counts, operand));
                }
            }
        }

        let mut addresses = Vec::new();
        for id in flow::innermost(nest) {
            let strides = Strides::of_trips(analyses, id);
            let accesses = analyses
                .insts_of(id)
                .filter(|&inst| accessed_type(function, &function[inst]).is_some());
            let pointers = accesses.map(|inst| function[inst].args[0]);
            addresses
                .extend(pointers.filter(|&it| matches!(strides.get(it), Stride::Constant(1..16))));
        }
        for node in function.insts().map(|inst| &function[inst]) {
            match (&node.op, accessed_type(function, node)) {
                (Op::Binary(op), _) if op.is_division() => add(&mut this.divisors, node.args[1]),
                (&(Op::Load { align } | Op::Store { align }), Some(ty))
                    if u64::from(align) < layout.size_of(ty) =>
                {
                    addresses.push(node.args[0])
                }
                _ => {}
            }
        }
        addresses.retain(|&pointer| is_global(function, pointer));
        let mut seen = EntitySet::new();
        while let Some(value) = addresses.pop() {
            if seen.insert(value) && !function[value].op.is_load() {
                addresses.extend(function[value].args.iter().chain(analyses.incoming(value)));
            }
        }
        let arguments = function.arguments().iter().enumerate();
        this.pitches = arguments
            .filter(|&(_, &it)| seen.contains(it) && function.ty(it).is_int())
            .map(|it| it.0)
            .collect();
        this
    }
}

/// The integer arguments that a value is computed from, if only those and constants go into it.
pub(super) fn arguments_behind(function: &Function, value: Value) -> Option<ArgumentSet> {
    const MOST_STEPS: usize = 16;
    let (mut found, mut pending) = (ArgumentSet::default(), vec![value]);
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else { return Some(found) };
        match function[value].op {
            _ if !function.ty(value).is_int() || function.ty(value).is_vector() => return None,
            Op::Param => found.insert(function.arguments().iter().position(|&it| it == value)?),
            Op::Const(_) | Op::Binary(_) | Op::Cast(_) => pending.extend(&function[value].args),
            _ => return None,
        }
    }
    None
}
