//! Splits vectors that are several registers long into one for each register.
//!
//! Each part of a mask then stays as wide as the lanes that it selects.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::widen::permute::{concat, draw, part};

/// Afterwards few vectors have more than `lanes` lanes. Simplify then.
pub fn split(function: &mut Function, lanes: u16, layout: DataLayout) {
    let mut pass = Splitter { lanes, layout, parts: FxHashMap::default() };
    pass.parts = oxcl_passes::split::params(function, |ty| pass.count(ty));
    function.rewrite(|builder, inst| pass.split(builder, inst));
    oxcl_passes::split::arguments(function, |builder, arg| pass.parts_of(builder, arg));
}

struct Splitter {
    lanes: u16,
    layout: DataLayout,
    parts: FxHashMap<Value, Values>,
}

impl Splitter {
    fn count(&self, ty: Type) -> u16 {
        if ty.lanes.is_power_of_two() { (ty.lanes / self.lanes).max(1) } else { 1 }
    }

    fn parts_of(&self, builder: &mut Builder, value: Value) -> Values {
        match (self.parts.get(&value), self.count(builder.ty(value))) {
            (Some(parts), _) => parts.clone(),
            (None, 1) => Values::from_slice(&[value]),
            (None, count) => {
                (0..count).map(|index| part(builder, value, index, self.lanes)).collect()
            }
        }
    }

    fn split(&mut self, builder: &mut Builder, inst: Value) -> Rewrite {
        let node = builder.function[inst].clone();
        let count = node
            .args
            .iter()
            .map(|&arg| builder.ty(arg))
            .chain([node.ty])
            .map(|ty| self.count(ty))
            .max()
            .unwrap_or(1);
        if count == 1 {
            return Rewrite::Keep;
        }
        let args: Vec<Values> = node.args.iter().map(|&arg| self.parts_of(builder, arg)).collect();
        match self.compute(builder, &node, &args, count) {
            Some(parts) if self.count(node.ty) > 1 => {
                self.parts.insert(inst, parts);
                Rewrite::Remove
            }
            Some(parts) => Rewrite::Replace(parts[0]),
            None => {
                let whole = |(&arg, parts): (&Value, &Values)| {
                    if self.parts.contains_key(&arg) { concat(builder, parts) } else { arg }
                };
                let args = node.args.iter().zip(&args).map(whole).collect();
                builder.function[inst].args = args;
                Rewrite::Keep
            }
        }
    }

    fn compute(
        &self,
        builder: &mut Builder,
        node: &Node,
        args: &[Values],
        count: u16,
    ) -> Option<Values> {
        let lanes = self.lanes;
        let one = |value: Value| Values::from_slice(&[value]);
        Some(match &node.op {
            Op::Shuffle(picks)
                if builder.ty(args[0][0]).lanes == lanes
                    && picks.len().is_multiple_of(lanes.into()) =>
            {
                let inputs = args.concat();
                picks
                    .chunks(lanes.into())
                    .map(|picks| draw(builder, &inputs, |lane| picks[usize::from(lane)]))
                    .collect()
            }
            Op::Extract => {
                let lane = builder.function.as_bits(node.args[1])? as u16;
                one(builder.extract(*args[0].get(usize::from(lane / lanes))?, lane % lanes))
            }
            &Op::Reduce(op) => {
                let combined = args[0].iter().copied().reduce(|a, b| builder.binary(op, a, b))?;
                one(builder.inst(Op::Reduce(op), node.ty, &[combined]))
            }
            Op::MaskToBits => {
                one((0..).zip(&args[0]).fold(builder.zero(Type::I64), |all, (index, &mask)| {
                    let bits = builder.inst(Op::MaskToBits, Type::I64, &[mask]);
                    let placed = builder.binary_imm(BinaryOp::Shl, bits, index * i64::from(lanes));
                    builder.binary(BinaryOp::Or, all, placed)
                }))
            }
            Op::Cast(Cast::Bitcast) if builder.ty(node.args[0]).lanes != node.ty.lanes => {
                return None;
            }
            Op::Shuffle(_) | Op::Build | Op::Insert | Op::Call(_) | Op::Native(_) => return None,
            op => (0..usize::from(count))
                .map(|index| {
                    let mut args: Values =
                        args.iter().map(|parts| parts[index % parts.len()]).collect();
                    let ty = if node.ty.is_void() { node.ty } else { node.ty.with_lanes(lanes) };
                    let mut op = op.clone();
                    if let Op::Load { align }
                    | Op::Store { align }
                    | Op::MaskedLoad { align }
                    | Op::MaskedStore { align } = &mut op
                    {
                        let size = self.layout.size_of(if ty.is_void() {
                            builder.ty(args[1])
                        } else {
                            ty
                        });
                        args[0] = builder.offset(self.layout, args[0], index as i64 * size as i64);
                        *align = (*align).min(size as u32);
                    }
                    builder.flagged(op, ty, &args, node.flags)
                })
                .collect(),
        })
    }
}
