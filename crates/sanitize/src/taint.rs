//! Follows values that were read from unwritten memory to where they are used.
//!
//! Correct kernels often load padding and then discard it, so the read alone is no fault. A value's *taint* is an `i32`:
//! the checker's answer to a read that the value comes from, which is above [`CLEAN`] if the memory was unwritten.
//!
//! ```text
//! x = load p               x = load p;  s = answer()
//! y = load q          =>   y = load q;  t = answer()
//! store r, x + y           carry(umax(s, t));  store r, x + y
//! ```
//!
//! A vector has one taint, and is tainted only if all its lanes are.

use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::CLEAN;
use crate::emit::call;
use crate::instrument::is_access;

/// Gives the checker's answer to the read before it.
pub const ANSWER_MARK: &str = "oxcl.check.answer";
/// Takes the taint of the operands of the access after it.
pub const CARRY_MARK: &str = "oxcl.check.carry";
/// Takes the taint of the condition that ends its block.
pub const BRANCH_MARK: &str = "oxcl.check.branch";

/// A taint that is the greatest of more parts than this gets an instruction.
const MOST_PARTS: usize = 4;

/// The parts of each value's taint. Arithmetic only joins these lists, so it costs nothing when the kernel runs.
#[derive(Default)]
struct Taints(FxHashMap<Value, Values>);

pub fn mark(function: &mut Function) {
    let order = cfg::prune(function);
    let reached = reached_by_reads(function);
    let (mut taints, mut merges) = (Taints::default(), FxHashMap::<Block, Vec<usize>>::default());
    for &block in &order[1..] {
        for (index, param) in function[block].params.clone().into_iter().enumerate() {
            if reached.contains(&param) {
                taints.0.insert(param, [function.add_param(block, Type::I32)][..].into());
                merges.entry(block).or_default().push(index);
            }
        }
    }
    for block in order {
        let insts = std::mem::take(&mut function[block].insts);
        let mut terminator = std::mem::take(&mut function[block].terminator);
        let builder = &mut Builder::new(function, block);
        for inst in insts {
            let node = builder.function[inst].clone();
            builder.location = node.location;
            if is_access(&node) {
                taints.pass_to(builder, CARRY_MARK, &node.args);
            }
            builder.function[block].insts.push(inst);
            if is_source(builder.function, inst) {
                taints.0.insert(inst, [call(builder, ANSWER_MARK, Type::I32, &[])][..].into());
            } else if reached.contains(&inst) {
                let parts = taints.derive(builder, &node);
                taints.0.insert(inst, parts);
            }
        }
        if let Some(condition) = terminator.operand() {
            builder.location = builder.function[condition].location;
            taints.pass_to(builder, BRANCH_MARK, &[condition]);
        }
        for edge in terminator.edges_mut() {
            for &index in merges.get(&edge.to).into_iter().flatten() {
                let taint = taints.of(builder, edge.args[index]);
                edge.args.push(taint);
            }
        }
        builder.terminate(terminator);
    }
}

/// Whether it gives what lies in memory whose writes the checker knows.
fn is_source(function: &Function, inst: Value) -> bool {
    let node = &function[inst];
    is_access(node)
        && !node.ty.is_void()
        && function.ty(node.args[0]).space() != Some(AddressSpace::Private)
}

/// The values that may be tainted.
fn reached_by_reads(function: &Function) -> FxHashSet<Value> {
    let mut users = FxHashMap::<Value, Vec<Value>>::default();
    for inst in function.insts().filter(|&inst| !is_access(&function[inst])) {
        function[inst].args.iter().for_each(|&arg| users.entry(arg).or_default().push(inst));
    }
    for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&arg, &param) in edge.args.iter().zip(&function[edge.to].params) {
            users.entry(arg).or_default().push(param);
        }
    }
    let mut waiting: Vec<_> = function.insts().filter(|&inst| is_source(function, inst)).collect();
    let mut reached = FxHashSet::default();
    while let Some(value) = waiting.pop() {
        if reached.insert(value) {
            waiting.extend(users.remove(&value).into_iter().flatten());
        }
    }
    reached
}

fn greatest(builder: &mut Builder<'_>, parts: &[Value]) -> Value {
    let parts = parts.iter().copied();
    parts.reduce(|a, b| builder.binary(BinaryOp::UMax, a, b)).unwrap_or_else(|| clean(builder))
}

fn clean(builder: &mut Builder<'_>) -> Value {
    builder.int(Type::I32, CLEAN.into())
}

impl Taints {
    fn parts(&self, values: &[Value]) -> Values {
        let mut parts: Values =
            values.iter().filter_map(|value| self.0.get(value)).flatten().copied().collect();
        parts.sort();
        parts.dedup();
        parts
    }

    fn of(&self, builder: &mut Builder<'_>, value: Value) -> Value {
        greatest(builder, &self.parts(&[value]))
    }

    fn pass_to(&self, builder: &mut Builder<'_>, mark: &str, values: &[Value]) {
        let parts = self.parts(values);
        if !parts.is_empty() {
            let taint = greatest(builder, &parts);
            call(builder, mark, Type::I32, &[taint]);
        }
    }

    /// The taint of a result that is clean if any of these is.
    fn least(&self, builder: &mut Builder<'_>, values: &[Value]) -> Values {
        let is_defined = |value: &&Value| builder.function.as_const(**value) != Some(&Const::Undef);
        let mut all: Vec<_> =
            values.iter().filter(is_defined).map(|&it| self.parts(&[it])).collect();
        all.dedup();
        match &all[..] {
            _ if all.iter().any(Values::is_empty) => Values::new(),
            [only] => only.clone(),
            _ => {
                let taints: Vec<_> = all.iter().map(|parts| greatest(builder, parts)).collect();
                let least = taints.into_iter().reduce(|a, b| builder.binary(BinaryOp::UMin, a, b));
                least.into_iter().collect()
            }
        }
    }

    /// The taint of `value`, unless `other` is `decisive` and so settles the result alone.
    fn unless(
        &self,
        builder: &mut Builder<'_>,
        value: Value,
        other: Value,
        decisive: i64,
    ) -> Option<Value> {
        self.0.get(&value).filter(|parts| !parts.is_empty())?;
        let (taint, clean) = (self.of(builder, value), clean(builder));
        let is_settled = builder.compare_imm(Predicate::Eq, other, decisive);
        Some(builder.select(is_settled, clean, taint))
    }

    fn derive(&self, builder: &mut Builder<'_>, node: &Node) -> Values {
        let (args, is_vector) = (&node.args[..], node.ty.is_vector());
        let parts = match (&node.op, args) {
            _ if self.parts(args).is_empty() => Values::new(),
            (Op::Build | Op::Shuffle(_), _) => self.least(builder, args),
            (Op::Insert, _) => self.least(builder, &args[..2]),
            (Op::Binary(BinaryOp::And), _) if is_vector => self.least(builder, args),
            (&Op::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Mul)), &[a, b])
                if !is_vector =>
            {
                let decisive = if op == BinaryOp::Or { -1 } else { 0 };
                let mut parts = self.least(builder, args);
                for (value, other) in [(a, b), (b, a)] {
                    match builder.function.as_signed(other) {
                        Some(known) if known != decisive => parts.extend(self.parts(&[value])),
                        _ => parts.extend(self.unless(builder, value, other, decisive)),
                    }
                }
                parts
            }
            (Op::Select, &[condition, a, b]) => {
                let mut parts = self.parts(&[condition]);
                // To set a flag that is already set depends on nothing.
                if !parts.is_empty() && !is_vector && (node.ty.is_bool() || node.ty.is_int()) {
                    let differ = builder.compare(Predicate::Ne, a, b);
                    parts = self.unless(builder, condition, differ, 0).into_iter().collect();
                }
                if builder.ty(condition).is_vector() || self.parts(&[a]) == self.parts(&[b]) {
                    parts.extend(self.least(builder, &[a, b]));
                } else {
                    let [a, b] = [a, b].map(|value| self.of(builder, value));
                    parts.push(builder.select(condition, a, b));
                }
                parts
            }
            (
                &Op::SubGroup(op @ (SubGroupOp::Shuffle | SubGroupOp::Reduce(_))),
                [value, rest @ ..],
            ) => {
                let op =
                    if op == SubGroupOp::Shuffle { op } else { SubGroupOp::Reduce(BinaryOp::UMax) };
                let args = [&[self.of(builder, *value)], rest].concat();
                [builder.inst(Op::SubGroup(op), Type::I32, &args)][..].into()
            }
            _ => self.parts(args),
        };
        if parts.len() > MOST_PARTS { [greatest(builder, &parts)][..].into() } else { parts }
    }
}
