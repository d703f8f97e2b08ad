//! Moves sums of words to the multiplier, where logic and shifts keep the integer unit busy.
//!
//! From sm_70 on, each of the two units takes an instruction in every other cycle. The assembler makes one instruction of
//! the integer unit out of two sums. As `a * 1 + b` they are two of the other's, if it cannot see that the factor is 1.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;
use oxcl_passes::Transformation;
use rustc_hash::FxHashSet;

use super::{at_start, compute};

pub const MULTIPLY_ADD: &str = "mad.lo.s32";
/// Reads the variable of this name in the constant bank. Unlike a register, that takes none of the ports, which are few.
pub const ONE: &str = "__oxcl_one";
/// The cycles that a block must save, and their share of all.
const LEAST_CYCLES: f32 = 8.0;
const LEAST_GAIN: f32 = 0.08;

pub struct Sums(FxHashSet<Value>);

/// What a value is used by.
#[derive(Clone, Copy, Default)]
struct Usage {
    count: u32,
    is_by_logic: bool,
    /// The assembler has to see through counters and addresses.
    is_as_index: bool,
}

/// The instructions that the assembler would make of a block.
#[derive(Clone, Copy, Default)]
struct Work {
    integer: f32,
    multiplier: f32,
    other: f32,
}

impl Work {
    fn cycles(self) -> f32 {
        (2.0 * self.integer.max(self.multiplier)).max(self.integer + self.multiplier + self.other)
    }
}

impl Sums {
    /// Those of the blocks that would gain.
    pub fn find(function: &Function) -> Option<Self> {
        let mut usage = SecondaryMap::<Value, Usage>::new();
        function.uses().for_each(|value| usage[value].count += 1);
        for node in function.insts().map(|inst| &function[inst]) {
            for &arg in &node.args {
                usage[arg].is_by_logic |= matches!(node.op, Op::Binary(And | Or | Xor));
                usage[arg].is_as_index |=
                    matches!(node.op, Op::Cast(_) | Op::PtrAdd | Op::Compare(_));
            }
        }
        let sums: FxHashSet<Value> =
            function.blocks.values().flat_map(|block| of_block(function, block, &usage)).collect();
        (!sums.is_empty()).then_some(Self(sums))
    }

    /// No pass may follow.
    pub fn multiply(self, function: &mut Function) {
        Transformation::MultipliedSums.fired();
        let one = at_start(function, |builder| compute(builder, ONE, Type::I32, &[]));
        function.rewrite(|builder, inst| match builder.function[inst].args[..] {
            // An instruction has room for one constant.
            [a, b] if self.0.contains(&inst) && builder.function.as_const(b).is_none() => {
                Rewrite::Replace(compute(builder, MULTIPLY_ADD, Type::I32, &[a, one, b]))
            }
            _ => Rewrite::Keep,
        });
    }
}

fn of_block(
    function: &Function,
    block: &BlockData,
    usage: &SecondaryMap<Value, Usage>,
) -> Vec<Value> {
    // One instruction shifts or rotates by a constant and adds.
    let is_scaled = |&value: &Value| {
        let Node { op, args, .. } = &function[value];
        matches!(op, Op::Binary(Shl | LShr | AShr) | Op::Intrinsic(Intrinsic::FunnelLeft))
            && usage[value].count == 1
            && function.as_bits(args[args.len() - 1]).is_some()
    };
    let (mut work, mut sums, mut pairs) = (Work::default(), Vec::new(), 0.0);
    let mut unpaired = FxHashSet::default();
    for &inst in &block.insts {
        let (Node { op, args, ty, .. }, used) = (&function[inst], usage[inst]);
        let words = ty.bits().div_ceil(32) as f32;
        match op {
            Op::Binary(Add) if *ty == Type::I32 && args.iter().any(is_scaled) => {}
            Op::Binary(Add) if *ty == Type::I32 && !used.is_as_index => {
                sums.push(inst);
                if args.iter().any(|arg| unpaired.remove(arg)) {
                    pairs += 1.0;
                } else if used.count == 1 {
                    unpaired.insert(inst);
                }
            }
            // Most logic of three values is one instruction.
            Op::Binary(And | Or | Xor) if used.count == 1 && used.is_by_logic => {
                work.integer += words / 4.0
            }
            Op::Binary(Mul | Add | Sub) if ty.is_int() => work.multiplier += words,
            Op::Binary(_) | Op::Intrinsic(_) | Op::Select if ty.is_int() => work.integer += words,
            _ => work.other += 1.0,
        }
    }
    work.multiplier += sums.len() as f32;
    let paired =
        Work { integer: work.integer + pairs, multiplier: work.multiplier - 2.0 * pairs, ..work };
    let saved = paired.cycles() - work.cycles();
    if saved >= LEAST_CYCLES.max(LEAST_GAIN * paired.cycles()) { sums } else { Vec::new() }
}
