//! Intel's sub-group extensions.

use super::*;
use crate::gate::*;
use crate::row::Effects;
use crate::types::Access::*;
use crate::types::ImageKind::D2;

pub(super) fn add(rows: &mut Rows) {
    exchanges(rows);
    blocks(rows);
}

fn exchanges(rows: &mut Rows) {
    const CHARS: &[Element] = &[Char, UChar];
    const SHORTS: &[Element] = &[Short, UShort];
    let mut add = |names: &'static str, shape, elements, lanes, gate| {
        rows.lanewise(names, shape).over(elements, lanes).needs(gate).effects(Effects::CONVERGENT);
    };
    for (elements, lanes, gate) in [
        (&[Int, UInt, Float][..], WIDTHS, INTEL_SUB_GROUPS),
        (&[Long, ULong, Half, Double], &[1], INTEL_SUB_GROUPS),
        (&[Long, ULong], VECTORS, INTEL_LONGS),
        (CHARS, WIDTHS, INTEL_CHARS),
        (SHORTS, WIDTHS, INTEL_SHORTS),
    ] {
        add("intel_sub_group_shuffle{,_xor}", "(T#n, uint) -> T#n", elements, lanes, gate);
        add("intel_sub_group_shuffle_{up,down}", "(T#n, T#n, uint) -> T#n", elements, lanes, gate);
    }
    for (elements, gate) in [(CHARS, INTEL_CHARS), (SHORTS, INTEL_SHORTS)] {
        const COMBINING: &str =
            "intel_sub_group_{reduce,scan_inclusive,scan_exclusive}_{add,min,max}";
        add("intel_sub_group_broadcast", "(T#n, uint) -> T#n", elements, &[1, 2, 3, 4, 8], gate);
        add(COMBINING, "(T) -> T", elements, &[1], gate);
    }
}

fn blocks(rows: &mut Rows) {
    const COUNTS: [&[u8]; 5] = [&[1], &[2], &[4], &[8], &[16]];
    for (suffix, element, counts, gate) in [
        ("", &[UInt], &COUNTS[..4], INTEL_SUB_GROUPS),
        ("_ui", &[UInt], &COUNTS[..4], INTEL_SUB_GROUPS),
        ("_uc", &[UChar], &COUNTS[..], INTEL_CHARS),
        ("_us", &[UShort], &COUNTS[..], INTEL_SHORTS),
        ("_ul", &[ULong], &COUNTS[..4], INTEL_LONGS),
    ] {
        for &lanes in counts {
            let count = if lanes == [1] { String::new() } else { lanes[0].to_string() };
            for (verb, of_buffer, of_image, accesses, effects) in [
                (
                    "read",
                    "(A const T*) -> T#n",
                    "(image, int2) -> T#n",
                    &[ReadOnly, ReadWrite],
                    Effects::READS,
                ),
                (
                    "write",
                    "(A T*, T#n) -> void",
                    "(image, int2, T#n) -> void",
                    &[WriteOnly, ReadWrite],
                    Effects::ALL,
                ),
            ] {
                let name = format!("intel_sub_group_block_{verb}{suffix}{count}");
                for (space, gate) in [(&[Global], gate), (&[Local], gate | INTEL_LOCAL_BLOCKS)] {
                    rows.add(name.clone(), of_buffer)
                        .over(element, lanes)
                        .within(space)
                        .needs(gate)
                        .effects(effects);
                }
                rows.add(name, of_image)
                    .over(element, lanes)
                    .images(&[D2], accesses)
                    .needs(gate)
                    .effects(effects);
            }
        }
    }
}
