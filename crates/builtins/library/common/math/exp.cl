// Exponentials: x = n log(2) + r with |r| <= log(2) / 2, and the result is exp(r) 2^n.

// Beyond this, exp is zero or infinite, even times a moderate factor. `scale_by` still reaches it.
#define EXP_LIMIT BY_PRECISION(150.0f, 1000.0)

static gentype clamp_magnitude(gentype x, gentype limit) {
    return at_least(at_most(x, limit), -limit);
}

// Returns r, and n + rounder in `rounded`.
static gentype exp_reduce(gentype x, gentype rounder, private gentype *rounded) {
    *rounded = mad(x, LOG2_E, rounder);
    gentype n = *rounded - rounder;
    return mad(n, -LN2_LO, mad(n, -LN2_HI, x));
}

static gentype expm1_reduced(gentype r) {
    return mad(r * r, expm1_poly(r), r);
}

// exp(hi + lo), to be passed with `rounded` to `scale_by`. It is accurate enough that a result
// which can be represented, such as a small power of an integer, nearly always comes out exact.
static gentype exp_extended(gentype hi, gentype lo, private gentype *rounded) {
    gentype x = clamp_magnitude(hi, EXP_LIMIT);
    *rounded = mad(x, LOG2_E, SCALE_ROUNDER);
    gentype n = *rounded - SCALE_ROUNDER;
    gentype r_hi = mad(n, -LN2_HI, x);
    gentype r_lo = mad(n, -LN2_LO, x == hi ? lo : GEN(0));
    gentype r = r_hi + r_lo;
    return (mad(r * r, expm1_poly(r), r_lo) + r_hi) + GEN(1);
}

gentype exp(genreal x) {
    gentype rounded;
    gentype r = exp_reduce(clamp_magnitude(x, EXP_LIMIT), SCALE_ROUNDER, &rounded);
    return scale_by(mad(exp_poly(r), r, GEN(1)), rounded);
}

// exp2(x), for an x whose result is normal. One step below those it gives zero, and above infinity.
static gentype exp2_normal(gentype x) {
    gentype rounded = x + (ROUNDER + BIAS);
    gentype r = x - (rounded - (ROUNDER + BIAS));
    return mad(exp2_poly(r), r, GEN(1)) * as_gentype(as_ugentype(rounded) << FRACTION_BITS);
}

gentype exp2(genreal x) {
    x = clamp_magnitude(x, GEN(BIAS + 2 * GEN_MANT_DIG));
    gentype rounded = x + SCALE_ROUNDER;
    gentype r = x - (rounded - SCALE_ROUNDER);
    return scale_by(mad(exp2_poly(r), r, GEN(1)), rounded);
}

gentype exp10(genreal x) {
    x = clamp_magnitude(x, BY_PRECISION(50.0f, 350.0));
    gentype rounded = mad(x, LOG2_10, SCALE_ROUNDER);
    gentype n = rounded - SCALE_ROUNDER;
    gentype r = mad(n, -LOG10_2_LO, mad(n, -LOG10_2_HI, x));
    return scale_by(expm1_reduced(r * LN10) + GEN(1), rounded);
}

// Below this, x^2 vanishes beside x.
#define NEGLIGIBLE BY_PRECISION(0x1p-25f, 0x1p-54)
// Above this, exp(-x) vanishes beside 1.
#define SATURATED BY_PRECISION(18.0f, 38.0)

gentype expm1(genreal x) {
    gentype rounded;
    gentype clamped = at_least(at_most(x, BY_PRECISION(89.0f, 710.0)), -SATURATED);
    gentype r = exp_reduce(clamped, ROUNDER + (BIAS - 1), &rounded);
    // 2^n itself can overflow where the result does not.
    gentype half_scale = as_gentype(as_ugentype(rounded) << FRACTION_BITS);
    gentype halved = mad(half_scale, expm1_reduced(r), half_scale - GEN(0.5));
    return fabs(x) < NEGLIGIBLE ? x : halved + halved;
}

// (exp(a) + sign exp(-a)) / 2, for a >= 0. The even and odd parts of exp(r) give both
// exponentials, with no division. It works at a quarter of the scale, so that 2^n cannot overflow.
static gentype hyperbolic(gentype a, gentype sign) {
    gentype rounded;
    gentype r = exp_reduce(at_most(a, BY_PRECISION(90.0f, 711.0)), ROUNDER, &rounded);
    gentype n = rounded - ROUNDER;
    gentype z = r * r;
    gentype odd = mad(r * z, sinh_poly(z), r);
    gentype even = z * cosh_poly(z);
    gentype up = power_of_two(n - GEN(3));
    gentype down = sign * power_of_two(GEN(-3) - at_most(n, GEN(GEN_MANT_DIG)));
    return (mad(up + down, even, (up - down) * odd) + (up + down)) * GEN(4);
}

gentype sinh(genreal x) {
    gentype a = fabs(x);
    return a < NEGLIGIBLE ? x : copysign(hyperbolic(a, GEN(-1)), x);
}

gentype cosh(genreal x) {
    return hyperbolic(fabs(x), GEN(1));
}

gentype tanh(genreal x) {
    gentype rounded;
    gentype r = exp_reduce(at_most(fabs(x + x), SATURATED + GEN(1)), ROUNDER + BIAS, &rounded);
    gentype scale = as_gentype(as_ugentype(rounded) << FRACTION_BITS);
    gentype grown = mad(scale, expm1_reduced(r), scale - GEN(1));
    return copysign(grown / (grown + GEN(2)), x);
}
