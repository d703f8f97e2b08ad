// Functions that take a number apart or put one together. All are exact.

static bool is_finite_nonzero(gentype x) {
    return fabs(x) > GEN(0) && fabs(x) < INF;
}

gentype frexp(genreal x, private int *exponent) {
    gentype e;
    gentype m = split_exponent(fabs(x), GEN(0.5), &e);
    bool ordinary = is_finite_nonzero(x);
    *exponent = ordinary ? (int)e : 0;
    return ordinary ? copysign(m, x) : x;
}

gentype ldexp(genreal x, int n) {
    // Starting from the significand keeps the first step of the scaling exact.
    gentype e;
    gentype m = split_exponent(fabs(x), GEN(1), &e);
    gentype total = clamp_magnitude(e + (gentype)n, GEN(BIAS + 2 * GEN_MANT_DIG));
    return is_finite_nonzero(x) ? copysign(scale_by(m, total + SCALE_ROUNDER), x) : x;
}

gentype logb(genreal x) {
    gentype a = fabs(x);
    gentype e;
    split_exponent(a, GEN(1), &e);
    return a == GEN(0) ? -INF : a < INF ? e : a;
}

int ilogb(genreal x) {
    gentype e;
    split_exponent(fabs(x), GEN(1), &e);
    return x == GEN(0) ? FP_ILOGB0 : isnan(x) ? FP_ILOGBNAN : isinf(x) ? INT_MAX : (int)e;
}

gentype modf(genfloat x, private gentype *whole) {
    *whole = trunc(x);
    return copysign(isinf(x) ? GEN(0) : x - trunc(x), x);
}

gentype fract(genfloat x, private gentype *whole) {
    *whole = floor(x);
    gentype below_one = as_gentype((ugentype)(as_ugentype(GEN(1)) - 1));
    return isinf(x) || x == GEN(0) ? copysign(GEN(0), x) : at_most(x - floor(x), below_one);
}

gentype nextafter(genfloat x, gentype toward) {
    // Magnitudes are in the order of their bits.
    ugentype step = (x < toward) == (x > GEN(0)) ? 1 : -1;
    gentype next = as_gentype((ugentype)(as_ugentype(x) + step));
    next = x == GEN(0) ? copysign(as_gentype((ugentype)1), toward) : next;
    return isunordered(x, toward) ? x + toward : x == toward ? toward : next;
}

half nan(ushort code) {
    return as_half((ushort)(code | 0x7e00));
}

float nan(uint code) {
    return as_float(code | 0x7fc00000u);
}

double nan(ulong code) {
    return as_double(code | 0x7ff8000000000000ul);
}

gentype fdim(genfloat x, gentype y) {
    return x <= y ? GEN(0) : x - y;
}

gentype maxmag(genfloat x, gentype y) {
    return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y);
}

gentype minmag(genfloat x, gentype y) {
    return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y);
}
