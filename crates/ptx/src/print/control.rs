//! Blocks, and the edges between them.
//!
//! An edge sets a register for each parameter of its target. A loop's header copies those at its start, so they are
//! dead everywhere but on the edges, and may be set in any order and in front of a branch.

use oxcl_ir::*;
use smallvec::smallvec;

use super::code::{Class, Operand};
use super::function::Printer;
use crate::Unsupported;

/// A switch tests this many cases in a row, and halves longer lists.
const MOST_TESTS_IN_A_ROW: usize = 3;

fn label(block: Block) -> String {
    format!("$L{}", block.index())
}

impl Printer<'_> {
    pub fn blocks(&mut self) -> Result<(), Unsupported> {
        let (function, order) = (self.function, &self.analyses.cfg().order);
        for &param in order[1..].iter().flat_map(|&block| &function[block].params) {
            self.incoming[param] = Some(self.code.register(Class::of(function.ty(param))));
        }
        for (position, &block) in order.iter().enumerate() {
            if position > 0 {
                self.start(block);
            }
            function[block].insts.iter().try_for_each(|&inst| self.instruction(inst))?;
            let next = order.get(position + 1).copied();
            match &function[block].terminator {
                Terminator::Jump(edge) => self.jump(edge, next),
                Terminator::Branch(condition, edges) => self.branch(block, *condition, edges, next),
                Terminator::Switch { on, cases, edges } => self.switch(*on, cases, edges),
                &Terminator::Return(result) => self.leave(result),
                Terminator::Unreachable => self.leave(None),
            }
        }
        Ok(())
    }

    fn start(&mut self, block: Block) {
        let is_header = self.analyses.loops().headed_by(block).is_some();
        self.code.loop_depth = self.analyses.loops().around(block).count() as u32;
        self.code.label(&label(block), if is_header { " // loop" } else { "" });
        if is_header && matches!(self.function[block].unroll, Some(Unroll::Times(0 | 1))) {
            self.code.text("\t.pragma \"nounroll\";", []);
        }
        for &param in &self.function[block].params {
            let Some(mut register) = self.incoming[param].clone() else { continue };
            if is_header {
                register = self.code.copy(Class::of(self.ty(param)), register);
            }
            self.set(param, smallvec![register]);
        }
    }

    fn pass(&mut self, edge: &Edge) {
        for (&param, &arg) in self.function[edge.to].params.iter().zip(&edge.args) {
            let value = self.operand(arg);
            self.incoming[param]
                .clone()
                .into_iter()
                .for_each(|it| self.code.assign(it, value.clone()));
        }
    }

    fn jump(&mut self, edge: &Edge, next: Option<Block>) {
        self.pass(edge);
        if next != Some(edge.to) {
            self.code.jump(&label(edge.to));
        }
    }

    fn new_label(&mut self) -> String {
        self.unique_names += 1;
        format!("$X{}", self.unique_names)
    }

    fn branch(&mut self, block: Block, condition: Value, edges: &[Edge; 2], next: Option<Block>) {
        let cfg = self.analyses.cfg();
        let goes_back = |edge: &Edge| cfg.dominates(edge.to, block);
        let takes_first =
            goes_back(&edges[0]) || !goes_back(&edges[1]) && next != Some(edges[0].to);
        let (taken, other) = (&edges[usize::from(!takes_first)], &edges[usize::from(takes_first)]);
        let condition = self.operand(condition);
        self.pass(taken);
        // The assembler would keep the copies of a loop's exit in a block of their own.
        if goes_back(taken) && taken.to != other.to {
            self.pass(other);
            self.code.jump_if(condition, takes_first, &label(taken.to));
            return self.jump(&other.to.into(), next);
        }
        self.code.jump_if(condition, takes_first, &label(taken.to));
        self.jump(other, next);
    }

    fn switch(&mut self, on: Value, cases: &[u64], edges: &[Edge]) {
        let target =
            |edge: &Edge| if edge.args.is_empty() { label(edge.to) } else { self.new_label() };
        let targets: Vec<String> = edges.iter().map(target).collect();
        let ty = self.ty(on);
        let mut sorted: Vec<(i64, &str)> = cases
            .iter()
            .zip(&targets)
            .map(|(&bits, target)| (ty.sign_extend(bits), target.as_str()))
            .collect();
        sorted.sort_by_key(|case| case.0);
        sorted.dedup_by_key(|case| case.0);
        let on = self.extended(on, true);
        self.search(&on, ty.bits().max(32), &sorted, &targets[cases.len()]);
        for (edge, target) in edges.iter().zip(&targets).filter(|it| !it.0.args.is_empty()) {
            self.code.label(target, "");
            self.jump(edge, None);
        }
    }

    fn search(&mut self, on: &Operand, bits: u32, cases: &[(i64, &str)], default: &str) {
        let test = |this: &mut Self, relation: &str, case: i64, target: &str| {
            let operands = [on.clone(), Operand::Integer(case)];
            let holds = this.code.compute(
                Class::Predicate,
                format_args!("setp.{relation}.s{bits}"),
                operands,
            );
            this.code.jump_if(holds, true, target);
        };
        if cases.len() <= MOST_TESTS_IN_A_ROW {
            cases.iter().for_each(|&(case, target)| test(self, "eq", case, target));
            return self.code.jump(default);
        }
        let ((low, high), upper) = (cases.split_at(cases.len() / 2), self.new_label());
        test(self, "gt", low[low.len() - 1].0, &upper);
        self.search(on, bits, low, default);
        self.code.label(&upper, "");
        self.search(on, bits, high, default);
    }
}
