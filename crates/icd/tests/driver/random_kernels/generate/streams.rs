//! Random kernels that only stream through memory, which the vectorizer keeps in narrow lanes or whole vectors.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::Generator;
use super::features::Feature::*;

impl Generator {
    pub(super) fn stream(&mut self) -> Function {
        let mut body = self.identify();
        let work = if self.features.has(ByteStream) { self.on_bytes() } else { self.on_vectors() };
        let argument = Expr::new(Ty::UInt, Kind::Argument, []);
        let guard = match self.rng.u32(..6) {
            0..2 => Some(self.gid().test(Test::Ge, argument.below(self.room.items).to(Ty::Int))),
            2..4 => Some(Expr::query(Query::GlobalId, 0).to(Ty::UInt).test(Test::Lt, argument)),
            _ => None,
        };
        match guard {
            Some(guard) => body.push(Stmt::If(guard, work, vec![])),
            None => body.extend(work),
        }
        Function { variables: 0..self.variables.len(), body, is_noinline: false }
    }

    /// The work-item's index, or one that stops at an edge.
    fn near(&mut self) -> Expr {
        let index = self.gid().by(ExactAdd, self.rng.usize(..40));
        if self.one_in(6) { index.by(Min, self.room.items) } else { index }
    }

    fn on_bytes(&mut self) -> Block {
        let store = |row| {
            let memory = self.pick(&[Memory::Quads, Memory::Quads, Memory::Triples]);
            let place = self.gid().by(ExactAdd, row * self.room.items).at(memory);
            Stmt::Assign(place, self.small_number(3).to(memory.ty()))
        };
        (0..3).map(store).collect()
    }

    /// An `int` that often just fits in 8 or 16 bits, and often just does not.
    fn small_number(&mut self, depth: u32) -> Expr {
        let Some(below) = depth.checked_sub(1) else {
            let ty = self.pick(&[Ty::UChar, Ty::UChar, Ty::UChar, Ty::Char]);
            return self.near().at(Memory::Bytes).to(ty).to(Ty::Int);
        };
        let (a, b) = (self.small_number(below), self.small_number(below));
        let edge = self.pick(&[1, 3, 127, 128, 129, 255, 256, 257]);
        match self.rng.u32(..9) {
            0 => a.by(self.pick(&[Mul, Div, Rem, Add, Sub, Min, Max]), edge),
            1 => a.by(self.pick(&[Shl, Shr, Shr]), self.pick(&[1, 4, 7, 8, 15, 16])),
            2 => {
                let test = self.pick(&[Test::Lt, Test::Ge, Test::Gt, Test::Eq]);
                a.clone().test(test, b.clone()).choose(a, b.by(Xor, edge))
            }
            3 => a.to(self.pick(&[Ty::UChar, Ty::Char, Ty::Short, Ty::UShort])).to(Ty::Int),
            4 => a
                .to(Ty::UInt)
                .with(self.pick(&[Min, Max]), b)
                .by(self.pick(&[Shr, Div]), 3)
                .to(Ty::Int),
            _ => a.with(self.pick(&[Add, Add, Sub, Mul, And, Or, Xor, Min, Max]), b),
        }
    }

    fn on_vectors(&mut self) -> Block {
        let (input, output, lanes) = self.pick(&[
            (Memory::Bytes, Memory::Quads, 2),
            (Memory::Bytes, Memory::Quads, 4),
            (Memory::Words, Memory::Planes, 2),
            (Memory::Words, Memory::Planes, 4),
            (Memory::Words, Memory::Results, 8),
            (Memory::Words, Memory::Results, 8),
        ]);
        let vector = self.declare("w", Shape::Vector(input.ty(), lanes), None);
        let first = self.near().by(ExactMul, lanes).at(input);
        let is_cast =
            !self.features.has(Misaligned) && !self.features.has(PageEnds) && self.one_in(2);
        let mut block = vec![Stmt::VectorAccess { vector, first, is_store: false, is_cast }];
        for _ in 0..self.rng.usize(1..3) * lanes.div_ceil(3) {
            let scalar = match self.rng.u32(..4) {
                0 => self.near().at(input),
                1 => self.part_of(vector, 0),
                _ => Expr::new(Ty::UInt, Kind::Argument, []).to(input.ty()),
            };
            let swizzle = (0..lanes).map(|_| self.rng.usize(..lanes)).collect();
            let ops = [(); 2].map(|()| self.pick(&[Add, Sub, Mul, Xor, Max, AddSat]));
            block.push(Stmt::Lanewise { vector, swizzle, ops, scalar });
        }
        let first = self.gid().by(ExactMul, lanes).at(output);
        block.push(Stmt::VectorAccess { vector, first, is_store: true, is_cast });
        if lanes == 8 || lanes == 4 && self.one_in(4) {
            // A search for one value in any lane.
            let wanted = Expr::constant(input.ty(), self.rng.i128(0..9));
            let holds = |lane| {
                Expr::new(wanted.ty, Kind::Private(vector, lane), []).test(Test::Eq, wanted.clone())
            };
            let any = (1..lanes).fold(holds(0), |any, lane| any.test(Test::Either, holds(lane)));
            block.push(Stmt::Assign(self.gid().at(Memory::Octets), any.to(Ty::UChar)));
        }
        block
    }
}
