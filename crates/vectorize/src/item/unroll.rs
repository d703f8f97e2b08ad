//! Unrolls a loop in which each work-item walks along a row of its own.
//!
//! Side by side, the lanes would gather one element at a time. The elements of several trips are
//! neighbours, which are [combined](super::combine) and then moved as one piece for each lane.

use oxcl_analysis::addresses::accessed_type;
use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::Choice;
use oxcl_passes::loops::runtime_unroll::StraightLoop;

use crate::options::Options;
use crate::survey::{Pattern, Survey};
use oxcl_analysis::flow;
use oxcl_analysis::induction::Inductions;

const MAX_BODY: usize = 48;

pub fn unroll(function: &mut Function, survey: &Survey, options: &Options, layout: DataLayout) {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let plan = |id: Loop| {
        let insts = || nest[id].blocks.iter().flat_map(|&block| &function[block].insts);
        let counters = Inductions::with_constant_steps(function, cfg, nest[id].header);
        let walks = |&inst: &Value| {
            let node = &function[inst];
            let size = accessed_type(function, node)
                .filter(|ty| !ty.is_vector())
                .map(|ty| layout.size_of(ty) as i64);
            survey.along.pattern(function, node) == Some(Pattern::Scattered)
                && size.is_some()
                && counters.advance(function, node.args[0]) == size
        };
        let preheader = flow::preheader(function, cfg, nest[id].header)?;
        let straight = (insts().count() <= MAX_BODY && insts().any(walks))
            .then(|| StraightLoop::find(function, &nest[id].blocks))??;
        let is_even = straight
            .bounds(function, preheader)
            .into_iter()
            .all(|bound| is_regular(function, survey, bound, 8));
        options.chooser.guess(Choice::Unroll, is_even).then_some((straight, preheader))
    };
    for (straight, preheader) in flow::innermost(nest).filter_map(plan).collect::<Vec<_>>() {
        straight.unroll(function, preheader);
    }
}

/// Whether a bound is computed from ids and uniform values, so that neighbours make about as many trips.
fn is_regular(function: &Function, survey: &Survey, value: Value, depth: u32) -> bool {
    let node = &function[value];
    survey.along.shapes[value].linear().is_some()
        || depth > 0
            && node.op.is_pure()
            && node.args.iter().all(|&arg| is_regular(function, survey, arg, depth - 1))
}
