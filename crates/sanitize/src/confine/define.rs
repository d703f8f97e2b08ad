//! Leaves nothing unspecified, so that a value which was checked is the value that is used.

use oxcl_ir::BinaryOp::*;
use oxcl_ir::*;

pub fn define(function: &mut Function) {
    function.params.iter_mut().for_each(|param| param.qualifiers -= Qualifiers::RESTRICT);
    for block in function.blocks.values_mut() {
        if block.terminator == Terminator::Unreachable {
            block.terminator = Terminator::Return(None);
        }
    }
    let is_undefined = |&value: &Value| function.as_const(value) == Some(&Const::Undef);
    let mut zeros = SecondaryMap::<Value, Option<Value>>::new();
    for value in function.uses().filter(is_undefined).collect::<Vec<_>>() {
        let (ty, entry) = (function.ty(value), function.entry());
        zeros[value] = Some(Builder::new(function, entry).zero(ty));
    }
    function.map_uses(|value| zeros[value].unwrap_or(value));
    function.rewrite(|builder, inst| {
        let mut node = builder.function[inst].clone();
        node.flags &= Flags::VOLATILE | Flags::RELAXED | Flags::APPROXIMATE;
        define_result(builder, &mut node);
        builder.function[inst] = node;
        Rewrite::Keep
    });
}

fn define_result(builder: &mut Builder<'_>, node: &mut Node) {
    let Node { op, args, ty, .. } = node;
    match *op {
        Op::Cast(Cast::FpToSi) => *op = Op::Cast(Cast::FpToSiSat),
        Op::Cast(Cast::FpToUi) => *op = Op::Cast(Cast::FpToUiSat),
        Op::Binary(Shl | LShr | AShr) => {
            args[1] = builder.binary_imm(And, args[1], i64::from(ty.bits()) - 1)
        }
        Op::Binary(division) if division.is_division() => {
            let mut fails = builder.compare_imm(Predicate::Eq, args[1], 0);
            if matches!(division, SDiv | SRem) {
                let one = builder.int(*ty, 1);
                let least = builder.binary_imm(Shl, one, i64::from(ty.bits()) - 1);
                let is_least = builder.compare(Predicate::Eq, args[0], least);
                let successor = builder.binary(Add, args[1], one);
                let negates = builder.compare_imm(Predicate::Eq, successor, 0);
                let overflows = builder.binary(And, is_least, negates);
                fails = builder.binary(Or, fails, overflows);
            }
            let one = builder.int(*ty, 1);
            args[1] = builder.select(fails, one, args[1]);
        }
        Op::Extract | Op::Insert => {
            let (at, last) = (args.len() - 1, builder.ty(args[0]).lanes - 1);
            if builder.function.as_bits(args[at]).is_none_or(|lane| lane > last.into()) {
                let lane = builder.resize(args[at], Type::I32, false);
                args[at] = builder.binary_imm(UMin, lane, last.into());
            }
        }
        Op::SubGroup(SubGroupOp::Shuffle) => {
            let lanes = builder.query(Query::MaxSubGroupSize, Type::I32);
            args[1] = builder.binary(URem, args[1], lanes);
        }
        _ => {}
    }
}

/// A variable that nothing wrote would be unspecified once it lives in a register.
pub fn clear_slots(function: &mut Function) {
    let slots = function.uses().filter_map(|value| match function.as_const(value) {
        Some(&Const::Slot(slot)) => Some((value, function.slots[slot].extent)),
        _ => None,
    });
    let slots = std::collections::BTreeMap::from_iter(slots);
    let entry = function.entry();
    let body = std::mem::take(&mut function[entry].insts);
    let builder = &mut Builder::new(function, entry);
    for (slot, Extent { size, align }) in slots {
        let args = [slot, builder.int(Type::I8, 0), builder.int(Type::I64, size as i64)];
        builder.inst(Op::MemSet { align }, Type::VOID, &args);
    }
    function[entry].insts.extend(body);
}
