//! Pins down, before any optimisation, what the optimiser would otherwise hide or invent.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::emit::{call, only_if};

/// Stands for a division by zero.
pub const DIVISION_MARK: &str = "oxcl.check.division";
/// Takes the address of a program-scope variable and its offset in their block, and gives the address.
pub const VARIABLE_MARK: &str = "oxcl.check.variable";

/// The first step of instrumenting a module. All functions will be inlined, so that pointers keep
/// their origins.
pub fn prepare(module: &mut Module) {
    let layout = module.layout;
    for function in module.functions.values_mut().filter(|function| function.is_defined()) {
        function.inlining = Inlining::Always;
        let used_lanes = used_lanes(function);
        function.rewrite(|builder, inst| {
            let node = builder.function[inst].clone();
            match node.op {
                Op::Binary(op) if op.is_division() => mark_division(builder, node.args[1]),
                Op::PtrAdd if builder.function[node.args[0]].op == Op::Query(Query::Globals) => {
                    let address = builder.ptr_add(node.args[0], node.args[1]);
                    return Rewrite::Replace(call(
                        builder,
                        VARIABLE_MARK,
                        node.ty,
                        &[address, node.args[1]],
                    ));
                }
                Op::Load { .. } | Op::Store { .. } => {
                    // Even an access whose result is unused or known should be checked.
                    let space = builder.ty(node.args[0]).space();
                    if matches!(space, Some(AddressSpace::Global | AddressSpace::Local)) {
                        builder.function[inst].flags |= Flags::VOLATILE;
                    }
                    if let Some(lanes) =
                        used_lanes.get(&inst).filter(|lanes| lanes.contains(&false))
                    {
                        return Rewrite::Replace(load_lanes(builder, layout, inst, lanes));
                    }
                }
                _ => {}
            }
            Rewrite::Keep
        });
    }
}

/// A division cannot trap, so it may later be moved out of the test that guards it.
fn mark_division(builder: &mut Builder<'_>, divisor: Value) {
    let are_zero = builder.compare_imm(Predicate::Eq, divisor, 0);
    let mut any = builder.extract(are_zero, 0);
    for lane in 1..builder.ty(divisor).lanes {
        let is_zero = builder.extract(are_zero, lane);
        any = builder.binary(BinaryOp::Or, any, is_zero);
    }
    only_if(builder, any, |builder| _ = call(builder, DIVISION_MARK, Type::I32, &[]));
}

/// For each load of a vector that has users, the lanes that they take.
fn used_lanes(function: &Function) -> FxHashMap<Value, Vec<bool>> {
    let mut used = FxHashMap::default();
    let mut take = |value: Value, is_taken: &dyn Fn(u16) -> bool| {
        let Node { op: Op::Load { .. }, ty: Type { lanes: count @ 2.., .. }, .. } = function[value]
        else {
            return;
        };
        let lanes = used.entry(value).or_insert_with(|| vec![false; count.into()]);
        (0..).zip(lanes).for_each(|(lane, is_used)| *is_used |= is_taken(lane));
    };
    for node in function.insts().map(|inst| &function[inst]) {
        for (position, &arg) in (0..).zip(&node.args) {
            take(arg, &|lane| match &node.op {
                Op::Extract => {
                    function.as_bits(node.args[1]).is_none_or(|index| index == u64::from(lane))
                }
                Op::Shuffle(picks) => picks.contains(&(position * function.ty(arg).lanes + lane)),
                _ => true,
            });
        }
    }
    for value in function.blocks.values().flat_map(|block| block.terminator.uses()) {
        take(value, &|_| true);
    }
    used
}

/// Reading `v.y` does not race with writing `v.x`.
fn load_lanes(builder: &mut Builder<'_>, layout: DataLayout, load: Value, used: &[bool]) -> Value {
    let Node { op, args, ty, flags, .. } = builder.function[load].clone();
    let (Op::Load { align }, size) = (op, layout.size_of(ty.element())) else { return load };
    let mut vector = builder.undef(ty);
    for (lane, _) in (0..).zip(used).filter(|(_, is_used)| **is_used) {
        let address = builder.offset(layout, args[0], i64::from(lane) * size as i64);
        let element = builder.flagged(
            Op::Load { align: align.min(size as u32) },
            ty.element(),
            &[address],
            flags,
        );
        vector = builder.insert(vector, element, lane);
    }
    vector
}
