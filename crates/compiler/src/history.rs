//! A kernel as each pass left it, so that the interpreter can find the first pass that changed its meaning.

use oxcl_abi::Group;
use oxcl_interpret::{Expected, Fault, Form, Launch};
use oxcl_ir::{Function, FunctionId, Module, Op};
use oxcl_target::Target;

pub(crate) const SPECIALIZE: &str = "specialize";

pub struct History {
    pub(crate) target: Target,
    pub(crate) kernel: FunctionId,
    pub(crate) steps: Vec<Step>,
    /// The first step whose groups are rows of the application's, which have one work-item.
    pub(crate) merged_from: Option<usize>,
    /// Of the last step. All others run one work-item.
    pub(crate) form: Form,
}

pub(crate) struct Step {
    pub pass: &'static str,
    pub change: Change,
}

pub(crate) enum Change {
    Module(Module),
    Function(FunctionId, Box<Function>),
}

#[derive(Debug, thiserror::Error)]
pub enum Finding {
    /// The kernel is at fault as it was written, or does what the interpreter cannot.
    #[error("{0}")]
    Unchecked(Fault),
    #[error("after the pass `{pass}` on '{}', {fault}\n{function:#}", function.name)]
    Broken { pass: &'static str, function: Box<Function>, fault: Fault },
}

impl History {
    /// What a launch must leave in memory, if the optimised kernel and the vectorized one both leave that.
    pub fn check(&self, launch: &Launch) -> Result<Expected, Finding> {
        let unmerged = self.merged_from.map(|_| Launch {
            groups: launch.groups.iter().flat_map(groups_of_one).collect(),
            ..launch.clone()
        });
        let launch_at =
            |step| unmerged.as_ref().filter(|_| Some(step) < self.merged_from).unwrap_or(launch);
        let expected = self
            .module_at(0)
            .and_then(|module| Expected::of(launch_at(0), &module, self.kernel))
            .map_err(Finding::Unchecked)?;
        let last = self.steps.len() - 1;
        let fault_at = |step: usize| {
            let form = if step == last { &self.form } else { &Form::WorkItem };
            let found =
                self.module_at(step).and_then(|it| launch_at(step).run(&it, self.kernel, form, 0));
            found.and_then(|found| expected.check(&found)).err().map(|fault| (step, fault))
        };
        // The vectorizer drops some claims, so the step before it counts too.
        let Some(mut first) = fault_at(last - 1).or_else(|| fault_at(last)) else {
            return Ok(expected);
        };
        let mut right = if first.0 == last { last - 1 } else { 0 };
        while right + 1 < first.0 {
            let middle = right.midpoint(first.0);
            match fault_at(middle) {
                Some(earlier) => first = earlier,
                None => right = middle,
            }
        }
        let (Step { pass, change }, fault) = (&self.steps[first.0], first.1);
        let function = match change {
            Change::Module(module) => module.functions[self.kernel].clone().into(),
            Change::Function(_, function) => function.clone(),
        };
        Err(match fault {
            Fault::TooLong => Finding::Unchecked(fault),
            _ => Finding::Broken { pass, function, fault },
        })
    }

    /// With its builtins expanded.
    fn module_at(&self, step: usize) -> Result<Module, Fault> {
        let mut module = Module::default();
        for step in &self.steps[..=step] {
            match &step.change {
                Change::Module(whole) => module.clone_from(whole),
                Change::Function(id, function) => module.functions[*id].clone_from(function),
            }
        }
        let has_builtin = |function: &Function| {
            function.insts().any(|inst| matches!(function[inst].op, Op::Builtin(_)))
        };
        if module.functions.values().any(has_builtin) {
            oxcl_builtins::expand_except(&mut module, &self.target, |_| false)
                .map_err(|error| Fault::Unsupported(error.to_string()))?;
        }
        Ok(module)
    }
}

fn groups_of_one(merged: &Group) -> impl Iterator<Item = Group> {
    let [columns, rows, planes] = merged.local_size;
    (0..columns * rows * planes).map(move |index| {
        let within = [index % columns, index / columns % rows, index / columns / rows];
        let id =
            |axis: usize| merged.group_id[axis] * merged.enqueued_local_size[axis] + within[axis];
        let (group_id, num_groups) = ([0, 1, 2].map(id), merged.global_size);
        Group { group_id, num_groups, local_size: [1; 3], enqueued_local_size: [1; 3], ..*merged }
    })
}

#[cfg(test)]
mod tests {
    use oxcl_interpret::{Argument, Memory};
    use oxcl_ir::EntityRef;

    use super::*;

    #[test]
    fn the_first_pass_that_changes_the_result_is_named() {
        let step = |(pass, stored): (&'static str, u8)| {
            let text =
                format!("kernel @k(out: global*) {{\n store(1) out, i8 {stored}\n return\n }}");
            Step { pass, change: Change::Module(text.parse().unwrap()) }
        };
        let history = History {
            target: Target::host(),
            kernel: FunctionId::new(0),
            steps: [("a", 1), ("b", 1), ("c", 1), ("d", 2), ("e", 2), ("f", 3), ("g", 3)]
                .map(step)
                .into(),
            merged_from: None,
            form: Form::WorkItem,
        };
        let mut memory = Memory::default();
        memory.add(8, vec![0]);
        let groups = vec![Group { local_size: [1; 3], ..Group::default() }];
        let arguments = vec![Argument::Bytes(8_u64.to_le_bytes().into())];
        let launch = Launch { groups, arguments, memory, sub_group_size: 1, fuses: false };
        assert!(matches!(history.check(&launch), Err(Finding::Broken { pass: "d", .. })));
    }
}
