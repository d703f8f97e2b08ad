//! Atomics that are built from others.

use oxcl_ir::*;

use super::{Lowering, as_integer, from_integer, integer_like};

type Kind = (AtomicOp, Ordering, Scope);

/// A relaxed minimum, for one. When it would change nothing, its load alone is a valid outcome, and leaves the cache
/// line shared.
pub fn seldom_changes(node: &Node) -> bool {
    use AtomicOp::*;
    matches!(node.op, Op::Atomic(SMin | SMax | UMin | UMax | Or | And, Ordering::Relaxed, _))
}

impl Lowering {
    pub(super) fn atomic(&mut self, out: &mut Builder, inst: Value, kind: Kind) -> Value {
        let (node, (op, _, scope)) = (out.function[inst].clone(), kind);
        let (pointer, ty) = (node.args[0], node.ty);
        if matches!(op, AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange) {
            let mut args = node.args.clone();
            args[1..].iter_mut().for_each(|arg| *arg = as_integer(out, *arg));
            let bits = out.inst(node.op, if ty.is_void() { ty } else { integer_like(ty) }, &args);
            return from_integer(out, bits, ty);
        }
        let load = Op::Atomic(AtomicOp::Load, Ordering::Relaxed, scope);
        let first = out.inst(load, integer_like(ty), &[pointer]);
        if !seldom_changes(&node) {
            return retry(out, &node, kind, first);
        }
        let new = combine(out, op, first, node.args[1]);
        let is_same = out.compare(Predicate::Eq, first, new);
        self.if_likely(out, is_same, |this, out, is_same| match is_same {
            true => first,
            false if this.has_atomic(op, inst) => {
                this.finish(out.inst(node.op.clone(), ty, &node.args))
            }
            false => retry(out, &node, kind, first),
        })
    }
}

fn combine(out: &mut Builder, op: AtomicOp, old: Value, operand: Value) -> Value {
    match op {
        AtomicOp::FMin => out.intrinsic(Intrinsic::FMin, &[old, operand]),
        AtomicOp::FMax => out.intrinsic(Intrinsic::FMax, &[old, operand]),
        _ => out.binary(op.combining().unwrap_or(BinaryOp::FAdd), old, operand),
    }
}

/// Exchanges until what is found is what the new value was computed from.
fn retry(out: &mut Builder, node: &Node, (op, ordering, scope): Kind, first: Value) -> Value {
    let [again, done] = [(); 2].map(|()| out.function.add_block());
    let expected = out.function.add_param(again, out.ty(first));
    out.jump(again, &[first]);
    out.block = again;
    let old = from_integer(out, expected, node.ty);
    let new = combine(out, op, old, node.args[1]);
    let args = [node.args[0], expected, as_integer(out, new)];
    let found =
        out.inst(Op::Atomic(AtomicOp::CompareExchange, ordering, scope), out.ty(first), &args);
    let has_failed = out.compare(Predicate::Ne, found, expected);
    out.branch(has_failed, Edge::new(again, &[found]), done);
    out.block = done;
    old
}
