// The gamma function: by its recurrence from [1/2, 3/2] near zero, and by Stirling's series beyond.

#define STIRLING_FROM GEN(11.5)

// With n = rint(x), the product that takes tgamma(1 + x - n) to tgamma(x): a factor for n > 0, and
// otherwise a divisor. Each term is exact.
static gentype gamma_steps(gentype x, gentype n) {
    gentype product = GEN(1);
    for (gentype k = n > GEN(0) ? GEN(1) : n; k < (n > GEN(0) ? n : GEN(1)); k += GEN(1))
        product *= x - k;
    return product;
}

// Zero counts as a pole only for lgamma: tgamma takes its sign.
static bool is_negative_integer(gentype x) {
    return x < GEN(0) && rint(x) == x;
}

// tgamma(a) / (sqrt(2 pi) a^(a - 1/2) exp(-a)) - 1
static gentype stirling_correction(gentype a) {
    gentype inverse = GEN(1) / a;
    return inverse * stirling_poly(inverse);
}

static gentype tgamma_far(gentype x) {
    // Here the result has overflowed, or vanished.
    gentype a = at_most(fabs(x), BY_PRECISION(48.0f, 200.0));
    gentype log_lo;
    gentype log_hi = log_extended(a, &log_lo);
    gentype power = a - GEN(0.5);
    gentype product = power * log_hi;
    gentype hi = product - a;
    gentype lo = mad(power, log_lo, product_error(power, log_hi, product) + sum_error(product, -a, hi));
    gentype factor = mad(stirling_correction(a), SQRT_2PI, SQRT_2PI);
    // The reflection: tgamma(-a) = pi / (a sinpi(-a) tgamma(a)).
    bool reflect = x < GEN(0);
    factor = reflect ? PI / (a * sinpi(x) * factor) : factor;
    gentype rounded;
    gentype unscaled = exp_extended(reflect ? -hi : hi, reflect ? -lo : lo, &rounded);
    return scale_by(unscaled * factor, rounded);
}

gentype tgamma(genreal x) {
    gentype result;
    if (fabs(x) < STIRLING_FROM) {
        gentype n = rint(x);
        gentype steps = gamma_steps(x, n + GEN(0));
        gentype reciprocal = mad(gamma_poly(x - n), x - n, GEN(1));
        result = n > GEN(0) ? steps / reciprocal : GEN(1) / (steps * reciprocal);
    } else {
        result = tgamma_far(x);
    }
    return is_negative_integer(x) ? QUIET_NAN : result;
}

gentype lgamma(genreal x) {
    gentype a = fabs(x);
    if (a < STIRLING_FROM) {
        gentype n = rint(x);
        gentype steps = log(fabs(gamma_steps(x, n)));
        // Adding zero makes the results at 1 and 2 positive.
        return (n > GEN(0) ? steps : -steps) - log1p(gamma_poly(x - n) * (x - n)) + GEN(0);
    }
    gentype far = mad(a - GEN(0.5), log(a) - GEN(1), log1p(stirling_correction(a)) + (LOG_SQRT_2PI - GEN(0.5)));
    gentype result = x < GEN(0) ? log(PI / fabs(a * sinpi(a))) - far : far;
    return is_negative_integer(x) ? INF : result;
}

gentype lgamma_r(genreal x, private int *sign) {
    bool negative = x < GEN(0) && sinpi(x) < GEN(0);
    *sign = x == GEN(0) || is_negative_integer(x) ? 0 : negative ? -1 : 1;
    return lgamma(x);
}
