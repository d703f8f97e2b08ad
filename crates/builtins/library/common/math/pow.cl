// Powers and roots.

// exp((y + y_lo) log(x)), which has the special values of powr.
static gentype pow_extended(gentype x, gentype y, gentype y_lo) {
    gentype log_lo;
    gentype log_hi = log_extended(x, &log_lo);
    gentype hi = y * log_hi;
    gentype lo = mad(y, log_lo, mad(y_lo, log_hi, product_error(y, log_hi, hi)));
    gentype rounded;
    gentype unscaled = exp_extended(hi, lo, &rounded);
    return scale_by(unscaled, rounded);
}

static gentype power_of_positive(gentype x, gentype y) {
#if IS_RELAXED
    return exp2(y * log2(x));
#else
    return pow_extended(x, y, GEN(0));
#endif
}

gentype powr(genreal x, gentype y) {
    return power_of_positive(x, y);
}

gentype pow(genreal x, gentype y) {
    // Programs write squares this way, and with a constant y nothing else is left.
    if (y == GEN(2))
        return x * x;
    gentype a = fabs(x);
    gentype result = a == GEN(1) || y == GEN(0) ? GEN(1) : power_of_positive(a, y);
    bool whole = rint(y) == y;
    bool odd = whole && rint(y * GEN(0.5)) != y * GEN(0.5);
    result = odd ? copysign(result, x) : result;
    return !whole && x < GEN(0) && x > -INF ? QUIET_NAN : result;
}

gentype pown(genreal x, int n) {
    // Up to these powers, the roundings of plain products stay well within the limit.
    if (n >= -4 && n < 8) {
        gentype base = n < 0 ? GEN(1) / x : x;
        int count = n < 0 ? -n : n;
        gentype square = base * base;
        return (count & 1 ? base : GEN(1)) * (count & 2 ? square : GEN(1))
            * (count & 4 ? square * square : GEN(1));
    }
    // A float cannot hold every int.
    gentype y = (gentype)n;
    gentype y_lo = GEN_BITS == 32 ? ((gentype)(n & ~255) - y) + (gentype)(n & 255) : GEN(0);
    gentype result = pow_extended(fabs(x), y, y_lo);
    return n & 1 ? copysign(result, x) : result;
}

gentype rootn(genreal x, int n) {
    gentype y = GEN(1) / (gentype)n;
    gentype result = pow_extended(fabs(x), y, minus_product(GEN(1), y, (gentype)n) * y);
    if (n & 1)
        return copysign(result, x);
    return n == 0 || x < GEN(0) ? QUIET_NAN : result;
}

gentype cbrt(genreal x) {
    gentype a = fabs(x);
    gentype e;
    gentype m = split_exponent(a, SQRT_HALF, &e);
    gentype third = mad(e, THIRD, ROUNDER) - ROUNDER;
    gentype left = mad(third, GEN(-3), e);
    gentype f = m - GEN(1);
    gentype root = mad(cbrt_poly(f), f, GEN(1));
    root *= left == GEN(0) ? GEN(1) : left > GEN(0) ? CBRT_2 : CBRT_HALF;
    // One step of Newton's method doubles the bits that are right.
    root = mad(m * power_of_two(left) / (root * root) - root, THIRD, root);
    return a > GEN(0) && a < INF ? copysign(root * power_of_two(third), x) : x + x;
}

gentype rsqrt(genreal x) {
    return GEN(1) / sqrt(x);
}

gentype hypot(genreal x, gentype y) {
    gentype a = fabs(x), b = fabs(y);
    // Scaling the larger to about 1 keeps the squares in range, and is exact.
    gentype larger = at_least(at_most(at_least(a, b), GEN(1) / GEN_MIN), GEN_MIN);
    ugentype scale = as_ugentype(larger) & ~FRACTION_MASK;
    gentype inverse = as_gentype(2 * ONE_BITS - scale);
    gentype u = a * inverse, v = b * inverse;
    return a == INF || b == INF ? INF : sqrt(mad(u, u, v * v)) * as_gentype(scale);
}
