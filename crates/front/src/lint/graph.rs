//! A function's control flow, as blocks of the steps that the warnings look at.
//!
//! Constant conditions are followed, so code that they switch off is not reached.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::arith::{BinaryOp, UnaryOp};
use crate::ast::*;
use crate::limits::with_stack;
use crate::source::Loc;

pub type BlockId = usize;

pub const ENTRY: BlockId = 0;
pub const EXIT: BlockId = 1;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Declare(&'a Variable<'a>),
    /// Of a variable, or of any part of it.
    Read(&'a Variable<'a>, Loc),
    /// With the new value, unless only a part is written or the variable's address is taken.
    Write(&'a Variable<'a>, Option<ExprRef<'a>>),
    /// Any expression that is computed, or that names memory which is read or written.
    Evaluate(ExprRef<'a>),
    /// An expression statement, after the steps of its expression.
    Discard(ExprRef<'a>),
    Return(ExprRef<'a>),
}

#[derive(Default)]
pub struct Block<'a> {
    pub steps: Vec<Step<'a>>,
    /// What chooses among the successors. With two, the first is for true.
    pub condition: Option<ExprRef<'a>>,
    pub is_switch: bool,
    pub successors: SmallVec<[BlockId; 2]>,
    /// Only those that can be reached.
    pub predecessors: SmallVec<[BlockId; 2]>,
}

pub struct Graph<'a> {
    pub function: &'a Function<'a>,
    pub body: &'a Body<'a>,
    pub blocks: Vec<Block<'a>>,
    /// The blocks that can be reached, in reverse postorder.
    pub order: Vec<BlockId>,
    pub closing_brace: Loc,
    pub reaches_closing_brace: bool,
}

impl<'a> Graph<'a> {
    /// Nothing for a declaration, or for a body with errors.
    pub fn of(function: &'a Function<'a>) -> Option<Self> {
        let body = function.body.get()?;
        let closing_brace = body.end?;
        // The blocks of the labels follow the exit.
        let blocks = (0..=EXIT + body.labels as usize).map(|_| Block::default()).collect();
        let mut builder = Builder { blocks, current: ENTRY };
        builder.statement(Stmt::Sequence(body.statements));
        let last = builder.current;
        builder.jump(EXIT);
        let mut blocks = builder.blocks;
        let order = reverse_postorder(ENTRY, blocks.len(), |block| &blocks[block].successors);
        for &block in &order {
            for successor in blocks[block].successors.clone() {
                blocks[successor].predecessors.push(block);
            }
        }
        let reaches_closing_brace = order.contains(&last);
        Some(Self { function, body, blocks, order, closing_brace, reaches_closing_brace })
    }

    /// The expressions that can be evaluated.
    pub fn expressions(&self) -> impl Iterator<Item = ExprRef<'a>> {
        let steps = self.order.iter().flat_map(|&block| &self.blocks[block].steps);
        steps.filter_map(|&step| if let Step::Evaluate(expr) = step { Some(expr) } else { None })
    }

    /// The blocks that control can enter after leaving one of `sources`, going on only through those
    /// that `passes` accepts.
    pub fn after(
        &self,
        sources: impl IntoIterator<Item = BlockId>,
        passes: impl Fn(BlockId) -> bool,
    ) -> FxHashSet<BlockId> {
        let (mut entered, mut pending) = (FxHashSet::default(), Vec::from_iter(sources));
        while let Some(block) = pending.pop() {
            let successors = self.blocks[block].successors.iter().copied();
            pending.extend(successors.filter(|&next| entered.insert(next) && passes(next)));
        }
        entered
    }

    /// For each block that can reach the exit, the first that all its paths there go through.
    ///
    /// By the method of Cooper, Harvey and Kennedy.
    pub fn postdominators(&self) -> Vec<Option<BlockId>> {
        let count = self.blocks.len();
        let order = reverse_postorder(EXIT, count, |block| &self.blocks[block].predecessors);
        let (mut rank, mut parents) = (vec![0; count], vec![None; count]);
        order.iter().enumerate().for_each(|(position, &block)| rank[block] = position);
        parents[EXIT] = Some(EXIT);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &order[1..] {
                let common = |mut a: BlockId, mut b: BlockId| {
                    while a != b {
                        let deeper = if rank[a] > rank[b] { &mut a } else { &mut b };
                        *deeper = parents[*deeper].unwrap_or(EXIT);
                    }
                    a
                };
                let successors = self.blocks[block].successors.iter().copied();
                let parent = successors.filter(|&next| parents[next].is_some()).reduce(common);
                has_changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
        }
        parents
    }
}

fn reverse_postorder<'g>(
    start: BlockId,
    count: usize,
    edges: impl Fn(BlockId) -> &'g [BlockId],
) -> Vec<BlockId> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; count]);
    let mut path = vec![(start, edges(start).iter())];
    is_seen[start] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.rfind(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
            Some(&next) => path.push((next, edges(next).iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The array and the index of `array[index]`, where the array is more than a pointer.
pub fn as_element<'a>(expr: ExprRef<'a>) -> Option<(ExprRef<'a>, ExprRef<'a>)> {
    let ExprKind::Deref(address) = expr.kind else { return None };
    let ExprKind::Offset(start, index, 0..) = address.kind else { return None };
    let ExprKind::AddressOf(array) = start.kind else { return None };
    let is_decayed = array.ty.element().is_some_and(|element| element.matches(expr.ty));
    is_decayed.then_some((array, index))
}

struct Builder<'a> {
    blocks: Vec<Block<'a>>,
    current: BlockId,
}

fn block_of(Label(index): Label) -> BlockId {
    EXIT + 1 + index as usize
}

impl<'a> Builder<'a> {
    fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    fn step(&mut self, step: Step<'a>) {
        self.blocks[self.current].steps.push(step);
    }

    /// What follows goes into a block that nothing leads to.
    fn leave(&mut self, successors: impl IntoIterator<Item = BlockId>) {
        self.blocks[self.current].successors.extend(successors);
        self.current = self.new_block();
    }

    fn jump(&mut self, to: BlockId) {
        self.blocks[self.current].successors.push(to);
        self.current = to;
    }

    fn branch(&mut self, condition: ExprRef<'a>, yes: BlockId, no: BlockId) {
        with_stack(|| match (condition.truth(), condition.kind) {
            (Some(truth), _) => self.leave([if truth { yes } else { no }]),
            (_, ExprKind::Binary(op, first, second)) if op.is_logical() => {
                let middle = self.new_block();
                match op {
                    BinaryOp::LogicalAnd => self.branch(first, middle, no),
                    _ => self.branch(first, yes, middle),
                }
                self.current = middle;
                self.branch(second, yes, no);
            }
            (_, ExprKind::Unary(UnaryOp::Not, inner)) if matches!(inner.kind, ExprKind::Binary(op, ..) if op.is_logical()) => {
                self.branch(inner, no, yes)
            }
            _ => {
                self.value(condition);
                self.blocks[self.current].condition = Some(condition);
                self.leave([yes, no]);
            }
        })
    }

    fn choose(&mut self, condition: ExprRef<'a>, mut arm: impl FnMut(&mut Self, bool)) {
        let [yes, no, join] = [(); 3].map(|()| self.new_block());
        self.branch(condition, yes, no);
        for (block, holds) in [(yes, true), (no, false)] {
            self.current = block;
            arm(self, holds);
            self.jump(join);
        }
    }

    fn statement(&mut self, statement: Stmt<'a>) {
        with_stack(|| match statement {
            Stmt::Expr(expr) => {
                self.discard(expr);
                self.step(Step::Discard(expr));
            }
            Stmt::Declare(variable) => {
                self.step(Step::Declare(variable));
                self.initialize(variable);
            }
            Stmt::Sequence(statements) => {
                statements.iter().for_each(|&inner| self.statement(inner))
            }
            Stmt::If(&(condition, then, otherwise)) => self.choose(condition, |this, holds| {
                this.statement(if holds { then } else { otherwise.unwrap_or(Stmt::EMPTY) })
            }),
            Stmt::Loop(body) => self.loop_statement(body),
            Stmt::Switch(switch) => self.switch(switch),
            Stmt::Label(label) => self.jump(block_of(label)),
            Stmt::Goto(label) => self.leave([block_of(label)]),
            Stmt::Return(value) => {
                if let Some(value) = value {
                    self.value(value);
                    self.step(Step::Return(value));
                }
                self.leave([EXIT]);
            }
            Stmt::Asm(asm) => {
                asm.inputs.iter().for_each(|input| self.value(input));
                asm.outputs.iter().for_each(|&(output, _)| self.expose(output));
            }
        })
    }

    fn loop_statement(
        &mut self,
        &Loop { condition, tests_first, body, step, next, exit, .. }: &Loop<'a>,
    ) {
        let (test, inside) = (self.new_block(), self.new_block());
        self.leave([if tests_first { test } else { inside }]);
        self.current = inside;
        self.statement(body);
        self.jump(block_of(next));
        step.into_iter().for_each(|step| self.statement(Stmt::Expr(step)));
        self.jump(test);
        match condition {
            Some(condition) => self.branch(condition, inside, block_of(exit)),
            None => self.leave([inside]),
        }
        self.current = block_of(exit);
    }

    fn switch(&mut self, &Switch { on, cases, default, exit, body }: &Switch<'a>) {
        self.value(on);
        if let Some(known) = on.as_scalar() {
            let taken = cases
                .iter()
                .find(|case| (case.first.get()..=case.last.get()).contains(&known.get()));
            self.leave([block_of(taken.map_or(default, |case| case.label))]);
        } else {
            let block = &mut self.blocks[self.current];
            (block.condition, block.is_switch) = (Some(on), true);
            self.leave(cases.iter().map(|case| case.label).chain([default]).map(block_of));
        }
        self.statement(body);
        self.jump(block_of(exit));
    }

    fn initialize(&mut self, variable: &'a Variable<'a>) {
        let Some(Initializer { parts }) = variable.initializer.get() else { return };
        parts.iter().for_each(|part| self.value(part.value));
        let value = parts.first().filter(|_| !variable.ty.get().is_aggregate());
        self.step(Step::Write(variable, value.map(|part| part.value)));
    }

    /// Evaluates what an object's address needs. Returns the variable that the object is in.
    fn locate(&mut self, object: ExprRef<'a>) -> Option<&'a Variable<'a>> {
        with_stack(|| match (object.kind, as_element(object)) {
            (_, Some((array, index))) => {
                self.value(index);
                self.access(array)
            }
            (ExprKind::Variable(variable), _) => Some(variable),
            (ExprKind::CompoundLiteral(variable), _) => {
                self.initialize(variable);
                Some(variable)
            }
            (ExprKind::Member(whole, _) | ExprKind::Swizzle(whole, _), _) => self.access(whole),
            (ExprKind::Lane(vector, index), _) => {
                self.value(index);
                self.access(vector)
            }
            (ExprKind::Deref(pointer), _) => {
                self.value(pointer);
                None
            }
            _ => {
                self.value(object);
                None
            }
        })
    }

    /// The same for an object that must exist, unlike one whose address only marks an end.
    fn access(&mut self, object: ExprRef<'a>) -> Option<&'a Variable<'a>> {
        let variable = self.locate(object);
        self.step(Step::Evaluate(object));
        variable
    }

    /// Anything may be written to the object from here on.
    fn expose(&mut self, object: ExprRef<'a>) {
        if let Some(variable) = self.locate(object) {
            self.step(Step::Write(variable, None));
        }
    }

    fn assign(&mut self, target: ExprRef<'a>, value: ExprRef<'a>, reads: bool) {
        self.value(value);
        let Some(variable) = self.access(target) else { return };
        if reads {
            self.step(Step::Read(variable, target.loc));
        }
        let is_whole = matches!(target.kind, ExprKind::Variable(_));
        self.step(Step::Write(variable, is_whole.then_some(value)));
    }

    fn discard(&mut self, expr: ExprRef<'a>) {
        if expr.is_lvalue() { _ = self.locate(expr) } else { self.value(expr) }
    }

    fn value(&mut self, expr: ExprRef<'a>) {
        use ExprKind::*;
        let is_scalar = |operand: ExprRef| operand.ty.as_vector().is_none();
        with_stack(|| {
            match expr.kind {
                Scalar(_) | Null | Function(_) | Current | Variadics => return,
                Variable(_) | CompoundLiteral(_) | Deref(_) | Member(..) | Swizzle(..)
                | Lane(..) => {
                    if let Some(variable) = self.access(expr) {
                        self.step(Step::Read(variable, expr.loc));
                    }
                    return;
                }
                AddressOf(object) => self.expose(object),
                Convert(inner) if expr.ty.is_void() => self.discard(inner),
                Convert(inner) | Reinterpret(inner) | Unary(_, inner) => self.value(inner),
                Binary(op, ..) if op.is_logical() && is_scalar(expr) => {
                    self.choose(expr, |_, _| {})
                }
                Binary(_, a, b)
                | Contractible(_, a, b)
                | Offset(a, b, _)
                | Distance(a, b, _)
                | Shuffle(&([a, b], _)) => [a, b].into_iter().for_each(|part| self.value(part)),
                Conditional(&[condition, yes, no]) if is_scalar(condition) => {
                    self.choose(condition, |this, holds| this.value(if holds { yes } else { no }))
                }
                Conditional(parts) => parts.iter().for_each(|part| self.value(part)),
                Vector(parts) => parts.iter().for_each(|part| self.value(part)),
                Closure(captures) => captures.parts.iter().for_each(|part| self.value(part.value)),
                Comma(first, second) => {
                    self.discard(first);
                    self.value(second);
                }
                Assign(target, value) => self.assign(target, value, false),
                Update { target, value, .. } => self.assign(target, value, true),
                Call(call) => self.call(call),
                Statements(&(statements, last)) => {
                    self.statement(Stmt::Sequence(statements));
                    last.into_iter().for_each(|last| self.value(last));
                }
            }
            self.step(Step::Evaluate(expr));
        })
    }

    fn call(&mut self, &Call { callee, args }: &Call<'a>) {
        args.iter().for_each(|arg| self.value(arg));
        match callee {
            Callee::Pointer(value, _) | Callee::Block(value, _) => self.value(value),
            Callee::Primitive(Primitive::Unreachable) => self.leave([]),
            _ => {}
        }
    }
}
