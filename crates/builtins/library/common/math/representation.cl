// What the math bodies share: the layout of float and double, and arithmetic past their precision.
//
// Each body is written once for both types. It keeps to operations that every SIMD level has at
// both widths, so it converts between integers and floats by adding ROUNDER, and selects special
// values instead of branching on them.

#define BY_PRECISION(for_float, for_double) GEN(GEN_BITS == 32 ? (for_float) : (for_double))

// Relaxed math loosens the limits for float alone.
#define IS_RELAXED (FAST_MATH && GEN_BITS == 32)

#define FRACTION_BITS (GEN_MANT_DIG - 1)
#define BIAS (GEN_BITS == 32 ? 127 : 1023)
#define FRACTION_MASK (((ugentype)1 << FRACTION_BITS) - 1)
#define SIGN_MASK ((ugentype)1 << (GEN_BITS - 1))
#define ONE_BITS ((ugentype)BIAS << FRACTION_BITS)
#define INF GEN(INFINITY)
// All ones, so that selecting it is one OR with the mask of the comparison.
#define QUIET_NAN as_gentype(~(ugentype)0)

// From here up, every value is an integer.
#define INTEGERS_FROM BY_PRECISION(0x1p23f, 0x1p52)
// Adding this rounds to an integer, which is left in the low bits of the sum.
#define ROUNDER (INTEGERS_FROM * GEN(1.5))

// These two keep a NaN in x, and are one instruction each on x86.
static gentype at_most(gentype x, gentype limit) {
    return limit < x ? limit : x;
}

static gentype at_least(gentype x, gentype limit) {
    return limit > x ? limit : x;
}

// x, negated if the sign bit of `bits` is set.
static gentype flip_sign(gentype x, ugentype bits) {
    return as_gentype(as_ugentype(x) ^ (bits & SIGN_MASK));
}

static bool has_sign_bit(gentype x) {
    return as_igentype(x) < 0;
}

// 2^n, for an integer n in the range of normal exponents.
static gentype power_of_two(gentype n) {
    return as_gentype(as_ugentype(n + (ROUNDER + BIAS)) << FRACTION_BITS);
}

// ROUNDER for an exponent that goes to `scale_by`.
#define SCALE_ROUNDER (ROUNDER + 2 * BIAS)

gentype scale_instruction(gentype x, gentype n) __asm("scale");

// x 2^n, where `rounded` is n + SCALE_ROUNDER and n is up to twice as large as an exponent.
// Two steps reach the subnormals and infinity with one rounding.
static gentype scale_by(gentype x, gentype rounded) {
    if (HAS_SCALE)
        return scale_instruction(x, rounded - SCALE_ROUNDER);
    ugentype whole = as_ugentype(rounded);
    ugentype first = whole >> 1;
    return x * as_gentype(first << FRACTION_BITS) * as_gentype((whole - first) << FRACTION_BITS);
}

// Returns m in [least, 2 least) with x = m 2^exponent, for a finite x > 0 and `least` in [1/2, 1].
static gentype split_exponent(gentype x, gentype least, private gentype *exponent) {
    bool subnormal = x < GEN_MIN;
    ugentype bits = as_ugentype(subnormal ? x * INTEGERS_FROM : x) + (ONE_BITS - as_ugentype(least));
    gentype biased = as_gentype(bits >> FRACTION_BITS | as_ugentype(INTEGERS_FROM));
    *exponent = biased - (subnormal ? INTEGERS_FROM + (BIAS + FRACTION_BITS) : INTEGERS_FROM + BIAS);
    return as_gentype((bits & FRACTION_MASK) + as_ugentype(least));
}

// The upper half of the significand, whose products with another are exact.
static gentype upper_half(gentype x) {
    return as_gentype(as_ugentype(x) & (~(ugentype)0 << ((GEN_MANT_DIG + 1) / 2)));
}

// a b - product, where `product` is a b rounded.
static gentype product_error(gentype a, gentype b, gentype product) {
#if HAS_FMA
    return fma(a, b, -product);
#else
    gentype a_hi = upper_half(a), a_lo = a - a_hi;
    gentype b_hi = upper_half(b), b_lo = b - b_hi;
    return (a_hi * b_hi - product) + a_hi * b_lo + a_lo * b_hi + a_lo * b_lo;
#endif
}

// c - a b, without the product's rounding, for a c close to a b.
static gentype minus_product(gentype c, gentype a, gentype b) {
#if HAS_FMA
    return fma(-a, b, c);
#else
    gentype product = a * b;
    return (c - product) - product_error(a, b, product);
#endif
}

// a + b - sum, where `sum` is a + b rounded, and a is zero or the larger.
static gentype sum_error(gentype a, gentype b, gentype sum) {
    return (a - sum) + b;
}
