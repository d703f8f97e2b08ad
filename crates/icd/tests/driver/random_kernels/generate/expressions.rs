//! Random expressions, places and indices. A uniform one has one value across a work-group.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::{Generator, INTEGERS};

impl Generator {
    pub(super) fn any_type(&mut self) -> Ty {
        if self.one_in(5) {
            self.pick(&[Ty::Float, Ty::Float, Ty::Double])
        } else {
            self.pick(&INTEGERS)
        }
    }

    pub(super) fn expr(&mut self, ty: Ty, depth: u32, is_uniform: bool) -> Expr {
        if depth == 0 {
            return self.leaf(ty, is_uniform);
        }
        let below = depth - 1;
        match self.rng.u32(..16) {
            0..3 => self.load(below, is_uniform).to(ty),
            3 => {
                let other = self.any_type();
                self.expr(other, depth, is_uniform).to(ty)
            }
            4 => self
                .condition(below, is_uniform)
                .choose(self.expr(ty, below, is_uniform), self.expr(ty, below, is_uniform)),
            5 if !is_uniform => self.private_place(below).to(ty),
            6 => {
                let ops = if ty.is_float() {
                    [Unary::Negate, Unary::Fabs, Unary::Floor]
                } else {
                    [Unary::Not, Unary::Popcount, Unary::Clz]
                };
                Expr::new(ty, Kind::Unary(self.pick(&ops)), [self.expr(ty, below, is_uniform)])
            }
            7 if ty.is_float() => {
                Expr::new(ty, Kind::Fma, [(); 3].map(|()| self.expr(ty, below, is_uniform)))
            }
            7 => {
                // The guard is all that keeps a lane from dividing by zero.
                let (dividend, divisor) =
                    (self.expr(ty, below, is_uniform), self.leaf(ty, is_uniform));
                let quotient = dividend.with(self.pick(&[Div, Rem]), divisor.clone());
                divisor
                    .test(Test::Gt, Expr::constant(ty, 0))
                    .choose(quotient, self.leaf(ty, is_uniform))
            }
            8 if !ty.is_float() => {
                let inputs = [(); 3].map(|()| self.leaf(ty, is_uniform));
                self.logic(&inputs, 3)
            }
            9 if matches!(ty, Ty::UInt | Ty::ULong | Ty::UShort) => {
                let words = [(); 2].map(|()| self.leaf(ty, is_uniform));
                self.aligned(&words, below, is_uniform)
            }
            _ => {
                let ops = [
                    Add, Sub, Mul, Add, Add, Xor, Xor, And, Or, Shl, Shr, Min, Max, Rotate,
                    MulHigh, AddSat,
                ];
                let op = self.pick(if ty.is_float() { &ops[..3] } else { &ops });
                let right_depth = self.rng.u32(..depth);
                self.expr(ty, below, is_uniform).with(op, self.expr(ty, right_depth, is_uniform))
            }
        }
    }

    /// A word from the middle of two, or a chain of choices among such.
    fn aligned(&mut self, words: &[Expr; 2], depth: u32, is_uniform: bool) -> Expr {
        let ([high, low], ty) = (words.clone(), words[0].ty);
        let count = self.rng.usize(1..ty.bits() as usize);
        let low = low.by(Shr, ty.bits() as usize - count);
        let word = high.by(Shl, count).with(self.pick(&[Or, Xor, Add]), low);
        let rest = match self.rng.u32(..4) {
            0 => return word,
            1 => self.expr(ty, depth, is_uniform),
            _ => self.aligned(words, depth, is_uniform),
        };
        self.condition(0, is_uniform).choose(word, rest)
    }

    /// A bitwise expression that uses its few inputs several times.
    fn logic(&mut self, inputs: &[Expr], depth: u32) -> Expr {
        let value = match depth == 0 || self.one_in(4) {
            true => self.pick(inputs),
            false => self
                .logic(inputs, depth - 1)
                .with(self.pick(&[And, Or, Xor]), self.logic(inputs, depth - 1)),
        };
        if self.one_in(5) { Expr::new(value.ty, Kind::Unary(Unary::Not), [value]) } else { value }
    }

    pub(super) fn condition(&mut self, depth: u32, is_uniform: bool) -> Expr {
        let test =
            self.pick(&[Test::Eq, Test::Ne, Test::Lt, Test::Lt, Test::Le, Test::Gt, Test::Ge]);
        match self.rng.u32(..8) {
            0 if depth > 0 => {
                let join = self.pick(&[Test::Both, Test::Either]);
                self.condition(depth - 1, is_uniform)
                    .test(join, self.condition(depth - 1, is_uniform))
            }
            1..3 if !is_uniform => {
                // Bounds checks on ids are what the vectorizer turns into loop bounds.
                let limit = self.pick(&[self.range.items(), self.range.group_items()]);
                let limit = if self.one_in(2) {
                    self.expr(Ty::UInt, 0, true).below(limit + 1)
                } else {
                    Expr::constant(Ty::Int, self.rng.i128(0..=limit as i128))
                };
                self.id().test(test, limit)
            }
            3..6 => self
                .expr(Ty::UInt, depth.min(1), is_uniform)
                .below(self.rng.usize(2..5))
                .test(test, Expr::constant(Ty::UInt, 1)),
            _ => {
                let ty = self.any_type();
                self.expr(ty, depth.min(1), is_uniform).test(test, self.expr(ty, 0, is_uniform))
            }
        }
    }

    fn id(&mut self) -> Expr {
        let id = self.pick(&self.scope.ids.clone());
        self.read(id)
    }

    fn counter(&mut self, is_uniform: bool) -> Option<Expr> {
        let counters = self.scope.counters.iter().filter(|&&(_, uniform)| uniform || !is_uniform);
        let &(counter, _) = self.rng.choice(counters.collect::<Vec<_>>())?;
        Some(self.read(counter))
    }

    fn query(&mut self, queries: &[Query]) -> Expr {
        let axis = if self.one_in(2) { 0 } else { self.rng.usize(..3) };
        let is_global = |query: &Query| {
            matches!(query, Query::GlobalId | Query::GlobalSize | Query::GlobalOffset)
        };
        let allowed: Vec<Query> =
            queries.iter().copied().filter(|query| !self.is_blind || is_global(query)).collect();
        Expr::new(Ty::ULong, Kind::Query(self.pick(&allowed), axis), [])
    }

    fn leaf(&mut self, ty: Ty, is_uniform: bool) -> Expr {
        let leaf = match self.rng.u32(..if is_uniform { 8 } else { 20 }) {
            0 => None,
            1 => Some(Expr::new(Ty::UInt, Kind::Argument, [])),
            2 => Some(self.query(&[
                Query::GroupId,
                Query::GroupId,
                Query::GlobalSize,
                Query::LocalSize,
                Query::NumGroups,
                Query::GlobalOffset,
            ])),
            3..5 => {
                self.rng.choice(&self.scope.uniform).copied().map(|variable| self.read(variable))
            }
            5..8 => self.counter(is_uniform),
            8..10 => Some(self.id()),
            10 => Some(self.query(&[Query::GlobalId, Query::LocalId])),
            _ if self.scope.varying.is_empty() => Some(self.id().at(Memory::Words)),
            _ => Some(self.private_place(0)),
        };
        leaf.map(|leaf| leaf.to(ty)).unwrap_or_else(|| {
            let near_limit = (1 << self.pick(&[7, 8, 15, 16, 31, 32, 63])) - self.rng.i128(0..2);
            let values =
                [self.rng.i128(-3..9), self.rng.i128(0..300), near_limit, self.rng.i64(..).into()];
            Expr::constant(ty, self.pick(if ty.is_float() { &values[..2] } else { &values }))
        })
    }

    /// One scalar of a variable. The index into an array is constant at depth 0.
    pub(super) fn part_of(&mut self, variable: usize, depth: u32) -> Expr {
        let Variable { shape, length, .. } = self.variables[variable];
        let index = length.map(|length| match depth {
            0 => Expr::constant(Ty::Int, self.rng.i128(0..length as i128)),
            _ => {
                let is_uniform = self.one_in(2);
                self.expr(Ty::UInt, depth - 1, is_uniform).below(length)
            }
        });
        let part = self.rng.usize(..shape.parts());
        Expr {
            ty: shape.part(part),
            kind: Kind::Private(variable, part),
            operands: index.into_iter().collect(),
        }
    }

    pub(super) fn place_in(&mut self, shape: Shape) -> Option<Expr> {
        let fitting =
            self.scope.varying.iter().filter(|&&variable| self.variables[variable].shape == shape);
        let &variable = self.rng.choice(fitting.collect::<Vec<_>>())?;
        Some(self.part_of(variable, 1))
    }

    pub(super) fn private_place(&mut self, depth: u32) -> Expr {
        let Some(&variable) = self.rng.choice(&self.scope.varying) else { return self.own_place() };
        let (place, shape) = (self.part_of(variable, depth), self.variables[variable].shape);
        let may_point = depth > 0 && matches!(shape, Shape::Scalar(_)) && self.one_in(10);
        match may_point.then(|| self.place_in(shape)).flatten() {
            Some(other) => {
                Expr::new(place.ty, Kind::Pointed, [self.condition(0, false), place, other])
            }
            None => place,
        }
    }

    /// An element of an output that belongs to this work-item.
    pub(super) fn own_place(&mut self) -> Expr {
        let (gid, items) = (self.read(self.scope.ids[0]), self.range.items());
        let is_uniform = self.one_in(2);
        let which = if self.one_in(2) {
            Expr::constant(Ty::Int, self.rng.i128(0..3))
        } else {
            self.expr(Ty::UInt, 0, is_uniform).below(3).to(Ty::Int)
        };
        match self.rng.u32(..6) {
            0 | 1 => which.by(ExactMul, items).with(ExactAdd, gid).at(Memory::Planes),
            2 => Expr::constant(Ty::Int, 4 * items as i128 - 1)
                .with(ExactSub, gid)
                .at(Memory::Planes),
            3 => gid.by(ExactMul, 3).with(ExactAdd, which).at(Memory::Triples),
            4 => gid.to(Ty::UInt).by(Shl, 2).with(Or, which).at(Memory::Quads),
            _ => gid.at(Memory::Longs),
        }
    }

    /// An element of the group's share of `memory`.
    pub(super) fn group_place(&self, memory: Memory, index: Expr) -> Expr {
        let share = self.read(self.scope.group).by(ExactMul, self.range.group_items());
        if memory.is_local() { index } else { share.with(ExactAdd, index) }.at(memory)
    }

    pub(super) fn exchanged(&mut self, memory: Memory, depth: u32, is_uniform: bool) -> Expr {
        let length = if memory == Memory::Tally { 4 } else { self.range.group_items() };
        let index = match is_uniform || self.one_in(2) {
            true => self.expr(Ty::UInt, depth, is_uniform).below(length),
            false => {
                self.read(self.scope.ids[1]).by(ExactAdd, self.rng.usize(..3)).by(Min, length - 1)
            }
        };
        self.group_place(memory, index)
    }

    /// An `int` from 0 to well under an input's length, with a constant stride between work-items.
    pub(super) fn affine_index(&mut self) -> Expr {
        let mut index = match self.pick(&[1, 1, 1, 2, 3, 4, 8, 17, 17, 0]) {
            17 if self.one_in(2) => {
                // An element of a matrix or of its transpose, whose pitch may be known only at run time.
                let mut ids = [2, 3].map(|id| self.read(self.scope.ids[id]));
                self.rng.shuffle(&mut ids);
                let [slow, fast] = ids;
                let pitch =
                    Expr::new(Ty::UInt, Kind::Argument, []).below(self.pick(&[1, 4])).by(Add, 17);
                slow.with(ExactMul, pitch).with(ExactAdd, fast)
            }
            0 => Expr::constant(Ty::Int, 400).with(ExactSub, self.id()),
            1 => self.id(),
            stride => self.id().by(ExactMul, stride),
        };
        if let Some(counter) = self.counter(false) {
            index = index.with(ExactAdd, counter.to(Ty::Int).by(ExactMul, self.pick(&[1, 1, 5])));
        }
        if self.one_in(2) {
            index.with(ExactAdd, self.expr(Ty::UInt, 0, true).below(64))
        } else {
            index
        }
    }

    fn load(&mut self, depth: u32, is_uniform: bool) -> Expr {
        const LENGTH: usize = Memory::INPUT_LENGTH;
        if let Some(memory) = self.scope.exchanged.filter(|_| self.one_in(2)) {
            return self.exchanged(memory, depth, is_uniform);
        }
        let memory = self.pick(&[Memory::Words, Memory::Words, Memory::Bytes, Memory::Reals]);
        let shift = self.rng.usize(1..20);
        let index = match if is_uniform { 0 } else { self.rng.u32(..17) } {
            0 | 1 => self.expr(Ty::UInt, depth, is_uniform).below(LENGTH),
            2 => self
                .id()
                .by(ExactSub, shift)
                .by(Max, 0)
                .by(Min, self.rng.usize(..self.range.items())),
            3 => self
                .id()
                .to(self.pick(&[Ty::UChar, Ty::Char]))
                .by(Add, 256 - shift)
                .to(Ty::Int)
                .by(ExactAdd, 128),
            4 => self.id().to(Ty::UInt).by(Sub, shift).below(self.pick(&[LENGTH, 64, 37])),
            5 => self
                .query(&[Query::GlobalId])
                .to(self.pick(&[Ty::UInt, Ty::Int, Ty::UShort]))
                .to(Ty::Long)
                .by(Shr, self.pick(&[0, 20]))
                .below(LENGTH),
            6 => self.id().by(self.pick(&[Div, Rem, Xor, Shr, Or]), self.rng.usize(1..5)),
            // The index wraps as an unsigned number, and comes back.
            7 => self.id().to(Ty::UInt).by(Sub, shift).to(Ty::ULong).by(Add, shift).to(Ty::UInt),
            8 | 9 => {
                // Lanes that fail the test hold indices far outside the buffer.
                let index = if self.one_in(2) {
                    self.id().to(Ty::UInt).by(Sub, shift)
                } else {
                    self.expr(Ty::UInt, depth, false)
                };
                let is_inside =
                    index.clone().test(Test::Lt, Expr::constant(Ty::UInt, LENGTH as i128));
                return is_inside.choose(index.at(memory), self.leaf(memory.ty(), false));
            }
            10 => return self.own_place(),
            11 | 12 => {
                // A small table, which may start anywhere.
                let entry =
                    self.expr(Ty::UInt, depth, false).below(self.pick(&[4, 16, 21, 32, 70, 256]));
                entry.to(Ty::Long).with(ExactAdd, self.expr(Ty::UInt, 0, true).below(LENGTH - 256))
            }
            13 => {
                // A patch of a wider matrix, by a flat index.
                let (flat, line) = (self.id(), self.rng.usize(5..40));
                let row = flat.clone().by(Div, line).by(ExactMul, line + self.rng.usize(..9));
                row.with(ExactAdd, flat.by(Rem, line)).by(ExactMul, self.pick(&[1, 1, 3]))
            }
            _ => self.affine_index(),
        };
        index.at(memory)
    }
}
