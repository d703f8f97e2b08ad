//! A function with its control flow as jumps.

use std::collections::HashMap;

use super::super::ast::*;

#[derive(Default)]
pub struct Code<'a> {
    pub steps: Vec<Step<'a>>,
    pub labels: HashMap<usize, usize>,
    made_labels: usize,
}

pub enum Step<'a> {
    Do(&'a Stmt),
    Count(&'a Expr, Expr),
    Jump(usize),
    JumpUnless(Expr, usize),
}

impl<'a> Code<'a> {
    pub fn of(body: &'a Block) -> Option<Self> {
        let mut code = Self::default();
        code.block(body, None, None)?;
        code.steps.push(Step::Do(&Stmt::Return));
        let is_placed =
            |step: &Step| !matches!(step, Step::Jump(label) if !code.labels.contains_key(label));
        code.steps.iter().all(is_placed).then_some(code)
    }

    /// A label that the source cannot have.
    fn label(&mut self) -> usize {
        self.made_labels += 1;
        usize::MAX - self.made_labels
    }

    fn place(&mut self, label: usize) {
        self.labels.insert(label, self.steps.len());
    }

    fn block(&mut self, block: &'a Block, exit: Option<usize>, next: Option<usize>) -> Option<()> {
        for statement in block {
            let [first, second, after] = [(); 3].map(|()| self.label());
            match statement {
                Stmt::If(condition, then, otherwise) => {
                    self.steps.push(Step::JumpUnless(condition.clone(), second));
                    self.block(then, exit, next)?;
                    self.steps.push(Step::Jump(after));
                    self.place(second);
                    self.block(otherwise, exit, next)?;
                }
                Stmt::Loop { counter, start, end, step, tests_last, body } => {
                    let test =
                        || Step::JumpUnless(counter.clone().test(Test::Lt, end.clone()), after);
                    self.steps.push(Step::Count(counter, start.clone()));
                    self.steps.extend((!tests_last).then(test));
                    self.place(first);
                    self.block(body, Some(after), Some(second))?;
                    self.place(second);
                    self.steps.extend([
                        Step::Count(counter, counter.clone().with(Binary::Add, step.clone())),
                        test(),
                        Step::Jump(first),
                    ]);
                }
                Stmt::Switch(on, cases) => {
                    let labels: Vec<usize> = cases.iter().map(|_| self.label()).collect();
                    let differs = |value| on.clone().test(Test::Ne, Expr::constant(on.ty, value));
                    self.steps.extend(
                        (0..)
                            .zip(&labels)
                            .map(|(value, &label)| Step::JumpUnless(differs(value), label)),
                    );
                    self.steps.push(Step::Jump(*labels.last()?));
                    for (case, label) in cases.iter().zip(labels) {
                        self.place(label);
                        self.block(case, Some(after), next)?;
                    }
                }
                Stmt::Break => self.steps.push(Step::Jump(exit?)),
                Stmt::Continue => self.steps.push(Step::Jump(next?)),
                Stmt::Goto(label) => self.steps.push(Step::Jump(*label)),
                Stmt::Label(label) => self.place(*label),
                simple => self.steps.push(Step::Do(simple)),
            }
            self.place(after);
        }
        Some(())
    }
}
