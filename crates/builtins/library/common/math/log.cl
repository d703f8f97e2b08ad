// Logarithms: x = (1 + f) 2^e with 1 + f in [sqrt(1/2), sqrt(2)), and log(x) = e log(2) + log1p(f).

// Returns f. For a special x, `e` holds the special result, which then absorbs the finite log1p(f).
static gentype log_reduce(gentype x, private gentype *e) {
    gentype exponent;
    gentype f = split_exponent(x, SQRT_HALF, &exponent) - GEN(1);
    exponent = x < INF ? exponent : x;
    exponent = x == GEN(0) ? -INF : exponent;
    *e = x < GEN(0) ? QUIET_NAN : exponent;
    return f;
}

// log1p(f) - f + addend
static gentype log1p_tail(gentype f, gentype addend) {
#if GEN_BITS == 32
    return mad(f * f, log1p_poly(f), addend);
#else
    // log1p(f) = 2 atanh(s), and 2s = f - sf, which keeps the division's error out of the first term.
    gentype s = f / (f + GEN(2));
    gentype z = s * s;
    return mad(s, mad(z, log_ratio_poly(z), -f), addend);
#endif
}

gentype log(genreal x) {
    gentype e;
    gentype f = log_reduce(x, &e);
    return mad(e, LN2, log1p_tail(f, f));
}

gentype log2(genreal x) {
    gentype e;
    gentype f = log_reduce(x, &e);
    return mad(log1p_tail(f, f), LOG2_E, e);
}

gentype log10(genreal x) {
    gentype e;
    gentype f = log_reduce(x, &e);
    // The split constant makes powers of ten come out exact. Its low part is positive, which keeps
    // an infinite e infinite.
    return mad(e, LOG10_2_HI, mad(f, LOG10_E, mad(log1p_tail(f, GEN(0)), LOG10_E, e * LOG10_2_LO)));
}

// log1p(x) + doublings log(2)
static gentype log1p_doubled(gentype x, gentype doublings) {
    gentype sum = x + GEN(1);
    gentype e;
    gentype f = log_reduce(sum, &e);
    e += doublings;
    // What rounding the sum lost, times the slope of the logarithm.
    gentype lost = fabs(e) < INF ? (x - (sum - GEN(1))) / sum : GEN(0);
    return mad(e, LN2_HI, f + log1p_tail(f, mad(e, LN2_LO, lost)));
}

gentype log1p(genreal x) {
    return fabs(x) < NEGLIGIBLE ? x : log1p_doubled(x, GEN(0));
}

// Above this, 1 vanishes beside x, and asinh(x) and acosh(x) are log(2x).
#define DOMINANT (GEN(1) / NEGLIGIBLE)

gentype asinh(genreal x) {
    gentype a = fabs(x);
    bool large = a > DOMINANT;
    gentype excess = a * a / (GEN(1) + sqrt(mad(a, a, GEN(1))));
    return copysign(log1p_doubled(large ? a : a + excess, large ? GEN(1) : GEN(0)), x);
}

gentype acosh(genreal x) {
    bool large = x > DOMINANT;
    gentype t = x - GEN(1);
    gentype result = log1p_doubled(large ? t : t + sqrt(mad(t, t, t + t)), large ? GEN(1) : GEN(0));
    return x < GEN(1) ? QUIET_NAN : result;
}

gentype atanh(genreal x) {
    gentype a = fabs(x);
    gentype result = GEN(0.5) * log1p_doubled((a + a) / (GEN(1) - a), GEN(0));
    return a > GEN(1) ? QUIET_NAN : copysign(result, x);
}

// log(x) as the result plus `lo`, with the extra bits that survive multiplying it up to EXP_LIMIT.
// For a special x, `lo` means nothing.
static gentype log_extended(gentype x, private gentype *lo) {
    gentype e;
    gentype f = log_reduce(x, &e);

    // log1p(f) = 2 atanh(s), where s + s_lo = f / (2 + f).
    gentype inverse = GEN(1) / (f + GEN(2));
    gentype s = f * inverse;
    gentype twice = s + s;
    gentype s_lo = minus_product(f - twice, s, f) * inverse;
    gentype z = s * s;
    gentype cube = twice * z;
    gentype rest = mad(mad(s_lo, z, s_lo), GEN(2), e * LN2_LO);
#if GEN_BITS == 32
    gentype tail = cube * atanh_poly(z);
#else
    // The cubic term is up to 1% of the result, so its own roundings count too.
    gentype higher = mad(z, atanh_tail_poly(z), THIRD_REST);
    gentype factor = THIRD + higher;
    gentype tail = cube * factor;
    gentype cube_lo = mad(twice, product_error(s, s, z), product_error(twice, z, cube));
    gentype tail_lo = mad(cube, sum_error(THIRD, higher, factor), product_error(cube, factor, tail));
    rest += mad(cube_lo, factor, tail_lo);
#endif
    gentype whole = e * LN2_HI;
    gentype head = whole + twice;
    gentype hi = head + tail;
    *lo = sum_error(head, tail, hi) + (sum_error(whole, twice, head) + rest);
    return hi;
}
