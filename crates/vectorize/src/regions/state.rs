//! Where values wait while the group passes a cut.

use oxcl_analysis::addresses::Precision::Exact;
use oxcl_analysis::addresses::Sum;
use oxcl_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Shared;
use super::live::Needs;
use crate::queries::{self, Answers};
use crate::scratch::Scratch;
use crate::tile::Tiling;
use oxcl_analysis::uniformity::{Shape, Shapes};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spill {
    ty: Type,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Group(Shared),
    /// One record for each tile, which holds as little as the shape allows.
    Tiles(GlobalId, Shape),
}

impl Spill {
    pub fn shared(self) -> Option<Shared> {
        match self.place {
            Place::Group(shared) => Some(shared),
            Place::Tiles(..) => None,
        }
    }
}

pub struct State<'t> {
    tiling: &'t Tiling,
    layout: DataLayout,
    spills: FxHashMap<Value, Spill>,
    records: FxHashSet<GlobalId>,
}

impl<'t> State<'t> {
    pub fn new(
        item: &Function,
        needs: &Needs,
        [in_group, in_tile]: [&Shapes; 2],
        tiling: &'t Tiling,
        scratch: &mut Scratch,
    ) -> Self {
        let mut this = Self {
            tiling,
            layout: scratch.layout,
            spills: FxHashMap::default(),
            records: FxHashSet::default(),
        };
        let mut cuts_of = FxHashMap::<Value, Vec<usize>>::default();
        for (region, saved) in needs.saved.iter().enumerate() {
            saved.iter().for_each(|&value| cuts_of.entry(value).or_default().push(region));
        }
        // A parameter shares its spill slot with its arguments where they never wait at the same cut, which
        // saves copying from one to the other.
        let mut partners = SecondaryMap::<Value, Vec<Value>>::new();
        for edge in item.blocks.values().flat_map(|block| block.terminator.edges()) {
            for (&param, &arg) in item[edge.to]
                .params
                .iter()
                .zip(&edge.args)
                .filter(|pair| item.as_const(*pair.1).is_none())
            {
                partners[param].push(arg);
                partners[arg].push(param);
            }
        }
        let kind = |value: Value| (!in_group[value].is_uniform()).then_some(in_tile[value]);
        for &first in needs.saved.iter().flatten() {
            if this.spills.contains_key(&first) {
                continue;
            }
            let spill = this.add_spill(item.ty(first), kind(first), scratch);
            let (mut work, mut seen, mut taken) =
                (vec![first], FxHashSet::default(), FxHashSet::default());
            while let Some(value) = work.pop() {
                let cuts = cuts_of.get(&value).map_or(&[][..], Vec::as_slice);
                let is_free = !this.spills.contains_key(&value)
                    && cuts.iter().all(|cut| !taken.contains(cut));
                if is_free && kind(value) == kind(first) && seen.insert(value) {
                    taken.extend(cuts.iter().copied());
                    this.spills.extend(cuts.first().map(|_| (value, spill)));
                    work.extend(&partners[value]);
                }
            }
        }
        let record = |spill: &Spill| match spill.place {
            Place::Tiles(id, Shape::Varying) => Some(id),
            _ => None,
        };
        this.records = this.spills.values().filter_map(record).collect();
        this
    }

    /// A spill slot for a value of this shape within a tile, or for one that the whole group agrees on.
    fn add_spill(&self, ty: Type, shape: Option<Shape>, scratch: &mut Scratch) -> Spill {
        let Extent { size, align } = self.layout.extent_of(ty.in_memory());
        let place = match shape {
            None => Place::Group(Shared {
                current: scratch.add(size, align),
                next: scratch.add(size, align),
                ty: ty.in_memory(),
            }),
            Some(shape) => Place::Tiles(
                scratch.add(size * self.copies(shape) * u64::from(self.tiling.most_tiles()), align),
                shape,
            ),
        };
        Spill { ty, place }
    }

    /// A `bool` for each work-item.
    pub fn add_flag(&self, scratch: &mut Scratch) -> Spill {
        self.add_spill(Type::BOOL, Some(Shape::Varying), scratch)
    }

    fn copies(&self, shape: Shape) -> u64 {
        shape
            .linear()
            .map_or(self.tiling.width(), |(_, by_row)| if by_row { self.tiling.rows } else { 1 })
            .into()
    }

    pub fn spill(&self, value: Value) -> Spill {
        self.spills[&value]
    }

    /// The record that a pointer leads into, if each lane has its own part of that. Where lanes share one, those that
    /// reach the next cut may write it before those that return have run.
    pub fn record_at(&self, function: &Function, pointer: Value) -> Option<GlobalId> {
        let &Const::Global(id) = function.as_const(Sum::of(function, pointer, Exact).base)? else {
            return None;
        };
        self.records.contains(&id).then_some(id)
    }

    pub fn restore(&self, builder: &mut Builder, answers: &Answers, spill: Spill) -> Value {
        let pointer = self.address(builder, answers, spill, |shared| shared.current);
        let value = builder.load(
            spill.ty.in_memory(),
            pointer,
            self.layout.extent_of(spill.ty.in_memory()).align,
        );
        if spill.ty.is_bool() {
            builder.compare_imm(Predicate::Ne, value, 0)
        } else {
            self.shift(builder, spill, value, 1)
        }
    }

    pub fn save(&self, builder: &mut Builder, answers: &Answers, spill: Spill, value: Value) {
        let pointer = self.address(builder, answers, spill, |shared| shared.next);
        let value = builder.cast(Cast::SExt, value, spill.ty.in_memory());
        let value = self.shift(builder, spill, value, -1);
        builder.store(pointer, value, self.layout.extent_of(spill.ty.in_memory()).align);
    }

    /// Adds or removes what a linear value gains by its column.
    fn shift(&self, builder: &mut Builder, spill: Spill, value: Value, sign: i64) -> Value {
        let Place::Tiles(_, Shape::Linear { stride, .. }) = spill.place else { return value };
        if stride == 0 {
            return value;
        }
        let column = queries::within_tile(builder, self.tiling, 0);
        let column =
            builder.resize(column, if spill.ty.is_int() { spill.ty } else { Type::I64 }, false);
        let gain = builder.binary_imm(BinaryOp::Mul, column, stride.wrapping_mul(sign));
        if spill.ty.is_int() {
            builder.binary(BinaryOp::Add, value, gain)
        } else {
            builder.ptr_add(value, gain)
        }
    }

    fn address(
        &self,
        builder: &mut Builder,
        answers: &Answers,
        spill: Spill,
        side: impl Fn(Shared) -> GlobalId,
    ) -> Value {
        let (id, shape) = match spill.place {
            Place::Group(shared) => return Scratch::address(builder.function, side(shared)),
            Place::Tiles(id, shape) => (id, shape),
        };
        let size = self.layout.extent_of(spill.ty.in_memory()).size as i64;
        let copy = match shape.linear() {
            None => queries::lane(builder, self.tiling),
            Some((_, true)) => queries::within_tile(builder, self.tiling, 1),
            Some((_, false)) => builder.int(Type::I64, 0),
        };
        let parts = [(answers.tile(builder), size * self.copies(shape) as i64), (copy, size)];
        parts.into_iter().fold(Scratch::address(builder.function, id), |pointer, (index, bytes)| {
            let offset = builder.binary_imm(BinaryOp::Mul, index, bytes);
            builder.ptr_add(pointer, offset)
        })
    }
}
