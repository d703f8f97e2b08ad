//! Cuts loads and stores into pieces of at most 16 bytes, each aligned to its size.

use oxcl_analysis::addresses::accessed_type;
use oxcl_ir::*;

use super::reinterpret;

const WIDEST: u64 = 16;

pub fn split(function: &mut Function, layout: DataLayout) {
    function.rewrite(|builder, inst| {
        let node = &builder.function[inst];
        let (&(Op::Load { align } | Op::Store { align }), Some(ty)) =
            (&node.op, accessed_type(builder.function, node))
        else {
            return Rewrite::Keep;
        };
        let (size, widest) = (layout.size_of(ty), WIDEST.min(align.into()));
        if size.is_power_of_two() && size <= widest {
            return Rewrite::Keep;
        }
        let node = node.clone();
        let lane_size = layout.size_of(ty.element());
        let unit_size = lane_size.min(widest).min(8);
        let unit =
            if unit_size == lane_size { ty.element() } else { Type::int(8 * unit_size as u32) };
        let units = (size / unit_size) as u16;
        let stored = node.args.get(1).map(|&it| reinterpret(builder, it, unit.with_lanes(units)));

        let (mut lanes, mut at) = (Values::new(), 0);
        while at < size {
            // A load of three lanes takes a fourth along, since an aligned access cannot fault in part.
            let is_padded =
                stored.is_none() && !node.has_effect() && (size - at).next_power_of_two() <= widest;
            let bytes = if is_padded {
                (size - at).next_power_of_two()
            } else {
                widest.min(1 << (size - at).ilog2())
            };
            let (first, count) = ((at / unit_size) as u16, (bytes / unit_size) as u16);
            let pointer = builder.offset(layout, node.args[0], at as i64);
            let align = 1 << (u64::from(align) | at).trailing_zeros();
            if let Some(value) = stored {
                let part: Values =
                    (first..first + count).map(|lane| builder.extract(value, lane)).collect();
                let part = builder.build(&part);
                builder.flagged(Op::Store { align }, Type::VOID, &[pointer, part], node.flags);
            } else {
                let part = builder.flagged(
                    Op::Load { align },
                    unit.with_lanes(count),
                    &[pointer],
                    node.flags,
                );
                lanes.extend((0..count.min(units - first)).map(|lane| builder.extract(part, lane)));
            }
            at += bytes;
        }
        if stored.is_some() {
            return Rewrite::Remove;
        }
        let whole = builder.build(&lanes);
        Rewrite::Replace(reinterpret(builder, whole, ty))
    });
}
