//! Store forwarding across trips: a load of what the last trip stored takes that from a register.
//!
//! ```text
//! loop(i): x = load a[i - 1]              x0 = load a[first - 1]
//!          store a[i], f(x)         =>    loop(i, x): store a[i], f(x)
//! ```
//!
//! The launch must be narrow, so that a counter which wraps would leave its buffer.

use oxcl_analysis::addresses::{Precision, Sum};
use oxcl_analysis::induction::Inductions;
use oxcl_ir::*;

use super::accesses::{Body, Surroundings, divert, rewrite};
use crate::Context;

struct Forwarding {
    load: Value,
    store: Value,
    /// Of the store.
    block: Block,
}

pub fn forward_stores(function: &mut Function, context: Context) {
    let apply = |function: &mut Function,
                 &Forwarding { load, store, block }: &Forwarding,
                 around: &Surroundings| {
        crate::Transformation::LoopStoreForwarding.fired();
        let builder = &mut Builder::new(function, around.preheader);
        let (pointer, ty) =
            (first_address(builder, builder.function[load].args[0]), builder.ty(load));
        let slot = divert(builder, context.layout, pointer, ty, &[load]);
        let copy = function.nodes.push(Node::new(
            Op::Store { align: 1 },
            Type::VOID,
            &[slot, function[store].args[1]],
        ));
        let insts = &mut function[block].insts;
        let place = insts.iter().position(|&inst| inst == store).expect("it was found there");
        insts.insert(place, copy);
    };
    rewrite(function, context, |body| find(body, context.layout), apply);
}

fn find(body: &Body, layout: DataLayout) -> Vec<Forwarding> {
    let (analyses, function) = (body.analyses, body.analyses.function);
    let counters =
        Inductions::with_constant_steps(function, analyses.cfg(), analyses.loops()[body.id].header);
    // The test's own instructions are copied in front of the loop.
    let is_plain = |inst: Value| {
        body.runs_in_every_trip(inst)
            && analyses.block_of(inst) != body.test
            && !function[inst].flags.contains(Flags::VOLATILE)
    };
    let forwarding = |(place, &load): (usize, &Value)| {
        (function[load].op.is_load() && is_plain(load)).then_some(())?;
        let mut stores =
            body.accesses.iter().enumerate().filter(|&(_, &other)| {
                !function[other].op.is_load() && body.may_alias(load, other)
            });
        let (Some((later, &store)), None) = (stores.next(), stores.next()) else { return None };
        (later > place
            && is_plain(store)
            && reads_last_store(body, &counters, layout, [load, store]))
        .then_some(Forwarding { load, store, block: analyses.block_of(store)? })
    };
    body.accesses.iter().enumerate().filter_map(forwarding).collect()
}

fn reads_last_store(
    body: &Body,
    counters: &Inductions,
    layout: DataLayout,
    [load, store]: [Value; 2],
) -> bool {
    let function = body.analyses.function;
    let ty = function.ty(load);
    if !matches!(function[store].op, Op::Store { .. }) || function.ty(function[store].args[1]) != ty
    {
        return false;
    }
    let [from, to] = [load, store].map(|access| {
        let mut sum = Sum::of(function, function[access].args[0], Precision::Exact);
        sum.terms.sort_by_key(|term| term.value);
        sum
    });
    let step = to.constant.wrapping_sub(from.constant);
    let is_known = |value: Value| {
        body.is_invariant(value)
            || counters.constant_step(function, value).is_some()
                && !matches!(function.ty(value).bits(), 8 | 16)
    };
    (from.base, &from.terms) == (to.base, &to.terms)
        && from.terms.iter().map(|term| term.value).chain([from.base]).all(is_known)
        && counters.advance(function, function[load].args[0]) == Some(step)
        && step.unsigned_abs() >= layout.size_of(ty)
}

/// Builds, in a loop's preheader, what a sum of counters and fixed values is in the first trip.
fn first_address(builder: &mut Builder, pointer: Value) -> Value {
    let edge = builder.function[builder.block].terminator.edges()[0].clone();
    let first = |function: &Function, value: Value| {
        function[edge.to]
            .params
            .iter()
            .position(|&param| param == value)
            .map_or(value, |index| edge.args[index])
    };
    let sum = Sum::of(builder.function, pointer, Precision::Exact);
    let constant = builder.int(Type::I64, sum.constant);
    let bytes = sum.terms.iter().fold(constant, |bytes, term| {
        let index = builder.resize(first(builder.function, term.value), Type::I64, term.is_signed);
        let scaled = builder.binary_imm(BinaryOp::Mul, index, term.scale);
        builder.binary(BinaryOp::Add, bytes, scaled)
    });
    builder.ptr_add(first(builder.function, sum.base), bytes)
}
