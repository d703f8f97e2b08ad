//! Brings the arithmetic on ids and counters into its cheapest form, in which addresses can also see through it.
//!
//! | Before | After | Where |
//! | --- | --- | --- |
//! | `sdiv x, 8` | `lshr x, 3` | Only the no-wrap flags show that `x` is not negative |
//! | `or x, 1` | `add x, 1` | The low bits of `x` are zero |
//! | `trunc (add a, b)` | `add (trunc a), (trunc b)` | Nothing else needs the sum |

use oxcl_analysis::flow;
use oxcl_analysis::induction::Inductions;
use oxcl_analysis::ranges::Ranges;
use oxcl_ir::BinaryOp::*;
use oxcl_ir::cfg::Cfg;
use oxcl_ir::*;

/// How many operations of one value are narrowed.
const DEPTH: u32 = 6;

/// States signs as bounds. Simplify afterwards, and then drop those.
pub fn improve_indices(function: &mut Function) {
    let ranges = Ranges::new(function);
    let non_negative = non_negative(function, &ranges);
    let mut uses = SecondaryMap::<Value, u32>::with_capacity(function.nodes.len());
    function.uses().for_each(|value| uses[value] += 1);
    function.rewrite(|builder, inst| {
        let node = &builder.function[inst];
        match node.op {
            Op::Binary(SDiv | SRem | AShr) | Op::Cast(Cast::SExt | Cast::ZExt | Cast::UiToFp) => {
                for (index, arg) in node.args.clone().into_iter().enumerate() {
                    if non_negative.contains(arg) {
                        builder.function[inst].args[index] = state_sign(builder, arg);
                    }
                }
            }
            Op::Binary(Or) if [Type::I32, Type::I64].contains(&node.ty) => {
                let zeros = ranges.get(builder.function, node.args[0]).low_zeros.min(16);
                if builder.function.as_bits(node.args[1]).is_some_and(|bits| bits >> zeros == 0) {
                    builder.function[inst].op = Op::Binary(Add);
                    builder.function[inst].flags = Flags::NSW | Flags::NUW;
                }
            }
            Op::Cast(Cast::Trunc)
                if node.ty == Type::I32 && is_narrowable(builder.function, &uses, node.args[0]) =>
            {
                let wide = node.args[0];
                return Rewrite::Replace(narrow(builder, &uses, wide, DEPTH));
            }
            _ => {}
        }
        Rewrite::Keep
    });
}

/// The integers that are not negative if no signed operation wraps, and of which their ranges do not say so.
fn non_negative(function: &Function, ranges: &Ranges) -> EntitySet<Value> {
    let (cfg, mut found) = (Cfg::new(function), EntitySet::new());
    let by_range = |value| ranges.get(function, value).is_non_negative();
    let is_word = |value| [Type::I32, Type::I64].contains(&function.ty(value));
    for &block in &cfg.order {
        if let Some(preheader) = flow::preheader(function, &cfg, block) {
            let holds = |value| found.contains(value) || by_range(value);
            let counters = Inductions::new(function, &cfg, block, holds);
            let rises = |param| {
                counters
                    .iter()
                    .any(|it| it.value == param && function[it.next].flags.contains(Flags::NSW))
            };
            let starts =
                function[block].params.iter().zip(&function[preheader].terminator.edges()[0].args);
            let rising: Values = starts
                .filter(|it| is_word(*it.0) && holds(*it.1) && rises(*it.0))
                .map(|it| *it.0)
                .collect();
            found.extend(rising);
        }
        for &inst in function[block].insts.iter().filter(|&&it| is_word(it) && !by_range(it)) {
            let node = &function[inst];
            let holds = |&value: &Value| found.contains(value) || by_range(value);
            let follows = match node.op {
                Op::Binary(Add | Mul | Shl) if node.flags.contains(Flags::NSW) => {
                    node.args.iter().all(holds)
                }
                Op::Binary(SDiv | SMin) | Op::Cast(Cast::SExt) => node.args.iter().all(holds),
                Op::Binary(SRem | AShr | UDiv | URem) => holds(&node.args[0]),
                Op::Binary(SMax) => node.args.iter().any(holds),
                // The distance between two such numbers is never the least one.
                Op::Intrinsic(Intrinsic::Abs) => {
                    let difference = &function[node.args[0]];
                    difference.op == Op::Binary(Sub) && difference.args.iter().all(holds)
                }
                _ => false,
            };
            if follows {
                found.insert(inst);
            }
        }
    }
    found
}

fn state_sign(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value);
    let most = builder.int(ty, i64::MAX >> (64 - ty.bits()));
    builder.flagged(Op::Binary(UMin), ty, &[value, most], Flags::BOUND)
}

fn is_narrowable(function: &Function, uses: &SecondaryMap<Value, u32>, value: Value) -> bool {
    let node = &function[value];
    let is_modular = match node.op {
        Op::Binary(Add | Sub | Mul | And | Or | Xor) => true,
        Op::Binary(Shl) => function.as_bits(node.args[1]).is_some_and(|count| count < 32),
        _ => false,
    };
    is_modular && node.ty == Type::I64 && uses[value] == 1
}

/// The low 32 bits of a value.
fn narrow(
    builder: &mut Builder,
    uses: &SecondaryMap<Value, u32>,
    value: Value,
    depth: u32,
) -> Value {
    if depth == 0 || !is_narrowable(builder.function, uses, value) {
        return builder.cast(Cast::Trunc, value, Type::I32);
    }
    let Node { op, args, .. } = builder.function[value].clone();
    let args = [args[0], args[1]].map(|arg| narrow(builder, uses, arg, depth - 1));
    builder.inst(op, Type::I32, &args)
}
