//! Random places in variables and in memory, and the indices that lead there.

use super::super::ast::Binary::*;
use super::super::ast::*;
use super::Generator;
use super::features::Feature::*;

impl Generator {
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
            None if depth > 0 => self.disguise(place),
            None => place,
        }
    }

    /// An element of memory that belongs to this work-item.
    pub(super) fn own_place(&mut self) -> Expr {
        let place = self.own_element();
        self.disguise(place)
    }

    pub(super) fn own_element(&mut self) -> Expr {
        match self.features.any(&mut self.rng) {
            Overlap | Misaligned => return self.view(true),
            OwnLocal => {
                let row = self.one_of(3);
                return self.seat(row);
            }
            _ => {}
        }
        let (gid, which) = (self.gid(), self.one_of(3));
        match self.rng.u32(..9) {
            0 | 1 => which.by(ExactMul, self.room.items).with(ExactAdd, gid).at(Memory::Planes),
            2 => self.permuted_place(),
            3 => gid.by(ExactMul, 3).with(ExactAdd, which).at(Memory::Triples),
            4 => gid.to(Ty::UInt).by(Shl, 2).with(Or, which).at(Memory::Quads),
            5 => gid
                .by(ExactMul, self.room.row)
                .with(ExactAdd, self.one_of(self.room.row))
                .at(Memory::Rows),
            _ => gid.at(self.pick(&[Memory::Octets, Memory::Halves, Memory::Longs])),
        }
    }

    /// An `int` below `count`.
    fn one_of(&mut self, count: usize) -> Expr {
        match self.rng.u32(..4) {
            0 | 1 => Expr::constant(Ty::Int, self.rng.usize(..count) as i128),
            kind => self.expr(Ty::UInt, 0, kind == 2).below(count).to(Ty::Int),
        }
    }

    /// In the last plane, which is the range transposed, or else backwards.
    pub(super) fn permuted_place(&self) -> Expr {
        let ([x, y], items) = ([2, 3].map(|id| self.read(self.scope.ids[id])), self.room.items);
        match self.ranges[..] {
            [Range { dimensions: 2, global, .. }] => {
                x.by(ExactMul, global[1]).with(ExactAdd, y).by(ExactAdd, 4 * items)
            }
            _ => Expr::constant(Ty::Int, 5 * items as i128 - 1).with(ExactSub, self.gid()),
        }
        .at(Memory::Planes)
    }

    /// One of this work-item's elements in the planes, or in an argument that may be the same memory.
    pub(super) fn view(&mut self, is_written: bool) -> Expr {
        let row = if self.one_in(4) {
            self.one_of(3)
        } else {
            Expr::constant(Ty::Int, self.rng.i128(0..2))
        };
        let index = row.by(ExactMul, self.room.items).with(ExactAdd, self.gid());
        match self.rng.u32(..6) {
            0 if !is_written => index.at(Memory::Echo),
            1 if self.features.has(Misaligned) => index.at(Memory::Linked),
            2 => index.by(ExactMul, 4).with(ExactAdd, self.one_of(4)).at(Memory::Grains),
            3 | 4 => index.at(Memory::Planes),
            _ => index.at(Memory::Twin),
        }
    }

    /// This work-item's element in a row of local memory.
    pub(super) fn seat(&self, row: Expr) -> Expr {
        row.by(ExactMul, self.room.group_items)
            .with(ExactAdd, self.read(self.scope.seat))
            .at(Memory::Pad)
    }

    /// An `int`, which is a constant if all groups are alike.
    pub(super) fn group_size(&self) -> Expr {
        match self.features.has(NonUniform) || self.features.has(NewShapes) {
            true => self.read(self.scope.size),
            false => Expr::constant(Ty::Int, self.room.group_items as i128),
        }
    }

    /// Any number as a linear local id.
    pub(super) fn within_group(&self, number: Expr) -> Expr {
        number.to(Ty::UInt).with(Rem, self.group_size()).to(Ty::Int)
    }

    /// An element of the group's share of `memory`.
    pub(super) fn group_place(&self, memory: Memory, index: Expr) -> Expr {
        let share = self.read(self.scope.group).by(ExactMul, self.room.group_items);
        if memory.space() == Space::Local { index } else { share.with(ExactAdd, index) }.at(memory)
    }

    pub(super) fn exchanged(&mut self, memory: Memory, depth: u32, is_uniform: bool) -> Expr {
        let any = self.expr(Ty::UInt, depth, is_uniform);
        let index = match is_uniform || self.one_in(2) {
            _ if memory == Memory::Tally => any.below(4),
            true => self.within_group(any),
            false => {
                let next = self.read(self.scope.ids[1]).by(ExactAdd, self.rng.usize(..3));
                next.with(Min, self.group_size().by(ExactSub, 1))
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

    /// Of a small table, which may start anywhere.
    pub(super) fn table_entry(&mut self, depth: u32, is_uniform: bool) -> Expr {
        let entry = self.expr(Ty::UInt, depth, is_uniform);
        if self.one_in(4) {
            return entry.below(Memory::LOOKUP_LENGTH).at(Memory::Lookup);
        }
        let entry = entry.below(self.pick(&[4, 16, 21, 32, 70, 256])).to(Ty::Long);
        let start = self.expr(Ty::UInt, 0, true).below(Memory::INPUT_LENGTH - 256);
        entry.with(ExactAdd, start).at(self.input())
    }

    /// Into a patch of a wider matrix, from a flat index.
    pub(super) fn patch_index(&mut self) -> Expr {
        let (flat, line) = (self.id(), self.rng.usize(5..40));
        let row = flat.clone().by(Div, line).by(ExactMul, line + self.rng.usize(..9));
        row.with(ExactAdd, flat.by(Rem, line)).by(ExactMul, self.pick(&[1, 1, 3]))
    }

    pub(super) fn input(&mut self) -> Memory {
        use Memory::*;
        let ty = self.any_type();
        let inputs = [Words, Bytes, Shorts, Wides, Reals, Constants];
        let fits = |input: &Memory| {
            (input.ty().bits(), input.ty().is_float()) == (ty.bits(), ty.is_float())
        };
        self.rng.choice(inputs.into_iter().filter(fits).collect::<Vec<_>>()).unwrap_or(Reals)
    }

    pub(super) fn load(&mut self, depth: u32, is_uniform: bool) -> Expr {
        const LENGTH: usize = Memory::INPUT_LENGTH;
        if let Some(memory) = self.scope.exchanged.filter(|_| self.one_in(2)) {
            return self.exchanged(memory, depth, is_uniform);
        }
        let memory = self.input();
        let shift = self.rng.usize(1..20);
        let index = match if is_uniform { 0 } else { self.rng.u32(..17) } {
            0 | 1 => self.expr(Ty::UInt, depth, is_uniform).below(LENGTH),
            2 => {
                self.id().by(ExactSub, shift).by(Max, 0).by(Min, self.rng.usize(..self.room.items))
            }
            3 => self
                .id()
                .to(self.pick(&[Ty::UChar, Ty::Char]))
                .by(Add, 256 - shift)
                .to(Ty::Int)
                .by(ExactAdd, 128),
            4 => self.id().to(Ty::UInt).by(Sub, shift).below(self.pick(&[LENGTH, 64, 37])),
            5 => Expr::query(Query::GlobalId, self.rng.usize(..self.dimensions))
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
            11 | 12 => return self.table_entry(depth, false),
            13 => self.patch_index(),
            _ => self.affine_index(),
        };
        self.disguise(index.at(memory))
    }
}
