//! Functions of numbers.

use super::*;
use crate::gate::*;
use crate::row::Effects;

const UNARY: &str = "(T#n) -> T#n";
const BINARY: &str = "(T#n, T#n) -> T#n";
const TERNARY: &str = "(T#n, T#n, T#n) -> T#n";

pub(super) fn add(rows: &mut Rows) {
    for add_family in
        [math, integer, common, geometric, relational, conversions, dot_products, amd_media]
    {
        add_family(rows);
    }
}

fn math(rows: &mut Rows) {
    rows.lanewise(
        "{,a}{cos,sin,tan}{,h,pi} cbrt ceil erf erfc exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb \
         rint round rsqrt sqrt tgamma trunc",
        UNARY,
    )
    .over(FLOATS, WIDTHS);
    rows.lanewise(
        "atan2 atan2pi copysign fdim fmax fmin fmod hypot nextafter pow powr remainder",
        BINARY,
    )
    .over(FLOATS, WIDTHS);
    rows.lanewise("maxmag minmag", BINARY).over(FLOATS, WIDTHS).needs(CL11);
    rows.lanewise("fmax fmin", "(T#n, T) -> T#n").over(FLOATS, VECTORS);
    rows.lanewise("fma mad", TERNARY).over(FLOATS, WIDTHS);
    rows.lanewise("ldexp pown rootn", "(T#n, int#n) -> T#n").over(FLOATS, WIDTHS);
    rows.lanewise("ldexp", "(T#n, int) -> T#n").over(FLOATS, VECTORS);
    rows.lanewise("ilogb", "(T#n) -> int#n").over(FLOATS, WIDTHS);
    rows.lanewise("nan", "(U#n) -> T#n").over(FLOATS, WIDTHS);
    for (names, shape) in [
        ("fract modf sincos", "(T#n, A T#n*) -> T#n"),
        ("frexp lgamma_r", "(T#n, A int#n*) -> T#n"),
        ("remquo", "(T#n, T#n, A int#n*) -> T#n"),
    ] {
        rows.lanewise(names, shape).over(FLOATS, WIDTHS).within(WRITABLE).effects(Effects::WRITES);
    }
    rows.lanewise(
        "{half,native}_{cos,exp,exp2,exp10,log,log2,log10,recip,rsqrt,sin,sqrt,tan}",
        UNARY,
    )
    .over(&[Float], WIDTHS);
    rows.lanewise("{half,native}_{divide,powr}", BINARY).over(&[Float], WIDTHS);
}

fn integer(rows: &mut Rows) {
    rows.lanewise("abs", "(T#n) -> U#n").over(INTEGERS, WIDTHS);
    rows.lanewise("abs_diff", "(T#n, T#n) -> U#n").over(INTEGERS, WIDTHS);
    rows.lanewise("add_sat sub_sat hadd rhadd max min mul_hi rotate", BINARY)
        .over(INTEGERS, WIDTHS);
    rows.lanewise("max min", "(T#n, T) -> T#n").over(INTEGERS, VECTORS).needs(CL11);
    rows.lanewise("clamp", TERNARY).over(INTEGERS, WIDTHS).needs(CL11);
    rows.lanewise("clamp", "(T#n, T, T) -> T#n").over(INTEGERS, VECTORS).needs(CL11);
    rows.lanewise("clz", UNARY).over(INTEGERS, WIDTHS);
    rows.lanewise("ctz", UNARY).over(INTEGERS, WIDTHS).needs(CL20);
    rows.lanewise("popcount", UNARY).over(INTEGERS, WIDTHS).needs(CL12);
    rows.lanewise("mad_hi mad_sat", TERNARY).over(INTEGERS, WIDTHS);
    rows.lanewise("upsample", "(T#n, U#n) -> W#n")
        .over(&[Char, UChar, Short, UShort, Int, UInt], WIDTHS);
    rows.lanewise("mul24", BINARY).over(INT32, WIDTHS);
    rows.lanewise("mad24", TERNARY).over(INT32, WIDTHS);
    for (name, shape) in [
        ("bitfield_insert", "(T#n, T#n, uint, uint) -> T#n"),
        ("bitfield_extract_signed", "(T#n, uint, uint) -> I#n"),
        ("bitfield_extract_unsigned", "(T#n, uint, uint) -> U#n"),
        ("bit_reverse", UNARY),
    ] {
        rows.lanewise(name, shape).over(INTEGERS, WIDTHS).needs(BIT_OPS);
    }
}

fn common(rows: &mut Rows) {
    rows.lanewise("degrees radians sign", UNARY).over(FLOATS, WIDTHS);
    rows.lanewise("max min step", BINARY).over(FLOATS, WIDTHS);
    rows.lanewise("clamp mix smoothstep", TERNARY).over(FLOATS, WIDTHS);
    for (names, shape) in [
        ("max min", "(T#n, T) -> T#n"),
        ("clamp", "(T#n, T, T) -> T#n"),
        ("mix", "(T#n, T#n, T) -> T#n"),
        ("step", "(T, T#n) -> T#n"),
        ("smoothstep", "(T, T, T#n) -> T#n"),
    ] {
        rows.lanewise(names, shape).over(FLOATS, VECTORS);
    }
}

fn geometric(rows: &mut Rows) {
    const UP_TO_4: &[u8] = &[1, 2, 3, 4];
    rows.add("cross", BINARY).over(FLOATS, &[3, 4]);
    rows.add("dot distance", "(T#n, T#n) -> T").over(FLOATS, UP_TO_4);
    rows.add("length", "(T#n) -> T").over(FLOATS, UP_TO_4);
    rows.add("normalize", UNARY).over(FLOATS, UP_TO_4);
    rows.add("fast_distance", "(T#n, T#n) -> T").over(&[Float], UP_TO_4);
    rows.add("fast_length", "(T#n) -> T").over(&[Float], UP_TO_4);
    rows.add("fast_normalize", UNARY).over(&[Float], UP_TO_4);
}

/// A vector comparison gives -1 where the scalar one gives 1, so these are not lanewise.
fn relational(rows: &mut Rows) {
    const POWERS_OF_2: &[u8] = &[2, 4, 8, 16];
    rows.add(
        "is{equal,notequal,greater,greaterequal,less,lessequal,lessgreater,ordered,unordered}",
        "(T#n, T#n) -> B#n",
    )
    .over(FLOATS, WIDTHS);
    rows.add("is{finite,inf,nan,normal} signbit", "(T#n) -> B#n").over(FLOATS, WIDTHS);
    rows.add("any all", "(T#n) -> int").over(&[Char, Short, Int, Long], WIDTHS);
    rows.lanewise("bitselect", TERNARY).over(NUMBERS, WIDTHS);
    rows.add("select", "(T#n, T#n, I#n) -> T#n; (T#n, T#n, U#n) -> T#n").over(NUMBERS, WIDTHS);
    for (name, shape) in [("shuffle", "(T#m, U#n) -> T#n"), ("shuffle2", "(T#m, T#m, U#n) -> T#n")]
    {
        rows.add(name, shape).over(NUMBERS, POWERS_OF_2).and_lanes(POWERS_OF_2).needs(CL11);
    }
}

fn conversions(rows: &mut Rows) {
    for (names, results) in [
        ("convert_{R}{#n}{,_sat}{,_rte,_rtz,_rtp,_rtn}", INTEGERS),
        ("convert_{R}{#n}{,_rte,_rtz,_rtp,_rtn}", FLOATS),
    ] {
        rows.add(names, "(T#n) -> R#n").over(NUMBERS, WIDTHS).naming(results);
    }
}

fn dot_products(rows: &mut Rows) {
    const DOT: &str = "(uchar4, uchar4) -> uint; (char4, char4) -> int";
    const ACCUMULATE: &str = "(uchar4, uchar4, uint) -> uint; (char4, char4, int) -> int";
    for (names, shapes, gate) in [
        ("dot", DOT, DOT_4X8),
        ("dot", "(uchar4, char4) -> int; (char4, uchar4) -> int", DOT_4X8),
        ("dot_acc_sat", ACCUMULATE, DOT_4X8),
        ("dot_acc_sat", "(uchar4, char4, int) -> int; (char4, uchar4, int) -> int", DOT_4X8),
        ("dot_4x8packed_uu_uint", "(uint, uint) -> uint", DOT_4X8_PACKED),
        ("dot_4x8packed_{ss,us,su}_int", "(uint, uint) -> int", DOT_4X8_PACKED),
        ("dot_acc_sat_4x8packed_uu_uint", "(uint, uint, uint) -> uint", DOT_4X8_PACKED),
        ("dot_acc_sat_4x8packed_{ss,us,su}_int", "(uint, uint, int) -> int", DOT_4X8_PACKED),
        ("arm_dot", DOT, ARM_DOT),
        ("arm_dot_acc", ACCUMULATE, ARM_DOT_ACC_8),
        (
            "arm_dot_acc",
            "(ushort2, ushort2, uint) -> uint; (short2, short2, int) -> int",
            ARM_DOT_ACC_16,
        ),
        ("arm_dot_acc_sat", ACCUMULATE, ARM_DOT_ACC_SAT),
    ] {
        rows.add(names, shapes).needs(gate);
    }
}

fn amd_media(rows: &mut Rows) {
    rows.add("amd_pack", "(float4) -> uint").needs(AMD_MEDIA_OPS);
    rows.add("amd_sad4", "(uint4, uint4, uint) -> uint").needs(AMD_MEDIA_OPS);
    for (names, shape, elements, gate) in [
        ("amd_unpack{0,1,2,3}", "(T#n) -> float#n", &[UInt][..], AMD_MEDIA_OPS),
        ("amd_{bitalign,bytealign,lerp,sad,sadhi}", TERNARY, &[UInt], AMD_MEDIA_OPS),
        ("amd_{msad,sadw,sadd}", TERNARY, &[UInt], AMD_MEDIA_OPS2),
        ("amd_{qsad,mqsad}", "(T#n, uint#n, T#n) -> T#n", &[ULong], AMD_MEDIA_OPS2),
        ("amd_bfm", BINARY, &[UInt], AMD_MEDIA_OPS2),
        ("amd_bfe", "(T#n, uint#n, uint#n) -> T#n", INT32, AMD_MEDIA_OPS2),
        ("amd_{median3,min3,max3}", TERNARY, &[Int, UInt, Float], AMD_MEDIA_OPS2),
    ] {
        rows.lanewise(names, shape).over(elements, WIDTHS).needs(gate);
    }
}
