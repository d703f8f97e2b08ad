// Inverse sine, cosine and tangent. Each takes the size of a radian and of a half turn in the unit
// of its result, so that one body serves both the plain and the `pi` form.

// asin(a) up to 1/2, and above it asin(sqrt((1 - a) / 2)), which is acos(a) / 2.
static gentype asin_reduced(gentype a) {
    bool small = a <= GEN(0.5);
    gentype z = small ? a * a : mad(a, GEN(-0.5), GEN(0.5));
    gentype s = small ? a : sqrt(z);
    return mad(s * z, asin_poly(z), s);
}

static gentype asin_in(gentype x, gentype radian, gentype half_turn) {
    gentype a = fabs(x);
    gentype angle = asin_reduced(a);
    return copysign(a <= GEN(0.5) ? angle * radian : mad(angle, GEN(-2) * radian, half_turn * GEN(0.5)), x);
}

static gentype acos_in(gentype x, gentype radian, gentype half_turn) {
    gentype a = fabs(x);
    gentype angle = copysign(asin_reduced(a), x);
    gentype outer = mad(angle, GEN(2) * radian, x < GEN(0) ? half_turn : GEN(0));
    return a <= GEN(0.5) ? mad(angle, -radian, half_turn * GEN(0.5)) : outer;
}

// The angle of a slope in [0, 1], or its complement if the slope was inverted to get there.
static gentype atan_reduced(gentype slope, bool inverted, gentype radian, gentype half_turn) {
    gentype z = slope * slope;
    // What rounding took from pi / 2 is put back with the small terms.
    gentype rest = inverted && half_turn == PI ? PI_REST * GEN(-0.5) : GEN(0);
    gentype angle = (mad(slope * z, atan_poly(z), rest) + slope) * radian;
    return inverted ? half_turn * GEN(0.5) - angle : angle;
}

static gentype atan_in(gentype x, gentype radian, gentype half_turn) {
    gentype a = fabs(x);
    // Taking 1 as steep rounds it correctly, so that 4 atan(1) is pi.
    bool steep = a >= GEN(1);
    return copysign(atan_reduced(steep ? GEN(1) / a : a, steep, radian, half_turn), x);
}

static gentype atan2_in(gentype y, gentype x, gentype radian, gentype half_turn) {
    gentype rise = fabs(y), run = fabs(x);
    bool steep = rise > run;
    gentype slope = (steep ? run : rise) / (steep ? rise : run);
    gentype angle = atan_reduced(slope, steep, radian, half_turn);
    // This also covers the two quotients that are NaN: of zeros, and of infinities.
    gentype diagonal = rise == GEN(0) ? GEN(0) : half_turn * GEN(0.25);
    angle = rise == run ? diagonal : angle;
    return copysign(has_sign_bit(x) ? half_turn - angle : angle, y);
}

gentype asin(genreal x) {
    return asin_in(x, GEN(1), PI);
}

gentype asinpi(genreal x) {
    return asin_in(x, INV_PI, GEN(1));
}

gentype acos(genreal x) {
    return acos_in(x, GEN(1), PI);
}

gentype acospi(genreal x) {
    return acos_in(x, INV_PI, GEN(1));
}

gentype atan(genreal x) {
    return atan_in(x, GEN(1), PI);
}

gentype atanpi(genreal x) {
    return atan_in(x, INV_PI, GEN(1));
}

gentype atan2(genreal y, gentype x) {
    return atan2_in(y, x, GEN(1), PI);
}

gentype atan2pi(genreal y, gentype x) {
    return atan2_in(y, x, INV_PI, GEN(1));
}
