//! Keeps vectors of `half` as pairs in 32-bit words, which one instruction adds or multiplies.

use oxcl_ir::*;
use smallvec::smallvec;

use super::compute;

/// The words that hold a vector of pairs.
fn words_of(ty: Type) -> Option<Type> {
    (ty.scalar == Scalar::F16 && ty.lanes.is_multiple_of(2))
        .then(|| Type::I32.with_lanes(ty.lanes / 2))
}

fn as_words(builder: &mut Builder, value: Value) -> Value {
    words_of(builder.ty(value)).map_or(value, |words| builder.cast(Cast::Bitcast, value, words))
}

/// Says whether there were any. Simplify afterwards, so that the casts cancel.
pub fn pair(function: &mut Function) -> bool {
    if function.nodes.values().all(|node| words_of(node.ty).is_none()) {
        return false;
    }
    for block in cfg::prune(function).into_iter().skip(1) {
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            let Some(words) = words_of(function.ty(param)) else { continue };
            let carried = function.nodes.push(Node::new(Op::Param, words, &[]));
            function[block].params[index] = carried;
            function[param] = Node::new(Op::Cast(Cast::Bitcast), function.ty(param), &[carried]);
            function[block].insts.insert(0, param);
        }
    }
    oxcl_passes::split::arguments(function, |builder, arg| smallvec![as_words(builder, arg)]);
    function.rewrite(|builder, inst| {
        if let Op::Store { .. } = builder.function[inst].op {
            builder.function[inst].args[1] = as_words(builder, builder.function[inst].args[1]);
        }
        let ty = builder.ty(inst);
        let words = words_of(ty).and_then(|words| on_words(builder, inst, words));
        words
            .map_or(Rewrite::Keep, |words| Rewrite::Replace(builder.cast(Cast::Bitcast, words, ty)))
    });
    true
}

fn on_words(builder: &mut Builder, inst: Value, words: Type) -> Option<Value> {
    let Node { op, args, flags, .. } = builder.function[inst].clone();
    let mnemonic = match op {
        Op::Binary(BinaryOp::FAdd) => "add.rn.f16x2",
        Op::Binary(BinaryOp::FSub) => "sub.rn.f16x2",
        Op::Binary(BinaryOp::FMul) => "mul.rn.f16x2",
        Op::Intrinsic(Intrinsic::Fma | Intrinsic::MulAdd) => "fma.rn.f16x2",
        Op::Intrinsic(Intrinsic::FNeg) => "neg.f16x2",
        Op::Intrinsic(Intrinsic::FAbs) => {
            let bits = as_words(builder, args[0]);
            return Some(builder.binary_imm(BinaryOp::And, bits, 0x7fff_7fff));
        }
        Op::Load { .. } => return Some(builder.flagged(op, words, &args, flags)),
        _ => return None,
    };
    let args: Values = args.iter().map(|&arg| as_words(builder, arg)).collect();
    let word = |lane| {
        let pairs: Values = args.iter().map(|&arg| builder.extract(arg, lane)).collect();
        compute(builder, mnemonic, Type::I32, &pairs)
    };
    let results: Values = (0..words.lanes).map(word).collect();
    Some(builder.build(&results))
}
