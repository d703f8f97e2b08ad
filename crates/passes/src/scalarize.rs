//! Splits vectors into their lanes.
//!
//! Loads and stores stay whole, since their lanes lie side by side in memory. They, and calls, meet the
//! scalar code through an `Extract` or `Build` right beside them.

use oxcl_ir::*;
use rustc_hash::FxHashMap;

/// Simplify afterwards.
pub fn scalarize(function: &mut Function) {
    if !function.nodes.values().any(|node| node.ty.is_vector()) {
        return;
    }
    let mut pass = Splitter { lanes: crate::split::params(function, |ty| ty.lanes) };
    function.rewrite(|builder, inst| pass.split(builder, inst));
    crate::split::arguments(function, |builder, arg| pass.lanes_of(builder, arg));
    for block in cfg::reverse_postorder(function) {
        if let Terminator::Return(Some(result)) = function[block].terminator {
            let builder = &mut Builder::new(function, block);
            let result = pass.whole(builder, result);
            builder.ret(Some(result));
        }
    }
}

struct Splitter {
    lanes: FxHashMap<Value, Values>,
}

impl Splitter {
    fn lanes_of(&self, builder: &mut Builder, value: Value) -> Values {
        let lanes = self.lanes.get(&value).cloned();
        lanes.unwrap_or_else(|| {
            (0..builder.ty(value).lanes).map(|lane| builder.extract(value, lane)).collect()
        })
    }

    fn whole(&self, builder: &mut Builder, value: Value) -> Value {
        self.lanes.get(&value).map_or(value, |lanes| builder.build(lanes))
    }

    fn split(&mut self, builder: &mut Builder, inst: Value) -> Rewrite {
        let node = builder.function[inst].clone();
        if !node.ty.is_vector() && node.args.iter().all(|&arg| !builder.ty(arg).is_vector()) {
            return Rewrite::Keep;
        }
        match self.compute(builder, &node) {
            Some(lanes) if node.ty.is_vector() => {
                self.lanes.insert(inst, lanes);
                Rewrite::Remove
            }
            Some(lanes) => Rewrite::Replace(lanes[0]),
            None => {
                let args: Values = node.args.iter().map(|&arg| self.whole(builder, arg)).collect();
                let result = builder.flagged(node.op, node.ty, &args, node.flags);
                if !node.ty.is_vector() {
                    return Rewrite::Replace(result);
                }
                let lanes = self.lanes_of(builder, result);
                self.lanes.insert(inst, lanes);
                Rewrite::Remove
            }
        }
    }

    fn compute(&self, builder: &mut Builder, node: &Node) -> Option<Values> {
        let (element, count) = (node.ty.element(), usize::from(node.ty.lanes));
        if let Op::Load { .. } | Op::Store { .. } = node.op {
            return self.access_as_integer(builder, node);
        }
        if !node.op.is_pure() || matches!(node.op, Op::Native(_) | Op::Output(_)) {
            return None;
        }
        let args: Vec<Values> = node.args.iter().map(|&arg| self.lanes_of(builder, arg)).collect();
        let is_lane = |builder: &mut Builder, index: Value, lane: usize| {
            builder.compare_imm(Predicate::Eq, index, lane as i64)
        };
        let one = |value: Value| Values::from_slice(&[value]);
        Some(match &node.op {
            Op::Splat => Values::from_elem(args[0][0], count),
            Op::Build => node.args.clone(),
            Op::Shuffle(picks) => {
                let all = args.concat();
                picks.iter().map(|&pick| all[usize::from(pick)]).collect()
            }
            Op::Extract => one(match builder.function.as_bits(node.args[1]) {
                Some(lane) => args[0][lane as usize % args[0].len()],
                None => {
                    args[0].iter().enumerate().skip(1).fold(args[0][0], |other, (lane, &value)| {
                        let chosen = is_lane(builder, node.args[1], lane);
                        builder.select(chosen, value, other)
                    })
                }
            }),
            Op::Insert => (args[0].iter().enumerate())
                .map(|(lane, &old)| match builder.function.as_bits(node.args[2]) {
                    Some(chosen) => [old, node.args[1]][usize::from(chosen == lane as u64)],
                    None => {
                        let chosen = is_lane(builder, node.args[2], lane);
                        builder.select(chosen, node.args[1], old)
                    }
                })
                .collect(),
            &Op::Reduce(op) => {
                one(args[0].iter().copied().reduce(|a, b| builder.binary(op, a, b))?)
            }
            Op::MaskToBits => one(join(builder, &args[0], Type::I64)),
            Op::Cast(Cast::Bitcast) => regroup(builder, &args[0], node.ty),
            op => (0..count)
                .map(|lane| {
                    let args: Values = args.iter().map(|lanes| lanes[lane % lanes.len()]).collect();
                    builder.flagged(op.clone(), element, &args, node.flags)
                })
                .collect(),
        })
    }

    /// Moves a vector of bytes or shorts as whole words, which every machine can gather.
    fn access_as_integer(&self, builder: &mut Builder, node: &Node) -> Option<Values> {
        let ty = oxcl_analysis::addresses::accessed_type(builder.function, node)?;
        let bits = ty.bits() * u32::from(ty.lanes);
        if !matches!(ty.bits(), 8 | 16) || !ty.lanes.is_power_of_two() {
            return None;
        }
        let words = Type::int(bits.min(32)).with_lanes(bits.div_ceil(32) as u16);
        if node.op.is_load() {
            let loaded = builder.flagged(node.op.clone(), words, &node.args, node.flags);
            let lanes = self.lanes_of(builder, loaded);
            return Some(regroup(builder, &lanes, ty));
        }
        let lanes = self.lanes_of(builder, node.args[1]);
        let lanes = regroup(builder, &lanes, words);
        let stored = builder.build(&lanes);
        Some(Values::from_slice(&[builder.flagged(
            node.op.clone(),
            Type::VOID,
            &[node.args[0], stored],
            node.flags,
        )]))
    }
}

/// The lanes of the same bits as type `to`.
fn regroup(builder: &mut Builder, lanes: &[Value], to: Type) -> Values {
    let from = builder.ty(lanes[0]);
    if lanes.len() == usize::from(to.lanes) {
        return lanes.iter().map(|&lane| builder.cast(Cast::Bitcast, lane, to.element())).collect();
    }
    let (source, target) = (Type::int(from.bits()), Type::int(to.bits()));
    let lanes: Values =
        lanes.iter().map(|&lane| builder.cast(Cast::Bitcast, lane, source)).collect();
    let lane = |index: u32| {
        let start = index * to.bits();
        let first = (start / from.bits()) as usize;
        let bits = if from.bits() < to.bits() {
            join(builder, &lanes[first..first + (to.bits() / from.bits()) as usize], target)
        } else {
            let shifted =
                builder.binary_imm(BinaryOp::LShr, lanes[first], (start % from.bits()).into());
            builder.cast(Cast::Trunc, shifted, target)
        };
        builder.cast(Cast::Bitcast, bits, to.element())
    };
    (0..u32::from(to.lanes)).map(lane).collect()
}

/// Integers or `bool`s side by side in one wider integer, the first lowest.
fn join(builder: &mut Builder, parts: &[Value], ty: Type) -> Value {
    let zero = builder.zero(ty);
    parts.iter().enumerate().fold(zero, |joined, (index, &part)| {
        let wide = builder.cast(Cast::ZExt, part, ty);
        let placed = builder.binary_imm(
            BinaryOp::Shl,
            wide,
            index as i64 * i64::from(builder.ty(part).bits()),
        );
        builder.binary(BinaryOp::Or, joined, placed)
    })
}
