// The `native_` and `half_` forms that gain from giving something up. The rest are the full functions.

// These keep the full accuracy, but flush subnormal results and overflow half a binade early.
gentype native_exp2(genreal x) {
    return exp2_normal(at_least(at_most(x, GEN(BIAS + 1)), GEN(-BIAS)));
}

gentype native_exp(genreal x) {
    gentype rounded;
    x = at_least(at_most(x, (BIAS + 1) * LN2), -BIAS * LN2);
    gentype r = exp_reduce(x, ROUNDER + BIAS, &rounded);
    return mad(exp_poly(r), r, GEN(1)) * as_gentype(as_ugentype(rounded) << FRACTION_BITS);
}

gentype native_exp10(genreal x) {
    return native_exp2(x * LOG2_10);
}

gentype native_powr(genreal x, gentype y) {
    return native_exp2(y * native_log2(x));
}

gentype half_powr(genreal x, gentype y) {
    return exp2(y * log2(x));
}

// These lose accuracy beyond TRIG_LIMIT.
gentype native_sin(genreal x) {
    return sin_moderate(x);
}

gentype native_cos(genreal x) {
    return cos_moderate(x);
}

gentype native_tan(genreal x) {
    return native_sin(x) / native_cos(x);
}

gentype native_divide(genreal x, gentype y) {
    return x / y;
}

gentype native_recip(genreal x) {
    return GEN(1) / x;
}

gentype half_divide(genreal x, gentype y) {
    return x / y;
}

gentype half_recip(genreal x) {
    return GEN(1) / x;
}
