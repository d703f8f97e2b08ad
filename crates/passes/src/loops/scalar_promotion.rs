//! Scalar promotion: keeps a loop's memory location in a register.
//!
//! ```text
//! loop: x = load p; store p, x + 1        x0 = load p
//!                                   =>    loop(x): x1 = x + 1
//!                                         store p, x1
//! ```

use oxcl_analysis::addresses::{accessed_type, split_constant};
use oxcl_ir::*;

use super::accesses::{Body, Surroundings, divert, rewrite};
use crate::Context;

/// Its loads and stores in one loop are all that can touch it there.
struct Scalar {
    pointer: Value,
    ty: Type,
    align: u32,
    is_written: bool,
    accesses: Vec<Value>,
}

pub fn promote_scalars(function: &mut Function, context: Context) {
    let apply = |function: &mut Function, scalar: &Scalar, around: &Surroundings| {
        let builder = &mut Builder::new(function, around.preheader);
        let slot = divert(builder, context.layout, scalar.pointer, scalar.ty, &scalar.accesses);
        for &exit in around.exits.iter().filter(|_| scalar.is_written) {
            crate::Transformation::ScalarPromotion.fired();
            builder.block = exit;
            let value = builder.load(scalar.ty, slot, 1);
            builder.store(scalar.pointer, value, scalar.align);
        }
    };
    rewrite(function, context, |body| find(body, context.layout), apply);
}

fn find(body: &Body, layout: DataLayout) -> Vec<Scalar> {
    let (function, mut scalars) = (body.analyses.function, Vec::<Scalar>::new());
    for &inst in &body.accesses {
        let pointer = function[inst].args[0];
        if body.is_invariant(pointer)
            && body.runs_in_every_trip(inst)
            && scalars.iter().all(|scalar| scalar.pointer != pointer)
        {
            // Only a store that surely happens may be done at every exit.
            let surely_stores =
                |&access: &Value| !function[access].op.is_load() && body.runs_in_every_trip(access);
            scalars.extend(
                isolate(body, layout, inst)
                    .filter(|it| !it.is_written || it.accesses.iter().any(surely_stores)),
            );
        }
    }
    scalars
}

/// The location of one access, unless another in the loop could interfere.
fn isolate(body: &Body, layout: DataLayout, one: Value) -> Option<Scalar> {
    let function = body.analyses.function;
    let (pointer, ty) = (function[one].args[0], accessed_type(function, &function[one])?);
    let (Op::Load { align } | Op::Store { align }) = function[one].op else { return None };
    let (mut own, others): (Vec<Value>, Vec<Value>) = body.accesses.iter().partition(|&&inst| {
        let node = &function[inst];
        node.args[0] == pointer
            && accessed_type(function, node) == Some(ty)
            && !node.flags.contains(Flags::VOLATILE)
    });
    // What it claims holds in every trip.
    let place = own.iter().position(|&inst| inst == one)?;
    own.swap(0, place);
    let is_written = own.iter().any(|&inst| !function[inst].op.is_load());
    let (base, start) = split_constant(function, pointer);
    let interferes = |&inst: &Value| {
        let node = &function[inst];
        let (same, offset) = split_constant(function, node.args[0]);
        let is_beside = accessed_type(function, node).is_some_and(|other| {
            same == base
                && start.abs_diff(offset) >= layout.size_of(if start < offset { ty } else { other })
        });
        (is_written || !node.op.is_load()) && !is_beside && body.may_alias(one, inst)
    };
    (!others.iter().any(interferes)).then_some(Scalar {
        pointer,
        ty,
        align,
        is_written,
        accesses: own,
    })
}
