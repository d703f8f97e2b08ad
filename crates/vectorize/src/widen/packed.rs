//! Instructions on vectors, in a kernel whose own vectors fill the registers.
//!
//! They are repeated for each of a few work-items. Such a value lies in one long vector, item after item.

use oxcl_ir::*;

use super::{Lanes, Widener, permute};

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
        let results: Values = (0..self.width()).map(|item| self.for_item(node, item)).collect();
        Some(if node.ty.is_void() {
            Lanes::Fields(Vec::new())
        } else {
            Lanes::Varying(permute::concat(self.out, &results))
        })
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
        let result = self.out.flagged(op, node.ty, &args, node.flags - Flags::NSW - Flags::NUW);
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
