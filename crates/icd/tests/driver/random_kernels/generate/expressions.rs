//! Random expressions. A uniform one has one value across a work-group.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::features::Feature::*;
use super::{Generator, INTEGERS};

impl Generator {
    pub(super) fn any_type(&mut self) -> Ty {
        match self.one_in(if self.features.has(Floats) { 2 } else { 12 }) {
            true => self.pick(&[Ty::Float, Ty::Float, Ty::Double]),
            false => self.integer_type(),
        }
    }

    pub(super) fn integer_type(&mut self) -> Ty {
        let is_featured = !self.one_in(4);
        self.pick(
            match [SmallIntegers, WideIntegers].map(|it| is_featured && self.features.has(it)) {
                [true, false] => &INTEGERS[5..9],
                [false, true] => &INTEGERS[9..],
                [true, true] => &INTEGERS[5..],
                [false, false] => &INTEGERS,
            },
        )
    }

    pub(super) fn featured_value(&mut self, depth: u32, is_uniform: bool) -> Option<Expr> {
        match self.features.any(&mut self.rng) {
            Queries | NonUniform => Some(self.query(is_uniform)),
            Structs => self.setting(depth, is_uniform),
            Images => Some(self.pixel(depth, is_uniform)),
            Tables => Some(self.table_entry(depth, is_uniform)),
            Overlap | Misaligned if !is_uniform => Some(self.view(false)),
            OwnLocal if !is_uniform => Some(self.own_place()),
            _ => None,
        }
    }

    pub(super) fn expr(&mut self, ty: Ty, depth: u32, is_uniform: bool) -> Expr {
        if depth == 0 {
            return self.leaf(ty, is_uniform);
        }
        let below = depth - 1;
        if let Some(value) =
            self.one_in(3).then(|| self.featured_value(below, is_uniform)).flatten()
        {
            return value.to(ty);
        }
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
                let limit = self.pick(&[self.room.items, self.room.group_items]);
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

    pub(super) fn id(&mut self) -> Expr {
        let id = self.pick(&self.scope.ids.clone());
        self.read(id)
    }

    pub(super) fn counter(&mut self, is_uniform: bool) -> Option<Expr> {
        let counters = self.scope.counters.iter().filter(|&&(_, uniform)| uniform || !is_uniform);
        let &(counter, _) = self.rng.choice(counters.collect::<Vec<_>>())?;
        Some(self.read(counter))
    }

    pub(super) fn leaf(&mut self, ty: Ty, is_uniform: bool) -> Expr {
        let leaf = match self.rng.u32(..if is_uniform { 8 } else { 20 }) {
            0 => None,
            1 => Some(Expr::new(Ty::UInt, Kind::Argument, [])),
            2 => Some(self.query(true)),
            3..5 => {
                self.rng.choice(&self.scope.uniform).copied().map(|variable| self.read(variable))
            }
            5..8 => self.counter(is_uniform),
            8..10 => Some(self.id()),
            10 => Some(self.query(false)),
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
}
