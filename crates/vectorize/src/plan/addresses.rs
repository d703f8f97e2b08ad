//! How the addresses of an access's lanes are found.

use oxcl_analysis::addresses::{Precision, Sum, Term, accessed_type};
use oxcl_analysis::alias::Root;
use oxcl_analysis::uniformity::Shape;
use oxcl_ir::*;

use super::region::Planner;

/// How far a lane may lie from an address inside a buffer, with its distance from the buffer's start
/// still below 2^31 in a narrow launch.
const MARGIN: u64 = 1 << 18;

#[derive(Clone, Debug)]
pub enum AddressForm {
    /// Lane by lane through the whole tile. If it `is_own`, lanes that are off may be read and written back.
    Lanes { stride: i64, is_own: bool },
    /// The pointer itself is linear.
    Linear { stride: i64 },
    /// A lane that is on points into the object at `root`, which is smaller than 2^31 bytes. So the low 32 bits of its
    /// distance from there say it all, however the arithmetic wrapped on the way. `near` is added apart from those.
    FromRoot { sum: Sum, root: Value, near: i64, stride: Option<i64>, rows: usize },
    /// The `index` is the one term that differs along a row, if a gather can take it as it is.
    Exact { sum: Sum, index: Option<Term>, rows: usize },
}

impl AddressForm {
    /// The bytes from column to column, if that is a constant.
    pub fn stride(&self) -> Option<i64> {
        match *self {
            Self::Lanes { stride, .. } | Self::Linear { stride } => Some(stride),
            Self::FromRoot { stride, .. } => stride,
            Self::Exact { .. } => None,
        }
    }
}

impl Planner<'_> {
    pub fn address(&self, node: &Node) -> AddressForm {
        let (source, pointer) = (self.source, node.args[0]);
        let root = if let Root::Object(root) = self.roots.get(source, pointer) {
            Some(root)
        } else {
            None
        };
        if let Some((stride, _)) = self.shapes[pointer].linear() {
            let size = accessed_type(source, node)
                .filter(|ty| !ty.is_vector())
                .map(|ty| self.context.layout.size_of(ty) as i64);
            if Some(stride) != size || !self.follows_lanes(pointer, stride) {
                return AddressForm::Linear { stride };
            }
            // A struct argument is private too, but has no room for every lane.
            let is_variable = root.is_some_and(|root| source.as_const(root).is_some());
            return AddressForm::Lanes {
                stride,
                is_own: is_variable && source.ty(pointer).space() == Some(AddressSpace::Private),
            };
        }
        let exact = Sum::of(source, pointer, Precision::Exact);
        let index = self.single_index(&exact);
        if let Some(root) =
            root.filter(|&root| self.is_narrow && source.ty(root) == source.ty(pointer))
        {
            let sum = Sum::of(source, pointer, Precision::Low32);
            let stride = self.stride_of(&sum);
            if stride.is_some() || index.is_none() {
                let near = if sum.constant.unsigned_abs() < MARGIN { sum.constant } else { 0 };
                return AddressForm::FromRoot {
                    rows: stride.map_or(1, |_| self.rows_of(&sum)),
                    sum,
                    root,
                    near,
                    stride,
                };
            }
        }
        AddressForm::Exact { rows: self.rows_of(&exact), sum: exact, index }
    }

    fn rows_of(&self, sum: &Sum) -> usize {
        let mut values = sum.terms.iter().map(|term| term.value).chain([sum.base]);
        let by_row =
            values.any(|value| matches!(self.shapes[value], Shape::Linear { by_row: true, .. }));
        if by_row { self.tiling.rows.into() } else { 1 }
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
        let has_rows = self.tiling.rows > 1;
        self.shapes[sum.base].is_uniform()
            && differing.len() == 1 + usize::from(has_rows)
            && has(0, stride)
            && (!has_rows || has(1, stride * i64::from(self.tiling.columns)))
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
        (stride.unsigned_abs() * u64::from(self.tiling.columns) < MARGIN).then_some(stride)
    }

    /// The one term that differs along a row, if there is only one and a gather can take it as it is.
    pub fn single_index(&self, sum: &Sum) -> Option<Term> {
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
}
