//! Counts in 64 bits where a loop would extend its counter in every trip. The low half is the old counter, at no cost.
//!
//! ```text
//! for (int k = 0; k < n; k++)          for (long k = 0; (int)k < n; k++)
//!     sum += a[(long)(k + 1)];    =>       sum += a[k + 1];
//! ```

use oxcl_analysis::Analyses;
use oxcl_analysis::flow::{innermost, latches, preheader};
use oxcl_analysis::induction::{Induction, Inductions};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use rustc_hash::FxHashMap;

use crate::{Context, Transformation};

pub fn widen_counters(function: &mut Function, context: Context) {
    super::add_preheaders(function);
    let analyses = Analyses::new(function, context.is_entry);
    let plans: Vec<_> = innermost(analyses.loops())
        .flat_map(|id| plan(&analyses, id).into_iter().flatten())
        .collect();
    let mut replacements = FxHashMap::default();
    plans.iter().for_each(|plan| plan.apply(function, &mut replacements));
    if !plans.is_empty() {
        function.map_uses(|value| *replacements.get(&value).unwrap_or(&value));
        crate::dead::remove_dead(function);
    }
}

struct Plan {
    counter: Induction,
    before: Block,
    header: Block,
    latch: Block,
    /// The block that steps the counter.
    stepping: Block,
    /// Each extension, and the constant that it adds to the counter.
    extensions: Vec<(Value, i64)>,
}

fn plan(analyses: &Analyses, id: Loop) -> Option<Vec<Plan>> {
    let (function, cfg, header) = (analyses.function, analyses.cfg(), analyses.loops()[id].header);
    let ([latch], before) = (
        <[Block; 1]>::try_from(latches(cfg, header).collect::<Vec<_>>()).ok()?,
        preheader(function, cfg, header)?,
    );
    let is_extension =
        |&inst: &Value| function[inst].op == Op::Cast(Cast::SExt) && function.ty(inst) == Type::I64;
    let mut extensions = FxHashMap::<Value, Vec<(Value, i64)>>::default();
    for inst in analyses.insts_of(id).filter(is_extension) {
        let narrow = function[inst].args[0];
        let sum = &function[narrow];
        let is_exact_sum = sum.op == Op::Binary(BinaryOp::Add) && sum.flags.contains(Flags::NSW);
        let added = is_exact_sum.then(|| function.as_signed(sum.args[1])).flatten();
        extensions
            .entry(if added.is_some() { sum.args[0] } else { narrow })
            .or_default()
            .push((inst, added.unwrap_or(0)));
    }
    let counters = Inductions::new(function, cfg, header, |step| !analyses.is_defined_in(id, step));
    let plan = |counter: Induction| {
        let extensions = extensions
            .remove(&counter.value)
            .filter(|_| function[counter.next].flags.contains(Flags::NSW))?;
        Some(Plan {
            counter,
            before,
            header,
            latch,
            stepping: analyses.block_of(counter.next)?,
            extensions,
        })
    };
    Some(counters.iter().filter_map(plan).collect())
}

impl Plan {
    fn apply(&self, function: &mut Function, replacements: &mut FxHashMap<Value, Value>) {
        Transformation::CounterWidening.fired();
        let Induction { value, next, step } = self.counter;
        let (ty, index) = (
            function.ty(value),
            function[self.header].params.iter().take_while(|&&param| param != value).count(),
        );
        let start = function[self.before].terminator.edges()[0].args[index];
        let [start, step] = [start, step].map(|part| match function.as_signed(part) {
            // Later passes look for a constant step.
            Some(number) => function.constant(Type::I64, Const::Bits(number as u64)),
            None => Builder::new(function, self.before).resize(part, Type::I64, true),
        });
        let wide = function.add_param(self.header, Type::I64);
        let sum = |added| Node::new(Op::Binary(BinaryOp::Add), Type::I64, &[wide, added]);
        let low_half = |value| Node::new(Op::Cast(Cast::Trunc), ty, &[value]);

        let place = function[self.stepping].insts.iter().take_while(|&&inst| inst != next).count();
        let wide_next = function.append(self.stepping, sum(step));
        function[self.stepping].insts[place..].rotate_right(1);
        function[next] = low_half(wide_next);
        replacements.insert(value, function.append(self.header, low_half(wide)));
        function[self.header].insts.rotate_right(1);
        for (block, arg) in [(self.before, start), (self.latch, wide_next)] {
            let edges = function[block].terminator.edges_mut().iter_mut();
            edges.filter(|edge| edge.to == self.header).for_each(|edge| edge.args.push(arg));
        }
        for &(extension, added) in &self.extensions {
            match added {
                0 => drop(replacements.insert(extension, wide)),
                _ => {
                    function[extension] =
                        sum(function.constant(Type::I64, Const::Bits(added as u64)))
                }
            }
        }
    }
}
