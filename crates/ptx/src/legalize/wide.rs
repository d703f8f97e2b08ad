//! Integers of 128 bits. They are passed as vectors of two halves, and computed with as pairs.

use oxcl_ir::*;
use oxcl_passes::wide_integers::split_into_pairs;

use crate::Unsupported;

fn passed_as(ty: Type) -> Type {
    if ty.scalar == Scalar::I128 { Type::I64.with_lanes(2 * ty.lanes) } else { ty }
}

fn pass(builder: &mut Builder, value: Value) -> Value {
    builder.cast(Cast::Bitcast, value, passed_as(builder.ty(value)))
}

pub fn split(function: &mut Function) -> Result<(), Unsupported> {
    if function.nodes.values().all(|node| node.ty.scalar != Scalar::I128) {
        return Ok(());
    }
    let entry = function.entry();
    for (index, argument) in function.arguments().to_vec().into_iter().enumerate() {
        let ty = function.ty(argument);
        if passed_as(ty) != ty {
            let halves = function.nodes.push(Node::new(Op::Param, passed_as(ty), &[]));
            (function[entry].params[index], function.params[index].ty) = (halves, passed_as(ty));
            function[argument] = Node::new(Op::Cast(Cast::Bitcast), ty, &[halves]);
            function[entry].insts.insert(0, argument);
        }
    }
    function.result = passed_as(function.result);
    for block in cfg::prune(function) {
        if let Terminator::Return(Some(result)) = function[block].terminator {
            let builder = &mut Builder::new(function, block);
            let halves = pass(builder, result);
            builder.ret(Some(halves));
        }
    }
    function.rewrite(|builder, inst| {
        let Node { op: op @ Op::Call(_), ty, args, flags, .. } = builder.function[inst].clone()
        else {
            return Rewrite::Keep;
        };
        let args: Values = args.iter().map(|&arg| pass(builder, arg)).collect();
        let result = builder.flagged(op, passed_as(ty), &args, flags);
        Rewrite::Replace(builder.cast(Cast::Bitcast, result, ty))
    });
    split_into_pairs(function).map_err(|op| Unsupported(format!("{op:?} on a long long")))
}
