//! What every version of a kernel must leave in memory.

use oxcl_ir::{FunctionId, Module};

use crate::{Fault, Form, Launch, Memory};

/// The memory after two runs that differ in all that is unspecified.
pub struct Expected([Memory; 2]);

impl Expected {
    pub fn of(launch: &Launch, module: &Module, kernel: FunctionId) -> Result<Self, Fault> {
        let [first, second] = [0, 1].map(|seed| launch.run(module, kernel, &Form::WorkItem, seed));
        Ok(Self([first?, second?]))
    }

    /// Compares the buffers that the launch had, in their order.
    pub fn check(&self, found: &Memory) -> Result<(), Fault> {
        let [first, second] = self.0.each_ref().map(Memory::buffers);
        for ((object, found), ((_, first), (_, second))) in found.buffers().zip(first.zip(second)) {
            // One random byte may well equal another, but hardly all those around it.
            let is_determined = |offset: usize| {
                let word = offset / 4 * 4..first.len().min(offset / 4 * 4 + 4);
                first[word.clone()] == second[word]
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
