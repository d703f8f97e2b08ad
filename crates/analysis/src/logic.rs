//! Finds bitwise expressions of three values, such as a hash's majority, which one instruction may compute.

use oxcl_ir::{BinaryOp, Function, Op, Value};
use smallvec::{SmallVec, smallvec};

/// The majority as it is often written, with a negation, is this deep.
const DEPTH: u32 = 4;
/// What follows joins two operations by itself.
const FEWEST_OPERATIONS: u32 = 3;
/// The truth table of each input alone.
const INPUT_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// Values that an expression can be computed from, and the operations that this takes.
#[derive(Clone)]
struct Cut {
    inputs: SmallVec<[Value; 3]>,
    operations: u32,
}

/// The inputs and the truth table of the largest such expression that ends in `value`.
pub fn find(function: &Function, value: Value) -> Option<([Value; 3], u8)> {
    let largest = cuts(function, value, DEPTH).into_iter().max_by_key(|cut| cut.operations)?;
    let inputs: [Value; 3] = largest.inputs.as_slice().try_into().ok()?;
    (largest.operations >= FEWEST_OPERATIONS).then(|| (inputs, table(function, value, &inputs)))
}

fn is_all_ones(function: &Function, value: Value) -> bool {
    function.as_signed(value) == Some(-1)
}

fn cuts(function: &Function, value: Value, depth: u32) -> SmallVec<[Cut; 2]> {
    let inputs = if is_all_ones(function, value) { smallvec![] } else { smallvec![value] };
    let mut found = smallvec![Cut { inputs, operations: 0 }];
    let node = &function[value];
    if depth == 0 || !matches!(node.op, Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)) {
        return found;
    }
    let [left, right] = [0, 1].map(|index| cuts(function, node.args[index], depth - 1));
    for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
        let mut inputs = a.inputs.clone();
        inputs.extend(b.inputs.iter().copied().filter(|input| !a.inputs.contains(input)));
        if inputs.len() <= 3 && found.iter().all(|cut: &Cut| cut.inputs != inputs) {
            found.push(Cut { inputs, operations: a.operations + b.operations + 1 });
        }
    }
    found
}

fn table(function: &Function, value: Value, inputs: &[Value; 3]) -> u8 {
    if let Some(index) = inputs.iter().position(|&input| input == value) {
        return INPUT_TABLES[index];
    }
    let operand = |index: usize| table(function, function[value].args[index], inputs);
    match function[value].op {
        Op::Binary(BinaryOp::And) => operand(0) & operand(1),
        Op::Binary(BinaryOp::Or) => operand(0) | operand(1),
        Op::Binary(BinaryOp::Xor) => operand(0) ^ operand(1),
        // The only other leaf of a cut.
        _ => u8::MAX,
    }
}
