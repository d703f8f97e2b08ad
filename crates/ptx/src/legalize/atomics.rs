//! Turns each atomic into a relaxed one between fences, or into a loop where PTX has no instruction for it.

use oxcl_ir::*;
use oxcl_target::Sm;

use super::reinterpret;

/// Beside an addend of 2^-100 or more, a subnormal is lost in rounding, and no sum is one.
const SAFE_ADDEND: f64 = 1.0 / (1u128 << 100) as f64;

pub fn expand(builder: &mut Builder, inst: Value, sm: Sm, flushes_subnormals: bool) -> Rewrite {
    let node = builder.function[inst].clone();
    let Op::Atomic(op, ordering, scope) = node.op else { return Rewrite::Keep };
    let fence = |builder: &mut Builder, ordering| {
        builder.inst(Op::Fence(ordering, scope, Fenced::all()), Type::VOID, &[]);
    };
    match ordering {
        Ordering::Relaxed | Ordering::Acquire => {}
        Ordering::Release | Ordering::AcqRel => fence(builder, Ordering::AcqRel),
        Ordering::SeqCst => fence(builder, Ordering::SeqCst),
    }
    let relaxed = |op| Op::Atomic(op, Ordering::Relaxed, scope);
    let (ty, pointer) = (node.ty, node.args[0]);
    let is_narrow = (8..32).contains(&ty.bits()) && (op != AtomicOp::FAdd || sm.number < 70);
    let space = builder.ty(pointer).space();
    let old = match op {
        _ if space == Some(AddressSpace::Private) => plain(builder, op, &node),
        AtomicOp::Load | AtomicOp::Store => builder.inst(relaxed(op), ty, &node.args),
        _ if is_narrow || matches!(op, AtomicOp::FMin | AtomicOp::FMax) => {
            retry(builder, op, scope, &node)
        }
        AtomicOp::FAdd
            if ty == Type::F32 && space != Some(AddressSpace::Local) && !flushes_subnormals =>
        {
            add_with_subnormals(builder, scope, &node)
        }
        AtomicOp::Sub => {
            let zero = builder.zero(ty);
            let opposite = builder.binary(BinaryOp::Sub, zero, node.args[1]);
            builder.inst(relaxed(AtomicOp::Add), ty, &[pointer, opposite])
        }
        _ => builder.inst(relaxed(op), ty, &node.args),
    };
    if !matches!(ordering, Ordering::Relaxed | Ordering::Release) && op != AtomicOp::Store {
        fence(builder, Ordering::AcqRel);
    }
    Rewrite::Replace(old)
}

/// In global memory the instruction flushes subnormals, so the tiniest addends take the loop.
fn add_with_subnormals(builder: &mut Builder, scope: Scope, node: &Node) -> Value {
    let [tiny, usual, join] = [(); 3].map(|()| builder.function.add_block());
    let size = builder.intrinsic(Intrinsic::FAbs, &node.args[1..]);
    let bound = builder.float(node.ty, SAFE_ADDEND);
    let is_tiny = builder.compare(Predicate::FLt, size, bound);
    builder.branch(is_tiny, tiny, usual);

    builder.block = tiny;
    let old = retry(builder, AtomicOp::FAdd, scope, node);
    builder.jump(join, &[old]);

    builder.block = usual;
    let old =
        builder.inst(Op::Atomic(AtomicOp::FAdd, Ordering::Relaxed, scope), node.ty, &node.args);
    builder.jump(join, &[old]);

    builder.block = join;
    builder.function.add_param(join, node.ty)
}

/// What an atomic leaves in memory.
fn updated(builder: &mut Builder, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
    match (op, op.combining()) {
        (_, Some(binary)) => builder.binary(binary, old, operands[0]),
        (AtomicOp::Sub, _) => builder.binary(BinaryOp::Sub, old, operands[0]),
        (AtomicOp::FAdd, _) => builder.binary(BinaryOp::FAdd, old, operands[0]),
        (AtomicOp::FMin, _) => builder.intrinsic(Intrinsic::FMin, &[old, operands[0]]),
        (AtomicOp::FMax, _) => builder.intrinsic(Intrinsic::FMax, &[old, operands[0]]),
        (AtomicOp::CompareExchange, _) => {
            let is_expected = builder.compare(Predicate::Eq, old, operands[0]);
            builder.select(is_expected, operands[1], old)
        }
        _ => operands[0],
    }
}

/// No other thread can reach private memory.
fn plain(builder: &mut Builder, op: AtomicOp, node: &Node) -> Value {
    let pointer = node.args[0];
    let ty = node.args.get(1).map_or(node.ty, |&value| builder.ty(value));
    let align = DataLayout::default().extent_of(ty).align;
    let old = builder.load(ty, pointer, align);
    if op != AtomicOp::Load {
        let new = updated(builder, op, old, &node.args[1..]);
        builder.store(pointer, new, align);
    }
    old
}

/// Exchanges the word that holds the value, until nothing has changed it in between.
fn retry(builder: &mut Builder, op: AtomicOp, scope: Scope, node: &Node) -> Value {
    let (field, word) = (Type::int(node.ty.bits()), Type::int(node.ty.bits().max(32)));
    let (mut pointer, mut shift) = (node.args[0], builder.zero(word));
    if field != word {
        let address = builder.cast(Cast::PtrToInt, pointer, Type::I64);
        let (byte, zero) = (builder.binary_imm(BinaryOp::And, address, 3), builder.zero(Type::I64));
        let back = builder.binary(BinaryOp::Sub, zero, byte);
        pointer = builder.ptr_add(pointer, back);
        let byte = builder.cast(Cast::Trunc, byte, word);
        shift = builder.binary_imm(BinaryOp::Shl, byte, 3);
    }
    let relaxed = |op| Op::Atomic(op, Ordering::Relaxed, scope);
    let first = builder.inst(relaxed(AtomicOp::Load), word, &[pointer]);
    let [again, exchange, done] = [(); 3].map(|()| builder.function.add_block());
    builder.jump(again, &[first]);

    builder.block = again;
    let expected = builder.function.add_param(again, word);
    let shifted = builder.binary(BinaryOp::LShr, expected, shift);
    let old_bits = builder.resize(shifted, field, false);
    let old = reinterpret(builder, old_bits, node.ty);
    let new = updated(builder, op, old, &node.args[1..]);
    let new_bits = reinterpret(builder, new, field);
    let change = builder.binary(BinaryOp::Xor, old_bits, new_bits);
    // Many threads that add zero must not queue for one word. But only a write releases.
    if matches!(node.op, Op::Atomic(_, Ordering::Relaxed, _)) {
        let has_changed = builder.compare_imm(Predicate::Ne, change, 0);
        builder.branch(has_changed, exchange, done);
    } else {
        builder.jump(exchange, &[]);
    }

    builder.block = exchange;
    let change = builder.resize(change, word, false);
    let change = builder.binary(BinaryOp::Shl, change, shift);
    let desired = builder.binary(BinaryOp::Xor, expected, change);
    let found =
        builder.inst(relaxed(AtomicOp::CompareExchange), word, &[pointer, expected, desired]);
    let has_failed = builder.compare(Predicate::Ne, found, expected);
    builder.branch(has_failed, Edge::new(again, &[found]), done);
    builder.block = done;
    old
}
