//! Reads of a private variable before anything was written to it.
//!
//! Writing any part of a variable, or taking its address, counts as setting all of it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Linter;
use super::graph::{BlockId, Graph, Step};
use crate::ast::{ExprRef, Variable};
use crate::source::Loc;
use crate::warning::Warning;

/// What the blocks that can run do with one variable.
struct Uses<'a> {
    variable: &'a Variable<'a>,
    declared_in: BlockId,
    /// For each block that uses it, the first use after any declaration: a read, or else a write.
    first: FxHashMap<BlockId, Option<Loc>>,
    writers: FxHashSet<BlockId>,
}

impl<'a> Uses<'a> {
    fn all(graph: &Graph<'a>) -> impl Iterator<Item = Self> {
        let mut all = FxHashMap::<*const Variable, Self>::default();
        for &block in &graph.order {
            for &step in &graph.blocks[block].steps {
                let (variable, read) = match step {
                    Step::Declare(variable) => {
                        let (first, writers) = Default::default();
                        all.insert(variable, Self { variable, declared_in: block, first, writers });
                        continue;
                    }
                    Step::Read(variable, loc) => (variable, Some(loc)),
                    Step::Write(variable, _) => (variable, None),
                    _ => continue,
                };
                if let Some(uses) = all.get_mut(&(&raw const *variable)) {
                    uses.first.entry(block).or_insert(read);
                    uses.writers.extend(read.is_none().then_some(block));
                }
            }
        }
        let mut all: Vec<_> = all.into_values().collect();
        all.sort_by_key(|uses| (uses.variable.loc.offset, uses.variable.loc.expansion));
        all.into_iter()
    }

    /// Whether a variable that is unset on entering the block is so on leaving it, and has not been read.
    fn is_left_alone(&self, block: BlockId) -> bool {
        block != self.declared_in && !self.first.contains_key(&block)
    }
}

impl<'a> Linter<'_, 'a> {
    pub(super) fn uninitialized(&mut self, graph: &Graph<'a>) {
        for uses in Uses::all(graph) {
            let extent = uses.variable.ty.get().extent(self.session.dialect.layout);
            if extent.is_some_and(|extent| extent.size > 0) {
                self.first_reads(graph, &uses);
            }
        }
    }

    fn first_reads(&mut self, graph: &Graph<'a>, uses: &Uses<'a>) -> Option<()> {
        let start = uses.declared_in;
        if let Some(&first) = uses.first.get(&start) {
            return first.map(|read| self.report(uses.variable, read, None));
        }
        self.spend(1)?;
        let unset = graph.after([start], |block| uses.is_left_alone(block));
        self.spend(unset.len())?;
        let reads = unset.iter().filter_map(|&block| Some((block, (*uses.first.get(&block)?)?)));
        let mut reads: Vec<_> = reads.collect();
        reads.sort_by_key(|&(block, read)| (self.session.sources.root(read), block));
        for (reader, read) in reads {
            // A write that only comes after this read, as in a loop, cannot help its first time.
            let is_before = |block| block != start && block != reader;
            let before = graph.after([start], is_before);
            let writers = uses.writers.iter().copied().filter(|block| before.contains(block));
            let maybe_set = graph.after(writers.filter(|&block| is_before(block)), is_before);
            self.spend(before.len() + uses.writers.len())?;
            let is_unset = |block| !maybe_set.contains(&block);
            if is_unset(reader) {
                self.report(uses.variable, read, None);
                break;
            }
            let leaves_unset = |block| {
                block == start
                    || (unset.contains(&block) && is_unset(block) && uses.is_left_alone(block))
            };
            if let Some(branch) = fatal_branch(graph, uses, reader, leaves_unset) {
                self.report(uses.variable, read, Some(branch));
                break;
            }
        }
        Some(())
    }

    fn report(&mut self, variable: &Variable, read: Loc, branch: Option<(ExprRef, bool)>) {
        let name = self.name(variable.name);
        let finding = match branch {
            None => self.warn(
                Warning::Uninitialized,
                read,
                format!("'{name}' is read before it is set"),
            ),
            Some((condition, holds)) => {
                let message =
                    format!("'{name}' is read before it is set whenever this condition is {holds}");
                self.warn(Warning::SometimesUninitialized, condition.loc, message)
                    .note(read, "it is read here")
            }
        };
        finding.note(variable.loc, "it is declared here, with no initializer");
    }
}

/// A condition, and the outcome of it after which control must get to `reader` with the variable unset.
fn fatal_branch<'a>(
    graph: &Graph<'a>,
    uses: &Uses,
    reader: BlockId,
    leaves_unset: impl Fn(BlockId) -> bool,
) -> Option<(ExprRef<'a>, bool)> {
    // For each block with an edge that must lead to the read, how many of its edges need not.
    let mut ways_out = FxHashMap::default();
    let mut edges = Vec::new();
    let mut pending = vec![reader];
    while let Some(doomed) = pending.pop() {
        for &block in &graph.blocks[doomed].predecessors {
            edges.push((block, doomed));
            let left = ways_out.entry(block).or_insert(graph.blocks[block].successors.len());
            *left -= 1;
            pending.extend((*left == 0 && uses.is_left_alone(block)).then_some(block));
        }
    }
    edges.into_iter().find_map(|(from, to)| {
        let block = &graph.blocks[from];
        // A switch often lists all the values that can occur.
        let decides = ways_out[&from] > 0 && !block.is_switch && leaves_unset(from);
        Some((block.condition.filter(|_| decides)?, block.successors[0] == to))
    })
}
