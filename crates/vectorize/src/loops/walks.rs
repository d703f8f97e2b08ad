//! Unrolls a loop in which each work-item walks along a row of its own.
//!
//! Side by side, the lanes would gather one element at a time. The elements of several trips are
//! neighbours, which are [combined](crate::combine) and then moved as one piece for each lane.

use oxcl_ir::cfg::Loop;
use oxcl_ir::*;
use oxcl_passes::promote::accessed_type;
use rustc_hash::FxHashMap;

use super::{Counters, plus_constant};
use crate::survey::{Pattern, Survey};

const TRIPS: i64 = 4;
const MAX_BODY: usize = 48;

/// A loop without branches that goes on while `counter + offset` is in the relation `stays` to `limit`.
struct Counted {
    counter: Value,
    step: i64,
    offset: i64,
    stays: Predicate,
    limit: Value,
}

pub fn unroll(function: &mut Function, survey: &Survey, layout: DataLayout) {
    let (cfg, nest) = (&survey.schedule.cfg, &survey.schedule.loops);
    let plan = |id: Loop| {
        let insts = || nest[id].blocks.iter().flat_map(|&block| &function[block].insts);
        let counters = Counters::new(function, cfg, nest[id].header);
        let walks = |&inst: &Value| {
            let node = &function[inst];
            let size = accessed_type(function, node)
                .filter(|ty| !ty.is_vector())
                .map(|ty| layout.size_of(ty) as i64);
            survey.along.pattern(function, node) == Some(Pattern::Scattered)
                && size.is_some()
                && counters.advance(function, node.args[0]) == size
        };
        let preheader = oxcl_passes::loops::preheader(function, cfg, nest[id].header)?;
        let counted = (insts().count() <= MAX_BODY && insts().any(walks))
            .then(|| count(function, survey, id, &counters))??;
        let index =
            function[nest[id].header].params.iter().position(|&param| param == counted.counter)?;
        let first = function[preheader].terminator.edges()[0].args[index];
        [first, counted.limit]
            .into_iter()
            .all(|bound| is_regular(function, survey, bound, 8))
            .then_some((id, preheader, counted))
    };
    for (id, preheader, counted) in super::innermost(nest).filter_map(plan).collect::<Vec<_>>() {
        add_fast_loop(function, &nest[id].blocks, preheader, &counted);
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

fn count(function: &Function, survey: &Survey, id: Loop, counters: &Counters) -> Option<Counted> {
    use Predicate::*;
    let nest = &survey.schedule.loops;
    let terminators = nest[id].blocks.iter().map(|&block| &function[block].terminator);
    let mut choices = terminators.filter(|terminator| !matches!(terminator, Terminator::Jump(_)));
    let (Some(Terminator::Branch(condition, edges)), None) = (choices.next(), choices.next())
    else {
        return None;
    };
    let Node { op: Op::Compare(predicate), args, .. } = &function[*condition] else { return None };
    let leaves = edges.iter().position(|edge| !nest.contains(id, edge.to))?;
    let stays = if leaves == 0 { predicate.negated()? } else { *predicate };
    let is_inside = |value: Value| {
        nest[id].blocks.iter().any(|&block| {
            function[block].params.contains(&value) || function[block].insts.contains(&value)
        })
    };
    [(stays, args[0], args[1]), (stays.swapped(), args[1], args[0])].into_iter().find_map(
        |(stays, tested, limit)| {
            let (counter, offset) = plus_constant(function, tested);
            let step = counters.step(counter).filter(|step| (1..=16).contains(step))?;
            let rises = matches!(stays, SLt | SLe | ULt | ULe) || stays == Ne && step == 1;
            (rises && function.ty(counter).is_int() && !is_inside(limit)).then_some(Counted {
                counter,
                step,
                offset,
                stays,
                limit,
            })
        },
    )
}

/// Puts before the loop another, which makes several trips at a time for as long as all would pass the test.
fn add_fast_loop(function: &mut Function, blocks: &[Block], preheader: Block, counted: &Counted) {
    let header = blocks[0];
    let (fast, body) = (oxcl_passes::loops::forwarder(function, header), function.add_block());
    function[preheader].terminator.edges_mut()[0].to = fast;
    let mut carried: Values = function[fast].params.iter().copied().collect();
    let mut copies: FxHashMap<Value, Value> =
        function[header].params.iter().copied().zip(carried.clone()).collect();

    let builder = &mut Builder::new(function, fast);
    let tested = builder.binary_imm(BinaryOp::Add, copies[&counted.counter], counted.offset);
    let passes = builder.compare(counted.stays, tested, counted.limit);
    let left = builder.binary(BinaryOp::Sub, counted.limit, tested);
    let has_room = builder.compare_imm(Predicate::UGt, left, (TRIPS - 1) * counted.step);
    let enters = builder.binary(BinaryOp::And, passes, has_room);
    builder.branch(enters, body, Edge::new(header, &carried));

    for &block in (0..TRIPS).flat_map(|_| blocks) {
        copies.extend(function[block].params.iter().copied().zip(carried));
        for inst in function[block].insts.clone() {
            let mut node = function[inst].clone();
            node.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
            copies.insert(inst, function.append(body, node));
        }
        let onward =
            function[block].terminator.edges().iter().find(|edge| blocks.contains(&edge.to));
        let args = &onward.expect("a loop's block leads on in it").args;
        carried = args.iter().map(|arg| copies.get(arg).copied().unwrap_or(*arg)).collect();
    }
    function[body].terminator = Terminator::Jump(Edge { to: fast, args: carried });
}
