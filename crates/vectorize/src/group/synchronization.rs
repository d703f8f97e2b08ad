//! Drops the ordering and locking that a group needs only if its work-items run apart.

use oxcl_ir::*;

/// A group is one call of one function.
pub fn drop_within_group(function: &mut Function) {
    function.rewrite(|builder, inst| {
        let node = builder.function[inst].clone();
        match node.op {
            Op::Fence(_, scope, _) | Op::Barrier { visible: scope, .. }
                if scope <= Scope::WorkGroup =>
            {
                Rewrite::Remove
            }
            Op::Barrier { visible, fenced, .. } => Rewrite::Replace(builder.inst(
                Op::Fence(Ordering::AcqRel, visible, fenced),
                Type::VOID,
                &[],
            )),
            Op::Atomic(op, _, scope)
                if scope == Scope::WorkItem
                    || builder.ty(node.args[0]).space() == Some(AddressSpace::Local) =>
            {
                plain_update(builder, op, &node)
            }
            _ => Rewrite::Keep,
        }
    });
}

fn plain_update(builder: &mut Builder, op: AtomicOp, node: &Node) -> Rewrite {
    let (pointer, operand) = (node.args[0], node.args[node.args.len() - 1]);
    if op == AtomicOp::Store {
        return Rewrite::Replace(builder.store(pointer, operand, 1));
    }
    let old = builder.load(node.ty, pointer, 1);
    let new = match (op, op.combining()) {
        (_, Some(op)) => builder.binary(op, old, operand),
        (AtomicOp::Load, _) => return Rewrite::Replace(old),
        (AtomicOp::Sub, _) => builder.binary(BinaryOp::Sub, old, operand),
        (AtomicOp::FAdd, _) => builder.binary(BinaryOp::FAdd, old, operand),
        (AtomicOp::FMin, _) => builder.intrinsic(Intrinsic::FMin, &[old, operand]),
        (AtomicOp::FMax, _) => builder.intrinsic(Intrinsic::FMax, &[old, operand]),
        (AtomicOp::CompareExchange, _) => {
            let is_expected = builder.compare(Predicate::Eq, old, node.args[1]);
            builder.select(is_expected, operand, old)
        }
        _ => operand,
    };
    builder.store(pointer, new, 1);
    Rewrite::Replace(old)
}
