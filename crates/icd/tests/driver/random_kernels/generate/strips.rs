//! The shapes of code that matter where the device chooses the groups: tests for edges, and walks down columns.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::{Context, Generator};

fn argument() -> Expr {
    Expr::new(Ty::UInt, Kind::Argument, [])
}

impl Generator {
    /// A return, a branch or a clamp that depends on how near to an edge the work-item is.
    pub(super) fn edge(&mut self, context: Context) -> Stmt {
        let mut condition = self.edge_test();
        while self.one_in(3) {
            condition = condition.test(self.pick(&[Test::Both, Test::Either]), self.edge_test());
        }
        let shift = Expr::constant(Ty::Int, self.rng.i128(-3..4));
        let (index, last) = (self.id().with(Add, shift), argument().below(self.room.items));
        let index = match self.one_in(3) {
            true => index.to(Ty::UInt).with(Min, last),
            false => index.by(Max, 0).with(Min, last),
        };
        let neighbour = index.at(self.input());
        let neighbour = self.keep(neighbour);
        match self.rng.u32(..5) {
            0..2 if context.may_return && !context.is_convergent => {
                Stmt::If(condition, vec![Stmt::Return], vec![])
            }
            2 => neighbour,
            3 => Stmt::If(condition, vec![neighbour], vec![]),
            _ => Stmt::If(condition, vec![neighbour], vec![self.simple()]),
        }
    }

    /// Both sides may be moved to where their type wraps.
    fn edge_test(&mut self) -> Expr {
        let ty = self.pick(&[Ty::Int, Ty::Int, Ty::UInt, Ty::Long, Ty::ULong]);
        let axis = self.rng.usize(..self.dimensions);
        let (id, size) = (Expr::query(Query::GlobalId, axis), self.ranges[0].global[axis]);
        let id = self.pick(&[id.clone(), id.clone(), id.to(Ty::Int), self.gid()]).to(ty);
        let bounds = [
            argument(),
            argument(),
            Expr::constant(ty, self.rng.i128(0..3)),
            Expr::constant(ty, self.rng.i128(0..=size as i128)),
            Expr::query(Query::GlobalSize, axis).by(Sub, self.rng.usize(..3)),
            self.id(),
        ];
        let bound = self.pick(&bounds).to(ty);
        let limit = self.pick(&[0, 0, 1 << 31, 1 << 32, 1 << 61, 1 << 63]);
        let shift = Expr::constant(ty, limit + self.rng.i128(-(size as i128)..size as i128));
        let (id, bound) = match self.rng.u32(..8) {
            0 => (id.with(Add, shift.clone()), bound.with(Add, shift)),
            1 => (shift.clone().with(Sub, id), shift.with(Sub, bound)),
            2 => (id.by(self.pick(&[Add, Sub]), self.rng.usize(1..4)), bound),
            _ => (id, bound),
        };
        let test = self.pick(&[Test::Eq, Test::Ne, Test::Lt, Test::Le, Test::Gt, Test::Ge]);
        if self.one_in(4) { bound.test(test, id) } else { id.test(test, bound) }
    }

    /// A loop down a column of a matrix, which some work-items may pass by, or repeat more often than others.
    pub(super) fn column(&mut self, block: &mut Block) {
        let [counter, round, top, last_top] =
            ["i", "i", "top", "last_top"].map(|name| self.scalar(name, Ty::Int));
        let [x, y] = [2, 3].map(|id| self.read(self.scope.ids[id]));
        let (k, pitch) = (self.read(counter), argument().below(4).by(Add, 17));
        let index = k.clone().with(ExactMul, pitch).with(ExactAdd, self.read(top));
        let mut value = index.at(self.input()).to(Ty::UInt);
        if self.one_in(2) {
            value = value.with(Mul, y.with(ExactAdd, k).at(Memory::Words));
        }
        let walk = self.count_to(counter, argument().below(13), vec![self.keep(value)]);
        let condition = if self.one_in(2) { self.edge_test() } else { self.condition(0, false) };
        block.extend([self.set(top, x.clone()), self.set(last_top, x.by(ExactAdd, 1))]);
        block.push(match self.rng.u32(..6) {
            0 => walk,
            1 => Stmt::If(condition, vec![walk], vec![]),
            2 => Stmt::If(condition, vec![walk], vec![self.keep(self.gid().at(Memory::Words))]),
            _ => {
                let stops = self.read(self.scope.digest).below(3);
                let leave = vec![self.keep(self.read(last_top).at(Memory::Words)), Stmt::Break];
                let body = vec![
                    walk,
                    Stmt::If(self.pick(&[stops, condition]), leave, vec![]),
                    self.set(last_top, self.read(top)),
                    self.set(top, self.read(top).by(ExactAdd, 7)),
                ];
                let is_uniform = self.one_in(2);
                let rounds = self.expr(Ty::UInt, 0, is_uniform).below(3).by(Add, 1);
                self.count_to(round, rounds, body)
            }
        });
    }
}
