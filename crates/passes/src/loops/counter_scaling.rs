//! Counter scaling: where an index is a counter shifted further than addressing modes reach, the loop also counts in
//! that unit.
//!
//! ```text
//! for (i = 0; i < n; i++)           for (i = 0, j = 0; i < n; i++, j += 16)
//!     a[i << 6] = b[i << 4];  =>        a[j << 2] = b[j];
//! ```
//!
//! Counters that start and step alike share the new one.

use oxcl_analysis::Analyses;
use oxcl_analysis::flow::{innermost, latches, preheader};
use oxcl_analysis::induction::Inductions;
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::{Context, Transformation};

/// The most that an addressing mode shifts its index by.
const FREE_SHIFT: i64 = 3;

pub fn scale_counters(function: &mut Function, context: Context) {
    super::add_preheaders(function);
    let analyses = Analyses::new(function, context.is_entry);
    let plans: Vec<_> =
        innermost(analyses.loops()).filter_map(|id| Plan::new(&analyses, id)).collect();
    if plans.is_empty() {
        return;
    }
    let replaced: FxHashMap<_, _> = plans.iter().flat_map(|plan| plan.apply(function)).collect();
    function.map_uses(|value| replaced.get(&value).copied().unwrap_or(value));
    crate::dead::remove_dead(function);
}

struct Plan {
    before: Block,
    header: Block,
    latch: Block,
    start: Value,
    step: Value,
    /// Each shift of the counter, and its count.
    shifts: Vec<(Value, i64)>,
}

impl Plan {
    /// For one counter alone, since each takes a register for the whole loop.
    fn new(analyses: &Analyses, id: Loop) -> Option<Self> {
        let (function, cfg, header) =
            (analyses.function, analyses.cfg(), analyses.loops()[id].header);
        let [latch] = latches(cfg, header).collect::<Vec<_>>()[..] else { return None };
        let before = preheader(function, cfg, header)?;
        let counters = Inductions::with_constant_steps(function, cfg, header);
        let shift_of_counter = |inst: Value| {
            let node = &function[inst];
            (node.op == Op::Binary(BinaryOp::Shl) && node.ty == Type::I64).then_some(())?;
            let count = function.as_signed(node.args[1])?;
            (FREE_SHIFT + 1..64).contains(&count).then_some(())?;
            let counter = counters.iter().find(|counter| counter.value == node.args[0])?;
            let index = function[header].params.iter().position(|&it| it == counter.value)?;
            let start = function[before].terminator.edges()[0].args[index];
            Some(((start, counter.step), (inst, count)))
        };
        let found: Vec<_> = analyses.insts_of(id).filter_map(shift_of_counter).collect();
        let (start, step) = found.first()?.0;
        let shifts = found.iter().filter(|it| it.0 == (start, step)).map(|it| it.1).collect();
        Some(Self { before, header, latch, start, step, shifts })
    }

    /// Gives the shifts that the new counter stands for.
    fn apply(&self, function: &mut Function) -> Vec<(Value, Value)> {
        Transformation::CounterScaling.fired();
        let unit = self.shifts.iter().fold(63, |least, &(_, count)| count.min(least));
        let [start, step] = [self.start, self.step]
            .map(|part| Builder::new(function, self.before).binary_imm(BinaryOp::Shl, part, unit));
        let now = function.add_param(self.header, Type::I64);
        let next = Builder::new(function, self.latch).binary(BinaryOp::Add, now, step);
        super::pass_to_header(function, self.header, [(self.before, start), (self.latch, next)]);
        let mut replaced = Vec::new();
        for &(shift, count) in &self.shifts {
            if count == unit {
                replaced.push((shift, now));
            } else {
                let rest = Builder::new(function, self.header).int(Type::I64, count - unit);
                function[shift].args.copy_from_slice(&[now, rest]);
            }
        }
        replaced
    }
}
