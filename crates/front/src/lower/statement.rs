//! Statements. After a jump, lowering goes on in a block that nothing leads to.

use oxcl_ir::{BinaryOp, Block, Edge, Predicate, Terminator};

use super::Lowering;
use crate::ast::{ExprRef, Label, Loop, Stmt, Switch};
use crate::limits::with_stack;

impl<'a> Lowering<'_, '_, 'a> {
    pub(super) fn statement(&mut self, statement: Stmt<'a>) {
        with_stack(|| match statement {
            Stmt::Expr(expr) => self.discard(expr),
            Stmt::Declare(variable) => self.declare(variable),
            Stmt::Sequence(statements) => {
                statements.iter().for_each(|&inner| self.statement(inner))
            }
            Stmt::If(&(condition, then, otherwise)) => {
                self.if_statement(condition, then, otherwise)
            }
            Stmt::Loop(body) => self.loop_statement(body),
            Stmt::Switch(switch) => self.switch(switch),
            Stmt::Label(label) => {
                let block = self.label(label);
                self.go_on_in(block);
            }
            Stmt::Goto(label) => {
                let block = self.label(label);
                self.leave(Terminator::Jump(block.into()));
            }
            Stmt::Return(value) => self.return_statement(value),
            Stmt::Asm(asm) => self.asm(asm),
        });
    }

    fn label(&mut self, Label(index): Label) -> Block {
        *self.labels[index as usize].get_or_insert_with(|| self.builder.function.add_block())
    }

    fn go_on_in(&mut self, block: Block) {
        self.builder.jump(block, &[]);
        self.builder.block = block;
    }

    fn leave(&mut self, terminator: Terminator) {
        self.builder.terminate(terminator);
        self.builder.block = self.new_block();
    }

    pub(super) fn branch(&mut self, condition: ExprRef<'a>, yes: Block, no: Block) {
        match condition.truth() {
            Some(truth) => self.builder.jump(if truth { yes } else { no }, &[]),
            None => {
                let truth = self.test(condition);
                self.builder.branch(truth, yes, no);
            }
        }
    }

    fn if_statement(
        &mut self,
        condition: ExprRef<'a>,
        then: Stmt<'a>,
        otherwise: Option<Stmt<'a>>,
    ) {
        let (yes, no) = (self.new_block(), self.new_block());
        let join = if otherwise.is_some() { self.new_block() } else { no };
        self.branch(condition, yes, no);
        for (block, body) in [(yes, then)].into_iter().chain(otherwise.map(|body| (no, body))) {
            self.builder.block = block;
            self.statement(body);
            self.builder.jump(join, &[]);
        }
        self.builder.block = join;
    }

    fn loop_statement(
        &mut self,
        &Loop { condition, tests_first, body, step, next, exit, unroll }: &Loop<'a>,
    ) {
        let (header, exit) = (self.new_block(), self.label(exit));
        self.builder.function[header].unroll = unroll;
        self.go_on_in(header);
        if let Some(condition) = condition.filter(|_| tests_first) {
            let inside = self.new_block();
            self.branch(condition, inside, exit);
            self.builder.block = inside;
        }
        self.statement(body);
        if let Some(continued) = self.labels[next.0 as usize] {
            self.go_on_in(continued);
        }
        if let Some(step) = step {
            self.discard(step);
        }
        match condition.filter(|_| !tests_first) {
            Some(condition) => self.branch(condition, header, exit),
            None => self.builder.jump(header, &[]),
        }
        self.builder.block = exit;
    }

    fn switch(&mut self, switch: &Switch<'a>) {
        let on = self.value(switch.on);
        let ty = self.builder.ty(on);
        let (mut cases, mut edges) = (Vec::new(), Vec::<Edge>::new());
        for case in switch.cases {
            let (block, first, last) = (self.label(case.label), case.first.get(), case.last.get());
            if first == last {
                cases.push(ty.truncate(first as u64));
                edges.push(block.into());
                continue;
            }
            let distance = self.builder.binary_imm(BinaryOp::Sub, on, first as i64);
            let is_inside =
                self.builder.compare_imm(Predicate::ULe, distance, (last - first) as i64);
            let outside = self.new_block();
            self.builder.branch(is_inside, block, outside);
            self.builder.block = outside;
        }
        edges.push(self.label(switch.default).into());
        self.leave(Terminator::Switch { on, cases, edges });
        self.statement(switch.body);
        self.statement(Stmt::Label(switch.exit));
    }

    fn return_statement(&mut self, value: Option<ExprRef<'a>>) {
        let value = value.and_then(|expr| {
            match self.result {
                Some(result) => self.evaluate_into(&result, expr),
                None if expr.ty.is_void() => self.discard(expr),
                None => return Some(self.value(expr)),
            }
            None
        });
        self.leave(Terminator::Return(value));
    }
}
