// The error function and its complement.

// erf(a), for a up to 1.
static gentype erf_small(gentype a) {
    return mad(a, erf_poly(a * a), a);
}

gentype erf(genreal x) {
    gentype a = fabs(x);
    gentype complement = exp2_normal(erf_tail_poly(at_most(a, BY_PRECISION(4.0f, 6.0)) - GEN(1)));
    return copysign(a < GEN(1) ? erf_small(a) : GEN(1) - complement, x);
}

gentype erfc(genreal x) {
    // Here the result has reached zero.
    gentype a = at_most(fabs(x), BY_PRECISION(10.25f, 27.5));
    // The rounding of the square would be multiplied by the square itself.
    gentype square = a * a;
    gentype rounded;
    gentype bell = exp_extended(-square, -product_error(a, a, square), &rounded);
    gentype ratio = erfc_poly((a - GEN(3)) / (a + GEN(3))) / mad(a, GEN(2), GEN(1));
    gentype result = a < GEN(0.5) ? GEN(1) - erf_small(a) : scale_by(bell * ratio, rounded);
    return x < GEN(0) ? GEN(2) - result : result;
}
