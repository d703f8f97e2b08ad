//! Strength reduction: an address that multiplies a loop's counter becomes a pointer that the loop steps.
//!
//! ```text
//! for (k = 0; k < n; k++)           for (k = 0, p = a + j; k < n; k++, p += n)
//!     sum += a[k * n + j];    =>        sum += *p;
//! ```
//!
//! A counter that is only shifted is left to `counter_scaling`, which needs one register for all accesses.

use oxcl_analysis::Analyses;
use oxcl_analysis::addresses::{Precision, Sum};
use oxcl_analysis::flow::{innermost, latches, preheader};
use oxcl_analysis::induction::{Induction, Inductions};
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use rustc_hash::FxHashSet;

use crate::{Context, Transformation};

/// Each takes a register for the whole loop.
const MAX_POINTERS: usize = 6;
/// Of the operations between an address and a counter.
const MAX_DEPTH: u32 = 8;

pub fn reduce_strength(function: &mut Function, context: Context) {
    super::add_preheaders(function);
    let analyses = Analyses::new(function, context.is_entry);
    let plans: Vec<_> =
        innermost(analyses.loops()).filter_map(|id| Plan::new(&analyses, id)).collect();
    plans.iter().for_each(|plan| plan.apply(function, context.layout));
    if !plans.is_empty() {
        crate::dead::remove_dead(function);
    }
}

struct Plan {
    before: Block,
    header: Block,
    latch: Block,
    inside: FxHashSet<Value>,
    counters: Inductions,
    pointers: Vec<Pointer>,
}

/// One address, and the accesses at constant distances from it.
struct Pointer {
    value: Value,
    sum: Sum,
    accesses: Vec<(Value, i64)>,
}

impl Plan {
    fn new(analyses: &Analyses, id: Loop) -> Option<Self> {
        let (function, cfg, header) =
            (analyses.function, analyses.cfg(), analyses.loops()[id].header);
        let [latch] = latches(cfg, header).collect::<Vec<_>>()[..] else { return None };
        let params = analyses.loops()[id].blocks.iter().flat_map(|&block| &function[block].params);
        let inside: FxHashSet<Value> = analyses.insts_of(id).chain(params.copied()).collect();
        let counters = Inductions::new(function, cfg, header, |step| !inside.contains(&step));
        let mut plan = Self {
            before: preheader(function, cfg, header)?,
            header,
            latch,
            inside,
            counters,
            pointers: Vec::new(),
        };
        for inst in analyses.insts_of(id) {
            let node = &function[inst];
            let is_access = node.op.is_load()
                || matches!(node.op, Op::Store { .. } | Op::MaskedStore { .. } | Op::Prefetch);
            if !is_access || plan.multiplies(function, node.args[0], MAX_DEPTH) != Some(true) {
                continue;
            }
            let sum = Sum::of(function, node.args[0], Precision::Exact);
            match plan
                .pointers
                .iter_mut()
                .find(|it| it.sum.base == sum.base && it.sum.terms == sum.terms)
            {
                Some(pointer) => {
                    pointer.accesses.push((inst, sum.constant.wrapping_sub(pointer.sum.constant)))
                }
                None => plan.pointers.push(Pointer {
                    value: node.args[0],
                    sum,
                    accesses: vec![(inst, 0)],
                }),
            }
            plan.pointers.truncate(MAX_POINTERS);
        }
        (!plan.pointers.is_empty()).then_some(plan)
    }

    fn counter(&self, value: Value) -> Option<Induction> {
        self.counters.iter().find(|counter| counter.value == value)
    }

    /// For a value that gains the same in each trip, even once it is extended to 64 bits: whether it takes a product.
    fn multiplies(&self, function: &Function, value: Value, depth: u32) -> Option<bool> {
        let node = &function[value];
        (!node.ty.is_vector()).then_some(())?;
        if !self.inside.contains(&value) {
            return Some(false);
        }
        let is_exact = |node: &Node| {
            node.ty.bits() == 64 || node.ty.space().is_some() || node.flags.contains(Flags::NSW)
        };
        if let Some(counter) = self.counter(value) {
            return is_exact(&function[counter.next]).then_some(false);
        }
        let of = |index: usize| self.multiplies(function, node.args[index], depth.checked_sub(1)?);
        match node.op {
            Op::Cast(Cast::SExt) if node.ty.bits() <= 64 => of(0),
            _ if !is_exact(node) || node.ty.bits() > 64 => None,
            Op::PtrAdd | Op::Binary(BinaryOp::Add | BinaryOp::Sub) => Some(of(0)? | of(1)?),
            Op::Binary(BinaryOp::Shl) => {
                of(0).filter(|_| function.as_bits(node.args[1]).is_some_and(|count| count < 31))
            }
            Op::Binary(BinaryOp::Mul) if node.args.iter().any(|arg| !self.inside.contains(arg)) => {
                of(0).and(of(1)).and(Some(true))
            }
            _ => None,
        }
    }

    fn apply(&self, function: &mut Function, layout: DataLayout) {
        Transformation::StrengthReduction.fired();
        for pointer in &self.pointers {
            let [start, step] =
                self.evolution(&mut Builder::new(function, self.before), pointer.value);
            let now = function.add_param(self.header, function.ty(start));
            let next = Builder::new(function, self.latch).ptr_add(now, step);
            super::pass_to_header(
                function,
                self.header,
                [(self.before, start), (self.latch, next)],
            );
            let old = std::mem::take(&mut function[self.header].insts);
            for &(access, distance) in &pointer.accesses {
                function[access].args[0] =
                    Builder::new(function, self.header).offset(layout, now, distance);
            }
            function[self.header].insts.extend(old);
        }
    }

    /// What a value is in the first trip, and what it gains in each. Integers have 64 bits.
    fn evolution(&self, out: &mut Builder, value: Value) -> [Value; 2] {
        let extend = |out: &mut Builder, value: Value| match out.ty(value).space() {
            Some(_) => value,
            None => out.resize(value, Type::I64, true),
        };
        if !self.inside.contains(&value) {
            return [extend(out, value), out.int(Type::I64, 0)];
        }
        if let Some(counter) = self.counter(value) {
            let entry = out.function[self.header]
                .params
                .iter()
                .zip(&out.function[self.before].terminator.edges()[0].args);
            let start = entry.filter(|pair| *pair.0 == value).map(|pair| *pair.1).next();
            return [start.unwrap_or(value), counter.step].map(|part| extend(out, part));
        }
        let node = out.function[value].clone();
        let a = self.evolution(out, node.args[0]);
        let Some(b) = node.args.get(1).map(|&arg| self.evolution(out, arg)) else { return a };
        match node.op {
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)) => {
                [0, 1].map(|part| out.binary(op, a[part], b[part]))
            }
            Op::Binary(BinaryOp::Mul) if self.inside.contains(&node.args[1]) => {
                b.map(|part| out.binary(BinaryOp::Mul, part, a[0]))
            }
            Op::Binary(op) => a.map(|part| out.binary(op, part, b[0])),
            _ => [out.ptr_add(a[0], b[0]), out.binary(BinaryOp::Add, a[1], b[1])],
        }
    }
}
