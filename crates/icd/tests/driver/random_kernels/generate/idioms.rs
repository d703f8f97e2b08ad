//! The shapes of real kernels that particular transformations look for.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::Generator;

impl Generator {
    /// One work-item of each group, or of the range, stores beside what the others own.
    pub(super) fn lone_store(&mut self) -> Stmt {
        let id = match self.features.is_blind() || self.one_in(4) {
            true => self.gid(),
            false => Expr::query(Query::LocalId, 0),
        };
        let (which, test) = (self.pick(&[0, 0, 1, 7]), self.pick(&[Test::Eq, Test::Eq, Test::Le]));
        let memory = self.pick(&[Memory::Octets, Memory::Halves, Memory::Planes]);
        let input = self.pick(&[Memory::Words, Memory::Words, Memory::Wides, Memory::Shorts]);
        let is_chosen = id.test(test, Expr::constant(Ty::Int, which));
        if self.one_in(3) {
            // The others store something else, to the same place or not.
            let other = self.pick(&[memory, memory, Memory::Planes]);
            let [then, otherwise] = [memory, other].map(|memory| {
                vec![Stmt::Assign(self.gid().at(memory), self.expr(memory.ty(), 0, false))]
            });
            return Stmt::If(is_chosen, then, otherwise);
        }
        let value = self.gid().at(input).by(self.pick(&[Mul, Add, Shr]), 3).to(memory.ty());
        Stmt::If(is_chosen, vec![Stmt::Assign(self.gid().at(memory), value)], vec![])
    }

    /// Loads or stores of neighbouring fields, at times with something between them.
    pub(super) fn fields(&mut self, block: &mut Block) {
        let (memory, length, start) = match self.rng.u32(..6) {
            0 => (Memory::Quads, 4, self.gid().by(ExactMul, 4)),
            1 => (Memory::Triples, 3, self.gid().by(ExactMul, 3)),
            2 => {
                let memory = self.pick(&[Memory::Words, Memory::Wides, Memory::Shorts]);
                let record = self.gid().at(Memory::Bytes).to(Ty::Int);
                (memory, 8, record.by(ExactMul, self.pick(&[2, 4, 8, 9])))
            }
            _ => (Memory::Rows, self.room.row, self.gid().by(ExactMul, self.room.row)),
        };
        let mut fields: Vec<usize> = (0..length.min(self.pick(&[2, 4, 5, 8]))).collect();
        if self.one_in(3) {
            self.rng.shuffle(&mut fields);
        }
        let is_store = !memory.is_input() && !self.one_in(3);
        for field in fields {
            let place = start.clone().by(ExactAdd, field).at(memory);
            block.push(match is_store {
                true => Stmt::Assign(place, self.expr(memory.ty(), 0, false)),
                false => self.keep(place),
            });
            match self.rng.u32(..16) {
                0 => block.push(self.simple()),
                1 => block.push(self.shared_atomic()),
                _ => {}
            }
        }
    }

    /// A loop whose iterations could run side by side, unless one needs what the one before it stored.
    pub(super) fn along_row(&mut self, block: &mut Block) {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt]);
        let (counter, total) = (self.scalar("i", ty), self.scalar("total", Ty::UInt));
        let (i, input) = (
            self.read(counter).to(Ty::Int),
            self.pick(&[Memory::Words, Memory::Bytes, Memory::Shorts]),
        );
        let own = self.gid().by(ExactMul, self.room.row).with(ExactAdd, i.clone());
        let [from, to] =
            [(); 2].map(|()| own.clone().by(ExactAdd, self.rng.usize(..2)).at(Memory::Rows));
        let term = self.gid().with(ExactAdd, i.clone()).at(input).to(to.ty);
        let [first, second, fold] =
            [(); 3].map(|()| self.pick(&[Add, Sub, Mul, And, Or, Xor, Min, Max]));
        let value = from.with(first, term.clone()).with(second, i.to(to.ty));
        let mut step = self.set(total, self.read(total).with(fold, term.clone().to(Ty::UInt)));
        if self.one_in(2) {
            let is_wanted = term.to(Ty::Int).test(Test::Gt, self.read(counter).to(Ty::Int));
            step = Stmt::If(is_wanted, vec![step], vec![]);
        }
        let body = vec![Stmt::Assign(to, value), step];
        let end =
            Expr::new(Ty::UInt, Kind::Argument, []).below(self.room.row).by(Max, self.room.row / 2);
        block.push(self.count_to(counter, end, body));
        block.push(self.keep(self.read(total)));
    }

    /// Loads of neighbours, each behind a test for the edge, or of a patch with its halo.
    pub(super) fn stencil(&mut self, block: &mut Block) {
        let memory = self.pick(&[Memory::Words, Memory::Reals, Memory::Bytes]);
        if self.one_in(2) {
            let patch = self.patch_index().at(memory);
            return block.push(self.keep(patch));
        }
        for distance in [1, 2, 17] {
            let is_inside = self.id().test(Test::Ge, Expr::constant(Ty::Int, distance as i128));
            let neighbour = self.gid().by(ExactSub, distance).at(memory);
            block.push(Stmt::If(is_inside, vec![self.keep(neighbour)], vec![]));
        }
    }

    /// A product of two matrices, or a copy into the transpose.
    pub(super) fn transpose(&mut self) -> Stmt {
        let [x, y] = [2, 3].map(|id| self.read(self.scope.ids[id]));
        let element = |row: &Expr, column: &Expr| {
            row.clone().by(ExactMul, 40).with(ExactAdd, column.clone()).at(Memory::Words)
        };
        let place = self.permuted_place();
        match self.rng.u32(..3) {
            0 => Stmt::Assign(place, element(&y, &x)),
            1 => Stmt::Assign(place, element(&x, &y)),
            _ => {
                let counter = self.scalar("i", Ty::Int);
                let k = self.read(counter);
                let product = self.keep(element(&y, &k).with(Mul, element(&k, &x)));
                let end = Expr::new(Ty::UInt, Kind::Argument, []).below(8);
                self.count_to(counter, end, vec![product])
            }
        }
    }

    pub(super) fn grid_stride(&mut self) -> Stmt {
        let ty = self.pick(&[Ty::Int, Ty::UInt, Ty::ULong]);
        let counter = self.scalar("i", ty);
        let memory = self.pick(&[Memory::Words, Memory::Bytes, Memory::Reals]);
        let body = vec![self.keep(self.read(counter).at(memory))];
        Stmt::Loop {
            counter: self.read(counter),
            start: self.read(self.scope.ids[2]).to(ty),
            end: self.expr(Ty::UInt, 0, true).below(200).by(Add, self.room.items).to(ty),
            step: Expr::query(Query::GlobalSize, 0).by(Add, 40).to(ty),
            tests_last: false,
            body,
        }
    }

    /// Sums of several words, between rotations and logic.
    pub(super) fn hash_rounds(&mut self, block: &mut Block) {
        let mut state = [(); 4].map(|()| self.scalar("state", Ty::UInt));
        for word in state {
            let start = self.expr(Ty::UInt, 1, false);
            block.push(self.set(word, start));
        }
        for _ in 0..self.pick(&[8, 16]) {
            let [a, b, c, d] = state.map(|word| self.read(word));
            let [first, second] = [(); 2].map(|()| self.pick(&[And, Or, Xor]));
            let mixed = b.clone().with(first, c.clone()).with(second, d.clone());
            let majority =
                b.clone().with(And, c.clone()).with(Or, d.with(And, b.clone().with(Or, c)));
            let turned = b.clone().by(Rotate, self.rng.usize(1..32)).with(Xor, b.by(Shr, 3));
            let sum = a.with(Add, mixed).with(Add, turned).with(Add, majority);
            let sum = sum.by(Add, self.rng.usize(..1 << 31));
            block.push(self.set(state[0], sum));
            state.rotate_right(1);
        }
        block.push(self.keep(self.read(state[1])));
    }

    /// A loop that carries more values than a CPU has registers.
    pub(super) fn accumulators(&mut self, block: &mut Block) {
        let (counter, ty) = (self.scalar("i", Ty::Int), self.pick(&[Ty::UInt, Ty::Float]));
        let sums: Vec<usize> =
            (0..self.pick(&[13, 16, 30])).map(|_| self.scalar("sum", ty)).collect();
        let memory = if ty.is_float() { Memory::Reals } else { Memory::Words };
        let own = self.gid().with(ExactAdd, self.read(counter)).at(memory);
        let add = |(index, &sum): (usize, &usize)| {
            let factor = self.read(counter).by(ExactAdd, index).at(memory);
            self.set(sum, self.read(sum).with(Add, own.clone().with(Mul, factor)))
        };
        let body = sums.iter().enumerate().map(add).collect();
        let end = Expr::new(Ty::UInt, Kind::Argument, []).below(4);
        block.push(self.count_to(counter, end, body));
        let total = sums.iter().map(|&sum| self.read(sum)).reduce(|a, b| b.with(Sub, a));
        block.extend(total.map(|total| self.keep(total)));
    }
}
