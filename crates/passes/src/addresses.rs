//! Rebuilds addresses so that neighbouring accesses share their arithmetic.

use oxcl_analysis::addresses::{Precision, Sum};
use oxcl_ir::*;

/// Rebuilds the `chosen` addresses, each from its exact sum. Terms are added by rising `rank` and the constant last, so
/// that what changes least is shared and can leave loops. Simplify afterwards.
pub fn normalize<R: Ord>(
    function: &mut Function,
    chosen: impl Fn(Value, AddressSpace, &Sum) -> bool,
    rank: impl Fn(Value) -> R,
) {
    let original = function.clone();
    let mut replaced = rustc_hash::FxHashMap::<Value, Value>::default();
    function.rewrite(|builder, inst| {
        if original[inst].op != Op::PtrAdd || original.ty(inst).is_vector() {
            return Rewrite::Keep;
        }
        let ty = original.ty(original[inst].args[1]);
        let mut sum = Sum::of(&original, inst, Precision::Exact);
        if !original.ty(inst).space().is_some_and(|space| chosen(inst, space, &sum)) {
            return Rewrite::Keep;
        }
        sum.terms.sort_by_key(|term| (rank(term.value), term.value));
        let mut pointer = replaced.get(&sum.base).copied().unwrap_or(sum.base);
        for term in sum.terms {
            let wide = builder.resize(term.value, ty, term.is_signed);
            let bytes = builder.binary_imm(BinaryOp::Mul, wide, term.scale);
            pointer = builder.ptr_add(pointer, bytes);
        }
        let constant = builder.int(ty, sum.constant);
        pointer = builder.ptr_add(pointer, constant);
        replaced.insert(inst, pointer);
        Rewrite::Replace(pointer)
    });
}
