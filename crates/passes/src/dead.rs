//! Removes instructions and block parameters that nothing needs.

use oxcl_analysis::flow::incoming;
use oxcl_ir::*;

pub fn remove_dead(function: &mut Function) {
    let order = cfg::prune(function);
    let incoming = incoming(function, &order);
    let mut work: Vec<Value> = function.arguments().to_vec();
    for &block in &order {
        work.extend(function[block].insts.iter().filter(|&&inst| function[inst].has_effect()));
        work.extend(function[block].terminator.operand());
    }
    let mut live = EntitySet::with_capacity(function.nodes.len());
    while let Some(value) = work.pop() {
        if live.insert(value) {
            work.extend_from_slice(&function[value].args);
            work.extend_from_slice(&incoming[value]);
        }
    }
    for &block in &order {
        function[block].insts.retain(|&inst| live.contains(inst));
    }
    retain_params(function, &order, |param| live.contains(param));
}

fn retain_params(function: &mut Function, blocks: &[Block], keep: impl Fn(Value) -> bool) {
    for &block in blocks {
        let mut terminator = std::mem::take(&mut function[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = function[edge.to].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
        }
        function[block].terminator = terminator;
    }
    for &block in blocks {
        function[block].params.retain(|&param| keep(param));
    }
}

/// Replaces each parameter that only ever holds one value, cycles of them included.
pub(crate) fn remove_redundant_params(function: &mut Function) -> bool {
    let order = cfg::prune(function);
    let incoming = incoming(function, &order);
    // Starts from the hope that every parameter is redundant, and gives up on one for good.
    let mut equals = SecondaryMap::<Value, Option<Value>>::new();
    let mut is_candidate = EntitySet::new();
    let params: Vec<Value> =
        order[1..].iter().flat_map(|&block| function[block].params.iter().copied()).collect();
    is_candidate.extend(params.iter().copied());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &param in &params {
            if equals[param] == Some(param) {
                continue;
            }
            let resolve =
                |&arg: &Value| if is_candidate.contains(arg) { equals[arg] } else { Some(arg) };
            let mut sources =
                incoming[param].iter().filter(|&&arg| arg != param).filter_map(resolve);
            let first = sources.next();
            let now = if sources.all(|source| Some(source) == first) { first } else { Some(param) };
            changed |= std::mem::replace(&mut equals[param], now) != now;
        }
    }
    let replacement = |value: Value| equals[value].unwrap_or(value);
    if params.iter().all(|&param| replacement(param) == param) {
        return false;
    }
    retain_params(function, &order, |param| replacement(param) == param);
    function.map_uses(replacement);
    true
}
