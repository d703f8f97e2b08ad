//! Runtime unrolling: unrolls a loop without branches by a few iterations, whatever their number turns out to be.
//!
//! A new loop goes in front. It works out the exit tests of the next few iterations, and runs those as straight code
//! if none would leave. The old loop runs the rest, so every way out stays as it was.

use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub const ITERATIONS: usize = 4;

/// A loop whose blocks follow each other, with one test.
pub struct StraightLoop {
    blocks: Vec<Block>,
    /// Each block's edge to the next.
    pub(super) edges: Vec<Edge>,
    pub(super) condition: Value,
    pub(super) stays_if: bool,
    /// The instructions and parameters that the test depends on, in this iteration or later ones.
    control: FxHashSet<Value>,
}

impl StraightLoop {
    /// Of a short loop's blocks, the header first.
    pub fn find(function: &Function, blocks: &[Block]) -> Option<Self> {
        let defined = blocks
            .iter()
            .flat_map(|&block| function[block].params.iter().chain(&function[block].insts));
        let inside: FxHashSet<Value> = defined.copied().collect();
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
        // A loop whose test never changes runs once or for ever.
        inside.contains(&condition).then_some(())?;
        let passed =
            |edge: &Edge| function[edge.to].params.clone().into_iter().zip(edge.args.clone());
        let sources: FxHashMap<Value, Value> = edges.iter().flat_map(passed).collect();

        let (mut control, mut pending) = (FxHashSet::default(), vec![condition]);
        while let Some(value) = pending.pop() {
            if !inside.contains(&value) || !control.insert(value) {
                continue;
            }
            let node = &function[value];
            match node.op {
                Op::Param => pending.push(sources[&value]),
                Op::Binary(BinaryOp::Add) | Op::PtrAdd | Op::Cast(_) | Op::Compare(_) => {}
                _ => return None,
            }
            pending.extend(&node.args);
        }
        let mut nodes =
            blocks.iter().flat_map(|&block| &function[block].insts).map(|&inst| &function[inst]);
        let is_plain = |node: &Node| {
            !matches!(node.op, Op::Barrier { .. } | Op::SubGroup(_) | Op::Native(_) | Op::Call(_))
        };
        nodes.all(is_plain).then(|| Self {
            blocks: blocks.into(),
            edges,
            condition,
            stays_if,
            control,
        })
    }

    pub fn has_variable_step(&self, function: &Function) -> bool {
        self.control.iter().map(|&value| &function[value]).any(|node| {
            matches!(node.op, Op::Binary(BinaryOp::Add) | Op::PtrAdd)
                && node.args.iter().all(|&arg| function.as_const(arg).is_none())
        })
    }

    /// The values from outside the loop that decide how often it runs. `before` is its preheader.
    pub fn bounds(&self, function: &Function, before: Block) -> Vec<Value> {
        let entry = function[self.blocks[0]]
            .params
            .iter()
            .zip(&function[before].terminator.edges()[0].args);
        let firsts =
            entry.filter(|(param, _)| self.control.contains(param)).map(|(_, first)| first);
        let operands = self.control.iter().flat_map(|&value| &function[value].args);
        firsts.chain(operands.filter(|operand| !self.control.contains(operand))).copied().collect()
    }

    pub fn unroll(&self, function: &mut Function, before: Block) {
        crate::Transformation::RuntimeUnrolling.fired();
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
