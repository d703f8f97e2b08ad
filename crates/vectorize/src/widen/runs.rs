//! Tests at run time whether the lanes of an indexed access lie in regular runs, which need no gather or scatter.

use oxcl_analysis::addresses::Term;
use oxcl_ir::*;

use super::address::Address;
use super::indexed::Places;
use super::memory::Access;
use super::{Widener, permute};

/// The most operations that are looked through for one address.
const FUEL: u32 = 48;
/// A flat index that is cut into lines of more tiles than this seldom breaks within one.
const LONG_LINE: u64 = 8;

impl Widener<'_, '_> {
    /// Builds an access, and before it a quicker one for when the address is as regular as is likely.
    pub(super) fn by_address(
        &mut self,
        address: Address,
        access: Access,
        build: impl Fn(&mut Self, &Address) -> Values,
    ) -> Values {
        let is_quick = |stride: &i64| *stride == 0 || self.record_length(*stride, access).is_some();
        let (Address::Indexed { starts, indices, scale }, true) = (&address, self.columns() >= 4)
        else {
            return build(self, &address);
        };
        let Some(stride) = self
            .likely_stride(access.pointer)
            .filter(is_quick)
            .filter(|stride| stride % i64::from(*scale) == 0)
        else {
            return build(self, &address);
        };
        let places = Places { starts, indices: *indices, scale: *scale };
        oxcl_passes::Transformation::RegularityTest.fired();
        let (mask, notes) = (self.mask, self.notes.len());
        let (first, off_first) = self.run_through(0, places, stride, mask);
        let breaks = self.job.tiling.splits_vectors()
            && stride != 0
            && self.has_short_lines(access.pointer, &mut { FUEL });
        let (last, off_both) = match breaks {
            true => self.run_through(self.columns() - 1, places, stride, off_first),
            false => (first.clone(), off_first),
        };
        let is_irregular = self.any(off_both);
        let is_regular = self.out.not(is_irregular);
        let results = self.either(is_regular, |this, is_regular| {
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
        });
        self.notes.truncate(notes);
        self.note("this access is tested for regularity at run time, and gathered or scattered if it has none");
        results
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

    /// Whether a value comes from a flat index that is cut into lines which often end within a tile's row, as when a
    /// group copies a patch and its halo.
    fn has_short_lines(&self, value: Value, fuel: &mut u32) -> bool {
        let node = &self.source[value];
        if *fuel == 0 || self.shapes[value].linear().is_some() || !node.op.is_pure() {
            return false;
        }
        *fuel -= 1;
        let columns = u64::from(self.columns());
        let is_short = |line: u64| !line.is_multiple_of(columns) && line < LONG_LINE * columns;
        matches!(node.op, Op::Binary(op) if op.is_division())
            && self.source.as_bits(node.args[1]).is_some_and(is_short)
            || node.args.iter().any(|&arg| self.has_short_lines(arg, fuel))
    }
}
