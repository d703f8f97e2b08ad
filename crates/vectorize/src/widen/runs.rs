//! Tests at run time whether the lanes of an indexed access lie in regular runs, which need no gather or scatter.

use oxcl_analysis::addresses::Term;
use oxcl_ir::*;

use super::address::Address;
use super::indexed::Places;
use super::{Widener, permute};
use crate::plan::Access;

impl Widener<'_, '_> {
    /// Builds an access, and before it a quicker one for when the address is as regular as is likely.
    pub(super) fn by_address(
        &mut self,
        address: Address,
        access: Access,
        build: impl Fn(&mut Self, &Address) -> Values,
    ) -> Values {
        let (Address::Indexed { starts, indices, scale }, Some((stride, breaks))) =
            (&address, access.guess)
        else {
            return build(self, &address);
        };
        let places = Places { starts, indices: *indices, scale: *scale };
        oxcl_passes::Transformation::RegularityTest.fired();
        let mask = self.mask;
        // Clamps and guards take the lanes at the ends.
        let column = if breaks { 0 } else { self.columns() / 2 };
        let (first, off_first) = self.run_through(column, places, stride, mask);
        let (last, off_both) = match breaks {
            true => self.run_through(self.columns() - 1, places, stride, off_first),
            false => (first.clone(), off_first),
        };
        let is_irregular = self.any(off_both);
        let is_regular = self.out.not(is_irregular);
        self.either(is_regular, |this, is_regular| {
            if !is_regular || !breaks {
                return build(this, if is_regular { &first } else { &address });
            }
            oxcl_passes::Transformation::TwoRuns.fired();
            this.mask = this.out.binary(BinaryOp::Xor, mask, off_first);
            let early = build(this, &first);
            this.mask = off_first;
            let late = build(this, &last);
            this.mask = mask;
            early.into_iter().zip(late).map(|(a, b)| this.out.select(off_first, b, a)).collect()
        })
    }

    /// The addresses `stride` bytes apart that agree with `places` in one column, and the lanes of `mask` that
    /// lie elsewhere.
    fn run_through(
        &mut self,
        column: u16,
        Places { starts, indices, scale }: Places,
        stride: i64,
        mask: Value,
    ) -> (Address, Value) {
        let (ty, columns) = (self.out.ty(indices), self.columns());
        let steps = self.steps(ty, stride / i64::from(scale));
        let origins = self.out.binary(BinaryOp::Sub, indices, steps);
        let expected =
            permute::pick(self.out, origins, ty.lanes, |lane| lane / columns * columns + column);
        let differs = self.out.compare(Predicate::Ne, origins, expected);
        let starts = (0..self.job.tiling.rows).map(|row| {
            let origin = self.out.extract(origins, row * columns + column);
            let term = Term { value: origin, is_signed: true, scale: scale.into() };
            let bytes = self.scaled(origin, &term, Type::I64);
            self.out.ptr_add(starts[usize::from(row) % starts.len()], bytes)
        });
        let address = Address::Linear { starts: starts.collect(), stride };
        (address, self.out.binary(BinaryOp::And, differs, mask))
    }
}
