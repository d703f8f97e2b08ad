//! Adds a loop's counter to a global address last, so that the rest of the sum leaves the loop.
//!
//! In 32 bits, the counter's steps would be hidden inside the sum, and the assembler could neither join the accesses of
//! several trips nor issue them early.

use oxcl_analysis::addresses::Sum;
use oxcl_analysis::flow::analyse;
use oxcl_analysis::induction::Inductions;
use oxcl_ir::*;

use crate::addresses::normalize;

pub fn expose_steps(function: &mut Function) {
    let (cfg, loops) = analyse(function);
    let mut counters = EntitySet::new();
    for data in loops.loops.values().filter(|data| data.blocks.len() <= 2) {
        let inductions = Inductions::with_constant_steps(function, &cfg, data.header);
        counters.extend(inductions.iter().map(|induction| induction.value));
    }
    if !counters.is_empty() {
        let steps = |_, space: AddressSpace, sum: &Sum| {
            space != AddressSpace::Local
                && space != AddressSpace::Private
                && sum.terms.iter().any(|term| counters.contains(term.value))
        };
        normalize(function, steps, |value| counters.contains(value));
    }
}
