//! Moving lanes, and taking the bits of masks.

use oxcl_ir::{Cast, Const, Node, Op, Type, Value};

use super::Selector;
use super::instructions::*;
use super::vector::{BYTES, arranged, view};
use crate::mir::{Class, Operand, Reg, Role, View, args};
use crate::select::{Pattern, class_of, size_of, word};

fn element(reg: Reg, size: u8, lane: u8) -> Operand {
    Operand::read(reg, View { lane: Some(lane), ..arranged(16, size) })
}

impl Selector<'_, '_> {
    pub(super) fn move_lanes(&mut self, node: &Node) -> Reg {
        let (args, ty, size) = (&node.args[..], node.ty, size_of(node.ty.element()));
        let lane = self.function.as_bits(args[args.len() - 1]).unwrap_or_default() as u8;
        match &node.op {
            Op::Splat => {
                let source = self.as_lane(args[0]);
                self.vector(DupV, view(ty), &args![source])
            }
            Op::Build => {
                let float = [Type::F32, Type::F64].into_iter().find(|&it| size_of(it) == size);
                let loaded = float
                    .filter(|_| !ty.is_float() && self.has_one_use(args[0]))
                    .and_then(|float| self.reload(args[0], 0, float));
                let first = loaded.unwrap_or_else(|| self.reg(args[0]));
                let first = self.move_across(first, Class::Vector);
                (1..).zip(&args[1..]).fold(first, |vector, (lane, &scalar)| {
                    self.load_lane(vector, lane, scalar).unwrap_or_else(|| {
                        let source = self.as_lane(scalar);
                        self.insert(vector, size, lane, source)
                    })
                })
            }
            Op::Insert => {
                let (vector, source) = (self.reg(args[0]), self.as_lane(args[1]));
                self.insert(vector, size, lane, source)
            }
            Op::Extract => self.reload(args[0], lane * size, ty).unwrap_or_else(|| {
                match (self.reg(args[0]), class_of(ty)) {
                    (reg, Class::Integer) => {
                        self.integer(UmovV, word(ty), &args![element(reg, size, lane)])
                    }
                    (reg, _) if lane == 0 => reg,
                    (reg, _) => self.vector(DupV, size.into(), &args![element(reg, size, lane)]),
                }
            }),
            _ => self.reload_slice(node).or_else(|| self.narrow_pair(node)).unwrap_or_else(|| {
                let (sources, pattern) = self.pattern_of(node);
                self.shuffle(sources, pattern)
            }),
        }
    }

    /// The instruction adds nothing to its address, so an offset is better left to a plain load.
    fn load_lane(&mut self, vector: Reg, lane: u8, scalar: Value) -> Option<Reg> {
        let (pointer, effect) = self.reloadable(scalar).filter(|_| self.has_one_use(scalar))?;
        if self.split_offset(pointer, 0, 1).1 != 0 || self.function.as_const(pointer).is_some() {
            return None;
        }
        let old = element(vector, size_of(self.ty(scalar)), lane).with(Role::REUSED);
        let pointer = self.read(pointer);
        Some(self.define(Ld1V.into(), effect, Class::Vector, old.view, &args![old, pointer]))
    }

    /// Two halves side by side, the second of which was rounded from a whole register of wider floats.
    fn narrow_pair(&mut self, shuffle: &Node) -> Option<Reg> {
        let (Op::Shuffle(picks), &[low, high]) = (&shuffle.op, &shuffle.args[..]) else {
            return None;
        };
        let wide = self.own(high, Op::Cast(Cast::FpTrunc))?[0];
        let sizes = [low, wide].map(|it| size_of(self.ty(it)));
        if sizes != [8, 16] || !picks.iter().copied().eq(0..2 * self.ty(low).lanes) {
            return None;
        }
        let old = Operand::read(self.reg(low), view(shuffle.ty)).with(Role::REUSED);
        let wide = Operand::read(self.reg(wide), view(self.ty(wide)));
        Some(self.vector(Fcvtn2V, old.view, &args![old, wide]))
    }

    /// A scalar, as `dup` and `ins` take it.
    fn as_lane(&mut self, scalar: Value) -> Operand {
        let (node, size) = (&self.function[scalar], size_of(self.ty(scalar)));
        match (&node.op, &node.args[..]) {
            (Op::Extract, &[vector, lane]) => element(
                self.reg(vector),
                size,
                self.function.as_bits(lane).unwrap_or_default() as u8,
            ),
            _ if node.ty.is_float() => element(self.reg(scalar), size, 0),
            _ => self.read(scalar),
        }
    }

    fn insert(&mut self, vector: Reg, size: u8, lane: u8, source: Operand) -> Reg {
        let old = element(vector, size, lane).with(Role::REUSED);
        self.vector(InsV, old.view, &args![old, source])
    }

    fn shuffle(&mut self, sources: [Reg; 2], pattern: Pattern) -> Reg {
        let ([a, b], pattern) = pattern.simplified(sources);
        let Some((to, source, from)) = pattern.iter().next().filter(|_| !pattern.is(|to| (0, to)))
        else {
            return a;
        };
        let has_two = pattern.has_two_sources();
        for (pair, pattern) in [([a, b], pattern.clone()), ([b, a], pattern.swapped())]
            .into_iter()
            .take(1 + usize::from(has_two))
        {
            // With one source, an instruction has that twice.
            let is = |pick: &dyn Fn(u8) -> u8| {
                pattern.is(|to| (pick(to) / 16 % 2 * u8::from(has_two), pick(to) % 16))
            };
            for size in [8, 4, 2, 1] {
                let (ty, lanes) = (Type::int(8 * u32::from(size)).with_lanes(2), 16 / size);
                let forms: [(Id, &dyn Fn(u8) -> u8); 6] = [
                    (Zip1V, &|at| at % 2 * lanes + at / 2),
                    (Zip2V, &|at| at % 2 * lanes + (lanes + at) / 2),
                    (Uzp1V, &|at| 2 * at),
                    (Uzp2V, &|at| 2 * at + 1),
                    (Trn1V, &|at| at % 2 * lanes + at / 2 * 2),
                    (Trn2V, &|at| at % 2 * lanes + at / 2 * 2 + 1),
                ];
                if let Some((id, _)) =
                    forms.iter().find(|form| is(&|to| form.1(to / size) * size + to % size))
                {
                    return self.binary(*id, ty, pair);
                }
                if is(&|to| from / size * size + to % size) && !has_two {
                    return self.vector(DupV, view(ty), &args![element(a, size, from / size)]);
                }
                let moved = |picks: &[Option<(u8, u8)>]| {
                    (0..)
                        .zip(picks)
                        .filter_map(|(at, &pick)| Some((at, pick.filter(|&it| it != (0, at))?)))
                        .collect::<Vec<_>>()
                };
                if let Some(&[(lane, (side, from))]) =
                    pattern.elements(size).map(|picks| moved(&picks)).as_deref()
                {
                    return self.insert(
                        pair[0],
                        size,
                        lane,
                        element(pair[usize::from(side)], size, from),
                    );
                }
            }
            let count = (from + 16 * (source ^ u8::from(pair[0] != a)) + 32 - to)
                % if has_two { 32 } else { 16 };
            if count < 16 && is(&|to| to + count) {
                let [low, high] = pair.map(|reg| Operand::read(reg, view(BYTES)));
                return self.vector(ExtV, view(BYTES), &args![low, high, i64::from(count)]);
            }
        }
        if let Some((id, _)) = [(Rev16V, 1), (Rev32V, 3), (Rev64V, 7)]
            .into_iter()
            .find(|row| pattern.is(|to| (0, to ^ row.1)))
        {
            return self.unary(id, BYTES, a);
        }
        // An index past the table leaves a byte as it was.
        let [first, second] = [0, 1].map(|side| {
            let index = |pick: &Option<(u8, u8)>| {
                pick.filter(|pick| pick.0 == side).map_or(0xff, |pick| pick.1)
            };
            self.literal(&pattern.0.iter().map(index).collect::<Vec<_>>())
        });
        let result = self.binary(TblV, BYTES, [a, first]);
        let [old, table, indices] = [result, b, second].map(|reg| Operand::read(reg, view(BYTES)));
        if has_two {
            self.vector(TbxV, view(BYTES), &args![old.with(Role::REUSED), table, indices])
        } else {
            result
        }
    }

    /// Of a whole register, as an integer.
    pub(super) fn sum_of_lanes(&mut self, lane: Type, reg: Reg) -> Reg {
        let size = size_of(lane);
        let sum = self.vector(
            if size == 8 { AddpV } else { AddvV },
            size.into(),
            &args![Operand::read(reg, arranged(16, size))],
        );
        self.move_across(sum, Class::Integer)
    }

    pub(super) fn mask_to_bits(&mut self, mask: Value) -> Reg {
        let (ty, reg) = (self.ty(mask), self.reg(mask));
        let whole = ty.with_lanes(16 / u16::from(size_of(ty.element())));
        let weights =
            (0..whole.lanes).map(|lane| if lane < ty.lanes { 1 << (lane % 8) } else { 0 });
        let weights = self.constant_of(whole, &Const::Lanes(weights.collect()));
        let bits = self.binary(AndV, BYTES, [reg, weights]);
        if ty.lanes < 16 {
            return self.sum_of_lanes(ty.element(), bits);
        }
        let pairs = self
            .shuffle([bits; 2], Pattern::new(1, (0..16).map(|at| Some((0, at % 2 * 8 + at / 2)))));
        self.sum_of_lanes(Type::I16, pairs)
    }

    /// An integer that is zero unless some lane is on, or else off.
    pub(super) fn any_lane(&mut self, mask: Value, is_off: bool) -> Reg {
        let (bytes, mut reg) = (size_of(self.ty(mask)), self.reg(mask));
        if is_off {
            reg = self.not(reg);
        }
        if bytes == 16 {
            reg = self.binary(UmaxpV, Type::I32.with_lanes(4), [reg; 2]);
        }
        let size = bytes.min(8);
        self.integer(UmovV, size.max(4), &args![element(reg, size, 0)])
    }
}
