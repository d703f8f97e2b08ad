//! Rewrites a function until it can be printed: [`enter`], [`values`], [`windows`] and [`operations`], in that order.
//! The passes for GPUs run in between.
//!
//! In legal IR, a vector is only a list of registers on its way to or from memory or a call. Integers of 8 and 16 bits
//! stay, and live in the low bits of 32-bit registers.

mod accesses;
mod arithmetic;
mod assembly;
mod async_copies;
mod atomics;
mod division;
mod halves;
mod queries;
mod structs;
mod sums;
mod warp;
mod wide;
mod windows;

use oxcl_ir::{Builder, Cast, Function, LaunchFacts, Op, Rewrite, Type, Value};
use oxcl_passes::scalarize::scalarize;
use oxcl_passes::simplify::simplify;
use oxcl_passes::{Context, dead, expand_copies_to_loops};
use oxcl_target::Sm;

pub use self::async_copies::{ASYNC_COPY, AsyncCopies};
pub use self::structs::more_than_read;
pub use self::sums::{MULTIPLY_ADD, ONE, Sums};
pub use self::windows::windows;
use crate::{Unsupported, native};

/// Gives a kernel its ids, and copies of the struct arguments that it does more with than read. It states the bounds of
/// the ids, which are to be dropped.
pub fn enter(
    kernel: &mut Function,
    context: Context,
    facts: &LaunchFacts,
) -> Result<(), Unsupported> {
    structs::copy_arguments(kernel, context);
    queries::answer(kernel, facts)
}

/// Cuts values down to registers, and accesses to what one instruction moves. Simplify afterwards.
pub fn values(function: &mut Function, context: Context) -> Result<(), Unsupported> {
    expand_copies_to_loops(function, context.layout);
    wide::split(function)?;
    assembly::pack_vectors(function)?;
    if halves::pair(function) {
        simplify(function, context);
    }
    accesses::split(function, context.layout);
    if function.nodes.values().any(|node| node.ty.is_vector()) {
        scalarize(function);
        simplify(function, context);
    }
    division::by_constants(function);
    arithmetic::share_divisions(function);
    Ok(())
}

/// Expands the operations that PTX lacks. No pass may follow, since it could bring them back.
pub fn operations(function: &mut Function, sm: Sm, flushes_subnormals: bool) {
    dead::remove_dead(function);
    function.rewrite(|builder, inst| match builder.function[inst].op {
        Op::Atomic(..) => atomics::expand(builder, inst, sm, flushes_subnormals),
        Op::SubGroup(op) => Rewrite::Replace(warp::expand(builder, inst, op, sm)),
        _ => Rewrite::Keep,
    });
    function.rewrite(arithmetic::expand);
    dead::remove_dead(function);
}

/// An instruction whose result depends on its operands alone.
fn compute(builder: &mut Builder, mnemonic: &str, ty: Type, args: &[Value]) -> Value {
    builder.inst(native(mnemonic, ty, true), ty, args)
}

/// The bits of a value as another type of its size, where either may be made of pointers.
fn reinterpret(builder: &mut Builder, value: Value, to: Type) -> Value {
    let from = builder.ty(value);
    if from == to {
        return value;
    }
    let bits = |ty: Type| if ty.bits() == 0 { Type::I64.with_lanes(ty.lanes) } else { ty };
    let value = builder.cast(
        if from.space().is_some() { Cast::PtrToInt } else { Cast::Bitcast },
        value,
        bits(from),
    );
    let value = builder.cast(Cast::Bitcast, value, bits(to));
    builder.cast(if to.space().is_some() { Cast::IntToPtr } else { Cast::Bitcast }, value, to)
}

/// Runs `build` in front of all that a function does.
fn at_start<T>(function: &mut Function, build: impl FnOnce(&mut Builder) -> T) -> T {
    let entry = function.entry();
    let body = std::mem::take(&mut function[entry].insts);
    let result = build(&mut Builder::new(function, entry));
    function[entry].insts.extend(body);
    result
}
