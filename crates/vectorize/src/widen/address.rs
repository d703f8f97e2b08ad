//! Works out where the lanes of an access lie.

use oxcl_analysis::addresses::{Precision, Sum, Term};
use oxcl_analysis::alias::Root;
use oxcl_ir::*;

use super::{Lanes, Widener};
use crate::shapes::{Shape, Shapes, View};

/// How far a lane may lie from an address inside a buffer, with its distance from the buffer's start
/// still below 2^31 in a narrow launch.
const MARGIN: u64 = 1 << 18;

/// `starts` has one pointer, or one for each row.
#[derive(Clone)]
pub enum Address {
    /// Column by column, `stride` bytes apart.
    Linear {
        starts: Values,
        stride: i64,
    },
    /// Lane by lane through the whole tile. If it `is_own`, lanes that are off may be read and written back.
    Contiguous {
        start: Value,
        is_own: bool,
    },
    Indexed {
        starts: Values,
        indices: Value,
        scale: u32,
    },
}

impl Widener<'_, '_> {
    /// Of an access to `size` bytes.
    pub(super) fn address(&mut self, pointer: Value, size: Option<i64>) -> Address {
        if let Lanes::Linear(starts, stride) = self.get(pointer) {
            if Some(stride) == size && self.follows_lanes(pointer, stride) {
                // A struct argument is private too, but has no room for every lane.
                let is_variable = matches!(self.roots.get(self.source, pointer), Root::Object(root) if self.source.as_const(root).is_some());
                let is_own =
                    is_variable && self.source.ty(pointer).space() == Some(AddressSpace::Private);
                return Address::Contiguous { start: starts[0], is_own };
            }
            return Address::Linear { starts, stride };
        }
        let exact = Sum::of(self.source, pointer, Precision::Exact);
        let root = match self.roots.get(self.source, pointer) {
            Root::Object(root)
                if self.job.options.facts.is_narrow
                    && self.source.ty(root) == self.source.ty(pointer) =>
            {
                Some(root)
            }
            _ => None,
        };
        let Some(root) = root else { return self.exact_address(&exact) };
        let low = Sum::of(self.source, pointer, Precision::Low32);
        let is_linear = self.stride_of(&low).is_some();
        if !is_linear && self.single_index(&exact).is_some() {
            self.exact_address(&exact)
        } else {
            self.address_from_root(&low, root)
        }
    }

    /// Whether a pointer is uniform but for `stride` times the lane.
    fn follows_lanes(&self, pointer: Value, stride: i64) -> bool {
        let sum = Sum::of(self.source, pointer, Precision::Exact);
        let differing: Vec<&Term> =
            sum.terms.iter().filter(|term| !self.shapes[term.value].is_uniform()).collect();
        let has = |axis: u8, scale: i64| {
            differing.iter().any(|term| {
                self.source[term.value].op == Op::Query(Query::LocalId(axis)) && term.scale == scale
            })
        };
        let has_rows = self.job.tiling.rows > 1;
        self.shapes[sum.base].is_uniform()
            && differing.len() == 1 + usize::from(has_rows)
            && has(0, stride)
            && (!has_rows || has(1, stride * i64::from(self.columns())))
    }

    /// The shape of a term once it is extended, as far as its low `bits` go.
    fn term_shape(&self, term: &Term, bits: u32) -> Option<(i64, bool)> {
        self.shapes[term.value]
            .linear()
            .filter(|&(stride, _)| stride == 0 || self.source.ty(term.value).bits() >= bits)
    }

    /// The small stride, modulo 2^32, of a sum that has one.
    fn stride_of(&self, sum: &Sum) -> Option<i64> {
        let start = self.shapes[sum.base].linear()?.0;
        let add = |total: i64, term: &Term| {
            Some(total.wrapping_add(self.term_shape(term, 32)?.0.wrapping_mul(term.scale)))
        };
        let stride = i64::from(sum.terms.iter().try_fold(start, add)? as i32);
        (stride.unsigned_abs() * u64::from(self.columns()) < MARGIN).then_some(stride)
    }

    /// The one term that differs along a row, if there is only one and a gather can take it as it is.
    pub(super) fn single_index(&self, sum: &Sum) -> Option<Term> {
        let mut differing = sum
            .terms
            .iter()
            .filter(|term| self.shapes[term.value].linear().is_none_or(|shape| shape.0 != 0));
        let term = *differing.next()?;
        let (bits, range) =
            (self.source.ty(term.value).bits(), self.ranges.get(self.source, term.value));
        let fits =
            bits < 32 || range.fits(Type::I32) && (term.is_signed || range.is_non_negative());
        let is_alone = differing.next().is_none()
            && self.shapes[sum.base].linear().is_some_and(|shape| shape.0 == 0);
        (is_alone && fits && matches!(term.scale, 1 | 2 | 4 | 8)).then_some(term)
    }

    /// Where the indices of an indexed access already lie side by side in memory, their type and whether it is signed.
    pub(super) fn loaded_indices(&mut self, pointer: Value) -> Option<(Value, Type, bool)> {
        let term = self.single_index(&Sum::of(self.source, pointer, Precision::Exact))?;
        let load = &self.source[term.value];
        let size = self.job.layout.size_of(load.ty) as i64;
        if !load.op.is_load() || !load.flags.contains(Flags::INVARIANT) || self.job.tiling.rows > 1
        {
            return None;
        }
        match self.address(load.args[0], None) {
            Address::Linear { starts, stride } if stride == size => {
                Some((starts[0], load.ty, term.is_signed))
            }
            _ => None,
        }
    }

    fn rows_of(&self, sum: &Sum) -> usize {
        let mut values = sum.terms.iter().map(|term| term.value).chain([sum.base]);
        let by_row =
            values.any(|value| matches!(self.shapes[value], Shape::Linear { by_row: true, .. }));
        if by_row { self.job.tiling.rows.into() } else { 1 }
    }

    /// A term's scalar or vector, extended or cut to `ty` and scaled.
    pub(super) fn scaled(&mut self, value: Value, term: &Term, ty: Type) -> Value {
        let value = self.out.resize(value, ty.with_lanes(self.out.ty(value).lanes), term.is_signed);
        self.out.binary_imm(BinaryOp::Mul, value, term.scale)
    }

    fn exact_address(&mut self, sum: &Sum) -> Address {
        let is_flat = |this: &Self, value: Value| {
            this.shapes[value].linear().is_some_and(|shape| shape.0 == 0)
        };
        let (flat, differing): (Vec<Term>, Vec<Term>) =
            sum.terms.iter().partition(|term| is_flat(self, term.value));
        let starts = (0..self.rows_of(sum)).map(|row| {
            let mut start = if is_flat(self, sum.base) {
                self.first(sum.base, row)
            } else {
                self.out.zero(self.source.ty(sum.base))
            };
            for term in &flat {
                let value = self.first(term.value, row);
                let bytes = self.scaled(value, term, Type::I64);
                start = self.out.ptr_add(start, bytes);
            }
            self.out.offset(self.job.layout, start, sum.constant)
        });
        let starts = starts.collect();
        if let Some(term) = self.single_index(sum) {
            let indices = self.vector(term.value);
            let indices = self.out.resize(indices, self.wide(Type::I32), term.is_signed);
            return Address::Indexed { starts, indices, scale: term.scale as u32 };
        }
        let mut indices = if is_flat(self, sum.base) {
            self.out.zero(self.wide(Type::I64))
        } else {
            self.vector(sum.base)
        };
        for term in &differing {
            let vector = self.vector(term.value);
            let bytes = self.scaled(vector, term, Type::I64);
            indices = self.out.binary(BinaryOp::Add, indices, bytes);
        }
        Address::Indexed { starts, indices, scale: 1 }
    }

    /// A lane that is on points into the object at `root`, which is smaller than 2^31 bytes. So the low
    /// 32 bits of its distance from there say it all, however the arithmetic wrapped on the way.
    fn address_from_root(&mut self, sum: &Sum, root: Value) -> Address {
        let near = if sum.constant.unsigned_abs() < MARGIN { sum.constant } else { 0 };
        let base = [(sum.base, 1), (root, -1)].map(|(value, scale)| Term {
            value,
            is_signed: true,
            scale,
        });
        let terms = sum.terms.iter().chain(base.iter().filter(|_| sum.base != root));
        let stride = self.stride_of(sum);
        let is_scalar = |term: &&Term| stride.is_some() || self.shapes[term.value].is_uniform();
        let (scalars, vectors): (Vec<Term>, Vec<Term>) = terms.partition(is_scalar);
        let distances = (0..if stride.is_some() { self.rows_of(sum) } else { 1 }).map(|row| {
            let far = self.out.int(Type::I32, sum.constant - near);
            scalars.iter().fold(far, |total, term| {
                let value = self.first(term.value, row);
                let value = self.reinterpret(value, self.wide(self.out.ty(value)).element());
                let bytes = self.scaled(value, term, Type::I32);
                self.out.binary(BinaryOp::Add, total, bytes)
            })
        });
        let distances: Values = distances.collect();
        let origin = self.first(root, 0);
        if let Some(stride) = stride {
            let start = |distance| {
                let distance = self.out.cast(Cast::SExt, distance, Type::I64);
                let start = self.out.ptr_add(origin, distance);
                self.out.offset(self.job.layout, start, near)
            };
            return Address::Linear { starts: distances.into_iter().map(start).collect(), stride };
        }
        let mut indices = self.out.splat(distances[0], self.width());
        for term in &vectors {
            let vector = self.vector(term.value);
            let bytes = self.scaled(vector, term, Type::I32);
            indices = self.out.binary(BinaryOp::Add, indices, bytes);
        }
        Address::Indexed {
            starts: Values::from_slice(&[self.out.offset(self.job.layout, origin, near)]),
            indices,
            scale: 1,
        }
    }

    /// The stride that an indexed access probably has.
    pub(super) fn likely_stride(&self, pointer: Value) -> Option<i64> {
        let likely = self.likely.get_or_init(|| {
            Shapes::new(self.source, self.schedule, self.ranges, View::Likely(self.columns()))
        });
        likely[pointer].linear().map(|shape| shape.0)
    }

    /// The bytes from each row to the next, if that is a constant.
    pub(super) fn row_stride(&self, pointer: Value) -> Option<i64> {
        let across = self
            .across
            .get_or_init(|| Shapes::new(self.source, self.schedule, self.ranges, View::Across));
        across[pointer].linear().map(|shape| shape.0)
    }
}
