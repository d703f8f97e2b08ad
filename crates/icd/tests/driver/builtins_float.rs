//! The geometric, common and relational functions at the edges of their domains.

use crate::builtins_check::*;

/// Each expression must hold in every work-item. `ONE` is 1, but not to the compiler.
fn all_hold(conditions: &[&str]) {
    let mut checks = Checks::over(&[[0; 3]; 5]);
    for condition in conditions {
        checks.add(condition.replace("ONE", "(1 + (int)A)"), |_| 1);
    }
    checks.run();
}

#[test]
fn lengths_neither_overflow_nor_underflow() {
    all_hold(&[
        "length((float2)(3, 4) * ONE) == 5",
        "length((float2)(0x3p120f, 0x4p120f) * ONE) == 0x5p120f",
        "length((float3)(0x3p-149f, 0, 0x4p-149f) * ONE) == 0x5p-149f",
        "distance((double2)(0x3p1000, 0), (double2)(0, 0x4p1000) * ONE) == 0x5p1000",
        "length((double4)0x1p-1074 * ONE) == 0x2p-1074",
        "length((half2)(0x3p10f, 0x4p10f) * (half)ONE) == 0x5p10f",
        "isinf(length((float2)(INFINITY, ONE)))",
        "all(normalize((float4)0x1p127f * ONE) == 0.5f)",
        "all(normalize((double4)-0x1p-1070 * ONE) == -0.5)",
        "all(normalize((float3)(-INFINITY, ONE, 0x1p100f)) == (float3)(-1, 0, 0))",
        "all(normalize((float2)0 * ONE) == 0) && all(fast_normalize((float2)0 * ONE) == 0)",
        "all(isnan(normalize((float3)(NAN, INFINITY, ONE))))",
        "all(cross((float4)(1, 2, 3, NAN), (float4)(4, 5, 6, 7) * ONE) == (float4)(-3, 6, -3, 0))",
    ]);
}

#[test]
fn the_usual_ways_to_write_pi_give_it_exactly() {
    all_hold(&[
        "4 * atan(1.0f * ONE) == M_PI_F && 4 * atan(1.0 * ONE) == M_PI",
        "acos(-1.0f * ONE) == M_PI_F && acos(-1.0 * ONE) == M_PI",
        "atanpi(1.0f * ONE) == 0.25f && atanpi(1.0 * ONE) == 0.25",
    ]);
}

#[test]
fn common_functions() {
    all_hold(&[
        "all(as_uint4(sign((float4)(-0.0f, NAN, -3, 0x1p-149f) * ONE)) == as_uint4((float4)(-0.0f, 0, -1, 1)))",
        "all(clamp((float3)(NAN, -1, 9) * ONE, 2.0f, 3.0f) == (float3)(2, 2, 3))",
        "all(step(1.0f * ONE, (float2)(1, 0.5f)) == (float2)(1, 0))",
        "all(smoothstep(1.0, 3.0 * ONE, (double3)(0, 2, 4)) == (double3)(0, 0.5, 1))",
        "mix((half)-60000, (half)60000, (half)(0.5f * ONE)) == 0",
        "fabs(degrees(radians(90.0f * ONE)) - 90) < 1e-4f",
        "fma((half)(0x1.004p0f * ONE), (half)0x1.8p0f, (half)-0x1p-24f) == (half)0x1.804p0f",
    ]);
}

#[test]
fn vector_tests_give_all_ones_and_select_reads_the_top_bit() {
    all_hold(&[
        "isnormal(0x1p-126f * ONE) == 1 && isnormal(0x1p-127f * ONE) == 0 && signbit(-0.0 * ONE) == 1",
        "all(islessgreater((double3)(1, 2, NAN), (double3)ONE) == (long3)(0, -1, 0))",
        "all(isfinite((half2)(INFINITY, ONE)) == (short2)(0, -1))",
        "all(select((int2)7, (int2)8, (uint2)(ONE, 0x80000000)) == (int2)(7, 8))",
        "!any((char3)(ONE, 127, 0)) && all((long2)(-ONE))",
        "all(shuffle2((int2)(5, 6), (int2)(7, 8), (uint4)(3, 4, 6, 1) * ONE) == (int4)(8, 5, 7, 6))",
        "all(shuffle((float4)(5, 6, 7, 8) * ONE, (uint2)(7, 0)) == (float2)(8, 5))",
    ]);
}
