//! Random ways in which the work-items of a group pass values across barriers.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::{Context, Generator};

impl Generator {
    /// Work-items write memory, wait, read what others wrote, and wait again.
    pub(super) fn exchange(&mut self, context: Context, block: &mut Block) {
        let (size, lid) = (self.group_size(), self.read(self.scope.ids[1]));
        let memory =
            self.pick(&[Memory::Tile, Memory::Tile, Memory::Pool, Memory::Mailbox, Memory::Tally]);
        if memory == Memory::Tally {
            let clear = (0..4).map(|index| {
                Stmt::Assign(
                    Expr::constant(Ty::Int, index).at(memory),
                    Expr::constant(Ty::UInt, 77),
                )
            });
            let leader = Expr::constant(Ty::Int, self.rng.i128(0..99));
            let (leader, op) = (self.within_group(leader), AtomicOp::Fetch(self.pick(&ATOMICS)));
            let update = Stmt::Atomic(Atomic {
                order: self.order(&op, "work_group"),
                op,
                place: self.expr(Ty::UInt, 1, false).below(4).at(memory),
                value: self.expr(Ty::UInt, 1, false),
                result: None,
            });
            block.extend([
                Stmt::If(lid.clone().test(Test::Eq, leader), clear.collect(), vec![]),
                Stmt::Barrier,
            ]);
            block.push(Stmt::If(self.condition(1, false), vec![update], vec![]));
        } else {
            let index = match self.rng.u32(..4) {
                0 => size.by(ExactSub, 1).with(ExactSub, lid.clone()),
                1 => lid.clone().by(ExactAdd, self.rng.usize(1..9)).with(Rem, size),
                _ => lid.clone(),
            };
            let value = if self.one_in(3) {
                let copied = self.affine_index().at(Memory::Words);
                copied.to(memory.ty())
            } else {
                self.expr(memory.ty(), 2, false)
            };
            block.push(Stmt::Assign(self.group_place(memory, index), value));
        }
        block.push(Stmt::Barrier);
        if memory != Memory::Tally && self.one_in(3) {
            match self.one_in(2) {
                true => block.push(self.tree_reduction(memory)),
                false => self.interleaved_reduction(memory, block),
            }
        }
        self.scope.exchanged = Some(memory);
        if self.one_in(2) {
            let variable = self.pick(&self.scope.uniform.clone());
            let value = self.exchanged(memory, 1, true);
            block.push(self.set(variable, value));
        }
        let (place, value) = (self.private_place(1), self.exchanged(memory, 1, false));
        block.push(Stmt::Assign(place.clone(), place.with(Add, value)));
        if self.one_in(2) {
            block.extend(self.divergent(context));
        }
        self.scope.exchanged = None;
        block.push(Stmt::Barrier);
    }

    /// Those between two moving ends work, and all carry a value across the barrier that says whether they did.
    pub(super) fn wavefront(&mut self, block: &mut Block) {
        let (counter, carried) = (self.scalar("i", Ty::Int), self.scalar("carried", Ty::UInt));
        let x = Expr::query(Query::LocalId, 0).to(Ty::Int);
        let [low, high] = [-20..90, 40..220].map(|range| {
            let moved = self.read(counter).by(ExactMul, self.rng.usize(1..40));
            Expr::constant(Ty::Int, self.rng.i128(range))
                .with(self.pick(&[ExactAdd, ExactSub]), moved)
        });
        let works = x.clone().test(Test::Le, high).test(Test::Both, low.test(Test::Lt, x));
        let (own, value) = (self.gid().at(Memory::Planes), self.expr(Ty::UInt, 1, false));
        let work = vec![
            self.set(carried, value.with(Add, own.clone())),
            Stmt::Assign(own.clone(), own.by(Add, 3)),
        ];
        let body = vec![
            self.set(carried, self.read(carried).by(Mul, 5)),
            Stmt::If(works, work, vec![]),
            Stmt::Barrier,
        ];
        let trips = self.expr(Ty::UInt, 1, true).below(4).by(Add, 2).to(Ty::Int);
        block.extend([
            self.set(carried, self.gid().to(Ty::UInt)),
            self.count_to(counter, trips, body),
        ]);
        block.push(self.keep(self.read(carried)));
    }

    /// The work-items at the multiples of a doubling stride add, and the first keeps the total.
    fn interleaved_reduction(&mut self, memory: Memory, block: &mut Block) {
        let (size, lid) = (self.room.group_items, self.read(self.scope.ids[1]));
        let (counter, stride) = (self.scalar("i", Ty::Int), self.scalar("stride", Ty::Int));
        let [zero, one] = [0, 1].map(|value| Expr::constant(Ty::Int, value));
        let (doubled, partner) =
            (self.read(stride).by(ExactMul, 2), lid.clone().with(ExactAdd, self.read(stride)));
        let adds = lid.clone().with(Rem, doubled.clone()).test(Test::Eq, zero.clone());
        let has_partner = partner.clone().test(Test::Lt, self.group_size());
        let own = self.group_place(memory, lid.clone());
        let sum = own.clone().with(Add, self.group_place(memory, partner));
        let body = vec![
            Stmt::If(
                adds.test(Test::Both, has_partner),
                vec![Stmt::Assign(own.clone(), sum)],
                vec![],
            ),
            self.set(stride, doubled),
            Stmt::Barrier,
        ];
        let levels = Expr::constant(Ty::Int, size.next_power_of_two().ilog2().into());
        block.extend([self.set(stride, one), self.count_to(counter, levels, body)]);
        block.push(Stmt::If(lid.test(Test::Eq, zero), vec![self.keep(own)], vec![]));
    }

    fn tree_reduction(&mut self, memory: Memory) -> Stmt {
        let (size, lid) = (self.room.group_items, self.read(self.scope.ids[1]));
        let counter = self.scalar("i", Ty::Int);
        let half = Expr::constant(Ty::Int, size.next_power_of_two() as i128 / 2)
            .with(Shr, self.read(counter));
        let partner = lid.clone().with(ExactAdd, half.clone());
        let has_partner = partner.clone().test(Test::Lt, self.group_size());
        let own = self.group_place(memory, lid.clone());
        let combine = Stmt::Assign(own.clone(), own.with(Add, self.group_place(memory, partner)));
        let body = vec![
            Stmt::If(lid.test(Test::Lt, half).test(Test::Both, has_partner), vec![combine], vec![]),
            Stmt::Barrier,
        ];
        let levels = Expr::constant(Ty::Int, size.next_power_of_two().ilog2().into());
        self.count_to(counter, levels, body)
    }
}
