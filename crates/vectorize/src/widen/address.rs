//! Builds the addresses of the lanes of an access.

use oxcl_analysis::addresses::{Sum, Term};

use oxcl_ir::*;

use super::{Lanes, Widener};
use crate::plan::AddressForm;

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
    /// Of a load, store, atomic or prefetch.
    pub(super) fn address(&mut self, inst: Value) -> Address {
        let pointer = self.source[inst].args[0];
        match self.plan.addresses[&inst] {
            AddressForm::Lanes { is_own, .. } => {
                Address::Contiguous { start: self.first(pointer, 0), is_own }
            }
            AddressForm::Linear { stride } => match self.get(pointer) {
                Lanes::Linear(starts, _) => Address::Linear { starts, stride },
                _ => unreachable!("a value has the shape that it was planned with"),
            },
            AddressForm::FromRoot { ref sum, root, near, stride, rows } => {
                self.address_from_root(sum, root, near, stride, rows)
            }
            AddressForm::Exact { ref sum, index, rows } => self.exact_address(sum, index, rows),
        }
    }

    /// Where the indices of an indexed access already lie side by side in memory, their type and whether it is signed.
    pub(super) fn loaded_indices(&mut self, inst: Value) -> Option<(Value, Type, bool)> {
        let AddressForm::Exact { index: Some(term), .. } = self.plan.addresses[&inst] else {
            return None;
        };
        let load = self.plan.accesses.get(&term.value)?;
        if !load.flags.contains(Flags::INVARIANT) || self.job.tiling.rows > 1 {
            return None;
        }
        match self.address(term.value) {
            Address::Linear { starts, stride } if stride == load.size => {
                Some((starts[0], load.element, term.is_signed))
            }
            _ => None,
        }
    }

    /// A term's scalar or vector, extended or cut to `ty` and scaled.
    pub(super) fn scaled(&mut self, value: Value, term: &Term, ty: Type) -> Value {
        let value = self.out.resize(value, ty.with_lanes(self.out.ty(value).lanes), term.is_signed);
        self.out.binary_imm(BinaryOp::Mul, value, term.scale)
    }

    fn exact_address(&mut self, sum: &Sum, index: Option<Term>, rows: usize) -> Address {
        let is_flat = |this: &Self, value: Value| {
            this.shapes[value].linear().is_some_and(|shape| shape.0 == 0)
        };
        let (flat, differing): (Vec<Term>, Vec<Term>) =
            sum.terms.iter().partition(|term| is_flat(self, term.value));
        let starts = (0..rows).map(|row| {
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
        if let Some(term) = index {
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

    fn address_from_root(
        &mut self,
        sum: &Sum,
        root: Value,
        near: i64,
        stride: Option<i64>,
        rows: usize,
    ) -> Address {
        let base = [(sum.base, 1), (root, -1)].map(|(value, scale)| Term {
            value,
            is_signed: true,
            scale,
        });
        let terms = sum.terms.iter().chain(base.iter().filter(|_| sum.base != root));

        let is_scalar = |term: &&Term| stride.is_some() || self.shapes[term.value].is_uniform();
        let (scalars, vectors): (Vec<Term>, Vec<Term>) = terms.partition(is_scalar);
        let distances = (0..rows).map(|row| {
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
}
