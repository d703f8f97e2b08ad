//! Where values are live. Each is followed back from its uses, so a question costs no more than its answer is long.

use oxcl_ir::*;

pub struct Liveness {
    defined_in: SecondaryMap<Value, Option<Block>>,
    predecessors: SecondaryMap<Block, Vec<Block>>,
    /// The blocks that use each value without defining it.
    users: SecondaryMap<Value, Vec<Block>>,
    visited: SecondaryMap<Block, Option<Value>>,
}

impl Liveness {
    /// Within some of a function's blocks.
    pub fn new(function: &Function, blocks: impl Iterator<Item = Block>) -> Self {
        let (predecessors, users, visited) = Default::default();
        let mut this =
            Self { defined_in: function.defining_blocks(), predecessors, users, visited };
        for block in blocks {
            let data = &function[block];
            let operands = data.insts.iter().flat_map(|&inst| function[inst].args.iter().copied());
            operands.chain(data.terminator.uses()).for_each(|value| this.add_use(value, block));
            data.terminator.edges().iter().for_each(|edge| this.predecessors[edge.to].push(block));
        }
        this
    }

    pub fn add_use(&mut self, value: Value, block: Block) {
        if self.defined_in[value].is_some_and(|origin| origin != block) {
            self.users[value].push(block);
        }
    }

    /// Visits each block at whose start `value` is live, once for each value. Where `visit` gives false, the value is
    /// taken to be made anew.
    pub fn follow(&mut self, value: Value, mut visit: impl FnMut(&mut Self, Block) -> bool) {
        let mut work = std::mem::take(&mut self.users[value]);
        while let Some(block) = work.pop() {
            if self.defined_in[value] != Some(block)
                && self.visited[block].replace(value) != Some(value)
                && visit(self, block)
            {
                work.extend(&self.predecessors[block]);
            }
        }
    }
}
