//! Random statements and control flow.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::features::Feature::*;
use super::{Context, Generator};

impl Generator {
    /// A block that no `goto` enters or leaves.
    pub(super) fn region(&mut self, context: Context) -> Block {
        let outer = std::mem::take(&mut self.labels);
        let mut block = self.block(context);
        block.extend(
            std::mem::replace(&mut self.labels, outer).pending.into_iter().map(Stmt::Label),
        );
        block
    }

    fn block(&mut self, context: Context) -> Block {
        let mut block = Block::new();
        let length = if context.depth == 0 { self.budget.max(1) } else { self.rng.i32(1..4) };
        for index in 0..length {
            if index > 0 && self.budget <= 0 {
                break;
            }
            self.budget -= 1;
            if self.features.has(Gotos) && self.one_in(3) {
                let label = self.labels.pending.pop().unwrap_or_else(|| self.new_label());
                self.labels.placed.push(label);
                block.push(Stmt::Label(label));
            }
            self.statement(context, &mut block);
        }
        block
    }

    fn new_label(&mut self) -> usize {
        self.label_count += 1;
        self.label_count
    }

    fn statement(&mut self, context: Context, block: &mut Block) {
        let inner = Context { depth: context.depth + 1, ..context };
        let may_nest = context.depth < 4 && self.budget > 0;
        // A short kernel tries harder to find a feature that is a statement.
        let tries = if self.is_short { 6 } else { self.rng.u32(..2) };
        if (0..tries).any(|_| self.featured_statement(context, block)) {
            return;
        }
        match self.rng.u32(..24) {
            0..4 if may_nest => {
                let condition = self.condition_in(context);
                let then = self.block(inner);
                let otherwise = if self.one_in(2) { self.block(inner) } else { vec![] };
                block.push(Stmt::If(condition, then, otherwise));
            }
            4..7 if may_nest && self.scope.counters.len() < 3 => {
                block.push(self.counted_loop(inner))
            }
            7 if may_nest => {
                let is_uniform = context.is_convergent || self.one_in(4);
                let on = self.expr(Ty::UInt, 1, is_uniform).below(5);
                let case = |_| {
                    let mut case = self.block(Context { may_break: true, ..inner });
                    case.extend((!self.one_in(3)).then_some(Stmt::Break));
                    case
                };
                block.push(Stmt::Switch(on, (0..3).map(case).collect()));
            }
            8..11 => block.extend(self.jump(context)),
            11 => block.extend(self.call(context)),
            12..16 if context.is_convergent && self.features.has(Barriers) => {
                self.exchange(inner, block)
            }
            16 if context.is_convergent => {
                let variable = self.pick(&self.scope.uniform.clone());
                let value = self.expr(Ty::UInt, 2, true);
                block.push(self.set(variable, value));
            }
            17..19 if context.is_convergent => block.extend(self.divergent(inner)),
            19 if may_nest && self.scope.counters.is_empty() => block.push(self.walk()),
            20 if may_nest && !context.is_convergent && self.scope.counters.len() < 2 => {
                block.push(self.search(inner))
            }
            _ => block.push(self.simple()),
        }
    }

    /// Says whether the feature that it drew has one that may stand here.
    fn featured_statement(&mut self, context: Context, block: &mut Block) -> bool {
        let (inner, loops) =
            (Context { depth: context.depth + 1, ..context }, self.scope.counters.len());
        match self.features.any(&mut self.rng) {
            Barriers if context.is_convergent => self.exchange(inner, block),
            SubGroups if context.is_convergent => self.collective(false, block),
            GroupFunctions if context.is_convergent => self.collective(true, block),
            // A function that is called once is always inlined.
            Helpers => {
                return (0..2).all(|_| self.call(context).map(|call| block.push(call)).is_some());
            }
            Gotos if loops == 0 && self.one_in(2) => self.jump_into_loop(inner, block),
            Gotos => block.extend(self.jump(context)),
            Aggregates if self.one_in(2) => block.extend(self.array_statement()),
            Pointers => self.pointer_statement(block),
            Atomics => self.atomic_statement(block),
            Histogram => block.push(self.count_in_bin()),
            LoneStores => block.push(self.lone_store()),
            LongRows if loops == 0 => self.along_row(block),
            Fields => self.fields(block),
            Stencil => self.stencil(block),
            Edges => block.push(self.edge(context)),
            Columns if loops == 0 => self.column(block),
            Transposes => block.push(self.transpose()),
            Walks if loops == 0 => block.push(self.walk()),
            Searches if loops == 0 && !context.is_convergent => block.push(self.search(inner)),
            GridStride if loops == 0 => block.push(self.grid_stride()),
            Accumulators if self.one_in(2) => self.hash_rounds(block),
            Accumulators
                if loops == 0 && !self.variables.iter().any(|it| it.name.starts_with("sum")) =>
            {
                self.accumulators(block)
            }
            Images if self.one_in(2) => {
                block.push(Stmt::Paint(self.gid(), self.expr(Ty::UInt, 2, false)))
            }
            Overlap | OwnLocal => {
                let place = self.own_place();
                let value = self.expr(place.ty, 2, false);
                block.push(Stmt::Assign(place, value));
            }
            _ => {
                let Some(value) = self.featured_value(1, false) else { return false };
                block.push(self.keep(value));
            }
        }
        true
    }

    pub(super) fn count_to(&self, counter: usize, end: Expr, body: Block) -> Stmt {
        let counter = self.read(counter);
        let [start, step] = [0, 1].map(|value| Expr::constant(counter.ty, value));
        Stmt::Loop { end: end.to(counter.ty), counter, start, step, tests_last: false, body }
    }

    /// Code inside convergent code, which every work-item leaves at its end.
    pub(super) fn divergent(&mut self, context: Context) -> Block {
        self.region(Context { depth: context.depth.max(1), ..Context::default() })
    }

    fn condition_in(&mut self, context: Context) -> Expr {
        let is_uniform = context.is_convergent || self.one_in(4);
        self.condition(2, is_uniform)
    }

    fn counted_loop(&mut self, context: Context) -> Stmt {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt, Ty::ULong, Ty::UChar]);
        let counter = self.scalar("i", ty);
        let is_uniform = context.is_convergent || self.one_in(2);
        let (start, end, step) = match self.rng.u32(..6) {
            0 => (Expr::constant(ty, 0), Expr::constant(ty, self.rng.i128(1..6)), 1),
            1 if !is_uniform && ty != Ty::UChar => {
                let step = self.room.group_items;
                (
                    self.read(self.scope.ids[1]),
                    Expr::constant(ty, self.rng.i128(1..=3 * step as i128)),
                    step,
                )
            }
            2 => (
                self.expr(ty, 1, is_uniform).below(4),
                self.expr(ty, 1, is_uniform).below(8),
                self.rng.usize(1..3),
            ),
            _ => {
                (Expr::constant(ty, 0), self.expr(ty, 1, is_uniform).below(self.rng.usize(3..7)), 1)
            }
        };
        self.scope.counters.push((counter, context.is_convergent));
        let body = self.block(Context { may_break: true, may_continue: true, ..context });
        self.scope.counters.pop();
        Stmt::Loop {
            counter: self.read(counter),
            start: start.to(ty),
            end: end.to(ty),
            step: Expr::constant(ty, step as i128),
            tests_last: self.one_in(4),
            body,
        }
    }

    /// A cycle with two ways in.
    fn jump_into_loop(&mut self, context: Context, block: &mut Block) {
        let (label, condition) = (self.new_label(), self.condition_in(context));
        let mut entered = self.counted_loop(context);
        if let Stmt::Loop { body, .. } = &mut entered {
            body.extend([Stmt::Label(label), self.simple()]);
        }
        block.extend([Stmt::If(condition, vec![Stmt::Goto(label)], vec![]), entered]);
    }

    /// A loop that most work-items soon leave, and a few stay in for long.
    fn search(&mut self, context: Context) -> Stmt {
        let counter = self.scalar("i", Ty::Int);
        self.scope.counters.push((counter, false));
        let probe = self
            .read(self.scope.ids[0])
            .by(ExactMul, 3)
            .with(ExactAdd, self.read(counter))
            .at(Memory::Words);
        let is_found = probe
            .by(Shr, 4)
            .below(self.rng.usize(3..9))
            .test(Test::Eq, Expr::constant(Ty::UInt, 0));
        let mut body = self.block(Context { may_break: true, may_continue: true, ..context });
        body.push(Stmt::If(is_found, vec![self.simple(), Stmt::Break], vec![]));
        self.scope.counters.pop();
        let [start, end, step] = [0, 28, 1].map(|bound| Expr::constant(Ty::Int, bound));
        Stmt::Loop {
            counter: self.read(counter),
            start,
            end,
            step,
            tests_last: self.one_in(4),
            body,
        }
    }

    /// A short loop that sums products along rows, often straight into memory.
    fn walk(&mut self) -> Stmt {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt, Ty::ULong]);
        let (counter, is_uniform) = (self.scalar("i", ty), !self.one_in(3));
        let start = self.expr(Ty::UInt, 0, is_uniform).below(3).to(ty);
        let is_running = self.one_in(3);
        let place = if self.one_in(2) { self.own_place() } else { self.private_place(0) };
        let is_in_place = is_running && ty == Ty::ULong;
        let end = self.expr(Ty::UInt, 0, is_uniform).below(if is_running { 4 } else { 16 });
        let end = if is_in_place { end.by(Or, 1).by(Add, 1) } else { end }.to(ty);
        self.scope.counters.push((counter, false));
        let [a, b] = [(); 2].map(|()| {
            match self.features.has(Overlap) && self.one_in(2) {
                true => self.view(false),
                false => self.affine_index().at(self.input()),
            }
            .to(place.ty)
        });
        self.scope.counters.pop();
        let (place, before) = match is_running {
            true => {
                // Each trip reads what the last one stored, or else updates an element of its own.
                let first =
                    self.read(self.scope.ids[0]).by(ExactMul, 4).with(ExactAdd, self.read(counter));
                let next = if is_in_place { first.clone() } else { first.clone().by(ExactAdd, 1) };
                (next.at(Memory::Quads), first.at(Memory::Quads))
            }
            false => (place.clone(), place),
        };
        let body = vec![Stmt::Assign(place, before.with(Add, a.with(Mul, b)))];
        Stmt::Loop {
            counter: self.read(counter),
            start,
            end,
            step: Expr::constant(ty, 1),
            tests_last: self.one_in(4),
            body,
        }
    }

    fn jump(&mut self, context: Context) -> Option<Stmt> {
        let mut condition = self.condition_in(context);
        let mut body = if self.one_in(2) { vec![self.simple()] } else { vec![] };
        let choice = self.rng.u32(..if self.features.has(Gotos) { 12 } else { 6 });
        let jump = match choice {
            0..3 if context.may_break => Stmt::Break,
            0..5 if context.may_continue => Stmt::Continue,
            5 if context.may_return => {
                // Most work-items should get to report.
                condition = condition.test(Test::Both, self.condition_in(context));
                Stmt::Return
            }
            6..9 if !self.labels.placed.is_empty() => {
                let fuel = self.scope.fuel[usize::from(context.is_convergent)];
                condition = condition
                    .test(Test::Both, self.read(fuel).test(Test::Lt, Expr::constant(Ty::Int, 4)));
                body.push(self.set(fuel, self.read(fuel).by(ExactAdd, 1)));
                Stmt::Goto(self.pick(&self.labels.placed.clone()))
            }
            6.. => {
                let label = self.new_label();
                self.labels.pending.push(label);
                Stmt::Goto(label)
            }
            _ => return body.pop(),
        };
        body.push(jump);
        Some(Stmt::If(condition, body, vec![]))
    }

    fn call(&mut self, context: Context) -> Option<Stmt> {
        let callable = (0..self.helpers.len())
            .filter(|&helper| context.is_convergent || !self.helpers[helper]);
        let helper = self.rng.choice(callable.collect::<Vec<_>>())?;
        let (record, pointed) =
            (self.place_in(Shape::Record)?, self.place_in(Shape::Scalar(Ty::UInt))?);
        Some(Stmt::Call {
            helper,
            result: self.private_place(0),
            value: self.expr(Ty::UInt, 1, false),
            record,
            pointed,
        })
    }

    /// A statement with no control flow.
    pub(super) fn simple(&mut self) -> Stmt {
        let special = match self.rng.u32(..16) {
            0 => self
                .place_in(Shape::Record)
                .zip(self.place_in(Shape::Record))
                .map(|(to, from)| Stmt::CopyRecord(to, from)),
            1..4 => self.vector_statement(),
            4 => Some(self.shared_atomic()),
            _ => None,
        };
        special.unwrap_or_else(|| {
            let place = if self.one_in(4) { self.own_place() } else { self.private_place(1) };
            let (depth, is_uniform) = (self.rng.u32(1..4), self.one_in(5));
            let value = self.expr(place.ty, depth, is_uniform);
            Stmt::Assign(place.clone(), if self.one_in(2) { place.with(Add, value) } else { value })
        })
    }

    /// A change to an element of an array, at an index that is known only at run time.
    fn array_statement(&mut self) -> Option<Stmt> {
        let &array = self.scope.varying.iter().find(|&&id| self.variables[id].length.is_some())?;
        let place = self.part_of(array, 1);
        Some(Stmt::Assign(place.clone(), place.with(Add, self.id())))
    }

    fn vector_statement(&mut self) -> Option<Stmt> {
        let (vector, ty, lanes) =
            self.scope.varying.iter().find_map(|&id| match self.variables[id].shape {
                Shape::Vector(ty, lanes) => Some((id, ty, lanes)),
                _ => None,
            })?;
        let input = [Memory::Words, Memory::Bytes, Memory::Reals]
            .into_iter()
            .find(|memory| memory.ty() == ty);
        Some(match (self.rng.u32(..4), input) {
            (0, Some(memory)) => Stmt::VectorAccess {
                vector,
                first: self.affine_index().at(memory),
                is_store: false,
                is_cast: false,
            },
            (1, Some(Memory::Bytes)) if lanes <= 4 => {
                let first = self.read(self.scope.ids[0]).by(ExactMul, 4).at(Memory::Quads);
                Stmt::VectorAccess { vector, first, is_store: true, is_cast: false }
            }
            _ => {
                let ops: &[Binary] = if ty.is_float() {
                    &[Add, Sub, Mul]
                } else {
                    &[Add, Sub, Mul, Xor, Max, AddSat]
                };
                let swizzle = (0..lanes).map(|_| self.rng.usize(..lanes)).collect();
                Stmt::Lanewise {
                    vector,
                    swizzle,
                    ops: [self.pick(ops), self.pick(ops)],
                    scalar: self.expr(ty, 1, false),
                }
            }
        })
    }
}
