//! Finds the divisors that have at most one bit set, such as the stride of a tree that doubles in each trip.

use oxcl_ir::{BinaryOp, Cast, EntitySet, Function, Op, Value};
use smallvec::{SmallVec, smallvec};

use crate::Analyses;

/// The most values that one divisor may be made of.
const MOST_VALUES: usize = 16;

/// Those of the function's remainders that are not constants.
pub fn divisors(function: &Function) -> EntitySet<Value> {
    let (analyses, mut powers) = (Analyses::new(function, false), EntitySet::new());
    let remainders = function.insts().map(|inst| &function[inst]);
    let divisors = remainders
        .filter(|node| matches!(node.op, Op::Binary(BinaryOp::SRem | BinaryOp::URem)))
        .map(|node| node.args[1]);
    powers
        .extend(divisors.filter(|&it| function.as_const(it).is_none() && is_power(&analyses, it)));
    powers
}

/// Whether it starts from such constants, and nothing on the way can set a second bit.
fn is_power(analyses: &Analyses, value: Value) -> bool {
    let function = analyses.function;
    let (mut seen, mut next): (SmallVec<[Value; MOST_VALUES]>, _) = (smallvec![value], 0);
    while let Some(&value) = seen.get(next) {
        let args = &function[value].args;
        let sources = match function[value].op {
            _ if function.as_bits(value).is_some_and(|bits| bits.count_ones() <= 1) => &[],
            Op::Binary(BinaryOp::Shl | BinaryOp::LShr) | Op::Cast(Cast::ZExt | Cast::Trunc) => {
                &args[..1]
            }
            Op::Binary(BinaryOp::Mul) => &args[..],
            Op::Select => &args[1..],
            Op::Param if !analyses.incoming(value).is_empty() => analyses.incoming(value),
            _ => return false,
        };
        for source in sources {
            if !seen.contains(source) {
                seen.push(*source);
            }
            if seen.len() > MOST_VALUES {
                return false;
            }
        }
        next += 1;
    }
    true
}
