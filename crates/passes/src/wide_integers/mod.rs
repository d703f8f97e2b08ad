//! Keeps each 128-bit integer as a pair of 64-bit ones.

mod arithmetic;
mod conversions;

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// The low half comes first.
type Pair = [Value; 2];

fn is_wide(ty: Type) -> bool {
    ty.scalar == Scalar::I128
}

fn with_bits(ty: Type, bits: u32) -> Type {
    Type::int(bits).with_lanes(ty.lanes)
}

/// All ones in the lanes where a half is negative.
fn sign(out: &mut Builder, half: Value) -> Value {
    out.binary_imm(BinaryOp::AShr, half, 63)
}

/// No argument or result of a function may be wide. An error is an operation that it cannot split.
pub fn split_into_pairs(function: &mut Function) -> Result<(), Op> {
    if !function.nodes.values().any(|node| is_wide(node.ty)) {
        return Ok(());
    }
    let mut pairs = Pairs::default();
    for block in cfg::prune(function) {
        for param in std::mem::take(&mut function[block].params) {
            let ty = function.ty(param);
            if is_wide(ty) {
                pairs
                    .0
                    .insert(param, [(); 2].map(|()| function.add_param(block, with_bits(ty, 64))));
            } else {
                function[block].params.push(param);
            }
        }
    }
    let mut failure = None;
    function.rewrite(|out, inst| {
        let node = out.function[inst].clone();
        if !is_wide(node.ty) && !node.args.iter().any(|&arg| is_wide(out.ty(arg))) {
            return Rewrite::Keep;
        }
        match pairs.compute(out, &node) {
            Some(pair) if is_wide(node.ty) => drop(pairs.0.insert(inst, pair)),
            Some([result, _]) => return Rewrite::Replace(result),
            None => failure = Some(node.op),
        }
        Rewrite::Remove
    });
    for block in cfg::reverse_postorder(function) {
        let mut terminator = std::mem::take(&mut function[block].terminator);
        let out = &mut Builder::new(function, block);
        for edge in terminator.edges_mut() {
            let halves = |&arg: &Value| {
                let count = 1 + usize::from(is_wide(out.ty(arg)));
                pairs.of(out, arg).into_iter().take(count)
            };
            edge.args = edge.args.iter().flat_map(halves).collect();
        }
        if let Terminator::Switch { on, cases, .. } = &mut terminator
            && is_wide(out.ty(*on))
        {
            let [low, high] = pairs.of(out, *on);
            let unused = (0..).find(|number| !cases.contains(number)).unwrap_or_default();
            let (fits, unused) =
                (out.compare_imm(Predicate::Eq, high, 0), out.int(Type::I64, unused as i64));
            *on = out.select(fits, low, unused);
        }
        out.terminate(terminator);
    }
    failure.map_or(Ok(()), Err)
}

#[derive(Default)]
struct Pairs(FxHashMap<Value, Pair>);

impl Pairs {
    /// Any other value stands for both halves.
    fn of(&self, out: &mut Builder, value: Value) -> Pair {
        let ty = out.ty(value);
        match out.function.as_const(value).cloned().filter(|_| is_wide(ty)) {
            Some(low) => {
                [out.function.constant(with_bits(ty, 64), low), out.int(with_bits(ty, 64), 0)]
            }
            None => self.0.get(&value).copied().unwrap_or([value; 2]),
        }
    }

    fn compute(&self, out: &mut Builder, node: &Node) -> Option<Pair> {
        let args: Vec<Pair> = node.args.iter().map(|&arg| self.of(out, arg)).collect();
        let half = if is_wide(node.ty) { with_bits(node.ty, 64) } else { node.ty };
        let each = |out: &mut Builder, op: &Op, args: &[Pair]| {
            [0, 1].map(|side| {
                let args: Values = args.iter().map(|pair| pair[side]).collect();
                out.flagged(op.clone(), half, &args, node.flags & Flags::VOLATILE)
            })
        };
        let halves_at =
            |out: &mut Builder| [args[0][0], out.offset(DataLayout::default(), args[0][0], 8)];
        Some(match node.op {
            Op::Binary(op) => arithmetic::binary(out, op, args[0], args[1]),
            Op::Compare(predicate) => [arithmetic::compare(out, predicate, args[0], args[1]); 2],
            Op::Cast(cast) => {
                conversions::convert(out, cast, args[0], out.ty(node.args[0]), node.ty)
            }
            Op::Select | Op::Splat | Op::Build | Op::Extract | Op::Insert | Op::Shuffle(_) => {
                each(out, &node.op, &args)
            }
            Op::Gather { .. } | Op::Scatter { .. } => {
                let args = [&[halves_at(out)], &args[1..]].concat();
                each(out, &node.op, &args)
            }
            Op::Load { .. } | Op::Store { .. } | Op::MaskedLoad { .. } | Op::MaskedStore { .. } => {
                let (is_load, lanes) =
                    (node.op.is_load(), node.ty.lanes.max(out.ty(args[args.len() - 1][0]).lanes));
                let is_masked = matches!(node.op, Op::MaskedLoad { .. } | Op::MaskedStore { .. });
                let mut args = [&[halves_at(out)], &args[1..]].concat();
                if lanes == 1 && !is_masked {
                    let op = match node.op {
                        Op::Load { align } => Op::Load { align: align.min(8) },
                        Op::Store { align } => Op::Store { align: align.min(8) },
                        _ => return None,
                    };
                    return Some(each(out, &op, &args));
                }
                let numbers = Const::Lanes((0..lanes.into()).collect());
                args.insert(1, [out.function.constant(Type::I32.with_lanes(lanes), numbers); 2]);
                if !is_masked {
                    args.push([out.int(Type::BOOL.with_lanes(lanes), 1); 2]);
                }
                each(
                    out,
                    &if is_load { Op::Gather { scale: 16 } } else { Op::Scatter { scale: 16 } },
                    &args,
                )
            }
            _ => return None,
        })
    }
}
