//! Instructions on vectors, in a kernel that keeps them whole.
//!
//! Such a value lies in one long vector, item after item. Vectors that fill a register are worked on item by
//! item, and shorter ones all at once.

use oxcl_analysis::addresses::accessed_type;
use oxcl_ir::*;

use super::address::Address;
use super::{Lanes, Widener, permute};
use crate::plan::Access;

impl Widener<'_, '_> {
    /// Leaves to the usual rules what involves no vector, or has an effect other than a store.
    pub(super) fn widen_packed(&mut self, inst: Value) -> Option<Lanes> {
        let node = &self.source[inst];
        let has_vector =
            node.ty.is_vector() || node.args.iter().any(|&arg| self.source.ty(arg).is_vector());
        if !has_vector
            || !(node.op.is_pure() || matches!(node.op, Op::Load { .. } | Op::Store { .. }))
        {
            return None;
        }
        if self.shapes[inst].is_uniform() {
            return Some(self.repeat(node, 0, false));
        }
        oxcl_passes::Transformation::WholeVectors.fired();
        if let Some(lanes) = self.for_all_items(inst) {
            return Some(lanes);
        }
        let results: Values = (0..self.width()).map(|item| self.for_item(node, item)).collect();
        Some(if node.ty.is_void() {
            Lanes::Fields(Vec::new())
        } else {
            Lanes::Varying(permute::concat(self.out, &results))
        })
    }

    fn for_all_items(&mut self, inst: Value) -> Option<Lanes> {
        let node = &self.source[inst];
        let types = || node.args.iter().map(|&arg| self.source.ty(arg)).chain([node.ty]);
        let register = 8 * self.job.costs.vector_bytes;
        let is_short =
            |ty: Type| ty.bits() * u32::from(ty.lanes) < register && ty.lanes.is_power_of_two();
        if !types().any(|ty| ty.is_vector() && ty.bits() > 1 && is_short(ty))
            || self.shapes[inst].linear().is_some() && !node.ty.is_void()
        {
            return None;
        }
        let (lanes, all) = (node.ty.lanes, self.wide(node.ty).lanes);
        let is_lanewise = node.args.iter().all(|&arg| self.source.ty(arg).lanes == lanes);
        Some(Lanes::Varying(match &node.op {
            Op::Load { .. } | Op::Store { .. } => return self.move_end_to_end(inst),
            Op::Binary(_) | Op::Compare(_) | Op::Intrinsic(_) | Op::Select if is_lanewise => {
                self.compute(node)
            }
            Op::Cast(_) if node.ty.bits() > 0 && self.source.ty(node.args[0]).bits() > 0 => {
                self.compute(node)
            }
            Op::Splat => {
                let scalars = self.vector(node.args[0]);
                permute::pick(self.out, scalars, all, |lane| lane / lanes)
            }
            Op::Extract => {
                let (count, field) =
                    (self.source.ty(node.args[0]).lanes, self.source.as_bits(node.args[1])?);
                let (whole, field) = (self.vector(node.args[0]), (field % u64::from(count)) as u16);
                permute::pick(self.out, whole, all, |item| item * count + field)
            }
            Op::Shuffle(picks) => {
                let (count, width) = (self.source.ty(node.args[0]).lanes, self.width());
                let [a, b] = [0, 1].map(|side| self.vector(node.args[side]));
                let of_item = |item| {
                    picks
                        .iter()
                        .map(move |pick| (pick / count * width + item) * count + pick % count)
                };
                self.out.shuffle(a, b, &(0..width).flat_map(of_item).collect::<Vec<_>>())
            }
            _ => return None,
        }))
    }

    /// A load or store of vectors that lie side by side in memory.
    fn move_end_to_end(&mut self, inst: Value) -> Option<Lanes> {
        let (node, access) = (&self.source[inst], self.plan.accesses[&inst]);
        let ty = accessed_type(self.source, node)?;
        let stride = access.size * i64::from(ty.lanes);
        if !ty.lanes.is_power_of_two()
            || self.plan.addresses[&inst].stride().or(access.guess.map(|guess| guess.0))
                != Some(stride)
        {
            return None;
        }
        let rows = self.job.tiling.rows;
        let (address, stored) =
            (self.address(inst), node.args.get(1).map(|&value| self.vector(value)));
        let moved = self.by_address(address, access, |this, address| match address {
            Address::Linear { starts, stride: found } if *found == stride => {
                let lanes = this.columns() * ty.lanes;
                let row = |row: u16| {
                    let mask = permute::pick(this.out, this.mask, lanes, |lane| {
                        (row * lanes + lane) / ty.lanes
                    });
                    let stored =
                        stored.map(|stored| vec![permute::part(this.out, stored, row, lanes)]);
                    this.move_records(
                        starts[usize::from(row) % starts.len()],
                        mask,
                        1,
                        Access { count: 1, ..access },
                        stored,
                    )
                };
                let rows: Values = (0..rows).flat_map(row).collect();
                stored.is_none().then(|| permute::concat(this.out, &rows)).into_iter().collect()
            }
            _ => {
                let items: Values =
                    (0..this.width()).map(|item| this.for_item(node, item)).collect();
                stored.is_none().then(|| permute::concat(this.out, &items)).into_iter().collect()
            }
        });
        Some(moved.first().map_or(Lanes::Fields(Vec::new()), |&loaded| Lanes::Varying(loaded)))
    }

    fn for_item(&mut self, node: &Node, item: u16) -> Value {
        let mut args: Values = node.args.iter().map(|&arg| self.slice(arg, item)).collect();
        let is_full = self.is_full(self.mask);
        let mut masked = |op: Op, ty: Type| {
            let is_on = self.out.extract(self.mask, item);
            args.push(self.out.splat(is_on, ty.lanes));
            op
        };

        let op = match node.op {
            Op::Load { align } if !is_full => masked(Op::MaskedLoad { align }, node.ty),
            Op::Store { align } if !is_full => {
                masked(Op::MaskedStore { align }, self.source.ty(node.args[1]))
            }
            ref op => op.clone(),
        };
        let result = self.out.flagged(
            op,
            node.ty,
            &args,
            node.flags - Flags::NSW - Flags::NUW - Flags::STREAMING,
        );
        if node.ty.is_void() {
            result
        } else {
            self.reinterpret(result, self.wide(node.ty).with_lanes(node.ty.lanes))
        }
    }

    /// One work-item's value.
    fn slice(&mut self, value: Value, item: u16) -> Value {
        let (ty, lanes) = (self.source.ty(value), self.get(value));
        if !ty.is_vector() {
            let item = self.out.int(Type::I32, item.into());
            return self.lane(&lanes, ty, Some(item));
        }
        match lanes {
            Lanes::Linear(firsts, _) => firsts[0],
            _ => {
                let all = self.spread(&lanes);
                permute::part(self.out, all, item, ty.lanes)
            }
        }
    }

    /// From one vector for each field.
    pub(super) fn pack(&mut self, fields: &[Lanes]) -> Value {
        let vectors: Values = fields.iter().map(|field| self.spread(field)).collect();
        let places =
            (0..self.width()).flat_map(|item| vectors.iter().map(move |&vector| (vector, item)));
        let scalars: Values = places.map(|(vector, item)| self.out.extract(vector, item)).collect();
        self.out.build(&scalars)
    }
}
