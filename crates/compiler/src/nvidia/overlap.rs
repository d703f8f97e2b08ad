//! Overlaps the loads of several iterations in loops that LLVM cannot count, such as those that stride over the grid.
//!
//! A new loop goes in front. It works out the exit tests of the next few iterations, and runs those as straight code
//! if none would leave. The old loop runs the rest, so every way out stays as it was.

use oxcl_ir::*;
use oxcl_passes::copy::homes;
use oxcl_passes::loops::{add_preheaders, preheader};
use rustc_hash::{FxHashMap, FxHashSet};

const ITERATIONS: usize = 4;
const LONGEST_BODY: usize = 60;

/// A loop whose blocks follow each other, with one test.
struct Chain {
    blocks: Vec<Block>,
    /// Each block's edge to the next.
    edges: Vec<Edge>,
    condition: Value,
    stays_if: bool,
    /// The instructions and parameters that the test depends on, in this iteration or later ones.
    control: FxHashSet<Value>,
}

pub fn overlap_loads(function: &mut Function) {
    let (cfg, loops) = add_preheaders(function);
    let homes = homes(function);
    for data in loops.loops.values() {
        let is_inside = |value: Value| homes[value].is_some_and(|home| data.blocks.contains(&home));
        let is_short = data.blocks.iter().map(|&block| function[block].insts.len()).sum::<usize>()
            <= LONGEST_BODY;
        if is_short
            && function[data.header].unroll.is_none()
            && let Some(before) = preheader(function, &cfg, data.header)
            && let Some(chain) = Chain::find(function, &data.blocks, is_inside)
        {
            chain.run_ahead(function, before);
        } else if is_left_rolled(function, &data.blocks) {
            function[data.header].unroll.get_or_insert(Unroll::Times(ITERATIONS as u32));
        }
    }
}

/// LLVM unrolls only the shortest loops by itself, and the driver only those that store nothing.
fn is_left_rolled(function: &Function, blocks: &[Block]) -> bool {
    let ops: Vec<_> = blocks
        .iter()
        .flat_map(|&block| &function[block].insts)
        .map(|&inst| &function[inst].op)
        .collect();
    let is_access = |op: &Op| matches!(op, Op::Load { .. } | Op::Store { .. });
    blocks.len() <= 2
        && (16..=LONGEST_BODY).contains(&ops.len())
        && ops.iter().all(|op| op.is_pure() || is_access(op))
        && ops.iter().any(|op| matches!(op, Op::Store { .. }))
}

impl Chain {
    fn find(
        function: &Function,
        blocks: &[Block],
        is_inside: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let (mut edges, mut tests) = (Vec::new(), Vec::new());
        for (&block, &next) in blocks.iter().zip(blocks.iter().cycle().skip(1)) {
            edges.push(match &function[block].terminator {
                Terminator::Jump(edge) if edge.to == next => edge.clone(),
                Terminator::Branch(condition, pair)
                    if pair.iter().any(|edge| !blocks.contains(&edge.to)) =>
                {
                    let stay = pair.iter().position(|edge| edge.to == next)?;
                    tests.push((*condition, stay == 0));
                    pair[stay].clone()
                }
                _ => return None,
            });
        }
        let [(condition, stays_if)] = tests[..] else { return None };
        let passed =
            |edge: &Edge| function[edge.to].params.clone().into_iter().zip(edge.args.clone());
        let sources: FxHashMap<Value, Value> = edges.iter().flat_map(passed).collect();

        let (mut control, mut pending, mut has_variable_step) =
            (FxHashSet::default(), vec![condition], false);
        while let Some(value) = pending.pop() {
            if !is_inside(value) || !control.insert(value) {
                continue;
            }
            let node = &function[value];
            match node.op {
                Op::Param => pending.push(sources[&value]),
                Op::Binary(BinaryOp::Add) | Op::PtrAdd => {
                    has_variable_step |=
                        node.args.iter().all(|&arg| function.as_const(arg).is_none())
                }
                Op::Cast(_) | Op::Compare(_) => {}
                _ => return None,
            }
            pending.extend(&node.args);
        }
        let mut nodes =
            blocks.iter().flat_map(|&block| &function[block].insts).map(|&inst| &function[inst]);
        let is_plain = |node: &Node| {
            !matches!(node.op, Op::Barrier { .. } | Op::SubGroup(_) | Op::Native(_) | Op::Call(_))
        };
        let gains =
            nodes.clone().all(is_plain) && nodes.any(|node| node.flags.contains(Flags::INVARIANT));
        (gains && has_variable_step).then(|| Self {
            blocks: blocks.into(),
            edges,
            condition,
            stays_if,
            control,
        })
    }

    fn run_ahead(&self, function: &mut Function, before: Block) {
        let header = self.blocks[0];
        let [ahead, straight] = [(); 2].map(|()| function.add_block());
        function[ahead].unroll = Some(Unroll::Times(1));
        function[header].unroll = Some(Unroll::Times(1));
        function[before].terminator.edges_mut()[0].to = ahead;
        let state: Values = function[header]
            .params
            .clone()
            .into_iter()
            .map(|param| function.add_param(ahead, function.ty(param)))
            .collect();

        let mut builder = Builder::new(function, ahead);
        let (mut next, mut all_stay) = (state.clone(), builder.bool(true));
        for _ in 0..ITERATIONS {
            let condition =
                self.iterate(&mut builder, &mut next, |inst| self.control.contains(&inst));
            let (stays, never) = (
                if self.stays_if { condition } else { builder.not(condition) },
                builder.bool(false),
            );
            // An iteration that is not reached may overflow, and then its test means nothing.
            all_stay = builder.select(all_stay, stays, never);
        }
        builder.branch(all_stay, straight, Edge::new(header, &state));

        (builder.block, next) = (straight, state);
        for _ in 0..ITERATIONS {
            self.iterate(&mut builder, &mut next, |_| true);
        }
        builder.jump(ahead, &next);
    }

    /// Copies the wanted instructions of one iteration, advances `state`, and gives the test's condition.
    fn iterate(
        &self,
        builder: &mut Builder,
        state: &mut Values,
        is_wanted: impl Fn(Value) -> bool,
    ) -> Value {
        let mut copies = FxHashMap::<Value, Value>::default();
        for (&block, edge) in self.blocks.iter().zip(&self.edges) {
            copies
                .extend(builder.function[block].params.iter().copied().zip(state.iter().copied()));
            for inst in
                builder.function[block].insts.clone().into_iter().filter(|&inst| is_wanted(inst))
            {
                let mut node = builder.function[inst].clone();
                node.args.iter_mut().for_each(|arg| *arg = *copies.get(arg).unwrap_or(arg));
                copies.insert(inst, builder.function.append(builder.block, node));
            }
            *state = edge.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
        }
        copies[&self.condition]
    }
}
