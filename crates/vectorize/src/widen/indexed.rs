//! Loads and stores whose lanes lie apart.

use oxcl_ir::*;

use super::{Lanes, Widener, permute};
use crate::plan::{Access, Neighbours};

/// A lane lies `scale` times its index from the start, of which there is one, or one for each row.
#[derive(Clone, Copy)]
pub(super) struct Places<'a> {
    pub starts: &'a [Value],
    pub indices: Value,
    pub scale: u32,
}

impl Widener<'_, '_> {
    /// Stores the fields if there are any, and otherwise loads them.
    pub(super) fn move_indexed(
        &mut self,
        places: Places,
        access: Access,
        stored: Option<&[Value]>,
    ) -> Values {
        let Some(neighbours) = access.neighbours else {
            return self.move_elements(places, access, stored);
        };
        let build = |this: &mut Self, is_full: bool| match (is_full, neighbours, stored) {
            (true, ..) => this.move_pieces(neighbours, places, access, stored),
            (false, Neighbours::Fields, None) if places.starts.len() == 1 => {
                let indices = this.fill_idle_lanes(places.indices);
                this.move_pieces(neighbours, Places { indices, ..places }, access, None)
            }
            _ => this.move_elements(places, access, stored),
        };
        if self.is_full(self.mask) {
            return build(self, true);
        }
        let all = self.out.inst(Op::Reduce(BinaryOp::And), Type::BOOL, &[self.mask]);
        self.either(all, build)
    }

    /// Gives the lanes that are off the index of one that is on, so that all of them may read.
    fn fill_idle_lanes(&mut self, indices: Value) -> Value {
        oxcl_passes::Transformation::FilledIdleLanes.fired();
        let safe = self.lane(&Lanes::Varying(indices), self.out.ty(indices).element(), None);
        let safe = self.out.splat(safe, self.width());
        self.out.select(self.mask, indices, safe)
    }

    pub(super) fn move_elements(
        &mut self,
        places: Places,
        access: Access,
        stored: Option<&[Value]>,
    ) -> Values {
        if access.size == 4 && access.count.is_multiple_of(2) {
            oxcl_passes::Transformation::PairedFields.fired();
            return self.move_pairs(places, access, stored);
        }
        let Places { starts, indices, scale } = places;
        let lanes = self.width() / starts.len() as u16;
        // At known places, plain stores are quicker than a scatter.
        if let (Some(&[vector]), Some(Const::Lanes(steps))) =
            (stored, self.out.function.as_const(indices).cloned())
            && self.is_full(self.mask)
        {
            for (lane, &step) in (0..).zip(steps.iter()) {
                let bytes = self.out.ty(indices).sign_extend(step).wrapping_mul(scale.into());
                let args = [
                    self.out.offset(self.job.layout, starts[usize::from(lane / lanes)], bytes),
                    self.out.extract(vector, lane),
                ];
                self.out.flagged(
                    Op::Store { align: access.align },
                    Type::VOID,
                    &args,
                    access.flags,
                );
            }
            return Values::new();
        }
        let mut loaded = Values::new();
        for field in 0..access.count {
            let parts = (0..).zip(starts).map(|(row, &start)| {
                let start = self.out.offset(self.job.layout, start, i64::from(field) * access.size);
                let [indices, mask] =
                    [indices, self.mask].map(|vector| permute::part(self.out, vector, row, lanes));
                let Some(stored) = stored else {
                    return self.out.flagged(
                        Op::Gather { scale },
                        access.element.with_lanes(lanes),
                        &[start, indices, mask],
                        access.flags,
                    );
                };
                let vector = permute::part(self.out, stored[usize::from(field)], row, lanes);
                self.out.flagged(
                    Op::Scatter { scale },
                    Type::VOID,
                    &[start, indices, vector, mask],
                    access.flags,
                )
            });
            let parts: Values = parts.collect();
            loaded.extend(stored.is_none().then(|| permute::concat(self.out, &parts)));
        }
        loaded
    }

    /// Gathers and scatters cost by the element, so two fields of 32 bits go as one of 64.
    fn move_pairs(&mut self, places: Places, access: Access, stored: Option<&[Value]>) -> Values {
        let (fields, words, pairs) =
            (self.wide(access.element), self.wide(Type::I32), self.wide(Type::I64));
        let join = |pair: &[Value]| {
            let [low, high] = [pair[0], pair[1]].map(|field| {
                let word = self.out.cast(Cast::Bitcast, field, words);
                self.out.cast(Cast::ZExt, word, pairs)
            });
            let high = self.out.binary_imm(BinaryOp::Shl, high, 32);
            self.out.binary(BinaryOp::Or, low, high)
        };
        let stored: Option<Values> = stored.map(|stored| stored.chunks(2).map(join).collect());
        let access = Access { element: Type::I64, size: 8, count: access.count / 2, ..access };
        let loaded = self.move_elements(places, access, stored.as_deref());
        let split = |pair: Value| {
            [0, 32].map(|shift| {
                let shifted = self.out.binary_imm(BinaryOp::LShr, pair, shift);
                let word = self.out.cast(Cast::Trunc, shifted, words);
                self.out.cast(Cast::Bitcast, word, fields)
            })
        };
        loaded.into_iter().flat_map(split).collect()
    }
}
