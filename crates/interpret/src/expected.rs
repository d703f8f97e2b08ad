//! What every version of a kernel must leave in memory.

use oxcl_ir::{FunctionId, Module};

use crate::{Fault, Form, Launch, Memory};

/// A race has few outcomes, so two runs would often agree on one by chance.
const RUNS_IF_UNDETERMINED: u64 = 24;

/// The memory after runs that differ in all that is unspecified.
pub struct Expected(Vec<Memory>);

impl Expected {
    pub fn of(launch: &Launch, module: &Module, kernel: FunctionId) -> Result<Self, Fault> {
        let run = |seed| launch.run(module, kernel, &Form::WorkItem, seed);
        let mut runs = vec![run(0)?, run(1)?];
        if !runs[0].buffers().eq(runs[1].buffers()) {
            for seed in 2..RUNS_IF_UNDETERMINED {
                runs.push(run(seed)?);
            }
        }
        Ok(Self(runs))
    }

    /// Compares the buffers that the launch had, in their order.
    pub fn check(&self, found: &Memory) -> Result<(), Fault> {
        for (index, ((object, found), (_, first))) in
            found.buffers().zip(self.0[0].buffers()).enumerate()
        {
            // One random byte may well equal another, but hardly all those around it.
            let is_determined = |offset: usize| {
                let word = offset / 4 * 4..first.len().min(offset / 4 * 4 + 4);
                let mut others = self.0.iter().filter_map(|run| run.buffers().nth(index));
                others.all(|(_, other)| first[word.clone()] == other[word.clone()])
            };
            let is_wrong =
                |&offset: &usize| found[offset] != first[offset] && is_determined(offset);
            if found != first
                && let Some(offset) = (0..found.len()).find(is_wrong)
            {
                return Err(Fault::Mismatch {
                    object,
                    offset,
                    found: found[offset],
                    expected: first[offset],
                });
            }
        }
        Ok(())
    }
}
