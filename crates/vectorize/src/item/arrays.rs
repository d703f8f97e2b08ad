//! Reaches the elements of a short private array by comparing the index with each, where lanes differ in it.
//!
//! That is quicker than a gather or a scatter, and may let the array live in registers.

use oxcl_ir::*;
use oxcl_passes::{Choice, Context};

use oxcl_analysis::addresses::accessed_type;
use oxcl_passes::promote::promote;
use oxcl_passes::simplify::simplify;
use rustc_hash::FxHashMap;

use crate::options::Options;
use crate::survey::Survey;
use oxcl_analysis::uniformity::Shape;

const MOST_ELEMENTS: u64 = 12;
/// The comparisons that a kernel may gain.
const BUDGET: u64 = 400;

/// Says whether the kernel changed.
pub fn to_selects(
    kernel: &mut Function,
    survey: &Survey,
    options: &Options,
    context: Context,
) -> bool {
    if kernel.slots.is_empty() || options.is_scalar || options.facts.local_size() == Some([1; 3]) {
        return false;
    }

    let array_of = |inst: Value| {
        let node = &kernel[inst];
        let (&(Op::Load { align } | Op::Store { align }), ty) =
            (&node.op, accessed_type(kernel, node)?)
        else {
            return None;
        };
        let (root, _) = steps(kernel, node.args[0]);
        let &Const::Slot(slot) = kernel.as_const(root)? else { return None };
        let (extent, size) = (kernel.slots[slot].extent, context.layout.size_of(ty));
        let is_element = !ty.is_vector()
            && u64::from(align.min(extent.align)) >= size
            && !node.flags.contains(Flags::VOLATILE);
        let count = extent.size / size;
        let is_chosen = survey.along.shapes[node.args[0]] == Shape::Varying
            && (1..=MOST_ELEMENTS).contains(&count);
        (is_element && is_chosen).then_some((inst, (root, ty, count)))
    };
    let arrays: FxHashMap<Value, (Value, Type, u64)> =
        kernel.insts().filter_map(array_of).collect();
    // Where lanes may run one by one, an index is the quicker way.
    if !(1..=BUDGET).contains(&arrays.values().map(|array| array.2).sum())
        || !options.chooser.guess(Choice::ArraysToSelects, survey.has_even_loops(kernel))
    {
        return false;
    }
    oxcl_passes::Transformation::ArrayToSelects.fired();
    kernel.rewrite(|builder, inst| {
        let Some(&(root, ty, count)) = arrays.get(&inst) else { return Rewrite::Keep };
        let (args, size) = (builder.function[inst].args.clone(), context.layout.size_of(ty));
        let offset = steps(builder.function, args[0]).1.into_iter().fold(
            builder.zero(Type::I32),
            |sum, bytes| {
                let bytes = builder.cast(Cast::Trunc, bytes, Type::I32);
                builder.binary(BinaryOp::Add, sum, bytes)
            },
        );
        let mut found = builder.undef(ty);
        for at in (0..count).map(|index| (index * size) as i64) {
            let pointer = builder.offset(context.layout, root, at);
            let is_chosen = builder.compare_imm(Predicate::Eq, offset, at);
            let old = builder.load(ty, pointer, size as u32);
            match args.get(1) {
                Some(&new) => {
                    let kept = builder.select(is_chosen, new, old);
                    builder.store(pointer, kept, size as u32);
                }
                None => found = builder.select(is_chosen, old, found),
            }
        }
        if args.len() == 1 { Rewrite::Replace(found) } else { Rewrite::Remove }
    });
    simplify(kernel, context);
    promote(kernel, context.layout);
    simplify(kernel, context);
    true
}

/// The pointer that a chain of additions starts from, and what each adds.
fn steps(function: &Function, mut pointer: Value) -> (Value, Values) {
    let mut steps = Values::new();
    while let Node { op: Op::PtrAdd, args, .. } = &function[pointer] {
        steps.push(args[1]);
        pointer = args[0];
    }
    (pointer, steps)
}
