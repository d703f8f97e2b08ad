//! Works out the addresses of local and private accesses in 32 bits.
//!
//! ```text
//! tile + 4 * sext((y + 1) * 16 + x)       =>      tile + sext(64 * y + 4 * x) + 64
//! ```
//!
//! Each of those memories is a window of its own, whose addresses are taken modulo 2^32. So any sum can be regrouped:
//! what changes least is added first, to be shared and to leave loops, and the constant last, as part of the access.

use oxcl_analysis::Analyses;
use oxcl_analysis::addresses::{Precision, Sum, Term};
use oxcl_analysis::alias::Root;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// Simplify afterwards.
pub fn windows(function: &mut Function) {
    let sums = plan(&Analyses::new(function, false));
    if sums.is_empty() {
        return;
    }
    let mut rebuilt = FxHashMap::default();
    function.rewrite(|builder, inst| {
        if let Some((base, levels, constant)) = sums.get(&inst) {
            let pointer = levels.iter().fold(*base, |pointer, terms| {
                let zero = builder.zero(Type::I32);
                let bytes = terms.iter().fold(zero, |bytes, term| {
                    let word = builder.resize(term.value, Type::I32, term.is_signed);
                    let scaled = builder.binary_imm(BinaryOp::Mul, word, term.scale);
                    builder.binary(BinaryOp::Add, bytes, scaled)
                });
                let bytes = builder.cast(Cast::SExt, bytes, Type::I64);
                builder.ptr_add(pointer, bytes)
            });
            rebuilt
                .insert(inst, builder.offset(DataLayout::default(), pointer, (*constant).into()));
        } else if let Some(&pointer) =
            address(&builder.function[inst]).and_then(|it| rebuilt.get(&it))
        {
            builder.function[inst].args[0] = pointer;
        }
        Rewrite::Keep
    });
}

fn address(node: &Node) -> Option<Value> {
    matches!(node.op, Op::Load { .. } | Op::Store { .. } | Op::Atomic(..)).then(|| node.args[0])
}

/// A base, the terms that each level of loops adds, and a constant.
type Levels = (Value, Vec<Vec<Term>>, i32);

fn plan(analyses: &Analyses) -> FxHashMap<Value, Levels> {
    let function = analyses.function;
    let is_in_window = |&pointer: &Value| match function.ty(pointer).space() {
        Some(AddressSpace::Local) => true,
        Some(AddressSpace::Private) => matches!(
            analyses.roots().get(function, pointer),
            Root::Object(object) if matches!(function.as_const(object), Some(Const::Slot(_)))
        ),
        _ => false,
    };
    let depth =
        |value| analyses.block_of(value).map_or(0, |it| analyses.loops().around(it).count());
    let sum = |pointer| {
        let mut sum = Sum::of(function, pointer, Precision::Low32);
        sum.terms.sort_by_key(|term| (depth(term.value), term.value));
        let levels = sum.terms.chunk_by(|a, b| depth(a.value) == depth(b.value)).map(Vec::from);
        (pointer, (sum.base, levels.collect(), sum.constant as i32))
    };
    let pointers = function.insts().filter_map(|inst| address(&function[inst]));
    pointers.filter(|&it| function[it].op == Op::PtrAdd).filter(is_in_window).map(sum).collect()
}
