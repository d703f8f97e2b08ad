// Exact remainders, by long division in floating point.

// Quotient bits found in one step: few enough that the estimate is off by much less than one, and
// that `minus_product` is exact.
#define DIVISION_STEP GEN(20)

// a mod b and the low bits of the quotient, for a finite a >= b > 0.
static gentype long_division(gentype a, gentype b, private uint *quotient) {
    gentype a_exponent, b_exponent;
    gentype rest = split_exponent(a, GEN(1), &a_exponent);
    gentype divisor = split_exponent(b, GEN(1), &b_exponent);
    gentype inverse = GEN(1) / divisor;
    gentype places = a_exponent - b_exponent;
    uint digits = 0;
    do {
        gentype step = at_most(places, DIVISION_STEP);
        places -= step;
        rest *= power_of_two(step);
        gentype digit = mad(rest, inverse, ROUNDER) - ROUNDER;
        rest = minus_product(rest, digit, divisor);
        digits = (digits << (int)step) + (int)digit;
    } while (places > GEN(0));
    bool borrow = rest < GEN(0);
    *quotient = digits - borrow;
    return scale_by(borrow ? rest + divisor : rest, b_exponent + SCALE_ROUNDER);
}

// |x| mod |y| and the low bits of the quotient, or NaN and zero.
static gentype divide_magnitudes(gentype x, gentype y, private uint *quotient) {
    gentype a = fabs(x), b = fabs(y);
    bool defined = a < INF && b > GEN(0);
    *quotient = 0;
    if (defined && a >= b)
        a = long_division(a, b, quotient);
    return defined ? a : QUIET_NAN;
}

gentype fmod(genreal x, gentype y) {
    uint quotient;
    return copysign(divide_magnitudes(x, y, &quotient), x);
}

gentype remquo(genreal x, gentype y, private int *quo) {
    uint quotient;
    gentype below = divide_magnitudes(x, y, &quotient);
    gentype above = fabs(y) - below;
    bool round_up = above < below || (above == below && (quotient & 1));
    int low_bits = (quotient + round_up) & 0x7f;
    *quo = has_sign_bit(x) != has_sign_bit(y) ? -low_bits : low_bits;
    return flip_sign(round_up ? -above : below, as_ugentype(x));
}

gentype remainder(genreal x, gentype y) {
    int quo;
    return remquo(x, y, &quo);
}
